"""Parsing of a table's cells as exact numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.table import Table, normalize_name
from hamcomp.passes.algebra.exact import Exact

BOOLEAN_VALUES = {"true": "1", "false": "0"}
DECIMAL_MARKS = {"point": ".", "comma": ","}

MISSING_FIX = "fill it in, or set 'missing: drop' or 'missing: mean' under 'data' when training"

_MISSING_VALUES = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})
_DECIMAL_FIX = "name the decimal mark: 'decimal: comma' or 'decimal: point' under 'data' (--decimal for predict)"
_SAFE_LENGTH = 15  # A decimal of this many characters is the shortest decimal of its float.
_MAX_LENGTH = 100
_MAX_EXPONENT = 100
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?", re.ASCII),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?", re.ASCII),
}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


@dataclass(frozen=True)
class NumberFormat:
    """The decimal mark, "." or ",", of the training table, if it has one.

    With that table's `separator`, the mark only resolves cells such as 1,234. Without, it applies to every cell.
    """

    decimal: str | None = None
    separator: str | None = None


def detect_number_format(table: Table, *column_groups: Sequence[int]) -> NumberFormat:
    """Return the format of the first of the `column_groups` of `table` that has a cell with a mark."""
    mark = next(filter(None, (_detect_decimal_mark(table, columns) for columns in column_groups)), None)
    return NumberFormat(mark, table.separator if mark else None)


def read_numbers(table: Table, columns: Sequence[int], number_format: NumberFormat) -> Exact:
    """Return the `columns` of `table` as rows × columns, given the training table's `number_format`."""
    cells = [table.columns[column] for column in columns]
    mark = _select_decimal_mark(table, columns, number_format)
    if (floats := _try_parse_floats(cells, mark)) is not None:
        return Exact.from_decimals(floats.T)
    parts = []
    for column, column_cells in zip(columns, cells, strict=True):
        # The decimal mark applies to text alone: a number from an array prints with a point.
        keys = [(cell, mark) if isinstance(cell, str) else (str(cell), ".") for cell in column_cells]
        numbers = {key: parse_number(*key) for key in dict.fromkeys(keys)}
        if invalid := [key for key, number in numbers.items() if number is None]:
            raise table.make_cell_error(keys.index(invalid[0]), column, *_describe_parse_error(*invalid[0]))
        parts.append(Exact.from_fractions([numbers[key] or 0 for key in keys]))
    return Exact.join(parts, np.column_stack)


def is_text_cell(cell: Any) -> bool:
    """Whether `cell` is neither missing nor a number written in digits, with or without a currency or percent sign."""
    text = _normalize_cell(cell).strip("%$€£¥ ")
    is_number = _PLAIN.fullmatch(text.replace(",", ".")) or any(
        grouped.fullmatch(text) for grouped in _GROUPED.values()
    )
    return not is_number and not is_missing(cell)


def is_missing(cell: Any) -> bool:
    return cell is None or normalize_name(str(cell)) in _MISSING_VALUES


def find_missing(cells: Any) -> NDArray[np.bool_]:
    """Return a mask of the missing ones among a column's `cells`."""
    if _is_number_array(cells):
        return np.isnan(cells)
    texts = ["" if cell is None else str(cell) for cell in cells]
    missing = set(filter(is_missing, set(texts)))
    return np.array([text in missing for text in texts], np.bool_)


def _is_number_array(cells: Any) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"


def _try_parse_floats(cells: list[Any], mark: str) -> Any:
    """Return `cells` as floats if each float's shortest decimal is the value written, and otherwise None."""
    floats = np.empty((len(cells), len(cells[0])))
    for row, column in zip(floats, cells, strict=True):
        if _is_number_array(column):
            row[:] = column.astype(str) if column.dtype.kind == "f" and column.itemsize < 8 else column
            if column.dtype.kind != "f" and np.abs(row).max() >= 2**53:
                return None
            continue
        try:
            text = "".join(column)
            if max(map(len, column)) > _SAFE_LENGTH or "_" in text or (mark == "," and "." in text):
                return None
            row[:] = [cell.replace(",", ".") for cell in column] if mark == "," else column
        except TypeError, ValueError:
            return None
    magnitudes = np.abs(floats[floats != 0])
    return floats if ((magnitudes < 10.0**_MAX_EXPONENT) & (magnitudes > 10.0**-_MAX_EXPONENT)).all() else None


def _normalize_cell(cell: Any) -> str:
    return normalize_name(str(cell)).replace("−", "-").replace("’", "'")


