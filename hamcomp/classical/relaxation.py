"""The network on real weights, and its gradient, for many runs at once.

A position is one number from 0 to 1 for each trained value, across its range. Arrays are runs × units × samples, and
units or terms that share a formula are computed together.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.classical.labels import extract_label_terms
from hamcomp.classical.smooth import Dual, Reals, Smooth, multiply_gradients
from hamcomp.passes.algebra.expression import substitute
from hamcomp.passes.algebra.formula import make_symbol
from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.algebra.numeric import compute, to_floats
from hamcomp.passes.ir.network import Network, Parameter, Unit

Indices = NDArray[np.intp]
_FITTING_VALUES = 2**18


@dataclass(frozen=True)
class _Layer:
    weights: Indices  # units × inputs, into the trained values followed by the fixed ones
    biases: Indices
    groups: list[tuple[Smooth, Any]]  # each activation, and the units that have it


@dataclass(frozen=True)
class _Terms:
    formula: Smooth
    scales: Reals  # terms × 1
    outputs: dict[str, _Gather]  # for each symbol, the unit that each term reads
    labels: dict[str, Reals]  # terms × samples


class _Gather:
    """Indices along axis 1, with the scatter-add that is the adjoint of gathering them."""

    def __init__(self, indices: Indices, below: int) -> None:
        self.indices = indices
        selected = np.flatnonzero(indices < below)
        self._order = selected[np.argsort(indices[selected], kind="stable")]
        targets, self._starts = np.unique(indices[self._order], return_index=True)
        self._targets = slice(None) if len(targets) == below else targets

    def scatter_add(self, total: Reals, gradients: Reals) -> None:
        ordered = gradients.take(self._order, axis=1)
        is_repeated = len(self._starts) < len(self._order)
        total[:, self._targets] += np.add.reduceat(ordered, self._starts, axis=1) if is_repeated else ordered


class Relaxation:
    """Each step's sigmoid is fitted to the values that reach it. With `plain`, a ≥ b becomes just σ(a − b)."""

    def __init__(self, network: Network, *, plain: bool = False) -> None:
        self.network, self._plain = network, plain
        samples, parameters = network.distinct_samples, network.parameters
        self.samples, self.size = len(samples), len(parameters)
        self._inputs, self._weights = np.ascontiguousarray(samples.inputs.to_floats().T), samples.weights.to_floats()
        self._low, high = (np.array([float(getattr(p, end)) for p in parameters]) for end in ("offset", "last"))
        self._span = high - self._low
        self.steps = np.array([2.0 ** len(p.qubits) - 1 for p in parameters])  # across each range
        self._trained = {p.qubits.start: index for index, p in enumerate(parameters)}
        self._fixed = {0.0: 0}
        widths = [len(self._inputs), *map(len, network.layers)]
        self._layers = [self._build_layer(units, width) for units, width in zip(network.layers, widths, strict=False)]
        uses = [part.ravel() for layer in self._layers[::-1] for part in (layer.weights, layer.biases)]
        self._uses = _Gather(np.concatenate(uses), self.size)
        self._terms = self._group_terms()
        self._penalty = Smooth(network.penalty, plain) if network.penalty else None
        self.values_per_sample = sum(widths[1:]) + len(network.terms)
        self.links = len(self._uses.indices)
        self._fit_sigmoids()

    def compute_gradient(
        self, positions: Reals, sharpness: Reals | None, rows: Any = slice(None)
    ) -> tuple[Reals, Reals]:
        """Each run's loss and its derivative by the positions, estimated from the samples in `rows`."""
        values, activations, gradients = self._run_forward(positions, sharpness, self._inputs[:, rows])
        weights = self._weights[rows] * (self.samples / len(self._weights[rows]))
        loss, back = np.zeros(len(positions)), np.zeros(activations[-1].shape)
        for terms in self._terms:
            arguments = {name: Dual(part[:, rows], {}) for name, part in terms.labels.items()}
            arguments |= {
                n: Dual(activations[-1].take(units.indices, 1), {n: 1.0}) for n, units in terms.outputs.items()
            }
            result, factors = terms.formula(arguments, _broadcast_per_run(sharpness, 3)), terms.scales * weights
            shape = len(positions), *factors.shape
            loss += np.einsum("rts,ts->r", np.broadcast_to(result.value, shape), factors)
            for name, gradient in result.gradients.items():
                terms.outputs[name].scatter_add(back, np.broadcast_to(gradient * factors, shape))
        parts = []
        for depth in range(len(self._layers) - 1, -1, -1):
            back = multiply_gradients(gradients[depth], back)
            parts += [
                _multiply_batches(back, activations[depth].swapaxes(-1, -2)).reshape(len(back), -1),
                back.sum(axis=2),
            ]
            if depth:
                back = _multiply_batches(values.take(self._layers[depth].weights, axis=1).swapaxes(1, 2), back)
        gradient = np.zeros(positions.shape)
        self._uses.scatter_add(gradient, np.concatenate(parts, axis=1))
        if self._penalty is not None:
            result = self._penalty({"w": Dual(values[:, : self.size], {"w": 1.0})}, _broadcast_per_run(sharpness, 2))
            loss += np.broadcast_to(result.value, positions.shape).sum(axis=1)
            gradient += result.gradients.get("w", 0.0)
        return loss, gradient * self._span

    def compute_outputs(self, positions: Reals, sharpness: Reals, inputs: Reals) -> Reals:
        """Runs × outputs × samples, for inputs as samples × features."""
        outputs = self._run_forward(positions, sharpness, inputs.T)[1][-1]
        for index, readout in enumerate(self.network.readouts):
            outputs[:, index] = to_floats(compute(readout, z=outputs[:, index]))
        return outputs

    def round_to_bits(self, positions: Reals) -> Bits:
        """The bits of the nearest allowed values."""
        integers = np.rint(positions * self.steps).astype(np.int64)
        widths = [len(parameter.qubits) for parameter in self.network.parameters]
        exponents = np.concatenate([np.arange(width) for width in widths])
        return (np.repeat(integers, widths, axis=1) >> exponents & 1).astype(np.uint8)

    def _run_forward(
        self, positions: Reals, sharpness: Reals | None, inputs: Reals
    ) -> tuple[Reals, list[Reals], list[Any]]:
        """Return all weights, the inputs of each layer with the final outputs, and each layer's derivative by z."""
        fixed = np.broadcast_to(list(self._fixed), (len(positions), len(self._fixed)))
        values = np.concatenate([self._low + self._span * positions, fixed], axis=1)
        activations, gradients = [inputs], []
        for layer in self._layers:
            z = _multiply_batches(values.take(layer.weights, axis=1), activations[-1])
            z += values.take(layer.biases, axis=1)[..., None]
            results = [
                f({"z": Dual(z[:, units], {"z": 1.0})}, _broadcast_per_run(sharpness, 3)) for f, units in layer.groups
            ]
            output, gradient = results[0].value, results[0].gradients.get("z", 0.0)
            if len(results) > 1 or np.shape(output) != z.shape:
                output, gradient = np.empty(z.shape), np.empty(z.shape)
                for result, (_, units) in zip(results, layer.groups, strict=True):
                    output[:, units], gradient[:, units] = result.value, result.gradients.get("z", 0.0)
            activations.append(output)
            gradients.append(gradient)
        return values, activations, gradients

    def _fit_sigmoids(self) -> None:
        """Fit each sigmoid to its step's inputs under random allowed weights."""
        generator = np.random.default_rng(0)
        rows = generator.permutation(self.samples)[:256]
        runs = int(np.clip(_FITTING_VALUES // (len(rows) * self.values_per_sample + self.links), 4, 64))
        with np.errstate(all="ignore"):
            self.compute_gradient(generator.integers(0, self.steps + 1, (runs, self.size)) / self.steps, None, rows)

    def _get_index(self, parameter: Parameter) -> int:
        if parameter.qubits:
            return self._trained[parameter.qubits.start]
        return self.size + self._fixed.setdefault(float(parameter.offset), len(self._fixed))

    def _build_layer(self, units: tuple[Unit, ...], fan_in: int) -> _Layer:
        weights = np.full((len(units), fan_in), self.size)
        members = defaultdict(list)
        for index, unit in enumerate(units):
            weights[index, list(unit.sources)] = list(map(self._get_index, unit.weights))
            members[unit.activation].append(index)
        groups = [
            (Smooth(f, self._plain), np.array(group) if len(members) > 1 else slice(None))
            for f, group in members.items()
        ]
        return _Layer(weights, np.array([self._get_index(unit.bias) for unit in units]), groups)

    def _group_terms(self) -> list[_Terms]:
        terms_by_formula = defaultdict(list)
        for term in self.network.terms:
            formula, parts = extract_label_terms(term, self.network.distinct_samples)
            names = {name: make_symbol(f"Y {position}") for position, (name, _) in enumerate(term.outputs)}
            terms_by_formula[substitute(formula, names)].append((term, parts))
        groups = []
        for formula, members in terms_by_formula.items():
            units = np.array([[unit for _, unit in term.outputs] for term, _ in members], np.intp).T
            outputs = {
                f"Y {position}": _Gather(row, len(self.network.layers[-1])) for position, row in enumerate(units)
            }
            labels = {name: np.array([to_floats(parts[name]) for _, parts in members]) for name in members[0][1]}
            groups.append(
                _Terms(Smooth(formula, self._plain), np.array([[float(t.scale)] for t, _ in members]), outputs, labels)
            )
        return groups


def _broadcast_per_run(values: Reals | None, dimensions: int) -> Reals | None:
    return None if values is None else values.reshape((-1,) + (1,) * (dimensions - 1))


def _multiply_batches(left: Reals, right: Reals) -> Reals:
    """Each run's matrix product: as one large product where the runs share the right side."""
    if right.ndim == 2:
        runs, rows, inner = left.shape
        return (left.reshape(runs * rows, inner) @ right).reshape(runs, rows, -1)
    return left * right if left.shape[2] == 1 else left @ right
