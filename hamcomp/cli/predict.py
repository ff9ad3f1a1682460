from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import Json, check_outputs, emit_report


def command(
    weights: Annotated[Path, typer.Argument(help="A file saved by run or decode.")],
    csv: Annotated[Path, typer.Argument(help="New rows. Inputs are matched by column name.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also save the predictions as CSV.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, if the file is ambiguous.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Use trained weights on new rows."""
    check_outputs([weights, csv], output)
    emit_report(hamcomp.predict(weights, csv, decimal=decimal), output, None, as_json)
