"""Compare gates with known ones: up to the order of commuting gates, or up to a single edit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..ir.gate_table import BASE_MATRICES, Kind
from .listing import Listing, Mismatch
from .precision import Precision, check_gamma
from .steps import LayerTemplate

_SORT_OFFSET = 0.1  # keeps the angles ±2π away from the point where angles wrap


def _commute(first: NDArray[np.complex128], second: NDArray[np.complex128]) -> bool:
    return np.allclose(first @ second, second @ first)


# Two gates commute if, on each qubit that they share, they have the same axis. A control has the axis of RZ.
_TARGET_AXES = np.array([[_commute(matrix, other) for other in BASE_MATRICES].index(True) for matrix in BASE_MATRICES])


def is_equivalent(actual: Listing, expected: Listing, precision: Precision) -> bool:
    """Return whether `actual` has the gates of `expected`, in an order that differs only between commuting gates."""
    if len(actual) != len(expected):
        return False
    if _compare_gates(actual, expected, precision).all():
        return True
    (actual_keys, actual_angles), (expected_keys, expected_angles) = map(_sort_canonically, (actual, expected))
    is_same_order = np.array_equal(actual_keys, expected_keys)
    return is_same_order and bool(precision.compare_angles(actual_angles, expected_angles).all())


def _compute_order_keys(listing: Listing) -> NDArray[np.int64]:
    """Return each gate's kind, its operands and, for each operand, the changes of axis on that qubit before it."""
    is_operand = listing.operands >= 0
    axes = np.full(listing.operands.shape, _TARGET_AXES[Kind.RZ], np.int8)
    axes[:, -1] = _TARGET_AXES[listing.kinds]
    qubits = listing.operands[is_operand]
    order = np.argsort(qubits, kind="stable")
    changes = np.cumsum(np.diff(axes[is_operand][order], prepend=-1) != 0)
    counts = np.empty(len(qubits), np.int64)
    counts[order] = changes - changes[np.searchsorted(qubits[order], qubits[order])]
    runs = np.zeros(listing.operands.shape, np.int64)
    runs[is_operand] = counts
    return np.column_stack([listing.kinds, listing.operands, runs])


def _sort_canonically(listing: Listing) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the order keys and the angles, sorted. Swapping commuting gates changes neither."""
    keys = _compute_order_keys(listing)
    wrapped = listing.angles - 4 * np.pi * np.rint((listing.angles - _SORT_OFFSET) / (4 * np.pi))
    order = np.lexsort([wrapped, *keys.T])
    return keys[order], listing.angles[order]


def _compare_gates(actual: Listing, expected: Listing, precision: Precision) -> NDArray[np.bool_]:
    is_same_gate = (actual.kinds == expected.kinds) & (actual.operands == expected.operands).all(axis=1)
    return is_same_gate & precision.compare_angles(actual.angles, expected.angles)


def check_single_edit(
    actual: Listing, known: LayerTemplate, gamma: float, source: str, precision: Precision, qubit_names: Sequence[str]
) -> None:
    """Raise Mismatch if `actual` is `known` at another `gamma`, or with one gate changed, removed or added.

    `source` describes `known` in the message.
    """
    expected = known.bind(gamma)
    common, surplus = min(len(actual), len(expected)), len(actual) - len(expected)
    if abs(surplus) > 1:
        return
    (differing,) = np.nonzero(~_compare_gates(actual[:common], expected[:common], precision))
    if not surplus and len(differing) != 1:
        if len(differing) and known.scaled[differing].all() and np.array_equal(actual.operands, expected.operands):
            check_gamma(actual.angles[known.scaled], expected.angles[known.scaled], gamma, actual.calls[differing[0]])
        return
    index = int(differing[0]) if len(differing) else common
    suffixes = actual[index + (surplus >= 0) :], expected[index + (surplus <= 0) :]
    if not _compare_gates(*suffixes, precision).all():
        return
    if surplus > 0:
        raise Mismatch(f"{actual.format_gate(index, qubit_names)} is here, and not in {source}", actual.lines[index])
    expected_gate = expected.format_gate(index, qubit_names)
    if surplus < 0:
        line = actual.lines[min(index, common - 1)] if common else 0
        raise Mismatch(f"{expected_gate} is missing here; {source} has it", line and line + (index == common))
    message = f"{actual.format_gate(index, qubit_names)} is here, where {source} has {expected_gate}"
    raise Mismatch(message, actual.lines[index])
