"""The calibrated schedule: angles as a closed form in the energy scales. docs/explanation/schedule.md explains it."""

from typing import NamedTuple

import numpy as np

from .calibration import Calibration
from .probing import Floats

# Scales far above those of the low losses belong to states whose phases are random at any useful γ, so they are capped.
_MAX_LOG_MINIMUM_SCALE = 4.5  # above the lower quartile
_MAX_LOG_RANDOM_SCALE = 4.0
# The fit covers no wider ranges of these features.
_LOG_DEPTH_RANGE = -2.5, 0.5
_MAX_SPREAD, _MAX_DEGREE = 1.6, 8
_STIFFNESS_RANGE = -0.3, 1.5
# The odds of the lowest minima's scales against the typical ones are agreement·_TRUST·(degree/2)^_TRUST_POWER.
# They are not fitted: on problems small enough to fit, the descents almost always find the global minimum.
_TRUST, _TRUST_POWER = 160, -6


class RuleConstants(NamedTuple):
    """From `python -m benchmarks.schedule fit`; `gamma_end_degree` and `beta_degree` are from a scan on LABS."""

    short_anneal: float = 0.52
    mean_order: float = 2.85
    mean_order_time: float = -3.46
    mean_order_steps: float = -0.48
    gamma: float = -0.52
    gamma_steps: float = -0.22
    gamma_spread: float = 0.88
    gamma_stiffness: float = 0.38
    gamma_rise: float = 0.59
    gamma_end: float = -0.4
    gamma_end_degree: float = 0.17
    gamma_tail: float = -0.4
    gamma_tail_steps: float = -0.18
    beta: float = -0.83
    beta_steps: float = -0.35
    beta_degree: float = -0.08
    beta_spread: float = 0.33
    beta_tail: float = -0.14
    beta_scale: float = -0.15
    beta_start: float = -0.25
    beta_start_degree: float = 0.26
    cutoff: float = 0.6
    cutoff_spread: float = 0.31
    cutoff_steps: float = -0.11
    cutoff_random: float = 0.77
    cutoff_power: float = 2.73


def compute_calibrated_angles(
    calibration: Calibration, times: Floats, constants: RuleConstants | None = None
) -> tuple[Floats, Floats]:
    """Return γ for each of `times`, which lie strictly between 0 and 1, and β for each time and qubit.

    Each of `constants` may be an array of shape (k, 1, 1), which gives both results a leading axis of size k.
    """
    c, t, qubit_count = constants or RuleConstants(), times[:, None], len(calibration.lowest_scales)
    if calibration.is_flat:
        # Half of the qubits differ from an isolated minimum, so the ramp sweeps γ·depth through β·qubit_count/2.
        betas = 4 * np.pi / qubit_count * (1 - t) * np.ones(qubit_count)
        return 2 * np.pi * times / calibration.lowest_scales.max(), betas
    log_steps = np.log(len(times) / 10) * (c.short_anneal if len(times) < 10 else 1)
    log_degree = np.log(min(calibration.degree, _MAX_DEGREE) / 2)

    # Scales are logarithms from here, relative to their mean at the minima.
    odds = calibration.agreement * _TRUST * np.exp(_TRUST_POWER * log_degree)
    typical = np.log(calibration.typical_scales)
    at_minima = (typical + odds * np.log(calibration.lowest_scales)) / (1 + odds)
    at_minima = np.minimum(at_minima, np.sort(at_minima)[qubit_count // 4] + _MAX_LOG_MINIMUM_SCALE)
    unit = at_minima.mean()
    at_minima, at_random = at_minima - unit, np.minimum(np.log(calibration.random_scales) - unit, _MAX_LOG_RANDOM_SCALE)
    depth, tail = np.clip(np.log(calibration.depth) - unit, *_LOG_DEPTH_RANGE), at_random.mean()
    spread, stiffness = min(at_minima.std(), _MAX_SPREAD), np.clip(unit - typical.mean(), *_STIFFNESS_RANGE)

    # The power mean moves from the largest scales to the smallest, as the qubits with large scales freeze.
    order = c.mean_order + c.mean_order_time * t + c.mean_order_steps * log_steps
    order = np.copysign(np.maximum(np.abs(order), 1e-3), order)
    power_mean = np.log(np.exp(order * at_minima).mean(axis=-1, keepdims=True)) / order
    log_gammas = (
        c.gamma + c.gamma_steps * log_steps + c.gamma_spread * spread + c.gamma_stiffness * stiffness
        + c.gamma_rise * np.log(t) + c.gamma_end * np.log(1 - t)
        + c.gamma_end_degree * max(log_degree, 0) * min(1, 10 / len(times)) * (1 + np.log(1 - t))
        + (c.gamma_tail + c.gamma_tail_steps * np.tanh(log_steps / 2)) * (1 - t) ** 2 * tail
        - power_mean - (1 - t) * depth
    )  # fmt: skip
    log_betas = (
        c.beta + c.beta_steps * log_steps + c.beta_spread * spread + c.beta_tail * np.log1p(max(tail, 0))
        + c.beta_degree * max(log_degree, 0) + c.beta_scale * at_minima
        + (c.beta_start + c.beta_start_degree * log_degree) * np.log(t)
    )  # fmt: skip
    # Once γ times a qubit's flip scale nears π, further mixing would excite that qubit again.
    log_phases = log_gammas + at_minima + c.cutoff_random * (1 - t) * (at_random - at_minima)
    log_cutoff = c.cutoff + c.cutoff_spread * spread + c.cutoff_steps * log_steps
    log_betas = log_betas - np.logaddexp(0, c.cutoff_power * (log_phases - log_cutoff))
    return np.exp(log_gammas - unit)[..., 0], np.minimum(np.exp(log_betas), np.pi / 2)
