"""The methods side by side, and which of them won."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hamcomp.experiments.comparison.methods import MethodRuns
from hamcomp.experiments.comparison.scores import Estimate, MethodResult
from hamcomp.experiments.comparison.statistics import compute_run_losses, is_at_target
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike, write_json
from hamcomp.runtime.text import format_list
from hamcomp.spec.problem import Problem

_TARGETS = {
    "least": "the least of all assignments",
    "found": "the least that any run found; a lower one may exist",
    "given": "the target given",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    problem: Problem
    methods: list[MethodResult]
    skipped: dict[str, str]  # each method that did not fit, and why
    least_loss: float | None  # from a table of all assignments. It scores the runs, and is not what they found.
    target: float
    target_kind: str  # "least", "found" or "given"

    @classmethod
    def from_runs(
        cls,
        problem: Problem,
        all_runs: Sequence[MethodRuns],
        skipped: dict[str, str],
        least: float | None,
        target: float | None,
    ) -> Comparison:
        values = [compute_run_losses(problem.network, runs.bits) for runs in all_runs]
        kind = "given" if target is not None else "found" if least is None else "least"
        if target is None:
            target = float(min(map(np.min, values))) if least is None else least
        results = [MethodResult(problem, runs, losses, target) for runs, losses in zip(all_runs, values, strict=True)]
        return cls(problem, results, skipped, least, target, kind)

    def __getitem__(self, name: str) -> MethodResult:
        return {method.name: method for method in self.methods}[name]

    @property
    def winners(self) -> list[str]:
        """The methods that found the least loss, and whose runs do so about as often as any method's.

        Exhaustive search is left out: it has no runs, and always finds the least loss.
        """
        competitors = [method for method in self.methods if method.name != "exhaustive"]
        least = min((method.loss for method in competitors), default=0.0)
        rates = {m.name: MethodResult(m.problem, m.runs, m.losses, least).success for m in competitors}
        best_lower_bound = max((rate.low or 0 for rate in rates.values()), default=0)
        ranked = sorted(rates, key=lambda name: -(rates[name].value or 0))
        return [name for name in ranked if rates[name].value and (rates[name].high or 0) >= best_lower_bound]

    @property
    def verdict(self) -> str:
        winners, names = self.winners, [method.name for method in self.methods if method.name != "exhaustive"]
        if len(names) < 2:
            return "There is no other method's run to compare with."
        best = self[winners[0]]
        found = f"{best.name} reaches loss {best.loss:.6g} in {self._format_success_rate(best, best.loss)} of runs"
        found += f", not clearly ahead of {format_list(winners[1:])}" if winners[1:] else ""
        if "anneal" not in names:
            return f"The anneal did not run. Of the others, {found}."
        if winners == ["anneal"]:
            rate = self._format_success_rate(best, best.loss)
            return f"The anneal wins run for run, with loss {best.loss:.6g} in {rate} of shots."
        anneal = self["anneal"]
        if "anneal" in winners:
            return f"No clear winner: these runs cannot tell {format_list(winners)} apart, at loss {best.loss:.6g}."
        if is_at_target(self.problem.network, anneal.losses, best.loss).any():
            rate = self._format_success_rate(anneal, best.loss)
            return f"A classical method wins: {found}. The anneal reaches it in {rate}."
        return f"A classical method wins: {found}. The anneal's best is {anneal.loss:.6g}."

    def to_json(self) -> dict[str, Any]:
        return {
            "methods": [method.to_json() for method in self.methods],
            "skipped": self.skipped,
            "least_loss": self.least_loss,
            "target": self.target,
            "target_kind": self.target_kind,
            "winners": self.winners,
            "verdict": self.verdict,
        }

    def save(self, path: PathLike) -> None:
        """Write `to_json()`."""
        write_json(path, self.to_json(), self.problem.files)

    def plot(self, path: PathLike | None = None) -> Any:
        """A matplotlib figure of the best of n runs, and of how wide each method's minima are."""
        from hamcomp.reporting.plots.comparison import plot_comparison
        from hamcomp.reporting.plots.figures import render_figure

        scores = list(self.methods[0].accuracies) or ["loss"]
        best_of_n = {score: {method.name: method.best_of_n(score) for method in self.methods} for score in scores}
        widths = {method.name: method.width for method in self.methods}
        return render_figure(lambda: plot_comparison(self.problem.name, best_of_n, widths), path, self.problem.files)

    def _format_success_rate(self, method: MethodResult, loss: float) -> str:
        return _format_percent(float(is_at_target(self.problem.network, method.losses, loss).mean()))

    def _format_quality_table(self) -> list[str]:
        parts = list(self.methods[0].accuracies)
        rows = [["method", "runs", "best loss", "mean loss", *parts, "success (95% interval)"]]
        for m in self.methods:
            scores = [_format_percent(m.accuracies[part].mean()) for part in parts]
            success = _format_estimate(m.success, _format_percent)
            rows.append([m.name, f"{len(m.losses):,}", f"{m.loss:.6g}", f"{m.losses.mean():.6g}", *scores, success])
        for m in (method for method in self.methods if method.runs.unrounded):
            scores = [_format_percent(m.runs.unrounded[part].mean()) for part in parts]
            rows.append([f"{m.name}, unrounded", "", "", "", *scores, ""])
        return format_table(rows)

    def _format_cost_table(self) -> list[str]:
        rows = [["method", "counted in", "one run", "time to solution", "seconds", "to solution"]]
        entries = [(m, cost) for m in self.methods for cost in ("cx", "evaluations") if m.costs[cost] is not None]
        for m, cost in entries:
            unit = "CX gate" if cost == "cx" else m.runs.evaluation or ""
            name = "its classical part" if (m.name, cost) == ("anneal", "evaluations") else m.name
            rows.append([name, unit + ("es" if unit.endswith("s") else "s")])
            for kind in (cost, "seconds"):
                length, time = m.costs[kind], m.time_to_solution(kind)
                rows[-1] += (
                    ["-", "-"]
                    if length is None or time is None
                    else [_format_cost(length), _format_estimate(time, _format_cost)]
                )
        return format_table(rows, left=2)

    def _collect_notes(self) -> list[str]:
        notes = [f"{name} was left out: {reason}" for name, reason in self.skipped.items()]
        for method in (method for method in self.methods if method.name == "anneal"):
            notes.append(
                f"a run of the anneal is one shot. Simulating it took {method.runs.seconds:.2g} s, which says nothing "
                "of a device. Its schedule is the spec's; 'hamcomp tune' may improve it"
            )
            if calibration := method.runs.calibration_evaluations:
                notes.append(
                    f"calibrating the anneal's schedule took {calibration:,} classical loss evaluations, which are "
                    "charged once to its time to solution"
                )
        times = {m.name: time.value for m in self.methods if (time := m.time_to_solution("seconds")) and time.value}
        if len(times) > 1:
            notes.append(f"of the classical methods, {min(times, key=times.__getitem__)} needs the fewest seconds")
        assignments = 2**self.problem.qubits
        if long := [method.name for method in self.methods if (method.runs.evaluations or 0) > assignments]:
            notes.append(
                f"one run of {format_list(long)} makes more evaluations than there are assignments ({assignments:,})"
            )
        if tuning := sum(method.runs.tuning_seconds for method in self.methods):
            notes.append(f"tuning the classical methods took {tuning:.2g} s more, which the table leaves out")
        return notes

    def __str__(self) -> str:
        has_accuracy = bool(self.methods[0].accuracies)
        lines = [
            str(self.problem),
            f"A run succeeds at loss {self.target:.9g}, {_TARGETS[self.target_kind]}."
            + " Accuracies are means over runs." * has_accuracy,
            "",
            *self._format_quality_table(),
            "",
            "Time to solution is the cost of being 99% sure of one success. Different units cannot be compared.",
            "",
            *self._format_cost_table(),
            "",
            self.verdict,
        ]
        return "\n".join([*lines, *(f"note: {note}" for note in self._collect_notes())])


def _format_percent(rate: float | None) -> str:
    """Never 0% or 100% by rounding."""
    rate = rate or 0.0
    decimals = 1 if rate in (0, 1) else max(1, -int(np.floor(np.log10(min(rate, 1 - rate) + 1e-12))) - 2)
    return f"{rate:.{min(decimals, 4)}%}"


def _format_cost(value: float | None) -> str:
    if value is None:
        return "∞"
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def _format_estimate(estimate: Estimate, show: Any) -> str:
    if estimate.low == estimate.high:
        return show(estimate.value)
    return f"{show(estimate.value)} ({show(estimate.low)}–{show(estimate.high)})"
