"""Tables of cells, from a CSV file, an array or a data frame, with columns found by name."""

import csv
import re
import statistics
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.errors import suggest_name
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span
from hamcomp.runtime.files import PathLike, read_text
from hamcomp.runtime.text import format_count

MAX_TABLE_BYTES = 2**27
MAX_CELLS = 2**24
SEPARATOR_FIX = "separate the columns by commas, semicolons or tabs"

_MIN_SAMPLE_LENGTH, _MAX_SAMPLE_LENGTH = 2**12, 2**16
_SAMPLE_LINES = 12
_TITLE_ROWS = 50
_VALUE_WORDS = frozenset({"true", "false", "yes", "no", "", "?", "na", "nan"})


def normalize_name(name: str) -> str:
    """Return `name` in lower case and composed form, with runs of whitespace collapsed."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def _to_column_key(name: str) -> str:
    """Normalise `name`, and remove the "# " that NumPy's savetxt puts before a header."""
    return normalize_name(name).removeprefix("# ")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns. From a file, cells are text, and `lines` gives each row's line."""

    names: list[str]
    columns: list[Sequence[str] | NDArray[Any]]
    file: str = ""
    lines: Sequence[int] = ()
    row_numbers: Sequence[int] = ()  # counted from the header, blank rows included
    text: str = ""
    separator: str = ","
    header_line: int = 0
    is_named: bool = True  # False for a bare array, whose columns are matched by position

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def parsed_columns(self) -> dict[Any, Any]:
        return {}

    def get_row_numbers(self) -> Sequence[int]:
        """Return each row's number in its source, from 1."""
        return self.row_numbers or range(1, len(self) + 1)

    def select_rows(self, mask: NDArray[np.bool_]) -> Table:
        """Return the rows where `mask` is true, with their source locations."""
        if mask.all():
            return self
        columns: list[Any] = [
            c[mask] if isinstance(c, np.ndarray) else list(compress(c, mask.tolist())) for c in self.columns
        ]
        lines, row_numbers = (list(compress(values, mask.tolist())) for values in (self.lines, self.get_row_numbers()))
        return replace(self, columns=columns, lines=lines, row_numbers=row_numbers)

    def mask_cells(self, column: int, mask: NDArray[np.bool_], text: str) -> Table:
        """Return the table with `text` in the cells of `column` where `mask` is true."""
        cells = [text if is_masked else cell for cell, is_masked in zip(self.columns[column], mask, strict=True)]
        return replace(self, columns=[*self.columns[:column], cells, *self.columns[column + 1 :]])

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(_to_column_key(name), []).append(index)
        return indices

    def has_column(self, name: str) -> bool:
        return _to_column_key(name) in self._indices

    def find_column(self, name: str, span: Span | None = None) -> int:
        """Return the index of the column `name`, which the spec gives at `span`. An exact spelling takes priority."""
        candidates = self._indices.get(_to_column_key(name), [])
        matches = [index for index in candidates if self.names[index] == name] or candidates
        if not matches:
            origin = f"'{self.file}'" if self.file else "the data"
            fix = suggest_name(name, self.names) if span else f"add it, or rename one of: {', '.join(self.names[:12])}"
            if self.header_line and 2 * sum(map(_is_numeric, self.names)) >= len(self.names):
                fix = "if the file has no header, set 'header: false' under 'data', and number the columns from 1"
            elif len(self.names) == 1 and " " in self.names[0]:
                fix = SEPARATOR_FIX
            raise InputError(f"{origin} has no column '{name}'", fix, span or self.locate_cell(-1, 0))
        if len(matches) > 1:
            raise InputError(f"two columns are called '{name}'", "rename one", self.locate_cell(-1, matches[1]))
        return matches[0]

    def locate_cell(self, row: int, column: int) -> Span | None:
        """Return the location in the file of the cell at `row` and `column`; row −1 is the header."""
        if not self.file:
            return None
        line = self.header_line if row < 0 else self.lines[row]
        source = self.text.split("\n", line)[line - 1]
        cells = source.split(self.separator)
        start = min(sum(len(cell) + 1 for cell in cells[:column]), len(source))
        return Span(self.file, line, start, len(cells[column]) if column < len(cells) else 1, source)

    def make_cell_error(self, row: int, column: int, problem: str, fix: str) -> InputError:
        """Return an error that states the `problem` of the cell at `row` and `column`, and its `fix`."""
        message = f"row {self.get_row_numbers()[row]}, column '{self.names[column]}' {problem}"
        return InputError(message, fix, self.locate_cell(row, column))


