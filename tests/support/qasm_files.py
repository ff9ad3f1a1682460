"""Small specs, and the OpenQASM text that other tools save after loading a file."""

from functools import cache

import numpy as np
from qiskit import qasm2, qasm3, transpile


def make_perceptron_spec(weight_count, sample_count=4, **anneal):
    generator = np.random.default_rng(weight_count)
    inputs, labels = generator.choice([-1, 1], (sample_count, weight_count)), generator.choice([-1, 1], sample_count)
    layers = [{"units": 1, "weights": "spin", "activation": "sign"}]
    anneal = anneal or {"steps": 2, "time": 3}
    return {"data": {"X": inputs, "y": labels}, "layers": layers, "loss": "errors", "anneal": anneal}


def save_with_cirq(text, **options):
    from cirq.contrib.qasm_import import circuit_from_qasm

    return circuit_from_qasm(text).to_qasm(**options)


def save_with_pytket(text):
    from pytket.qasm import circuit_from_qasm_str, circuit_to_qasm_str

    return circuit_to_qasm_str(circuit_from_qasm_str(text))


@cache
def build_device():
    from qiskit.providers.fake_provider import GenericBackendV2
    from qiskit.transpiler import CouplingMap

    coupling_map = CouplingMap.from_heavy_hex(7)
    basis = ["rz", "sx", "x", "ecr", "id"]
    return GenericBackendV2(coupling_map.size(), basis, coupling_map=coupling_map, seed=0, noise_info=False)


def transpile_for_device(text):
    return transpile(qasm2.loads(text), build_device(), optimization_level=1, seed_transpiler=0)


SAVERS = {
    "qiskit": lambda text: qasm2.dumps(qasm2.loads(text)),
    "qiskit-3": lambda text: qasm3.dumps(qasm2.loads(text)),
    "qiskit-dag": lambda text: qasm2.dumps(transpile(qasm2.loads(text), optimization_level=0)),
    "pytket": save_with_pytket,
    "cirq": save_with_cirq,
    "cirq-3": lambda text: save_with_cirq(text, version="3.0"),
    "cirq-7-digits": lambda text: save_with_cirq(text, precision=7),
    "cirq-pytket": lambda text: save_with_pytket(save_with_cirq(text)),
}
DEVICE_SAVERS = {
    "device": lambda text: qasm2.dumps(transpile_for_device(text)),
    "device-3": lambda text: qasm3.dumps(transpile_for_device(text)),
}
