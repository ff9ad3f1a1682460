"""Sort gates back into steps, after a tool has moved them past gates on other qubits.

Invariant: each qubit keeps the order of its own gates, so the circuit is unchanged.
"""

import numpy as np
from numpy.typing import NDArray

from ..ir.gate_table import Kind
from ..jit import compile_if_long
from .listing import MEASURE, Listing
from .steps import find_mixer_gates


def sort_into_steps(listing: Listing, weight_count: int, step_count: int, mixer_qubits: range) -> Listing | None:
    """Return `listing` in step order, or None if it is in that order already or a measurement is not terminal.

    The mixers that a gate depends on, and those that depend on it, bound its step. Between those bounds, which
    differ only for gates on ancillas, each qubit is assumed to have equally many gates in every step.
    """
    is_measurement = listing.kinds == MEASURE
    operands = listing.operands.copy()
    operands[is_measurement, :-1] = -1
    is_mixer = find_mixer_gates(listing, mixer_qubits)
    gate_indices, qubits = np.nonzero(operands >= 0)[0], operands[operands >= 0]
    order = np.argsort(qubits, kind="stable")
    gate_indices, qubits = gate_indices[order], qubits[order]
    if not len(qubits) or is_measurement[gate_indices[np.diff(qubits, append=-1) == 0]].any():
        return None
    propagate = compile_if_long(_propagate_steps, 20 * len(listing))
    earliest, from_end = np.zeros((2, len(listing)), np.int64)
    propagate(operands, is_mixer, earliest)
    propagate(operands[::-1].copy(), is_mixer[::-1].copy(), from_end)

    is_opening = np.zeros(len(listing), np.bool_)
    is_opening[gate_indices[np.diff(qubits, prepend=-1) != 0]] = True
    is_opening &= listing.kinds == Kind.H
    if is_opening.sum() > weight_count:
        # An ancilla may start with `h` too. Routed layers alternate direction, so step 2 ends on the initial layout.
        is_opening &= np.isin(listing.targets, listing.targets[is_mixer & (earliest == min(1, step_count - 1))])

    in_layer = ~(is_opening | is_mixer | (earliest >= step_count))[gate_indices]
    gate_indices, qubits = gate_indices[in_layer], qubits[in_layer]
    counts = np.bincount(qubits)
    steps = np.zeros(len(listing), np.int64)
    steps[gate_indices] = (np.arange(len(qubits)) - (np.cumsum(counts) - counts)[qubits]) * step_count // counts[qubits]
    steps = np.minimum(steps, step_count - from_end[::-1])
    propagate(operands, is_mixer, steps)
    stages = np.select([is_opening, is_measurement], [-1, 2 * steps.max() + 3], 2 * steps + is_mixer)
    return None if (np.diff(stages) >= 0).all() else listing[np.argsort(stages, kind="stable")]


def _propagate_steps(operands: NDArray[np.int32], is_mixer: NDArray[np.bool_], steps: NDArray[np.int64]) -> None:
    """Raise each gate's entry in `steps` to the step of its qubits, which a mixer gate advances."""
    qubit_steps = np.zeros(operands.max() + 1, np.int64)
    for gate in range(len(operands)):
        for qubit in operands[gate]:
            if qubit >= 0:
                steps[gate] = max(steps[gate], qubit_steps[qubit])
        for qubit in operands[gate]:
            if qubit >= 0:
                qubit_steps[qubit] = steps[gate] + is_mixer[gate]
