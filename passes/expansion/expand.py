"""Expand: write the loss as one polynomial in the qubits.

Input:     Network.
Output:    Expansion; a reduced Polynomial with exact coefficients.
Invariant: its value at an assignment of the bits is the network's loss at that assignment.

Polynomial activations and losses are multiplied out with the data kept symbolic, and the samples are summed
once (moments.py). Any other function is tabulated over the bits that it depends on (dense.py).
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ..algebra import masks
from ..algebra.basis import Basis
from ..errors import TooLarge
from ..evaluation.blocks import DependencyCone
from ..frontend.encode import Encoding, encode_function
from ..ir.network import LossTerm, Network, Parameter
from ..ir.polynomial import Polynomial
from ..limits import MAX_PRODUCTS
from ..progress import track
from .dense import FULL_TABLE_BUDGET, ROUNDING, SMALL_TABLE_BUDGET, ConeTables, TableBudget
from .moments import PolynomialEvaluator, TooManyTerms
from .reduce import TermAccumulator, Terms

__all__ = ["FULL_TABLE_BUDGET", "SMALL_TABLE_BUDGET", "Expansion", "TableBudget", "expand"]

# One product of terms costs about as much as this many table entries.
_ENTRIES_PER_PRODUCT = 64
_MIN_PRODUCT_BUDGET = 2**16


@dataclass(frozen=True)
class Expansion:
    polynomial: Polynomial
    products: int  # of two terms, before reduction
    tabulated: int  # weight assignments at which a function was evaluated

    def __str__(self) -> str:
        work = [f"{self.products:,} products"] * (self.products > 0 or not self.tabulated)
        work += [f"{self.tabulated:,} table entries"] * (self.tabulated > 0)
        rule = "T² = T" if self.polynomial.basis is Basis.T else "Z² = 1"
        return f"{rule} and like terms merged {' and '.join(work)} into {len(self.polynomial):,} terms"


def expand(network: Network, *, basis: Basis | None = None, budget: TableBudget = FULL_TABLE_BUDGET) -> Expansion:
    """Return the loss of `network` in `basis`, which defaults to the basis that needs fewer products.

    Raises TooLarge before any large allocation, or if a table exceeds `budget`.
    """
    basis = Basis.Z if network.numerical else basis or _select_basis(network)
    accumulator = TermAccumulator(network.qubits, basis)
    products = tabulated = 0
    magnitude = 0.0
    evaluator = PolynomialEvaluator(network, basis, budget)
    for term in track(network.terms, "Expanding"):
        cone = DependencyCone(network, len(network.layers) - 1, [index for _, index in term.outputs])
        tables = ConeTables(network, cone, basis, budget)
        parts = _try_multiply_out(evaluator, term, tables) if _is_polynomial(network, term) else None
        if parts is None:
            parts = tables.expand_loss_term(term)
            tabulated += tables.entry_count
        for part in parts:
            accumulator.add(*part)
        magnitude += tables.magnitude
    for penalty, parameters in _expand_penalties(network, basis, budget):
        products, tabulated = products + penalty.products, tabulated + penalty.tabulated
        magnitude += (penalty.polynomial.rounding or 0) / ROUNDING
        indices, coefficients = penalty.polynomial.with_constant()
        for parameter in parameters:
            accumulator.add(masks.scatter(indices[:, 0], parameter.qubits, network.qubits), coefficients)
    polynomial = accumulator.to_polynomial()
    if basis is Basis.T and budget.terms < 2**budget.qubits < 2**polynomial.degree:
        raise TooManyTerms(2**polynomial.degree)  # A product of d bits has 2^d Z terms.
    if network.numerical:
        polynomial = _drop_rounding_noise(polynomial, ROUNDING * (magnitude + evaluator.magnitude))
    return Expansion(polynomial, products + evaluator.products, tabulated + evaluator.tabulated)


def _drop_rounding_noise(polynomial: Polynomial, rounding: float) -> Polynomial:
    kept = polynomial.select(np.abs(polynomial.coefficients.to_floats()) > rounding)
    constant = kept.constant if abs(kept.constant) > rounding else Fraction(0)
    return replace(kept, constant=constant, rounding=rounding)


def _is_polynomial(network: Network, term: LossTerm) -> bool:
    units = [network.layers[-1][index] for _, index in term.outputs]
    return term.degree is not None and all(unit.activation.compute_degree({"z"}) is not None for unit in units)


def _try_multiply_out(evaluator: PolynomialEvaluator, term: LossTerm, tables: ConeTables) -> list[Terms] | None:
    """Return `term` multiplied out, or None if its `tables` are cheaper."""
    limit = max(_MIN_PRODUCT_BUDGET, tables.work // _ENTRIES_PER_PRODUCT)
    try:
        return evaluator.expand_loss_term(term, min(MAX_PRODUCTS, limit) if tables.within_budget else MAX_PRODUCTS)
    except TooLarge:
        if tables.within_budget:
            return None
        raise


def _select_basis(network: Network) -> Basis:
    """A weight that starts at 0 has no constant in T; one that is symmetric about 0 has none in Z."""
    if any(unit.activation.compute_degree({"z"}) is None for layer in network.layers for unit in layer):
        return Basis.Z
    t_advantage = sum((not p.offset) - (p.offset == -p.last) for p in network.parameters)
    return Basis.T if t_advantage > 0 and all(term.degree is not None for term in network.terms) else Basis.Z


def _expand_penalties(network: Network, basis: Basis, budget: TableBudget) -> list[tuple[Expansion, list[Parameter]]]:
    """Return the penalty expanded once per encoding, each with the parameters of that encoding."""
    if network.penalty is None:
        return []
    by_encoding: dict[Encoding, list[Parameter]] = defaultdict(list)
    for parameter in network.parameters:
        by_encoding[Encoding(len(parameter.qubits), parameter.offset, parameter.last)].append(parameter)
    return [
        (expand(encode_function({"w": encoding}, [network.penalty]), basis=basis, budget=budget), parameters)
        for encoding, parameters in by_encoding.items()
    ]
