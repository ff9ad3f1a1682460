"""Read any OpenQASM 2 text with Qiskit."""

import re

from qiskit import QuantumCircuit, qasm2

from hamcomp.qasm.statements import MAX_REGISTER_BITS
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span


def parse_qasm2(text: str, file: str) -> tuple[QuantumCircuit, list[str], list[str]]:
    """Return the circuit of `text`, and the names of its quantum and classical registers. Errors name `file`."""
    if hidden := re.search(r"//[^\r\n]*+\r[^\S\n]*+\S", text):
        raise InputError(
            "a carriage return with no line feed is inside a comment, and OpenQASM 2 readers disagree on whether it "
            "ends the comment",
            "save the file with LF or CRLF line ends",
            Span(file, text.count("\n", 0, hidden.start()) + 1),
        )
    code = re.sub(r"//[^\n]*", "", text)
    # Qiskit allocates each declared bit, and panics on integers past 64 bits.
    sizes = re.findall(r"reg\s+\w+\s*\[\s*(\d+)", code)
    if re.search(r"\[\s*\d{10}", code) or sum(map(int, sizes)) > 2 * MAX_REGISTER_BITS:
        message = f"a register size or index is too large; the limit is {MAX_REGISTER_BITS:,}"
        raise InputTooLarge(message, "declare fewer qubits and bits", Span(file))
    # Qiskit writes gates such as p and rzz with no definition. A file's own definition takes precedence.
    declared = set(re.findall(r"(?:gate|reg)\s+(\w+)", code))
    builtins = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.builtin and gate.name not in declared]
    if re.search(r"opaque\s+delay\b", code):
        builtins += [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name == "delay"]
    try:
        # With an empty search path, only qelib1.inc can be included.
        circuit = qasm2.loads(
            code, include_path=(), custom_instructions=builtins, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except qasm2.QASM2ParseError as error:
        position = re.match(r"<input>:(\d+),(\d+): ", error.message)
        line, column = (int(position[1]), int(position[2])) if position else (0, 0)
        span = Span(file, line, column, 1, "".join(text.split("\n", line)[line - 1 : line]))
        fix = "only qelib1.inc can be included" if "include" in span.source else "correct it, as OpenQASM 2"
        raise InputError(error.message[position.end() if position else 0 :], fix, span) from None
    quantum, classical = (
        [each.name for each in registers if each.size] for registers in (circuit.qregs, circuit.cregs)
    )
    return circuit, quantum, classical
