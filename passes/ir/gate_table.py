"""The gate table. The emitter, the reader, the verifier and the Qiskit conversion take each gate's properties from it.

To add a gate, add a row to `Kind`. The order of the rows has no meaning.
"""

from enum import Enum, IntEnum, auto
from typing import Self

import numpy as np
from numpy.typing import NDArray

MAX_OPERANDS = 3


class GateClass(Enum):
    CLIFFORD = auto()
    T = auto()
    TOFFOLI = auto()
    ROTATION = auto()  # exp(−i·angle·base_matrix/2); the angle decides whether it is Clifford, T or neither


_X, _Y, _Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class Kind(IntEnum):
    """A gate. It applies a 2×2 matrix to its last operand, the target, where all other operands are 1.

    The value is the code in `Gates.kinds`.
    """

    # OpenQASM name, qubit count, parameter count, inverse, class, base matrix
    H = "h", 1, 0, "H", GateClass.CLIFFORD, (_X + _Z) / 2**0.5
    X = "x", 1, 0, "X", GateClass.CLIFFORD, _X
    CX = "cx", 2, 0, "CX", GateClass.CLIFFORD, _X
    S = "s", 1, 0, "SDG", GateClass.CLIFFORD, np.diag([1, 1j])
    SDG = "sdg", 1, 0, "S", GateClass.CLIFFORD, np.diag([1, -1j])
    T = "t", 1, 0, "TDG", GateClass.T, np.diag([1, (1 + 1j) / 2**0.5])
    TDG = "tdg", 1, 0, "T", GateClass.T, np.diag([1, (1 - 1j) / 2**0.5])
    CCX = "ccx", 3, 0, "CCX", GateClass.TOFFOLI, _X
    RX = "rx", 1, 1, "RX", GateClass.ROTATION, _X
    RY = "ry", 1, 1, "RY", GateClass.ROTATION, _Y
    RZ = "rz", 1, 1, "RZ", GateClass.ROTATION, _Z

    qasm_name: str
    qubit_count: int
    parameter_count: int
    _inverse_name: str
    gate_class: GateClass
    base_matrix: NDArray[np.complex128]

    def __new__(cls, *row: object) -> Self:
        kind = int.__new__(cls, len(cls.__members__))
        kind._value_ = len(cls.__members__)
        columns = "qasm_name", "qubit_count", "parameter_count", "_inverse_name", "gate_class", "base_matrix"
        vars(kind).update(zip(columns, row, strict=True))
        return kind

    @property
    def inverse(self) -> Kind:
        """The gate that undoes this one. The inverse of a rotation also negates the angle."""
        return Kind[self._inverse_name]

    def compute_target_matrix(self, angle: float = 0.0) -> NDArray[np.complex128]:
        """Return the 2×2 matrix on the target. Only rotations use `angle`."""
        if self.gate_class is GateClass.ROTATION:
            return np.cos(angle / 2) * np.eye(2) - 1j * np.sin(angle / 2) * self.base_matrix
        return self.base_matrix.astype(np.complex128)


KIND_BY_NAME = {kind.qasm_name: kind for kind in Kind}

# The table's columns as arrays, to be indexed with `Gates.kinds`.
QUBIT_COUNTS = np.array([kind.qubit_count for kind in Kind], np.uint8)
HAS_ANGLE = np.array([kind.parameter_count > 0 for kind in Kind])
INVERSE_KINDS = np.array([kind.inverse for kind in Kind], np.uint8)
BASE_MATRICES = np.array([kind.base_matrix for kind in Kind], np.complex128)
IS_IN_CLASS = {gate_class: np.array([kind.gate_class is gate_class for kind in Kind]) for gate_class in GateClass}
