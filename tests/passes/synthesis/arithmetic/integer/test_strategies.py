"""The two strategies through the library: their selection, their counts and their errors."""

import math

import numpy as np
import pytest

import hamcomp
from benchmarks.integer_networks import make_lattice_spec, make_square_spec, make_target_specs
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic.integer.strategy import IntegerUnits, QuadraticForm
from hamcomp.passes.synthesis.strategy import SynthesisInput
from tests.support.integer_layers import assert_layer_matches_spec, assert_phases_equal, draw_assignments

ONE_STEP = {"anneal": {"steps": 1, "time": 1}}
MAX_CX = {
    "square 8-8-1, spin": 9_900,
    "square 16-16-1, spin": 209_100,
    "square 4-4-1, 3 bits": 21_900,
    "square 8-8-1, 3 bits": 215_200,
    "relu 4-3-1": 22_500,
    "relu 16-4-1": 71_000,
    "square 4-4-4-4-1": 62_800,
}


def select_strategy(spec, **options):
    return hamcomp.compile({**spec, **ONE_STEP}, **options).pipeline.selection


def make_function(formula, variable_count):
    return {"variables": {f"x{index}": "binary" for index in range(variable_count)}, "minimize": formula}


@pytest.mark.parametrize("name", MAX_CX)
def test_gate_counts(name):
    strategy = QuadraticForm if "," in name else IntegerUnits
    network = hamcomp.load(make_target_specs()[name]).network
    estimate = strategy(SynthesisInput(network, CompileOptions())).estimate_cost()
    assert estimate.kind == "exact"
    assert estimate.cx <= MAX_CX[name]


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (make_square_spec(2, 2, rows=5), "expansion"),
        (make_square_spec(7, 7, rows=5), "quadratic-form"),
        (make_lattice_spec([12, 3, 1], "relu", 2, levels=4, rows=4), "integer-units"),
    ],
)
def test_the_cheapest_strategy_is_selected_and_applies_the_penalty(spec, name):
    spec = {**spec, "penalty": "abs(w)"}
    selection = select_strategy(spec)
    assert selection.name == name
    assert_layer_matches_spec(selection.layer, spec, count=2)


@pytest.mark.parametrize(("ancillas", "max_cx"), [("auto", 120), (6, 400)])
def test_a_product_of_twenty_variables_is_cheap(ancillas, max_cx):
    names = [f"x{index}" for index in range(20)]
    layer = select_strategy(make_function(f"x0*x1 - 3*{'*'.join(names)}", 20), ancillas=ancillas).layer
    bits = np.vstack([draw_assignments(20), 1 - np.eye(20, dtype=np.uint8)])
    assert layer.cx <= max_cx
    assert_phases_equal(layer, bits, [row[0] * row[1] - 3 * math.prod(row) for row in bits.tolist()])


def test_a_product_too_long_to_expand_compiles():
    layer = select_strategy(make_function("*".join(f"x{index}" for index in range(40)), 40)).layer
    assert layer.cx == 6 * 39


def test_a_large_expansion_is_abandoned_once_arithmetic_is_cheaper():
    selection = select_strategy(make_square_spec(6, 4, 3, rows=3))
    assert selection.name != "expansion"
    assert any("too many to be worth building" in str(candidate.estimate) for candidate in selection.alternatives)


def test_powers_and_kinks_of_long_sums_use_registers_and_the_rest_is_expanded():
    total = " + ".join(f"{index % 3 + 1}*x{index}" for index in range(30))
    selection = select_strategy(make_function(f"(({total})/9 - 3)**4 + abs({total} - 31) + cos(x0 + x1)", 30))
    bits = draw_assignments(30)
    sums = bits @ (np.arange(30) % 3 + 1)
    assert selection.name == "integer-units"
    assert_phases_equal(selection.layer, bits, (sums / 9 - 3) ** 4 + abs(sums - 31) + np.cos(bits[:, :2].sum(axis=1)))


@pytest.mark.parametrize(("strategy", "activation"), [(QuadraticForm, "square"), (IntegerUnits, "relu")])
def test_layers_train_on_top_of_a_frozen_tanh_layer(strategy, activation):
    spec = make_lattice_spec([2, 3, 3, 1], activation, 1, levels=4, rows=3)
    spec["layers"][0] |= {"weights": [[0.31, -0.7], [1.5, 0.02], [-0.4, 0.9]], "activation": "tanh"}
    layer = strategy(SynthesisInput(hamcomp.load(spec).network, CompileOptions())).synthesize()
    features = np.tanh(spec["data"]["X"] @ np.transpose(spec["layers"][0]["weights"]))
    assert_layer_matches_spec(layer, {**spec, "data": {**spec["data"], "X": features}, "layers": spec["layers"][1:]})


def test_a_loss_that_double_precision_angles_cannot_resolve_is_counted_but_not_built():
    network = hamcomp.load(make_lattice_spec([4] * 5 + [1], "square", 2, levels=2, rows=1, seed=1)).network
    strategy = IntegerUnits(SynthesisInput(network, CompileOptions()))
    assert strategy.estimate_cost().cx > 0
    with pytest.raises(hamcomp.TooLarge, match="64-bit angles"):
        strategy.synthesize()


def test_a_wide_tanh_layer_is_refused_with_an_activation_that_compiles():
    spec = make_lattice_spec([14, 2, 1], "tanh", 2, levels=3, rows=3)
    with pytest.raises(hamcomp.TooLarge, match="irrational") as error:
        select_strategy(spec)
    spec["layers"][0]["activation"] = error.value.fix.split('"')[1]
    assert select_strategy(spec).name == "integer-units"


def test_real_inputs_into_relu_are_refused_with_the_levels_that_compile():
    spec = make_lattice_spec([14, 2, 1], "relu", 2, levels=3, rows=3)
    spec["data"]["X"] = np.random.default_rng(0).normal(size=(3, 14))
    with pytest.raises(hamcomp.TooLarge, match="'scale: standard, levels: 8'"):
        select_strategy(spec)
    spec["data"] |= {"scale": "standard", "levels": 8}
    assert select_strategy(spec).name == "integer-units"


def test_a_cap_that_is_too_low_is_refused_with_one_that_fits():
    spec = make_lattice_spec([14, 3, 1], "relu", 2, levels=4, rows=5)
    with pytest.raises(hamcomp.TooLarge, match="the cap is 5") as error:
        select_strategy(spec, ancillas=5)
    required = int(error.value.fix.split()[1])
    assert select_strategy(spec, ancillas=required).layer.ancillas == required
