"""Arrays of exact rationals: integers times one unit, in the narrowest type that holds them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import gcd, lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import CompileError, TooLarge
from ..limits import MAX_NUMBER_BITS
from .bigmatmul import multiply_rows

ONE = Fraction(1)
_TYPES = ((2**7, np.int8), (2**15, np.int16), (2**31, np.int32), (2**63, np.int64))
_EXACT_FLOATS = 2**53


def select_integer_dtype(bound: int) -> Any:
    """Return the narrowest dtype that holds ±`bound`; Python's integers past 64 bits."""
    for limit, dtype in _TYPES:
        if bound < limit:
            return dtype
    _check_length(bound)
    return object


def _check_length(integer: int) -> None:
    if integer.bit_length() > MAX_NUMBER_BITS:
        raise TooLarge(
            f"exact values here need over {MAX_NUMBER_BITS:,} bits",
            "use lower powers, fewer polynomial layers, or fewer decimals",
        )


def find_common_unit(values: Iterable[Fraction]) -> Fraction:
    """Return the largest rational of which each of `values` is an integer multiple."""
    distinct = set(values)
    return Fraction(gcd(*(v.numerator for v in distinct)) or 1, lcm(*(v.denominator for v in distinct)))


def to_decimal_fraction(value: float) -> Fraction:
    """Return the shortest decimal that rounds to `value`."""
    return Fraction(str(value))


