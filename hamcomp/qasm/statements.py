"""Parse single statements of the subset of OpenQASM 2 and 3 that hamcomp writes.

The parser is strict: text that it accepts has the same meaning under the specification, and it raises CompileError
for anything else, valid or not.
"""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from hamcomp.passes.codegen.qasm import BRAKET_GATE_NAMES
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.gate_table import KIND_BY_NAME, MAX_OPERANDS, Kind
from hamcomp.passes.limits import MAX_QUBITS
from hamcomp.passes.verification.listing import MEASURE, Listing
from hamcomp.qasm.metadata import FileMetadata

MAX_REGISTER_BITS = 2 * MAX_QUBITS
WHITESPACE = " \t\r\n"


def _compile(pattern: str) -> re.Pattern[str]:
    """In `pattern`, `~` is optional white space and a space is required white space."""
    return re.compile(pattern.replace(" ", r"[ \t\r\n]++").replace("~", r"[ \t\r\n]*+"), re.ASCII)


_NAME = r"[a-z]\w*+"
_INDEX = r"\[~(0|[1-9]\d{0,17})~\]"
_NUMBER = r"(?:(?:0|[1-9]\d*+)(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?"
_VERSION = _compile(r"OPENQASM (?:(2)\.0|(3)(?:\.[01])?)")
_INCLUDES = {2: _compile(r'include~"qelib1\.inc"'), 3: _compile(r'include~"stdgates\.inc"')}
_REGISTER_2 = _compile(rf"(?P<type>qreg|creg) (?P<name>{_NAME})~{_INDEX}")
_REGISTER_3 = _compile(rf"(?P<type>qubit|bit)~{_INDEX}~(?P<name>{_NAME})")
_DEFINITION = _compile(rf"gate ({_NAME})~(?:\(~({_NAME})~\))?([^(){{]*)\{{")
_MEASURE_2, _MEASURE_3 = _compile(r"measure ([^>]*)->([^>]*)"), _compile(r"([^=]*)=~measure ([^=]*)")
_APPLICATION = _compile(rf"({_NAME})~(?:\(([^()]++)\))?([^()]++)")
_OPERAND = _compile(r"~([a-z_]\w*+)~(?:" + _INDEX + ")?~")
_PLAIN_ANGLE = _compile(rf"-?{_NUMBER}")
_FACTOR = _compile(rf"~(-?)~(?:({_NUMBER})|({_NAME}))~")
_RESERVED_NAMES = _compile(
    "OPENQASM|include|[qc]reg|qubit|bit|gate|opaque|measure|reset|barrier|if|else|for|while|in|break|continue|end|"
    "return|switch|case|default|def|defcal|cal|defcalgrammar|extern|box|let|const|input|output|readonly|mutable|"
    "pragma|bool|u?int|float|angle|complex|array|void|duration|durationof|stretch|delay|gphase|inv|pow|(neg)?ctrl|"
    "true|false|im|pi|tau|euler|(a|arc)?(sin|cos|tan)|exp|ln|log|sqrt|cnot|id|c?(u[0-3]?|p|phase|r?[xyz]|h|swap|sx)|"
    "[st](dg)?|sxdg|ccx|ccnot|[st]i"
)


@dataclass(eq=False)
class Definition:
    parameter: str | None
    arguments: dict[str, int]
    parts: list[Listing] = field(default_factory=list)
    scaled: list[np.ndarray] = field(default_factory=list)  # for each part, the angles that the parameter multiplies


@dataclass(frozen=True)
class Call:
    definition: Definition
    angle: float
    qubits: list[int]


@dataclass(frozen=True)
class Scope:
    """The following gates belong to `definition`, or with None to the circuit."""

    definition: Definition | None


type Operand = int | range
type GateRow = tuple[int, int, int, int, float, bool]  # kind, three operands, angle, and whether the angle is scaled
type Statement = GateRow | list[GateRow] | Call | Scope | None


