from pathlib import Path
from typing import Annotated, Literal

import typer

from hamcomp.cli.options import Json, Plot, Seed, check_outputs, emit_report
from hamcomp.passes.errors import CompileError

command = typer.Typer(help="Learn rows of 0 and 1 from an annealer's samples; fill empty cells.", no_args_is_help=True)

Sampler = Annotated[
    Literal["gibbs", "sqa", "circuit"],
    typer.Option(help="Gibbs sampling, simulated quantum annealing, or the compiled circuit, simulated."),
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether row 1 names the columns, if it may be data.")
]


@command.command()
def train(
    csv: Annotated[Path, typer.Argument(help="Rows of 0 and 1. Every column is a unit.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file, in JSON.")],
    sampler: Sampler = "gibbs",
    steps: Annotated[int, typer.Option(help="How many times to update the model.")] = 200,
    reads: Annotated[int, typer.Option(help="How many samples to draw in each step.")] = 200,
    header: Header = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit fields and couplings to rows of 0 and 1."""
    from hamcomp import boltzmann

    check_outputs([csv], output)
    emit_report(
        boltzmann.train(csv, sampler=sampler, steps=steps, reads=reads, seed=seed, header=header), output, None, as_json
    )


@command.command()
def restore(
    model: Annotated[Path, typer.Argument(help="A file saved by 'boltzmann train'.")],
    csv: Annotated[Path, typer.Argument(help="Rows with empty cells. Units are matched by column name.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The rows with their cells filled, as CSV.")],
    plot: Plot = None,
    shape: Annotated[
        str | None, typer.Option(metavar="ROWSxCOLUMNS", help="The images' shape for --plot, such as 7x6.")
    ] = None,
    sampler: Sampler = "gibbs",
    reads: Annotated[int, typer.Option(help="How many samples to draw for each row.")] = 100,
    header: Header = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fill each empty cell with its more probable value."""
    from hamcomp import boltzmann
    from hamcomp.boltzmann.restoring import parse_image_shape

    check_outputs([model, csv], output, plot)
    if (plot is None) != (shape is None):
        raise CompileError("--plot and --shape go together", "give both, as in --plot images.png --shape 7x6")
    machine = boltzmann.load(model)
    size = None if shape is None else parse_image_shape(shape, len(machine.units))
    restoration = boltzmann.restore(machine, csv, sampler=sampler, reads=reads, seed=seed, header=header)
    if size is not None:
        restoration.plot(plot, shape=size)
    emit_report(restoration, output, None, as_json)
