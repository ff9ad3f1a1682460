"""Counts for a problem, without building its circuit."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hamcomp.interop.loading import load
from hamcomp.interop.physical import PhysicalEstimate, estimate_physical
from hamcomp.passes.analysis.bounds.structure import compute_bounds
from hamcomp.passes.analysis.candidate import Candidate, CostEstimate
from hamcomp.passes.analysis.metrics import CostMetric
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.t_counts import DEFAULT_ERROR_BUDGET, TCounts
from hamcomp.passes.pipeline import CircuitPipeline
from hamcomp.passes.synthesis.routing.cost import RoutedCost, count_routed_candidate
from hamcomp.program.compiler import read_options
from hamcomp.program.hamiltonian import expand
from hamcomp.program.notes import collect_problem_notes, list_idle_names
from hamcomp.program.particle.ring import Ring
from hamcomp.program.t_report import TRow, format_t_table
from hamcomp.program.terms import TITLES, Terms, count_terms, find_closed_form
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.spec.coupling import Coupling
from hamcomp.spec.problem import ParticleProblem, Problem, Source

if TYPE_CHECKING:
    from hamcomp.passes.analysis.bounds.closed_form import ClosedForm


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Terms, Displayable):
    problem: Problem
    candidates: list[Candidate]
    metric: CostMetric
    coupling: str | None = None
    routed: dict[str, RoutedCost] = field(default_factory=dict)
    explanation: list[tuple[str, list[str]]] = field(default_factory=list)

    @property
    def routes(self) -> list[CostEstimate]:
        return [candidate.estimate for candidate in self.candidates]

    @cached_property
    def t_rows(self) -> dict[str, TRow]:
        """The cost of one layer under error correction, by route."""
        return {c.name: TRow.from_candidate(c, self.metric.error_budget) for c in self.candidates}

    @property
    def cheapest_route(self) -> str | None:
        """The route with the least estimated cost under the metric, or None if none applies."""
        cheapest = min((c for c in self.candidates if c.error is None), key=self.metric.bound_cost, default=None)
        return cheapest.name if cheapest else None

    def estimate_physical(self) -> PhysicalEstimate:
        """Return the physical qubits and run time of one shot by `cheapest_route`. Needs the extra `physical`."""
        row = self.t_rows.get(self.cheapest_route or "")
        if isinstance(self.problem, ParticleProblem) or row is None or row.counts is None:
            fix = "use 'hamcomp compile --physical', or try --optimize t"
            raise CompileError("analyze has no T counts for this problem's whole circuit", fix)
        step = row.counts + TCounts(arbitrary_rotations=self.qubits)  # a cost layer and a mixer
        return estimate_physical(step * self.problem.anneal.steps, row.logical_qubits, self.metric.error_budget)

    @property
    def closed_form(self) -> ClosedForm | None:
        """A bound on the Z terms as a sympy formula in the network's sizes, if there is one."""
        return find_closed_form(self.problem)

    @cached_property
    def pauli_terms(self) -> int | None:
        """For the matrix method, the Pauli strings of the whole matrix. The other counts are the potential's."""
        if isinstance(self.problem, ParticleProblem):
            with suppress(TooLarge):
                return Ring(self.problem.network, self.problem.particle).count_pauli_terms()
        return None

    def to_json(self) -> dict[str, Any]:
        routed = {route: {"routed": asdict(counts)} for route, counts in self.routed.items()}
        routes = {e.route: e.to_json() | self.t_rows[e.route].to_json() | routed.get(e.route, {}) for e in self.routes}
        return super().to_json() | {
            "routes": routes,
            "cost_layer": routes.get(self.cheapest_route or ""),
            "error_budget": self.metric.error_budget,
            "coupling": self.coupling,
            **({"pauli_terms": self.pauli_terms} if isinstance(self.problem, ParticleProblem) else {}),
            "idle": list_idle_names(self.problem),
            "notes": collect_problem_notes(self.problem, skip_sampling=True),
            **({"explain": dict(self.explanation)} if self.explanation else {}),
        }

    def __str__(self) -> str:
        lines = [str(self.problem), ""]
        for title, body in self.explanation:
            lines += [title, *(f"  {line}" for line in body), ""]
        rows = [["qubits", f"{self.qubits:,}"], *([title, self.count(name).in_words] for name, title in TITLES.items())]
        if self.constant is not None:
            rows.append(["constant", f"{self.constant:.10g}"])
        lines += format_table(rows)
        if self.formula:
            lines += ["", f"Z terms ≤ {self.closed_form}"]
        lines += ["", "One cost layer:", *(f"  {quote}" for quote in self.routes)]
        lines.append(f"  plain ladders take {self.count('ladder_cx').in_words} CX")
        lines += format_t_table(list(self.t_rows.values()), self.metric.error_budget)
        if isinstance(self.problem, ParticleProblem):
            strings = "too many to count" if self.pauli_terms is None else f"{self.pauli_terms:,}"
            lines += ["", f"These are the potential's counts. Pauli terms of the whole Fourier matrix: {strings}"]
        if self.routed:
            lines += ["", f"Synthesised on {self.coupling}:"]
            lines += [f"  {route} {counts}" for route, counts in self.routed.items()]
        if self.rounding is not None:
            lines.append(f"note: the counts are numerical; terms below {self.rounding:.2g} are taken as rounding")
        return "\n".join(
            [*lines, *(f"note: {note}" for note in collect_problem_notes(self.problem, skip_sampling=True))]
        )


def analyze(
    problem: Source,
    *,
    explain: bool = False,
    coupling: Coupling | None = None,
    effort: int = 1,
    ancillas: int | str = "auto",
    optimize: str = "cx",
    error_budget: float = DEFAULT_ERROR_BUDGET,
) -> Analysis:
    """Count terms and gates. With `explain`, also show what each pass produces.

    The other parameters are as in `compile`. `coupling` adds the counts of each route's cost layer on that map.
    """
    options = read_options(
        ancillas=ancillas, optimize=optimize, error_budget=error_budget, coupling=coupling, effort=effort
    )
    problem = load(problem)
    with problem.spec.attach_source_location():
        hamiltonian = None
        with suppress(TooLarge):
            hamiltonian = expand(problem)
        if isinstance(problem, ParticleProblem):
            options = replace(options, max_ancillas=0)  # as in compile
        pipeline = CircuitPipeline(problem.pipeline, problem.anneal, options, always_expand=True)
        candidates = pipeline.candidates
        on_map = zip(candidates, pipeline.routed_candidates, strict=True) if options.coupling else ()
        routed = {c.name: count_routed_candidate(on_device) for c, on_device in on_map if c.estimate.cx is not None}
        explanation = []
        if explain:
            from hamcomp.api.explanation import explain_passes  # deferred: imports sympy

            explanation = explain_passes(problem, pipeline, hamiltonian)
        counts = count_terms(problem, hamiltonian, compute_bounds(problem.compiled_network))
    return Analysis(
        problem,
        candidates,
        options.metric,
        options.coupling.name if options.coupling else None,
        routed,
        explanation,
        **vars(counts),
    )
