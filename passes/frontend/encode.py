"""Encode: give each trained value its qubits, and each output its loss term.

Input:     layers, samples and a loss, as a spec states them.
Output:    Network; qubits go by layer, then unit, then that unit's weights, then its bias.
Invariant: the network's loss at an assignment of the bits is the spec's loss at the decoded weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf, isqrt

import numpy as np

from ..algebra.exact import Exact
from ..algebra.expression import parse
from ..algebra.formula import Formula, make_number
from ..algebra.stability import stabilize
from ..errors import CompileError, TooLarge
from ..ir.network import LossTerm, Network, Parameter, Samples, Unit
from ..limits import MAX_LINKS, MAX_QUBITS
from .functions import LOSSES, get_loss, parse_activation
from .multiclass import build_argmax_terms, build_softmax_terms
from .shapes import Convolution, LayerShape, iter_shapes
from .stabilize import stabilize_network


@dataclass(frozen=True)
class Encoding:
    """2^bits evenly spaced values from `low`, ending at `high` or, without `endpoint`, one step below it."""

    bits: int
    low: Fraction
    high: Fraction
    endpoint: bool = True

    @property
    def step(self) -> Fraction:
        return (self.high - self.low) / (2**self.bits - self.endpoint)


type Link = Fraction | str | None  # fixed, trained under this name, or absent


@dataclass(frozen=True)
class Layer:
    units: int  # for a convolution, the output channels
    weights: Encoding | Fraction | None
    bias: Encoding | Fraction | tuple[Fraction, ...] = Fraction(0)
    activation: str = "identity"  # a name from the table, or an expression
    pattern: tuple[tuple[Link, ...], ...] | None = None
    degree: int | None = None  # of a polynomial fit to the activation
    conv: Convolution | None = None

    def get_bias(self, index: int) -> Encoding | Fraction:
        return self.bias[index] if isinstance(self.bias, tuple) else self.bias


@dataclass(frozen=True)
class Classes:
    """One output's targets for two classes. An output of at least `threshold` predicts the positive class."""

    negative: Fraction
    positive: Fraction
    threshold: Fraction | None  # None if each output is one class, and the first largest output is predicted


def is_multiclass(classes: Sequence[Classes | None]) -> bool:
    """Whether the outputs with these `classes` compete, so that the largest is predicted."""
    return any(pair is not None and pair.threshold is None for pair in classes[:1])


def encode(
    layers: Sequence[Layer],
    samples: Samples,
    loss: str,
    classes: Sequence[Classes | None],
    penalty: Formula | None = None,
    max_output: float = inf,
) -> Network:
    """Encode `layers` trained on `samples` under `loss` plus `penalty`.

    `classes` has one entry for each output, and `max_output` bounds the outputs' magnitude.
    """
    check_size(layers, samples.inputs.shape[1])
    allocator = _QubitAllocator()
    shapes = iter_shapes(layers, samples.inputs.shape[1])
    encoded = [_encode_layer(layers[depth], depth, shape, allocator) for depth, shape in enumerate(shapes)]
    terms = build_loss_terms(loss, encoded[-1], classes, samples, max_output)
    network = Network(tuple(encoded), allocator.list_parameters(), samples, terms, penalty)
    return stabilize_network(network, keep_output_activations=layers[-1].degree is not None)


def build_loss_terms(
    name: str, outputs: Sequence[Unit], classes: Sequence[Classes | None], samples: Samples, max_output: float = inf
) -> tuple[LossTerm, ...]:
    """Return the terms of the loss `name` on `samples`, for the units `outputs` and their `classes`."""
    loss = get_loss(name)
    scale = 1 / samples.weights.sum().to_fractions()[0] if loss.averaged else Fraction(1)
    if is_multiclass(classes) and name == "errors":
        return build_argmax_terms(len(outputs))
    if is_multiclass(classes) and name == "cross_entropy":
        return build_softmax_terms(len(outputs), scale, max_output)
    terms = []
    for index, (unit, pair) in enumerate(zip(outputs, classes, strict=True)):
        constants = {"cut": make_number(pair.threshold or 0), "positive": make_number(pair.positive)} if pair else {}
        formula = parse(loss.text, ["Y", "y"], constants if name in LOSSES else None)
        # One factor on the whole term cannot make or break a cancellation, so rounding it keeps counts exact.
        divisor = compute_square_root(Fraction(max(len(unit.sources), 1))) if loss.per_root_fan_in else 1
        terms.append(LossTerm(formula, scale / divisor, (("Y", index),), index))
    return tuple(terms)


