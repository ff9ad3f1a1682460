"""Routed layers against a trace of their parities, and their gate counts."""

from collections import Counter
from itertools import combinations
from random import Random

import networkx
import numpy as np
import pytest

import hamcomp
from hamcomp.passes.ir.coupling import CouplingMap, CouplingSpec
from hamcomp.passes.ir.gate_table import Kind
from hamcomp.passes.synthesis.routing.beam import BeamSearch
from hamcomp.passes.synthesis.routing.frame import Frame
from hamcomp.passes.synthesis.routing.kernels import DISTANCE_SHIFT
from hamcomp.passes.synthesis.routing.router import Router
from tests.support.devices import build_network, shorten_search
from tests.support.paths import WORKLOADS

ONE_STEP = {"gammas": [0.3], "betas": [0.5]}
HEAVY_HEX = CouplingSpec("heavy-hex").build_map(115).edges


def route_terms(spec, shape, objective="cx", effort=1):
    """Return the resources of the routed layer, after checking its edges, its rotations and its layout."""
    terms = hamcomp.expand(hamcomp.load(spec)).z
    router = Router(CouplingSpec(shape), terms.qubits, objective, effort)
    layer = router.route_terms(terms)
    expected = Counter(
        (int.from_bytes(mask.tobytes(), "little"), 2 * coefficient)
        for mask, coefficient in zip(terms.masks, terms.coefficients.to_floats(), strict=True)
    )
    for directed in (layer, layer.reverse()):
        parities, rotations = Counter({qubit: 1 << k for k, qubit in enumerate(directed.layout.initial)}), Counter()
        for kind, operands, angle, _ in directed.gates.iter_gates():
            if kind == Kind.CX:
                assert router.physical_map.has_edge(*operands)
                parities[operands[1]] ^= parities[operands[0]]
            else:
                rotations[parities[operands[0]], angle] += 1
        assert +parities == {qubit: 1 << k for k, qubit in enumerate(directed.layout.final)}
        assert rotations == expected
    return layer.gates.resources


def test_the_distance_table_equals_a_breadth_first_search_over_cx_gates():
    region = CouplingSpec("grid").build_map(8)
    moves = [*region.edges, *(edge[::-1] for edge in region.edges)]
    graph = networkx.Graph((mask, mask ^ 1 << c) for mask in range(1, 256) for c, t in moves if mask >> t & 1)
    expected = networkx.multi_source_dijkstra_path_length(graph, {1 << wire for wire in range(8)})
    assert dict(enumerate((BeamSearch().get_distance_table(region) >> DISTANCE_SHIFT)[1:], 1)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_elimination_reduces_any_frame_to_a_permutation_on_the_edges(seed):
    random, region = Random(seed), CouplingMap.from_edges(networkx.random_labeled_tree(9, seed=seed).edges)
    frame, neighbors = Frame.from_placement(range(9)), region.neighbors
    frame.apply_gates(tuple(random.sample(range(9), 2)) for _ in range(60))
    while len(neighbors) > 1:
        removed = frame.eliminate_variable(neighbors)
        neighbors = {a: [b for b in neighbors[a] if b != removed] for a in neighbors if a != removed}
    assert frame.is_permutation
    assert all(region.has_edge(*gate) for gate in frame.gates[60:])


# The last column is the best of Qiskit, pytket and PauliOpt on the terms, and of Qiskit's routing at level 3.
@pytest.mark.parametrize(
    ("name", "shape", "max_cx", "peer_cx"),
    [
        ("circle", "line", 12, 22),
        ("circle", "grid", 12, 15),
        ("circle", "heavy-hex", 13, 19),
        ("square-2-2-1-2bit", "grid", 360, 422),
        ("perceptron-11", "line", 1400, 2459),
    ],
)
def test_workloads_beat_the_peers(name, shape, max_cx, peer_cx):
    assert route_terms(WORKLOADS / f"{name}.yaml", shape).cx <= max_cx < peer_cx


@pytest.mark.parametrize(("name", "coupling", "max_cx"), [("pixels", HEAVY_HEX, 450), ("perceptron-21", "line", 4900)])
def test_layers_on_ancillas_beat_qiskit_s_routing(name, coupling, max_cx):
    resources = hamcomp.compile(WORKLOADS / f"{name}.yaml", coupling=coupling, anneal=ONE_STEP).resources
    assert resources.ancillas and resources.cost_layer.cx <= max_cx


def test_a_network_wider_than_the_distance_table_is_searched_in_blocks(monkeypatch):
    shorten_search(monkeypatch)
    spec = build_network(5, {"units": 4, "activation": "square"}, {})
    searched = route_terms(spec, "line")
    monkeypatch.setattr("hamcomp.passes.synthesis.routing.router.MAX_SEARCHED_TERMS", 0)
    assert searched.cx < 0.9 * route_terms(spec, "line").cx


def test_a_complete_graph_takes_two_cx_a_term_on_a_line(monkeypatch):
    shorten_search(monkeypatch)
    minimize = " + ".join(f"s{a}*s{b}" for a, b in combinations(range(16), 2))
    assert (
        route_terms({"variables": {f"s{k}": "spin" for k in range(16)}, "minimize": minimize}, "line").cx <= 16**2 - 1
    )


def test_depth_and_effort_improve_their_measures(monkeypatch):
    shorten_search(monkeypatch)
    spec = WORKLOADS / "square-2-2-1-2bit.yaml"
    default = route_terms(spec, "grid")
    assert route_terms(spec, "grid", "depth").depth < default.depth
    assert route_terms(spec, "grid", effort=5).cx < default.cx


def test_the_order_of_the_terms_changes_nothing(monkeypatch):
    shorten_search(monkeypatch)
    terms = hamcomp.expand(hamcomp.load(WORKLOADS / "square-2-2-1-2bit.yaml")).z
    shuffled = terms.select(np.random.default_rng(0).permutation(len(terms)))
    first, second = (Router(CouplingSpec("line"), 12).route_terms(t).gates for t in (terms, shuffled))
    assert all(map(np.array_equal, first.columns, second.columns, strict=True))
