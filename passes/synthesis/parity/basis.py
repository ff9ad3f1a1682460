"""A change of basis around the walk: a parity by which terms often differ gets a wire of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from heapq import heappop, heappush
from operator import xor

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits
from .steps import Steps, list_steps
from .walk import Ranking, TourEffort, synthesize_walk

_SAMPLE_SIZE = 2**13  # terms on which a candidate is scored
_CX_SCORE = 1024  # the score of one CX


@dataclass(frozen=True)
class WireBasis:
    """The parity on each wire, as a qubit mask, after the CX gates (control, target) of `changes`."""

    wire_parities: tuple[int, ...]
    changes: tuple[tuple[int, int], ...] = ()

    @classmethod
    def build_identity(cls, wires: int) -> WireBasis:
        return cls(tuple(1 << wire for wire in range(wires)))

    def synthesize_walk(self, parities: Bits, effort: TourEffort, ranking: Ranking) -> Steps:
        """Change to this basis, synthesise a walk through `parities`, and change back."""
        if not self.changes:
            return synthesize_walk(parities, effort, ranking)
        columns = parities.T.copy()
        for control, target in self.changes:
            columns[control] ^= columns[target]
        basis_change = list_steps([(control, target, -1) for control, target in self.changes])
        return np.concatenate([basis_change, synthesize_walk(columns.T.copy(), effort, ranking), basis_change[::-1]])

    def list_frequent_differences(self, steps: Steps) -> list[int]:
        """Return the parities most often added to a wire between two rotations of `steps`, a walk in this basis."""
        controls, targets, _ = steps[len(self.changes) : len(steps) - len(self.changes)].T
        is_cx = controls >= 0
        starts_run = np.ones(len(controls), np.bool_)
        starts_run[1:] = ~is_cx[:-1] | (targets[1:] != targets[:-1])
        controls = controls[is_cx]
        bounds = np.append(np.flatnonzero(starts_run[is_cx]), len(controls))
        differences = np.bitwise_xor.reduceat(_generate_hashes(len(self.wire_parities))[controls], bounds[:-1])
        _, runs, counts = np.unique(differences, return_index=True, return_counts=True)
        # On many wires, differences that occur only once are too many to score.
        limit = min(8 * len(self.wire_parities), max(1024, np.count_nonzero(counts > 1)))
        frequent = np.lexsort((runs, -counts))[:limit]
        return [
            reduce(xor, (self.wire_parities[wire] for wire in controls[bounds[run] : bounds[run + 1]].tolist()))
            for run in runs[frequent].tolist()
        ]


class BasisLearner:
    """Collects candidate parities, and chooses those that leave most terms one CX from a few others."""

    def __init__(self, parities: Bits) -> None:
        count, wires = parities.shape
        # The hash is linear, so a neighbour's hash is one XOR away. A collision can only cost gates.
        self._hashes = _generate_hashes(wires).tolist()
        terms = np.zeros(count, np.int64)
        for first in range(0, wires, 8):
            octets = np.packbits(parities[:, first : first + 8], axis=1, bitorder="little")[:, 0]
            terms ^= np.array(reduce(_extend_span, self._hashes[first : first + 8], [0]))[octets]
        self._terms = np.sort(terms)
        self._filter = np.zeros(16 << count.bit_length(), np.bool_)
        self._filter[terms % len(self._filter)] = True
        self._sample = terms if count <= _SAMPLE_SIZE else terms[np.random.PCG64(0).random_raw(_SAMPLE_SIZE) % count]
        self._neighbor_terms: dict[int, NDArray[np.int64]] = {}

    def add_candidates(self, candidates: Iterable[int]) -> None:
        """Record, for each parity in `candidates`, the sampled terms whose XOR with it is another term."""
        for parity in candidates:
            if parity not in self._neighbor_terms:
                moved = self._sample ^ reduce(xor, (self._hashes[wire] for wire in _iter_wires(parity)))
                filtered = np.flatnonzero(self._filter[moved & len(self._filter) - 1])
                found = self._terms.take(np.searchsorted(self._terms, moved[filtered]), mode="clip")
                self._neighbor_terms[parity] = filtered[found == moved[filtered]]

    def select_basis(self) -> WireBasis:
        """Greedily select linearly independent candidates by score, one for each wire.

        A term's first neighbour scores one CX, and each further one half of the previous, down to a minimum.
        Scores only decrease, so a candidate is scored again only when it reaches the front of the queue.
        """
        self.add_candidates(WireBasis.build_identity(len(self._hashes)).wire_parities)
        initial_score = _CX_SCORE * len(self._terms) // len(self._sample)
        edge_scores = np.full(len(self._sample), initial_score)

        def build_entry(rank: int, parity: int) -> tuple[int, int, int]:
            # A parity of w qubits takes about w − 1 CX to put on a wire, and as many to take off.
            return (
                2 * _CX_SCORE * (parity.bit_count() - 1) - int(edge_scores[self._neighbor_terms[parity]].sum()),
                rank,
                parity,
            )

        queue = sorted(build_entry(rank, parity) for rank, parity in enumerate(self._neighbor_terms))
        echelon: dict[int, int] = {}
        chosen: list[int] = []
        while len(chosen) < len(self._hashes):
            _, rank, parity = heappop(queue)
            remainder = parity
            while remainder.bit_length() in echelon:
                remainder ^= echelon[remainder.bit_length()]
            if not remainder:
                continue
            if queue and (updated := build_entry(rank, parity)) > queue[0]:
                heappush(queue, updated)
                continue
            echelon[remainder.bit_length()] = remainder
            chosen.append(parity)
            neighbor_terms = self._neighbor_terms[parity]
            edge_scores[neighbor_terms] = np.maximum(edge_scores[neighbor_terms] // 2, initial_score // 128)
        return _synthesize_basis(chosen)


def _generate_hashes(wires: int) -> NDArray[np.int64]:
    return np.random.PCG64(0).random_raw(wires).view(np.int64)


def _extend_span(sums: list[int], value: int) -> list[int]:
    return [*sums, *(total ^ value for total in sums)]


def _iter_wires(parity: int) -> Iterator[int]:
    while parity:
        yield (wire := parity.bit_length() - 1)
        parity ^= 1 << wire


def _synthesize_basis(parities: list[int]) -> WireBasis:
    """Put independent `parities` on the wires, by inverting Gauss–Jordan elimination with minimum-weight pivots."""
    reduced = list(parities)
    mixed = [row for row, parity in enumerate(reduced) if parity.bit_count() > 1]
    shared = reduce(int.__or__, (reduced[row] for row in mixed), 0)
    pending = [row for row, parity in enumerate(reduced) if parity & shared]
    additions = []
    while pending:
        pivot = min(pending, key=lambda row: reduced[row].bit_count())
        pending.remove(pivot)
        bit = reduced[pivot] & -reduced[pivot]
        for row in mixed:
            if row != pivot and reduced[row] & bit:
                reduced[row] ^= reduced[pivot]
                additions.append((pivot, row))
    wire = [parity.bit_length() - 1 for parity in reduced]
    wire_parities = tuple(parity for _, parity in sorted(zip(wire, parities, strict=True)))
    return WireBasis(wire_parities, tuple((wire[pivot], wire[row]) for pivot, row in reversed(additions)))
