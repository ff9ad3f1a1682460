"""Replace the swaps that routing spells as CX gates by a relabelling of the qubits.

Rule:      cx a,b; cx b,a  →  cx b,a; swap a,b        and        cx a,b; cx a,b  →  nothing.
Inside a swap a control may be in superposition, which the product-state simulation cannot follow.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..ir.circuit import Gates
from ..ir.gate_table import Kind
from ..jit import compile_if_long
from .listing import Qubits


def remove_swaps(gates: Gates) -> tuple[Gates, Qubits]:
    """Return `gates` without swaps, and for each qubit the one that then holds its final state."""
    operands, labels = np.array(gates.operands, order="C"), np.arange(gates.wires, dtype=np.int32)
    is_kept = np.ones(len(gates), np.bool_)
    compile_if_long(_remove_swaps, 10 * len(gates))(gates.kinds == Kind.CX, operands, labels, is_kept)
    return replace(gates, operands=operands)[is_kept], labels


def _remove_swaps(is_cx: NDArray[np.bool_], operands: Qubits, labels: Qubits, is_kept: NDArray[np.bool_]) -> None:
    last_gate = np.full(len(labels), -1, np.int64)
    previous_gate = np.empty(operands.shape, np.int64)
    for gate in range(len(operands)):
        physical_control, physical_target = operands[gate, 1], operands[gate, 2]
        for column in range(3):
            if operands[gate, column] >= 0:
                operands[gate, column] = labels[operands[gate, column]]
        control, target = operands[gate, 1], operands[gate, 2]
        partner = last_gate[target]
        if is_cx[gate] and partner >= 0 and is_cx[partner] and last_gate[control] == partner:
            is_kept[partner] = False
            last_gate[operands[partner, 1]] = previous_gate[partner, 1]
            last_gate[operands[partner, 2]] = previous_gate[partner, 2]
            if operands[partner, 1] == control:
                is_kept[gate] = False
                continue
            labels[physical_control], labels[physical_target] = target, control
        for column in range(3):
            if operands[gate, column] >= 0:
                previous_gate[gate, column] = last_gate[operands[gate, column]]
                last_gate[operands[gate, column]] = gate
