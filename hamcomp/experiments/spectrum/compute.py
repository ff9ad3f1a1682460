"""The lowest levels of (1 − s)·H₀ + s·H, and the gap to the first level that the anneal can be excited to."""

from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hamcomp.experiments.spectrum.gap import find_minimum_gap
from hamcomp.experiments.spectrum.levels import LevelSolver, estimate_solver_bytes
from hamcomp.experiments.spectrum.report import Spectrum
from hamcomp.experiments.spectrum.sector import Sector, build_full_space, find_reachable_sector
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.progress import track
from hamcomp.passes.threads import open_thread_pool
from hamcomp.program.compiler import prepare_program
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.runtime.memory import require_memory
from hamcomp.spec.problem import Source

MAX_SPECTRUM_QUBITS = 22
MAX_POINTS = 10_001
MAX_LEVELS = 256
_DEFAULT_LEVELS = 8
_MAX_GAP_WORK = 2**27  # dimensions × levels²
_SMALL_SECTOR_SIZE = 2**11
_BYTES_PER_FLIP = 40  # while a sector's matrix is built
_MAX_PARALLEL_SOLVER_BYTES = 2**30  # Up to this size for each, two solvers take half of the points each.


def spectrum(
    source: Program | Source, *, points: int = 41, levels: int | None = None, reachable: bool = False
) -> Spectrum:
    """Return the lowest `levels` of `source` at `points` evenly spaced s; with `reachable`, only the symmetric ones.

    The gap skips levels that end on the least loss, and those outside the symmetry sector of the initial state.
    """
    _check_resolution(points, levels)
    program = source if isinstance(source, Program) else prepare_program(source)
    if isinstance(program, ParticleProgram):
        if reachable:
            raise CompileError("the matrix method's spectrum shows every level", "omit --reachable")
        from hamcomp.experiments.spectrum.particle import compute_particle_spectrum

        return compute_particle_spectrum(program, points, levels or _DEFAULT_LEVELS)
    problem = program.problem
    with problem.spec.attach_source_location(), threadpool_limits(1, "blas"):
        if problem.qubits > MAX_SPECTRUM_QUBITS:
            message = f"a spectrum of {problem.qubits:,} qubits is past the limit of {MAX_SPECTRUM_QUBITS}"
            raise TooLarge(message, "use fewer weights or bits")
        require_memory(problem.qubits, _BYTES_PER_FLIP * problem.qubits, "use fewer weights or bits")
        applied = program.pipeline.applied_loss_table
        sector, optimal_level_count = find_reachable_sector(applied)
        optimum_count = sum(
            map(len, applied.iter_states_up_to(float(applied.chunk_minima.min()) + applied.tie_tolerance))
        )
        notes = _build_notes(sector, optimal_level_count, optimum_count)
        has_gap = optimal_level_count < len(sector) and _is_gap_affordable(len(sector), optimal_level_count)
        shows_sector = reachable or len(sector) == len(applied.table)
        if levels is None:
            degeneracy = optimal_level_count if shows_sector else optimum_count
            levels = max(_DEFAULT_LEVELS, degeneracy + 2 if degeneracy <= 2 * _DEFAULT_LEVELS else 0)

        s = np.linspace(0, 1, points)
        sector_solvers = _create_solvers(
            sector, max(optimal_level_count + 1 if has_gap else 1, levels if shows_sector else 1)
        )
        full_solvers = None if shows_sector else _create_solvers(build_full_space(applied), levels)
        energies = _solve_at_points(sector_solvers, s, "Finding reachable levels")
        reported = (
            energies[:, :levels] if full_solvers is None else _solve_at_points(full_solvers, s, "Finding all levels")
        )
        reported = reported + s[:, None] * applied.chunk_minima.min()
        if not has_gap:
            return Spectrum(str(problem), s, reported, None, None, None, notes, problem.files)
        gaps = energies[:, optimal_level_count] - energies[:, 0]
        gap_levels = LevelSolver(sector, optimal_level_count + 1)
        s_min_gap, min_gap = find_minimum_gap(
            lambda point: float(np.ptp(gap_levels(point))), s, gaps, problem.pipeline.flip_scale
        )
        return Spectrum(str(problem), s, reported, gaps, min_gap, s_min_gap, notes, problem.files)


def _check_resolution(points: int, levels: int | None) -> None:
    for name, value, minimum, maximum in [("points", points, 2, MAX_POINTS), ("levels", levels, 1, MAX_LEVELS)]:
        if value is not None and not (isinstance(value, Integral) and minimum <= value <= maximum):
            raise CompileError(f"{name} is {value}", f"give an integer from {minimum} to {maximum:,}")


def _create_solvers(sector: Sector, count: int) -> list[LevelSolver]:
    """The solver count does not depend on the thread count, so neither do the levels."""
    size = estimate_solver_bytes(len(sector), count, sector.qubits)
    copies = 2 if size <= _MAX_PARALLEL_SOLVER_BYTES else 1
    fix = "request fewer --levels, or only the --reachable ones"
    require_memory(sector.qubits, 1 + (copies * size >> sector.qubits), fix)
    return [LevelSolver(sector, count) for _ in range(copies)]


def _solve_at_points(solvers: list[LevelSolver], s: NDArray[np.float64], label: str) -> NDArray[np.float64]:
    """Assign one range of `s` to each of `solvers`, which are then released to free their memory."""
    point_ranges = np.array_split(np.arange(len(s)), len(solvers))
    energies = np.empty((len(s), solvers[0].count))

    def solve_next_points(offset: int, first: int, stop: int) -> None:
        for solver, points in zip(solvers[first:stop], point_ranges[first:stop], strict=True):
            if offset < len(points):
                energies[points[offset]] = solver(float(s[points[offset]]))

    with open_thread_pool() as parallel_for:
        for offset in track(range(len(point_ranges[0])), label):
            parallel_for(partial(solve_next_points, offset), len(solvers))
    solvers.clear()
    return energies


def _is_gap_affordable(size: int, optimal_level_count: int) -> bool:
    return (
        size <= _SMALL_SECTOR_SIZE
        or optimal_level_count <= _DEFAULT_LEVELS
        or size * optimal_level_count**2 <= _MAX_GAP_WORK
    )


def _build_notes(sector: Sector, optimal_level_count: int, optimum_count: int) -> tuple[str, ...]:
    if optimal_level_count == len(sector):
        return ("the loss is constant, so there is no gap to cross",)
    notes = []
    if len(sector) < 2**sector.qubits:
        notes.append(f"symmetry keeps the anneal in {len(sector):,} of {2**sector.qubits:,} dimensions")
    if not _is_gap_affordable(len(sector), optimal_level_count):
        notes.append(
            f"{optimal_level_count:,} reachable levels end on the least loss, too many to find the gap above them"
        )
    elif optimum_count > 1:
        notes.append(
            f"{optimum_count:,} assignments share the least loss; "
            "the gap is to the first reachable level that ends above it"
        )
    return tuple(notes)
