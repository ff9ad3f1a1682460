"""Faults that other tools in this field have shipped. Those of simulators, synthesis and exports are tested there."""

import re
from pathlib import Path

import numpy as np
import pytest

import hamcomp
from tests.support.paths import ROOT

LINEAR = [{"units": 1, "weights": "binary"}]
TWO_LAYERS = [{"units": 1, "weights": "spin"}, {"units": 1, "weights": "spin"}]


def build_spec(x, y, layers=LINEAR, loss="mse", **other_keys):
    return {"data": {"X": x, "y": y}, "layers": layers, "loss": loss, **other_keys}


def format_hamiltonian(problem):
    return str(hamcomp.expand(problem).z)


def test_bits_are_read_from_the_right_end():
    result = hamcomp.run(build_spec(np.eye(3), [1, 0, 0]), backend="aer")
    assert (result.bits, list(result.weights.values()), result.loss) == ([1, 0, 0], [1, 0, 0], 0)
    assert hamcomp.decode(result.problem, {"001": 5}).bits == [1, 0, 0]
    assert hamcomp.decode(result.problem, {"100": 5}, bit_order="cirq").bits == [1, 0, 0]


def test_names_are_not_sorted_as_text():
    result = hamcomp.run(build_spec(np.eye(12), np.eye(12)[2]), backend="aer")
    assert result.bits == [0, 0, 1] + [0] * 9
    assert list(result.weights)[2] == "w1[0,2]"


def test_an_idle_qubit_is_kept_and_reported():
    problem = build_spec([[1, 0, 0], [0, 0, 1]], [0, 1])
    report = hamcomp.analyze(problem).to_json()
    assert (report["qubits"], report["idle"]) == (3, ["w1[0,1]"])
    assert hamcomp.run(problem, backend="aer").bits[::2] == [0, 1]


def test_a_weight_that_vanishes_on_squaring_is_still_listed():
    problem = build_spec([[1, 1]], [0], TWO_LAYERS)
    assert format_hamiltonian(problem) == "2 + 2·Z0·Z1"
    assert "w2[0,0]" in hamcomp.run(problem, backend="aer").weights


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_loss_s_units_change_nothing(scale):
    plain, scaled = (hamcomp.compile(build_spec(np.eye(3) * k, [k, 0, 0])) for k in (1, scale))
    assert hamcomp.expand(scaled.problem).z_terms == 3
    angle = re.compile(r"r[xz]\((.*)\)")
    assert angle.sub("", plain.qasm()) == angle.sub("", scaled.qasm())
    assert np.array(angle.findall(scaled.qasm()), float) == pytest.approx(np.array(angle.findall(plain.qasm()), float))
    assert hamcomp.run(scaled, backend="aer").bits == [1, 0, 0]


def test_very_unequal_terms_are_both_kept():
    problem = build_spec([[1e6, 0], [0, 1e-6]], [1e6, 1e-6])
    assert hamcomp.expand(problem).z_terms == 2
    result = hamcomp.run(problem, backend="aer")
    assert (result.bits, result.loss, result.p_random) == ([1, 1], 0, 0.25)


def test_cancelled_terms_are_gone():
    assert format_hamiltonian(build_spec([[1, 1], [1, 1]], [2, -2], TWO_LAYERS)) == "6 + 2·Z0·Z1"


def test_the_constant_is_kept():
    assert format_hamiltonian(build_spec([[1]], [3])) == "6.5 + 2.5·Z0"
    assert hamcomp.run(build_spec([[1]], [3]), backend="aer").loss == 4


def test_angles_have_no_stray_factor_of_two():
    text = hamcomp.compile(build_spec([[1]], [1], anneal={"gammas": [0.3], "betas": [0.3]})).qasm()
    assert "h w[0];\nrz(0.3) w[0];\nrx(-0.3) w[0];\nmeasure" in text


def test_the_mixer_s_sign_leads_to_the_minimum():
    result = hamcomp.run(build_spec(np.eye(3), [1, 0, 0], anneal={"steps": 200, "time": 100}), backend="aer")
    assert result.p_optimum > 0.99


def test_a_constant_loss_gives_a_valid_circuit_and_a_note():
    program = hamcomp.compile(build_spec([[1]], [0], [{"units": 1, "weights": "spin"}]))
    assert set(program.to_qiskit().count_ops()) == {"h", "rx", "measure"}
    assert program.notes == ["the loss is constant, so all weights are equally good"]
    assert hamcomp.run(program, backend="aer").p_optimum == pytest.approx(1)


def test_the_larger_label_is_the_positive_class():
    problem = build_spec([[1], [-1]], [2, 1], [{"units": 1, "weights": "spin", "activation": "sign"}], "errors")
    result = hamcomp.run(problem, backend="aer")
    assert (list(result.weights.values()), result.loss, result.train_accuracy) == ([1], 0, 1)


def test_steps_too_long_for_the_loss_are_reported():
    circle = hamcomp.load(ROOT / "examples" / "circle.yaml")
    assert hamcomp.compile(circle).notes == []
    scaled = circle.spec.to_python() | {
        "data": {"X": circle.data.raw_inputs.to_floats() * 100, "y": circle.data.train.labels.to_floats()}
    }
    (note,) = hamcomp.compile(scaled).notes
    assert "too long" in note and "leave 'time' out" in note


def test_a_header_with_no_rows_names_the_file(cli):
    Path("examples/circle.csv").write_text("x1,x2,y\n")
    outcome = cli("analyze", "examples/circle.yaml")
    assert outcome.status == 2 and "circle.csv' has a header but no rows" in outcome.err


def test_forty_qubits_compile_but_are_refused_by_run():
    program = hamcomp.compile(build_spec(np.eye(40), np.ones(40)))
    assert program.resources.qubits == 40
    with pytest.raises(hamcomp.TooLarge, match=r"40 qubits needs .* TiB"):
        hamcomp.run(program)


def test_tiny_rotations_reach_aer(monkeypatch):
    from qiskit_aer import AerSimulator

    seen = []
    run = AerSimulator.run
    monkeypatch.setattr(
        AerSimulator, "run", lambda self, circuit, **options: seen.append(circuit) or run(self, circuit, **options)
    )
    hamcomp.run(build_spec([[1, 1]], [0], TWO_LAYERS, anneal={"gammas": [2.5e-7], "betas": [0.3]}), backend="aer")
    assert (seen[0].count_ops()["cx"], seen[0].count_ops()["rz"]) == (2, 1)
