"""A cost layer on physical qubits, and the list of gates and swaps from which one is built."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import neg

import numpy as np

from ...analysis.candidate import Candidate, CostEstimate
from ...analysis.count import EXACT
from ...ir.circuit import Gates
from ...ir.coupling import CouplingSpec
from ...ir.gate_table import Kind
from ...ir.layout import Layout


@dataclass(frozen=True, eq=False)
class RoutedLayer:
    """`gates` act on physical qubits, and move each weight bit from its initial to its final position in `layout`."""

    gates: Gates
    layout: Layout
    ancillas: int = 0  # of the logical layer

    def reverse(self) -> RoutedLayer:
        """Return the layer that applies the same phases from the final layout back to the initial one.

        It is the inverse at −γ, so scaled angles keep their sign.
        """
        inverse = self.gates.invert()
        gates = replace(inverse, angles=np.where(inverse.scaled, -inverse.angles, inverse.angles))
        return RoutedLayer(gates, Layout(self.layout.size, self.layout.final, self.layout.initial), self.ancillas)

    def relabel(self, qubits: Sequence[int], size: int) -> RoutedLayer:
        """Return the layer with each qubit k replaced by `qubits[k]`, in a register of `size`."""
        initial, final = (tuple(qubits[k] for k in layout) for layout in (self.layout.initial, self.layout.final))
        gates = replace(self.gates.relabel(qubits), qubits=size, ancillas=0)
        return RoutedLayer(gates, Layout(size, initial, final), self.ancillas)


@dataclass(frozen=True, eq=False)
class RoutedCandidate(Candidate):
    """Its estimate is the all-to-all count, as a lower bound. Its layer acts on bits in the mixer's basis."""

    coupling: CouplingSpec = field(kw_only=True)
    route: Callable[[], RoutedLayer] = field(kw_only=True)

    @cached_property
    def routed_layer(self) -> RoutedLayer:
        return self.route()

    @cached_property
    def layer(self) -> Gates:
        return self.routed_layer.gates

    @property
    def refined_estimate(self) -> CostEstimate:
        if "routed_layer" not in vars(self):
            return self.estimate
        return replace(self.estimate, cx=self.layer.cx, kind=EXACT, ancillas=self.routed_layer.ancillas)


class SwapRouter:
    """Places the gates of a logical block between swaps. A swap next to a CX on the same pair adds one CX, not three.

    One-qubit gates are placed as late as possible, so that they never separate a CX from a swap.
    """

    def __init__(self, gates: Gates, positions: Sequence[int], size: int) -> None:
        """Wire k of `gates` starts on qubit `positions[k]` of `size`."""
        self._gates, self._size, self._initial = gates, size, tuple(positions[: gates.qubits])
        self.positions = list(positions)
        self._wires = {qubit: wire for wire, qubit in enumerate(positions)}
        self._is_cx = (gates.controls >= 0).tolist()
        self._pending: list[list[int]] = [[] for _ in positions]  # each wire's gates, last first
        for index, (control, target) in reversed(list(enumerate(gates.operands[:, -2:].tolist()))):
            for wire in (control, target)[control < 0 :]:
                self._pending[wire].append(index)
        # Rows of (control, target, gate index). The index is −1 for the gates of a swap.
        self._groups: list[list[tuple[int, int, int]]] = []
        self._last_groups: dict[int, int] = {}

    def apply_swap(self, first: int, second: int) -> None:
        """Exchange the wires on the qubits `first` and `second`."""
        wires = self._wires.pop(first, None), self._wires.pop(second, None)
        for wire, qubit in zip(wires, (second, first), strict=True):
            if wire is not None:
                self._wires[qubit], self.positions[wire] = wire, qubit
        if (group := self._get_shared_group(first, second)) and group[-1][2] >= 0:
            control, target, _ = group.pop()
            group += [(target, control, -1), (control, target, -1)]
        elif wires != (None, None):
            self._append_group(first, second, [(first, second, -1), (second, first, -1), (first, second, -1)])

    def apply_cx(self, control: int, target: int, index: int | None = None) -> None:
        """Place the CX `index` on the qubits `control` and `target`; by default the next gate of their wires."""
        rows = [*self._pop_one_qubit_gates(control), *self._pop_one_qubit_gates(target)]
        index = self._pending[self._wires[control]][-1] if index is None else index
        for qubit in (control, target):
            pending = self._pending[self._wires[qubit]]
            del pending[bisect_left(pending, -index, key=neg)]
        group = self._get_shared_group(control, target)
        if group and len(group) == 3 and all(row[2] < 0 for row in group):
            group[:] = [(-1, control + target - qubit, gate) for _, qubit, gate in rows]
            group += [(control, target, -1), (target, control, -1)]
        else:
            self._append_group(control, target, [*rows, (control, target, index)])

    def to_layer(self) -> RoutedLayer:
        """Return the placed gates, once every CX has been applied."""
        rows = [row for group in self._groups for row in group]
        rows += [row for qubit in self.positions for row in self._pop_one_qubit_gates(qubit)]
        controls, targets, indices = np.array(rows, np.int32).reshape(-1, 3).T
        source = Gates.join([self._gates, Gates.build(0, Kind.CX, [1], controls=0)])[indices]
        gates = Gates.build(
            self._size, source.kinds, targets, controls=controls, angles=source.angles, scaled=source.scaled
        )
        layout = Layout(self._size, self._initial, tuple(self.positions[: self._gates.qubits]))
        return RoutedLayer(gates, layout, self._gates.ancillas)

    def _pop_one_qubit_gates(self, qubit: int) -> list[tuple[int, int, int]]:
        pending, rows = self._pending[self._wires[qubit]], []
        while pending and not self._is_cx[pending[-1]]:
            rows.append((-1, qubit, pending.pop()))
        return rows

    def _get_shared_group(self, first: int, second: int) -> list[tuple[int, int, int]]:
        index = self._last_groups.get(first, -1)
        return self._groups[index] if index == self._last_groups.get(second) else []

    def _append_group(self, first: int, second: int, rows: list[tuple[int, int, int]]) -> None:
        self._last_groups[first] = self._last_groups[second] = len(self._groups)
        self._groups.append(rows)
