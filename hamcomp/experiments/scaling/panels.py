"""The curves that the figure of a sweep shows."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from math import log10
from typing import Any

from hamcomp.experiments.scaling.axes import Axis
from hamcomp.experiments.scaling.costs import LADDERS
from hamcomp.experiments.scaling.growth import CONSTANT, POWER
from hamcomp.experiments.scaling.point import Point
from hamcomp.experiments.scaling.series import Series, Sweep
from hamcomp.experiments.scaling.solution_growth import EXHAUSTIVE, SolutionGrowth
from hamcomp.experiments.scaling.solution_report import METHOD_TITLES
from hamcomp.experiments.scaling.variant import CIRCUIT_SIZES
from hamcomp.passes.analysis.count import Count
from hamcomp.passes.synthesis.strategy import EXPANSION
from hamcomp.reporting.plots.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, YELLOW, escape_mathtext
from hamcomp.reporting.plots.scaling import EXTRAPOLATED, SIMULATED, Curve, Datum, Panel, list_colours
from hamcomp.results.success import compute_time_to_solution

_REFERENCES = {
    "terms_times_degree": ("terms × degree", ":"),
    "polynomial": ("$M^{d^L}$", ":"),
    "step": ("$M^M$", "-."),
    "all_terms": (r"$2^\mathrm{qubits}$", "--"),
    "matrix": (r"$2^{4\,\mathrm{qubits}}$", "-."),
}
_MAX_LABELLED_ERROR = 1.0  # A worse fit is left out of the legend.
_MAX_LEGEND_ENTRIES = 8
_MAX_SOLUTION_PANELS = 6


def build_panels(sweep: Sweep) -> list[Panel]:
    """Return the panels of `sweep`: terms, qubits and gates, and the anneal's success where it was simulated."""
    axis, series = sweep.axes[0], sweep.series[0]
    is_circuit = "steps" in sweep.points[0].sizes
    gates, gates_title = ("circuit_cx", "CX in the circuit") if is_circuit else ("cx", "CX in one cost layer")
    if len(sweep.axes) > 1 or axis.name == "steps":
        titles = {"z_terms": "Z terms", "logical_qubits": "Qubits, with ancillas", gates: gates_title}
        names = list(titles)[-2:] if axis.name in CIRCUIT_SIZES else titles
        panels = [build_panel(axis, titles[name], _build_series_curves(sweep, name)) for name in names]
    elif axis.name == "ancillas":
        panels = [build_panel(axis, "Qubits", _build_qubit_curves(series)), build_route_panel(sweep, gates_title)]
    else:
        degree = build_curve(series, "degree", "degree", PURPLE)
        panels = [
            build_panel(axis, "Terms", build_term_curves(series, ["polynomial", "step", "all_terms"])),
            build_panel(axis, "Qubits and degree", [*_build_qubit_curves(series), degree]),
            build_route_panel(sweep, gates_title, ["terms_times_degree", "matrix"]),
        ]
    if sweep.t_total_names:
        title = "T gates in one cost layer, in total"
        is_grid = len(sweep.axes) > 1
        panels.append(
            build_panel(
                axis,
                title,
                _build_series_curves(sweep, "t_total") if is_grid else _build_route_curves(sweep, ".t_total")[1:],
            )
        )
    if any(point.success for point in sweep.points):
        panels += _build_success_panels(sweep)
    return panels + [build_solution_panel(growth) for growth in sweep.solution_growth[:_MAX_SOLUTION_PANELS]]


def build_panel(axis: Axis, title: str, curves: list[Curve], annotations: dict[int, str] | None = None) -> Panel:
    """Return a panel of `curves` along `axis`, which is logarithmic if it spans a decade of a polynomial size."""
    is_logarithmic = 0 < 10 * axis.values[0] <= axis.values[-1] and axis.name not in ("depth", "bits", "degree")
    return Panel(title, f"{axis.title}, $n$", curves, is_logarithmic, annotations or {})


def build_curve(series: Series, name: str, label: str, colour: Any) -> Curve:
    """Return the count `name` along `series`, with its fitted growth appended to `label`."""
    fit = series.fits.get(name)
    if label and fit and not fit.of_bounds and fit.model != CONSTANT and fit.error < _MAX_LABELLED_ERROR:
        label += rf", $\propto n^{{{fit.rate:.1f}}}$" if fit.model == POWER else rf", $\propto {fit.rate:.3g}^n$"
    # Without the expansion, its only bound is that of the ladders.
    points = [p for p in series.points if name != EXPANSION or (p.terms and p.terms.z_terms is not None)]
    return Curve(label, _collect_data((point.value, point.get_count(name)) for point in points), colour)


def build_term_curves(series: Series, references: Sequence[str]) -> list[Curve]:
    """Return the T and Z terms of `series`, and the paper's estimates named in `references`."""
    curves = [build_curve(series, "t_terms", "T terms", ORANGE), build_curve(series, "z_terms", "Z terms", BLUE)]
    return curves + _build_reference_curves(series.points, references)


