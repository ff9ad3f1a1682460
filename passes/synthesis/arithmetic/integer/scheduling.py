"""Schedule a stage within an ancilla cap: which definitions stay resident, and which are recomputed on demand.

An evicted unit is computed, added to every sum that reads it, and uncomputed, so that units share their ancillas.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...strategy import AncillaCapError
from .plan import Definition, Parity, ParityPhase, Phase, Register, Stage, UnitIndex

type Node = Definition | Phase
type Live = frozenset[Definition]

_MAX_RECOMPUTED_DEFINITIONS = 20_000  # in one stage; evicting consecutive layers multiplies their costs


class _TooManyRecomputations(Exception):
    pass


@dataclass(frozen=True)
class Part:
    """The terms that are applied while `scope` is computed: of each node these parities, or all if None."""

    scope: Scope
    terms: dict[Node, list[Parity] | None]


@dataclass(frozen=True)
class Batch:
    """Definitions that do not depend on each other, and are computed together."""

    definitions: list[Definition]
    parts: list[Part]


@dataclass(frozen=True)
class Scope:
    batches: list[Batch]

    @cached_property
    def width(self) -> int:
        return sum(count_bits(batch.definitions) for batch in self.batches)

    @cached_property
    def peak(self) -> int:
        """The largest number of ancillas in use while it is computed."""
        width = peak = 0
        for batch in self.batches:
            width += count_bits(batch.definitions)
            peak = max(peak, width + _find_peak(batch.parts))
        return peak


@dataclass(frozen=True)
class Schedule:
    """Compute `resident`, apply the `phases`, and uncompute `resident`."""

    resident: Scope
    phases: list[Part]

    @property
    def peak(self) -> int:
        return max(self.resident.peak, self.resident.width + _find_peak(self.phases))


class StageScheduler:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.owners = {bit: definition for definition in stage.definitions for bit in definition.bits}
        self._indices = {definition: index for index, definition in enumerate(stage.definitions)}
        self._sources: dict[Node, Live] = {}
        self._levels: dict[Definition, int] = {}
        self._term_groups: dict[Node, dict[Live, list[Parity]]] = {}
        self._remaining = 0
        for node in (*stage.definitions, *stage.phases):
            self._sources[node] = self._find_owners(frozenset[int]().union(*node.parities))
        for definition in stage.definitions:
            self._levels[definition] = 1 + max(map(self._levels.__getitem__, self._sources[definition]), default=0)

    def schedule(self, max_ancillas: int | None) -> Schedule:
        """Return the schedule with the fewest evictions that fits in `max_ancillas`, or raise AncillaCapError."""
        resident = set(self._stage.definitions)
        width = minimum = count_bits(resident)
        if max_ancillas is None or width <= max_ancillas:
            return self._schedule(resident)
        for groups in self._list_eviction_groups():
            for group in groups:
                resident -= group
                width -= count_bits(group)
                # The last group of each kind is always tried, for the minimum that the error reports.
                if width > max_ancillas and group is not groups[-1]:
                    continue
                try:
                    schedule = self._schedule(resident)
                except _TooManyRecomputations:
                    raise AncillaCapError(minimum, max_ancillas) from None
                if schedule.peak <= max_ancillas:
                    return schedule
                minimum = min(minimum, schedule.peak)
        raise AncillaCapError(minimum, max_ancillas)

    def schedule_scope(self, definitions: Collection[Definition], live: Live) -> Scope:
        """Return the computation of `definitions`, given that those in `live` are on wires."""
        levels: defaultdict[int, list[Definition]] = defaultdict(list)
        for definition in sorted(definitions, key=self._indices.__getitem__):
            levels[self._levels[definition]].append(definition)
        batches = []
        for _, batch in sorted(levels.items()):
            batches.append(Batch(batch, self._split_parts(batch, live)))
            live = live.union(batch)
        return Scope(batches)

    def _schedule(self, resident: set[Definition]) -> Schedule:
        self._remaining = _MAX_RECOMPUTED_DEFINITIONS
        scope = self.schedule_scope(resident, frozenset())
        return Schedule(scope, self._split_parts(self._stage.phases, frozenset(resident)))

    def _split_parts(self, nodes: Sequence[Node], live: Live) -> list[Part]:
        """Group the terms of `nodes` by the evicted units that they read. Terms that read none come last."""
        terms: defaultdict[frozenset[UnitIndex], dict[Node, list[Parity] | None]] = defaultdict(dict)
        required: defaultdict[frozenset[UnitIndex], set[Definition]] = defaultdict(set)
        for node in nodes:
            is_separable = isinstance(node, Register | ParityPhase) and not self._sources[node] <= live
            for sources, parities in self._group_terms(node).items() if is_separable else [(self._sources[node], None)]:
                units = frozenset(source.unit for source in sources - live)
                required[units] |= sources - live
                terms[units][node] = None if parities is None else [*(terms[units].get(node) or ()), *parities]
        parts = []
        for units in sorted(terms, key=lambda units: (not units, sorted(units))):
            pending = list(required[units])
            while pending:
                sources = self._sources[pending.pop()] - live - required[units]
                pending += [source for source in sources if source.unit in units]
                required[units].update(source for source in sources if source.unit in units)
            self._remaining -= len(required[units])
            if self._remaining < 0:
                raise _TooManyRecomputations
            parts.append(Part(self.schedule_scope(required[units], live), terms[units]))
        return parts

    def _group_terms(self, node: Node) -> dict[Live, list[Parity]]:
        if node not in self._term_groups:
            groups = self._term_groups[node] = defaultdict(list)
            for parity in node.parities:
                groups[self._find_owners(parity)].append(parity)
        return self._term_groups[node]

    def _find_owners(self, bits: Parity) -> Live:
        return frozenset(self.owners[bit] for bit in bits if bit in self.owners)

    def _list_eviction_groups(self) -> list[list[set[Definition]]]:
        """Activations go first, as they are cheap to recompute; then the sums of alternate layers; then the rest."""
        units: defaultdict[UnitIndex, list[Definition]] = defaultdict(list)
        for definition in self._stage.definitions:
            units[definition.unit].append(definition)
        activations = [set(definitions[1:]) for definitions in units.values() if len(definitions) > 1]
        layers = sorted({layer for layer, _ in units}, key=lambda layer: (layer % 2, layer))
        return [activations, *([{units[unit][0]} for unit in units if unit[0] == layer] for layer in layers)]


def count_bits(definitions: Iterable[Definition]) -> int:
    return sum(len(definition.bits) for definition in definitions)


def _find_peak(parts: Iterable[Part]) -> int:
    return max((part.scope.peak for part in parts), default=0)
