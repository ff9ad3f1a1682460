"""CX of one cost layer on coupling maps, beside the best peer and Qiskit's routing.

Run as `python -m benchmarks.routing [--effort N] [PART ...]`, where a part is "table", "others", "growth" or "noise".
Every tool gets one thread, and times are CPU seconds with the kernels loaded.
"""

import argparse
import os
import time
from statistics import geometric_mean

os.environ.update(RAYON_NUM_THREADS="1", QISKIT_PARALLEL="FALSE", OMP_NUM_THREADS="1")  # read on import

import networkx
import numpy as np
from qiskit import transpile
from qiskit.transpiler import CouplingMap

import hamcomp
from benchmarks.measuring import EXAMPLES, WORKLOADS, print_header, print_row
from tests.support.devices import build_network

ONE_STEP = {"gammas": [0.3], "betas": [0.5]}
HEAVY_HEX = CouplingMap.from_heavy_hex(7)

# The least CX on a line, a grid and heavy-hex among Qiskit 2.6.3, pytket 2.18.5 and PauliOpt, given the Z terms.
BEST_PEER = {
    "circle": (25, 15, 19),
    "LABS, 12 spins": (578, 385, 592),
    "MaxCut, 20 nodes": (143, 84, 118),
    "square-2-2-1-2bit": (843, 670, 826),
    "square-4-4-1": (2043, 1409, 2236),
    "perceptron-11": (2459, 1726, 2425),
    "pixels": (2744, 1720, 2277),
    "square-2-2-1-3bit": (11410, 8503, 12836),
    "square-6-6-1": (45332, 26361, 38366),
}


def build_labs(size):
    sums = (" + ".join(f"s{i}*s{i + lag}" for i in range(size - lag)) for lag in range(1, size))
    return {"variables": {f"s{i}": "spin" for i in range(size)}, "minimize": " + ".join(f"({s})**2" for s in sums)}


def build_maxcut(size, seed=0):
    terms = (f"s{a}*s{b}" for a, b in networkx.random_regular_graph(3, size, seed).edges)
    return {"variables": {f"s{i}": "spin" for i in range(size)}, "minimize": " + ".join(terms)}


def compile_layer(problem, **options):
    """Return the resources of the cost layer, and the CPU seconds of the compile."""
    start = time.process_time()
    program = hamcomp.compile(problem, anneal=ONE_STEP, **options)
    return program.resources.cost_layer, time.process_time() - start


def route_with_qiskit(problem, coupling_map, **options):
    """Return the CX and the depth of the all-to-all layer after level 3, the best of three seeds."""
    circuit = hamcomp.compile(problem, anneal=ONE_STEP, **options).cost_layer.to_qiskit()
    generator = np.random.default_rng(0)
    for index, gate in enumerate(circuit.data):
        if gate.is_parameterized():  # Level 3 would drop small rotations.
            circuit.data[index] = gate.replace(operation=gate.operation.base_class(generator.uniform(0.1, 1)))
    options = {"coupling_map": coupling_map, "basis_gates": ["cx", "u"], "optimization_level": 3}
    routed = [transpile(circuit, seed_transpiler=seed, **options) for seed in range(3)]
    return min((c.count_ops()["cx"], c.depth(lambda gate: gate.name == "cx")) for c in routed)


def join_cells(values):
    return " / ".join(f"{value:,}" for value in values)


def print_table(effort):
    functions = {"LABS, 12 spins": build_labs(12), "MaxCut, 20 nodes": build_maxcut(20)}
    rows = [*((name, 0) for name in BEST_PEER), ("pixels", "auto"), ("perceptron-21", "auto")]
    print_header("Workload", "Best peer", f"Effort {effort}", "Slowest")
    ratios = []
    for name, ancillas in rows:
        source = functions.get(name) or WORKLOADS / f"{name}.yaml"
        results = [
            compile_layer(source, coupling=c, ancillas=ancillas, effort=effort) for c in ("line", "grid", HEAVY_HEX)
        ]
        counts, peers = [layer.cx for layer, _ in results], () if ancillas else BEST_PEER[name]
        ratios += [count / peer for count, peer in zip(counts, peers, strict=False)]
        slowest = f"{max(seconds for _, seconds in results):.1f} s"
        print_row(name + ", ancillas" * bool(ancillas), join_cells(peers), join_cells(counts), slowest)
    print(f"\nGeometric mean of the ratio to the best peer: {geometric_mean(ratios):.3f}")