def build_route_panel(sweep: Sweep, title: str, references: Sequence[str] = ()) -> Panel:
    """Return the CX of each strategy along the first series of `sweep`, and the estimates named in `references`."""
    series = sweep.series[0]
    curves = _build_route_curves(sweep)
    if sweep.coupling:
        curves.append(build_curve(series, "routed_cx", escape_mathtext(f"on {sweep.coupling.name[:30]}"), PURPLE))
    crossover = series.crossover
    annotations = (
        {crossover.value: f"ancillas win from {crossover.value:,}"} if crossover and crossover.after is not None else {}
    )
    return build_panel(sweep.axes[0], title, curves + _build_reference_curves(series.points, references), annotations)


def build_solution_panel(growth: SolutionGrowth) -> Panel:
    """Return each method's evaluations to solution in `growth`, against the qubits."""
    curves = []
    for (method, label), colour in zip(METHOD_TITLES.items(), (BLUE, SKY, ORANGE, GREEN, GREY), strict=True):
        if fit := growth.fits.get(method):
            label += rf", $\propto {fit.base:.3g}^n$"
        data = [
            Datum(cost.qubits, height, EXTRAPOLATED if cost.is_extrapolated else SIMULATED)
            for cost in growth.costs
            if (height := cost.log10_evaluations.get(method)) is not None
        ]
        curves.append(Curve(label, data, colour, ":" if method == EXHAUSTIVE else None))
    suffix = "".join(f", {name} = {value:,}" for name, value in growth.fixed.items())
    return Panel(f"Loss evaluations to solution (99%){suffix}", "qubits, $n$", curves)


def _build_route_curves(sweep: Sweep, suffix: str = "") -> list[Curve]:
    # Every point lists every strategy, so each has the same colour in all figures.
    all_routes = next((point.routes for point in sweep.points if point.routes), sweep.routes)
    colours = dict(zip(all_routes, cycle([BLUE, GREEN, ORANGE, SKY, YELLOW, "black", "#8B4513"]))) | {LADDERS: RED}
    return [
        build_curve(sweep.series[0], route + suffix, "plain ladders" if route == LADDERS else route, colours[route])
        for route in sweep.routes
    ]


def _build_qubit_curves(series: Series) -> list[Curve]:
    curves = [build_curve(series, "qubits", "qubits of the weights", GREY)]
    if any(point.uses_ancillas for point in series.points):
        curves.append(build_curve(series, "logical_qubits", "qubits, with ancillas", GREEN))
    return curves


def _build_series_curves(sweep: Sweep, name: str) -> list[Curve]:
    return _label_series(sweep, [build_curve(series, name, "", GREY).data for series in sweep.series])


def _label_series(sweep: Sweep, data: Sequence[list[Datum]]) -> list[Curve]:
    stride = -(-len(data) // _MAX_LEGEND_ENTRIES)
    labels = [series.title if index % stride == 0 else "" for index, series in enumerate(sweep.series)]
    return list(map(Curve, labels, data, list_colours(len(data)), strict=True))


def _build_reference_curves(points: Sequence[Point], names: Sequence[str]) -> list[Curve]:
    curves = []
    for name in names:
        estimates = [(point.value, point.paper[name]) for point in points if name in point.paper]
        data = [Datum(size, value.log10) for size, value in estimates if value.applies and value.log10 is not None]
        label, line_style = _REFERENCES[name]
        curves.append(Curve(f"the paper's {label}", data, GREY, line_style))
    return curves


def _build_success_panels(sweep: Sweep) -> list[Panel]:
    def list_values(point: Point) -> list[list[float]]:
        """Return the probability, steps and CX to solution of `point`, each at its extreme and median draws."""
        if not (success := point.success) or not success.p_optimum or not min(success.probabilities):
            return [[], [], []]
        probabilities = [min(success.probabilities), success.p_optimum, max(success.probabilities)]
        steps = [compute_time_to_solution(probability, point.steps) or 1.0 for probability in probabilities]
        layer_cx = (success.compute_cx_to_solution(point.get_count("cx")) or 0) / steps[1]
        return [probabilities, steps, [count * layer_cx for count in steps if layer_cx]]

    def collect_ranges(series: Series, index: int) -> list[Datum]:
        ranges = [(point.value, sorted(map(log10, list_values(point)[index]))) for point in series.points]
        return [Datum(size, heights[1], SIMULATED, (heights[0], heights[2])) for size, heights in ranges if heights]

    titles = "Probability of the least loss", "Steps to solution (99%)", "CX to solution (99%)"
    return [
        build_panel(sweep.axes[0], title, _label_series(sweep, [collect_ranges(one, index) for one in sweep.series]))
        for index, title in enumerate(titles)
    ]


def _collect_data(counts: Iterable[tuple[int, Count | None]]) -> list[Datum]:
    return [Datum(size, count.log10, count.kind) for size, count in counts if count and count.log10 is not None]
