"""The network experiments of Abel, Criado and Spannowsky: circle, band and pixels."""

from functools import partial
from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.measuring import EXAMPLES
from hamcomp.reporting.plots.figures import GREEN, RED, render_figure

PUBLISHED = {"circle": "93%", "band": "89%", "pixels": "18%"}


def run_experiment(output_directory: Path) -> str:
    lines = [
        "| Experiment | Published | Exact steps, as published | Circuit, in Aer | Tuned circuit, in Aer | Random guess "
        "| Accuracy |",
        "|---|--:|--:|--:|--:|--:|---|",
    ]
    for name, published in PUBLISHED.items():
        problem = hamcomp.load(EXAMPLES / f"{name}.yaml")
        exact = hamcomp.run(problem, backend="exact", s_at="start")
        circuit = hamcomp.run(problem, backend="aer")
        tuned = hamcomp.run(hamcomp.compile(problem, anneal=hamcomp.tune(problem).anneal), backend="aer")
        if name == "pixels":
            render_figure(partial(draw_pixels, exact), output_directory / "pixels.png")
        else:
            exact.plot(output_directory / f"{name}.png")
        scores = {"train": exact.train_accuracy, "test": exact.test_accuracy}
        accuracy = ", ".join(f"{score:.1%} {part}" for part, score in scores.items() if score is not None)
        percentages = [
            f"{value:.2%}" for value in (exact.p_optimum, circuit.p_optimum, tuned.p_optimum, exact.p_random)
        ]
        lines.append(f"| {' | '.join([name, published, *percentages, accuracy])} |")
    return "\n".join(lines)


def draw_pixels(result):
    """Every image with the best measured weights' prediction, beside the outcomes."""
    figure = result.plot()
    figure.set_figwidth(2 * figure.get_figwidth())
    grid = figure.add_gridspec(1, 2)
    figure.axes[0].set_subplotspec(grid[1])
    images = figure.add_subplot(grid[0])
    data, top = result.problem.data, 0.0
    for part, samples in [("train", data.train), ("test", data.test)]:
        inputs, labels = samples.inputs.to_floats(), samples.labels.to_floats()[:, 0]
        predictions = result.predict(inputs)
        for label in (1, 0):
            images.text(-0.4, top - 1, f"{part}\ny = {label}", ha="right", va="center")
            for column, index in enumerate(np.flatnonzero(labels == label)):
                x, y = 3 * column + np.arange(3), top - np.arange(3)
                images.pcolormesh(x, y, inputs[index].reshape(2, 2), cmap="Greys", vmin=0, vmax=1.2, edgecolors="grey")
                colour = GREEN if predictions[index] == label else RED
                images.text(x[1], top - 2.15, f"Y = {predictions[index]:g}", ha="center", va="top", color=colour)
            top -= 3.2
    images.set(aspect="equal", xlim=(-2.5, 14.2), ylim=(top, 0.2), title="Predictions of the best weights measured")
    images.set_axis_off()
    return figure
