"""Fragments of a cost layer, whose CX count is known before their gates are generated."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algebra.basis import Basis
from ...algebra.exact import Exact
from ...ir.circuit import Gates
from ...ir.gate_table import HAS_ANGLE, Kind
from ...ir.polynomial import Polynomial
from ...ir.t_counts import TCounts
from ..parity import synthesize

type Parity = frozenset[int]  # the XOR of these wires
NO_WIRES: Parity = frozenset()

_X, _CX, _RY, _RZ = int(Kind.X), int(Kind.CX), int(Kind.RY), int(Kind.RZ)
_SCALED_RZ = len(Kind)
MAX_FAST_SYNTHESIS_TERMS = 16  # Synthesis of more terms can take 0.1 s.


class GateBuffer:
    """Gates in order. One entry covers `count` consecutive targets, with the angle halved on each in turn."""

    def __init__(self) -> None:
        self.entries: list[tuple[int, int, int, int, float]] = []  # kind, control, target, count, angle/π
        self.cx = 0
        self.ancillas: set[int] = set()

    def append_x(self, target: int) -> None:
        self.entries.append((_X, -1, target, 1, 0.0))

    def append_cx(self, controls: Iterable[int], target: int, count: int = 1) -> None:
        for control in controls:
            self.entries.append((_CX, control, target, count, 0.0))
            self.cx += count

    def append_ry(self, half_turns: float, target: int, count: int = 1) -> None:
        self.entries.append((_RY, -1, target, count, half_turns))

    def append_z(self, target: int) -> None:
        self.entries.append((_RZ, -1, target, 1, 1.0))

    def append_term(self, wire: int, coefficient: float) -> None:
        """Append the Hamiltonian term `coefficient` · Z on `wire`."""
        self.entries.append((_SCALED_RZ, -1, wire, 1, 2 * coefficient))

    def extend(self, other: GateBuffer) -> None:
        self.entries += other.entries
        self.cx += other.cx
        self.ancillas |= other.ancillas

    def invert(self) -> GateBuffer:
        buffer = GateBuffer()
        buffer.entries = [
            (kind, control, target, count, -angle) for kind, control, target, count, angle in self.entries[::-1]
        ]
        buffer.cx = self.cx
        return buffer

    @property
    def estimated_cx(self) -> int:
        return self.cx

    @property
    def work(self) -> int:
        return len(self.entries)

    def to_gates(self) -> Gates:
        """Return the gates, with `qubits` and `ancillas` left at 0 for the caller to set."""
        entries = np.fromiter(chain.from_iterable(self.entries), np.float64).reshape(-1, 5)
        kinds, controls, targets, counts = entries[:, :4].T.astype(np.int32)
        entry = np.repeat(np.arange(len(entries)), counts)
        offset = np.arange(len(entry)) - (np.cumsum(counts) - counts)[entry]
        angles, scaled = np.ldexp(entries[entry, 4], -offset), (kinds == _SCALED_RZ)[entry]
        # Fixed angles are dyadic multiples of π, so their reduction modulo 2π is exact.
        angles = np.where(scaled, angles, np.pi * (1 - (1 - angles) % 2))
        kinds[kinds == _SCALED_RZ] = _RZ
        kept = (angles != 0) | ~HAS_ANGLE[kinds][entry]
        entry = entry[kept]
        return Gates.build(
            0,
            kinds[entry],
            targets[entry] + offset[kept],
            controls=controls[entry],
            angles=angles[kept],
            scaled=scaled[kept],
        )


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Z terms of the Hamiltonian on a few wires. Bit k of a mask stands for `wires[k]`."""

    wires: tuple[int, ...]
    masks: tuple[int, ...]
    coefficients: NDArray[np.float64]

    ancillas = NO_WIRES

    @cached_property
    def cx(self) -> int:
        return _synthesize_parity_network(self.masks).cx

    @property
    def estimated_cx(self) -> int:
        """An estimate for comparing candidates: one CX per term, and more for sparse term sets."""
        count = len(self.masks)
        return (
            self.cx
            if count <= MAX_FAST_SYNTHESIS_TERMS
            else count + count * (len(self.wires) - count.bit_length()) // 4
        )

    @property
    def work(self) -> int:
        return len(self.masks)

    def to_gates(self) -> Gates:
        network = _synthesize_parity_network(self.masks)
        term = np.rint(network.angles / 2).astype(np.intp)
        return replace(network.relabel(self.wires), angles=np.append(0.0, 2 * self.coefficients)[term])


type Fragment = GateBuffer | Diagonal


class WeightTermAccumulator:
    """Sums the terms that act on weight wires alone over all samples. They commute with every other fragment."""

    def __init__(self, qubits: int) -> None:
        self._qubits = qubits
        self._parts: defaultdict[tuple[int, ...], list[Diagonal]] = defaultdict(list)

    def try_add(self, fragment: Fragment) -> bool:
        if isinstance(fragment, GateBuffer) or max(fragment.wires) >= self._qubits:
            return False
        self._parts[fragment.wires].append(fragment)
        return True

    def to_fragments(self) -> list[Fragment]:
        merged: list[Fragment] = []
        for wires, parts in self._parts.items():
            masks = np.concatenate([part.masks for part in parts])
            coefficients = np.concatenate([part.coefficients for part in parts])
            sums = np.bincount(masks, coefficients).astype(np.float64, copy=False)
            (kept,) = np.nonzero(exceeds_rounding(sums, np.bincount(masks, np.abs(coefficients))))
            if len(kept):
                merged.append(Diagonal(wires, tuple(kept.tolist()), sums[kept]))
        return merged


def exceeds_rounding(sums: NDArray[Any], magnitudes: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a mask of the `sums` above the rounding error of addends whose absolute values total `magnitudes`."""
    return np.abs(sums) > 2.0**-49 * magnitudes


def estimate_cx(fragments: Iterable[Fragment]) -> int:
    return sum(fragment.estimated_cx for fragment in fragments)


def count_t_gates(fragments: Iterable[Fragment]) -> TCounts:
    """Count the non-Clifford gates of `fragments`, without synthesising their parity networks."""
    buffer, term_count = GateBuffer(), 0
    for fragment in fragments:
        if isinstance(fragment, Diagonal):
            term_count += int(np.count_nonzero(fragment.coefficients))
        else:
            buffer.entries += [entry for entry in fragment.entries if entry[4]]
    return buffer.to_gates().count_t_gates() + TCounts(arbitrary_rotations=term_count)


@lru_cache(maxsize=256)
def _synthesize_parity_network(masks: tuple[int, ...]) -> Gates:
    """Term k gets the coefficient k + 1 as a tag, so that one network serves every table with these `masks`."""
    tags = Exact.from_integers(np.arange(1, len(masks) + 1))
    return synthesize(Polynomial(max(masks).bit_length(), Basis.Z, np.array(masks, np.uint64)[:, None], tags))
