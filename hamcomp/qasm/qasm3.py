"""Read any OpenQASM 3 text with the reference parser and Qiskit's importer."""

import math
import operator
import re
from copy import deepcopy
from typing import Any

from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from openqasm3 import ast, parser
from openqasm3.visitor import QASMTransformer
from qiskit import QuantumCircuit
from qiskit_qasm3_import import ConversionError, convert

from hamcomp.passes.codegen.qasm import BRAKET_GATE_NAMES
from hamcomp.passes.ir.gate_table import KIND_BY_NAME
from hamcomp.qasm.statements import MAX_REGISTER_BITS
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span

MAX_STATEMENTS = 2**18  # about a minute of parsing

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": math.pow}
_FUNCTIONS = {name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")} | {
    f"arc{name}": getattr(math, f"a{name}") for name in ("sin", "cos", "tan")
}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
_LITERALS = ast.IntegerLiteral, ast.FloatLiteral


def parse_qasm3(text: str, file: str) -> tuple[QuantumCircuit, list[str], list[str]]:
    """Return the circuit of `text`, and the names of its quantum and classical registers. Errors name `file`."""
    try:
        program = _Preprocessor(file).visit(_parse_program(text))
        circuit = convert(program)
    except (parser.QASM3ParsingError, ConversionError) as error:
        position = re.match(r"L?(\d+)[,:]C?(\d+): ", str(error))
        line, column = (int(position[1]), int(position[2])) if position else (0, 0)
        span = Span(file, line, column, 1, "".join(text.split("\n", line)[line - 1 : line]))
        is_syntax_error = isinstance(error, parser.QASM3ParsingError)
        fix = "correct it, as OpenQASM 3" if is_syntax_error else "correct it, or use a form that Qiskit can import"
        raise InputError(str(error)[position.end() if position else 0 :], fix, span) from None
    quantum = [node.qubit.name for node in program.statements if isinstance(node, ast.QubitDeclaration)]
    classical = [node.identifier.name for node in program.statements if isinstance(node, ast.ClassicalDeclaration)]
    return circuit, quantum or [f"${index}" for index in range(circuit.num_qubits)], classical


class _RaisingListener(ErrorListener):
    def syntaxError(self, recognizer: Any, symbol: Any, line: int, column: int, message: str, error: Any) -> None:
        raise parser.QASM3ParsingError(message[:200], line, column)


def _parse_program(text: str) -> ast.Program:
    """Parse as `openqasm3.parse` does, but in ANTLR's SLL mode first, which is ten times faster.

    The LL mode decides where SLL fails, and reports the position of a syntax error.
    """
    for mode in (PredictionMode.SLL, PredictionMode.LL):
        lexer = parser.qasm3Lexer(InputStream(text))
        grammar = parser.qasm3Parser(CommonTokenStream(lexer))
        grammar._interp.predictionMode = mode
        if mode == PredictionMode.SLL:
            grammar._errHandler = BailErrorStrategy()
        for recognizer in (lexer, grammar):
            recognizer.removeErrorListeners()
        for recognizer in (lexer,) if mode == PredictionMode.SLL else (lexer, grammar):
            recognizer.addErrorListener(_RaisingListener())
        try:
            return parser.QASMNodeVisitor().visitProgram(grammar.program())
        except ParseCancellationException:
            continue
    raise AssertionError("the LL pass reports errors through its listener")


