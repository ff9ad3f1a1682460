"""CX in one cost layer by the quadratic form and by integer units.

    python -m benchmarks.integer [--time]

Prints the tables of docs/explanation/integer.md. With --time it instead runs the command on each network, and sets its
time beside that of the plain expansion where that is within the limits.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.integer_networks import Spec, make_lattice_spec, make_square_spec, make_target_specs
from benchmarks.measuring import measure_process, print_header, print_row
from hamcomp.passes.analysis.bounds.structure import compute_bounds
from hamcomp.passes.analysis.candidate import CostEstimate
from hamcomp.passes.errors import NotApplicable
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic.integer.strategy import IntegerUnits, QuadraticForm
from hamcomp.passes.synthesis.strategy import SynthesisInput


def estimate_cost(spec: Spec, max_ancillas: int | None = None) -> CostEstimate:
    """Return the cheaper estimate of the two strategies for `spec`."""
    source, estimates = SynthesisInput(hamcomp.load(spec).network, CompileOptions(max_ancillas)), []
    for strategy in (QuadraticForm, IntegerUnits):
        with suppress(NotApplicable, hamcomp.TooLarge):
            estimates.append(strategy(source).estimate_cost())
    return min(estimates, key=lambda estimate: estimate.cx)


def print_targets() -> None:
    print_header("Network", "Strategy", "Ancillas", "CX", "Most CX on three other seeds", left=2)
    for name, spec in make_target_specs().items():
        estimate = estimate_cost(spec)
        most = max(estimate_cost(make_target_specs(seed)[name]).cx for seed in (1, 2, 3))
        print_row(name, estimate.route, estimate.ancillas, estimate.cx, most)


def print_caps() -> None:
    print_header("Network", "Ancillas: CX")
    for name, caps in [("square 8-8-1, spin", (117, 80, 60, 40, 20, 10)), ("relu 16-4-1", (65, 50, 40, 30, 20))]:
        spec = make_target_specs()[name]
        print_row(name, ", ".join(f"{cap}: {estimate_cost(spec, cap).cx:,}" for cap in caps))


def print_depths() -> None:
    print_header("Hidden layers", "M^(d^L)", "Z terms at most", "square: CX", "ancillas", "relu: CX", "ancillas")
    for depth in range(1, 6):
        square, relu = (make_lattice_spec([4] * (depth + 1) + [1], a, 1, levels=2, rows=16) for a in ("square", "relu"))
        bound = compute_bounds(hamcomp.load(square).network).z_terms
        costs = [count for e in map(estimate_cost, (square, relu)) for count in (e.cx, e.ancillas)]
        print_row(depth, f"{4 ** (2 ** (depth + 1)):.1e}", f"{bound:.1e}", *costs)


def time_commands(directory: Path) -> None:
    print_header("Network", "Command", "Seconds", "MiB", "Seconds with --ancillas 0", left=2)
    jobs = [(name, spec, "compile") for name, spec in make_target_specs().items()]
    for inputs, levels in ((64, 4), (784, 256)):
        jobs.append(
            (f"relu {inputs}-16-1", make_lattice_spec([inputs, 16, 1], "relu", 3, levels=levels, rows=100), "analyze")
        )
    jobs.append(("square 20-20-1, spin", make_square_spec(20, 20), "compile"))
    for name, spec, command in jobs:
        data = {key: np.asarray(value).tolist() for key, value in spec["data"].items()}
        path = directory / "spec.yaml"
        path.write_text(json.dumps({**spec, "data": data, "anneal": {"steps": 1}}))
        arguments = ["-m", "hamcomp", command, path, *(["-o", directory / "out.qasm"] if command == "compile" else [])]
        seconds, peak = measure_process(*arguments)
        is_expandable = name in ("square 8-8-1, spin", "square 4-4-1, 3 bits", "relu 4-3-1")
        expansion = f"{measure_process(*arguments, '--ancillas', 0)[0]:.1f}" if is_expandable else ""
        print_row(name, command, f"{seconds:.1f}", round(peak), expansion)


def main() -> None:
    if "--time" in sys.argv:
        with tempfile.TemporaryDirectory() as directory:
            return time_commands(Path(directory))
    print_targets()
    print_caps()
    print_depths()


if __name__ == "__main__":
    main()
