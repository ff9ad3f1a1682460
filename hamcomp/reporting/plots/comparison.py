"""The best of n runs, and the width of each method's minima."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from hamcomp.reporting.curve import Curve
from hamcomp.reporting.plots.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, create_figure, escape_mathtext

_STYLES = {
    "anneal": (GREEN, "o"),
    "random": (GREY, "x"),
    "exhaustive": ("black", ""),
    "sa": (BLUE, "s"),
    "sqa": (SKY, "D"),
    "adam": (RED, "^"),
    "entropy-sgd": (ORANGE, "v"),
    "replicated-adam": (PURPLE, "P"),
}
_MAX_BANDS = 3  # More would hide each other.


def plot_comparison(title: str, best_of_n: Mapping[str, Mapping[str, Curve]], widths: Mapping[str, Curve]) -> Figure:
    """Draw one panel for each score of `best_of_n`, and one for `widths`. Curves are keyed by method."""
    figure, axes = create_figure(len(best_of_n) + 1, width=4.2)
    for panel, (score, curves) in zip(axes, best_of_n.items(), strict=False):
        draw_best_of_n(panel, curves, score)
    draw_widths(axes[-1], widths)
    figure.suptitle(escape_mathtext(title))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4 * len(best_of_n))
    return figure


def draw_best_of_n(axes: Axes, curves: Mapping[str, Curve], score: str) -> None:
    """`score` is "train", "test" or "loss". A band is one standard deviation."""
    scale = 1 if score == "loss" else 100
    for name, curve in curves.items():
        mean, spread = scale * np.array(curve.mean), scale * np.array(curve.spread)
        if name == "exhaustive":
            axes.axhline(mean[0], **get_line_style(name))
            continue
        axes.plot(curve.x, mean, **get_line_style(name))
        if len(curves) <= _MAX_BANDS:
            band = np.clip([mean - spread, mean + spread], *((-np.inf, np.inf) if score == "loss" else (0, 100)))
            axes.fill_between(curve.x, *band, color=_STYLES[name][0], alpha=0.15, linewidth=0)
    label = "loss" if score == "loss" else f"{score} accuracy (%)"
    axes.set(xscale="log", xlabel="runs n", ylabel=label, title="Best of n runs, by training loss")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def draw_widths(axes: Axes, curves: Mapping[str, Curve]) -> None:
    """A random sample is no minimum, so it is drawn only if it is the sole curve."""
    for name in [name for name in curves if name != "random"] or curves:
        axes.plot(curves[name].x, np.subtract(curves[name].mean, curves[name].mean[0]), **get_line_style(name))
    axes.set(
        xlabel="bits flipped from the best weights",
        ylabel="mean rise in the loss",
        title="Width of the minima (lower is wider)",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def get_line_style(name: str) -> dict[str, Any]:
    """Return the Matplotlib style of the method `name`."""
    colour, marker = _STYLES[name]
    line = {"linestyle": "-" if marker else ":", "linewidth": 1.3}
    return {"color": colour, "marker": marker, "markersize": 4, "label": name, **line}