def to_table(source: Any, prefix: str = "x", **options: Any) -> Table:
    """Convert `source`: a path, read with the `options` of `read_table`; a data frame; or an array.

    An array's columns are called `prefix` followed by 1, 2 and so on.
    """
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return read_table(source, **options)
    if hasattr(source, "columns"):
        if len(set(source.columns)) < len(source.columns):
            raise InputError("two columns of the data frame have the same name", "rename one")
        names = [str(name) for name in source.columns]
        return _require_rows(Table(names, [np.asarray(source[name]) for name in source.columns]))
    try:
        cells = np.asarray(source.astype(object).filled(np.nan) if np.ma.is_masked(source) else source)
        if cells.dtype.kind == "U" and not isinstance(source, np.ndarray):
            cells = np.asarray(source, object)  # keeps the numbers beside text as numbers
    except ValueError:
        raise InputError("the rows of the data differ in length", "give every row the same length") from None
    if cells.ndim not in (1, 2):
        problem = f"have {cells.ndim} dimensions" if cells.ndim else f"are a {type(source).__name__}"
        raise InputError(f"the data {problem}", "give a dense array or a data frame, with one row for each sample")
    columns = [cells] if cells.ndim == 1 else list(cells.T)
    names = [prefix] if prefix == "y" and len(columns) == 1 else [f"{prefix}{k + 1}" for k in range(len(columns))]
    return _require_rows(Table(names, list(columns), is_named=False))


def _require_rows(table: Table) -> Table:
    if not len(table):
        raise InputError("the data have no rows", "give at least one sample")
    return table


