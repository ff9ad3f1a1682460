"""The strategy for networks whose hidden units are thresholds: arithmetic on ancillas."""

from dataclasses import replace
from functools import cached_property

from ...algebra.basis import Basis
from ...analysis.candidate import CostEstimate
from ...analysis.count import ESTIMATE, EXACT
from ...expansion.expand import expand
from ...expansion.pauli import convert_basis
from ...ir.circuit import Gates
from ...ir.t_counts import TCounts
from ..parity import synthesize
from ..strategy import ARITHMETIC, SynthesisInput
from .extrapolation import ExtrapolatedPlan, find_wide_layer
from .planning import Plan, check_layer_size, plan


class ThresholdArithmetic:
    """The penalty reads one weight at a time, so it is expanded and appended."""

    name = ARITHMETIC
    needs_terms = False

    def __init__(self, source: SynthesisInput) -> None:
        self._source = source
        network, options = source.network, source.options
        is_unconstrained = options.max_ancillas is None and not options.metric.penalizes_ancillas
        depth = find_wide_layer(network) if is_unconstrained else None
        self._counts = self.plan if depth is None else ExtrapolatedPlan(network, depth)
        self.penalty = synthesize(convert_basis(expand(replace(network, terms=())).polynomial, Basis.Z))

    @cached_property
    def plan(self) -> Plan:
        network, options = self._source.network, self._source.options
        return plan(network, max_ancillas=options.max_ancillas, for_simulation=options.metric.penalizes_ancillas)

    def estimate_cost(self) -> CostEstimate:
        kind = EXACT if self._counts.exact else ESTIMATE
        return CostEstimate(
            self.name, self._counts.cx + self.penalty.cx, kind, self._counts.ancillas, count_t_gates=self._count_t_gates
        )

    def _count_t_gates(self) -> TCounts:
        return self._counts.count_t_gates() + self.penalty.count_t_gates()

    def synthesize(self) -> Gates:
        check_layer_size(self._counts.cx)
        layer = self.plan.build()
        return Gates.join([layer, self.penalty]) if len(self.penalty) else layer
