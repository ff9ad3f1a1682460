"""Lower an arithmetic plan to rotation counters, within an ancilla cap.

Input:     ArithmeticPlan.
Output:    Gates, or only their CX and ancilla counts.
Invariant: the layer gives each basis state the phase −γ · (the plan's phases), and returns its ancillas to 0.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....ir.circuit import Gates
from ....progress import track
from ...strategy import AncillaCapError
from ..counter import Counter
from ..gate_buffer import GateBuffer
from ..running_counter import AffineSum, RunningCounter
from .counters import append_gray_decoding, append_parity_phase
from .emitter import Emitter
from .forms import emit_quadratic_form, emit_square
from .plan import ArithmeticPlan, Parity, ParityPhase, QuadraticPhase, Register, UnitIndex
from .scheduling import Batch, Schedule, Scope, StageScheduler

_MAX_PROBE_LENGTH = 6  # consecutive stages, at each of up to three positions
_MAX_EXACT_CX = 6_000_000  # Planning and counting a layer of this size takes about three seconds.
_MAX_RECHECKED_QUBITS = 20_000  # summed over stages
_CX_PER_STAGE = 500  # the fixed time of planning a stage, in the same unit


@dataclass(frozen=True)
class LayerCost:
    cx: int
    ancillas: int
    is_exact: bool
    pair_cx: int = 0  # the part of `cx` in quadratic phases


def count_layer(
    plan: ArithmeticPlan, max_ancillas: int | None, *, is_probe: bool = False, stride: int = 1
) -> LayerCost:
    """Count the layer of `plan`, or estimate it from a few stages if it is large; if `is_probe`, from one.

    `stride` is the number of forms that each form of a quadratic phase stands for.
    """
    count = plan.stage_count
    probe = _Lowering(plan, max_ancillas, stride, builds_gates=False)
    probe.apply_stages([plan.widest_stage])
    first, emitter = probe.get_cost(), probe.emitter
    if count > 1 and is_probe:
        return LayerCost(first.cx * count, first.ancillas, False, first.pair_cx * count)
    if count <= 2 * _MAX_PROBE_LENGTH or (first.cx + _CX_PER_STAGE) * count <= _MAX_EXACT_CX:
        if count > 1:
            probe = _Lowering(plan, max_ancillas, stride, builds_gates=False)
            probe.apply_stages(track(range(count), "Counting gates"))
        probe.finish()
        return probe.get_cost()
    # The cost of a stage depends on the one before it, so stages are probed in consecutive runs.
    length, probed_cx = min(max(_MAX_EXACT_CX // (12 * first.cx + 1), 1), _MAX_PROBE_LENGTH), 0
    centers = [count // 2] if 12 * first.cx > _MAX_EXACT_CX else [count // 6, count // 2, 5 * count // 6]
    for center in centers:
        start = min(max(center - length // 2, 1), count - length)
        probe.apply_stages([start - 1])
        probed_cx -= emitter.cx
        probe.apply_stages(range(start, start + length))
        probed_cx += emitter.cx
    before = emitter.cx
    probe.finish()
    cx = first.cx + probed_cx * (count - 1) // (len(centers) * length) + emitter.cx - before
    return LayerCost(cx, emitter.ancilla_count, False, first.pair_cx * count)


def build_layer(plan: ArithmeticPlan, max_ancillas: int | None) -> Gates:
    """Return the gates of `plan` on at most `max_ancillas` ancillas."""
    lowering = _Lowering(plan, max_ancillas, 1, builds_gates=True)
    lowering.apply_stages(track(range(plan.stage_count), "Building the cost layer"))
    lowering.finish()
    return replace(Gates.join(lowering.emitter.blocks), qubits=plan.qubit_count, ancillas=lowering.get_cost().ancillas)


class _Lowering:
    """At the bottom of the stack of ancillas, first-layer counters persist and are updated from stage to stage."""

    def __init__(self, plan: ArithmeticPlan, max_ancillas: int | None, stride: int, *, builds_gates: bool) -> None:
        self.emitter = Emitter(plan.qubit_count, max_ancillas, builds_gates=builds_gates)
        self._plan = plan
        self._stride = stride
        self._running: dict[UnitIndex, RunningCounter] = {}
        self._weight_terms: defaultdict[Parity, float] = defaultdict(float)  # summed over all stages

    def get_cost(self) -> LayerCost:
        return LayerCost(self.emitter.cx, self.emitter.ancilla_count, self._stride == 1, self.emitter.pair_cx)

    def apply_stages(self, indices: Iterable[int]) -> None:
        for index in indices:
            try:
                self._apply_stage(index)
            except AncillaCapError as error:
                raise AncillaCapError(
                    error.required, error.cap, partial(self._find_sufficient_cap, error.required)
                ) from None

    def finish(self) -> None:
        buffer = self._clear_running_counters()
        append_parity_phase(buffer, (term for term in self._weight_terms.items() if term[1]))
        self.emitter.emit(buffer)

    def _find_sufficient_cap(self, cap: int) -> int:
        """Return `cap`, increased to what every stage needs; in a large plan, evenly spaced stages are checked."""
        count = self._plan.stage_count
        for index in range(0, count, 1 + count * self._plan.qubit_count // _MAX_RECHECKED_QUBITS):
            try:
                _Lowering(self._plan, cap, self._stride, builds_gates=False)._apply_stage(index)
            except AncillaCapError as error:
                cap = error.required
        return cap

    def _apply_stage(self, index: int) -> None:
        stage, emitter = self._plan.build_stage(index), self.emitter
        nodes = (*stage.definitions, *stage.phases)
        emitter.read_bits = set[int]().union(*(parity for node in nodes for parity in node.parities))
        scheduler = StageScheduler(stage)
        match stage.phases:
            case [QuadraticPhase() as phase] if len(phase.forms) > 1:
                return emit_quadratic_form(emitter, phase, scheduler, stage.definitions, self._stride)
        schedule = scheduler.schedule(emitter.max_ancillas)
        with emitter.compute(*self._update_running_counters(schedule)):
            for part in schedule.phases:
                with emitter.compute(part.scope):
                    for node, parities in part.terms.items():
                        if isinstance(node, ParityPhase):
                            self._apply_parity_phase(node, parities or node.terms)
                        elif isinstance(node, QuadraticPhase):
                            emit_square(emitter, node)

    def _update_running_counters(self, schedule: Schedule) -> tuple[Scope, GateBuffer]:
        """Returns the rest of the resident scope, and the gates that convert the counters to binary."""
        first, *later = schedule.resident.batches or [Batch([], [])]
        registers: dict[UnitIndex, Register] = {}
        for definition in first.definitions if self._plan.stage_count > 1 else ():
            if (
                isinstance(definition, Register)
                and definition.unit in self._plan.unit_qubits
                and _is_affine(definition)
            ):
                registers.setdefault(definition.unit, definition)
        buffer, decoding = self._resize_running_counters(registers, schedule.peak), GateBuffer()
        for unit, register in registers.items():
            running, terms = self._running[unit], {qubit: value for (qubit,), value in register.terms.items()}
            coefficients = np.array([terms.get(qubit, 0) for qubit in self._plan.unit_qubits[unit]], np.int64)
            running.update(buffer, AffineSum(coefficients, register.constant))
            wires = running.counter.wires
            self.emitter.wires.update(zip(register.bits, wires, strict=False))
            if running.complemented:
                decoding.append_x(wires[0])
            append_gray_decoding(decoding, wires, self.emitter.count_read_bits(register.bits[: len(wires) - 1]))
        self.emitter.emit(buffer)
        loaded = set(registers.values())
        parts = [replace(part, terms={n: t for n, t in part.terms.items() if n not in loaded}) for part in first.parts]
        return Scope([Batch([d for d in first.definitions if d not in loaded], parts), *later]), decoding

    def _resize_running_counters(self, registers: dict[UnitIndex, Register], peak: int) -> GateBuffer:
        """Give each of `registers` a counter. Counters only grow, unless a stage that needs `peak` would not fit."""
        widths = {unit: len(register.bits) for unit, register in registers.items()}
        current = {unit: running.counter.width for unit, running in self._running.items()}
        padded = {unit: max(current.get(unit, 0), widths.get(unit, 0)) for unit in current | widths}
        cap = self.emitter.max_ancillas
        if cap is None or peak + sum(padded.values()) - sum(widths.values()) <= cap:
            widths = padded
        if widths == current:
            return GateBuffer()
        buffer = self._clear_running_counters()
        for unit, width in widths.items():
            counter = Counter(self.emitter.allocate(width).start, width, is_comparator=True)
            self._running[unit] = RunningCounter(counter, self._plan.unit_qubits[unit])
        return buffer

    def _clear_running_counters(self) -> GateBuffer:
        buffer = GateBuffer()
        for running in self._running.values():
            running.clear(buffer)
        self._running, self.emitter.top = {}, self._plan.qubit_count
        return buffer

    def _apply_parity_phase(self, phase: ParityPhase, parities: Iterable[Parity]) -> None:
        buffer, terms = GateBuffer(), []
        for parity in parities:
            if max(parity) < self._plan.qubit_count:
                self._weight_terms[parity] += phase.terms[parity]
            else:
                terms.append((self.emitter.to_wires(parity), phase.terms[parity]))
        append_parity_phase(buffer, terms)
        self.emitter.emit(buffer)


def _is_affine(register: Register) -> bool:
    """Whether a running counter can hold `register`: a sum of single weight bits with small integer coefficients."""
    has_small_terms = all(len(parity) == 1 and abs(value) < 2**32 for parity, value in register.terms.items())
    return not register.shift and 1 < len(register.bits) < 32 and has_small_terms
