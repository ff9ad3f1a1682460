"""A counter: ancillas that hold an integer m = constant + Σ coefficient · parity.

Wire j holds g_j = b_j ⊕ b_(j−1), the Gray code of m's bits b. Each wire above the lowest is a rotation ancilla:
RY has rotated it from 0 by π·(m − its lower bits)/2^j, which is an odd multiple of π if and only if b_j = 1.

An RY between two CX from a parity p rotates by +θ or −θ as p is 0 or 1. The second CX is merged with the first CX of
the next parity q, as one CX from a wire that holds the transition p ⊕ q. So an addition takes one CX per term and
rotation ancilla. The readout subtracts the lower bits in the same way, and its transitions are the Gray wires.
Every control is in a basis state, so the rotation ancillas are never entangled.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .gate_buffer import NO_WIRES, GateBuffer, Parity

type Term = tuple[Parity, float]  # the coefficient is a multiple of 1/2


@dataclass(frozen=True)
class ParityChain:
    """Weight bits that end one addition and start the next, so that their transitions are computed only once.

    Between the additions each wire but the last holds its XOR with the next, and `copy_wire` holds the first bit.
    """

    bits: Sequence[int] = ()
    copy_wire: int = -1

    def build_transitions(self) -> GateBuffer:
        buffer = GateBuffer()
        if self.bits:
            buffer.ancillas.add(self.copy_wire)
            buffer.append_cx(self.bits[:1], self.copy_wire)
        for bit, following in pairwise(self.bits):
            buffer.append_cx([following], bit)
        return buffer

    @property
    def transitions(self) -> dict[Parity, list[int]]:
        return {frozenset(pair): [pair[0]] for pair in pairwise(self.bits)}

    def get_wires(self, parity: Parity) -> list[int]:
        """Return the wires that hold `parity`, which may contain only the first of `bits`."""
        return sorted(self.copy_wire if wire in self.bits[:1] else wire for wire in parity)


NO_CHAIN = ParityChain()


@dataclass(frozen=True)
class Counter:
    first: int
    width: int
    is_comparator: bool  # whether the top wire holds m's top bit in binary, not in Gray code

    @property
    def wires(self) -> range:
        return range(self.first, self.first + self.width)

    @property
    def top(self) -> int:
        return self.first + self.width - 1

    def to_wire_masks(self, masks: NDArray[np.int64]) -> NDArray[np.int64]:
        """Convert `masks` over m's bits to masks over the wires. A bit is the XOR of the wires up to its own."""
        binary_part = masks & self._is_binary_wire(self.top) << self.width - 1
        wires = masks ^ binary_part
        for doubling in range(self.width.bit_length()):
            wires ^= wires >> 2**doubling
        return wires | binary_part

    def load(self, terms: Sequence[Term], constant: int) -> GateBuffer:
        """Return gates that take the wires from 0 to `constant` + Σ `terms`. Their inverse also undoes the signs."""
        buffer = GateBuffer()
        buffer.ancillas.update(self.wires)
        # With integer coefficients the lowest bit is a parity. With half-integers it is a rotation ancilla too.
        lowest = int(all(coefficient % 1 == 0 for _, coefficient in terms))
        # The readout also rotates each ancilla by a constant. It is compensated once, here.
        shift = 2 * constant + sum(coefficient for _, coefficient in terms) + 1
        for bit in range(lowest, self.width):
            buffer.append_ry(
                shift / (2 << bit) - (0 if self._is_binary_wire(self.first + bit) else 1 / 2), self.first + bit
            )
        parity_terms: list[Term] = [(NO_WIRES, 0), *terms]
        low_bit_controls = _find_low_bit_controls(parity_terms, 0) if lowest else set()
        self._add_terms(buffer, lowest, parity_terms, low_bit_controls, {})
        buffer.append_cx(sorted(low_bit_controls), self.first)
        if lowest and constant % 2:
            buffer.append_x(self.first)
        self._apply_fanout(buffer, self.first)
        buffer.append_cx(sorted(parity_terms[-1][0]), self.first)
        buffer.extend(self._build_readout(0))
        return buffer

    def add(
        self,
        buffer: GateBuffer,
        terms: Sequence[Term],
        constant: int,
        low: int,
        opening: ParityChain,
        closing: ParityChain,
    ) -> None:
        """Append to `buffer` the addition of `constant` and `terms`, whose coefficients are multiples of 2^`low`.

        `low` is 0 or 1; for 1, see `toggle_sign`. `terms` start with the bits of `opening`, and end with those of
        `closing` in reverse.
        """
        wire, lower_wires = self.first + low, frozenset(self.wires[:low])
        # An odd constant flips the lowest bit, and carries 2·b_0 − 1 into the higher bits.
        carries = low == 1 and constant % 2 == 1
        constant -= carries
        parity_terms: list[Term] = [(lower_wires, 2)] if carries else []
        if shift := -2 * constant - sum(coefficient for _, coefficient in [*parity_terms, *terms]):
            parity_terms.append((NO_WIRES, shift))
        transitions = opening.transitions
        if parity_terms and opening.bits:
            transitions[parity_terms[-1][0] ^ terms[0][0]] = opening.get_wires(parity_terms[-1][0] ^ terms[0][0])
        opening_end = len(parity_terms) + len(opening.bits) - 1 if opening.bits else 0
        parity_terms += terms
        closing_start = len(parity_terms) - max(len(closing.bits), 1)
        low_bit_controls = _find_low_bit_controls(parity_terms, low)
        readout, ending = self._build_readout(low), closing.build_transitions()
        self._add_terms(ending, low + 1, parity_terms[closing_start:], low_bit_controls, closing.transitions)

        buffer.extend(readout.invert())
        buffer.append_cx(opening.get_wires(parity_terms[0][0] ^ lower_wires), wire)
        self._apply_fanout(buffer, wire)
        self._rotate_upper_bits(buffer, low + 1, parity_terms[0][1])
        self._add_terms(buffer, low + 1, parity_terms[: opening_end + 1], low_bit_controls, transitions)
        buffer.extend(opening.build_transitions().invert())
        self._add_terms(buffer, low + 1, parity_terms[opening_end : closing_start + 1], low_bit_controls, {})
        buffer.append_cx(sorted(low_bit_controls), wire)
        if constant >> low & 1:
            buffer.append_x(wire)
        buffer.extend(ending)
        self._apply_fanout(buffer, wire)
        buffer.append_cx(closing.get_wires(parity_terms[-1][0] ^ lower_wires), wire)
        buffer.extend(readout)
        if carries:
            buffer.append_x(self.first)
            buffer.append_x(wire)

    def toggle_sign(self, buffer: GateBuffer) -> None:
        """Toggle the sign (−1)^b_2 that rotating wire 1 leaves. It must be absent while only CX update wire 1."""
        third = self.first + 2
        for wire in [third] if self._is_binary_wire(third) else self.wires[:3]:
            buffer.append_z(wire)

    def _is_binary_wire(self, wire: int) -> bool:
        return self.is_comparator and wire == self.top and self.width > 1

    def _rotate_upper_bits(self, buffer: GateBuffer, lowest: int, coefficient: float) -> None:
        """Add `coefficient` · (current parity − 1/2) to the rotation ancillas from bit `lowest` up."""
        if lowest < self.width:
            buffer.append_ry(-coefficient / (2 << lowest), self.first + lowest, self.width - lowest)

    def _apply_fanout(self, buffer: GateBuffer, wire: int) -> None:
        """Append a CX from `wire` to each higher counter qubit."""
        if wire < self.top:
            buffer.append_cx([wire], wire + 1, self.top - wire)

    def _add_terms(
        self,
        buffer: GateBuffer,
        lowest: int,
        parity_terms: list[Term],
        low_bit_controls: set[int],
        precomputed: Mapping[Parity, list[int]],
    ) -> None:
        """Add `parity_terms[1:]` to the bits from `lowest` up, whose current parity is that of the first term.

        The wire below them needs a CX from each of `low_bit_controls`. A transition that is a subset of those
        replaces them with one CX, and is removed from the set. `precomputed` maps transitions to wires that hold them.
        """
        first, rotation_ancilla_count = self.first + lowest, self.width - lowest
        for (previous, _), (current, coefficient) in pairwise(parity_terms if rotation_ancilla_count else ()):
            transition = previous ^ current
            wires = precomputed.get(transition) or sorted(transition)
            if rotation_ancilla_count == 1 and len(wires) > 1:
                buffer.append_cx(wires, first)
            else:
                others, host = wires[:-1], wires[-1:]
                buffer.append_cx(others, host[0])
                buffer.append_cx(host, first, rotation_ancilla_count)
                if len(transition) > 1 and transition <= low_bit_controls:
                    buffer.append_cx(host, first - 1)
                    low_bit_controls -= transition
                buffer.append_cx(others, host[0])
            self._rotate_upper_bits(buffer, lowest, coefficient)

    def _build_readout(self, low: int) -> GateBuffer:
        """Subtract the bits from `low` up. Each leaves the next wire in a basis state, as the next transition."""
        buffer = GateBuffer()
        for wire in self.wires[low + 1 :]:
            buffer.append_ry(-1 / 4 if self._is_binary_wire(wire) else 1 / 4, wire, self.top - wire + 1)
            self._apply_fanout(buffer, wire)
        return buffer


def _find_low_bit_controls(parity_terms: list[Term], low: int) -> set[int]:
    """Return the CX controls that update wire `low`, from its XOR with the first parity to that with the last."""
    low_bit_controls = set(parity_terms[0][0] ^ parity_terms[-1][0])
    for parity, coefficient in parity_terms:
        if int(coefficient) >> low & 1:
            low_bit_controls ^= parity
    return low_bit_controls
