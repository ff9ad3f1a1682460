"""The Hamiltonian for other tools: Pauli terms, a polynomial, or a quadratic model for annealers."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from hamcomp.boltzmann.machine import BoltzmannMachine, is_machine_file, load_machine
from hamcomp.interop.dimod import import_annealer_library
from hamcomp.interop.export.formats import Export, ExportSource, PauliExport, PolynomialExport, QuadraticExport
from hamcomp.interop.export.quadratic import QuadraticModel, quadratize
from hamcomp.interop.loading import load
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.expansion.expanded_loss import ExpandedLoss
from hamcomp.passes.expansion.reduce import SMALLER_NETWORK_HINT
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.spec.document import build_entry
from hamcomp.spec.problem import Source

__all__ = ["Export", "export"]

FORMATS = ("pauli", "polynomial", "bqm")
MAX_TERMS = 2**21
MAX_LABEL_CHARACTERS = 2**28
MAX_AUXILIARIES = 20_000


def export(
    source: Source | BoltzmannMachine, to: str, *, vartype: str | None = None, gates: str | None = None
) -> Export:
    """Convert the loss of `source`, or a Boltzmann machine's energy, `to` "pauli", "polynomial" or "bqm".

    The result's `model` is a SparsePauliOp, a BinaryPolynomial or a BinaryQuadraticModel, and `save` writes JSON.
    `vartype` is "binary" (the default) or "spin" for dimod's models. `gates` is "auto", "and" or "xor" for "bqm".
    """
    to = build_entry(to, "the format").read_choice(FORMATS)
    if vartype is not None and to == "pauli":
        raise CompileError("Pauli terms have no vartype", "omit it, or export to 'polynomial' or 'bqm'")
    if gates is not None and to != "bqm":
        raise CompileError("only a quadratic model has gates", "omit them, or export to 'bqm'")
    vartype = build_entry(vartype or "binary", "the vartype").read_choice(["binary", "spin"]).upper()
    gates = build_entry(gates or "auto", "the gates").read_choice(["auto", "and", "xor"])
    if to == "bqm":
        import_annealer_library("dimod")
    with _open_source(source) as opened:
        loss = opened.loss
        if to == "bqm":
            return QuadraticExport(opened, vartype, *_select_quadratic_model(loss, gates))
        if to == "polynomial":
            return PolynomialExport(opened, vartype, _check_term_count(loss.z if vartype == "SPIN" else loss.t))
        if len(_check_term_count(loss.z)) * loss.z.qubits > MAX_LABEL_CHARACTERS:
            message = f"the Pauli labels would have over {MAX_LABEL_CHARACTERS:,} characters, the limit"
            raise TooLarge(message, "export to 'polynomial', which lists only the qubits in each term")
        return PauliExport(opened)


@contextmanager
def _open_source(source: Source | BoltzmannMachine) -> Iterator[ExportSource]:
    if isinstance(source, str | os.PathLike) and is_machine_file(source):
        source = load_machine(source)
    if isinstance(source, BoltzmannMachine):
        weights = [_describe_weight(name, [qubit], 0.0, 1.0) for qubit, name in enumerate(source.units)]
        yield ExportSource(source.title, ExpandedLoss(source.ising.to_polynomial()), weights, source.files)
        return
    problem = load(source)
    problem.require_diagonal("export")
    weights = [_describe_weight(p.name, p.qubits, float(p.offset), float(p.step)) for p in problem.network.parameters]
    notes = list(problem.data.notes if problem.data else ())
    if problem.fitted:
        notes.append("this is the loss with the polynomial fits of 'degree'; 'decode' scores by the true loss")
    with problem.spec.attach_source_location():
        yield ExportSource(str(problem), problem.pipeline.expansion, weights, problem.files, tuple(notes))


def _describe_weight(name: str, qubits: Iterable[int], offset: float, step: float) -> dict[str, Any]:
    return {"name": name, "qubits": list(qubits), "offset": offset, "step": step}


def _check_term_count(polynomial: Polynomial) -> Polynomial:
    if len(polynomial) > MAX_TERMS:
        raise TooLarge(
            f"{len(polynomial):,} terms are too many to export; the limit is {MAX_TERMS:,}", SMALLER_NETWORK_HINT
        )
    return polynomial


def _select_quadratic_model(loss: ExpandedLoss, gates: str) -> tuple[str, QuadraticModel]:
    """Annealers have few qubits and low precision, so "auto" minimises auxiliaries × largest penalty."""
    models: dict[str, QuadraticModel] = {}
    last_error = TooLarge(
        f"the quadratic model needs over {MAX_AUXILIARIES:,} auxiliary bits, the limit", SMALLER_NETWORK_HINT
    )
    kinds = ["and"] if loss.polynomial.degree <= 2 else ["and", "xor"] if gates == "auto" else [gates]
    for kind in kinds:
        try:
            polynomial = _check_term_count(loss.t if kind == "and" else loss.z)
        except TooLarge as error:
            last_error = error
            continue
        if quadratic := quadratize(polynomial, MAX_AUXILIARIES):
            models[kind] = quadratic
    if not models:
        raise last_error
    return min(models.items(), key=lambda item: (len(item[1].fields) - loss.z.qubits) * item[1].penalty)
