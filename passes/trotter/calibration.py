"""Calibrate: measure the energy scales that an anneal meets, at random states and at local minima.

Input:     Network, and the Gray groups of the mixer.
Output:    Calibration; magnitudes of changes in the loss, and no assignment.
Invariant: seeded, within the work budget of `probing`, and without a table of the loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..algebra.masks import Bits
from ..ir.network import Network
from ..ir.polynomial import Polynomial
from .flip_scale import bound_loss_range, compute_root_mean_square
from .probing import MAX_DESCENTS, Floats, ProbePlan, plan_probes

_SIGNIFICANT_BITS = 34  # Changes are rounded to this, so that rounding errors neither break ties nor count as changes.
_RANKED_MINIMA = 16
_SCALE_FLOOR = 0.1  # as a fraction of the typical change at a minimum
_MAX_FLAT_FRACTION = 0.1
_QUBITS_PER_FLIP = 16  # A descent starts with one simultaneous flip for this many qubits.


@dataclass(frozen=True, eq=False)
class Calibration:
    """Energy scales in the units of the loss, with one entry per qubit of the mixer's basis."""

    random_scales: Floats  # root mean square of the non-zero changes on a flip, at random states
    typical_scales: Floats  # geometric mean of the changes at the lower half of the local minima
    lowest_scales: Floats  # the same at the lowest minima, where rank r has the weight 1/r²
    agreement: float  # the number of descents that reach the least loss found, as a fraction of MAX_DESCENTS
    depth: float  # from the median loss down to the lowest minimum, per qubit
    degree: float  # mean degree of the Z terms, weighted by their squared coefficients
    is_flat: bool  # whether almost no random state has a flip that changes the loss
    loss_evaluations: int

    def __str__(self) -> str:
        return (
            f"flip scales from {self.lowest_scales.min():.4g} to {self.lowest_scales.max():.4g} at local minima, "
            f"from {self.loss_evaluations:,} evaluations of the loss"
        )


