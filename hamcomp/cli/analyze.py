from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import (
    Ancillas,
    Coupling,
    Effort,
    ErrorBudget,
    Json,
    Optimize,
    Physical,
    Spec,
    print_cost_report,
)


def command(
    spec: Spec,
    explain: Annotated[bool, typer.Option("--explain", help="Show each pass's result.")] = False,
    coupling: Coupling = None,
    effort: Effort = 1,
    ancillas: Ancillas = "auto",
    optimize: Optimize = "cx",
    error_budget: ErrorBudget = 0.001,
    physical: Physical = False,
    as_json: Json = False,
) -> None:
    """Count terms and gates, without building the circuit."""
    analysis = hamcomp.analyze(
        spec,
        explain=explain,
        coupling=coupling,
        effort=effort,
        ancillas=ancillas,
        optimize=optimize,
        error_budget=error_budget,
    )
    print_cost_report(analysis, physical, as_json)
