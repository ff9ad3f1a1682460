import itertools
from math import comb

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

import hamcomp
from hamcomp.passes.analysis.bounds.closed_form import HIDDEN, INPUTS, derive_closed_form
from hamcomp.passes.analysis.bounds.structure import compute_bounds
from hamcomp.passes.synthesis.parity import count_ladder_cx
from tests.support.paths import WORKLOADS
from tests.support.strategies import POLYNOMIAL, draw_multiclass_specs, draw_small_specs

TWO_BITS = {"bits": 2, "range": [-1, 1]}


def load_random_problem(inputs, layers, loss="mse"):
    generator = np.random.default_rng(inputs)
    data = {"X": generator.normal(size=(6, inputs)).round(5), "y": generator.normal(size=(6, layers[-1]["units"]))}
    return hamcomp.load({"data": data, "layers": layers, "loss": loss})


def evaluate_closed_form(form):
    return int(form.z_terms.subs(form.sizes).doit())


def assert_bounds_hold(problem):
    bounds, hamiltonian = compute_bounds(problem.network), hamcomp.expand(problem)
    assert bounds.t_terms >= hamiltonian.t_terms
    assert 2**problem.qubits > bounds.z_terms >= hamiltonian.z_terms
    assert bounds.degree >= hamiltonian.degree
    assert bounds.ladder_cx >= count_ladder_cx(hamiltonian.z)
    if form := derive_closed_form(problem.network):
        assert evaluate_closed_form(form) >= hamiltonian.z_terms
    return bounds, hamiltonian


@settings(max_examples=60)
@given(draw_small_specs(max_qubits=9) | draw_multiclass_specs())
def test_bounds_hold_on_random_networks(spec):
    assert_bounds_hold(hamcomp.load(spec))


@settings(max_examples=50)
@given(draw_small_specs(POLYNOMIAL, POLYNOMIAL, ["mse", "linear"], max_qubits=12))
def test_bounds_hold_on_random_polynomial_networks(spec):
    assert_bounds_hold(hamcomp.load(spec))


@pytest.mark.parametrize("activation", ["square", "z**3"])
@pytest.mark.parametrize("weights", ["spin", "binary", TWO_BITS])
def test_the_z_bound_of_one_hidden_layer_is_within_four_times(activation, weights):
    shapes = [(3, 2, 0, 1), (2, 3, "spin", 1), (3, 2, 0.5, 2), (1, 3, 0, 1)]
    for (inputs, units, bias, outputs), last in itertools.product(shapes, [weights, 1]):
        hidden = {"units": units, "weights": weights, "bias": bias, "activation": activation}
        bounds, hamiltonian = assert_bounds_hold(
            load_random_problem(inputs, [hidden, {"units": outputs, "weights": last, "bias": bias}])
        )
        assert bounds.z_terms <= 4 * hamiltonian.z_terms


def test_shared_weights_are_not_counted_once_for_each_unit():
    pattern = [[0] * shift + list("abcde") + [0] * (3 - shift) for shift in range(4)]
    hidden = {"units": 4, "weights": "spin", "activation": "square", "pattern": pattern}
    bounds, hamiltonian = assert_bounds_hold(load_random_problem(8, [hidden, {"units": 1, "weights": "spin"}]))
    assert bounds.z_terms <= 4 * hamiltonian.z_terms


def test_square_units_give_the_known_closed_form_at_any_size():
    pairs = sympy.binomial(INPUTS, 2)
    expected = HIDDEN * (1 + pairs) + sympy.binomial(HIDDEN, 2) * (1 + pairs) ** 2
    expected += HIDDEN * (pairs + sympy.binomial(INPUTS, 4))
    layers = [{"units": 40, "weights": "spin", "activation": "square"}, {"units": 1, "weights": "spin"}]
    network = load_random_problem(100, layers).network
    assert sympy.expand(derive_closed_form(network).z_terms - expected) == 0
    m = 1 + comb(100, 2)
    assert compute_bounds(network).z_terms == 40 * m + comb(40, 2) * m**2 + 40 * (m - 1 + comb(100, 4))


def test_functions_and_very_deep_networks_are_bounded():
    variables = {"u": {"bits": 7, "range": [0, 1]}, "v": TWO_BITS}
    bounds, hamiltonian = assert_bounds_hold(
        hamcomp.load({"variables": variables, "minimize": "u**4 - u*v + cos(v) + 2"})
    )
    assert bounds.z_terms < 2 * hamiltonian.z_terms
    deep = load_random_problem(2, [{"units": 2, "weights": "spin", "activation": "z**3"}] * 30)
    assert compute_bounds(deep.network).degree <= deep.qubits


def test_zero_inputs_tighten_the_bound():
    layers = [{"units": 1, "weights": "spin", "activation": "step"}]
    problem = hamcomp.load({"data": {"X": np.eye(50), "y": np.ones(50)}, "layers": layers, "loss": "mse"})
    assert (compute_bounds(problem.network).z_terms, compute_bounds(problem.network).degree) == (50, 1)


def test_analyze_gives_bounds_where_it_cannot_count(cli):
    report = cli("analyze", WORKLOADS / "perceptron-63.yaml", "--json").json
    assert (report["t_terms"], report["z_terms"], report["degree"]) == (None, None, None)
    assert report["bounds"]["z_terms"] == 2**63 - 1
    assert report["bounds"]["formula"] == "2**inputs - 1"
    assert report["routes"]["arithmetic"]["cx"] > 0
    assert "at most 9.23e+18" in cli("analyze", WORKLOADS / "perceptron-63.yaml").out
