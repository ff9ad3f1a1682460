"""The forward pass at every assignment of some qubits, in blocks that share their partial sums."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import Exact, select_integer_dtype
from ..algebra.limbs import LONG_BITS, Limbs
from ..algebra.numeric import Numbers, to_floats
from ..ir.network import Network, Parameter, Samples
from ..progress import track
from .forward import NumericEvaluator

_LAST_AXIS_BITS = 9
_SAMPLE_CHUNK = 2048


class BlockEvaluator(NumericEvaluator):
    """One block of a table over `qubits`; all other qubits are 0.

    The lowest bits share the last axis, so that NumPy's loops are long. Each further bit of the block has an
    axis of its own, so a value is computed only over the bits that it depends on. `block` fixes the rest.
    """

    def __init__(
        self, network: Network, samples: Samples, qubits: Sequence[int], bits: int, block: int, *, exact: bool
    ) -> None:
        self._last_axis_bits = min(bits, _LAST_AXIS_BITS)
        self.axes = (2,) * (bits - self._last_axis_bits) + (2**self._last_axis_bits,)
        super().__init__(network, samples, len(self.axes), exact=exact)
        self._position = {qubit: position for position, qubit in enumerate(qubits)}
        self._bits = bits
        self._first_state = block << bits

    def convert_values(self, values: Exact) -> Any:
        """Represent wide `values` as Limbs; `flatten_block` and sums over samples convert them back."""
        return Limbs.from_exact(values) if self.exact and values.bound >> LONG_BITS else super().convert_values(values)

    def get_parameter(self, parameter: Parameter) -> Numbers:
        bound = 2 ** len(parameter.qubits) - 1
        integer = np.zeros((1,) * (len(self.axes) + 1), np.int64)
        for exponent, qubit in enumerate(parameter.qubits):
            if qubit in self._position:
                integer = integer + (self._get_bit(self._position[qubit]) << exponent)
        steps = Exact(integer.astype(select_integer_dtype(bound)), parameter.step or parameter.step + 1, bound)
        return self.convert_values(steps + parameter.offset)

    def _get_bit(self, position: int) -> Any:
        if position < self._last_axis_bits:
            return np.arange(2**self._last_axis_bits) >> position & 1
        if position < self._bits:
            return np.arange(2).reshape((2,) + (1,) * (position - self._last_axis_bits + 1))
        return self._first_state >> position & 1

    def flatten_block(self, values: Numbers, rows: int = 1) -> Any:
        """Return `values` as `rows` × states of this block."""
        values = values.to_exact() if isinstance(values, Limbs) else values
        array = values.counts if isinstance(values, Exact) else values
        full = np.broadcast_to(array, (rows, *self.axes)).reshape(rows, -1)
        return values.with_counts(full) if isinstance(values, Exact) else full


def split_table_blocks(
    network: Network, samples: Samples, qubits: Sequence[int], *, exact: bool, value_size: int = 1
) -> tuple[int, Callable[[int], Iterator[BlockEvaluator]]]:
    """Return the block count of a table over `qubits`, and a function that yields one block's evaluators.

    Together these cover `samples`. A value occupies `value_size` machine words.
    """
    rows = min(len(samples), _SAMPLE_CHUNK)
    # A block must be large enough to amortise the Python time that each link costs.
    values = (2**22 if network.has_jumps or exact else 2**20) // value_size
    bits = min(len(qubits), max(_LAST_AXIS_BITS, (values // rows).bit_length() - 1))
    chunks = [samples[start : start + rows] for start in range(0, len(samples), rows)]

    def iter_evaluators(block: int) -> Iterator[BlockEvaluator]:
        return (BlockEvaluator(network, chunk, qubits, bits, block, exact=exact) for chunk in chunks)

    return 2 ** (len(qubits) - bits), iter_evaluators


def compute_data_loss_block(evaluators: Iterable[BlockEvaluator]) -> Numbers:
    return reduce(add, (evaluator.flatten_block(evaluator.compute_data_loss())[0] for evaluator in evaluators))


def tabulate_data_loss(network: Network, samples: Samples, qubits: Sequence[int], value_size: int = 1) -> Numbers:
    """Return the loss terms summed over `samples`, indexed by the integer on `qubits`; exact if rational."""
    count, iter_evaluators = split_table_blocks(network, samples, qubits, exact=True, value_size=value_size)
    return _concatenate_blocks(
        [compute_data_loss_block(iter_evaluators(block)) for block in track(range(count), "Tabulating the loss")], 0
    )


def tabulate_unit(network: Network, samples: Samples, qubits: Sequence[int], layer: int, index: int) -> Numbers:
    """Return the output of unit `index` in `layer`, as assignments of `qubits` × `samples`."""
    count, iter_evaluators = split_table_blocks(network, samples, qubits, exact=True)
    blocks = [
        _concatenate_blocks(
            [
                evaluator.flatten_block(evaluator.evaluate_unit(layer, index), len(evaluator.samples)).T
                for evaluator in iter_evaluators(block)
            ],
            1,
        )
        for block in range(count)
    ]
    return _concatenate_blocks(blocks, 0)


def _concatenate_blocks(parts: list[Any], axis: int) -> Numbers:
    if isinstance(parts[0], Exact):
        return Exact.join(parts, lambda arrays: np.concatenate(arrays, axis))
    return np.concatenate([to_floats(part) for part in parts], axis)


class DependencyCone:
    """The qubits on which the `units` of `layer` depend. A first-layer weight counts only where its input is not 0."""

    def __init__(self, network: Network, layer: int, units: Iterable[int]) -> None:
        self.always: set[int] = set()
        self.by_input: dict[int, set[int]] = defaultdict(set)
        self.units: list[tuple[int, int]] = []  # by layer and index
        indices = set(units)
        for depth in range(layer, -1, -1):
            self.units += [(depth, index) for index in indices]
            layer_units = [network.layers[depth][index] for index in indices]
            indices = {source for unit in layer_units for source in unit.sources}
            for unit in layer_units:
                self.always.update(unit.bias.qubits)
                for source, weight in zip(unit.sources, unit.weights, strict=True):
                    (self.always if depth else self.by_input[source]).update(weight.qubits)

    def qubits(self, nonzero_inputs: NDArray[np.bool_]) -> list[int]:
        return sorted(self.always.union(*(q for source, q in self.by_input.items() if nonzero_inputs[source])))
