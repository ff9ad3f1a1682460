"""CX count, depth and time of one cost layer, beside Qiskit and pytket. Run as `python -m benchmarks.synthesis`.

Every tool is given the same finished Z terms and one thread. Times are CPU seconds.
"""

import argparse
import os
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from itertools import combinations

os.environ.update(RAYON_NUM_THREADS="1", QISKIT_PARALLEL="FALSE")  # Qiskit reads these on import.

import numpy as np
from pytket import Circuit, OpType
from pytket.circuit import PauliExpBox
from pytket.passes import AutoRebase, GreedyPauliSimp
from pytket.pauli import Pauli
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import synth_cnot_phase_aam
from qiskit.transpiler.passes import HLSConfig

import hamcomp
from benchmarks import measuring
from benchmarks.measuring import WORKLOADS
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.masks import pack, unpack
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.synthesis.parity import search_with_cache, synthesize
from hamcomp.passes.synthesis.parity.trees import list_term_wires

SQUARES = ["circle", *(f"square-{shape}" for shape in ("2-2-1-2bit", "2-2-1-3bit", "4-4-1", "6-6-1", "8-8-1"))]
STEPS = ["pixels", "perceptron-11", "perceptron-15", "binary-6-3-1", "perceptron-21"]


@dataclass
class Result:
    cx: int
    depth: int
    seconds: float


def measure_cpu_time(job):
    return measuring.time_call(job, time.process_time)[::-1]


def run_hamcomp(terms, optimize):
    search_with_cache.cache_clear()
    gates, seconds = measure_cpu_time(lambda: synthesize(terms, optimize=optimize))
    return Result(gates.cx, gates.resources.depth, seconds)


def sample_angles(terms):
    """Angles that are neither tiny nor Clifford, so that no peer drops a term or treats it specially."""
    return np.random.default_rng(0).uniform(0.05, 0.2, len(terms)).tolist()


def from_qiskit(circuit, seconds):
    return Result(circuit.count_ops().get("cx", 0), circuit.depth(lambda op: op.name == "cx"), seconds)


def run_qiskit(terms, **options):
    term_angles = zip(list_term_wires(terms.masks), sample_angles(terms), strict=True)
    operator = SparsePauliOp.from_sparse_list([("Z" * len(on), on, angle) for on, angle in term_angles], terms.qubits)
    circuit = QuantumCircuit(terms.qubits)
    circuit.append(PauliEvolutionGate(operator, 1.0), circuit.qubits)
    options |= {"basis_gates": ["h", "cx", "rx", "rz"], "optimization_level": 3, "seed_transpiler": 0}
    return from_qiskit(*measure_cpu_time(lambda: transpile(circuit, **options)))


def run_rustiq(terms):
    plugin = ("rustiq", {"preserve_order": False, "upto_phase": True})
    return run_qiskit(terms, hls_config=HLSConfig(PauliEvolution=[plugin]))


def run_graysynth(terms):
    parities = unpack(terms.masks, terms.qubits).T.tolist()
    return from_qiskit(*measure_cpu_time(lambda: synth_cnot_phase_aam(parities, sample_angles(terms))))


def run_pytket(terms):
    circuit = Circuit(terms.qubits)
    for wires, angle in zip(list_term_wires(terms.masks), sample_angles(terms), strict=True):
        circuit.add_gate(PauliExpBox([Pauli.Z] * len(wires), angle), wires)
    _, seconds = measure_cpu_time(lambda: GreedyPauliSimp().apply(circuit))
    # The pass leaves the qubits permuted, which a repeated layer has to pay for.
    circuit.replace_implicit_wire_swaps()
    AutoRebase({OpType.CX, OpType.TK1}).apply(circuit)
    return Result(circuit.n_gates_of_type(OpType.CX), circuit.depth_by_type(OpType.CX), seconds)


# The most terms that each peer is given: by default, and with --slow.
PEERS = {
    "Qiskit": (run_qiskit, 30_000, 30_000),
    "Rustiq": (run_rustiq, 1_100, 6_000),
    "GraySynth": (run_graysynth, 1_100, 13_000),
    "pytket": (run_pytket, 4_500, 4_500),  # Past that it times out, and leaves the circuit as it was.
}


