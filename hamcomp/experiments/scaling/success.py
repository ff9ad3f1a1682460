"""How often the simulated anneal succeeds at a point, over several draws of the data."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from hamcomp.passes.analysis.count import UPPER, Count
from hamcomp.results.success import compute_time_to_solution


@dataclass(frozen=True)
class Trial:
    """The probabilities that one run on one draw of the data finds a least-loss state."""

    anneal: dict[int, float]  # by steps; exact
    p_random: float
    calibration_evaluations: int
    simulated_annealing: dict[tuple[int, float], float] = field(default_factory=dict)  # by flips and final β


@dataclass(frozen=True)
class Success:
    """The exact probability of measuring a least-loss state, for each draw. There are none where it did not fit."""

    probabilities: tuple[float, ...]
    steps: int

    @property
    def p_optimum(self) -> float | None:
        return median(self.probabilities) if self.probabilities else None

    @property
    def time_to_solution(self) -> float | None:
        """In steps, at the median probability."""
        return compute_time_to_solution(self.p_optimum or 0, self.steps)

    def compute_cx_to_solution(self, layer_cx: Count | None) -> float | None:
        if layer_cx is None or layer_cx.kind == UPPER or self.time_to_solution is None:
            return None
        return self.time_to_solution * layer_cx.value

    def to_json(self, layer_cx: Count | None) -> dict[str, Any]:
        return {
            "p_optimum": self.p_optimum,
            "p_optimum_by_seed": list(self.probabilities),
            "time_to_solution": self.time_to_solution,
            "cx_to_solution": self.compute_cx_to_solution(layer_cx),
        }
