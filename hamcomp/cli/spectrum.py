from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import Json, Plot, Spec, check_outputs, emit_report


def command(
    spec: Spec,
    points: Annotated[int, typer.Option(help="The number of values of s, from 0 to 1.")] = 41,
    levels: Annotated[int | None, typer.Option(help="The number of levels; by default 8 or a few more.")] = None,
    reachable: Annotated[
        bool, typer.Option("--reachable", help="Omit levels outside the symmetry sector of the anneal (faster).")
    ] = False,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Show the lowest levels and the gap along the anneal."""
    problem = hamcomp.load(spec)
    check_outputs(problem.files, None, plot)
    emit_report(hamcomp.spectrum(problem, points=points, levels=levels, reachable=reachable), None, plot, as_json)
