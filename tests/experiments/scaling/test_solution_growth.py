import json
from dataclasses import replace
from math import log
from statistics import median

import numpy as np
import pytest

import hamcomp
from hamcomp.experiments.scaling import trials
from hamcomp.experiments.scaling.solution_growth import fit_exponential
from hamcomp.experiments.scaling.variant import Variant
from tests.support.paths import ROOT

PERCEPTRON = ROOT / "examples" / "perceptron.yaml"


def test_an_exact_exponential_is_recovered_at_the_best_run_length():
    samples = [(n, np.log10([[9 * 2.0**n, 3 * 1.25**n, np.inf]])) for n in (4, 7, 12)]
    fit = fit_exponential(samples, 0)
    assert (fit.factor, fit.base, *fit.base_interval) == pytest.approx((3, 1.25, 1.25, 1.25))
    assert fit_exponential(samples[:2], 0) is None


@pytest.mark.parametrize(("draw_count", "median_deviation"), [(1, 0.2), (5, 0.107)])
def test_the_interval_usually_covers_the_true_base(draw_count, median_deviation):
    generator = np.random.default_rng(0)
    intervals = [
        fit_exponential(
            [(n, n * np.log10(1.2) + generator.normal(0, 0.2, (draw_count, 1))) for n in range(8, 22, 2)], seed
        ).base_interval
        for seed in range(100)
    ]
    assert sum(low <= 1.2 <= high for low, high in intervals) >= 85
    expected_width = 2 * 1.96 * median_deviation / np.sqrt(7 * np.var(range(8, 22, 2)))
    assert median(np.log10(high / low) for low, high in intervals) == pytest.approx(expected_width, rel=0.2)


def test_simulated_annealing_succeeds_as_often_as_its_exact_markov_chain(monkeypatch):
    monkeypatch.setattr(trials, "CLASSICAL_RUNS", 20_000)
    spec = {"variables": {"x": {"bits": 4, "range": [0, 15]}}, "minimize": "sin(2*x) + x/9"}
    table, flips, beta = hamcomp.load(spec).pipeline.loss_table, 8, 3.0
    losses, states = np.sin(2 * np.arange(16)) + np.arange(16) / 9, np.arange(16)
    distribution = np.full(16, 1 / 16)
    for flip in range(flips):
        neighbors = states ^ (1 << flip % 4)
        moved = distribution * np.minimum(1, np.exp((losses - losses[neighbors]) * beta * (flip + 1) / flips))
        moved[losses.argmin()] = 0  # A run that has visited the optimum has succeeded.
        distribution += moved[neighbors] - moved
    (estimate,) = trials.estimate_metropolis_success(table, flips, np.array([beta]), np.random.default_rng(0))
    assert estimate == pytest.approx(distribution[losses.argmin()], abs=0.015)


def test_a_sweep_reports_the_best_steps_and_marks_its_extrapolation():
    report = hamcomp.scale(PERCEPTRON, "inputs=5,7,9,41", alpha=0.8, simulate=True, seeds=3, workers=1)
    (growth,) = json.loads(json.dumps(report.to_json(), allow_nan=False))["solution_growth"]
    *_, measured, extrapolated = growth["rows"]

    variant = Variant(hamcomp.load(PERCEPTRON), {"inputs": 9, "samples": 7})
    problems = [replace(variant, draw=draw).build_problem() for draw in range(3)]

    def compute_median_evaluations(steps):
        programs = [hamcomp.compile(problem, anneal={"steps": steps}) for problem in problems]
        probabilities = [min(hamcomp.run(program, backend="fast").p_optimum, 0.99) for program in programs]
        return median((steps + 1) * log(0.01) / log(1 - probability) for probability in probabilities)

    expected = {steps: compute_median_evaluations(steps) for steps in (1, 2, 4, 8, 10, 16, 32)}
    assert measured["best_steps"] == min(expected, key=expected.get)
    evaluations = measured["evaluations"]
    assert evaluations["anneal"] == pytest.approx(min(expected.values()))
    calibration = hamcomp.compile(problems[0]).schedule.loss_evaluations
    assert evaluations["anneal_with_calibration"] - evaluations["anneal"] == pytest.approx(calibration, rel=0.3)
    assert evaluations["simulated_annealing"] > measured["best_flips"]
    assert evaluations["exhaustive"] == pytest.approx(2**9)

    fit = growth["fits"]["anneal"]
    assert fit["base_interval"][0] <= fit["base"] <= fit["base_interval"][1]
    assert (measured["extrapolated"], extrapolated["extrapolated"]) == (False, True)
    assert extrapolated["evaluations"]["anneal"] == pytest.approx(fit["factor"] * fit["base"] ** 41)
    assert "extrapolated" in str(report) and "without calibration" in str(report)
    assert len(report.plot().axes) == 7
