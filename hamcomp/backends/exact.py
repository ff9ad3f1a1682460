"""Simulate each step without Trotter error, as exp(−i(γH + βH₀)), and compare the result with the gate circuit's."""

from dataclasses import dataclass, replace

from hamcomp.backends import fast
from hamcomp.backends.protocol import STEP_OFFSETS, RunOptions
from hamcomp.backends.statevector.state import get_final_state
from hamcomp.passes.errors import CompileError
from hamcomp.program.particle.evolution import iter_exact_states
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.results.result import TrotterError
from hamcomp.runtime.memory import require_memory

_BYTES_PER_STATE = 72  # three states and three tables


@dataclass(frozen=True, eq=False)
class ExactMeasurement(Measurement):
    trotter_error: TrotterError | None = None


def supports(program: Program, options: RunOptions) -> bool:
    return options.features <= {"--s-at"}


def estimate_cost(program: Program, options: RunOptions) -> None:
    """Excluded from `auto`, because it does not simulate the compiled circuit."""


def run(program: Program, options: RunOptions) -> ExactMeasurement:
    problem, step_offset = program.problem, STEP_OFFSETS[options.s_at]
    if isinstance(program, ParticleProgram):
        state = get_final_state(iter_exact_states(program, step_offset))
        return ExactMeasurement(**vars(state.measure("exact", options.shots, options.seed)))
    if problem.anneal.gammas and options.features:
        raise CompileError("the anneal lists its angles, so --s-at has no effect", "omit --s-at", ("anneal",))
    require_memory(problem.qubits, _BYTES_PER_STATE)
    from hamcomp.backends.statevector.chebyshev import compute_fidelity, evolve_exactly

    # An exact step is not split, so the Trotter order does not apply.
    schedule = problem.pipeline.resolve_anneal(replace(problem.anneal, order=1), step_offset)
    exact_state = evolve_exactly(program.pipeline.applied_loss_table.table, schedule)
    circuit_state = fast.create_simulator(program).run(program.schedule)
    probability = problem.pipeline.loss_table.compute_optimum_probability(circuit_state.get_probabilities)
    error = TrotterError(probability, max(0.0, 1 - compute_fidelity(exact_state, circuit_state)))
    measured = exact_state.measure("exact", options.shots, options.seed)
    return ExactMeasurement(**vars(measured), trotter_error=error)
