"""The classical baselines: how fast they flip, and how far they get on random perceptrons.

    python -m benchmarks.baselines [speed] [large] [capacity]

By default it runs speed and large, in about two minutes. capacity takes two more, and draws docs/images/capacity.png.
All times are CPU time on one core.
"""

import argparse
import time

import numpy as np

import hamcomp
from benchmarks.measuring import ROOT, print_header, print_row
from hamcomp.passes.algebra.masks import list_qubits
from hamcomp.reporting.plots.figures import create_figure, render_figure

CAPACITY = 0.833
LOADS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, CAPACITY)
INSTANCES = {101: 20, 251: 10, 501: 6}  # by the number of weights
LARGE_INSTANCES, LARGE_RUNS = 4, 2


def make_perceptron(weights, load, seed, loss="errors"):
    generator, patterns = np.random.default_rng([weights, seed]), round(load * weights)
    data = {"X": generator.choice([-1, 1], (patterns, weights)), "y": generator.choice([-1, 1], patterns)}
    return hamcomp.load({"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": loss})


def measure_flip_rate(problem, method, flips):
    runs = hamcomp.compare(problem, method, runs=3, flips=flips, tune=False, workers=1)[method].runs
    return 3 * runs.evaluations / runs.seconds


def measure_openjij_rate(problem):
    """On the Z terms, which are fewer than the T terms. Taking one time from another leaves out its set-up."""
    import openjij

    rows, coefficients = hamcomp.expand(problem).z.with_constant()
    terms = {
        tuple(list_qubits(mask)): value
        for mask, value in zip(rows, coefficients.to_floats(), strict=True)
        if mask.any()
    }

    def time_sweeps(sweeps):
        start_time = time.process_time()
        openjij.SASampler().sample_hubo(terms, "SPIN", num_sweeps=sweeps, num_reads=1, num_threads=1, seed=0)
        return time.process_time() - start_time

    time_sweeps(10)
    return 10_000 * problem.qubits / (time_sweeps(10_010) - time_sweeps(10))


def benchmark_flips():
    def load_workload(name):
        return hamcomp.load(ROOT / "tests" / "workloads" / f"{name}.yaml")

    small = load_workload("perceptron-15")
    print_header(
        "Problem", "Samples", "`sa`, flips/s", "`sqa`, flips/s", "OpenJij `sample_hubo`, flips/s", "`sa` ÷ OpenJij"
    )
    for name, problem, flips in [
        ("perceptron-15", small, 10**7),
        ("1,001 weights, `errors`", make_perceptron(1001, 0.4, 0), 10**7),
        ("1,001 weights, `perceptron`", make_perceptron(1001, 0.4, 0, "perceptron"), 10**7),
        ("1,001 weights, `mse`", make_perceptron(1001, 0.4, 0, "mse"), 10**7),
        ("binary-16-4-1", load_workload("binary-16-4-1"), 10**6),
        ("square-8-8-1", load_workload("square-8-8-1"), 2 * 10**5),
    ]:
        sa, sqa = (measure_flip_rate(problem, method, flips) for method in ("sa", "sqa"))
        peer = measure_openjij_rate(problem) if problem is small else None
        versus = [f"{peer / 1e6:.2g} million", f"{sa / peer:,.0f}×"] if peer else ["", ""]
        print_row(name, f"{len(problem.data.train):,}", f"{sa / 1e6:.3g} million", f"{sqa / 1e6:.3g} million", *versus)


def benchmark_large_perceptrons():
    columns = "Evaluations a run", "Runs that reach 0", "Errors left", "Errors added by one flip", "Seconds a run"
    print_header("Weights", "Method", *columns, left=2)
    for weights in (501, 1001):
        problems = [make_perceptron(weights, 0.4, seed) for seed in range(LARGE_INSTANCES)]
        for name in ("sqa", "sa", "adam", "replicated-adam"):
            results = [
                hamcomp.compare(p, name, runs=LARGE_RUNS, seed=k, workers=1)[name] for k, p in enumerate(problems)
            ]
            errors, runs = np.concatenate([result.losses for result in results]), results[0].runs
            left = f"{errors.min():.0f} to {errors.max():.0f}" if np.ptp(errors) else f"{errors[0]:.0f}"
            seconds = sum(result.runs.seconds for result in results) / len(errors)
            length, solved = f"{runs.evaluations:,} {runs.evaluation}s", f"{(errors == 0).sum()} of {len(errors)}"
            rise = np.mean([result.width.mean[1] - result.width.mean[0] for result in results])
            print_row(f"{weights:,}", f"`{name}`", length, solved, left, f"{rise:.1f}", f"{seconds:.2g}")


def benchmark_capacity():
    """One run on each instance, with the default settings and no pilot runs."""
    names, shares = ("sqa", "sa", "adam"), {}
    print_header("Weights", "Instances", "Method", *(f"α = {load}" for load in LOADS), left=3)
    for weights, count in INSTANCES.items():
        solved = np.zeros((len(names), len(LOADS)), int)
        for column, load in enumerate(LOADS):
            for seed in range(count):
                found = hamcomp.compare(
                    make_perceptron(weights, load, seed), names, runs=1, seed=seed, tune=False, workers=1
                )
                solved[:, column] += [found[name].loss == 0 for name in names]
        shares[weights] = dict(zip(names, solved / count, strict=True))
        for name, counts in zip(names, solved, strict=True):
            print_row(weights, count, f"`{name}`", *counts)
    render_figure(lambda: plot_capacity(shares), ROOT / "docs" / "images" / "capacity.png")


def plot_capacity(shares):
    from hamcomp.reporting.plots.comparison import get_line_style

    figure, panels = create_figure(len(shares), width=3.2, height=3.0)
    for axes, (weights, methods) in zip(panels, shares.items(), strict=True):
        for name, solved in methods.items():
            axes.plot(LOADS, 100 * solved, **get_line_style(name))
        axes.axvline(CAPACITY, color="black", linestyle=":", linewidth=1, label="capacity")
        axes.set(xlabel="patterns per weight α", title=f"{weights} weights, {INSTANCES[weights]} instances")
    panels[0].set_ylabel("instances solved (%)")
    panels[0].legend(loc="lower left")
    return figure


if __name__ == "__main__":
    parts = {"speed": benchmark_flips, "large": benchmark_large_perceptrons, "capacity": benchmark_capacity}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    names = parser.parse_args().parts or ["speed", "large"]
    if not set(names) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for name in names:
        parts[name]()
