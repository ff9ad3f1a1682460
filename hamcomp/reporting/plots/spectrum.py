"""Energy levels along an anneal, and its gap."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hamcomp.reporting.plots.figures import BLUE, GREY, ORANGE, create_figure

type Floats = NDArray[np.float64]


def plot_spectrum(
    s: Floats, levels: Floats, gaps: Floats | None, s_min_gap: float | None, min_gap: float | None
) -> Figure:
    """Return a figure of `levels` against `s` and, if there are `gaps`, of those with their minimum marked."""
    figure, axes = create_figure(1 if gaps is None else 2)
    draw_levels(axes[0], s, levels, gaps)
    if gaps is not None and s_min_gap is not None and min_gap is not None:
        index = np.searchsorted(s, s_min_gap)
        axes[1].plot(np.insert(s, index, s_min_gap), np.insert(gaps, index, min_gap), color=ORANGE)
        axes[1].plot(s_min_gap, min_gap, "o", color="black", clip_on=False)
        axes[1].set(xlabel="s", ylabel="gap", title=f"Least gap: {min_gap:.4g} at s = {s_min_gap:.3g}")
        axes[1].set(xlim=(s[0], s[-1]), ylim=(0, None))
    return figure


def draw_levels(axes: Axes, s: Floats, levels: Floats, gaps: Floats | None) -> None:
    """Draw on `axes` the `levels`, one row for each of `s`, and the level that is `gaps` above the ground level."""
    for index, level in enumerate(levels.T[1:]):
        axes.plot(s, level, color=GREY, linewidth=0.7, label=None if index else "other levels")
    axes.plot(s, levels[:, 0], color=BLUE, label="ground level")
    if gaps is not None:
        axes.plot(s, levels[:, 0] + gaps, color=ORANGE, label="level across the gap")
    axes.set(xlabel="s", ylabel="energy", title="Lowest levels", xlim=(s[0], s[-1]))
    # Levels can lie anywhere in the panel, so the legend needs a margin above them.
    low, high = axes.get_ylim()
    axes.set_ylim(top=high + 0.22 * (high - low))
    axes.legend(loc="upper left", ncols=2, fontsize=8, columnspacing=1, borderaxespad=0.2)
