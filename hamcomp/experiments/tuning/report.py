"""Tuned angles, and what they gain."""

from dataclasses import asdict, dataclass
from typing import Any

from hamcomp.experiments.tuning.spec_file import write_spec
from hamcomp.experiments.tuning.transfer import Transfer, format_factors, transfer_factors
from hamcomp.interop.loading import load
from hamcomp.passes.errors import CompileError
from hamcomp.passes.ir.schedule import Anneal, Schedule, format_mixer_angle
from hamcomp.results.success import count_required_runs
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_count, format_percent
from hamcomp.spec.problem import Problem, Source

_SHOWN_STEPS = 20


@dataclass(frozen=True)
class Score:
    p_optimum: float  # It is reported, and plays no part in the search.
    mean_loss: float
    objective: float


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Displayable):
    problem: Problem
    initial_schedule: Schedule
    schedule: Schedule
    factors: Anneal  # the calibrated schedule, with the smooth correction that suits this problem
    delta: float
    objective: str
    starts: int
    before: Score
    after: Score
    backend: str
    notes: tuple[str, ...] = ()
    transfer: Transfer | None = None

    @property
    def gammas(self) -> list[float]:
        return list(self.schedule.gammas)

    @property
    def betas(self) -> list[float | list[float]]:
        return self.anneal["betas"]

    @property
    def mixer(self) -> str:
        return self.schedule.mixer

    @property
    def p_optimum(self) -> float:
        return self.after.p_optimum

    @property
    def anneal(self) -> dict[str, Any]:
        """As a spec writes it, and as `hamcomp.compile(..., anneal=)` takes it."""
        return self.schedule.to_json()

    @property
    def portable_anneal(self) -> dict[str, Any]:
        """Factors on the calibrated schedule, which apply to any size, data and units of loss."""
        return format_factors(self.factors)

    def transfer_to(self, target: Source) -> Transfer:
        """Return `portable_anneal`, weakened as far as a simulation of `target` shows to be best."""
        problem = load(target)
        problem.require_diagonal("a tuned schedule")
        return transfer_factors(self.factors, problem, self.backend)

    def save(
        self, path: PathLike, *, in_delta: bool = False, target: Source | None = None, overwrite: bool = False
    ) -> Transfer | None:
        """Write the spec with the tuned angles to `path`, with the gammas in units of δ if `in_delta` is set.

        With `target`, write that spec with the anneal of `transfer_to`, and return the Transfer.
        `path` may be the written spec itself only with `overwrite`.
        """
        problem, anneal, transfer = self.problem if target is None else load(target), self.anneal, None
        if target is not None:
            transfer = self.transfer_to(problem)
            anneal = transfer.anneal
        elif in_delta:
            if not self.delta:
                raise CompileError("δ is 0, as no flipped bit changed the loss", "tune a problem whose loss varies")
            anneal = {"gamma_unit": "delta", **anneal, "gammas": [gamma * self.delta for gamma in self.gammas]}
        inputs = [file for file in (*problem.files, *self.problem.files) if not (overwrite and file == problem.path)]
        write_spec(problem, anneal, path, inputs)
        return transfer

    def plot(self, path: PathLike | None = None) -> Any:
        """A matplotlib figure of the angles before and after."""
        from hamcomp.reporting.plots.figures import render_figure
        from hamcomp.reporting.plots.tuning import draw_tuning

        curves = {
            f"{name}: {format_percent(score.p_optimum)} on the least loss": schedule
            for name, schedule, score in [
                ("before", self.initial_schedule, self.before),
                ("tuned", self.schedule, self.after),
            ]
        }
        return render_figure(lambda: draw_tuning(curves, self.problem.qubits), path, self.problem.files)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.anneal,
            "p_optimum": self.p_optimum,
            "delta": self.delta,
            "objective": self.objective,
            "starts": self.starts,
            "before": vars(self.before),
            "after": vars(self.after),
            "portable_anneal": self.portable_anneal,
            "transfer": self.transfer and asdict(self.transfer),
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        scores = self.before, self.after
        runs = [count_required_runs(score.p_optimum) for score in scores]
        gains = [
            ["", "before", "tuned"],
            ["probability of the least loss", *(format_percent(score.p_optimum) for score in scores)],
            ["runs for 99%", *(f"{count:,}" if count else "-" for count in runs)],
            ["mean loss", *(f"{score.mean_loss:.6g}" for score in scores)],
            [f"objective ({self.objective})", *(f"{score.objective:.6g}" for score in scores)],
        ]
        steps = list(enumerate(zip(self.gammas, self.schedule.betas, strict=True), 1))
        rows = [
            [str(k), f"{gamma:.5g}", f"{gamma * self.delta:.4f}", format_mixer_angle(beta)]
            for k, (gamma, beta) in steps
        ]
        if len(rows) > _SHOWN_STEPS:
            rows[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = [["…", "", "", ""]]
        lines = [
            str(self.problem),
            f"tuned {format_count(len(steps), 'step')} from {format_count(self.starts, 'start')}, "
            f"by simulating the whole state of {format_count(self.problem.qubits, 'qubit')}"
            + (", with the Gray mixer" if self.schedule.gray_groups else ""),
            "",
            *format_table(gains),
            "",
            *format_table([["step", "γ", "γ·δ", "β"], *rows], left=0),
        ]
        lines += ["", str(self.transfer)] if self.transfer else []
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])
