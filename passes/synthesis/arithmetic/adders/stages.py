"""The gates of an arithmetic plan's stages: compute the registers with adders, apply the phases, and uncompute.

Registers of weight bits are either summed afresh, with partial sums shared within a batch, at one ancilla for each AND;
or kept, and updated in place by the terms that differ from the previous stage, in any number of ancillas.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor

from ..integer.plan import Conjunction, Parity, ParityPhase, QuadraticPhase, Register, Stage, UnitIndex
from .and_network import ONE, ZERO, AndNetwork, Bit
from .carry_save import add_in_place, compute_partial_sums, compute_sum, to_operands
from .phasing import ZTerm, apply_z_terms, merge_terms

type RegisterKey = tuple[UnitIndex, int]  # a unit, and an index among its registers of weight bits

_MAX_MERGED_TERMS = 2**13  # of a quadratic phase, which bounds the memory


def find_weight_registers(stage: Stage, qubit_count: int) -> dict[RegisterKey, Register]:
    """Return the registers of `stage` that read only the `qubit_count` weight bits."""
    registers, counts = {}, Counter[UnitIndex]()
    for definition in stage.definitions:
        if isinstance(definition, Register) and max(map(max, definition.terms), default=0) < qubit_count:
            registers[definition.unit, counts[definition.unit]] = definition
            counts[definition.unit] += 1
    return registers


def get_sum_width(register: Register) -> int:
    """Return the width of `register`'s sum before its shift."""
    return len(register.bits) + register.shift


class _StageBits:
    """Maps a stage's bits to XORs of wires. Weight bits are their own wires."""

    def __init__(self, bits: Mapping[int, Bit] | None = None) -> None:
        self._bits = dict(bits or {})

    def copy(self) -> _StageBits:
        return _StageBits(self._bits)

    def define(self, definition: Register | Conjunction, bits: Sequence[Bit]) -> None:
        shift = definition.shift if isinstance(definition, Register) else 0
        self._bits.update(zip(definition.bits, bits[shift:], strict=False))

    def is_defined(self, definition: Register | Conjunction) -> bool:
        return not definition.bits or definition.bits[0] in self._bits

    def resolve(self, parity: Parity, negated: bool = False) -> Bit:
        return reduce(xor, (self._bits.get(bit, frozenset([bit])) for bit in parity), ONE if negated else ZERO)


@dataclass
class _KeptRegister:
    wires: list[int]
    terms: Mapping[Parity, int]
    constant: int = 0


