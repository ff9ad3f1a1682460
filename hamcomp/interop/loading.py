"""Turn a spec, or another library's object, into a problem."""

import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from numbers import Integral
from pathlib import Path
from typing import Any

from hamcomp.interop import dimod, sympy
from hamcomp.interop.qiskit import from_sparse_pauli_op
from hamcomp.passes.algebra.exact import to_decimal_fraction
from hamcomp.passes.algebra.expression import parse
from hamcomp.passes.algebra.formula import Formula, make_number, make_product, make_symbol
from hamcomp.passes.algebra.masks import list_qubits
from hamcomp.passes.frontend.encode import Encoding, encode_function
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.pipeline import LossPipeline
from hamcomp.passes.trotter.schedule import Anneal
from hamcomp.runtime.diagnostics import InputError
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_list
from hamcomp.spec.document import Entry, build_entry, read_document
from hamcomp.spec.function import read_function_problem
from hamcomp.spec.layers import read_encoding
from hamcomp.spec.network import read_network_problem
from hamcomp.spec.problem import FunctionProblem, Problem, Source

_SPIN_Z = Encoding(1, Fraction(1), Fraction(-1))  # Z = +1 for the bit 0


def load(source: Source, *, folder: PathLike | None = None, variables: Any = None) -> Problem:
    """Read a spec from a YAML or JSON file, or from a dict, whose paths start from `folder`.

    A diagonal SparsePauliOp, a dimod model or a sympy expression becomes a function to minimise. `variables` is the
    encoding of an expression's symbols, as in a spec, or a mapping from each symbol to its own. The default is
    "binary", except that the symbols Z0, Z1, … of `to_sympy` are Pauli spins.
    """
    if sympy.is_expression(source):
        return _load_expression(source, variables)
    if variables is not None:
        raise InputError("'variables' applies only to a sympy expression", "omit it")
    if isinstance(source, Problem):
        return source
    if hasattr(source, "paulis"):
        return _load_operator(source)
    if dimod.is_model(source):
        return _load_model(source)
    if not isinstance(source, Mapping | str | os.PathLike):
        fix = "give a path, a dict, a SparsePauliOp, a sympy expression or a dimod model"
        raise InputError(f"a {type(source).__name__} is not a spec", fix)
    path = None if isinstance(source, Mapping) else Path(source)
    spec = build_entry(_replace_expressions(source)) if path is None else read_document(path)
    with spec.attach_source_location():
        is_function = {"variables", "minimize"} & {key.lower() for key in spec.read_mapping("data: …")}
        if is_function:
            return read_function_problem(spec, path)
        return read_network_problem(spec, path, Path(folder or (path.parent if path else "")))


def _replace_expressions(value: Any) -> Any:
    """Return the spec `value` with each sympy object as text. The data are not searched."""
    if isinstance(value, Mapping):
        return {_replace_expressions(k): v if k == "data" else _replace_expressions(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_replace_expressions(item) for item in value]
    return sympy.format_expression(value, {}) if sympy.is_expression(value) else value


def _load_operator(operator: Any) -> Problem:
    polynomial = from_sparse_pauli_op(operator)
    spins = [make_symbol(f"Z{qubit}") for qubit in range(polynomial.qubits)]
    rows, coefficients = polynomial.with_constant()
    terms = zip(coefficients.to_fractions(), map(list_qubits, rows), strict=True)
    formulas = [make_product((make_number(value), *(spins[qubit] for qubit in qubits))) for value, qubits in terms]
    return _build_problem({spin.value: _SPIN_Z for spin in spins}, formulas, polynomial)


def _load_model(model: Any) -> Problem:
    encodings, terms = dimod.read_model(model)
    if not all(math.isfinite(bias) for _, bias in terms):
        raise InputError("the model has an infinite or NaN bias", "use finite numbers")
    variables = _sort_by_name(encodings)
    symbols = {variable: make_symbol(name) for name, variable in variables.items()}
    formulas = [
        make_product((make_number(to_decimal_fraction(float(bias))), *map(symbols.__getitem__, factors)))
        for factors, bias in terms
        if bias
    ]
    known_terms = dimod.to_polynomial(terms, {variable: encodings[variable] for variable in symbols})
    return _build_problem({name: encodings[variable] for name, variable in variables.items()}, formulas, known_terms)


def _load_expression(expression: Any, variables: Any) -> Problem:
    if expression.is_Relational or (expression.is_Boolean and not expression.is_Symbol):
        fix = "minimise a penalty, such as (lhs - rhs)**2 or Piecewise((0, condition), (1, True))"
        raise InputError("a condition is not a function to minimise", fix)
    expression = expression.as_expr().doit() if hasattr(expression, "as_expr") else expression
    symbols = _sort_by_name(sympy.list_variables(expression))
    is_single_encoding = not isinstance(variables, Mapping) or isinstance(variables.get("bits"), Integral)
    if variables is None and symbols and all(re.fullmatch("Z(0|[1-9][0-9]{0,4})", name) for name in symbols):
        encodings = {f"Z{qubit}": _SPIN_Z for qubit in range(int([*symbols][-1][1:]) + 1)}
    elif is_single_encoding:
        encodings = dict.fromkeys(symbols, read_encoding(build_entry(variables or "binary", "'variables'")))
    else:
        encodings = {str(key): read_encoding(build_entry(value, f"'{key}'")) for key, value in variables.items()}
    if missing := [name for name in symbols if name not in encodings]:
        raise InputError(f"'variables' has no encoding for {format_list(missing)}", "add one, such as 'spin'")
    formulas = []
    for summand in expression.args if expression.is_Add else [expression]:
        # A symbol's name need not be an identifier.
        aliases = {variable: f"v{index}" for index, variable in enumerate(sympy.list_variables(summand))}
        bindings = {alias: make_symbol(str(variable)) for variable, alias in aliases.items()}
        formulas.append(parse(sympy.format_expression(summand, aliases), (), bindings))
    return _build_problem(encodings, formulas)


def _sort_by_name[T](variables: Collection[T]) -> dict[str, T]:
    """Return `variables` by name, in natural order: x2 before x10."""
    by_name = {str(variable): variable for variable in variables}
    if len(by_name) < len(variables):
        raise InputError("two different variables have the same name", "rename one")
    keys = {name: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name) for name in by_name}
    return {name: by_name[name] for name in sorted(by_name, key=lambda name: (keys[name], name))}


def _build_problem(
    encodings: Mapping[str, Encoding], formulas: Sequence[Formula], known_terms: Polynomial | None = None
) -> Problem:
    if not encodings:
        raise InputError("there are no variables", "give a function of at least one")
    pipeline = LossPipeline(encode_function(encodings, formulas or [make_number(0)]), known_terms=known_terms)
    return FunctionProblem(Entry({}), None, pipeline, Anneal())
