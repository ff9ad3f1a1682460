"""Plan a polynomial network with a quadratic loss through the coefficients of its output.

The output is Y = Σ φ_m(x) · P_m(w), over monomials φ_m of the inputs. The loss is a quadratic form in the P_m, whose
matrix holds the moments of the data, so the plan does not depend on the number of samples.

Input:     Network, on any real data; its penalty is left to the expansion.
Output:    ArithmeticPlan with one stage for each loss term.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, partial, reduce
from itertools import combinations_with_replacement, pairwise
from math import comb, factorial, inf, prod
from operator import and_

import numpy as np
from numpy.typing import NDArray

from ....algebra.exact import Exact, to_exact
from ....algebra.formula import Formula
from ....algebra.numeric import compute, require_finite, to_floats
from ....errors import NotApplicable, TooLarge
from ....ir.network import LossTerm, Network, Samples, Unit
from .builder import StageBuilder, to_form
from .frozen import count_frozen_layers, fold_frozen_layers
from .plan import ArithmeticPlan, QuadraticPhase, Stage
from .values import ONE, ZERO, Value, add_values, expand_product, make_constant, make_parameter

MAX_LINKS = 100_000
MAX_UNIT_PRODUCTS = 2**19
MAX_DEEP_TERMS = 500_000  # in all the products of a network with several hidden layers

_TERMS_PER_PRODUCT = 10  # the fixed time of a product, in terms
_SAMPLED_PRODUCTS = 6_000  # an estimate evaluates about this many products
_MIN_SAMPLED_MONOMIALS = 16
_FEATURE_CHUNK_ENTRIES = 2**22

type Monomial = tuple[int, ...]  # input indices in ascending order, with repeats
type DataPolynomial = dict[Monomial, Value]
type Feature = list[tuple[Monomial, Fraction]]  # a linear combination of monomials


def plan_quadratic_form(network: Network, *, minimize_ancillas: bool = False, stride: int = 1) -> ArithmeticPlan:
    """Return the plan of `network`, or raise NotApplicable. With `minimize_ancillas`, no ancilla only saves gates.

    With `stride` > 1 the plan has only about one coefficient in `stride`, and serves only to estimate the cost.
    """
    planner = partial(_CoefficientPlanner, _check_network(network), minimize_ancillas, stride)
    return ArithmeticPlan(network.qubits, len(network.terms), lambda index: planner().build_stage(network.terms[index]))


def select_stride(network: Network) -> int:
    """Return the `stride` at which the plan of `network` takes about a second or less to build."""
    network = _check_network(network)
    if _is_deep(network):
        return 1
    counts = {unit: _count_products(len(unit.sources) + 1, _get_degree(unit)) for unit in network.layers[0]}
    stride = sum(map(counts.__getitem__, network.layers[0])) * len(network.terms) // _SAMPLED_PRODUCTS
    widest, planner = max(counts, key=counts.__getitem__), _CoefficientPlanner(network, False, 1)
    monomials = ((), *((source,) for source in widest.sources))
    while stride > 2 and len(planner.list_products(monomials, _get_degree(widest), stride)) < _MIN_SAMPLED_MONOMIALS:
        stride //= 2
    return stride if stride > 2 else 1


def _check_network(network: Network) -> Network:
    """Return `network` without its frozen layers, or raise if it has no plan."""
    if any(len(term.outputs) != 1 or term.label is None or term.degree != 2 for term in network.terms):
        raise NotApplicable("the loss is not a quadratic function of each output of a network")
    units = [unit for layer in network.layers[count_frozen_layers(network) :] for unit in layer]
    if any(activation.compute_degree({"z"}) is None for activation in {unit.activation for unit in units}):
        raise NotApplicable("an activation is not a polynomial")
    if (link_count := sum(len(unit.sources) for unit in units)) > MAX_LINKS:
        raise TooLarge(f"the network has {link_count:,} trained links; the limit is {MAX_LINKS:,}")
    return fold_frozen_layers(network)


def _is_deep(network: Network) -> bool:
    """Whether coefficients of one layer are multiplied by each other, so that none can be left out of an estimate."""
    return len(network.layers) > 2 or any(_get_degree(unit) > 1 for layer in network.layers[1:] for unit in layer)


def _count_products(factor_count: int, degree: int) -> int:
    if (count := comb(max(factor_count + degree - 1, 0), degree)) > MAX_UNIT_PRODUCTS:
        raise TooLarge(f"a unit has {count:,} products of coefficients; the limit is {MAX_UNIT_PRODUCTS:,}")
    return count


@dataclass(frozen=True, eq=False)
class _Moments:
    """The loss `term` as a function of the forms P, where Y = Σ features[m] · P[m] + `offset`."""

    samples: Samples
    term: LossTerm
    features: list[Feature]
    offset: Feature

    def compute_coefficients(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        count = len(self.features)
        matrix, vector = np.zeros((count, count)), np.zeros(count)
        chunk_size = max(1, _FEATURE_CHUNK_ENTRIES // count)
        for start in range(0, len(self.samples), chunk_size):
            samples = self.samples[start : start + chunk_size]
            inputs, weights = samples.inputs.to_floats(), samples.weights.to_floats() * float(self.term.scale)
            below, center, above = (self._evaluate_loss(samples, output) for output in (-1, 0, 1))
            quadratic, linear = to_floats(above + below - center - center) / 2, to_floats(above - below) / 2
            offsets, *columns = (_evaluate_feature(feature, inputs) for feature in (self.offset, *self.features))
            features = np.stack(columns)
            # NumPy's own loop, unlike BLAS, adds floats in an order that does not depend on the thread count.
            matrix += np.einsum("ms,ns->mn", features * (weights * quadratic), features)
            vector += np.einsum("ms,s->m", features, weights * (linear + 2 * quadratic * offsets))
        return require_finite(matrix), require_finite(vector)

    def _evaluate_loss(self, samples: Samples, output: int) -> Exact | NDArray[np.float64]:
        arguments = {self.term.outputs[0][0]: to_exact(output), "y": samples.labels[:, self.term.label]}
        return compute(self.term.formula, **arguments)


class _CoefficientPlanner:
    def __init__(self, network: Network, minimize_ancillas: bool, stride: int) -> None:
        self._network = network
        self._builder = StageBuilder(network.qubits, minimize_ancillas=minimize_ancillas)
        self._stride = 1 if _is_deep(network) else stride
        self._sums: dict[tuple[int, int], DataPolynomial] = {}
        self._outputs: dict[tuple[int, int], DataPolynomial] = {}
        self.list_products = lru_cache(64)(self.list_products)  # type: ignore[method-assign]
        self._remaining_terms = MAX_DEEP_TERMS if _is_deep(network) else inf

    def build_stage(self, term: LossTerm) -> Stage:
        last, index = len(self._network.layers) - 1, term.outputs[0][1]
        output = self._compute_weighted_output(last, index, make_constant(ONE))
        # Proportional coefficients share a register, as do those of x₁² and x₂² under spin weights.
        groups: dict[object, tuple[Value, Feature]] = {}
        for monomial, value in output.items():
            if value.terms:
                sign = 1 if value.terms[min(value.terms, key=sorted)] > 0 else -1
                normalized = value.transform(sign / value.scale, -sign * value.center / value.scale)
                groups.setdefault(normalized.key, (normalized, []))[1].append((monomial, sign * value.scale))
        forms, features, offset = [], [], [(monomial, value.center) for monomial, value in output.items()]
        for number, (value, feature) in enumerate(groups.values()):
            self._builder.unit = last + 1, number
            loaded = self._load_form(value)
            forms.append(to_form(loaded))
            features.append([(monomial, factor * loaded.scale) for monomial, factor in feature])
            offset += [(monomial, factor * loaded.center) for monomial, factor in feature]
        moments = _Moments(self._network.distinct_samples, term, features, offset)
        return self._builder.finish([QuadraticPhase(tuple(forms), moments.compute_coefficients)] if forms else [])

    def _load_form(self, value: Value) -> Value:
        """Return `value` on the fewest new bits."""
        if len(value.terms) <= value.width:
            return self._builder.copy_terms(value)
        parity, coefficient = min(value.terms.items(), key=lambda term: abs(term[1]))
        if value.span.bit_count() == 1 and not value.shift:
            # With 2^k + 1 values, the top bit can hold one term in place of an overflow, and the counter is narrower.
            single = Value({parity: 1}, ONE, ZERO, -ONE, ONE).transform(coefficient * value.scale)
            rest = add_values([value, single.transform(-ONE)])
            if rest.width < value.width:
                return add_values([self._builder.load_new(rest), self._builder.copy_terms(single)])
        return self._builder.load_new(value)

    def _compute_sum(self, depth: int, index: int) -> DataPolynomial:
        """Return the pre-activation of a unit."""
        if (depth, index) not in self._sums:
            unit = self._network.layers[depth][index]
            parts: list[DataPolynomial] = [{(): make_parameter(unit.bias)}]
            for source, parameter in zip(unit.sources, unit.weights, strict=True):
                weight = make_parameter(parameter)
                if depth == 0:
                    parts.append({(source,): weight} if self._supports[source] else {})
                elif self._fan_outs[depth - 1][source] == 1 or not _is_deep(self._network):
                    parts.append(self._compute_weighted_output(depth - 1, source, weight))
                else:
                    output = self._compute_shared_output(depth - 1, source, len(weight.terms) + bool(weight.center))
                    parts.append({monomial: self._multiply(weight, value) for monomial, value in output.items()})
            self._builder.unit = depth, index
            polynomial = _add_polynomials(parts)
            if _get_degree(unit) > 1 or depth < len(self._fan_outs):
                use_count = sum(value.width for value in polynomial.values()) / 2 if _get_degree(unit) > 1 else 2
                polynomial = {m: self._builder.compact(value, use_count) for m, value in polynomial.items()}
            self._sums[depth, index] = polynomial
        return self._sums[depth, index]

    def _compute_shared_output(self, depth: int, index: int, weight_terms: int) -> DataPolynomial:
        if (depth, index) not in self._outputs:
            output = self._compute_weighted_output(depth, index, make_constant(ONE))
            use_count = weight_terms * self._fan_outs[depth][index]
            self._outputs[depth, index] = {m: self._builder.compact(value, use_count) for m, value in output.items()}
        return self._outputs[depth, index]

    def _compute_weighted_output(self, depth: int, index: int, weight: Value) -> DataPolynomial:
        """Return `weight` · activation(z). The weight is multiplied in first, so that monomials share the product."""
        z, builder = self._compute_sum(depth, index), self._builder
        builder.unit, entries = (depth, index), list(z.values())
        prefixes: dict[tuple[int, ...], Value] = {(): weight}

        def multiply_prefix(factors: tuple[int, ...], *, is_reused: bool) -> Value:
            if factors in prefixes:
                return prefixes[factors]
            entry = entries[factors[-1]]
            product = self._multiply(multiply_prefix(factors[:-1], is_reused=True), entry)
            if factors[-2:-1] == factors[-1:] and not is_reused:
                squared = expand_product(multiply_prefix(factors[:-2], is_reused=True), expand_product(entry, entry))
                product = min(product, squared, key=lambda value: len(value.terms))
            if is_reused:
                use_count = sum(len(value.terms) for value in entries[factors[-1] + 1 :])
                is_optional = builder.minimize_ancillas and len(factors) < 2
                prefixes[factors] = product = product if is_optional else builder.compact(product, use_count)
            return product

        parts = []
        for degree, coefficient in enumerate(_list_coefficients(self._network.layers[depth][index].activation)):
            stride = 1 if depth else self._stride
            for factors, monomial, multiplicity in self.list_products(tuple(z), degree, stride) if coefficient else ():
                parts.append(
                    {monomial: multiply_prefix(factors, is_reused=False).transform(coefficient * multiplicity)}
                )
        return _add_polynomials(parts)

    def _multiply(self, left: Value, right: Value) -> Value:
        self._remaining_terms -= _TERMS_PER_PRODUCT + len(left.terms) * len(right.terms)
        if self._remaining_terms < 0:
            raise TooLarge(f"the coefficients of its hidden layers have over {MAX_DEEP_TERMS:,} terms, the limit")
        return expand_product(left, right)

    def list_products(
        self, monomials: tuple[Monomial, ...], degree: int, stride: int
    ) -> list[tuple[tuple[int, ...], Monomial, int]]:
        """List each multiset of `degree` indices into `monomials`, with its product and multinomial coefficient."""
        _count_products(len(monomials), degree)
        products = []
        for factors in combinations_with_replacement(range(len(monomials)), degree):
            monomial = self._reduce(sorted(source for factor in factors for source in monomials[factor]))
            rank = sum(comb(source + k, k + 1) for k, source in enumerate(monomial))  # in colexicographic order
            if rank % stride == 0 and reduce(and_, map(self._supports.__getitem__, monomial), -1):
                multiplicity = factorial(degree) // prod(map(factorial, Counter(factors).values()))
                products.append((factors, monomial, multiplicity))
        return products

    def _reduce(self, sources: list[int]) -> Monomial:
        """Apply x² = x for inputs in {0, 1}, and x² = 1 for inputs in {−1, 1}."""
        reduced: list[int] = []
        for source in sources:
            if reduced[-1:] != [source] or source not in self._is_spin:
                reduced.append(source)
            elif self._is_spin[source]:
                reduced.pop()
        return tuple(reduced)

    @cached_property
    def _is_spin(self) -> dict[int, bool]:
        """True for each input in {−1, 1}, and False for each input in {0, 1}."""
        inputs = self._network.distinct_samples.inputs
        if (one := 1 / inputs.unit).denominator != 1 or one > inputs.bound:
            return {}
        is_spin = (abs(inputs.counts) == int(one)).all(axis=0)
        is_bit = ((inputs.counts == 0) | (inputs.counts == int(one))).all(axis=0)
        return {source: bool(is_spin[source]) for source in np.flatnonzero(is_spin | is_bit).tolist()}

    @cached_property
    def _supports(self) -> list[int]:
        """For each input, the mask of the samples in which it is not zero."""
        packed = np.packbits(self._network.distinct_samples.inputs.counts.T != 0, axis=1)
        return [int.from_bytes(row.tobytes()) for row in packed]

    @cached_property
    def _fan_outs(self) -> list[Counter[int]]:
        return [Counter(source for unit in layer for source in unit.sources) for layer in self._network.layers[1:]]


def _get_degree(unit: Unit) -> int:
    return len(_list_coefficients(unit.activation)) - 1


@lru_cache(maxsize=64)
def _list_coefficients(activation: Formula) -> list[Fraction]:
    """Return the coefficients of the polynomial `activation`, lowest degree first, by Newton interpolation."""
    count = (activation.compute_degree({"z"}) or 0) + 1
    values = compute(activation, z=Exact.from_integers(np.arange(count))) + Exact.from_integers(np.zeros(count, int))
    differences = values.to_fractions()
    coefficients, basis = [ZERO] * count, [ONE]
    for order in range(count):
        for degree, value in enumerate(basis):
            coefficients[degree] += differences[0] * value
        differences = [after - before for before, after in pairwise(differences)]
        basis = [
            (lower - order * same) / (order + 1) for lower, same in zip([ZERO, *basis], [*basis, ZERO], strict=True)
        ]
    return coefficients


def _add_polynomials(parts: Sequence[DataPolynomial]) -> DataPolynomial:
    values: defaultdict[Monomial, list[Value]] = defaultdict(list)
    for part in parts:
        for monomial, value in part.items():
            values[monomial].append(value)
    sums = {monomial: add_values(summands) for monomial, summands in values.items()}
    return {monomial: value for monomial, value in sums.items() if value.terms or value.center}


def _evaluate_feature(feature: Feature, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
    columns = (float(factor) * inputs[:, list(monomial)].prod(axis=1) for monomial, factor in feature if factor)
    return sum(columns, np.zeros(len(inputs)))
