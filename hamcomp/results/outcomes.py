"""Measured weight assignments, grouped by the function that they compute on the data."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra import masks
from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.algebra.numeric import to_floats
from hamcomp.passes.evaluation.forward import AssignmentEvaluator, evaluate_losses, iter_batch_evaluators
from hamcomp.passes.evaluation.loss_table import CHUNK, LossTable
from hamcomp.passes.evaluation.ties import compute_tie_tolerance, find_exact_minimum, rank_with_ties
from hamcomp.passes.ir.network import Network
from hamcomp.passes.threads import map_in_threads
from hamcomp.results.measurement import Measurement

_SMOOTH_SAMPLES = 128  # Smooth functions of equal loss that agree on this many samples count as equal.
_COUNTED_GROUPS = 256
_COUNTED_STATES = 2**20
_COUNTING_WORK = 2**28  # assignments × samples × links


@dataclass(frozen=True)
class Outcome:
    """One function, represented by its most frequently measured assignment.

    `degeneracy` counts the assignments that compute it, measured or not, or is None if they are too many to
    enumerate. `probability` is exact given a degeneracy and a simulated state, and otherwise the share of shots.
    """

    bits: tuple[int, ...]
    loss: float
    shots: float
    probability: float
    degeneracy: int | None = None


def group_outcomes(network: Network, measured: Measurement, loss_table: LossTable | None) -> list[Outcome]:
    """Group `measured` by ascending loss under `network`; the first outcome is selected in exact arithmetic.

    With a `loss_table`, the outcomes also get degeneracies.
    """
    order = np.argsort(-measured.shots, kind="stable")
    bits, shots = measured.bits[order], measured.shots[order]
    values = loss_table.table[to_state_indices(bits)] if loss_table else evaluate_losses(network, bits)
    tolerance = loss_table.tie_tolerance if loss_table else compute_tie_tolerance(values)
    fingerprinter = _Fingerprinter(network, tolerance)
    best = find_exact_minimum(network, values, [np.flatnonzero(values <= values.min() + tolerance)], bits.__getitem__)
    # Fingerprints of small outputs can collide beside huge ones, so the minimum always gets its own group.
    function_ids = 2 * fingerprinter.assign_ids(bits, values) + (values > best.ceiling)
    _, first, group = np.unique(function_ids, return_index=True, return_inverse=True)
    totals = np.bincount(group, shots).astype(shots.dtype)
    is_best = values[first] <= best.ceiling
    group_losses = np.where(is_best, best.loss, values[first])
    ranking = np.lexsort((-totals, group_losses, ~is_best))
    rows, totals = bits[first[ranking]].astype(np.uint8), totals[ranking]
    # Slices of bytes become tuples several times faster than an array's rows do.
    packed, width = rows.tobytes(), network.qubits
    assignments = (tuple(packed[start : start + width]) for start in range(0, len(packed), width))
    columns = group_losses[ranking], totals, totals / shots.sum()
    outcomes = list(map(Outcome, assignments, *(column.tolist() for column in columns), strict=False))
    if loss_table is not None:
        _count_degeneracies(outcomes, measured, loss_table, fingerprinter)
    return outcomes


def to_state_indices(bits: Bits) -> NDArray[np.intp]:
    return masks.pack(bits)[:, 0].astype(np.intp)


class _Fingerprinter:
    """Identifies a function by its loss and by two random projections of its outputs."""

    def __init__(self, network: Network, loss_tolerance: float) -> None:
        samples = network.distinct_samples
        if not network.has_jumps:
            samples = samples[:: -(-len(samples) // _SMOOTH_SAMPLES)]
        self.network = replace(network, samples=samples)
        self.loss_tolerance = loss_tolerance
        self.work = len(samples) * sum(len(unit.sources) + 1 for layer in network.layers for unit in layer)
        generator = np.random.default_rng(0)
        # Normalising each output by its magnitude keeps small outputs significant.
        probes = generator.integers(0, 2, (32, network.qubits), np.uint8)
        sizes = np.abs(self._stack_outputs(AssignmentEvaluator(network, samples, probes, exact=False))).max(axis=1)
        self.projections = generator.uniform(1, 2, (2, len(sizes))) / np.where(sizes > 0, sizes, sizes.max() or 1)

    def assign_ids(self, bits: Bits, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return equal ids for the rows of `bits` that compute one function; `values` are their losses."""
        fingerprints = np.hstack(
            list(map_in_threads(self._compute_fingerprints, iter_batch_evaluators(self.network, bits)))
        )
        # A fingerprint sums one normalised value for each output and sample, so it rounds more than a loss.
        tolerance = 4 * compute_tie_tolerance([self.projections.shape[1], np.abs(fingerprints).max()])
        function_ids = rank_with_ties(values, self.loss_tolerance)
        for row in fingerprints:
            function_ids = np.unique(function_ids * len(row) + rank_with_ties(row, tolerance), return_inverse=True)[1]
        return function_ids

    def _compute_fingerprints(self, evaluator: AssignmentEvaluator) -> NDArray[np.float64]:
        return np.einsum("mo,os->ms", self.projections, self._stack_outputs(evaluator))

    @staticmethod
    def _stack_outputs(evaluator: AssignmentEvaluator) -> NDArray[np.float64]:
        return np.vstack([to_floats(output) for output in evaluator.compute_outputs()])


