"""Functions to minimise, and the matrix method."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from scipy.linalg import expm

import hamcomp
from hamcomp.passes.expansion.pauli import tabulate_polynomial
from tests.support.paths import ROOT

COSINE = "1 + cos(4*pi*w)"
QUARTIC = "8*(18*w**4 - 35*w**3 + 22*w**2 - 5*w + 0.372573)"


def make_particle_spec(potential, mass, bits=5, ends=(0, 1), **more):
    return {
        "variables": {"w": {"bits": bits, "range": ends}},
        "minimize": potential,
        "method": "matrix",
        "mass": mass,
        **more,
    }


def simulate_in_aer(program):
    circuit = program.to_qiskit()
    circuit.remove_final_measurements()
    circuit.save_statevector()
    return AerSimulator().run(circuit).result().get_statevector().data


def test_the_quartic_in_bits():
    problem = hamcomp.load(ROOT / "examples" / "quartic.yaml")
    assert hamcomp.expand(problem).z_terms == 98
    result = hamcomp.run(problem, backend="aer", shots=4000)
    assert (result.weights, result.loss) == ({"w": 0.8125}, pytest.approx(-0.09516992, abs=1e-8))
    assert abs(np.abs(simulate_in_aer(hamcomp.compile(problem))).argmax() - 104) <= 2


def test_several_variables_keep_their_names_and_order():
    variables = {"y": {"bits": 2, "range": [-1, 2]}, "Y": "spin", "a": "binary"}
    spec = {"variables": variables, "minimize": ["y^2*Y - 3*(a*y + abs(y - 1))", "exp(a*Y) + 2"]}
    values = [
        y * y * s - 3 * (a * y + abs(y - 1)) + math.exp(a * s) + 2
        for a, s, y in itertools.product([0, 1], [-1, 1], range(-1, 3))
    ]
    assert tabulate_polynomial(hamcomp.expand(spec).z, [0, 1, 2, 3]).to_floats() == pytest.approx(values)
    assert hamcomp.run(spec).weights == {"y": 2, "Y": -1, "a": 1}


def test_a_wide_binary_problem_is_expanded_summand_by_summand():
    terms = [f"s{k}*s{k + 1}*s{k + 2} + cos(s{k} + s{k + 1})" for k in range(98)]
    hamiltonian = hamcomp.expand({"variables": {f"s{k}": "spin" for k in range(100)}, "minimize": terms})
    assert (hamiltonian.qubits, hamiltonian.z_terms, hamiltonian.degree) == (100, 196, 3)


@pytest.mark.parametrize(
    ("potential", "mass", "levels", "peak"),
    [
        (COSINE, 10, [0.937112, 2.458585], None),
        (COSINE, 100, [0.566340, 0.581036], 2.884),
        (f"{COSINE} + 0.02*w", 100, [0.574806, 0.592566], None),
        (QUARTIC, 200, [-0.380375, 0.325923], 6.862),
    ],
)
def test_levels_and_peaks_of_the_cut_fourier_matrix(potential, mass, levels, peak):
    report = hamcomp.spectrum(make_particle_spec(potential, mass)).to_json()
    assert report["s"][-1] == 1 and report["levels"][-1][:2] == pytest.approx(levels, abs=1e-6)
    assert peak is None or report["peak_density"] == pytest.approx(peak, abs=1e-3)


def test_the_peak_grows_as_the_fourth_root_of_the_mass():
    peaks = [hamcomp.spectrum(make_particle_spec(COSINE, mass)).peak_density for mass in (400, 1600)]
    assert peaks == pytest.approx([4.329, 6.228], abs=1e-3)
    assert math.log(peaks[1] / peaks[0], 4) == pytest.approx(0.25, abs=0.02)


def test_pauli_terms_agree_with_qiskit_s_decomposition():
    spec = make_particle_spec(QUARTIC, 200, bits=3)
    operator = SparsePauliOp.from_operator(hamcomp.compile(spec).ring.build_fourier_matrix(), atol=1e-9, rtol=1e-9)
    assert hamcomp.analyze(spec).to_json()["pauli_terms"] == len(operator) - 1


def test_the_circuit_converges_to_the_grid_hamiltonian_s_evolution():
    w, n = np.arange(16) / 8 - 1, np.arange(-8, 8)
    waves = np.exp(1j * np.pi * np.outer(w, n)) / 4
    hamiltonian = waves * (np.pi * n) ** 2 / (2 * 20) @ waves.conj().T + np.diag(w**2 + w / 3)
    start = np.exp(-(((w - 0.25 + 1) % 2 - 1) ** 2) / (4 * 0.2**2))
    exact = expm(-2j * hamiltonian) @ start / np.linalg.norm(start)
    errors = []
    for steps in (16, 32, 64):
        spec = make_particle_spec(
            "w**2 + w/3", 20, 4, [-1, 1], evolve={"start": 0.25, "width": 0.2, "time": 2, "steps": steps}
        )
        state = simulate_in_aer(hamcomp.compile(spec))
        errors.append(np.abs(np.abs(state) ** 2 - np.abs(exact) ** 2).sum())
    assert errors[0] > 3.5 * errors[1] > 3.5**2 * errors[2] and abs(np.vdot(exact, state)) > 0.9999


def test_the_default_packet_is_the_well_s_harmonic_ground_state():
    program = hamcomp.compile(
        make_particle_spec("50*w**2", 4, 6, [-1, 1], evolve={"start": 0, "time": 0.3, "steps": 30})
    )
    w = np.arange(64) / 32 - 1
    assert np.abs(simulate_in_aer(program)) ** 2 @ w**2 == pytest.approx(1 / (2 * 4 * 5), rel=1e-3)


@pytest.mark.parametrize("potential", ["abs(w - 0.123)", "w**4", "w"])
def test_a_minimum_that_is_not_quadratic_needs_a_width(potential):
    with pytest.raises(hamcomp.CompileError, match="add 'width'"):
        hamcomp.compile(make_particle_spec(potential, 1, 4, [-1, 1], evolve={"start": 0.5, "time": 1}))


def test_a_time_with_no_steps_gets_enough_of_them():
    def measure_oscillation(**steps):
        spec = make_particle_spec("w**2/2", 1, 6, [-6, 6], evolve={"start": 2, "time": 30 * math.pi + 1, **steps})
        result = hamcomp.run(spec, backend="fast", shots=10**6)
        return result, sum(o["weights"]["w"] * o["probability"] for o in result.to_json()["outcomes"])

    (chosen, mean), (short, short_mean) = measure_oscillation(), measure_oscillation(steps=200)
    assert mean == pytest.approx(2 * math.cos(1), abs=0.03) and abs(short_mean - mean) > 0.5
    assert chosen.steps > 200 and "too long" in str(short) and "too long" not in str(chosen)


def test_the_least_gap_is_found_between_the_points():
    coarse, fine = (hamcomp.spectrum(make_particle_spec(QUARTIC, 200), points=points) for points in (3, 201))
    assert coarse.min_gap == pytest.approx(fine.gaps.min(), rel=1e-3) and coarse.min_gap < 0.9 * coarse.gaps.min()
    assert hamcomp.spectrum(make_particle_spec("2", 1), points=2).min_gap is None


def test_the_gap_skips_levels_that_the_potential_does_not_reach():
    found = hamcomp.spectrum(make_particle_spec("cos(40*pi*w)", 1000, 6), points=2)
    assert found.gaps[0] == pytest.approx(2 * math.pi**2 * 20**2 / 1000)


def test_a_matrix_too_large_to_count_is_analysed_in_little_memory():
    tracemalloc.start()
    report, peak = hamcomp.analyze(make_particle_spec("w", 1, 13)).to_json(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report["pauli_terms"] is None and peak < 2**27


def test_the_kinetic_layer_trades_cx_for_depth_when_asked():
    fewest, shallowest = (
        hamcomp.compile(make_particle_spec("2", 1), optimize=goal).parts["step"] for goal in ("cx", "depth")
    )
    assert fewest.cx <= shallowest.cx and shallowest.depth < fewest.depth


def test_back_ends_agree_and_a_step_is_short(cli):
    spec = make_particle_spec(QUARTIC, 200, anneal={"steps": 60, "time": 30})
    assert hamcomp.compile(spec).to_json()["step"]["cx"] <= 84
    aer, fast, exact = (hamcomp.run(spec, backend=backend) for backend in ("aer", "fast", "exact"))
    assert aer.p_optimum == pytest.approx(fast.p_optimum, abs=1e-9)
    assert exact.p_optimum == pytest.approx(fast.p_optimum, abs=0.01)
    assert fast.weights == {"w": 0.8125}


def test_verify_checks_the_matrix_method_s_file(cli):
    spec = make_particle_spec(COSINE, 10, 3, evolve={"start": 0.25, "time": 1, "steps": 3})
    text = hamcomp.compile(spec).qasm()
    head, tail = text.rsplit("\ncx ", 1)
    for content, is_right in ((text, True), (head + "\n" + tail.partition("\n")[2], False)):
        with open("f.qasm", "w") as file:
            file.write(content)
        assert hamcomp.verify(spec, "f.qasm").ok == is_right


@pytest.mark.parametrize(
    "command", [["tune"], ["compare"], ["scale", "--vary", "bits=2:3"], ["export", "--to", "pauli", "-o", "p.json"]]
)
def test_commands_that_need_a_diagonal_loss_say_so(cli, command):
    outcome = cli(command[0], "examples/cosine.yaml", *command[1:])
    assert outcome.status == 2 and "does not apply to the matrix method" in outcome.err
