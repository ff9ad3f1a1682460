from pathlib import Path
from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import Json, Plot, Spec, WeightsOutput, check_outputs, emit_report

_ORDERS = (
    "qiskit or little: qubit 0 is the last digit. cirq, braket, pennylane, pytket or big: it is the first, "
    "as it is in a tuple unless the order is little. The default is qiskit, with an error if the opposite "
    "order has a clearly lower mean loss."
)


def command(
    spec: Spec,
    counts: Annotated[Path, typer.Argument(help='JSON such as {"0110": 12, "1001": 7}, or a dimod SampleSet as JSON.')],
    bit_order: Annotated[str | None, typer.Option(help=_ORDERS)] = None,
    output: WeightsOutput = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Turn counts from any simulator or device, or an annealer's samples, into weights."""
    problem = hamcomp.load(spec)
    check_outputs([*problem.files, counts], output, plot)
    emit_report(hamcomp.decode(problem, counts, bit_order=bit_order), output, plot, as_json)
