from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import (
    Ancillas,
    Effort,
    ErrorBudget,
    Json,
    Optimize,
    Physical,
    Spec,
    Tolerance,
    check_outputs,
    print_cost_report,
)


def command(
    spec: Spec,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The QASM file. Without it, only count.")
    ] = None,
    qasm: Annotated[
        int | None, typer.Option(metavar="2|3", help="The OpenQASM version; 2 unless the dialect needs 3.")
    ] = None,
    dialect: Annotated[
        Literal["standard", "braket", "pennylane"],
        typer.Option(help="For readers that refuse the standard text."),
    ] = "standard",
    compact: Annotated[
        bool, typer.Option("--compact", help="Write the cost layer once, as a gate definition.")
    ] = False,
    ancillas: Ancillas = "auto",
    optimize: Optimize = "cx",
    coupling: Annotated[
        str | None, typer.Option(metavar="line|grid|heavy-hex|FILE", help="Put every CX on an edge of this map.")
    ] = None,
    effort: Effort = 1,
    tolerance: Tolerance = 0.0,
    error_budget: ErrorBudget = 0.001,
    physical: Physical = False,
    as_json: Json = False,
) -> None:
    """Write the circuit as OpenQASM."""
    from hamcomp.passes.codegen.qasm import select_syntax

    select_syntax(qasm, dialect, compact)
    problem = hamcomp.load(spec)
    check_outputs([*problem.files, *filter(None, [coupling])], output)
    program = hamcomp.compile(
        problem,
        ancillas=ancillas,
        optimize=optimize,
        tolerance=tolerance,
        error_budget=error_budget,
        coupling=coupling,
        effort=effort,
    )
    if output is not None:
        program.write(output, qasm, dialect=dialect, compact=compact)
    print_cost_report(program, physical, as_json)
