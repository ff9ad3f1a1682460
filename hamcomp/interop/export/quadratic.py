"""A polynomial as fields and pair couplings on bits, with auxiliary bits constrained by penalties.

Input:     Polynomial.
Output:    Quadratic; the qubits come first.
Invariant: for every assignment of the qubits, the minimum energy over the auxiliary bits is the polynomial's value.

A term can be wrong only if a gate that it depends on is violated. So each gate's penalty need only cover what its
dependent terms could gain, and penalties do not compound. docs/explanation/quadratization.md has the proof.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hamcomp.interop.export.substitution import (
    NO_FACTOR,
    Substitution,
    Variables,
    build_factor_table,
    reduce_by_bisection,
    reduce_greedily,
)
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.ir.polynomial import Polynomial

_MAX_BISECTION_QUBITS = 62
_MAX_GREEDY_PAIRS = 2**23  # Counting this many pairs in terms takes a few seconds.

type Floats = NDArray[np.float64]
type Products = list[tuple[Variables, Variables, Floats]]  # Σ bias · first · second; a bit times itself is the bit


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """offset + Σ fields[i]·xᵢ + Σ couplings[k]·x[first[k]]·x[second[k]], for x in {0, 1}. Pairs may repeat."""

    offset: float
    fields: Floats
    first: Variables
    second: Variables
    couplings: Floats
    penalty: float  # the largest


def quadratize(polynomial: Polynomial, max_auxiliaries: int) -> QuadraticModel | None:
    """Reduce `polynomial` by AND gates in the basis T, or XOR gates in Z; None past `max_auxiliaries` bits."""
    bits_per_gate = 1 if polynomial.basis is Basis.T else 2
    substitution = _select_substitution(polynomial, max_auxiliaries // bits_per_gate)
    if substitution is None:
        return None
    build = _build_and_model if polynomial.basis is Basis.T else _build_xor_model
    offset, products, penalty = build(polynomial, substitution)
    first, second, biases = map(np.concatenate, zip(*products, strict=True))
    size = polynomial.qubits + bits_per_gate * len(substitution.gates)
    is_field = first == second
    fields = np.bincount(first[is_field], biases[is_field], size).astype(np.float64)
    pairs = ~is_field & (biases != 0)
    return QuadraticModel(offset, fields, first[pairs], second[pairs], biases[pairs], penalty)


def _select_substitution(polynomial: Polynomial, max_gates: int) -> Substitution | None:
    degrees = polynomial.degrees
    bisected = (
        reduce_by_bisection(polynomial, max_gates)
        if polynomial.degree > 2 and len(polynomial.support) <= _MAX_BISECTION_QUBITS
        else None
    )
    if (degrees * (degrees - 1) // 2)[degrees > 2].sum() > _MAX_GREEDY_PAIRS:
        return bisected
    max_gates = len(bisected.gates) if bisected else max_gates
    return reduce_greedily(build_factor_table(polynomial), polynomial.qubits, max_gates) or bisected


def _sum_dependent_terms(qubits: int, substitution: Substitution, sizes: Floats) -> Floats:
    """Return, for each gate, the sum of `sizes` over the terms that depend on it, directly or through later gates."""
    present = substitution.factors != NO_FACTOR
    count = qubits + len(substitution.gates)
    totals = np.bincount(substitution.factors[present], np.repeat(sizes, 2)[present.ravel()], count).tolist()
    for output, (a, b) in reversed(list(enumerate(substitution.gates.tolist(), qubits))):
        totals[a] += totals[output]
        totals[b] += totals[output]
    return np.array(totals[qubits:], np.float64)


def _build_and_model(polynomial: Polynomial, substitution: Substitution) -> tuple[float, Products, float]:
    """y = ab is enforced by P·(y − a)(y − b) + N·y(2 − a − b).

    A y that is wrongly 0 costs P, and can only switch positive terms off. One that is wrongly 1 costs N or more,
    and can only switch negative terms on.
    """
    c = polynomial.coefficients.to_floats()
    (u, v), (a, b) = substitution.factors.T, substitution.gates.T
    y = polynomial.qubits + np.arange(len(a), dtype=np.int32)
    p, n = (_sum_dependent_terms(polynomial.qubits, substitution, np.maximum(sign * c, 0)) for sign in (1, -1))
    products = [(u, np.where(v == NO_FACTOR, u, v), c), (a, b, p), (a, y, -p - n), (b, y, -p - n), (y, y, p + 2 * n)]
    return float(polynomial.constant), products, float(np.maximum(p, n).max(initial=0))


def _build_xor_model(polynomial: Polynomial, substitution: Substitution) -> tuple[float, Products, float]:
    """y = a ⊕ b is enforced by M·(a + b + y − 2k)², with a carry bit k. A wrong y costs M, and negates terms."""
    c = polynomial.coefficients.to_floats()
    (u, v), (a, b) = substitution.factors.T, substitution.gates.T
    y = polynomial.qubits + np.arange(len(a), dtype=np.int32)
    k = y + len(y)
    m = _sum_dependent_terms(polynomial.qubits, substitution, 2 * np.abs(c))
    is_pair = v != NO_FACTOR
    products = [
        (u, u, -2 * c),
        (v[is_pair], v[is_pair], -2 * c[is_pair]),
        (u[is_pair], v[is_pair], 4 * c[is_pair]),
        (k, k, 4 * m),
    ]
    for one, other in [(a, b), (b, y), (y, a)]:
        products += [(one, one, m), (one, other, 2 * m), (one, k, -4 * m)]
    offset = polynomial.constant + polynomial.coefficients.sum().to_fractions()[0]
    return float(offset), products, float(m.max(initial=0))
