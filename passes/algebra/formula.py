"""Formulas as small trees, evaluated over any kind of value: numbers, ranges or polynomials."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

from .functions import RATIONAL_FUNCTIONS

_ARITHMETIC = frozenset({"number", "symbol", "+", "*", "^"})

type Call = Callable[..., Any]


@dataclass(frozen=True)
class Formula:
    """A node: a "number", a "symbol", "+", "*", an integer power "^" of at least 2, or a function's name."""

    op: str
    args: tuple[Formula, ...] = ()
    value: Any = None  # the Fraction, the symbol's name, or the exponent
    rounded: bool = False  # whether the number approximates an irrational one

    def iter_nodes(self) -> Iterator[Formula]:
        yield self
        for arg in self.args:
            yield from arg.iter_nodes()

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(node.value for node in self.iter_nodes() if node.op == "symbol")

    @cached_property
    def functions(self) -> frozenset[str]:
        return frozenset(node.op for node in self.iter_nodes()) - _ARITHMETIC

    @cached_property
    def numerical(self) -> bool:
        """Whether its values are known only to rounding."""
        return bool(self.functions - RATIONAL_FUNCTIONS) or any(node.rounded for node in self.iter_nodes())

    @cached_property
    def is_slow(self) -> bool:
        """Whether evaluating it costs more than a table lookup."""
        return sum(bool(node.args) for node in self.iter_nodes()) > 4 or bool(self.functions - RATIONAL_FUNCTIONS)

    def compute_degree(self, names: frozenset[str] | set[str]) -> int | None:
        """Return the degree in the symbols `names`, or None if the formula is not a polynomial in them."""
        if not self.symbols & names:
            return 0
        if self.op == "symbol":
            return 1
        degrees = [degree for arg in self.args if (degree := arg.compute_degree(names)) is not None]
        if self.op not in _ARITHMETIC or len(degrees) < len(self.args):
            return None
        return max(degrees) if self.op == "+" else sum(degrees) * (self.value or 1)

    def iter_summands(self) -> Iterator[tuple[Fraction, Formula]]:
        """Yield (coefficient, term) pairs whose products sum to the formula. No term is itself a sum."""
        if self.op == "+":
            for arg in self.args:
                yield from arg.iter_summands()
        elif self.op == "*" and self.args[0].op == "number" and not self.args[0].rounded:
            for factor, part in make_product(self.args[1:]).iter_summands():
                yield factor * self.args[0].value, part
        else:
            yield Fraction(1), self

    def evaluate(self, values: Mapping[str, Any], call: Call) -> Any:
        """Evaluate on `values` with their own + and *, and `call(name, *args)` for each function.

        Numbers enter as Fractions, so a formula without symbols gives a Fraction.
        """
        if self.op == "number":
            return self.value
        if self.op == "symbol":
            return values[self.value]
        args = [arg.evaluate(values, call) for arg in self.args]
        if self.op in ("+", "*"):
            return reduce(operator.add if self.op == "+" else operator.mul, args)
        return call("^", args[0], self.value) if self.op == "^" else call(self.op, *args)


def make_number(value: Fraction | int, *, rounded: bool = False) -> Formula:
    return Formula("number", value=Fraction(value), rounded=rounded)


def make_symbol(name: str) -> Formula:
    return Formula("symbol", value=name)


def make_product(factors: tuple[Formula, ...]) -> Formula:
    if len(factors) < 2:
        return factors[0] if factors else make_number(1)
    return Formula("*", factors)


def make_power(base: Formula, exponent: int) -> Formula:
    return Formula("^", (base,), exponent) if exponent > 1 else make_product((base,) * exponent)


def raise_to_power(base: Any, exponent: int) -> Any:
    """Return `base` to the positive integer `exponent` by repeated squaring, which needs only *."""
    if exponent == 1:
        return base
    half = raise_to_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
