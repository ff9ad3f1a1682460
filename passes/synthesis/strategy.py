"""The protocol of a synthesis strategy, and the selection of the cheapest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..analysis.candidate import Candidate, CostEstimate
from ..analysis.metrics import CostMetric
from ..errors import CompileError, NotApplicable, TooLarge
from ..ir.circuit import Gates
from ..ir.network import Network
from ..ir.polynomial import Polynomial
from ..options import CompileOptions

EXPANSION, ARITHMETIC = "expansion", "arithmetic"


class AncillaCapError(NotApplicable):
    """A strategy covers the network, but needs at least `required` ancillas, which is over the `cap`.

    `find_sufficient` may be slow. It returns a cap that suffices for the entire layer, where `required` might not.
    """

    def __init__(self, required: int, cap: int, find_sufficient: Callable[[], int] | None = None) -> None:
        super().__init__(
            f"arithmetic needs {required:,} ancilla{'s' * (required > 1)} here, and the cap is {cap:,}",
            f"allow {required} or more",
        )
        self.required, self.cap = required, cap
        self.find_sufficient = find_sufficient or (lambda: required)


@dataclass(frozen=True)
class SynthesisInput:
    network: Network
    options: CompileOptions
    terms: Polynomial | None = None  # the Z terms, after truncation; always given where the strategy `needs_terms`


class SynthesisStrategy(Protocol):
    """A way to build exp(−iγH). The constructor plans the layer, or raises NotApplicable or TooLarge."""

    name: str
    needs_terms: bool

    def __init__(self, source: SynthesisInput) -> None: ...

    def estimate_cost(self) -> CostEstimate:
        """Count or bound the layer's gates without building them."""

    def synthesize(self) -> Gates:
        """Build the layer."""


@dataclass(frozen=True)
class Selection:
    chosen: Candidate
    alternatives: tuple[Candidate, ...]  # cheapest first, then those that do not apply
    metric: CostMetric

    @property
    def name(self) -> str:
        return self.chosen.name

    @property
    def layer(self) -> Gates:
        return self.chosen.layer

    @property
    def runner_up(self) -> CostEstimate:
        return self.alternatives[0].refined_estimate

    def __str__(self) -> str:
        return f"{self.name}; {self.metric.describe_cost(self.alternatives[0])}"


def plan_candidate(strategy_type: type[SynthesisStrategy], source: SynthesisInput) -> Candidate:
    """Plan the layer of `source` by `strategy_type`. A refusal is returned as a candidate with an `error`."""
    try:
        strategy = strategy_type(source)
        return Candidate(strategy.estimate_cost(), source.network.qubits, strategy.synthesize)
    except (NotApplicable, TooLarge) as error:
        return Candidate.from_error(strategy_type.name, error)


def select_synthesis_strategy(candidates: Sequence[Candidate], metric: CostMetric) -> Selection:
    """Return the cheapest of `candidates` under `metric`, and the earliest on a tie.

    A candidate whose lower bound exceeds the best cost so far is never built.
    """
    available = sorted((c for c in candidates if c.error is None), key=metric.bound_cost)
    if not available:
        raise _combine_refusals([c.error for c in candidates if c.error is not None])
    costs: dict[Candidate, int] = {}
    for candidate in available if len(available) > 1 else ():
        if not costs or metric.bound_cost(candidate) <= min(costs.values()):
            costs[candidate] = metric.measure_cost(candidate)
    chosen = min((c for c in candidates if c in costs), key=costs.__getitem__, default=available[0])
    ranked = [*available, *(c for c in candidates if c.error is not None)]
    return Selection(chosen, tuple(c for c in ranked if c is not chosen), metric)


def _combine_refusals(errors: Sequence[CompileError]) -> TooLarge:
    """Combine the expansion's error, which is first, with the lowest cap that would do, or the last fix."""
    expansion, *others = errors
    other = next((error for error in reversed(others) if error.fix), others[0])
    if cap_errors := [error for error in others if isinstance(error, AncillaCapError)]:
        other = AncillaCapError(min(error.find_sufficient() for error in cap_errors), cap_errors[0].cap)
    message = f"{expansion.message}. Arithmetic on ancillas does not apply either: {other.message}"
    return TooLarge(message, f"{other.fix}; or {expansion.fix}" if other.fix else expansion.fix)
