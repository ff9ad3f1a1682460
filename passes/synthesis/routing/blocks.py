"""Blocks: sets of variables that cover many terms, and the swaps that move them onto adjacent wires."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits
from ...ir.coupling import CouplingMap, Edge
from .beam import MAX_WIRES
from .placement import compute_affinities, expand_region

SAMPLE_SIZE = 8192
_SEED_COUNT = 4


def select_block(
    region: CouplingMap, parities: Bits, size_exponent: float, lookahead: float
) -> tuple[list[int], list[Edge]]:
    """Return the wires of the next block, and the swaps that move its variables there.

    `parities` has a column for each wire of `region`. A block's size maximises its terms over size^`size_exponent`.
    Among the blocks grown from the nearest terms, the one with the least estimated CX per term is chosen.
    `lookahead` weighs the change that its swaps make in the distances within the other terms.
    """
    sample = parities[:: -(-len(parities) // SAMPLE_SIZE)]
    columns, distances = sample.astype(np.float64), region.distances
    degrees = columns.sum(axis=1)
    spreads = (columns @ distances * columns).sum(axis=1) / (degrees * (degrees - 1))
    is_covered = np.zeros(len(sample), np.bool_)
    options = []
    for _ in range(_SEED_COUNT):
        # A term of high degree says most about which variables belong together.
        seed = np.argmin(np.where(is_covered, np.inf, spreads / degrees))
        members, is_inside = _expand_block(columns, sample[seed] > 0, distances, size_exponent)
        is_covered |= is_inside
        term_count = np.count_nonzero(is_inside) * len(parities) / len(sample)
        affinities = compute_affinities(sample[~is_inside]) * len(parities) // len(sample)
        wires = np.flatnonzero(members)
        by_closeness = wires[np.argsort(distances[np.ix_(wires, wires)].sum(axis=1), kind="stable")]
        for center in by_closeness[:: -(-len(wires) // 3)].tolist():
            for bonus in (2, 8):
                targets = expand_region(region, center, len(wires), bonus * members)
                swaps, origins = _gather_variables(region, members, targets)
                mean_distance = distances[np.ix_(targets, targets)].sum() / (len(wires) * (len(wires) - 1))
                later = ((affinities[np.ix_(origins, origins)] - affinities) * distances).sum() / 120
                cx = 3 * len(swaps) + term_count * (1 + mean_distance / 2) + lookahead * later
                options.append((cx / term_count, sorted(targets), swaps))
        if is_covered.all():
            break
    return min(options)[1:]


def _expand_block(
    columns: NDArray[np.float64], members: NDArray[np.bool_], distances: NDArray[np.int64], size_exponent: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Add to `members` the wires that most nearly complete terms. Return the best prefix, and its terms."""
    missing = (columns @ ~members).astype(np.int64)
    weights_by_missing = 8.0 ** np.maximum(7 - np.arange(MAX_WIRES + 1), 0)
    best = 0.0, members, missing == 0
    while True:
        size = int(members.sum())
        if (density := np.count_nonzero(missing == 0) / max(size, 8) ** size_exponent) > best[0]:
            best = density, members.copy(), missing == 0
        if size >= MAX_WIRES - 2 or not missing.any():
            return best[1:]
        scores = weights_by_missing[missing] @ columns / (16 + distances[members].min(axis=0))
        wire = np.argmax(np.where(members, -1, scores))
        members[wire] = True
        missing -= columns[:, wire] > 0


def _gather_variables(
    region: CouplingMap, members: NDArray[np.bool_], targets: list[int]
) -> tuple[list[Edge], list[int]]:
    """Return swaps that move the variables on `members` onto `targets`, and the original wire of each variable."""
    is_member, origins = members.tolist(), list(range(region.size))
    outside = set(np.flatnonzero(members).tolist()) - set(targets)
    swaps = []
    for target in targets:
        if is_member[target]:
            continue
        source = min(outside, key=lambda wire: (region.distances[target, wire], wire))
        outside.remove(source)
        # Members are interchangeable, so each one on the path advances to the position of the next.
        path, vacancy = region.find_path(target, source), 0
        for index in [index for index, wire in enumerate(path) if is_member[wire]]:
            for a, b in pairwise(path[vacancy : index + 1][::-1]):
                swaps.append((a, b))
                origins[a], origins[b] = origins[b], origins[a]
            vacancy = index
        is_member[source], is_member[target] = False, True
    return swaps, origins
