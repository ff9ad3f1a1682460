"""Open an OpenQASM file with whichever reader covers it."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.gate_table import KIND_BY_NAME, MAX_OPERANDS
from hamcomp.passes.verification.listing import MEASURE, Listing
from hamcomp.qasm.metadata import FileMetadata
from hamcomp.qasm.reader import OutsideSubset, Reader, make_gate_limit_error
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span
from hamcomp.runtime.files import PathLike

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_HELD_GATES = 2**24
MAX_HELD_CHARACTERS = 2**29

_CHUNK_LENGTH = 2**20
_VERSION = re.compile(r"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+(?:OPENQASM\s+(\d+))?", re.DOTALL)


class UnknownGate(InputError):
    """The file is valid, but an instruction does not reduce to the gate table."""


class QasmFile:
    """The file at `path`, or the given `text` under that name. It can be read several times, even if it is a pipe."""

    def __init__(self, path: PathLike, text: str | None = None) -> None:
        self.name = str(path)
        self._text = text
        if text is None and not os.path.isfile(path):
            self._text = self.read_text()

    @property
    def size(self) -> int:
        return os.path.getsize(self.name) if self._text is None else len(self._text)

    def iter_chunks(self) -> Iterator[str]:
        if self._text is not None:
            yield from (self._text[start : start + _CHUNK_LENGTH] for start in range(0, self.size, _CHUNK_LENGTH))
            return
        # Outside a comment, a byte that is not UTF-8 makes its statement invalid, and is reported there.
        try:
            with open(self.name, encoding="utf-8-sig", errors="replace", newline="") as file:
                while chunk := file.read(_CHUNK_LENGTH):
                    yield chunk
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}", "check the path", Span(self.name)) from None

    def read_text(self) -> str:
        chunks = []
        for chunk in self.iter_chunks():
            chunks.append(chunk)
            if len(chunks) * _CHUNK_LENGTH > MAX_HELD_CHARACTERS:
                message = f"the file has over {MAX_HELD_CHARACTERS:,} characters, the limit for this operation"
                raise InputTooLarge(message, "use fewer steps, or --compact", Span(self.name))
        return "".join(chunks)

    def detect_version(self) -> int:
        """Return 2 or 3. The version statement is optional in OpenQASM 3."""
        head = next(self.iter_chunks(), "")
        match = _VERSION.match(head)
        version = int(match[1][:9]) if match and match[1] else 2 if "qelib1.inc" in head else 3
        if version not in (2, 3) or ";" not in head or "\0" in head:
            fix = "start the file with 'OPENQASM 2.0;' or 'OPENQASM 3.0;', and save it as UTF-8"
            raise InputError("this is not OpenQASM 2 or 3 text", fix, Span(self.name))
        return version

    def parse(self, max_gates: int) -> tuple[QuantumCircuit, FileMetadata]:
        """Read the file with Qiskit or openqasm3, unless it has over `max_gates` statements."""
        version, text = self.detect_version(), self.read_text()
        if version == 2:
            from hamcomp.qasm.qasm2 import parse_qasm2 as parse_text
        else:
            from hamcomp.qasm.qasm3 import MAX_STATEMENTS
            from hamcomp.qasm.qasm3 import parse_qasm3 as parse_text

            max_gates = min(max_gates, MAX_STATEMENTS)
        if text.count(";") > max_gates:
            raise make_gate_limit_error(self.name, max_gates)
        with self.attach_file():
            circuit, quantum_names, classical_names = parse_text(text, self.name)
        metadata = FileMetadata(has_pi=bool(re.search(r"\bpi\b|π", text)))
        for names, bits, declare in (
            (quantum_names, circuit.qubits, metadata.declare_qubits),
            (classical_names, circuit.clbits, metadata.declare_bits),
        ):
            start = 0
            for name in names:
                registers = circuit.find_bit(bits[start]).registers
                declare(name, size := registers[0][0].size if registers else 1)
                start += size
        return circuit, metadata

    def flatten(self, circuit: QuantumCircuit, gate_names: Collection[str], max_gates: int) -> QuantumCircuit:
        """Call `flatten_circuit`, with errors that name the file."""
        from hamcomp.qasm.flatten import flatten_circuit

        with self.attach_file():
            return flatten_circuit(circuit, gate_names, max_gates)

    def read_listing(self, max_gates: int) -> tuple[Listing, FileMetadata]:
        """Return all gates, up to `max_gates`. Those of a file outside hamcomp's subset have no line numbers."""
        reader = Reader(self.iter_chunks(), self.name, max_gates)
        try:
            return Listing.join(reader), reader.metadata
        except OutsideSubset as outside:
            try:
                circuit, metadata = self.parse(max_gates)
            except InputTooLarge as error:
                raise InputTooLarge(f"{outside.message}, and {error.message}", error.fix, outside.span) from None
        standard_names = {instruction.name for instruction in circuit.data if instruction.is_standard_gate()}
        metadata.has_expanded_gates = not standard_names <= KIND_BY_NAME.keys()
        # Every standard gate reduces to U and CX.
        circuit = self.flatten(circuit, {*KIND_BY_NAME, "u"}, max_gates)
        for name in circuit.count_ops().keys() - {*KIND_BY_NAME, "measure"}:
            fix = f"use only {', '.join(KIND_BY_NAME)} and measure"
            raise UnknownGate(f"the circuit needs '{name}', which is not one of hamcomp's gates", fix, Span(self.name))
        indices = {bit: index for bits in (circuit.qubits, circuit.clbits) for index, bit in enumerate(bits)}
        kinds, operands, angles = [], [], []
        for instruction in circuit.data:
            row = [indices[bit] for bit in (*instruction.clbits, *instruction.qubits)]
            kinds.append(KIND_BY_NAME.get(instruction.name, MEASURE))
            operands.append([-1] * (MAX_OPERANDS - len(row)) + row)
            angles.append(float(sum(instruction.params)))
        return Listing.build(kinds, operands, angles), metadata

    @contextmanager
    def attach_file(self) -> Iterator[None]:
        """Convert the errors of the enclosed code, Qiskit's included, to errors that name this file."""
        from qiskit.exceptions import QiskitError

        try:
            yield
        except InputError:
            raise
        except CompileError as error:
            error_type = InputTooLarge if isinstance(error, TooLarge) else InputError
            raise error_type(error.message, error.fix, Span(self.name)) from None
        except (QiskitError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            fix = "check its definitions, indices and angles"
            raise InputError(f"cannot build the circuit: {error}", fix, Span(self.name)) from None


def read_qasm(path: PathLike, max_gates: int = MAX_HELD_GATES) -> tuple[Listing, FileMetadata]:
    """Return the gates of the file at `path` as arrays, up to `max_gates`, and its registers."""
    return QasmFile(path).read_listing(max_gates)
