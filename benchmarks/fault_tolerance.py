"""The cost of one layer under error correction.

    python -m benchmarks.fault_tolerance [qualtran] [gridsynth] [ancillas] [networks] [physical]

`qualtran` needs that package. Its constructions are counted from its own blocks, with equal rows merged, units that
cannot switch skipped, and every AND uncomputed by measurement.
"""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import hamcomp
from benchmarks.measuring import WORKLOADS
from hamcomp.passes.ir.network import Network
from hamcomp.passes.ir.t_counts import TCounts

NAMES = ["perceptron-21", "perceptron-63", "perceptron-255", "binary-16-4-1"]
ONE_STEP = {"steps": 1, "time": 1}

type Block = tuple[str, tuple[int, ...]]  # the name of a construction from Qualtran's bloqs, and its sizes
type Sample = tuple[list[Block], list[float]]  # the blocks that compute some bits, and each bit's angle


@cache
def count_block(name: str, sizes: tuple[int, ...]) -> TCounts:
    """Return Qualtran's count for computing and uncomputing the block `name`."""
    from qualtran import QUInt
    from qualtran.bloqs.arithmetic import AddK, HammingWeightCompute
    from qualtran.bloqs.mcmt import And
    from qualtran.bloqs.rotations import HammingWeightPhasing
    from qualtran.resource_counting import QECGatesCost, get_cost_value

    if name == "phasing":
        bloqs = [HammingWeightPhasing(sizes[0], 0.123)]
    else:
        builders = {"weight": HammingWeightCompute, "and": And, "offset": lambda width, k: AddK(QUInt(width), k)}
        bloqs = [bloq := builders[name](*sizes), bloq.adjoint()]
    costs = [get_cost_value(bloq, QECGatesCost()) for bloq in bloqs]
    counts = (TCounts(toffoli=c.and_bloq + c.toffoli, t=c.t, arbitrary_rotations=c.rotation) for c in costs)
    return sum(counts, TCounts())


def list_comparison_blocks(bit_count: int, cutoff: int) -> list[Block]:
    """Count `bit_count` bits, and add an offset that puts `cutoff` on the top bit unless it is there already."""
    width = 1 + max(cutoff - 1, bit_count - cutoff).bit_length()
    offset = 2 ** (width - 1) - cutoff
    return [("weight", (bit_count,)), *([("offset", (width, offset))] if offset else [])]


def iter_perceptron_samples(network: Network) -> Iterator[Sample]:
    """The loss is the sign bit times each lower bit, plus the sign bit itself."""
    rows = (network.samples.inputs * network.samples.labels).to_floats().tolist()
    low_bits = network.qubits.bit_length() - 1
    for repeats in Counter(map(tuple, rows)).values():
        blocks = [*list_comparison_blocks(network.qubits, math.ceil(network.qubits / 2)), *[("and", ())] * low_bits]
        yield blocks, [repeats * 2**bit for bit in range(low_bits + 1)]


def iter_committee_samples(network: Network) -> Iterator[Sample]:
    """Binary weights, one hidden layer of majority units, and the linear loss."""
    signs: Counter[tuple[float, ...]] = Counter()
    for row, (label,) in zip(network.samples.inputs.to_floats(), network.samples.labels.to_floats(), strict=True):
        signs[tuple(row)] += 1 - 2 * int(label)
    width = len(network.layers[0])
    for row, sign in signs.items():
        if sign and 2 * sum(row) >= len(row):
            unit = [*list_comparison_blocks(int(sum(row)), math.ceil(len(row) / 2)), ("and", ())]
            yield [*unit * width, *list_comparison_blocks(width, math.ceil(width / 2))], [abs(sign)]


def count_qualtran(network: Network) -> tuple[TCounts, TCounts]:
    """Return the counts with one sample at a time, and with all samples held for Hamming weight phasing."""
    samples = list((iter_perceptron_samples if len(network.layers) == 1 else iter_committee_samples)(network))
    arithmetic = sum((count_block(*block) for blocks, _ in samples for block in blocks), TCounts())
    angles = Counter(angle for _, sample_angles in samples for angle in sample_angles)
    phasing = (count_block("phasing", (n,)) if n > 1 else TCounts(arbitrary_rotations=1) for n in angles.values())
    return arithmetic + TCounts(arbitrary_rotations=angles.total()), sum(phasing, arithmetic)


def analyze_layer(source: Any, **options: Any) -> dict[str, Any]:
    return hamcomp.analyze(source, **options).to_json()["cost_layer"]


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells), "|", flush=True)


