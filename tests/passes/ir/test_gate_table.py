"""Each row of the gate table agrees with Qiskit's gate of the same name."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Operator

from hamcomp.passes.codegen.qasm import emit_qasm, select_syntax
from hamcomp.passes.ir.circuit import Circuit, Gates
from hamcomp.passes.ir.gate_table import Kind


def load_in_qiskit(gates):
    text = "".join(emit_qasm(Circuit(gates.qubits, 0, ((gates, 1.0),)), select_syntax(2, "standard", False)))
    return qasm2.loads(text, strict=True).remove_final_measurements(inplace=False)


def build_gates(qubits, kinds, operands, angle):
    first_controls, controls, targets = np.array([[-1, -1, *wires][-3:] for wires in operands]).T
    angles = [angle * kind.parameter_count for kind in kinds]
    return Gates.build(qubits, kinds, targets, controls=controls, first_controls=first_controls, angles=angles)


@pytest.mark.parametrize("kind", Kind)
def test_the_emitted_gate_has_the_matrix_and_inverse_of_its_row(kind):
    gates = build_gates(kind.qubit_count, [kind], [range(kind.qubit_count)], 0.7)
    expected = np.eye(2**kind.qubit_count, dtype=complex)
    controls_set = [len(expected) // 2 - 1, len(expected) - 1]
    expected[np.ix_(controls_set, controls_set)] = kind.compute_target_matrix(0.7)
    assert np.allclose(Operator(load_in_qiskit(gates)).data, expected)
    assert np.allclose(Operator(load_in_qiskit(gates.invert())).data, expected.conj().T)


def test_a_random_block_has_the_operands_and_cx_depth_that_qiskit_reads():
    random = np.random.default_rng(0)
    kinds = [Kind(code) for code in random.integers(len(Kind), size=300)]
    gates = build_gates(6, kinds, [random.permutation(6)[: kind.qubit_count] for kind in kinds], 0.7)
    gates = gates.relabel([3, 0, 5, 1, 2, 4])
    expected = QuantumCircuit(6)
    for kind, operands, angle, _ in gates.iter_gates():
        getattr(expected, kind.qasm_name)(*[angle] * kind.parameter_count, *operands)
    assert Operator(load_in_qiskit(gates)) == Operator(expected)
    assert gates.resources.depth == expected.depth(lambda instruction: instruction.name == "cx")
