"""Symbolic values: exact rational combinations of parities, with bounds and the lattice that they lie on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import gcd

from ....algebra.exact import find_common_unit
from ....ir.network import Parameter
from .plan import Literal, Parity

type Terms = Mapping[Parity, int]

NO_BITS: Parity = frozenset()
ZERO, HALF, ONE = Fraction(0), Fraction(1, 2), Fraction(1)


@dataclass(frozen=True, eq=False)
class Value:
    """center + scale · Σ coefficient · (product of Z over a parity), with scale > 0 and coprime coefficients.

    The value is `low` plus a multiple of `step` for every assignment of its bits, and lies between `low` and `high`
    for every assignment that the definitions of those bits can produce.
    """

    terms: Terms
    scale: Fraction
    center: Fraction
    low: Fraction
    high: Fraction
    shift: int = 0  # the values are 2^shift times sparser than a single term suggests, as in a product of bits

    @cached_property
    def step(self) -> Fraction:
        return self.scale * (2 << self.shift) if self.terms else ZERO

    @cached_property
    def span(self) -> int:
        """The number of steps from `low` to `high`."""
        return int((self.high - self.low) / self.step) if self.terms else 0

    @property
    def width(self) -> int:
        """The bit count of the narrowest register that holds it."""
        return self.span.bit_length()

    @cached_property
    def key(self) -> frozenset[tuple[Parity, int]]:
        """Equal for two values if one is an increasing affine function of the other."""
        return frozenset(self.terms.items())

    @cached_property
    def is_positional(self) -> bool:
        """Whether each term outweighs all smaller terms together, as in a register."""
        total = 0
        for magnitude in sorted(map(abs, self.terms.values())):
            if magnitude <= total:
                return False
            total += magnitude
        return True

    def transform(self, factor: Fraction, offset: Fraction = ZERO) -> Value:
        """Return `factor` · self + `offset`."""
        if not factor or not self.terms:
            return make_constant(self.center * factor + offset)
        terms = self.terms if factor > 0 else {parity: -coefficient for parity, coefficient in self.terms.items()}
        low, high = sorted((self.low * factor + offset, self.high * factor + offset))
        return Value(terms, self.scale * abs(factor), self.center * factor + offset, low, high, self.shift)

    def restrict(self, low: Fraction, high: Fraction) -> Value:
        """Return this value, given that it also lies between `low` and `high`."""
        if not self.terms or (low <= self.low and high >= self.high):
            return self
        low = max(self.low, low + (self.low - low) % self.step)
        high = min(self.high, high - (high - self.low) % self.step)
        return make_constant(low) if low >= high else replace(self, low=low, high=high)


def make_constant(value: Fraction) -> Value:
    return Value({}, ONE, value, value, value)


def make_indicator(literal: Literal) -> Value:
    """Return the value that is 1 where `literal` holds, and otherwise 0."""
    return Value({literal.parity: 1 if literal.negated else -1}, HALF, HALF, ZERO, ONE)


def make_binary(bits: Sequence[int], base: Fraction, step: Fraction) -> Value:
    """Return `base` + `step` · (the integer on `bits`, least significant first)."""
    return make_affine({frozenset([bit]): 1 << index for index, bit in enumerate(bits)}, step, base)


def make_parameter(parameter: Parameter) -> Value:
    return make_binary(parameter.qubits, parameter.offset, parameter.step)


def make_affine(terms: Terms, unit: Fraction, constant: Fraction) -> Value:
    """Return `constant` + `unit` · Σ coefficient · parity, where each parity of `terms` counts as 0 or 1."""
    return _combine([(terms, -unit / 2)], constant + unit * sum(terms.values()) / 2)


def add_values(values: Sequence[Value]) -> Value:
    variable = [value for value in values if value.terms]
    if len(variable) == 1:
        return variable[0].transform(ONE, sum((value.center for value in values if not value.terms), ZERO))
    center, low, high = (sum((getattr(value, name) for value in values), ZERO) for name in ("center", "low", "high"))
    parts = [(value.terms, value.scale) for value in variable]
    return _combine(parts, center, find_common_unit(value.step for value in variable)).restrict(low, high)


def expand_product(left: Value, right: Value) -> Value:
    """Return `left` · `right` with one term for each pair of their terms."""
    if not left.terms or not right.terms:
        return left.transform(right.center) if left.terms else right.transform(left.center)
    products: defaultdict[Parity, int] = defaultdict(int)
    for left_parity, left_coefficient in left.terms.items():
        for right_parity, right_coefficient in right.terms.items():
            products[left_parity ^ right_parity] += left_coefficient * right_coefficient
    parts = [
        (products, left.scale * right.scale),
        (left.terms, left.scale * right.center),
        (right.terms, right.scale * left.center),
    ]
    bounds = [first * second for first in (left.low, left.high) for second in (right.low, right.high)]
    if left is right:
        # Consecutive squares differ by 2·low·step + step², and those differences by 2·step².
        steps = [(2 * left.low + left.step) * left.step, 2 * left.step**2]
        nearest = min(left.low % left.step, -left.low % left.step)
        bounds = [left.low**2, left.high**2, *([nearest**2] if left.low < 0 < left.high else [])]
    else:
        steps = [left.low * right.step, right.low * left.step, left.step * right.step]
    return _combine(parts, left.center * right.center, find_common_unit(steps)).restrict(min(bounds), max(bounds))


def _combine(parts: Iterable[tuple[Terms, Fraction]], center: Fraction, step: Fraction = ZERO) -> Value:
    """Return `center` + Σ factor · terms over `parts`, whose values are known to differ by multiples of `step`."""
    nonzero = [(terms, factor) for terms, factor in parts if factor]
    unit = find_common_unit(factor for _, factor in nonzero)
    sums: defaultdict[Parity, int] = defaultdict(int)
    for terms, factor in nonzero:
        multiple = int(factor / unit)
        for parity, coefficient in terms.items():
            sums[parity] += multiple * coefficient
    center += unit * sums.pop(NO_BITS, 0)
    if not (divisor := gcd(*sums.values())):
        return make_constant(center)
    terms = {parity: coefficient // divisor for parity, coefficient in sums.items() if coefficient}
    scale = unit * divisor
    # An integer-valued function of bits has dyadic Z coefficients, so this numerator is a power of two.
    shift = max((step / (2 * scale)).numerator.bit_length() - 1, 0)
    origin, radius = center + scale * sum(terms.values()), scale * sum(map(abs, terms.values()))
    low, high = center - radius, center + radius
    if shift:
        step = scale * (2 << shift)
        low, high = low + (origin - low) % step, high - (high - origin) % step
    return Value(terms, scale, center, low, high, shift)
