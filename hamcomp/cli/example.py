from typing import Annotated

import typer

import hamcomp
from hamcomp.cli.options import Json, print_report


def command(
    name: Annotated[str | None, typer.Argument(help="The example to copy.")] = None, as_json: Json = False
) -> None:
    """List the examples, or copy one to the current directory."""
    print_report(hamcomp.example(name), as_json)
