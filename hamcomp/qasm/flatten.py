"""Expand a Qiskit circuit into a given set of gates. Nothing is transpiled, which would erase small rotations."""

import re
from collections.abc import Collection, Iterator, Sequence
from math import isfinite

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit

from hamcomp.passes.errors import CompileError, TooLarge

MAX_NESTING = 64

_IGNORED = re.compile(r"barrier|id|delay(_\d+)?")  # Qiskit saves each delay as an opaque gate in OpenQASM 2.


def flatten_circuit(circuit: QuantumCircuit, gate_names: Collection[str], max_gates: int) -> QuantumCircuit:
    """Return `circuit` with each gate replaced by its definition until it is a standard gate in `gate_names`.

    Barriers, delays, identities and the reset of an unused qubit are dropped. Raises TooLarge past `max_gates`.
    """
    if circuit.num_parameters:
        raise CompileError(f"the input '{circuit.parameters[0].name}' has no value", "replace it by a number")
    flattener = _Flattener(gate_names)
    if flattener.count_gates(circuit, 0) > max_gates:
        raise TooLarge(f"the circuit has over {max_gates:,} gates, the limit for this operation", "use fewer steps")
    flat, used_qubits = circuit.copy_empty_like(), set[Qubit]()
    for instruction in flattener.iter_instructions(circuit, None):
        if instruction.name != "reset" or instruction.qubits[0] in used_qubits:
            used_qubits.update(instruction.qubits)
            flat._append(instruction)
    return flat


def remove_idle_qubits(circuit: QuantumCircuit) -> tuple[QuantumCircuit, list[int]]:
    """Return `circuit` on the qubits that some instruction uses, and their former indices."""
    used_qubits = {qubit for instruction in circuit.data for qubit in instruction.qubits}
    indices = [index for index, qubit in enumerate(circuit.qubits) if qubit in used_qubits]
    if len(indices) == circuit.num_qubits:
        return circuit, indices
    compact = QuantumCircuit([circuit.qubits[index] for index in indices], list(circuit.clbits), *circuit.cregs)
    for instruction in circuit.data:
        compact._append(instruction)
    return compact, indices


class _Flattener:
    def __init__(self, gate_names: Collection[str]) -> None:
        self._gate_names = gate_names
        self._definition_sizes: dict[tuple[str, bool], int] = {}

    def _is_leaf(self, instruction: CircuitInstruction) -> bool:
        """A file may define its own gate under a standard name, and Aer would then ignore the body."""
        if instruction.is_standard_gate():
            return instruction.name in self._gate_names or instruction.name == "id"
        return not instruction.is_control_flow() and getattr(instruction.operation, "definition", None) is None

    def count_gates(self, circuit: QuantumCircuit, depth: int) -> int:
        """Count the gates and calls that flattening would visit, without creating them."""
        if depth > MAX_NESTING:
            raise TooLarge(f"definitions are nested over {MAX_NESTING} deep, the limit", "write the gates out")
        total = len(circuit)
        for instruction in circuit.data:
            if instruction.is_control_flow():
                total += sum(self.count_gates(block, depth + 1) for block in instruction.operation.blocks)
            elif not self._is_leaf(instruction):
                key = instruction.name, instruction.is_standard_gate()
                if key not in self._definition_sizes:
                    self._definition_sizes[key] = self.count_gates(instruction.operation.definition, depth + 1)
                total += self._definition_sizes[key]
        return total

    def iter_instructions(
        self, circuit: QuantumCircuit, qubits: Sequence[Qubit] | None
    ) -> Iterator[CircuitInstruction]:
        """Yield the flattened instructions of `circuit`, on `qubits` in place of its own if given."""
        qubit_map = dict(zip(circuit.qubits, qubits, strict=True)) if qubits else None
        for original in circuit.data:
            instruction = original.replace(qubits=[qubit_map[q] for q in original.qubits]) if qubit_map else original
            if instruction.is_control_flow():
                blocks = [self._flatten_block(block) for block in instruction.operation.blocks]
                yield instruction.replace(operation=instruction.operation.replace_blocks(blocks))
            elif not self._is_leaf(instruction):
                yield from self.iter_instructions(instruction.operation.definition, instruction.qubits)
            elif not _IGNORED.fullmatch(instruction.name) and (instruction.name != "u" or any(instruction.params)):
                _check_leaf(instruction)
                yield instruction

    def _flatten_block(self, block: QuantumCircuit) -> QuantumCircuit:
        flat = block.copy_empty_like()
        for instruction in self.iter_instructions(block, None):
            flat._append(instruction)
        return flat


def _check_leaf(instruction: CircuitInstruction) -> None:
    if not (instruction.is_standard_gate() or instruction.name in ("measure", "reset", "break_loop", "continue_loop")):
        raise CompileError(f"the gate '{instruction.name}' has no body", "define it")
    # Aer would return counts for such a circuit without an error.
    if not all(isfinite(value) for value in instruction.params if isinstance(value, float)):
        raise CompileError("an angle is not a finite number", "give a number of radians")
