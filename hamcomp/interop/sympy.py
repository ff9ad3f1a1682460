"""Conversions to and from sympy expressions. sympy is imported on first use, as it loads slowly."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hamcomp.passes.algebra.masks import list_qubits
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.polynomial import Polynomial

if TYPE_CHECKING:
    import sympy

MAX_SYMPY_TERMS = 50_000

_FALLBACK_VALUES = 1, 2, 0.5, 0, -1, 100, -100
_INFIX_OPERATORS = {"Add": "+", "Mul": "*", "Pow": "**", "And": "*"}
_FUNCTION_NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "Or": "max", "ceiling": "ceil"}
# sympy's conventions at 0 differ from those of a spec's `sign` and `step`.
_TEMPLATES = {
    "sign": "(({0} > 0) - ({0} < 0))",
    "Heaviside": "(({0} > 0) + {1}*({0} == 0))",
    "KroneckerDelta": "({0} == {1})",
    "Implies": "({0} <= {1})",
    "ITE": "({0}*{1} + (1 - {0})*{2})",
    "Not": "(1 - {0})",
    "Mod": "({0} - {1}*floor({0}/{1}))",
}


def to_expression(polynomial: Polynomial) -> sympy.Expr:
    """Return `polynomial` in the symbols Z0, Z1, … or T0, T1, …. Exact coefficients stay rational."""
    import sympy

    if len(polynomial) > MAX_SYMPY_TERMS:
        message = f"{len(polynomial):,} terms are too many for sympy; the limit is {MAX_SYMPY_TERMS:,}"
        raise TooLarge(message, "use to_qiskit()")
    symbols = sympy.symbols(f"{polynomial.basis.value}0:{polynomial.qubits}")
    rows, coefficients = polynomial.with_constant()
    is_exact = polynomial.rounding is None
    values: list[Any] = coefficients.to_fractions() if is_exact else coefficients.to_floats().tolist()
    terms = zip(values, map(list_qubits, rows), strict=True)
    return sympy.Add(*(sympy.Mul(value, *(symbols[qubit] for qubit in qubits)) for value, qubits in terms))


def is_expression(value: Any) -> bool:
    """Return whether `value` is a sympy object, without importing sympy."""
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def list_variables(expression: sympy.Basic) -> list[sympy.Basic]:
    """Return the symbols of `expression`, and its indexed symbols such as x[0]."""
    import sympy

    indexed = expression.atoms(sympy.Indexed)
    return [
        *indexed,
        *expression.xreplace(dict.fromkeys(indexed, sympy.Dummy())).free_symbols & expression.free_symbols,
    ]


def format_expression(expression: Any, names: Mapping[Any, str]) -> str:
    """Return `expression` in the syntax of a spec, with its variables renamed by `names`."""
    import sympy

    if expression in names or expression.is_Symbol:
        return names.get(expression, str(expression))
    if isinstance(expression, sympy.logic.boolalg.BooleanAtom):
        return str(int(bool(expression)))
    if expression.is_Rational:
        return f"({expression})"
    if expression.is_Float or expression.is_NumberSymbol:
        return f"({float(expression)!r})"
    if isinstance(expression, sympy.Sum | sympy.Product) and not expression.doit().has(type(expression)):
        return format_expression(expression.doit(), names)
    if isinstance(expression, sympy.Piecewise):
        return _format_piecewise(expression, names)
    if not expression.args:
        raise CompileError(f"'{expression}' is not a finite real number", "remove it from the expression")
    name, operands = type(expression).__name__, [format_expression(each, names) for each in expression.args]
    if name in _INFIX_OPERATORS or expression.is_Relational:
        return f"({f' {_INFIX_OPERATORS.get(name) or expression.rel_op} '.join(operands)})"
    if name == "Xor":
        return _TEMPLATES["Mod"].format(f"({' + '.join(operands)})", 2)
    if name in _TEMPLATES:
        return _TEMPLATES[name].format(*operands)
    return f"{_FUNCTION_NAMES.get(name, name)}({', '.join(operands)})"


def _format_piecewise(expression: sympy.Piecewise, names: Mapping[Any, str]) -> str:
    """A spec evaluates every branch, so one that may be undefined gets fallback arguments where it is not selected."""
    if expression.args[-1].cond != True:  # noqa: E712
        raise CompileError("a Piecewise has no value where all its conditions are false", "end it with (value, True)")
    summands, none_before = [], "1"
    for value, condition in expression.args:
        condition_text, variables, branch_names = format_expression(condition, names), list_variables(value), {**names}
        is_selected = f"({none_before}*{condition_text})"
        if variables and not value.is_polynomial(*variables):
            fallback = next((x for x in _FALLBACK_VALUES if value.subs(dict.fromkeys(variables, x)).is_real), 1)
            for variable in variables:
                name = names.get(variable, str(variable))
                branch_names[variable] = f"({is_selected}*{name} + (1 - {is_selected})*({fallback}))"
        summands.append(f"{is_selected}*{format_expression(value, branch_names)}")
        none_before += f"*(1 - {condition_text})"
    return f"({' + '.join(summands)})"
