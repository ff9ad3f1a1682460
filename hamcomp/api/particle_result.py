"""The result of the matrix method, which can also plot the particle's density over time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.program.particle.evolution import iter_exact_states, iter_split_states
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.particle.ring import State
from hamcomp.results.result import Result
from hamcomp.runtime.files import PathLike

if TYPE_CHECKING:
    from hamcomp.reporting.plots.density import DensityHistory

_FRAME_COUNT = 200
_GRID_POINTS = 512


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParticleResult(Result):
    """The best value is the measured grid point of lowest potential."""

    program: ParticleProgram
    states: Callable[[], Iterator[State]]  # A back end returns only the final state, so plots repeat the simulation.
    step_notes: list[str]

    def to_json(self) -> dict[str, Any]:
        report = super().to_json()
        return report | {"notes": [*report["notes"], *self.step_notes]}

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *(f"note: {note}" for note in self.step_notes)])

    def plot(self, path: PathLike | None = None) -> Any:
        """Return a matplotlib figure of the density over time, and save it to `path` if given."""
        from hamcomp.reporting.plots.density import plot_density
        from hamcomp.reporting.plots.figures import render_figure

        return render_figure(
            lambda: plot_density(record_density(self.program, self.states())), path, self.problem.files
        )


def build_particle_result(result: Result, program: ParticleProgram, exact_step_offset: float | None) -> ParticleResult:
    """Extend `result` with the states of `program`; `exact_step_offset` is None unless the steps were exact."""
    fields: dict[str, Any] = vars(replace(result, steps=len(program.schedule))) | {"program": program}
    if exact_step_offset is None:
        return ParticleResult(**fields, states=partial(iter_split_states, program), step_notes=program.step_notes)
    return ParticleResult(**fields, states=partial(iter_exact_states, program, exact_step_offset), step_notes=[])


def record_density(program: ParticleProgram, states: Iterable[State]) -> DensityHistory:
    """Return the density of at most 201 evenly spaced `states` of `program`."""
    from hamcomp.reporting.plots.density import DensityHistory

    ring = program.ring
    frames = np.unique(np.linspace(0, len(program.schedule), _FRAME_COUNT + 1).round().astype(int))
    frame_set = set(frames.tolist())
    densities = [_compute_density(state) for step, state in enumerate(states) if step in frame_set]
    points = ring.build_grid(_GRID_POINTS)
    return DensityHistory(
        title="Tunnelling" if ring.particle.packet else "Anneal",
        variable=ring.network.parameters[0].name,
        points=points,
        potential=ring.evaluate_potential(points),
        times=frames * program.step_time,
        densities=np.array(densities) / ring.length,
    )


def _compute_density(state: State) -> NDArray[np.float64]:
    """Return the density on a ring of length 1, with Fourier interpolation between the grid points."""
    modes = np.fft.fftshift(np.fft.fft(state, norm="ortho"))
    amplitudes = np.fft.ifft(modes, max(_GRID_POINTS, len(state)), norm="forward")
    return (np.abs(amplitudes) ** 2).reshape(_GRID_POINTS, -1).mean(axis=1)
