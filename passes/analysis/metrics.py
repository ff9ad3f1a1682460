"""Cost metrics: what synthesis minimises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from ..errors import CompileError
from ..ir.t_counts import DEFAULT_ERROR_BUDGET, check_error_budget
from .candidate import Candidate
from .count import ESTIMATE, EXACT, LOWER, Count

type ParityObjective = Literal["cx", "depth"]

_MAX_MEASURED_CX = 2**24  # A larger layer is not built just to measure its depth.
_T_PER_ROTATION_COUNTER_CX = 50  # typical; ranks a layer whose rotations are too many to count


@dataclass(frozen=True)
class CostMetric(ABC):
    parity_objective: ClassVar[ParityObjective] = "cx"  # what the search for a parity network minimises
    penalizes_ancillas: ClassVar[bool] = False
    allows_toffoli: ClassVar[bool] = False  # whether strategies that emit ccx are candidates

    error_budget: float = field(default=DEFAULT_ERROR_BUDGET, kw_only=True)  # of rotation synthesis, for `t_total`

    @abstractmethod
    def bound_cost(self, candidate: Candidate) -> int:
        """Return a lower bound on `measure_cost(candidate)` from its estimate, building no gates."""

    @abstractmethod
    def measure_cost(self, candidate: Candidate) -> int:
        """Return the cost by which `candidate` is ranked, building its layer if the estimate does not suffice."""

    def describe_cost(self, candidate: Candidate) -> str:
        """Return what `candidate` takes, or why it is not available, as a clause for a report."""
        return str(candidate.refined_estimate)


class CxCount(CostMetric):
    def bound_cost(self, candidate: Candidate) -> int:
        return candidate.estimate.cx or 0

    def measure_cost(self, candidate: Candidate) -> int:
        return candidate.layer.cx if candidate.estimate.kind == LOWER else candidate.estimate.cx or 0


class CxDepth(CostMetric):
    parity_objective = "depth"

    def bound_cost(self, candidate: Candidate) -> int:
        # One time step holds at most one CX for every two wires.
        return (candidate.estimate.cx or 0) // max(1, candidate.wire_count // 2)

    def measure_cost(self, candidate: Candidate) -> int:
        cx = candidate.estimate.cx or 0
        return cx if cx >= _MAX_MEASURED_CX and candidate.estimate.ancillas else candidate.layer.resources.depth


class TTotal(CostMetric):
    """T gates under error correction, including those that implement Toffoli gates and arbitrary rotations."""

    allows_toffoli = True

    def bound_cost(self, candidate: Candidate) -> int:
        return self.measure_cost(candidate)

    def measure_cost(self, candidate: Candidate) -> int:
        if candidate.t_counts is None:
            return _T_PER_ROTATION_COUNTER_CX * (candidate.estimate.cx or 0)
        return candidate.t_counts.with_error_budget(self.error_budget).t_total

    def describe_cost(self, candidate: Candidate) -> str:
        if candidate.t_counts is None:
            return super().describe_cost(candidate)
        total = Count(self.measure_cost(candidate), ESTIMATE if candidate.estimate.kind == ESTIMATE else EXACT)
        return f"{candidate.name} takes a T total of {total.in_words}"


@dataclass(frozen=True)
class SimulationCost(CostMetric):
    """The cost of a state vector simulation, in which each ancilla doubles the cost of every gate."""

    gate_metric: CostMetric
    penalizes_ancillas = True

    @property
    def parity_objective(self) -> ParityObjective:  # type: ignore[override]
        return self.gate_metric.parity_objective

    def bound_cost(self, candidate: Candidate) -> int:
        return self.gate_metric.bound_cost(candidate) << (candidate.estimate.ancillas or 0)

    def measure_cost(self, candidate: Candidate) -> int:
        return self.gate_metric.measure_cost(candidate) << (candidate.estimate.ancillas or 0)


METRICS: dict[str, CostMetric] = {"cx": CxCount(), "depth": CxDepth(), "t": TTotal()}


def get_metric(name: str, error_budget: float = DEFAULT_ERROR_BUDGET) -> CostMetric:
    """Return the metric that `optimize=name` selects, with `t_total` counted at `error_budget`."""
    check_error_budget(error_budget)
    if name not in METRICS:
        raise CompileError(f"cannot optimize for '{name}'", "use " + " or ".join(map(repr, METRICS)))
    return replace(METRICS[name], error_budget=error_budget)
