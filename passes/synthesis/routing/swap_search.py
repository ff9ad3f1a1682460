"""Routing of an all-to-all block by a beam search over layouts. Importing this module loads numba.

Unlike SABRE, it reorders CX gates that commute, and knows that a swap merged with a CX costs one CX more.
Each step of the search places one CX, so all states of the beam compare by their exact cost so far.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...ir.circuit import Gates
from ...ir.coupling import CouplingMap
from ...jit import compile_kernel
from .layer import RoutedLayer, SwapRouter

type Integers = NDArray[np.int64]

_WINDOW = 32  # gates from the first unplaced one that may be reordered, and that the lookahead scores
_CX_SCORE = 64
_BUCKETS = 16 * _CX_SCORE
_MAX_CHOICES = 64  # for one state


def search_swaps(
    gates: Gates, device: CouplingMap, positions: Sequence[int], width: int, decay: float
) -> tuple[RoutedLayer, list[int]]:
    """Route `gates` from `positions`, one for each wire, and return the layer and the final positions.

    The beam has `width` states. The lookahead weighs each later gate by a further factor of `decay`.
    """
    indices = np.flatnonzero(gates.controls >= 0)
    pairs = gates.operands[indices, -2:].astype(np.int64)
    states = np.zeros((2, width, device.size + gates.wires + 4), np.int64)
    states[0, 0, : device.size] = -1
    states[0, 0, list(positions)] = np.arange(gates.wires)
    states[0, 0, device.size : -4] = positions
    history = np.empty((len(pairs), width), np.int64)
    weights = np.rint(1.5 * _CX_SCORE * decay ** np.arange(_WINDOW)).astype(np.int64)
    keys = np.random.PCG64(0).random_raw((2, device.size + 1)).view(np.int64)
    hops = _tabulate_hops(device)
    _search_layouts(pairs, _list_predecessors(gates), device.distances, hops, weights, keys, states, history)
    router = SwapRouter(gates, positions, device.size)
    for choice in history[:, 0].tolist():
        gate, control_moves, variant, is_merged = choice >> 14, choice >> 2 & 4095, choice >> 1 & 1, choice & 1
        path = [router.positions[pairs[gate, 0]]]
        while path[-1] != (end := router.positions[pairs[gate, 1]]):
            path.append(int(hops[variant, end, path[-1]]))
        for first, second in [*pairwise(path[: control_moves + 1]), *pairwise(path[:control_moves:-1])]:
            router.apply_swap(first, second)
        router.apply_cx(path[control_moves], path[control_moves + 1], int(indices[gate]))
        if is_merged:
            router.apply_swap(*path[control_moves : control_moves + 2])
    return router.to_layer(), router.positions


def _tabulate_hops(device: CouplingMap) -> NDArray[np.int16]:
    """`hops[variant, end, qubit]` is the first or the last neighbour of `qubit` that is nearest to `end`."""
    hops = np.zeros((2, device.size, device.size), np.int16)
    for qubit, neighbors in device.neighbors.items():
        for variant, ordered in enumerate((neighbors, neighbors[::-1])):
            hops[variant, :, qubit] = np.array(ordered)[device.distances[ordered].argmin(axis=0)]
    return hops


def _list_predecessors(gates: Gates) -> Integers:
    """For each CX, a mask with bit _WINDOW − k set if it must follow the CX that is k earlier.

    Consecutive gates on a wire commute there if it is the control of all, or the target of all.
    """
    runs: list[tuple[int, list[int], list[int]]] = [(-1, [], [])] * gates.wires  # role, previous run, current run
    masks: list[int] = []
    for control, target in gates.operands[:, -2:].tolist():
        if control < 0:
            runs[target] = -1, runs[target][1], runs[target][2]
            continue
        mask, index = 0, len(masks)
        for role, wire in enumerate((control, target)):
            if runs[wire][0] != role:
                runs[wire] = role, runs[wire][2][-_WINDOW:], []
            runs[wire][2].append(index)
            mask |= sum(1 << _WINDOW >> index - earlier for earlier in runs[wire][1])
        masks.append(mask)
    return np.array(masks, np.int64)


@compile_kernel()
def _swap_qubits(state: Integers, size: int, first: int, second: int, keys: Integers) -> None:
    state[first], state[second] = state[second], state[first]
    state[-1] += (keys[0, state[first] + 1] - keys[0, state[second] + 1]) * (keys[1, first] - keys[1, second])
    if state[first] >= 0:
        state[size + state[first]] = first
    if state[second] >= 0:
        state[size + state[second]] = second


@compile_kernel()
def _search_layouts(
    pairs: Integers,
    predecessors: Integers,
    distances: Integers,
    hops: NDArray[np.int16],
    weights: Integers,
    keys: Integers,
    states: Integers,
    history: Integers,
) -> None:
    """Leave in `history[:, 0]` the best choice of each step: gate << 14 | control moves << 2 | variant << 1 | merged.

    A state has the wire on each qubit, the qubit of each wire, the first unplaced gate, a mask of the placed gates
    from there, the added CX, and a hash of the layout. Each step scores every choice, then applies the best ones.
    """
    size, width = len(distances), states.shape[1]
    choices, scores = np.zeros(width * _MAX_CHOICES, np.int64), np.zeros(width * _MAX_CHOICES, np.int64)
    order, bucket_ends = np.zeros(len(choices), np.int64), np.zeros(_BUCKETS + 2, np.int64)
    path, seen = np.zeros(size + 1, np.int64), np.zeros(8 * width + 1, np.int64)
    state_count = 1
    for step in range(len(pairs)):
        old, new = states[step & 1], states[~step & 1]
        choice_count = 0
        for parent in range(state_count):
            first_gate, placed = old[parent, -4], old[parent, -3]
            limit, nearest = choice_count + _MAX_CHOICES, size
            for offset in range(min(_WINDOW, len(pairs) - first_gate)):
                gate = first_gate + offset
                if placed >> offset & 1 or predecessors[gate] >> _WINDOW - offset & ~placed:
                    continue
                start, end = old[parent, size + pairs[gate, 0]], old[parent, size + pairs[gate, 1]]
                distance = distances[start, end]
                if distance > nearest:
                    continue
                nearest = distance
                variant_count = 1 + (hops[0, end, start] != hops[1, end, start])
                for moves in range(0, distance, 1 + distance // 6):
                    for option in range(2 * variant_count):
                        if choice_count < limit:
                            choices[choice_count] = parent << 44 | gate << 14 | moves << 2 | option
                            choice_count += 1

        # The first pass scores each choice and reverts it. The second applies the best ones to copies.
        lowest = 1 << 60
        for is_final in range(2):
            state_count = 0
            for position in range(bucket_ends[_BUCKETS - 1] if is_final else choice_count):
                choice = choices[order[position] if is_final else position]
                parent, gate, moves = choice >> 44, choice >> 14 & (1 << 30) - 1, choice >> 2 & 4095
                state = old[parent]
                if is_final:
                    state = new[state_count]
                    for column in range(len(state)):
                        state[column] = old[parent, column]
                path[0], end = state[size + pairs[gate, 0]], state[size + pairs[gate, 1]]
                distance = distances[path[0], end]
                for hop in range(distance):
                    path[hop + 1] = hops[choice >> 1 & 1, end, path[hop]]
                swap_count = distance - 1 + (choice & 1)
                for swap in range(swap_count):
                    hop = swap if swap < moves else distance - 1 - swap + moves
                    _swap_qubits(state, size, path[hop], path[hop + 1], keys)
                cost, placed = state[-2] + 3 * (distance - 1) + (choice & 1), state[-3] | 1 << gate - state[-4]
                if is_final:
                    while placed & 1:
                        placed >>= 1
                        state[-4] += 1
                    state[-3], state[-2] = placed, cost
                    key = state[-1] + (placed << 24 | step + 1) * keys[1, size]
                    cell = (key >> 24 & 0xFFFFFFFF) * len(seen) >> 32
                    if seen[cell] != key:
                        seen[cell], history[step, state_count] = key, choice
                        state_count += 1
                    if state_count == width:
                        break
                    continue
                score, rank = _CX_SCORE * cost, 0
                for offset in range(min(2 * _WINDOW - 1, len(pairs) - state[-4])):
                    if not placed >> offset & 1:
                        gate = state[-4] + offset
                        distance_ahead = distances[state[size + pairs[gate, 0]], state[size + pairs[gate, 1]]]
                        score += weights[rank] * (distance_ahead - 1)
                        rank += 1
                        if rank == _WINDOW:
                            break
                scores[position], lowest = score, min(lowest, score)
                for swap in range(swap_count - 1, -1, -1):
                    hop = swap if swap < moves else distance - 1 - swap + moves
                    _swap_qubits(state, size, path[hop], path[hop + 1], keys)
            if not is_final:
                for bucket in range(len(bucket_ends)):
                    bucket_ends[bucket] = 0
                for position in range(choice_count):
                    scores[position] = min(scores[position] - lowest, _BUCKETS)
                    bucket_ends[scores[position] + 1] += 1
                for bucket in range(_BUCKETS):
                    bucket_ends[bucket + 1] += bucket_ends[bucket]
                for position in range(choice_count):
                    order[bucket_ends[scores[position]]] = position
                    bucket_ends[scores[position]] += 1

    parent = 0
    for step in range(len(pairs) - 1, -1, -1):
        parent, history[step, 0] = history[step, parent] >> 44, history[step, parent] & (1 << 44) - 1
