"""Fit: replace activations by near-best polynomials on the range of their pre-activation.

Input:     Network, and a degree or None for each layer.
Output:    FittedNetwork; a Network with polynomial activations in those layers, and error bounds.
Invariant: at every assignment of the weights, the two networks' losses differ by at most `loss_error`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np
from numpy.polynomial import chebyshev

from ..algebra.formula import Formula, make_number, make_product, make_symbol
from ..algebra.functions import JUMPS
from ..algebra.intervals import Array, Interval, bound_formula
from ..algebra.numeric import compute, require_finite, to_floats
from ..errors import CompileError
from ..evaluation.evaluator import NetworkEvaluator
from ..ir.network import LossTerm, Network, Parameter, Unit

_SERIES_NODES = 1024
_ERROR_CELLS = 2**14
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Fit:
    """A polynomial that is within `error` of an activation from `low` to `high`."""

    formula: Formula
    low: float
    high: float
    error: float


@dataclass(frozen=True)
class FittedNetwork:
    network: Network
    fits: dict[int, list[Fit]]  # by layer
    loss_error: float

    def __str__(self) -> str:
        layers = [
            f"layer {layer + 1} is fitted on [{min(fit.low for fit in fits):g}, {max(fit.high for fit in fits):g}] "
            f"to within {max(fit.error for fit in fits):.3g}"
            for layer, fits in self.fits.items()
        ]
        return f"{', '.join(layers)}; the circuit's loss is within {self.loss_error:.3g} of the true one"


def fit_activations(network: Network, degrees: Sequence[int | None]) -> FittedNetwork:
    """Fit the activations of each layer of `network` whose entry in `degrees` is not None."""
    evaluator = _ErrorEvaluator(network, degrees)
    weights = network.distinct_samples.weights.to_floats()
    with np.errstate(all="ignore"):
        error = sum(
            abs(float(term.scale)) * float((evaluator.evaluate_loss_term(term).difference * weights).sum())
            for term in network.terms
        )
        for layer, units in enumerate(network.layers):
            for index in range(len(units)):
                evaluator.evaluate_unit(layer, index)
    if not np.isfinite(error):
        raise _make_unbounded_error()
    fits = {
        layer: [evaluator.fits[layer, index] for index in range(len(units))]
        for layer, units in enumerate(network.layers)
        if degrees[layer] is not None
    }
    layers = list(network.layers)
    for layer, layer_fits in fits.items():
        layers[layer] = tuple(replace(u, activation=f.formula) for u, f in zip(layers[layer], layer_fits, strict=True))
    return FittedNetwork(replace(network, layers=tuple(layers)), fits, error)


def _make_unbounded_error() -> CompileError:
    return CompileError("a function is unbounded on the range of its argument", "remove 'degree'", ("layers",))


@dataclass(frozen=True)
class _ErrorBound:
    """Per sample: an interval that contains a value in both networks, and a bound on their difference."""

    range: Interval
    difference: Array | float = 0.0

    def __add__(self, other: _ErrorBound) -> _ErrorBound:
        return _ErrorBound(self.range + other.range, self.difference + other.difference)

    def __mul__(self, other: _ErrorBound) -> _ErrorBound:
        return _ErrorBound(
            self.range * other.range, self.range.magnitude * other.difference + other.range.magnitude * self.difference
        )


class _ErrorEvaluator(NetworkEvaluator[_ErrorBound]):
    def __init__(self, network: Network, degrees: Sequence[int | None]) -> None:
        super().__init__(network)
        self.degrees = degrees
        self.fits: dict[tuple[int, int], Fit] = {}
        self._inputs = network.distinct_samples.inputs.to_floats()

    def get_input(self, index: int) -> _ErrorBound:
        return _ErrorBound(Interval.from_values(self._inputs[:, index]))

    def get_label(self, index: int) -> _ErrorBound:
        return _ErrorBound(Interval.from_values(self.network.distinct_samples.labels[:, index].to_floats()))

    def get_parameter(self, parameter: Parameter) -> _ErrorBound:
        return _ErrorBound(Interval.from_values(float(parameter.offset), float(parameter.last)))

    def compute_pre_activation(self, layer: int, unit: Unit) -> _ErrorBound:
        # A shared weight takes one value at a time, so its inputs are added before it multiplies them.
        inputs: dict[Parameter, list[_ErrorBound]] = defaultdict(list)
        for weight, source in zip(unit.weights, unit.sources, strict=True):
            inputs[weight].append(self.evaluate_unit(layer - 1, source))
        products = [self.get_parameter(weight) * self.sum_parts(values) for weight, values in inputs.items()]
        return self.sum_parts([self.get_parameter(unit.bias), *products])

    def apply(self, formula: Formula, values: dict[str, _ErrorBound]) -> _ErrorBound:
        labels = {"y": values.pop("y").range.low[:, None]} if "y" in values else {}
        ((name, x),) = values.items()
        low, high = (np.broadcast_to(end, len(self._inputs)) for end in (x.range.low, x.range.high))
        cells = int(np.clip(2**16 // len(low), 16, 1024))
        image = bound_formula(formula, name, np.linspace(low, high, cells + 1, axis=1), **labels)
        enclosure = Interval(image.value.low.min(axis=1), image.value.high.max(axis=1))
        lipschitz_bound = np.where(x.difference, image.derivative.magnitude.max(axis=1) * x.difference, 0)
        return _ErrorBound(enclosure, np.minimum(lipschitz_bound, enclosure.high - enclosure.low))

    def evaluate_loss_term(self, term: LossTerm) -> _ErrorBound:
        if len(term.outputs) == 1:
            return super().evaluate_loss_term(term)
        # log Σ exp is 1-Lipschitz in the largest difference, and a misclassification costs y.
        values = self.get_term_arguments(term)
        difference = reduce(np.maximum, (values[name].difference for name, _ in term.outputs))
        if term.is_argmax_error:
            difference = values["y"].range.high * (difference > 0)
        return _ErrorBound(Interval(-np.inf, np.inf), difference)

    def compute_activation(self, layer: int, index: int) -> _ErrorBound:
        unit, degree = self.network.layers[layer][index], self.degrees[layer]
        z = self.compute_pre_activation(layer, unit)
        margin = _get_tie_margin(unit.activation) * z.range.magnitude
        true = self.apply(unit.activation, {"z": replace(z, range=z.range + Interval(-margin, margin))})
        if degree is None:
            return true
        if not np.isfinite(z.range.magnitude).all():
            raise _make_unbounded_error()
        endpoints = _round_endpoint(z.range.low.min(), ROUND_FLOOR), _round_endpoint(z.range.high.max(), ROUND_CEILING)
        fit = self.fits[layer, index] = _fit_polynomial(unit.activation, *endpoints, degree)
        return true + _ErrorBound(Interval(-fit.error, fit.error), fit.error)


def _get_tie_margin(activation: Formula) -> float:
    """Return the relative widening that covers a threshold on an interval's rounded endpoint."""
    return _RELATIVE_TOLERANCE if activation.functions & JUMPS else 0.0


