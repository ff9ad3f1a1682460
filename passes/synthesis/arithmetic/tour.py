"""An order of the samples in which neighbours differ in few coefficients, up to sign."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_SIZE = 1024
_COMMON_MAGNITUDES = 8
_MAX_PASSES = 8


def find_tour(rows: NDArray[Any]) -> NDArray[np.intp]:
    """Return the indices of `rows` along a short closed tour from a row of zeros, which is an empty counter."""
    rows = _encode_magnitudes(rows)
    if np.all(np.abs(rows) == 1):
        # An odd number of changes carries out of the counter's lowest bit, which costs as much as one more change.
        rows = np.column_stack([rows, rows.prod(axis=1, dtype=np.int8)])
    # The search is quadratic, so many rows are sorted and then toured in blocks.
    order = np.lexsort(rows.T[:32]) if len(rows) > _BLOCK_SIZE else np.arange(len(rows))
    blocks = np.array_split(order, -(-len(rows) // _BLOCK_SIZE))
    return np.concatenate([block[_solve_tsp(_compute_distances(rows[block]))[1:] - 1] for block in blocks])


def _encode_magnitudes(rows: NDArray[Any]) -> NDArray[np.int8]:
    """Encode the most frequent magnitudes as 1, 2, …, with their signs. All others share the next code."""
    magnitudes, counts = np.unique(np.abs(rows[:64]), return_counts=True)
    common = [magnitude for magnitude in magnitudes[np.argsort(-counts, kind="stable")].tolist() if magnitude][
        :_COMMON_MAGNITUDES
    ]
    codes = np.full(rows.shape, _COMMON_MAGNITUDES + 1, np.int8)
    for code, magnitude in enumerate(common, 1):
        codes[np.abs(rows) == magnitude] = code
    return codes * np.sign(rows).astype(np.int8)


def _compute_distances(rows: NDArray[np.int8]) -> NDArray[np.int32]:
    rows = np.concatenate([np.zeros_like(rows[:1]), rows])
    magnitudes = np.abs(rows)
    # Sums of so few ones are exact in float32, in whatever order BLAS adds them.
    zeros = (rows == 0).astype(np.float32)
    same_magnitude, same_sign = 2 * zeros @ zeros.T, np.zeros((len(rows), len(rows)), np.float32)
    for code in range(1, min(int(magnitudes.max(initial=0)), _COMMON_MAGNITUDES) + 1):
        signs = np.sign(rows).astype(np.float32) * (magnitudes == code)
        same_magnitude += np.abs(signs) @ np.abs(signs).T
        same_sign += signs @ signs.T
    return (rows.shape[1] - (same_magnitude + np.abs(same_sign)) / 2).astype(np.int32)


def _solve_tsp(distances: NDArray[np.int32]) -> NDArray[np.intp]:
    """Build a nearest-neighbour tour from node 0, then apply 2-opt and relocation moves while they shorten it."""
    path = np.zeros(len(distances) + 1, np.intp)
    visited = np.zeros(len(distances), np.int32)
    for index in range(1, len(distances)):
        visited[path[index - 1]] = 2**30
        path[index] = np.argmin(distances[path[index - 1]] + visited)
    for _ in range(_MAX_PASSES):
        if not _optimize_tour(path, distances):
            break
    return path[:-1]


def _optimize_tour(path: NDArray[np.intp], distances: NDArray[np.int32]) -> bool:
    improved = False
    edges = distances[path[:-1], path[1:]]
    for index in range(1, len(path) - 1):
        previous, current = distances[path[index - 1], path], distances[path[index], path]
        reversals = edges[index - 1] + edges - previous[:-1] - current[1:]
        relocations = edges[index - 1] + edges[index] - previous[index + 1] + edges - current[:-1] - current[1:]
        reversals[index - 1] = relocations[index - 1] = relocations[index] = 0
        if max(reversals.max(), relocations.max()) <= 0:
            continue
        if reversals.max() >= relocations.max():
            start, stop = sorted([index, int(reversals.argmax()) + 1])
            path[start:stop] = path[start:stop][::-1]
        else:
            edge = int(relocations.argmax())
            segment = slice(index, edge + 1) if edge > index else slice(edge + 1, index + 1)
            path[segment] = np.roll(path[segment], -1 if edge > index else 1)
        edges = distances[path[:-1], path[1:]]
        improved = True
    return improved
