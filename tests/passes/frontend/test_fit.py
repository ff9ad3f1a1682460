"""Polynomial fits of activations, and the bounds stated for them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hamcomp
from hamcomp.passes.algebra.expression import FUNCTION_NAMES, parse
from hamcomp.passes.algebra.intervals import bound_formula
from hamcomp.passes.algebra.numeric import compute, to_floats
from hamcomp.passes.expansion.pauli import tabulate_polynomial
from tests.support.reference import ACTIVATIONS, compute_reference_loss, tabulate_reference_loss
from tests.support.strategies import draw_small_specs

NONPOLYNOMIAL = ("tanh", "sigmoid", "relu", "step")


def build_unit_spec(activation, degree, rows=((0.5, -1), (1, 2))):
    layer = {"units": 1, "weights": {"bits": 2, "range": [-1, 1]}, "activation": activation, "degree": degree}
    return {"data": {"X": rows, "y": [1, 0]}, "layers": [layer], "loss": "mse"}


@given(
    draw_small_specs(hidden=NONPOLYNOMIAL, output=(*NONPOLYNOMIAL, "identity"), max_qubits=6),
    st.integers(1, 5),
    st.integers(1, 7),
)
def test_error_bounds_hold(spec, degree, fitted_layers):
    for index, layer in enumerate(spec["layers"]):
        if not index or fitted_layers >> index & 1:
            layer["degree"] = degree
    problem = hamcomp.load(spec)
    fitted = tabulate_polynomial(hamcomp.expand(problem).z, list(range(problem.qubits))).to_floats()
    assert np.abs(fitted - np.array(tabulate_reference_loss(spec), float)).max() <= problem.fitted.loss_error + 1e-12
    for index, fits in problem.fitted.fits.items():
        for fit in fits:
            z = np.linspace(fit.low, fit.high, 41)
            true = [float(ACTIVATIONS[spec["layers"][index]["activation"]](point, 0)) for point in z.tolist()]
            assert np.abs(to_floats(compute(fit.formula, z=z)) - true).max() <= fit.error + 1e-12


def test_the_fit_is_near_best_on_the_reachable_range():
    (fit,) = hamcomp.load(build_unit_spec("relu", 2)).fitted.fits[0]
    assert (fit.low, fit.high) == (-3, 3)
    best = 3 / 16  # The best quadratic for |x| on [−1, 1] is x² + 1/8.
    assert best < fit.error < 2 * best


def test_errors_fall_with_the_degree_and_odd_functions_stay_odd():
    errors = [hamcomp.load(build_unit_spec("tanh", degree)).fitted.loss_error for degree in (3, 7, 11, 19)]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 1e-3
    assert hamcomp.expand(build_unit_spec("tanh", 2)).degree == 2


def test_a_fit_has_the_terms_of_its_degree_and_no_others():
    rows = np.random.default_rng(0).uniform(-1, 1, (30, 14)).round(3)
    layer = {"units": 1, "weights": "spin", "activation": "tanh", "degree": 3}
    spec = {"data": {"X": rows, "y": rows[:, 0]}, "layers": [layer], "loss": "mse"}
    # An odd cubic, less the label, squared.
    assert hamcomp.expand(spec).z_terms == sum(math.comb(14, degree) for degree in (1, 2, 3, 4, 6))


def test_a_run_reports_the_true_loss():
    spec = build_unit_spec("relu", 1)
    result = hamcomp.run(spec)
    assert result.loss == pytest.approx(float(compute_reference_loss(spec, result.bits)))
    assert result.loss == pytest.approx(float(min(tabulate_reference_loss(spec))))


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_enclosures_hold_every_value_and_derivative(name):
    formula = parse(f"{name}(z*z - z, 0.3 + z/9)" if name in ("max", "min", "pow") else f"{name}(2*z - 0.1)", ["z"])
    edges = np.linspace(-4, 4, 24)
    cells = bound_formula(formula, "z", edges)
    points = np.linspace(edges[:-1], edges[1:], 30)
    values = to_floats(compute(formula, z=points))
    derivatives = np.diff(values, axis=0) / np.diff(points, axis=0)
    for found, bounds in ((values, cells.value), (derivatives, cells.derivative)):
        assert np.isfinite(found).any()
        tolerance = 1e-9 * (1 + np.abs(found))
        assert not ((found < bounds.low - tolerance) | (found > bounds.high + tolerance)).any()