def encode_function(
    variables: Mapping[str, Encoding], formulas: Sequence[Formula], penalty: Formula | None = None
) -> Network:
    """Encode the sum of `formulas` and `penalty`: each of `variables` is the bias of a unit with no links."""
    allocator = _QubitAllocator()
    identity = parse_activation("identity", 0)
    units = tuple(Unit((), (), allocator.allocate(name, encoding), identity) for name, encoding in variables.items())
    position = {name: index for index, name in enumerate(variables)}
    # One term per summand keeps each table to the variables that the summand reads.
    terms = tuple(
        LossTerm(part, factor, tuple((name, position[name]) for name in sorted(part.symbols)))
        for formula in formulas
        for factor, part in stabilize(formula).iter_summands()
    )
    empty = Exact.from_integers(np.zeros((1, 0), np.int8))
    return Network(
        (units,), allocator.list_parameters(), Samples(empty, empty, Exact.from_integers([1])), terms, penalty
    )


def check_size(layers: Sequence[Layer], inputs: int) -> None:
    """Raise TooLarge if `layers`, on this many `inputs`, exceed the link limit."""
    links = 0
    for depth, (layer, shape) in enumerate(zip(layers, iter_shapes(layers, inputs), strict=True)):
        links += layer.units * shape.position_count * max(shape.window_size, 1)
        if links > MAX_LINKS:
            message = f"the network has {links:,} links by this layer; the limit is {MAX_LINKS:,}"
            raise TooLarge(message, "use fewer units", ("layers", depth, "units"))


class _QubitAllocator:
    """Allocates qubits in order. A repeated name gets the same qubits."""

    def __init__(self) -> None:
        self._allocated: dict[str, tuple[Parameter, Encoding]] = {}
        self._next_qubit = 0

    def allocate(self, name: str, value: Encoding | Fraction) -> Parameter:
        if isinstance(value, Fraction):
            return Parameter(name, value)
        if name not in self._allocated:
            qubits = range(self._next_qubit, self._next_qubit + value.bits)
            if qubits.stop > MAX_QUBITS:
                raise TooLarge(f"this needs over {MAX_QUBITS:,} qubits, the limit", "use fewer units or bits")
            self._allocated[name] = Parameter(name, value.low, value.step, qubits), value
            self._next_qubit = qubits.stop
        parameter, encoding = self._allocated[name]
        if encoding != value:
            raise CompileError(
                f"the shared weight '{name}' has two different encodings",
                "give both layers the same 'weights', or use another name in one",
                ("layers",),
            )
        return parameter

    def list_parameters(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter, _ in self._allocated.values())


def _encode_layer(layer: Layer, depth: int, shape: LayerShape, allocator: _QubitAllocator) -> tuple[Unit, ...]:
    """Return the units by row of weights, then position. All positions share the row's parameters."""
    units, windows = [], shape.list_windows()
    for index in range(layer.units):
        offsets, parameters = [], []
        for offset in range(shape.window_size):
            name = f"w{depth + 1}[{index},{offset}]"
            link = name if layer.pattern is None else layer.pattern[index][offset]
            if link is not None:
                name, value = (link, layer.weights) if isinstance(link, str) else (name, link)
                assert value is not None
                offsets.append(offset)
                parameters.append(allocator.allocate(name, value))
        weights, bias = tuple(parameters), allocator.allocate(f"b{depth + 1}[{index}]", layer.get_bias(index))
        activation = parse_activation(layer.activation, len(weights))
        units += [Unit(tuple(sources), weights, bias, activation) for sources in windows[:, offsets].tolist()]
    return tuple(units)


def compute_square_root(value: Fraction) -> Fraction:
    """Return √`value`: exact if it is rational, and otherwise to 64 bits."""
    return Fraction(isqrt(value.numerator * value.denominator << 128), value.denominator << 64)
