"""Truncate: drop the smallest Z terms, within an error budget.

Invariant: at every basis state the value changes by at most the returned bound, since each |Z product| = 1.
"""

import math
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from ..algebra.exact import to_decimal_fraction
from ..errors import CompileError
from ..ir.polynomial import Polynomial


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < math.inf:
        raise CompileError(f"the tolerance is {tolerance}", "give a finite number of 0 or more, in the loss's units")


def truncate(terms: Polynomial, tolerance: float) -> tuple[Polynomial, float]:
    """Drop `terms` whose magnitudes sum to at most `tolerance`. Return the remaining terms and that sum."""
    check_tolerance(tolerance)
    if not tolerance:
        return terms, 0.0
    magnitudes = abs(terms.coefficients)
    # Among equal magnitudes, terms of higher degree go first, as they tend to cost more gates.
    order = np.lexsort((-terms.degrees, magnitudes.to_floats()))
    cumulative_errors = [0, *accumulate(magnitudes.counts[order].tolist())]
    dropped_count = bisect_right(cumulative_errors, to_decimal_fraction(tolerance) / magnitudes.unit) - 1
    return terms.select(np.sort(order[dropped_count:])), float(cumulative_errors[dropped_count] * magnitudes.unit)
