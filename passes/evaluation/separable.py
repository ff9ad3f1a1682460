"""Expressions over samples and assignments, partially evaluated for a split of the qubits into low and high ones.

A subexpression that depends on only one side is a leaf, which NumPy computes once for that side's assignments. Only
the operations that join both sides remain, and those run for every assignment. Rewrites keep them few: a sum has one
leaf for each side, exp of such a sum is a product, and a function of a threshold selects between two constants.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import find_common_unit
from ..algebra.formula import raise_to_power
from ..algebra.functions import FUNCTIONS

CONSTANT, LOW, HIGH, MIXED = range(4)  # the sides that a node depends on, as a bit mask

_RELATIVE_ERROR = 2.0**-40  # of a node's bound; far above its accumulated rounding error
_MAX_EXPONENT = 300  # exp of a sum is factored only if no factor can overflow.
_MAX_SHARED_DIVISOR = 1e75  # The product of four must not overflow.
_MIN_TANH_BOUND = 2.0**-6  # Below this, 1 − 2/(1 + exp(2x)) loses too many digits.


@dataclass(frozen=True, eq=False)
class Node:
    """A leaf with `values` (samples × high × low assignments, broadcast), or `operation` applied to `operands`."""

    operation: str
    operands: tuple[Node, ...]
    bound: float  # on its magnitude without cancellation, so rounding errors are relative to this
    minimum: float
    unit: Fraction | None = None  # if every exact value is an integer multiple of it
    values: Any = None

    @property
    def side(self) -> int:
        if self.values is None:
            return MIXED
        return HIGH * (self.values.shape[1] > 1) | LOW * (self.values.shape[2] > 1)

    @property
    def summands(self) -> tuple[Node, ...]:
        return self.operands if self.operation == "+" else (self,)

    @property
    def is_separable(self) -> bool:
        return all(summand.side != MIXED for summand in self.summands)

    def __add__(self, other: Node | Fraction | int) -> Node:
        return _apply(_add, self, to_node(other))

    def __mul__(self, other: Node | Fraction | int) -> Node:
        return _apply(_multiply, self, to_node(other))

    __radd__ = __add__
    __rmul__ = __mul__


def make_leaf(values: NDArray[np.float64], unit: Fraction | None, bound: float = 0.0) -> Node:
    minimum = float(values.min())
    return Node("leaf", (), max(float(values.max()), -minimum, bound), minimum, unit, values)


def to_node(value: Node | Fraction | int | float) -> Node:
    if isinstance(value, Node):
        return value
    return make_leaf(np.full((1, 1, 1), float(value)), None if isinstance(value, float) else abs(Fraction(value)))


class NodeFunctions:
    """The functions of formulas, on nodes. `guards` are NaN where rounding could change a result, and otherwise 0."""

    def __init__(self) -> None:
        self.guards: list[Node] = []
        self.crossings: dict[Node, tuple[Fraction, Node]] = {}  # node ≥ level exactly where this other node is ≥ 0

    def call(self, name: str, *arguments: Any) -> Node:
        if name == "^":
            return raise_to_power(to_node(arguments[0]), arguments[1])
        nodes = [to_node(argument) for argument in arguments]
        if name == "ge" and nodes[0] in self.crossings and _is_number(nodes[1], self.crossings[nodes[0]][0]):
            nodes = [self.crossings[nodes[0]][1], to_node(0)]
        return _apply(lambda *operands: self._call(name, *operands), *nodes)

    def require_finite(self, node: Node) -> Node:
        self.guards.append(_create("*", [node, to_node(0)], 0.0))
        return node

    def _call(self, name: str, x: Node, y: Any = None) -> Node:
        match name:
            case "ge":
                return self._compare(x + y * -1)
            case "floor":
                unit = _find_unit(x, to_node(1))
                if not _is_resolved(unit, x):
                    self._require_nonzero(x + _create("floor", [x + Fraction(1, 2)], x.bound + 1) * -1)
                return _create("floor", [x + unit / 2 if unit else x], x.bound + 1, Fraction(1))
            case "max":
                x, y = (x, y) if x.side & LOW else (y, x)
                return _create(
                    "select", [x, y, x, y], max(x.bound, y.bound), _find_unit(x, y), max(x.minimum, y.minimum)
                )
            case "abs":
                return _create("abs", [x], x.bound, x.unit, 0.0)
            case "exp" if x.side == MIXED and x.is_separable and x.bound < _MAX_EXPONENT:
                return replace(reduce(_multiply, (self.call("exp", summand) for summand in x.summands)), minimum=0.0)
            case "exp":
                return _create("exp", [x], float(np.exp(x.bound)), None, 0.0)
        if x.side == MIXED and (rewritten := self._rewrite(name, x, y)):
            return rewritten
        if name == "pow" and _is_number(y, Fraction(-1)):
            is_shared = x.minimum > 1 / _MAX_SHARED_DIVISOR and x.bound < _MAX_SHARED_DIVISOR
            if x.minimum > 0:
                return _create("invert_shared" if is_shared else "invert", [x], 1 / x.minimum, None, 0.0)
            return self.require_finite(_create("invert", [x], math.inf))
        if name == "pow" and x.side | y.side == MIXED:
            return self.call("exp", y * self.call("log", x))
        if name in ("sin", "cos", "atan", "tanh"):
            return _create(name, [x], 2.0)
        if name == "log" and x.minimum > 0:
            return _create(name, [x], 1 + float(np.abs(np.log([x.minimum, x.bound])).max()))
        return self.require_finite(_create(name, [x, y] if y else [x], math.inf))

    def _rewrite(self, name: str, x: Node, y: Any) -> Node | None:
        """Return the function `name` of a mixed `x` in terms of cheaper ones, if there is a rule."""
        if name == "tanh" and x.bound > _MIN_TANH_BOUND:
            return self.call("pow", self.call("exp", x * 2) + 1, -1) * -2 + 1
        if name in ("sin", "cos") and x.is_separable:
            (sin_a, sin_b), (cos_a, cos_b) = ([self.call(f, part) for part in x.summands] for f in ("sin", "cos"))
            return sin_a * cos_b + cos_a * sin_b if name == "sin" else cos_a * cos_b + sin_a * -1 * sin_b
        if name == "pow" and y.side == CONSTANT and y.values.size == 1 and -1 > y.minimum == round(y.minimum):
            return self.call("pow", raise_to_power(x, -round(y.minimum)), -1)
        return None

    def _compare(self, difference: Node) -> Node:
        """Return 1 where `difference` is at least 0, and 0 elsewhere."""
        if difference.unit is not None and _is_resolved(difference.unit, difference):
            difference = _add(difference, to_node(difference.unit / 2))
        else:
            self._require_nonzero(difference)
        # A comparison of the two sides' leaves saves their addition.
        left, right = difference, to_node(0)
        if difference.side == MIXED and difference.is_separable:
            left, right = sorted(difference.summands, key=lambda summand: summand.side)
        return _create("select", [left, right * -1, to_node(1), to_node(0)], 1.0, Fraction(1), 0.0)

    def _require_nonzero(self, node: Node) -> None:
        tolerance = to_node(_RELATIVE_ERROR * node.bound)
        self.guards.append(
            _create("select", [_create("abs", [node], 0.0), tolerance, to_node(0), to_node(math.nan)], 0.0)
        )


def sum_nodes(nodes: list[Node]) -> Node:
    """Return the sum of `nodes`, with their leaves merged into one for each side."""
    summands = [summand for node in nodes for summand in node.summands if not _is_number(summand, Fraction(0))]
    leaves = {side: [summand for summand in summands if summand.side == side] for side in (LOW, HIGH, CONSTANT)}
    leaves[HIGH if leaves[HIGH] else LOW] += leaves.pop(CONSTANT)
    parts = [_create_sum(group) for group in leaves.values() if group]
    parts += [summand for summand in summands if summand.side == MIXED]
    return _create_sum(parts) if parts else to_node(0)


_ON_FLOATS: dict[str, Callable[..., Any]] = {name: function.on_floats for name, function in FUNCTIONS.items()} | {
    "+": lambda *arrays: reduce(np.add, sorted(arrays, key=np.size)),
    "*": np.multiply,
    "select": lambda left, right, if_true, if_false: np.where(left >= right, if_true, if_false),
    "invert": np.reciprocal,
    "invert_shared": np.reciprocal,
}


def _create(
    operation: str, operands: list[Node], bound: float, unit: Fraction | None = None, minimum: float | None = None
) -> Node:
    if reduce(int.__or__, (operand.side for operand in operands)) == MIXED:
        return Node(operation, tuple(operands), bound, -bound if minimum is None else minimum, unit)
    # The measured range of a transcendental function replaces its a priori bound.
    is_rational = operation in ("+", "*", "select", "abs", "floor")
    return make_leaf(
        _ON_FLOATS[operation](*(operand.values for operand in operands)), unit, bound if is_rational else 0
    )


def _create_sum(nodes: list[Node]) -> Node:
    if len(nodes) == 1:
        return nodes[0]
    return _create("+", nodes, sum(node.bound for node in nodes), _find_unit(*nodes), sum(n.minimum for n in nodes))


def _add(left: Node, right: Node) -> Node:
    return sum_nodes([left, right])


def _multiply(left: Node, right: Node) -> Node:
    left, right = (left, right) if left.side >= right.side else (right, left)
    if _is_number(right, Fraction(1)):
        return left
    if right.side == CONSTANT and left.side == MIXED and left.is_separable:
        return sum_nodes([_multiply(summand, right) for summand in left.summands])
    unit = None if left.unit is None or right.unit is None else left.unit * right.unit
    is_nonnegative = left is right or min(left.minimum, right.minimum) >= 0
    return _create("*", [left, right], left.bound * right.bound, unit, 0.0 if is_nonnegative else None)


def _apply(function: Callable[..., Node], *nodes: Node) -> Node:
    """Return `function` of `nodes`. If they depend on the assignment through one threshold, apply it to both cases."""
    variable = [node for node in nodes if node.side != CONSTANT]
    if variable and all(
        node.operation == "select"
        and node.operands[:2] == variable[0].operands[:2]
        and node.operands[2].side == node.operands[3].side == CONSTANT
        for node in variable
    ):
        cases = [function(*(node.operands[case] if node.side else node for node in nodes)) for case in (2, 3)]
        bound, minimum = max(case.bound for case in cases), min(case.minimum for case in cases)
        return _create("select", [*variable[0].operands[:2], *cases], bound, _find_unit(*cases), minimum)
    return function(*nodes)


def _find_unit(*nodes: Node) -> Fraction | None:
    units = [node.unit for node in nodes if node.unit is not None]
    return find_common_unit(units) if len(units) == len(nodes) else None


def _is_resolved(unit: Fraction | None, node: Node) -> bool:
    """Return whether rounding errors in `node` are below half of `unit`."""
    return unit is not None and 2 * _RELATIVE_ERROR * node.bound < unit


def _is_number(node: Node, number: Fraction) -> bool:
    return (
        node.side == CONSTANT
        and node.unit is not None
        and node.bound == abs(number)
        and (node.values == float(number)).all()
    )
