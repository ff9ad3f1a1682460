"""Seeded random data that are distributed like a problem's data, in another shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.ir.network import Samples

MAX_CELLS = 2**26

_MAX_SHARED_LEVELS = 16
_MAX_GRID_POINTS = 2**20


def generate_samples(original: Samples, samples: int, inputs: int, seed: tuple[int, int]) -> Samples:
    """Return `samples` × `inputs` data distributed like `original`, with labels independent of the inputs.

    Each column has its own stream from `seed`, so a larger draw extends a smaller one.
    """
    if samples * inputs > MAX_CELLS:
        raise TooLarge(f"the data would have {samples * inputs:,} cells; the limit is {MAX_CELLS:,}")
    matrix = original.inputs.normalize()
    has_shared_levels = len(np.unique(matrix.counts)) <= min(_MAX_SHARED_LEVELS, max(2, matrix.counts.size // 2))
    distributions = (
        [_ColumnDistribution(matrix.counts.ravel(), True)]
        if has_shared_levels
        else [_ColumnDistribution(c) for c in matrix.counts.T[:inputs]]
    )
    columns = [
        distributions[j % len(distributions)].draw(np.random.default_rng([*seed, j + 1]), samples)
        for j in range(inputs)
    ]
    rows = np.random.default_rng([*seed, 0]).choice(_list_label_rows(original), samples)
    return Samples(matrix.with_counts(np.column_stack(columns)), original.labels[rows], original.weights[rows])


class _ColumnDistribution:
    """Discrete values keep their frequencies. Others are uniform over their range, on their decimal grid."""

    def __init__(self, values: NDArray[Any], is_discrete: bool = False) -> None:
        levels = np.unique(values)
        self._values = levels if _is_spin_pair(levels) else values
        self._is_discrete = is_discrete or len(levels) <= max(2, len(values) // 4)
        self._low, self._span = int(levels[0]), int(levels[-1]) - int(levels[0])
        grid = Exact.from_integers(levels.astype(object) - self._low).normalize().unit.numerator
        self._step = grid * (self._span // grid // _MAX_GRID_POINTS + 1)

    def draw(self, generator: np.random.Generator, samples: int) -> NDArray[Any]:
        if self._is_discrete:
            return generator.choice(self._values, samples)
        steps = Exact.from_integers(generator.integers(0, self._span // self._step + 1, samples))
        return (steps * Exact.from_integers(self._step) + Exact.from_integers(self._low)).counts.astype(
            self._values.dtype
        )


def _list_label_rows(original: Samples) -> NDArray[np.intp]:
    rows = np.flatnonzero(original.weights.counts)
    levels, first = np.unique(original.labels.counts[rows, 0], return_index=True)
    return rows[first] if original.labels.shape[1] == 1 and _is_spin_pair(levels) else rows


def _is_spin_pair(levels: NDArray[Any]) -> bool:
    """±1 values are drawn with equal probability, since a few rows give a poor estimate of it."""
    return len(levels) == 2 and bool(levels[0] == -levels[1])
