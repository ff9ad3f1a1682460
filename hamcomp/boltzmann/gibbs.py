"""Gibbs sampling of a dense model, for all reads at once."""

import numpy as np
from numpy.typing import NDArray

from hamcomp.boltzmann.interface import IsingSampler
from hamcomp.boltzmann.machine import Floats, Ising, Spins

_COOLING_FRACTION = 0.8  # of the sweeps


class GibbsSampler(IsingSampler):
    """Population annealing: the reads cool from random spins to temperature 1, and are resampled by weight.

    Without resampling, a read stays in the first mode that it enters. Training would then fit those entry
    probabilities to the data, instead of the model's own probability of each mode.
    """

    def draw(self, model: Ising, num_reads: int, seed: int, sweeps: int = 24) -> Spins:
        generator = np.random.default_rng(seed)
        fields, couplings = model.fields[:, None].astype(np.float32), model.couplings.astype(np.float32)
        spins = generator.choice(np.array([-1, 1], np.float32), (len(fields), num_reads))
        log_weights, beta = np.zeros(num_reads), 0.0
        for sweep in range(1, sweeps + 1):
            previous_beta, beta = beta, min(1.0, sweep / (_COOLING_FRACTION * sweeps))
            if beta > previous_beta:
                log_weights -= (beta - previous_beta) * ((fields + couplings @ spins / 2) * spins).sum(axis=0)
                weights = np.exp(log_weights - log_weights.max())
                # Resampling loses diversity, so it waits until the effective sample size is below half.
                if beta == 1 or 2 * weights.sum() ** 2 < num_reads * np.square(weights).sum():
                    spins, log_weights = (
                        spins.take(_resample_systematically(weights, generator), axis=1),
                        np.zeros(num_reads),
                    )
            uniforms = generator.random(spins.shape, np.float32)
            with np.errstate(divide="ignore"):
                thresholds = np.log(uniforms / (1 - uniforms)) / (2 * beta) - fields
            for row, threshold, spin in zip(couplings, thresholds, spins, strict=True):
                np.copysign(1, threshold - row @ spins, out=spin)
        return spins.T.astype(np.int8)


def _resample_systematically(weights: Floats, generator: np.random.Generator) -> NDArray[np.intp]:
    """Return evenly spaced draws by `weights`, which have less variance than independent ones."""
    positions = (np.arange(len(weights)) + generator.random()) * weights.mean()
    return np.searchsorted(np.cumsum(weights)[:-1], positions)
