"""A cross-entropy written out over a saturated output unit."""

import math

import numpy as np
import pytest

import hamcomp

CROSS_ENTROPY = "-y*log(Y) - (1-y)*log(1-Y)"


def make_spec(inputs, labels, activation="sigmoid", loss=CROSS_ENTROPY):
    data = {"X": [[value] for value in inputs], "y": labels}
    return {"data": data, "layers": [{"units": 1, "weights": "spin", "activation": activation}], "loss": loss}


@pytest.mark.parametrize("logit", [36, 40, 1000])
@pytest.mark.parametrize("activation", ["sigmoid", "1/(1 + exp(-z))", "(1 + tanh(z/2))/2"])
def test_the_largest_loss_is_the_logit(logit, activation):
    problem = hamcomp.load(make_spec([logit], [0], activation))
    assert problem.pipeline.loss_table.table == pytest.approx([0, logit], abs=1e-9)
    assert hamcomp.expand(problem).constant == pytest.approx(logit / 2, abs=1e-9)


def test_outputs_and_scores_are_still_probabilities():
    spec = make_spec([-50, -0.2, 0.2, 50], [0, 0, 1, 1])
    spec["data"] |= {"X_test": [[-60], [0.1]], "y_test": [1, 1]}
    result = hamcomp.run(spec, backend="fast")
    assert (result.train_accuracy, result.test_accuracy) == (1, 0.5)
    assert result.to_json()["test_loss"] == pytest.approx((60 + math.log(1 + math.exp(-0.1))) / 2)
    assert result.predict(np.array([[0.0], [0.2]])) == pytest.approx([0.5, 1 / (1 + math.exp(-0.2))])
    relaxed = hamcomp.compare(spec, "adam", runs=4, tune=False, workers=1)["adam"]
    assert relaxed.runs.unrounded["train"].tolist() == [1] * 4
