"""Multiply polynomials out with the data kept symbolic, and sum over the samples once.

A term is coefficient × (product of bits) × (product of data columns). The last multiplication of a loss never
forms its products of columns: their sums over the samples are the entries of one Gram matrix.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial, reduce
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..algebra import masks as mask_rows
from ..algebra.basis import Basis
from ..algebra.exact import Exact
from ..algebra.formula import Formula, make_power, make_product
from ..algebra.masks import Masks
from ..algebra.numeric import Floats, call_function, require_finite
from ..errors import TooLarge
from ..evaluation.blocks import DependencyCone
from ..evaluation.evaluator import NetworkEvaluator
from ..ir.network import LossTerm, Network, Parameter
from ..limits import MAX_LINK_WORK, MAX_MOMENT_WORK, MAX_PRODUCTS
from ..progress import track
from .dense import ConeTables, TableBudget
from .reduce import SMALLER_NETWORK_HINT, TermAccumulator, Terms, group_rows, merge, merge_all, multiply_masks

_CHUNK_WORDS = 2**21
_SAMPLE_CHUNK = 2**13
_MIN_CHECKED_PRODUCTS = 2**20
_MAX_SIMULATED_QUBITS = 32  # Up to here a simulation may need the terms, whichever strategy builds the layer.
# A product inside the network is stored whole, and is usually multiplied again.
_INNER_LIMIT_DIVISOR = 16
# A factor is stored as a matrix of masks × monomials if that merges this many terms into each row…
_TERMS_PER_MASK = 2
# …and if it has a term in one of this many entries.
_ENTRIES_PER_TERM = 32


class TooManyTerms(TooLarge):
    """The expansion exceeds the terms of its budget. `estimate` extrapolates from the products done so far."""

    def __init__(self, estimate: int) -> None:
        super().__init__(f"it has about {estimate:,} terms, too many to be worth building")
        self.estimate = estimate


class Monomials:
    """Products of data columns, each with an integer id. Id 0 is the empty product."""

    def __init__(self) -> None:
        self._columns: list[Exact] = []
        self._factors: list[tuple[int, ...]] = [()]
        self._ids: dict[tuple[int, ...], int] = {(): 0}

    def add_column(self, values: Exact) -> int:
        self._columns.append(values)
        return self._get_id((len(self._columns) - 1,))

    def multiply(self, left: NDArray[np.uint64], right: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Return the id of each product of the monomials `left` and `right`, as len(left) × len(right)."""
        if not left.any() or not right.any():
            return left[:, None] + right
        (rows, row_ids), (columns, column_ids) = (np.unique(side, return_inverse=True) for side in (left, right))
        factors = self._factors
        table = [
            [self._get_id(tuple(sorted(factors[a] + factors[b]))) for b in columns.tolist()] for a in rows.tolist()
        ]
        return np.array(table, np.uint64)[row_ids[:, None], column_ids]

    def compute_gram(self, left: NDArray[np.uint64], right: NDArray[np.uint64], weights: Exact) -> Exact:
        """Return the sums over samples of `weights` × `left` monomial × `right` monomial."""

        def sum_chunk(start: int) -> Exact:
            chunk = slice(start, start + _SAMPLE_CHUNK)
            columns = self._evaluate(right, chunk, len(weights[chunk]))
            rows = columns if np.array_equal(left, right) else self._evaluate(left, chunk, len(weights[chunk]))
            if weights.bound == 1:  # Rows of zero weight were dropped, so all weights are equal.
                return rows.multiply_rows(columns) * weights.unit
            return (rows * weights[chunk]).multiply_rows(columns)

        return reduce(add, map(sum_chunk, range(0, len(weights), _SAMPLE_CHUNK)))

    def count_words(self, ids: NDArray[np.uint64]) -> int:
        """Return the total length of the monomials `ids` in 16-bit words, the limbs of the matrix product."""
        bits = [column.bound.bit_length() for column in self._columns]
        distinct = np.unique(ids).tolist()
        return len(distinct) * (max((sum(bits[k] for k in self._factors[n]) for n in distinct), default=0) // 16 + 1)

    def _evaluate(self, ids: NDArray[np.uint64], chunk: slice, length: int) -> Exact:
        ones = Exact.from_integers(np.ones(length, np.int8))
        factors = ([self._columns[column][chunk] for column in self._factors[n]] for n in ids.tolist())
        return Exact.join([reduce(mul, columns or [ones]) for columns in factors], np.stack)

    def _get_id(self, factors: tuple[int, ...]) -> int:
        if factors not in self._ids:
            self._ids[factors] = len(self._factors)
            self._factors.append(factors)
        return self._ids[factors]


@dataclass(frozen=True, eq=False)
class DataPolynomial:
    """Each key is a mask, followed by one more word: the id of its monomial."""

    evaluator: PolynomialEvaluator
    keys: Masks
    coefficients: Exact

    def __add__(self, other: Any) -> DataPolynomial:
        return self.evaluator.sum_parts([self, self.evaluator.to_polynomial(other)])

    def __mul__(self, other: Any) -> DataPolynomial:
        return self.evaluator.multiply(self, self.evaluator.to_polynomial(other))

    __radd__ = __add__
    __rmul__ = __mul__


class _Matrix(NamedTuple):
    """A DataPolynomial as masks × monomials. In a deep network, each mask comes with many monomials."""

    masks: Masks
    monomials: NDArray[np.uint64]
    coefficients: Exact

    @classmethod
    def from_polynomial(cls, factor: DataPolynomial) -> _Matrix:
        masks, row_ids = np.unique(factor.keys[:, :-1], axis=0, return_inverse=True)
        monomials, column_ids = np.unique(factor.keys[:, -1], return_inverse=True)
        counts = np.zeros((len(masks), len(monomials)), factor.coefficients.counts.dtype)
        counts[row_ids, column_ids] = factor.coefficients.counts
        return cls(masks, monomials, factor.coefficients.with_counts(counts))


type _ProductChunk = tuple[Masks, Exact, float]  # terms, and the fraction of all products done so far
type _PairSums = tuple[NDArray[np.intp], NDArray[np.intp], Exact]  # rows, columns, and each pair's sum over the samples


class PolynomialEvaluator(NetworkEvaluator[Any]):
    """Evaluates weights and units as DataPolynomials; a label stays a column until it is combined with one."""

    def __init__(self, network: Network, basis: Basis, budget: TableBudget) -> None:
        super().__init__(network)
        self.basis = basis
        self.budget = budget
        self.products = 0
        self.tabulated = 0
        self.magnitude = 0.0
        self._max_products, self._is_squared = MAX_PRODUCTS, False
        self._word_count = mask_rows.count_words(network.qubits)
        self._monomials = Monomials()
        self._samples = network.distinct_samples

    def get_input(self, index: int) -> DataPolynomial:
        return self.to_polynomial(self._samples.inputs[:, index].normalize())

    def get_label(self, index: int) -> Exact:
        return self._samples.labels[:, index]

    def get_parameter(self, parameter: Parameter) -> DataPolynomial:
        bit_values = [parameter.step * 2**bit for bit in range(len(parameter.qubits))]
        if self.basis is Basis.T:
            values = [parameter.offset, *bit_values]
        else:
            values = [(parameter.offset + parameter.last) / 2, *(-value / 2 for value in bit_values)]
        keys = np.zeros((len(values), self._word_count + 1), np.uint64)
        for row, qubit in enumerate(parameter.qubits, 1):
            keys[row, qubit // 64] = 1 << qubit % 64
        first = 0 if values[0] else 1
        return DataPolynomial(self, keys[first:], Exact.from_fractions(values[first:]))

    def to_polynomial(self, value: DataPolynomial | Exact | Fraction) -> DataPolynomial:
        if isinstance(value, DataPolynomial):
            return value
        if isinstance(value, Fraction):
            return self.get_parameter(Parameter("", value))
        keys = np.zeros((1, self._word_count + 1), np.uint64)
        keys[0, -1] = self._monomials.add_column(Exact(value.counts, Fraction(1), value.bound))
        return DataPolynomial(self, keys, Exact.from_integers([1], value.unit))

    def apply(self, formula: Formula, values: dict[str, Any]) -> DataPolynomial:
        with np.errstate(all="ignore"):
            return self.to_polynomial(formula.evaluate(values, _call_function))

    def compute_activation(self, layer: int, index: int) -> DataPolynomial:
        if self.network.layers[layer][index].activation.compute_degree({"z"}) is not None:
            output = super().compute_activation(layer, index)
            if self._is_squared and len(output.keys) ** 2 > _MIN_CHECKED_PRODUCTS:
                # The loss multiplies at least these masks by each other, so fail before computing the other units.
                self._check_products(_count_masks(output) ** 2 // 2)
            return output
        tables = ConeTables(self.network, DependencyCone(self.network, layer, [index]), self.basis, self.budget)
        self._check_products(tables.entry_count, _INNER_LIMIT_DIVISOR)
        masks, columns = tables.expand_unit(layer, index)
        self.tabulated += tables.entry_count
        ids = np.array([self._monomials.add_column(columns[row]) for row in range(len(masks))], np.uint64)
        return DataPolynomial(self, np.column_stack([masks, ids]), Exact.from_integers(np.ones(len(masks), np.int8)))

    def sum_parts(self, parts: list[DataPolynomial]) -> DataPolynomial:
        return DataPolynomial(self, *merge_all([(part.keys, part.coefficients) for part in parts]))

    def multiply(self, left: DataPolynomial, right: DataPolynomial) -> DataPolynomial:
        is_square = left is right
        self._check_products(len(left.keys) * len(right.keys) // (1 + is_square), _INNER_LIMIT_DIVISOR)
        i, j = _list_pairs(np.ones((len(left.keys), len(right.keys)), np.bool_), is_square)
        keys = multiply_masks(left.keys[i], right.keys[j], self.basis)
        keys[:, -1] = self._monomials.multiply(left.keys[:, -1], right.keys[:, -1])[i, j]
        self.products += len(left.keys) * len(right.keys)
        return DataPolynomial(
            self, *merge(keys, _double_cross_terms(left.coefficients[i] * right.coefficients[j], is_square, i, j))
        )

    def expand_loss_term(self, term: LossTerm, max_products: int) -> list[Terms]:
        """Return `term` summed over samples. Raises TooLarge if a multiplication exceeds `max_products`."""
        self._check_links()
        self._max_products, self._is_squared = max_products, (term.degree or 0) > 1
        values = self.get_term_arguments(term)
        has_term_budget = self.network.qubits > _MAX_SIMULATED_QUBITS and len(self.network.layers) > 1
        accumulator = TermAccumulator(self.network.qubits, self.basis)
        for factor, summand in term.formula.iter_summands():
            first, second = _split_factors(summand)
            left = self.apply(first, values)
            right = left if second == first else self.apply(second, values)
            for masks, coefficients, fraction_done in self._iter_summed_products(left, right):
                coefficients *= factor * term.scale
                if self.network.numerical:
                    self.magnitude = max(self.magnitude, float(abs(coefficients).to_floats().max(initial=0)))
                accumulator.add(*merge(masks, coefficients))
                if has_term_budget and accumulator.exceeds(self.budget.terms):
                    raise TooManyTerms(int(accumulator.term_count / fraction_done))
        return [accumulator.merge_terms()]

    def _iter_summed_products(self, left: DataPolynomial, right: DataPolynomial) -> Iterator[_ProductChunk]:
        if not len(left.keys) or not len(right.keys):
            return
        is_square = left is right
        matrices = (
            (_Matrix.from_polynomial(left), _Matrix.from_polynomial(right))
            if _is_dense(left) and _is_dense(right)
            else None
        )
        left_masks, right_masks = (m.masks for m in matrices) if matrices else (left.keys[:, :-1], right.keys[:, :-1])
        self._check_products(len(left_masks) * len(right_masks) // (1 + is_square))
        self._check_moments(left, right)
        sums = self._prepare_matrix_sums(*matrices) if matrices else partial(self._sum_term_pairs, left, right)
        chunk_rows = max(1, _CHUNK_WORDS // (len(right_masks) * self._word_count))
        for start in track(range(0, len(left_masks), chunk_rows), "Multiplying terms"):
            rows, columns = slice(start, start + chunk_rows), slice(start if is_square else 0, None)
            i, j, coefficients = sums(rows, columns, is_square)
            self.products += len(left_masks[rows]) * len(right_masks)
            masks = multiply_masks(left_masks[rows][i], right_masks[columns][j], self.basis)
            remaining = max(1 - (start + chunk_rows) / len(left_masks), 0) ** (1 + is_square)
            yield masks, _double_cross_terms(coefficients, is_square, i, j), 1 - remaining

    def _sum_term_pairs(
        self, left: DataPolynomial, right: DataPolynomial, rows: slice, columns: slice, is_square: bool
    ) -> _PairSums:
        left_ids, left_rows = np.unique(left.keys[rows, -1], return_inverse=True)
        right_ids, right_rows = np.unique(right.keys[columns, -1], return_inverse=True)
        gram = self._monomials.compute_gram(left_ids, right_ids, self._samples.weights)
        i, j = _list_pairs((gram.counts != 0)[left_rows[:, None], right_rows], is_square)
        return (i, j, left.coefficients[rows][i] * right.coefficients[columns][j] * gram[left_rows[i], right_rows[j]])

    def _prepare_matrix_sums(self, left: _Matrix, right: _Matrix) -> Callable[[slice, slice, bool], _PairSums]:
        half = left.coefficients @ self._monomials.compute_gram(left.monomials, right.monomials, self._samples.weights)

        def sum_block(rows: slice, columns: slice, is_square: bool) -> _PairSums:
            block = half[rows].multiply_rows(right.coefficients[columns])
            i, j = _list_pairs(block.counts != 0, is_square)
            return i, j, block[i, j]

        return sum_block

    def _check_moments(self, left: DataPolynomial, right: DataPolynomial) -> None:
        work = (
            len(self._samples)
            * self._monomials.count_words(left.keys[:, -1])
            * self._monomials.count_words(right.keys[:, -1])
        )
        if work > MAX_MOMENT_WORK:
            raise TooLarge(
                f"summing the expansion over {len(self._samples):,} samples needs 2^{work.bit_length() - 1} "
                f"multiplications or more; the limit is 2^{MAX_MOMENT_WORK.bit_length() - 1}",
                f"use fewer samples, round the inputs with 'data.levels', or {SMALLER_NETWORK_HINT}",
            )

    def _check_links(self) -> None:
        """Each link is one multiplication, whose overhead does not depend on its term count."""
        if self._link_count > (link_limit := MAX_LINK_WORK // (self.network.qubits + 4096)):
            message = f"the expansion would multiply out {self._link_count:,} links; the limit at this width is"
            raise TooLarge(f"{message} {link_limit:,}", SMALLER_NETWORK_HINT)

    @cached_property
    def _link_count(self) -> int:
        polynomial = {formula for formula in self.network.formulas if formula.compute_degree({"z"}) is not None}
        units = (unit for layer in self.network.layers for unit in layer)
        return sum(len(unit.sources) for unit in units if unit.activation in polynomial)

    def _check_products(self, products: int, divisor: int = 1) -> None:
        limit = min(self._max_products, MAX_PRODUCTS // divisor // max(1, self._word_count // 2))
        if products > limit:
            size = f"{products:,}" if products < 10**15 else f"2^{products.bit_length() - 1}"
            message = f"one step of the expansion needs {size} products of terms or more; the limit is {limit:,}"
            raise TooLarge(message, SMALLER_NETWORK_HINT)


def _count_masks(polynomial: DataPolynomial) -> int:
    return len(group_rows(polynomial.keys[:, :-1])[1]) if len(polynomial.keys) else 0


def _is_dense(factor: DataPolynomial) -> bool:
    masks, monomials = _count_masks(factor), len(np.unique(factor.keys[:, -1]))
    return _TERMS_PER_MASK * masks <= len(factor.keys) and masks * monomials <= _ENTRIES_PER_TERM * len(factor.keys)


def _list_pairs(is_selected: NDArray[np.bool_], is_square: bool) -> tuple[NDArray[np.intp], ...]:
    """A square lists each pair of terms once; `_double_cross_terms` compensates."""
    return np.nonzero(np.triu(is_selected) if is_square else is_selected)


def _double_cross_terms(coefficients: Exact, is_square: bool, i: NDArray[np.intp], j: NDArray[np.intp]) -> Exact:
    return coefficients * Exact.from_integers(np.where(i == j, 1, 2)) if is_square else coefficients


def _split_factors(formula: Formula) -> tuple[Formula, Formula]:
    """Return two factors of about equal size whose product is `formula`."""
    if formula.op == "^":
        return make_power(formula.args[0], formula.value // 2), make_power(formula.args[0], (formula.value + 1) // 2)
    factors = formula.args if formula.op == "*" else (formula,)
    middle = (len(factors) + 1) // 2
    return make_product(factors[:middle]), make_product(factors[middle:])


def _call_function(name: str, *args: Any) -> Any:
    """Only powers have polynomial arguments here; any other function depends on the label alone."""
    result = call_function(name, *args)
    return Exact.from_binary_floats(require_finite(result.values)) if isinstance(result, Floats) else result
