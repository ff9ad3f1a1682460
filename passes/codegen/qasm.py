"""Emit: write a circuit as OpenQASM, in the subset that every reader gets right.

Input:     Circuit.
Output:    text in chunks of bounded size. Angles keep every digit.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..errors import CompileError
from ..ir.circuit import Circuit, Gates
from ..ir.gate_table import HAS_ANGLE, Kind
from ..progress import track

_CHUNK_GATES = 2**16
_MAX_CACHED_GATES = 2**22
# Qiskit's strict reader refuses 1e-05, and pytket misreads 1.e-05.
_BARE_EXPONENT = re.compile(r"^(-?\d)e", re.MULTILINE)


@dataclass(frozen=True)
class Syntax:
    """The format strings of one version and dialect."""

    header: str
    quantum: str
    classical: str
    measure: str
    gate_names: Mapping[str, str] = field(default_factory=dict)  # those that differ from the gate table's
    supports_definitions: bool = True
    max_register_bits: int | None = None  # of a classical register


BRAKET_GATE_NAMES = {"cx": "cnot", "ccx": "ccnot", "sdg": "si", "tdg": "ti"}
_QASM3 = "qubit[{size}] {name};\n", "bit[{size}] {name};\n", "{bits} = measure {qubits};\n"
SYNTAXES = {
    (2, "standard"): Syntax(
        'OPENQASM 2.0;\ninclude "qelib1.inc";\n',
        "qreg {name}[{size}];\n",
        "creg {name}[{size}];\n",
        "measure {qubits} -> {bits};\n",
        max_register_bits=32,  # pytket's default limit
    ),
    (3, "standard"): Syntax('OPENQASM 3.0;\ninclude "stdgates.inc";\n', *_QASM3),
    (3, "braket"): Syntax("OPENQASM 3.0;\n", *_QASM3, BRAKET_GATE_NAMES),
    (3, "pennylane"): Syntax("OPENQASM 3.0;\n", *_QASM3, supports_definitions=False),
}


def select_syntax(version: int | None, dialect: str, compact: bool) -> Syntax:
    """Return the syntax of `dialect` at `version`, or at its lowest version if that is None.

    Raises CompileError if there is none, or if `compact` is set and the dialect has no gate definitions.
    """
    versions = [number for number, name in SYNTAXES if name == dialect]
    if not versions:
        raise CompileError(f"unknown dialect '{dialect}'", "use standard, braket or pennylane")
    if version is not None and version not in versions:
        raise CompileError(
            f"the {dialect} dialect has no OpenQASM {version}",
            f"use version {' or '.join(map(str, versions))}",
        )
    syntax = SYNTAXES[version or versions[0], dialect]
    if compact and not syntax.supports_definitions:
        raise CompileError(f"the {dialect} reader does not support gate definitions", "omit --compact")
    return syntax


def emit_qasm(
    circuit: Circuit, syntax: Syntax, comments: Iterable[str] = (), *, compact: bool = False
) -> Iterator[str]:
    """Yield the text of `circuit` in `syntax`. Each of `comments` must be a single line.

    With `compact`, the state preparation and each parameterised block become gate definitions, unless they have
    only single-qubit gates.
    """
    yield syntax.header
    yield "".join(f"// {comment}\n" for comment in comments)
    layout = circuit.layout
    quantum_registers = {"q": layout.size} if layout else {"w": circuit.qubits, "a": circuit.ancillas}
    wires = _list_elements(quantum_registers)
    repeats = Counter(gates for gates, _ in circuit.blocks)
    candidates = [gates for index, gates in enumerate(repeats) if compact and (index == 0 or gates.scaled.any())]
    defined = [gates for gates in candidates if (gates.controls >= 0).any()]
    names = {gates: f"cost{index + 1 if index else ''}" for index, gates in enumerate(defined)}
    calls = {}
    for gates, name in names.items():
        used = np.unique(gates.operands[gates.operands >= 0]).tolist() if layout else range(gates.wires)
        calls[gates] = ",".join(wires[wire] for wire in used)
        arguments = [f"q{k}" for k in range(gates.wires)]
        yield f"gate {name}(g) {','.join(arguments[wire] for wire in used)} {{\n"
        yield from _BlockWriter(gates, _Tokens(arguments, syntax), cache=False).iter_text(None)
        yield "}\n"
    yield "".join(syntax.quantum.format(name=name, size=size) for name, size in quantum_registers.items() if size)
    registers = _split_classical_bits(circuit.qubits, syntax.max_register_bits)
    yield "".join(syntax.classical.format(name=name, size=size) for name, size in registers.items())
    tokens = _Tokens(wires, syntax)
    writers = {
        gates: _BlockWriter(gates, tokens, cache=count > 1) for gates, count in repeats.items() if gates not in names
    }
    for gates, parameter in track(circuit.blocks, "Writing the circuit"):
        if gates in names:
            yield f"{names[gates]}({_format_floats(np.array([parameter]))[0]}) {calls[gates]};\n"
        else:
            yield from writers[gates].iter_text(parameter)
    if len(registers) == 1 and not layout:
        yield syntax.measure.format(qubits="w", bits="c")
    else:
        measured = zip(layout.final if layout else range(circuit.qubits), _list_elements(registers), strict=True)
        yield "".join(syntax.measure.format(qubits=wires[wire], bits=bit) for wire, bit in measured)


def _list_elements(registers: Mapping[str, int]) -> list[str]:
    return [f"{name}[{index}]" for name, size in registers.items() for index in range(size)]


def _split_classical_bits(bit_count: int, max_size: int | None) -> dict[str, int]:
    """Return the name and size of each classical register, from the one that holds bit 0.

    Names are zero-padded, so that readers that sort registers by name keep the declared order.
    """
    if max_size is None or bit_count <= max_size:
        return {"c": bit_count}
    sizes = [min(max_size, bit_count - start) for start in range(0, bit_count, max_size)]
    return {f"c{index:0{len(str(len(sizes) - 1))}}": size for index, size in enumerate(sizes)}


class _Tokens:
    """The text of each gate name and operand, indexed by kind and by wire."""

    def __init__(self, wires: Sequence[str], syntax: Syntax) -> None:
        names = [syntax.gate_names.get(kind.qasm_name, kind.qasm_name) + "(%s)" * kind.parameter_count for kind in Kind]
        self._prefixes = np.array([f"{name} " for name in names], object)
        self._controls = np.array([*(f"{wire}," for wire in wires), ""], object)  # index −1 is an absent operand
        self._targets = np.array([f"{wire};\n" for wire in wires], object)

    def format_template(self, gates: Gates) -> str:
        """Return the text of `gates`, with %s for each angle."""
        controls = [self._controls[column] for column in gates.operands.T[:-1] if column.max() >= 0]
        tokens = np.column_stack([self._prefixes[gates.kinds], *controls, self._targets[gates.targets]])
        return "".join(tokens.ravel().tolist())


class _BlockWriter:
    """Formats one block. Only its angles differ between steps, so the rest is formatted once, as templates."""

    def __init__(self, gates: Gates, tokens: _Tokens, *, cache: bool) -> None:
        self._gates = gates
        self._tokens = tokens
        self._templates = list(self._iter_templates()) if cache and len(gates) <= _MAX_CACHED_GATES else None

    def iter_text(self, parameter: float | None) -> Iterator[str]:
        """Yield the block's text at `parameter`. If that is None, scaled angles are written as multiples of g."""
        for template, angles, scaled, angle_indices in self._templates or self._iter_templates():
            if parameter is None:
                texts = [text + "*g" * flag for text, flag in zip(_format_floats(angles), scaled.tolist(), strict=True)]
            else:
                texts = _format_floats(np.where(scaled, angles * parameter, angles))
            yield template % tuple(np.array(texts, object)[angle_indices])

    def _iter_templates(self) -> Iterator[tuple[str, NDArray[np.float64], NDArray[np.bool_], NDArray[np.intp]]]:
        """Yield each chunk's template, its unique angles, their `scaled` flags, and each rotation's index in them."""
        for start in range(0, len(self._gates), _CHUNK_GATES):
            chunk = self._gates[start : start + _CHUNK_GATES]
            angles, indices = np.unique((chunk.angles + 1j * chunk.scaled)[HAS_ANGLE[chunk.kinds]], return_inverse=True)
            yield self._tokens.format_template(chunk), angles.real, angles.imag != 0, indices


def _format_floats(values: NDArray[np.float64]) -> list[str]:
    return _BARE_EXPONENT.sub(r"\1.0e", "\n".join(map(repr, (values + 0.0).tolist()))).split()
