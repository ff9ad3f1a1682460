"""The result of a run: the best weights measured, their scores, and the probability of the least loss."""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.analysis.count import Count
from hamcomp.passes.evaluation.loss_table import is_table_cheap
from hamcomp.results.measurement import Measurement
from hamcomp.results.model import Model, decode_model, decode_parameter
from hamcomp.results.outcomes import Outcome, group_outcomes, to_state_indices
from hamcomp.results.scores import Scores, compute_scores, format_scores
from hamcomp.results.success import compute_share_interval, compute_time_to_solution, count_required_runs
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_count, format_percent
from hamcomp.spec.problem import Problem

SHOWN_OUTCOMES = 8
_SHOWN_VARIABLES = 8
_MAX_SCALED_INPUT = 10


@dataclass(frozen=True)
class Optimum:
    """The least loss over all assignments, from a table. It is the anneal's benchmark, and never its result."""

    loss: float
    states: int
    probability: float  # of measuring one of them: exact from a simulated state, else the share of shots
    was_measured: bool


@dataclass(frozen=True)
class TrotterError:
    """The gate circuit of the same anneal, beside exact steps."""

    circuit_p_optimum: float
    infidelity: float  # 1 − |⟨exact|circuit⟩|²

    def __str__(self) -> str:
        return (
            f"the gate circuit reaches {format_percent(self.circuit_p_optimum)}; "
            f"its Trotter error, 1 − fidelity, is {self.infidelity:.3g}"
        )


