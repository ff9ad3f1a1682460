"""The part of a report that gives the cost under error correction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hamcomp.passes.analysis.candidate import Candidate
from hamcomp.passes.analysis.count import ESTIMATE, EXACT, Count
from hamcomp.passes.ir.t_counts import TCounts
from hamcomp.runtime.display import format_table

_COLUMNS = {"toffoli": "Toffoli", "t": "T gates", "arbitrary_rotations": "arbitrary rotations", "t_total": "T total"}


class TRow(NamedTuple):
    title: str
    logical_qubits: int
    counts: TCounts | None  # None where they are out of reach
    kind: str = EXACT

    @classmethod
    def from_candidate(cls, candidate: Candidate, error_budget: float) -> TRow:
        """Return the row of `candidate`'s cost layer, with `t_total` at `error_budget`."""
        counts = candidate.t_counts and candidate.t_counts.with_error_budget(error_budget)
        kind = ESTIMATE if candidate.estimate.kind == ESTIMATE else EXACT
        return cls(candidate.name, candidate.wire_count, counts, kind)

    def to_json(self) -> dict[str, Any]:
        counts = {name: self.counts and getattr(self.counts, name) for name in (*_COLUMNS, "ccx")}
        return counts | {"logical_qubits": self.counts and self.logical_qubits}


def format_t_table(rows: Sequence[TRow], error_budget: float) -> list[str]:
    """Return the lines of a table of `rows`, whose totals are at `error_budget`. Rows without counts are left out."""
    known = [(row, row.counts) for row in rows if row.counts]
    if not known:
        return []
    columns = _COLUMNS | ({"ccx": "ccx in the file"} if any(counts.ccx for _, counts in known) else {})
    table = [["", "logical qubits", *columns.values()]]
    for row, counts in known:
        values = row.logical_qubits, *(getattr(counts, name) for name in columns)
        table.append([row.title, *(str(Count(value, row.kind if value else EXACT)) for value in values)])
    lines = ["", f"Under error correction, with an error budget of {error_budget:g}:", *format_table(table)]
    if "ccx" in columns:
        lines.append("The Toffoli count assumes uncomputation by measurement; the file uncomputes with ccx.")
    return lines
