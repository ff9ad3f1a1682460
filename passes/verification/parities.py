"""Trace parities through a layer of CX and diagonal gates, and compare its rotations with the Z terms.

Each qubit holds the XOR of some weight bits, so RZ(θ) on it is exp(−iθ/2 · the Z product of those bits).
The comparison covers every basis state at once, at any number of qubits.
"""

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import to_decimal_fraction
from ..algebra.masks import Masks, list_qubits
from ..expansion.reduce import group_rows
from ..ir.gate_table import BASE_MATRICES, HAS_ANGLE, QUBIT_COUNTS, Kind
from ..ir.polynomial import Polynomial
from ..jit import compile_if_long
from .listing import Listing, Mismatch, Qubits
from .precision import Precision, check_gamma, exceeds_tolerance

_IS_PHASE_GATE = (QUBIT_COUNTS == 1) & (BASE_MATRICES[:, 0, 1] == 0)
_FIXED_ANGLES = np.where(HAS_ANGLE, 0, np.angle(BASE_MATRICES[:, 1, 1] * BASE_MATRICES[:, 0, 0].conj()))


def is_parity_network(layer: Listing) -> bool:
    return bool(((layer.kinds == Kind.CX) | _IS_PHASE_GATE[layer.kinds]).all())


def trace_backward(layer: Listing, final_parities: Masks) -> tuple[Masks, Masks]:
    """Return the parity under each phase gate, and on each qubit before `layer`, given those after it."""
    qubit_parities = final_parities.copy()
    gate_parities = np.empty((np.count_nonzero(layer.controls < 0), final_parities.shape[1]), np.uint64)
    trace = compile_if_long(_trace_backward, 2 * len(layer) * final_parities.shape[1])
    trace(layer.targets.copy(), layer.controls.copy(), qubit_parities, gate_parities)
    return gate_parities, qubit_parities


def _trace_backward(targets: Qubits, controls: Qubits, qubit_parities: Masks, gate_parities: Masks) -> None:
    index = len(gate_parities)
    for gate in range(len(targets) - 1, -1, -1):
        target, control = targets[gate], controls[gate]
        index -= int(control < 0)
        for word in range(qubit_parities.shape[1]):
            if control < 0:
                gate_parities[index, word] = qubit_parities[target, word]
            else:
                qubit_parities[target, word] ^= qubit_parities[control, word]


def compare_terms(
    layer: Listing, parities: Masks, terms: Polynomial, gamma: float, tolerance: float, precision: Precision
) -> tuple[int, float]:
    """Raise Mismatch unless the phase gates of `layer`, on `parities`, apply exp(−i·gamma·terms).

    Terms may be missing if their absolute coefficients add up to at most `tolerance`. Return their count and sum.
    """
    rotations = layer[layer.controls < 0]
    angles = rotations.angles + _FIXED_ANGLES[rotations.kinds]
    keys = np.concatenate([parities, terms.masks])
    groups = np.zeros(len(keys), np.intp)
    if len(keys):
        order, starts = group_rows(keys)
        groups[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
    gate_groups, term_groups = groups[: len(angles)], groups[len(angles) :]

    def sum_by_group(indices: NDArray[np.intp], values: NDArray[np.float64] | None) -> NDArray[np.float64]:
        return np.bincount(indices, values, groups.max(initial=-1) + 1).astype(np.float64)

    actual, gate_counts = sum_by_group(gate_groups, angles), sum_by_group(gate_groups, None)
    expected = gamma * sum_by_group(term_groups, 2 * terms.coefficients.to_floats())
    allowed = precision.bound_error(sum_by_group(gate_groups, np.abs(angles)), gate_counts)
    # A rotation on the empty parity is a global phase.
    for gate in np.flatnonzero(exceeds_tolerance(actual - expected, allowed)[gate_groups] & parities.any(axis=1)):
        group = gate_groups[gate]
        check_gamma(actual[gate_counts > 0], expected[gate_counts > 0], gamma, rotations.calls[gate])
        requirement = f"needs {float(expected[group])!r}" if group in term_groups else "has no such term"
        message = f"{_format_term(parities[gate])} is rotated by {float(actual[group])!r}, and the loss {requirement}"
        raise Mismatch(message, rotations.lines[gate])
    (missing,) = np.nonzero(gate_counts[term_groups] == 0)
    if not len(missing) or not gamma:
        return 0, 0.0
    (bound,) = abs(terms.coefficients[missing]).sum().reshape([1]).to_fractions()
    if bound > to_decimal_fraction(tolerance):
        consequence = f"more than the tolerance of {tolerance!r}" if tolerance else "so the layer is not exact"
        raise Mismatch(
            f"{len(missing):,} of the {len(terms):,} Z terms, such as {_format_term(terms.masks[missing[0]])}, "
            f"{'has' if len(missing) == 1 else 'have'} no rz. That changes the loss by up to {float(bound):.6g}, "
            f"{consequence}; if the file was compiled with --tolerance, give verify the same one"
        )
    return len(missing), float(bound)


def _format_term(mask: Masks) -> str:
    qubits = list_qubits(mask)
    return "·".join(f"Z{qubit}" for qubit in qubits[:16]) + ("·…" if len(qubits) > 16 else "")
