"""The peer: a square-activation network compiled with Qiskit alone. Usage: SPEC STEPS OUTPUT.

It is written as a careful user would: products are simplified as they are formed, the running sum is merged in
batches, and the cost layer is transpiled once with a symbolic angle, then repeated.
"""

import sys
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp
from ruamel.yaml import YAML


def read(path):
    spec = YAML(typ="safe").load(Path(path))
    return spec, np.loadtxt(Path(path).parent / spec["data"]["train"], delimiter=",", skiprows=1)


def build_hamiltonian(spec, rows):
    hidden, output = spec["layers"]
    bits = 1 if hidden["weights"] == "spin" else hidden["weights"]["bits"]
    inputs, units = rows.shape[1] - 1, hidden["units"]
    qubits = (inputs + 1) * units * bits

    def build_weight(index):
        terms = [("Z", [index * bits + place], -(2**place) / (2**bits - 1)) for place in range(bits)]
        return SparsePauliOp.from_sparse_list(terms, qubits)

    weights = [build_weight(index) for index in range((inputs + 1) * units)]
    one = SparsePauliOp("I" * qubits)
    pending = []
    for *x, y in rows.tolist():
        parts = [one * (output["bias"] - y)]
        for unit in range(units):
            z = SparsePauliOp.sum([weights[unit * inputs + k] * x[k] for k in range(inputs)])
            parts.append((z @ z).simplify() @ weights[units * inputs + unit])
        residual = SparsePauliOp.sum(parts).simplify()
        pending.append((residual @ residual).simplify())
        if len(pending) == 20:
            pending = [SparsePauliOp.sum(pending).simplify()]
    return SparsePauliOp.sum(pending).simplify() / len(rows)


def build_circuit(operator, steps):
    gamma = Parameter("gamma")
    layer = QuantumCircuit(operator.num_qubits)
    layer.append(PauliEvolutionGate(operator, gamma), layer.qubits)
    layer = transpile(layer, basis_gates=["h", "cx", "rx", "rz"], optimization_level=3, seed_transpiler=0)
    whole = QuantumCircuit(operator.num_qubits)
    whole.h(whole.qubits)
    for s in (np.arange(steps) + 0.5) / steps:
        whole.compose(layer.assign_parameters([s]), inplace=True)
        whole.rx(s - 1, whole.qubits)
    whole.measure_all()
    return whole


if __name__ == "__main__":
    qasm2.dump(build_circuit(build_hamiltonian(*read(sys.argv[1])), int(sys.argv[2])), sys.argv[3])
