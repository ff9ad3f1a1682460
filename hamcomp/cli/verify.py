from pathlib import Path
from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import Ancillas, Effort, Json, Optimize, Seed, Spec, print_report


def command(
    spec: Spec,
    qasm: Annotated[
        Path | None, typer.Argument(metavar="[F.qasm]", help="The circuit. Without it, the spec is compiled first.")
    ] = None,
    tolerance: Annotated[float, typer.Option(help="The tolerance that the circuit was compiled with.")] = 0.0,
    ancillas: Ancillas = "auto",
    optimize: Optimize = "cx",
    coupling: Annotated[
        str | None, typer.Option(metavar="line|grid|heavy-hex|FILE", help="Every gate must be on this coupling map.")
    ] = None,
    effort: Effort = 1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Check a circuit against the spec's forward pass; exit 1 on a mismatch, and 3 if undecided."""
    report = hamcomp.verify(
        spec,
        qasm,
        ancillas=ancillas,
        optimize=optimize,
        tolerance=tolerance,
        coupling=coupling,
        effort=effort,
        seed=seed,
    )
    print_report(report, as_json)
    raise typer.Exit(report.exit_code)