class RunContext(Protocol):
    """The parts of a report that depend on the program. They are computed only if they are shown."""

    def estimate_cx(self) -> Count | None: ...

    def collect_notes(self) -> list[str]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayable):
    problem: Problem
    backend: str
    counts: dict[str, float]
    outcomes: list[Outcome]  # by ascending loss
    optimum: Optimum | None
    steps: int
    is_exact: bool  # whether probabilities come from a simulated state, and not from the shots
    context: RunContext | None = None
    noise: float = 0.0
    trotter_error: TrotterError | None = None

    @property
    def bits(self) -> list[int]:
        return list(self.outcomes[0].bits)

    @property
    def loss(self) -> float:
        return self.outcomes[0].loss

    @property
    def weights(self) -> dict[str, float]:
        """Each trained value by name, in qubit order."""
        return self._decode_values(self.outcomes[0])

    @property
    def p_optimum(self) -> float | None:
        return self.optimum.probability if self.optimum else None

    @property
    def p_random(self) -> float | None:
        """The probability that a random guess has the least loss."""
        return self.optimum.states / 2**self.problem.qubits if self.optimum else None

    @property
    def runs_for_99(self) -> int | None:
        """The runs, of one shot each, that find the least loss with 99% confidence."""
        return count_required_runs(self.p_optimum or 0)

    @property
    def time_to_solution(self) -> float | None:
        """The steps, over all runs, that find the least loss with 99% confidence."""
        return compute_time_to_solution(self.p_optimum or 0, self.steps)

    @cached_property
    def model(self) -> Model:
        return decode_model(self.problem, self.bits)

    @cached_property
    def train_scores(self) -> Scores:
        scores = compute_scores(self.problem, self.bits, self.problem.data.train if self.problem.data else None)
        return replace(scores, loss=self.loss)

    @cached_property
    def test_scores(self) -> Scores:
        return compute_scores(self.problem, self.bits, self.problem.data.test if self.problem.data else None)

    train_accuracy = property(lambda self: self.train_scores.accuracy)
    test_accuracy = property(lambda self: self.test_scores.accuracy)
    train_r2 = property(lambda self: self.train_scores.r2)
    test_r2 = property(lambda self: self.test_scores.r2)
    test_loss = property(lambda self: self.test_scores.loss)

    @property
    def confusion(self) -> dict[str, Any] | None:
        """The `classes`, and the `train` and `test` confusion matrices, as true class × predicted class."""
        if self.problem.data is None or self.train_scores.confusion is None:
            return None
        classes = self.problem.data.columns.class_names
        return {"classes": classes, "train": self.train_scores.confusion, "test": self.test_scores.confusion}

    @cached_property
    def cx(self) -> Count | None:
        """The CX count of the circuit, marked if it is an estimate or a bound."""
        return self.context.estimate_cx() if self.context else None

    @cached_property
    def shots(self) -> int | None:
        """The number of shots, or None if the counts were given as probabilities."""
        total = sum(self.counts.values())
        return total if isinstance(total, int) else None

    @property
    def p_optimum_interval(self) -> tuple[float, float] | None:
        """The 95% interval of `p_optimum`, if that is estimated from a known number of shots."""
        return None if self.is_exact or not self.optimum else self._compute_interval(self.optimum.probability)

    @cached_property
    def notes(self) -> list[str]:
        notes = self.context.collect_notes() if self.context else []
        for default, fitted in zip(self.problem.classes, self.model.classes, strict=True):
            if default and fitted and fitted.threshold is not None and default != fitted:
                notes.append(f"the threshold is {float(fitted.threshold):.6g}, between the two classes' outputs")
        scores, data = self.train_scores, self.problem.data
        is_trivial = (scores.accuracy or scores.r2 or 0) <= (scores.baseline_accuracy or 0)
        if data and is_trivial and (scores.accuracy, scores.r2) != (None, None) and scores.accuracy != 1:
            is_unscaled = (
                not data.columns.scales and data.train.inputs.bound * data.train.inputs.unit > _MAX_SCALED_INPUT
            )
            advice = ", and its inputs are large; try 'scale: standard'" if is_unscaled else ""
            notes.append(f"the model does not beat the baseline{advice}")
        return notes

    def predict(self, rows: Any) -> NDArray[np.float64]:
        """Return the outputs of the best weights for `rows`: an array, a data frame or a CSV file."""
        return self.model.predict(rows)

    def save(self, path: PathLike) -> None:
        """Write the best weights to `path`."""
        self.model.save(path, self.problem.files)

    def plot(self, path: PathLike | None = None) -> Any:
        """Return a figure of the outcomes and, for two inputs, the decision boundary; save it to `path` if given."""
        from hamcomp.reporting.plots.figures import render_figure
        from hamcomp.reporting.plots.result import OutcomeBar, draw_result
        from hamcomp.results.plot import record_input_plane

        def draw() -> Any:
            outcomes = self.select_top_outcomes()
            bars = [OutcomeBar(o.loss, o.probability, self._get_interval(o), o.degeneracy) for o in outcomes]
            plane = record_input_plane(self.problem.data, self.model, self.train_accuracy)
            return draw_result(plane, bars, self.problem.qubits)

        return render_figure(draw, path, self.problem.files)

    def select_top_outcomes(self) -> list[Outcome]:
        """Return the best outcome and the most probable others, by ascending loss."""
        others = heapq.nlargest(
            SHOWN_OUTCOMES - 1, range(1, len(self.outcomes)), lambda k: self.outcomes[k].probability
        )
        return [self.outcomes[k] for k in sorted([0, *others])]

    def to_json(self) -> dict[str, Any]:
        parts = {"train": self.train_scores, "test": self.test_scores}
        scores = {f"{part}_{key}": getattr(s, key) for key in ("loss", "accuracy", "r2") for part, s in parts.items()}
        baseline = {f"{p}_{key}": getattr(s, f"baseline_{key}") for key in ("accuracy", "r2") for p, s in parts.items()}
        interval = self.p_optimum_interval
        return {
            "backend": self.backend,
            "best": {"bits": self.bits, "weights": self.weights, "loss": self.loss},
            **scores,
            "baseline": baseline,
            "confusion": self.confusion,
            "circuit": {"cx": self.cx.to_json(), "cx_kind": self.cx.kind} if self.cx else None,
            "shots": self.shots,
            "estimated": not self.is_exact,
            "p_optimum": self.p_optimum,
            "p_optimum_interval": interval and list(interval),
            "p_random": self.p_random,
            "steps": self.steps,
            "runs_for_99": self.runs_for_99,
            "runs_for_99_interval": interval and [count_required_runs(end) for end in interval[::-1]],
            "time_to_solution": self.time_to_solution,
            "time_to_solution_interval": interval and [compute_time_to_solution(p, self.steps) for p in interval[::-1]],
            "noise": self.noise,
            "trotter_error": vars(self.trotter_error) if self.trotter_error else None,
            "least_loss": self.optimum.loss if self.optimum else None,
            "outcomes": list(map(self._describe_outcome, self.outcomes)),
            "counts": self.counts,
            "notes": self.notes,
        }

    def _describe_outcome(self, outcome: Outcome) -> dict[str, Any]:
        weights = {} if self.problem.data else {"weights": self._decode_values(outcome)}
        return vars(outcome) | {"interval": (interval := self._get_interval(outcome)) and list(interval)} | weights

    def _decode_values(self, outcome: Outcome) -> dict[str, float]:
        return {p.name: float(decode_parameter(p, outcome.bits)) for p in self.problem.network.parameters}

    def _compute_interval(self, share: float) -> tuple[float, float] | None:
        return compute_share_interval(round(share * self.shots), self.shots) if self.shots else None

    def _get_interval(self, outcome: Outcome) -> tuple[float, float] | None:
        return None if self.is_exact and outcome.degeneracy else self._compute_interval(outcome.probability)

    def _format_outcomes(self) -> list[str]:
        """A function's outcome is one assignment, so its first variables replace the degeneracy."""
        outcomes = self.select_top_outcomes()
        marks = ["" if self.is_exact and o.degeneracy else "~" for o in outcomes]
        columns = [
            ["loss", *(f"{o.loss:.6g}" for o in outcomes)],
            ["probability", *(mark + format_percent(o.probability) for mark, o in zip(marks, outcomes, strict=True))],
        ]
        if any(intervals := list(map(self._get_interval, outcomes))):
            columns.append(["95% interval", *(" to ".join(map(format_percent, ends or ())) for ends in intervals)])
        if self.problem.data:
            columns.append(["degeneracy", *(f"{o.degeneracy:,}" if o.degeneracy else "?" for o in outcomes)])
        else:
            for parameter in self.problem.network.parameters[:_SHOWN_VARIABLES]:
                values = (float(decode_parameter(parameter, o.bits)) for o in outcomes)
                columns.append([parameter.name, *(f"{value:.6g}" for value in values)])
        return format_table(list(map(list, zip(*columns, strict=True))), left=0)

    def _format_success(self, optimum: Optimum) -> list[str]:
        mark, interval = "" if self.is_exact else "~", self.p_optimum_interval
        probability = mark + format_percent(optimum.probability)
        if not self.is_exact:
            bounds = f"95% interval {' to '.join(map(format_percent, interval))}" if interval else "unknown shot count"
            probability += f", an estimate with {bounds}"
        lines = [f"probability of the least loss: {probability} (a random guess: {format_percent(self.p_random or 0)})"]
        lines += [str(self.trotter_error)] if self.trotter_error else []
        if self.runs_for_99 and self.time_to_solution:
            steps, time = format_count(self.steps, "step"), f"{self.time_to_solution:,.1f} steps"
            if self.is_exact:
                runs = format_count(self.runs_for_99, "run")
                lines.append(f"99% sure to find it in {runs} of {steps}; time to solution: {time}")
            elif interval:
                fewest, most = (count_required_runs(end) for end in interval[::-1])
                low, high = (compute_time_to_solution(end, self.steps) for end in interval[::-1])
                lines.append(
                    f"runs of {steps} for 99% confidence: ~{self.runs_for_99:,} ({fewest:,} to {most:,}); "
                    f"time to solution: ~{time} ({low:,.1f} to {high:,.1f})"
                )
            else:
                lines.append(f"runs of {steps} for 99% confidence: ~{self.runs_for_99:,}; time to solution: ~{time}")
        if not optimum.was_measured:
            advice = "try more shots or steps, or 'hamcomp tune'"
            lines.append(f"note: no shot reached the least loss, {optimum.loss:.9g}; {advice}")
        return lines

    def __str__(self) -> str:
        kind = "function" if self.problem.data else "assignment"
        source = "the probabilities given" if self.shots is None else format_count(self.shots, "shot")
        noise = f" with noise {self.noise:g} on each CX" if self.noise else ""
        lines = [
            str(self.problem),
            f"back end: {self.backend}{noise}; {source} gave {format_count(len(self.outcomes), f'distinct {kind}')}",
            *([f"circuit: {self.cx.in_words} CX"] if self.cx else []),
            "",
            *self._format_outcomes(),
            "",
            f"Best {'weights' if self.problem.data else 'values'} measured, with loss {self.loss:.9g}:",
            str(self.model),
            "",
            *(
                format_scores(self.train_scores, self.test_scores, self.problem.data.columns.class_names)
                if self.problem.data
                else ()
            ),
            *(self._format_success(self.optimum) if self.optimum else ()),
        ]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)]).rstrip()


def summarize_measurement(problem: Problem, measured: Measurement) -> Result:
    """Group and rank the outcomes `measured` for `problem`."""
    # A back end that held the full state vector has the memory for the loss table too.
    has_table = measured.probability or is_table_cheap(problem.network)
    table = measured.loss_table or (problem.pipeline.loss_table if has_table else None)
    outcomes = group_outcomes(problem.network, measured, table)
    optimum = None
    if table is not None:
        reached = table.is_optimal(to_state_indices(measured.bits))
        if measured.probability:
            share = table.compute_optimum_probability(measured.probability)
        else:
            share = min(1.0, float(np.average(reached, weights=measured.shots)))
        optimum = Optimum(table.minimum, table.optimum_count, share, bool(reached.any()))
    is_exact = measured.probability is not None
    return Result(problem, measured.backend, measured.counts, outcomes, optimum, problem.anneal.steps, is_exact)
