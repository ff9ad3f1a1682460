"""The flip kernel against a plain forward pass, the Boltzmann distribution and exact diagonalisation."""

import numpy as np
import pytest
from hypothesis import given, settings

import hamcomp
from hamcomp.classical.chains import Chain, plan_flips, sample
from hamcomp.classical.graph import GraphPlan
from hamcomp.classical.margins import try_plan_margins
from hamcomp.classical.pairs import try_plan_pairs
from hamcomp.passes.algebra.masks import unpack_indices
from hamcomp.passes.evaluation.forward import evaluate_losses
from tests.support.classical import RELU_SPEC, make_perceptron
from tests.support.reference import ACTIVATIONS, compute_reference_loss, tabulate_reference_loss
from tests.support.strategies import draw_small_specs


def iter_visited_states(plan, flips=60, rounds=6):
    """Yield assignments reached by accepted and rejected flips, each with the kernel's running loss."""
    chain = Chain(plan, 2, seed=1)
    for beta in np.linspace(0, 3, rounds):
        chain.run(beta, 1.0, flips / plan.qubits)
        yield from zip(chain.bits, chain.losses, strict=True)


SMALL = pytest.mark.parametrize(
    "spec", [make_perceptron(5, 4), make_perceptron(5, 4, "mse"), RELU_SPEC], ids=["margins", "pairs", "graph"]
)


@settings(max_examples=60)
@given(draw_small_specs(hidden=ACTIVATIONS, max_qubits=12))
def test_the_running_loss_is_the_forward_pass(spec):
    network = hamcomp.load(spec).network
    for plan in filter(None, [GraphPlan(network), try_plan_margins(network), try_plan_pairs(network)]):
        for bits, loss in iter_visited_states(plan, rounds=3):
            expected = (
                evaluate_losses(network, bits[None])[0]
                if network.numerical
                else float(compute_reference_loss(spec, bits))
            )
            assert loss == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("loss", ["errors", "perceptron", "max(0, 1 - y*Y)"])
@pytest.mark.parametrize("layer", [{}, {"weights": {"bits": 2, "range": [-1, 1]}, "bias": "spin"}])
def test_hinge_shaped_losses_use_margins(loss, layer):
    spec = make_perceptron(12, 37, loss, **layer)
    for bits, value in iter_visited_states(try_plan_margins(hamcomp.load(spec).network)):
        assert value == pytest.approx(float(compute_reference_loss(spec, bits)), abs=1e-12)


@pytest.mark.parametrize("loss", ["mse", "Y^2 - abs(y)*Y"])
def test_quadratic_losses_use_pairs(loss):
    spec = make_perceptron(40, 9, loss, weights={"bits": 2, "range": [-1, 2]}, bias="binary") | {"penalty": "0.01*w**2"}
    for bits, value in iter_visited_states(try_plan_pairs(hamcomp.load(spec).network), flips=10_000):
        assert value == pytest.approx(float(compute_reference_loss(spec, bits)), abs=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "x*y*z - 2*x*y + floor(3*x) * ceil(y/3) + (x + y > 0.4) + min(x, y, z)",
        "exp(x) + log(2 + y) + sqrt(2 + z) + sin(x*y) + cos(z) + tan(x) + sigmoid(y) + (2 + x)**y",
        "asin(x) + acos(y) + atan(z) + sinh(x + z) + cosh(y) + tanh(x - y) + floor(exp(x)) + 1/(2 + z)",
    ],
)
def test_functions_of_several_variables(formula):
    grid = {"bits": 3, "range": [-0.7, 0.7]}
    network = hamcomp.load({"variables": {"x": grid, "y": grid, "z": "spin"}, "minimize": formula}).network
    for bits, loss in iter_visited_states(plan_flips(network), rounds=30):
        assert loss == pytest.approx(evaluate_losses(network, bits[None])[0], abs=1e-12)


