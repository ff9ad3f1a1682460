"""One method's runs, scored by the true loss."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hamcomp.experiments.comparison import statistics
from hamcomp.experiments.comparison.methods import MethodRuns
from hamcomp.experiments.comparison.statistics import Reals
from hamcomp.reporting.curve import Curve
from hamcomp.results.model import Model, decode_model, decode_parameter
from hamcomp.results.scores import compute_accuracies
from hamcomp.results.success import compute_time_to_solution
from hamcomp.spec.problem import Problem

_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval. None stands for never."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False, repr=False)
class MethodResult:
    problem: Problem
    runs: MethodRuns
    losses: Reals  # of each run
    target: float

    @property
    def name(self) -> str:
        return self.runs.name

    @property
    def loss(self) -> float:
        """The least of any run."""
        return float(self.losses.min())

    @property
    def bits(self) -> list[int]:
        return self.runs.bits[self.losses.argmin()].tolist()

    @property
    def weights(self) -> dict[str, float]:
        bits = self.bits
        return {p.name: float(decode_parameter(p, bits)) for p in self.problem.network.parameters}

    @property
    def model(self) -> Model:
        return decode_model(self.problem, self.bits)

    @cached_property
    def accuracies(self) -> dict[str, Reals]:
        """Of each run, under "train" and "test", where the problem has them."""
        data = self.problem.data
        parts = {"train": data.train, "test": data.test} if data else {}
        scores = {part: compute_accuracies(self.problem, self.runs.bits, samples) for part, samples in parts.items()}
        return {part: values for part, values in scores.items() if values is not None}

    @cached_property
    def success(self) -> Estimate:
        """The share of runs that reached the target."""
        hits, runs = (
            int(statistics.is_at_target(self.problem.network, self.losses, self.target).sum()),
            len(self.losses),
        )
        interval = (
            (float(hits), float(hits)) if self.name == "exhaustive" else statistics.compute_success_interval(hits, runs)
        )
        return Estimate(hits / runs, *interval)

    @property
    def costs(self) -> dict[str, float | None]:
        """Of one run. A simulator's seconds are no device's, so the anneal has none."""
        seconds = None if self.name == "anneal" else self.runs.seconds / len(self.losses)
        return {"evaluations": self.runs.evaluations, "seconds": seconds, "cx": self.runs.cx, "gates": self.runs.gates}

    def time_to_solution(self, cost: str) -> Estimate | None:
        """Return the `cost`, a key of `costs`, of being 99% sure of a success; None if there is no such cost."""
        length, success = self.costs[cost], self.success
        if length is None:
            return None
        setup = self.runs.calibration_evaluations if cost == "evaluations" else 0
        times = (compute_time_to_solution(p or 0.0, length) for p in (success.value, success.high, success.low))
        return Estimate(*(time and time + setup for time in times))

    def best_of_n(self, score: str) -> Curve:
        """The "train" or "test" accuracy, or the "loss", of the run with the least loss among n."""
        counts = [count for count in _COUNTS if count <= len(self.losses)]
        return statistics.compute_best_of_n(
            self.losses, self.losses if score == "loss" else self.accuracies[score], counts
        )

    @cached_property
    def width(self) -> Curve:
        """The mean loss by Hamming distance from the weights of this method's least-loss runs."""
        best = statistics.is_at_target(self.problem.network, self.losses, self.loss)
        return statistics.measure_minimum_width(self.problem.network, self.runs.bits[best], seed=0)

    def to_json(self) -> dict[str, Any]:
        runs, best = self.runs, self.losses.argmin()
        times = {cost: self.time_to_solution(cost) for cost in self.costs}
        return {
            "name": self.name,
            "runs": len(self.losses),
            "best": {
                "bits": self.bits,
                "weights": self.weights,
                "loss": self.loss,
                **_serialize_accuracies({part: values[best] for part, values in self.accuracies.items()}),
            },
            "mean_loss": float(self.losses.mean()),
            **_serialize_accuracies(self.accuracies),
            "before_rounding": _serialize_accuracies(runs.unrounded) if runs.unrounded else None,
            "success_rate": self.success.value,
            "success_interval": [self.success.low, self.success.high],
            "p_optimum": runs.p_optimum,
            "seconds": runs.seconds,
            "simulated": self.name == "anneal",
            "evaluation": runs.evaluation,
            "cost_per_run": self.costs,
            "time_to_solution": {cost: time and asdict(time) for cost, time in times.items()},
            "calibration_evaluations": runs.calibration_evaluations,
            "settings": runs.settings,
            "tuning": {"seconds": runs.tuning_seconds, "evaluations": runs.tuning_evaluations},
            "losses": self.losses.tolist(),
            "best_of_n": {score: asdict(self.best_of_n(score)) for score in ("loss", *self.accuracies)},
            "width": asdict(self.width),
        }

    def __repr__(self) -> str:
        return f"<{self.name}: least loss {self.loss:.9g} in {len(self.losses):,} runs>"


def _serialize_accuracies(scores: dict[str, Any]) -> dict[str, float | None]:
    return {f"{part}_accuracy": float(np.mean(scores[part])) if part in scores else None for part in ("train", "test")}
