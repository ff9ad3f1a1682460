"""The relaxation against the forward pass and finite differences, and the three gradient methods."""

import numpy as np
import pytest
from hypothesis import given

import hamcomp
from hamcomp.classical.descent import Adam, EntropySgd, ReplicatedAdam
from hamcomp.classical.relaxation import Relaxation
from hamcomp.passes.evaluation.forward import evaluate_losses
from tests.support.paths import ROOT
from tests.support.reference import ACTIVATIONS, compute_reference_loss
from tests.support.strategies import draw_small_specs


def assert_gradient_matches_finite_differences(relaxation):
    generator = np.random.default_rng(0)
    positions, direction = generator.uniform(0.1, 0.9, (2, 3, relaxation.size))
    sharpness, step = np.array([0.5, 1.0, 2.0]), 1e-6
    loss, gradient = relaxation.compute_gradient(positions, sharpness)
    above, below = (relaxation.compute_gradient(positions + sign * step * direction, sharpness)[0] for sign in (1, -1))
    tolerance = 1e-7 * (1 + np.abs(loss).max())
    assert (gradient * direction).sum(axis=1) == pytest.approx((above - below) / (2 * step), rel=1e-4, abs=tolerance)


@given(draw_small_specs(hidden=ACTIVATIONS, output=ACTIVATIONS, max_qubits=12))
def test_the_gradient_matches_finite_differences(spec):
    assert_gradient_matches_finite_differences(Relaxation(hamcomp.load(spec).network))


def test_every_function_has_its_derivative():
    formula = (
        "exp(x) + log(2 + y) + sqrt(2 + x*y) + sin(x*y) + cos(y) + tan(x) + (2 + x)**y + x*y*z + 3*y*z*x + asin(x)"
        " + acos(y) + atan(z) + sinh(x + z) + cosh(y) + tanh(x - y) + 1/(2 + z) + abs(x) + min(x, y) + (x > z) + 7"
    )
    variables = {name: {"bits": 3, "range": [-0.7, 0.7]} for name in "xyz"}
    assert_gradient_matches_finite_differences(
        Relaxation(hamcomp.load({"variables": variables, "minimize": formula}).network)
    )


@given(draw_small_specs())
def test_sharp_sigmoids_give_the_true_loss_at_allowed_weights(spec):
    relaxation = Relaxation(hamcomp.load(spec).network)
    positions = np.random.default_rng(1).integers(0, relaxation.steps + 1, (4, relaxation.size)) / relaxation.steps
    with np.errstate(over="ignore"):
        relaxed = relaxation.compute_gradient(positions, np.full(4, 1e12))[0]
    true = [float(compute_reference_loss(spec, bits)) for bits in relaxation.round_to_bits(positions)]
    assert relaxed == pytest.approx(true, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("method", [Adam, EntropySgd, ReplicatedAdam])
def test_each_method_recovers_planted_weights_from_minibatches(method):
    inputs, planted = np.random.default_rng(0).normal(size=(300, 5)).round(2), [3, -2, 0, 1, -4]
    layer = {"units": 1, "weights": {"bits": 3, "range": [-4, 3]}}
    problem = hamcomp.load({"data": {"X": inputs, "y": (inputs @ planted).round(2)}, "layers": [layer], "loss": "mse"})
    trainer = method(problem, Relaxation(problem.network))
    bits = trainer.train([{name: choices[0] for name, choices in trainer.choices.items()}] * 3, [0]).bits
    assert trainer.minibatch < 300
    assert (bits.reshape(3, 5, 3) @ [1, 2, 4] - 4).tolist() == [planted] * 3


def test_accuracy_before_rounding_is_that_of_the_real_weights():
    # Only a real weight ratio between 1/4 and 1/2 separates these rows, and no pair of spins has one.
    data = {"X": [[1, 2], [-1, -2], [1, 4], [-1, -4]], "y": [1, -1, -1, 1]}
    problem = hamcomp.load({"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "errors"})
    trained = Adam(problem, Relaxation(problem.network)).train([{"sharpness": 8, "rate": 0.1, "penalty": 0}] * 8, [0])
    assert trained.unrounded["train"].max() == 1
    assert hamcomp.compare(problem, "exhaustive")["exhaustive"].loss == 2


def test_a_sigmoid_centred_on_a_tie_is_what_holds_adam_back_on_pixels():
    problem = hamcomp.load(ROOT / "examples" / "pixels.yaml")
    settings = [{"sharpness": 4, "rate": 0.1, "penalty": 0.3}] * 20
    plain, fitted = (
        evaluate_losses(
            problem.network, Adam(problem, Relaxation(problem.network, plain=plain)).train(settings, [0]).bits
        )
        for plain in (True, False)
    )
    assert fitted.min() == -5 < plain.min()
