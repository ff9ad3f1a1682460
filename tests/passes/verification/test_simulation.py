"""The basis-state simulation, the swap removal and the parity trace, against Qiskit's dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator

from hamcomp.passes.algebra.masks import unpack_indices
from hamcomp.passes.ir.gate_table import Kind
from hamcomp.passes.verification import simulate
from hamcomp.passes.verification.comparison import is_equivalent
from hamcomp.passes.verification.entangled import MAX_CLUSTER_QUBITS
from hamcomp.passes.verification.listing import Listing, Undecided
from hamcomp.passes.verification.parities import trace_backward
from hamcomp.passes.verification.precision import Precision
from hamcomp.passes.verification.swaps import remove_swaps


def build_listing(rows):
    operands = [[-1] * (3 - len(qubits)) + list(qubits) for _, qubits, _ in rows]
    return Listing.build([row[0] for row in rows], operands, [row[2] for row in rows])


@st.composite
def draw_gates(draw, kinds=tuple(Kind), max_size=10, qubit_count=4):
    rows = []
    for kind in draw(st.lists(st.sampled_from([*kinds, Kind.CX]), max_size=max_size)):
        angle = draw(st.sampled_from([np.pi, np.pi / 2, -np.pi / 4, 0.3])) * kind.parameter_count
        rows.append((kind, draw(st.permutations(range(qubit_count)))[: kind.qubit_count], angle))
    return rows


def invert_rows(rows):
    return [(kind.inverse, qubits, -angle) for kind, qubits, angle in rows[::-1]]


def compute_unitary(gates, gamma=1.0):
    circuit = QuantumCircuit(gates.wires)
    for kind, qubits, angle, is_scaled in gates.iter_gates():
        getattr(circuit, kind.qasm_name)(*[angle * (gamma if is_scaled else 1)] * kind.parameter_count, *qubits)
    return Operator(circuit).data


@given(draw_gates(), draw_gates(max_size=3), draw_gates([Kind.RZ], 2))
def test_phases_and_restored_rows_are_those_of_the_unitary(outer, inner, diagonal):
    for rows in (outer + inner + invert_rows(outer), diagonal + outer + invert_rows(outer) + diagonal):
        layer = build_listing(rows).to_gates(4)
        layer = replace(layer, scaled=(layer.kinds == Kind.RZ) & (np.abs(layer.angles) == 0.3))
        result = simulate(layer, unpack_indices(np.arange(4), 2), 0.7)
        expected = np.diag(compute_unitary(layer, 0.7))[:4]
        assert result.restored.tolist() == (np.abs(expected) > 1 - 1e-12).tolist()
        assert np.allclose(np.exp(1j * result.phases)[result.restored], expected[result.restored], atol=1e-12)


@given(draw_gates([Kind.RZ]))
def test_traced_parities_give_the_phases_of_the_unitary(rows):
    layer, identity = build_listing(rows), (1 << np.arange(4, dtype=np.uint64))[:, None]
    parities, initial = trace_backward(layer, identity)
    signs = 1.0 - 2 * (np.bitwise_count(np.arange(16, dtype=np.uint64) & parities) & 1)
    unitary = compute_unitary(layer.to_gates(4))
    assert np.allclose(unitary.sum(axis=1), np.exp(-0.5j * layer.angles[layer.kinds == Kind.RZ] @ signs))
    assert np.array_equal(initial, identity) == np.allclose(np.abs(unitary), np.eye(16))


@given(draw_gates([Kind.CX, Kind.CX, Kind.CX, Kind.RY], 16, 3))
def test_removing_swaps_only_permutes_the_qubits(rows):
    gates = build_listing(rows).to_gates(3)
    reduced, labels = remove_swaps(gates)
    states = unpack_indices(np.arange(8), 3)[:, labels] @ [1, 2, 4]
    assert np.allclose(compute_unitary(gates)[states], compute_unitary(reduced))


@given(draw_gates(max_size=5, qubit_count=3), st.randoms())
def test_an_accepted_order_has_the_same_unitary(rows, random):
    first, second = build_listing(rows), build_listing(random.sample(rows, len(rows)))
    if is_equivalent(first, second, Precision()):
        assert np.allclose(compute_unitary(first.to_gates(3)), compute_unitary(second.to_gates(3)))


def test_many_ancillas_may_be_entangled_a_few_at_a_time():
    bits = unpack_indices(np.arange(2), 1)
    rows = [gate for qubit in range(1, 61, 2) for gate in [(Kind.H, [qubit], 0), (Kind.CX, [qubit, qubit + 1], 0)]]
    assert simulate(build_listing(rows + rows[::-1]).to_gates(61), bits).restored.all()
    chain = [(Kind.H, [1], 0), *((Kind.CX, [qubit, qubit + 1], 0) for qubit in range(1, MAX_CLUSTER_QUBITS + 1))]
    with pytest.raises(Undecided):
        simulate(build_listing(chain).to_gates(61), bits)
