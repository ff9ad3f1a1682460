"""Replace a threshold unit's coefficients by small integers with the same truth table.

A comparison of a few bits needs far less precision than real data have, so it needs no lattice.
"""

from fractions import Fraction
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .coverage import Threshold

type BitSum = tuple[list[int], Fraction, Fraction]  # z = unit · Σ coefficient · bit + constant

MAX_SHRUNK_BITS = 12
_MIN_SHRUNK_COEFFICIENT = 32  # smaller ones are kept, since samples share them


def shrink_threshold_sum(z: BitSum, threshold: Threshold) -> BitSum:
    """Return a sum with small coefficients that `threshold` maps to the same outputs as `z`, or else `z`."""
    coefficients, unit, constant = z
    largest = max(map(abs, coefficients), default=0)
    indices = [index for index, coefficient in enumerate(coefficients) if coefficient]
    if len(indices) > MAX_SHRUNK_BITS or largest < _MIN_SHRUNK_COEFFICIENT or not threshold.slope:
        return z
    step = threshold.slope * unit
    signed = np.array([coefficients[index] * (1 if step > 0 else -1) for index in indices], object)
    is_on = _tabulate_sums(signed) >= ceil(-(threshold.slope * constant + threshold.offset) / abs(step))
    ratios = (signed / largest).astype(np.float64)
    scale = 0
    while scale < min(largest, 2**40):
        rounded = np.rint(ratios * scale).astype(np.int64)
        sums = _tabulate_sums(rounded)
        cutoff = int(sums[is_on].min(initial=sums.max() + 1))
        if not (sums[~is_on] >= cutoff).any():
            small = dict(zip(indices, rounded.tolist(), strict=True))
            shrunk = [small.get(index, 0) for index in range(len(coefficients))]
            return shrunk, 1 / threshold.slope, -(cutoff + threshold.offset) / threshold.slope
        scale += 1 + scale // 4
    return z


def _tabulate_sums(coefficients: NDArray) -> NDArray:
    sums = np.zeros(1, coefficients.dtype)
    for coefficient in coefficients:
        sums = np.concatenate([sums, sums + coefficient])
    return sums
