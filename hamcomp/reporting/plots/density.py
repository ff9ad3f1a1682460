"""A particle's density over its potential, as a function of time."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hamcomp.reporting.plots.figures import GREY, create_figure, escape_mathtext

_CURVE_COUNT = 5


@dataclass(frozen=True, eq=False)
class DensityHistory:
    title: str
    variable: str
    points: NDArray[np.float64]  # evenly spaced over one period
    potential: NDArray[np.float64]  # at each point
    times: NDArray[np.float64]
    densities: NDArray[np.float64]  # times × points


def plot_density(history: DensityHistory) -> Figure:
    """Return a figure of `history`: some times as curves, and all times as a heat map."""
    figure, (curves, heat_map) = create_figure(2)
    draw_density(curves, history)
    image = heat_map.pcolormesh(history.points, history.times, history.densities, cmap="magma_r", rasterized=True)
    figure.colorbar(image, ax=heat_map, label="density")
    heat_map.set(xlabel=escape_mathtext(history.variable), ylabel="time")
    return figure


def draw_density(axes: Axes, history: DensityHistory) -> None:
    """Draw on `axes` the potential of `history`, and its density at evenly spaced times."""
    points, potential, times = history.points, history.potential, history.times
    background = axes.twinx()
    background.fill_between(points, potential, potential.min(), color=GREY, alpha=0.18, linewidth=0)
    background.set_ylabel("potential (shaded)", color=GREY)
    background.set_ylim(bottom=potential.min())
    background.spines["right"].set(visible=True, color=GREY)
    for frame in np.unique(np.linspace(0, len(times) - 1, _CURVE_COUNT).round().astype(int)):
        colour = colormaps["viridis"](0.85 * (1 - frame / (len(times) - 1)))
        axes.plot(points, history.densities[frame], color=colour, label=f"t = {times[frame]:.4g}")
    axes.set(title=history.title, xlabel=escape_mathtext(history.variable), ylabel="density")
    axes.set(xlim=(points[0], 2 * points[-1] - points[-2]), ylim=(0, 1.35 * history.densities.max()))
    axes.legend(fontsize=8, ncols=3, loc="upper center", columnspacing=1)
