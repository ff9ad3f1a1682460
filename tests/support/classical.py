"""Specs for the tests of the classical trainers."""

import numpy as np

RELU_SPEC = {
    "data": {"X": [[1, 0.5], [-1, 0.2], [0.3, -1]], "y": [1, -1, 0.5], "weight": [1, 2, 1]},
    "layers": [
        {"units": 2, "weights": "spin", "pattern": [["a", "b"], ["c", "a"]], "activation": "relu"},
        {"units": 1, "weights": 1, "bias": {"bits": 2, "range": [-1, 1]}},
    ],
    "loss": "mse",
    "penalty": "abs(w)",
}


def make_perceptron(input_count, sample_count, loss="errors", seed=0, **layer):
    generator = np.random.default_rng(seed)
    data = {
        "X": generator.choice([-1, 1], (sample_count, input_count)).tolist(),
        "y": generator.choice([-1, 1], sample_count).tolist(),
    }
    return {"data": data, "layers": [{"units": 1, "weights": "spin", **layer}], "loss": loss}
