"""Emit quadratic phases with one CX for each pair of bits, streaming forms past each other under an ancilla cap.

The wires are link-encoded first: wire i holds bit i ⊕ bit i+1, and the last holds its own bit. A CX from each wire in
turn then takes a target through its product with every bit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ....ir.circuit import Gates
from ....ir.gate_table import Kind
from ....progress import track
from ...strategy import AncillaCapError
from ..gate_buffer import GateBuffer
from .emitter import Emitter
from .plan import Definition, QuadraticPhase
from .scheduling import StageScheduler, count_bits

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _FormLoad:
    """The gates that load some forms at wire `base`. They are built once, and moved to where they are needed."""

    buffer: GateBuffer
    base: int
    offsets: list[int]  # of the loaded bits from `base`

    @cached_property
    def gates(self) -> Gates:
        return self.buffer.to_gates()

    def move_to(self, base: int) -> tuple[Gates, list[int]]:
        operands = self.gates.operands + np.int32(base - self.base) * (self.gates.operands >= self.base)
        return replace(self.gates, operands=operands), [base + offset for offset in self.offsets]


def emit_square(emitter: Emitter, phase: QuadraticPhase) -> None:
    """Emit `phase`, which has one form whose bits are on wires."""
    (form,) = phase.forms
    _add_pair_cx(emitter, len(form), 0)
    if emitter.builds_gates:
        matrix, vector = phase.compute_coefficients()
        wires, weights = [emitter.wires.get(bit, bit) for bit in form], np.array(list(form.values()))
        emitter.blocks += [_build_link_encoding(wires, weights * vector[0])]
        emitter.blocks += [_build_pair_phases(wires, 2 * matrix[0, 0] * np.outer(weights, weights))]


def emit_quadratic_form(
    emitter: Emitter, phase: QuadraticPhase, scheduler: StageScheduler, definitions: Sequence[Definition], stride: int
) -> None:
    """Keep a block of forms resident, stream each later form past it, and go on to the next block.

    When counting, each form of `phase` stands for `stride` forms.
    """
    registers = [{scheduler.owners[bit] for bit in form} for form in phase.forms]
    shared = frozenset(definitions).difference(*registers)
    widths = [count_bits(form_registers) for form_registers in registers] * stride
    top, cap, reserved = emitter.top, emitter.max_ancillas, 1 + count_bits(shared)
    blocks, peak = partition_forms(widths, None if cap is None else cap - reserved)
    if cap is not None and reserved + peak > cap:
        raise AncillaCapError(reserved + partition_forms(widths, 0)[1], cap)
    emitter.link_wire = emitter.allocate(1)[0]
    with emitter.compute(scheduler.schedule_scope(shared, frozenset())):

        def load(indices: Iterable[int]) -> _FormLoad:
            base, buffer, forms = emitter.top, GateBuffer(), list(indices)
            emitter.append_scope(buffer, scheduler.schedule_scope([r for i in forms for r in registers[i]], shared))
            emitter.top = base
            return _FormLoad(buffer, base, [emitter.wires[bit] - base for i in forms for bit in phase.forms[i]])

        remaining = list(accumulate(reversed(widths), initial=0))[::-1]
        for block in blocks:
            _add_pair_cx(emitter, remaining[block.start] - remaining[block.stop], remaining[block.stop])
        # A form is streamed once for each block before its own. A block is loaded at once, so as to share links.
        streamed = [load([index]) for index in range(len(registers))] if len(blocks) > 1 else []
        stream_counts = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        if streamed:
            emitter.cx += 2 * int(stream_counts @ np.tile([form.buffer.cx for form in streamed], stride))
        resident = [load(block) for block in (blocks if stride == 1 else [range(len(registers))])]
        emitter.cx += 2 * stride * sum(forms.buffer.cx for forms in resident)
        if emitter.builds_gates:
            matrix, vector = phase.compute_coefficients()
            for block, forms in track(list(zip(blocks, resident, strict=True)), "Building the quadratic form"):
                emitter.blocks.append(_build_block(phase, matrix, vector, block, forms, streamed))
    emitter.ancilla_count = max(emitter.ancilla_count, reserved + peak)
    emitter.top, emitter.link_wire = top, None


def partition_forms(widths: Sequence[int], max_ancillas: int | None) -> tuple[list[range], int]:
    """Split forms of these `widths` into resident blocks, past each of which all later forms are streamed.

    Returns the blocks and the number of ancillas, which exceeds `max_ancillas` if even single forms do not fit.
    """
    total = sum(widths)
    # Streaming takes one form at a time, and one copy of a resident bit.
    reserves = list(accumulate((width + 1 for width in reversed(widths)), max, initial=0))[::-1]
    blocks, peak, start = [], 0, 0
    while max_ancillas is not None and total > max_ancillas and start < len(widths) - 1:
        stop, width = start + 1, widths[start]
        while width + widths[stop] + reserves[stop + 1] <= max_ancillas:
            stop, width = stop + 1, width + widths[stop]
        blocks.append(range(start, stop))
        peak, total, start = max(peak, width + reserves[stop]), total - width, stop
    return [*blocks, range(start, len(widths))], max(peak, total)


def _add_pair_cx(emitter: Emitter, resident_count: int, streamed_count: int) -> None:
    """Count the CX gates among `resident_count` bits, and between them and `streamed_count` others."""
    pair_count = resident_count * (resident_count - 1) // 2 + resident_count * streamed_count
    emitter.pair_cx += pair_count
    emitter.cx += pair_count + resident_count - 1 + (streamed_count + 2 if streamed_count else 0)


def _build_block(
    phase: QuadraticPhase, matrix: Floats, vector: Floats, block: range, resident: _FormLoad, streamed: list[_FormLoad]
) -> Gates:
    """Return the terms of `phase` within the forms `block`, and between them and each later form."""
    forms = np.array([index for index in block for _ in phase.forms[index]])
    weights = np.array([weight for index in block for weight in phase.forms[index].values()])
    load, wires = resident.move_to(resident.base)
    # A streamed wire starts its walk from a copy of the first bit, and ends it at the last wire.
    first_copy = resident.base + len(wires)
    copy = [Gates.build(0, Kind.CX, [first_copy], controls=wires[0])] if streamed[block.stop :] else []
    blocks = [load, *copy, _build_link_encoding(wires, weights * vector[forms])]
    for index in range(block.stop, len(streamed)):
        gates, form_wires = streamed[index].move_to(first_copy + 1)
        cross = np.outer(list(phase.forms[index].values()), np.append(0, 2 * weights * matrix[index, forms]))
        controls = np.tile([first_copy, *wires], len(form_wires))
        blocks += [gates, _interleave(np.repeat(form_wires, len(wires) + 1), controls, cross.ravel()), gates.invert()]
    pairs = _build_pair_phases(wires, 2 * np.outer(weights, weights) * matrix[np.ix_(forms, forms)])
    return Gates.join([*blocks, pairs, *copy, load.invert()])


def _build_link_encoding(wires: Sequence[int], coefficients: Floats) -> Gates:
    """Return Σ `coefficients`[i] · Z_i, and then the gates that XOR each of `wires` with the next."""
    gates = _interleave(np.array(wires), np.array([*wires[1:], -1]), coefficients)
    return gates[:-1]


def _build_pair_phases(wires: Sequence[int], matrix: Floats) -> Gates:
    """Return Σ `matrix`[i, j] · Z_i · Z_j over i < j on the link-encoded `wires`, which end in binary."""
    rows, columns = np.triu_indices(len(wires), 1)
    indices = np.asarray(wires, np.int32)
    return _interleave(indices[rows], indices[columns], matrix[rows, columns])


def _interleave(targets: NDArray[np.integer], controls: NDArray[np.integer], coefficients: Floats) -> Gates:
    """For each index, return a Z term on the target unless its coefficient is 0, and then a CX onto the target."""
    is_cx = np.tile([False, True], len(targets))
    angles = np.where(is_cx, 0.0, 2 * np.repeat(coefficients, 2))
    kept = is_cx | (angles != 0)
    return Gates.build(
        0,
        np.where(is_cx, Kind.CX, Kind.RZ)[kept],
        np.repeat(targets, 2)[kept],
        controls=np.where(is_cx, np.repeat(controls, 2), -1)[kept],
        angles=angles[kept],
        scaled=~is_cx[kept],
    )
