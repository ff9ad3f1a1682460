"""The report of a sweep, and the formats that it is saved in."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hamcomp.experiments.scaling.series import Sweep
from hamcomp.experiments.scaling.spreadsheet import build_spreadsheet
from hamcomp.experiments.scaling.tables import MARKS, iter_count_tables, iter_findings, iter_growth_tables
from hamcomp.reporting.page import render_image, render_list, render_page, render_remark, render_table
from hamcomp.reporting.plots.figures import FORMATS, encode_figure, render_figure
from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike, check_output, write_csv, write_json, write_text

SUFFIXES = (".json", ".csv", *FORMATS, ".html", ".htm", ".txt")


class Scaling(Sweep, Displayable):
    @property
    def rows(self) -> list[dict[str, Any]]:
        """One plain dict for each point; `pandas.json_normalize` makes a table of them."""
        return [point.to_json() for point in self.points]

    @property
    def files(self) -> tuple[Path, ...]:
        return *self.problem.files, *(self.coupling.files if self.coupling else ())

    def to_json(self) -> dict[str, Any]:
        growth = [
            {
                "sizes": series.fixed,
                "fits": {name: asdict(fit) for name, fit in series.fits.items()},
                "arithmetic_wins_from": series.crossover and series.crossover.value,
            }
            for series in self.series
        ]
        return {
            "vary": [axis.name for axis in self.axes],
            "rows": self.rows,
            "growth": growth,
            "solution_growth": [growth.to_json() for growth in self.solution_growth],
            "error_budget": self.options.metric.error_budget,
            "coupling": self.coupling and self.coupling.name,
            "notes": self.notes,
        }

    def plot(self, path: PathLike | None = None) -> Any:
        """Return a matplotlib figure of the terms, qubits and gates, and save it to `path` if that is given."""
        from hamcomp.experiments.scaling.panels import build_panels
        from hamcomp.reporting.plots.scaling import draw_panels

        return render_figure(lambda: draw_panels(build_panels(self), self.problem.name), path, self.files)

    def save(self, path: PathLike) -> None:
        """Save as JSON, CSV, a plot, one HTML page or text, by the suffix of `path`."""
        check_report(path, self.files)
        suffix = Path(path).suffix.lower()
        if suffix in FORMATS:
            self.plot(path)
        elif suffix == ".json":
            write_json(path, self.to_json())
        elif suffix == ".csv":
            write_csv(path, build_spreadsheet(self.points))
        else:
            write_text(path, f"{self!r}\n" if suffix == ".txt" else self._render_page())

    def _render_page(self) -> str:
        title = f"{self.problem.name}: cost by {' and '.join(axis.title for axis in self.axes)}"
        sections = [
            *map(render_table, iter_growth_tables(self)),
            render_list([*iter_findings(self), *(f"Note: {note}." for note in self.notes)]),
            render_image(encode_figure(self.plot(), ".svg"), "Plots of the tables below"),
            render_remark(MARKS),
            *map(render_table, iter_count_tables(self)),
        ]
        return render_page(title, f"Starting from {self.problem}", sections)

    def __str__(self) -> str:
        tables = map(str, [*iter_count_tables(self), *iter_growth_tables(self)])
        findings = "\n".join([*iter_findings(self), *(f"note: {note}" for note in self.notes)])
        return "\n\n".join([f"{self.problem}\n{MARKS}", *tables, findings]).rstrip()


def check_report(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raise InputError unless `path` is writable, is not among `inputs` and has one of the SUFFIXES."""
    check_output(path, inputs)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError("cannot tell the report's format", f"end the name in {', '.join(SUFFIXES)}", Span(str(path)))
