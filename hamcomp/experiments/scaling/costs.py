"""The cost of one layer by each strategy: counted where building it is within a budget, else bounded or estimated."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from math import inf
from typing import Any

from hamcomp.passes.analysis.candidate import Candidate
from hamcomp.passes.analysis.count import ESTIMATE, EXACT, LOWER, UPPER, Count
from hamcomp.passes.analysis.metrics import CostMetric
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.expansion.expanded_loss import ExpandedLoss
from hamcomp.passes.ir.circuit import Gates
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.ir.t_counts import TCounts
from hamcomp.passes.pipeline import CircuitPipeline, LossPipeline
from hamcomp.passes.synthesis.parity import build_ladders
from hamcomp.passes.synthesis.registry import STRATEGIES, TOFFOLI_STRATEGIES
from hamcomp.passes.synthesis.routing.cost import RoutedCost, count_routed_baseline, count_routed_candidate
from hamcomp.passes.synthesis.strategy import EXPANSION, SynthesisInput, plan_candidate, select_synthesis_strategy
from hamcomp.program.terms import Terms
from hamcomp.spec.coupling import CouplingSpec

LADDERS = "ladders"
T_MEASURES = ("toffoli", "t", "arbitrary_rotations", "t_total")
MEASURES = ("cx", "rotations", "depth", "ancillas", "ccx", *T_MEASURES)

_SAMPLED_CX = 2**19  # the size of the part of a layer that is built to estimate the rest
_MAX_SAMPLED_CX = 2**22
_NOT_ROUTED = RoutedCost(reason="the layer is too large to build")


@dataclass(frozen=True)
class Budget:
    """The limits on one point. Limits on work, unlike limits on time, give the same rows on any machine."""

    expanded_terms: float  # by their upper bound
    synthesized_terms: int
    alternative_cx: int  # of a layer that is not selected
    arithmetic_cx: int
    simulated_qubits: int


DEFAULT_BUDGET = Budget(2**22, 2**15, 2**18, 2**22, 22)
THOROUGH_BUDGET = Budget(inf, 2**21, 2**23, 2**24, 64)


@dataclass(frozen=True)
class LayerCost:
    """`counts` by measure. If it is empty, `reason` says why the strategy does not apply."""

    counts: dict[str, Count] = field(default_factory=dict)
    routed: RoutedCost | None = None
    reason: str | None = None

    def to_json(self) -> dict[str, Any]:
        counts = {name: self.counts.get(name) for name in MEASURES}
        return {name: count and count.to_json() for name, count in counts.items()} | {
            "kinds": {name: count and count.kind for name, count in counts.items()},
            "routed": self.routed and asdict(self.routed),
            "reason": self.reason,
        }


class UnexpandedLoss(LossPipeline):
    """The stages of a loss whose expansion exceeds the budget, so that no later stage attempts it."""

    @cached_property
    def budgeted_expansion(self) -> None:
        return None

    @cached_property
    def expansion(self) -> ExpandedLoss:
        raise TooLarge("it is too large to expand")


@dataclass(frozen=True)
class _BudgetedMetric(CostMetric):
    """`metric`, except that a layer which is not among `buildable` is ranked by its estimate."""

    metric: CostMetric
    buildable: frozenset[str]

    def bound_cost(self, candidate: Candidate) -> int:
        return self.metric.bound_cost(candidate)

    def measure_cost(self, candidate: Candidate) -> int:
        return self.metric.measure_cost(candidate) if candidate.name in self.buildable else self.bound_cost(candidate)


@dataclass(frozen=True)
class LayerCosts:
    by_route: dict[str, LayerCost]
    route: str  # the strategy that a compile selects with all-to-all coupling
    routed_route: str | None = None  # and on the coupling map


@dataclass(frozen=True)
class LayerCounter:
    """Counts the candidates of the all-to-all `pipeline`, whose Z terms are `z` if it was expanded."""

    pipeline: CircuitPipeline
    terms: Terms
    z: Polynomial | None
    budget: Budget
    coupling: CouplingSpec | None

    def count_layers(self) -> LayerCosts:
        """Return the cost of every strategy and of plain ladders, and the strategy that a compile selects."""
        candidates = [
            self._bound_expansion(c) if c.name == EXPANSION and c.error else c for c in self.pipeline.candidates
        ]
        buildable = [candidate.name for candidate in candidates if self._is_within_budget(candidate)]
        route = self._select_route(candidates, buildable)
        costs = {}
        for candidate in candidates:
            is_detailed = candidate.name == route or (candidate.estimate.cx or 0) <= self.budget.alternative_cx
            if candidate.estimate.kind == UPPER:
                costs[candidate.name] = replace(self._bound_ladders(), reason=candidate.estimate.reason)
            elif is_detailed and candidate.name in buildable:
                costs[candidate.name] = self._count_gates(candidate.layer)
            else:
                costs[candidate.name] = self._estimate_cost(candidate, is_selected=candidate.name == route)
        ladders = None
        if self.z is not None and self.terms.count("ladder_cx").value <= self.budget.alternative_cx:
            ladders = build_ladders(self.z)
        costs[LADDERS] = self._bound_ladders() if ladders is None else self._count_gates(ladders)
        return self._add_routed_costs(costs, route, buildable, ladders) if self.coupling else LayerCosts(costs, route)

    def _add_routed_costs(
        self, costs: dict[str, LayerCost], route: str, buildable: Collection[str], ladders: Gates | None
    ) -> LayerCosts:
        pipeline = replace(self.pipeline, options=replace(self.pipeline.options, coupling=self.coupling))
        candidates = pipeline.routed_candidates
        routed = {c.name: count_routed_candidate(c) for c in candidates if c.name in buildable}
        if ladders is not None:
            routed[LADDERS] = count_routed_baseline(ladders, pipeline.options)
        costs = {name: replace(c, routed=routed.get(name, _NOT_ROUTED)) if c.counts else c for name, c in costs.items()}
        if all(candidate.error for candidate in candidates):
            return LayerCosts(costs, route)
        return LayerCosts(costs, route, self._select_route(candidates, [n for n in routed if routed[n].cx is not None]))

    def _select_route(self, candidates: list[Candidate], buildable: Collection[str]) -> str:
        metric = _BudgetedMetric(self.pipeline.options.metric, frozenset(buildable))
        return select_synthesis_strategy(candidates, metric).name

    def _bound_expansion(self, refusal: Candidate) -> Candidate:
        """Return the expansion as a candidate that is ranked by its bound on the Z terms, at about one CX each."""
        term_bound = self.terms.count("z_terms").value
        count_t_gates = partial(TCounts, arbitrary_rotations=term_bound)
        estimate = replace(refusal.estimate, cx=term_bound, kind=UPPER, ancillas=0, count_t_gates=count_t_gates)
        return Candidate(estimate, self.terms.qubits, refusal.synthesize)

    def _is_within_budget(self, candidate: Candidate) -> bool:
        if candidate.estimate.cx is None or candidate.estimate.kind == UPPER:
            return False
        if candidate.estimate.kind == LOWER:  # a parity network, whose search is the slow part
            return self.terms.count("z_terms").value <= self.budget.synthesized_terms
        return candidate.estimate.cx <= self.budget.arithmetic_cx

    def _count_gates(self, layer: Gates) -> LayerCost:
        counts = asdict(layer.resources) | {"ancillas": layer.ancillas}
        return LayerCost(_mark_counts(counts, EXACT) | self._mark_t_counts(layer.resources, EXACT))

    def _bound_ladders(self) -> LayerCost:
        cx, rotations = self.terms.count("ladder_cx"), self.terms.count("z_terms")
        counts = {"cx": cx, "rotations": rotations, "depth": Count(cx.value, UPPER), "ancillas": Count(0)}
        counts |= self._mark_t_counts(TCounts(arbitrary_rotations=rotations.value), rotations.kind)
        return LayerCost(counts)

    def _estimate_cost(self, candidate: Candidate, *, is_selected: bool) -> LayerCost:
        estimate = candidate.estimate
        if estimate.cx is None:
            return LayerCost(reason=estimate.reason)
        kind = ESTIMATE if estimate.kind == ESTIMATE else EXACT
        counts: dict[str, Count] = {}
        if estimate.kind == LOWER:
            # One time step holds at most one CX for every two qubits.
            counts = {"depth": Count(-(-estimate.cx // max(1, candidate.wire_count // 2)), LOWER)}
            counts |= {"rotations": self.terms.count("z_terms")} if candidate.name == EXPANSION else {}
        elif is_selected:
            counts = self._extrapolate_counts(candidate.name, estimate.cx)
        has_t_counts = is_selected or estimate.kind == LOWER or self.pipeline.options.metric.allows_toffoli
        if has_t_counts and candidate.t_counts is not None:
            counts |= self._mark_t_counts(candidate.t_counts, kind)
        counts |= {"cx": Count(estimate.cx, estimate.kind or kind), "ancillas": Count(estimate.ancillas or 0, kind)}
        return LayerCost(counts)

    def _extrapolate_counts(self, name: str, cx: int) -> dict[str, Count]:
        """Build the layer of the strategy `name` for the first few samples, and scale its counts to `cx`."""
        network = self.pipeline.loss.compiled_network
        samples = network.distinct_samples
        sample_count = max(2, len(samples) * _SAMPLED_CX // cx)
        strategy = next((strategy for strategy in STRATEGIES + TOFFOLI_STRATEGIES if strategy.name == name), None)
        if strategy is None or strategy.needs_terms or cx * sample_count > _MAX_SAMPLED_CX * len(samples):
            return {}
        subset = replace(network, samples=samples[:sample_count])
        candidate = plan_candidate(strategy, SynthesisInput(subset, self.pipeline.options))
        if not candidate.estimate.cx or candidate.estimate.cx > _MAX_SAMPLED_CX:
            return {}
        resources = candidate.layer.resources
        counts = {key: value * cx // resources.cx for key, value in asdict(resources).items()}
        return _mark_counts(counts, ESTIMATE) | self._mark_t_counts(resources * (cx / resources.cx), ESTIMATE)

    def _mark_t_counts(self, counts: TCounts, kind: str) -> dict[str, Count]:
        t_total = counts.with_error_budget(self.pipeline.options.metric.error_budget).t_total
        return _mark_counts(counts.get_counts() | {"t_total": t_total}, kind)


def _mark_counts(counts: dict[str, int], kind: str) -> dict[str, Count]:
    """An upper bound of 0 is exact."""
    return {name: Count(value, EXACT if kind == UPPER and not value else kind) for name, value in counts.items()}
