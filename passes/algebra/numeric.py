"""Evaluate formulas on numbers: exactly until a function has irrational values, then in floating point."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import CompileError
from .exact import Exact, to_exact
from .formula import Formula, raise_to_power
from .functions import FUNCTIONS
from .limbs import Limbs, call_on_limbs

Numbers = Exact | NDArray[np.float64]


def to_floats(values: Any) -> NDArray[np.float64]:
    return values.to_floats() if isinstance(values, Exact | Limbs) else np.asarray(values, np.float64)


class Floats:
    """A float array that takes Fractions in + and *, where NumPy would make an array of objects."""

    __array_ufunc__ = None

    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values

    def __add__(self, other: Any) -> Floats:
        return Floats(self.values + to_floats(_unwrap(other)))

    def __mul__(self, other: Any) -> Floats:
        return Floats(self.values * to_floats(_unwrap(other)))

    __radd__ = __add__
    __rmul__ = __mul__


def _unwrap(value: Any) -> Any:
    return value.values if isinstance(value, Floats) else value


def call_function(name: str, *args: Any) -> Any:
    """Apply the function `name` to `args`: Fractions, Exact, Limbs or Floats. A power needs only *."""
    if name == "^":
        return raise_to_power(*args)
    function = FUNCTIONS[name]
    if function.on_rationals and all(isinstance(arg, Exact | Fraction) for arg in args):
        return function.on_rationals(*map(to_exact, args))
    if function.on_rationals and not any(isinstance(arg, Floats) for arg in args):
        return call_on_limbs(name, *args)
    return Floats(function.on_floats(*(to_floats(_unwrap(arg)) for arg in args)))


def compute(formula: Formula, /, **values: Numbers) -> Numbers:
    """Evaluate `formula` on the arrays `values`. Undefined results are NaN or infinity, without a warning."""
    wrapped = {name: v if isinstance(v, Exact | Limbs) else Floats(v) for name, v in values.items()}
    with np.errstate(all="ignore"):
        result = formula.evaluate(wrapped, call_function)
    return to_exact(result) if isinstance(result, Fraction) else _unwrap(result)


def require_finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    if not np.isfinite(values).all():
        raise CompileError(
            "an expression is undefined or infinite for some allowed weights",
            "keep the argument of log or sqrt positive and divisors away from 0, or rescale the inputs",
        )
    return values
