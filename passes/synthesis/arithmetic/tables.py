"""Small tables as Z terms: the loss on a counter's wires, or a unit on the few bits that it reads."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algebra.basis import Basis
from ...algebra.exact import Exact, to_exact
from ...algebra.formula import Formula
from ...algebra.numeric import Numbers, compute, to_floats
from ...algebra.transforms import evaluate_in_place, to_coefficients, to_table
from ...ir.network import LossTerm
from .counter import Counter
from .coverage import UnsupportedNetwork
from .gate_buffer import MAX_FAST_SYNTHESIS_TERMS, Diagonal, Fragment
from .sums import IntegerSum, Monomial

_ROUNDING = 2.0**-50  # of a transcendental table's largest value
_MAX_EXTRAPOLATION_GROWTH = 2**12  # above this, values at unreachable counts would cost the others their precision
_MAX_SEGMENT_DEGREE = 4
_WORK_PER_TABLE = 1000  # in GateBuffer entries, each of which takes about as long as one table value
_WORK_PER_SYNTHESIS = 50_000


@dataclass(frozen=True)
class OutputLoss:
    """What one output adds to the loss, for samples that have the same inputs."""

    activation: Formula
    term: LossTerm
    labels: tuple[tuple[Fraction, Fraction], ...]  # each with its share of the samples' weight

    def evaluate(self, z: Exact) -> Numbers:
        values = {self.term.outputs[0][0]: compute(self.activation, z=z)}
        parts = [compute(self.term.formula, y=to_exact(y), **values) * to_exact(w) for y, w in self.labels]
        # A formula may ignore z, and still has to give one value for each.
        return sum(parts, Exact.from_integers(np.zeros(z.shape, np.int8)))


@dataclass(frozen=True, eq=False)
class ZTerms:
    masks: tuple[int, ...]
    coefficients: NDArray[np.float64]

    def to_fragments(self, wires: Sequence[int], weights: int) -> list[Fragment]:
        """Return Diagonals on `wires`. Terms on the first `weights` wires are separate, to be summed over samples."""
        split = bisect_left(self.masks, 2**weights)
        parts = [(wires[:weights], slice(split)), (wires, slice(split, None))]
        return [
            Diagonal(tuple(subset), self.masks[rows], self.coefficients[rows])
            for subset, rows in parts
            if self.masks[rows]
        ]


@dataclass(frozen=True, eq=False)
class CounterLoss:
    """The loss, up to a constant, as slope·n plus Z terms on the bits of n + offset."""

    slope: float
    offset: int = 0
    terms: ZTerms | None = None

    def to_diagonal(self, counter: Counter, weight: float = 1, complemented: bool = False) -> Diagonal:
        assert self.terms
        masks = counter.to_wire_masks(np.array(self.terms.masks))
        order = np.argsort(masks)
        # Complementing every bit changes only the lowest wire of the Gray code.
        coefficients = weight * (1 - 2 * (masks & complemented)) * self.terms.coefficients
        return Diagonal(tuple(counter.wires), tuple(masks[order].tolist()), coefficients[order])

    def fold_slope(self, width: int) -> CounterLoss:
        """Return the same loss with the slope as Z terms on a counter of `width` bits."""
        assert self.terms
        terms = dict(zip(self.terms.masks, self.terms.coefficients.tolist(), strict=True))
        for bit in range(width if self.slope else 0):
            terms[2**bit] = terms.get(2**bit, 0) - self.slope * 2**bit / 2
        return CounterLoss(0, self.offset, ZTerms(tuple(terms), np.array(list(terms.values()))))


class TableCache:
    """Computes each table once, and accumulates the cost in `work`."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, Any] = {}
        self._patterns: set[tuple[int, ...]] = set()
        self.work = 0

    def get_counter_loss(self, loss: OutputLoss, base: Fraction, unit: Fraction, span: int, width: int) -> CounterLoss:
        """Return `loss` for z = `base` + `unit`·n, with n from 0 to `span`, on a counter of `width` bits."""
        counter_loss = self._get_cached(_compute_counter_loss, width, loss, base, unit, span, width)
        self._count_synthesis(counter_loss.terms)
        return counter_loss

    def get_loss_terms(self, loss: OutputLoss, count: IntegerSum) -> ZTerms:
        """Return the Z terms of `loss` on the bits that `count` reads."""
        terms = self._get_cached(
            _compute_loss_terms, len(count.bits), loss, count.base, count.unit, _to_mask_terms(count.terms)
        )
        self._count_synthesis(terms)
        return terms

    def get_step_terms(self, terms: Mapping[Monomial, int], cutoff: int) -> dict[int, float]:
        """Return the Z terms, with the constant, of Σ `terms` ≥ `cutoff`, on its bits in ascending order."""
        return self._get_cached(_compute_step_terms, len(set().union(*terms)), cutoff, _to_mask_terms(terms))

    def _count_synthesis(self, terms: ZTerms | None) -> None:
        if terms and len(terms.masks) > MAX_FAST_SYNTHESIS_TERMS and terms.masks not in self._patterns:
            self._patterns.add(terms.masks)
            self.work += _WORK_PER_SYNTHESIS + 10 * len(terms.masks)

    def _get_cached[Result](self, compute_table: Callable[..., Result], bits: int, *args: Hashable) -> Result:
        key = (compute_table, *args)
        if key not in self._cache:
            self._cache[key] = compute_table(*args)
            self.work += _WORK_PER_TABLE + 2**bits
        return self._cache[key]


