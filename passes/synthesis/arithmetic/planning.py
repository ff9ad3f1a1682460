"""Split the samples into batches, select each batch's layout, and count its CX without generating gates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import TooLarge
from ...ir.circuit import Gates
from ...ir.network import Network
from ...ir.t_counts import TCounts
from ...progress import track
from ..strategy import AncillaCapError
from .batches import CounterSequence, Indices, MultiLayerBatch, SampleBatch, SingleLayerBatch
from .coverage import MAX_COUNTER_BITS, find_thresholds, make_lattice_error
from .gate_buffer import Fragment, GateBuffer, count_t_gates, estimate_cx
from .sums import compute_bit_lengths, compute_comparator_width
from .unique_inputs import UniqueInputs

MAX_LAYER_CX = 2 * 10**7
MAX_COEFFICIENTS = 2**28  # distinct samples × first-layer connections × their bits

_PRECHECK_SAMPLES = 8  # enough to refuse most data that are off the lattice
# Budgets for exact counting, in units of about a microsecond. A polynomial loss expands cheaply,
# so its count here mostly serves to reject this strategy.
_EXACT_WORK = 4_000_000
_EXACT_WORK_IF_POLYNOMIAL = 40_000
_WORK_PER_SAMPLE = 100
_SOFT_ANCILLA_CAP = 20  # so that a few wide samples do not add ancillas for a small saving


@dataclass(frozen=True, eq=False)
class _Candidate:
    batch: SampleBatch
    layout: Any
    cx: int
    ancillas: frozenset[int]
    work: int


@dataclass(frozen=True, eq=False)
class Plan:
    """A plan for the cost layer. Unless `exact`, its counts are estimated from a few samples."""

    qubits: int
    cx: int
    ancillas: int
    exact: bool
    _candidates: tuple[_Candidate, ...]
    _max_ancillas: int | None

    def build(self) -> Gates:
        """Return exp(−iγH) up to a global phase, for the loss without its penalty. Ancillas go from 0 to 0."""
        check_layer_size(self.cx)
        blocks, used = [GateBuffer().to_gates()], set[int]()
        for fragments in _iter_with_progress(self._candidates, "Building the cost layer"):
            blocks += [fragment.to_gates() for fragment in fragments if fragment.work]
            used.update(*(fragment.ancillas for fragment in fragments))
        _check_ancilla_cap(len(used), self._max_ancillas)
        ancillas = max(used, default=self.qubits - 1) + 1 - self.qubits
        return replace(Gates.join(blocks), qubits=self.qubits, ancillas=ancillas).drop_idle_ancillas()

    def count_t_gates(self) -> TCounts:
        """Count the non-Clifford gates without building the layer; unless `exact`, from the probe samples."""
        total = TCounts()
        for candidate in self._candidates:
            batch = candidate.batch
            order = batch.order if self.exact else batch.probe
            first, *middle, last = map(count_t_gates, batch.iter_fragments(candidate.layout, order))
            total += first + last + sum(middle, TCounts()) * ((len(batch.samples) - 1) / max(len(middle), 1))
        return total

    def iter_counter_sequences(self) -> Iterator[CounterSequence]:
        """Yield the whole plan of a single-layer network, for lowering to another counter; else nothing."""
        for candidate in self._candidates:
            if isinstance(candidate.batch, SingleLayerBatch):
                yield candidate.batch.describe_counter(candidate.layout.width, candidate.batch.order)


def plan(network: Network, *, max_ancillas: int | None = None, for_simulation: bool = False) -> Plan:
    """Return the plan for `network` with the fewest CX within `max_ancillas`; past 20, ancillas must save a tenth.

    With `for_simulation`, each ancilla doubles the cost of every gate.

    Input:     Network; its penalty is left to the expansion.
    Output:    Plan; UnsupportedNetwork if arithmetic does not apply, and AncillaCapError if it exceeds `max_ancillas`.
    Invariant: the built layer gives each basis state the phase −γ·loss, exactly, up to a constant.
    """
    comparisons = find_thresholds(network)
    if len(network.samples) > _PRECHECK_SAMPLES:
        first = np.flatnonzero(network.samples.weights.counts)[:_PRECHECK_SAMPLES]
        _split_batches(UniqueInputs(network, comparisons, network.samples[first]))
    _check_size(network)
    unique_inputs = UniqueInputs(network, comparisons, network.distinct_samples)
    batch_layouts = [_LayoutCandidates(batch) for batch in _split_batches(unique_inputs)]
    candidates = _select_layouts(batch_layouts, max_ancillas, for_simulation)
    budget = _EXACT_WORK_IF_POLYNOMIAL if unique_inputs.is_polynomial else _EXACT_WORK
    exact = sum(candidate.work for candidate in candidates) <= budget
    cx, used = _count_cx(candidates), set[int]().union(*(candidate.ancillas for candidate in candidates))
    if exact:
        cx = 0
        for fragments in _iter_with_progress(candidates, "Counting gates"):
            cx += sum(fragment.cx for fragment in fragments)
            used.update(*(fragment.ancillas for fragment in fragments))
    _check_ancilla_cap(len(used), max_ancillas)
    return Plan(network.qubits, cx, len(used), exact, tuple(candidates), max_ancillas)


def check_layer_size(cx: int) -> None:
    """Raise TooLarge if a layer of `cx` CX gates is too large to build."""
    if cx > MAX_LAYER_CX:
        raise TooLarge(
            f"one cost layer needs about {cx:,} CX; the limit is {MAX_LAYER_CX:,}",
            "use fewer samples, units or bits; 'hamcomp analyze' gives the counts at any size",
        )


def _check_size(network: Network) -> None:
    bits = sum(len(weight.qubits) + 1 for unit in network.layers[0] for weight in unit.weights)
    if bits * len(network.distinct_samples) > MAX_COEFFICIENTS:
        raise TooLarge(
            f"the first layer's sums have over {MAX_COEFFICIENTS:,} coefficients in all, the limit",
            "use fewer samples, inputs or units",
            ("layers", 0),
        )


def _check_ancilla_cap(ancillas: int, max_ancillas: int | None) -> None:
    if max_ancillas is not None and ancillas > max_ancillas:
        raise AncillaCapError(ancillas, max_ancillas)


def _split_batches(unique_inputs: UniqueInputs) -> list[SampleBatch]:
    if len(unique_inputs.network.layers) > 1:
        columns = [compute_comparator_width(sums.lows, sums.highs, sums.cutoffs) for sums in unique_inputs.first_layer]
        widths = np.where(unique_inputs.states == 2, np.stack(columns, axis=1), 0)
        return [MultiLayerBatch(unique_inputs, samples, widths) for samples in _group_by_width(widths.max(axis=1))]
    batches: list[SampleBatch] = []
    for index, term in enumerate(unique_inputs.network.terms):
        unit = term.outputs[0][1]
        sums = unique_inputs.first_layer[unit]
        widths = compute_bit_lengths(sums.highs - sums.lows)
        if widths.max() > MAX_COUNTER_BITS:
            raise make_lattice_error(0, unit, int(widths.max()))
        for samples in _group_by_width(widths):
            if width := int(widths[samples].max()):
                batches.append(SingleLayerBatch(unique_inputs, samples, index, sums, width))
    return batches


def _group_by_width(widths: NDArray[np.int64]) -> list[Indices]:
    """Narrow samples join a wider batch, unless its extra bits cost more than loading a counter of their own."""
    batches: list[tuple[int, Indices]] = []
    capped = np.minimum(widths, MAX_COUNTER_BITS + 1)
    for width in np.unique(capped)[::-1].tolist():
        samples = np.flatnonzero(capped == width)
        wider = batches[-1][0] if batches else MAX_COUNTER_BITS + 1
        # A bit costs about half a CX per weight and sample. Loading and clearing cost 2·(width + 2).
        if width and wider <= MAX_COUNTER_BITS and len(samples) * (wider - width) <= 2 * (width + 2):
            batches[-1] = wider, np.union1d(batches[-1][1], samples)
        else:
            batches.append((width, samples))
    return [samples for _, samples in batches]


class _LayoutCandidates:
    """The layouts of one batch, each evaluated once on the batch's probe samples."""

    def __init__(self, batch: SampleBatch) -> None:
        self._batch = batch
        self._evaluated: dict[Any, _Candidate] = {}
        self._table_work = 0

    def list_candidates(self, max_ancillas: int | None) -> list[_Candidate]:
        tables = self._batch.unique_inputs.tables
        before = tables.work
        layouts = self._batch.list_layouts(max_ancillas)
        for layout in layouts:
            if layout not in self._evaluated:
                self._evaluated[layout] = self._evaluate_layout(layout)
        self._table_work += tables.work - before
        return [self._evaluated[layout] for layout in layouts]

    def count_min_ancillas(self) -> int:
        return min(len(candidate.ancillas) for candidate in self.list_candidates(0))

    def select_cheapest(self, max_ancillas: int | None) -> _Candidate | None:
        for cap in (max_ancillas, 0):
            fitting = [c for c in self.list_candidates(cap) if max_ancillas is None or len(c.ancillas) <= max_ancillas]
            if fitting:
                break
        else:
            return None
        best = min(fitting, key=lambda candidate: (candidate.cx, len(candidate.ancillas)))
        # Extrapolate the work on tables from the probe samples to the batch.
        table_work = self._table_work * len(self._batch.samples) // (len(self._batch.probe) * len(self._evaluated))
        return replace(best, work=best.work + table_work)

    def _evaluate_layout(self, layout: Any) -> _Candidate:
        batch, costs, work, used = self._batch, [], 0, set[int]()
        for fragments in batch.iter_fragments(layout, batch.probe):
            costs.append(estimate_cx(fragments))
            work += _WORK_PER_SAMPLE + sum(fragment.work for fragment in fragments)
            used.update(*(fragment.ancillas for fragment in fragments))
        # The first entry includes loading the counters, and the last entry clears them.
        cx = costs[0] + costs[-1] + sum(costs[1:-1]) * (len(batch.samples) - 1) // max(len(batch.probe) - 1, 1)
        return _Candidate(batch, layout, cx, frozenset(used), work * len(batch.samples) // len(batch.probe))


def _select_layouts(
    batch_layouts: list[_LayoutCandidates], max_ancillas: int | None, for_simulation: bool
) -> list[_Candidate]:
    def select_within(cap: int | None) -> list[_Candidate] | None:
        candidates = [candidate for layouts in batch_layouts if (candidate := layouts.select_cheapest(cap))]
        return candidates if len(candidates) == len(batch_layouts) else None

    best = select_within(max_ancillas)
    if best is None or for_simulation:
        minimum = max((layouts.count_min_ancillas() for layouts in batch_layouts), default=0)
        _check_ancilla_cap(minimum, max_ancillas)
        caps = [cap for cap in range(minimum, minimum + 3) if max_ancillas is None or cap <= max_ancillas]
        selections = [candidates for candidates in map(select_within, caps) if candidates is not None]
        return min(selections, key=lambda candidates: _count_cx(candidates) << _count_ancillas(candidates))
    is_near_soft_cap = _SOFT_ANCILLA_CAP < _count_ancillas(best) < 2 * _SOFT_ANCILLA_CAP
    capped = select_within(_SOFT_ANCILLA_CAP) if is_near_soft_cap else None
    return capped if capped and _count_cx(best) >= 0.9 * _count_cx(capped) else best


def _count_cx(candidates: Sequence[_Candidate]) -> int:
    return sum(candidate.cx for candidate in candidates)


def _count_ancillas(candidates: Sequence[_Candidate]) -> int:
    return len(set[int]().union(*(candidate.ancillas for candidate in candidates)))


def _iter_with_progress(candidates: Sequence[_Candidate], label: str) -> Iterable[list[Fragment]]:
    def iter_samples() -> Iterator[list[Fragment]]:
        for candidate in candidates:
            yield from candidate.batch.iter_fragments(candidate.layout, candidate.batch.order)

    return track(iter_samples(), label, sum(len(candidate.batch.samples) + 1 for candidate in candidates))