@pytest.mark.parametrize("inputs", [4, 12])
@pytest.mark.parametrize("long_decimals", [False, True])
def test_exact_ties_stay_ties_after_a_million_flips(inputs, long_decimals):
    generator = np.random.default_rng(0)
    rows = generator.choice([0.1, 0.2, 0.3, 0], (24, inputs)).tolist()
    if long_decimals:
        rows.append([0.12345678901234568, 0.2, 0.32345678901234568, 1e-17] + [0] * (inputs - 4))
    layers = [{"units": 2, "weights": "spin", "bias": 0.1, "activation": "step"}, {"units": 1, "weights": "spin"}]
    spec = {"data": {"X": rows, "y": [k % 2 for k in range(len(rows))]}, "layers": layers, "loss": "errors"}
    for bits, loss in iter_visited_states(plan_flips(hamcomp.load(spec).network), flips=50_000, rounds=10):
        assert loss == compute_reference_loss(spec, bits)


def test_the_kernel_s_tanh_is_good_to_rounding():
    network = hamcomp.load({"variables": {"x": {"bits": 20, "range": [0, 25]}}, "minimize": "tanh(x)"}).network
    plan, rows = plan_flips(network), unpack_indices(np.geomspace(1, 2**20 - 1, 200).astype(int), 20)
    found = [Chain(plan, start=bits).run(0, sweeps=0).loss for bits in rows]
    assert found == pytest.approx(evaluate_losses(network, rows), rel=2e-15, abs=0)


def test_transcendental_values_that_cancel_tie():
    layers = [
        {"units": 2, "weights": "spin", "activation": "sigmoid"},
        {"units": 1, "weights": 1, "bias": -1, "activation": "step"},
    ]
    spec = {"data": {"X": [[x / 7] for x in range(1, 30)], "y": [1] * 29}, "layers": layers, "loss": "errors"}
    plan = plan_flips(hamcomp.load(spec).network)
    assert [Chain(plan, start=bits).run(0, sweeps=0).loss for bits in unpack_indices(np.arange(4), 2)] == [29, 0, 0, 0]


def assert_drawn_from(rows, probabilities, bias=0.0):
    """Each state's share is within five standard errors, taken from 40 stretches of the chain."""
    states = (rows @ (1 << np.arange(rows.shape[1]))).reshape(40, -1)
    shares = np.array([np.bincount(part, minlength=len(probabilities)) / len(part) for part in states])
    error = np.maximum(shares.std(axis=0, ddof=1) / 40**0.5, np.sqrt(probabilities / len(rows)))
    assert np.all(np.abs(shares.mean(axis=0) - probabilities) < 5 * error + bias)
    assert np.abs(shares.mean(axis=0) - probabilities).sum() / 2 < 0.02


@SMALL
@pytest.mark.parametrize("beta", [0, 1.3])
def test_a_fixed_temperature_samples_the_boltzmann_distribution(spec, beta):
    weights = np.exp(-beta * np.array(tabulate_reference_loss(spec), float))
    assert_drawn_from(sample(hamcomp.load(spec).network, beta, 200_000), weights / weights.sum())


@SMALL
def test_a_fixed_field_matches_exact_diagonalisation(spec):
    beta, field, table = 2.0, 0.7, np.array(tabulate_reference_loss(spec), float)
    states = np.arange(len(table))
    levels, vectors = np.linalg.eigh(np.diag(table) - field * (np.bitwise_count(states[:, None] ^ states) == 1))
    quantum, classical = vectors**2 @ np.exp(-beta * levels), np.exp(-beta * table)
    assert np.abs(quantum / quantum.sum() - classical / classical.sum()).sum() / 2 > 0.1
    rows = sample(hamcomp.load(spec).network, beta, 40_000, field=field, replicas=16, sweeps=5)
    assert_drawn_from(rows, quantum / quantum.sum(), bias=5e-4)  # the error of 16 Trotter slices


def test_a_flip_recomputes_only_the_terms_that_read_it():
    def estimate_work(count):
        chain = [f"s{k}*s{k + 1}" for k in range(count - 1)]
        spec = {"variables": {f"s{k}": "spin" for k in range(count)}, "minimize": chain}
        return GraphPlan(hamcomp.load(spec).network).work

    assert estimate_work(200) < 1.1 * estimate_work(20)
