"""Damaged images beside their restored forms."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hamcomp.reporting.plots.figures import ORANGE, create_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_COLUMNS = 5
_MAX_ROWS = 3


def plot_restoration(bits: NDArray[np.uint8], unknown: NDArray[np.bool_], shape: tuple[int, int]) -> Figure:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    damaged = np.flatnonzero(unknown.any(axis=1))
    rows = (damaged if len(damaged) else np.arange(len(bits)))[: _MAX_COLUMNS * _MAX_ROWS]
    column_count = min(len(rows), _MAX_COLUMNS)
    height = float(np.clip(0.85 * shape[0] / shape[1], 0.5, 2.5)) + 0.65
    figure, panels = create_figure(column_count, -(-len(rows) // column_count), max(2.1, 4.5 / column_count), height)
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.08)
    colours = {"0": "#E8E8E8", "1": "black", "unknown": ORANGE}
    palette = ListedColormap(list(colours.values()))
    for panel in panels:
        panel.set_axis_off()
    for panel, row in zip(panels, rows, strict=False):
        before, after = np.where(unknown[row], 2, bits[row]).reshape(shape), bits[row].reshape(shape)
        gap = np.full((shape[0], max(1, shape[1] // 12)), np.nan)
        panel.imshow(np.hstack([before, gap, after]), palette, vmin=0, vmax=2, interpolation="nearest")
        panel.set_title(f"row {row + 1}: damaged, restored", fontsize=9)
    handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure
