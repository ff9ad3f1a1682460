"""Hyperparameter search on pilot runs, and the final runs of a trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hamcomp.classical.trainer import Settings, Trainer, TrainingResult
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.evaluation.ties import RELATIVE_TIE_TOLERANCE
from hamcomp.passes.ir.network import Network

Job = tuple[Trainer, Sequence[Settings], tuple[int, ...]]
Runner = Callable[[list[Job]], list[TrainingResult]]

_STUDY_WORK = 2**33  # for a method's default number of runs: a second or two
_DEFAULT_RUNS = 8, 100
_TUNING_WORK = 2**32
_PILOT_RUNS = 2, 16


@dataclass(frozen=True)
class TuningResult:
    settings: Settings
    seconds: float
    evaluations: int


def run_job(job: Job) -> TrainingResult:
    trainer, settings, seed = job
    return trainer.train(settings, seed)


def choose_run_count(trainer: Trainer) -> int:
    return int(np.clip(_STUDY_WORK // trainer.work, *_DEFAULT_RUNS))


def train(trainer: Trainer, settings: Sequence[Settings], seed: Sequence[int], runner: Runner) -> TrainingResult:
    """Run `trainer` once for each of `settings`. The batches do not depend on the worker count of `runner`."""
    starts = range(0, len(settings), trainer.batch)
    parts = runner([(trainer, settings[start : start + trainer.batch], (*seed, start)) for start in starts])
    unrounded = {name: np.concatenate([part.unrounded[name] for part in parts]) for name in parts[0].unrounded}
    return TrainingResult(np.concatenate([part.bits for part in parts]), sum(part.seconds for part in parts), unrounded)


def tune(trainer: Trainer, network: Network, seed: Sequence[int], runner: Runner) -> TuningResult:
    """Each setting in index takes the choice whose best of three runs has the least training loss, on average.

    The plain mean would favour settings that always end in the same poor minimum. Of equals, the earliest is taken.
    """
    trials = sum(map(len, trainer.choices.values()))
    pilot = trainer.make_pilot(_TUNING_WORK / trials / _PILOT_RUNS[0])
    runs = int(np.clip(_TUNING_WORK // (trials * pilot.work), *_PILOT_RUNS))
    rank_probabilities = -np.diff(np.linspace(1, 0, runs + 1) ** 3)
    settings, seconds = {name: choices[0] for name, choices in trainer.choices.items()}, 0.0
    for index, (name, choices) in enumerate(trainer.choices.items()):
        trained = train(pilot, [settings | {name: c} for c in choices for _ in range(runs)], (*seed, index), runner)
        means = (np.sort(evaluate_losses(network, trained.bits).reshape(len(choices), runs)) * rank_probabilities).sum(
            axis=1
        )
        settings[name] = choices[int(np.argmax(means <= means.min() + RELATIVE_TIE_TOLERANCE * abs(means.min())))]
        seconds += trained.seconds
    return TuningResult(settings, seconds, trials * runs * pilot.evaluations)
