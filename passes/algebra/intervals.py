"""Interval arithmetic on formulas: bounds on a value and its derivative over a range of one symbol."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .expression import parse_derivative
from .formula import Formula
from .functions import FUNCTIONS, JUMPS

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Interval:
    low: Any
    high: Any

    @classmethod
    def from_values(cls, *values: Any) -> Interval:
        """Return the hull of `values`, which is unbounded where one is NaN."""
        stacked = np.array(np.broadcast_arrays(*values), np.float64)
        undefined = np.isnan(stacked).any(axis=0)
        return cls(np.where(undefined, -np.inf, stacked.min(axis=0)), np.where(undefined, np.inf, stacked.max(axis=0)))

    @property
    def magnitude(self) -> Array:
        """The largest absolute value."""
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def __add__(self, other: Any) -> Interval:
        other = _to_interval(other)
        return Interval.from_values(self.low + other.low, self.high + other.high)

    def __mul__(self, other: Any) -> Interval:
        other = _to_interval(other)
        ends = ((a, b) for a in (self.low, self.high) for b in (other.low, other.high))
        return Interval.from_values(*(np.where((a == 0) | (b == 0), 0, a * b) for a, b in ends))

    def choose(self, where: Any, other: Interval) -> Interval:
        return Interval(np.where(where, self.low, other.low), np.where(where, self.high, other.high))

    __radd__ = __add__
    __rmul__ = __mul__


_UNBOUNDED = Interval(-np.inf, np.inf)
_ZERO = Interval(0.0, 0.0)


def _to_interval(value: Any) -> Interval:
    return value if isinstance(value, Interval) else Interval(float(value), float(value))


def _bound_monotone(function: Callable[[Any], Any], x: Interval) -> Interval:
    return Interval.from_values(function(x.low), function(x.high))


def _bound_absolute(x: Interval) -> Interval:
    return Interval(np.maximum(0, np.maximum(x.low, -x.high)), x.magnitude)


def _bound_cosine(x: Interval) -> Interval:
    def contains(angle: float) -> Any:
        return ~(np.floor((x.high - angle) / (2 * np.pi)) < np.ceil((x.low - angle) / (2 * np.pi)))

    ends = _bound_monotone(np.cos, x)
    return Interval(np.where(contains(np.pi), -1, ends.low), np.where(contains(0), 1, ends.high))


def _bound_power(x: Interval, exponent: Any) -> Interval:
    if isinstance(exponent, Interval):
        return _bound_monotone(np.exp, exponent * _bound_monotone(np.log, x))
    base = _bound_absolute(x) if exponent % 2 == 0 else x
    ends = _bound_monotone(lambda end: np.power(end, float(exponent)), base)
    return _UNBOUNDED.choose((exponent < 0) & (base.low <= 0) & (base.high >= 0), ends)


def _bound_function(name: str, *args: Any) -> Interval:
    x = _to_interval(args[0])
    match name:
        case "^" | "pow":
            return _bound_power(x, args[1])
        case "ge":
            return _bound_monotone(lambda difference: (difference >= 0) * 1.0, x + _to_interval(args[1]) * -1)
        case "max":
            return Interval(
                np.maximum(x.low, _to_interval(args[1]).low), np.maximum(x.high, _to_interval(args[1]).high)
            )
        case "abs":
            return _bound_absolute(x)
        case "cosh":
            return _bound_monotone(np.cosh, _bound_absolute(x))
        case "cos" | "sin":
            return _bound_cosine(x if name == "cos" else x + -np.pi / 2)
        case "tan":
            return _bound_function("sin", x) * _bound_power(_bound_cosine(x), -1)
    return _bound_monotone(FUNCTIONS[name].on_floats, x)


def evaluate_on_intervals(formula: Formula, values: dict[str, Interval]) -> Interval:
    """Return an interval that contains `formula` wherever its symbols lie in `values`."""
    return _to_interval(formula.evaluate(values, _bound_function))


@dataclass(frozen=True)
class Enclosure:
    """Bounds on a function and its derivative over a range. The derivative is unbounded at a discontinuity."""

    value: Interval
    derivative: Interval = _ZERO

    def __add__(self, other: Any) -> Enclosure:
        other = _to_enclosure(other)
        return Enclosure(self.value + other.value, self.derivative + other.derivative)

    def __mul__(self, other: Any) -> Enclosure:
        other = _to_enclosure(other)
        return Enclosure(self.value * other.value, self.value * other.derivative + self.derivative * other.value)

    __radd__ = __add__
    __rmul__ = __mul__


def _to_enclosure(value: Any) -> Enclosure:
    return value if isinstance(value, Enclosure) else Enclosure(_to_interval(value))


def _call(name: str, *args: Any) -> Enclosure:
    values = [arg.value if isinstance(arg, Enclosure) else arg for arg in args]
    value = _bound_function(name, *values)
    if name in JUMPS:
        return Enclosure(value, _ZERO.choose(value.low == value.high, _UNBOUNDED))
    derivative = _ZERO
    if name in ("^", "pow") and isinstance(args[1], int | Fraction):
        derivative = _bound_power(values[0], args[1] - 1) * args[1] * args[0].derivative
    else:
        arguments = dict(zip("ab", map(_to_interval, values), strict=False))
        for index, arg in enumerate(args):
            if isinstance(arg, Enclosure):
                derivative += parse_derivative(name, index).evaluate(arguments, _bound_function) * arg.derivative
    # A pole is a discontinuity too.
    return Enclosure(value, derivative.choose(np.isfinite(value.magnitude), _UNBOUNDED))


def bound_formula(formula: Formula, name: str, edges: Array, **constants: Array) -> Enclosure:
    """Bound `formula` on each interval between adjacent `edges` (along the last axis) of the symbol `name`."""
    values = {key: Enclosure(Interval(value, value)) for key, value in constants.items()}
    values[name] = Enclosure(Interval(edges[..., :-1], edges[..., 1:]), Interval(1.0, 1.0))
    with np.errstate(all="ignore"):
        return _to_enclosure(formula.evaluate(values, _call)) + Enclosure(
            values[name].value * 0, values[name].value * 0
        )
