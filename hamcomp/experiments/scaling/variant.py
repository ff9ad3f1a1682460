"""The same problem at other sizes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isqrt, prod
from typing import Any

import numpy as np

from hamcomp.experiments.scaling.random_data import generate_samples
from hamcomp.interop.loading import load
from hamcomp.passes.errors import CompileError
from hamcomp.passes.frontend.encode import Encoding, Layer, check_size, encode
from hamcomp.passes.frontend.functions import parse_activation
from hamcomp.passes.frontend.labels import bound_outputs
from hamcomp.passes.frontend.shapes import Convolution, Size
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.passes.pipeline import LossPipeline
from hamcomp.spec.data import Dataset
from hamcomp.spec.problem import Problem

OWN, SUBSET, DRAWN = "own", "subset", "drawn"
CIRCUIT_SIZES = ("steps", "ancillas")

type Sizes = Mapping[str, int]
type Shape = tuple[tuple[str, int], ...]


@dataclass(frozen=True, eq=False)
class Variant:
    """A problem, the sizes that change in it, and the seed of any random data."""

    base: Problem
    sizes: Sizes
    seed: int = 0
    draw: int = 0  # draw 0 uses the problem's own data wherever the shape allows

    @property
    def shape(self) -> Shape:
        """The sizes that change the network or its data."""
        return tuple(item for item in self.sizes.items() if item[0] not in CIRCUIT_SIZES)

    @property
    def data_shape(self) -> tuple[int, int]:
        """The numbers of samples and inputs."""
        samples, inputs = self.base.network.samples.inputs.shape
        return self.sizes.get("samples", samples), self.sizes.get("inputs", inputs)

    @property
    def data_source(self) -> str:
        (samples, inputs), (base_samples, base_inputs) = self.data_shape, self.base.network.samples.inputs.shape
        if inputs != base_inputs or samples > base_samples or (self.draw and "inputs" in self.sizes):
            return DRAWN
        return OWN if samples == base_samples else SUBSET

    def build_problem(self) -> Problem:
        """Raises TooLarge past the limits on links, qubits or drawn data."""
        base = self.base
        if base.data is None:
            function = _resize_function(base, self.sizes.get("bits"))
            return replace(function, anneal=base.anneal, pipeline=replace(function.pipeline))
        layers = _resize_layers(base.layers, self.sizes)
        check_size(layers, self.data_shape[1])
        data = self._resize_data(base.data)
        max_output = inf
        if base.loss == "cross_entropy":  # the only loss whose formula depends on it
            max_output = max(max(-unit.low, unit.high) for unit in bound_outputs(layers, data.train.inputs.to_floats()))
        network = encode(layers, data.train, base.loss, base.classes, base.network.penalty, max_output)
        pipeline = LossPipeline(network, tuple(layer.degree for layer in layers))
        return replace(base, pipeline=pipeline, data=data, layers=tuple(layers))

    def _resize_data(self, data: Dataset) -> Dataset:
        (samples, inputs), seed = self.data_shape, (self.seed, self.draw)
        if self.data_source == OWN:
            return data
        if self.data_source == SUBSET:
            rows = np.random.default_rng(seed).permutation(len(data.train)) if self.draw else np.arange(len(data.train))
            train = data.train[rows[:samples]]
            if not train.weights.counts.any():
                raise CompileError("these samples all have weight 0")
        else:
            train = generate_samples(data.train, samples, inputs, seed)
        columns = replace(
            data.columns, features=tuple(f"x{j + 1}" for j in range(inputs)), scales=(), categories={}, fills={}
        )
        return replace(data, columns=columns, raw_inputs=train.inputs, train=train, test=None)


def with_steps(anneal: Anneal, steps: int) -> Anneal:
    """Return `anneal` with this many `steps`. Listed angles fit only their own number, so the default replaces them."""
    return anneal if steps == anneal.steps else remove_angles(replace(anneal, steps=steps))


def remove_angles(anneal: Anneal) -> Anneal:
    return Anneal(anneal.steps) if anneal.gammas else anneal


def check_resizable(problem: Problem, names: Collection[str]) -> None:
    """Raise CompileError if one of the size `names` cannot vary in `problem`."""
    problem.require_diagonal("scale")
    for name in names:
        if problem.data is not None:
            _check_layers(problem.layers, name)
        elif name not in CIRCUIT_SIZES and not (name == "bits" and problem.spec.value):
            raise CompileError(f"a function to minimise has no '{name}' to vary", "vary 'bits' or 'steps'")


def _check_layers(layers: Sequence[Layer], name: str) -> None:
    last = len(layers) - 1
    convolutions = [depth for depth, layer in enumerate(layers) if layer.conv]
    # The layers whose units change, and those whose fan-in does.
    resized = {"hidden": list(range(len(convolutions), last)), "depth": list(range(last))[-1:]}.get(name, [])
    if name in ("kernel", "channels"):
        resized = convolutions
    reshaped = [*resized, *(depth + 1 for depth in resized)] if name != "inputs" else range(len(convolutions) + 1)
    if name in ("hidden", "depth", "kernel", "channels") and not resized:
        missing = "convolution" if name in ("kernel", "channels") else "dense " * bool(convolutions) + "hidden layer"
        fix = f"add one to the spec, or vary '{'channels' if convolutions else 'inputs'}'"
        raise CompileError(f"'{name}' cannot vary, as the network has no {missing}", fix, ("layers",))
    if last + 1 in reshaped:
        message = f"'{name}' cannot vary, as it would change the number of outputs"
        raise CompileError(message, "end the network with a dense layer", ("layers", last, "conv"))
    for depth in reshaped:
        has_fixed_biases = isinstance(layers[depth].bias, tuple) and depth in resized and name in ("hidden", "channels")
        if has_fixed_biases or (layers[depth].pattern and not (name == "inputs" and layers[depth].conv)):
            message = f"'{name}' cannot vary, as a pattern or a list of values fixes this layer's shape"
            raise CompileError(message, "remove it, or vary another size", ("layers", depth))


def _resize_layers(layers: tuple[Layer, ...], sizes: Sizes) -> list[Layer]:
    *hidden, output = layers
    if "depth" in sizes:
        hidden = (hidden + hidden[-1:] * sizes["depth"])[: sizes["depth"]]
    hidden = [replace(layer, units=sizes.get("channels" if layer.conv else "hidden", layer.units)) for layer in hidden]
    if hidden and hidden[0].conv and (image := hidden[0].conv.image):
        hidden = [replace(layer, conv=layer.conv and _resize_convolution(layer.conv, image, sizes)) for layer in hidden]
    if "degree" in sizes:
        output = output if hidden else _with_degree(output, sizes["degree"])
        hidden = [_with_degree(layer, sizes["degree"]) for layer in hidden]
    return [_with_bits(layer, sizes["bits"]) if "bits" in sizes else layer for layer in (*hidden, output)]


def _resize_convolution(conv: Convolution, image: Size, sizes: Sizes) -> Convolution:
    """Kernels and images become square, unless the data's `image` is one-dimensional."""

    def make_size(side: int) -> Size:
        return 1 if image[0] == 1 else side, 1 if image[1] == 1 else side

    if "kernel" in sizes:
        conv = replace(conv, kernel=make_size(sizes["kernel"]))
    if conv.image and (inputs := sizes.get("inputs", prod(image))) != prod(image):
        conv = replace(conv, image=make_size(inputs if 1 in image else isqrt(inputs)))
        if prod(conv.image or ()) != inputs:
            raise CompileError("the inputs of a convolution must be a square number")
    return conv


def _with_degree(layer: Layer, degree: int) -> Layer:
    if parse_activation(layer.activation, 1).compute_degree({"z"}) is None:
        return replace(layer, degree=degree)
    return replace(layer, activation=f"z**{degree}", degree=None)


def _with_bits(layer: Layer, bits: int) -> Layer:
    def resize_encoding(value: Any) -> Any:
        return replace(value, bits=bits) if isinstance(value, Encoding) else value

    return replace(layer, weights=resize_encoding(layer.weights), bias=resize_encoding(layer.bias))


def _resize_function(base: Problem, bits: int | None) -> Problem:
    if bits is None:
        return base
    spec = {key.strip().lower(): value for key, value in base.spec.to_python().items()}
    for parameter in base.network.parameters:
        declaration = spec["variables"][parameter.name]
        encoding = declaration if isinstance(declaration, dict) else {"range": [parameter.offset, parameter.last]}
        spec["variables"][parameter.name] = {key.strip().lower(): v for key, v in encoding.items()} | {"bits": bits}
    return load(spec)
