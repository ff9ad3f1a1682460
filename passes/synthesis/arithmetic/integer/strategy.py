"""The synthesis strategies that lower arithmetic plans to rotation counters.

The planners are imported on first use, so that a small compile does not pay for them at start-up.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from ....analysis.candidate import CostEstimate
from ....analysis.count import ESTIMATE, EXACT
from ....errors import NotApplicable
from ....ir.circuit import Gates
from ....ir.network import Network
from ...strategy import SynthesisInput
from ..coverage import find_thresholds
from .frozen import count_frozen_layers

if TYPE_CHECKING:
    from .layer import Planner
    from .plan import ArithmeticPlan

_MIN_TERMS = 32  # No plan is cheaper than an expansion with fewer terms.
_MIN_SIMULATED_TERMS = 2**16  # the same where each ancilla doubles the cost
_MIN_CX_PER_SAMPLE = 8


class _PlanStrategy(ABC):
    name: str
    needs_terms = False

    def __init__(self, source: SynthesisInput) -> None:
        term_count = inf if source.terms is None else len(source.terms)
        _check_term_count(term_count, _MIN_SIMULATED_TERMS if source.options.metric.penalizes_ancillas else _MIN_TERMS)
        planners, stride = self._list_planners(source.network, term_count)
        from .layer import select_layer

        self._network = source.network
        self._layer = select_layer(planners, stride, source.options.max_ancillas, term_count)

    def estimate_cost(self) -> CostEstimate:
        layer = self._layer
        kind = EXACT if layer.cost.is_exact else ESTIMATE
        return CostEstimate(self.name, layer.cx, kind, layer.cost.ancillas, count_t_gates=layer.count_t_gates)

    def synthesize(self) -> Gates:
        self._layer.check_precision(self._network)
        return self._layer.gates

    @abstractmethod
    def _list_planners(self, network: Network, term_count: float) -> tuple[list[Planner], int]:
        """Return the planners of `network` and their stride, or raise NotApplicable if none can beat `term_count`."""


class QuadraticForm(_PlanStrategy):
    """Polynomial networks with a quadratic loss, on any data."""

    name = "quadratic-form"

    def _list_planners(self, network: Network, term_count: float) -> tuple[list[Planner], int]:
        if any(len(term.outputs) != 1 or term.label is None or term.degree != 2 for term in network.terms):
            raise NotApplicable("the loss is not a quadratic function of each output of a network")
        layers = network.layers[count_frozen_layers(network) :]
        degrees = {unit.activation.compute_degree({"z"}) for layer in layers for unit in layer}
        if None in degrees:
            raise NotApplicable("an activation is not a polynomial")
        if len(layers) == 1 and degrees == {1}:
            raise NotApplicable("the output is linear in the weights, so the expansion is the same quadratic form")
        from .quadratic import plan_quadratic_form, select_stride

        def plan(stride: int, **options: bool) -> tuple[ArithmeticPlan, Network]:
            return plan_quadratic_form(network, stride=stride, **options), replace(network, terms=())

        return [plan, partial(plan, minimize_ancillas=True)], select_stride(network)


class IntegerUnits(_PlanStrategy):
    """Piecewise polynomial networks on lattice inputs, and the long products of a function to minimise."""

    name = "integer-units"

    def _list_planners(self, network: Network, term_count: float) -> tuple[list[Planner], int]:
        if all(term.label is None for term in network.terms):
            from .products import plan_products

            return [lambda _: plan_products(network), lambda _: plan_products(network, minimize_ancillas=True)], 1
        try:
            find_thresholds(network)
        except NotApplicable:
            _check_term_count(term_count, _MIN_CX_PER_SAMPLE * len(network.distinct_samples))
        else:
            raise NotApplicable("it is for hidden units other than thresholds")
        from .samples import plan_samples

        def plan(stride: int, **options: bool) -> tuple[ArithmeticPlan, Network]:
            return plan_samples(network, **options), replace(network, terms=())

        return [partial(plan, square_terms=True), plan, partial(plan, minimize_ancillas=True)], 1


def _check_term_count(term_count: float, minimum: int) -> None:
    if term_count < minimum:
        raise NotApplicable("the expansion is too small for it to be cheaper") from None
