"""The forward pass on numbers, for many assignments of the weights at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import Exact, to_exact
from ..algebra.formula import Formula
from ..algebra.functions import JUMPS
from ..algebra.limbs import LONG_BITS, Limbs
from ..algebra.masks import Bits
from ..algebra.numeric import Numbers, compute, require_finite, to_floats
from ..ir.network import Network, Parameter, Samples, Unit
from .evaluator import NetworkEvaluator

_BATCH_VALUES = 2**17
_MAX_RETAINED_VALUES = 2**25  # over all units, since an evaluator retains the output of each
_TIE_BITS = 46


class NumericEvaluator(NetworkEvaluator[Numbers]):
    """Arrays whose first axis is the sample. Subclasses define the `assignment_axes` other axes.

    Unless `exact` is set, floats are used in networks where rounding cannot change the result of a comparison.
    """

    def __init__(self, network: Network, samples: Samples, assignment_axes: int, *, exact: bool) -> None:
        super().__init__(network)
        self.samples = samples
        self.exact = network.has_jumps or (exact and not network.numerical)
        self._sample_shape = (-1,) + (1,) * assignment_axes

    def convert_values(self, values: Exact) -> Numbers:
        return values if self.exact else values.to_floats()

    def get_input(self, index: int) -> Numbers:
        return self.convert_values(self.samples.inputs[:, index].reshape(self._sample_shape))

    def get_label(self, index: int) -> Numbers:
        return self.convert_values(self.samples.labels[:, index].reshape(self._sample_shape))

    def apply(self, formula: Formula, values: dict[str, Numbers]) -> Numbers:
        result = _evaluate_by_lookup(formula, values) if formula.is_slow else None
        if result is None:
            result = compute(formula, **values)
        return result if isinstance(result, Exact | Limbs) else require_finite(result)

    def sum_parts(self, parts: list[Numbers]) -> Numbers:
        # Adding arrays of one shape first keeps the broadcast to the full size for the end.
        by_shape: dict[tuple[int, ...], list[Numbers]] = {}
        for part in parts:
            by_shape.setdefault(part.shape, []).append(part)
        sums = [NetworkEvaluator.sum_parts(self, by_shape[shape]) for shape in sorted(by_shape, key=np.prod)]
        result = NetworkEvaluator.sum_parts(self, sums)
        if isinstance(result, Exact | Limbs) or not self.network.has_jumps:
            return result
        # Transcendental values whose exact sum is 0 must reach the threshold as a tie.
        exponent = np.frexp(sum(np.abs(to_floats(part)) for part in parts))[1] - _TIE_BITS
        return np.ldexp(np.rint(np.ldexp(result, -exponent)), exponent)

    def sum_samples(self, values: Numbers) -> Numbers:
        """Return the weighted sum of `values` over the samples."""
        weights = self.samples.weights
        if len(values.shape) == len(self._sample_shape) and values.shape[0] == len(weights):
            if weights.bound == 1 and weights.counts.all():
                return values.sum(0) * to_exact(weights.unit)
            return (values * weights.reshape(self._sample_shape)).sum(0)
        return self.sum_samples(
            values * Exact.from_integers(np.ones(len(weights), np.int8)).reshape(self._sample_shape)
        )

    def compute_data_loss(self) -> Numbers:
        terms = self.network.terms
        return NetworkEvaluator.sum_parts(
            self, [self.sum_samples(self.evaluate_loss_term(term)) * to_exact(term.scale) for term in terms]
        )

    def compute_penalty(self) -> Numbers:
        formula = self.network.penalty
        if formula is None or not self.network.parameters:
            return to_exact(0)
        return self.sum_parts([self.apply(formula, {"w": self.get_parameter(p)}) for p in self.network.parameters])


class AssignmentEvaluator(NumericEvaluator):
    """Arrays of samples × rows of `bits`."""

    def __init__(self, network: Network, samples: Samples, bits: Bits, *, exact: bool) -> None:
        super().__init__(network, samples, 1, exact=exact)
        self.bits = bits

    def get_parameter(self, parameter: Parameter) -> Numbers:
        return self.convert_values(decode_parameter(parameter, self.bits))

    def compute_pre_activation(self, layer: int, unit: Unit) -> Numbers:
        if layer or len(unit.sources) < 8:
            return super().compute_pre_activation(layer, unit)
        weights = Exact.join([decode_parameter(weight, self.bits) for weight in unit.weights], np.stack)
        inputs = self.samples.inputs[:, list(unit.sources)]
        # NumPy's own loop, unlike BLAS, adds floats in an order that does not depend on the thread count.
        sums = inputs @ weights if self.exact else np.einsum("si,ik->sk", inputs.to_floats(), weights.to_floats())
        return sums + self.get_parameter(unit.bias)

    def compute_activation(self, layer: int, index: int) -> Numbers:
        unit = self.network.layers[layer][index]
        if layer or not (unit.sources and unit.activation.functions & JUMPS and self.samples.inputs.bound >> LONG_BITS):
            return super().compute_activation(layer, index)
        # A threshold needs only the sign of a long sum, which limbs give without Python's integers.
        weights = Exact.join([decode_parameter(weight, self.bits) for weight in unit.weights], np.stack)
        inputs = Limbs.from_exact(self.samples.inputs[:, list(unit.sources)])
        sums = Limbs(tuple(part @ weights for part in inputs.parts)) + self.get_parameter(unit.bias)
        result = self.apply(unit.activation, {"z": sums})
        return result.to_exact() if isinstance(result, Limbs) else result

    def broadcast_values(self, values: Numbers, *shape: int) -> Any:
        full_shape = (*shape, len(self.bits))
        if isinstance(values, Exact):
            return values.with_counts(np.broadcast_to(values.counts, full_shape))
        return np.broadcast_to(values, full_shape)

    def compute_outputs(self) -> list[Numbers]:
        """Return the values of each output unit, as samples × assignments."""
        outputs = [self.evaluate_output(index) for index in range(len(self.network.layers[-1]))]
        for index, readout in enumerate(self.network.readouts):
            outputs[index] = self.apply(readout, {"z": outputs[index]})
        return [self.broadcast_values(output, len(self.samples)) for output in outputs]

    def compute_losses(self) -> Numbers:
        return self.broadcast_values(self.compute_data_loss() + self.compute_penalty())


def _evaluate_by_lookup(formula: Formula, values: dict[str, Numbers]) -> Numbers | None:
    """Evaluate `formula` on the lattice of its one argument, or return None unless that is much smaller."""
    if len(values) != 1:
        return None
    ((name, argument),) = values.items()
    if not isinstance(argument, Exact) or 8 * argument.bound >= argument.counts.size or name not in formula.symbols:
        return None
    # Negative counts index from the end.
    lattice = np.roll(np.arange(-argument.bound, argument.bound + 1), -argument.bound)
    return compute(formula, **{name: Exact.from_integers(lattice, argument.unit)})[argument.counts.astype(np.intp)]


def decode_parameter(parameter: Parameter, bits: Bits) -> Exact:
    """Return the value of `parameter` in each row of `bits`."""
    width = len(parameter.qubits)
    integers = bits[:, parameter.qubits.start : parameter.qubits.stop] @ (1 << np.arange(width))
    return Exact(integers, parameter.step or parameter.step + 1, 2**width - 1) + parameter.offset


def iter_batch_evaluators(network: Network, bits: Bits, *, exact: bool = False) -> Iterator[AssignmentEvaluator]:
    """Yield evaluators of the training samples of `network` that cover the rows of `bits` in order."""
    samples = network.distinct_samples
    # Wide layers and exact arithmetic cost Python time for each link, which only a large batch amortises.
    values = _BATCH_VALUES * min(16, (4 if network.has_jumps else 1) + len(network.parameters) // 64)
    size = max(1, min(values, _MAX_RETAINED_VALUES // sum(map(len, network.layers))) // len(samples))
    for start in range(0, len(bits), size):
        yield AssignmentEvaluator(network, samples, bits[start : start + size], exact=exact)


def evaluate_losses(network: Network, bits: Bits, *, exact: bool = False) -> NDArray[np.float64]:
    """Return the loss of `network` at each row of `bits`. Comparisons are always exact; `exact` rounds only once."""
    return np.concatenate(
        [to_floats(evaluator.compute_losses()) for evaluator in iter_batch_evaluators(network, bits, exact=exact)]
    )
