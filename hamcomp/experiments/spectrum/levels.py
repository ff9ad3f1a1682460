"""The lowest eigenvalues of (1 − s)·H₀ + s·H in a sector.

Levels come in exactly equal groups, of which Lanczos' method sees one each, so large sectors take a block
method: Davidson's, started from the vectors of the last few s.
"""

import math
from collections import deque

import numpy as np
from numpy.linalg import eigh
from numpy.typing import NDArray
from scipy.linalg import eigvalsh

from hamcomp.experiments.spectrum.sector import Sector
from hamcomp.passes.errors import CompileError

Floats = NDArray[np.float64]

_DENSE_SIZE = 512
_BASIS_BLOCKS = 4
_RESIDUAL = 4e-4  # in units of the coupling. A level's error is about the square of this.
_FLOOR_FACTOR = 4
_PERTURBATION = 1e-3
_HISTORY_LENGTH = 3
_MAX_EXTRAPOLATION_WEIGHT = 8  # the sum of an extrapolation's weights; it is 7 for even steps
_MIN_GRAM_EIGENVALUE = 1e-4
_MAX_ITERATIONS = 2000
_SLICE_SIZE = 2**11


def get_block_size(count: int) -> int:
    """Return the vectors to iterate for `count` levels; the extra ones speed up the convergence of the highest."""
    return count + 2 + count // 4


def _get_capacity(count: int, qubits: int) -> int:
    """Near s = 0, one level for each qubit lies just above the ground level, and a restart must keep them all."""
    return max(_BASIS_BLOCKS * get_block_size(count), 2 * (qubits + 2))


def is_dense(size: int, count: int) -> bool:
    return size <= max(_DENSE_SIZE, 20 * get_block_size(count))


def estimate_solver_bytes(size: int, count: int, qubits: int) -> int:
    iterative_rows = 2 * _get_capacity(count, qubits) + (_HISTORY_LENGTH + 8) * get_block_size(count)
    return 8 * size * (3 * size if is_dense(size, count) else iterative_rows)


