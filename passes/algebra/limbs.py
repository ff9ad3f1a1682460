"""Exact values past 64 bits, held as a few short arrays so that NumPy, and not Python, does the sums.

Full-length floats and standardised columns are this long. Limbs stay apart through sums, short factors and
comparisons, which is all that steps, `relu` and hinge losses need.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .exact import Exact, find_common_unit, to_exact

LONG_BITS = 52  # From here, a sum of products would pass 64 bits.

# This leaves headroom for a weight, a unit's links and a chunk of samples.
_LIMB_BITS = 38


@dataclass(frozen=True, eq=False)
class Limbs:
    """Σ parts[k] · 2^(k · limb bits). The parts may overlap, as nothing is carried until a comparison."""

    parts: tuple[Exact, ...]

    __array_ufunc__ = None

    @classmethod
    def from_exact(cls, values: Exact) -> Limbs:
        parts, rest = [], values.counts.astype(object)
        for _ in range(max(0, values.bound.bit_length() - 4) // _LIMB_BITS):
            parts.append(Exact.from_integers(rest % 2**_LIMB_BITS, values.unit))
            rest = rest >> _LIMB_BITS
        return cls((*parts, Exact.from_integers(rest, values.unit)))

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(part.shape for part in self.parts))

    def to_exact(self) -> Exact:
        return sum((part * 2 ** (_LIMB_BITS * k) for k, part in enumerate(self.parts[1:], 1)), self.parts[0])

    def to_floats(self) -> NDArray[np.float64]:
        """The counts are added before the unit rounds them, so that an exact 0 stays 0."""
        parts = self._align_parts()
        if any(part.counts.dtype == object for part in parts) or len(parts) > 8:
            return self.to_exact().to_floats()
        total = np.zeros(())
        for part in reversed(parts):
            total = np.ldexp(total, _LIMB_BITS) + part.counts
        return total * float(parts[0].unit)

    def sum(self, axis: int) -> Exact:
        full = (part.with_counts(np.broadcast_to(part.counts, self.shape)) for part in self.parts)
        return Limbs(tuple(part.sum(axis) for part in full)).to_exact()

    def is_not_negative(self) -> Exact:
        """1 or 0. Carries round down, so the last limb ends with the sign of the total."""
        total, *higher = self._align_parts()
        for part in higher:
            carry = np.asarray(total.counts >> _LIMB_BITS, total.counts.dtype)
            total = part + Exact(carry, total.unit, (total.bound >> _LIMB_BITS) + 1)
        return total.is_at_least(to_exact(0))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return self.to_floats() + other
        if isinstance(other, Fraction | Exact):
            if not (other := to_exact(other)).bound and not other.shape:
                return self
            other = Limbs.from_exact(other.with_unit(find_common_unit([self._unit, other.unit])))
        if not isinstance(other, Limbs):
            return NotImplemented
        pairs = zip_longest(self.parts, other.parts, fillvalue=to_exact(0))
        return Limbs(tuple(left + right for left, right in pairs))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Limbs):
            exact = self.to_exact()
            return exact * (exact if other is self else other.to_exact())
        if isinstance(other, np.ndarray):
            return self.to_floats() * other
        if not isinstance(other, Fraction | Exact):
            return NotImplemented
        return Limbs(tuple(part * other for part in self.parts))

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def _unit(self) -> Fraction:
        return find_common_unit(part.unit for part in self.parts if part.bound)

    def _align_parts(self) -> list[Exact]:
        unit = self._unit
        return [part.with_unit(unit) for part in self.parts]


def call_on_limbs(name: str, *args: Any) -> Any:
    """`ge`, `max`, `abs` or `floor`, where some argument is Limbs and none is floating."""
    if name == "floor":
        return args[0].to_exact().floor()
    if name == "abs":
        return args[0] * (args[0].is_not_negative() * 2 - 1)
    left, right = args
    if name == "max" and not isinstance(left, Limbs):
        left, right = right, left
    difference = left + right * Fraction(-1)
    comparison = difference.is_not_negative()
    return comparison if name == "ge" else difference * comparison + right
