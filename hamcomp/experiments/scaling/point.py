"""One point of a sweep, and the job that counts it."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from hamcomp.experiments.scaling.costs import (
    T_MEASURES,
    THOROUGH_BUDGET,
    Budget,
    LayerCost,
    LayerCounter,
    UnexpandedLoss,
)
from hamcomp.experiments.scaling.paper import ESTIMATES, PaperEstimate, compute_paper_estimates
from hamcomp.experiments.scaling.success import Success
from hamcomp.experiments.scaling.variant import Variant
from hamcomp.passes.analysis.bounds.structure import compute_bounds
from hamcomp.passes.analysis.count import EXACT, Count
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.expansion.expanded_loss import ExpandedLoss
from hamcomp.passes.expansion.moments import TooManyTerms
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.pipeline import CircuitPipeline
from hamcomp.passes.synthesis.strategy import EXPANSION
from hamcomp.program.hamiltonian import expand
from hamcomp.program.terms import TITLES, Terms, count_terms

POINT_COUNTS = (*TITLES, "cx", "ancillas", "logical_qubits", "circuit_cx", "routed_cx", *T_MEASURES)

_ANALYSIS_KEYS = ("qubits", *TITLES, "constant", "numerical", "rounding", "ladder_cx", "bounds")


@dataclass(frozen=True, eq=False)
class Point:
    """With no `terms`, the network could not be encoded, and `error` says why."""

    terms: Terms | None = None
    route: str | None = None  # the selected strategy
    routed_route: str | None = None  # the strategy selected on the coupling map
    routes: dict[str, LayerCost] = field(default_factory=dict)
    paper: dict[str, PaperEstimate] = field(default_factory=dict)
    error: str | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # in the order of the axes
    samples: int | None = None
    data: str | None = None
    steps: int = 0
    success: Success | None = None

    @property
    def value(self) -> int:
        return next(iter(self.sizes.values()))

    @property
    def uses_ancillas(self) -> bool:
        return self.route not in (None, EXPANSION)

    def get_count(self, name: str) -> Count | None:
        """Return the qubits or terms, a measure of the selected strategy, or "STRATEGY[.MEASURE]" (CX by default)."""
        if self.terms is None or self.route is None:
            return None
        if name in TITLES:
            return self.terms.count(name)
        route, _, measure = name.partition(".")
        if route in self.routes:
            return self.routes[route].counts.get(measure or "cx")
        if name == "qubits":
            return Count(self.terms.qubits)
        if name == "routed_cx":
            routed = self.routes[self.routed_route].routed if self.routed_route else None
            return Count(routed.cx) if routed and routed.cx is not None else None
        counts = self.routes[self.route].counts
        if name == "logical_qubits":
            return Count(self.terms.qubits + counts["ancillas"].value, counts["ancillas"].kind)
        if name == "circuit_cx":
            return Count(counts["cx"].value * self.steps, counts["cx"].kind)
        return counts.get(name)

    def to_json(self) -> dict[str, Any]:
        counts = {name: self.get_count(name) for name in POINT_COUNTS}
        return {
            "value": self.value,
            "sizes": self.sizes,
            **(self.terms.to_json() if self.terms else dict.fromkeys(_ANALYSIS_KEYS)),
            **{name: count and count.to_json() for name, count in counts.items() if name not in TITLES},
            "kinds": {"qubits": self.terms and EXACT} | {name: count and count.kind for name, count in counts.items()},
            "route": self.route,
            "routed_route": self.routed_route,
            "routes": {name: cost.to_json() for name, cost in self.routes.items()},
            "paper": {name: self.paper[name].to_json() if name in self.paper else None for name in ESTIMATES},
            "paper_fails": [name for name, estimate in self.paper.items() if estimate.fails],
            **{key: getattr(self, key) for key in ("steps", "samples", "data", "error")},
            **(self.success.to_json(counts["cx"]) if self.success else {}),
        }


@dataclass(frozen=True)
class CountJob:
    variant: Variant
    ancilla_caps: tuple[int | None, ...]
    options: CompileOptions
    budget: Budget


def count_points(job: CountJob) -> list[Point]:
    """Count `job.variant` under each of `job.ancilla_caps`. A refusal is returned as points with an `error`."""
    try:
        problem, budget = job.variant.build_problem(), job.budget
        network = problem.compiled_network
        bounds = compute_bounds(network)
        hamiltonian = None
        if bounds.z_terms <= budget.expanded_terms:
            with suppress(TooLarge):
                # The bound already limits the terms, so only a slow table of the loss stops the default budget.
                if budget == THOROUGH_BUDGET or isinstance(
                    problem.pipeline.expansion_attempt, ExpandedLoss | TooManyTerms
                ):
                    hamiltonian = expand(problem)
        terms = count_terms(problem, hamiltonian, bounds, in_t=bounds.t_terms <= budget.expanded_terms)
        loss, z = (problem.pipeline, hamiltonian.z) if hamiltonian else (UnexpandedLoss(network), None)
        points = []
        for cap in job.ancilla_caps:
            options = replace(job.options, max_ancillas=cap, coupling=None)
            pipeline = CircuitPipeline(loss, problem.anneal, options, always_expand=True)
            costs = LayerCounter(pipeline, terms, z, budget, job.options.coupling).count_layers()
            paper = compute_paper_estimates(network, terms)
            points.append(Point(terms, costs.route, costs.routed_route, costs.by_route, paper))
        return points
    except CompileError as error:
        return [Point(error=error.message)] * len(job.ancilla_caps)
    except MemoryError:
        return [Point(error="it ran out of memory")] * len(job.ancilla_caps)
