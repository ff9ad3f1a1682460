"""Schedule: resolve the spec's anneal to the angles of each step.

Input:     Anneal, and the energy scales that it needs.
Output:    Schedule.
"""

import numpy as np

from ..algebra.expression import parse
from ..algebra.numeric import compute, to_floats
from ..errors import CompileError, TooLarge
from ..ir.network import Network
from ..ir.schedule import Anneal, Schedule, pack_mixer_angles, round_angles
from .angle_rule import compute_calibrated_angles
from .calibration import Calibration
from .mixer import list_gray_groups
from .probing import Floats

MAX_CALIBRATED_ANGLES = 2**24  # steps × qubits

# s as a function of the elapsed fraction t of the anneal.
SHAPES = {
    "linear": "t",
    "smooth": "sin(pi*t/2)**2",
    "slow-start": "t**2",
    "slow-middle": "1/2 + tan(2*t - 1)/(2*tan(1))",
    "slow-end": "1 - (1 - t)**2",
}


def evaluate_shape(anneal: Anneal, within_step: float = 0.5) -> Floats:
    """Return s for each step of `anneal`, evaluated at the fraction `within_step` of the step."""
    times, shape = (np.arange(anneal.steps) + within_step) / anneal.steps, anneal.shape or "linear"
    if isinstance(shape, tuple):
        return _interpolate(shape, times)
    formula = parse(SHAPES.get(shape, shape), ["t"])
    s = np.broadcast_to(to_floats(compute(formula, t=times)), times.shape)
    if (outside := ~(np.abs(s - 0.5) <= 0.5 + 1e-12)).any():
        message = f"the shape gives s = {s[outside][0]:.6g} at t = {times[outside][0]:.6g}"
        raise CompileError(message, "keep s from 0 to 1 while t goes from 0 to 1, as in t**2", ("anneal", "shape"))
    return s


def build_schedule(
    anneal: Anneal, network: Network, scales: Calibration | float = 1.0, within_step: float = 0.5
) -> Schedule:
    """Resolve `anneal` for `network`, reading each step at the fraction `within_step` of it.

    `scales` is the Calibration if `anneal.is_calibrated`, and δ if `anneal.needs_flip_scale`.
    """
    if isinstance(scales, Calibration):
        gammas, betas = _build_calibrated_angles(anneal, scales, within_step)
    else:
        gammas, betas = _read_angles(anneal, network.qubits) if anneal.gammas else _build_ramp(anneal, within_step)
        gammas = gammas / scales if scales else 0 * gammas
    if anneal.order == 2:
        # Adjacent half mixers merge, and the first acts trivially on the uniform state.
        betas = (betas + np.vstack([betas[1:], np.zeros_like(betas[0])])) / 2
    return Schedule(
        tuple(gammas.tolist()),
        pack_mixer_angles(betas),
        list_gray_groups(network) if anneal.is_gray else (),
        scales.loss_evaluations if isinstance(scales, Calibration) else 0,
    )


def _build_calibrated_angles(anneal: Anneal, calibration: Calibration, within_step: float) -> tuple[Floats, Floats]:
    steps, qubit_count = anneal.steps, len(calibration.lowest_scales)
    if steps * qubit_count > MAX_CALIBRATED_ANGLES:
        raise TooLarge(
            f"{steps:,} calibrated steps on {qubit_count:,} qubits need {steps * qubit_count:,} angles; "
            f"the limit is {MAX_CALIBRATED_ANGLES:,}",
            "use fewer steps, or add 'shape: linear'",
            ("anneal", "steps"),
        )
    # The rule has logarithmic singularities at t = 0 and t = 1.
    times = np.clip(np.arange(steps) + within_step, 0.25, steps - 0.25) / steps
    gammas, betas = compute_calibrated_angles(calibration, times)
    gamma_factors, beta_factors = _interpolate(anneal.gamma_factors, times), _interpolate(anneal.beta_factors, times)
    return round_angles(gammas * gamma_factors, betas * beta_factors[:, None])


def _read_angles(anneal: Anneal, qubit_count: int) -> tuple[Floats, Floats]:
    widths = [len(beta) if isinstance(beta, tuple) else None for beta in anneal.betas]
    for step, width in enumerate(widths):
        if width not in (None, qubit_count):
            message = f"step {step + 1} lists {width:,} betas, but the qubit count is {qubit_count:,}"
            raise CompileError(message, "give one number, or one for each qubit", ("anneal", "betas", step))
    betas = Schedule(anneal.gammas, anneal.betas).get_mixer_angles(qubit_count if any(widths) else 1)
    return np.array(anneal.gammas), betas


def _build_ramp(anneal: Anneal, within_step: float) -> tuple[Floats, Floats]:
    s = evaluate_shape(anneal, within_step)
    if anneal.time is not None:
        return s * anneal.time / anneal.steps, (1 - s[:, None]) * anneal.time / anneal.steps
    # Trotter error accumulates over a long anneal unless the step size shrinks.
    step_size = min(1, (10 / anneal.steps) ** 0.25)
    return 2.5 * step_size * s, step_size * (1 - s[:, None])


def _interpolate(values: tuple[float, ...], times: Floats) -> Floats:
    return np.interp(times, np.linspace(0, 1, len(values)), values)
