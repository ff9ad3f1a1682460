"""Conversions to and from Qiskit's circuits and operators. Qiskit is imported on first use, as it loads slowly."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from hamcomp.passes.algebra import masks
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.errors import CompileError
from hamcomp.passes.expansion.reduce import TermAccumulator, merge
from hamcomp.passes.ir.circuit import Gates
from hamcomp.passes.ir.polynomial import Polynomial

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

_IMAGINARY_TOLERANCE = 1e-12  # relative to the largest coefficient


def to_quantum_circuit(
    blocks: Iterable[tuple[Gates, Any]], registers: Mapping[str, int], measured: Sequence[int] = ()
) -> QuantumCircuit:
    """Return `blocks`, each bound to its number or Qiskit parameter, as one circuit.

    `registers` maps the name of each quantum register to its size. Qubit `measured[k]` is measured into `c[k]`.
    """
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
    from qiskit.circuit import CircuitInstruction
    from qiskit.circuit.library import get_standard_gate_name_mapping

    circuit = QuantumCircuit(*(QuantumRegister(size, name) for name, size in registers.items() if size))
    standard_gates, qubits = get_standard_gate_name_mapping(), list(circuit.qubits)

    @cache
    def build_instruction(name: str, *operands: int) -> CircuitInstruction:
        return CircuitInstruction(standard_gates[name], [qubits[operand] for operand in operands])

    for gates, parameter in blocks:
        for kind, operands, angle, is_scaled in gates.iter_gates():
            instruction = build_instruction(kind.qasm_name, *operands)
            if kind.parameter_count:
                # `replace(params=…)` would leave the old angle in the cached operation, which Aer reads.
                operation = standard_gates[kind.qasm_name].base_class(angle * parameter if is_scaled else angle)
                instruction = instruction.replace(operation=operation)
            circuit._append(instruction)  # Qiskit's documented fast path, which skips argument checks.
    if len(measured):
        circuit.add_register(ClassicalRegister(len(measured), "c"))
        circuit.measure(list(measured), range(len(measured)))
    return circuit


def to_sparse_pauli_op(z_polynomial: Polynomial) -> SparsePauliOp:
    """Return `z_polynomial` as a diagonal operator, with the constant first."""
    from qiskit.quantum_info import PauliList, SparsePauliOp

    rows, coefficients = z_polynomial.with_constant()
    z = masks.unpack(rows, z_polynomial.qubits).view(np.bool_)
    return SparsePauliOp(PauliList.from_symplectic(z, np.zeros_like(z)), coefficients.to_floats())


def from_sparse_pauli_op(operator: SparsePauliOp) -> Polynomial:
    """Return the Z polynomial of `operator`, which must be diagonal and Hermitian up to rounding error."""
    try:
        coefficients = operator.coeffs.astype(np.complex128)
    except TypeError, RuntimeError:
        raise CompileError("the operator has unbound parameters", "call its assign_parameters()") from None
    if not np.isfinite(coefficients).all():
        raise CompileError("the operator has an infinite or NaN coefficient", "use finite real numbers")
    tolerance = _IMAGINARY_TOLERANCE * np.abs(coefficients).max()
    is_diagonal = ~operator.paulis.x.any(axis=1)
    if coefficients.imag.any() or not is_diagonal.all():
        # Operator algebra leaves repeated Paulis whose imaginary or off-diagonal parts cancel.
        merged = type(operator)(operator.paulis, coefficients).simplify(atol=0, rtol=0)
        if (np.abs(merged.coeffs[merged.paulis.x.any(axis=1)]) > tolerance).any():
            raise CompileError("the operator is not diagonal", "use only the Paulis I and Z")
        if (imaginary := np.abs(merged.coeffs.imag).max()) > tolerance:
            message = f"the operator's coefficients are not all real: one has an imaginary part of {imaginary:.3g}"
            raise CompileError(message, "make the operator Hermitian")
    total = TermAccumulator(operator.num_qubits, Basis.Z)
    rows = masks.pack(operator.paulis.z.astype(np.uint8))
    total.add(*merge(rows, Exact.from_decimals(np.where(is_diagonal, coefficients.real, 0))))
    return total.to_polynomial()
