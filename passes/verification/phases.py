"""Compare a layer's simulated phases with the forward pass, which shares no code with any synthesis strategy."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..algebra.masks import Bits
from ..evaluation.forward import evaluate_losses
from ..ir.circuit import Gates
from ..ir.gate_table import HAS_ANGLE
from ..ir.network import Network
from .entangled import simulate_entangled
from .listing import Mismatch, Undecided
from .precision import MAX_PHASE_TOLERANCE, Precision, exceeds_tolerance, wrap_phases
from .simulation import IN_SUPERPOSITION, NEGLIGIBLE_PROBABILITY, SimulationResult, simulate_products
from .swaps import remove_swaps

_FIXED_PHASE_ROUNDING = 1e-9  # accumulated by angles such as π/4 over one layer
_LOSS_ROUNDING = 2.0**-50
_TRANSCENDENTAL_PRECISION = 1e-10  # After tanh and the like, synthesis drops terms that are rounding noise.
_ENTANGLED_WORK = 2**24  # gates × rows
_MIN_ENTANGLED_ROWS = 16


def simulate(layer: Gates, bits: Bits, gamma: float = 1.0) -> SimulationResult:
    """Apply `layer` at `gamma` to each row of weight `bits`, with the ancillas in 0.

    For a correct cost layer, every row is `restored` and `phases` is −gamma·loss plus a constant, modulo 2π.
    """
    gates = replace(layer, angles=layer.bind_angles(gamma))
    initial_bits = np.pad(bits.astype(np.uint8), [(0, 0), (0, layer.wires - bits.shape[1])])
    result = simulate_products(gates, initial_bits)
    return simulate_entangled(gates, initial_bits, NEGLIGIBLE_PROBABILITY) if result.entangled.any() else result


def simulate_backward(layer: Gates, final_bits: Bits, precision: Precision) -> SimulationResult:
    """Apply the inverse of `layer` to the rows of `final_bits`; only to the first ones if it entangles qubits."""
    fixed_angles = layer.angles[HAS_ANGLE[layer.kinds] & ~layer.scaled]
    threshold = NEGLIGIBLE_PROBABILITY + precision.bound_rounding(fixed_angles) ** 2
    inverse, labels = remove_swaps(layer.invert())
    result = simulate_products(inverse, final_bits, threshold)
    if result.entangled.any():
        # This simulation is far slower, and a faulty layer usually fails on the first rows.
        product_rows = ~result.entangled
        if (result.final_bits[product_rows] == IN_SUPERPOSITION).any():
            return replace(result, final_bits=result.final_bits[product_rows][:, labels])
        for rows in (final_bits[~product_rows][:2], final_bits[: _MIN_ENTANGLED_ROWS + _ENTANGLED_WORK // len(layer)]):
            result = simulate_entangled(inverse, rows, threshold)
            if (result.final_bits == IN_SUPERPOSITION).any():
                break
    return replace(result, final_bits=result.final_bits[:, labels])


def compare_phases(
    layer: Gates,
    inverse_result: SimulationResult,
    network: Network,
    bits: Bits,
    gamma: float,
    error_bound: float,
    precision: Precision,
) -> bool:
    """Raise Mismatch unless `layer` gives each row of `bits` the phase −gamma·loss, up to a constant.

    `error_bound` is the change in the loss that dropped terms may make. Return whether the scaled RZ gates alone
    make the phase, in which case the layer is correct at every other γ too.
    """
    fixed = wrap_phases(inverse_result.fixed_phases[0] - inverse_result.fixed_phases)
    if network.numerical:
        precision = replace(precision, relative=max(precision.relative, _TRANSCENDENTAL_PRECISION))
    rotation_count = np.count_nonzero(HAS_ANGLE[layer.kinds])
    tolerance = float(precision.bound_error(np.abs(layer.angles[layer.scaled]).sum(), rotation_count))
    actual = inverse_result.scaled_phases[0] - inverse_result.scaled_phases
    is_scalable = bool(np.abs(fixed).max() < _FIXED_PHASE_ROUNDING)
    if not is_scalable:
        actual, tolerance = actual + fixed, tolerance + _FIXED_PHASE_ROUNDING
    loss_rounding = _TRANSCENDENTAL_PRECISION if network.numerical else _LOSS_ROUNDING

    def compute_errors(rows: NDArray[np.intp], exact: bool) -> tuple[NDArray[np.float64], float]:
        expected = -gamma * evaluate_losses(network, bits[np.append(0, rows)], exact=exact)
        errors = actual[rows] - (expected[1:] - expected[0])
        allowed = tolerance + 2 * abs(gamma) * error_bound + loss_rounding * np.abs(expected).max()
        return errors if is_scalable else wrap_phases(errors), allowed

    # Floats are fast; exact arithmetic rechecks the rows that fail, a few of them first.
    errors, allowed = compute_errors(np.arange(len(bits)), exact=False)
    (suspect_rows,) = np.nonzero(exceeds_tolerance(errors, allowed))
    for rows in filter(len, (suspect_rows[:4], suspect_rows[4:])):
        errors[rows], exact_allowed = compute_errors(rows, exact=True)
        for row in rows[exceeds_tolerance(errors[rows], exact_allowed)]:
            raise Mismatch(
                f"the phase of the weights {_format_bits(bits[row])} relative to {_format_bits(bits[0])} is "
                f"{actual[row]:.15g}, and the forward pass gives {actual[row] - errors[row]:.15g}"
            )
    if not is_scalable and tolerance > MAX_PHASE_TOLERANCE:
        raise Undecided(f"rounding in the angles of a cost layer may move its phases by {tolerance:.3g}")
    return is_scalable and bool(np.abs(errors).max() <= allowed)


def _format_bits(bits: Bits) -> str:
    return "".join(map(str, bits[:72])) + ("…" if len(bits) > 72 else "")
