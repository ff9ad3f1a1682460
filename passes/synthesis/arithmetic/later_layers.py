"""The layers after the first, for one sample: compute their hidden bits, apply the loss, and uncompute."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .counter import Counter, Term
from .coverage import MAX_COUNTER_BITS, MAX_TABLE_BITS, make_lattice_error
from .gate_buffer import Diagonal, Fragment, GateBuffer, Parity, estimate_cx
from .sums import IntegerSum, LaterSums, Monomial, compute_comparator_width
from .table_bit import TableBit
from .tables import OutputLoss, TableCache

type _HiddenLayers = tuple[GateBuffer, GateBuffer, dict[int, int], int]  # compute, uncompute, wires, next ancilla


@dataclass(frozen=True)
class LaterLayersOptions:
    """Options that trade ancillas for CX."""

    products: bool  # compute each product of a weight bit and a hidden bit onto an ancilla
    uncompute_early: bool  # uncompute a unit's counter and products as soon as its bit is copied
    tables: bool = False  # use a unit's truth table, which needs no counter, whenever it is small enough


LATER_LAYERS_OPTIONS = (
    LaterLayersOptions(products=False, uncompute_early=True, tables=True),
    LaterLayersOptions(products=False, uncompute_early=True),
    LaterLayersOptions(products=True, uncompute_early=True),
    LaterLayersOptions(products=False, uncompute_early=False),
    LaterLayersOptions(products=True, uncompute_early=False),
)


@dataclass(frozen=True, eq=False)
class LaterLayers:
    """Fragments for a sample weight of 1, each with the index of the loss term whose weight scales it."""

    fragments: list[tuple[Fragment, int]]
    inputs: list[int]  # the first-layer units that it reads

    def apply_weights(self, weights: Sequence[float]) -> list[Fragment]:
        return [
            replace(fragment, coefficients=fragment.coefficients * weights[term])
            if isinstance(fragment, Diagonal)
            else fragment
            for fragment, term in self.fragments
        ]


class LaterLayersBuilder:
    """`wires` maps each first-layer unit to the wire of its bit. Ancillas from `next_ancilla` up are in 0."""

    def __init__(
        self, qubits: int, tables: TableCache, options: LaterLayersOptions, wires: Mapping[int, int], next_ancilla: int
    ) -> None:
        self._qubits = qubits
        self._tables = tables
        self._options = options
        self._first_wires = wires
        self._next_ancilla = next_ancilla
        self._hidden_cache: dict[tuple[LaterSums, frozenset[int]], _HiddenLayers] = {}

    def build(self, sums: LaterSums, losses: Sequence[OutputLoss]) -> LaterLayers:
        outputs = [(k, loss, sums.outputs[loss.term.outputs[0][1]]) for k, loss in enumerate(losses)]
        outputs = [(k, loss, total) for k, loss, total in outputs if self._is_loss_variable(loss, total)]
        needed = {bit for _, _, total in outputs for bit in total.bits}
        for bit, total in reversed(sums.hidden.items()):
            if bit in needed:
                needed.update(total.bits)
        key = sums, frozenset(needed)
        if key not in self._hidden_cache:
            self._hidden_cache[key] = self._compute_hidden_bits(sums, needed)
        compute, uncompute, wires, next_ancilla = self._hidden_cache[key]
        fragments: list[tuple[Fragment, int]] = []
        for k, loss, total in outputs:
            position = len(sums.network.layers) - 1, loss.term.outputs[0][1]
            output = self._apply_output_loss(loss, _relabel_bits(total, wires), next_ancilla, position)
            fragments += [(fragment, k) for fragment in output]
        inputs = [index for bit, (layer, index) in sums.positions.items() if not layer and bit in needed]
        return LaterLayers([(compute, 0), *fragments, (uncompute, 0)], inputs)

    def _is_loss_variable(self, loss: OutputLoss, total: IntegerSum) -> bool:
        span = total.high - total.low
        if span.bit_length() > MAX_COUNTER_BITS:
            return True
        counter_loss = self._tables.get_counter_loss(
            loss, total.base + total.unit * total.low, total.unit, span, span.bit_length()
        )
        return bool(counter_loss.slope or counter_loss.terms)

    def _compute_hidden_bits(self, sums: LaterSums, needed: set[int]) -> _HiddenLayers:
        buffer, next_ancilla = GateBuffer(), self._next_ancilla
        wires = {bit: self._first_wires[unit] for bit, (layer, unit) in sums.positions.items() if not layer}
        for bit, total in sums.hidden.items():
            if bit in needed:
                wires[bit], next_ancilla = self._compute_hidden_bit(
                    buffer, _relabel_bits(total, wires), next_ancilla, sums.positions[bit]
                )
        return buffer, buffer.invert(), wires, next_ancilla

    def _compute_hidden_bit(
        self, buffer: GateBuffer, total: IntegerSum, next_ancilla: int, position: tuple[int, int]
    ) -> tuple[int, int]:
        """Append the gates to `buffer`. Return the wire that holds the bit, and the next unused ancilla."""
        uncompute_early, result = self._options.uncompute_early, next_ancilla
        products, total, next_ancilla = self._compute_products(total, next_ancilla + uncompute_early)
        candidates: list[tuple[GateBuffer, int, int]] = []
        width = int(compute_comparator_width(total.low, total.high, total.cutoff)[0])
        if width <= MAX_COUNTER_BITS:
            counter = Counter(next_ancilla, width, is_comparator=True)
            load = counter.load(_to_parity_terms(total.terms), 2 ** (width - 1) - total.cutoff)
            if uncompute_early:
                uncompute = load.invert()
                load.append_cx([counter.top], result)
                load.ancillas.add(result)
                load.extend(uncompute)
            candidates.append((load, counter.top, next_ancilla + width))
        if self._should_try_table(total, [candidate[0].cx for candidate in candidates]):
            table = GateBuffer()
            TableBit(result if uncompute_early else next_ancilla, total.bits).update(
                table, self._tables.get_step_terms(total.terms, total.cutoff)
            )
            candidates = [(table, next_ancilla, next_ancilla + 1), *([] if self._options.tables else candidates)]
        if not candidates:
            raise make_lattice_error(*position, width)
        best, wire, next_ancilla = min(candidates, key=lambda candidate: candidate[0].cx)
        buffer.extend(products)
        buffer.extend(best)
        if uncompute_early:
            buffer.extend(products.invert())
        return (result, result + 1) if uncompute_early else (wire, next_ancilla)

    def _apply_output_loss(
        self, loss: OutputLoss, total: IntegerSum, next_ancilla: int, position: tuple[int, int]
    ) -> list[Fragment]:
        products, total, next_ancilla = self._compute_products(total, next_ancilla)
        span = total.high - total.low
        widths = range(span.bit_length(), min(span.bit_length() + 1, MAX_COUNTER_BITS) + 1)
        counters = [Counter(next_ancilla, width, is_comparator) for width in widths for is_comparator in (False, True)]
        candidates = [self._apply_loss_on_counter(loss, total, counter) for counter in counters]
        if self._should_try_table(total, list(map(estimate_cx, candidates))):
            terms = self._tables.get_loss_terms(loss, total)
            candidates.insert(0, terms.to_fragments(total.bits, bisect_left(total.bits, self._qubits)))
        if not candidates:
            raise make_lattice_error(*position, span.bit_length())
        best = candidates[0] if self._options.tables else min(candidates, key=estimate_cx)
        return [products, *best, products.invert()]

    def _apply_loss_on_counter(self, loss: OutputLoss, total: IntegerSum, counter: Counter) -> list[Fragment]:
        base, span = total.base + total.unit * total.low, total.high - total.low
        counter_loss = self._tables.get_counter_loss(loss, base, total.unit, span, counter.width)
        terms = _to_parity_terms(total.terms)
        if not counter_loss.terms:
            return [_make_parity_term(parity, -counter_loss.slope * coefficient / 2) for parity, coefficient in terms]
        load = counter.load(terms, counter_loss.offset - total.low)
        return [load, counter_loss.fold_slope(counter.width).to_diagonal(counter), load.invert()]

    def _should_try_table(self, total: IntegerSum, counter_costs: list[int]) -> bool:
        bits = len(total.bits)
        # A symmetric table has far fewer terms than values, so it can win with more values than the counters have CX.
        return bits <= MAX_TABLE_BITS and (self._options.tables or 2**bits <= 8 * min(counter_costs, default=2**bits))

    def _compute_products(self, total: IntegerSum, next_ancilla: int) -> tuple[GateBuffer, IntegerSum, int]:
        buffer, terms = GateBuffer(), {}
        # A sum too wide for a counter needs its table, and products would only add to that table's bits.
        use_products = self._options.products and (total.high - total.low).bit_length() < MAX_COUNTER_BITS
        for monomial, coefficient in total.terms.items():
            if len(monomial) > 1 and use_products:
                TableBit(next_ancilla, sorted(monomial)).update(buffer, self._tables.get_step_terms({monomial: 1}, 1))
                monomial, next_ancilla = frozenset([next_ancilla]), next_ancilla + 1
            terms[monomial] = coefficient
        return buffer, replace(total, terms=terms), next_ancilla


def _relabel_bits(total: IntegerSum, wires: Mapping[int, int]) -> IntegerSum:
    """Return `total` with each hidden bit's index replaced by its entry in `wires`."""
    terms = {frozenset(wires.get(bit, bit) for bit in monomial): c for monomial, c in total.terms.items()}
    return replace(total, terms=terms)


def _make_parity_term(parity: Parity, coefficient: float) -> Diagonal:
    return Diagonal(tuple(sorted(parity)), (2 ** len(parity) - 1,), np.array([coefficient]))


def _to_parity_terms(terms: Mapping[Monomial, int]) -> list[Term]:
    """Rewrite `terms` by t·h = (t + h − t ⊕ h)/2, ordered so that consecutive parities differ in one wire."""
    parities: defaultdict[Parity, float] = defaultdict(float)
    for monomial, coefficient in sorted(terms.items(), key=lambda term: -len(term[0])):
        if len(monomial) == 1:
            parities[monomial] += coefficient
        else:
            weight, hidden = sorted(monomial)
            for wires, sign in (([hidden], 1), (monomial, -1), ([weight], 1)):
                parities[frozenset(wires)] += sign * coefficient / 2
    return [term for term in parities.items() if term[1]]
