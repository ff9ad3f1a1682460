"""The gate-level forms: a block of gates, such as a cost layer, and a circuit made of blocks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..jit import compile_if_long
from .gate_table import HAS_ANGLE, INVERSE_KINDS, IS_IN_CLASS, MAX_OPERANDS, QUBIT_COUNTS, GateClass, Kind
from .layout import Layout
from .t_counts import TCounts, count_rotations


@dataclass(frozen=True)
class Resources(TCounts):
    cx: int
    rotations: int
    depth: int  # layers of CX

    def __str__(self) -> str:
        return f"{self.cx:,} CX, {self.rotations:,} rotations, CX depth {self.depth:,}"


@dataclass(frozen=True, eq=False)
class Gates:
    """Gates in order, with one parameter that multiplies the angles marked `scaled`.

    Wires below `qubits` hold weights, and the ancillas follow. As a cost layer with parameter γ,
    a block is exp(−iγH) up to a global phase, and takes its ancillas from 0 back to 0.
    """

    qubits: int
    ancillas: int
    kinds: NDArray[np.uint8]
    operands: NDArray[np.int32]  # gates × 3, in OpenQASM order; padded with −1 on the left, so the target is last
    angles: NDArray[np.float64]  # 0 except for rotations
    scaled: NDArray[np.bool_]
    uncomputed_ands: int = 0  # the number of ccx that only return an AND's ancilla to 0

    @classmethod
    def build(
        cls,
        qubits: int,
        kinds: ArrayLike,
        targets: ArrayLike,
        *,
        controls: ArrayLike = -1,
        first_controls: ArrayLike = -1,
        angles: ArrayLike = 0.0,
        scaled: ArrayLike = False,
        ancillas: int = 0,
    ) -> Gates:
        """Return one gate for each of `targets`; scalar arguments are broadcast.

        `controls` is the operand before the target, and `first_controls` the one before that.
        """
        count = np.size(targets)
        operands = np.empty((count, MAX_OPERANDS), np.int32, order="F")
        operands[:, 0], operands[:, 1], operands[:, 2] = first_controls, controls, targets
        return cls(
            qubits,
            ancillas,
            np.full(count, kinds, np.uint8),
            operands,
            np.full(count, angles, np.float64),
            np.full(count, scaled, np.bool_),
        )

    @classmethod
    def join(cls, blocks: Sequence[Gates]) -> Gates:
        """Concatenate `blocks`, which share their weight wires and their parameter."""
        kinds, operands, angles, scaled = map(np.concatenate, zip(*(block.columns for block in blocks), strict=True))
        ancillas, uncomputed_ands = max(b.ancillas for b in blocks), sum(b.uncomputed_ands for b in blocks)
        return cls(blocks[0].qubits, ancillas, kinds, operands, angles, scaled, uncomputed_ands)

    @property
    def columns(self) -> tuple[NDArray, ...]:
        return self.kinds, self.operands, self.angles, self.scaled

    @property
    def targets(self) -> NDArray[np.int32]:
        return self.operands[:, -1]

    @property
    def controls(self) -> NDArray[np.int32]:
        """The operand before the target, or −1 for a gate on one qubit."""
        return self.operands[:, -2]

    @property
    def wires(self) -> int:
        return self.qubits + self.ancillas

    @cached_property
    def cx(self) -> int:
        return int(np.count_nonzero(self.kinds == Kind.CX))

    @cached_property
    def resources(self) -> Resources:
        """The counts at a generic parameter, where each scaled rotation is arbitrary."""
        return _count_resources([self], self.count_t_gates())

    def count_t_gates(self, parameters: Sequence[float] | None = None) -> TCounts:
        """Count the non-Clifford gates of one application at each of `parameters`, or at one generic parameter."""
        kind_counts = np.bincount(self.kinds, minlength=len(Kind))
        ccx, t = (int(kind_counts[IS_IN_CLASS[gate_class]].sum()) for gate_class in (GateClass.TOFFOLI, GateClass.T))
        fixed = TCounts(toffoli=ccx - self.uncomputed_ands, ccx=ccx, t=t)
        fixed += count_rotations(self.angles[HAS_ANGLE[self.kinds] & ~self.scaled])
        if parameters is None:
            return fixed + TCounts(arbitrary_rotations=int(np.count_nonzero(self.angles[self.scaled])))
        return fixed * len(parameters) + count_rotations(self.angles[self.scaled], parameters)

    def bind_angles(self, parameter: float) -> NDArray[np.float64]:
        """Return the angles, with the scaled ones multiplied by `parameter`."""
        return np.where(self.scaled, self.angles * parameter, self.angles)

    def invert(self) -> Gates:
        """Return the block that undoes this one at the same parameter."""
        reverse = self[::-1]
        return replace(
            reverse, kinds=INVERSE_KINDS[reverse.kinds], angles=-reverse.angles, uncomputed_ands=self.uncomputed_ands
        )

    def relabel(self, wire_map: ArrayLike) -> Gates:
        """Return the block with each wire k replaced by `wire_map[k]`. `qubits` and `ancillas` are unchanged."""
        return replace(self, operands=np.append(wire_map, -1).astype(np.int32)[self.operands.T].T)

    def drop_idle_ancillas(self) -> Gates:
        """Return the block without the ancillas that no gate uses, since some readers drop idle qubits."""
        is_kept = np.arange(self.wires) < self.qubits
        for column in self.operands.T:
            is_kept[column[column >= 0]] = True
        if is_kept.all():
            return self
        return replace(self.relabel(np.cumsum(is_kept) - 1), ancillas=int(is_kept.sum()) - self.qubits)

    def iter_gates(self) -> Iterator[tuple[Kind, list[int], float, bool]]:
        """Yield each gate's kind, its operands in OpenQASM order, its angle, and whether the angle is scaled."""
        kinds = list(Kind)
        for code, operands, angle, scaled in zip(*(column.tolist() for column in self.columns), strict=True):
            yield kinds[code], operands[-kinds[code].qubit_count :], angle, scaled

    def __getitem__(self, rows: slice | NDArray) -> Gates:
        kinds, operands, angles, scaled = (column[rows] for column in self.columns)
        return Gates(self.qubits, self.ancillas, kinds, operands, angles, scaled)

    def __len__(self) -> int:
        return len(self.kinds)

    def __str__(self) -> str:
        return f"{self.resources}, on {self.qubits:,} qubits and {self.ancillas} ancillas"


