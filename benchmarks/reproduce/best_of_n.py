"""The best of n runs on pixels, annealing against Adam, as in Abel, Criado and Spannowsky."""

from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.measuring import EXAMPLES
from hamcomp.classical.descent import Adam
from hamcomp.classical.relaxation import Relaxation
from hamcomp.experiments.comparison.statistics import compute_best_of_n, compute_run_losses
from hamcomp.reporting.plots.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, create_figure, render_figure
from hamcomp.results.measurement import Measurement
from hamcomp.results.scores import compute_accuracies

POOL = 1000
COUNTS = list(range(1, 31))
SHOWN = (1, 5, 10, 20)
PARTS = ("train", "test")
COLOURS = (BLUE, GREEN, ORANGE, PURPLE, RED, GREY)


def run_experiment(output_directory: Path) -> str:
    pools = sample_pools(hamcomp.load(EXAMPLES / "pixels.yaml"))
    curves = {
        name: {part: compute_best_of_n(ranks, scores[part], COUNTS) for part in PARTS}
        for name, (ranks, scores) in pools.items()
    }
    render_figure(lambda: draw_curves(curves), output_directory / "best-of-n.png")
    lines = [
        f"| Train / test accuracy, best of | {' | '.join(f'n = {count}' for count in SHOWN)} |",
        "|---|" + "--:|" * len(SHOWN),
    ]
    for name, parts in curves.items():
        cells = (" / ".join(f"{parts[part].mean[COUNTS.index(count)]:.1%}" for part in PARTS) for count in SHOWN)
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join([*lines, "", "Published: annealing nears 100% on both, and Adam stays near 80%."])


def sample_pools(problem):
    """For each method, what its runs are ranked by, and their accuracies."""

    def score_runs(bits):
        scores = {part: compute_accuracies(problem, bits, getattr(problem.data, part)) for part in PARTS}
        return compute_run_losses(problem.network, bits), scores

    comparison = hamcomp.compare(problem, "anneal,adam,random", runs=POOL)
    counts = hamcomp.run(problem, backend="exact", s_at="start", shots=POOL).counts
    exact = Measurement.from_counts("exact", counts)
    settings = {"sharpness": 1, "rate": 0.1, "penalty": 1}
    plain = Adam(problem, Relaxation(problem.network, plain=True)).train([settings] * POOL, [0])
    return {
        "Anneal, exact steps": score_runs(np.repeat(exact.bits, exact.shots, axis=0)),
        "Anneal, circuit": score_runs(comparison["anneal"].runs.bits),
        "Adam, plain sigmoids, real weights": (-plain.unrounded["train"], plain.unrounded),
        "Adam, plain sigmoids, rounded": score_runs(plain.bits),
        "Adam, as `compare` runs it, rounded": score_runs(comparison["adam"].runs.bits),
        "Random guess": score_runs(comparison["random"].runs.bits),
    }


def draw_curves(curves):
    figure, panels = create_figure(2, width=4.4)
    for axes, part in zip(panels, PARTS, strict=True):
        for (name, parts), colour in zip(curves.items(), COLOURS, strict=True):
            mean, spread = 100 * np.array(parts[part].mean), 100 * np.array(parts[part].spread)
            axes.plot(COUNTS, mean, color=colour, label=name.replace("`", ""))
            axes.fill_between(
                COUNTS, mean - spread, np.minimum(mean + spread, 100), color=colour, alpha=0.1, linewidth=0
            )
        axes.set(xlabel="runs n", ylabel=f"{part} accuracy (%)", ylim=(45, 102), xlim=(1, COUNTS[-1]))
    figure.suptitle("Pixels: the best of n runs on the training set, with one standard deviation")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