class StageLowering:
    """Appends batches of stages to `network`, and at the end applies `weight_terms`.

    Stage k of each batch keeps the registers of `kept_widths[k]` loaded for stage k of the next.
    """

    def __init__(
        self, network: AndNetwork, kept_widths: Sequence[Mapping[RegisterKey, int]], weight_terms: Sequence[ZTerm]
    ) -> None:
        self.network = network
        self.is_split = False  # whether a batch exceeded the cap
        self._kept = [
            {key: _KeptRegister([network.allocate() for _ in range(width)], {}) for key, width in widths.items()}
            for widths in kept_widths
        ]
        self._weight_terms = list(weight_terms)  # on weight wires alone, so that those of all stages can be merged

    def append_batch(self, stages: Sequence[Stage]) -> None:
        """Apply the phases of `stages`: together if their carries fit, else in halves, else with in-place adders."""
        stage_bits = [_StageBits() for _ in stages]
        for kept, stage, bits in zip(self._kept, stages, stage_bits, strict=False):
            for key, register in find_weight_registers(stage, self.network.qubit_count).items():
                bits.define(register, self._update_kept(kept[key], register))
        self._append_within_cap(stages, stage_bits)

    def finish(self) -> None:
        """Clear the kept registers, and apply the terms on weight wires."""
        for registers in self._kept:
            for kept in registers.values():
                self._set_kept(kept, {}, 0)
        self.network.release_all()
        apply_z_terms(self.network, merge_terms(self._weight_terms))

    def _append_within_cap(self, stages: Sequence[Stage], initial_bits: list[_StageBits]) -> None:
        network, start = self.network, self.network.checkpoint
        # Stages are batched to add up their phases, which takes about one ancilla for each term.
        term_count = sum(len(phase.terms) for s in stages for phase in s.phases if isinstance(phase, ParityPhase))
        reserve = min(term_count, network.free_ancillas // 2) if len(stages) > 1 else 0
        for in_place in (False, True):
            stage_bits = [bits.copy() for bits in initial_bits]
            if self._try_compute(stages, stage_bits, in_place=in_place) and (
                in_place or network.free_ancillas >= reserve
            ):
                break
            network.discard_since(start)
            self.is_split = True
            if half := len(stages) // 2:
                self._append_within_cap(stages[:half], initial_bits[:half])
                self._append_within_cap(stages[half:], initial_bits[half:])
                return
        stop = network.checkpoint
        self._apply_phases(stages, stage_bits)
        network.uncompute(start, stop)

    def _try_compute(self, stages: Sequence[Stage], stage_bits: list[_StageBits], *, in_place: bool) -> bool:
        """Compute the definitions of `stages`. Unless `in_place`, stop and return False once they exceed the cap."""
        network = self.network
        if not (in_place or self._kept or self._try_compute_shared(stages, stage_bits)):
            return False
        for stage, bits in zip(stages, stage_bits, strict=True):
            for definition in stage.definitions:
                if isinstance(definition, Conjunction):
                    left, right = (
                        bits.resolve(side.parity, side.negated) for side in (definition.left, definition.right)
                    )
                    bits.define(definition, [frozenset([network.compute_and(left, right)])])
                elif not bits.is_defined(definition):
                    bits.define(definition, self._compute_register(definition, bits, in_place=in_place))
                if network.free_ancillas < 0 and not in_place:
                    return False
        return True

    def _try_compute_shared(self, stages: Sequence[Stage], stage_bits: list[_StageBits]) -> bool:
        """Compute each unit's registers of weight bits for all `stages` at once. Return whether they fit."""
        members: defaultdict[RegisterKey, list[tuple[Register, _StageBits]]] = defaultdict(list)
        for stage, bits in zip(stages, stage_bits, strict=True):
            for key, register in find_weight_registers(stage, self.network.qubit_count).items():
                members[key].append((register, bits))
        for group in members.values():
            rows = [register.terms for register, _ in group]
            parities = dict.fromkeys(parity for row in rows for parity in row)
            terms = [(parity, tuple([row.get(parity, 0) for row in rows])) for parity in parities]
            partial_sums = compute_partial_sums(self.network, terms, len(rows))
            for (register, bits), (operands, constant) in zip(group, partial_sums, strict=True):
                total = compute_sum(self.network, operands, constant + register.constant, get_sum_width(register))
                bits.define(register, total)
            if self.network.free_ancillas < 0:
                return False
        return True

    def _compute_register(self, register: Register, bits: _StageBits, *, in_place: bool) -> list[Bit]:
        terms = [(bits.resolve(parity), coefficient) for parity, coefficient in register.terms.items()]
        if in_place:
            wires = [self.network.allocate() for _ in range(get_sum_width(register))]
            operands, constant = to_operands(terms)
            add_in_place(self.network, wires, operands, constant + register.constant)
            return [frozenset([wire]) for wire in wires]
        ((operands, constant),) = compute_partial_sums(self.network, [(bit, (value,)) for bit, value in terms], 1)
        return compute_sum(self.network, operands, constant + register.constant, get_sum_width(register))

    def _update_kept(self, kept: _KeptRegister, register: Register) -> list[Bit]:
        """Update `kept` to `register`'s sum m, or to its complement −1 − m if fewer terms change. Return m's bits."""
        matches = sum(kept.terms.get(parity) == value for parity, value in register.terms.items())
        opposites = sum(kept.terms.get(parity) == -value for parity, value in register.terms.items())
        if opposites > matches:
            self._set_kept(kept, {parity: -value for parity, value in register.terms.items()}, ~register.constant)
        else:
            self._set_kept(kept, register.terms, register.constant)
        return [frozenset([wire]) | (ONE if opposites > matches else ZERO) for wire in kept.wires]

    def _set_kept(self, kept: _KeptRegister, terms: Mapping[Parity, int], constant: int) -> None:
        parities = dict.fromkeys([*terms, *kept.terms])
        operands, offset = to_operands((key, terms.get(key, 0) - kept.terms.get(key, 0)) for key in parities)
        add_in_place(self.network, kept.wires, operands, offset + constant - kept.constant)
        kept.terms, kept.constant = terms, constant

    def _apply_phases(self, stages: Sequence[Stage], stage_bits: list[_StageBits]) -> None:
        terms: list[ZTerm] = []
        for stage, bits in zip(stages, stage_bits, strict=True):
            for phase in stage.phases:
                if isinstance(phase, QuadraticPhase):
                    for row in _iter_quadratic_rows(phase, bits):
                        terms += row
                        if len(terms) > _MAX_MERGED_TERMS:
                            apply_z_terms(self.network, merge_terms(terms))
                            terms.clear()
                else:
                    terms += [(bits.resolve(parity), coefficient) for parity, coefficient in phase.terms.items()]
        terms = merge_terms(terms)
        self._weight_terms += [term for term in terms if max(term[0]) < self.network.qubit_count]
        apply_z_terms(self.network, [term for term in terms if max(term[0]) >= self.network.qubit_count])


def _iter_quadratic_rows(phase: QuadraticPhase, bits: _StageBits) -> Iterator[list[ZTerm]]:
    """Yield the Z terms of each row of the upper triangle of `phase`, with its linear term."""
    matrix, vector = phase.compute_coefficients()
    forms = [[(bits.resolve(frozenset([bit])), value) for bit, value in form.items()] for form in phase.forms]
    for index, form in enumerate(forms):
        terms = [(bit, value * float(vector[index])) for bit, value in form]
        for other, entry in enumerate(matrix[index, index:].tolist(), index):
            factor = entry if other == index else 2 * entry
            terms += [(left ^ right, factor * a * b) for left, a in form for right, b in forms[other]] if entry else []
        yield terms
