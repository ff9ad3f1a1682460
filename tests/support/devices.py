"""Problems, maps and independent checks for the tests of routed circuits."""

import numpy as np
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.quantum_info import Statevector

from hamcomp.passes.synthesis.routing import router, search


def shorten_search(monkeypatch):
    """Cut the budgets, for tests of meaning and not of gate counts."""
    monkeypatch.setattr(search, "_BASE_WORK", 10**8)
    monkeypatch.setattr(router, "_SWAP_BUDGET", 5000)


def build_network(input_count, *layers, loss="mse", values=None, sample_count=12, seed=0):
    """Return a spec with spin weights by default, on normal inputs or on inputs drawn from `values`."""
    generator, shape = np.random.default_rng(seed), (sample_count, input_count)
    inputs = generator.normal(size=shape).round(2) if values is None else generator.choice(values, shape)
    layers = [{"units": 1, "weights": "spin"} | layer for layer in layers]
    return {"data": {"X": inputs, "y": np.resize([1, -1], sample_count)}, "layers": layers, "loss": loss}


def list_coupled_pairs(circuit):
    """Return the set of (control, target) pairs of the Qiskit `circuit`."""
    gates = (gate for gate in circuit.data if len(gate.qubits) > 1)
    return {tuple(circuit.find_bit(qubit).index for qubit in gate.qubits) for gate in gates}


def assert_on_map(circuit, edges):
    assert {frozenset(pair) for pair in list_coupled_pairs(circuit)} <= {frozenset(edge) for edge in edges}


def compute_distribution(circuit):
    """Return the probability of each value of the classical register, by Qiskit's own simulation."""
    measured = {gate.clbits[0]: gate.qubits[0] for gate in circuit.data if gate.name == "measure"}
    dag = circuit_to_dag(circuit)
    dag.remove_qubits(*(wire for wire in dag.idle_wires() if wire in dag.qubits))
    dag.remove_all_ops_named("measure")
    active = dag_to_circuit(dag)
    return Statevector(active).probabilities([active.find_bit(measured[bit]).index for bit in circuit.clbits])
