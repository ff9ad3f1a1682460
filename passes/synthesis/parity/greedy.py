"""Greedy elimination: any wire may be the target, and each CX is chosen for its effect on every term."""

from collections.abc import Callable
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits, pack
from ...jit import compile_kernel
from . import elimination
from .elimination import TABLE_ROWS, TERM, WEIGHT, WORD, Words
from .steps import Steps, compute_depth_cost, count_cx

# The loops count terms in 16 bits, and keep two square matrices of wires.
MAX_TERMS = 2**14
MAX_WIRES = 2**10

_TERM_GAIN = 1024  # the gain of finishing a term
_CANDIDATE_COUNT = 16
_MAX_RUNS = 600
_RUNS_PER_CX = 20
_STALE_RUNS_PER_CX = 2  # runs without improvement before a restart

# Work is counted as CX gates × (terms + wires). A unit takes about 10 µs interpreted, and 1 ns compiled.
_TINY_WORK = 600
_INTERPRETED_WORK = 30_000  # about the time that numba takes to load
_RESTART_WORK = 5 * 10**7
_GATE_WORK = 500  # of a compiled gate, whatever the size


class _HeuristicWeights(NamedTuple):
    """Taking a term from weight w + 1 to w gains `lookahead` · (2/w)^`decay` times as much as finishing one."""

    lookahead: float
    decay: int
    frame_weight: float  # the gain for each bit by which the frame approaches the identity
    eager: bool = False  # whether restoring the identity starts with the gates that finish a wire


_PRESETS = (
    _HeuristicWeights(0.3, 3, 0.06, eager=True),
    _HeuristicWeights(0.15, 2, 0.02, eager=True),
    _HeuristicWeights(0.6, 2, 0.15),
    _HeuristicWeights(0.3, 1, 0.06),
    _HeuristicWeights(0.15, 3, 0.4),
    _HeuristicWeights(0.05, 3, 1.0),
)


def is_tiny(parities: Bits, cx: int) -> bool:
    """Return whether a search of `parities` for about `cx` gates takes less time than loading numba."""
    return cx * sum(parities.shape) <= _TINY_WORK


def optimize_parity_network(parities: Bits, start: Steps, *, parallel: bool, target_cx: int = 0) -> Steps:
    """Return the best network for `parities` among `start` and a fixed budget of elimination runs.

    The first runs start empty, one for each preset. Each later one keeps a prefix of the current network or
    its reverse, and may add a random CX. `parallel` minimises depth. The search restarts when it stops
    improving, and ends at `target_cx` gates.
    """
    count, wires = parities.shape
    cx = count_cx(start)
    # High-degree terms on many wires leave a dense frame, and restoring the identity then takes cubic time.
    if wires > MAX_WIRES or (wires > 128 and cx > 16 * count):
        return start
    cost = compute_depth_cost if parallel else len
    random = Random(0)
    columns = pack(parities).view("<u2")[:, : -(-wires // WORD)].T
    shuffler = np.random.PCG64(0)
    best = current = start
    best_cost = current_cost = cost(start)
    stale_runs = 0
    # Distant terms have a high weight when they are selected, with more pairs of wires to score.
    work = cx * (count + wires + _GATE_WORK) * min(max(1, cx // count // 3), 8) ** 2
    runs = min(_MAX_RUNS, _RUNS_PER_CX * cx, _RESTART_WORK // work)
    for run in range(max(1, runs)):
        should_restart = stale_runs > _STALE_RUNS_PER_CX * cx
        prefix = start[:0] if should_restart or run < len(_PRESETS) else _sample_prefix(current, wires, random)
        order = np.argsort(shuffler.random_raw(count), kind="stable") if run > 1 else np.arange(count)
        max_steps = 3 * cx + count if parallel or should_restart else len(current)
        steps = _run_elimination(
            columns[:, order], order, wires, prefix, _PRESETS[run % len(_PRESETS)], max_steps, parallel
        )
        stale_runs += 1
        # Accepting equal costs lets the search cross plateaus.
        if steps is not None and ((new_cost := cost(steps)) <= current_cost or should_restart):
            stale_runs *= new_cost == current_cost and not should_restart
            current, current_cost = steps, new_cost
            if new_cost < best_cost:
                best, best_cost = steps, new_cost
                if len(best) - count <= target_cx:
                    break
    return best


def _sample_prefix(steps: Steps, wires: int, random: Random) -> Steps:
    """Return a random prefix of the CX gates in `steps` or in their reverse, which visits the same parities."""

    def draw_index(limit: int) -> int:
        return int(random.random() * limit)  # Only `random` is the same in every version of Python.

    gates = steps[steps[:, 0] >= 0][:: 1 - 2 * draw_index(2)]
    prefix = gates[: 1 + draw_index(len(gates))].copy()
    if draw_index(2):
        # The new gate shares a wire with the one that it replaces, so that it affects the same terms.
        shared_wire = prefix[-1, draw_index(2)]
        prefix[-1, :2] = [shared_wire, (shared_wire + 1 + draw_index(wires - 1)) % wires][:: 1 - 2 * draw_index(2)]
    return prefix


def _run_elimination(
    words: Words,
    terms: NDArray[np.intp],
    wires: int,
    prefix: Steps,
    preset: _HeuristicWeights,
    max_steps: int,
    parallel: bool,
) -> Steps | None:
    """Return one elimination, or None if it takes more than `max_steps`."""
    eliminate_terms, restore_identity = _selector.select_kernels(
        (max_steps - len(terms)) * (len(terms) + wires) // (3 if parallel else 1)
    )
    table = np.zeros((TABLE_ROWS, len(terms)), np.int16)
    table[TERM], table[WEIGHT] = terms, np.bitwise_count(words).sum(axis=0)
    frame = np.zeros((2, wires, wires), np.uint8)
    frame.reshape(2, -1)[:, :: wires + 1] = 1
    steps = np.empty((max_steps, 3), np.int32)
    weight_gains, frame_weight = _tabulate_weight_gains(preset, wires), round(_TERM_GAIN * preset.frame_weight)
    length = eliminate_terms(
        np.ascontiguousarray(words), table, frame, prefix, steps, weight_gains, frame_weight, _CANDIDATE_COUNT, parallel
    )
    if length >= 0:
        length = restore_identity(frame, steps, length, parallel, preset.eager)
    return steps[:length] if length >= 0 else None


@lru_cache(maxsize=len(_PRESETS))
def _tabulate_weight_gains(preset: _HeuristicWeights, wires: int) -> NDArray[np.int16]:
    weight_gains = np.full(wires + 2, _TERM_GAIN, np.int16)
    weight_gains[3:] = round(_TERM_GAIN * preset.lookahead) * 2**preset.decay // np.arange(2, wires + 1) ** preset.decay
    return weight_gains


type _Kernels = tuple[Callable[..., int], Callable[..., int]]


class _KernelSelector:
    """Interprets the loops until that has cost as much as loading numba. The results are the same."""

    def __init__(self) -> None:
        self.work = 0

    def select_kernels(self, work: int) -> _Kernels:
        self.work += work
        return (
            _compile_kernels()
            if self.work > _INTERPRETED_WORK
            else (elimination.eliminate_terms, elimination.restore_identity)
        )


_selector = _KernelSelector()


@cache
def _compile_kernels() -> _Kernels:
    from numba.extending import register_jitable

    for helper in elimination.HELPERS:
        register_jitable(helper)
    return compile_kernel()(elimination.eliminate_terms), compile_kernel()(elimination.restore_identity)
