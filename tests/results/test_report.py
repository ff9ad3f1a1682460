"""The scores, counts and intervals in the report of a run or a decode."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import mean_squared_error, r2_score

import hamcomp
from hamcomp.results.success import compute_share_interval
from tests.support.paths import ROOT

CIRCLE = ROOT / "examples/circle.yaml"
LAYERS = [{"units": 1, "weights": {"bits": 2, "range": [-1, 1]}}]


def test_regression_scores_match_scikit_learn():
    generator = np.random.default_rng(0)
    inputs, weights = generator.normal(size=(30, 2)).round(2), generator.integers(1, 4, 20)
    labels = (inputs @ [0.8, -0.4] + generator.normal(0, 0.2, 30)).round(2)
    data = {"X": inputs[:20], "y": labels[:20], "X_test": inputs[20:], "y_test": labels[20:], "weight": weights}
    result = hamcomp.run({"data": data, "layers": LAYERS, "loss": "mse"}, backend="fast")
    report, outputs = result.to_json(), inputs @ list(result.weights.values())
    mean = np.average(labels[:20], weights=weights)
    assert report["train_loss"] == pytest.approx(mean_squared_error(labels[:20], outputs[:20], sample_weight=weights))
    assert report["test_loss"] == pytest.approx(mean_squared_error(labels[20:], outputs[20:]))
    assert report["train_r2"] == pytest.approx(r2_score(labels[:20], outputs[:20], sample_weight=weights))
    assert report["test_r2"] == pytest.approx(r2_score(labels[20:], outputs[20:]))
    assert report["baseline"]["test_r2"] == pytest.approx(r2_score(labels[20:], np.full(10, mean)))
    assert f"R²: {result.train_r2:.4f} train, {result.test_r2:.4f} test (the training mean: 0.0000" in str(result)


def test_the_baseline_predicts_the_most_frequent_training_class():
    data = {"X": [[1], [2], [3], [-1]], "y": [1, 1, 1, -1], "X_test": [[1], [-1], [-2], [2]], "y_test": [1, -1, -1, -1]}
    result = hamcomp.decode({"data": data, "layers": LAYERS, "loss": "errors"}, {"11": 1})
    assert "loss: 0 train, 1 test\n" in str(result)
    assert "100.00% train, 75.00% test (the most frequent class: 75.00% train, 25.00% test)" in str(result)


def test_a_loss_that_is_undefined_on_a_test_row_is_omitted():
    data = {"X": [[0.1], [0.2], [0.3]], "y": [0, 0.1, 0.2], "X_test": [[9], [-9]], "y_test": [0, 1]}
    result = hamcomp.decode({"data": data, "layers": LAYERS, "loss": "y - log(1 + Y)"}, {"11": 1})
    assert result.test_loss is None and result.test_r2 is not None


def test_reports_give_the_cx_count_of_the_compiled_circuit():
    expected = {"cx": hamcomp.compile(CIRCLE).to_qiskit().count_ops()["cx"], "cx_kind": "exact"}
    for result in (hamcomp.run(CIRCLE, backend="fast"), hamcomp.decode(CIRCLE, {"000000": 1})):
        assert result.to_json()["circuit"] == expected and f"circuit: {expected['cx']} CX" in str(result)


@pytest.mark.parametrize(("count", "shots"), [(0, 1), (1, 1), (3, 10), (0, 1000), (999, 1000), (17, 10**7)])
def test_the_interval_is_wilson_s(count, shots):
    assert compute_share_interval(count, shots) == pytest.approx(binomtest(count, shots).proportion_ci(method="wilson"))


def test_one_shot_gives_an_estimate_with_an_interval():
    exact = hamcomp.run(CIRCLE, backend="fast")
    assert exact.p_optimum_interval is None and "~" not in str(exact)
    result = hamcomp.decode(CIRCLE, {"".join(map(str, exact.bits[::-1])): 1})
    report, text = result.to_json(), str(result)
    assert report["estimated"] and report["runs_for_99_interval"] == [1, 20]
    assert report["p_optimum_interval"] == report["outcomes"][0]["interval"] == pytest.approx([0.2065, 1], abs=1e-4)
    assert "~100.00%, an estimate with 95% interval 20.65% to 100.00%" in text and "~1 (1 to 20)" in text
    assert "99% sure" not in text


def test_probabilities_are_marked_as_estimates_with_no_interval():
    result = hamcomp.decode(CIRCLE, {"000000": 0.5, "111111": 0.5})
    assert result.p_optimum_interval is None and "an estimate with unknown shot count" in str(result)


def test_a_model_that_fails_on_unscaled_inputs_suggests_scaling():
    data = {"X": [[20], [30], [40], [50], [60]], "y": [0, 0, 0, 1, 1]}
    for scale, note_count in ((None, 1), ("standard", 0)):
        result = hamcomp.decode({"data": data | {"scale": scale}, "layers": LAYERS, "loss": "mse"}, {"00": 1})
        assert sum("try 'scale: standard'" in note for note in result.notes) == note_count
