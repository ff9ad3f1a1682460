"""Builders of small specs, and checks of a cost layer's phases on basis states."""

import numpy as np

from hamcomp.passes.algebra.masks import unpack_indices
from hamcomp.passes.verification import simulate


def make_spec(inputs, labels, *layers, loss):
    return {"data": {"X": inputs, "y": labels, "rescale_labels": False}, "layers": list(layers), "loss": loss}


def make_layer(units, weights, activation, **extra):
    return {"units": units, "weights": weights, "activation": activation, **extra}


def build_checked(planned):
    layer = planned.build()
    assert not planned.exact or (planned.cx, planned.ancillas) == (layer.cx, layer.ancillas)
    assert set(layer.targets[layer.targets >= layer.qubits]) == set(range(layer.qubits, layer.wires))
    return layer


def sample_assignments(qubits, max_count):
    if 2**qubits <= max_count:
        return unpack_indices(np.arange(2**qubits), qubits)
    # Biased bits reach the ends of each counter's range.
    return (np.random.default_rng(0).random((max_count, qubits)) < np.linspace(0, 1, max_count)[:, None]).astype(
        np.uint8
    )


def assert_phases_match(layers, bits, losses):
    losses = np.array(losses, float)
    for layer in {b"".join(map(bytes, layer.columns)): layer for layer in layers}.values():
        effects = simulate(layer, bits)
        assert effects.restored.all()
        assert not effects.entangled.any()
        assert np.ptp(effects.scaled_phases + losses) <= 1e-11 * np.abs(losses).max() + 1e-13
        assert np.abs(np.exp(1j * (effects.fixed_phases - effects.fixed_phases[0])) - 1).max() < 1e-9
