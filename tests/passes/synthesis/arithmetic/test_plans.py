"""The gate counts and the limits of threshold arithmetic."""

import subprocess
import sys

import numpy as np
import pytest

import hamcomp
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic import UnsupportedNetwork, extrapolation, plan, planning
from hamcomp.passes.synthesis.arithmetic.strategy import ThresholdArithmetic
from hamcomp.passes.synthesis.arithmetic.tour import find_tour
from hamcomp.passes.synthesis.strategy import AncillaCapError, SynthesisInput
from tests.support.cost_layers import assert_phases_match, build_checked, make_layer, make_spec, sample_assignments
from tests.support.paths import WORKLOADS


def load_workload(name):
    return hamcomp.load(WORKLOADS / f"{name}.yaml").network


def make_network(inputs, labels, *layers, loss):
    return hamcomp.load(make_spec(inputs, labels, *layers, loss=loss)).network


def make_perceptron(inputs, samples, seed=1):
    rows = np.random.default_rng(seed).choice([-1, 1], (samples, inputs + 1))
    return make_network(rows[:, 1:], rows[:, 0], make_layer(1, "spin", "identity"), loss="perceptron")


def make_committee(inputs, labels, hidden):
    layers = make_layer(hidden, "binary", "majority"), make_layer(1, "binary", "majority")
    return make_network(inputs, labels, *layers, loss="linear")


def build_and_verify(network, **options):
    layer, bits = build_checked(plan(network, **options)), sample_assignments(network.qubits, 12)
    assert_phases_match([layer], bits, evaluate_losses(network, bits))
    return layer


@pytest.mark.parametrize(
    ("name", "cx", "ancillas"),
    [
        ("pixels", 244, 2),
        ("perceptron-11", 299, 4),
        ("perceptron-15", 478, 4),
        ("perceptron-21", 1_153, 6),
        ("perceptron-63", 9_232, 7),
        ("perceptron-255", 182_804, 9),
        ("binary-6-3-1", 563, 12),
        ("binary-16-4-1", 6_380, 20),
    ],
)
def test_workloads_keep_their_counts(name, cx, ancillas):
    assert plan(load_workload(name)).exact
    layer = build_and_verify(load_workload(name))
    assert layer.cx <= cx
    assert layer.ancillas <= ancillas


@pytest.mark.parametrize(("inputs", "samples"), [(20, 30), (63, 50), (100, 40)])
def test_other_perceptrons_cost_no_more_than_the_formula(inputs, samples):
    k = (inputs + 1).bit_length() - inputs % 2
    assert (
        build_and_verify(make_perceptron(inputs, samples)).cx
        <= samples * ((k + 0.5) * inputs / 2 + k * k) + (2 * k + 3) * inputs
    )


def test_other_committees_cost_about_the_same():
    random = np.random.default_rng(5)
    layer = build_and_verify(make_committee((random.random((32, 16)) < 0.65) * 1, random.integers(0, 2, 32), 4))
    assert layer.cx <= 8_000
    assert layer.ancillas <= 20


def test_fewer_ancillas_cost_more_cx_until_nothing_fits():
    network = load_workload("binary-16-4-1")
    layers = {cap: build_and_verify(network, max_ancillas=cap) for cap in (9, 14, 20)}
    assert all(layer.ancillas <= cap for cap, layer in layers.items())
    assert layers[9].cx > layers[14].cx > layers[20].cx
    with pytest.raises(AncillaCapError, match="needs 9 ancillas here, and the cap is 8"):
        plan(network, max_ancillas=8)


def test_a_simulation_prefers_few_ancillas():
    assert build_and_verify(load_workload("binary-6-3-1"), for_simulation=True).ancillas == 3
    assert build_and_verify(load_workload("perceptron-21"), for_simulation=True).ancillas == 5


def test_repeated_cancelling_and_idle_samples_cost_nothing():
    rows, labels = [[1, 1, 1, 0, 0, 1], [0, 1, 1, 1, 1, 0]], [1, 0]
    extra = [*rows, *[[1, 0, 1, 0, 1, 0]] * 2, [1, 0, 0, 0, 0, 1]]
    assert (
        build_and_verify(make_committee(rows + extra, [*labels, *labels, 0, 1, 1], 3)).cx
        == plan(make_committee(rows, labels, 3)).cx
    )


def test_a_loss_that_is_linear_in_the_weights_takes_no_cx():
    network = make_network([[1, 2, 3], [2, 0, -1]], [0, 1], make_layer(1, "spin", "identity"), loss="linear")
    layer = build_and_verify(network, max_ancillas=0)
    assert (layer.cx, len(layer)) == (0, 3)


