"""The part of the state space that an anneal can reach.

The classes of the coarsest equitable partition have one loss, and equal counts of one-flip neighbours in each class.
They contain the orbits of every symmetry of the loss that flips or permutes qubits. The initial state is constant on
each class, and H and the mixer preserve that. The anneal therefore stays in a subspace with one dimension per class,
and levels outside it can cross its own without receiving any probability.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hamcomp.passes.evaluation.loss_table import LossTable
from hamcomp.passes.evaluation.ties import rank_with_ties

type Floats = NDArray[np.float64]

_MATRIX_FREE_QUBITS = 13  # From here, the kernels amortise loading numba.
_MATRIX_FREE_SPEEDUP = 12  # per dimension, over a sparse matrix
_MAX_SINGLE = 1e25  # Larger diagonals are relaxed in double precision.
_SWEEP_COUNT = 20
_MIN_EIGENVALUE, _MID_EIGENVALUE = 0.02, 1.03  # of the preconditioned operator, which the iteration inverts


@dataclass(frozen=True, eq=False)
class Sector:
    """A basis of uniform superpositions over classes of states. Its operators act on each row of an array."""

    table: Floats
    classes: NDArray[np.intp]  # of each basis state
    representatives: NDArray[np.intp]  # one basis state of each class
    sizes: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def qubits(self) -> int:
        return len(self.table).bit_length() - 1

    @property
    def losses(self) -> Floats:
        return self.table[self.representatives]

    @cached_property
    def adjacency(self) -> csr_array:
        """The matrix of Σ X."""
        neighbors = self.classes.astype(np.int32)[self.representatives[:, None] ^ 1 << np.arange(self.qubits)]
        weights = np.sqrt(self.sizes[:, None] / self.sizes[neighbors])
        rows = np.arange(0, neighbors.size + 1, self.qubits, dtype=np.int32)
        matrix = csr_array((weights.ravel(), neighbors.ravel(), rows), shape=(len(self),) * 2)
        matrix.sum_duplicates()
        return matrix

    def multiply(self, diagonal: Floats, rows: Floats, out: Floats) -> None:
        """Write (`diagonal` − Σ X)·row to `out`."""
        if not self._is_matrix_free:
            out[:] = diagonal * rows - (self.adjacency @ rows.T).T
            return
        from hamcomp.experiments.spectrum.kernels import multiply_rows

        for index, image in enumerate(multiply_rows(map(self._expand, rows), diagonal[self.classes])):
            out[index] = self._restrict(image)

    def relax(self, diagonal: Floats, shifts: Floats, floors: Floats, rows: Floats) -> Floats:
        """Return an approximate solution of (`diagonal` − shift − Σ X)·y = row, for each of `shifts` and `rows`.

        This is Chebyshev's iteration, preconditioned by max(|diagonal|, the row's `floors` entry).
        """
        dtype: Any = np.float32 if np.abs(diagonal).max() < _MAX_SINGLE else np.float64
        diagonal, shifts, floors = (array.astype(dtype) for array in (diagonal, shifts, floors))
        weights = [2.0]
        for _ in range(_SWEEP_COUNT):
            weights.append(1 / (1 - (1 - _MIN_EIGENVALUE / _MID_EIGENVALUE) ** 2 * weights[-1] / 4))
        if self._is_matrix_free and dtype is np.float32:
            from hamcomp.experiments.spectrum.kernels import relax_rows

            arguments: Any = diagonal[self.classes], shifts, floors, 1 / _MID_EIGENVALUE, weights[1:]
            for index, solution in enumerate(relax_rows(map(self._expand, rows), *arguments)):
                rows[index] = self._restrict(solution)
            return rows
        adjacency = self.adjacency.astype(dtype)
        damping = (1 / _MID_EIGENVALUE) / np.maximum(np.abs(diagonal[:, None]), floors)
        previous, first = 0, damping * rows.T.astype(dtype, order="C")
        current, retained = first, 1 - damping * (diagonal[:, None] - shifts)
        for weight in weights[1:]:
            relaxed = first + retained * current + damping * (adjacency @ current)
            previous, current = current, previous + weight * (relaxed - previous)
        return np.ascontiguousarray(current.T, np.float64)

    @property
    def _is_matrix_free(self) -> bool:
        return self.qubits >= _MATRIX_FREE_QUBITS and len(self) * _MATRIX_FREE_SPEEDUP >= len(self.table)

    @cached_property
    def _norms(self) -> Floats:
        return np.sqrt(self.sizes)

    def _expand(self, row: Floats) -> Floats:
        return row if len(row) == len(self.table) else (row / self._norms)[self.classes]

    def _restrict(self, state: NDArray[Any]) -> NDArray[Any]:
        return state if len(state) == len(self) else state[self.representatives] * self._norms


def build_full_space(loss_table: LossTable) -> Sector:
    states = np.arange(len(loss_table.table))
    return Sector(loss_table.table, states, states, np.ones_like(states))


def find_reachable_sector(loss_table: LossTable) -> tuple[Sector, int]:
    """Return the sector of `loss_table`, and how many of its dimensions have the least loss."""
    levels = rank_with_ties(loss_table.table, loss_table.tie_tolerance)
    classes = _refine_partition(levels)
    _, representatives, sizes = np.unique(classes, return_index=True, return_counts=True)
    return Sector(loss_table.table, classes, representatives, sizes), len(np.unique(classes[levels == 0]))


def _refine_partition(classes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Split classes by their neighbours until none splits. A multiset is hashed as a sum of random words."""
    generator = np.random.default_rng(0)
    count = int(classes.max()) + 1
    while count < len(classes):
        class_hashes, neighbor_hashes = generator.integers(2**64, size=(2, count), dtype=np.uint64)
        hashes, words = class_hashes[classes], neighbor_hashes[classes]
        for qubit in range(len(classes).bit_length() - 1):
            hashes += words.reshape(-1, 2, 1 << qubit)[:, ::-1].ravel()
        distinct, classes = np.unique(hashes, return_inverse=True)
        if len(distinct) == count:
            break
        count = len(distinct)
    # Numbered by their first states, neighbours stay near each other in memory.
    return np.argsort(np.argsort(np.unique(classes, return_index=True)[1]))[classes]
