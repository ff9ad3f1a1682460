"""The specs that the simulation benchmarks share."""

import numpy as np


def build_perceptron(weight_count):
    generator, pattern_count = np.random.default_rng(weight_count), round(0.8 * weight_count)
    data = {"X": generator.choice([-1, 1], (pattern_count, weight_count)).tolist(), "y": [1] * pattern_count}
    return {"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "perceptron"}


def build_unit(activation, loss, input_count=8):
    """Return one unit with 3-bit weights, on 500 rows of Breast Cancer Wisconsin (Wolberg, Street and Mangasarian)."""
    from sklearn.datasets import load_breast_cancer

    inputs, labels = load_breast_cancer(return_X_y=True)
    data = {"X": inputs[:500, :input_count].tolist(), "y": (2 * labels[:500] - 1).tolist(), "scale": "standard"}
    layer = {"units": 1, "weights": {"bits": 3, "range": [-1, 1]}, "activation": activation}
    return {"data": data, "layers": [layer], "loss": loss}