@dataclass(frozen=True, eq=False)
class Exact:
    """The array `counts × unit`, with unit > 0 and |counts| ≤ bound.

    Operators broadcast as NumPy's do and never overflow. They take integers and fractions, and give
    floats when the other side is a float array. `counts` may be as narrow as int8, so widen it before
    computing with it directly.
    """

    counts: NDArray[Any]
    unit: Fraction
    bound: int

    __array_ufunc__ = None  # Makes NumPy defer `floats + exact` to __radd__.

    @classmethod
    def from_integers(cls, counts: Any, unit: Fraction = ONE) -> Exact:
        array = np.asarray(counts)
        bound = max(int(array.max(initial=0)), -int(array.min(initial=0)))
        return cls(array.astype(select_integer_dtype(bound), copy=False), unit, bound)

    @classmethod
    def from_fractions(cls, values: Sequence[Fraction | Decimal | int]) -> Exact:
        ratios = [value.as_integer_ratio() for value in values]
        denominator = lcm(*{divisor for _, divisor in ratios})
        counts = np.array([numerator * (denominator // divisor) for numerator, divisor in ratios], object)
        return cls.from_integers(counts, Fraction(1, denominator))

    @classmethod
    def from_decimals(cls, values: NDArray[np.floating]) -> Exact:
        """Read each of the finite `values` as its shortest decimal."""
        if values.dtype != np.float64:
            values = values.astype(str).astype(np.float64)
        largest = float(np.abs(values).max(initial=0))
        # Decimals of up to 15 digits are the only ones that give their floats.
        for decimals in range(23):
            scale = 10.0**decimals
            if largest * scale >= 1e15:
                break
            for part in (values.ravel()[:64], values):
                counts = np.rint(part * scale)
                if not np.array_equal(counts / scale, part):
                    break
            else:
                return cls.from_integers(counts.astype(np.int64), Fraction(1, 10**decimals))
        return cls.from_fractions([Decimal(repr(v)) for v in values.ravel().tolist()]).reshape(values.shape)

    @classmethod
    def from_binary_floats(cls, values: NDArray[np.float64]) -> Exact:
        """Round `values` to multiples of the largest one's ulp."""
        exponent = int(np.frexp(np.abs(values).max(initial=0))[1]) - 53
        return cls.from_integers(np.rint(np.ldexp(values, -exponent)).astype(np.int64), Fraction(2) ** exponent)

    @classmethod
    def join(cls, parts: Sequence[Exact], combine: Callable[[list[NDArray]], NDArray]) -> Exact:
        """Combine `parts` on a common unit with `combine`, such as `np.stack` or `np.concatenate`."""
        unit = find_common_unit(part.unit for part in parts if part.bound)
        aligned = [part.with_unit(unit) for part in parts]
        return cls(combine([part.counts for part in aligned]), unit, max(part.bound for part in aligned))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape

    @property
    def T(self) -> Exact:
        return self.with_counts(self.counts.T)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: Any) -> Exact:
        return self.with_counts(np.asarray(self.counts[index], self.counts.dtype))

    def reshape(self, shape: Sequence[int]) -> Exact:
        return self.with_counts(self.counts.reshape(shape))

    def with_counts(self, counts: NDArray[Any]) -> Exact:
        """Return `counts`, which must be within this bound, on this unit."""
        return Exact(counts, self.unit, self.bound)

    def widen(self, factor: int) -> Exact:
        """Return a copy whose dtype and bound let each count grow `factor` times in place."""
        bound = self._refine_bound(factor).bound * factor
        return Exact(self.counts.astype(select_integer_dtype(bound), order="C"), self.unit, bound)

    def with_unit(self, unit: Fraction) -> Exact:
        """Return the same values on `unit`, which must divide the current one."""
        if unit == self.unit or not self.bound:
            return Exact(self.counts, unit, self.bound)
        factor = int(self.unit / unit)
        bound = max(self._refine_bound(factor).bound, 1) * factor
        return Exact(_apply(np.multiply, bound, self.counts, factor), unit, bound)

    def normalize(self) -> Exact:
        """Return the same values on the largest possible unit."""
        divisor = abs(int(np.gcd.reduce(self.counts, axis=None, initial=0))) or 1
        return Exact.from_integers(self.counts // divisor, self.unit * divisor)

    def to_floats(self) -> NDArray[np.float64]:
        numerator, divisor = self.unit.as_integer_ratio()
        if max(self.bound, 1) * numerator < _EXACT_FLOATS and divisor < _EXACT_FLOATS:
            return self.counts.astype(np.float64) * numerator / divisor
        if self.counts.size > 4096 and max(self.bound * numerator, numerator, divisor).bit_length() < 1000:
            return self.counts.astype(np.float64) * float(self.unit)
        try:
            return np.asarray(self.counts.astype(object) * numerator / divisor, np.float64)
        except OverflowError:
            raise CompileError(
                "values here are too large for floating point", "rescale the data (data.scale) or the weights"
            ) from None

    def to_fractions(self) -> list[Fraction]:
        """The values, flattened."""
        return [count * self.unit for count in self.counts.ravel().tolist()]

    def list_distinct(self, limit: int) -> list[Fraction]:
        """Return the `limit` lowest distinct values, in order."""
        return self.with_counts(np.unique(self.counts)[:limit]).to_fractions()

    def sum(self, axis: int | None = None) -> Exact:
        length = self.counts.size if axis is None else self.shape[axis]
        bound = self._refine_bound(length).bound * length
        dtype = select_integer_dtype(bound)
        return Exact(np.asarray(self.counts.sum(axis, dtype), dtype), self.unit, bound)

    def floor(self) -> Exact:
        integer = self.with_unit(Fraction(1, self.unit.denominator))
        divisor = self.unit.denominator
        return Exact.from_integers(_apply(np.floor_divide, max(integer.bound, divisor), integer.counts, divisor))

    def is_at_least(self, other: Exact) -> Exact:
        """1 where this is at least `other`, else 0."""
        left, right = _align_units(self, other)
        return Exact(np.asarray(left.counts >= right.counts, np.bool_).view(np.int8), ONE, 1)

    def maximum(self, other: Exact) -> Exact:
        left, right = _align_units(self, other)
        bound = max(left.bound, right.bound)
        return Exact(_apply(np.maximum, bound, left.counts, right.counts), left.unit, bound)

    def multiply_rows(self, other: Exact) -> Exact:
        """self @ other.T, with half the preparation if both are one object."""
        return Exact.from_integers(
            multiply_rows(self.counts, self.bound, other.counts, other.bound), self.unit * other.unit
        )

    def __neg__(self) -> Exact:
        return self.with_counts(np.asarray(-self.counts, self.counts.dtype))

    def __abs__(self) -> Exact:
        return self.with_counts(np.asarray(abs(self.counts), self.counts.dtype))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Fraction | int):
            return self + to_exact(other) if other else self
        if not isinstance(other, Exact):
            return self.to_floats() + other if isinstance(other, np.ndarray | float) else NotImplemented
        left, right = _align_units(self, other)
        bound = left.bound + right.bound
        return Exact(_apply(np.add, bound, left.counts, right.counts), left.unit, bound)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Fraction | int):
            if not other:
                return Exact(np.zeros(self.shape, np.int8), ONE, 0)
            return Exact((self if other > 0 else -self).counts, abs(self.unit * other), self.bound)
        if not isinstance(other, Exact):
            return self.to_floats() * other if isinstance(other, np.ndarray | float) else NotImplemented
        bound = self._refine_bound(other.bound).bound * other._refine_bound(self.bound).bound
        counts = _apply(np.multiply, bound, self.counts, other.counts)
        unit = self.unit * other.unit if bound else ONE
        _check_length(max(unit.as_integer_ratio()))
        return Exact(counts, unit, bound)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __matmul__(self, other: Exact) -> Exact:
        return self.multiply_rows(other.T)

    __radd__ = __add__
    __rmul__ = __mul__

    def _refine_bound(self, growth: int) -> Exact:
        """Recompute the bound if the tracked one times `growth` would need Python's slow integers."""
        if self.bound * growth < 2**63 or self.counts.dtype == object:
            return self
        return Exact.from_integers(self.counts, self.unit)


def to_exact(value: Exact | Fraction | int) -> Exact:
    if isinstance(value, Exact):
        return value
    return Exact(np.array((value > 0) - (value < 0), np.int8), abs(Fraction(value)) or ONE, int(value != 0))


def _align_units(left: Exact, right: Exact) -> tuple[Exact, Exact]:
    if left.unit == right.unit:
        return left, right
    unit = find_common_unit(side.unit for side in (left, right) if side.bound)
    return left.with_unit(unit), right.with_unit(unit)


def _apply(operation: np.ufunc, bound: int, left: NDArray[Any], right: Any) -> NDArray[Any]:
    dtype = select_integer_dtype(bound)
    if dtype is not object and object in (left.dtype, getattr(right, "dtype", None)):
        return np.asarray(operation(left, right, dtype=object), object).astype(dtype)
    return np.asarray(operation(left, right, dtype=dtype, casting="unsafe"), dtype)
