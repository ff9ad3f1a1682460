"""The network and its loss as sympy formulas, for people to read."""

from fractions import Fraction
from typing import Any

import sympy

from ..algebra.formula import Formula
from ..algebra.functions import FUNCTIONS
from ..evaluation.evaluator import NetworkEvaluator
from ..ir.network import Network, Parameter


def to_sympy(formula: Formula, values: dict[str, Any] | None = None) -> sympy.Expr:
    """Convert `formula`, substituting `values` for its symbols. step(x) is 1 if x ≥ 0, else 0."""

    symbols = {name: sympy.Symbol(name) for name in formula.symbols}
    return round_fractions(sympy.S.One * formula.evaluate(symbols | (values or {}), _call_function))


def _call_function(name: str, *args: Any) -> Any:
    operands = [sympy.S.One * arg for arg in args]
    if name == "ge":
        return sympy.Function("step")(operands[0] - operands[1])
    if name == "max":  # sympy.Max orders its arguments, which is slow on long sums.
        return sympy.Function("max")(*operands)
    return sympy.Pow(*operands) if name == "^" else getattr(sympy, FUNCTIONS[name].sympy_name or name)(*operands)


def round_fractions(expression: sympy.Expr) -> sympy.Expr:
    """Return `expression` with long fractions, which represent decimals or irrationals, rounded to six digits."""
    return expression.xreplace({n: sympy.Float(n, 6) for n in expression.atoms(sympy.Rational) if n.q > 10**4})


class SymbolicEvaluator(NetworkEvaluator[Any]):
    """Expresses each unit in the symbols of the previous layer, so that deep networks stay short."""

    def __init__(self, network: Network, inputs: list[str]) -> None:
        super().__init__(network)
        self.inputs = inputs

    def get_input(self, index: int) -> Any:
        return sympy.Symbol(self.inputs[index])

    def get_label(self, index: int) -> Any:
        return sympy.Symbol(f"y[{index}]" if len(self.network.terms) > 1 else "y")

    def get_parameter(self, parameter: Parameter) -> Any:
        return sympy.Symbol(parameter.name) if parameter.qubits else sympy.S.One * Fraction(parameter.offset)

    def apply(self, formula: Formula, values: dict[str, Any]) -> Any:
        return to_sympy(formula, values)

    def evaluate_unit(self, layer: int, index: int) -> Any:
        layers = self.network.layers
        if layer < 0:
            return self.get_input(index)
        if not self.inputs:
            return self.compute_activation(layer, index)
        if layer < len(layers) - 1:
            return sympy.Symbol(f"h{layer + 1}[{index}]")
        return sympy.Symbol(f"Y[{index}]" if len(layers[-1]) > 1 else "Y")