def _select_decimal_mark(table: Table, columns: Sequence[int], trained: NumberFormat) -> str:
    """Return the decimal mark of `columns`. A cell such as 2.100 must not be read unlike in the training table."""
    if trained.decimal is None or trained.separator is None:
        return trained.decimal or _detect_decimal_mark(table, columns) or "."
    mark = _find_unambiguous_mark(table, columns)
    is_same_dialect = table.separator == trained.separator
    if mark == trained.decimal or (mark and not is_same_dialect):
        return mark
    if (ambiguous := _find_ambiguous_cell(table, columns)) is None:
        return mark or trained.decimal
    evidence = mark or _find_unambiguous_mark(table, range(len(table.columns)))
    if evidence is None and not is_same_dialect:
        evidence = _detect_decimal_mark(table, columns) if trained.decimal == "." or table.separator == "," else None
    if evidence in (None, trained.decimal):
        return trained.decimal
    row, column, text = ambiguous
    problem = f"holds {text}, but the decimal mark is '{trained.decimal}' in the training data and '{evidence}' here"
    raise table.make_cell_error(row, column, problem, _DECIMAL_FIX)


def _detect_decimal_mark(table: Table, columns: Sequence[int]) -> str | None:
    """Return the decimal mark that `table` itself implies for `columns`, or None if no cell has a mark."""
    mark = _find_unambiguous_mark(table, columns)
    if mark or (ambiguous := _find_ambiguous_cell(table, columns)) is None:
        return mark
    row, column, text = ambiguous
    # A point is a common thousands mark only in locales that separate cells by semicolons.
    is_likely_point = "." in text and table.separator != ";"
    if is_likely_point and table.separator == ",":
        return "."
    mark = _find_unambiguous_mark(table, range(len(table.columns)))
    if is_likely_point and mark != ",":
        return "."
    if mark and not is_likely_point:
        return mark
    raise table.make_cell_error(row, column, f"holds {text}, which may be a decimal or a whole number", _DECIMAL_FIX)


def _iter_cells(table: Table, columns: Sequence[int], pattern: str) -> Iterator[tuple[int, int, str]]:
    """Yield the row, column and normalised text of each text cell in which the regular expression `pattern` occurs."""
    search = re.compile(pattern, re.MULTILINE).search
    for column in columns:
        cells = table.columns[column]
        # One search of the joined column is far faster than one for each cell.
        if not _is_number_array(cells) and (not table.file or search("\n".join(cells))):
            for row, cell in enumerate(cells):
                if isinstance(cell, str) and search(cell):
                    yield row, column, _normalize_cell(cell)


def _find_unambiguous_mark(table: Table, columns: Sequence[int]) -> str | None:
    """Return the mark of the first cell that parses with only one of the two."""
    for _, _, text in _iter_cells(table, columns, f"^(?!{_AMBIGUOUS.pattern}$).*[.,]"):
        if len(marks := [mark for mark in ".," if parse_number(text, mark) is not None]) == 1:
            return marks[0]
    return None


def _find_ambiguous_cell(table: Table, columns: Sequence[int]) -> tuple[int, int, str] | None:
    """Return the first cell such as 1,234, or else the first such as 1.234."""
    cells = (cell for pattern in (",", r"\.") for cell in _iter_cells(table, columns, pattern))
    return next((cell for cell in cells if _AMBIGUOUS.fullmatch(cell[2])), None)


def parse_number(text: str, mark: str) -> Decimal | None:
    """Return the value of `text` with the decimal mark `mark`, or None if it is not a number within the limits."""
    if mark == "," or not _PLAIN.fullmatch(text):
        text = _normalize_cell(text)
        text = BOOLEAN_VALUES.get(text, text)
        if _GROUPED[mark].fullmatch(text):
            text = re.sub(r"[, ']" if mark == "." else r"[. ']", "", text)
        if mark == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        if not _PLAIN.fullmatch(text):
            return None
    if len(text) > _MAX_LENGTH:
        return None
    value = Decimal(text)
    return value if not value or abs(value.adjusted()) <= _MAX_EXPONENT else None


def describe_missing(cell: str) -> str:
    return f"holds '{cell}', which marks a missing value" if cell else "is empty"


def _describe_parse_error(cell: str, mark: str) -> tuple[str, str]:
    if is_missing(cell := cell.strip()):
        return describe_missing(cell), MISSING_FIX
    if cell == "None":
        return "holds 'None'", "write a number or, for a missing value, an empty cell with 'data.missing' set"
    if parse_number(cell, "," if mark == "." else ".") is not None:
        return f"holds '{cell}', but other cells use '{mark}' as the decimal mark", "use one mark throughout"
    if _PLAIN.fullmatch(_normalize_cell(cell)):
        return (
            f"holds '{cell[:30]}', which is out of range",
            f"keep numbers within 1e±{_MAX_EXPONENT} and {_MAX_LENGTH} digits",
        )
    return (
        f"holds '{cell[:30]}', which is not a finite number",
        "write a plain number, or list the columns to use in 'data.features'",
    )
