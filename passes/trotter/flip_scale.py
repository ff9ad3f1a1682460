"""δ, the root mean square change in the loss when one bit flips: the energy unit of the uniform schedules."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..algebra.formula import Formula
from ..algebra.intervals import Interval, evaluate_on_intervals
from ..evaluation.evaluator import NetworkEvaluator
from ..evaluation.forward import evaluate_losses
from ..ir.network import Network, Parameter
from ..ir.polynomial import Polynomial

_FLIP_SAMPLES = 2048


def compute_flip_scale(terms: Polynomial) -> float:
    """Return δ from the Z `terms`."""
    return float(compute_root_mean_square(2 * terms.coefficients.to_floats() * np.sqrt(terms.degrees), terms.qubits))


def sample_flip_scale(network: Network) -> float:
    """Estimate δ of `network` from seeded random assignments; if no flip changes the loss, return its range."""
    generator = np.random.default_rng(0)
    bits = generator.integers(0, 2, (_FLIP_SAMPLES, network.qubits), np.uint8)
    flipped = bits.copy()
    flipped[np.arange(_FLIP_SAMPLES), np.resize(generator.permutation(network.qubits), _FLIP_SAMPLES)] ^= 1
    before, after = evaluate_losses(network, np.concatenate([bits, flipped])).reshape(2, -1)
    return float(compute_root_mean_square(after - before, _FLIP_SAMPLES)) or bound_loss_range(network)


def compute_root_mean_square(values: NDArray[np.float64], count: ArrayLike) -> NDArray[np.float64]:
    """Return √(Σ `values`² / `count`) along the first axis, without overflow."""
    largest = np.abs(values).max(axis=0, initial=0)
    return largest * np.sqrt(np.square(values / np.where(largest, largest, 1)).sum(axis=0) / count)


def bound_loss_range(network: Network) -> float:
    """Bound the range of the loss of `network` by interval arithmetic. Return 1 if that is 0 or infinite."""
    evaluator, weights = _IntervalEvaluator(network), network.distinct_samples.weights.to_floats()
    loss_range = 0.0
    with np.errstate(all="ignore"):
        for term in network.terms:
            interval = evaluator.evaluate_loss_term(term)
            loss_range += abs(float(term.scale)) * float((weights * (interval.high - interval.low)).sum())
    return loss_range if 0 < loss_range < np.inf else 1.0


class _IntervalEvaluator(NetworkEvaluator[Interval]):
    def get_input(self, index: int) -> Interval:
        return Interval.from_values(self.network.distinct_samples.inputs[:, index].to_floats())

    def get_label(self, index: int) -> Interval:
        return Interval.from_values(self.network.distinct_samples.labels[:, index].to_floats())

    def get_parameter(self, parameter: Parameter) -> Interval:
        return Interval.from_values(float(parameter.offset), float(parameter.last))

    def apply(self, formula: Formula, values: dict[str, Interval]) -> Interval:
        return evaluate_on_intervals(formula, values)
