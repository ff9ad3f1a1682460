"""A run's decision boundary and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hamcomp.reporting.plots.figures import COLOURS, GREEN, GREY, create_figure, escape_mathtext
from hamcomp.runtime.text import format_percent

_MAX_POINTS = 3000


@dataclass(frozen=True, eq=False)
class InputPlane:
    """A model of two inputs on a grid, and its training rows. With `class_names`, values are class indices."""

    axis_names: Sequence[str]
    label_name: str
    class_names: Sequence[str]
    grid: NDArray[np.float64]  # 2 × rows × columns
    grid_values: NDArray[np.floating]
    points: NDArray[np.float64]  # samples × 2
    point_values: NDArray[np.floating]
    accuracy: float | None


@dataclass(frozen=True)
class OutcomeBar:
    loss: float
    probability: float
    interval: tuple[float, float] | None  # of a probability that is estimated from shots
    degeneracy: int | None


def draw_result(plane: InputPlane | None, bars: Sequence[OutcomeBar], qubits: int) -> Figure:
    """Draw `plane`, if there is one, and the outcome `bars` beside uniform sampling of `qubits` bits."""
    figure, axes = create_figure(1 + (plane is not None))
    if plane is not None:
        _draw_plane(axes[0], plane)
    _draw_outcomes(axes[-1], bars, qubits)
    return figure


def _draw_plane(axes: Axes, plane: InputPlane) -> None:
    stride = -(-len(plane.points) // _MAX_POINTS)
    points, values = plane.points[::stride], plane.point_values[::stride]
    size, (x, y) = 6 if len(points) > 200 else 30, plane.grid
    if plane.class_names:
        for index, name in enumerate(plane.class_names):
            colour, region = COLOURS[index % len(COLOURS)], (plane.grid_values == index).astype(float)
            axes.contourf(x, y, region, [0.5, 1.5], cmap=ListedColormap([colour]), alpha=0.15)
            if index and np.ptp(region):
                axes.contour(x, y, region, [0.5], colors="black", linewidths=1)
            legend = escape_mathtext(f" {plane.label_name} = {name}")
            axes.scatter(
                points[values == index, 0], points[values == index, 1], s=size, color=colour, linewidths=0, label=legend
            )
        axes.legend(frameon=True, markerscale=2 if size < 10 else 1, loc="upper right" if size < 10 else "best")
        score = "" if plane.accuracy is None else f": train accuracy {format_percent(plane.accuracy)}"
        axes.set_title(f"Best weights measured{score}")
    else:
        low, high = (float(end(np.append(plane.grid_values, values))) for end in (np.min, np.max))
        image = axes.pcolormesh(x, y, plane.grid_values, vmin=low, vmax=high, rasterized=True)
        axes.scatter(
            points[:, 0], points[:, 1], c=values, s=size, vmin=low, vmax=high, edgecolors="white", linewidths=0.3
        )
        axes.figure.colorbar(image, ax=axes, label=escape_mathtext(plane.label_name))
        axes.set_title("Output of the best weights measured")
    axes.set(xlabel=escape_mathtext(plane.axis_names[0]), ylabel=escape_mathtext(plane.axis_names[1]))


def _draw_outcomes(axes: Axes, bars: Sequence[OutcomeBar], qubits: int) -> None:
    positions = np.arange(len(bars))
    heights = 100 * np.array([bar.probability for bar in bars])
    axes.bar(positions - 0.2, heights, 0.4, color=GREEN, label="anneal")
    if estimates := [(index - 0.2, *(100 * end for end in b.interval)) for index, b in enumerate(bars) if b.interval]:
        axes.vlines(*np.transpose(estimates), color="black", linewidth=1, label="95% interval")
    if any(bar.degeneracy for bar in bars):
        uniform = [100 * (bar.degeneracy or np.nan) / 2**qubits for bar in bars]
        axes.bar(positions + 0.2, uniform, 0.4, color=GREY, label="random guess")
    axes.set_xticks(positions, [f"{bar.loss:.3g}\n×{bar.degeneracy or '?'}" for bar in bars], fontsize=8)
    axes.set(xlabel="loss and degeneracy", ylabel="probability (%)", title="Outcomes")
    axes.margins(y=0.25)
    axes.legend(loc="upper right")
