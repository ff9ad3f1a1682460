"""Counts against size. Values are drawn as their logarithms, since bounds exceed the range of a float."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from hamcomp.passes.analysis.count import ESTIMATE, EXACT, LOWER, NUMERICAL, UPPER
from hamcomp.reporting.plots.figures import COLOURS, GREY, create_figure, escape_mathtext

SIMULATED, EXTRAPOLATED = "simulated", "extrapolated"

_MARKERS = {EXACT: "o", NUMERICAL: "o", UPPER: "v", LOWER: "^", ESTIMATE: "D", SIMULATED: "s", EXTRAPOLATED: "s"}
_DASHED_KINDS = (UPPER, EXTRAPOLATED)
_MIN_HEADROOM_DECADES = 2  # above the largest count, for the bounds; the axis clips them there
_LEGEND_SIZE = 8.5
_MAX_COLUMNS = 4


class Datum(NamedTuple):
    size: int
    height: float  # log10 of the value
    kind: str = EXACT
    interval: tuple[float, float] | None = None  # of the height


@dataclass(frozen=True)
class Curve:
    """With a `line_style`, it is a reference: it has no markers, and does not affect the axis limits."""

    label: str
    data: list[Datum]
    colour: Any = GREY
    line_style: str | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    curves: list[Curve]
    is_x_logarithmic: bool = False
    annotations: dict[int, str] = field(default_factory=dict)  # vertical lines, by size


def draw_panels(panels: Sequence[Panel], title: str = "", *, width: float = 4.1) -> Figure:
    """Return a figure of `panels` in rows, each `width` inches wide, under the user's text `title`."""
    rows = ceil(len(panels) / _MAX_COLUMNS)
    columns = ceil(len(panels) / rows)
    figure, all_axes = create_figure(columns, rows, width, height=4.7 if rows == 1 else 4.2)
    if title:
        figure.suptitle(escape_mathtext(title[:80]))
    for axes, panel in zip(all_axes, panels, strict=False):
        _draw_panel(axes, panel, legend_columns=1 if width < 6 else 2)
    for axes in all_axes[len(panels) :]:
        axes.remove()
    used_kinds = {datum.kind for panel in panels for curve in panel.curves for datum in curve.data}
    if used_kinds - {EXACT}:
        kinds = [kind for kind in _MARKERS if kind in used_kinds]
        handles = [Line2D([], [], **_get_marker_style(kind, "black")) for kind in kinds]
        figure.legend(handles, kinds, loc="outside lower center", ncols=len(kinds), fontsize=_LEGEND_SIZE)
    return figure


def list_colours(count: int) -> Sequence[Any]:
    """Return `count` colours for ordered series."""
    return COLOURS[:count] if count <= 5 else [colormaps["viridis"](0.9 * index / count) for index in range(count)]


def _draw_panel(axes: Axes, panel: Panel, legend_columns: int) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label)
    axes.grid(axis="y", color="#e6e6e6", linewidth=0.7)
    low, high = _compute_height_limits(panel.curves)
    for curve in panel.curves:
        _draw_curve(axes, curve, high)
    sizes = [datum.size for curve in panel.curves for datum in curve.data]
    if panel.is_x_logarithmic and sizes:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(sizes) < 300 * min(sizes) else (1,)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    _set_height_axis(axes, low, high)
    for size, text in panel.annotations.items():
        axes.axvline(size, color=GREY, lw=0.8, ls=":")
        is_left = axes.transLimits.transform(axes.transScale.transform((size, 0)))[0] < 0.5
        style: Any = {"textcoords": "offset points", "ha": "left" if is_left else "right", "fontsize": _LEGEND_SIZE}
        axes.annotate(text, (size, 0.02), (4 if is_left else -4, 0), ("data", "axes fraction"), color=GREY, **style)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=legend_columns, fontsize=_LEGEND_SIZE)


def _draw_curve(axes: Axes, curve: Curve, top: float) -> None:
    """Draw a solid line through the counts of `curve`, continued by a dashed one through its bounds."""
    data = [datum._replace(height=min(datum.height, top + 1e3)) for datum in curve.data]
    if not data or (curve.line_style and min(datum.height for datum in data) > top):
        return
    label, largest = curve.label, max(datum.height for datum in curve.data)
    if label and largest > top and not curve.line_style:
        label += f" (off the scale, to $10^{{{largest:.0f}}}$)"
    solid = [] if curve.line_style else [datum for datum in data if datum.kind not in _DASHED_KINDS]
    dashed = [datum for datum in data if datum not in solid]
    if dashed:
        dashed = [datum for datum in solid if datum.size < dashed[0].size][-1:] + dashed
    for segment, line_style in ((solid, "-"), (dashed, curve.line_style or "--")):
        if segment:
            sizes, heights, *_ = zip(*segment, strict=True)
            axes.plot(sizes, heights, ls=line_style, color=curve.colour, lw=1 if curve.line_style else 1.4, label=label)
            label = ""
    for kind in () if curve.line_style else _MARKERS:
        if marked := [datum[:2] for datum in data if datum.kind == kind]:
            axes.plot(*zip(*marked, strict=True), **_get_marker_style(kind, curve.colour, is_dense=len(data) > 30))
    if intervals := [(datum.size, *datum.interval) for datum in data if datum.interval]:
        axes.vlines(*zip(*intervals, strict=True), color=curve.colour, lw=1, alpha=0.6)


def _get_marker_style(kind: str, colour: Any, *, is_dense: bool = False) -> dict[str, Any]:
    is_filled = kind in (EXACT, NUMERICAL, SIMULATED)
    size = (4 if is_filled else 5) - is_dense
    return {"ls": "", "marker": _MARKERS[kind], "color": colour, "mfc": colour if is_filled else "white", "ms": size}


def _compute_height_limits(curves: Sequence[Curve]) -> tuple[float, float]:
    """Return limits that show every count. Bounds and extrapolations take at most a third of a long axis."""
    data = [datum for curve in curves if not curve.line_style for datum in curve.data]
    heights = [height for datum in data for height in (datum.height, *(datum.interval or ()))] or [0.0]
    counted = [max(datum.interval or (datum.height,)) for datum in data if datum.kind not in _DASHED_KINDS]
    low, high = min(heights), max(heights)
    if counted:
        limit = max(counted) + max(_MIN_HEADROOM_DECADES, (max(counted) - low) / 2)
        # A curve that lies wholly above the limit takes no room.
        shown = [curve for curve in curves if not curve.line_style and any(d.height <= limit for d in curve.data)]
        high = min(limit, max(max(counted), *(datum.height for curve in shown for datum in curve.data)))
    margin = max(0.05 * (high - low), 0.05)
    return low - margin, high + margin


def _set_height_axis(axes: Axes, low: float, high: float) -> None:
    if high - low > 2.5:
        ticks = [t for t in MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(low, high) if t >= low]
        axes.set_yticks(ticks, [f"$10^{{{tick:.0f}}}$" for tick in ticks])
    else:
        digits = (1, 2, 5) if high - low > 0.9 else (1, 1.5, 2, 3, 4, 5, 6, 8)
        values = [(digit, power) for power in range(floor(low), ceil(high)) for digit in digits]
        labels = [f"{d * 10.0**p:,g}" if -4 < p < 6 else rf"${d}\times10^{{{p}}}$" for d, p in values]
        axes.set_yticks([log10(digit) + power for digit, power in values], labels)
    axes.set_ylim(low, high)
