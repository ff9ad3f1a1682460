"""Multi-start L-BFGS over the angles.

A point has one row per step: γ in the units of `gamma_units`, then one β, or one for each qubit.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from hamcomp.backends.statevector.state import Floats
from hamcomp.experiments.tuning.objectives import Objective
from hamcomp.passes.ir.schedule import Schedule
from hamcomp.passes.progress import track

_GAMMA_FACTORS = (0.6, 1.6)  # for the starts that rescale the default schedule
_TIE_TOLERANCE = 1e-6  # A later start must improve by this, so that rounding does not break ties.
_CONVERGED_OBJECTIVE = 1e-4  # Objectives are non-negative, so the search stops below this value.

_FACTOR_KNOTS, _FACTOR_EVALUATIONS = 3, 15
_FACTOR_PENALTY = 0.02  # on the squared logarithms of the factors, against fitting one problem too closely

_STEP_OVERHEAD = 3000  # in amplitudes
_SEARCH_WORK = 2**22  # steps × amplitudes × starts; a few seconds
_MIN_STARTS, _MAX_STARTS = 2, 96


def choose_start_count(qubits: int, steps: int) -> int:
    return min(_MAX_STARTS, max(_MIN_STARTS, _SEARCH_WORK // (steps * (2**qubits + _STEP_OVERHEAD))))


def run_lbfgs(
    evaluate: Callable[[Floats], tuple[float, Floats]], start: Floats, evaluations: int, title: str
) -> tuple[float, Floats]:
    """Minimise `evaluate`, which returns a value and gradients, from `start`; return the least value and its point."""
    ticks = iter(track(range(evaluations), title))

    def evaluate_flat(point: Floats) -> tuple[float, Floats]:
        value, gradients = evaluate(point.reshape(start.shape))
        next(ticks, None)
        return value, gradients.ravel()

    options = {"maxfun": evaluations, "maxcor": 20, "ftol": 1e-6}
    result = minimize(evaluate_flat, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return result.fun, result.x.reshape(start.shape)


def optimize_angles(
    objective: Objective,
    initial_points: Sequence[Floats],
    gamma_units: Floats,
    starts: int,
    evaluations: int,
    seed: int,
) -> tuple[Floats, int]:
    """Return the point with the least `objective`, and the number of starts used.

    The first starts are `initial_points`, of which the last is the default schedule; `seed` generates the others.
    """
    generator, default = np.random.default_rng(seed), initial_points[-1]
    best, least = default, math.inf

    def evaluate(point: Floats) -> tuple[float, Floats]:
        value, gamma_gradients, beta_gradients = objective.compute_gradients(point[:, 0] * gamma_units, point[:, 1:])
        if point.shape[1] == 2:
            beta_gradients = beta_gradients.sum(axis=1)
        return value, np.column_stack([gamma_gradients * gamma_units, beta_gradients])

    fixed_starts = [*initial_points, *(np.column_stack([f * default[:, 0], default[:, 1:]]) for f in _GAMMA_FACTORS)]
    with threadpool_limits(1, "blas"):
        for index in track(range(starts), "Tuning"):
            start = fixed_starts[index] if index < len(fixed_starts) else _generate_start(index, best, generator)
            value, point = run_lbfgs(evaluate, start, evaluations, f"Descending from start {index + 1}")
            if value < least - _TIE_TOLERANCE:
                best, least = point, value
            if least < _CONVERGED_OBJECTIVE:
                return best, index + 1
    return best, starts


def _generate_start(index: int, best: Floats, generator: np.random.Generator) -> Floats:
    steps, repeats = len(best), [1, best.shape[1] - 1]
    if index % 3 == 0 or steps < 3:
        # A descent cannot reorder steps, so remove one and insert a random one elsewhere.
        remaining = np.delete(best, generator.integers(steps), axis=0)
        new_step = np.repeat(generator.uniform(-math.pi, math.pi, 2), repeats)
        return np.insert(remaining, generator.integers(steps), new_step, axis=0)
    # A short anneal with both angles negated prepares the conjugate state, whose phases have the opposite sign.
    # One strong cost layer and a second anneal from there often beat any single ramp.
    split_step = int(generator.integers(1, steps // 2 + 1))
    s = (np.arange(split_step) + 0.5) / split_step
    first = np.column_stack([generator.uniform(1, 2.5) * s, 1 - s])
    second = np.linspace(generator.uniform(0.5, 1, 2), [generator.uniform(1, 2), 0.3], steps - split_step)
    second[0, 0] = generator.uniform(1, math.pi)
    return np.repeat(np.vstack([-first, second]), repeats, axis=1)


def fit_factors(objective: Objective, default: Schedule, evaluations: int) -> list[tuple[float, ...]]:
    """Return factors on γ and on β of `default`, at evenly spaced times, that lower `objective`."""
    gammas, betas = np.array(default.gammas), default.get_mixer_angles(objective.simulator.qubits)
    times, knots = (np.arange(len(default)) + 0.5) / len(default), np.linspace(0, 1, _FACTOR_KNOTS)
    basis = np.array([np.interp(times, knots, row) for row in np.eye(_FACTOR_KNOTS)])

    def evaluate(log_factors: Floats) -> tuple[float, Floats]:
        gamma_factors, beta_factors = np.exp(log_factors) @ basis
        value, gamma_gradients, beta_gradients = objective.compute_gradients(
            gammas * gamma_factors, betas * beta_factors[:, None]
        )
        gradients = np.array([gamma_gradients * gammas, (beta_gradients * betas).sum(axis=1)]) @ basis.T
        penalty = _FACTOR_PENALTY * np.square(log_factors).sum()
        return value + penalty, gradients * np.exp(log_factors) + 2 * _FACTOR_PENALTY * log_factors

    start = np.zeros((2, _FACTOR_KNOTS))
    _, log_factors = run_lbfgs(evaluate, start, min(evaluations, _FACTOR_EVALUATIONS), "Fitting portable factors")
    return [tuple(row) for row in np.exp(log_factors).round(3).clip(0.01).tolist()]
