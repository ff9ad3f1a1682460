import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

import hamcomp
from hamcomp.cli.options import (
    Ancillas,
    Json,
    Optimize,
    Plot,
    Seed,
    Tolerance,
    WeightsOutput,
    check_outputs,
    emit_report,
)
from hamcomp.passes.errors import CompileError

_BACKEND_HELP = (
    "aer runs the emitted QASM; fast simulates the same circuit from a table of the loss; "
    "gpu does that on an NVIDIA GPU; exact takes steps with no Trotter error; auto selects the fastest."
)


def command(
    source: Annotated[Path, typer.Argument(metavar="SPEC|F.qasm", help="A spec, or a circuit to run in Aer.")],
    backend: Annotated[str, typer.Option(metavar="NAME", help=_BACKEND_HELP)] = "auto",
    shots: Annotated[int, typer.Option(help="The number of measurements.")] = 1000,
    seed: Seed = 0,
    noise: Annotated[
        float, typer.Option(metavar="P", help="The probability that a CX depolarises its two qubits, in Aer.")
    ] = 0.0,
    s_at: Annotated[
        Literal["middle", "start"], typer.Option(help="Where in each step the exact back end evaluates s.")
    ] = "middle",
    spec: Annotated[Path | None, typer.Option(help="The spec that decodes a .qasm file's counts.")] = None,
    output: WeightsOutput = None,
    plot: Plot = None,
    ancillas: Ancillas = "auto",
    optimize: Optimize = "cx",
    tolerance: Tolerance = 0.0,
    as_json: Json = False,
) -> None:
    """Anneal, measure, and print the best weights."""
    from hamcomp.api.run import is_qasm, reject_options_for_qasm
    from hamcomp.program.compiler import prepare_program
    from hamcomp.program.program import Program

    program: Program | Path = source
    problem = None if spec is None else hamcomp.load(spec)
    inputs = [source, *(problem.files if problem else ())]
    if is_qasm(source):
        is_given = {"--ancillas": ancillas != "auto", "--optimize": optimize != "cx", "--tolerance": tolerance != 0}
        reject_options_for_qasm(filter(is_given.get, is_given))
        if problem is None and (output or plot):
            raise CompileError("--output and --plot need a spec to decode the counts", "add --spec SPEC")
    else:
        # Noise and a tolerance make the result depend on the strategy, so they use the one that 'compile' selects.
        program = prepare_program(source, ancillas=ancillas, optimize=optimize, tolerance=tolerance)
        if ancillas == "auto" and not noise and not tolerance:
            program = program.with_simulation_cost()
        inputs += program.problem.files
    check_outputs(inputs, output, plot)
    with _use_default_signal_handlers():
        result = hamcomp.run(program, backend=backend, shots=shots, seed=seed, noise=noise, s_at=s_at, spec=problem)
    emit_report(result, output, plot, as_json)


@contextmanager
def _use_default_signal_handlers() -> Iterator[None]:
    """Aer holds the GIL while it runs, which would delay Python's signal handlers. No output file is open here."""
    handled = [number for number in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
