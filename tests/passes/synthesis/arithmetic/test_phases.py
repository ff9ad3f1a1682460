"""Arithmetic synthesis applies the forward pass's loss as a phase, under every layout."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from qiskit import qasm2
from qiskit_aer import AerSimulator

import hamcomp
from hamcomp.passes.codegen.qasm import emit_qasm, select_syntax
from hamcomp.passes.synthesis.arithmetic import plan, planning
from hamcomp.passes.trotter.steps import build_trotter_circuit
from tests.support.cost_layers import assert_phases_match, build_checked, make_layer, make_spec, sample_assignments
from tests.support.paths import WORKLOADS
from tests.support.reference import (
    ACTIVATIONS,
    compute_reference_loss,
    compute_reference_state,
    tabulate_reference_loss,
)
from tests.support.strategies import ENCODINGS, INPUTS, LOSSES, STEPS, draw_small_specs

supported_specs = draw_small_specs(hidden=STEPS, output=ACTIVATIONS, max_qubits=6).map(
    lambda spec: {key: value for key, value in spec.items() if key != "penalty"}
)


def iter_all_layouts(network):
    """Yield layers that together use every layout that the planner evaluates, with and without an ancilla cap."""
    planned = plan(network)
    yield build_checked(planned)
    batch_layouts = [planning._LayoutCandidates(candidate.batch) for candidate in planned._candidates]
    options = [
        list({c.layout: c for cap in (None, 0) for c in layouts.list_candidates(cap)}.values())
        for layouts in batch_layouts
    ]
    for index in range(max(map(len, options), default=0)):
        yield build_checked(
            replace(planned, exact=False, _candidates=tuple(batch[index % len(batch)] for batch in options))
        )


def assert_matches_reference(spec, build_layers=iter_all_layouts, max_count=64):
    network = hamcomp.load(spec).network
    bits = sample_assignments(network.qubits, max_count)
    assert_phases_match(build_layers(network), bits, [compute_reference_loss(spec, row) for row in bits])


def build_cheapest(network):
    return [build_checked(plan(network))]


@given(supported_specs)
@settings(max_examples=25)
def test_phases_equal_the_forward_pass_on_every_basis_state(spec):
    assert_matches_reference(spec)


def make_wide_spec(seed):
    """Return a random spec too wide for truth tables, so that counters are used."""
    choose = random.Random(seed).choice
    width, values, depth, loss = choose([5, 8, 13]), choose(INPUTS), 1 + seed % 4, choose(LOSSES)
    inputs = [[choose(values) for _ in range(width)] for _ in range(choose([3, 6]))]
    inputs += [inputs[0], [-value for value in inputs[1]]]
    layers = []
    for index in range(depth):
        last = index == depth - 1
        names = list(ACTIVATIONS) if last else [*STEPS, "step", "sign"]
        signed = layers[-1]["activation"] == "sign" if layers else values == [-1, 1]
        activation = choose([name for name in names if not (signed and name == "majority")])
        units = choose([1, 2] if last else [2, 3, 4])
        layers.append(make_layer(units, choose(ENCODINGS), activation, bias=choose([0, 0, -1, 0.1, *ENCODINGS[:3]])))
        if seed % 3 == 0:
            links = [0, 1, -0.5, *(f"{name}{index}" for name in "abcdefg")]
            layers[-1]["pattern"] = [[f"a{index}", *(choose(links) for _ in range(width - 1))] for _ in range(units)]
        width = units
    labels = {"linear": [0, 1], "perceptron": [-1, 1], "errors": [-1, 1]}.get(loss, [-1, 0, 0.5, 2])
    return make_spec(inputs, [[choose(labels) for _ in range(width)] for _ in inputs], *layers, loss=loss)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 7, 9, 10])
def test_wider_and_deeper_networks_are_exact(seed):
    assert_matches_reference(make_wide_spec(seed), max_count=6)


@pytest.mark.parametrize("inputs", [6, 7, 8, 9, 33])
@pytest.mark.parametrize(("activation", "loss"), [("identity", "perceptron"), ("sign", "errors")])
def test_spins_are_exact_at_each_parity_of_the_fan_in(inputs, activation, loss):
    rows = np.random.default_rng(inputs).choice([-1, 1], (10, inputs + 1)).tolist()
    spec = make_spec([row[1:] for row in rows], [row[0] for row in rows], make_layer(1, "spin", activation), loss=loss)
    assert_matches_reference(spec, max_count=8)


@pytest.mark.parametrize("hidden", [[], [make_layer(1, "binary", "step", bias=-0.3)]])
def test_an_exact_tie_is_not_broken_by_rounding(hidden):
    # In floats, 0.7 + 0.1 − 0.5 − 0.3 is below 0.
    output = make_layer(1, "binary", "step", bias=-0.3)
    assert_matches_reference(
        make_spec([[0.1, 0.2, 0, -0.3], [0.7, 0.1, -0.5, 0.3]], [0, 1], *hidden, output, loss="errors")
    )


def test_hidden_units_of_few_bits_need_no_lattice():
    inputs = np.random.default_rng(0).normal(size=(5, 2)).tolist()
    layers = make_layer(2, "spin", "sign", bias=0.25), make_layer(1, "spin", "sign")
    assert_matches_reference(make_spec(inputs, [1, -1, 1, 1, -1], *layers, loss="errors"))


def test_the_widest_counter_is_exact():
    inputs = np.random.default_rng(0).integers(-2500, 2500, (3, 40)).tolist()
    spec = make_spec(inputs, [1, -1, 1], make_layer(1, "spin", "sign"), loss="errors")
    assert plan(hamcomp.load(spec).network).ancillas >= 16
    assert_matches_reference(spec, build_cheapest, max_count=8)


@pytest.mark.parametrize("expression", ["z > 0", "3 - 5*(1 - 2*z >= z)"])
def test_any_one_comparison_serves_as_a_hidden_activation(expression, monkeypatch):
    references = {"z > 0": lambda z, n: int(z > 0), "3 - 5*(1 - 2*z >= z)": lambda z, n: 3 - 5 * (3 * z <= 1)}
    monkeypatch.setitem(ACTIVATIONS, expression, references[expression])
    layers = make_layer(2, "spin", expression), make_layer(1, "spin", "relu")
    assert_matches_reference(make_spec([[1, 1], [1, -2], [0, 1]], [0, 1, 2], *layers, loss="mse"))


def compute_aer_distribution(text, qubits):
    circuit = qasm2.loads(text).remove_final_measurements(inplace=False)
    circuit.save_probabilities()
    probabilities = AerSimulator(max_parallel_threads=1).run(circuit).result().data()["probabilities"]
    assert probabilities[2**qubits :].sum() < 1e-20
    return probabilities[: 2**qubits]


def assert_same_anneal(spec):
    problem = hamcomp.load(spec)
    expanded = hamcomp.compile(problem, ancillas=0, anneal={"steps": 2, "shape": "linear"})
    circuit = build_trotter_circuit(plan(problem.network, for_simulation=True).build(), expanded.schedule)
    actual = compute_aer_distribution(
        "".join(emit_qasm(circuit, select_syntax(2, "standard", False), [])), problem.qubits
    )
    assert actual == pytest.approx(compute_aer_distribution(expanded.qasm(), problem.qubits), abs=1e-10)
    return actual, expanded.schedule


@given(supported_specs)
@settings(max_examples=6)
def test_aer_gives_the_distribution_of_the_expansion(spec):
    actual, schedule = assert_same_anneal(spec)
    assert actual == pytest.approx(
        abs(compute_reference_state(tabulate_reference_loss(spec), schedule.gammas, schedule.betas)) ** 2
    )


@pytest.mark.parametrize("name", ["pixels"])
def test_aer_agrees_with_the_expansion_on_workloads(name):
    assert_same_anneal(WORKLOADS / f"{name}.yaml")
