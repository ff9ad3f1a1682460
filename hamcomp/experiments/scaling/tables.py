"""A sweep as tables and sentences, for the terminal and the HTML page."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from hamcomp.experiments.scaling.costs import LADDERS, T_MEASURES
from hamcomp.experiments.scaling.paper import CITATION, ESTIMATES, LEGEND
from hamcomp.experiments.scaling.point import Point
from hamcomp.experiments.scaling.series import Sweep
from hamcomp.experiments.scaling.solution_report import describe_solution_growth, iter_solution_tables
from hamcomp.passes.synthesis.strategy import EXPANSION
from hamcomp.program.terms import TITLES
from hamcomp.reporting.table import FAILURE_MARK, Table
from hamcomp.runtime.text import format_list, format_percent

MARKS = "A plain number is exact; ≤ and ≥ mark bounds, and ~ estimates or numerical counts."

_COUNT_TITLES = TITLES | {
    LADDERS: "ladder CX",
    "ladder_cx": "ladder CX",
    "circuit_cx": "circuit CX",
    "logical_qubits": "logical qubits",
    "toffoli": "Toffoli",
    "t": "T gates",
    "arbitrary_rotations": "arbitrary rotations",
    "t_total": "T total",
    "cx": "CX",
    "depth": "CX depth",
    **{name: name for name in ("qubits", "ancillas", "rotations")},
}
_T_REMARKS = (
    "T total adds the T gates of the Toffolis and the rotations, and assumes that measurement uncomputes each AND.",
    "T gates are unrelated to the T terms above, which are products of bits.",
)
# These sizes would otherwise share a heading with a count.
_AXIS_HEADINGS = {"degree": "activation degree", "ancillas": "ancillas allowed"}

type Columns = dict[str, Sequence[object]]


def iter_count_tables(sweep: Sweep) -> Iterator[Table]:
    """Yield the tables that have one row for each point of `sweep`."""
    points = sweep.points
    if not any(point.terms for point in points):
        return

    def collect_counts(*names: str) -> Columns:
        return {_get_title(name): [point.get_count(name) for point in points] for name in names}

    varied = {axis.name for axis in sweep.axes}
    columns = collect_counts("qubits", *TITLES, *sweep.routes, *["circuit_cx"] * ("steps" in varied))
    if "samples" not in varied and len({point.samples for point in points}) > 1:
        columns = {"samples": [point.samples for point in points], **columns}
    yield _build_table(sweep, "Terms, and CX in one cost layer", columns)
    columns = {
        "route": [point.route for point in points],
        **collect_counts("ancillas", "logical_qubits", "cx", "depth", "rotations"),
    }
    yield _build_table(sweep, "The cost layer that compile selects", columns)
    title = f"The same layer under error correction (error budget {sweep.options.metric.error_budget:g})"
    yield _build_table(sweep, title, collect_counts(*T_MEASURES, *sweep.t_total_names), *_T_REMARKS)
    if sweep.coupling:
        yield _build_routed_table(sweep, sweep.coupling.name)
    if any(point.success for point in points):
        yield _build_success_table(sweep)
    columns = {title: [_format_estimate(point, name) for point in points] for name, (title, _) in ESTIMATES.items()}
    title = f"The paper's estimates ({FAILURE_MARK} marks those that the true count exceeds)"
    yield _build_table(sweep, title, columns, f"The paper is {CITATION}.", *LEGEND)


def iter_growth_tables(sweep: Sweep) -> Iterator[Table]:
    """Yield the tables of the growth fits of `sweep`."""
    size = sweep.axes[0].name
    rows = [["count", "fit", f"over {size}", "largest error"]]
    for series in sweep.series:
        for name, fit in series.fits.items():
            title = ", ".join(filter(None, [_get_title(name) + " (bound)" * fit.of_bounds, series.title]))
            error = f"{fit.error:.0%}" if fit.error < 1 else f"{1 + fit.error:.3g}×"
            rows.append([title, fit.format_law(size), f"{fit.first:,} to {fit.last:,}", error])
    if rows[1:]:
        yield Table("Growth", rows, text_columns=2)
    for growth in sweep.solution_growth:
        yield from iter_solution_tables(growth)


def iter_findings(sweep: Sweep) -> Iterator[str]:
    """Yield one sentence for each crossover, failed estimate, closed-form bound and error in `sweep`."""
    points = sweep.points
    if set(sweep.routes) - {LADDERS, EXPANSION}:
        for series in sweep.series:
            crossover = series.crossover
            verdict = crossover.describe(sweep.axes[0].name) if crossover else "the expansion wins at the largest size"
            yield f"At {series.title}, {verdict}." if series.title else f"{verdict[0].upper()}{verdict[1:]}."
    else:
        for route, cost in next((point.routes for point in points if point.routes), {}).items():
            if not cost.counts:
                yield f"The {route} route does not apply: {cost.reason}."
    yield from map(describe_solution_growth, sweep.solution_growth)
    for name, (title, count) in ESTIMATES.items():
        if failed := [point for point in points if name in point.paper and point.paper[name].fails]:
            yield f"The paper's {title} fails as a bound on the {_get_title(count)} at {_format_sizes(failed)}."
    formulas = _group_points(points, lambda point: point.terms.formula if point.terms else None)
    for formula, group in list(formulas.items())[:3]:
        yield f"Z terms ≤ {formula}" + (f" at {_format_sizes(group)}" if len(formulas) > 1 else "")
    for error, group in _group_points(points, lambda point: point.error).items():
        yield f"No counts at {_format_sizes(group)}: {error}."


def _build_routed_table(sweep: Sweep, map_name: str) -> Table:
    routed = {
        _get_title(route): [point.routes[route].routed if point.routes else None for point in sweep.points]
        for route in sweep.routes
    }
    reasons = sorted({cost.reason for costs in routed.values() for cost in costs if cost and cost.reason})
    columns: Columns = {title: [cost and cost.cx for cost in costs] for title, costs in routed.items()}
    columns["route"] = [point.routed_route for point in sweep.points]
    return _build_table(sweep, f"Routed onto {map_name}", columns, *(f"Not routed: {text}." for text in reasons[:3]))


def _build_success_table(sweep: Sweep) -> Table:
    def list_cells(point: Point) -> tuple[object, ...]:
        if not (success := point.success) or success.p_optimum is None:
            return "too large", None, None, None
        low, high = min(success.probabilities), max(success.probabilities)
        spread = f"{format_percent(low)} to {format_percent(high)}" if len(success.probabilities) > 1 else None
        cx = success.compute_cx_to_solution(point.get_count("cx"))
        return format_percent(success.p_optimum), spread, success.time_to_solution, cx

    titles = "P(least loss)", "range", "steps to solution", "CX to solution"
    columns: Columns = dict(zip(titles, zip(*map(list_cells, sweep.points), strict=True), strict=True))
    remark = "The median and range are over draws of the data. Time to solution is for 99% certainty."
    return _build_table(sweep, "Simulated anneal", columns, remark)


def _build_table(sweep: Sweep, title: str, columns: Columns, *remarks: str) -> Table:
    """Return the varied sizes beside those of `columns` that are not empty."""
    sizes = {
        _AXIS_HEADINGS.get(axis.name, axis.name): [p.sizes[axis.name] for p in sweep.points] for axis in sweep.axes
    }
    kept = [[name, *cells] for name, cells in (sizes | columns).items() if any(cell is not None for cell in cells)]
    return Table(title, [list(map(_format_cell, row)) for row in zip(*kept, strict=True)], remarks)


def _format_cell(cell: object) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,.0f}" if cell < 10**12 else f"{cell:.2e}"
    return "-" if cell is None else str(cell)


def _format_estimate(point: Point, name: str) -> str | None:
    estimate = point.paper.get(name)
    return f"{FAILURE_MARK if estimate.fails else ''}{estimate}" if estimate else None


def _format_sizes(points: list[Point]) -> str:
    values = ["/".join(map(str, point.sizes.values())) for point in points]
    return f"{'/'.join(points[0].sizes)} = {format_list(values, 4)}"


def _get_title(name: str) -> str:
    route, _, measure = name.partition(".")
    return _COUNT_TITLES.get(name) or f"{route} {_COUNT_TITLES[measure or 'cx']}"


def _group_points(points: list[Point], get_key: Callable[[Point], str | None]) -> dict[str, list[Point]]:
    groups = defaultdict(list)
    for point in points:
        if key := get_key(point):
            groups[key].append(point)
    return groups
