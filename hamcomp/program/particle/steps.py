"""The Trotter error of the matrix method, estimated by doubling the step count."""

from collections import deque
from dataclasses import replace

import numpy as np

from hamcomp.passes.errors import TooLarge
from hamcomp.passes.limits import MAX_STEPS
from hamcomp.passes.trotter.schedule import Anneal
from hamcomp.program.particle.ring import Array, Ring

_CONVERGED_DISTANCE = 0.01
_WARNING_DISTANCE = 0.05
_SEARCH_WORK = 2**28  # steps × grid points, in the longest trial: a few seconds
_CHECK_WORK = 2**24
_STEP_OVERHEAD = 1024  # in grid points


def find_converged_anneal(ring: Ring, anneal: Anneal) -> Anneal:
    """Double the steps of `anneal` until another doubling moves under 1% of the final probability."""
    probabilities = _compute_final_probabilities(ring, anneal)
    while anneal.steps <= MAX_STEPS and _estimate_work(ring, anneal) <= _SEARCH_WORK:
        doubled = replace(anneal, steps=2 * anneal.steps)
        if (
            _compute_total_variation(probabilities, probabilities := _compute_final_probabilities(ring, doubled))
            < _CONVERGED_DISTANCE
        ):
            return anneal
        anneal = doubled
    raise TooLarge(
        f"{anneal.steps // 2:,} steps do not converge over this time to within {_CONVERGED_DISTANCE:.0%}",
        "shorten the time, or give 'steps'",
        ("evolve" if ring.particle.packet else "anneal", "time"),
    )


def check_step_convergence(ring: Ring, anneal: Anneal) -> list[str]:
    if _estimate_work(ring, anneal) > _CHECK_WORK:
        return []
    distance = _compute_total_variation(
        _compute_final_probabilities(ring, anneal),
        _compute_final_probabilities(ring, replace(anneal, steps=2 * anneal.steps)),
    )
    if distance < _WARNING_DISTANCE:
        return []
    return [f"the steps are too long: twice as many move {distance:.0%} of the probability; omit 'steps'"]


def _estimate_work(ring: Ring, anneal: Anneal) -> int:
    """Of the trial with twice the steps."""
    return 2 * anneal.steps * (2**ring.qubits + _STEP_OVERHEAD)


def _compute_final_probabilities(ring: Ring, anneal: Anneal) -> Array:
    (state,) = deque(ring.iter_split_states(ring.build_schedule(anneal), ring.grid_potential), maxlen=1)
    return np.square(np.abs(state))


def _compute_total_variation(one: Array, other: Array) -> float:
    return float(np.abs(one - other).sum()) / 2
