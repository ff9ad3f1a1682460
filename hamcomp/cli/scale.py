from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import (
    Ancillas,
    Coupling,
    Effort,
    ErrorBudget,
    Json,
    Optimize,
    Plot,
    Scheduler,
    Seed,
    Spec,
    Workers,
    check_outputs,
    print_report,
)

Vary = Annotated[
    list[str],
    typer.Option(
        metavar="NAME=A:B",
        show_default=False,
        help="hidden, inputs, depth, kernel, channels, bits, degree, samples, steps or ancillas, over A:B, "
        "A:B:STEP, A:B:xFACTOR or a list such as 2,4,9. Give it twice for a grid.",
    ),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", help="Save as .json, .csv, .png, .svg, .pdf, .html or .txt. It may be repeated."),
]


def command(
    spec: Spec,
    vary: Vary,
    outputs: Outputs = None,
    plot: Plot = None,
    alpha: Annotated[float | None, typer.Option(help="Keep the samples at this multiple of the inputs.")] = None,
    ancillas: Ancillas = "auto",
    optimize: Optimize = "cx",
    error_budget: ErrorBudget = 0.001,
    coupling: Coupling = None,
    effort: Effort = 1,
    simulate: Annotated[bool, typer.Option("--simulate", help="Add the success rate and time to solution.")] = False,
    backend: Annotated[Literal["fast", "gpu"], typer.Option(help="The simulator of --simulate.")] = "fast",
    seeds: Annotated[int, typer.Option(help="The draws of the data to simulate at each point.")] = 5,
    seed: Seed = 0,
    thorough: Annotated[bool, typer.Option("--thorough", help="Count exactly up to the limits, however slow.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Sweep a size of the network, and report how terms and gates grow."""
    from hamcomp.experiments.scaling.report import check_report

    problem = hamcomp.load(spec)
    inputs = [*problem.files, *filter(None, [coupling])]
    check_outputs(inputs, None, plot)
    for output in outputs or ():
        check_report(output, inputs)
    scaling = hamcomp.scale(
        problem,
        vary,
        alpha=alpha,
        ancillas=ancillas,
        optimize=optimize,
        error_budget=error_budget,
        coupling=coupling,
        effort=effort,
        simulate=simulate,
        backend=backend,
        seeds=seeds,
        seed=seed,
        thorough=thorough,
        workers=workers,
        scheduler=scheduler,
    )
    for output in filter(None, [*(outputs or ()), plot]):
        scaling.save(output)
    print_report(scaling, as_json)
