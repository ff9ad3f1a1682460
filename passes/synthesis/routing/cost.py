"""The routed counts that `analyze` and `scale` report."""

from dataclasses import dataclass

from ...analysis.candidate import Candidate
from ...errors import TooLarge
from ...ir.circuit import Gates
from ...options import CompileOptions

MAX_COUNTED_CX = 50_000  # of the all-to-all layer; a report does not wait for more


@dataclass(frozen=True)
class RoutedCost:
    """The CX gates and CX depth of one cost layer on a coupling map. Without `cx`, `reason` says why."""

    cx: int | None = None
    depth: int | None = None
    reason: str | None = None

    def __str__(self) -> str:
        return f"is not routed: {self.reason}" if self.cx is None else f"takes {self.cx:,} CX at depth {self.depth:,}"


_OVER_LIMIT = RoutedCost(reason=f"reports route layers of up to {MAX_COUNTED_CX:,} CX")


def count_routed_candidate(candidate: Candidate) -> RoutedCost:
    """Return the cost of `candidate`, one of a pipeline's `routed_candidates`."""
    if candidate.estimate.cx is None:
        return RoutedCost(reason=candidate.estimate.reason)
    if candidate.estimate.cx > MAX_COUNTED_CX:
        return _OVER_LIMIT
    return RoutedCost(candidate.layer.cx, candidate.layer.resources.depth)


def count_routed_baseline(gates: Gates, options: CompileOptions) -> RoutedCost:
    """Return the cost of the all-to-all `gates` with swaps inserted, on the map of `options`."""
    from .strategy import create_router  # deferred: loads numba

    if gates.cx > MAX_COUNTED_CX:
        return _OVER_LIMIT
    try:
        routed = create_router(options, gates.cx, gates.wires).route_gates(gates).gates
    except TooLarge as error:
        return RoutedCost(reason=error.message)
    return RoutedCost(routed.cx, routed.resources.depth)
