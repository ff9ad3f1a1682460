"""A counter of weight bits that goes from one sample's sum to the next by adding their difference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .counter import NO_CHAIN, Counter, ParityChain, Term
from .gate_buffer import GateBuffer

_MIN_CHAIN_LENGTH = 3  # shorter chains save less than the copy of their first bit costs


class AffineSum(NamedTuple):
    coefficients: NDArray[np.int64]
    constant: int


class RunningCounter:
    """With a `copy_wire` ancilla it uses parity chains, and nothing else may read the weights between updates."""

    def __init__(self, counter: Counter, qubits: Sequence[int], copy_wire: int | None = None) -> None:
        self.counter = counter
        self.complemented = False  # whether it holds 2^width − 1 − m, whose bits are the complement of m's
        self._qubits = qubits
        self._parities = [frozenset([qubit]) for qubit in qubits]
        self._copy_wire = copy_wire
        self._current: AffineSum | None = None
        self._chained = np.zeros(0, np.intp)
        self._unsigned = False

    def update(self, buffer: GateBuffer, target: AffineSum, next_target: AffineSum | None = None) -> None:
        """Append gates that take the counter to `target`. If given, `next_target` must be the next call's target."""
        self._toggle_complemented_top(buffer)
        if self._current is None:
            buffer.extend(self._load(target))
            self._current = target
        else:
            new = self._select_nearer(target, self._current)
            self._add(buffer, self._current, new, next_target)
            self._current, self.complemented = new, new is not target
        self._toggle_complemented_top(buffer)

    def clear(self, buffer: GateBuffer) -> None:
        if self._current is not None:
            self._toggle_complemented_top(buffer)
            self._set_unsigned(buffer, False)
            buffer.extend(self._load(self._current).invert())
            self._current, self.complemented = None, False

    def _select_nearer(self, target: AffineSum, current: AffineSum) -> AffineSum:
        def count_terms(new: AffineSum) -> int:
            changed = np.count_nonzero(new.coefficients != current.coefficients)
            return int(changed) + (new.constant - current.constant) % 2

        return min(
            target, AffineSum(-target.coefficients, 2**self.counter.width - 1 - target.constant), key=count_terms
        )

    def _load(self, target: AffineSum) -> GateBuffer:
        bits = _order_by_low_bit(target.coefficients, target.coefficients != 0, 0)
        return self.counter.load(self._make_terms(target.coefficients, bits), target.constant)

    def _add(self, buffer: GateBuffer, old: AffineSum, new: AffineSum, next_target: AffineSum | None) -> None:
        difference, constant = new.coefficients - old.coefficients, new.constant - old.constant
        unchained = difference != 0
        if not (constant or unchained.any()):
            return
        # Between samples of ±1 every coefficient changes by 0 or 2, so one wire fewer is rotated.
        low = int(self.counter.width > 2 and not (difference & 1).any())
        opening, closing = self._chained, self._chained[:0]
        unchained[opening] = False
        if next_target and self._copy_wire is not None:
            repeated = np.flatnonzero(
                unchained & (self._select_nearer(next_target, new).coefficients != new.coefficients)
            )
            closing = repeated if len(repeated) >= _MIN_CHAIN_LENGTH else closing
        unchained[closing] = False
        bits = np.concatenate([opening, _order_by_low_bit(difference, unchained, low), closing[::-1]])
        self._set_unsigned(buffer, low == 1)
        self.counter.add(
            buffer, self._make_terms(difference, bits), constant, low, *map(self._make_chain, (opening, closing))
        )
        self._chained = closing

    def _make_chain(self, bits: NDArray[np.intp]) -> ParityChain:
        if self._copy_wire is None:
            return NO_CHAIN
        return ParityChain([self._qubits[bit] for bit in bits.tolist()], self._copy_wire)

    def _make_terms(self, coefficients: NDArray[np.int64], bits: NDArray[np.intp]) -> list[Term]:
        return [(self._parities[bit], c) for bit, c in zip(bits.tolist(), coefficients[bits].tolist(), strict=True)]

    def _set_unsigned(self, buffer: GateBuffer, unsigned: bool) -> None:
        if unsigned != self._unsigned:
            self.counter.toggle_sign(buffer)
            self._unsigned = unsigned

    def _toggle_complemented_top(self, buffer: GateBuffer) -> None:
        if self.complemented and self.counter.is_comparator:
            buffer.append_x(self.counter.top)


def _order_by_low_bit(coefficients: NDArray[np.int64], selected: NDArray[np.bool_], low: int) -> NDArray[np.intp]:
    """Return the `selected` indices, with the terms that flip bit `low` first: each transition then updates two."""
    bits = np.flatnonzero(selected)
    return bits[np.argsort(~coefficients[bits] >> low & 1, kind="stable")]
