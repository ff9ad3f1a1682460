"""The arithmetic plan: integer registers defined from weight bits, and the loss as phases on their bits.

A plan is declarative. It has no wires and no order of uncomputation, so that each lowering chooses its own.
Bits are numbered within a stage: the weight qubits come first, and each definition adds new ones.

Invariant: for each assignment of the weight bits, the sum of all phases of all stages is the loss without its
penalty, up to a constant. Z is 1 − 2·bit.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

type Parity = frozenset[int]  # the XOR of these bits
type UnitIndex = tuple[int, int]  # the layer, and the unit in it


@dataclass(frozen=True, eq=False)
class Register:
    """`bits`, least significant first, hold (constant + Σ coefficient · parity) / 2^shift, modulo 2^len(bits).

    Each parity counts as 0 or 1, coefficients may be negative, and the division is exact.
    """

    bits: range
    terms: Mapping[Parity, int]
    constant: int
    unit: UnitIndex
    shift: int = 0

    @property
    def parities(self) -> Iterable[Parity]:
        return self.terms


@dataclass(frozen=True)
class Literal:
    parity: Parity
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Conjunction:
    """One bit that holds `left` AND `right`."""

    bits: range
    left: Literal
    right: Literal
    unit: UnitIndex

    @property
    def parities(self) -> Iterable[Parity]:
        return self.left.parity, self.right.parity


type Definition = Register | Conjunction


@dataclass(frozen=True, eq=False)
class ParityPhase:
    """Σ coefficient · (product of Z over the parity's bits)."""

    terms: Mapping[Parity, float]

    @property
    def parities(self) -> Iterable[Parity]:
        return self.terms


@dataclass(frozen=True, eq=False)
class QuadraticPhase:
    """Pᵀ·matrix·P + vector·P, where P[m] = Σ coefficient · Z(bit) over `forms[m]`.

    No bit occurs in two forms. `compute_coefficients` returns the symmetric matrix and the vector; counting gates
    does not need them.
    """

    forms: tuple[Mapping[int, float], ...]
    compute_coefficients: Callable[[], tuple[NDArray[np.float64], NDArray[np.float64]]]

    @property
    def parities(self) -> Iterable[Parity]:
        return map(frozenset, self.forms)


type Phase = ParityPhase | QuadraticPhase


@dataclass(frozen=True, eq=False)
class Stage:
    """One additive part of the loss, such as a sample. Each definition reads only bits defined before it."""

    definitions: tuple[Definition, ...]
    phases: tuple[Phase, ...]


@dataclass(frozen=True, eq=False)
class ArithmeticPlan:
    """`build_stage(index)` builds a stage on demand, so that a large plan can be estimated from a few.

    Consecutive stages are similar: the pre-activation of a first-layer unit often differs in few terms. It is the
    first register of that unit, and `unit_qubits` lists the weight qubits that it reads in any stage.
    """

    qubit_count: int
    stage_count: int
    build_stage: Callable[[int], Stage]
    widest_stage: int = 0  # the index of the stage that is expected to need the most ancillas
    unit_qubits: Mapping[UnitIndex, Sequence[int]] = field(default_factory=dict)
