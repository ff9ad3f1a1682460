"""Three ways to keep a first-layer unit's output bit on an ancilla from one sample to the next."""

from abc import ABC, abstractmethod

import numpy as np

from .counter import Counter
from .gate_buffer import GateBuffer
from .running_counter import AffineSum, RunningCounter
from .sums import InputSums
from .table_bit import TableBit
from .tables import TableCache


class HiddenBit(ABC):
    @abstractmethod
    def update(self, buffer: GateBuffer, sample: int) -> None: ...

    @abstractmethod
    def clear(self, buffer: GateBuffer) -> None: ...


class TableHiddenBit(HiddenBit):
    """One rotation ancilla, driven by the Z terms of the unit's truth table."""

    def __init__(self, sums: InputSums, wire: int, tables: TableCache) -> None:
        self._sums = sums
        self._bit = TableBit(wire, sums.qubits)
        self._tables = tables

    def update(self, buffer: GateBuffer, sample: int) -> None:
        row = self._sums.coefficients[sample]
        used = np.flatnonzero(row).tolist()
        terms = self._tables.get_step_terms(
            {frozenset([k]): int(row[k]) for k in used}, int(self._sums.cutoffs[sample])
        )
        masks = [0]
        for bit in used:
            masks += [mask | 1 << bit for mask in masks]
        self._bit.update(buffer, {masks[mask]: value for mask, value in terms.items()})

    def clear(self, buffer: GateBuffer) -> None:
        self._bit.clear(buffer)


class CounterHiddenBit(HiddenBit):
    """The top bit of a counter that stays loaded."""

    def __init__(self, sums: InputSums, counter: Counter) -> None:
        self._sums = sums
        self._counter = RunningCounter(counter, sums.qubits)

    def update(self, buffer: GateBuffer, sample: int) -> None:
        half = 2 ** (self._counter.counter.width - 1)
        self._counter.update(
            buffer, AffineSum(self._sums.get_coefficients(sample), half - int(self._sums.cutoffs[sample]))
        )

    def clear(self, buffer: GateBuffer) -> None:
        self._counter.clear(buffer)


class CopiedHiddenBit(CounterHiddenBit):
    """A copy of the top bit of a shared counter. One load both erases the old bit and copies the new one."""

    def __init__(self, sums: InputSums, counter: Counter, wire: int) -> None:
        super().__init__(sums, counter)
        self._wire = wire
        self._copied_samples: list[int] = []

    def update(self, buffer: GateBuffer, sample: int) -> None:
        self._toggle(buffer, [*self._copied_samples, sample])
        self._copied_samples = [sample]

    def clear(self, buffer: GateBuffer) -> None:
        self._toggle(buffer, self._copied_samples)

    def _toggle(self, buffer: GateBuffer, samples: list[int]) -> None:
        for sample in samples:
            super().update(buffer, sample)
            buffer.append_cx([self._counter.counter.top], self._wire)
            buffer.ancillas.add(self._wire)
        super().clear(buffer)
