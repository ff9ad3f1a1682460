from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import Json, check_outputs, emit_report


def command(
    source: Annotated[Path, typer.Argument(metavar="SPEC|MODEL", help="A spec, or a trained Boltzmann machine.")],
    to: Annotated[
        Literal["pauli", "polynomial", "bqm"],
        typer.Option(help="For Qiskit's SparsePauliOp, or dimod's BinaryPolynomial or BinaryQuadraticModel."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The JSON file. Without it, only count.")
    ] = None,
    vartype: Annotated[
        Literal["binary", "spin"] | None, typer.Option(help="The variables of dimod's models; binary by default.")
    ] = None,
    gates: Annotated[
        Literal["auto", "and", "xor"] | None,
        typer.Option(help="For bqm: 'and' tends to need fewer variables, 'xor' far smaller penalties."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the Hamiltonian for other tools and for annealers."""
    check_outputs([source], output)
    emit_report(hamcomp.export(source, to, vartype=vartype, gates=gates), output, None, as_json)