class _Prober:
    """Measures the changes in the loss on flipping each qubit of `plan`, and counts the evaluations."""

    def __init__(self, plan: ProbePlan, qubit_count: int, gray_groups: Sequence[range]) -> None:
        self.plan = plan
        self.evaluation_count = 0
        # Flipping a Gray bit flips the binary bits from the start of its group up to it.
        starts = np.arange(qubit_count)
        for group in gray_groups:
            starts[group.start : group.stop] = group.start
        columns = np.arange(qubit_count)
        self.flips = ((starts[plan.qubits, None] <= columns) & (columns <= plan.qubits[:, None])).astype(np.uint8)
        self._evaluate = plan.create_evaluator(np.vstack([np.zeros(qubit_count, np.uint8), self.flips]))

    def evaluate_losses(self, states: Bits) -> Floats:
        losses = self.plan.create_evaluator(np.zeros_like(states[:1]))(states)[:, 0]
        self.evaluation_count += len(losses)
        return _quantize(losses, losses)

    def measure(self, states: Bits) -> tuple[Floats, Floats]:
        """Return the loss of each of `states`, and its change under each flip."""
        keys = np.ascontiguousarray(states).view(f"V{states.shape[1]}").ravel()
        _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
        values = self._evaluate(states[distinct])
        self.evaluation_count += values.size
        losses = values[:, 0]
        changes = _quantize(values[:, 1:] - values[:, :1], np.abs(values).max(axis=1, keepdims=True))
        return _quantize(losses, losses)[inverse], changes[inverse]

    def descend(self, states: Bits, losses: Floats, changes: Floats) -> tuple[Floats, Floats]:
        """Run steepest descent from `states`, with their `losses` and `changes`, and return the final two."""
        states, losses, changes = states.copy(), losses.copy(), changes.copy()
        flip_counts = np.full(len(states), max(1, len(self.flips) // _QUBITS_PER_FLIP))
        for _ in range(self.plan.max_rounds - 1):
            active = np.flatnonzero((changes.min(axis=1) < 0) & (flip_counts > 0))
            if not len(active):
                break
            ranks = np.argsort(np.argsort(changes[active], kind="stable"))
            selected = (ranks < flip_counts[active, None]) & (changes[active] < 0)
            trials = states[active] ^ ((selected.astype(np.float32) @ self.flips) % 2).astype(np.uint8)
            trial_losses, trial_changes = self.measure(trials)
            is_lower = trial_losses < losses[active]
            moved = active[is_lower]
            states[moved], losses[moved], changes[moved] = (x[is_lower] for x in (trials, trial_losses, trial_changes))
            flip_counts[active[~is_lower]] //= 2
        return losses, changes


def calibrate(network: Network, gray_groups: Sequence[range], terms: Polynomial | None = None) -> Calibration:
    """Measure `network` in the basis given by `gray_groups`. Its Z `terms`, if known, make that faster."""
    generator, qubit_count = np.random.default_rng(0), network.qubits
    plan = plan_probes(network, terms, generator)
    prober = _Prober(plan, qubit_count, gray_groups)
    states = generator.integers(0, 2, (MAX_DESCENTS, qubit_count), np.uint8)
    random_losses, random_changes = prober.measure(states[: plan.descent_count])
    losses, changes = prober.descend(states[: plan.descent_count], random_losses, random_changes)
    if plan.descent_count < len(states):
        random_losses = np.concatenate([random_losses, prober.evaluate_losses(states[plan.descent_count :])])

    minimum_changes = np.abs(changes[np.argsort(losses, kind="stable")])
    observed = minimum_changes[:_RANKED_MINIMA] if minimum_changes[:_RANKED_MINIMA].any() else np.abs(random_changes)
    # A loss that is flat wherever it was sampled may still have isolated minima, as deep as its range.
    typical = np.exp(np.log(observed[observed > 0]).mean()) if observed.any() else bound_loss_range(network)
    log_changes = np.log(np.where(minimum_changes, minimum_changes, typical) + _SCALE_FLOOR * typical)
    weights = np.arange(1, min(len(losses), _RANKED_MINIMA) + 1) ** -2.0
    random_scales = compute_root_mean_square(random_changes, np.maximum(1, np.count_nonzero(random_changes, axis=0)))
    lowest_scales = _pool_scales(plan, np.average(log_changes[: len(weights)], axis=0, weights=weights))
    degree = _estimate_degree(plan, random_losses, random_changes)
    depth = (np.sort(random_losses)[len(states) // 2] - losses.min() + typical) / qubit_count
    if len(plan.qubits) < qubit_count or (changes < 0).any(axis=1).all():
        # The descents stopped early. At a minimum of terms of one degree, the changes sum to 2·degree·depth.
        depth = lowest_scales.mean() / (2 * degree)
    return Calibration(
        _pool_scales(plan, np.log(np.where(random_scales, random_scales, typical))),
        _pool_scales(plan, log_changes[: len(losses) // 2].mean(axis=0)),
        lowest_scales,
        np.count_nonzero(losses == losses.min()) / MAX_DESCENTS,
        float(depth),
        degree,
        bool(random_changes.any(axis=1).mean() < _MAX_FLAT_FRACTION),
        prober.evaluation_count,
    )


def _estimate_degree(plan: ProbePlan, losses: Floats, changes: Floats) -> float:
    """For Z terms, the mean of Σ `changes`² over the qubits is 4·degree times the variance of `losses`."""
    deviation, pools = compute_root_mean_square(losses - losses.mean(), len(losses)), plan.pools[plan.qubits]
    degree = np.inf
    if deviation and changes.any():
        multiplicities = np.bincount(plan.pools)[pools] / np.bincount(pools)[pools]
        degree = float(np.square(changes / deviation).mean(axis=0) @ multiplicities) / 4
    return float(max(1, min(degree, len(plan.pools) / 2)))


def _quantize(values: Floats, magnitudes: Floats) -> Floats:
    exponents = np.frexp(magnitudes)[1] - _SIGNIFICANT_BITS
    return np.ldexp(np.rint(np.ldexp(values, -exponents)), exponents)


def _pool_scales(plan: ProbePlan, log_scales: Floats) -> Floats:
    """Give each qubit the geometric mean over the probed qubits of its pool, or over all if its pool has none."""
    sums, counts = (np.bincount(plan.pools[plan.qubits], x, plan.pools.max() + 1) for x in (log_scales, None))
    return np.exp(np.where(counts, sums / np.maximum(counts, 1), log_scales.mean()))[plan.pools]
