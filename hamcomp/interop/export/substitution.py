"""Reduce every term to two factors by substituting a variable for a product of two, in either basis.

Input:     Polynomial.
Output:    Substitution; variable `qubits + g` stands for the product of the two variables `gates[g]`.
Invariant: with every gate's variable at its product, each pair of `factors` multiplies to its term.
"""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra import masks
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.progress import track

NO_FACTOR = -1  # in place of a factor that a term does not have
type Variables = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Substitution:
    gates: Variables  # gates × 2; a gate's inputs are qubits or earlier gates
    factors: Variables  # terms × 2; the second is NONE for a term of one factor


def build_factor_table(polynomial: Polynomial) -> Variables:
    """Return each term's qubits in increasing order, padded with NONE."""
    rows, words = np.nonzero(polynomial.masks)
    entries, bits = np.nonzero(masks.unpack(polynomial.masks[rows, words, None], min(64, polynomial.qubits)))
    table = np.full((len(polynomial), max(2, polynomial.degree)), NO_FACTOR, np.int32)
    table[np.arange(table.shape[1]) < polynomial.degrees[:, None]] = 64 * words[entries] + bits
    return table


def reduce_greedily(table: Variables, qubits: int, max_gates: int) -> Substitution | None:
    """Repeatedly substitute the commonest pair in the terms of `table` of degree over 2; None past `max_gates`."""
    table = table.copy()
    degrees = (table != NO_FACTOR).sum(axis=1)
    high_degree_rows = np.flatnonzero(degrees > 2)
    rows_by_variable = _group_rows_by_variable(table, high_degree_rows, qubits)
    counts = _count_pairs(table[high_degree_rows], qubits)
    # A pair's count never increases, so a stale heap entry is updated when it is popped.
    queue = [(-count, pair) for pair, count in counts.items()]
    heapq.heapify(queue)
    gates: list[tuple[int, int]] = []
    for _ in track(range(max_gates + 1), "Reducing to pairs"):
        while queue and (count := counts[queue[0][1]]) != -queue[0][0]:
            heapq.heapreplace(queue, (-count, queue[0][1])) if count else heapq.heappop(queue)
        if not queue:
            return Substitution(np.array(gates, np.int32).reshape(-1, 2), -np.sort(-table)[:, :2])
        pair = heapq.heappop(queue)[1]
        product = qubits + len(gates)
        gates.append(pair)
        rarer, other = sorted(pair, key=lambda variable: len(rows_by_variable[variable]))
        rows = rows_by_variable[rarer]
        rows = rows[degrees[rows] > 2]
        factors = table[rows]
        has_rarer, has_other = (factors == rarer).any(axis=1), (factors == other).any(axis=1)
        rows_by_variable[rarer] = rows[has_rarer & ~has_other]
        rows, factors = rows[has_rarer & has_other], factors[has_rarer & has_other]
        factors[factors == rarer] = factors[factors == other] = NO_FACTOR
        degrees[rows] -= 1
        is_high_degree = degrees[rows] > 2
        for partner, count in _count_values(factors):
            for variable in pair:
                counts[(partner, variable) if partner < variable else (variable, partner)] -= count
        for partner, count in _count_values(factors[is_high_degree]):
            counts[partner, product] = count
            heapq.heappush(queue, (-count, (partner, product)))
        factors[np.arange(len(rows)), factors.argmin(axis=1)] = product
        table[rows] = factors
        rows_by_variable.append(rows[is_high_degree])
    return None


def reduce_by_bisection(polynomial: Polynomial, max_gates: int) -> Substitution | None:
    """Split each term between the low and high halves of the qubits. It suits dense terms on up to 62 qubits.

    Every product within a half is built from the one without its last qubit, so n qubits need at most about
    2·2^(n/2) gates for their 2^n terms.
    """
    support = polynomial.support
    terms = masks.gather(polynomial.masks, support)
    low = terms & (2 ** (len(support) // 2) - 1)
    # A term that lies within one half is split at its first qubit, and so is a pair.
    low = np.where((low == 0) | (low == terms), terms & -terms, low)
    parts, part_indices = np.unique(np.column_stack([low, terms ^ low]), return_inverse=True)
    variables = {0: NO_FACTOR} | {1 << bit: qubit for bit, qubit in enumerate(support)}
    gates: list[tuple[int, int]] = []

    def get_variable(part: int) -> int:
        if part not in variables:
            last = 1 << part.bit_length() - 1
            gates.append((get_variable(part ^ last), variables[last]))
            variables[part] = polynomial.qubits + len(gates) - 1
        return variables[part]

    if len(parts) > max_gates + len(variables):
        return None
    factors = np.array([get_variable(part) for part in parts.tolist()], np.int32)[part_indices.reshape(-1, 2)]
    return Substitution(np.array(gates, np.int32).reshape(-1, 2), factors) if len(gates) <= max_gates else None


def _group_rows_by_variable(table: Variables, rows: NDArray[np.intp], qubits: int) -> list[NDArray[np.intp]]:
    variables = table[rows].ravel()
    order = np.argsort(variables, kind="stable")
    return np.split(rows[order // table.shape[1]], np.searchsorted(variables[order], np.arange(qubits)))[1:]


def _count_pairs(table: Variables, qubits: int) -> dict[tuple[int, int], int]:
    codes = []
    for column in range(1, table.shape[1]):
        rows = table[table[:, column] != NO_FACTOR].astype(np.int64)
        codes.append((rows[:, :column] * qubits + rows[:, column, None]).ravel())
    return {divmod(code, qubits): count for code, count in _count_values(np.concatenate(codes))}


def _count_values(variables: NDArray[np.integer]) -> list[tuple[int, int]]:
    values, counts = np.unique(variables[variables != NO_FACTOR], return_counts=True)
    return list(zip(values.tolist(), counts.tolist(), strict=True))
