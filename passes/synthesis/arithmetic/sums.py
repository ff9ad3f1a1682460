"""Each unit's pre-activation for one sample, as an offset plus a multiple of an integer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil, floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algebra.exact import Exact, find_common_unit, select_integer_dtype
from ...algebra.formula import Formula
from ...evaluation.evaluator import NetworkEvaluator
from ...ir.network import Network, Parameter, Unit
from .coverage import Threshold

type Monomial = frozenset[int]  # a product of bits: weight qubits, and hidden bits numbered after them


class InputSums:
    """A first-layer unit on every sample s: its value is unit·(constants[s] + divisors[s]·m).

    Here m = coefficients[s] · (the bits on `qubits`), from `lows[s]` to `highs[s]`. The value is z, or
    for a hidden unit the expression that its threshold compares with 0.
    """

    def __init__(self, unit: Unit, inputs: Exact, threshold: Threshold | None = None) -> None:
        form = unit.compute_affine_form(inputs)
        terms, constants = form.coefficients, form.constants
        if threshold:
            terms, constants = terms * threshold.slope, constants * threshold.slope + threshold.offset
        combined = Exact.join([terms, constants.reshape((-1, 1))], np.hstack)
        counts = combined.counts.astype(select_integer_dtype(4 * combined.bound * (len(form.qubits) + 1)))
        coefficients = counts[:, :-1]
        sum_type = object if counts.dtype == object else np.int64
        self.qubits = form.qubits
        self.unit = combined.unit
        self.constants = counts[:, -1].astype(sum_type)
        self.divisors = np.maximum(np.abs(np.gcd.reduce(coefficients, axis=1, initial=0)), 1)
        self.coefficients = coefficients // self.divisors[:, None]
        self.lows = np.minimum(self.coefficients, 0).sum(1, sum_type)
        self.highs = np.maximum(self.coefficients, 0).sum(1, sum_type)

    def get_coefficients(self, sample: int) -> NDArray[np.int64]:
        return self.coefficients[sample].astype(np.int64)

    @cached_property
    def cutoffs(self) -> NDArray[Any]:
        """The least m at which the value is not negative."""
        return -(self.constants // self.divisors)

    @cached_property
    def states(self) -> NDArray[np.int8]:
        """0 where a hidden unit is off whatever the weights, 1 where it is on, and 2 where it can switch."""
        return np.where(self.cutoffs <= self.lows, 1, np.where(self.cutoffs > self.highs, 0, 2)).astype(np.int8)


def compute_bit_lengths(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.array([value.bit_length() for value in values.tolist()], np.int64)


def compute_comparator_width(low: Any, high: Any, cutoff: Any) -> NDArray[np.int64]:
    """Return the width of a counter for `low` to `high` whose top bit is 1 from `cutoff` up."""
    return 1 + compute_bit_lengths(np.atleast_1d(np.maximum(cutoff - low - 1, high - cutoff)))


@dataclass(frozen=True, eq=False)
class IntegerSum:
    """base + unit·m, where m = Σ coefficient · monomial is an integer from `low` to `high`."""

    terms: Mapping[Monomial, int]
    base: Fraction
    unit: Fraction
    low: int
    high: int

    @property
    def cutoff(self) -> int:
        """The least m at which the value is not negative."""
        return ceil(-self.base / self.unit)

    @property
    def bits(self) -> list[int]:
        return sorted(set().union(*self.terms))


@dataclass(frozen=True)
class BoundedPolynomial:
    """A polynomial in bits, with bounds on its value."""

    terms: Mapping[Monomial, Fraction]
    low: Fraction
    high: Fraction

    @classmethod
    def from_steps(cls, start: Fraction, steps: Mapping[int, Fraction] | None = None) -> BoundedPolynomial:
        increments = {frozenset([bit]): step for bit, step in (steps or {}).items() if step}
        low = start + sum(step for step in increments.values() if step < 0)
        return cls({frozenset(): start, **increments}, low, low + sum(map(abs, increments.values())))

    def __mul__(self, other: BoundedPolynomial) -> BoundedPolynomial:
        """The operands must have no bit in common, as with a weight and a hidden unit."""
        terms = {a | b: x * y for a, x in self.terms.items() if x for b, y in other.terms.items() if y}
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return BoundedPolynomial(terms, min(corners), max(corners))

    def to_integer_sum(self) -> IntegerSum:
        values = {monomial: value for monomial, value in self.terms.items() if monomial and value}
        base, unit = self.terms.get(frozenset(), Fraction(0)), find_common_unit(values.values())
        terms = {monomial: int(value / unit) for monomial, value in values.items()}
        # Interval bounds miss shared weights that cancel; the bounds from the merged terms do not.
        low = max(ceil((self.low - base) / unit), sum(c for c in terms.values() if c < 0))
        high = min(floor((self.high - base) / unit), sum(c for c in terms.values() if c > 0))
        return IntegerSum(terms, base, unit, low, high)


class LaterSums(NetworkEvaluator[BoundedPolynomial]):
    """The sums of the layers after the first, for all samples whose first-layer units have these `states`."""

    def __init__(self, network: Network, thresholds: Mapping[Formula, Threshold], states: Sequence[int]) -> None:
        super().__init__(network)
        self._thresholds = thresholds
        self._states = states
        self.positions: dict[int, tuple[int, int]] = {}  # the layer and unit of each hidden bit
        self.hidden: dict[int, IntegerSum] = {}  # the bit is 1 where this is not negative; inputs come first
        last = len(network.layers) - 1
        self.outputs = [self.compute_pre_activation(last, unit).to_integer_sum() for unit in network.layers[last]]

    def get_parameter(self, parameter: Parameter) -> BoundedPolynomial:
        return BoundedPolynomial.from_steps(
            parameter.offset, {q: parameter.step * 2**k for k, q in enumerate(parameter.qubits)}
        )

    def sum_parts(self, parts: list[BoundedPolynomial]) -> BoundedPolynomial:
        terms: defaultdict[Monomial, Fraction] = defaultdict(Fraction)
        for part in parts:
            for monomial, value in part.terms.items():
                terms[monomial] += value
        zero = Fraction(0)
        return BoundedPolynomial(
            terms, sum((part.low for part in parts), zero), sum((part.high for part in parts), zero)
        )

    def compute_activation(self, layer: int, index: int) -> BoundedPolynomial:
        unit = self.network.layers[layer][index]
        threshold = self._thresholds[unit.activation]
        if layer:
            z = self.compute_pre_activation(layer, unit)
            count = self.sum_parts(
                [z * BoundedPolynomial.from_steps(threshold.slope), BoundedPolynomial.from_steps(threshold.offset)]
            ).to_integer_sum()
            state = 1 if count.cutoff <= count.low else 0 if count.cutoff > count.high else 2
        else:
            state = self._states[index]
        if state < 2:
            return BoundedPolynomial.from_steps(threshold.on if state else threshold.off)
        bit = self.network.qubits + len(self.positions)
        self.positions[bit] = layer, index
        if layer:
            self.hidden[bit] = count
        return BoundedPolynomial.from_steps(threshold.off, {bit: threshold.on - threshold.off})

    def get_input(self, index: int) -> BoundedPolynomial:
        raise NotImplementedError("the states stand for the inputs")

    def get_label(self, index: int) -> BoundedPolynomial:
        raise NotImplementedError("the walk ends at the outputs' sums")

    def apply(self, formula: Formula, values: dict[str, BoundedPolynomial]) -> BoundedPolynomial:
        raise NotImplementedError("activations are thresholds here")
