"""Synthesis on a coupling map: run each method that suits the input's size, and keep the cheapest layer.

Input:     Z terms, or an all-to-all block of CX and one-qubit gates.
Output:    RoutedLayer; the same unitary up to a permutation of the qubits, with every CX on an edge of the map.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from ...algebra.masks import find_support, unpack
from ...errors import TooLarge
from ...ir.circuit import Gates
from ...ir.coupling import CouplingMap, CouplingSpec, Edge
from ...ir.layout import Layout
from ...ir.polynomial import Polynomial
from ...progress import track
from ..parity import Optimize, synthesize
from ..parity.steps import list_steps, to_gates
from .beam import MAX_WIRES, order_costs
from .embedding import find_long_path, iter_embeddings, minimize_errors
from .frame import Frame
from .layer import RoutedLayer
from .placement import list_regions, optimize_placement
from .sabre import iter_sabre_routes
from .search import search_network
from .swap_search import search_swaps
from .twine import list_twine_gates

MAX_SEARCHED_TERMS = 2**17
MAX_SEARCHED_WIRES = 128

_MAX_PATH_WIRES = 12
_MAX_SEARCHED_CX = 2**17  # for the search over swaps
_SWAP_BUDGET = 300_000  # CX gates × beam states, at effort 1; under a second
_SWAP_OVERHEAD = 8  # of one run outside the kernel, in beam states
_TRIAL_WIDTH = 12
_LOOKAHEAD_DECAYS = (0.8, 0.88, 0.7)


@dataclass(frozen=True)
class Router:
    """Routes layers of `wire_count` wires on `coupling`, minimising `objective`, with the work set by `effort`."""

    coupling: CouplingSpec
    wire_count: int
    objective: Optimize = "cx"
    effort: int = 1

    @cached_property
    def physical_map(self) -> CouplingMap:
        physical_map = self.coupling.build_map(self.wire_count)
        if (size := len(physical_map.neighbors)) < self.wire_count:
            message = f"the layer needs {self.wire_count:,} qubits, and the map connects {size:,}"
            raise TooLarge(message, "use a larger coupling map, or a smaller network")
        return physical_map

    @cached_property
    def device(self) -> CouplingMap:
        """The connected qubits of `physical_map`, numbered from 0."""
        return self.physical_map.extract_subgraph(list(self.physical_map.neighbors))

    def route_terms(self, terms: Polynomial, encoder: Gates | None = None) -> RoutedLayer:
        """Return the layer of the Z `terms`. `encoder` converts binary bits to the basis that they are in."""
        gates = synthesize(terms, optimize=self.objective)
        routes = self._route_with_sabre(gates)
        routed = self.select_cheapest([layer for layer, _ in routes])
        if routed.gates.cx == gates.cx:
            return self._place_on_device([routed])
        max_cx = 2 * routed.gates.cx
        found = [self._search_terms(terms, self.device, max_cx), self._build_twine(terms, encoder, max_cx)]
        is_small_on_target = self.coupling.error_rates and terms.qubits <= _MAX_PATH_WIRES
        if is_small_on_target and (path := find_long_path(self.device, terms.qubits)):
            # A line fits in many more positions than a compact region, so it may avoid the worse edges.
            on_line = self._search_terms(terms, CouplingMap.from_line(len(path)), max_cx)
            found.append(on_line and on_line.relabel(path, self.device.size))
        layers = [routed, *filter(None, found)]
        # The search over swaps saves about 20% of SABRE's cost, so it may be unable to win.
        if 10 * self.compute_cost(self.select_cheapest(layers))[0] > 8 * self.compute_cost(routed)[0]:
            layers.append(self._optimize_swaps(gates, routes))
            if terms.degree == 2 and self.objective == "cx":
                # The shallow network of a graph has more CX, but each is next to the rotation that it serves.
                shallow = synthesize(terms, optimize="depth")
                layers.append(self._optimize_swaps(shallow, self._route_with_sabre(shallow)))
        return self._place_on_device(layers)

    def route_gates(self, gates: Gates) -> RoutedLayer:
        """Return `gates` with swaps inserted."""
        return self._place_on_device([self._optimize_swaps(gates, self._route_with_sabre(gates))])

    def route_line(self, gates: Gates, line: Sequence[int]) -> RoutedLayer | None:
        """Route `gates` from a path of the map that holds the wires `line` in order; None if no path is found."""
        if (path := find_long_path(self.device, len(line))) is None:
            return None
        return self._place_on_device(
            [search_swaps(gates, self.device, np.take(path, np.argsort(line)).tolist(), 4, 0.5)[0]]
        )

    def compute_cost(self, layer: RoutedLayer) -> tuple[int, int]:
        return order_costs(self.objective, layer.gates.cx, layer.gates.resources.depth)

    def select_cheapest(self, layers: Sequence[RoutedLayer]) -> RoutedLayer:
        return min(layers, key=self.compute_cost)

    def _place_on_device(self, layers: Sequence[RoutedLayer]) -> RoutedLayer:
        """Return the best of `layers` on physical qubits. With error rates, "cx" minimises the expected errors."""
        physical_map, rates = self.physical_map, self.coupling.error_rates
        if rates is None or self.objective == "depth":
            layers = [self.select_cheapest(layers)]
        layers = [layer.relabel(list(physical_map.neighbors), physical_map.size) for layer in layers]
        if rates is None:
            return layers[0]
        return min((minimize_errors(layer, physical_map, rates) for layer in layers), key=itemgetter(1))[0]

    def _route_with_sabre(self, gates: Gates) -> list[tuple[RoutedLayer, list[int]]]:
        """Return layers, each with the final position of every wire."""
        pairs = gates.operands[gates.controls >= 0, -2:]
        if positions := next(iter_embeddings(pairs, gates.wires, self.device), None):
            relabeled = replace(gates.relabel(positions), qubits=self.device.size, ancillas=0)
            weights = tuple(positions[: gates.qubits])
            return [(RoutedLayer(relabeled, Layout(self.device.size, weights, weights), gates.ancillas), positions)]
        return list(iter_sabre_routes(gates, self.device, self.effort))

    def _search_terms(self, terms: Polynomial, device: CouplingMap, max_cx: int) -> RoutedLayer | None:
        variables = find_support(terms.masks[terms.degrees > 1], terms.qubits)
        if not 0 < len(variables) <= MAX_SEARCHED_WIRES or len(terms) > MAX_SEARCHED_TERMS or terms.degree > MAX_WIRES:
            return None
        # Variables that are only in single-qubit terms are numbered last, and placed outside the region.
        order = [*variables, *sorted(set(range(terms.qubits)) - set(variables))]
        parities = np.unique(unpack(terms.masks[terms.degrees > 1], terms.qubits)[:, variables], axis=0)
        if (network := search_network(parities, device, self.objective, self.effort, max_cx)) is None:
            return None
        placement = [*(order[variable] for variable in network.trial.placement), *order[len(variables) :]]
        layer = _build_parity_layer(terms, placement, network.frame.gates)
        assert layer
        region = network.trial.qubits
        others = np.argsort(device.distances[list(region)].min(axis=0), kind="stable")[len(region) :]
        return layer.relabel([*region, *others.tolist()], device.size)

    def _build_twine(self, terms: Polynomial, encoder: Gates | None, max_cx: int) -> RoutedLayer | None:
        """Return the twine on a path of the map, if there is one and the twine visits all `terms`."""
        size = terms.qubits
        if len(terms) > size * (size + 1) // 2 or size**2 > max_cx or not (path := find_long_path(self.device, size)):
            return None
        # The twine acts on binary bits, and reverses their order.
        encoding = [] if encoder is None else [(a, b) for a, b in encoder.operands[:, -2:].tolist()]
        gates = [*encoding[::-1], *list_twine_gates(size), *((size - 1 - a, size - 1 - b) for a, b in encoding)]
        layer = _build_parity_layer(terms, range(size), gates)
        return layer and layer.relabel(path, self.device.size)

    def _optimize_swaps(self, gates: Gates, routes: list[tuple[RoutedLayer, list[int]]]) -> RoutedLayer:
        """Return the best of `routes` and of searches that start from their layouts and from annealed ones.

        As in SABRE, routing the block backwards from a final layout gives a better initial one.
        """
        best = self.select_cheapest([layer for layer, _ in routes])
        if best.gates.cx == gates.cx or gates.cx > _MAX_SEARCHED_CX:
            return best
        overhead = _SWAP_OVERHEAD + self.device.size**2 // (50 * gates.cx)
        budget = (min(_SWAP_BUDGET, 50 * gates.cx**2) << self.effort - 1) // gates.cx  # in beam states
        budget = budget * 300 // (300 + self.device.size)
        inverse, results = gates.invert(), []
        starts = [positions for _, positions in sorted(routes, key=lambda route: self.compute_cost(route[0]))]
        for index in track(range(max(1, budget // (4 * (_TRIAL_WIDTH + overhead)))), "Searching for swaps"):
            should_anneal = index >= len(starts) and gates.wires <= MAX_SEARCHED_WIRES
            start = self._anneal_positions(gates, index) if should_anneal else starts[index % len(starts)]
            decay = _LOOKAHEAD_DECAYS[index % len(_LOOKAHEAD_DECAYS)]
            _, start = search_swaps(inverse, self.device, start, _TRIAL_WIDTH, decay)
            results.append((search_swaps(gates, self.device, start, _TRIAL_WIDTH, decay)[0], start, decay))
        results.sort(key=lambda result: self.compute_cost(result[0]))
        layers = [best, results[0][0]]
        for _, start, decay in results[:2] if budget > 8 * _TRIAL_WIDTH else ():
            layers.append(search_swaps(gates, self.device, start, min(budget // 4, 2048), decay)[0])
        return self.select_cheapest(layers)

    @cached_property
    def _regions(self) -> list[list[int]]:
        return list_regions(self.device, self.wire_count)

    def _anneal_positions(self, gates: Gates, seed: int) -> list[int]:
        affinities = np.zeros((gates.wires, gates.wires), np.int64)
        np.add.at(affinities, tuple(gates.operands[gates.controls >= 0, -2:].T), 1)
        region = self._regions[seed % len(self._regions)]
        placement = optimize_placement(self.device.extract_subgraph(region), affinities + affinities.T, seed, False)
        return np.take(region, np.argsort(placement)).tolist()


def _build_parity_layer(terms: Polynomial, placement: Sequence[int], gates: Sequence[Edge]) -> RoutedLayer | None:
    """Rotate `terms` along the CX `gates`, with qubit `placement[w]` starting on wire w. None if a term is missed."""
    frame = Frame.from_placement(placement)
    steps = frame.insert_rotations(gates, [int.from_bytes(mask.tobytes(), "little") for mask in terms.masks])
    if len(steps) < len(gates) + len(terms):
        return None
    initial, final = (tuple(np.argsort(wires).tolist()) for wires in (placement, frame.placement))
    layer = to_gates(list_steps(steps), terms.qubits, 2 * terms.coefficients.to_floats())
    return RoutedLayer(layer, Layout(terms.qubits, initial, final))
