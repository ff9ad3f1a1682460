"""Networks planned sample by sample, against a plain forward pass."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hamcomp
from benchmarks.integer_networks import make_lattice_spec
from hamcomp.passes.synthesis.arithmetic.integer.lowering import build_layer, count_layer
from hamcomp.passes.synthesis.arithmetic.integer.samples import plan_samples
from tests.support.integer_layers import (
    INTEGER_ACTIVATIONS,
    assert_layer_matches_spec,
    assert_phases_equal,
    build_checked_layer,
    draw_assignments,
    patch_activations,
)
from tests.support.strategies import RATIONAL, draw_convolution_specs, draw_multiclass_specs, draw_small_specs

THREE_BITS = {"bits": 3, "range": [-1, 1]}


def plan_spec(spec, **options):
    return plan_samples(hamcomp.load(spec).network, **options)


@settings(max_examples=30)
@given(
    draw_small_specs([*RATIONAL, *INTEGER_ACTIVATIONS], [*RATIONAL, "tanh"], max_qubits=10),
    st.sampled_from([None, 0, 12]),
    st.sampled_from([{}, {"minimize_ancillas": True}, {"square_terms": True}]),
)
def test_phases_equal_the_loss_of_random_networks(spec, max_ancillas, options):
    spec["penalty"] = None
    with patch_activations():
        try:
            layer = build_checked_layer(plan_spec(spec, **options), max_ancillas)
        except hamcomp.CompileError as error:
            assert "the limit is" in error.message or "has over" in error.message
        else:
            assert_layer_matches_spec(layer, spec, count=4)


@settings(max_examples=25)
@given(draw_multiclass_specs() | draw_convolution_specs(), st.sampled_from([None, 0]))
def test_phases_equal_the_loss_of_multi_class_and_convolutional_networks(spec, max_ancillas):
    spec["penalty"] = None
    assume(not any(layer.get("activation") in ("tanh", "sigmoid") for layer in spec["layers"]))
    assert_layer_matches_spec(build_checked_layer(plan_spec(spec), max_ancillas), spec, count=4)


@pytest.mark.parametrize("activation", ["relu", "abs(z) / 2", "z**3 - z", *INTEGER_ACTIVATIONS])
def test_each_activation_is_exact_in_two_hidden_layers_with_biases(activation):
    spec = make_lattice_spec([3, 2, 2, 1], activation, 2, levels=3, rows=3)
    spec["layers"][0] |= {"weights": THREE_BITS, "bias": "spin"}
    spec["layers"][1]["bias"] = -0.5
    assert_layer_matches_spec(build_checked_layer(plan_spec(spec)), spec, count=4)


def test_shared_sparse_and_frozen_layers_are_exact():
    pattern = [[0] * shift + list("abc") + [0] * (3 - shift) for shift in range(4)]
    spec = make_lattice_spec([6, 4, 2, 1], "relu", 2, levels=4, rows=5)
    spec["layers"][0]["pattern"] = pattern
    spec["layers"][1] |= {"pattern": [[1, -0.5, 2, 0], [0.25, 1, -1, 1]], "activation": "sign"}
    assert_layer_matches_spec(build_checked_layer(plan_spec(spec)), spec)


@pytest.mark.parametrize("activation", ["sign", "relu"])
def test_multi_class_errors_count_the_rows_whose_largest_output_is_wrong(activation):
    generator = np.random.default_rng(0)
    inputs, labels = generator.integers(-2, 3, (8, 3)), np.arange(8) % 3
    layers = [{"units": 4, "weights": "spin", "activation": activation}, {"units": 3, "weights": "spin"}]
    layer = build_checked_layer(plan_spec({"data": {"X": inputs, "y": labels}, "layers": layers, "loss": "errors"}))
    bits, losses = draw_assignments(24, 10), []
    for weights in 2 * bits.astype(int) - 1:
        sums = inputs @ weights[:12].reshape(4, 3).T
        hidden = np.where(sums >= 0, 1, -1) if activation == "sign" else np.maximum(sums, 0)
        losses.append(np.count_nonzero((hidden @ weights[12:].reshape(3, 4).T).argmax(axis=1) != labels))
    assert_phases_equal(layer, bits, losses)


def test_registers_wider_than_a_float_are_exact():
    spec = make_lattice_spec([3, 2, 2, 2, 2, 1], "square", 2, levels=3, rows=2)
    plan = plan_spec(spec)
    assert max(len(definition.bits) for definition in plan.build_stage(plan.widest_stage).definitions) > 64
    assert_layer_matches_spec(build_checked_layer(plan), spec, count=1)


def test_fewer_ancillas_cost_more_gates_in_small_steps():
    spec = make_lattice_spec([5, 6, 1], "relu", 2, levels=4, rows=6)
    plan = plan_spec(spec)
    uncapped = count_layer(plan, None)
    costs = [uncapped, *(count_layer(plan, cap) for cap in range(uncapped.ancillas - 8, 22, -8))]
    ratios = np.array([cost.cx for cost in costs[1:]]) / [cost.cx for cost in costs[:-1]]
    assert len(ratios) >= 5
    assert 0.99 < ratios.min() <= ratios.max() < 1.5
    assert_layer_matches_spec(build_checked_layer(plan, 30), spec, count=2)


@pytest.mark.parametrize("max_ancillas", [None, 40])
def test_a_cap_of_its_own_ancilla_count_rebuilds_a_layer(max_ancillas):
    plan = plan_spec(make_lattice_spec([4, 4, 1], "relu", 2, levels=4, rows=5))
    layer = build_layer(plan, max_ancillas)
    assert np.array_equal(build_layer(plan, layer.ancillas).operands, layer.operands)


def test_an_estimate_from_a_few_stages_is_near_the_count(monkeypatch):
    plan = plan_spec(make_lattice_spec([12, 2, 1], "relu", 2, levels=4, rows=60))
    exact = count_layer(plan, None)
    monkeypatch.setattr("hamcomp.passes.synthesis.arithmetic.integer.lowering._MAX_EXACT_CX", 50_000)
    estimate = count_layer(plan, None)
    assert (exact.is_exact, estimate.is_exact) == (True, False)
    assert estimate.cx == pytest.approx(exact.cx, rel=0.1)
