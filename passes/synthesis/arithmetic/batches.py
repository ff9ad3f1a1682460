"""Batches of samples that share their first-layer counters and hidden bits, from loading to clearing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product, starmap, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .counter import Counter
from .coverage import MAX_COUNTER_BITS, MAX_TABLE_BITS, make_lattice_error
from .gate_buffer import Fragment, GateBuffer, WeightTermAccumulator, exceeds_rounding
from .hidden_bits import CopiedHiddenBit, CounterHiddenBit, HiddenBit, TableHiddenBit
from .later_layers import LATER_LAYERS_OPTIONS, LaterLayers, LaterLayersBuilder, LaterLayersOptions
from .running_counter import AffineSum, RunningCounter
from .sums import InputSums
from .tables import CounterLoss
from .tour import find_tour
from .unique_inputs import UniqueInputs

type Indices = NDArray[np.intp]
_MAX_PROBE_SAMPLES = 12
_MAX_PROBE_SIZE = 100_000  # connections or table values in all, so that a large network is probed on fewer samples


class SampleBatch(ABC):
    """A subset of the samples, and the layouts that can apply their loss. Ancillas start and end in 0."""

    def __init__(
        self,
        unique_inputs: UniqueInputs,
        samples: Indices,
        rows: NDArray[Any],
        ancilla_demands: NDArray[Any],
        size: int,
    ) -> None:
        """`samples` are ordered by their `rows`, and ranked by `ancilla_demands`. `size` is the work for one sample."""
        self.unique_inputs = unique_inputs
        self.network = unique_inputs.network
        self.samples = samples
        self._rows = rows
        self._ancilla_demands = ancilla_demands
        self._size = size

    @cached_property
    def order(self) -> list[int]:
        return self.samples[find_tour(self._rows[self.samples])].tolist()

    @cached_property
    def probe(self) -> list[int]:
        """The samples on which layouts are evaluated, including `widest_sample`."""
        count = (
            2 if self.unique_inputs.is_polynomial else min(_MAX_PROBE_SAMPLES, max(2, _MAX_PROBE_SIZE // self._size))
        )
        if len(self.samples) <= 2 * count:
            return self.order
        subset = np.union1d(self.samples[:: len(self.samples) // count], [self.widest_sample])
        return subset[find_tour(self._rows[subset])].tolist()

    @cached_property
    def widest_sample(self) -> int:
        return int(self.samples[np.argmax(self._ancilla_demands[self.samples])])

    @abstractmethod
    def list_layouts(self, max_ancillas: int | None) -> list[Any]:
        """Return the candidate layouts, including the one with the fewest ancillas even if over `max_ancillas`."""

    @abstractmethod
    def iter_fragments(self, layout: Any, order: Sequence[int]) -> Iterator[list[Fragment]]:
        """Yield the fragments of each sample in `order` under `layout`, then those that clear the ancillas."""


@dataclass(frozen=True)
class SingleLayerLayout:
    width: int
    is_comparator: bool
    chains: bool  # parity chains, which take one more ancilla


@dataclass(frozen=True, eq=False)
class CounterSequence:
    """The loss of a single-layer batch, independent of how the counter is built.

    For each of `steps`, a counter of `width` bits holds the AffineSum of the bits on `qubits`, and the loss is the
    factor times the CounterLoss's Z terms on its binary bits. `linear` adds one Z coefficient for each of `qubits`.
    """

    qubits: list[int]
    width: int
    steps: list[tuple[AffineSum, CounterLoss, float]]  # a CounterLoss without terms needs no counter
    linear: NDArray[np.float64]


class SingleLayerBatch(SampleBatch):
    """One unit of a single layer, on one counter."""

    def __init__(self, unique_inputs: UniqueInputs, samples: Indices, term: int, sums: InputSums, width: int) -> None:
        super().__init__(unique_inputs, samples, sums.coefficients, sums.highs - sums.lows, len(sums.qubits) + 2**width)
        self._term = term
        self._sums = sums
        self._width = width

    def list_layouts(self, max_ancillas: int | None) -> list[SingleLayerLayout]:
        # An extra bit lets a breakpoint fall on the top bit, where the loss has few Z terms.
        widths = range(self._width, min(self._width + (not self.unique_inputs.is_polynomial), MAX_COUNTER_BITS) + 1)
        layouts = starmap(SingleLayerLayout, product(widths, (False, True), (False, True)))
        return [layout for layout in layouts if layout.width > layout.is_comparator]

    def iter_fragments(self, layout: SingleLayerLayout, order: Sequence[int]) -> Iterator[list[Fragment]]:
        sums, counter = self._sums, Counter(self.network.qubits, layout.width, layout.is_comparator)
        running = RunningCounter(counter, sums.qubits, counter.top + 1 if layout.chains else None)
        sequence = self.describe_counter(layout.width, order)
        for (target, counter_loss, weight), following in zip_longest(sequence.steps, sequence.steps[1:]):
            if counter_loss.terms:
                buffer = GateBuffer()
                running.update(buffer, target, following[0] if following and following[1].terms else None)
                yield [buffer, counter_loss.to_diagonal(counter, weight, running.complemented)]
            else:
                yield []
        buffer = GateBuffer()
        running.clear(buffer)
        for bit in np.flatnonzero(sequence.linear).tolist():
            buffer.append_term(sums.qubits[bit], sequence.linear[bit])
        yield [buffer]

    def describe_counter(self, width: int, order: Sequence[int]) -> CounterSequence:
        """Return the sums and losses of the samples in `order`, on a counter of `width` bits."""
        steps = [self._describe_sample(sample, width) for sample in order]
        linear, magnitudes = np.zeros((2, len(self._sums.qubits)))
        for target, counter_loss, weight in steps:
            linear -= weight * counter_loss.slope / 2 * target.coefficients
            magnitudes += np.abs(weight * counter_loss.slope / 2 * target.coefficients)
        return CounterSequence(self._sums.qubits, width, steps, linear * exceeds_rounding(linear, magnitudes))

    def _describe_sample(self, sample: int, width: int) -> tuple[AffineSum, CounterLoss, float]:
        sums, (loss, weight) = self._sums, self.unique_inputs.get_loss(sample, self._term)
        low, divisor = int(sums.lows[sample]), int(sums.divisors[sample])
        base, span = (int(sums.constants[sample]) + divisor * low) * sums.unit, int(sums.highs[sample]) - low
        counter_loss = self.unique_inputs.tables.get_counter_loss(loss, base, divisor * sums.unit, span, width)
        return AffineSum(sums.get_coefficients(sample), counter_loss.offset - low), counter_loss, weight


@dataclass(frozen=True)
class MultiLayerLayout:
    tabled: frozenset[int]  # first-layer units that use their truth table
    dedicated: frozenset[int]  # units with a dedicated counter; the others share one
    options: LaterLayersOptions


class MultiLayerBatch(SampleBatch):
    """A network with hidden layers. First-layer bits are updated between samples; later layers are recomputed."""

    def __init__(self, unique_inputs: UniqueInputs, samples: Indices, widths: NDArray[np.int64]) -> None:
        size = sum(1 + len(unit.sources) for layer in unique_inputs.network.layers for unit in layer)
        super().__init__(unique_inputs, samples, unique_inputs.inputs.counts, np.count_nonzero(widths, axis=1), size)
        self._widths: dict[int, int] = {}
        self._fan_ins: dict[int, int] = {}
        for unit, sums in enumerate(unique_inputs.first_layer):
            switching = samples[sums.states[samples] == 2]
            if len(switching):
                self._widths[unit] = width = int(widths[samples, unit].max())
                self._fan_ins[unit] = int(np.count_nonzero(sums.coefficients[switching], axis=1).max())
                if width > MAX_COUNTER_BITS and self._fan_ins[unit] > MAX_TABLE_BITS:
                    raise make_lattice_error(0, unit, width)
        self._later_layers_cache: dict[MultiLayerLayout, tuple[LaterLayersBuilder, dict[Any, LaterLayers]]] = {}

    def list_layouts(self, max_ancillas: int | None) -> list[MultiLayerLayout]:
        widths, fan_ins = self._widths, self._fan_ins
        forced = frozenset(unit for unit in widths if widths[unit] > MAX_COUNTER_BITS)
        possible = frozenset(unit for unit in widths if fan_ins[unit] <= MAX_TABLE_BITS)
        likely = frozenset(unit for unit in possible if 2 ** fan_ins[unit] <= 4 * fan_ins[unit] * widths[unit])
        choices = dict.fromkeys([forced, forced | likely, *([] if max_ancillas is None else [possible])])
        option_sets = LATER_LAYERS_OPTIONS if len(self.network.layers) > 2 else LATER_LAYERS_OPTIONS[:3]
        layouts = []
        for options in option_sets[max_ancillas is None :]:
            later_layers = self._get_later_layers(MultiLayerLayout(possible, frozenset(), options), self.widest_sample)
            scratch = len(set().union(*(fragment.ancillas for fragment, _ in later_layers.fragments)))
            for tabled in choices:
                dedicated = sorted(set(widths) - tabled, key=lambda unit: (widths[unit], unit))
                shared: list[int] = []
                while dedicated and max_ancillas is not None:
                    persistent_count = len(widths) + sum(widths[unit] - 1 for unit in dedicated)
                    if persistent_count + max([scratch, *(widths[unit] for unit in shared)]) <= max_ancillas:
                        break
                    shared.append(dedicated.pop())
                layouts.append(MultiLayerLayout(tabled, frozenset(dedicated), options))
        return layouts

    def iter_fragments(self, layout: MultiLayerLayout, order: Sequence[int]) -> Iterator[list[Fragment]]:
        wires, next_ancilla = self._assign_wires(layout)
        bits: dict[int, HiddenBit] = {}
        for unit, wire in wires.items():
            sums, width = self.unique_inputs.first_layer[unit], self._widths[unit]
            if unit in layout.tabled:
                bits[unit] = TableHiddenBit(sums, wire, self.unique_inputs.tables)
            elif unit in layout.dedicated:
                bits[unit] = CounterHiddenBit(sums, Counter(wire - width + 1, width, is_comparator=True))
            else:
                bits[unit] = CopiedHiddenBit(sums, Counter(next_ancilla, width, is_comparator=True), wire)
        terms, weight_terms = range(len(self.network.terms)), WeightTermAccumulator(self.network.qubits)
        for sample in order:
            later_layers, buffer = self._get_later_layers(layout, sample), GateBuffer()
            for unit in later_layers.inputs:
                bits[unit].update(buffer, sample)
            fragments = later_layers.apply_weights([self.unique_inputs.get_loss(sample, term)[1] for term in terms])
            yield [buffer, *(fragment for fragment in fragments if not weight_terms.try_add(fragment))]
        buffer = GateBuffer()
        for bit in bits.values():
            bit.clear(buffer)
        yield [buffer, *weight_terms.to_fragments()]

    def _assign_wires(self, layout: MultiLayerLayout) -> tuple[dict[int, int], int]:
        """Return the wire of each first-layer bit, and the first ancilla after them."""
        wires, next_ancilla = {}, self.network.qubits
        for unit, width in self._widths.items():
            next_ancilla += width if unit in layout.dedicated else 1
            wires[unit] = next_ancilla - 1
        return wires, next_ancilla

    def _get_later_layers(self, layout: MultiLayerLayout, sample: int) -> LaterLayers:
        if layout not in self._later_layers_cache:
            wires = self._assign_wires(layout)
            builder = LaterLayersBuilder(self.network.qubits, self.unique_inputs.tables, layout.options, *wires)
            self._later_layers_cache[layout] = builder, {}
        builder, cache = self._later_layers_cache[layout]
        losses = tuple(self.unique_inputs.get_loss(sample, term)[0] for term in range(len(self.network.terms)))
        key = self.unique_inputs.get_later_sums(sample), losses
        if key not in cache:
            cache[key] = builder.build(*key)
        return cache[key]