class LevelSolver:
    """Maps s to the lowest `count` levels of `sector`, minus s times the least loss. Nearby s converge faster."""

    def __init__(self, sector: Sector, count: int) -> None:
        self.sector = sector
        self.count = min(count, len(sector))
        # Levels are found above the least loss, so that a large constant costs no digits.
        self.excess = sector.losses - sector.losses.min()
        self.final = np.sort(self.excess)[: self.count]
        self.basis, self.images = np.empty((2, _get_capacity(self.count, sector.qubits), len(sector)))
        shape, amplitude = (get_block_size(self.count), len(sector)), _PERTURBATION * math.sqrt(3 / len(sector))
        self.perturbation = np.random.default_rng(0).uniform(-amplitude, amplitude, shape)
        self.history: deque[tuple[float, Floats]] = deque(maxlen=_HISTORY_LENGTH)  # each s, and its vectors

    def __call__(self, s: float) -> Floats:
        qubits = self.sector.qubits
        if s == 1:
            return self.final
        if s == 0 and len(self.sector) == 2**qubits:
            return np.repeat(np.arange(qubits + 1.0), [math.comb(qubits, k) for k in range(qubits + 1)])[: self.count]
        # In units of the coupling, the Hamiltonian is diagonal − Σ X.
        coupling = (1 - s) / 2
        diagonal = s / coupling * self.excess + qubits
        if is_dense(len(self.sector), self.count):
            matrix = np.diag(diagonal) - self.sector.adjacency.toarray()
            return coupling * eigvalsh(matrix, subset_by_index=(0, self.count - 1), overwrite_a=True)
        return coupling * self._run_davidson(s, diagonal, _RESIDUAL + 1e-13 * float(diagonal.max()))

    def _extrapolate_vectors(self, s: float) -> Floats:
        """Extrapolate the last eigenvectors to `s`, through their projections on the earlier eigenspaces."""
        if not self.history:
            return self.perturbation / _PERTURBATION
        while (
            np.abs(weights := _compute_lagrange_weights([point for point, _ in self.history], s)).sum()
            > _MAX_EXTRAPOLATION_WEIGHT
        ):
            self.history.popleft()
        *earlier, (_, last) = self.history
        # The perturbation finds a level that descends in a symmetry sector that no previous vector overlaps.
        guess = weights[-1] * last
        guess += self.perturbation
        for weight, (_, vectors) in zip(weights, earlier, strict=False):
            _add_product(guess, weight * (last @ vectors.T), vectors)
        return guess

    def _run_davidson(self, s: float, diagonal: Floats, tolerance: float) -> Floats:
        block, basis, images = get_block_size(self.count), self.basis, self.images
        projected = np.empty((len(basis),) * 2)
        directions, used = self._extrapolate_vectors(s), 0
        for _ in range(_MAX_ITERATIONS):
            new = slice(used, used := _extend_basis(basis, used, directions))
            self.sector.multiply(diagonal, basis[new], images[new])
            projected[new, :used] = images[new] @ basis[:used].T
            values, ritz_coefficients = eigh(projected[:used, :used])
            ritz_coefficients = ritz_coefficients.T
            vectors, residuals = ritz_coefficients[:block] @ basis[:used], ritz_coefficients[:block] @ images[:used]
            for value, vector, residual in zip(values, vectors, residuals, strict=False):
                residual -= value * vector
            norms = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
            if norms[: self.count].max() <= tolerance:
                self.history.append((s, vectors))
                return values[: self.count]
            unconverged = np.flatnonzero(norms > tolerance)
            # The preconditioned operator has no eigenvalue above 2, since H − values[0] ≥ 0. The floors keep those of
            # the lower levels, which the iteration amplifies, above −1/_FLOOR_FACTOR.
            shifts = values[unconverged] - values[0]
            floors = _FLOOR_FACTOR * shifts + norms[unconverged]
            scaled = residuals[unconverged]
            scaled *= (floors / norms[unconverged])[:, None]
            directions = self.sector.relax(diagonal - values[0], shifts, floors, scaled)
            if used + len(directions) > len(basis):
                kept = ritz_coefficients[: len(basis) // 2]
                basis[: len(kept)], images[: len(kept)] = kept @ basis[:used], kept @ images[:used]
                used = len(kept)
                projected[:used, :used] = np.diag(values[:used])
        raise CompileError("the levels did not converge", "request fewer --levels, or rescale the data")


def _compute_lagrange_weights(points: list[float], s: float) -> Floats:
    return np.array([math.prod((s - b) / (a - b) for b in points if b != a) for a in points])


def _add_product(rows: Floats, matrix: Floats, other_rows: Floats) -> None:
    """`rows` += `matrix` @ `other_rows`, in slices whose temporaries stay in cache."""
    for start in range(0, rows.shape[1], _SLICE_SIZE):
        rows[:, start : start + _SLICE_SIZE] += matrix @ other_rows[:, start : start + _SLICE_SIZE]


def _extend_basis(basis: Floats, used: int, rows: Floats) -> int:
    """Orthonormalise `rows` against the `used` rows of `basis` and each other, append them, and return the new count.

    A second pass follows after cancellation. `rows` is overwritten.
    """
    for _ in range(2):
        overlaps = rows @ basis[:used].T
        if used:
            _add_product(rows, -overlaps, basis[:used])
        gram = rows @ rows.T
        lengths = np.sqrt(np.diag(gram)) + 1e-300
        weights, directions = eigh(gram / lengths / lengths[:, None])
        kept = weights > 1e-13
        transform = (directions[:, kept] / np.sqrt(weights[kept])).T / lengths
        rows = np.matmul(transform, rows, out=basis[used : used + len(transform)])
        if weights[0] > _MIN_GRAM_EIGENVALUE * (1 + np.square(overlaps / lengths[:, None]).sum(axis=1).max()):
            break
    return used + len(rows)
