"""Builders and checks for cost layers that are lowered from arithmetic plans."""

import math
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest

from hamcomp.passes.synthesis.arithmetic.integer.lowering import build_layer, count_layer
from hamcomp.passes.synthesis.strategy import AncillaCapError
from hamcomp.passes.verification import simulate
from tests.support.reference import ACTIVATIONS, compute_reference_loss

INTEGER_ACTIVATIONS = {
    "max(z, z/4)": lambda z, n: max(z, z / 4),
    "min(max(z, -1), 2)": lambda z, n: min(max(z, Fraction(-1)), Fraction(2)),
    "floor(min(max(z, 0), 3))": lambda z, n: Fraction(math.floor(min(max(z, 0), 3))),
    "floor(7*z/3)": lambda z, n: Fraction(math.floor(7 * z / 3)),
    "floor(4*tanh(z) + 0.5)/4": lambda z, n: Fraction(math.floor(4 * math.tanh(z) + 0.5), 4),
    "z*(z > 0)": lambda z, n: z * (z > 0),
    "relu(z)**2": lambda z, n: max(z, Fraction(0)) ** 2,
}


def patch_activations():
    return patch.dict(ACTIVATIONS, INTEGER_ACTIVATIONS)


def draw_assignments(qubit_count, count=6):
    """Return every assignment of few qubits, or else `count` random ones and the two constant ones."""
    if 2**qubit_count <= count + 2:
        return (np.arange(2**qubit_count)[:, None] >> np.arange(qubit_count) & 1).astype(np.uint8)
    bits = np.random.default_rng(qubit_count).integers(0, 2, (count + 2, qubit_count), np.uint8)
    bits[0], bits[1] = 0, 1
    return bits


def assert_phases_equal(layer, bits, losses):
    """Assert that `layer` restores each row of `bits` and gives it the phase −loss, up to one constant."""
    result, expected = simulate(layer, bits), np.array(losses, float)
    assert result.restored.all()
    assert not result.entangled.any()
    assert np.exp(1j * result.fixed_phases) == pytest.approx(np.exp(1j * result.fixed_phases[0]), abs=1e-7)
    tolerance = 1e-11 * max(1, np.abs(expected).max()) + 1e-15 * np.abs(layer.angles[layer.scaled]).sum()
    assert result.scaled_phases[0] - result.scaled_phases == pytest.approx(expected - expected[0], abs=tolerance)


def assert_layer_matches_spec(layer, spec, count=6):
    bits = draw_assignments(layer.qubits, count)
    with patch_activations():
        assert_phases_equal(layer, bits, [compute_reference_loss(spec, row) for row in bits.tolist()])


def build_checked_layer(plan, max_ancillas=None):
    """Build `plan` under `max_ancillas`, raised as far as necessary, and check the layer against its count."""
    while True:
        try:
            cost, layer = count_layer(plan, max_ancillas), build_layer(plan, max_ancillas)
            break
        except AncillaCapError as error:
            assert error.required > max_ancillas
            max_ancillas = error.required
    assert not cost.is_exact or (cost.cx, cost.ancillas) == (layer.cx, layer.ancillas)
    assert layer.targets.max(initial=0) < layer.wires
    assert max_ancillas is None or layer.ancillas <= max_ancillas
    return layer
