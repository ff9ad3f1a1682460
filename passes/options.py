"""The options of a compile."""

from dataclasses import dataclass

from .analysis.metrics import METRICS, CostMetric
from .ir.coupling import CouplingSpec


@dataclass(frozen=True)
class CompileOptions:
    max_ancillas: int | None = None  # None for no limit
    metric: CostMetric = METRICS["cx"]
    tolerance: float = 0.0  # the largest change in the loss that dropping Z terms may make
    coupling: CouplingSpec | None = None  # None for all-to-all
    effort: int = 1  # each step doubles the work of the search on the coupling map
