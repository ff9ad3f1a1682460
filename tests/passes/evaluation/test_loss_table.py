from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from qiskit.quantum_info import SparsePauliOp

import hamcomp
from hamcomp.passes.algebra.functions import FUNCTIONS
from hamcomp.passes.algebra.masks import unpack_indices
from hamcomp.passes.evaluation import loss_kernel, loss_table
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.evaluation.loss_kernel import (
    LIBRARY_FUNCTIONS,
    define_function,
    plan_loss_kernels,
)
from tests.support.reference import ACTIVATIONS, tabulate_reference_loss
from tests.support.strategies import draw_small_specs


def test_a_table_from_terms_holds_their_signed_sum_across_several_blocks():
    generator = np.random.default_rng(0)
    parities, coefficients = generator.choice(2**19, 30, replace=False), generator.normal(size=30).round(3)
    labels = [f"{parity:019b}".replace("0", "I").replace("1", "Z") for parity in parities]
    table = hamcomp.load(SparsePauliOp(labels, coefficients)).pipeline.loss_table.table
    states = generator.integers(2**19, size=2000)
    signs = 1.0 - 2 * (np.bitwise_count(states[:, None] & parities) % 2)
    assert np.allclose(table[states], signs @ coefficients, atol=1e-12, rtol=0)


def evaluate_kernels_with_numpy(network):
    """Interpret the generated source on arrays of tiles × lanes, so that no kernel has to be compiled."""
    namespace = {name: FUNCTIONS[name].on_floats for name in LIBRARY_FUNCTIONS} | {
        "load": lambda array, index: array.ravel()[index],
        "read": lambda array, index: array.ravel()[index],
        "select": lambda left, right, if_true, if_false: np.where(left >= right, if_true, if_false),
        "invert": np.reciprocal,
        "invert_shared": np.reciprocal,
    }
    table = np.zeros(2**network.qubits)
    for kernel in (build_kernel() for build_kernel in plan_loss_kernels(network)):
        _, count, _, lanes = kernel.low.shape
        sample, high, tile, lane = np.ogrid[:count, : len(kernel.high), : len(kernel.low), :lanes]
        low_index = (tile * count + sample) * kernel.low.shape[2] * lanes + lane
        indices = kernel.high, (high * count + sample) * kernel.high.shape[2], kernel.constants
        with np.errstate(all="ignore"):
            values = define_function(kernel.source, namespace)(
                kernel.low, low_index, *indices, sample * indices[2].shape[1]
            )
        total = kernel.scale * (values + 0 * (sample + high + tile + lane)).sum(axis=0)
        total += kernel.low_totals.reshape(-1, lanes) + kernel.high_totals[:, None, None]
        table[(kernel.high_states[high] + kernel.tile_states[tile] + lane)[0]] += total
    return table


def compute_exact_table(network):
    return evaluate_losses(network, unpack_indices(np.arange(2**network.qubits), network.qubits), exact=True)


@settings(max_examples=60)
@given(draw_small_specs(hidden=ACTIVATIONS, output=ACTIVATIONS, max_qubits=8))
def test_generated_code_gives_the_loss_or_marks_the_state_as_undecided(spec):
    network = hamcomp.load(spec).network
    # Tiles of two states let a small network have qubits on both sides.
    with patch.multiple(loss_kernel, TILE_QUBITS=1, TILE_SIZE=2, MIN_QUBITS=2, _MAX_IMBALANCE=0):
        assume(plan_loss_kernels(network))
        table, expected = evaluate_kernels_with_numpy(network), compute_exact_table(network)
    is_decided = np.isfinite(table)
    assert network.numerical or is_decided.any()
    assert np.allclose(table[is_decided], expected[is_decided], rtol=0, atol=1e-13 * (1 + np.abs(expected).max()))


def build_unit_spec(activation, loss, inputs, **data):
    layer = {"units": 1, "weights": {"bits": 3, "range": [-1, 1]}, "activation": activation}
    return {"data": {"X": inputs, "y": np.resize([1, -1, -1], len(inputs)), **data}, "layers": [layer], "loss": loss}


DECIMALS = np.random.default_rng(0).normal(size=(150, 4)).round(1)


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        ("tanh", "errors"),
        ("floor(3*z) + abs(z)", "max(0, 1 - y*Y)"),
        ("sin(z) + cos(2*z) + atan(z)", "mse"),
        ("1/(1 + z**2)**2 + (1 + z**2)**0.3", "sqrt(abs(Y - y))"),
    ],
)
def test_rewrites_leave_no_state_undecided(activation, loss):
    network = hamcomp.load(build_unit_spec(activation, loss, DECIMALS[:20])).network
    assert np.allclose(evaluate_kernels_with_numpy(network), compute_exact_table(network), rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    "spec",
    [
        build_unit_spec("tanh", "mse", DECIMALS),
        build_unit_spec("identity", "log(1 + exp(-abs(Y))) + 1/(1 + exp(500*y*Y))", DECIMALS),
        # Standardised inputs are on no short lattice, and two equal columns make exact ties.
        build_unit_spec("sign", "errors", np.column_stack([DECIMALS[:, :2], DECIMALS[:, :2]]), scale="standard"),
    ],
)
def test_compiled_kernels_match_the_forward_pass(spec, monkeypatch):
    monkeypatch.setattr(loss_table, "_MIN_KERNEL_EVALUATIONS", 0)
    monkeypatch.setattr(loss_table, "_tabulate_in_blocks", None)
    table, states = hamcomp.load(spec).pipeline.loss_table, np.arange(2**12)
    assert np.abs(table.table - compute_exact_table(table.network)).max() <= table.tie_tolerance / 4
    if spec["loss"] == "errors":
        assert table.table[table.is_optimal(states)].tolist() == [table.minimum] * table.optimum_count


def test_an_undefined_value_behind_a_threshold_is_still_an_error(monkeypatch):
    monkeypatch.setattr(loss_table, "_MIN_KERNEL_EVALUATIONS", 0)
    spec = {"variables": {"x": {"bits": 10, "range": [0, 1]}}, "minimize": "max(log(x), -3) + (x > 2)*sqrt(0.99 - x)"}
    with pytest.raises(hamcomp.CompileError, match="undefined or infinite"):
        loss_table.tabulate_losses(hamcomp.load(spec).network)


@pytest.mark.parametrize("activation", ["sign", "majority", "z*(z > 0.25)"])
def test_the_forward_pass_decides_thresholds_of_long_inputs_exactly(activation):
    column = np.random.default_rng(0).normal(size=6)
    layer = {"units": 1, "weights": {"bits": 2, "range": [-1, 1]}, "bias": "binary", "activation": activation}
    data = {"X": np.column_stack([column, column]).tolist(), "y": [1, 0, 0.5] * 2, "rescale_labels": False}
    spec = {"data": data, "layers": [layer], "loss": "mse"}
    with patch.dict(ACTIVATIONS, {"z*(z > 0.25)": lambda z, *_: z * (z > 0.25)}):
        expected = [float(loss) for loss in tabulate_reference_loss(spec)]
    assert compute_exact_table(hamcomp.load(spec).network).tolist() == expected
