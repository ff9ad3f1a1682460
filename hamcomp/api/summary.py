"""The report of a run or a decode, with what only the program knows: its notes and its CX count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hamcomp.passes.analysis.count import Count
from hamcomp.program.notes import collect_problem_notes
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.results.result import Result, summarize_measurement


@dataclass(frozen=True)
class _ProgramContext:
    program: Program
    cx: int | None
    notes: Sequence[str]

    def estimate_cx(self) -> Count | None:
        return self.program.estimate_cx() if self.cx is None else Count(self.cx)

    def collect_notes(self) -> list[str]:
        return [*collect_problem_notes(self.program.problem), *self.notes]


def summarize_run(
    program: Program, measured: Measurement, *, cx: int | None = None, notes: Sequence[str] = ()
) -> Result:
    """Decode `measured` for `program`, adding `notes`. `cx` replaces the program's count if another circuit ran."""
    return replace(summarize_measurement(program.problem, measured), context=_ProgramContext(program, cx, notes))
