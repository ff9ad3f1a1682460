"""dimod's sampler interface, for a sampler that takes a dense Ising model."""

from abc import abstractmethod
from inspect import signature
from typing import Any

import dimod
import numpy as np

from hamcomp.boltzmann.machine import Ising, Spins


class IsingSampler(dimod.Sampler):
    @abstractmethod
    def draw(self, model: Ising, num_reads: int, seed: int) -> Spins:
        """Return `num_reads` samples of `model`, drawn with `seed`. Further parameters are the sampler's options."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {name: [] for name in list(signature(self.draw).parameters)[1:]}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(
        self, bqm: dimod.BinaryQuadraticModel, num_reads: int = 1, seed: int = 0, **options: Any
    ) -> dimod.SampleSet:
        variables = list(bqm.variables)
        vectors = bqm.spin.to_numpy_vectors(variables)
        fields, (first, second, biases) = vectors.linear_biases, vectors.quadratic
        couplings = np.zeros((len(fields), len(fields)))
        couplings[first, second] = biases
        model = Ising(fields.astype(np.float64), couplings + couplings.T)
        spins = self.draw(model, num_reads, seed, **options)
        energies = vectors.offset + model.compute_energies(spins)
        samples = dimod.SampleSet.from_samples((spins, variables), dimod.SPIN, energies, sort_labels=False)
        return samples.change_vartype(bqm.vartype)
