"""The emitted text, as other programs read it."""

import re

import numpy as np
import openqasm3
import pytest
from hypothesis import given, settings
from qiskit import qasm2, qasm3
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector

import hamcomp
from hamcomp.passes.codegen.qasm import emit_qasm, select_syntax
from hamcomp.passes.expansion.pauli import tabulate_polynomial
from hamcomp.passes.ir.circuit import Circuit, Gates
from hamcomp.passes.ir.gate_table import Kind
from hamcomp.passes.ir.layout import Layout
from tests.support.paths import WORKLOADS
from tests.support.reference import compute_reference_state, tabulate_reference_loss
from tests.support.strategies import draw_small_specs

SPEC = {
    "data": {"X": [[1, 0.5], [-2, 1e-5]], "y": [1, 0]},
    "layers": [{"units": 1, "weights": "spin", "bias": "binary", "activation": "square"}],
    "loss": "mse",
    "anneal": {"gammas": [1e-5, 0.4], "betas": [1e-7, 0.3]},
}


def compute_final_state(circuit):
    circuit.remove_final_measurements()
    return Statevector(circuit.decompose(["cost"])).data


def reverse_qubit_order(state):
    return state.reshape([2] * (len(state).bit_length() - 1)).T.ravel()


def simulate_in_pytket(text):
    from pytket import Circuit, OpType
    from pytket.qasm import circuit_from_qasm_str

    loaded = circuit_from_qasm_str(text)
    circuit = Circuit(loaded.n_qubits)
    for command in loaded:
        if command.op.type != OpType.Measure:
            circuit.add_gate(command.op, [qubit.index[0] for qubit in command.qubits])
    return reverse_qubit_order(circuit.get_statevector())


def simulate_in_cirq(text):
    from cirq.contrib.qasm_import import circuit_from_qasm

    return reverse_qubit_order(circuit_from_qasm(text).final_state_vector(ignore_terminal_measurements=True))


READERS = {
    "qiskit 2": (2, lambda text: compute_final_state(qasm2.loads(text, strict=True))),
    "pytket": (2, simulate_in_pytket),
    "cirq": (2, simulate_in_cirq),
    "qiskit 3": (3, lambda text: openqasm3.parse(text) and compute_final_state(qasm3.loads(text))),
}


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gets_the_defined_state(reader, compact):
    version, read = READERS[reader]
    expected = compute_reference_state(tabulate_reference_loss(SPEC), **SPEC["anneal"])
    assert abs(np.vdot(expected, read(hamcomp.compile(SPEC).qasm(version, compact=compact)))) == pytest.approx(
        1, abs=1e-12
    )