def read_table(
    path: PathLike,
    *,
    keep_empty_rows: bool = False,
    known_name: str = "",
    header: bool | None = None,
    column_count: int | None = None,
) -> Table:
    """Read the CSV file at `path`, skipping blank rows and any title above the header.

    With `keep_empty_rows`, a row of separators alone is kept. `known_name`, a column that the caller needs,
    distinguishes the header from a title with as many cells. With `header` None, a first row that may be data is an
    error; with False, the columns are called 1, 2 and so on, and empty last columns are dropped
    unless the rows have `column_count` cells.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    # Columns aligned by runs of spaces may have tabs among them.
    has_tab_separator = "\t" in text and not re.search(r"\d  +-?\d", text)
    is_space_separated = header is False and not has_tab_separator and not re.search(r"[,;|]", text)
    text = text.replace("\t", " ") if is_space_separated else text
    separator = " " if is_space_separated else _detect_separator(text, known_name)
    if text.count(separator) + text.count("\n") > MAX_CELLS:
        raise InputTooLarge(f"the file has over {MAX_CELLS:,} cells, the limit", "use fewer rows", Span(str(path)))
    records = _iter_records(str(path), text, separator, keep_empty_rows)
    head = list(islice(records, _TITLE_ROWS))
    if len(head) < 1 + (header is not False):
        problem = "has a header but no rows" if head else "is empty"
        raise InputError(f"'{path}' {problem}", "add a header and one row for each sample", Span(str(path)))
    rows = [row for _, _, row in head]
    if header is False:
        length = statistics.mode(map(len, reversed(rows)))
        width = max(_get_width(row) for row in rows if len(row) == length)
        width = length if length == column_count else width
        first = next(k for k in range(len(rows)) if width < 2 or not _is_title(rows[k], rows[k + 1 :]))
        header_index, header_line, names = 0, head[first][1], [str(k + 1) for k in range(width)]
    else:
        first = _find_header(rows, known_name) + 1
        header_index, header_line, names = *head[first - 1][:2], [name.strip() for name in rows[first - 1]]
    lines, row_numbers, cells = array("q"), array("q"), []
    table = Table(names, [], str(path), lines, row_numbers, text, separator, header_line)
    if header is None and _is_data_row(names, rows[first:]):
        fix = "add a first row that names the columns, as in x1,x2,y; or train with 'header: false' (or true)"
        raise InputError("the first row holds values, so the file has no header", fix, table.locate_cell(-1, 0))
    for index, line, row in chain(head[first:], records):
        lines.append(line)
        row_numbers.append(index - header_index)
        if len(row) != len(names):
            if _get_width(row) > len(names) or len(row) < _get_width(names):
                message = f"row {row_numbers[-1]} has {format_count(len(row), 'cell')}, but the table has {len(names)}"
                fix = "give every row one cell for each column, and remove notes and totals below the table"
                raise InputError(message, fix, table.locate_cell(len(lines) - 1, min(len(row), len(names))))
            row = (row + [""] * len(names))[: len(names)]
        cells += row
    table.columns.extend(cells[column :: len(names)] for column in range(len(names)))
    return table


def _is_title(row: list[str], later_rows: list[list[str]]) -> bool:
    """Whether `row` is one text cell that is no value of the first column of `later_rows`."""
    return _get_width(row) < 2 and not _is_numeric(row[0]) and all(row[0] != later[0] for later in later_rows)


def _is_data_row(names: list[str], rows: list[list[str]]) -> bool:
    """Whether the header `names` may be data like the `rows` below it."""
    cells = {normalize_name(cell) for row in rows for cell in row}
    if names == [str(k) for k in range(len(names))]:
        # This is the header that pandas writes by default, unless the data are integers that large.
        is_integral = all(cell.removeprefix("-").isdecimal() or cell in _VALUE_WORDS for cell in cells)
        return is_integral and (len(names) <= 2 or cells >= set(names[2:]))
    words = {normalize_name(name) for name in names if not _is_numeric(name)} - {""}
    return not words or (words <= _VALUE_WORDS and (len(words) < len(set(names)) or bool(words & cells)))


def _detect_separator(text: str, known_name: str) -> str:
    from clevercsv import Detector

    first_lines = "\n".join(text[:_MAX_SAMPLE_LENGTH].split("\n")[:_SAMPLE_LINES])
    sample = text[: max(_MIN_SAMPLE_LENGTH, len(first_lines))]
    if len(sample) < len(text):
        sample = sample.rpartition("\n")[0] or sample
    header, _, body = sample.strip().partition("\n")
    if (
        known_name
        and _to_column_key(header) == _to_column_key(known_name)
        and _is_numeric(body.strip().partition("\n")[0])
    ):
        return ";"  # There is one column, so any comma is part of a number.
    dialect = Detector().detect(sample, list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def _iter_records(file: str, text: str, separator: str, keep_empty: bool) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each row's number in the file, blank rows included, the line that it ends on, and its cells."""
    # In non-strict mode an unclosed quote consumes all later rows. Strict mode rejects a space after a quote.
    stripped = re.sub(rf'" +(?=[{separator}\n]|\Z)', '"', text)
    lines = (line[0] for line in re.finditer(r".*\n|.+", stripped))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    last_line = 0
    try:
        for index, row in enumerate(reader, 1):
            last_line = reader.line_num
            if "".join(row).strip() or (keep_empty and len(row) > 1):
                yield index, last_line, row
    except csv.Error as error:
        span = Span(file, last_line + 1, 0, 1, text.split("\n", last_line + 1)[last_line])
        raise InputError(f"this row is not valid CSV: {error}", "check for an unclosed quote", span) from None


def _get_width(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _is_numeric(cell: str) -> bool:
    digits = cell.strip().lstrip("+-−").replace(".", "").replace(",", "")
    return digits.lower().partition("e")[0].isdigit()


def _find_header(rows: list[list[str]], known_name: str) -> int:
    """Return the index of the first full-width, mostly filled row, preferring one that has `known_name`."""
    widths = list(map(_get_width, rows))
    modal_width = max(reversed(widths), key=widths[1:].count)
    first_wide = None
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell.strip()]
        if first_wide is not None and any(map(_is_numeric, filled)):
            break
        if _get_width(row) >= modal_width and 2 * len(filled) >= modal_width:
            if not known_name or _to_column_key(known_name) in map(_to_column_key, row):
                return index
            first_wide = index if first_wide is None else first_wide
        # Rows of numbers are data. Skipping them would lose samples, so the row above is the header.
        elif len(filled) > 1 and all(map(_is_numeric, filled)):
            return max(index - 1, 0)
    return first_wide or 0
