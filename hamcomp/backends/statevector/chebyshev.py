"""Each step as the exponential of the full Hamiltonian, exp(−i(γH + Σ β_q (1 − X_q)/2)), by a Chebyshev series.

The length of the series grows with the step's range of phases. Amplitudes are stored without a factor of i.
"""

from functools import partial

import numpy as np
from scipy.special import jv

from hamcomp.backends.statevector.cpu import THREADED_QUBITS, reorder_to_gray
from hamcomp.backends.statevector.state import Floats, HostState
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.ir.schedule import Schedule
from hamcomp.passes.jit import compile_kernel
from hamcomp.passes.progress import track
from hamcomp.passes.simd import (
    LANE_BITS,
    LANES,
    allocate_aligned,
    load,
    store,
    swap_lanes_0,
    swap_lanes_1,
    swap_lanes_2,
)
from hamcomp.passes.threads import open_thread_pool

MAX_TERMS = 10**7  # of the series, over all steps
MAX_WORK = 2**39  # terms × basis states; about an hour
_MIN_COEFFICIENT = 1e-17


def evolve_exactly(table: Floats, schedule: Schedule) -> HostState:
    """Return the state after `schedule` under the loss `table`, up to a global phase."""
    qubits, low, high = len(table).bit_length() - 1, float(table.min()), float(table.max())
    padding = max(0, LANE_BITS - qubits)  # qubits that stay |0⟩, so that the state fills a vector
    betas = np.pad(schedule.get_mixer_angles(qubits), ((0, 0), (0, padding)))
    # Shifted by its midpoint, each step's exponent has its eigenvalues within ± this radius.
    radii = (np.abs(schedule.gammas) * (high - low) + np.abs(betas).sum(axis=1)) / 2
    if not radii.sum() <= min(MAX_TERMS, MAX_WORK >> qubits):
        raise TooLarge(
            f"exact steps this long need {radii.sum():.3g} products with a state of {qubits} qubits; "
            f"the limit is {min(MAX_TERMS, MAX_WORK >> qubits):,}",
            "use fewer steps, omit 'time' so that they scale with the loss's units, or use --backend fast",
            ("anneal",),
        )
    table = reorder_to_gray(table, schedule.gray_mask)
    table = np.resize(table, LANES) if padding else table
    state, current, previous = (allocate_aligned(2, len(table)) for _ in range(3))
    state[0, : 2**qubits] = 2 ** (-qubits / 2)
    with open_thread_pool(qubits >= THREADED_QUBITS) as parallel_for:
        for step in track(np.flatnonzero(radii), "Taking exact steps"):
            # exp(−i·radius·A) = J₀ + 2 Σ (−i)^k J_k(radius) T_k(A), with T_(k+1) = 2A·T_k − T_(k−1).
            radius = radii[step]
            bessels = jv(np.arange(int(radius + 12 * radius ** (1 / 3)) + 20), radius)
            bessels = bessels[: np.flatnonzero(np.abs(bessels) > _MIN_COEFFICIENT)[-1] + 1]
            operator = table, (low + high) / 2, schedule.gammas[step] / radius, -betas[step] / (2 * radius)
            current[:], previous[:] = state, 0
            state *= bessels[0]
            for k, bessel in enumerate(bessels[1:].tolist(), 1):
                weight = complex(2 * bessel * (1, -1j, -1, 1j)[k % 4])
                task = partial(_add_chebyshev_term, current, previous, state, *operator, min(k, 2), weight)
                parallel_for(task, len(table) // LANES)
                current, previous = previous, current
    return HostState(qubits, schedule.gray_mask, state[:, None, : 2**qubits])


def compute_fidelity(exact: HostState, circuit: HostState) -> float:
    """Return |⟨exact|circuit⟩|² for the results of `evolve_exactly` and of a simulator in the same basis."""
    overlap, size = 0j, circuit.planes.shape[2]
    for row, (real, imaginary) in enumerate(circuit.planes.swapaxes(0, 1)):
        indices = np.arange(row * size, (row + 1) * size)
        amplitudes = (real + 1j * imaginary) * np.array([1, -1j, -1, 1j])[np.bitwise_count(indices) % 4]
        overlap += ((exact.planes[0, 0, indices] - 1j * exact.planes[1, 0, indices]) * amplitudes).sum()
    return float(abs(overlap) ** 2)


@compile_kernel(_nrt=False)
def _add_chebyshev_term(
    current: Floats, previous: Floats, total: Floats, table: Floats, midpoint: float, scale: float,
    couplings: Floats, factor: int, weight: complex, first_vector: int, stop_vector: int,
) -> None:  # fmt: skip
    """previous ← factor·A·current − previous, and total += weight·previous.

    A = scale·(table − midpoint) + Σ couplings[q]·X_q.
    """
    size = len(table)
    for index in range(first_vector * LANES, stop_vector * LANES, LANES):
        diagonal = scale * (load(table, index) - midpoint)
        for offset in (index, index + size):
            source = load(current, offset)
            image = diagonal * source + couplings[0] * swap_lanes_0(source) + couplings[1] * swap_lanes_1(source)
            image = image + couplings[2] * swap_lanes_2(source)
            for qubit in range(LANE_BITS, len(couplings)):
                image = image + couplings[qubit] * load(current, offset ^ 1 << qubit)
            store(previous, offset, factor * image - load(previous, offset))
        real, imaginary = load(previous, index), load(previous, index + size)
        store(total, index, load(total, index) + weight.real * real - weight.imag * imaginary)
        store(total, index + size, load(total, index + size) + weight.real * imaginary + weight.imag * real)
