"""The libraries of the `annealers` extra, imported when a feature needs them, and the conversion from dimod."""

import math
import sys
from collections.abc import Hashable, Mapping
from fractions import Fraction
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.masks import count_words
from hamcomp.passes.errors import CompileError
from hamcomp.passes.expansion.reduce import TermAccumulator, merge
from hamcomp.passes.frontend.encode import Encoding
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.limits import MAX_BITS

type Term = tuple[tuple[Hashable, ...], float]

_BIT, _SPIN = Encoding(1, Fraction(0), Fraction(1)), Encoding(1, Fraction(-1), Fraction(1))


def import_annealer_library(name: str) -> ModuleType:
    """Return the module `name`, which is "dimod" or "dwave.samplers"."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        fix = 'install the extra: pip install ".[annealers]" in hamcomp\'s directory'
        raise CompileError(f"this needs {name.replace('.', '-')}, which is not installed", fix) from None


def is_model(value: Any) -> bool:
    """Return whether `value` is one of dimod's models, without importing dimod."""
    dimod = sys.modules.get("dimod")
    names = "BinaryPolynomial", "BinaryQuadraticModel", "QuadraticModel", "ConstrainedQuadraticModel"
    return dimod is not None and isinstance(value, tuple(getattr(dimod, name) for name in names))


def read_model(model: Any) -> tuple[dict[Hashable, Encoding], list[Term]]:
    """Return the encoding of each variable of `model`, and its terms as pairs of variables and bias."""
    if hasattr(model, "constraints"):
        raise CompileError("hamcomp minimises models without constraints", "convert it with dimod.cqm_to_bqm")
    if isinstance(model, Mapping):
        terms = [(tuple(sorted(variables, key=str)), bias) for variables, bias in model.items()]
    else:
        linear = [((variable,), bias) for variable, bias in model.linear.items()]
        terms = [((), model.offset), *linear, *model.quadratic.items()]
    return {variable: _select_encoding(model, variable) for variable in model.variables}, terms


def to_polynomial(terms: list[Term], encodings: Mapping[Hashable, Encoding]) -> Polynomial | None:
    """Return `terms` on one qubit for each of `encodings`, in order; None unless all are bits or all are spins."""
    if set(encodings.values()) not in ({_BIT}, {_SPIN}):
        return None
    basis = Basis.T if _BIT in encodings.values() else Basis.Z
    qubits = {variable: qubit for qubit, variable in enumerate(encodings)}
    rows = np.zeros((len(terms), count_words(len(qubits))), np.uint64)
    for row, (variables, _) in zip(rows, terms, strict=True):
        for qubit in map(qubits.__getitem__, variables):
            row[qubit // 64] |= 1 << qubit % 64
    sign = -1 if basis is Basis.Z else 1  # dimod's spin is −Z.
    biases = np.array([bias * sign ** len(variables) for variables, bias in terms], np.float64)
    total = TermAccumulator(len(qubits), basis)
    total.add(*merge(rows, Exact.from_decimals(biases)))
    return total.to_polynomial()


def _select_encoding(model: Any, variable: Hashable) -> Encoding:
    vartype = model.vartype if hasattr(model.vartype, "name") else model.vartype(variable)
    if vartype.name in ("BINARY", "SPIN"):
        return _BIT if vartype.name == "BINARY" else _SPIN
    low, high = math.ceil(model.lower_bound(variable)), math.floor(model.upper_bound(variable))
    bit_count = (high - low).bit_length()
    if vartype.name != "INTEGER" or high - low + 1 != 2**bit_count or not 1 <= bit_count <= MAX_BITS:
        message = f"the {vartype.name.lower()} variable '{variable}' has the bounds {low:.6g} and {high:.6g}"
        raise CompileError(message, f"use integers whose range holds 2, 4, 8, … values, up to 2^{MAX_BITS}")
    return Encoding(bit_count, Fraction(low), Fraction(high))
