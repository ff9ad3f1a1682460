"""Tolerances for comparing angles and phases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .listing import Mismatch

MAX_PHASE_TOLERANCE = 1e-3  # Above this, a phase error cannot be told from a multiple of 2π.

_RELATIVE_TOLERANCE = 1e-12
_UNDERFLOW = 1e-300
_ROUNDED_DIGITS = range(5, 13)  # Angles with the fewest of these digits are taken to be exact.
_HALF_TURN_DIGITS = 10  # Cirq and pytket round multiples of π to about this many decimals.
_MAX_INSPECTED_ANGLES = 2**16


@dataclass(frozen=True)
class Precision:
    """The error allowed in an angle θ is `relative`·|θ| + `absolute`."""

    relative: float = _RELATIVE_TOLERANCE
    absolute: float = 0.0

    def bound_error(self, magnitude: ArrayLike, angle_count: ArrayLike = 1) -> NDArray[np.float64]:
        """Return the error allowed in a sum of `angle_count` angles whose absolute values add up to `magnitude`."""
        return self.relative * np.asarray(magnitude, np.float64) + self.absolute * np.asarray(angle_count)

    def bound_rounding(self, angles: NDArray[np.float64]) -> float:
        """Return a bound on the change in a state from rounding `angles` more coarsely than to floats."""
        return float((self.relative - _RELATIVE_TOLERANCE) * np.abs(angles).sum() + self.absolute * len(angles))

    def compare_angles(self, actual: ArrayLike, expected: ArrayLike, *, wrap: bool = True) -> NDArray[np.bool_]:
        """Return a mask of where `actual` equals `expected`; with `wrap`, modulo 4π, the period of a rotation."""
        errors = np.subtract(actual, expected)
        tolerance = self.bound_error(np.maximum(np.abs(actual), np.abs(expected)))
        return ~exceeds_tolerance(errors / 2, tolerance / 2) if wrap else np.abs(errors) <= tolerance + _UNDERFLOW


def detect_precision(angles: NDArray[np.float64], has_pi: bool) -> Precision:
    """Return the precision to which a file's `angles` were rounded. `has_pi` says whether its text uses `pi`."""
    angles = np.abs(angles[angles != 0])
    angles = angles[:: 1 + len(angles) // _MAX_INSPECTED_ANGLES]
    unit = np.pi if has_pi else 1.0
    absolute = 0.5 * np.pi * 10.0**-_HALF_TURN_DIGITS * has_pi
    relative = _RELATIVE_TOLERANCE
    if decimals := _count_decimals(angles / unit):
        absolute = max(absolute, 0.5 * unit * 10.0**-decimals)
    elif digits := _count_decimals(angles / unit / 10 ** np.floor(np.log10(angles / unit) + 1)):
        relative = 5 * 10.0**-digits
    return Precision(relative, absolute)


def _count_decimals(values: NDArray[np.float64]) -> int | None:
    """Return the number of decimals to which all `values` were rounded, or None if they appear exact."""
    for decimals in _ROUNDED_DIGITS:
        shifted = np.minimum(values, 2.0**53) * 10.0**decimals
        if (np.abs(shifted - np.rint(shifted)) <= 2.0**-50 * shifted).all():
            return decimals if decimals > _ROUNDED_DIGITS.start else None
    return None


def wrap_phases(phases: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reduce `phases` modulo 2π into [−π, π]. Small values keep every digit."""
    return phases - 2 * np.pi * np.rint(phases / (2 * np.pi))


def exceeds_tolerance(phase_errors: NDArray[np.float64], tolerance: NDArray[np.float64] | float) -> NDArray[np.bool_]:
    """Return a mask of the `phase_errors` above `tolerance`, modulo 2π where that is below MAX_PHASE_TOLERANCE."""
    errors = np.where(tolerance < MAX_PHASE_TOLERANCE, wrap_phases(phase_errors), phase_errors)
    return ~(np.abs(errors) <= tolerance + _UNDERFLOW)


def check_gamma(actual: NDArray[np.float64], expected: NDArray[np.float64], gamma: float, line: np.integer) -> None:
    """Raise Mismatch if the `actual` angles are the `expected` ones of a different `gamma`."""
    if np.count_nonzero(expected) > 1:
        largest = np.abs(expected).argmax()
        ratio = float(actual[largest] / expected[largest])
        is_equal = Precision().compare_angles(np.append(actual, 1), np.append(expected, 1) * ratio, wrap=False)
        if is_equal[:-1].all() and not is_equal[-1]:
            message = f"the cost layer has γ = {ratio * gamma:.15g}, and the spec's schedule has {gamma:.15g}"
            raise Mismatch(message, line)
