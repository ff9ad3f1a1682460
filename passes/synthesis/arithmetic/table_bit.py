"""A Boolean function of a few wires, held on one ancilla with no counter.

RY(π·f) takes 0 to f, and f is a sum of Z terms, so the ancilla is rotated once for each of their parities, as in
a counter. From one sample to the next only the terms that differ are applied.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from .gate_buffer import GateBuffer

_MAX_SEARCHED_TERMS = 32


class TableBit:
    def __init__(self, wire: int, inputs: Sequence[int]) -> None:
        self.wire = wire
        self._inputs = inputs
        self._terms: Mapping[int, float] = {}
        self._current_mask = 0

    def update(self, buffer: GateBuffer, terms: Mapping[int, float]) -> None:
        """Append gates that set the wire to the 0/1 function with Z `terms`. Bit k of a mask stands for input k."""
        angles = {mask: terms.get(mask, 0) - self._terms.get(mask, 0) for mask in {*terms, *self._terms}}
        angles = {mask: angle for mask, angle in angles.items() if angle}
        if not angles:
            return
        path = _order_masks(self._current_mask if self._terms else None, tuple(sorted(angles)))
        # A rotation by π/2 at each end replaces the CX gates of the first and last parity.
        angles[path[0]] = angles.get(path[0], 0) + 0.5
        angles[path[-1]] -= 0.5
        buffer.ancillas.add(self.wire)
        buffer.append_ry(angles[path[0]], self.wire)
        for previous, current in pairwise(path):
            buffer.append_cx((self._inputs[bit] for bit in _iter_set_bits(previous ^ current)), self.wire)
            buffer.append_ry(angles[current], self.wire)
        self._terms, self._current_mask = terms, path[-1]

    def clear(self, buffer: GateBuffer) -> None:
        self.update(buffer, {})


def _iter_set_bits(mask: int) -> Iterable[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


@lru_cache(maxsize=1024)
def _order_masks(start: int | None, masks: tuple[int, ...]) -> list[int]:
    """Return `masks` ordered so that neighbours differ in few bits, beginning at `start` unless it is None."""
    if len(masks) > _MAX_SEARCHED_TERMS:
        first = masks[0] if start is None else start
        return sorted({first, *masks}, key=lambda mask: _compute_gray_rank(mask ^ first))
    starts = masks if start is None else [start]
    paths = (_order_nearest_first(first, order) for first in starts for order in (masks, masks[::-1]))
    return min(paths, key=lambda path: sum((previous ^ current).bit_count() for previous, current in pairwise(path)))


def _compute_gray_rank(mask: int) -> int:
    for shift in range((mask.bit_length() - 1).bit_length()):
        mask ^= mask >> (1 << shift)
    return mask


def _order_nearest_first(start: int, masks: Sequence[int]) -> list[int]:
    remaining, path = [mask for mask in masks if mask != start], [start]
    while remaining:
        path.append(min(remaining, key=lambda mask: (mask ^ path[-1]).bit_count()))
        remaining.remove(path[-1])
    return path
