"""Run a program on a back end and decode its measurements."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hamcomp.api.particle_result import build_particle_result
from hamcomp.api.summary import summarize_run
from hamcomp.backends.exact import ExactMeasurement
from hamcomp.backends.protocol import STEP_OFFSETS, RunOptions
from hamcomp.backends.registry import select_backend
from hamcomp.backends.sampler import prepare_for_sampler
from hamcomp.passes.errors import CompileError
from hamcomp.program.compiler import prepare_program
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.runtime.files import PathLike
from hamcomp.spec.problem import Source


def run(
    program: Program | Source,
    *,
    backend: str = "auto",
    shots: int = 1000,
    seed: int = 0,
    noise: float = 0.0,
    s_at: str = "middle",
    spec: Source | None = None,
    sampler: Any = None,
) -> Any:
    """Anneal `program` (or a spec), and return a Result with the best weights among `shots` samples drawn with `seed`.

    `backend` "aer" runs the emitted text, "fast" simulates the same circuit from a table of the loss, "gpu" does
    that on a GPU, and "auto" selects the fastest. "exact" exponentiates the full Hamiltonian, with s read at `s_at`.
    `noise` is the probability that a CX depolarises its two qubits, in Aer.
    `sampler` is a Qiskit SamplerV2 to run on instead; it has its own seed.
    A path that ends in .qasm is run in Aer and decoded by `spec`; without `spec` the report holds only counts.
    """
    options = RunOptions(shots, seed, noise, s_at, sampler)
    if isinstance(program, str | os.PathLike) and is_qasm(program):
        reject_options_for_qasm(options.features if backend in ("auto", "aer") else ["--backend"])
        from hamcomp.api.run_qasm import run_qasm

        return run_qasm(program, spec, shots=shots, seed=seed)
    if spec is not None:
        raise CompileError("--spec decodes a .qasm file, but the input is a spec", "omit --spec")
    if sampler is not None:
        program = prepare_for_sampler(program if isinstance(program, Program) else prepare_program(program), sampler)
    elif not isinstance(program, Program):
        program = prepare_program(program) if noise else prepare_program(program).with_simulation_cost()
    with program.problem.spec.attach_source_location():
        measured = select_backend(backend, program, options).run(program, options)
        result = replace(summarize_run(program, measured), noise=noise)
        exact = measured if isinstance(measured, ExactMeasurement) else None
        if isinstance(program, ParticleProgram):
            return build_particle_result(result, program, STEP_OFFSETS[s_at] if exact else None)
        return replace(result, trotter_error=exact.trotter_error) if exact else result


def is_qasm(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".qasm"


def reject_options_for_qasm(options: Iterable[str]) -> None:
    """Raise CompileError if any command-line `options` are given, since they would change a fixed circuit."""
    for option in sorted(options):
        raise CompileError(f"a .qasm file runs in Aer unchanged, so {option} cannot apply", "omit it, or run the spec")
