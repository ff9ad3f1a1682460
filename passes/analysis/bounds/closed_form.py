"""A bound on the Z terms as a sympy formula, in the inputs, the hidden width and the bits per weight."""

from dataclasses import dataclass
from typing import Any

import sympy
from sympy import Integer, binomial

from ...algebra.formula import Formula
from ...ir.network import Network, Parameter, Unit
from .powers import find_parity
from .structure import is_centered

INPUTS, HIDDEN, BITS = sympy.symbols("inputs hidden bits", integer=True, positive=True)

_MAX_EXPLICIT_BINOMIALS = 6  # binomials that are written out


@dataclass(frozen=True)
class ClosedForm:
    """`z_terms` holds at every size; `sizes` are the network's own."""

    z_terms: sympy.Expr
    sizes: dict[sympy.Symbol, int]

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} = {size:,}" for name, size in self.sizes.items() if self.z_terms.has(name))
        return f"{self.z_terms}{f', with {sizes}' if sizes else ''}"


@dataclass(frozen=True)
class _Layer:
    units: Any
    fan_in: Any
    weight_bits: Any
    bias_bits: Any
    weights_centered: bool
    bias_centered: bool
    activation: Formula

    @property
    def unit_qubits(self) -> Any:
        return self.fan_in * self.weight_bits + self.bias_bits


def derive_closed_form(network: Network) -> ClosedForm | None:
    """Return the formula for `network`, or None unless each layer is dense, unshared and has one encoding."""
    widths = [network.samples.inputs.shape[1], *map(len, network.layers)]
    used = [p for layer in network.layers for unit in layer for p in (*unit.weights, unit.bias) if p.qubits]
    if (
        not widths[0]
        or len(used) > len(network.parameters)
        or not all(map(_is_uniform, network.layers, widths, strict=False))
    ):
        return None
    sizes = {INPUTS: widths[0]}
    if len(set(widths[1:-1])) == 1:
        sizes[HIDDEN] = widths[1]
    if len(bits := {len(parameter.qubits) for parameter in used}) == 1 and bits != {1}:
        sizes[BITS] = min(bits)
    names = [INPUTS, *(HIDDEN if HIDDEN in sizes else width for width in widths[1:-1]), widths[-1]]

    def count_bits(parameter: Parameter) -> Any:
        return BITS if parameter.qubits and BITS in sizes else Integer(len(parameter.qubits))

    layers = []
    for fan_in, units, (unit, *_) in zip(names, names[1:], network.layers, strict=False):
        weight, bias = unit.weights[0], unit.bias
        layers.append(
            _Layer(
                units,
                fan_in,
                count_bits(weight),
                count_bits(bias),
                is_centered(weight),
                is_centered(bias),
                unit.activation,
            )
        )
    degrees = [term.degree for term in network.terms]
    loss_degree = None if None in degrees else max(degree or 0 for degree in degrees)
    if all(len(term.outputs) == 1 for term in network.terms):
        count = widths[-1] * _bound_output(layers, loss_degree, sizes)
    else:  # A loss over several outputs, such as multi-class errors, can couple every qubit.
        count = 2 ** sum(layer.units * layer.unit_qubits for layer in layers) - 1
    if network.penalty:
        for layer in layers:
            count += layer.units * (layer.fan_in * (2**layer.weight_bits - 1) + 2**layer.bias_bits - 1)
    return ClosedForm(sympy.powsimp(count), sizes)


def _is_uniform(layer: tuple[Unit, ...], fan_in: int) -> bool:
    weights = {(len(weight.qubits), is_centered(weight)) for unit in layer for weight in unit.weights}
    return len(weights) == 1 and all(len(unit.sources) == fan_in for unit in layer)


def _bound_output(layers: list[_Layer], loss_degree: int | None, sizes: dict[sympy.Symbol, int]) -> Any:
    *hidden, last = layers
    degree = last.activation.compute_degree({"z"})
    order = None if degree is None or loss_degree is None else degree * loss_degree
    if len(hidden) == 1 and order is not None and order <= 2:
        return _bound_single_hidden_layer(hidden[0], last, order)

    # Each layer's qubits occur with at most the power to which its pre-activations are raised.
    def count_layer_terms(qubits: Any) -> Any:
        return 2**qubits if order is None or order >= int(qubits.subs(sizes)) else _count_monomials(qubits, order)

    count = count_layer_terms(last.unit_qubits)
    for layer in reversed(hidden):
        degree = layer.activation.compute_degree({"z"})
        order = None if degree is None or order is None else degree * order
        count *= count_layer_terms(layer.units * layer.unit_qubits)
    return count - 1


def _bound_single_hidden_layer(hidden: _Layer, last: _Layer, order: int) -> Any:
    """Y is a sum of parts v·a, one for each hidden unit, so Y² holds parts, their squares and their pairs."""
    degree, sign = hidden.activation.compute_degree({"z"}), find_parity(hidden.activation, {"z"})
    is_symmetric = hidden.weights_centered and hidden.bias_centered and degree is not None

    def count_part_terms(power: int) -> Any:
        # Where v has a constant, the part's square holds the part, and so both parities of an odd unit.
        alternate = is_symmetric and (sign == 0 or (sign == 1 and (last.weights_centered or power == 1)))
        unit = _count_monomials(hidden.unit_qubits, degree and degree * power, alternate)
        return _count_monomials(last.weight_bits, power, last.weights_centered) * unit

    has_constant = not last.weights_centered and not (is_symmetric and sign == 1)
    single = count_part_terms(1) - 1 if has_constant else count_part_terms(1)
    count = hidden.units * single + last.bias_bits
    if order < 2:
        return count
    squares = hidden.units * (count_part_terms(2) - 1) + binomial(hidden.units, 2) * single**2
    with_bias = last.bias_bits * hidden.units * single + binomial(last.bias_bits, 2)
    return squares + with_bias + (count if last.weights_centered else last.bias_bits)


def _count_monomials(qubits: Any, order: int | None, alternate: bool = False) -> Any:
    """Count the monomials in `qubits` of degree at most `order`; with `alternate`, only degrees of its parity."""
    if order is None:
        return 2**qubits
    degrees = range(order % 2, order + 1, 2) if alternate else range(order + 1)
    if len(degrees) <= _MAX_EXPLICIT_BINOMIALS:
        return sympy.Add(*(binomial(qubits, degree) for degree in degrees))
    k = sympy.Symbol("k", integer=True)
    return sympy.Sum(binomial(qubits, degrees.start + degrees.step * k), (k, 0, len(degrees) - 1))
