"""The whole compile, in order. Each stage is a typed result, computed on first use and then kept.

encoded network → fit ┬→ expand → reduce → Pauli terms → truncate → parity network ┬→ select → Trotter steps
                      └→ arithmetic on ancillas ───────────────────────────────────┘                ↑
                                                                                                 schedule
`codegen` then writes the circuit as text. Passes take values and return values; none calls back into this module.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from .analysis.candidate import Candidate
from .errors import TooLarge
from .evaluation.loss_table import HOST, LossTable, TableDevice, build_loss_table, tabulate_terms
from .expansion.expand import FULL_TABLE_BUDGET, SMALL_TABLE_BUDGET, expand
from .expansion.expanded_loss import ExpandedLoss
from .expansion.moments import TooManyTerms
from .expansion.truncate import truncate
from .frontend.fit import FittedNetwork, fit_activations
from .ir.circuit import Circuit
from .ir.network import Network
from .ir.polynomial import Polynomial
from .ir.schedule import Anneal, Schedule
from .options import CompileOptions
from .synthesis.routing.circuit import map_circuit
from .synthesis.routing.layer import RoutedCandidate
from .synthesis.strategy import EXPANSION, Selection, SynthesisInput, plan_candidate, select_synthesis_strategy
from .trotter.calibration import Calibration, calibrate
from .trotter.flip_scale import compute_flip_scale, sample_flip_scale
from .trotter.mixer import build_gray_encoder, convert_terms_to_gray, list_gray_groups
from .trotter.schedule import build_schedule
from .trotter.steps import build_trotter_circuit

_MAX_UNSAMPLED_QUBITS = 13  # Up to here, a table of all assignments is faster than a sample of them.
_MIN_SLOW_EXPANSION_CX = 50_000  # An expansion past the small table budget hardly ever has fewer terms.


@dataclass(frozen=True, eq=False)
class LossPipeline:
    """The stages that depend on the network alone, which every compile of one problem shares."""

    network: Network
    fit_degrees: tuple[int | None, ...] = ()  # of the polynomial that replaces each layer's activation
    known_terms: Polynomial | None = None  # the expansion, where the problem was given as one

    @cached_property
    def fitted(self) -> FittedNetwork | None:
        """1. Fit: replace activations by polynomials, where the layers ask for it."""
        return fit_activations(self.network, self.fit_degrees) if any(self.fit_degrees) else None

    @property
    def compiled_network(self) -> Network:
        """The network whose loss the circuit applies. Results are always scored on `network`."""
        return self.fitted.network if self.fitted else self.network

    @cached_property
    def expansion_attempt(self) -> ExpandedLoss | TooLarge:
        """2. Expand, reduce and convert to Pauli terms; an error if that needs over about a second."""
        if self.known_terms is not None:
            return ExpandedLoss(self.known_terms)
        try:
            return ExpandedLoss(expand(self.compiled_network, budget=SMALL_TABLE_BUDGET).polynomial)
        except TooLarge as error:
            return error.with_traceback(None)

    @property
    def budgeted_expansion(self) -> ExpandedLoss | None:
        return None if isinstance(self.expansion_attempt, TooLarge) else self.expansion_attempt

    @cached_property
    def expansion(self) -> ExpandedLoss:
        """The same stage under the full budget. Raises TooLarge past the limits."""
        return self.budgeted_expansion or ExpandedLoss(
            expand(self.compiled_network, budget=FULL_TABLE_BUDGET).polynomial
        )

    @cached_property
    def flip_scale(self) -> float:
        """δ, the energy scale of one bit flip. Every strategy and back end therefore uses the same angles."""
        if self.budgeted_expansion or self.network.qubits <= _MAX_UNSAMPLED_QUBITS:
            with suppress(TooLarge):
                return compute_flip_scale(self.expansion.z)
        return sample_flip_scale(self.compiled_network)

    @cached_property
    def gray_calibration(self) -> Calibration:
        """The energy scales of the default schedule, from seeded classical descents."""
        return self._calibrate(list_gray_groups(self.network))

    @cached_property
    def binary_calibration(self) -> Calibration:
        return self._calibrate(())

    def _calibrate(self, gray_groups: tuple[range, ...]) -> Calibration:
        # Only a polynomial expands without a table of the loss.
        network = self.compiled_network
        expansion = None if any(formula.functions for formula in network.formulas) else self.budgeted_expansion
        return calibrate(network, gray_groups, expansion.z if expansion else None)

    def resolve_anneal(self, anneal: Anneal, within_step: float = 0.5) -> Schedule:
        """Return the angles of `anneal`, with each step read at the fraction `within_step` of it."""
        scales: Calibration | float = self.flip_scale if anneal.needs_flip_scale else 1.0
        if anneal.is_calibrated:
            scales = self.gray_calibration if anneal.is_gray else self.binary_calibration
        return build_schedule(anneal, self.network, scales, within_step)

    @cached_property
    def loss_table(self) -> LossTable:
        """The loss of `network` at every assignment, for simulation and scoring. No stage of the circuit reads it."""
        return self.tabulate_loss(HOST)

    def tabulate_loss(self, device: TableDevice) -> LossTable:
        """Build `loss_table` on `device`."""
        # A step function's Z terms come from a table themselves, so they save nothing.
        expansion = None if self.network.has_jumps or self.fitted else self.budgeted_expansion
        return build_loss_table(self.network, expansion.z if expansion else None, device)


@dataclass(frozen=True, eq=False)
class CircuitPipeline:
    """The stages that also depend on the anneal and the options."""

    loss: LossPipeline
    anneal: Anneal
    options: CompileOptions
    always_expand: bool = False  # whether to plan the expansion even where it is slow and unlikely to win

    @cached_property
    def truncation(self) -> tuple[Polynomial, float]:
        """3. Truncate: the Z terms that the tolerance keeps, and a bound on the change in the loss."""
        return truncate(self.loss.expansion.z, self.options.tolerance)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """4. Plan a cost layer by every strategy. A slow expansion runs only if no other strategy is cheap."""
        from .synthesis.registry import STRATEGIES, TOFFOLI_STRATEGIES  # deferred: loads every planner

        network, metric = self.loss.compiled_network, self.options.metric
        strategies = STRATEGIES + TOFFOLI_STRATEGIES if metric.allows_toffoli else STRATEGIES
        source = SynthesisInput(network, self.options, self.truncation[0] if self.loss.budgeted_expansion else None)
        planned = {strategy: plan_candidate(strategy, source) for strategy in strategies if not strategy.needs_terms}
        costs = [metric.bound_cost(candidate) for candidate in planned.values() if candidate.error is None]
        remaining = [strategy for strategy in strategies if strategy.needs_terms]
        try:
            if costs and source.terms is None and not self.always_expand:
                attempt = self.loss.expansion_attempt
                if isinstance(attempt, TooManyTerms):
                    if min(costs) < attempt.estimate // 2 and not self.options.tolerance:
                        raise attempt
                elif min(costs) < _MIN_SLOW_EXPANSION_CX:
                    raise TooLarge("its table is too large to be worth building")
            source = SynthesisInput(network, self.options, self.truncation[0])
            planned |= {strategy: plan_candidate(strategy, source) for strategy in remaining}
        except TooLarge as error:
            planned |= {strategy: Candidate.from_error(strategy.name, error) for strategy in remaining}
        return [planned[strategy] for strategy in strategies]

    @cached_property
    def routed_candidates(self) -> list[Candidate]:
        """4b. Route: the same candidates on the coupling map, each searched when its layer is first read."""
        from .synthesis.routing.strategy import route_candidate  # deferred: loads numba

        is_expanded = any(c.name == EXPANSION and not c.error for c in self.candidates)
        terms = convert_terms_to_gray(self.truncation[0], self._gray_groups) if is_expanded else None
        source = SynthesisInput(self.loss.compiled_network, self.options, terms)
        encoder = build_gray_encoder(self._gray_groups, self.loss.network.qubits)
        return [route_candidate(candidate, source, encoder) for candidate in self.candidates]

    @property
    def _gray_groups(self) -> tuple[range, ...]:
        return list_gray_groups(self.loss.network) if self.anneal.is_gray else ()

    @cached_property
    def selection(self) -> Selection:
        """5. Select the cheapest candidate under the metric. Its `layer` is synthesised on first use."""
        candidates = self.routed_candidates if self.options.coupling else self.candidates
        return select_synthesis_strategy(candidates, self.options.metric)

    @cached_property
    def schedule(self) -> Schedule:
        """6. Schedule: the angles of each step."""
        return self.loss.resolve_anneal(self.anneal)

    @cached_property
    def circuit(self) -> Circuit:
        """7. Trotter steps: alternate the cost layer with the mixer."""
        if isinstance(chosen := self.selection.chosen, RoutedCandidate):
            # The wires hold Gray bits throughout, so the mixers have no CX.
            layer = replace(chosen.layer, qubits=chosen.qubits)
            logical = build_trotter_circuit(layer, replace(self.schedule, gray_groups=()))
            encoder = build_gray_encoder(self._gray_groups, chosen.qubits)
            return map_circuit(logical, chosen.routed_layer, encoder, chosen.coupling)
        terms = self.truncation[0] if self.selection.name == EXPANSION else None
        return build_trotter_circuit(self.selection.layer, self.schedule, terms, self.options.metric.parity_objective)

    @property
    def error_bound(self) -> float:
        """The largest change that truncation makes in the loss that the cost layer applies."""
        return self.truncation[1] if self.options.tolerance and self.selection.name == EXPANSION else 0.0

    @cached_property
    def applied_loss_table(self) -> LossTable:
        """The loss that the cost layer applies, which a fit or truncation makes differ from `loss.loss_table`."""
        return self.tabulate_approximate_loss(HOST) or self.loss.loss_table

    def tabulate_approximate_loss(self, device: TableDevice) -> LossTable | None:
        """Build `applied_loss_table` on `device`, or return None if it is the true loss."""
        network = self.loss.compiled_network
        if self.error_bound:
            return LossTable(network, tabulate_terms(self.truncation[0], device), device)
        if self.loss.fitted is None:
            return None
        expansion = self.loss.budgeted_expansion
        return build_loss_table(network, expansion.z if expansion else None, device)
