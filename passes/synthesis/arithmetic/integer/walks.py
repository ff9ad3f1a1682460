"""Order the terms of sums on rotation counters, and form their links with the fewest CX.

A link p ⊕ q of d wires takes about d CX to form, beside the one CX for each counter qubit. Three arrangements reduce
that, and the cheapest is kept:

columns  Terms go by descending lowest bit, so that all the qubits of a counter that have started move together.
rounds   The same for several counters in lockstep. Wires that occur in the same links are XORed once for all.
grids    The terms of a product of registers go along their bits, which are in Gray code, so that a link is one wire.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest

from ..gate_buffer import GateBuffer
from .counters import RotationCounter, Step, Term, Walk
from .plan import Parity
from .values import NO_BITS

_MIN_ROUND_SIZE = 3


def append_sums(
    buffer: GateBuffer, sums: Mapping[RotationCounter, Sequence[Term]], link_wire: int | None, *, is_last: bool
) -> None:
    """Add the terms of `sums` to each counter. `link_wire` is a clean ancilla, and `is_last` as in `plan_walk`."""
    walks = [
        counter.plan_walk(sorted(terms, key=lambda term: -counter.find_column(term[1])), is_last=is_last)
        for counter, terms in sums.items()
    ]
    candidates = [(_emit_steps((step for walk in walks for step in walk.steps), link_wire), walks)]
    products = [terms for terms in sums.values() if len(terms) > 1 and any(len(parity) > 1 for parity, _ in terms)]
    if len(products) >= _MIN_ROUND_SIZE:
        candidates.append((_emit_rounds(walks, link_wire), walks))
    if chained := _find_chained_wires(products):
        candidates.append(_emit_grids(sums, chained, link_wire, is_last))
    gates, walks = min(candidates, key=lambda candidate: candidate[0].cx)
    buffer.extend(gates)
    for counter, walk in zip(sums, walks, strict=True):
        counter.end = walk.end


def _emit_steps(steps: Iterable[Step], link_wire: int | None) -> GateBuffer:
    """Each link goes wire by wire to the targets, or is formed on one of its wires, or from the previous link."""
    buffer, held = GateBuffer(), NO_BITS
    for link, targets, rotations in steps:
        change, count = link ^ held, len(targets)
        is_in_place = link_wire is None or len(link) <= 2 < len(change)
        if not link or count * len(link) <= count + (2 * (len(link) - 1) if is_in_place else len(change)):
            buffer.append_cx(sorted(link) if count else (), targets.start, count)
        elif link_wire is None or is_in_place:
            *controls, host = sorted(link)
            buffer.append_cx(controls, host)
            buffer.append_cx([host], targets.start, count)
            buffer.append_cx(controls, host)
        else:
            buffer.ancillas.add(link_wire)
            buffer.append_cx(sorted(change), link_wire)
            buffer.append_cx([link_wire], targets.start, count)
            held = link
        for rotation in rotations:
            buffer.append_ry(*rotation)
    if link_wire is not None:
        buffer.append_cx(sorted(held), link_wire)
    return buffer


def _emit_rounds(walks: Sequence[Walk], link_wire: int | None) -> GateBuffer:
    buffer = GateBuffer()
    for round_steps in zip_longest(*(walk.steps for walk in walks)):
        steps = [step for step in round_steps if step is not None]
        occurrences: defaultdict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            for wire in step.link if step.targets else ():
                occurrences[wire].append(index)
        merging, hosts, merged = GateBuffer(), dict[tuple[int, ...], int](), set[int]()
        for wire, indices in sorted(occurrences.items()):
            if len(indices) > 1 and (host := hosts.setdefault(tuple(indices), wire)) != wire:
                merging.append_cx([wire], host)
                merged.add(wire)
        buffer.extend(merging)
        buffer.extend(_emit_steps((step._replace(link=step.link - merged) for step in steps), link_wire))
        buffer.extend(merging)
    return buffer


def _find_chained_wires(sums: Iterable[Sequence[Term]]) -> set[int]:
    """Return each wire that replaces the one before it in a term of twice the magnitude, as a register's next bit."""
    chained = set()
    for terms in sums:
        magnitudes = {parity: abs(coefficient) for parity, coefficient in terms}
        for parity, magnitude in magnitudes.items():
            candidates = (wire + 1 for wire in parity if wire + 1 not in chained and wire + 1 not in parity)
            chained.update([wire for wire in candidates if magnitudes.get(parity ^ {wire - 1, wire}) == 2 * magnitude])
    return chained


def _emit_grids(
    sums: Mapping[RotationCounter, Sequence[Term]], chained: set[int], link_wire: int | None, is_last: bool
) -> tuple[GateBuffer, list[Walk]]:
    @cache
    def find_start(wire: int) -> int:
        return find_start(wire - 1) if wire in chained else wire

    @cache
    def encode(link: Parity) -> Parity:
        """In Gray code, a bit is the XOR of the wires from the start of its chain up to its own."""
        wires: set[int] = set()
        for wire in link:
            wires.symmetric_difference_update(range(find_start(wire), wire + 1))
        return frozenset(wires)

    walks = []
    for counter, terms in sums.items():
        grids: defaultdict[Parity, list[Term]] = defaultdict(list)
        for term in terms:
            grids[frozenset(map(find_start, term[0]))].append(term)
        starts = {wire: find_start(wire) for parity, _ in terms for wire in parity}
        ordered = [term for grid in grids.values() for term in _order_grid(grid, starts)]
        walks.append(counter.plan_walk(ordered, is_last=is_last))
    buffer = GateBuffer()
    for wire in sorted(chained, reverse=True):
        buffer.append_cx([wire - 1], wire)
    decoding = buffer.invert()
    buffer.extend(_emit_steps((s._replace(link=encode(s.link)) for walk in walks for s in walk.steps), link_wire))
    buffer.extend(decoding)
    return buffer, walks


def _order_grid(terms: Sequence[Term], starts: Mapping[int, int]) -> list[Term]:
    """Go up the longest chain in the first row, and zigzag back through the other rows.

    A counter qubit skips the terms above its bit, so it leaves the tour once, and rejoins it near where it left.
    """
    wires = sorted(NO_BITS.union(*(parity for parity, _ in terms)))
    axis = starts[max(wires, key=lambda wire: wire - starts[wire])]
    coordinates = [max(wire for wire in parity if starts[wire] == axis) for parity, _ in terms]
    rows = [tuple(sorted(parity - {wire})) for (parity, _), wire in zip(terms, coordinates, strict=True)]
    ranks, last = {row: rank for rank, row in enumerate(sorted(set(rows)))}, max(coordinates)
    keys = [
        (1, -wire, -ranks[row] if (last - wire) % 2 else ranks[row]) if ranks[row] else (0, wire, 0)
        for wire, row in zip(coordinates, rows, strict=True)
    ]
    return [terms[index] for index in sorted(range(len(terms)), key=keys.__getitem__)]