def expand_network(inputs, *layers):
    random = np.random.default_rng(1)
    data = {"X": random.normal(size=(30, inputs)).round(2), "y": random.choice([-1, 1], 30)}
    layers = [{"weights": "spin", "units": 1} | layer for layer in layers]
    return hamcomp.expand(hamcomp.load({"data": data, "layers": layers, "loss": "mse"})).z


def build_terms(qubits, terms):
    bits = np.zeros((len(terms), qubits), np.uint8)
    for row, wires in zip(bits, terms, strict=True):
        row[list(wires)] = 1
    return Polynomial(qubits, Basis.Z, pack(bits), Exact.from_integers(np.ones(len(terms), int)))


def sample_terms(qubits, count, degrees):
    random, terms = np.random.default_rng(2), set()
    while len(terms) < count:
        terms.add(tuple(sorted(random.choice(qubits, random.choice(degrees), replace=False))))
    return build_terms(qubits, sorted(terms))


def iter_cases():
    for name in SQUARES + STEPS:
        yield name, hamcomp.expand(hamcomp.load(WORKLOADS / f"{name}.yaml")).z
    square, trained = {"activation": "square"}, {"bias": "spin"}
    yield "3-18-1, square", expand_network(3, {"units": 18} | square, {"bias": -1})
    yield "3-3-3-1, square twice", expand_network(3, {"units": 3} | square, {"units": 3} | square, {})
    yield "4-5-4-1, linear", expand_network(4, {"units": 5}, {"units": 4}, {})
    yield "5-5-1, cubic", expand_network(5, {"units": 5, "activation": "z**3"}, {})
    yield "5-5-1, square, trained biases", expand_network(5, {"units": 5} | square | trained, trained)
    yield "random, 20 qubits, degree 2 to 5", sample_terms(20, 200, [2, 3, 4, 5])
    yield "random, 100 qubits, degree 2 to 4", sample_terms(100, 400, [2, 3, 4])
    yield "random graph, 40 qubits", sample_terms(40, 200, [2])
    yield "complete graph, 40 qubits", build_terms(40, list(combinations(range(40), 2)))


def print_table(header, rows):
    measuring.print_header(*header)
    for row in rows:
        measuring.print_row(*row)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow", action="store_true", help="give the slower peers larger inputs too")
    slow = parser.parse_args().slow
    run_hamcomp(sample_terms(12, 200, [3, 4]), "cx")  # Loads the kernels.
    counts, times = [], []
    for name, terms in iter_cases():
        print(name, file=sys.stderr)
        by_cx, by_depth = run_hamcomp(terms, "cx"), run_hamcomp(terms, "depth")
        peers = {peer: run(terms) for peer, (run, *term_limits) in PEERS.items() if len(terms) <= term_limits[slow]}
        peer_cx = [peers[peer].cx if peer in peers else "" for peer in PEERS]
        peer_depth = peers["pytket"].depth if "pytket" in peers else ""
        counts.append([name, len(terms), by_cx.cx, *peer_cx, by_cx.depth, by_depth.depth, by_depth.cx, peer_depth])
        if name in SQUARES + STEPS and len(terms) > 2000:
            peer_times = [
                f"{peers[peer].seconds:.1f} s ({peers[peer].seconds / by_cx.seconds:.0f}×)" if peer in peers else ""
                for peer in ("Qiskit", "pytket")
            ]
            per_term = f"{1e6 * by_cx.seconds / len(terms):.1f} µs"
            times.append([name, f"{by_cx.seconds:.2f} s", per_term, f"{by_depth.seconds:.2f} s", *peer_times])
    print(f"Qiskit {version('qiskit')}, pytket {version('pytket')}")
    depth_columns = ["hamcomp's depth", "With `depth`", "CX with `depth`", "pytket's depth"]
    print_table(["Terms from", "Z terms", "hamcomp's CX", *PEERS, *depth_columns], counts)
    print_table(["Workload", "`cx`", "Per term", "`depth`", "Qiskit", "pytket"], times)
    _, peak = measuring.measure_process("-m", "hamcomp", "compile", WORKLOADS / "perceptron-21.yaml", "--ancillas", 0)
    print(f"\nCompiling perceptron-21 with no ancillas peaks at {peak:,.0f} MiB.")


if __name__ == "__main__":
    main()
