"""Leading layers with no trained value, whose outputs are as good as inputs."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from ....algebra.exact import Exact
from ....evaluation.forward import AssignmentEvaluator
from ....ir.network import Network, Unit


def count_frozen_layers(network: Network) -> int:
    """Count the leading hidden layers of `network` that have no trained weight or bias."""

    def is_frozen(layer: tuple[Unit, ...]) -> bool:
        return not any(parameter.qubits for unit in layer for parameter in (*unit.weights, unit.bias))

    return len(list(takewhile(is_frozen, network.layers[:-1])))


def fold_frozen_layers(network: Network) -> Network:
    """Return `network` without its leading frozen layers, and with their outputs as its inputs."""
    if not (count := count_frozen_layers(network)):
        return network
    samples = network.distinct_samples
    evaluator = AssignmentEvaluator(network, samples, np.zeros((1, network.qubits), np.uint8), exact=True)
    columns = []
    for index in range(len(network.layers[count - 1])):
        column = evaluator.broadcast_values(evaluator.evaluate_unit(count - 1, index), len(samples))
        columns.append(column if isinstance(column, Exact) else Exact.from_binary_floats(column))
    inputs = Exact.join(columns, np.hstack)
    return replace(network, layers=network.layers[count:], samples=replace(samples, inputs=inputs))
