"""The gates of a plan's definitions and phases, with rotation counters. All parities here are over wires.

Counter qubit j is rotated by RY(π · (m − the bits of m below j) / 2^j), which leaves it in the basis state of bit j.
Between two CX gates from a parity, an RY turns by +θ or −θ as that parity is 0 or 1. The counter qubits go from one
parity p straight to the next, q, by a CX from p ⊕ q, so a term costs one CX for each qubit that it rotates. Every
control is in a basis state. The gates leave signs that depend on the inputs, which their inverse removes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..gate_buffer import GateBuffer
from .plan import Literal, Parity
from .values import NO_BITS

type Term = tuple[Parity, int]
type Rotation = tuple[float, int, int]  # the arguments of GateBuffer.append_ry

_EXACT_FLOAT_BITS = 48  # A longer coefficient is reduced separately for each counter qubit.


class Step(NamedTuple):
    """XOR `link` onto the wires `targets`, and then apply `rotations`."""

    link: Parity
    targets: range
    rotations: Sequence[Rotation] = ()


class Walk(NamedTuple):
    steps: list[Step]
    end: Parity  # the parity by which it leaves the counter qubits conjugated


class RotationCounter:
    """Loads (`constant` + Σ terms) / 2^`shift` onto `wires`: one walk for each part of the sum, and then `read`."""

    def __init__(self, wires: range, constant: int, shift: int) -> None:
        self.wires = wires
        self.end: Parity | None = None  # that of the last walk applied
        self._constant = constant
        self._shift = shift
        self._first = 0 if shift else 1  # With integer coefficients, bit 0 is a parity and needs no rotation.

    def find_column(self, coefficient: int) -> int:
        """Return the lowest bit that `coefficient` changes. The qubits below it skip the term."""
        return max((coefficient & -coefficient).bit_length() - 1 - self._shift, 0)

    def plan_walk(self, terms: Sequence[Term], *, is_last: bool) -> Walk:
        """Return the steps that add `terms` in their order. Unless `is_last`, their wires may change afterwards."""
        wires, columns = self.wires, [self.find_column(coefficient) for _, coefficient in terms]
        steps = [Step(NO_BITS, wires, self._list_constant_rotations(terms, columns))]
        low_parity = end = terms[-1][0] if is_last else NO_BITS  # Qubit 0 must hold bit 0 ⊕ `end`.
        for (parity, _), column in zip(terms, columns, strict=True):
            low_parity ^= NO_BITS if column else parity
        positions = [(self._first, NO_BITS)]  # for each run of qubits, its lowest qubit and its current parity

        def move(lowest: int, parity: Parity, rotations: Sequence[Rotation]) -> None:
            nonlocal low_parity
            stop = len(wires)
            while stop > lowest:
                start, position = positions.pop() if positions[-1][0] >= lowest else (lowest, positions[-1][1])
                first, link = start, position ^ parity
                if start == self._first == 1 and len(low_parity ^ link) < len(low_parity) - 1:
                    first, low_parity = 0, low_parity ^ link
                steps.append(Step(link, wires[first:stop], rotations if start == lowest else ()))
                stop = start
            positions.append((lowest, parity))

        for (parity, coefficient), column in zip(terms, columns, strict=True):
            if (lowest := max(column, self._first)) < len(wires):
                move(lowest, parity, self._list_rotations(-coefficient, lowest))
        move(self._first, end, ())
        return Walk([*steps, Step(low_parity, wires[: self._first])], end)

    def read(self, buffer: GateBuffer, binary_count: int) -> None:
        """Subtract each bit from the qubits above it. The top qubit and the lowest `binary_count` end in binary."""
        wires = self.wires
        if self._first and self._constant % 2:
            buffer.append_x(wires[0])
        # Qubit j comes to rest holding the XOR of bit j and the previous parity, which is the next link.
        for wire in wires[:-1]:
            buffer.append_cx([wire], wire + 1, wires[-1] - wire)
            buffer.append_ry(-1 / 4 if wire + 1 == wires[-1] else 1 / 4, wire + 1, wires[-1] - wire)
        buffer.append_cx(sorted(self.end or ()), wires[0])
        append_gray_decoding(buffer, wires, binary_count)

    def _list_constant_rotations(self, terms: Sequence[Term], columns: Sequence[int]) -> list[Rotation]:
        """A term c · parity is c/2 − (c/2) · Z. Its constant half is applied at the start, with no conjugation."""
        sums = Counter[int]()
        for (_, coefficient), column in zip(terms, columns, strict=True):
            sums[column] += coefficient
        rotations = []
        for bit, numerator in enumerate(accumulate(sums[column] for column in range(len(self.wires)))):
            denominator = 2 << bit + self._shift
            if self.end is None:
                # `read` needs −(2^bit − 1)/2; on the top qubit, a further quarter turn replaces the last CX.
                is_top = 0 < bit == len(self.wires) - 1
                numerator += 2 * self._constant - ((0 if is_top else 1 << bit) - 1 << self._shift)
            rotations.append((numerator % (2 * denominator) / denominator, self.wires[bit], 1))
        return rotations[self._first :]

    def _list_rotations(self, coefficient: int, lowest: int) -> list[Rotation]:
        wires, denominator = self.wires[lowest:], 2 << lowest + self._shift
        if abs(coefficient) < denominator << _EXACT_FLOAT_BITS:
            return [(coefficient / denominator, wires[0], len(wires))]
        return [(coefficient % (2 * denominator << k) / (denominator << k), wire, 1) for k, wire in enumerate(wires)]


def append_gray_decoding(buffer: GateBuffer, wires: range, binary_count: int) -> None:
    """Convert the lowest `binary_count` of `wires` from Gray code to binary. The top wire is binary already."""
    for previous, wire in pairwise(wires[:-1][:binary_count]):
        buffer.append_cx([previous], wire)


def append_conjunction(buffer: GateBuffer, target: int, left: Literal, right: Literal) -> None:
    """Append RY(π · (`left` AND `right`)) on `target`, as a walk over the four Z terms of the product."""
    left, right = sorted((left, right), key=lambda literal: len(literal.parity))
    left_sign, right_sign = (-1 if literal.negated else 1 for literal in (left, right))
    # A quarter turn at each end replaces the CX that would close the walk.
    buffer.append_ry(1 / 4 + 1 / 2, target)
    angles = -left_sign / 4, left_sign * right_sign / 4, -right_sign / 4 - 1 / 2
    for literal, angle in zip((left, right, left), angles, strict=True):
        buffer.append_cx(sorted(literal.parity), target)
        buffer.append_ry(angle, target)


def append_parity_phase(buffer: GateBuffer, terms: Iterable[tuple[Parity, float]]) -> None:
    """Append the Z `terms`. Those with the same highest wire accumulate on it, in Gray-code order."""
    by_target: defaultdict[int, list[tuple[Parity, float]]] = defaultdict(list)
    for parity, coefficient in terms:
        by_target[max(parity)].append((parity, coefficient))
    for target, group in sorted(by_target.items()):
        position = frozenset([target])
        for parity, coefficient in sorted(group, key=lambda term: _get_gray_rank(term[0])):
            buffer.append_cx(sorted(position ^ parity), target)
            buffer.append_term(target, coefficient)
            position = parity
        buffer.append_cx(sorted(position - {target}), target)


def _get_gray_rank(parity: Parity) -> tuple[int, ...]:
    """A sort key for reflected Gray order: each wire, from the highest down, reverses the order of those below."""
    wires = sorted(parity, reverse=True)[1:]
    return tuple(-(wire + 1) if index % 2 else wire + 1 for index, wire in enumerate([*wires, -1]))
