"""The strategy without ancillas: a parity network over the expansion's Z terms."""

from ...analysis.candidate import CostEstimate
from ...analysis.count import LOWER
from ...analysis.terms import compute_cx_lower_bound
from ...ir.circuit import Gates
from ...ir.t_counts import TCounts
from ..strategy import EXPANSION, SynthesisInput
from . import synthesize


class ParityNetwork:
    name = EXPANSION
    needs_terms = True

    def __init__(self, source: SynthesisInput) -> None:
        assert source.terms is not None
        self.terms, self.options = source.terms, source.options

    def estimate_cost(self) -> CostEstimate:
        return CostEstimate(self.name, compute_cx_lower_bound(self.terms), LOWER, 0, count_t_gates=self._count_t_gates)

    def _count_t_gates(self) -> TCounts:
        return TCounts(arbitrary_rotations=len(self.terms))

    def synthesize(self) -> Gates:
        return synthesize(self.terms, optimize=self.options.metric.parity_objective)
