from pathlib import Path
from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import Json, Plot, Scheduler, Seed, Spec, Workers, check_outputs, emit_report

_METHODS = "anneal, random, exhaustive, sa, sqa, adam, entropy-sgd, replicated-adam"


def command(
    spec: Spec,
    methods: Annotated[str | None, typer.Option(metavar="A,B", help=f"Of {_METHODS}. Default: all that fit.")] = None,
    runs: Annotated[int | None, typer.Option(help="Runs of each method. Default: by what a run costs.")] = None,
    seed: Seed = 0,
    flips: Annotated[int | None, typer.Option(help="Flips in a run of sa or sqa. Default: 64 × qubits².")] = None,
    replicas: Annotated[int | None, typer.Option(help="Replicas in sqa's ring. Default: 4 to 64.")] = None,
    descent_steps: Annotated[int | None, typer.Option(help="Steps in a gradient run. Default: 200.")] = None,
    target: Annotated[float | None, typer.Option(help="The loss that counts as success. Default: the least.")] = None,
    tune: Annotated[bool, typer.Option(help="Choose the classical methods' settings by pilot runs.")] = True,
    backend: Annotated[str, typer.Option(metavar="auto|fast|gpu", help="The simulator of the anneal.")] = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the report in this JSON file.")] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Set annealing beside classical training."""
    problem = hamcomp.load(spec)
    check_outputs(problem.files, output, plot)
    comparison = hamcomp.compare(
        problem,
        methods,
        runs=runs,
        seed=seed,
        flips=flips,
        replicas=replicas,
        descent_steps=descent_steps,
        target=target,
        tune=tune,
        backend=backend,
        workers=workers,
        scheduler=scheduler,
    )
    emit_report(comparison, output, plot, as_json)
