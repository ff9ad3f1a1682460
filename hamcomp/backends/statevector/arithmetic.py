"""The arithmetic of a step, which the CPU kernels apply to SIMD vectors and the GPU kernels to floats.

Amplitude b is stored times i^popcount(b). That factor commutes with the cost layer and changes no probability, and it
makes the mixer a real rotation of the real and imaginary parts separately: (a, b) → cos·(a + tan·b, b − tan·a). That is
one multiply-add per number and qubit; the product of all the cosines goes into the phase factor.

This module must remain valid Python 3.12 and import nothing of hamcomp.
"""

import math
from typing import Any

# Taylor series in the angle squared, highest power first, accurate to 1e-16 up to π/4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7)))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(8)))
_SINE_LEADING = -1 / math.factorial(15)
_COSINE_LEADING = 1 / math.factorial(16)

# The kinds of observable, as functions of x = (loss − offset)·scale: x, exp(−x), min(x, 0), and 1 where x ≤ 0.
LINEAR, EXPONENTIAL, NEGATIVE_PART, INDICATOR = range(4)


def rotate_pair(low: Any, high: Any, tangent: float) -> tuple[Any, Any]:
    """Apply one qubit's mixer, without its cosine, to the values at which that qubit is 0 (`low`) and 1 (`high`)."""
    return low + tangent * high, high - tangent * low


def compute_phase(turns: Any, scale: float) -> tuple[Any, Any]:
    """Return the real and imaginary parts of `scale`·exp(2πi·`turns`), for |turns| ≤ 1/2."""
    quarter_angle = turns * (math.pi / 2)
    square = quarter_angle * quarter_angle
    sine, cosine = _SINE_LEADING * square + _SINE[0], _COSINE_LEADING * square + _COSINE[0]
    for coefficient in _SINE[1:]:
        sine = sine * square + coefficient
    for coefficient in _COSINE[1:]:
        cosine = cosine * square + coefficient
    sine = sine * (turns * math.pi)
    sine, cosine = sine * cosine, 1.0 - 0.5 * sine * sine
    scaled_sine = 2.0 * scale * sine
    return scale - scaled_sine * sine, scaled_sine * cosine


def evaluate_observable(loss: float, kind: int, offset: float, scale: float) -> float:
    """Return the observable `kind` at x = (`loss` − `offset`)·`scale`."""
    x = (loss - offset) * scale
    if kind == EXPONENTIAL:
        return math.exp(-x)
    if kind == INDICATOR:
        return 1.0 if x <= 0 else 0.0
    return min(x, 0.0) if kind == NEGATIVE_PART else x


def decode_gray(index: Any, gray_mask: int) -> Any:
    """Return the basis state b for which `index` is b ^ (b >> 1 & `gray_mask`)."""
    shift = 1
    while gray_mask:
        index = index ^ (index >> shift & gray_mask)
        gray_mask &= gray_mask >> shift
        shift *= 2
    return index
