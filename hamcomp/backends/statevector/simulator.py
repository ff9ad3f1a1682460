"""Steps and gradients of a state vector, in terms of passes that the CPU and the GPU each implement.

A pass reads and writes the state once, and can rotate only one group of qubits. The mixers of different qubits commute,
so odd steps take the groups in reverse order. One pass then finishes a step, applies the next cost layer and starts the
next mixer: G groups need G − 1 passes a step.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hamcomp.backends.statevector.arithmetic import EXPONENTIAL, INDICATOR, LINEAR, NEGATIVE_PART
from hamcomp.backends.statevector.state import Floats, Indices, State
from hamcomp.passes.errors import CompileError
from hamcomp.passes.evaluation.loss_table import LossTable
from hamcomp.passes.ir.schedule import Schedule
from hamcomp.passes.progress import track

__all__ = ["EXPONENTIAL", "INDICATOR", "LINEAR", "NEGATIVE_PART", "Observable", "Pass", "Simulator", "Steps"]

_MIN_COSINE = 1e-3  # Below this, a product of squared tangents could overflow.
_AMPLITUDES_PER_CALL = 2**24  # over the steps of one pass, so that progress is reported


class Observable(NamedTuple):
    """A function of x = (loss − offset)·scale; arithmetic.py lists the kinds."""

    kind: int
    offset: float = 0.0
    scale: float = 1.0


class Steps(NamedTuple):
    """Step k multiplies by scales[k]·exp(2πi·turns[k]·loss), and then rotates each qubit q by tangents[k, q]."""

    turns: Floats
    scales: Floats
    tangents: Floats


class Pass(NamedTuple):
    """The mixer of `group` in the steps [first_step, stop_step), with their cost layers from `first_phase_step` on."""

    group: int
    first_step: int
    stop_step: int
    first_phase_step: int


class Simulator[StateType: State](ABC):
    """Evolves states under one applied loss, and scores them on the true loss, `loss_table`."""

    qubits: int
    groups: list[range]  # They may include padding qubits, which stay |0⟩.
    gray_mask: int
    loss_table: LossTable
    applied_loss_table: LossTable

    @abstractmethod
    def set_basis(self, gray_mask: int) -> None:
        """Reorder the tables for the mixer basis of `gray_mask`."""

    @abstractmethod
    def apply_passes(self, steps: Steps, passes: Iterable[Pass]) -> StateType:
        """Return the uniform superposition after the `passes` of `steps`."""

    @abstractmethod
    def apply_adjoint_passes(
        self, state: StateType, observable: Observable, steps: Steps, passes: list[Pass]
    ) -> Floats:
        """Apply `passes` to `state` and to `observable`·`state`, and return their overlaps as steps × (1 + qubits).

        Column 0 is the overlap through the loss before the cost layer. Column 1 + q is that through qubit q's
        generator, after the mixer of its group.
        """

    @abstractmethod
    def compute_expectation(self, state: StateType, observable: Observable) -> float:
        """Return the mean of `observable` over the measurements of `state`."""

    @abstractmethod
    def find_quantile(self, state: StateType, alpha: float) -> float:
        """Return the least loss that a measurement of `state` reaches with a probability of at least `alpha`."""

    def run(self, schedule: Schedule) -> StateType:
        """Return the state after `schedule`, and adopt its mixer basis."""
        if not math.isfinite(max(map(abs, schedule.gammas)) * self.applied_loss_table.magnitude):
            raise CompileError("the angles are too large for floating point", "use smaller gammas or time", ("anneal",))
        if schedule.gray_mask != self.gray_mask:
            self.set_basis(schedule.gray_mask)
        steps, _ = self._build_steps(schedule.gammas, schedule.get_mixer_angles(self.qubits))
        return self.apply_passes(steps, track(list(self._plan_passes(len(steps.turns))), "Annealing"))

    def evolve(self, gammas: ArrayLike, betas: ArrayLike) -> StateType:
        """Return the state after the steps with `gammas` and `betas`, which is steps or steps × qubits."""
        steps, _ = self._build_steps(gammas, betas)
        return self.apply_passes(steps, self._plan_passes(len(steps.turns)))

    def compute_gradient(
        self, state: StateType, gammas: ArrayLike, betas: ArrayLike, observable: Observable
    ) -> tuple[Floats, Floats]:
        """Return the gradients of the mean of `observable` in `gammas` and in each qubit's `betas`.

        `state` is `evolve(gammas, betas)`, and may be overwritten. The adjoint method undoes the steps on two states.
        """
        reversed_betas = np.asarray(betas, np.float64)[::-1]
        steps, positions = self._build_steps(
            np.concatenate([[0], -np.asarray(gammas)[::-1]]), np.concatenate([-reversed_betas, 0 * reversed_betas[:1]])
        )
        overlaps = self.apply_adjoint_passes(state, observable, steps, list(self._plan_passes(len(steps.turns))))
        if len(self.groups) > 1:
            # A step's scale includes the cosines of groups that had not been rotated when an overlap was summed.
            for parity, groups in enumerate([self.groups[::-1], self.groups]):
                factors = np.ones((len(overlaps[parity::2]), 1))
                for group in groups:
                    overlaps[parity::2, 1 + group.start : 1 + group.stop] *= factors
                    tangents = steps.tangents[parity::2, group.start : group.stop]
                    factors = factors * (1 + tangents**2).prod(axis=1, keepdims=True)
        return 2 * overlaps[positions[:0:-1], 0], overlaps[positions[-2::-1], 1 : 1 + self.qubits]

    def _build_steps(self, gammas: ArrayLike, betas: ArrayLike) -> tuple[Steps, Indices]:
        """Also return the position of each given step, since one with a β near π is split in two."""
        turns = np.asarray(gammas, np.float64) / (-2 * math.pi)
        half_angles = np.zeros((len(turns), max(group.stop for group in self.groups)))
        half_angles[:, : self.qubits] = np.reshape(betas, (len(turns), -1)) / 2
        cosines, positions = np.cos(half_angles), np.arange(len(turns))
        if np.abs(cosines).min() < _MIN_COSINE:
            part_counts = 1 + (np.abs(cosines).min(axis=1) < _MIN_COSINE)
            positions = np.cumsum(part_counts) - part_counts
            reduced = half_angles - math.pi * np.rint(half_angles / math.pi)
            half_angles = np.repeat(reduced / part_counts[:, None], part_counts, axis=0)
            cosines, turns = np.cos(half_angles), np.bincount(positions, turns, len(half_angles))
        return Steps(turns, cosines.prod(axis=1), np.tan(half_angles)), positions

    def _plan_passes(self, step_count: int) -> Iterator[Pass]:
        last_group = len(self.groups) - 1
        if not last_group:
            batch = max(1, _AMPLITUDES_PER_CALL >> self.qubits)
            yield from (Pass(0, step, min(step + batch, step_count), step) for step in range(0, step_count, batch))
            return
        yield Pass(0, 0, 1, 0)
        for step in range(step_count):
            *inner_groups, final_group = range(last_group - 1, -1, -1) if step % 2 else range(1, last_group + 1)
            yield from (Pass(group, step, step + 1, step + 1) for group in inner_groups)
            yield Pass(final_group, step, min(step + 2, step_count), step + 1)
