"""Lower formulas, such as activations and losses, to arithmetic on the symbolic values of a stage."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import prod

import numpy as np

from ....algebra.basis import Basis
from ....algebra.exact import Exact, to_exact
from ....algebra.formula import Formula
from ....algebra.functions import JUMPS, RATIONAL_FUNCTIONS
from ....algebra.numeric import Numbers, compute, to_floats
from ....algebra.transforms import evaluate_in_place
from ....errors import NotApplicable
from .builder import StageBuilder
from .plan import Parity
from .values import ONE, Value, add_values, make_constant

MAX_PHASE_TABLE_BITS = 16
MAX_LEVELS = 256  # of a quantised transcendental function, each of which is one comparison

_INTEGER_OPERATIONS = RATIONAL_FUNCTIONS | {"+", "*", "^"}
_MAX_STEP_TABLE_SPAN = 2**20
_MAX_RATIONAL_LEVELS = 8  # past this, a floor is cheaper as a division
_TABLE_ROUNDING = 2.0**-50  # relative to the largest value of a table

type _Constants = tuple[tuple[str, Fraction], ...]


@lru_cache(maxsize=1024)
def is_integral(formula: Formula, names: frozenset[str]) -> bool:
    """Return whether `formula` lies on a lattice wherever its symbols `names` do, the others being constant."""
    variables = formula.symbols & names
    if formula.op == "symbol" or not variables or (formula.op in JUMPS and len(variables) == 1):
        return True
    return formula.op in _INTEGER_OPERATIONS and all(is_integral(arg, names) for arg in formula.args)


class FormulaLowering:
    """Evaluates formulas whose symbols have the values `arguments`, adding definitions to `builder`."""

    def __init__(self, builder: StageBuilder, arguments: Mapping[str, Value]) -> None:
        self._builder = builder
        self._arguments = arguments
        self._variables = frozenset(name for name, value in arguments.items() if value.terms)
        self._results: dict[Formula, Value] = {}

    def evaluate(self, formula: Formula) -> Value:
        """Return the value of `formula`, which must be integral."""
        if formula.op == "number":
            return make_constant(formula.value)
        if formula.op == "symbol":
            return self._builder.resolve(self._arguments[formula.value])
        if formula not in self._results:
            self._results[formula] = self._evaluate_operation(formula)
        return self._results[formula]

    def add_phase(self, formula: Formula, factor: Fraction) -> None:
        """Add `factor` · `formula` to the loss of the stage."""
        for coefficient, summand in formula.iter_summands():
            factors = summand.args if summand.op == "*" else (summand,)
            variable = [part for part in factors if part.symbols & self._variables]
            weight = factor * coefficient * prod(self.evaluate(part).center for part in factors if part not in variable)
            if not weight or not variable:
                continue
            if len(variable) == 1 and variable[0] is not summand:
                self.add_phase(variable[0], weight)
            elif not is_integral(summand, self._variables):
                self._add_table_phase(summand, factor * coefficient)
            elif summand.op == "^" and summand.value % 2 == 0:
                self._builder.add_square_phase(self._raise(self.evaluate(summand.args[0]), summand.value // 2), weight)
            elif summand.op == "max":
                # As phases, products with the sign bit are cheaper than conjunctions.
                left, right = map(self.evaluate, summand.args)
                self._builder.add_phase(self._builder.compute_max(left, right, use_conjunctions=False), weight)
            else:
                self._builder.add_phase(self.evaluate(summand), factor * coefficient)

    def _evaluate_operation(self, formula: Formula) -> Value:
        builder = self._builder
        if formula.op not in ("+", "*", "^") and not formula.symbols & self._variables:
            return make_constant(_evaluate_constant(formula, self._list_constants(formula)))
        if formula.op in JUMPS and (steps := self._try_step_table(formula)) is not None:
            return steps
        args = [self.evaluate(arg) for arg in formula.args]
        match formula.op:
            case "+":
                return add_values([builder.resolve(arg) for arg in args])
            case "*":
                return builder.multiply_all(args)
            case "^":
                return self._raise(args[0], formula.value)
            case "ge":
                return builder.compare(add_values([args[0], args[1].transform(-ONE)]))
            case "max":
                return builder.compute_max(*args)
            case "abs":
                return builder.compute_abs(args[0])
        return builder.compute_floor(args[0])

    def _raise(self, base: Value, exponent: int) -> Value:
        if exponent == 1:
            return base
        half = self._raise(base, exponent // 2)
        square = self._builder.multiply(half, half)
        return self._builder.multiply(square, base) if exponent % 2 else square

    def _try_step_table(self, formula: Formula) -> Value | None:
        """Return a function of one variable as a sum of comparisons, or None if its structure lowers better."""
        names = formula.symbols & self._variables
        is_required = not all(is_integral(arg, names) for arg in formula.args)
        if not is_required and (len(names) > 1 or (formula.op == "ge" and len(formula.functions) == 1)):
            return None
        (name,) = names
        value, steps = self._arguments[name], None
        if value.span <= _MAX_STEP_TABLE_SPAN:
            steps = _list_steps(formula, name, value.low, value.step, value.span, self._list_constants(formula))
        if steps is None or len(steps[1]) >= (MAX_LEVELS if is_required else _MAX_RATIONAL_LEVELS):
            if not is_required:
                return None
            raise NotApplicable(
                f"a quantised function in layer {self._builder.unit[0] + 1} has over {MAX_LEVELS} levels, "
                f"or its argument has over {_MAX_STEP_TABLE_SPAN:,} values",
                "quantise it more coarsely, or round the inputs with data.levels",
            )
        first, jumps, low, high = steps
        parts = [self._builder.compare(value.transform(ONE, -cutoff)).transform(jump) for cutoff, jump in jumps]
        return add_values([make_constant(first), *parts]).restrict(low, high)

    def _add_table_phase(self, formula: Formula, factor: Fraction) -> None:
        """Add a transcendental `formula` as the Walsh terms of its table over the registers of its variables."""
        names = sorted(formula.symbols & self._variables)
        if (width := sum(self._arguments[name].width for name in names)) > MAX_PHASE_TABLE_BITS:
            raise NotApplicable(
                f"the loss is transcendental in {width} bits of output, and the limit is {MAX_PHASE_TABLE_BITS}",
                "use a piecewise polynomial loss and output, such as mse or hinge; or fewer bits or data.levels",
                ("loss",),
            )
        parities: list[Parity] = []
        arguments: dict[str, Numbers] = {name: to_exact(value) for name, value in self._list_constants(formula)}
        for name in names:
            value = self._builder.load(self._arguments[name])
            sums = np.zeros(1, object)
            for coefficient in value.terms.values():
                sums = np.concatenate([sums + coefficient, sums - coefficient])
            # Assignments that no weights produce repeat the nearest value, where the formula is defined.
            low, high = (int((bound - value.center) / value.scale) for bound in (value.low, value.high))
            sums = np.clip(sums, low, high)
            shape = (-1,) + (1,) * (len(arguments) - len(self._list_constants(formula)))
            arguments[name] = Exact.from_integers(sums.reshape(shape)) * value.scale + value.center
            parities += value.terms
        table = _require_finite(to_floats(compute(formula, **arguments))).ravel()
        spectrum = table / len(table)
        evaluate_in_place(spectrum, Basis.Z)
        products: list[Parity] = [frozenset()]
        for parity in parities:
            products += [parity ^ other for other in products]
        for index in np.flatnonzero(np.abs(spectrum) > _TABLE_ROUNDING * np.abs(table).max()).tolist():
            self._builder.add_phase_term(products[index], float(factor) * spectrum[index])

    def _list_constants(self, formula: Formula) -> _Constants:
        return tuple((name, self._arguments[name].center) for name in sorted(formula.symbols - self._variables))


@lru_cache(maxsize=1024)
def _evaluate_constant(formula: Formula, constants: _Constants) -> Fraction:
    result = compute(formula, **{name: to_exact(value) for name, value in constants})
    return result.to_fractions()[0] if isinstance(result, Exact) else Fraction(float(_require_finite(result)))


@lru_cache(maxsize=1024)
def _list_steps(
    formula: Formula, name: str, low: Fraction, step: Fraction, span: int, constants: _Constants
) -> tuple[Fraction, list[tuple[Fraction, Fraction]], Fraction, Fraction]:
    """Tabulate the integer-valued `formula` over a lattice of the symbol `name`.

    Returns its first value, its (argument, jump) pairs up to MAX_LEVELS of them, its minimum and its maximum.
    """
    arguments = {symbol: to_exact(value) for symbol, value in constants}
    table = compute(formula, **arguments, **{name: Exact.from_integers(np.arange(span + 1)) * step + low})
    if isinstance(table, Exact):
        levels, unit = table.counts.astype(object), table.unit
    else:
        levels, unit = _require_finite(table), ONE
    indices = np.flatnonzero(levels[1:] != levels[:-1])[:MAX_LEVELS].tolist()
    jumps = [(low + step * (index + 1), unit * (int(levels[index + 1]) - int(levels[index]))) for index in indices]
    return unit * int(levels[0]), jumps, unit * int(levels.min()), unit * int(levels.max())


def _require_finite[Array: np.ndarray](values: Array) -> Array:
    if not np.isfinite(values).all():
        raise NotApplicable(
            "an expression is undefined or infinite for some value in the range of a unit's sum",
            "keep the argument of log or sqrt positive and divisors away from 0, or rescale the inputs",
        )
    return values
