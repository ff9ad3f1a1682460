"""Formulas on real numbers, with their derivatives, and with a sigmoid in place of each step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.expression import parse_derivative
from hamcomp.passes.algebra.formula import Formula, raise_to_power
from hamcomp.passes.algebra.functions import FUNCTIONS
from hamcomp.passes.algebra.numeric import Floats, call_function

Reals = NDArray[np.float64]

_TIE = 2.0**-36


@dataclass(slots=True)
class Dual:
    """A value, and its derivative by each symbol that it depends on."""

    value: Any
    gradients: dict[str, Any]

    def __add__(self, other: Any) -> Dual:
        other = _to_dual(other)
        return _apply_chain_rule(self.value + other.value, [(self, 1.0), (other, 1.0)])

    def __mul__(self, other: Any) -> Dual:
        other = _to_dual(other)
        return _apply_chain_rule(self.value * other.value, [(self, other.value), (other, self.value)])

    __radd__ = __add__
    __rmul__ = __mul__


def _to_dual(value: Dual | Fraction) -> Dual:
    return value if isinstance(value, Dual) else Dual(float(value), {})


def _apply_chain_rule(value: Any, arguments: list[tuple[Dual, Any]]) -> Dual:
    """Return `value` with its gradients, from `arguments`: pairs of an argument and the derivative by it."""
    gradients: dict[str, Any] = {}
    for argument, outer in arguments:
        for name, inner in argument.gradients.items():
            gradient = multiply_gradients(outer, inner)
            gradients[name] = gradients[name] + gradient if name in gradients else gradient
    return Dual(value, gradients)


def _differentiate(name: str, index: int, value: Any, arguments: list[Any]) -> Any:
    """Return the derivative of `name` by argument `index`. `floor` uses the straight-through estimator."""
    if name == "floor":
        return 1.0
    inputs = dict(zip("ab", map(Floats, arguments), strict=False))

    def call(function: str, *args: Any) -> Any:
        # Several derivatives hold the function itself, which is slow to compute twice.
        return Floats(value) if function == name and args == tuple(inputs.values()) else call_function(function, *args)

    return parse_derivative(name, index).evaluate(inputs, call).values


def multiply_gradients(left: Any, right: Any) -> Any:
    """Return `left` × `right`, skipping the array pass where one is the scalar 1, as most gradients are."""
    if isinstance(left, float) and left == 1:
        return right
    return left if isinstance(right, float) and right == 1 else left * right


@dataclass
class Smooth:
    """One formula, and the centre and width of the sigmoid that replaces each of its steps."""

    formula: Formula
    plain: bool = False  # whether to leave each sigmoid at its step's threshold, with width 1
    sigmoids: list[tuple[float, float]] = field(default_factory=list)

    def __call__(self, values: dict[str, Dual], sharpness: Reals | None) -> Dual:
        """With no `sharpness` the steps stay steps, and their sigmoids are fitted to the values that reach them."""
        order = count()
        if sharpness is None:
            self.sigmoids = []
        return _to_dual(self.formula.evaluate(values, lambda name, *args: self._call(name, args, sharpness, order)))

    def _call(self, name: str, inputs: tuple[Any, ...], sharpness: Reals | None, order: Iterator[int]) -> Dual:
        if name == "^":
            base, exponent = inputs
            lower = raise_to_power(base.value, exponent - 1)
            return _apply_chain_rule(lower * base.value, [(base, exponent * lower)])
        args = list(map(_to_dual, inputs))
        values = [arg.value for arg in args]
        if name != "ge":
            value = FUNCTIONS[name].on_floats(*values)
            return _apply_chain_rule(
                value, [(arg, _differentiate(name, k, value, values)) for k, arg in enumerate(args) if arg.gradients]
            )
        if sharpness is None:
            self.sigmoids.append(_fit_sigmoid(values[0] - values[1]))
            return Dual(1.0 * (values[0] - values[1] >= self.sigmoids[-1][0]), {})
        centre, width = (0.0, 1.0) if self.plain else self.sigmoids[next(order)]
        rate = sharpness / width
        value = 1 / (1 + np.exp((values[1] + centre - values[0]) * rate))
        gradient = value * (1 - value) * rate
        return _apply_chain_rule(value, [(args[0], gradient), *([(args[1], -gradient)] if args[1].gradients else [])])


def _fit_sigmoid(margins: Reals) -> tuple[float, float]:
    """Return (centre, width), with the centre between the largest negative and the least other of `margins`."""
    levels = np.unique(margins)
    size = float(np.abs(levels).max()) or 1.0
    gaps = np.diff(levels)
    half_gap = float(gaps[gaps > _TIE * size].min(initial=size)) / 2
    below, above = levels[levels < -_TIE * size], levels[levels >= -_TIE * size]
    middle = (below[-1] + above[0]) / 2 if len(below) and len(above) else -half_gap
    return float(np.clip(middle, -half_gap, half_gap)), max(float(np.std(margins)), half_gap)
