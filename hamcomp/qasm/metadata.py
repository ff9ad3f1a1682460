"""What a file declares besides its gates, and which classical bit holds which weight bit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from hamcomp.passes.errors import CompileError
from hamcomp.runtime.text import format_count, format_list

WEIGHT_REGISTER = "w"


@dataclass
class FileMetadata:
    """`quantum` and `classical` map each register to its qubits or bits, numbered in declaration order."""

    quantum: dict[str, range] = field(default_factory=dict)
    classical: dict[str, range] = field(default_factory=dict)
    qubit_names: list[str] = field(default_factory=list)
    has_pi: bool = False  # whether an angle is written with `pi`
    has_expanded_gates: bool = False  # whether a standard gate outside the gate table was replaced by its definition

    @property
    def qubits(self) -> int:
        return len(self.qubit_names)

    @property
    def bits(self) -> int:
        return next(reversed(self.classical.values()), range(0)).stop

    def declare_qubits(self, name: str, size: int) -> None:
        self.quantum[name] = range(self.qubits, self.qubits + size)
        self.qubit_names += [name] if name.startswith("$") else [f"{name}[{index}]" for index in range(size)]

    def declare_bits(self, name: str, size: int) -> None:
        self.classical[name] = range(self.bits, self.bits + size)

    def find_weight_bits(self, qubit_by_bit: Mapping[int, int], weight_count: int) -> list[int]:
        """Return the classical bit of each weight bit. `qubit_by_bit` gives the qubit measured into each bit.

        Tools reorder and split registers, so only names decide: those of the classical registers, or else the
        quantum register `w`. Raises CompileError where they do not.
        """
        weights = self.quantum.get(WEIGHT_REGISTER, range(0))
        bits_by_register = {
            name: measured for name, bits in self.classical.items() if (measured := sorted(qubit_by_bit.keys() & bits))
        }
        if len(qubit_by_bit) == weight_count and (names := sort_register_names(list(bits_by_register))):
            return [bit for name in names for bit in bits_by_register[name]]
        if len(own_register := self.classical.get("c", ())) == weight_count == len(bits_by_register.get("c", ())):
            return list(own_register)
        bit_by_qubit = {qubit: bit for bit, qubit in qubit_by_bit.items()}
        if len(weights) == weight_count and bit_by_qubit.keys() >= set(weights):
            return [bit_by_qubit[qubit] for qubit in weights]
        if len(qubit_by_bit) != weight_count:
            raise CompileError(
                f"the circuit measures {format_count(len(qubit_by_bit), 'bit')}, and the spec has "
                f"{format_count(weight_count, 'weight qubit')}",
                "give the spec that the file was compiled from, and measure only the weight qubits",
            )
        raise make_register_order_error(list(bits_by_register))


def sort_register_names(names: list[str]) -> list[str] | None:
    """Return `names` by the numbers in them, as for c0, c1 or Cirq's m_c_0, m_c_1; None if that gives no order."""
    patterns = {re.sub("[0-9]+", "0", name) for name in names}
    numbers = {name: tuple(map(int, re.findall("[0-9]{1,18}", name))) for name in names}
    # Cirq numbers the registers m0, m1, … in order of measurement where a key is not a valid name.
    if len(names) > 1 and (len(patterns) > 1 or patterns == {"m0"} or len(set(numbers.values())) < len(names)):
        return None
    return sorted(names, key=numbers.__getitem__)


def make_register_order_error(names: list[str]) -> CompileError:
    return CompileError(
        f"cannot tell which weight bits the classical registers {format_list(names)} hold",
        "measure weight bit k into c[k], or number the registers in weight order, as in c0, c1",
    )
