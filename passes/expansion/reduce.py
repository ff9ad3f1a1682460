"""Reduce: T² = T (or Z² = 1), and the merging of like terms.

Every product and sum goes through here, so no unreduced polynomial is stored.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ..algebra.basis import Basis
from ..algebra.exact import Exact
from ..algebra.masks import Masks, count_words
from ..errors import TooLarge
from ..ir.polynomial import Polynomial
from ..limits import MAX_TERMS

type Terms = tuple[Masks, Exact]

SMALLER_NETWORK_HINT = "use fewer units, inputs or bits; 'hamcomp analyze' gives bounds at any size"


def multiply_masks(left: Masks, right: Masks, basis: Basis) -> Masks:
    """Multiply `left` by `right` in `basis`: a common bit stays (T² = T), and a common spin cancels (Z² = 1)."""
    return left | right if basis is Basis.T else left ^ right


def merge(keys: Masks, coefficients: Exact) -> Terms:
    """Sum the `coefficients` of equal rows of `keys`, and drop the rows that cancel."""
    if len(keys) > 1:
        order, starts = group_rows(keys)
        keys = keys[order[starts]]
        max_group_size = int(np.diff(starts, append=len(order)).max())
        widened = coefficients[order].widen(max_group_size)
        coefficients = widened.with_counts(np.add.reduceat(widened.counts, starts, dtype=widened.counts.dtype))
    kept = coefficients.counts != 0
    return (keys, coefficients) if kept.all() else (keys[kept], coefficients[kept])


def merge_all(parts: Sequence[Terms]) -> Terms:
    keys = np.concatenate([keys for keys, _ in parts])
    return merge(keys, Exact.join([coefficients for _, coefficients in parts], np.concatenate))


class TermAccumulator:
    """Collects reduced batches of terms, merging often enough to keep memory near the result's size."""

    def __init__(self, qubits: int, basis: Basis) -> None:
        self.qubits = qubits
        self.basis = basis
        self._parts: list[Terms] = []
        self.term_count = 0
        self._merge_threshold = 2**21

    def add(self, masks: Masks, coefficients: Exact) -> None:
        self._parts.append((masks, coefficients))
        self.term_count += len(masks)
        if self.term_count > self._merge_threshold:
            self.merge_terms()

    def exceeds(self, limit: float) -> bool:
        """Return whether more than `limit` distinct terms are held."""
        return self.term_count > limit and len(self.merge_terms()[0]) > limit

    def to_polynomial(self) -> Polynomial:
        masks, coefficients = self.merge_terms()
        is_nonconstant = masks.any(axis=1) & (coefficients.counts != 0)
        constant = sum(coefficients[~is_nonconstant].to_fractions(), Fraction(0))
        return Polynomial(self.qubits, self.basis, masks[is_nonconstant], coefficients[is_nonconstant], constant)

    def merge_terms(self) -> Terms:
        if not self._parts:
            return np.zeros((0, count_words(self.qubits)), np.uint64), Exact.from_integers(np.zeros(0, np.int8))
        if len(self._parts) > 1:
            self._parts = [merge_all(self._parts)]
            self.term_count = len(self._parts[0][0])
            self._merge_threshold = max(self._merge_threshold, 2 * self.term_count)
        if self.term_count > MAX_TERMS:
            raise TooLarge(f"the expansion has over {MAX_TERMS:,} terms, the limit", SMALLER_NETWORK_HINT)
        return self._parts[0]


def group_rows(keys: Masks) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return a permutation that makes equal rows of `keys` adjacent, and the start index of each group."""
    if keys.shape[1] > max(len(keys), 4) and keys.any():
        keys = keys[:, keys.any(axis=0)]  # A few terms of a wide network leave most words empty.
    # Sorting one hashed word is many times faster than sorting rows of several.
    digest = keys[:, 0]
    for word in keys.T[1:]:
        digest = digest * np.uint64(0x9E3779B97F4A7C15)
        digest = (digest ^ digest >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) + word
    order = np.argsort(digest)
    changes = _mark_group_starts(digest[order, None])
    if keys.shape[1] > 1 and not np.array_equal(changes, _mark_group_starts(keys[order])):
        order = np.lexsort(keys.T)
        changes = _mark_group_starts(keys[order])
    return order, np.flatnonzero(changes)


def _mark_group_starts(rows: Masks) -> NDArray[np.bool_]:
    changes = np.zeros(len(rows), np.bool_)
    changes[0] = True
    for word in rows.T:
        changes[1:] |= word[1:] != word[:-1]
    return changes
