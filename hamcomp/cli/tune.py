from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import Json, Plot, Seed, Spec, check_outputs, print_report
from hamcomp.passes.errors import CompileError


def command(
    spec: Spec,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the spec with its new angles.")] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Write the new angles into the spec itself.")] = False,
    in_delta: Annotated[bool, typer.Option("--in-delta", help="Write the gammas in units of δ.")] = False,
    target: Annotated[
        Path | None,
        typer.Option("--for", metavar="SPEC", help="Write this other spec, with a correction to its default schedule."),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="How many steps; by default the spec's.")] = None,
    objective: Annotated[
        Literal["gibbs", "cvar", "mean"], typer.Option(help="The statistic of the measured losses to lower.")
    ] = "gibbs",
    sharpness: Annotated[
        float | None, typer.Option(help="η·δ in the Gibbs weight exp(−η·loss); at least 4 by default.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The best fraction of shots, for CVaR; 0.5 by default.")] = None,
    per_qubit: Annotated[bool, typer.Option(help="Give each qubit its own mixer angles.")] = True,
    starts: Annotated[int | None, typer.Option(help="By default, as many as take a few seconds.")] = None,
    evaluations: Annotated[int, typer.Option(help="The most gradients for each start.")] = 150,
    seed: Seed = 0,
    backend: Annotated[str, typer.Option(metavar="fast|gpu", help="The state vector simulator.")] = "fast",
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Find better angles, by simulating the whole state."""
    if output and in_place:
        raise CompileError("-o and --in-place name two outputs", "leave out one")
    if (in_delta or target) and not (output or in_place):
        raise CompileError("--in-delta and --for say what to write, but not where", "add -o FILE or --in-place")
    if output and output.resolve() == (target or spec).resolve():
        raise CompileError("the output would overwrite an input", "choose another name, or use --in-place for -o")
    problem = hamcomp.load(spec)
    other = hamcomp.load(target) if target else None
    if other is not None:
        other.require_diagonal("a tuned schedule")
    check_outputs([*problem.files, *(other.files if other else ())], output, plot)
    tuning = hamcomp.tune(
        problem,
        steps=steps,
        objective=objective,
        sharpness=sharpness,
        alpha=alpha,
        per_qubit=per_qubit,
        starts=starts,
        evaluations=evaluations,
        seed=seed,
        backend=backend,
    )
    if output or in_place:
        transfer = tuning.save(output or target or spec, in_delta=in_delta, target=other, overwrite=in_place)
        tuning = replace(tuning, transfer=transfer)
    if plot is not None:
        tuning.plot(plot)
    print_report(tuning, as_json)
