"""Formulas as short programs over rows of samples, so that one compiled kernel runs every spec.

A row holds integers wherever they fit a float, and its unit is tracked here, outside the kernel. Sums and
thresholds on such rows are exact. Elsewhere a threshold allows for the rounding that can have reached it.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.exact import ONE, Exact, find_common_unit
from hamcomp.passes.algebra.formula import Formula, raise_to_power
from hamcomp.passes.algebra.functions import FUNCTIONS, JUMPS, RATIONAL_FUNCTIONS
from hamcomp.passes.algebra.numeric import Numbers, compute, to_floats

# Each instruction computes op(left, right), where both operands are factor × row + constant.
ADD, MULTIPLY, AT_LEAST, NEARLY_AT_LEAST, MAX, ABS, FLOOR, NEARLY_FLOOR, LOOK_UP, TANH = range(10)
POW = 10
# The remaining functions of the table take one argument, and their opcodes follow.
SCALAR_FUNCTIONS = [name for name in FUNCTIONS if name not in {*RATIONAL_FUNCTIONS, "pow", "tanh"}]
_TRANSCENDENTAL = {"tanh": TANH, "pow": POW} | {name: POW + 1 + k for k, name in enumerate(SCALAR_FUNCTIONS)}

INTEGER_LIMIT = 2**51  # An update adds three such numbers, and the sum must stay below 2^53.
ROUNDING = Fraction(1, 2**50)
ONES = 0  # the slot of a row of ones
ZERO = Fraction(0)
_MAX_TABLE_BOUND = 2**15


@dataclass(frozen=True)
class Value:
    """factor × (the row in `slot`) + constant, for each sample."""

    bytecode: Bytecode
    slot: int
    factor: Fraction
    constant: Fraction = ZERO
    bound: Fraction = ONE  # on the row's magnitude; 0 stands for unknown, after a transcendental function
    is_integer: bool = True  # whether the row holds exact integers
    error: Fraction = ZERO  # a bound on the rounding error

    @property
    def magnitude(self) -> Fraction:
        return abs(self.factor) * self.bound + abs(self.constant)

    @property
    def unit(self) -> Fraction:
        return find_common_unit([self.factor, self.constant])

    def __add__(self, other: Any) -> Value:
        if isinstance(other, Value):
            return self.bytecode.call("+", self, other)
        return replace(self, constant=self.constant + other)

    def __mul__(self, other: Any) -> Value:
        if isinstance(other, Value):
            return self.bytecode.multiply(self, other)
        return replace(self, factor=self.factor * other, constant=self.constant * other, error=self.error * abs(other))

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass
class Bytecode:
    """The instructions written so far, and the slots that they read and write."""

    samples: int
    codes: list[tuple[int, int, int, int]] = field(default_factory=list)  # op, then the result's and operands' slots
    operands: list[tuple[float, ...]] = field(default_factory=list)  # each operand's factor and constant
    lengths: list[int] = field(default_factory=list)  # of each slot's row
    constant_rows: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    replica_slots: list[int] = field(default_factory=list)  # the slots that each replica has its own copy of
    _scratch: list[int] = field(default_factory=list)
    _scratch_used: int = 0
    _tables: dict[tuple[Formula, Fraction, int], Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.add_constant_row(np.ones(self.samples))

    def add_constant_row(self, values: Numbers) -> Value:
        """Allocate a read-only row that holds `values`."""
        slot = self._allocate_slot(len(values))
        if isinstance(values, Exact) and (exact := values.normalize()).bound < INTEGER_LIMIT:
            self.constant_rows[slot] = exact.counts.astype(np.float64)
            return Value(self, slot, exact.unit, bound=Fraction(exact.bound))
        self.constant_rows[slot] = to_floats(values)
        size = Fraction(float(np.abs(self.constant_rows[slot]).max())) if isinstance(values, Exact) else ZERO
        return Value(self, slot, ONE, ZERO, size, False, size * ROUNDING)

    def make_constant(self, value: Fraction | int) -> Value:
        return Value(self, ONES, ZERO, Fraction(value))

    def allocate_replica_slot(self, length: int) -> int:
        self.replica_slots.append(self._allocate_slot(length))
        return self.replica_slots[-1]

    def evaluate(self, formula: Formula, values: dict[str, Value]) -> Value:
        """Emit the program of `formula` on `values`. Its result is valid until the next program runs."""
        self._scratch_used = 0
        result = formula.evaluate(values, self.call)
        return result if isinstance(result, Value) else self.make_constant(result)

    def emit_activation(self, formula: Formula, z: Value) -> Value:
        """Emit the activation `formula` of `z`, with a result that persists between flips."""
        first = len(self.codes)
        if formula.numerical and z.is_integer and not z.error and z.bound <= _MAX_TABLE_BOUND:
            result = self._emit_lookup(formula, z)
        else:
            result = self.evaluate(formula, {"z": z})
        if len(self.codes) == first:
            return result
        op, _, left, right = self.codes[-1]
        self.codes[-1] = op, self.allocate_replica_slot(self.samples), left, right
        return replace(result, slot=self.replica_slots[-1])

    def multiply(self, left: Value, right: Value) -> Value:
        size, units = left.magnitude * right.magnitude, (left.unit, right.unit)
        is_integer = left.is_integer and right.is_integer and size < INTEGER_LIMIT * units[0] * units[1]
        units = units if is_integer else (ONE, ONE)
        error = left.error * right.magnitude + right.error * left.magnitude
        return self._make_result(
            self._emit(MULTIPLY, left, right, *units), units[0] * units[1], size, is_integer, error
        )

    def call(self, name: str, *args: Any) -> Value:
        if name == "^":
            return raise_to_power(*args)
        left, right = (arg if isinstance(arg, Value) else self.make_constant(arg) for arg in (*args, 0)[:2])
        if name in _TRANSCENDENTAL:
            return Value(self, self._emit(_TRANSCENDENTAL[name], left, right), ONE, ZERO, ZERO, False)
        right = self.make_constant(1) if name == "floor" else right
        size, error = left.magnitude + right.magnitude, left.error + right.error
        unit = find_common_unit([left.factor, left.constant, right.factor, right.constant])
        is_jump = name in JUMPS
        is_integer = left.is_integer and right.is_integer and size < INTEGER_LIMIT * unit and not (is_jump and error)
        unit = unit if is_integer else ONE
        if not is_jump:
            slot = self._emit({"+": ADD, "max": MAX, "abs": ABS}[name], left, right, unit, unit)
            return self._make_result(
                slot, unit, size if name == "+" else max(left.magnitude, right.magnitude), is_integer, error
            )
        exact, tolerant = (AT_LEAST, NEARLY_AT_LEAST) if name == "ge" else (FLOOR, NEARLY_FLOOR)
        # Both jumps take their upper value at a tie, so raising the left side by the error keeps every tie.
        left = left if is_integer else left + (error + size * ROUNDING)
        slot = self._emit(exact if is_integer else tolerant, left, right, unit, unit)
        return Value(self, slot, ONE) if name == "ge" else Value(self, slot, ONE, ZERO, size, is_integer)

    def _emit_lookup(self, formula: Formula, z: Value) -> Value:
        bound = int(z.bound)
        key = formula, z.factor, bound
        if key not in self._tables:
            self._tables[key] = self.add_constant_row(
                compute(formula, z=Exact.from_integers(np.arange(-bound, bound + 1), z.factor))
            )
        table = self._tables[key]
        return replace(table, slot=self._emit(LOOK_UP, Value(self, z.slot, ONE, Fraction(bound)), table))

    def _make_result(self, slot: int, unit: Fraction, size: Fraction, is_integer: bool, error: Fraction) -> Value:
        return Value(self, slot, unit, ZERO, size / unit, is_integer, error if is_integer else error + size * ROUNDING)

    def _emit(self, op: int, left: Value, right: Value, left_unit: Fraction = ONE, right_unit: Fraction = ONE) -> int:
        if self._scratch_used == len(self._scratch):
            self._scratch.append(self._allocate_slot(self.samples))
        slot = self._scratch[self._scratch_used]
        self._scratch_used += 1
        self.codes.append((op, slot, left.slot, right.slot))
        self.operands.append((*convert_to_unit(left, left_unit), *convert_to_unit(right, right_unit)))
        return slot

    def _allocate_slot(self, length: int) -> int:
        self.lengths.append(length)
        return len(self.lengths) - 1


def convert_to_unit(value: Value, unit: Fraction) -> tuple[float, float]:
    return float(value.factor / unit), float(value.constant / unit)
