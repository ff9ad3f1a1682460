"""A reversible circuit of XORs, ANDs and Z rotations, with ancillas allocated as a stack.

Every AND targets an ancilla in 0, and one later ccx returns that ancilla to 0. Under error correction the first costs
four T gates and the second is a measurement (Gidney, arXiv:1709.06648).
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from ....ir.circuit import Gates
from ....ir.gate_table import Kind

type Bit = frozenset[int]  # the XOR of these wires, where NEGATION stands for the constant 1

NEGATION = -1
ZERO: Bit = frozenset()
ONE: Bit = frozenset([NEGATION])

_ABSENT = -1
_ROTATION = -2


class Checkpoint(NamedTuple):
    gate_count: int
    next_wire: int
    peak_ancillas: int
    and_count: int


class AndNetwork:
    """Wires below `qubit_count` hold weights. Allocation may pass `max_ancillas`; callers check `exceeds_cap`."""

    def __init__(self, qubit_count: int, max_ancillas: int) -> None:
        self.qubit_count = qubit_count
        self.max_ancillas = max_ancillas
        self.peak_ancillas = 0
        self.and_count = 0  # without those that uncompute, and without mirrored gates
        self._next_wire = qubit_count
        # Two controls and a target. A rotation is (_ROTATION, the index of its angle, its wire).
        self._gates: list[tuple[int, int, int]] = []
        self._angles: list[float] = []

    @property
    def free_ancillas(self) -> int:
        return self.qubit_count + self.max_ancillas - self._next_wire

    @property
    def exceeds_cap(self) -> bool:
        return self.peak_ancillas > self.max_ancillas

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(len(self._gates), self._next_wire, self.peak_ancillas, self.and_count)

    def allocate(self) -> int:
        """Return an ancilla in 0."""
        self._next_wire += 1
        self.peak_ancillas = max(self.peak_ancillas, self._next_wire - self.qubit_count)
        return self._next_wire - 1

    def append_xor(self, bit: Bit, target: int) -> None:
        """XOR `bit` into the wire `target`, which `bit` must not contain."""
        self._gates += [(_ABSENT, wire, target) for wire in bit]  # NEGATION is _ABSENT, which makes an X

    def compute_and(self, left: Bit, right: Bit) -> int:
        """Return a new ancilla that holds `left` AND `right`. Constant and equal operands take no ccx."""
        target = self.allocate()
        if left <= right | ONE:
            left, right = right, left
        if right <= ONE:
            self.append_xor(left if right else ZERO, target)
        elif left ^ right <= ONE:
            self.append_xor(left if left == right else ZERO, target)
        else:
            # Each operand is gathered in place on one of its wires. `right` does not read the wire of `left`.
            left_wire, right_wire = max(left - right), max(right)
            gather = [(_ABSENT, wire, left_wire) for wire in left if wire != left_wire]
            gather += [(_ABSENT, wire, right_wire) for wire in right if wire != right_wire]
            self._gates += [*gather, (left_wire, right_wire, target), *gather[::-1]]
            self.and_count += 1
        return target

    def append_z_term(self, bit: Bit, coefficient: float) -> None:
        """Apply the Hamiltonian term `coefficient` · (1 − 2·`bit`). A constant `bit` is a global phase."""
        if bit <= ONE:
            return
        *others, host = sorted(bit - ONE)
        gather = [(_ABSENT, wire, host) for wire in others]
        self._gates += [*gather, (_ROTATION, len(self._angles), host), *gather]
        self._angles.append(-2 * coefficient if NEGATION in bit else 2 * coefficient)

    def uncompute(self, start: Checkpoint, stop: Checkpoint) -> None:
        """Append the inverse of the gates from `start` to `stop`, and release the ancillas allocated since `start`."""
        self._gates += self._gates[start.gate_count : stop.gate_count][::-1]
        self._next_wire = start.next_wire

    def release_all(self) -> None:
        """Release every ancilla. The caller has returned them to 0."""
        self._next_wire = self.qubit_count

    def discard_since(self, start: Checkpoint) -> None:
        """Drop the gates and allocations made since `start`."""
        del self._gates[start.gate_count :]
        _, self._next_wire, self.peak_ancillas, self.and_count = start

    def pop_gates(self) -> Gates:
        """Remove and return the gates so far. Each AND among them must have been uncomputed."""
        rows = np.fromiter(chain.from_iterable(self._gates), np.int32).reshape(-1, 3)
        first_controls, controls, _ = rows.T
        is_rotation, is_ccx = first_controls == _ROTATION, first_controls >= 0
        kinds = np.select([is_rotation, is_ccx, controls >= 0], [Kind.RZ, Kind.CCX, Kind.CX], Kind.X)
        angles = np.zeros(len(rows))
        angles[is_rotation] = np.array(self._angles)[controls[is_rotation]]
        rows[is_rotation, :2] = _ABSENT
        self._gates, self._angles = [], []
        columns = kinds.astype(np.uint8), np.asfortranarray(rows), angles, is_rotation
        return Gates(self.qubit_count, self.peak_ancillas, *columns, uncomputed_ands=int(is_ccx.sum()) // 2)
