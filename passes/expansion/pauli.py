"""Pauli form: substitute T = (1 − Z)/2 in every term, or Z = 1 − 2T for the inverse.

Input:     Polynomial in one basis.
Output:    Polynomial in the other, reduced.
Invariant: the value at every basis state is unchanged.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..algebra import masks as mask_rows
from ..algebra.basis import Basis
from ..algebra.exact import Exact
from ..algebra.masks import Masks
from ..algebra.transforms import to_coefficients, to_table
from ..errors import TooLarge
from ..ir.polynomial import Polynomial
from ..limits import MAX_PRODUCTS, MAX_TABLE_QUBITS
from ..progress import track
from .reduce import SMALLER_NETWORK_HINT, TermAccumulator, merge

_CHUNK_WORDS = 2**21


def convert_basis(polynomial: Polynomial, basis: Basis) -> Polynomial:
    """Return `polynomial` written in `basis`."""
    if polynomial.basis is basis:
        return polynomial
    by_degree = np.bincount(polynomial.degrees).tolist()
    products = sum(count << degree for degree, count in enumerate(by_degree))
    width = len(polynomial.support)
    if width <= MAX_TABLE_QUBITS and 2**width <= 2 * products:
        result = interpolate_table(
            tabulate_polynomial(polynomial, polynomial.support), polynomial.support, polynomial.qubits, basis
        )
    elif products * max(1, polynomial.masks.shape[1] // 2) <= MAX_PRODUCTS:
        result = _substitute_basis(polynomial, basis)
    else:
        message = f"writing the loss in {basis.value} needs over {MAX_PRODUCTS:,} products, the limit"
        raise TooLarge(message, SMALLER_NETWORK_HINT)
    if polynomial.rounding is None:
        return result
    # Z = 1 − 2T doubles the noise with each degree.
    noise = np.ldexp(polynomial.rounding, result.degrees)
    return replace(result.select(np.abs(result.coefficients.to_floats()) > noise), rounding=polynomial.rounding)


def tabulate_polynomial(polynomial: Polynomial, qubits: list[int]) -> Exact:
    """Return the value of `polynomial` at every assignment of `qubits`, which must include its support."""
    masks, coefficients = polynomial.with_constant()
    dense = np.zeros(2 ** len(qubits), coefficients.counts.dtype)
    dense[mask_rows.gather(masks, qubits)] = coefficients.counts
    return to_table(coefficients.with_counts(dense), polynomial.basis)


def interpolate_table(table: Exact, qubits: list[int], width: int, basis: Basis) -> Polynomial:
    """Return the polynomial in `basis` on `width` qubits whose values over `qubits` are `table`."""
    coefficients = to_coefficients(table, basis)
    nonzero_indices = np.flatnonzero(coefficients.counts)
    accumulator = TermAccumulator(width, basis)
    accumulator.add(mask_rows.scatter(nonzero_indices, qubits, width), coefficients[nonzero_indices])
    return accumulator.to_polynomial()


def _substitute_basis(polynomial: Polynomial, basis: Basis) -> Polynomial:
    accumulator = TermAccumulator(polynomial.qubits, basis)
    masks, coefficients = polynomial.with_constant()
    degrees = mask_rows.count_bits(masks)
    chunks = []
    for degree in np.unique(degrees).tolist():
        rows = np.flatnonzero(degrees == degree)
        chunk_rows = max(1, _CHUNK_WORDS // masks.shape[1] >> degree)
        chunks += [(degree, rows[start : start + chunk_rows]) for start in range(0, len(rows), chunk_rows)]
    for degree, rows in track(chunks, f"Writing terms in {basis.value}"):
        subsets, sums = merge(_list_submasks(masks[rows], degree), coefficients[np.tile(rows, 2**degree)])
        # A term of degree d gives each of its subsets of size k the factor (−2)^k in T, and (−1)^k / 2^d in Z.
        sizes = mask_rows.count_bits(subsets)
        if basis is Basis.T:
            accumulator.add(subsets, sums * Exact.from_integers((-2) ** sizes))
        else:
            accumulator.add(subsets, sums * Exact.from_integers((-1) ** sizes, Fraction(1, 2**degree)))
    return accumulator.to_polynomial()


def _list_submasks(masks: Masks, degree: int) -> Masks:
    """Return every subset of each of `masks`, with the masks varying fastest."""
    rows = np.arange(len(masks))
    remaining = masks.copy()
    subsets = np.zeros((2**degree, *masks.shape), np.uint64)
    for bit in range(degree):
        word = (remaining != 0).argmax(axis=1)
        lowest = np.zeros_like(masks)
        lowest[rows, word] = remaining[rows, word] & -remaining[rows, word]
        remaining ^= lowest
        subsets[2**bit : 2 ** (bit + 1)] = subsets[: 2**bit] | lowest
    return subsets.reshape(-1, masks.shape[1])