def _count_degeneracies(
    outcomes: list[Outcome], measured: Measurement, loss_table: LossTable, fingerprinter: _Fingerprinter
) -> None:
    """Fill in degeneracies and exact probabilities: for the best outcome first, then for the most frequent."""
    selected = [0, *(1 + np.argsort([-o.shots for o in outcomes[1:]], kind="stable")[: _COUNTED_GROUPS - 1]).tolist()]
    representatives = to_state_indices(np.array([outcomes[k].bits for k in selected], np.uint8))
    max_states = min(_COUNTED_STATES, _COUNTING_WORK // fingerprinter.work)
    counted, states = _find_states_at_losses(loss_table, loss_table.table[representatives], max_states)
    if not len(states):
        return
    function_ids = fingerprinter.assign_ids(
        masks.unpack_indices(states, loss_table.network.qubits), loss_table.table[states]
    )
    sizes = np.bincount(function_ids)
    probabilities = np.bincount(function_ids, measured.probability(states)) if measured.probability else None
    for k, state, is_counted in zip(selected, representatives, counted, strict=True):
        if is_counted:
            function_id = function_ids[np.searchsorted(states, state)]
            probability = outcomes[k].probability if probabilities is None else float(probabilities[function_id])
            outcomes[k] = replace(outcomes[k], probability=probability, degeneracy=int(sizes[function_id]))


def _find_states_at_losses(
    loss_table: LossTable, losses: NDArray[np.float64], max_states: int
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Return a mask of the `losses` whose states fit, in order, within `max_states`; and those states."""
    level_indices = rank_with_ties(losses, 2 * loss_table.tie_tolerance)
    levels = range(level_indices.max() + 1)
    lows = np.array([losses[level_indices == level].min() for level in levels]) - loss_table.tie_tolerance
    highs = np.array([losses[level_indices == level].max() for level in levels]) + loss_table.tie_tolerance
    sizes = np.zeros(len(levels), np.int64)
    found: list[tuple[NDArray[np.intp], NDArray[np.intp]]] = []
    for start, chunk_minimum in zip(range(0, len(loss_table.table), CHUNK), loss_table.chunk_minima, strict=True):
        ceiling = highs[sizes <= max_states].max(initial=-np.inf)
        if found and chunk_minimum > ceiling:
            continue
        chunk = loss_table.table[start : start + CHUNK]
        candidates = np.flatnonzero(chunk <= ceiling)
        level = np.searchsorted(highs, chunk[candidates])
        inside = chunk[candidates] >= lows[level]
        sizes += np.bincount(level[inside], minlength=len(levels))
        inside &= sizes[level] <= max_states
        found.append((start + candidates[inside], level[inside]))
    taken = np.zeros(len(levels), np.bool_)
    for level in dict.fromkeys(level_indices.tolist()):
        taken[level] = sizes[level] + sizes[taken].sum() <= max_states
    return taken[level_indices], np.concatenate([states[taken[level]] for states, level in found])
