from dataclasses import asdict

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import hamcomp
from hamcomp.passes.trotter import probing
from hamcomp.passes.trotter.calibration import calibrate
from hamcomp.passes.trotter.mixer import list_gray_groups
from hamcomp.program.compiler import prepare_program
from tests.support.paths import WORKLOADS

LINEAR = {"shape": "linear"}


def build_regression(activation="identity", bits=4, limit=1, row_count=40, scale=1):
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(row_count, 3)).round(2)
    labels = (inputs @ [0.5, -0.3, 0.2] + 0.3 * generator.normal(size=row_count)).round(2)
    layer = {"units": 1, "weights": {"bits": bits, "range": [-limit, limit]}, "activation": activation}
    return {"data": {"X": scale * inputs, "y": scale * labels}, "layers": [layer], "loss": "mse"}


def run_anneal(spec, **anneal):
    return hamcomp.run(prepare_program(spec, anneal=anneal), backend="fast", shots=1)


def build_spin_function(spin_count, terms):
    return {"variables": {f"s{index}": "spin" for index in range(spin_count)}, "minimize": terms}


def test_independent_spins_have_their_exact_scales():
    problem = hamcomp.load(build_spin_function(3, "s0 + 10*s1 - 100*s2"))
    calibration = problem.pipeline.gray_calibration
    assert calibration.random_scales == pytest.approx([2, 20, 200])
    assert calibration.lowest_scales == pytest.approx([2 + 2, 20 + 2, 200 + 2])  # The floor is a tenth of 20.
    assert calibration.degree == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("steps", "minimum_gain"), [(1, 1), (3, 2), (10, 8), (30, 8)])
def test_the_default_beats_the_linear_ramp_on_a_regression(steps, minimum_gain):
    default, linear = (run_anneal(build_regression(), steps=steps, **shape).p_optimum for shape in ({}, LINEAR))
    assert default > minimum_gain * linear


def test_a_long_anneal_converges():
    assert run_anneal(WORKLOADS / "perceptron-15.yaml", steps=500).p_optimum > 0.95


def test_a_heavy_tailed_loss_trains():
    result = run_anneal(build_regression("exp(z)", limit=3), steps=10)
    assert result.p_optimum > 10 * result.p_random


def test_labs_reaches_half_of_the_published_tuned_probability():
    lags = [" + ".join(f"s{index}*s{index + lag}" for index in range(16 - lag)) for lag in range(1, 16)]
    assert run_anneal(build_spin_function(16, [f"({lag})**2" for lag in lags]), steps=12).p_optimum > 0.0836 / 2


def build_needle(qubit_count):
    layers = [{"units": 1, "weights": "binary", "activation": "all"}]
    return {"data": {"X": [[1] * qubit_count], "y": [1]}, "layers": layers, "loss": "linear"}


def test_a_flat_loss_takes_its_scale_from_its_range():
    gammas = np.array(hamcomp.compile(build_needle(40)).schedule.gammas)
    assert gammas == pytest.approx(2 * np.pi * (np.arange(10) + 0.5) / 10, rel=0.1)
    result = run_anneal(build_needle(16), steps=10)
    assert result.p_optimum > 10 * result.p_random


def test_a_constant_loss_gets_finite_angles():
    schedule = hamcomp.compile({"variables": {"x": {"bits": 2, "range": [0, 1]}}, "minimize": "0*x + 3"}).schedule
    assert np.isfinite(schedule.gammas).all() and np.isfinite(schedule.get_mixer_angles(2)).all()


@pytest.mark.parametrize("scale", [2.0**-200, 1000, 2.0**200])
def test_angles_follow_the_units_of_the_loss(scale):
    def build_schedule(factor):
        variables = {name: {"bits": 3, "range": [-1, 1]} for name in "xy"}
        return prepare_program({"variables": variables, "minimize": f"{factor}*(cos(3*x) + x*y + y/3)"}).schedule

    expected, scaled = build_schedule(1), build_schedule(scale)
    assert np.multiply(scaled.gammas, scale) == pytest.approx(expected.gammas, rel=1e-5)
    assert np.allclose(scaled.get_mixer_angles(6), expected.get_mixer_angles(6), atol=1e-5)


def test_the_schedule_does_not_carry_the_location_of_the_minimum():
    """Negating spins moves the minimum, and the same angles find it there with the same probability."""
    terms = "{0}*{1} - 2*{1}*{2}*{3} + 0.7*{0} + 1.5*{2}*{3} - 0.4*{3}"
    original, moved = (
        build_spin_function(4, terms.format(*spins))
        for spins in (["s0", "s1", "s2", "s3"], ["(-s0)", "s1", "(-s2)", "(-s3)"])
    )
    results = [run_anneal(spec, **prepare_program(original).schedule.to_json()) for spec in (original, moved)]
    assert results[0].p_optimum == pytest.approx(results[1].p_optimum) and results[0].p_optimum > 0.3


def test_terms_and_forward_passes_give_the_same_scales():
    problem = hamcomp.load(build_regression())
    groups = list_gray_groups(problem.network)
    by_terms, by_forward = (calibrate(problem.network, groups, terms) for terms in (hamcomp.expand(problem).z, None))
    for name in ("random_scales", "lowest_scales", "typical_scales", "depth", "degree", "loss_evaluations"):
        assert asdict(by_terms)[name] == pytest.approx(asdict(by_forward)[name], rel=1e-6)


def test_every_evaluation_is_counted_and_no_table_is_built(monkeypatch):
    counts, evaluate_losses = [], probing.evaluate_losses

    def count_evaluations(network, bits):
        counts.append(len(bits))
        return evaluate_losses(network, bits)

    monkeypatch.setattr(probing, "evaluate_losses", count_evaluations)
    problem = hamcomp.load(WORKLOADS / "perceptron-21.yaml")
    assert prepare_program(problem).schedule.loss_evaluations == sum(counts) < 2**21 / 100
    assert not {"loss_table", "budgeted_expansion", "expansion"} & set(vars(problem.pipeline))


def test_a_large_network_is_sampled_and_its_qubits_share_scales_by_role():
    generator = np.random.default_rng(0)
    data = {"X": generator.integers(0, 2, (600, 200)), "y": generator.choice([-1, 1], 600)}
    layers = [
        {"units": 8, "weights": {"bits": 2, "range": [-1, 1]}, "activation": "relu"},
        {"units": 1, "weights": "spin"},
    ]
    problem = hamcomp.load({"data": data, "layers": layers, "loss": "mse"})
    calibration = problem.pipeline.gray_calibration
    low_bit, high_bit, output = calibration.lowest_scales[[0, 1, -1]]
    assert len(set(calibration.lowest_scales)) == 3 and low_bit < high_bit < output
    assert calibration.loss_evaluations < problem.qubits and 1 < calibration.degree < 8
    assert np.isfinite(prepare_program(problem).schedule.gammas).all()


def test_an_operator_is_calibrated():
    operator = SparsePauliOp(["ZZII", "IZZI", "IIZZ", "ZIII", "IIIZ"], [1, -3, 0.5, 2, 0.2])
    assert run_anneal(operator, steps=10).p_optimum > run_anneal(operator, steps=10, **LINEAR).p_optimum
