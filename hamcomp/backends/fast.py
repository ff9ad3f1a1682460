"""Simulate the circuit from a table of the loss, without gates, expansion or ancillas."""

from typing import TYPE_CHECKING

from hamcomp.backends.protocol import RunOptions
from hamcomp.backends.statevector.state import get_final_state
from hamcomp.program.particle.evolution import iter_split_states
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.runtime.memory import require_memory

if TYPE_CHECKING:
    from hamcomp.backends.statevector.cpu import CpuSimulator

_BYTES_PER_STATE = 24  # the amplitude and the loss
_GRADIENT_BYTES_PER_STATE = 96  # three amplitudes, and up to six losses, weights and probabilities
_STARTUP_SECONDS = 1.0  # importing numba and loading the kernels
_SECONDS_PER_AMPLITUDE_STEP = 3e-9
_MAX_ESTIMATED_QUBITS = 64


def supports(program: Program, options: RunOptions) -> bool:
    return not options.features


def estimate_cost(program: Program, options: RunOptions) -> float:
    amplitude_steps = program.problem.anneal.steps << min(program.problem.qubits, _MAX_ESTIMATED_QUBITS)
    return _STARTUP_SECONDS + _SECONDS_PER_AMPLITUDE_STEP * amplitude_steps


def run(program: Program, options: RunOptions) -> Measurement:
    if isinstance(program, ParticleProgram):
        state = get_final_state(iter_split_states(program))
    else:
        state = create_simulator(program).run(program.schedule)
    return state.measure("fast", options.shots, options.seed)


def create_simulator(program: Program, gradient: bool = False) -> CpuSimulator:
    """Return a simulator of `program`, after checking that a state, and with `gradient` its adjoint, fit in memory."""
    qubits, bytes_per_state = program.problem.qubits, _GRADIENT_BYTES_PER_STATE if gradient else _BYTES_PER_STATE
    require_memory(qubits, bytes_per_state)
    gray_mask, is_approximate = (
        program.schedule.gray_mask,
        program.problem.pipeline.fitted or program.pipeline.error_bound,
    )
    require_memory(qubits, bytes_per_state + 8 * bool(gray_mask) + 8 * bool(is_approximate))
    from hamcomp.backends.statevector.cpu import CpuSimulator

    loss_table, applied = program.problem.pipeline.loss_table, program.pipeline.applied_loss_table
    simulator = CpuSimulator(applied.table, gray_mask, loss_table.table)
    simulator.loss_table, simulator.applied_loss_table = loss_table, applied
    return simulator