class _Preprocessor(QASMTransformer):
    """Rewrites what Qiskit's importer lacks or misreads: constants, loop indices and the order of gate parameters."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._bindings: dict[str, ast.Expression] = {name: ast.FloatLiteral(x) for name, x in _CONSTANTS.items()}
        self._definition_sizes: dict[str, int] = {}
        self._called_names: set[str] = set()
        self._gate_count = self._bit_count = 0

    def visit(self, node: ast.QASMNode, context: None = None) -> Any:
        result = super().visit(node)
        if isinstance(node, ast.QuantumGate):
            self._called_names.add(node.name.name)
            self._gate_count += self._definition_sizes.get(node.name.name, 1)
        elif isinstance(node, ast.QubitDeclaration | ast.BitType) and isinstance(node.size, ast.IntegerLiteral):
            self._bit_count += abs(node.size.value)
        elif isinstance(node, ast.Identifier) and node.name.startswith("$"):
            self._bit_count = max(self._bit_count, int(node.name[1:20]))
        if self._gate_count > 16 * MAX_STATEMENTS or self._bit_count > 2 * MAX_REGISTER_BITS:
            message = f"the program is past the limit of {16 * MAX_STATEMENTS:,} gates or {MAX_REGISTER_BITS:,} qubits"
            raise InputTooLarge(
                message, "use a smaller circuit", Span(self._file, node.span.start_line if node.span else 0)
            )
        return result

    def visit_Program(self, node: ast.Program) -> ast.Program:
        """The dialects of Braket and PennyLane use the standard gates with no `include`."""
        self.generic_visit(node)
        has_include = any(isinstance(statement, ast.Include) for statement in node.statements)
        if not has_include and self._called_names - {"U", *self._definition_sizes}:
            dialect = 'include "stdgates.inc";'
            for name, alias in BRAKET_GATE_NAMES.items():
                if alias in self._called_names and alias not in self._definition_sizes:
                    operands = ",".join("abc"[: KIND_BY_NAME[name].qubit_count])
                    dialect += f"gate {alias} {operands} {{ {name} {operands}; }}"
            node.statements[:0] = _parse_program(dialect).statements
        return node

    def visit_Identifier(self, node: ast.Identifier) -> ast.Expression:
        return self._bindings.get(node.name, node)

    def visit_IndexedIdentifier(self, node: ast.IndexedIdentifier) -> ast.IndexedIdentifier:
        # The generic visitor does not descend into nested lists.
        node.indices = [
            [*map(self.visit, each)] if isinstance(each, list) else self.visit(each) for each in node.indices
        ]
        return node

    def visit_ConstantDeclaration(self, node: ast.ConstantDeclaration) -> ast.Statement | None:
        value = self.visit(node.init_expression)
        is_float = isinstance(node.type, ast.FloatType) and getattr(node.type.size, "value", 64) == 64
        is_integer = isinstance(node.type, ast.IntType | ast.UintType) and isinstance(value, ast.IntegerLiteral)
        if not isinstance(value, _LITERALS) or not (is_float or is_integer):
            return node
        self._bindings[node.identifier.name] = ast.FloatLiteral(float(value.value)) if is_float else value
        return None

    def visit_UnaryExpression(self, node: ast.UnaryExpression) -> ast.Expression:
        self.generic_visit(node)
        operand: Any = node.expression
        return type(operand)(-operand.value) if node.op.name == "-" and type(operand) in _LITERALS else node

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> ast.Expression:
        self.generic_visit(node)
        left, right = node.lhs, node.rhs
        if node.op.name not in _OPERATORS or not (isinstance(left, _LITERALS) and isinstance(right, _LITERALS)):
            return node
        value = _OPERATORS[node.op.name](left.value, right.value)
        is_integer = isinstance(left, ast.IntegerLiteral) and isinstance(right, ast.IntegerLiteral)
        return ast.IntegerLiteral(int(value)) if is_integer else ast.FloatLiteral(value)

    def visit_FunctionCall(self, node: ast.FunctionCall) -> ast.Expression:
        self.generic_visit(node)
        match node.arguments:
            case [ast.IntegerLiteral(value=value) | ast.FloatLiteral(value=value)] if node.name.name in _FUNCTIONS:
                return ast.FloatLiteral(_FUNCTIONS[node.name.name](value))
        return node

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> ast.Statement:
        # The importer binds parameters in alphabetical order, so they are renamed to sort as declared.
        outer_bindings, outer_count = self._bindings, self._gate_count
        parameters = {each.name: ast.Identifier(f"_{k:06}_{each.name}") for k, each in enumerate(node.arguments)}
        self._bindings = outer_bindings | parameters | {qubit.name: qubit for qubit in node.qubits}
        node.arguments, node.body = list(parameters.values()), self._visit_statements(node.body)
        self._definition_sizes[node.name.name] = 1 + self._gate_count - outer_count
        self._bindings = outer_bindings
        return node

    def visit_ForInLoop(self, node: ast.ForInLoop) -> ast.Statement | list[ast.Statement]:
        """Unroll a loop over a constant range, since the importer cannot index qubits by a loop variable."""
        outer_bindings, bounds = self._bindings, self.visit(node.set_declaration)
        limits = [getattr(bounds, name, None) for name in ("start", "end")] + [
            getattr(bounds, "step", None) or ast.IntegerLiteral(1)
        ]
        is_constant = all(isinstance(limit, ast.IntegerLiteral) for limit in limits)
        if is_constant and not re.search("BreakStatement|ContinueStatement", repr(node.block)):
            start, end, step = (limit.value for limit in limits)
            result: Any = []
            for index in range(start, end + (1 if step > 0 else -1), step):
                self._gate_count += 16  # Unrolling costs about as much as parsing.
                self._bindings = outer_bindings | {node.identifier.name: ast.IntegerLiteral(index)}
                result += self._visit_statements(deepcopy(node.block) or [ast.QuantumBarrier([])])
        else:
            self._bindings = outer_bindings | {node.identifier.name: node.identifier}
            node.set_declaration, node.block, result = bounds, self._visit_statements(node.block), node
        self._bindings = outer_bindings
        return result

    def _visit_statements(self, statements: list) -> list:
        block = ast.CompoundStatement(statements)
        self.generic_visit(block)
        return block.statements
