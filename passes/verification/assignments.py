"""Select the weight assignments to simulate: all of them, or a seeded sample that reaches rare cases."""

import numpy as np

from ..algebra.masks import Bits, unpack_indices
from ..ir.circuit import Gates
from ..ir.network import Network

_MIN_SAMPLE_SIZE = 64
_MAX_SAMPLE_SIZE = 2**14
_MAX_BITS = 2**26


def select_assignments(network: Network, layer: Gates, work_budget: int, exhaustive_budget: int, seed: int) -> Bits:
    """Return rows of weight bits: all if that is within either budget, or else a sample within `work_budget`.

    The work of a row is the gates of `layer` plus the links of the forward pass.
    """
    link_count = sum(len(unit.sources) + 4 for units in network.layers for unit in units)
    work_per_row = len(layer) + link_count * len(network.distinct_samples)
    max_rows = _MAX_BITS // layer.wires
    generator = np.random.default_rng(seed)
    if 2**network.qubits <= max(_MIN_SAMPLE_SIZE, min(max(work_budget, exhaustive_budget) // work_per_row, max_rows)):
        return unpack_indices(generator.permutation(2**network.qubits), network.qubits)
    count = max(_MIN_SAMPLE_SIZE, min(work_budget // work_per_row, max_rows, _MAX_SAMPLE_SIZE))
    return _sample_assignments(network, count, generator)


def _sample_assignments(network: Network, count: int, generator: np.random.Generator) -> Bits:
    """Uniform bits keep a wide sum near its mean, so a counter's top bits or an `all` unit would never change.

    Three rows in four therefore use biased bits. Two of those maximise or minimise the first layer's sums for one
    training sample, with a random fraction of the bits flipped.
    """
    bias = generator.uniform(-0.05, 1.05, (count, 1))
    bias[::4], bias[1], bias[5] = 0.5, 0, 1
    bits = generator.random((count, network.qubits), np.float32) < bias
    rows = np.flatnonzero(np.arange(count) % 4 >= 2)
    inputs = network.distinct_samples.inputs
    signs = np.sign(inputs[np.resize(generator.permutation(len(inputs)), len(rows))].to_floats())
    maximize_probability = generator.choice([0, 0.5, 1], len(rows))
    flip_probability = np.maximum(0, generator.uniform(-0.4, 1, len(rows))) ** 2 / 2
    for unit in network.layers[0]:
        direction = np.where(generator.random(len(rows)) < maximize_probability, 1, -1)
        gradients = [direction * signs[:, source] for source in unit.sources]
        for weight, gradient in zip([*unit.weights, unit.bias], [*gradients, direction], strict=True):
            for qubit in weight.qubits:
                extreme = (gradient > 0) ^ (weight.step < 0) ^ (generator.random(len(rows)) < flip_probability)
                bits[rows, qubit] = np.where(gradient == 0, bits[rows, qubit], extreme)
    return bits.view(np.uint8)