type MaskTerms = tuple[tuple[int, int], ...]  # masks and their coefficients


def _to_mask_terms(terms: Mapping[Monomial, int]) -> MaskTerms:
    index = {bit: k for k, bit in enumerate(sorted(set().union(*terms)))}
    return tuple((sum(1 << index[bit] for bit in monomial), value) for monomial, value in terms.items())


def _tabulate_sum(terms: MaskTerms) -> Exact:
    coefficients = np.zeros(1 << max((mask for mask, _ in terms), default=0).bit_length(), object)
    for mask, value in terms:
        coefficients[mask] = value
    return to_table(Exact.from_integers(coefficients), Basis.T)


def _compute_step_terms(cutoff: int, terms: MaskTerms) -> dict[int, float]:
    coefficients = to_coefficients(_tabulate_sum(terms).is_at_least(to_exact(cutoff)), Basis.Z).to_floats()
    return {mask: value for mask, value in enumerate(coefficients.tolist()) if value}


def _compute_loss_terms(loss: OutputLoss, base: Fraction, unit: Fraction, terms: MaskTerms) -> ZTerms:
    return _select_nonzero(_compute_spectrum(_require_finite(loss.evaluate(_tabulate_sum(terms) * unit + base))))


def _compute_counter_loss(loss: OutputLoss, base: Fraction, unit: Fraction, span: int, width: int) -> CounterLoss:
    reachable = _require_finite(loss.evaluate(Exact.from_integers(np.arange(span + 1)) * unit + base))
    differences = reachable[1:] - reachable[:-1]
    second_differences = differences[1:] - differences[:-1]
    if not (second_differences.counts if isinstance(second_differences, Exact) else second_differences).any():
        return CounterLoss(float(to_floats(differences)[0]) if span else 0.0)
    # Values at unreachable counts are arbitrary. Extrapolating the formula keeps a polynomial's terms few.
    unused_count = 2**width - 1 - span
    indices = np.arange(-unused_count, span + unused_count + 1)
    values = reachable[np.clip(indices, 0, span)]
    if unused_count and isinstance(reachable, Exact):
        extrapolated = loss.evaluate(Exact.from_integers(indices) * unit + base)
        if np.ptp(to_floats(extrapolated)) <= _MAX_EXTRAPOLATION_GROWTH * np.ptp(reachable.to_floats()):
            values = extrapolated
    breakpoints = _find_breakpoints(to_floats(reachable))
    offsets = sorted({_align_breakpoint(index, unused_count) for index in breakpoints} or {0})
    candidates = [_split_linear_part(values[unused_count - offset :][: 2**width], offset) for offset in offsets]
    return min(candidates, key=lambda candidate: len(candidate.terms.masks) if candidate.terms else 0)


def _find_breakpoints(values: NDArray[np.float64]) -> range:
    """Return the indices at which the second segment may start, if `values` are two polynomial segments."""
    tolerance = _ROUNDING * np.abs(values).max()
    for order in range(1, _MAX_SEGMENT_DEGREE + 2):
        (indices,) = np.nonzero(np.abs(np.diff(values, order)) > tolerance * 2**order)
        if len(indices) and indices[-1] - indices[0] < order:
            return range(int(indices[-1]) + 1, int(indices[0]) + order + 1)
    return range(0)


def _align_breakpoint(index: int, max_offset: int) -> int:
    """Return the offset, up to `max_offset`, that moves `index` to a multiple of the largest possible power of two."""
    offsets = (-index % 2**bit for bit in range((index + max_offset).bit_length(), -1, -1))
    return next(offset for offset in offsets if offset <= max_offset)


def _split_linear_part(table: Numbers, offset: int) -> CounterLoss:
    spectrum = _compute_spectrum(table)
    # The part that is linear in the count needs no counter: it is one RZ on each weight bit.
    single_bit_masks = 1 << np.arange(len(spectrum).bit_length() - 1)
    counts = spectrum.counts if isinstance(spectrum, Exact) else spectrum
    slopes = [Fraction(value) / 2**bit for bit, value in enumerate(counts[single_bit_masks].tolist())]
    slope = mode(slopes)
    values = to_floats(spectrum)
    unit = spectrum.unit if isinstance(spectrum, Exact) else 1
    values[single_bit_masks] = [float((bit_slope - slope) * unit) * 2**bit for bit, bit_slope in enumerate(slopes)]
    terms = _select_nonzero(values)
    return CounterLoss(float(-2 * slope * unit), offset, terms if terms.masks else None)


def _compute_spectrum(table: Numbers) -> Numbers:
    if isinstance(table, Exact):
        return to_coefficients(table, Basis.Z)
    spectrum = table / len(table)
    evaluate_in_place(spectrum, Basis.Z)
    return np.where(np.abs(spectrum) > _ROUNDING * np.abs(table).max(), spectrum, 0.0)


def _select_nonzero(spectrum: Numbers) -> ZTerms:
    values = to_floats(spectrum)
    masks = np.flatnonzero(values[1:]) + 1
    return ZTerms(tuple(masks.tolist()), values[masks])


def _require_finite(values: Numbers) -> Numbers:
    if not isinstance(values, Exact) and not np.isfinite(values).all():
        raise UnsupportedNetwork(
            "an expression is undefined or infinite for some value in the range of an output's sum",
            "keep the argument of log or sqrt positive and divisors away from 0, or rescale the inputs",
        )
    return values
