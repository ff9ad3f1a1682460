"""The forward pass over any value type. A subclass selects the type: numbers, intervals or polynomials."""

import operator
from abc import ABC, abstractmethod
from functools import reduce

from ..algebra.formula import Formula
from ..ir.network import LossTerm, Network, Parameter, Unit


class NetworkEvaluator[Value](ABC):
    """Evaluates each unit of `network` once, on demand. `Value` must support + and *."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._units: dict[tuple[int, int], Value] = {}

    @abstractmethod
    def get_input(self, index: int) -> Value: ...

    @abstractmethod
    def get_label(self, index: int) -> Value: ...

    @abstractmethod
    def get_parameter(self, parameter: Parameter) -> Value: ...

    @abstractmethod
    def apply(self, formula: Formula, values: dict[str, Value]) -> Value: ...

    def sum_parts(self, parts: list[Value]) -> Value:
        return reduce(operator.add, parts)

    def compute_pre_activation(self, layer: int, unit: Unit) -> Value:
        links = zip(unit.weights, unit.sources, strict=True)
        parts = [operator.mul(self.get_parameter(w), self.evaluate_unit(layer - 1, source)) for w, source in links]
        return self.sum_parts([self.get_parameter(unit.bias), *parts])

    def compute_activation(self, layer: int, index: int) -> Value:
        unit = self.network.layers[layer][index]
        return self.apply(unit.activation, {"z": self.compute_pre_activation(layer, unit)})

    def evaluate_unit(self, layer: int, index: int) -> Value:
        """Return the output of unit `index` in `layer`; layer −1 is the inputs."""
        if (layer, index) not in self._units:
            self._units[layer, index] = self.get_input(index) if layer < 0 else self.compute_activation(layer, index)
        return self._units[layer, index]

    def evaluate_output(self, index: int) -> Value:
        return self.evaluate_unit(len(self.network.layers) - 1, index)

    def get_term_arguments(self, term: LossTerm) -> dict[str, Value]:
        values = {name: self.evaluate_output(index) for name, index in term.outputs}
        return values if term.label is None else values | {"y": self.get_label(term.label)}

    def evaluate_loss_term(self, term: LossTerm) -> Value:
        """Return the formula of `term` for each sample, before its scale and the sample weights."""
        return self.apply(term.formula, self.get_term_arguments(term))
