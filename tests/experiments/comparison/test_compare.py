"""`hamcomp compare`: its figures against independent ones, its verdict, and its refusals."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import hamcomp
from hamcomp.experiments.comparison.methods import METHODS
from hamcomp.experiments.comparison.report import Comparison, MethodRuns
from hamcomp.experiments.comparison.statistics import compute_best_of_n, compute_success_interval, measure_minimum_width
from tests.support.classical import RELU_SPEC, make_perceptron
from tests.support.paths import ROOT
from tests.support.reference import compute_reference_loss, compute_reference_outputs, tabulate_reference_loss

SHORT_RUN_OPTIONS = {"tune": False, "descent_steps": 40, "workers": 1}


@pytest.fixture(scope="module")
def pixels():
    return hamcomp.compare(ROOT / "examples" / "pixels.yaml", runs=60, **SHORT_RUN_OPTIONS)


def test_all_eight_methods_run_and_costs_stay_apart(pixels):
    report = {method["name"]: method for method in json.loads(json.dumps(pixels.to_json(), allow_nan=False))["methods"]}
    assert tuple(report) == METHODS
    assert {name for name, method in report.items() if method["best"]["loss"] == -5} >= set(METHODS) - {"random"}
    anneal, circuit = report["anneal"], hamcomp.compile(pixels.problem).resources.circuit
    assert anneal["p_optimum"] == pytest.approx(0.209002, abs=1e-6)
    assert anneal["success_interval"][0] < anneal["p_optimum"] < anneal["success_interval"][1]
    assert anneal["time_to_solution"]["seconds"] is anneal["time_to_solution"]["evaluations"] is None
    repeats = math.log(0.01) / math.log(1 - anneal["success_rate"])
    assert anneal["time_to_solution"]["cx"]["value"] == pytest.approx(circuit.cx * repeats)
    assert report["sa"]["cost_per_run"]["evaluations"] == report["sqa"]["cost_per_run"]["evaluations"]
    assert report["sa"]["cost_per_run"]["cx"] is report["sa"]["before_rounding"] is None
    assert report["adam"]["before_rounding"]["test_accuracy"] > 0.5
    assert pixels.verdict.startswith("A classical method wins") and "anneal" not in pixels.winners


@pytest.mark.parametrize("spec", [RELU_SPEC, make_perceptron(7, 9)], ids=["graph", "margins"])
def test_reported_losses_are_the_forward_pass(spec):
    comparison = hamcomp.compare(spec, runs=4, **SHORT_RUN_OPTIONS)
    assert comparison.least_loss == pytest.approx(float(min(tabulate_reference_loss(spec))))
    assert comparison["sa"].loss == comparison["sqa"].loss == comparison["exhaustive"].loss == comparison.least_loss
    for method in comparison.methods:
        assert method.losses == pytest.approx([float(compute_reference_loss(spec, bits)) for bits in method.runs.bits])


def test_accuracies_are_those_of_each_run():
    spec = make_perceptron(7, 9)
    method = hamcomp.compare(spec, "random", runs=20)["random"]
    outputs = np.array([compute_reference_outputs(spec, bits) for bits in method.runs.bits], float)[..., 0]
    assert method.accuracies["train"] == pytest.approx(np.mean(np.sign(outputs) == spec["data"]["y"], axis=1))


def test_a_short_anneal_is_not_credited_with_the_tabulated_minimum():
    names = [f"t{k}" for k in range(14)]
    spec = {"variables": dict.fromkeys(names, "binary"), "minimize": names, "anneal": {"steps": 1, "time": 0.01}}
    comparison = hamcomp.compare(spec, "anneal,exhaustive,sa", runs=3, **SHORT_RUN_OPTIONS)
    assert comparison["anneal"].loss > comparison["exhaustive"].loss == 0
    assert comparison["anneal"].time_to_solution("cx").value is None
    assert "exhaustive" not in comparison.winners


def test_the_verdict_follows_the_runs():
    problem = hamcomp.load({"variables": {"w": "binary"}, "minimize": "w"})

    def get_verdict(**misses):
        made = [
            MethodRuns(name, (np.arange(100) < count).astype(np.uint8)[:, None], 1.0) for name, count in misses.items()
        ]
        return Comparison.from_runs(problem, made, {}, 0.0, None).verdict

    assert get_verdict(anneal=10, sa=60).startswith("The anneal wins")
    assert get_verdict(anneal=60, sa=10).startswith("A classical method wins: sa")
    assert get_verdict(anneal=100, sa=99).endswith("The anneal's best is 1.")
    assert get_verdict(anneal=50, sa=45).startswith("No clear winner")
    assert get_verdict(sqa=5, sa=60).startswith("The anneal did not run. Of the others, sqa")


def test_sqa_solves_a_large_perceptron_where_sa_stalls():
    comparison = hamcomp.compare(make_perceptron(501, 200), "sqa,sa", runs=1, **SHORT_RUN_OPTIONS)
    assert comparison["sqa"].loss == 0
    assert comparison["sa"].loss > 0


def test_what_does_not_fit_is_left_out_unless_it_is_named():
    spec = make_perceptron(63, 20)
    comparison = hamcomp.compare(spec, runs=1, flips=2000, **SHORT_RUN_OPTIONS)
    assert list(comparison.skipped) == ["anneal", "exhaustive"]
    assert comparison.least_loss is None and "a lower one may exist" in str(comparison)
    for name in comparison.skipped:
        with pytest.raises(hamcomp.TooLarge):
            hamcomp.compare(spec, name)


def test_results_do_not_depend_on_the_units_of_the_loss():
    def get_results(scale):
        generator = np.random.default_rng(0)
        terms = [f"{scale} * {generator.normal():.3f} * s{i} * s{j}" for i, j in itertools.combinations(range(9), 2)]
        spec = {"variables": {f"s{k}": "spin" for k in range(9)}, "minimize": terms}
        comparison = hamcomp.compare(spec, METHODS[3:], runs=6, flips=64, descent_steps=12)
        return [method.runs.bits.tolist() for method in comparison.methods]

    assert get_results("2**-40") == get_results("2**40")


def test_results_depend_on_the_seed_alone(pixels):
    def get_bits(methods, **options):
        return hamcomp.compare(pixels.problem, methods, runs=300, flips=50, **SHORT_RUN_OPTIONS | options)[
            "sa"
        ].runs.bits.tolist()

    assert get_bits("sa") == get_bits("random,sa", workers=2) != get_bits("sa", seed=1)


@pytest.mark.parametrize("formula", ["0*w + 3", "sqrt(w)", "floor(4*w) - (w > 0.5)"])
def test_flat_and_steep_functions(formula):
    spec = {"variables": {"w": {"bits": 3, "range": [0, 1]}}, "minimize": formula}
    comparison = hamcomp.compare(spec, runs=20, **SHORT_RUN_OPTIONS)
    assert {method.loss for method in comparison.methods[2:]} == {comparison.least_loss}


def test_best_of_n_is_the_mean_over_every_draw():
    losses, scores = np.array([2.0, 1, 1, 3]), np.array([0.5, 0.9, 0.7, 0.1])
    curve = compute_best_of_n(losses, scores, [1, 2, 3])
    for count, mean, spread in zip(curve.x, curve.mean, curve.spread, strict=True):
        kept = [scores[min(draw, key=losses.__getitem__)] for draw in itertools.product(range(4), repeat=count)]
        assert (mean, spread) == pytest.approx((np.mean(kept), np.std(kept)))


@pytest.mark.parametrize("successes", [0, 3, 10])
def test_the_success_interval_is_clopper_and_pearsons(successes):
    assert compute_success_interval(successes, 10) == pytest.approx(tuple(binomtest(successes, 10).proportion_ci()))


def test_width_is_the_mean_loss_at_each_distance():
    names = [f"t{k}" for k in range(40)]
    network = hamcomp.load({"variables": dict.fromkeys(names, "binary"), "minimize": names}).network
    curve = measure_minimum_width(network, np.zeros((1, 40), np.uint8), seed=0)
    assert curve.mean == curve.x == [0, 1, 2, 3, 4]


def test_a_target_sets_what_counts_as_success(pixels):
    method = hamcomp.compare(pixels.problem, "random", target=-2)["random"]
    assert method.success.value == np.mean(method.losses <= -2) > replace(method, target=-5).success.value


def test_the_command_prints_saves_and_draws(cli, tmp_path):
    options = "--methods", "anneal, sa", "--runs", 5, "--seed", 3
    report = cli("compare", "examples/circle.yaml", *options, "--json", "-o", "r.json", "--plot", "r.svg").json
    assert [method["name"] for method in report["methods"]] == ["anneal", "sa"]
    assert report["methods"][1]["best"]["loss"] == pytest.approx(0.379695985)
    assert report == json.loads((tmp_path / "r.json").read_text())
    assert "Width of the minima" in (tmp_path / "r.svg").read_text()
    assert report["verdict"] in cli("compare", "examples/circle.yaml", *options).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "sa,adma"], "write 'adam'"),
        (["--methods", ","], "no method is named"),
        (["--runs", 0], "the number of runs is 0"),
        (["--replicas", 1], "from 2 to"),
        (["--flips", -5], "the number of flips"),
        (["--seed", -1], "the seed is -1"),
        (["--target", "nan"], "the target is nan"),
        (["--workers", 0], "the number of workers"),
        (["-o", "examples/pixels.csv"], "overwrite an input"),
    ],
)
def test_bad_options_are_explained(cli, options, message):
    outcome = cli("compare", "examples/pixels.yaml", *options)
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize("method", ["sa", "adam"])
def test_an_undefined_loss_is_an_error(method):
    with pytest.raises(hamcomp.CompileError, match="undefined"):
        hamcomp.compare({"variables": {"w": "spin"}, "minimize": "log(w)"}, method)


def test_calibration_is_charged_to_the_anneal():
    problem = hamcomp.load(make_perceptron(11, 6))
    comparison = hamcomp.compare(problem, "anneal", runs=200)
    anneal, calibration = comparison["anneal"], hamcomp.compile(problem).schedule.loss_evaluations
    shots = anneal.time_to_solution("cx").value / anneal.costs["cx"]
    assert calibration > 0
    assert anneal.time_to_solution("evaluations").value == pytest.approx(calibration + shots)
    assert f"{calibration:,} classical loss evaluations" in str(comparison)


@pytest.mark.parametrize("loss", ["errors", "hinge", "cross_entropy"])
def test_every_trainer_separates_three_classes(loss):
    corners = np.repeat([[2, 0], [-1, 2], [-1, -2]], 6, axis=0)
    inputs = corners + np.random.default_rng(0).integers(-3, 4, corners.shape) / 10
    layers = [{"units": 3, "weights": {"bits": 2, "range": [-1, 1]}}]
    spec = {"data": {"X": inputs, "y": np.repeat(["a", "b", "c"], 6)}, "layers": layers, "loss": loss}
    comparison = hamcomp.compare(spec, METHODS[2:], runs=16, **SHORT_RUN_OPTIONS)
    for method in comparison.methods:
        assert method.model.classify(inputs).tolist() == spec["data"]["y"].tolist(), method.name
        assert method.accuracies["train"][method.losses.argmin()] == 1