def iter_other_cases():
    square, three_bits = {"activation": "square"}, {"weights": {"bits": 3, "range": [-1, 1]}}
    ring, tree = CouplingMap.from_ring, CouplingMap(list(networkx.balanced_tree(2, 4).edges))
    yield "3-3-1, square", build_network(3, {"units": 3} | square, {}), "ring of 12", ring(12)
    yield "3-6-1, square", build_network(3, {"units": 6} | square, {}), "grid 3×9", CouplingMap.from_grid(3, 9)
    yield "5-5-1, square", build_network(5, {"units": 5} | square, {}), "heavy-hex 5", CouplingMap.from_heavy_hex(5)
    yield "3-2-1, cubic", build_network(3, {"units": 2, "activation": "z**3"}, {}), "binary tree", tree
    yield (
        "3-2-1, tanh",
        build_network(3, {"units": 2, "activation": "tanh"}, {}),
        "grid 2×4",
        CouplingMap.from_grid(2, 4),
    )
    yield "3-3-2-1, linear", build_network(3, {"units": 3}, {"units": 2}, {}), "line", CouplingMap.from_line(17)
    yield "regression, 5 × 3 bits", build_network(5, three_bits), "ring of 16", ring(16)
    yield "regression, 10 × 3 bits", build_network(10, three_bits), "heavy-hex 5", CouplingMap.from_heavy_hex(5)
    yield "LABS, 16 spins", build_labs(16), "hexagonal 2×2", CouplingMap.from_hexagonal_lattice(2, 2)
    yield "MaxCut, 40 nodes", build_maxcut(40), "grid 7×7", CouplingMap.from_grid(7, 7)


def print_others(effort):
    print_header("Problem", "Map", "Routed CX / depth", "hamcomp", "With `depth`", left=2)
    ratios = []
    for name, spec, map_name, coupling_map in iter_other_cases():
        coupling_map.make_symmetric()
        routed = route_with_qiskit(spec, coupling_map, ancillas=0)
        options = {"coupling": coupling_map, "ancillas": 0, "effort": effort}
        layers = [compile_layer(spec, optimize=metric, **options)[0] for metric in ("cx", "depth")]
        ratios.append([layers[0].cx / routed[0], layers[0].depth / routed[1], layers[1].depth / routed[1]])
        print_row(name, map_name, join_cells(routed), *(join_cells((layer.cx, layer.depth)) for layer in layers))
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print("\nGeometric means over the routed layer: CX {:.2f}, depth {:.2f}, depth with `depth` {:.2f}".format(*means))


def print_growth(effort):
    print_header("Samples", "All-to-all CX", "CX on a grid", "Time", "Per all-to-all CX")
    for sample_count in (50, 200, 800):
        spec = build_network(24, {"units": 2, "activation": "sign"}, {}, values=[-1, 1], sample_count=sample_count)
        all_to_all, _ = compile_layer(spec)
        layer, seconds = compile_layer(spec, coupling="grid", effort=effort)
        print_row(sample_count, all_to_all.cx, layer.cx, f"{seconds:.1f} s", f"{1e6 * seconds / all_to_all.cx:.0f} µs")


def print_noise(effort, shots=2000):
    from qiskit.primitives import BackendSamplerV2
    from qiskit_ibm_runtime.fake_provider import FakeTorino

    backend, problem = FakeTorino(), hamcomp.load(EXAMPLES / "circle.yaml")
    program = hamcomp.compile(problem, target=backend, effort=effort)
    all_to_all = hamcomp.compile(problem).to_qiskit()
    circuits = {
        f"Qiskit, seed {seed}": transpile(all_to_all, backend, optimization_level=3, seed_transpiler=seed)
        for seed in range(3)
    }
    circuits["hamcomp"] = program.to_qiskit()
    results = (
        BackendSamplerV2(backend=backend, options={"seed_simulator": 0}).run(circuits.values(), shots=shots).result()
    )
    print_header("Circuit", "CZ", "Shots at the least loss")
    for (name, circuit), result in zip(circuits.items(), results, strict=True):
        print_row(
            name,
            circuit.count_ops()["cz"],
            f"{hamcomp.decode(problem, result).p_optimum:.1%}",
        )
    print(f"\nEstimated success: {program.estimated_success:.1%}")


def main():
    parts = {"table": print_table, "others": print_others, "growth": print_growth, "noise": print_noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--effort", type=int, default=1)
    arguments = parser.parse_args()
    for ancillas in (0, "auto"):  # Loads the kernels.
        hamcomp.compile(EXAMPLES / "pixels.yaml", coupling="line", ancillas=ancillas)
    for name in arguments.parts or ["table"]:
        parts[name](arguments.effort)


if __name__ == "__main__":
    main()
