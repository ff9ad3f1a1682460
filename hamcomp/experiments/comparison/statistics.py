"""Statistics of a set of runs: the success rate, the best of n, and the width of the minima."""

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.evaluation.ties import RELATIVE_TIE_TOLERANCE
from hamcomp.passes.ir.network import Network
from hamcomp.reporting.curve import Curve

Reals = NDArray[np.float64]

COVERAGE = 0.95
_DISTANCES = 8
_PROBES = 16, 2048  # at each distance
_PROBING_WORK = 2**28
_WORK_PER_SAMPLE = 200  # beside one for each qubit


def compute_run_losses(network: Network, bits: Bits) -> Reals:
    """Return the loss of each row of `bits`. Losses near the least are recomputed exactly, so that ties are exact."""
    rows, row_of = np.unique(np.ascontiguousarray(bits).view(f"V{bits.shape[1]}").ravel(), return_inverse=True)
    distinct = rows.view(np.uint8).reshape(len(rows), -1)
    values = evaluate_losses(network, distinct)
    close = values <= values.min() + RELATIVE_TIE_TOLERANCE * np.abs(values).max()
    values[close] = evaluate_losses(network, distinct[close], exact=True)
    return values[row_of]


def is_at_target(network: Network, values: Reals, target: float) -> NDArray[np.bool_]:
    # Transcendental losses, and targets typed as decimals, are known only to rounding.
    return values <= target + (RELATIVE_TIE_TOLERANCE if network.numerical else 2.0**-52) * abs(target)


def compute_success_interval(successes: int, runs: int) -> tuple[float, float]:
    """Clopper and Pearson's interval, which holds at 0 and at all successes too."""
    from scipy.special import betaincinv

    tail = (1 - COVERAGE) / 2
    low = betaincinv(successes, runs - successes + 1, tail) if successes else 0
    high = betaincinv(successes + 1, runs - successes, 1 - tail) if successes < runs else 1
    return float(low), float(high)


def compute_best_of_n(run_losses: Reals, scores: Reals, counts: list[int]) -> Curve:
    """The score of the least-loss run among n drawn from the pool, with replacement. Ties are broken at random.

    This is the limit of repeating the draw for ever: the best is in a level if no draw is below it and not all above.
    """
    _, level, sizes = np.unique(run_losses, return_inverse=True, return_counts=True)
    at_or_above = np.append(np.cumsum(sizes[::-1])[::-1], 0) / len(run_losses)
    probabilities = -np.diff(at_or_above ** np.array(counts)[:, None], axis=1)
    return _build_curve(counts, scores, (probabilities / sizes)[:, level])


def measure_minimum_width(network: Network, minima: Bits, seed: int) -> Curve:
    """The loss at each Hamming distance from these minima, up to a tenth of the bits, over random directions."""
    generator, qubits = np.random.default_rng(seed), network.qubits
    farthest = max(qubits // 10, min(qubits, 3))
    distances = np.unique(np.append(0, np.rint(np.geomspace(1, farthest, _DISTANCES)))).astype(int)
    work = len(distances) * len(network.distinct_samples) * (qubits + _WORK_PER_SAMPLE)
    probes = int(np.clip(_PROBING_WORK // work, *_PROBES))
    ranks = generator.permuted(np.tile(np.arange(qubits), (probes, 1)), axis=1)
    neighbours = np.resize(minima, (probes, qubits)) ^ (ranks < distances[:, None, None])
    values = evaluate_losses(network, neighbours.reshape(-1, qubits)).reshape(len(distances), probes)
    return _build_curve(distances.tolist(), values, np.full(values.shape, 1 / probes))


def _build_curve(x: list[int], values: Reals, probabilities: Reals) -> Curve:
    """Weight `values` by each row of `probabilities`. Equal values give exactly that mean, and no square overflows."""
    least = values.min(axis=-1, keepdims=True)
    mean = least + (probabilities * (values - least)).sum(axis=1, keepdims=True)
    return Curve(x, mean.ravel().tolist(), np.hypot.reduce(np.sqrt(probabilities) * (values - mean), axis=1).tolist())
