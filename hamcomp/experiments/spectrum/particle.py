"""The levels of the truncated Fourier matrix p²/2m + s·V."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from hamcomp.experiments.spectrum.gap import find_minimum_gap
from hamcomp.experiments.spectrum.report import Spectrum
from hamcomp.passes.progress import track
from hamcomp.passes.threads import map_in_threads
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.particle.ring import Array, Ring

_MIN_COUPLING = 1e-6  # relative to the coupling to all other levels together
_MIN_STRENGTH = 1e-13
_INITIAL_LEVEL_COUNT = 32  # The level across the gap is nearly always among these.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParticleSpectrum(Spectrum):
    """The peak is that of the ground state's density at s = 1."""

    peak_density: float
    peak_at: float

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"peak_density": self.peak_density, "peak_at": self.peak_at}

    def __str__(self) -> str:
        return f"{super().__str__()}\nground-state density: peak {self.peak_density:.4g}, at {self.peak_at:.4g}"


def compute_particle_spectrum(program: ParticleProgram, points: int, levels: int) -> ParticleSpectrum:
    """Return the lowest `levels` at `points` values of s, and the gap to the first one that V couples to the ground."""
    ring, problem, s = program.ring, program.problem, np.linspace(0, 1, points)
    with problem.spec.attach_source_location(), threadpool_limits(1, "blas"):
        positions, density = ring.compute_ground_density()
        peak: dict[str, Any] = {"peak_density": float(density.max()), "peak_at": float(positions[density.argmax()])}
        solutions = list(
            track(
                map_in_threads(lambda point: _compute_levels(ring, point, levels), s.tolist()), "Finding levels", points
            )
        )
        rows, gaps = np.array([row for row, _ in solutions]), np.array([gap for _, gap in solutions])
        if not gaps.all():
            notes = ("the potential does not move the particle from rest, so there is no gap to cross",)
            return ParticleSpectrum(str(problem), s, rows, None, None, None, notes, problem.files, **peak)
        s_min_gap, min_gap = find_minimum_gap(lambda point: _compute_levels(ring, point, levels)[1], s, gaps)
    return ParticleSpectrum(str(problem), s, rows, gaps, min_gap, s_min_gap, files=problem.files, **peak)


def _compute_levels(ring: Ring, s: float, count: int) -> tuple[Array, float]:
    """Return the lowest `count` levels at `s`, and the gap, which is 0 if V couples the ground state to none."""
    size = 2**ring.qubits
    # V's mean couples nothing, and would only add its rounding.
    centered_potential = ring.fourier_potential - ring.fourier_potential[0, 0] * np.eye(size)
    for highest in (min(size, max(count, _INITIAL_LEVEL_COUNT)) - 1, size - 1):
        energies, states = eigh(ring.build_fourier_matrix(s), subset_by_index=(0, highest))
        image = centered_potential @ states[:, 0]
        strength = np.linalg.norm(image - np.vdot(states[:, 0], image) * states[:, 0])
        if strength <= _MIN_STRENGTH * np.abs(ring.fourier_potential[0]).max():
            break
        if len(coupled := np.flatnonzero(np.abs(image.conj() @ states[:, 1:]) >= _MIN_COUPLING * strength)):
            return energies[:count], float(energies[1 + coupled[0]] - energies[0])
    return energies[:count], 0.0
