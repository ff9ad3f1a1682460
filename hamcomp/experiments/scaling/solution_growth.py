"""How the loss evaluations that find a least-loss state grow with the qubits, for the anneal and its baselines."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from math import inf, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.experiments.scaling.axes import Axis
from hamcomp.experiments.scaling.success import Trial
from hamcomp.results.success import compute_time_to_solution

ANNEAL, CALIBRATED, SIMULATED_ANNEALING, RANDOM, EXHAUSTIVE = METHODS = (
    "anneal", "anneal_with_calibration", "simulated_annealing", "random", "exhaustive",
)  # fmt: skip
MIN_SIZES = 3

_RESAMPLES = 2000
_MAX_JSON_DECADES = 300

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ExponentialFit:
    """factor · base^qubits. `base_interval` is a 95% bootstrap interval."""

    factor: float
    base: float
    base_interval: tuple[float, float]

    def predict_log10(self, qubits: int) -> float:
        return log10(self.factor) + qubits * log10(self.base)


@dataclass(frozen=True)
class SolutionCost:
    """The evaluations to solution at one size: the median over draws, at the run length that minimises it."""

    value: int
    qubits: int
    log10_evaluations: dict[str, float]  # by method; one that never succeeded is absent
    best_steps: int | None = None
    best_flips: int | None = None
    calibration_evaluations: int | None = None

    @property
    def is_extrapolated(self) -> bool:
        return self.best_steps is None

    def to_json(self) -> dict[str, Any]:
        evaluations = {
            method: 10**decades if decades < _MAX_JSON_DECADES else format_antilog(decades)
            for method, decades in self.log10_evaluations.items()
        }
        keys = "value", "qubits", "best_steps", "best_flips", "calibration_evaluations"
        return {key: getattr(self, key) for key in keys} | {
            "evaluations": dict.fromkeys(METHODS) | evaluations,
            "extrapolated": self.is_extrapolated,
        }


@dataclass(frozen=True)
class SolutionGrowth:
    """The costs along `axis`, at the `fixed` value of another size if there is one."""

    axis: Axis
    fixed: dict[str, int]
    costs: list[SolutionCost]
    fits: dict[str, ExponentialFit]

    def to_json(self) -> dict[str, Any]:
        return {
            "vary": self.axis.name,
            "sizes": self.fixed,
            "fits": {method: asdict(fit) for method, fit in self.fits.items()},
            "rows": [cost.to_json() for cost in self.costs],
        }


def find_best_steps(trials: Sequence[Trial]) -> tuple[int, float]:
    """Return the steps that minimise the median evaluations to solution over `trials`, and that median."""
    medians = np.median(_tabulate_evaluations(trials)[ANNEAL], axis=0)
    return sorted(trials[0].anneal)[medians.argmin()], 10 ** float(medians.min())


def fit_solution_growth(
    axis: Axis, fixed: dict[str, int], sizes: Iterable[tuple[int, int, Sequence[Trial]]], seed: int
) -> SolutionGrowth | None:
    """Fit each method over `sizes`: the value on `axis`, the qubits, and the trials, which are absent if too large.

    Return None if fewer than MIN_SIZES distinct numbers of qubits have trials. `seed` is that of the bootstrap.
    """
    sizes = list(sizes)
    tables = {value: _tabulate_evaluations(trials) for value, _, trials in sizes if trials}
    fits = {}
    for method in (ANNEAL, SIMULATED_ANNEALING, RANDOM):
        samples = [(qubits, tables[value][method]) for value, qubits, trials in sizes if trials]
        if fit := fit_exponential([sample for sample in samples if _find_least_median(sample[1]) < inf], seed):
            fits[method] = fit
    if ANNEAL not in fits:
        return None
    fits[EXHAUSTIVE] = ExponentialFit(1.0, 2.0, (2.0, 2.0))
    costs = [
        _measure_cost(value, qubits, trials, tables[value])
        if trials
        else SolutionCost(value, qubits, {method: fit.predict_log10(qubits) for method, fit in fits.items()})
        for value, qubits, trials in sizes
    ]
    return SolutionGrowth(axis, fixed, costs, fits)


def fit_exponential(samples: Sequence[tuple[int, Floats]], seed: int) -> ExponentialFit | None:
    """Fit by least squares to `samples`: each the qubits, and log10 of the evaluations as draws × run lengths.

    The bootstrap resamples the draws at each size and selects the run length again. Where every size has only one
    draw, it resamples the residuals instead. `seed` is its seed.
    """
    qubits = np.array([size for size, _ in samples], float)
    if len(set(qubits)) < MIN_SIZES:
        return None
    generator = np.random.default_rng(seed)
    heights = np.array([_find_least_median(table) for _, table in samples])
    slope, offset = np.polyfit(qubits, heights, 1)
    if any(len(table) > 1 for _, table in samples):
        resampled = np.array(
            [
                _find_least_median(table[generator.integers(0, len(table), (_RESAMPLES, len(table)))])
                for _, table in samples
            ]
        )
        resampled = resampled[:, np.isfinite(resampled).all(axis=0)]
    else:
        line = offset + slope * qubits
        residuals = (heights - line) * np.sqrt(len(line) / (len(line) - 2))  # The fit absorbed two degrees of freedom.
        resampled = line[:, None] + generator.choice(residuals, (len(line), _RESAMPLES))
    low, high = 10 ** np.quantile(np.polyfit(qubits, resampled, 1)[0], [0.025, 0.975])
    return ExponentialFit(float(10**offset), float(10**slope), (float(low), float(high)))


def format_antilog(decades: float) -> str:
    """Return 10^`decades` as text, at any size."""
    if decades < 9:
        return f"{10**decades:,.0f}"
    exponent, fraction = divmod(decades, 1)
    return f"{min(10**fraction, 9.9):.1f}e+{exponent:.0f}"


def _measure_cost(value: int, qubits: int, trials: Sequence[Trial], tables: dict[str, Floats]) -> SolutionCost:
    heights = {method: float(_find_least_median(table)) for method, table in tables.items()}
    heights = {method: height for method, height in heights.items() if height < inf} | {EXHAUSTIVE: qubits * log10(2)}
    best_flips = None
    if SIMULATED_ANNEALING in heights:
        best_flips, _ = list(trials[0].simulated_annealing)[np.median(tables[SIMULATED_ANNEALING], axis=0).argmin()]
    calibration = round(np.median([trial.calibration_evaluations for trial in trials]))
    return SolutionCost(value, qubits, heights, find_best_steps(trials)[0], best_flips, calibration)


def _tabulate_evaluations(trials: Sequence[Trial]) -> dict[str, Floats]:
    """Return, by method, log10 of the evaluations to solution as `trials` × run lengths.

    A run takes one evaluation for each step or flip, and one more to score the measured or the initial weights.
    """

    def tabulate(rows: Iterable[Iterable[tuple[int, float]]]) -> Floats:
        return np.array([[compute_time_to_solution(p, length + 1) or inf for length, p in row] for row in rows])

    anneal = tabulate(sorted(trial.anneal.items()) for trial in trials)
    evaluations = {
        ANNEAL: anneal,
        CALIBRATED: anneal + np.array([[trial.calibration_evaluations] for trial in trials]),
        SIMULATED_ANNEALING: tabulate([(key[0], p) for key, p in t.simulated_annealing.items()] for t in trials),
        RANDOM: tabulate([(0, trial.p_random)] for trial in trials),
    }
    return {method: np.log10(table) for method, table in evaluations.items()}


def _find_least_median(table: Floats) -> Any:
    return np.median(table, axis=-2).min(axis=-1, initial=inf)
