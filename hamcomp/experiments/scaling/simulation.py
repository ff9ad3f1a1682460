"""The simulations of a sweep: the success at each point, and the search for the best number of steps."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hamcomp.experiments.scaling.axes import Axis
from hamcomp.experiments.scaling.point import Point
from hamcomp.experiments.scaling.solution_growth import MIN_SIZES, SolutionGrowth, find_best_steps, fit_solution_growth
from hamcomp.experiments.scaling.success import Success, Trial
from hamcomp.experiments.scaling.trials import TrialJob, run_trial
from hamcomp.experiments.scaling.variant import OWN, Shape, Variant

_INITIAL_STEPS = (1, 2, 4, 8, 16, 32)
_MAX_SEARCHED_STEPS = 4096


@dataclass(frozen=True)
class SweepSimulator:
    """Simulates points of up to `max_qubits` on `backend`, over `seeds` draws. `run_jobs` is a configured `sweep`."""

    run_jobs: Callable[..., list[Any]]
    backend: str
    seeds: int
    max_qubits: int

    def simulate_points(
        self, axes: Sequence[Axis], points: Sequence[Point], variants: Sequence[Variant]
    ) -> tuple[list[Point], list[SolutionGrowth]]:
        """Return `points` with their success, and its growth along the first of `axes` that changes the network."""
        qubits = {v.shape: point.terms.qubits for v, point in zip(variants, points, strict=True) if point.terms}
        shapes = {v.shape: v for v in variants if qubits.get(v.shape, self.max_qubits + 1) <= self.max_qubits}
        series = list(_iter_series(axes, variants, qubits))
        searched = {
            shape
            for _, _, members in series
            if len({qubits[shape] for shape in members.values() if shape in shapes}) >= MIN_SIZES
            for shape in members.values()
        }
        steps: dict[Shape, set[int]] = {shape: set(_INITIAL_STEPS if shape in searched else ()) for shape in shapes}
        for variant, point in zip(variants, points, strict=True):
            steps.get(variant.shape, set()).add(point.steps)
        trials = self._run_trials(shapes, steps, searched)
        while steps := {s: {more} for s in searched & trials.keys() if (more := _propose_steps(trials[s]))}:
            for shape, new_trials in self._run_trials(shapes, steps, set()).items():
                trials[shape] = [
                    replace(a, anneal=a.anneal | b.anneal) for a, b in zip(trials[shape], new_trials, strict=True)
                ]
                del steps[shape]
            searched -= steps.keys()
        points = [
            replace(point, success=Success(tuple(t.anneal[point.steps] for t in trials.get(v.shape, ())), point.steps))
            for v, point in zip(variants, points, strict=True)
        ]
        growth = [
            fit_solution_growth(
                axis, fixed, [(n, qubits[s], trials.get(s, ())) for n, s in members.items()], variants[0].seed
            )
            for axis, fixed, members in series
        ]
        return points, list(filter(None, growth))

    def _run_trials(
        self, variants: dict[Shape, Variant], steps: dict[Shape, set[int]], baselines: set[Shape]
    ) -> dict[Shape, list[Trial]]:
        """Return the trials of each shape in `steps` whose draws could all be simulated."""
        jobs = [
            (shape, TrialJob(draw, tuple(sorted(steps[shape])), self.backend, shape in baselines))
            for shape in sorted(steps, key=list(variants).index)
            for draw in self._list_draws(variants[shape])
        ]
        trials = defaultdict(list)
        for (shape, _), trial in zip(
            jobs, self.run_jobs(run_trial, [job for _, job in jobs], label="Annealing"), strict=True
        ):
            trials[shape].append(trial)
        return {shape: results for shape, results in trials.items() if all(results)}

    def _list_draws(self, variant: Variant) -> list[Variant]:
        """The simulated probability is exact, so only different data need another run."""
        draws = [replace(variant, sizes=dict(variant.shape), draw=index) for index in range(self.seeds)]
        return [draw for draw in draws if not draw.draw or draw.data_source != OWN]


def _iter_series(
    axes: Sequence[Axis], variants: Sequence[Variant], qubits: dict[Shape, int]
) -> Iterator[tuple[Axis, dict[str, int], dict[int, Shape]]]:
    """Yield the axis, the other size, and the shape at each value, for each series along which the qubits vary."""
    network_axes = [axis for axis in axes if axis.name in dict(variants[0].shape)]
    for axis in network_axes:
        groups: dict[Shape, dict[int, Shape]] = defaultdict(dict)
        for variant in variants:
            if variant.shape in qubits:
                fixed = tuple((other.name, variant.sizes[other.name]) for other in network_axes if other != axis)
                groups[fixed][variant.sizes[axis.name]] = variant.shape
        if any(len({qubits[shape] for shape in members.values()}) >= MIN_SIZES for members in groups.values()):
            yield from ((axis, dict(fixed), members) for fixed, members in groups.items())
            return


def _propose_steps(trials: Sequence[Trial]) -> int | None:
    """Return the next power of two to try, until the cost has risen over two doublings or one run would exceed it."""
    best_steps, best_evaluations = find_best_steps(trials)
    steps = _INITIAL_STEPS[-1]
    while steps in trials[0].anneal:
        steps *= 2
    return steps if steps <= min(4 * best_steps, best_evaluations, _MAX_SEARCHED_STEPS) else None
