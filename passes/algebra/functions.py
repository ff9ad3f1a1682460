"""The one table of the functions that formulas may call. The parser and every evaluator read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .exact import Exact


@dataclass(frozen=True)
class Function:
    on_floats: Callable[..., Any]
    derivatives: tuple[str, ...]  # by each argument, as formulas in a and b; empty if the function is discontinuous
    on_rationals: Callable[..., Exact] | None = None  # None if its values may be irrational
    sympy_name: str | None = None  # where that differs from the function's own name


FUNCTIONS = {
    "ge": Function(lambda left, right: (left >= right) * 1.0, (), Exact.is_at_least),  # 1 if a ≥ b, else 0
    "floor": Function(np.floor, (), Exact.floor),
    "max": Function(np.maximum, ("a >= b", "a < b"), Exact.maximum),
    "abs": Function(np.abs, ("sign(a)",), Exact.__abs__, "Abs"),
    "pow": Function(np.power, ("b*a**(b - 1)", "a**b*log(a)"), sympy_name="Pow"),
    "exp": Function(np.exp, ("exp(a)",)),
    "log": Function(np.log, ("1/a",)),
    "sqrt": Function(np.sqrt, ("0.5/sqrt(a)",)),
    "sin": Function(np.sin, ("cos(a)",)),
    "cos": Function(np.cos, ("-sin(a)",)),
    "tan": Function(np.tan, ("1 + tan(a)**2",)),
    "asin": Function(np.arcsin, ("1/sqrt(1 - a**2)",)),
    "acos": Function(np.arccos, ("-1/sqrt(1 - a**2)",)),
    "atan": Function(np.arctan, ("1/(1 + a**2)",)),
    "sinh": Function(np.sinh, ("cosh(a)",)),
    "cosh": Function(np.cosh, ("sinh(a)",)),
    "tanh": Function(np.tanh, ("1 - tanh(a)**2",)),
}

# Functions of one argument x, which the parser replaces by their definitions.
DERIVED_FUNCTIONS = {
    "step": "x >= 0",
    "sign": "2*(x >= 0) - 1",
    "relu": "max(x, 0)",
    "sigmoid": "1/(1 + exp(-x))",
    "ceil": "-floor(-x)",
    "ln": "log(x)",
    "log2": "log(x)/log(2)",
    "log10": "log(x)/log(10)",
    "arcsin": "asin(x)",
    "arccos": "acos(x)",
    "arctan": "atan(x)",
}

RATIONAL_FUNCTIONS = frozenset(name for name, function in FUNCTIONS.items() if function.on_rationals)
JUMPS = frozenset(name for name, function in FUNCTIONS.items() if not function.derivatives)
