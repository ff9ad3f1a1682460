"""The candidates of a compile, each on a coupling map, so that the selection compares their routed costs."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...analysis.candidate import Candidate
from ...analysis.count import LOWER
from ...errors import TooLarge
from ...ir.circuit import Gates
from ...ir.coupling import MAX_DEVICE_QUBITS
from ...options import CompileOptions
from ..arithmetic.strategy import ThresholdArithmetic
from ..registry import STRATEGIES
from ..strategy import ARITHMETIC, EXPANSION, SynthesisInput, plan_candidate
from .counter_line import build_line_layer, estimate_line_cx
from .layer import RoutedCandidate, RoutedLayer
from .router import Router

MAX_ROUTED_CX = 2**21  # of the all-to-all layer


def route_candidate(candidate: Candidate, source: SynthesisInput, encoder: Gates) -> Candidate:
    """Return `candidate` of `source` on the map of `source.options`.

    `encoder` converts binary bits to the basis of the mixer, in which `source.terms` and the routed layer are.
    Nothing is routed until the layer is read. A layer that cannot fit is returned as a candidate with an `error`.
    """
    fixed_map = source.options.coupling and source.options.coupling.fixed_map
    if fixed_map and candidate.qubits <= len(fixed_map.neighbors) < candidate.wire_count:
        # The strategy may have a plan with fewer ancillas.
        options = replace(source.options, max_ancillas=len(fixed_map.neighbors) - candidate.qubits)
        source = replace(source, options=options)
        candidate = plan_candidate(next(s for s in STRATEGIES if s.name == candidate.name), source)
    if candidate.estimate.cx is None:
        return candidate
    try:
        router = create_router(source.options, candidate.estimate.cx, candidate.wire_count)
    except TooLarge as error:
        return Candidate.from_error(candidate.name, error)
    estimate = replace(candidate.estimate, kind=LOWER, count_t_gates=None)
    route = partial(_route_layer, candidate, source, encoder, router)
    return RoutedCandidate(estimate, candidate.qubits, candidate.synthesize, coupling=router.coupling, route=route)


def create_router(options: CompileOptions, cx: int, wire_count: int) -> Router:
    """Return the router of `options` for a layer of `cx` gates on `wire_count` wires, or raise TooLarge."""
    if cx > MAX_ROUTED_CX or wire_count > MAX_DEVICE_QUBITS:
        message = f"the layer has {cx:,} CX on {wire_count:,} qubits; routing is limited to"
        raise TooLarge(f"{message} {MAX_ROUTED_CX:,} CX and {MAX_DEVICE_QUBITS:,} qubits", "use a smaller network")
    assert options.coupling
    router = Router(options.coupling, wire_count, options.metric.parity_objective, options.effort)
    _ = router.physical_map
    return router


def _route_layer(candidate: Candidate, source: SynthesisInput, encoder: Gates, router: Router) -> RoutedLayer:
    if candidate.name == EXPANSION:
        assert source.terms is not None
        return router.route_terms(source.terms, encoder)
    # An estimate's ancillas may differ from those of the built layer.
    router = replace(router, wire_count=candidate.layer.wires)
    layer = router.route_gates(Gates.join([encoder.invert(), candidate.layer, encoder]))
    if candidate.name != ARITHMETIC or len(source.network.layers) > 1:
        return layer
    strategy = ThresholdArithmetic(source)
    sequences = list(strategy.plan.iter_counter_sequences())
    if not sequences or (router.objective == "cx" and estimate_line_cx(sequences, candidate.qubits) > layer.gates.cx):
        return layer
    gates, line = build_line_layer(sequences, candidate.qubits)
    max_ancillas = source.options.max_ancillas
    with suppress(TooLarge):
        if max_ancillas is None or gates.ancillas <= max_ancillas:
            gates = Gates.join([encoder.invert(), gates, strategy.penalty, encoder])
            if on_line := replace(router, wire_count=gates.wires).route_line(gates, line):
                return router.select_cheapest([layer, on_line])
    return layer
