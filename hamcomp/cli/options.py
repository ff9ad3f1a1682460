"""The arguments that several commands share, and the output of every command."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hamcomp.passes.errors import CompileError
from hamcomp.reporting.plots.figures import check_plot
from hamcomp.runtime.files import PathLike, check_output

Spec = Annotated[Path, typer.Argument(help="The spec, in YAML or JSON.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
Seed = Annotated[int, typer.Option(help="The seed of all random choices.")]
Plot = Annotated[Path | None, typer.Option(help="Draw a figure in this .png, .svg or .pdf file.")]
WeightsOutput = Annotated[Path | None, typer.Option("--output", "-o", help="Save the best weights in this file.")]
Ancillas = Annotated[
    str, typer.Option(metavar="auto|N", help="The most ancillas to use; auto selects the cheapest strategy.")
]
Optimize = Annotated[
    Literal["cx", "depth", "t"], typer.Option(help="Minimise the CX count, the CX depth or the T gates.")
]
ErrorBudget = Annotated[float, typer.Option(help="The total error that the counts under error correction allow.")]
Physical = Annotated[bool, typer.Option("--physical", help="Estimate physical qubits and run time, with qdk.")]
Tolerance = Annotated[float, typer.Option(help="Drop the smallest terms, changing the loss by at most this.")]
Coupling = Annotated[
    str | None,
    typer.Option(metavar="line|grid|heavy-hex|FILE", help="Add the gate counts on this coupling map."),
]
Effort = Annotated[int, typer.Option(metavar="1-5", help="Each step doubles the search on the coupling map.")]
Workers = Annotated[int | None, typer.Option(help="Processes to use; by default one per core, once jobs are slow.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def print_report(report: Any, as_json: bool) -> None:
    print(json.dumps(report.to_json(), allow_nan=False) if as_json else repr(report), flush=True)


def print_cost_report(report: Any, physical: bool, as_json: bool) -> None:
    """Print `report`, followed by its physical estimate if `physical` is set."""
    from hamcomp.interop.physical import PhysicalReport

    print_report(PhysicalReport(report, report.estimate_physical()) if physical else report, as_json)


def check_outputs(inputs: Iterable[PathLike], output: Path | None, plot: Path | None = None) -> None:
    """Validate the paths `output` and `plot` before any work is done. Neither may be among `inputs`."""
    inputs = list(inputs)
    if output is not None:
        check_output(output, inputs)
    if plot is not None:
        check_plot(plot, inputs)
    if output and plot and output.resolve() == plot.resolve():
        raise CompileError("the output and the plot have the same name", "give them different names")


def emit_report(result: Any, output: Path | None, plot: Path | None, as_json: bool) -> None:
    """Save `result` to `output`, draw it to `plot`, and print it."""
    if output is not None:
        result.save(output)
    if plot is not None:
        result.plot(plot)
    print_report(result, as_json)