class StatementParser:
    """Parses statements in order, and records the declarations so far."""

    def __init__(self) -> None:
        self.version = 0
        self.metadata = FileMetadata()
        self.open_definition: Definition | None = None
        self._kinds: dict[str, Kind] = {}
        self._is_second_statement = False
        self._definitions: dict[str, Definition] = {}
        self._operand_cache: dict[str, list[Operand]] = {}

    def parse(self, text: str) -> Statement:
        """Parse `text`, which has no comment, no `;` and no surrounding white space."""
        match = _APPLICATION.fullmatch(text)
        if match and match[1] in self._kinds:
            self._is_second_statement = False
            return self._parse_gate(self._kinds[match[1]], match[2], match[3])
        if not self.version:
            self._parse_version(text)
            return None
        is_second_statement, self._is_second_statement = self._is_second_statement, False
        if is_second_statement and _INCLUDES[self.version].fullmatch(text):
            self._kinds = KIND_BY_NAME
            return None
        if match and match[1] == "barrier" and not match[2] and not self.open_definition:
            self._parse_operands(match[3])
            return None
        if self.open_definition:
            _require(text == "}")
            return self._enter_scope(None)
        if match and match[1] in self._definitions:
            return self._parse_call(self._definitions[match[1]], match[2], match[3])
        if match := _MEASURE_2.fullmatch(text):
            return self._parse_measurement(match[1], match[2])
        if self.version == 3 and (match := _MEASURE_3.fullmatch(text)):
            return self._parse_measurement(match[2], match[1])
        if match := _REGISTER_2.fullmatch(text):
            self._declare(match["type"], match["name"], int(match[3]))
        elif self.version == 3 and (match := _REGISTER_3.fullmatch(text)):
            self._declare(match["type"], match["name"], int(match[2]))
        else:
            return self._parse_definition(*_require(_DEFINITION.fullmatch(text)).groups())
        return None

    def _parse_version(self, text: str) -> None:
        match = _require(_VERSION.fullmatch(text))
        self.version, self._is_second_statement = int(match[1] or match[2]), True
        if self.version == 3:  # The dialects of Braket and PennyLane have these gates built in.
            self._kinds = KIND_BY_NAME | {alias: KIND_BY_NAME[name] for name, alias in BRAKET_GATE_NAMES.items()}

    def _parse_gate(self, kind: Kind, angle: str | None, operand_text: str) -> GateRow | list[GateRow]:
        operands = self._operand_cache.get(operand_text) or self._parse_operands(operand_text)
        _require(len(operands) == kind.qubit_count and (angle is not None) == kind.parameter_count)
        value, is_scaled = (0.0, False) if angle is None else self._parse_angle(angle)
        if len(operands) == 1 and isinstance(operands[0], int):  # most statements
            return kind, -1, -1, operands[0], value, is_scaled
        rows = _broadcast(operands)
        _require(all(len(set(row)) == len(row) for row in rows))
        return _pad_rows(kind, rows, value, is_scaled)

    def _parse_measurement(self, qubits: str, bits: str) -> GateRow | list[GateRow]:
        operands = [
            self._parse_operand(bits, self.metadata.classical),
            self._parse_operand(qubits, self.metadata.quantum),
        ]
        _require(type(operands[0]) is type(operands[1]))
        return _pad_rows(MEASURE, _broadcast(operands), 0.0, False)

    def _parse_call(self, definition: Definition, angle: str | None, operand_text: str) -> Call:
        operands = self._operand_cache.get(operand_text) or self._parse_operands(operand_text)
        qubits = [operand for operand in operands if isinstance(operand, int)]
        _require(len(set(qubits)) == len(operands) == len(definition.arguments))
        _require((angle is None) == (definition.parameter is None))
        return Call(definition, 0.0 if angle is None else self._parse_angle(angle)[0], qubits)

    def _declare(self, keyword: str, name: str, size: int) -> None:
        self._require_new_name(name)
        is_quantum = keyword.startswith("q")
        if size + (self.metadata.qubits if is_quantum else self.metadata.bits) > MAX_REGISTER_BITS:
            raise TooLarge(f"the registers hold over {MAX_REGISTER_BITS:,} qubits or bits, the limit", "declare fewer")
        (self.metadata.declare_qubits if is_quantum else self.metadata.declare_bits)(name, _require(size))

    def _parse_definition(self, name: str, parameter: str | None, argument_text: str) -> Scope:
        self._require_new_name(name)
        arguments = [argument.strip(WHITESPACE) for argument in argument_text.split(",")]
        local_names = [*arguments, *filter(None, [parameter])]
        _require(len(set(local_names)) == len(local_names))
        for local_name in local_names:
            _require(re.fullmatch(rf"_?{_NAME}" if self.version == 3 else _NAME, local_name, re.ASCII))
            _require(not _RESERVED_NAMES.fullmatch(local_name))
        self._definitions[name] = Definition(parameter, {argument: index for index, argument in enumerate(arguments)})
        return self._enter_scope(self._definitions[name])

    def _enter_scope(self, definition: Definition | None) -> Scope:
        self.open_definition = definition
        self._operand_cache.clear()
        return Scope(definition)

    def _require_new_name(self, name: str) -> None:
        scopes = self._definitions, self.metadata.quantum, self.metadata.classical, KIND_BY_NAME
        _require(not _RESERVED_NAMES.fullmatch(name) and not any(name in scope for scope in scopes))

    def _parse_operands(self, text: str) -> list[Operand]:
        if len(self._operand_cache) > MAX_REGISTER_BITS:
            self._operand_cache.clear()
        self._operand_cache[text] = [self._parse_operand(part, self.metadata.quantum) for part in text.split(",")]
        return self._operand_cache[text]

    def _parse_operand(self, text: str, registers: dict[str, range]) -> Operand:
        name, index = _require(_OPERAND.fullmatch(text)).groups()
        if self.open_definition:
            _require(index is None and name in self.open_definition.arguments)
            return self.open_definition.arguments[name]
        _require(name in registers and int(index or 0) < len(registers[name]))
        return registers[name] if index is None else registers[name][int(index)]

    def _parse_angle(self, text: str) -> tuple[float, bool]:
        """Return a product or quotient of numbers and `pi`, and whether the definition's parameter multiplies it."""
        if _PLAIN_ANGLE.fullmatch(text) and math.isfinite(value := float(text)):
            return value, False
        value, is_scaled, is_integer = 1.0, False, True
        parts = ["*", *re.split("([*/])", text)]
        for operator, factor_text in zip(parts[::2], parts[1::2], strict=True):
            sign, number, name = _require(_FACTOR.fullmatch(factor_text)).groups()
            if name and name != "pi":
                definition = _require(self.open_definition)
                _require(name == definition.parameter and operator == "*" and not is_scaled)
                is_scaled = True
            self.metadata.has_pi |= name == "pi"
            factor = (float(number) if number else math.pi if name == "pi" else 1.0) * (-1 if sign else 1)
            is_integer = is_integer and bool(number) and number.isdecimal()
            # OpenQASM 3 divides integers as integers.
            _require(operator == "*" or (factor and not (is_integer and self.version == 3)))
            value = value * factor if operator == "*" else value / factor
        _require(math.isfinite(value))
        return value, is_scaled


def _require[T](condition: T | None) -> T:
    if not condition:
        raise CompileError("this statement is not in the subset that hamcomp writes")
    return condition


def _broadcast(operands: list[Operand]) -> list[list[int]]:
    """Return the operands of each gate that a statement applies. Registers must have equal sizes."""
    sizes = {len(operand) for operand in operands if isinstance(operand, range)}
    _require(len(sizes) <= 1)
    return [[each if isinstance(each, int) else each[k] for each in operands] for k in range(max(sizes, default=1))]


def _pad_rows(kind: int, rows: list[list[int]], angle: float, is_scaled: bool) -> GateRow | list[GateRow]:
    gates: list = [(kind, *[-1] * (MAX_OPERANDS - len(row)), *row, angle, is_scaled) for row in rows]
    return gates[0] if len(gates) == 1 else gates
