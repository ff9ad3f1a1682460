"""Read hamcomp's subset of OpenQASM as arrays of gates, one chunk of text at a time.

A circuit repeats its statements many times. Each distinct one is parsed once, into a row of a table, so that each
repeat costs one dictionary lookup.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import length_hint

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.limits import MAX_GATES
from hamcomp.passes.verification.listing import Listing
from hamcomp.qasm.statements import MAX_REGISTER_BITS, WHITESPACE, Call, Definition, Scope, Statement, StatementParser
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span

MAX_STATEMENT_LENGTH = 2**22

# A comment with text after a lone CR, or with no end, is left in the statement, which the parser then rejects.
_COMMENT = re.compile(r"//[^\r\n]*+(?=\r*+\n)|/\*.*?\*/|(//[^\n]*|/\*.*)", re.DOTALL)
_MAX_TABLE_ROWS = 2**18
_COMPOUND = -1  # the kind of a row that is not one gate; its next column indexes `compound_statements`
_KIND, _OPERANDS, _ANGLE, _IS_SCALED, _LEADING_NEWLINES, _NEWLINES = 0, slice(1, 4), 4, 5, 6, 7
_COLUMN_COUNT = 8


class OutsideSubset(InputError):
    """The text, valid or not, needs a general reader."""


class _StatementTable(dict[str, int]):
    """Maps the text of a statement to its index in `rows`."""

    def __init__(self, parser: StatementParser) -> None:
        self.parser = parser
        self.rows = array("d")
        self.compound_statements: list[Statement] = []

    def __missing__(self, text: str) -> int:
        stripped, index = text.strip(WHITESPACE), len(self.rows) // _COLUMN_COUNT
        statement = self.parser.parse(stripped)
        newlines = text.count("\n", 0, text.find(stripped)), text.count("\n")
        if type(statement) is tuple:
            self.rows.extend(statement + newlines)
            self[text] = index
        else:
            self.rows.extend((_COMPOUND, len(self.compound_statements), 0, 0, 0, 0, *newlines))
            self.compound_statements.append(statement)
            if isinstance(statement, Scope):
                self.clear()
        return index


class Reader:
    """Iterating yields the text `chunks` as Listings, with calls expanded, and fills in `metadata`.

    Errors carry the file `name`. Raises OutsideSubset, or InputTooLarge past `max_gates`.
    """

    def __init__(self, chunks: Iterable[str], name: str, max_gates: int = MAX_GATES + 2 * MAX_REGISTER_BITS) -> None:
        self._parser = StatementParser()
        self.metadata = self._parser.metadata
        self._name = name
        self._chunks = chunks
        self._max_gates = max_gates
        self._gate_count = 0
        self._line = 1
        self._has_block_comment = False
        self._definition: Definition | None = None

    def __iter__(self) -> Iterator[Listing]:
        table = _StatementTable(self._parser)
        for texts in self._split_statements():
            if len(table.rows) > _MAX_TABLE_ROWS * _COLUMN_COUNT:
                table = _StatementTable(self._parser)
            table.compound_statements.clear()
            unread = iter(texts)
            try:
                indices = np.fromiter(map(table.__getitem__, unread), np.intp, len(texts))
            except CompileError as error:
                index = len(texts) - length_hint(unread) - 1
                self._line += sum(text.count("\n") for text in texts[:index])
                raise self._locate_error(error, texts[index]) from None
            rows = np.frombuffer(table.rows).reshape(-1, _COLUMN_COUNT).take(indices, axis=0)
            last_lines = self._line + np.cumsum(rows[:, _NEWLINES])
            lines, self._line = last_lines - rows[:, _NEWLINES] + rows[:, _LEADING_NEWLINES], int(last_lines[-1])
            start = 0
            for stop in [*np.flatnonzero(rows[:, _KIND] == _COMPOUND).tolist(), len(rows)]:
                if start < stop:
                    yield from self._add_rows(rows[start:stop], lines[start:stop])
                if stop < len(rows):
                    yield from self._expand(table.compound_statements[int(rows[stop, 1])], int(lines[stop]))
                start = stop + 1

    def _split_statements(self) -> Iterator[list[str]]:
        """Yield complete statements without comments, each with the white space before it."""
        rest = ""
        for chunk in self._chunks:
            # A comment may continue in the next chunk, so an unfinished one is kept for later.
            text, rest = rest + chunk, ""
            if "/" in text:
                text, rest = self._strip_comments(text)
            *texts, unfinished = text.replace("{", "{;").replace("}", "};").split(";")
            if texts:
                yield texts
            rest = unfinished + rest
            if len(rest) > MAX_STATEMENT_LENGTH:
                raise self._locate_error(CompileError("this statement is too long for the fast reader"), rest)
        rest = "".join(self._strip_comments(rest + "\n"))
        parser = self._parser
        if rest.strip(WHITESPACE) or parser.open_definition or parser.version < 2 + self._has_block_comment:
            raise self._locate_error(CompileError("the text is incomplete, or has an invalid comment"), rest)

    def _strip_comments(self, text: str) -> tuple[str, str]:
        """Split `text` before its first unfinished comment, and remove the others, keeping line numbers."""
        parts, position = [], 0
        for comment in _COMMENT.finditer(text):
            parts.append(text[position : comment.start()])
            if comment[1]:
                return "".join(parts), text[comment.start() :]
            self._has_block_comment |= comment[0].startswith("/*")
            parts.append(" " + "\n" * comment[0].count("\n"))
            position = comment.end()
        return "".join([*parts, text[position:]]), ""

    def _expand(self, statement: Statement, line: int) -> Iterator[Listing]:
        if isinstance(statement, Scope):
            if ended := self._definition:
                ended.parts, ended.scaled = [Listing.join(ended.parts)], [np.concatenate([[], *ended.scaled]) > 0]
            self._definition = statement.definition
        elif isinstance(statement, Call):
            (body,), (scaled,) = statement.definition.parts, statement.definition.scaled
            with np.errstate(over="ignore"):
                angles = np.where(scaled, body.angles * statement.angle, body.angles)
            if not np.isfinite(angles).all():
                raise InputError("this call makes an angle infinite", "give a smaller angle", Span(self._name, line))
            listing = replace(body.relabel(statement.qubits), angles=angles, calls=np.full_like(body.calls, line))
            yield from self._add_listing(listing, scaled)
        elif statement:
            yield from self._add_rows(np.array(statement, np.float64), line)

    def _add_rows(self, rows: NDArray[np.float64], lines: NDArray[np.float64] | int) -> Iterator[Listing]:
        listing = Listing.build(rows[:, _KIND], rows[:, _OPERANDS], rows[:, _ANGLE], lines)
        return self._add_listing(listing, rows[:, _IS_SCALED] > 0)

    def _add_listing(self, listing: Listing, scaled: NDArray[np.bool_]) -> Iterator[Listing]:
        if self._definition is not None:
            self._definition.parts.append(listing)
            self._definition.scaled.append(scaled)
        elif len(listing):
            self._gate_count += len(listing)
            if self._gate_count > self._max_gates:
                raise make_gate_limit_error(self._name, self._max_gates)
            yield listing

    def _locate_error(self, error: CompileError, text: str) -> InputError:
        statement = text.strip(WHITESPACE)
        line = self._line + text.count("\n", 0, text.find(statement))
        source = statement.split("\n")[0][:200]
        error_type = InputTooLarge if isinstance(error, TooLarge) else OutsideSubset
        return error_type(error.message, error.fix, Span(self._name, line, 0, len(source), source))


def make_gate_limit_error(file: str, max_gates: int) -> InputTooLarge:
    message = f"the circuit has over {max_gates:,} gates, the limit for this operation"
    return InputTooLarge(message, "use fewer steps or a smaller network", Span(file))