@pytest.mark.parametrize("weight_count", [32, 33, 330])
def test_pytket_loads_any_number_of_weights_with_the_bits_in_order(weight_count):
    from pytket.qasm import circuit_from_qasm_str

    data = {"X": [[1] * weight_count], "y": [1]}
    spec = {"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "linear"}
    text = hamcomp.compile(spec, anneal={"steps": 1, "time": 1}).qasm()
    in_pytket = circuit_from_qasm_str(text)
    assert [in_pytket.qubit_to_bit_map[qubit] for qubit in in_pytket.qubits] == in_pytket.bits
    in_qiskit = qasm2.loads(text, strict=True)
    measured = [(gate.qubits[0], gate.clbits[0]) for gate in in_qiskit.data if gate.name == "measure"]
    assert measured == list(zip(in_qiskit.qubits, in_qiskit.clbits, strict=True))
    assert ("measure w -> c;" in text) == (weight_count <= 32)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(("version", "load"), [(2, qasm2.loads), (3, qasm3.loads)])
def test_a_layout_measures_each_weight_from_its_final_qubit(version, load, compact):
    layer = Gates.build(4, [Kind.CX, Kind.RZ], [3, 3], controls=[1, -1], angles=[0, 0.5], scaled=[False, True])
    circuit = Circuit(2, 0, ((layer, 0.2),), Layout(4, initial=(1, 3), final=(3, 1)))
    loaded = load("".join(emit_qasm(circuit, select_syntax(version, "standard", compact), compact=compact)))
    gates = [
        (gate.name, [loaded.find_bit(bit).index for bit in (*gate.qubits, *gate.clbits)])
        for gate in loaded.decompose(["cost"]).data
    ]
    assert sorted(gates) == [("cx", [1, 3]), ("measure", [1, 1]), ("measure", [3, 0]), ("rz", [3])]


def test_dialects_differ_from_the_standard_text_only_where_their_readers_need():
    program = hamcomp.compile(SPEC)
    bare = program.qasm(3).replace('include "stdgates.inc";\n', "")
    assert program.qasm(dialect="pennylane") == bare
    assert program.qasm(dialect="braket") == bare.replace("\ncx ", "\ncnot ")
    with pytest.raises(hamcomp.CompileError, match="no OpenQASM 2"):
        program.qasm(2, dialect="braket")


@settings(max_examples=8)
@given(draw_small_specs(max_qubits=5))
def test_the_file_has_the_reported_counts_and_the_defined_state(spec):
    program = hamcomp.compile(spec, ancillas=0, anneal={"steps": 2, "shape": "linear"})
    circuit, counts = program.to_qiskit(), program.resources.circuit
    operations = circuit.count_ops()
    assert counts.cx == operations.get("cx", 0)
    assert counts.rotations == sum(operations.get(name, 0) for name in ("rx", "ry", "rz"))
    assert counts.depth == circuit.depth(lambda instruction: instruction.name == "cx")
    expected = compute_reference_state(tabulate_reference_loss(spec), program.schedule.gammas, program.schedule.betas)
    assert abs(np.vdot(expected, compute_final_state(circuit))) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "probability"),
    [
        ("circle", 0.835320),
        ("band", 0.762780),
        ("pixels", 0.209002),
        ("square-2-2-1-2bit", 0.073395),
        ("perceptron-11", 0.542775),
    ],
)
def test_the_emitted_text_finds_the_best_weights_as_often_as_it_should(name, probability):
    program = hamcomp.compile(WORKLOADS / f"{name}.yaml", ancillas=0, anneal={"steps": 10, "time": 10})
    assert hamcomp.run(program, backend="aer").p_optimum == pytest.approx(probability, abs=1e-6)


def test_a_name_cannot_break_out_of_a_comment(tmp_path):
    path = tmp_path / "a\nx w[0];\u2028.yaml"
    path.write_text("variables: {é: spin}\nminimize: é")
    assert "x" not in hamcomp.compile(path).to_qiskit().count_ops()


def test_a_tolerance_gives_a_true_bound():
    problem = hamcomp.load(WORKLOADS / "square-2-2-1-2bit.yaml")
    program = hamcomp.compile(problem, tolerance=0.05)
    exact, truncated = (
        tabulate_polynomial(terms, list(range(12))).to_floats()
        for terms in (hamcomp.expand(problem).z, program.pipeline.truncation[0])
    )
    assert 0 < np.abs(exact - truncated).max() <= program.cost_layer.error_bound * (1 + 1e-12) <= 0.05
    assert len(re.findall("^rz", program.qasm(compact=True), re.MULTILINE)) == len(program.pipeline.truncation[0]) < 254


def test_a_diagonal_operator_is_synthesised_and_annealed():
    operator = SparsePauliOp(["IZZ", "ZZI", "ZZZ", "III", "IZZ", "IIZ"], [0.5, -1, 0.25, 2, 0.1, 0.3])
    energies = np.diag(operator.to_matrix()).real
    layer = hamcomp.synthesize(operator).to_qiskit().assign_parameters([0.7])
    assert Operator(layer).equiv(np.diag(np.exp(-0.7j * energies)))
    assert hamcomp.run(operator).loss == pytest.approx(energies.min())
    with pytest.raises(hamcomp.CompileError, match="not diagonal"):
        hamcomp.synthesize(SparsePauliOp("XZ"))
