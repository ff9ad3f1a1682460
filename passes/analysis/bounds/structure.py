"""Bounds: the maximum size of the expansion, from the network's structure alone.

Input:     Network.
Output:    Bounds.
Invariant: no bound is below the true count, whatever the data's values. No term is listed.

`powers` has the counting, and `closed_form` the same bound as a formula in the network's sizes.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

import numpy as np

from ...algebra.basis import Basis
from ...algebra.formula import Formula
from ...ir.network import LossTerm, Network, Parameter
from .powers import Powers, bound_affine, bound_dense, bound_formula, bound_repeated_sum

# Higher powers are bounded by 2^qubits. Counts of that length in a wide network are slow, so it gets fewer orders.
_MAX_ORDER = 128
_MAX_ORDER_IF_LONG = 2
_WIDE = 300


@dataclass(frozen=True)
class Bounds:
    t_terms: int
    z_terms: int
    degree: int

    @property
    def ladder_cx(self) -> int:
        return 2 * max(self.degree - 1, 0) * self.z_terms


@dataclass(frozen=True, eq=False)
class _Value:
    powers: Powers
    support: int  # the mask of the qubits that it reads


def compute_bounds(network: Network) -> Bounds:
    """Return upper bounds on the term counts and the degree of the loss of `network`."""
    (t_terms, _), (z_terms, degree) = (_TermBounder(network, basis).bound_loss() for basis in (Basis.T, Basis.Z))
    reachable, max_width = _bound_by_zero_inputs(network)
    degree = min(degree, max_width)
    penalized_bits = [len(parameter.qubits) for parameter in network.parameters] if network.penalty else []
    penalty_terms = sum(2**bits - 1 for bits in penalized_bits)
    t_terms, z_terms = (min(min(n, reachable) + penalty_terms, 2**network.qubits - 1) for n in (t_terms, z_terms))
    return Bounds(t_terms, z_terms, max([degree, *penalized_bits]))


def is_centered(parameter: Parameter) -> bool:
    """Return whether `parameter` has no constant in Z. Uses integers, since it is called for every link."""
    (offset, offset_scale), (step, step_scale) = (
        parameter.offset.as_integer_ratio(),
        parameter.step.as_integer_ratio(),
    )
    return 2 * offset * step_scale + step * offset_scale * (2 ** len(parameter.qubits) - 1) == 0


def _bound_by_zero_inputs(network: Network) -> tuple[int, int]:
    """Bound the term count and degree, given that a sample does not read the weights on its zero inputs."""
    readers: dict[str, set[int]] = {}
    for unit in network.layers[0]:
        for source, weight in zip(unit.sources, unit.weights, strict=True):
            readers.setdefault(weight.name, set()).add(source)
    later = {weight.name for layer in network.layers[1:] for unit in layer for weight in unit.weights}
    own_qubits = np.zeros(network.samples.inputs.shape[1], np.int64)
    for parameter in network.parameters:
        if len(readers.get(parameter.name, ())) == 1 and parameter.name not in later:
            own_qubits[min(readers[parameter.name])] += len(parameter.qubits)
    zeros = network.samples.inputs.counts == 0
    patterns = {row.tobytes(): row for row in zeros[zeros.any(axis=1)]} if zeros.any(axis=1).all() else {}
    widths = Counter(network.qubits - int(own_qubits[row].sum()) for row in patterns.values()) or {network.qubits: 1}
    return sum(multiplicity * (2**width - 1) for width, multiplicity in widths.items()), max(widths)


def _select_orders(network: Network) -> list[int]:
    """Return the highest power to count for the units of each layer, with the inputs first."""
    orders = [max((term.degree or 1 for term in network.terms), default=1)]
    is_dense = False
    for layer in reversed(network.layers):
        degrees = [formula.compute_degree({"z"}) for formula in {unit.activation for unit in layer}]
        orders.insert(0, orders[0] * max(degree or 1 for degree in degrees))
        is_dense |= None in degrees
    is_long = network.qubits > _WIDE and (is_dense or orders[0] > _MAX_ORDER)
    return [min(order, _MAX_ORDER_IF_LONG if is_long else _MAX_ORDER) for order in orders]


class _TermBounder:
    """Bounds each unit, and each entire layer: any linear combination of its units.

    A sum over units counts twice what they share, and the layer's bound is weak where they share little,
    so each pre-activation takes the minimum of the two.
    """

    def __init__(self, network: Network, basis: Basis) -> None:
        self.network = network
        self.basis = basis
        # Most units of a layer have equal bounds.
        self._multiply, self._add, self._minimum = cache(Powers.__mul__), cache(Powers.__add__), cache(Powers.__and__)
        self._cached_sum = cache(self._sum)
        self._compose = cache(lambda formula, *rest: bound_formula(formula, {"z"}, *rest))
        orders = _select_orders(network)
        self.layer_bound = _Value(bound_affine(0, False, orders[0]), 0)
        self.units = [self.layer_bound] * network.samples.inputs.shape[1]
        for depth in range(len(network.layers)):
            self._advance(depth, orders[depth], orders[depth + 1])

    def bound_loss(self) -> tuple[int, int]:
        """Return the term count of the loss without its constant or penalty, and its degree."""
        parts = [
            self._bound_term(term, [self.units[index] for _, index in term.outputs]) for term in self.network.terms
        ]
        count, degree = (sum(part.up_to[1] - 1 for part in parts), max((part.degrees[1] for part in parts), default=0))
        layer_counts = self.layer_bound.powers.up_to
        orders = [len(layer_counts) if term.degree is None else term.degree for term in self.network.terms]
        if (order := max(orders, default=0)) < len(layer_counts):
            count = min(count, layer_counts[order] - 1)
        return count, degree

    def _bound_term(self, term: LossTerm, outputs: list[_Value]) -> Powers:
        inner = (
            self._sum(tuple(Counter(output.powers for output in outputs).items()), 1) if outputs else bound_dense(0, 1)
        )
        qubits = _merge_masks(output.support for output in outputs).bit_count()
        return bound_formula(term.formula, {name for name, _ in term.outputs}, inner, qubits, 1)

    def _advance(self, depth: int, inner_order: int, order: int) -> None:
        layer, previous = self.network.layers[depth], self.units
        get_support = cache(lambda sources: _merge_masks(previous[source].support for source in sources))
        units = []
        for unit in layer:
            support = get_support(unit.sources) | _build_mask([*unit.weights, unit.bias])
            z = self._bound_through_layer(unit.weights, [unit.bias], inner_order)
            if depth:
                links = Counter(
                    zip(map(self._classify, unit.weights), (previous[s] for s in unit.sources), strict=True)
                )
                parts: Counter[Powers] = Counter()
                for (kind, source), multiplicity in links.items():
                    parts[self._multiply(bound_affine(*kind, inner_order), source.powers)] += multiplicity
                linked = self._cached_sum(tuple(parts.items()), inner_order)
                z = self._minimum(z, self._add(linked, self._bound_affine([unit.bias], inner_order)))
            units.append(_Value(self._compose(unit.activation, z, support.bit_count(), order), support))
        support = _merge_masks(unit.support for unit in units)
        layer_bound = self._cached_sum(tuple(Counter(unit.powers for unit in units).items()), order)
        activations: set[Formula] = {unit.activation for unit in layer}
        if len(activations) == 1:
            weights = [weight for unit in layer for weight in unit.weights]
            z = self._bound_through_layer(weights, [unit.bias for unit in layer], inner_order)
            layer_bound &= self._compose(layer[0].activation, z, support.bit_count(), order)
        self.units, self.layer_bound = units, _Value(layer_bound & bound_dense(support.bit_count(), order), support)

    def _bound_through_layer(self, weights: Iterable[Parameter], biases: list[Parameter], order: int) -> Powers:
        return self._add(
            self._multiply(self._bound_affine(weights, order), self.layer_bound.powers),
            self._bound_affine(biases, order),
        )

    def _bound_affine(self, parameters: Iterable[Parameter], order: int) -> Powers:
        """Bound any linear combination of `parameters`."""
        kinds = [self._classify(parameter) for parameter in {p.name: p for p in parameters}.values()]
        return bound_affine(sum(bits for bits, _ in kinds), all(is_symmetric for _, is_symmetric in kinds), order)

    def _classify(self, parameter: Parameter) -> tuple[int, bool]:
        # T² = T keeps no parity, so in T only a fixed 0 is odd.
        bits = len(parameter.qubits)
        return bits, (self.basis is Basis.Z or not bits) and is_centered(parameter)

    @staticmethod
    def _sum(parts: tuple[tuple[Powers, int], ...], order: int) -> Powers:
        """Bound a sum of (powers, multiplicity) `parts`. An empty sum is 0 up to `order`."""
        sums = [bound_repeated_sum(part, multiplicity) for part, multiplicity in parts]
        return reduce(Powers.__add__, sums) if sums else bound_affine(0, True, order)


def _build_mask(parameters: Iterable[Parameter]) -> int:
    return _merge_masks((1 << p.qubits.stop) - (1 << p.qubits.start) for p in parameters if p.qubits)


def _merge_masks(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
