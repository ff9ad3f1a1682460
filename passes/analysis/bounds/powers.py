"""Upper bounds on the monomial counts of the powers of a value.

A monomial's order is the lowest power of the value in which it occurs. Orders add under a sum, so the counts by
order convolve. Keeping odd and even powers apart is what makes the counts tight for weights centered on 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import comb
from operator import add, mul

from ...algebra.formula import Formula

type Series = tuple[int, ...]


@dataclass(frozen=True)
class Powers:
    """For each m from 0, upper bounds on the powers of a value v. The constant counts as a monomial."""

    up_to: Series  # the monomials of 1, v, …, v^m together
    alternate: Series  # those of v^m, v^(m−2), …
    degrees: Series  # the degree of v^m

    @classmethod
    def from_counts(cls, up_to: Sequence[int], alternate: Sequence[int], degrees: Sequence[int]) -> Powers:
        """Tighten `up_to` and `alternate` by each other, and make both nondecreasing, as convolution requires."""
        combined_counts = list(map(min, up_to, map(add, alternate, (0, *alternate), strict=False), strict=False))
        alternate_counts = list(map(min, alternate, combined_counts, strict=False))
        for m in reversed(range(len(alternate_counts) - 2)):
            alternate_counts[m] = min(alternate_counts[m], alternate_counts[m + 2])
        return cls(tuple(accumulate(reversed(combined_counts), min))[::-1], tuple(alternate_counts), tuple(degrees))

    @cached_property
    def _digest(self) -> int:
        return hash((self.up_to, self.alternate, self.degrees))

    def __hash__(self) -> int:
        # It is looked up once for each link, and its numbers can have thousands of digits.
        return self._digest

    def __add__(self, other: Powers) -> Powers:
        length = min(len(self.degrees), len(other.degrees))
        return Powers.from_counts(
            _convolve(self.up_to[:length], other.up_to, 1),
            _convolve(self.alternate[:length], other.alternate, 2),
            [max(map(add, self.degrees, other.degrees[m::-1], strict=False)) for m in range(length)],
        )

    def __mul__(self, other: Powers) -> Powers:
        return Powers.from_counts(
            list(map(mul, self.up_to, other.up_to, strict=False)),
            list(map(mul, self.alternate, other.alternate, strict=False)),
            list(map(add, self.degrees, other.degrees, strict=False)),
        )

    def __and__(self, other: Powers) -> Powers:
        """The minimum of two bounds on the same value."""
        return Powers.from_counts(
            list(map(min, self.up_to, other.up_to, strict=False)),
            list(map(min, self.alternate, other.alternate, strict=False)),
            list(map(min, self.degrees, other.degrees, strict=False)),
        )


@lru_cache(maxsize=1024)
def bound_affine(bits: int, centered: bool, order: int) -> Powers:
    """Bound the powers up to `order` of a sum of `bits` spins, plus a constant unless `centered`."""
    up_to = tuple(accumulate(comb(bits, m) for m in range(order + 1)))
    alternate = [sum(comb(bits, k) for k in range(m % 2, m + 1, 2)) for m in range(order + 1)]
    return Powers(up_to, tuple(alternate) if centered else up_to, tuple(min(m, bits) for m in range(order + 1)))


def bound_dense(qubits: int, order: int) -> Powers:
    """Bound the powers up to `order` of any function of `qubits` qubits."""
    counts = (1, *[1 << qubits] * order)
    return Powers(counts, counts, (0, *[qubits] * order))


def bound_repeated_sum(part: Powers, multiplicity: int) -> Powers:
    if multiplicity == 1:
        return part
    half = bound_repeated_sum(part, multiplicity // 2)
    return half + half + part if multiplicity % 2 else half + half


def bound_formula(formula: Formula, names: set[str], inner: Powers, qubits: int, order: int) -> Powers:
    """Bound the powers up to `order` of `formula`, whose symbols `names` are `inner`, a value of `qubits` qubits."""
    degree, dense_bound = formula.compute_degree(names), bound_dense(qubits, order)
    if degree is None:
        return dense_bound
    sign = find_parity(formula, names)

    def sample_series(series: Series, fallback: Series) -> list[int]:
        return [series[m * degree] if m * degree < len(series) else fallback[m] for m in range(order + 1)]

    return dense_bound & Powers.from_counts(
        sample_series(inner.alternate if sign == 0 else inner.up_to, dense_bound.up_to),
        sample_series(inner.alternate if sign == degree % 2 else inner.up_to, dense_bound.up_to),
        sample_series(inner.degrees, dense_bound.degrees),
    )


def find_parity(formula: Formula, names: set[str]) -> int | None:
    """Return 0 if `formula` has only even powers of `names` as written, 1 if only odd powers, and otherwise None."""
    if not formula.symbols & names:
        return 0
    if formula.op == "symbol":
        return 1
    parts = [arg_parity for arg in formula.args if (arg_parity := find_parity(arg, names)) is not None]
    if len(parts) < len(formula.args):
        return None
    if formula.op == "+":
        return parts[0] if len(set(parts)) == 1 else None
    return sum(parts) * (formula.value or 1) % 2


def _convolve(left: Series, right: Series, stride: int) -> list[int]:
    """Both series are running totals, over every `stride`th order, and so is the result."""
    increments = [total - previous for total, previous in zip(left, (0,) * stride + left, strict=False)]
    return [sum(map(mul, increments, right[m::-1], strict=False)) for m in range(len(left))]
