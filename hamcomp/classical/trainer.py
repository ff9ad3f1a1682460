"""What the classical trainers have in common: settings to tune, and batches of independent runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.masks import Bits

Settings = dict[str, float]


@dataclass(frozen=True)
class TrainingResult:
    """One row for each run of a batch."""

    bits: Bits
    seconds: float  # of one core, for the whole batch
    unrounded: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # accuracies, as "train" and "test"


class Trainer(ABC):
    """One method, made ready for one problem. It pickles, so that any worker can run a batch."""

    evaluation: str  # what one of its loss evaluations is
    evaluations: int  # in one run
    work: float  # of one run, in float operations; it sizes the study without a clock, so that results repeat
    batch: int  # the runs that one job takes
    choices: dict[str, tuple[float, ...]]  # of each setting, the default first

    @abstractmethod
    def train(self, settings: Sequence[Settings], seed: Sequence[int]) -> TrainingResult:
        """One run for each of `settings`."""

    @abstractmethod
    def describe(self, settings: Settings) -> dict[str, Any]:
        """The settings for a report, with those that are not tuned."""

    def make_pilot(self, work: float) -> Trainer:
        """The trainer to tune on, with runs of about this much work if its own are longer."""
        return self