def _round_endpoint(value: float, rounding: str) -> Fraction:
    """Round `value` outwards to four digits, which keeps the exact coefficients short."""
    return Fraction(Context(4, rounding).create_decimal(f"{value:.13g}"))


@lru_cache(maxsize=256)
def _fit_polynomial(activation: Formula, low: Fraction, high: Fraction, degree: int) -> Fit:
    """Return the activation's Chebyshev series on [`low`, `high`], truncated at `degree`."""
    if (activation_degree := activation.compute_degree({"z"})) is not None and activation_degree <= degree:
        return Fit(activation, float(low), float(high), 0.0)
    middle, half = (low + high) / 2, (high - low) / 2

    def evaluate(u: Array) -> Array:
        return require_finite(to_floats(compute(activation, z=float(middle) + float(half) * u)) + 0 * u)

    angles = np.pi * (np.arange(_SERIES_NODES) + 0.5) / _SERIES_NODES
    values = evaluate(np.cos(angles))
    series = np.array([(values * np.cos(k * angles)).mean() * (2 if k else 1) for k in range(degree + 1)])
    # Rounding to 1/1000 of the fit's error keeps coefficients short, and zeroes those that vanish by symmetry.
    residual = (
        np.abs(chebyshev.chebval(np.cos(angles), series) - values).max() + _RELATIVE_TOLERANCE * np.abs(values).max()
    )
    unit = Fraction(10) ** int(np.floor(np.log10(residual or 1)) - 3)
    counts = [round(coefficient / float(unit)) for coefficient in series]
    series = np.array(counts, np.float64) * float(unit)

    edges = np.linspace(-1, 1, _ERROR_CELLS + 1)
    polynomial = chebyshev.Chebyshev(series)
    cells = bound_formula(activation, "z", float(middle) + float(half) * (1 + _get_tie_margin(activation)) * edges)
    # Between two edges, the residual is bounded by the difference of the derivatives, or else of the values.
    width = 2 / _ERROR_CELLS
    derivatives = _bound_cells(polynomial.deriv(), edges) * -1 + cells.derivative * float(half)
    at_edges = np.abs(evaluate(edges) - polynomial(edges))
    derivative_bound = np.maximum(at_edges[:-1], at_edges[1:]) + derivatives.magnitude * width / 2
    value_bound = (_bound_cells(polynomial, edges) * -1 + cells.value).magnitude
    error = float(np.minimum(derivative_bound, value_bound).max() + _RELATIVE_TOLERANCE * np.abs(values).max())
    if not np.isfinite(error):
        raise _make_unbounded_error()
    # Marking a transcendental function's fit as numerical avoids big-integer arithmetic in its tables.
    scale = make_number(1 / (half or Fraction(1)), rounded=activation.numerical)
    u = make_product((scale, Formula("+", (make_symbol("z"), make_number(-middle)))))
    return Fit(
        _build_horner_formula([count * unit for count in _to_power_basis(counts)], u), float(low), float(high), error
    )


def _bound_cells(polynomial: chebyshev.Chebyshev, edges: Array) -> Interval:
    # A function deviates from its chord by at most width²/8 times its second derivative.
    chord_error = (edges[1] - edges[0]) ** 2 / 8 * np.abs(polynomial.deriv(2).coef).sum()
    return Interval.from_values(polynomial(edges[:-1]), polynomial(edges[1:])) + Interval(-chord_error, chord_error)


def _to_power_basis(series: list[int]) -> list[int]:
    """Convert a Chebyshev `series` to integer coefficients of 1, u, u², …"""
    return chebyshev.cheb2poly(np.array(series, object)).tolist()


def _build_horner_formula(coefficients: list[Fraction], u: Formula) -> Formula:
    formula = make_number(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        formula = make_product((u, formula))
        if coefficient:
            formula = Formula("+", (formula, make_number(coefficient)))
    return formula
