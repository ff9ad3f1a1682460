"""The walk: one wire at a time visits every remaining term that it is in, one CX per differing bit."""

from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits, Masks, pack
from ...progress import track
from .steps import Steps, stack_steps


class TourEffort(NamedTuple):
    """Tours are improved one segment at a time, which keeps the search linear in their length."""

    sweeps: int
    segment_length: int


class Ranking(Enum):
    """How a Gray code ranks the control wires, from the one that it changes most often."""

    OUTWARDS = auto()  # down from the target, then up; this suits terms that are intervals of a chain
    UPWARDS = auto()
    RARE_FIRST = auto()  # by the number of terms that each is in


def synthesize_walk(parities: Bits, effort: TourEffort | None = None, ranking: Ranking = Ranking.OUTWARDS) -> Steps:
    """Visit `parities` in Gray-code order by `ranking`, improved with `effort`. On k wires, at most 2^k − 2 CX."""
    wires = parities.shape[1]
    pending = parities.sum(axis=1, dtype=np.int32) > 1
    single_wire_terms = np.flatnonzero(~pending)
    parts = [stack_steps(-1, parities[single_wire_terms].argmax(axis=1), single_wire_terms)]
    term_counts = parities.sum(axis=0, dtype=np.int64) - parities[single_wire_terms].sum(axis=0, dtype=np.int64)
    while term_counts.any():
        target = wires - 1 - int(term_counts[::-1].argmax())
        terms = np.flatnonzero(parities[:, target] & pending)
        pending[terms] = False
        group = parities[terms]
        group_counts = group.sum(axis=0, dtype=np.int64)
        term_counts -= group_counts
        group_counts[target] = 0
        controls = np.flatnonzero(group_counts)
        if ranking is Ranking.RARE_FIRST:
            controls = controls[np.argsort(group_counts[controls], kind="stable")]
        elif ranking is Ranking.OUTWARDS:
            controls = np.concatenate([controls[controls < target][::-1], controls[controls > target]])
        parts.append(_build_tour(group.take(controls, axis=1), terms, controls, target, effort))
    return np.concatenate(parts)


def _build_tour(
    points: Bits, terms: NDArray[np.int64], controls: NDArray[np.int64], target: int, effort: TourEffort | None
) -> Steps:
    """Take the `target` wire from its own value through all `points` and back."""
    order = np.concatenate([[-1], _sort_by_gray_rank(pack(points)), [-1]])
    points = np.concatenate([points, np.zeros_like(points[:1])])
    if effort and len(terms) > 3:
        _optimize_order(points, order, effort)
    path = points[order]
    # A last column stands for the rotation that ends each move.
    moves = np.ones((len(path) - 1, len(controls) + 1), np.bool_)
    np.not_equal(path[1:], path[:-1], out=moves[:, :-1])
    columns = np.flatnonzero(moves)[:-1] % moves.shape[1]
    steps = stack_steps(np.append(controls, -1).astype(np.int32)[columns], target, -1)
    steps[columns == len(controls), 2] = terms[order[1:-1]]
    return steps


def _sort_by_gray_rank(masks: Masks) -> NDArray[np.intp]:
    """Sort `masks` by rank in the reflected Gray code: bit k of the rank is the XOR of mask bits k and above."""
    ranks = masks.T.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        ranks ^= ranks >> shift
    for word in range(len(ranks) - 1, 0, -1):
        ranks[word - 1] ^= -(ranks[word] & 1)
    return np.lexsort(ranks)


def _optimize_order(points: Bits, order: NDArray[np.int64], effort: TourEffort) -> None:
    boundaries = np.linspace(0, len(order) - 1, len(order) // effort.segment_length + 2).astype(int).tolist()
    segments = list(pairwise(boundaries))
    for first, last in track(segments, "Shortening tours") if len(segments) > 16 else segments:
        segment = order[first : last + 1]
        path = points[segment]
        changes = path[1:] != path[:-1]
        if np.count_nonzero(changes) > len(changes):
            from .tour import optimize_path

            words = pack(path[:, changes.any(axis=0)]).view(np.int64)
            segment[:] = segment[optimize_path(np.ascontiguousarray(words.T), effort.sweeps)]
