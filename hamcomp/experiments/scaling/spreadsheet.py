"""A sweep as flat rows, for CSV."""

from collections.abc import Iterator
from typing import Any

from hamcomp.experiments.scaling.costs import MEASURES
from hamcomp.experiments.scaling.point import POINT_COUNTS, Point
from hamcomp.passes.analysis.count import Count


def build_spreadsheet(points: list[Point]) -> list[list[Any]]:
    """Return a header and one row for each of `points`. Each count has a `_kind` column, which marks bounds."""
    records = [dict(_iter_cells(point)) for point in points]
    header = list(dict.fromkeys(key for record in sorted(records, key=len, reverse=True) for key in record))
    return [header, *([record.get(key) for key in header] for record in records)]


def _iter_cells(point: Point) -> Iterator[tuple[str, Any]]:
    row = point.to_json()
    yield "value", point.value
    yield from ((f"vary_{name}", value) for name, value in point.sizes.items())
    yield from ((key, row[key]) for key in ("qubits", "samples", "data", "steps", "constant", "route"))
    for name in POINT_COUNTS:
        yield from _list_count_cells(name, point.get_count(name))
    for route, cost in point.routes.items():
        for measure in MEASURES:
            yield from _list_count_cells(f"{route}_{measure}", cost.counts.get(measure))
        if cost.routed:
            yield from [(f"{route}_routed_cx", cost.routed.cx), (f"{route}_routed_depth", cost.routed.depth)]
    yield from ((f"bound_{name}", value) for name, value in (row["bounds"] or {}).items())
    yield from ((f"paper_{name}", value) for name, value in row["paper"].items())
    yield "paper_fails", " ".join(row["paper_fails"])
    if point.success:
        yield from ((key, row[key]) for key in ("p_optimum", "time_to_solution", "cx_to_solution"))
        yield "p_optimum_least", min(point.success.probabilities, default=None)
        yield "p_optimum_most", max(point.success.probabilities, default=None)
    yield "error", point.error


def _list_count_cells(name: str, count: Count | None) -> list[tuple[str, Any]]:
    return [(name, count and count.to_json()), (f"{name}_kind", count and count.kind)]
