"""The probability of the least loss under the calibrated schedule, against `shape: linear`."""

import time
from pathlib import Path
from statistics import geometric_mean

import hamcomp
from benchmarks.measuring import WORKLOADS, print_header, print_row
from benchmarks.schedule.problems import build_labs, draw_real_data, generate_problem
from hamcomp.backends.registry import create_simulator
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.passes.trotter.schedule import SHAPES
from hamcomp.program.compiler import prepare_program

TRAINING = Path(__file__).parent / "training"
STEP_COUNTS = (10, 30, 100)
HELD_OUT_FAMILIES = ("perceptron", "committee", "linear", "sign", "logistic", "exp", "relu", "tanh", "square")
HELD_OUT_SEEDS = range(300, 304)
TRANSFERS = [
    ("square-2-2-1-2bit", "square-2-2-1-3bit"),
    ("square-2-2-1-2bit", "square-4-4-1"),
    ("perceptron-11", "perceptron-15"),
    ("perceptron-15", "perceptron-21"),
]


def compute_probabilities(spec, anneals):
    """Return the probability of the least loss of `spec` after each of `anneals`."""
    problem = hamcomp.load(spec)
    simulator = create_simulator(prepare_program(problem), "fast")
    states = (simulator.run(problem.pipeline.resolve_anneal(anneal)) for anneal in anneals)
    return [simulator.loss_table.compute_optimum_probability(state.get_probabilities) for state in states]


def print_percentages(name, probabilities):
    print_row(name, *(f"{100 * probability:.3g}" for probability in probabilities))


def print_comparison(groups, step_counts):
    """Print a row for each of `groups`, which maps a name to specs, and the geometric mean over all specs."""
    anneals = [Anneal(steps, shape=shape) for steps in step_counts for shape in ("linear", None)]
    print_header("Problem", *(title for steps in step_counts for title in (f"{steps} steps: linear", "calibrated")))
    all_rows = []
    for name, specs in groups.items():
        rows = [compute_probabilities(spec, anneals) for spec in specs]
        print_percentages(name, map(geometric_mean, zip(*rows, strict=True)))
        all_rows += rows
    print_percentages("Geometric mean", map(geometric_mean, zip(*all_rows, strict=True)))
    least_ratio = min(row[index + 1] / row[index] for row in all_rows for index in range(0, len(row), 2))
    print(f"\nLeast ratio of calibrated to linear on one problem: {least_ratio:.2f}")


def report_training(step_counts=STEP_COUNTS):
    print_comparison({path.stem: [path] for path in sorted(TRAINING.glob("*.yaml"))}, step_counts)


def report_held_out():
    groups = {
        family: [generate_problem(family, 18, seed, draw_real_data) for seed in HELD_OUT_SEEDS]
        for family in HELD_OUT_FAMILIES
    }
    print_comparison(groups, STEP_COUNTS)


def report_short():
    report_training(range(1, 6))


def report_labs():
    print_comparison({f"{count} spins": [build_labs(count)] for count in range(15, 21)}, [12])


def report_convergence():
    print_comparison({"perceptron-21": [WORKLOADS / "perceptron-21.yaml"]}, [1000])


def report_shapes():
    print_header("Problem", *SHAPES, "calibrated")
    anneals = [Anneal(30, shape=shape) for shape in [*SHAPES, None]]
    for name in ("pixels", "square-2-2-1-2bit", "perceptron-15"):
        print_percentages(name, compute_probabilities(WORKLOADS / f"{name}.yaml", anneals))


def report_calibration():
    """The expansion is left out of the time, as a compile needs it anyway."""
    print_header("Workload", "Evaluations", "CPU seconds")
    for path in sorted(WORKLOADS.glob("*.yaml")):
        pipeline = hamcomp.load(path).pipeline
        _ = pipeline.network.has_jumps or pipeline.budgeted_expansion
        start = time.process_time()
        print_row(path.stem, pipeline.gray_calibration.loss_evaluations, f"{time.process_time() - start:.3f}")


def report_tuning():
    print_header("Problem", "Default", "Tuned", "CPU seconds")
    for name in ("circle", "band", "pixels", "square-2-2-1-2bit", "perceptron-11"):
        start = time.process_time()
        tuning = hamcomp.tune(hamcomp.compile(WORKLOADS / f"{name}.yaml", anneal={"steps": 10}))
        print_row(
            name, f"{tuning.before.p_optimum:.1%}", f"{tuning.p_optimum:.2%}", f"{time.process_time() - start:.1f}"
        )
    print()
    print_header("Tuned on", "Used on", "Default", "With --for", left=2)
    for source, target in TRANSFERS:
        transfer = hamcomp.tune(WORKLOADS / f"{source}.yaml", starts=1).transfer_to(WORKLOADS / f"{target}.yaml")
        print_row(source, target, f"{transfer.p_default:.1%}", f"{transfer.p_optimum:.1%}")
