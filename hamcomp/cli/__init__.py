"""The command line. Each module is one command, and imports the library only once it runs."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from hamcomp import __version__
from hamcomp.cli.progress import show_progress_bars
from hamcomp.passes.errors import CompileError
from hamcomp.runtime.text import sanitize_text

COMMANDS = (
    *("example", "compile", "analyze", "verify", "run", "decode", "predict"),
    *("scale", "tune", "spectrum", "compare", "export", "boltzmann"),
)
_CLOSED_PIPE_STATUS = 141  # what a shell reports for SIGPIPE
_INTERNAL_ERROR_STATUS = 70  # EX_SOFTWARE; Python's own status of 1 means a mismatch here


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hamcomp {__version__}")
        raise typer.Exit


def _define_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Compile a small neural network and its data into an adiabatic circuit that trains it."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_define_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        command = import_module(f"{__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def invoke(arguments: list[str]) -> int:
    """Run the command line `arguments`, and return the exit status."""
    try:
        with show_progress_bars():
            try:
                build_app()(arguments, prog_name="hamcomp")
            finally:
                if sys.stdout:  # None if it was closed at start-up
                    sys.stdout.flush()
    except SystemExit as stop:
        # Typer turns a closed pipe into status 1, which means a mismatch here.
        return _CLOSED_PIPE_STATUS if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        return _CLOSED_PIPE_STATUS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (CompileError, OSError) as error:
        _print_error(f"error: {error}")
    except MemoryError:
        _print_error("error: out of memory\n  = fix: use a smaller network, or fewer samples or steps")
    return 2


def _print_error(message: str) -> None:
    if sys.stderr:
        with suppress(OSError):
            print(*map(sanitize_text, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def main() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        status = invoke(sys.argv[1:])
    except Exception:
        _print_error(traceback.format_exc().rstrip())
        status = _INTERNAL_ERROR_STATUS
    if status:
        # If a standard stream is closed or full, flushing its buffer would fail again at exit.
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.exit(status)
