"""The synthesis strategies that lower arithmetic plans to adders. Only a metric that allows Toffoli gates uses them.

The planners and the lowering are imported on first use, so that other compiles do not pay for them at start-up.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from ....algebra.basis import Basis
from ....algebra.masks import list_qubits
from ....analysis.candidate import CostEstimate
from ....analysis.count import ESTIMATE, EXACT
from ....errors import NotApplicable
from ....expansion.expand import expand
from ....expansion.pauli import convert_basis
from ....ir.circuit import Gates
from ....ir.network import Network
from ....ir.polynomial import Polynomial
from ....ir.t_counts import TCounts
from ...strategy import AncillaCapError, SynthesisInput
from ..planning import check_layer_size

if TYPE_CHECKING:
    from ..integer.plan import ArithmeticPlan
    from .lowering import LoweredPlan
    from .phasing import ZTerm

MAX_EXPANDED_TERMS = 2**16


class _AdderStrategy(ABC):
    """Where the plan exceeds the cap, it tries the plan that spends no ancillas to save gates."""

    name: str
    needs_terms = False

    def __init__(self, source: SynthesisInput) -> None:
        self._source = source
        self._stride = self._select_stride()
        try:
            self._minimize_ancillas = False
            self._lowered = self._lower(self._stride)
        except AncillaCapError:
            self._minimize_ancillas = True
            self._lowered = self._lower(self._stride)

    def estimate_cost(self) -> CostEstimate:
        lowered = self._lowered
        kind = EXACT if lowered.is_exact else ESTIMATE
        return CostEstimate(self.name, lowered.cx, kind, lowered.ancillas, count_t_gates=lambda: lowered.t_counts)

    def synthesize(self) -> Gates:
        check_layer_size(self._lowered.cx)
        return (self._lowered if self._stride == 1 else self._lower(1)).build()

    def _lower(self, stride: int) -> LoweredPlan:
        from .lowering import lower_plan

        plan, remainder = self._plan(self._source.network, stride)
        if len(remainder) > MAX_EXPANDED_TERMS:
            raise NotApplicable(f"it would add up {len(remainder):,} Z terms, and the limit is {MAX_EXPANDED_TERMS:,}")
        terms, max_ancillas = self._source.terms, self._source.options.max_ancillas
        # A layer that costs far more than one rotation for each Z term cannot win.
        t_limit = inf if terms is None else 2 * TCounts(arbitrary_rotations=len(terms)).t_total
        return lower_plan(plan, _list_z_terms(remainder), max_ancillas, stride=stride, t_limit=t_limit)

    def _select_stride(self) -> int:
        return 1

    @abstractmethod
    def _plan(self, network: Network, stride: int) -> tuple[ArithmeticPlan, Polynomial]:
        """Return the plan of `network`, and the Z terms of the loss that it leaves out."""


class Adders(_AdderStrategy):
    """Each sample's units, or the long summands of a function, on adders."""

    name = "adders"

    def _plan(self, network: Network, stride: int) -> tuple[ArithmeticPlan, Polynomial]:
        from ..integer.products import plan_products
        from ..integer.samples import plan_samples

        if all(term.label is None for term in network.terms):
            plan, remainder = plan_products(network, minimize_ancillas=self._minimize_ancillas, for_toffoli=True)
            return plan, _expand_to_z(remainder)
        return plan_samples(network, minimize_ancillas=self._minimize_ancillas), _expand_penalty(network)


class QuadraticAdders(_AdderStrategy):
    """The coefficients of a polynomial network's output, on adders."""

    name = "quadratic-adders"

    def _select_stride(self) -> int:
        from ..integer.quadratic import select_stride

        return select_stride(self._source.network)

    def _plan(self, network: Network, stride: int) -> tuple[ArithmeticPlan, Polynomial]:
        from ..integer.quadratic import plan_quadratic_form

        plan = plan_quadratic_form(network, minimize_ancillas=self._minimize_ancillas, stride=stride)
        return plan, _expand_penalty(network)


class ExpansionAdders(_AdderStrategy):
    """The expansion's Z terms, where those whose coefficients share a unit are added up before they are rotated."""

    name = "expansion-adders"
    needs_terms = True

    def _plan(self, network: Network, stride: int) -> tuple[ArithmeticPlan, Polynomial]:
        from ..integer.plan import ArithmeticPlan, Stage

        if self._source.options.tolerance:
            raise NotApplicable("it applies the exact loss, and a tolerance is set")
        assert self._source.terms is not None
        return ArithmeticPlan(network.qubits, 0, lambda _: Stage((), ())), self._source.terms


def _expand_penalty(network: Network) -> Polynomial:
    return _expand_to_z(replace(network, terms=()))


def _expand_to_z(network: Network) -> Polynomial:
    return convert_basis(expand(network).polynomial, Basis.Z)


def _list_z_terms(terms: Polynomial) -> list[ZTerm]:
    coefficients = terms.coefficients.to_floats().tolist()
    return [(frozenset(list_qubits(mask)), value) for mask, value in zip(terms.masks, coefficients, strict=True)]
