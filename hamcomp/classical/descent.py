"""Adam on the relaxed network, and two variants that only change the gradient that Adam is given."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hamcomp.classical.relaxation import Relaxation
from hamcomp.classical.smooth import Reals
from hamcomp.classical.trainer import Settings, Trainer, TrainingResult
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.ir.network import Samples
from hamcomp.results.scores import find_correct_samples
from hamcomp.spec.problem import Problem

DEFAULT_STEPS = 200
_MOMENTUM, _SQUARE_DECAY, _EPSILON = 0.9, 0.99, 1e-8
_MIN_MINIBATCH = 64
_JOB_VALUES = 2**17  # in the arrays of one gradient, so that they stay in the cache
_GRADIENT_CLIP = 1e6  # in units of the first gradient

Gradient = Callable[[Reals], Reals]
Hyperparameters = dict[str, Reals]  # each setting, as runs × 1 × 1


class Adam(Trainer):
    """Positions are runs × copies × weights. The loss is in units of its first gradient, for scale invariance."""

    evaluation = "gradient"
    copies = 1
    gradients_per_step = 1

    def __init__(self, problem: Problem, relaxation: Relaxation, steps: int = DEFAULT_STEPS) -> None:
        self.relaxation, self.steps, self.classes = relaxation, steps, problem.classes
        scored = {"train": problem.data.train, "test": problem.data.test} if problem.data else {}
        self.scored = {name: rows for name, rows in scored.items() if rows is not None and None not in self.classes}
        self.minibatch = min(relaxation.samples, max(_MIN_MINIBATCH, 2 * relaxation.size))
        values = self.copies * (self.minibatch * relaxation.values_per_sample + relaxation.links)
        self.evaluations = steps * self.copies * self.gradients_per_step
        self.work = steps * self.gradients_per_step * (100 * values + self.copies * self.minibatch * relaxation.links)
        self.batch = int(np.clip(_JOB_VALUES // values, 1, 256))
        self.choices = {"sharpness": (4, 0.5, 1, 2, 8)} if relaxation.network.has_jumps else {}
        self.choices |= {"rate": (0.3, 0.03, 0.1, 1), "penalty": (0.3, 0.03, 1.5, 8, 50)}

    def describe(self, settings: Settings) -> dict[str, Any]:
        copies = {"copies": self.copies} if self.copies > 1 else {}
        return {"steps": self.steps, "minibatch": self.minibatch, **copies, **settings}

    def train(self, settings: Sequence[Settings], seed: Sequence[int]) -> TrainingResult:
        hyperparameters = {
            name: np.array([run_settings[name] for run_settings in settings], float).reshape(-1, 1, 1)
            for name in self.choices
        }
        sharpness = hyperparameters.get("sharpness", np.ones(len(settings))).ravel()
        # BLAS adds in an order that depends on its number of threads.
        with threadpool_limits(1), np.errstate(all="ignore"):
            start_time = time.thread_time()
            positions = self._select_positions(
                self._run_descent(hyperparameters, sharpness, np.random.default_rng(seed))
            )
            seconds = time.thread_time() - start_time
            scores = {name: self._compute_accuracy(positions, sharpness, rows) for name, rows in self.scored.items()}
        return TrainingResult(self.relaxation.round_to_bits(positions), seconds, scores)

    def _compute_direction(
        self, gradient: Gradient, positions: Reals, hyperparameters: Hyperparameters, progress: float, generator: Any
    ) -> Reals:
        return gradient(positions)

    def _select_positions(self, positions: Reals) -> Reals:
        """One position for each run."""
        return positions[:, 0]

    def _run_descent(self, hyperparameters: Hyperparameters, sharpness: Reals, generator: np.random.Generator) -> Reals:
        relaxation, sharpness = self.relaxation, np.repeat(sharpness, self.copies)
        positions = generator.random((len(hyperparameters["rate"]), self.copies, relaxation.size))
        unit: Any = 1.0

        def compute_gradient(at: Reals) -> Reals:
            is_full_batch = self.minibatch == relaxation.samples
            rows = slice(None) if is_full_batch else generator.choice(relaxation.samples, self.minibatch, replace=False)
            gradients = relaxation.compute_gradient(at.reshape(-1, relaxation.size), sharpness, rows)[1].reshape(
                at.shape
            )
            # A formula may be undefined, or vertical, between the allowed values.
            return np.where(np.isfinite(gradients), gradients / unit, 0.0)

        unit = self._measure_gradient_scale(compute_gradient(positions))
        mean, square = np.zeros(positions.shape), np.zeros(positions.shape)
        for step in range(1, self.steps + 1):
            progress = step / self.steps
            gradients = self._compute_direction(compute_gradient, positions, hyperparameters, progress, generator)
            # The derivative of f²(1 − f)², for the fraction f of the way between two allowed values.
            fraction = positions * relaxation.steps
            fraction -= np.floor(fraction)
            pull = fraction * (1 - fraction) * (2 - 4 * fraction) / relaxation.steps
            gradients = np.clip(
                gradients + hyperparameters["penalty"] * progress**2 * pull, -_GRADIENT_CLIP, _GRADIENT_CLIP
            )
            mean += (1 - _MOMENTUM) * (gradients - mean)
            square += (1 - _SQUARE_DECAY) * (gradients * gradients - square)
            # The rate falls to 0 over the last third, so that finely spaced weights can settle.
            rate = hyperparameters["rate"] * min(1, 3 * (1 - progress) + 1 / self.steps)
            rate = rate * np.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MOMENTUM**step)
            positions = np.clip(positions - rate * mean / (np.sqrt(square) + _EPSILON), 0, 1)
        return positions

    @staticmethod
    def _measure_gradient_scale(gradients: Reals) -> Reals:
        """Each run's mean first gradient. One that starts on a plateau takes the batch's."""
        sizes = np.abs(gradients).mean(axis=(1, 2), keepdims=True)
        return np.where(sizes > 1e-3 * sizes.mean(), sizes, sizes.mean() or 1.0)

    def _compute_accuracy(self, positions: Reals, sharpness: Reals, samples: Samples) -> Reals:
        """Of the relaxed network: real weights, and sigmoids for steps."""
        correct = np.zeros(len(positions))
        stride = max(1, 16 * _JOB_VALUES // (len(positions) * self.relaxation.values_per_sample))
        for part in (samples[start : start + stride] for start in range(0, len(samples), stride)):
            outputs = self.relaxation.compute_outputs(positions, sharpness, part.inputs.to_floats())
            is_correct = find_correct_samples(list(outputs.transpose(1, 2, 0)), part.labels, self.classes).T
            correct += is_correct @ part.weights.to_floats()
        return correct / samples.weights.to_floats().sum()


class EntropySgd(Adam):
    """Descends the local entropy, whose gradient is γ(x − ⟨x′⟩), with the mean from a short Langevin chain."""

    gradients_per_step = 5
    _STEP, _NOISE = 0.4, 0.03  # of the chain, in units of its reach 1/γ

    def __init__(self, problem: Problem, relaxation: Relaxation, steps: int = DEFAULT_STEPS) -> None:
        super().__init__(problem, relaxation, steps)
        self.choices |= {"reach": (0.1, 0.01, 0.3)}

    def _compute_direction(
        self, gradient: Gradient, positions: Reals, hyperparameters: Hyperparameters, progress: float, generator: Any
    ) -> Reals:
        # The chain's state is γ(x′ − x).
        offset, total = np.zeros(positions.shape), np.zeros(positions.shape)
        for _ in range(self.gradients_per_step):
            offset -= self._STEP * (gradient(np.clip(positions + hyperparameters["reach"] * offset, 0, 1)) + offset)
            offset += self._NOISE * generator.standard_normal(positions.shape)
            total += offset
        return total / -self.gradients_per_step


class ReplicatedAdam(Adam):
    """Copies in a ring, each with its own Adam, under a pull between neighbours that rises to a finite value."""

    copies = 8

    def __init__(self, problem: Problem, relaxation: Relaxation, steps: int = DEFAULT_STEPS) -> None:
        super().__init__(problem, relaxation, steps)
        self.choices |= {"pull": (0.3, 0.03, 3)}

    def _compute_direction(
        self, gradient: Gradient, positions: Reals, hyperparameters: Hyperparameters, progress: float, generator: Any
    ) -> Reals:
        displacement = 2 * positions - np.roll(positions, 1, axis=1) - np.roll(positions, -1, axis=1)
        return gradient(positions) + hyperparameters["pull"] * progress * displacement

    def _select_positions(self, positions: Reals) -> Reals:
        """Of the copies and their mean, the first with the least loss after rounding."""
        candidates = np.concatenate([positions, positions.mean(axis=1, keepdims=True)], axis=1)
        values = evaluate_losses(
            self.relaxation.network, self.relaxation.round_to_bits(candidates.reshape(-1, self.relaxation.size))
        )
        return candidates[np.arange(len(candidates)), values.reshape(len(candidates), -1).argmin(axis=1)]
