"""Short paths through points of the hypercube, by chains of 2-opt moves after Lin and Kernighan."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...jit import compile_kernel

type Points = NDArray[np.int64]  # a column of words for each point
type Indices = NDArray[np.uint16]  # Unsigned indices spare the loops a test for wrapping.

_MAX_MOVES = 30  # in one chain
_NEIGHBOURS = 12
_INFINITY = 1 << 30


def optimize_path(points: Points, sweeps: int) -> Indices:
    """Return an order of `points` with the same endpoints and no greater Hamming length, after `sweeps` passes."""
    count = points.shape[1]
    path = np.arange(count, dtype=np.uint16)
    neighbours = np.full((count, 2, _NEIGHBOURS), -1, np.int32)
    _apply_move_chains(
        points, path, path.copy(), neighbours, np.empty(count, np.int32), np.empty((_MAX_MOVES, 2), np.int64), sweeps
    )
    return path


@compile_kernel(inline="always")
def _count_ones(word: int) -> int:
    # LLVM turns this loop into one population count.
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@compile_kernel()
def _compute_distance(points: Points, first: int | np.uint16, second: int) -> int:
    total = 0
    for word in range(len(points)):
        total += _count_ones(points[word, first] ^ points[word, second])
    return total


@compile_kernel()
def _list_nearest(points: Points, point: int, nearest: NDArray[np.int32], lengths: NDArray[np.int32]) -> None:
    """Fill the two rows of `nearest` with the nearest points and their distances, nearest first."""
    count = len(lengths)
    for other in range(count):
        lengths[other] = 0
    for word in range(len(points)):
        row, point_word = points[word], points[word, point]
        for other in range(count):
            lengths[other] += _count_ones(row[other] ^ point_word)
    lengths[point] = limit = _INFINITY
    for slot in range(_NEIGHBOURS):
        nearest[0, slot], nearest[1, slot] = point, _INFINITY
    # Starting at the point itself finds near ones early, and favours no end of the path.
    for step in range(count):
        candidate = np.uint16(step + point - (count if step + point >= count else 0))
        length = lengths[candidate]
        if length < limit:
            slot = _NEIGHBOURS - 1
            while slot and nearest[1, slot - 1] > length:
                nearest[0, slot], nearest[1, slot] = nearest[0, slot - 1], nearest[1, slot - 1]
                slot -= 1
            nearest[0, slot], nearest[1, slot] = candidate, length
            limit = nearest[1, _NEIGHBOURS - 1]


@compile_kernel()
def _reverse_segment(path: Indices, positions: Indices, low: int, high: int) -> None:
    for step in range((high - low + 1) // 2):
        left, right = np.uint16(low + step), np.uint16(high - step)
        first, second = path[left], path[right]
        path[left], path[right] = second, first
        positions[first], positions[second] = right, left


@compile_kernel()
def _apply_move_chains(
    points: Points,
    path: Indices,
    positions: Indices,
    neighbours: NDArray[np.int32],
    scratch: NDArray[np.int32],
    reversals: NDArray[np.int64],
    sweeps: int,
) -> None:
    """Cut each edge longer than 1. One end, the anchor, is fixed; the free end joins a nearer point, whose
    neighbour becomes the next free end. The chain is kept up to the last move at which rejoining the anchor
    does not lengthen `path`. Zero-gain moves relocate long edges until two of them cancel.
    """
    count = len(path)
    random_state = 1
    for visit in range(sweeps * (count - 1)):
        edge = visit % (count - 1)
        gain_budget = _compute_distance(points, path[edge], path[edge + 1])
        if gain_budget < 2:
            continue
        random_state = (random_state * 1103515245 + 12345) & 0x7FFFFFFF
        side = 1 if random_state >> 16 & 1 else -1
        anchor_index = edge if side > 0 else edge + 1
        anchor = joined = path[anchor_index]
        move_count = kept_count = 0
        while move_count < _MAX_MOVES:
            free_end = path[anchor_index + side]
            if neighbours[free_end, 0, 0] < 0:
                _list_nearest(points, free_end, neighbours[free_end], scratch)
            best, best_score, best_saved, gain = -1, -_INFINITY, 0, 0
            for slot in range(_NEIGHBOURS):
                point, added = np.uint16(neighbours[free_end, 0, slot]), neighbours[free_end, 1, slot]
                if added >= gain_budget:
                    break
                other: Any = np.int64(positions[point])
                if point == joined or 0 <= (other - anchor_index) * side <= 2 or not 0 <= other - side < count:
                    continue
                freed = path[other - side]
                saved = _compute_distance(points, point, freed) - added
                closing = _compute_distance(points, freed, anchor)
                random_state = (random_state * 1103515245 + 12345) & 0x7FFFFFFF
                score = (
                    1000 * max(0, gain_budget + saved - closing) + 64 * saved - 16 * closing + (random_state >> 16 & 63)
                )
                if score > best_score:
                    best, best_score, best_saved, gain = other, score, saved, gain_budget + saved - closing
            if best < 0:
                break
            joined = path[best]
            gain_budget += best_saved
            first, second = min(anchor_index, anchor_index + side), min(best, best - side)
            low, high = min(first, second) + 1, max(first, second)
            _reverse_segment(path, positions, low, high)
            reversals[move_count, 0], reversals[move_count, 1] = low, high
            move_count += 1
            if low <= anchor_index <= high:
                anchor_index, side = low + high - anchor_index, -side
            if gain >= 0:
                kept_count = move_count
            if gain > 0:
                break
        for move in range(move_count - 1, kept_count - 1, -1):
            _reverse_segment(path, positions, reversals[move, 0], reversals[move, 1])
