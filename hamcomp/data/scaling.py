"""Rescaling of the inputs, fitted on the training rows and applied to any rows."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil

import numpy as np

from hamcomp.passes.algebra.exact import Exact, find_common_unit, to_exact
from hamcomp.passes.frontend.encode import compute_square_root

METHODS = ("standard", "minmax")
MAX_LEVELS = 2**16

_PRIMES = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59)
_DEVIATION_DIGITS = 12
_UNITS_PER_STEP = 4


@dataclass(frozen=True)
class ColumnScale:
    """x → (x − shift) / divisor; then, with levels, the nearest of that many even steps from low to high."""

    shift: Fraction
    divisor: Fraction
    levels: int | None = None
    low: Fraction = Fraction(0)
    high: Fraction = Fraction(0)

    def apply(self, column: Exact) -> Exact:
        scaled = (column - self.shift) * (1 / self.divisor)
        if self.levels is None:
            return scaled
        if self.low == self.high:
            return scaled * 0 + self.low
        step = (self.high - self.low) / (self.levels - 1)
        nearest = ((scaled - self.low) * (1 / step) + Fraction(1, 2)).floor()
        clipped = -(-nearest.maximum(to_exact(0))).maximum(to_exact(1 - self.levels))
        return clipped * step + self.low


def fit_scales(inputs: Exact, method: str | None, levels: int | None) -> tuple[ColumnScale, ...]:
    """Return a scale for each column of `inputs`, or () if `method` and `levels` are both None."""
    if method is None and levels is None:
        return ()
    scales = []
    deviations: dict[tuple[int, ...], dict[Fraction, Fraction]] = {}
    lows, highs = (inputs.with_counts(ends).to_fractions() for ends in (inputs.counts.min(0), inputs.counts.max(0)))
    moments = [(power.sum(0) * Fraction(1, len(inputs))).to_fractions() for power in (inputs, inputs * inputs)]
    for low, high, mean, mean_square in zip(lows, highs, *moments, strict=True):
        shift, divisor = Fraction(0), Fraction(1)
        if method == "minmax":
            shift, divisor = low, high - low or divisor
        elif method == "standard":
            shift, variance = mean, mean_square - mean**2
            divisor = _compute_deviation(variance, deviations) if variance else divisor
        grid = (levels, (low - shift) / divisor, (high - shift) / divisor) if levels else ()
        scales.append(ColumnScale(shift, divisor, *grid))
    return tuple(_snap_to_common_lattice(scales, levels) if levels else scales)


def _snap_to_common_lattice(scales: list[ColumnScale], levels: int) -> list[ColumnScale]:
    """Widen the columns' steps by up to a quarter, if necessary, to integer multiples of a common unit.

    Sums of inputs are then small integer multiples of that unit, which a counter on a few ancillas can hold.
    """
    steps = [(scale.high - scale.low) / (levels - 1) for scale in scales]
    sizes = [step or abs(scale.low) for step, scale in zip(steps, scales, strict=True)]
    finest = min(filter(None, sizes), default=Fraction(1)) / _UNITS_PER_STEP
    if find_common_unit([*steps, *(scale.low for scale in scales)]) * _UNITS_PER_STEP >= finest:
        return scales
    unit = Fraction(f"{float(finest):.1e}")
    snapped = []
    for scale, step in zip(scales, steps, strict=True):
        span = ceil(step / unit) * unit * (levels - 1)
        low = round((scale.low + scale.high - span) / 2 / unit) * unit
        snapped.append(replace(scale, low=low, high=low + span))
    return snapped


def apply_scales(scales: tuple[ColumnScale, ...], inputs: Exact) -> Exact:
    """Rescale each column of `inputs` by its entry of `scales`, if there are any."""
    if not scales:
        return inputs
    columns = [scale.apply(inputs[:, index]).normalize() for index, scale in enumerate(scales)]
    return Exact.join(columns, np.column_stack)


def _compute_deviation(variance: Fraction, known: dict[tuple[int, ...], dict[Fraction, Fraction]]) -> Fraction:
    """Return √`variance`, with its reciprocal rounded to a short decimal if it is irrational.

    A deviation in a rational ratio to one in `known` keeps that ratio, so that ties between columns survive rounding.
    """
    candidates = known.setdefault(_hash_square_class(variance), {})
    for other, deviation in {Fraction(1): Fraction(1), **candidates}.items():
        if (ratio := compute_square_root(variance / other)) ** 2 == variance / other:
            return deviation * ratio
    candidates[variance] = 1 / Fraction(f"{float(1 / compute_square_root(variance)):.{_DEVIATION_DIGITS}g}")
    return candidates[variance]


def _hash_square_class(value: Fraction) -> tuple[int, ...]:
    """Return a key that is equal for values whose ratio is a rational square: Legendre symbols at small primes."""
    key, integer = [], value.numerator * value.denominator
    for prime in _PRIMES:
        while not integer % prime**2:
            integer //= prime**2
        key.append(pow(integer, prime // 2, prime))
    return tuple(key)