@pytest.mark.parametrize(
    "layers",
    [[make_layer(1, "spin", "identity")], [make_layer(2, "binary", "majority"), make_layer(1, "binary", "identity")]],
)
def test_the_scale_of_the_loss_changes_no_count(layers):
    data = load_workload("pixels").samples.inputs.to_floats(), [0.1, 0.2, -0.3, 0.7, -0.6, -0.1, 2, -2, 1, 1]
    networks = [make_network(*data, *layers, loss=f"{scale}*max(0, 1 - y*Y)") for scale in ("1e-12", "1", "1e12")]
    assert len({plan(network).build().resources for network in networks}) == 1


def test_many_samples_get_an_estimate_that_is_close(monkeypatch):
    monkeypatch.setattr(planning, "_EXACT_WORK", 0)
    planned = plan(make_perceptron(63, 100))
    layer = planned.build()
    assert not planned.exact
    assert planned.ancillas == layer.ancillas
    assert layer.cx <= planned.cx <= 1.15 * layer.cx


def test_a_layer_past_the_limit_is_counted_but_not_built(monkeypatch):
    monkeypatch.setattr(planning, "MAX_LAYER_CX", 200)
    planned = plan(load_workload("perceptron-11"))
    with pytest.raises(TooLarge, match=f"about {planned.cx} CX"):
        planned.build()


@pytest.mark.parametrize("hidden", [[], [make_layer(2, "spin", "step")]])
def test_inputs_off_a_lattice_are_refused_until_they_have_levels(hidden):
    inputs = np.random.default_rng(0).normal(size=(20, 12))
    spec = make_spec(inputs, [0, 1] * 10, *hidden, make_layer(1, "spin", "step"), loss="errors")
    with pytest.raises(UnsupportedNetwork, match=r"(?s)lattice.*data\.levels"):
        plan(hamcomp.load(spec).network)
    spec["data"] |= {"scale": "minmax", "levels": 4}
    assert build_and_verify(hamcomp.load(spec).network).cx


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (WORKLOADS / "square-8-8-1.yaml", "hidden layer 1 are not thresholds"),
        (
            make_spec([[1]], [1], make_layer(1, "spin", "z*step(z)"), make_layer(1, "spin", "step"), loss="mse"),
            "thresholds",
        ),
        (make_spec([[1, 1]], [1], make_layer(1, "spin", "log(z)"), loss="mse"), "undefined"),
        ({"variables": {"a": "spin", "b": "spin"}, "minimize": "a*b"}, "function to minimise"),
    ],
)
def test_an_unsupported_network_is_refused_with_its_cause(spec, reason):
    with pytest.raises(UnsupportedNetwork, match=reason):
        plan(hamcomp.load(spec).network)


def test_a_tour_finds_a_shuffled_chain_of_single_changes():
    rows = np.tril(np.ones((40, 100), np.int8))
    shuffled = rows[np.random.default_rng(0).permutation(40)]
    order = find_tour(shuffled)
    assert sorted(order) == list(range(40))
    assert np.abs(np.diff(shuffled[order], axis=0, prepend=0, append=0)).sum() == 80


def test_a_tour_of_many_blocks_visits_each_row_once():
    assert sorted(find_tour(np.random.default_rng(0).integers(-2, 3, (1100, 5)))) == list(range(1100))


def test_planning_a_perceptron_does_not_load_numba():
    network = f"hamcomp.load({str(WORKLOADS / 'perceptron-63.yaml')!r}).network"
    code = f"import sys, hamcomp, hamcomp.passes.synthesis.arithmetic as a; a.plan({network})"
    code += "; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_wide_layer_is_estimated_from_narrower_copies(monkeypatch):
    monkeypatch.setattr(extrapolation, "_MIN_WIDE_UNITS", 256)
    monkeypatch.setattr(extrapolation, "_MIN_COPY_UNITS", 64)
    network = make_committee([[1, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 1]], [0, 1, 1], 300)
    strategy = ThresholdArithmetic(SynthesisInput(network, CompileOptions()))
    estimate, layer = strategy.estimate_cost(), strategy.synthesize()
    assert estimate.kind == "estimate"
    assert (estimate.cx, estimate.ancillas) == pytest.approx((layer.cx, layer.ancillas), rel=0.1)
    assert estimate.count_t_gates().t_total == pytest.approx(layer.resources.t_total, rel=0.1)
