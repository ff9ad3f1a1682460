"""Select how an arithmetic plan is laid out on adders, and count or build its gates.

Input:     ArithmeticPlan, and further Z terms on the weight qubits.
Output:    LoweredPlan; AncillaCapError if no layout fits.
Invariant: the layer gives each basis state the phase −γ·loss up to a constant, and returns its ancillas to 0.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import batched, chain
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....ir.circuit import Gates
from ....ir.t_counts import TCounts
from ....progress import track
from ...strategy import AncillaCapError
from ..integer.plan import ArithmeticPlan, Conjunction, QuadraticPhase, Stage
from .and_network import AndNetwork
from .phasing import ZTerm
from .stages import RegisterKey, StageLowering, find_weight_registers, get_sum_width

_BATCH_SIZES = (1, *(factor << shift for shift in range(16) for factor in (2, 3)))

# Without a cap, T gates keep falling as ancillas grow to the size of the whole layer, so the default is bounded.
_MAX_SMALL_WEIGHTS = 16
_SIMULABLE_QUBITS = 24
_MIN_DEFAULT_ANCILLAS = 256

# Work is counted in terms, each of which takes about 10 µs.
_MAX_EXACT_WORK = 300_000
_MAX_PROBE_WORK = 6_000
_MAX_BATCH_WORK = 200_000
_MAX_PROBE_STAGES = 12
_MAX_LAYOUT_GAIN = 5  # of the best layout over the first; it only decides when to stop comparing
_MIN_PROBE_UPDATES = 3  # of each kept register, counting its load
_MAX_KEPT_PROBE_WORK = 30_000
_MAX_PROBED_FORM_BITS = 150


@dataclass(frozen=True)
class LoweredPlan:
    """The counts of a layer, extrapolated from a few stages unless `is_exact`, and the function that builds it."""

    cx: int
    t_counts: TCounts
    ancillas: int
    is_exact: bool
    build: Callable[[], Gates]

    @classmethod
    def from_layer(cls, layer: Gates) -> LoweredPlan:
        return cls(layer.cx, layer.count_t_gates(), layer.ancillas, True, lambda: layer)


class _Layout(NamedTuple):
    batch_size: int  # the stages whose phases are added up together
    keeps_registers: bool

    def split(self, stages: Sequence[Stage]) -> list[Sequence[Stage]]:
        """Return `stages` in batches. A kept register goes through consecutive stages, which differ least."""
        if not self.keeps_registers:
            return list(batched(stages, self.batch_size, strict=False))
        batch_count = -(-len(stages) // self.batch_size)
        return [stages[index::batch_count] for index in range(batch_count)]


def lower_plan(
    plan: ArithmeticPlan,
    weight_terms: Sequence[ZTerm],
    max_ancillas: int | None,
    *,
    stride: int = 1,
    t_limit: float = inf,
) -> LoweredPlan:
    """Return the layout of `plan` and `weight_terms` with the least T count on at most `max_ancillas`.

    If that is None, a small network stays within 24 qubits where it can, so that it can be simulated. Otherwise the
    cap is twice the weight qubits or twice the registers, and at least 256.
    With `stride` > 1, `plan` holds one register in `stride`, and the counts are scaled up.
    A layer whose estimated `t_total` is over `t_limit` is not counted exactly.
    """
    planner = _Planner(plan, weight_terms, stride, t_limit)
    if max_ancillas is not None:
        return planner.select_layout(max_ancillas)
    if plan.qubit_count <= _MAX_SMALL_WEIGHTS:
        with suppress(AncillaCapError):
            return planner.select_layout(_SIMULABLE_QUBITS - plan.qubit_count)
    try:
        return planner.select_layout(max(_MIN_DEFAULT_ANCILLAS, 2 * plan.qubit_count, 2 * planner.min_ancillas))
    except AncillaCapError as error:
        return planner.select_layout(2 * error.required)


class _Planner:
    def __init__(self, plan: ArithmeticPlan, weight_terms: Sequence[ZTerm], stride: int, t_limit: float) -> None:
        self._plan = plan
        self._weight_terms = weight_terms
        self._stride = stride
        self._t_limit = t_limit
        self._get_stage = cache(plan.build_stage)
        self._widest = self._get_stage(plan.widest_stage) if plan.stage_count else Stage((), ())
        self._stage_work = _measure_work(self._widest)
        self._is_countable = stride == 1 and self._stage_work * plan.stage_count <= _MAX_EXACT_WORK
        self.min_ancillas = stride * _bound_ancillas(self._widest)  # unless another stage is wider

    def select_layout(self, max_ancillas: int) -> LoweredPlan:
        is_hopeless = max_ancillas < self.min_ancillas and self._stage_work > _MAX_PROBE_WORK
        estimates = [] if is_hopeless else list(self._iter_estimates(max_ancillas))
        for estimate in sorted(estimates, key=lambda estimate: (estimate.t_counts.t_total, estimate.ancillas)):
            if not self._is_countable or estimate.t_counts.t_total > self._t_limit:
                return self._add_weight_terms(estimate, max_ancillas)
            with suppress(AncillaCapError):
                return LoweredPlan.from_layer(estimate.build())
        stages = map(self._get_stage, range(self._plan.stage_count)) if self._is_countable else ()
        raise AncillaCapError(max(self.min_ancillas, max_ancillas + 1, *map(_bound_ancillas, stages)), max_ancillas)

    def _add_weight_terms(self, estimate: LoweredPlan, max_ancillas: int) -> LoweredPlan:
        """Add the terms that layouts are compared without, since they cost the same in each."""
        lowering = StageLowering(AndNetwork(self._plan.qubit_count, max_ancillas), (), self._weight_terms)
        (gates,) = _iter_blocks(lowering, ())
        cx, t_counts = estimate.cx + gates.cx, estimate.t_counts + gates.count_t_gates()
        return replace(estimate, cx=cx, t_counts=t_counts, ancillas=max(estimate.ancillas, gates.ancillas))

    def _iter_estimates(self, max_ancillas: int) -> Iterator[LoweredPlan]:
        """Yield the layouts that fit, in batches of growing size until one has to be split."""
        stage_count, work = self._plan.stage_count, self._stage_work
        min_probe_count = min(_MAX_PROBE_STAGES, max(2, _MAX_PROBE_WORK // work))
        for keeps_registers in (True, False):
            best_total = inf
            for size in _BATCH_SIZES:
                count = size * max(-(-min_probe_count // size), _MIN_PROBE_UPDATES if keeps_registers else 1)
                if size > 1 and keeps_registers and (count > stage_count or count * work > _MAX_KEPT_PROBE_WORK):
                    break
                if size > 2 and size * work > _MAX_BATCH_WORK:
                    break
                indices = range(max(0, stage_count - count) // 2, min(stage_count, (stage_count + count) // 2))
                layout = _Layout(size, keeps_registers)
                estimate, is_split = self._estimate(layout, list(map(self._get_stage, indices)), max_ancillas)
                if estimate.ancillas > max_ancillas:
                    break
                yield estimate
                if estimate.t_counts.t_total > _MAX_LAYOUT_GAIN * self._t_limit:
                    return
                # At the cap, a larger batch only takes ancillas from the adders, and is ever slower to lower.
                is_saturated = estimate.ancillas == max_ancillas and estimate.t_counts.t_total > 1.05 * best_total
                if size >= stage_count or is_split or is_saturated:
                    break
                best_total = min(best_total, estimate.t_counts.t_total)

    def _estimate(self, layout: _Layout, stages: list[Stage], max_ancillas: int) -> tuple[LoweredPlan, bool]:
        """Extrapolate `layout` from `stages`. Also return whether a batch exceeded the cap."""
        stride, stage_count = self._stride, self._plan.stage_count
        sampled = [_sample_quadratic_phases(stage) for stage in stages]
        batches = layout.split([stage for stage, _ in sampled])
        widest_batch = [self._widest] * layout.batch_size
        lowering = self._start_lowering(layout, [*batches, widest_batch], max_ancillas // stride, ())
        *blocks, ending = _iter_blocks(lowering, batches)
        # Kept registers are loaded in the first batch, and cleared in the ending. Neither is repeated.
        once = [ending, blocks.pop(0)] if layout.keeps_registers and len(batches) > 1 else [ending]
        loaded_count = len(batches[0]) if len(once) > 1 else 0
        factor = (stage_count - loaded_count) / max(1, len(stages) - loaded_count)
        scaled = [*((block, 1.0 * stride) for block in once), *((block, stride * factor) for block in blocks)]
        for phase, fraction in chain.from_iterable(subsets for _, subsets in sampled):
            scale = (stride / fraction) ** 2 * stage_count / len(stages)
            scaled.append((_lower_phase_alone(phase, max_ancillas - self.min_ancillas), scale))
        cx = round(sum(block.cx * scale for block, scale in scaled))
        t_counts = sum((block.count_t_gates() * scale for block, scale in scaled), TCounts())
        build = partial(self._build, layout, max_ancillas)
        return LoweredPlan(cx, t_counts, stride * lowering.network.peak_ancillas, False, build), lowering.is_split

    def _build(self, layout: _Layout, max_ancillas: int) -> Gates:
        batches = layout.split(list(map(self._get_stage, range(self._plan.stage_count))))
        lowering = self._start_lowering(layout, batches, max_ancillas, self._weight_terms)
        layer = Gates.join(list(_iter_blocks(lowering, track(batches, "Building the cost layer"))))
        if layer.ancillas > max_ancillas:
            raise AncillaCapError(layer.ancillas, max_ancillas)
        return layer.drop_idle_ancillas()

    def _start_lowering(
        self, layout: _Layout, batches: list[Sequence[Stage]], max_ancillas: int, weight_terms: Sequence[ZTerm]
    ) -> StageLowering:
        qubit_count = self._plan.qubit_count
        kept_widths: list[dict[RegisterKey, int]] = [{} for _ in range(layout.batch_size * layout.keeps_registers)]
        for batch in batches:
            for widths, stage in zip(kept_widths, batch, strict=False):
                for key, register in find_weight_registers(stage, qubit_count).items():
                    widths[key] = max(widths.get(key, 0), get_sum_width(register))
        return StageLowering(AndNetwork(qubit_count, max_ancillas), kept_widths, weight_terms)


def _iter_blocks(lowering: StageLowering, batches: Iterable[Sequence[Stage]]) -> Iterator[Gates]:
    """Yield the gates of each of `batches`, and then those that end the layer."""
    for batch in batches:
        lowering.append_batch(batch)
        yield lowering.network.pop_gates()
    lowering.finish()
    yield lowering.network.pop_gates()


def _measure_work(stage: Stage) -> int:
    work = 1 + sum(1 if isinstance(d, Conjunction) else len(d.terms) + len(d.bits) for d in stage.definitions)
    for phase in stage.phases:
        work += sum(map(len, phase.forms)) ** 2 // 2 if isinstance(phase, QuadraticPhase) else len(phase.terms)
    return work


def _bound_ancillas(stage: Stage) -> int:
    """Return the ancillas that always suffice for `stage`: its definitions, and the carries of the widest."""
    widths = [1 if isinstance(d, Conjunction) else get_sum_width(d) for d in stage.definitions]
    return sum(widths) + max(widths, default=1) - 1


def _sample_quadratic_phases(stage: Stage) -> tuple[Stage, list[tuple[QuadraticPhase, float]]]:
    """Return `stage` without its large quadratic phases, and a subset of each with the fraction of bits that it has.

    The subset gets a generic matrix, so that the real one need not be computed.
    """
    small, subsets = [], []
    for phase in stage.phases:
        bit_count = sum(map(len, phase.forms)) if isinstance(phase, QuadraticPhase) else 0
        if isinstance(phase, QuadraticPhase) and bit_count > _MAX_PROBED_FORM_BITS and len(phase.forms) > 8:
            forms = phase.forms[:: min(len(phase.forms) // 8, -(-bit_count // _MAX_PROBED_FORM_BITS))]
            matrix = np.random.default_rng(0).uniform(1, 2, (len(forms), len(forms)))
            subset = QuadraticPhase(forms, partial(_get_coefficients, matrix))
            subsets.append((subset, sum(map(len, forms)) / bit_count))
        else:
            small.append(phase)
    return replace(stage, phases=tuple(small)), subsets


def _get_coefficients(matrix: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return matrix, np.zeros(len(matrix))


def _lower_phase_alone(phase: QuadraticPhase, max_ancillas: int) -> Gates:
    """Return the gates of `phase`, as if its bits were weight qubits."""
    network = AndNetwork(1 + max(map(max, phase.forms)), max(0, max_ancillas))
    return Gates.join(list(_iter_blocks(StageLowering(network, (), ()), [[Stage((), (phase,))]])))
