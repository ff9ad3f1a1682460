"""Polynomial networks planned through the coefficients of their output, against a plain forward pass."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hamcomp
from benchmarks.integer_networks import make_lattice_spec, make_square_spec
from hamcomp.passes.synthesis.arithmetic.integer.lowering import count_layer
from hamcomp.passes.synthesis.arithmetic.integer.quadratic import plan_quadratic_form, select_stride
from tests.support.integer_layers import assert_layer_matches_spec, build_checked_layer
from tests.support.strategies import POLYNOMIAL, draw_small_specs


def plan_spec(spec, **options):
    return plan_quadratic_form(hamcomp.load(spec).network, **options)


@settings(max_examples=25)
@given(
    draw_small_specs(POLYNOMIAL, ["identity", "square"], ["mse", "Y^2 - abs(y)*Y"], max_qubits=12),
    st.sampled_from([None, 0, 30]),
    st.booleans(),
)
def test_phases_equal_the_loss_of_random_networks(spec, max_ancillas, minimize_ancillas):
    spec["penalty"] = None
    assume(sum(layer["activation"] != "identity" for layer in spec["layers"]) < 3)
    plan = plan_spec(spec, minimize_ancillas=minimize_ancillas)
    assume(count_layer(plan, None).cx < 5_000)
    assert_layer_matches_spec(build_checked_layer(plan, max_ancillas), spec, count=4)


@pytest.mark.parametrize(("inputs", "hidden", "bits"), [(5, 8, 1), (4, 5, 1), (3, 3, 3), (4, 2, 2)])
def test_square_networks_are_exact_on_full_length_floats(inputs, hidden, bits):
    spec = make_square_spec(inputs, hidden, bits, rows=4)
    spec["data"]["X"] = np.random.default_rng(1).normal(size=(4, inputs))
    assert_layer_matches_spec(build_checked_layer(plan_spec(spec)), spec, count=3)


def test_the_cost_does_not_depend_on_the_samples():
    costs = {count_layer(plan_spec(make_square_spec(4, 5, 2, rows=rows)), None) for rows in (3, 3000)}
    assert len(costs) == 1


def test_fewer_ancillas_cost_more_gates_in_small_steps():
    spec = make_square_spec(6, 7, rows=3)
    plan = plan_spec(spec)
    costs = [count_layer(plan, cap).cx for cap in range(count_layer(plan, None).ancillas, 19, -4)]
    ratios = np.array(costs[1:]) / costs[:-1]
    assert len(ratios) >= 6
    assert 1 <= ratios.min() <= ratios.max() < 1.3
    assert_layer_matches_spec(build_checked_layer(plan, 20), spec, count=2)


def test_a_network_with_few_coefficients_is_never_estimated_from_none():
    deep = make_lattice_spec([4] * 5 + [1], "square", 1, levels=2, rows=16)
    sparse = make_square_spec(60, 40, rows=3)
    sparse["data"]["X"][:, 5:] = 0
    assert select_stride(hamcomp.load(deep).network) == select_stride(hamcomp.load(sparse).network) == 1


def test_an_estimate_from_some_coefficients_is_near_the_count():
    spec = make_square_spec(20, 3, rows=3)
    exact, estimate = count_layer(plan_spec(spec), None), count_layer(plan_spec(spec, stride=3), None, stride=3)
    assert (exact.is_exact, estimate.is_exact) == (True, False)
    assert estimate.cx == pytest.approx(exact.cx, rel=0.1)
