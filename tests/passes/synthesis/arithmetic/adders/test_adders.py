"""Layers of adders apply the forward pass's loss as a phase, with the T counts that they report."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import qasm2
from qiskit_aer import AerSimulator

import hamcomp
from hamcomp.passes.errors import NotApplicable
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic.adders import lowering
from hamcomp.passes.synthesis.arithmetic.adders.carry_save import split_digits
from hamcomp.passes.synthesis.arithmetic.adders.strategy import Adders, ExpansionAdders, QuadraticAdders
from hamcomp.passes.synthesis.strategy import AncillaCapError, SynthesisInput
from tests.support.cost_layers import make_layer, make_spec, sample_assignments
from tests.support.paths import ROOT, WORKLOADS
from tests.support.reference import ACTIVATIONS, compute_reference_loss
from tests.support.strategies import POLYNOMIAL, draw_multiclass_specs, draw_small_specs
from tests.support.t_counts import count_in_text

TWO_BITS = {"bits": 2, "range": [-1, 1]}


def simulate_phases(layer, bits):
    """Return H at each row of `bits`, up to a constant. Asserts that every ccx computes or uncomputes an AND."""
    rows = np.arange(len(bits), dtype=np.uint64)  # up to 64
    all_rows = 2 ** len(bits) - 1
    initial = [sum(int(bit) << row for row, bit in enumerate(column)) for column in bits.T] + [0] * layer.ancillas
    wires, energies, clean_before, clean_after = [*initial, all_rows], np.zeros(len(bits)), 0, 0
    for (first, second, target), angle in zip(layer.operands.tolist(), layer.angles.tolist(), strict=True):
        if angle:
            energies += angle / 2 * (1 - 2.0 * (np.uint64(wires[target]) >> rows & 1))
            continue
        before = wires[target]
        wires[target] ^= wires[first] & wires[second]
        if first >= 0:
            assert before == 0 or wires[target] == 0
            clean_before, clean_after = clean_before + (before == 0), clean_after + (wires[target] == 0)
    assert wires[:-1] == initial
    assert clean_before == clean_after >= layer.resources.toffoli
    return energies


def assert_applies_losses(layer, bits, losses):
    losses = np.array(losses, float)
    tolerance = 1e-11 * np.abs(losses).max() + 1e-14 * np.abs(layer.angles).sum() + 1e-13
    assert np.ptp(simulate_phases(layer, bits) - losses) <= tolerance


def plan_strategy(strategy_type, problem, max_ancillas):
    terms = problem.pipeline.expansion.z if strategy_type.needs_terms else None
    return strategy_type(SynthesisInput(problem.network, CompileOptions(max_ancillas), terms))


def build_checked_layer(strategy_type, problem, max_ancillas):
    """Build under `max_ancillas`, or under the cap that the refusal names."""
    try:
        strategy = plan_strategy(strategy_type, problem, max_ancillas)
    except AncillaCapError as error:
        max_ancillas = error.required
        strategy = plan_strategy(strategy_type, problem, max_ancillas)
    estimate, layer = strategy.estimate_cost(), strategy.synthesize()
    assert max_ancillas is None or layer.ancillas <= max_ancillas
    assert (estimate.cx, estimate.ancillas) == (layer.cx, layer.ancillas)
    return layer


def assert_matches_reference(strategy_type, spec, caps=(0, 25, 400), max_count=32):
    problem = hamcomp.load(spec)
    bits = sample_assignments(problem.qubits, max_count)
    losses = [compute_reference_loss(spec, row) for row in bits]
    for cap in caps:
        assert_applies_losses(build_checked_layer(strategy_type, problem, cap), bits, losses)


def make_random_spec(shape, activations, loss, rows=7, weights=TWO_BITS, inputs=(0, 1, 2, 3)):
    random = np.random.default_rng(shape)
    layers = [make_layer(n, weights, name, bias="spin") for n, name in zip(shape[1:], activations, strict=True)]
    data = random.choice(inputs, (rows, shape[0])).tolist(), random.choice([-1, 1], rows).tolist()
    return make_spec(*data, *layers, loss=loss)


@given(draw_small_specs(output=tuple(ACTIVATIONS), max_qubits=6) | draw_multiclass_specs())
@settings(max_examples=20)
def test_phases_equal_the_forward_pass_on_random_networks(spec):
    assert_matches_reference(ExpansionAdders, spec, caps=(5, 100))
    with suppress(NotApplicable):  # for a register over its limit; the wider networks below may not be refused
        assert_matches_reference(Adders, spec)


@given(draw_small_specs(hidden=POLYNOMIAL, output=POLYNOMIAL, losses=("mse",), max_qubits=6, max_layers=2))
@settings(max_examples=8)
def test_the_quadratic_form_equals_the_forward_pass(spec):
    assert_matches_reference(QuadraticAdders, spec)


@pytest.mark.parametrize(
    ("strategy_type", "spec"),
    [
        (Adders, make_random_spec((40, 1), ["identity"], "perceptron", 25, "spin", (-1, 1))),
        (Adders, make_random_spec((12, 1), ["identity"], "perceptron", inputs=range(-100, 100))),
        (Adders, make_random_spec((9, 1), ["tanh"], "mse")),
        (Adders, make_random_spec((12, 3, 1), ["relu", "sign"], "errors")),
        (Adders, make_random_spec((8, 3, 3, 1), ["sign", "relu", "identity"], "mse")),
        (Adders, make_random_spec((4, 3, 2, 1), ["square", "square", "identity"], "mse", 2, "spin", (0, 1))),
        (QuadraticAdders, make_random_spec((3, 4, 1), ["square", "identity"], "mse", inputs=(0.137, -1.2, 0.71))),
    ],
)
def test_wider_networks_are_exact_under_each_cap(strategy_type, spec):
    assert_matches_reference(strategy_type, spec, caps=(0, 90, 2000), max_count=8)


@pytest.mark.parametrize("activation", ["sign", "step", "3 - 5*(1 - 2*z >= z)"])
def test_threshold_units_of_few_bits_need_no_lattice(activation, monkeypatch):
    monkeypatch.setitem(ACTIVATIONS, "3 - 5*(1 - 2*z >= z)", lambda z, n: 3 - 5 * (3 * z <= 1))
    inputs = np.random.default_rng(0).normal(size=(6, 3)).tolist()
    inputs += [[0.1, 0.2, -0.3], [1e-9, 2e-9, 1e-7], [100.01, 100.02, 100.03]]  # a tie, a constant, a near tie
    layers = make_layer(1, TWO_BITS, activation), make_layer(1, "spin", "identity")
    spec = make_spec(inputs, np.cos(range(9)).tolist(), *layers, loss="mse")
    assert_matches_reference(Adders, spec, caps=(30,), max_count=64)


def test_a_long_product_takes_one_toffoli_for_each_factor():
    names = [f"x{index}" for index in range(20)]
    spec = {"variables": dict.fromkeys(names, "binary"), "minimize": "3*" + "*".join(names) + " - x0"}
    layer, bits = hamcomp.compile(spec, optimize="t").cost_layer.gates, sample_assignments(20, 16)
    assert_applies_losses(layer, bits, 3.0 * bits.all(axis=1) - bits[:, 0])
    assert layer.resources.toffoli == 19


@pytest.mark.parametrize(
    ("name", "cap", "toffoli", "t_total"),
    [
        ("perceptron-21", "auto", 334, 2_392),
        ("perceptron-63", "auto", 2_475, 13_330),
        ("perceptron-255", "auto", 19_676, 110_604),
        ("perceptron-63", 16, 1_625, 26_100),
        ("binary-16-4-1", "auto", 1_027, 4_780),
    ],
)
def test_workloads_keep_their_counts(name, cap, toffoli, t_total):
    program = hamcomp.compile(WORKLOADS / f"{name}.yaml", optimize="t", ancillas=cap, anneal={"steps": 1, "time": 1})
    layer, bits = program.cost_layer.gates, sample_assignments(program.problem.qubits, 32)
    assert_applies_losses(layer, bits, evaluate_losses(program.problem.network, bits))
    assert layer.resources.toffoli <= toffoli
    assert layer.resources.t_total <= t_total


def test_a_cap_below_the_adders_selects_the_rotation_counters():
    program = hamcomp.compile(WORKLOADS / "perceptron-21.yaml", optimize="t", ancillas=6)
    assert (program.selection.name, program.resources.circuit.ccx) == ("arithmetic", 0)


def test_the_matrix_method_takes_no_ancillas():
    problem = hamcomp.load(ROOT / "examples" / "quartic-matrix.yaml")
    assert hamcomp.compile(problem, optimize="t").cost_layer.gates.ancillas == 0
    assert hamcomp.analyze(problem, optimize="t").to_json()["cost_layer"]["ancillas"] == 0


def test_the_file_has_the_reported_counts_and_runs_in_aer():
    spec = make_spec(
        [[1, -1, 1, 1, -1], [1, 1, -1, 1, 1], [-1, 1, 1, 1, -1]],
        [1, -1, 1],
        make_layer(1, "spin", "identity"),
        loss="perceptron",
    )
    anneal, distributions = {"steps": 3, "time": 2}, []
    program = hamcomp.compile(spec, optimize="t", ancillas=8, anneal=anneal)
    assert program.resources.circuit.toffoli
    assert count_in_text(program.qasm()).items() <= program.to_json()["circuit"].items()
    assert "uncomputation by measurement" in str(program)
    for text in (program.qasm(), hamcomp.compile(spec, ancillas=0, anneal=anneal).qasm()):
        circuit = qasm2.loads(text, strict=True).remove_final_measurements(inplace=False)
        circuit.save_probabilities()
        distributions.append(AerSimulator(max_parallel_threads=1).run(circuit).result().data()["probabilities"][:32])
    assert distributions[0] == pytest.approx(distributions[1], abs=1e-12)


@pytest.mark.parametrize("cap", [60, None])
@pytest.mark.parametrize(
    ("strategy_type", "spec"),
    [
        (Adders, make_random_spec((16, 2, 1), ["relu", "sign"], "errors", 60)),
        (QuadraticAdders, make_random_spec((4, 6, 1), ["square", "identity"], "mse", 20, "spin", np.sin(range(50)))),
    ],
)
def test_an_estimate_is_close_to_the_built_layer(strategy_type, spec, cap, monkeypatch):
    monkeypatch.setattr(lowering, "_MAX_EXACT_WORK", 0)
    monkeypatch.setattr(lowering, "_MAX_PROBED_FORM_BITS", 30)
    strategy = plan_strategy(strategy_type, hamcomp.load(spec), cap and cap + 40 * (strategy_type is QuadraticAdders))
    estimate, layer = strategy.estimate_cost(), strategy.synthesize()
    assert estimate.kind == "estimate"
    assert estimate.count_t_gates().t_total == pytest.approx(layer.resources.t_total, rel=0.2)


@given(st.integers(-(2**70), 2**70))
def test_signed_digits_add_up_to_the_value(value):
    digits = split_digits(value)
    assert sum((-1) ** is_negative << exponent for exponent, is_negative in digits) == value
    assert len(digits) <= min(value.bit_count(), value.bit_length() // 2 + 1)
