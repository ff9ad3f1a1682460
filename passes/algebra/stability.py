"""Rewrite formulas so that floating point keeps their value where a sigmoid saturates.

1 − σ(40) is 0 in floating point, so its logarithm is lost. Any f that is affine in σ(u) equals
f(1)·σ(u) + f(0)·σ(−u), in which nothing cancels.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from .expression import parse, substitute
from .formula import Formula, make_number, make_product, make_symbol

_SIGMOID = "sigmoid value"  # a symbol that no user's formula can hold
_ONE, _MINUS_ONE = make_number(1), make_number(-1)


def stabilize(formula: Formula) -> Formula:
    """Return a formula equal to `formula`, whose logarithms, roots and quotients of sigmoids do not lose precision."""
    if not formula.functions & {"log", "pow", "sqrt"}:
        return formula
    formula = replace(formula, args=tuple(map(stabilize, formula.args)))
    if formula.op == "*":
        return _merge_quotient(formula)
    if formula.op not in ("log", "pow", "sqrt"):
        return formula
    argument, *other_arguments = formula.args
    for node, (low, high), logistic, complement in list(_iter_sigmoids(argument))[:1]:
        argument = _interpolate(_replace_node(argument, node), {low: complement, high: logistic})
    if formula.op == "log":
        return _build_logarithm(argument)
    return replace(formula, args=(argument, *other_arguments))


def _merge_quotient(product: Formula) -> Formula:
    """Replace the factors E and 1/(1 + E) of `product` by one sigmoid."""
    factors = list(product.args)
    for factor in product.args:
        if (exponential := _match_logistic(factor)) and exponential in factors:
            factors.remove(exponential)
            factors[factors.index(factor)] = _build_complement(exponential)
    return make_product(tuple(factors))


def _iter_sigmoids(formula: Formula) -> Iterator[tuple[Formula, tuple[int, int], Formula, Formula]]:
    """Yield each sigmoid node of `formula`, its two asymptotes, and their weights σ and 1 − σ."""
    for node in formula.iter_nodes():
        if node.op == "tanh":
            logistic, complement = (parse(f"sigmoid({factor}*u)", (), {"u": node.args[0]}) for factor in (2, -2))
            yield node, (-1, 1), logistic, complement
        elif exponential := _match_logistic(node):
            yield node, (0, 1), node, _build_complement(exponential)


def _match_logistic(node: Formula) -> Formula | None:
    """Return E if `node` is 1/(1 + E) with an exponential E."""
    return _match_one_plus_exponential(node.args[0]) if node.op == "pow" and node.args[1] == _MINUS_ONE else None


def _match_one_plus_exponential(node: Formula) -> Formula | None:
    if node.op != "+" or node.args[1:] != (_ONE,):
        return None
    term = node.args[0]
    return term if term.op == "exp" or (term.op == "pow" and not term.args[0].symbols) else None


def _get_exponent(exponential: Formula) -> Formula:
    if exponential.op == "exp":
        return exponential.args[0]
    return parse("log(b)*u", (), dict(zip("bu", exponential.args, strict=True)))


def _build_complement(exponential: Formula) -> Formula:
    """Return E/(1 + E)."""
    return parse("sigmoid(u)", (), {"u": _get_exponent(exponential)})


def _replace_node(formula: Formula, node: Formula) -> Formula:
    if formula == node:
        return make_symbol(_SIGMOID)
    return replace(formula, args=tuple(_replace_node(arg, node) for arg in formula.args))


def _interpolate(formula: Formula, weights: Mapping[int, Formula]) -> Formula:
    """Write each part of `formula` that is affine in the sigmoid as a weighted sum over its asymptotes."""
    if formula.compute_degree({_SIGMOID}) != 1:
        return replace(formula, args=tuple(_interpolate(arg, weights) for arg in formula.args))
    (a, p), (b, q) = ((substitute(formula, {_SIGMOID: make_number(limit)}), w) for limit, w in weights.items())
    return parse("a*p + b*q", (), {"a": a, "p": p, "b": b, "q": q})


def _build_logarithm(argument: Formula) -> Formula:
    """Return log(`argument`), with log(1 + e^u) and log cosh u in forms that do not overflow."""
    if (
        argument.op == "*"
        and len(argument.args) == 2
        and argument.args[0].op == "number"
        and argument.args[0].value > 0
    ):
        return parse("log(c) + rest", (), {"c": argument.args[0], "rest": _build_logarithm(argument.args[1])})
    if argument.op == "cosh":
        return parse("abs(u) + log(1 + exp(-2*abs(u))) - log(2)", (), {"u": argument.args[0]})
    for sign, match in ((1, _match_one_plus_exponential), (-1, _match_logistic)):
        if exponential := match(argument):
            return parse(f"{sign}*(max(u, 0) + log(1 + exp(-abs(u))))", (), {"u": _get_exponent(exponential)})
    return Formula("log", (argument,))
