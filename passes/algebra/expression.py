"""Read an expression into a Formula. Python's parser finds the tree; nothing is run as code."""

import ast
import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache

from ..errors import CompileError, TooLarge, suggest_name
from ..limits import MAX_EXPONENT, MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from .exact import Exact, to_decimal_fraction
from .formula import Formula, make_number, make_power, make_product, make_symbol
from .functions import DERIVED_FUNCTIONS, FUNCTIONS
from .numeric import compute

_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
FUNCTION_NAMES = sorted({*FUNCTIONS, *DERIVED_FUNCTIONS, "min"} - {"ge"})
_MAX_CONSTANT_BITS = 1000


def parse(text: str, symbols: Collection[str], given: Mapping[str, Formula] | None = None) -> Formula:
    """Parse `text` as a formula in `symbols`, substituting the names in `given` and folding constants."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise TooLarge(f"the expression has over {MAX_EXPRESSION_LENGTH:,} characters", "shorten it")
    # Replacing ^ before parsing gives it the precedence of **.
    source = " ".join(text.replace("^", "**").replace("−", "-").split())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source, mode="eval").body
    except SyntaxError, ValueError:
        raise CompileError(
            "this is not a valid expression", "check the brackets, and write every product with *, as in 2*z"
        ) from None
    except RecursionError, MemoryError:
        raise _make_depth_error() from None
    names = {name: make_number(to_decimal_fraction(value), rounded=True) for name, value in _CONSTANTS.items()}
    names |= {**(given or {}), **{name: make_symbol(name) for name in symbols}}
    formula = _Reader(source, names).read(tree, 0)
    if (formula.compute_degree(formula.symbols) or 0) > MAX_EXPONENT:
        raise _make_exponent_error()
    return formula


def substitute(formula: Formula, values: Mapping[str, Formula]) -> Formula:
    """Return `formula` with the symbols in `values` replaced, and constants folded."""
    if formula.op == "symbol" or not formula.symbols & values.keys():
        return values.get(formula.value, formula) if formula.op == "symbol" else formula
    args = [substitute(arg, values) for arg in formula.args]
    if formula.op in ("+", "*"):
        return _build_sum(args) if formula.op == "+" else _build_product(args)
    return (
        _build_power(args[0], make_number(formula.value)) if formula.op == "^" else _build_function(formula.op, *args)
    )


@cache
def parse_derivative(name: str, index: int) -> Formula:
    """Return the derivative of the function `name` by its argument number `index`, in the symbols a and b."""
    return parse(FUNCTIONS[name].derivatives[index], ["a", "b"])


def _make_depth_error() -> TooLarge:
    return TooLarge(f"the expression is nested over {MAX_EXPRESSION_DEPTH} deep, or too long", "simplify it")


def _make_exponent_error() -> TooLarge:
    return TooLarge(f"the expression has a power above {MAX_EXPONENT}", "use a lower power")


class _Reader:
    def __init__(self, source: str, names: Mapping[str, Formula]) -> None:
        self.source = source.encode()  # ast counts columns in bytes.
        self.names = names

    def read(self, node: ast.expr, depth: int) -> Formula:
        if depth > MAX_EXPRESSION_DEPTH:
            raise _make_depth_error()
        depth += 1
        match node:
            case ast.Constant(value=int() as integer) if not isinstance(integer, bool):
                return _build_constant(Fraction(integer))
            case ast.Constant(value=float()):
                literal = self._get_source(node).replace("_", "")
                if len(literal.lower().partition("e")[2]) > 4:
                    raise _make_range_error()
                return _build_constant(Fraction(Decimal(literal)))
            case ast.Name(id=name):
                if name not in self.names:
                    raise CompileError(
                        f"unknown name '{name}'", suggest_name(name, sorted(self.names, key=_CONSTANTS.__contains__))
                    )
                return self.names[name]
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                value = self.read(operand, depth)
                return _negate(value) if isinstance(sign, ast.USub) else value
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                chain = self._read_operands(node, ast.Add, ast.Sub, depth)
                return _build_sum([_negate(part) if inverse else part for part, inverse in chain])
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                chain = self._read_operands(node, ast.Mult, ast.Div, depth)
                return _build_product(
                    [_build_power(part, make_number(-1)) if inverse else part for part, inverse in chain]
                )
            case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
                return _build_power(self.read(base, depth), self.read(exponent, depth))
            case ast.Compare(left=left, ops=[ast.GtE() | ast.Gt() | ast.LtE() | ast.Lt() as op]):
                sides = self.read(left, depth), self.read(node.comparators[0], depth)
                comparison = _build_function("ge", *(sides if isinstance(op, ast.GtE | ast.Lt) else sides[::-1]))
                return (
                    comparison
                    if isinstance(op, ast.GtE | ast.LtE)
                    else _build_sum([make_number(1), _negate(comparison)])
                )
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[right]):
                operands = {"a": self.read(left, depth), "b": self.read(right, depth)}
                return parse("(a >= b) + (a <= b) - 1" if isinstance(op, ast.Eq) else "(a > b) + (a < b)", (), operands)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                # max(a, b, c) nests as max(max(a, b), c).
                return _build_call(name, [self.read(arg, depth + max(0, len(args) - 2)) for arg in args])
        raise CompileError(
            f"'{self._get_source(node)[:40]}' is not allowed in an expression",
            "use numbers, names, + - * / **, one of < <= > >= == !=, and functions such as exp, abs and max",
        )

    def _read_operands(self, node: ast.expr, direct: type, inverse: type, depth: int) -> list[tuple[Formula, bool]]:
        """Return the operands of a + b − c …, which the parser nests, without recursion."""
        operands = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, direct | inverse):
            operands.append((self.read(node.right, depth), isinstance(node.op, inverse)))
            node = node.left
        return [(self.read(node, depth), False), *reversed(operands)]

    def _get_source(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode(errors="replace")


def _make_range_error() -> TooLarge:
    return TooLarge("a number in the expression is too large, too small or too long", "rescale it")


def _build_constant(value: Fraction, parts: Sequence[Formula] = ()) -> Formula:
    if max(abs(value.numerator), value.denominator).bit_length() > _MAX_CONSTANT_BITS:
        raise _make_range_error()
    return make_number(value, rounded=any(part.rounded for part in parts))


def _split_constants(parts: Sequence[Formula], op: str) -> tuple[list[Formula], tuple[Formula, ...]]:
    flat = [inner for part in parts for inner in (part.args if part.op == op else (part,))]
    return [part for part in flat if part.op == "number"], tuple(part for part in flat if part.op != "number")


def _build_sum(parts: Sequence[Formula]) -> Formula:
    numbers, rest = _split_constants(parts, "+")
    total = _build_constant(sum((part.value for part in numbers), Fraction(0)), numbers)
    args = (*rest, total) if total.value or not rest else rest
    return args[0] if len(args) == 1 else Formula("+", args)


def _build_product(parts: Sequence[Formula]) -> Formula:
    numbers, rest = _split_constants(parts, "*")
    factor = make_number(1)
    for part in numbers:
        factor = _build_constant(factor.value * part.value, (factor, part))
    if not factor.value:
        return factor
    return make_product(rest if factor == make_number(1) else (factor, *rest))


def _negate(part: Formula) -> Formula:
    return _build_product([make_number(-1), part])


def _build_power(base: Formula, exponent: Formula) -> Formula:
    if exponent.op != "number" or exponent.value.denominator != 1:
        return _build_function("pow", base, exponent)
    integer = int(exponent.value)
    if abs(integer) > MAX_EXPONENT:
        raise _make_exponent_error()
    if base.op == "number":
        if integer < 0 and not base.value:
            raise CompileError("the expression divides by zero", "change the divisor")
        return _build_constant(base.value**integer, [base])
    return make_power(base, integer) if integer >= 0 else _build_function("pow", base, exponent)


def _build_function(name: str, *args: Formula) -> Formula:
    formula = Formula(name, args)
    if formula.symbols:
        return formula
    value = compute(formula)
    if isinstance(value, Exact):
        return _build_constant(value.to_fractions()[0], args)
    if not math.isfinite(value):
        raise CompileError(f"{name} is undefined at the number given to it", "change its argument")
    result = _build_constant(to_decimal_fraction(float(value)), args)
    is_exact_root = name == "sqrt" and result.value**2 == args[0].value
    return result if is_exact_root else make_number(result.value, rounded=True)


def _build_call(name: str, args: Sequence[Formula]) -> Formula:
    if name not in FUNCTION_NAMES:
        raise CompileError(f"unknown function '{name}'", suggest_name(name, FUNCTION_NAMES))
    if name in ("max", "min") and len(args) >= 2:
        largest, *others = args if name == "max" else map(_negate, args)
        for other in others:
            largest = _build_function("max", largest, other)
        return largest if name == "max" else _negate(largest)
    if name == "pow" and len(args) == 2:
        return _build_power(*args)
    if name in ("max", "min", "pow") or len(args) != 1:
        expected = "two arguments" if name in ("max", "min", "pow") else "one argument"
        raise CompileError(f"{name} was given {len(args)} arguments", f"give it {expected}")
    return (
        parse(DERIVED_FUNCTIONS[name], (), {"x": args[0]})
        if name in DERIVED_FUNCTIONS
        else _build_function(name, args[0])
    )