def compare_with_qualtran() -> None:
    print_row("Workload", "Qubits", "Toffoli", "Rotations", "t_total", "cx", "Qualtran, by sample", "Qualtran, phased")
    for name in NAMES:
        problem = hamcomp.load(WORKLOADS / f"{name}.yaml")
        layer = analyze_layer(problem, optimize="t")
        ours = [layer[key] for key in ("logical_qubits", "toffoli", "arbitrary_rotations", "t_total")]
        peers = [counts.t_total for counts in count_qualtran(problem.network)]
        print_row(name, *ours, analyze_layer(problem)["t_total"], *peers)


def compare_with_gridsynth() -> None:
    from qiskit.synthesis import gridsynth_rz

    print_row("Workload", "Rotations", "Model", "gridsynth, mean of 20 angles")
    for name in NAMES:
        program = hamcomp.compile(WORKLOADS / f"{name}.yaml", optimize="t", anneal=ONE_STEP)
        counts = program.resources.cost_layer
        angles = [float(text) for text in re.findall(r"^rz\((.*?)\)", program.qasm(), re.MULTILINE)]
        tolerance = 0.001 / counts.arbitrary_rotations
        operations = [gridsynth_rz(a, tolerance).count_ops() for a in np.random.default_rng(0).choice(angles, 20)]
        measured = np.mean([gates.get("t", 0) + gates.get("tdg", 0) for gates in operations])
        model = (counts.t_total - counts.t - 4 * counts.toffoli) // counts.arbitrary_rotations
        print_row(name, counts.arbitrary_rotations, model, f"{measured:.1f}")


def sweep_ancillas() -> None:
    problem = hamcomp.load(WORKLOADS / "perceptron-255.yaml")
    print_row("Cap", "Route", "Toffoli", "Rotations", "t_total")
    for cap in (9, 16, 32, 64, 128, 510, 2000):
        layer = analyze_layer(problem, optimize="t", ancillas=cap)
        print_row(cap, *(layer[key] for key in ("route", "toffoli", "arbitrary_rotations", "t_total")))


@cache
def analyze_relu_network(input_count: int, width: int, bits: int) -> Any:
    """Analyze one hidden layer of relu units and a sign output, with the errors loss on 100 rows from 0 to 3."""
    random, weights = np.random.default_rng(0), {"bits": bits, "range": [-1, 1]}
    spec = {
        "data": {"X": random.integers(0, 4, (100, input_count)), "y": random.choice([-1, 1], 100)},
        "layers": [
            {"units": width, "weights": weights, "activation": "relu"},
            {"units": 1, "weights": weights, "activation": "sign"},
        ],
        "loss": "errors",
    }
    return hamcomp.analyze(spec, optimize="t")


def count_networks() -> None:
    print_row("Network", "Bits", "Weight qubits", "Logical qubits", "Toffoli", "Rotations", "t_total", "Kind")
    shapes = [(16, 4, 2), (64, 4, 2), (256, 4, 2), (64, 8, 2), (64, 16, 1), (64, 16, 2), (64, 16, 3), (784, 16, 3)]
    for input_count, width, bits in shapes:
        layer = analyze_relu_network(input_count, width, bits).to_json()["cost_layer"]
        counts = [layer[key] for key in ("logical_qubits", "toffoli", "arbitrary_rotations", "t_total", "kind")]
        print_row(f"{input_count}-{width}-1", bits, (input_count + 1) * width * bits, *counts)


def estimate_machines() -> None:
    print_row("Problem, 10 steps", "Metric", "Physical qubits", "Code distance", "Seconds")
    perceptron = hamcomp.load(WORKLOADS / "perceptron-255.yaml")
    cases = [("perceptron-255", metric, hamcomp.analyze(perceptron, optimize=metric)) for metric in ("cx", "t")]
    cases += [(f"relu {shape}", "t", analyze_relu_network(*shape)) for shape in ((16, 4, 2), (784, 16, 3))]
    for name, metric, analysis in cases:
        estimate = analysis.estimate_physical()
        print_row(name, metric, estimate.physical_qubits, estimate.code_distance, f"{estimate.seconds:.3g}")


PARTS = {
    "qualtran": compare_with_qualtran,
    "gridsynth": compare_with_gridsynth,
    "ancillas": sweep_ancillas,
    "networks": count_networks,
    "physical": estimate_machines,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print()
