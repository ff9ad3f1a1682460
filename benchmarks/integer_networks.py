"""Generated polynomial and relu networks, as specs."""

from typing import Any

import numpy as np

type Spec = dict[str, Any]


def make_square_spec(inputs: int, hidden: int, bits: int = 1, *, rows: int = 100, seed: int = 0) -> Spec:
    """Return one hidden layer of square units with `mse`, on real inputs. One bit means spin weights."""
    generator, weights = np.random.default_rng(seed), _make_encoding(bits)
    data = {"X": generator.uniform(-1, 1, (rows, inputs)).round(3), "y": generator.choice([-1, 1], rows)}
    layers = [
        {"units": hidden, "weights": weights, "activation": "square"},
        {"units": 1, "weights": weights, "bias": -1},
    ]
    return {"data": {**data, "rescale_labels": False}, "layers": layers, "loss": "mse"}


def make_lattice_spec(
    shape: list[int], activation: str, bits: int, *, levels: int, rows: int, loss: str = "mse", seed: int = 0
) -> Spec:
    """Return a network of `shape`, inputs first, on inputs from 0 to `levels` − 1. `errors` gets a sign output."""
    generator, weights = np.random.default_rng(seed), _make_encoding(bits)
    data = {"X": generator.integers(0, levels, (rows, shape[0])), "y": generator.choice([-1, 1], rows)}
    layers = [{"units": units, "weights": weights, "activation": activation} for units in shape[1:]]
    layers[-1]["activation"] = "sign" if loss == "errors" else "identity"
    return {"data": {**data, "rescale_labels": False}, "layers": layers, "loss": loss}


def make_target_specs(seed: int = 0) -> dict[str, Spec]:
    return {
        "square 8-8-1, spin": make_square_spec(8, 8, seed=seed),
        "square 16-16-1, spin": make_square_spec(16, 16, seed=seed),
        "square 4-4-1, 3 bits": make_square_spec(4, 4, 3, seed=seed),
        "square 8-8-1, 3 bits": make_square_spec(8, 8, 3, seed=seed),
        "relu 4-3-1": make_lattice_spec([4, 3, 1], "relu", 2, levels=4, rows=32, seed=seed),
        "relu 16-4-1": make_lattice_spec([16, 4, 1], "relu", 2, levels=4, rows=32, loss="errors", seed=seed),
        "square 4-4-4-4-1": make_lattice_spec([4, 4, 4, 4, 1], "square", 1, levels=2, rows=16, seed=seed),
    }


def _make_encoding(bits: int) -> str | dict[str, Any]:
    return "spin" if bits == 1 else {"bits": bits, "range": [-1, 1]}
