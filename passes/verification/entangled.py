"""Simulate gates that entangle a few qubits at a time, for many basis states at once.

The state is a product of clusters. A controlled gate merges the clusters of its qubits, and a qubit is split off
again as soon as it is a factor of the cluster in every row.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..algebra.masks import Bits
from ..ir.circuit import Gates
from ..progress import track
from .listing import Undecided
from .simulation import IN_SUPERPOSITION, SimulationResult, compute_matrices

MAX_CLUSTER_QUBITS = 12

_BATCH_ROWS = 256


@dataclass(eq=False)
class _Cluster:
    qubits: list[int]
    state: NDArray[np.complex128]  # one axis for each qubit, then one for the row

    def move_to_front(self, qubit: int) -> NDArray[np.complex128]:
        """Make `qubit` the first axis of the state, and return the state."""
        axis = self.qubits.index(qubit)
        self.qubits[0], self.qubits[axis] = qubit, self.qubits[0]
        self.state = self.state.swapaxes(0, axis)
        return self.state


def simulate_entangled(gates: Gates, initial_bits: Bits, threshold: float) -> SimulationResult:
    """Like `simulate_products`, for any rows. Every phase counts as fixed. Raises Undecided past the cluster limit."""
    batches = np.split(initial_bits, range(_BATCH_ROWS, len(initial_bits), _BATCH_ROWS))
    bits, phases = map(np.concatenate, zip(*(_simulate_batch(gates, rows, threshold) for rows in batches), strict=True))
    return SimulationResult(initial_bits, bits, np.zeros(len(bits)), phases, np.ones(len(bits), np.bool_))


def _simulate_batch(gates: Gates, bits: Bits, threshold: float) -> tuple[Bits, NDArray[np.float64]]:
    clusters = [_Cluster([qubit], np.array([1 - row, row], np.complex128)) for qubit, row in enumerate(bits.T)]
    matrices = compute_matrices(gates.kinds, gates.angles)
    for gate in track(range(len(gates)), "Simulating entangled ancillas"):
        *controls, target = (qubit for qubit in gates.operands[gate].tolist() if qubit >= 0)
        _apply_gate(clusters, controls, target, matrices[gate], threshold)
    probabilities = np.array([_compute_marginal(cluster.move_to_front(q)) for q, cluster in enumerate(clusters)])
    final_bits = probabilities.argmax(axis=1)
    rows = np.arange(len(bits))
    phases = [np.angle(cluster.state[(*final_bits[cluster.qubits], rows)]) for cluster in dict.fromkeys(clusters)]
    final_bits[probabilities.min(axis=1) >= threshold] = IN_SUPERPOSITION
    return final_bits.T.astype(np.uint8), np.sum(phases, axis=0)


def _apply_gate(
    clusters: list[_Cluster], controls: list[int], target: int, matrix: NDArray[np.complex128], threshold: float
) -> None:
    classical_enabled, quantum_controls = np.True_, []
    for control in controls:
        source, cluster = clusters[control], clusters[target]
        if len(source.qubits) == 1 and ((marginal := _compute_marginal(source.state)).min(axis=0) < threshold).all():
            is_set = marginal[1] > marginal[0]
            source.state = source.state * [~is_set, is_set]
            classical_enabled = classical_enabled & is_set
            continue
        quantum_controls.append(control)
        if source is not cluster:
            if len(source.qubits) + len(cluster.qubits) > MAX_CLUSTER_QUBITS:
                raise Undecided(f"a cost layer entangles over {MAX_CLUSTER_QUBITS} qubits at once, the limit")
            expanded = source.state.reshape(*source.state.shape[:-1], *[1] * len(cluster.qubits), -1)
            merged = _Cluster(source.qubits + cluster.qubits, expanded * cluster.state)
            for qubit in merged.qubits:
                clusters[qubit] = merged
    cluster = clusters[target]
    state = cluster.move_to_front(target)
    enabled = state[tuple(slice(1, 2) if qubit in quantum_controls else slice(2) for qubit in cluster.qubits)]
    enabled[...] = np.where(classical_enabled, (matrix @ enabled.reshape(2, -1)).reshape(enabled.shape), enabled)
    for qubit in [*quantum_controls, target] if controls else ():
        if len(cluster.qubits) > 1:
            clusters[qubit] = _split_off(cluster, qubit, threshold) or cluster


def _split_off(cluster: _Cluster, qubit: int, threshold: float) -> _Cluster | None:
    """Remove `qubit` from `cluster` and return it as its own cluster, or None if it is not a factor."""
    state = cluster.move_to_front(qubit)
    marginal = _compute_marginal(state)
    remainder = np.where(marginal[1] > marginal[0], state[1], state[0]) / np.sqrt(marginal.max(axis=0))
    factor = (state * remainder.conj()).sum(axis=tuple(range(1, remainder.ndim)), keepdims=True)
    if _compute_marginal(state - factor * remainder).max() >= threshold:
        return None
    cluster.qubits, cluster.state = cluster.qubits[1:], remainder
    return _Cluster([qubit], factor.reshape(2, -1))


def _compute_marginal(state: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Return the probabilities of 0 and 1 on the first axis, for each row."""
    return (state.real**2 + state.imag**2).reshape(2, -1, state.shape[-1]).sum(axis=1)
