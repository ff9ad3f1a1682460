"""Metropolis flips on a ring of replicas: simulated annealing is the ring of one.

Each kernel takes a Margins, a Pairs and a Graph, two of them None. Numba drops the branches of those that are None, so
a problem compiles only the form that it uses.
"""

import math
from typing import Any

import numpy as np

from hamcomp.classical.graph_kernel import Index, finish_flip, inline_kernel, internal_kernel, try_flip
from hamcomp.passes.jit import compile_kernel

# SplitMix64
_GOLDEN, _MIX_1, _MIX_2 = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@internal_kernel
def _draw_uniform(state: np.uint64) -> float:
    mixed = (state ^ (state >> np.uint64(30))) * _MIX_1
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _MIX_2
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline_kernel
def _compute_margin_loss(margin_state: Any, replica: int, qubit: int, sign: Index) -> float:
    """The loss after a flip. The casts keep the loops in 16 bits."""
    margins, column, direction = margin_state.margins[replica], margin_state.columns[qubit], np.int16(sign)
    loss = margin_state.floor
    if margin_state.jump != 0:
        wrong = np.int16(0)
        for s in range(len(margins)):
            wrong = np.int16(wrong - (np.int16(margins[s] + direction * column[s]) >> 15))
        loss += margin_state.jump * wrong
    if margin_state.hinge_gradient != 0:
        depth = np.int32(0)
        for s in range(len(margins)):
            depth = np.int32(depth + min(np.int16(margins[s] + direction * column[s]), np.int16(0)))
        loss -= margin_state.hinge_gradient * depth
    return loss


@inline_kernel
def _update_margins(margin_state: Any, replica: int, qubit: int, sign: Index) -> None:
    margins, column, direction = margin_state.margins[replica], margin_state.columns[qubit], np.int16(sign)
    for s in range(len(margins)):
        margins[s] += direction * column[s]


@inline_kernel
def _update_fields(pairs: Any, replica: int, qubit: int, sign: Index) -> None:
    fields, row = pairs.fields[replica], pairs.couplings[qubit]
    pairs.losses[replica] += sign * fields[qubit]
    pairs.bits[replica, qubit] ^= 1
    for other in range(len(fields)):
        fields[other] += sign * row[other]


@internal_kernel
def _sum_values(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@internal_kernel
def _load(margin_state: Any, pairs: Any, graph: Any, bits: np.ndarray, replica: int) -> float:
    """Compute a replica from its bits, and return its loss."""
    loss = 0.0
    if margin_state is not None:
        for s in range(len(margin_state.start)):
            margin_state.margins[replica, s] = margin_state.start[s]
        for qubit in range(len(bits)):
            if bits[qubit, replica]:
                _update_margins(margin_state, replica, qubit, 1)
        loss = _compute_margin_loss(margin_state, replica, 0, 0)
    if pairs is not None:
        for qubit in range(len(bits)):
            if bits[qubit, replica] != pairs.bits[replica, qubit]:
                _update_fields(pairs, replica, qubit, 2 * np.int64(bits[qubit, replica]) - 1)
        loss = pairs.losses[replica]
    if graph is not None:
        for parameter in range(graph.integers.shape[1]):
            graph.integers[replica, parameter] = 0.0
        for qubit in range(len(bits)):
            graph.integers[replica, graph.qubits[qubit]["parameter"]] += (
                bits[qubit, replica] * graph.qubits[qubit]["bit_value"]
            )
        try_flip(graph, replica, np.int64(0), np.int64(0))
        finish_flip(graph, replica, np.int64(0), np.int64(0), loss == 0)
        loss = _sum_values(graph.terms[replica])
    return loss


@compile_kernel(_nrt=False, error_model="numpy")
def run_metropolis(
    margin_state: Any,
    pairs: Any,
    graph: Any,
    bits: np.ndarray,
    stages: np.ndarray,
    seed: np.uint64,
    losses: np.ndarray,
    best: np.ndarray,
    record: np.ndarray,
) -> float:
    """Run the stages on `bits`, and return the least loss seen; its bits are left in `best`.

    `bits` is qubits × (replicas + 1), and its last column holds the replicas' vote. A stage is a row of three: the
    weight of each replica's loss, the coupling between neighbours, and the number of visits. A visit picks a qubit and
    offers each replica a flip of it. `record` takes the replicas' bits after each stage, unless it is empty.
    """
    qubits, replicas = bits.shape[0], bits.shape[1] - 1
    least_loss = np.inf
    for stage in range(len(stages) + 1):
        # Before the first stage, every replica is loaded; after each, only the vote.
        for replica in range(replicas if stage else 0, replicas + (replicas > 1)):
            if replica == replicas:
                for qubit in range(qubits):
                    votes = 0
                    for voter in range(replicas):
                        votes += bits[qubit, voter]
                    bits[qubit, replica] = 2 * votes + bits[qubit, 0] > replicas
            losses[replica] = _load(margin_state, pairs, graph, bits, replica)
            if losses[replica] < least_loss:
                least_loss = losses[replica]
                for qubit in range(qubits):
                    best[qubit] = bits[qubit, replica]
        if stage == len(stages):
            break
        beta, coupling = stages[stage, 0], stages[stage, 1]
        for _ in range(int(stages[stage, 2])):
            seed += _GOLDEN
            qubit = int(_draw_uniform(seed) * qubits)
            ring = bits[qubit]
            for replica in range(replicas):
                sign = 1 - 2 * np.int64(ring[replica])
                change = 0.0
                if margin_state is not None:
                    loss = _compute_margin_loss(margin_state, replica, qubit, sign)
                    change = loss - losses[replica]
                if pairs is not None:
                    change = sign * pairs.fields[replica, qubit]
                    loss = losses[replica] + change
                if graph is not None:
                    change = try_flip(graph, replica, qubit, sign)
                    loss = losses[replica] + change
                neighbours = np.int64(ring[replica - 1 if replica else replicas - 1])
                neighbours += np.int64(ring[replica + 1 if replica + 1 < replicas else 0])
                cost = beta * change - 4 * coupling * sign * (neighbours - 1)
                accept = cost <= 0
                if not accept:
                    seed += _GOLDEN
                    threshold = _draw_uniform(seed)
                    # The series is below exp(cost), so it rejects most flips without the exponential.
                    accept = threshold * (1 + cost * (1 + cost * (0.5 + cost / 6))) < 1 and threshold < math.exp(-cost)
                if graph is not None:
                    finish_flip(graph, replica, qubit, sign, accept)
                    if accept and loss < least_loss:
                        loss = _sum_values(graph.terms[replica])
                if accept:
                    if margin_state is not None:
                        _update_margins(margin_state, replica, qubit, sign)
                    if pairs is not None:
                        _update_fields(pairs, replica, qubit, sign)
                    ring[replica] ^= 1
                    losses[replica] = loss
                    if loss < least_loss:
                        least_loss = loss
                        for other in range(qubits):
                            best[other] = bits[other, replica]
        for replica in range(replicas):
            if graph is not None:
                # A sum of changes would drift.
                losses[replica] = _sum_values(graph.terms[replica])
            if stage < len(record):
                for qubit in range(qubits):
                    record[stage, replica, qubit] = bits[qubit, replica]
    return least_loss
