"""From a problem and the user's options to a program."""

from dataclasses import replace
from typing import Any

from hamcomp.interop.loading import load
from hamcomp.interop.target import get_target
from hamcomp.passes.analysis.metrics import get_metric
from hamcomp.passes.errors import CompileError
from hamcomp.passes.expansion.truncate import check_tolerance
from hamcomp.passes.ir.t_counts import DEFAULT_ERROR_BUDGET
from hamcomp.passes.options import CompileOptions
from hamcomp.program.device import DeviceProgram, read_device
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.spec.anneal import read_anneal
from hamcomp.spec.coupling import Coupling
from hamcomp.spec.document import build_entry
from hamcomp.spec.problem import ParticleProblem, Source


def read_options(
    *,
    ancillas: int | str = "auto",
    optimize: str = "cx",
    tolerance: float = 0.0,
    error_budget: float = DEFAULT_ERROR_BUDGET,
    coupling: Coupling | None = None,
    target: Any = None,
    effort: int = 1,
) -> CompileOptions:
    """Validate the options that `compile` documents."""
    if ancillas != "auto" and not str(ancillas).isdecimal():
        raise CompileError(f"ancillas is '{ancillas}'", "give 'auto', or the most that may be used, such as 0")
    check_tolerance(tolerance)
    metric, device = get_metric(optimize, error_budget), read_device(coupling, target, effort)
    if device and metric.allows_toffoli:
        raise CompileError(
            f"cannot optimize for '{optimize}' on a coupling map", "use 'cx' or 'depth', or omit the map"
        )
    return CompileOptions(None if ancillas == "auto" else int(ancillas), metric, tolerance, device, int(effort))


def prepare_program(problem: Source, *, anneal: dict[str, Any] | None = None, **options: Any) -> Program:
    """Return what `compile(problem, anneal=anneal, **options)` does, with no stage computed yet."""
    compile_options = read_options(**options)
    problem = load(problem)
    if anneal is not None:
        problem.require_diagonal("replacing the anneal")
        problem = replace(problem, anneal=read_anneal(build_entry(anneal, "'anneal'")))
    if (target := options.get("target")) is not None or compile_options.coupling:
        problem.require_diagonal("compiling for a device")
        return DeviceProgram(problem, compile_options, None if target is None else get_target(target))
    if isinstance(problem, ParticleProblem):
        return ParticleProgram(problem, replace(compile_options, max_ancillas=0))  # its circuit has no ancilla register
    return Program(problem, compile_options)


def compile(
    problem: Source,
    *,
    ancillas: int | str = "auto",
    optimize: str = "cx",
    tolerance: float = 0.0,
    error_budget: float = DEFAULT_ERROR_BUDGET,
    anneal: dict[str, Any] | None = None,
    coupling: Coupling | None = None,
    target: Any = None,
    effort: int = 1,
) -> Program:
    """Build the circuit of `problem` by the strategy that is cheapest under `optimize`, on at most `ancillas`.

    `tolerance` lets small terms be dropped while the loss changes by no more than that at any assignment.
    `error_budget` is the total error of rotation synthesis that `t_total` assumes.
    `anneal`, written as in a spec, replaces the problem's own.
    `coupling` is "line", "grid", "heavy-hex", a file of coupled pairs, or the pairs; `target` is a Qiskit Target or
    backend. Either one restricts CX to the device's edges, and each step of `effort`, 1 to 5, doubles that search.
    """
    program = prepare_program(
        problem,
        ancillas=ancillas,
        optimize=optimize,
        tolerance=tolerance,
        error_budget=error_budget,
        anneal=anneal,
        coupling=coupling,
        target=target,
        effort=effort,
    )
    _ = program.circuit
    return program