@dataclass(frozen=True, eq=False)
class Circuit:
    """Blocks applied in order to |0…0⟩, each at its own parameter. The weight wires are then measured.

    With a `layout`, the blocks act on its physical qubits, and `qubits` and `ancillas` remain the logical counts.
    """

    qubits: int
    ancillas: int
    blocks: tuple[tuple[Gates, float], ...]
    layout: Layout | None = None

    @cached_property
    def resources(self) -> Resources:
        parameters: defaultdict[Gates, list[float]] = defaultdict(list)
        for gates, parameter in self.blocks:
            parameters[gates].append(parameter)
        # Blocks without a parameter are counted together, since a schedule can have one for each step.
        fixed = [gates for gates, values in parameters.items() if len(values) == 1 and not gates.scaled.any()]
        t_counts = Gates.join(fixed).count_t_gates() if fixed else TCounts()
        for gates in parameters.keys() - fixed:
            t_counts += gates.count_t_gates(parameters[gates])
        return _count_resources([gates for gates, _ in self.blocks], t_counts)

    def __len__(self) -> int:
        return sum(len(gates) for gates, _ in self.blocks)

    def __str__(self) -> str:
        return f"{len(self):,} gates: {self.resources}"


def _count_resources(blocks: Sequence[Gates], t_counts: TCounts) -> Resources:
    repeats = Counter(blocks)
    cx = sum(gates.cx * count for gates, count in repeats.items())
    rotations = sum(int(np.count_nonzero(HAS_ANGLE[gates.kinds])) * count for gates, count in repeats.items())
    depth = _measure_cx_depth(blocks, max((gates.wires for gates in repeats), default=0))
    return Resources(cx, rotations, depth, **t_counts.get_counts())


def _measure_cx_depth(blocks: Sequence[Gates], wire_count: int) -> int:
    multi_qubit_gates = {}
    for gates in set(blocks):
        rows = QUBIT_COUNTS[gates.kinds] > 1
        multi_qubit_gates[gates] = (*(column[rows] for column in gates.operands.T), gates.kinds[rows] == Kind.CX)
    depths = np.zeros(wire_count, np.int64)
    advance = compile_if_long(_advance_depths, 3 * sum(len(multi_qubit_gates[gates][0]) for gates in blocks))
    for gates in blocks:
        advance(depths, *multi_qubit_gates[gates])
    return int(depths.max(initial=0))


def _advance_depths(
    depths: NDArray[np.int64],
    first_controls: NDArray[np.int32],
    controls: NDArray[np.int32],
    targets: NDArray[np.int32],
    is_cx: NDArray[np.bool_],
) -> None:
    """Every gate synchronises its wires, and only a CX adds a layer."""
    for gate in range(len(targets)):
        first, control, target = first_controls[gate], controls[gate], targets[gate]
        depth = max(depths[control], depths[target])
        if is_cx[gate]:
            depth += 1
        elif first >= 0:
            depth = depths[first] = max(depth, depths[first])
        depths[control] = depths[target] = depth
