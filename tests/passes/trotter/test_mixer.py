import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from scipy.linalg import expm

import hamcomp

LEVELS = 8
# One variable from 0 to 7, and one spin.
FUNCTION = {"variables": {"x": {"bits": 3, "range": [0, 7]}, "s": "binary"}, "minimize": "(x - 5)**2/9 + s*(x - 3)/4"}
GRAY_SEQUENCE = [0b000, 0b001, 0b011, 0b010, 0b110, 0b111, 0b101, 0b100]
NETWORK = {
    "data": {"X": [[1, 0, 1, 1, 1], [1, 1, 0, 1, 1]], "y": [1, -1]},
    "layers": [{"units": 1, "weights": {"bits": 2, "range": [-3, 3]}, "activation": "sign"}],
    "loss": "errors",
}


def compute_probabilities(program):
    state = Statevector(program.to_qiskit().remove_final_measurements(inplace=False))
    return state.probabilities(range(program.problem.qubits))


@pytest.mark.parametrize("mixer", ["binary", "gray"])
def test_the_circuit_matches_matrix_exponentials(mixer):
    gammas, betas = [0.4, 0.9, 1.3], [[0.9, 0.5, 0.2, 0.7], 0.4, [0.1, 0.0, -0.3, 0.2]]
    values = GRAY_SEQUENCE if mixer == "gray" else range(LEVELS)
    codes = np.array([code + LEVELS * s for s in (0, 1) for code in values])
    losses = np.array([(x - 5) ** 2 / 9 + s * (x - 3) / 4 for s in (0, 1) for x in range(LEVELS)])
    state = np.full(16, 0.25, complex)
    for gamma, beta in zip(gammas, betas, strict=True):
        generator = sum(b * (codes[:, None] ^ codes == 1 << k) for k, b in enumerate(np.broadcast_to(beta, 4)))
        state = expm(0.5j * generator) @ (np.exp(-1j * gamma * losses) * state)
    program = hamcomp.compile(FUNCTION, anneal={"gammas": gammas, "betas": betas, "mixer": mixer})
    assert np.allclose(compute_probabilities(program), np.abs(state) ** 2, atol=1e-12)
    assert program.to_json()["betas"] == betas and program.to_json()["mixer"] == mixer


@pytest.mark.parametrize(("spec", "route"), [(FUNCTION, "expansion"), (NETWORK, "arithmetic")])
@pytest.mark.parametrize("compact", [False, True])
def test_the_default_circuit_is_verified_and_agrees_between_back_ends(tmp_path, spec, route, compact):
    program = hamcomp.compile(spec, anneal={"steps": 3})
    program.write(tmp_path / "c.qasm", compact=compact)
    assert program.to_json()["route"] == route and program.schedule.mixer == "gray"
    assert hamcomp.verify(spec | {"anneal": {"steps": 3}}, tmp_path / "c.qasm").ok
    in_aer, in_fast = (hamcomp.run(program, backend=name, shots=1).p_optimum for name in ("aer", "fast"))
    assert in_aer == pytest.approx(in_fast, abs=1e-9)


def test_the_reported_angles_reproduce_the_default_circuit():
    program = hamcomp.compile(FUNCTION)
    assert hamcomp.compile(FUNCTION, anneal=program.schedule.to_json()).qasm() == program.qasm()


def test_a_parity_network_converts_from_gray_code_only_once():
    spec = {"variables": {name: {"bits": 4, "range": [0, 1]} for name in "xy"}, "minimize": "(x + 2*y - 1)**2"}
    gray, binary = (hamcomp.compile(spec, anneal={"mixer": mixer}).resources for mixer in ("gray", "binary"))
    assert gray.cost_layer == binary.cost_layer and gray.circuit.cx <= binary.circuit.cx + 2 * 3
