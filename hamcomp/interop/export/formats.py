"""Each export as an object of its library, as a JSON file, and as a report."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hamcomp.interop.dimod import import_annealer_library
from hamcomp.interop.export.quadratic import QuadraticModel
from hamcomp.interop.export.substitution import build_factor_table
from hamcomp.interop.qiskit import to_sparse_pauli_op
from hamcomp.passes.algebra import masks
from hamcomp.passes.expansion.expanded_loss import ExpandedLoss
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.progress import track
from hamcomp.passes.trotter.flip_scale import compute_flip_scale
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike, write_text
from hamcomp.runtime.text import format_count

VERSION = 1
_CHUNK_TERMS = 2**14
_PENALTY_WARNING_RATIO = 30  # times the loss's typical change in one flip


@dataclass(frozen=True, eq=False)
class ExportSource:
    """The loss to export. Each of `weights` is offset + step·k, for the integer k on its qubits."""

    title: str
    loss: ExpandedLoss
    weights: list[dict[str, Any]]
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Export(Displayable, ABC):
    source: ExportSource
    format: ClassVar[str]

    @property
    def qubits(self) -> int:
        return self.source.loss.z.qubits

    @property
    def notes(self) -> list[str]:
        return list(self.source.notes)

    @cached_property
    def model(self) -> Any:
        """The SparsePauliOp, BinaryPolynomial or BinaryQuadraticModel."""
        return self._build_model()

    def save(self, path: PathLike) -> None:
        write_text(path, self._iter_json(), self.source.files)

    def to_json(self) -> dict[str, Any]:
        return {"format": self.format, "qubits": self.qubits, **self._collect_counts(), "notes": self.notes}

    def __str__(self) -> str:
        return "\n".join([self.source.title, self._format_summary(), *(f"note: {note}" for note in self.notes)])

    def _build_header(self) -> dict[str, Any]:
        kind = f"hamcomp-{self.format}"
        return {"format": kind, "version": VERSION, "qubits": self.qubits, "weights": self.source.weights}

    @abstractmethod
    def _build_model(self) -> Any: ...

    @abstractmethod
    def _iter_json(self) -> Iterator[str]: ...

    @abstractmethod
    def _collect_counts(self) -> dict[str, Any]: ...

    @abstractmethod
    def _format_summary(self) -> str: ...


@dataclass(frozen=True, eq=False, repr=False)
class PauliExport(Export):
    format = "pauli"

    def _build_model(self) -> Any:
        return to_sparse_pauli_op(self.source.loss.z)

    def _iter_json(self) -> Iterator[str]:
        return _serialize_terms(self._build_header(), self._iter_terms())

    def _iter_terms(self) -> Iterator[list[Any]]:
        yield [("I" * self.qubits, float(self.source.loss.z.constant))]
        for part in _iter_term_chunks(self.source.loss.z):
            # Qiskit writes qubit 0 last.
            letters = np.frombuffer(b"IZ", np.uint8)[masks.unpack(part.masks, self.qubits)[:, ::-1]]
            labels = (row.tobytes().decode() for row in letters)
            yield list(zip(labels, part.coefficients.to_floats().tolist(), strict=True))

    def _collect_counts(self) -> dict[str, Any]:
        return {"terms": len(self.source.loss.z), "degree": self.source.loss.z.degree}

    def _format_summary(self) -> str:
        terms = self.source.loss.z
        return f"Pauli operator: {format_count(len(terms), 'Z term')} and a constant, degree {terms.degree}"


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialExport(Export):
    vartype: str
    polynomial: Polynomial
    format = "polynomial"

    def _build_model(self) -> Any:
        dimod = import_annealer_library("dimod")
        return dimod.BinaryPolynomial(
            (term for part in self._iter_terms() for term in part), dimod.Vartype[self.vartype]
        )

    def _iter_json(self) -> Iterator[str]:
        return _serialize_terms(self._build_header() | {"vartype": self.vartype}, self._iter_terms())

    def _iter_terms(self) -> Iterator[list[Any]]:
        # An idle qubit gets a term of 0, or samplers would leave it out.
        idle = sorted(set(range(self.qubits)) - set(self.polynomial.support))
        yield [([], float(self.polynomial.constant)), *(([qubit], 0.0) for qubit in idle)]
        for part in _iter_term_chunks(self.polynomial):
            # dimod's spin is 2T − 1, which is −Z.
            biases = part.coefficients.to_floats() * ((-1) ** part.degrees if self.vartype == "SPIN" else 1)
            rows = zip(build_factor_table(part).tolist(), part.degrees.tolist(), biases.tolist(), strict=True)
            yield [(factors[:degree], bias) for factors, degree, bias in rows]

    def _collect_counts(self) -> dict[str, Any]:
        return {"vartype": self.vartype, "terms": len(self.polynomial), "degree": self.polynomial.degree}

    def _format_summary(self) -> str:
        terms = format_count(len(self.polynomial), "term")
        return f"{self.vartype.lower()} polynomial: {terms} and a constant, degree {self.polynomial.degree}"


@dataclass(frozen=True, eq=False, repr=False)
class QuadraticExport(Export):
    vartype: str
    gates: str
    quadratic: QuadraticModel
    format = "bqm"

    @property
    def auxiliaries(self) -> int:
        return len(self.quadratic.fields) - self.qubits

    @property
    def penalty(self) -> float:
        """The largest penalty coefficient."""
        return self.quadratic.penalty

    @property
    def notes(self) -> list[str]:
        flip_scale = compute_flip_scale(self.source.loss.z)
        if self.penalty <= _PENALTY_WARNING_RATIO * flip_scale:
            return super().notes
        warning = (
            f"the largest penalty is {self.penalty / flip_scale:,.0f} times the loss's typical change in one flip, "
            "so expect an annealer to stop far from the minimum loss; 'hamcomp compare' anneals the network itself"
        )
        return [*super().notes, warning]

    def _build_model(self) -> Any:
        quadratic = self.quadratic
        labels = [*range(self.qubits), *(f"a{index}" for index in range(self.auxiliaries))]
        # dimod inserts into sorted lists, which is quick only in this order.
        low, high = np.minimum(quadratic.first, quadratic.second), np.maximum(quadratic.first, quadratic.second)
        order = np.lexsort((low, high))
        model = import_annealer_library("dimod").BinaryQuadraticModel.from_numpy_vectors(
            quadratic.fields,
            (high[order], low[order], quadratic.couplings[order]),
            quadratic.offset,
            "BINARY",
            variable_order=labels,
        )
        return model.change_vartype(self.vartype)

    def _iter_json(self) -> Iterator[str]:
        yield json.dumps(self.model.to_serializable() | {"info": self._build_header()}, allow_nan=False) + "\n"

    def _collect_counts(self) -> dict[str, Any]:
        return {
            "vartype": self.vartype,
            "auxiliaries": self.auxiliaries,
            "couplings": self.model.num_interactions,
            "gates": self.gates if self.auxiliaries else None,
            "penalty": self.penalty,
        }

    def _format_summary(self) -> str:
        variables, couplings = self.model.num_variables, self.model.num_interactions
        size = f"{format_count(variables, 'variable')} and {format_count(couplings, 'coupling')}"
        details = f"{self.auxiliaries:,}, in {self.gates.upper()} gates; the largest penalty is {self.penalty:.6g}"
        return (
            f"{self.vartype.lower()} quadratic model: {size}\nauxiliary variables: {details if self.auxiliaries else 0}"
        )


def _iter_term_chunks(polynomial: Polynomial) -> Iterator[Polynomial]:
    """Yield the terms of `polynomial` by increasing degree, in chunks of bounded size."""
    order = np.argsort(polynomial.degrees, kind="stable")
    chunk_size = max(1, _CHUNK_TERMS // polynomial.masks.shape[1])
    for start in track(range(0, len(order), chunk_size), "Listing terms"):
        yield polynomial.select(order[start : start + chunk_size])


def _serialize_terms(header: dict[str, Any], parts: Iterable[list[Any]]) -> Iterator[str]:
    """Yield the JSON of `header` plus a list "terms" of the `parts`, with one term per line."""
    yield json.dumps(header)[:-1] + ', "terms": ['
    for index, part in enumerate(parts):
        yield ("," if index else "") + "\n" + json.dumps(part, allow_nan=False)[1:-1].replace("], [", "],\n[")
    yield "\n]}\n"
