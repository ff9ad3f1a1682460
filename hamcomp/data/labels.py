"""Columns of classes or categories: their values, and each row's index among them."""

import unicodedata
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.cells import (
    BOOLEAN_VALUES,
    MISSING_FIX,
    NumberFormat,
    describe_missing,
    is_missing,
    is_text_cell,
    read_numbers,
)
from hamcomp.data.table import Table, normalize_name
from hamcomp.passes.algebra.exact import Exact
from hamcomp.runtime.text import format_list

type ClassNames = tuple[str, ...] | tuple[Fraction, ...]


def normalize_value(text: str) -> str:
    """Return the key that the spellings of one class or category share. UCI's test files end rows with a period."""
    key = normalize_name(unicodedata.normalize("NFKC", text))
    return key.removesuffix(".") or key


def list_text_values(table: Table, column: int) -> tuple[str, ...]:
    """Return the sorted distinct values of `column` of `table`, or () if it holds any number, or only booleans.

    Spellings with one `normalize_value` count as one value, which has the first of them.
    """
    cells = table.columns[column]
    if not is_text_cell(next((cell for cell in cells if not is_missing(cell)), None)):
        return ()
    spellings: dict[str, str] = {}
    for text in dict.fromkeys(str(cell) for cell in cells if cell is not None):
        if is_text_cell(text):
            spellings.setdefault(normalize_value(text), text.strip())
        elif not is_missing(text):
            return ()
    return () if spellings.keys() <= BOOLEAN_VALUES.keys() else tuple(spellings[key] for key in sorted(spellings))


def read_text_indices(table: Table, column: int, values: tuple[str, ...]) -> NDArray[np.intp]:
    """Return the index in `values` of each cell of `column` of `table`. Any other cell is an error."""
    known = {normalize_value(value): index for index, value in enumerate(values)}
    texts = ["" if cell is None else str(cell) for cell in table.columns[column]]
    by_text = {text: known.get(normalize_value(text), -1) for text in set(texts)}
    indices = np.array([by_text[text] for text in texts], np.intp)
    if indices.min() < 0:
        row = int(indices.argmin())
        if is_missing(texts[row]):
            raise table.make_cell_error(row, column, describe_missing(texts[row].strip()), MISSING_FIX)
        problem = f"holds '{texts[row].strip()[:30]}', which is not among its values in the training data"
        fix = f"write one of {format_list([repr(value) for value in values])}, or remove the row"
        raise table.make_cell_error(row, column, problem, fix)
    return indices


def read_column(table: Table, column: int, number_format: NumberFormat) -> Exact:
    """Return `column` of `table` as rows × 1 in `number_format`. It is parsed once, as label fitting reads it often."""
    if (column, number_format) not in table.parsed_columns:
        table.parsed_columns[column, number_format] = read_numbers(table, [column], number_format)
    return table.parsed_columns[column, number_format]


def read_class_indices(table: Table, column: int, classes: ClassNames, number_format: NumberFormat) -> NDArray[np.intp]:
    """Return the index in `classes` of each cell of `column` of `table`; −1 marks a number of no class."""
    if not isinstance(classes[0], Fraction):
        return read_text_indices(table, column, tuple(map(str, classes)))
    numbers = read_column(table, column, number_format)[:, 0]
    return np.select([(numbers - value).counts == 0 for value in classes], range(len(classes)), -1)
