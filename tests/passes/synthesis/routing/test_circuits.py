"""Routed files, as Qiskit reads them, against the all-to-all circuit of the same problem."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import qasm2, qasm3
from qiskit.transpiler import CouplingMap

import hamcomp
from hamcomp.passes.synthesis.routing import router, sabre, strategy
from tests.support.devices import assert_on_map, build_network, compute_distribution, shorten_search
from tests.support.paths import WORKLOADS
from tests.support.strategies import draw_small_specs

TWO_BITS = {"bits": 2, "range": [-1, 1]}


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    shorten_search(monkeypatch)


def build_anneal(steps, mixer="binary"):
    return {"gammas": [0.3 + 0.2 * step for step in range(steps)], "betas": [0.7] * steps, "mixer": mixer}


def check_routed(spec, coupling, edges, anneal, **options):
    program = hamcomp.compile(spec, coupling=coupling, anneal=anneal, **options)
    circuit = qasm2.loads(program.qasm(), strict=True)
    assert_on_map(circuit, edges)
    assert len(circuit.qregs) == 1 and circuit.count_ops().get("cx", 0) == program.resources.circuit.cx
    expected = compute_distribution(hamcomp.compile(spec, anneal=anneal, ancillas=0).to_qiskit())
    assert np.abs(compute_distribution(circuit) - expected).max() < 1e-9
    return program


@st.composite
def draw_connected_maps(draw):
    """A random tree and a few more edges, on qubits with gaps in their numbers."""
    qubits = draw(st.permutations(range(12)))[: draw(st.integers(7, 9))]
    tree = [(qubit, draw(st.sampled_from(qubits[:index]))) for index, qubit in enumerate(qubits) if index]
    return tree + [tuple(draw(st.permutations(qubits))[:2]) for _ in range(draw(st.integers(0, 3)))]


@settings(max_examples=25)
@given(
    draw_small_specs(max_qubits=6),
    draw_connected_maps(),
    st.builds(build_anneal, st.integers(1, 3), st.sampled_from(["binary", "gray"])),
    st.sampled_from(["cx", "depth"]),
)
def test_random_networks_on_random_maps_give_the_all_to_all_distribution(spec, edges, anneal, optimize):
    check_routed(spec, edges, edges, anneal, optimize=optimize)


@pytest.fixture
def without_expansion(monkeypatch):
    """Refuses the expansion on the map, since it would be cheaper than arithmetic at these sizes."""
    create_router = strategy.create_router

    def create_ancilla_router(options, cx, wire_count):
        return create_router(options, cx if wire_count > 6 else 2**30, wire_count)

    monkeypatch.setattr(strategy, "create_router", create_ancilla_router)


@pytest.mark.usefixtures("without_expansion")
@pytest.mark.parametrize("steps", [1, 2])
def test_a_hidden_layer_on_ancillas_is_routed(steps):
    spec = build_network(3, {"units": 2, "activation": "sign"}, {"weights": 1}, values=[-1, 1], sample_count=4)
    edges = CouplingMap.from_grid(3, 4).get_edges()
    assert check_routed(spec, edges, edges, build_anneal(steps)).resources.ancillas


@pytest.mark.usefixtures("without_expansion")
@pytest.mark.parametrize(
    ("input_count", "layer", "values", "sample_count", "loss"),
    [
        (6, {}, [-1, 1], 3, "perceptron"),
        (5, {"bias": "spin", "activation": "tanh"}, [0, 1, 2], 4, "mse"),
        (3, {"weights": TWO_BITS, "activation": "relu"}, [-1, 0, 1], 4, "mse"),
    ],
)
def test_the_counter_on_a_line_is_exact(monkeypatch, input_count, layer, values, sample_count, loss):
    route_line, layers = router.Router.route_line, []

    def record_layer(*arguments):
        layers.append(route_line(*arguments))
        return layers[0]

    monkeypatch.setattr(strategy, "estimate_line_cx", lambda *_: 0)
    monkeypatch.setattr(router.Router, "route_line", record_layer)
    monkeypatch.setattr(router.Router, "select_cheapest", lambda _, candidates: (layers or candidates)[0])
    spec = build_network(input_count, layer, loss=loss, values=values, sample_count=sample_count) | {
        "penalty": "abs(w)"
    }
    program = check_routed(spec, "line", CouplingMap.from_line(20).get_edges(), build_anneal(2, "gray"))
    assert program.cost_layer.gates is layers[0].gates


def test_past_the_limits_of_the_search_the_network_is_routed(monkeypatch):
    monkeypatch.setattr(router, "MAX_SEARCHED_TERMS", 0)
    monkeypatch.setattr(router, "_MAX_SEARCHED_CX", 0)
    monkeypatch.setattr(sabre, "_SEGMENT_GATES", 16)
    spec = build_network(3, {"units": 2, "activation": "square"}, {})
    check_routed(spec, "heavy-hex", CouplingMap.from_heavy_hex(3).get_edges(), build_anneal(3))


def test_every_form_of_the_output_agrees(cli):
    arguments = "compile", "examples/circle.yaml", "--coupling", "grid", "-o", "circle.qasm"
    report = cli(*arguments, "--json").json
    circuit = qasm2.load("circle.qasm", strict=True)
    assert_on_map(circuit, CouplingMap.from_grid(2, 3).get_edges())
    assert circuit.count_ops()["cx"] == report["circuit"]["cx"] == 10 * report["cost_layer"]["cx"]
    measured = [circuit.find_bit(gate.qubits[0]).index for gate in circuit.data if gate.name == "measure"]
    assert report["layout"] == {"initial": measured, "final": measured}
    program = hamcomp.compile("examples/circle.yaml", coupling="grid")
    assert program.qasm() == open("circle.qasm", encoding="utf-8").read()  # noqa: SIM115
    for other in (program.to_qiskit(), qasm3.loads(program.qasm(3)), qasm2.loads(program.qasm(compact=True))):
        assert np.allclose(compute_distribution(other), compute_distribution(circuit), atol=1e-12)


def test_the_twine_works_on_gray_bits():
    spec = build_network(3, {"weights": {"bits": 3, "range": [-1, 1]}})
    program = check_routed(spec, "line", CouplingMap.from_line(9).get_edges(), build_anneal(3, "gray"))
    assert program.resources.cost_layer.cx <= 9**2 - 1 + 2 * 6


def test_a_small_map_caps_the_ancillas():
    assert hamcomp.compile(WORKLOADS / "perceptron-21.yaml", anneal=build_anneal(1)).resources.ancillas == 6
    edges = CouplingMap.from_grid(2, 13).get_edges()
    program = hamcomp.compile(WORKLOADS / "perceptron-21.yaml", coupling=edges, anneal=build_anneal(1))
    assert program.resources.ancillas == 5
