"""Missing cells: dropping their rows, and the values that replace them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.cells import NumberFormat, find_missing, read_numbers
from hamcomp.data.labels import read_text_indices
from hamcomp.data.table import Table
from hamcomp.runtime.diagnostics import InputError, Span

POLICIES = ("drop", "mean")


def find_complete_rows(table: Table, columns: Iterable[int]) -> NDArray[np.bool_]:
    """Return a mask of the rows of `table` that have a value in all `columns`. It is an error if there is none."""
    is_complete = np.ones(len(table), np.bool_)
    for column in columns:
        is_complete &= ~find_missing(table.columns[column])
        if not is_complete.any():
            message = f"no row is left after dropping those with a missing cell up to column '{table.names[column]}'"
            fix = "fill in that column, or leave it out of 'data.features'"
            raise InputError(message, fix, Span(table.file) if table.file else None)
    return is_complete


def fit_fill(table: Table, column: int, categories: tuple[str, ...], number_format: NumberFormat) -> Fraction | str:
    """Return the mean of `column` of `table`, read in `number_format`, or the most frequent of its `categories`."""
    present = replace(table, names=[table.names[column]], columns=[table.columns[column]])
    present = present.select_rows(find_complete_rows(table, [column]))
    if categories:
        counts = Counter(read_text_indices(present, 0, categories).tolist())
        return categories[max(sorted(counts), key=counts.__getitem__)]
    return read_numbers(present, [0], number_format).sum().to_fractions()[0] / len(present)
