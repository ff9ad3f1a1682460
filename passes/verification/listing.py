"""The gates of a file with their line numbers, and the negative outcomes of a verification."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..ir.circuit import Gates
from ..ir.gate_table import MAX_OPERANDS, Kind

MEASURE = len(Kind)  # the kind of a measurement; its control operand is the classical bit

type Qubits = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Listing:
    """Gates and measurements in order. Qubits and bits are numbered through their registers in declaration order."""

    kinds: NDArray[np.uint8]
    operands: NDArray[np.int32]  # as in Gates
    angles: NDArray[np.float64]
    lines: NDArray[np.uint32]  # of the gate, which may be in a definition; 0 if unknown
    calls: NDArray[np.uint32]  # the line of the statement that applies it

    @classmethod
    def build(cls, kinds: ArrayLike, operands: ArrayLike, angles: ArrayLike = 0.0, lines: ArrayLike = 0) -> Listing:
        """Return one gate for each row of `operands`; scalar arguments are broadcast."""
        rows = np.asarray(operands, np.int32).reshape(-1, MAX_OPERANDS)
        line_numbers = np.full(len(rows), lines, np.uint32)
        codes = np.full(len(rows), kinds, np.uint8)
        return cls(codes, rows, np.full(len(rows), angles, np.float64), line_numbers, line_numbers)

    @classmethod
    def join(cls, parts: Iterable[Listing]) -> Listing:
        """Concatenate `parts`."""
        columns = [part.columns for part in parts] or [cls.build(0, []).columns]
        return cls(*(columns[0] if len(columns) == 1 else map(np.concatenate, zip(*columns, strict=True))))

    @property
    def columns(self) -> tuple[NDArray, ...]:
        return self.kinds, self.operands, self.angles, self.lines, self.calls

    @property
    def targets(self) -> Qubits:
        return self.operands[:, -1]

    @property
    def controls(self) -> Qubits:
        return self.operands[:, -2]

    def to_gates(self, qubit_count: int, scaled: ArrayLike = False) -> Gates:
        """Return the gates as a block on `qubit_count` qubits. The listing must hold no measurement."""
        return Gates(qubit_count, 0, self.kinds, self.operands, self.angles, np.full(len(self), scaled, np.bool_))

    def relabel(self, qubit_map: ArrayLike) -> Listing:
        """Replace each qubit k by `qubit_map[k]`. The listing must hold no measurement."""
        return replace(self, operands=np.append(qubit_map, -1).astype(np.int32)[self.operands])

    def format_gate(self, index: int | np.integer, qubit_names: Sequence[str]) -> str:
        """Return gate `index` as quoted OpenQASM."""
        if self.kinds[index] == MEASURE:
            return f"'measure {qubit_names[self.targets[index]]}'"
        kind = Kind(self.kinds[index])
        angle = f"({float(self.angles[index]) + 0.0!r})" if kind.parameter_count else ""
        operands = ",".join(qubit_names[qubit] for qubit in self.operands[index, -kind.qubit_count :])
        return f"'{kind.qasm_name}{angle} {operands}'"

    def __getitem__(self, rows: slice | NDArray) -> Listing:
        return Listing(*(column[rows] for column in self.columns))

    def __len__(self) -> int:
        return len(self.kinds)


class Mismatch(Exception):
    """A difference between the circuit and the spec. `line` and `step` count from 1, and are None if unknown."""

    def __init__(self, message: str, line: int | np.integer | None = None, step: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = int(line) if line else None
        self.step = step


class StructureMismatch(Mismatch):
    """The gates do not split into the spec's steps, although an equivalent circuit might be written that way."""


class Undecided(Exception):
    """The circuit can be neither proved nor refuted. The argument is the reason."""
