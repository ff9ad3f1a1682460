import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import combinations
from random import Random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator, SparsePauliOp

import hamcomp
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.ir.circuit import Kind
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.synthesis import parity as synthesis
from hamcomp.passes.synthesis.parity import build_ladders, count_ladder_cx, greedy, synthesize
from hamcomp.passes.synthesis.parity.walk import synthesize_walk
from tests.support.paths import WORKLOADS

EACH_METRIC = pytest.mark.parametrize("optimize", ["cx", "depth"])


def build_polynomial(parities, qubits=None):
    """Term k has the coefficient k + 1."""
    qubits = qubits or max(parities, default=0).bit_length()
    words = max(1, -(-qubits // 64))
    masks = np.frombuffer(b"".join(parity.to_bytes(8 * words, "little") for parity in parities), "<u8")
    return Polynomial(qubits, Basis.Z, masks.reshape(-1, words), Exact.from_integers(np.arange(1, len(parities) + 1)))


def build_parity(qubits):
    return sum(1 << qubit for qubit in qubits)


def sample_parities(qubits, count, degrees, seed=0):
    random, results = Random(seed), set()
    while len(results) < count:
        results.add(build_parity(random.sample(range(qubits), random.choice(degrees))))
    return sorted(results)


@cache
def load_terms(name):
    return hamcomp.expand(hamcomp.load(WORKLOADS / f"{name}.yaml")).z


def check_network(terms, gates):
    """Assert that each term is rotated once, by twice its coefficient, and that the CX compose to the identity."""
    assert (gates.qubits, gates.ancillas) == (terms.qubits, 0)
    wires, rotations = [1 << qubit for qubit in range(terms.qubits)], Counter()
    for kind, (_, control, target), angle, scaled in zip(*(column.tolist() for column in gates.columns), strict=True):
        if kind == Kind.CX:
            assert 0 <= control != target and not scaled and angle == 0
            wires[target] ^= wires[control]
        else:
            assert kind == Kind.RZ and scaled and control == -1
            rotations[wires[target], angle] += 1
    assert wires == [1 << qubit for qubit in range(terms.qubits)]
    parities = [int.from_bytes(mask.tobytes(), "little") for mask in terms.masks]
    assert rotations == Counter(zip(parities, (2 * terms.coefficients.to_floats()).tolist(), strict=True))
    return gates


def count_resources(terms, optimize="cx"):
    return check_network(terms, synthesize(terms, optimize=optimize)).resources


@st.composite
def draw_terms(draw):
    """Few qubits, spread over up to three words."""
    wires = draw(st.lists(st.integers(0, 150), min_size=1, max_size=9, unique=True))
    local = draw(st.lists(st.integers(1, 2 ** len(wires) - 1), max_size=60, unique=True))
    spread = [build_parity(wire for bit, wire in enumerate(wires) if term >> bit & 1) for term in local]
    return build_polynomial(spread, max(wires) + 1 + draw(st.integers(0, 2)))


@settings(max_examples=12)
@given(draw_terms())
@example(build_polynomial([], 0))
@example(build_polynomial([], 3))
@example(build_polynomial([1, 4, 1 << 63, 1 << 64]))
def test_any_terms_are_rotated_once_and_each_metric_is_minimized(terms):
    cx_optimized, depth_optimized = count_resources(terms), count_resources(terms, "depth")
    baseline = check_network(terms, build_ladders(terms)).resources
    assert cx_optimized.cx <= baseline.cx == count_ladder_cx(terms)
    assert depth_optimized.depth <= min(cx_optimized.depth, baseline.depth)


@EACH_METRIC
def test_the_gates_are_the_exponential_of_the_terms(optimize):
    parities = sample_parities(5, 14, [1, 2, 3, 4, 5])
    gates, circuit = synthesize(build_polynomial(parities, 5), optimize=optimize), QuantumCircuit(5)
    for target, control, angle in zip(gates.targets, gates.controls, gates.bind_angles(0.013), strict=True):
        circuit.cx(control, target) if control >= 0 else circuit.rz(angle, target)
    energies = [
        sum((k + 1) * (-1) ** (term & state).bit_count() for k, term in enumerate(parities)) for state in range(32)
    ]
    assert np.allclose(Operator(circuit).data, np.diag(np.exp(-0.013j * np.array(energies))), atol=1e-12)


def test_small_sets_reach_the_minimum_cx_count():
    assert count_resources(build_polynomial([0b011, 0b110, 0b111])).cx == 4
    assert count_resources(build_polynomial(range(1, 8))).cx == 6


@pytest.mark.parametrize("qubits", [2, 3, 4, 6, 9, 12])
def test_full_and_nearly_full_sets_cost_no_more_than_a_gray_code(qubits):
    full = list(range(1, 2**qubits))
    assert count_resources(build_polynomial(full)).cx == 2**qubits - 2
    assert count_resources(build_polynomial(Random(0).sample(full, len(full) * 9 // 10), qubits)).cx <= 2**qubits - 2


# The most CX and the most depth; then the best peer's CX and pytket's depth, where it finishes.
@pytest.mark.parametrize(
    ("name", "cx", "depth", "peer_cx", "peer_depth"),
    [
        ("circle", 12, 7, 14, 10),
        ("square-2-2-1-2bit", 266, 95, 275, 149),
        ("square-2-2-1-3bit", 2700, 700, 3612, 1574),
        ("square-4-4-1", 368, 103, 516, 223),
        ("square-6-6-1", 4260, 700, 5865, 1974),
        ("square-8-8-1", 25100, None, 87830, None),
        ("pixels", 1022, 268, 1022, 504),
        ("perceptron-11", 806, 227, 878, 457),
        ("perceptron-15", 12800, None, 17068, None),
    ],
)
def test_workloads_beat_the_peers(name, cx, depth, peer_cx, peer_depth):
    assert count_resources(load_terms(name)).cx <= cx <= peer_cx
    if depth:
        assert count_resources(load_terms(name), "depth").depth <= depth < peer_depth


@pytest.mark.parametrize(
    ("inputs", "layers"),
    [
        (3, [{"units": 17, "activation": "square"}, {"bias": -1}]),
        (3, [{"units": 3, "activation": "square"}, {"units": 3, "activation": "square"}, {}]),
        (4, [{"units": 5}, {"units": 4}, {}]),
        (5, [{"units": 5, "activation": "z**3"}, {}]),
        (5, [{"units": 5, "activation": "square", "bias": "spin"}, {"bias": "spin"}]),
        (24, [{"weights": {"bits": 3, "range": [0, 1]}}]),
    ],
    ids=["wide", "three layers", "three linear layers", "cubic", "biases", "regression"],
)
def test_other_shapes_take_at_most_eleven_cx_for_ten_terms(inputs, layers):
    random = np.random.default_rng(7)
    data = {"X": random.normal(size=(12, inputs)).round(2), "y": random.choice([-1, 1], 12)}
    layers = [{"units": 1, "weights": "spin"} | layer for layer in layers]
    terms = hamcomp.expand(hamcomp.load({"data": data, "layers": layers, "loss": "mse"})).z
    assert len(terms) > 2000
    assert count_resources(terms).cx <= 1.1 * len(terms)


@pytest.mark.parametrize(
    ("qubits", "count", "degrees"),
    [(6, 6, [3, 4]), (10, 30, [2, 3, 4]), (40, 60, [3, 6]), (90, 120, [2, 3]), (12, 30, [2]), (70, 100, [2])],
)
def test_sparse_terms_cost_no_more_than_in_qiskit(qubits, count, degrees):
    parities = sample_parities(qubits, count, degrees)
    labels = [f"{term:0{qubits}b}".replace("0", "I").replace("1", "Z") for term in parities]
    circuit = QuantumCircuit(qubits)
    circuit.append(PauliEvolutionGate(SparsePauliOp(labels, np.linspace(0.1, 0.3, count))), circuit.qubits)
    peer_circuit = transpile(circuit, basis_gates=["h", "cx", "rx", "rz"], optimization_level=3, seed_transpiler=0)
    assert count_resources(build_polynomial(parities, qubits)).cx <= peer_circuit.count_ops()["cx"]


@EACH_METRIC
def test_components_are_synthesized_independently(optimize):
    parts = [sample_parities(7, 25, [2, 3, 4], seed) for seed in range(3)]
    separate = [count_resources(build_polynomial(part), optimize) for part in parts]
    interleaved = [
        build_parity(30 * qubit + offset for qubit in range(7) if term >> qubit & 1)
        for offset, part in enumerate(parts)
        for term in part
    ]
    combined = count_resources(build_polynomial(interleaved), optimize)
    assert (combined.cx, combined.depth) == (sum(part.cx for part in separate), max(part.depth for part in separate))


@EACH_METRIC
def test_the_order_of_the_terms_changes_nothing(optimize):
    terms = load_terms("square-2-2-1-2bit")
    first = synthesize(terms, optimize=optimize)
    synthesis.search_with_cache.cache_clear()
    second = synthesize(terms.select(np.random.default_rng(0).permutation(len(terms))), optimize=optimize)
    assert all(map(np.array_equal, first.columns, second.columns, strict=False))


def test_a_wide_grid_takes_two_layers_for_each_of_four_colours():
    side = 36
    across = [0b11 << side * row + column for row in range(side) for column in range(side - 1)]
    terms = build_polynomial(across + [(1 << side | 1) << qubit for qubit in range(side * (side - 1))])
    assert count_resources(terms, "depth").depth == 8
    assert count_resources(terms).cx <= count_ladder_cx(terms)


def test_a_complete_graph_takes_one_cx_a_term_and_one_to_close_each_wire():
    terms = build_polynomial([build_parity(pair) for pair in combinations(range(40), 2)])
    assert (count_resources(terms).cx, count_resources(terms, "depth").depth) == (780 + 39, 2 * 40)


def test_a_term_on_thousands_of_qubits_is_a_balanced_tree():
    terms = build_polynomial([2**2048 - 1])
    assert (count_resources(terms).cx, count_resources(terms, "depth").depth) == (2 * 2047, 2 * 11)


@EACH_METRIC
def test_high_degree_terms_cost_less_than_ladders(optimize):
    terms = build_polynomial(sample_parities(80, 40, range(30, 50)))
    assert count_resources(terms, optimize).cx < count_ladder_cx(terms)


@EACH_METRIC
def test_inputs_past_the_component_and_chunk_limits_stay_correct(optimize, monkeypatch):
    monkeypatch.setattr(synthesis, "_MAX_CELLS", 9000)
    monkeypatch.setattr(synthesis, "_MAX_CACHED_CELLS", 0)
    monkeypatch.setattr(greedy, "MAX_TERMS", 150)
    monkeypatch.setattr(greedy, "_MAX_RUNS", 8)
    dense = sample_parities(12, 1200, range(3, 9))
    terms = build_polynomial(dense + [build_parity(pair) << 11 for pair in combinations(range(9), 2)])
    assert count_resources(terms, optimize).cx < 2 * len(terms)


@pytest.mark.parametrize("parallel", [False, True])
def test_interpreted_and_compiled_eliminations_agree(parallel, monkeypatch):
    parities = np.array([[term >> bit & 1 for bit in range(18)] for term in sample_parities(18, 12, [2, 4])], "u1")
    monkeypatch.setattr(greedy, "_MAX_RUNS", 10)
    results = []
    for work_limit in (10**18, 0):
        monkeypatch.setattr(greedy, "_INTERPRETED_WORK", work_limit)
        results.append(greedy.optimize_parity_network(parities, synthesize_walk(parities), parallel=parallel).tolist())
    assert results[0] == results[1] != synthesize_walk(parities).tolist()


def test_small_inputs_do_not_load_numba():
    script = """
import sys, numpy as np
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.synthesis.parity import synthesize
for parities in ([16, 32, 3, 12, 48, 19, 44, 51, 60, 63], range(1, 1024)):
    masks = np.array(parities, np.uint64)[:, None]
    print(synthesize(Polynomial(10, Basis.Z, masks, Exact.from_integers(np.ones(len(masks), int)))).cx)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["12", "1022", "False"]
