"""The measured bit strings that every back end returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.evaluation.loss_table import LossTable


@dataclass(frozen=True, eq=False)
class Measurement:
    """Distinct outcomes and their counts. A simulator also gives any basis state's exact probability."""

    backend: str
    bits: Bits
    shots: NDArray[np.int64] | NDArray[np.float64]  # floats where a device reported probabilities
    probability: Callable[[NDArray[np.intp]], NDArray[np.float64]] | None = None
    loss_table: LossTable | None = None  # from a back end that keeps its own, such as on a GPU

    @classmethod
    def from_counts(cls, backend: str, counts: Mapping[str, float]) -> Measurement:
        """Convert the `counts` of `backend`, whose keys are bit strings with qubit 0 last, as in Qiskit."""
        keys = sorted(counts)
        digits = np.frombuffer("".join(keys).encode(), np.uint8).reshape(len(keys), -1)
        return cls(backend, digits[:, ::-1] - np.uint8(ord("0")), np.array([counts[key] for key in keys]))

    @property
    def counts(self) -> dict[str, float]:
        """The counts by bit string, in Qiskit's bit order."""
        text, width = (self.bits[:, ::-1] + np.uint8(ord("0"))).tobytes().decode(), self.bits.shape[1]
        keys = (text[start : start + width] for start in range(0, len(text), width))
        return dict(zip(keys, self.shots.tolist(), strict=True))
