"""Levels along an anneal, and the gap that limits its speed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike

_SHOWN_POINTS = 11
_SHOWN_LEVELS = 6
_RELATIVE_NOISE = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Displayable):
    """`gaps` run from the ground level to the lowest one that the anneal can reach and that ends above the least loss.

    They are None where there is no such level, or where too many lie below it; a note then says which.
    """

    title: str
    s: NDArray[np.float64]
    levels: NDArray[np.float64]  # one ascending row for each s
    gaps: NDArray[np.float64] | None
    min_gap: float | None
    s_min_gap: float | None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # which a plot must not overwrite

    def plot(self, path: PathLike | None = None) -> Any:
        """Return a matplotlib figure of the levels and the gap, and save it to `path` if given."""
        from hamcomp.reporting.plots.figures import render_figure
        from hamcomp.reporting.plots.spectrum import plot_spectrum

        return render_figure(
            lambda: plot_spectrum(self.s, self.levels, self.gaps, self.s_min_gap, self.min_gap), path, self.files
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "s": self.s.tolist(),
            "levels": self.levels.tolist(),
            "gaps": None if self.gaps is None else self.gaps.tolist(),
            "min_gap": self.min_gap,
            "s_min_gap": self.s_min_gap,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        columns = {f"E{k}": level for k, level in enumerate(self.levels.T[:_SHOWN_LEVELS])}
        rows = [["s", *columns, *(["gap"] if self.gaps is not None else [])]]
        for point in np.unique(np.linspace(0, len(self.s) - 1, _SHOWN_POINTS).round().astype(int)):
            noise = _RELATIVE_NOISE * np.abs(self.levels[point]).max() * (1 - self.s[point])
            values = [column[point] if abs(column[point]) > noise else 0 for column in columns.values()]
            values += [] if self.gaps is None else [self.gaps[point]]
            rows.append([f"{self.s[point]:.3f}", *(f"{value:.6g}" for value in values)])
        lines = [self.title, "", *format_table(rows, left=0), ""]
        if self.min_gap is not None:
            lines.append(f"least gap: {self.min_gap:.6g}, at s = {self.s_min_gap:.4g}")
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)]).rstrip()
