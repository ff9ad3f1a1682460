"""A table's cells as spins."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.table import Table, normalize_name, read_table, to_table
from hamcomp.runtime.diagnostics import InputError

# 1.000 and 1,000 could mean a thousand, but are read as 1 in a column of bits.
_BIT = re.compile(r"\+?0*([01])([.,]0*)?(e[-+]?0+)?")
_WORDS = {"true": 1, "yes": 1, "false": -1, "no": -1} | dict.fromkeys(
    ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"], 0
)


def load_table(rows: Any, header: bool | None, *, keep_empty_rows: bool = False) -> Table:
    """Convert `rows`, a CSV path, data frame or array. `header` says whether a file's first row holds names."""
    if not isinstance(rows, str | os.PathLike):
        return to_table(rows)
    try:
        return read_table(rows, keep_empty_rows=keep_empty_rows, header=header)
    except InputError as error:
        if "has no header" not in error.message:
            raise
        fix = "give --no-header if it is data, or --header if it names the columns"
        raise InputError(error.message, fix, error.span) from None


def read_spins(table: Table, columns: Sequence[int], *, may_be_unknown: bool) -> NDArray[np.int8]:
    """Return `columns` of `table` as rows × columns: +1 for a 1, −1 for a 0, and 0 for an empty cell."""
    spins = np.empty((len(columns), len(table)), np.int8)
    for index, column in enumerate(columns):
        cells = table.columns[column]
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
            spins[index] = np.select([cells == 1, cells == 0, np.isnan(cells)], [1, -1, 0], 2)
        else:
            texts = list(map(str, cells)) if isinstance(cells, np.ndarray) else cells
            spins[index] = list(map({text: _parse_spin(text) for text in set(texts)}.__getitem__, texts))
    is_invalid = (spins.T == 2) if may_be_unknown else (np.abs(spins.T) != 1)
    if is_invalid.any():
        row, index = divmod(int(is_invalid.argmax()), len(columns))
        if not spins[index, row]:
            raise table.make_cell_error(row, columns[index], "is empty", "train on complete rows only")
        fix = "write 0 or 1, or leave the cell empty" if may_be_unknown else "write 0 or 1, or remove the column"
        cell = str(table.columns[columns[index]][row]).strip()
        raise table.make_cell_error(row, columns[index], f"holds '{cell[:30]}', which is not 0 or 1", fix)
    return np.ascontiguousarray(spins.T)


def _parse_spin(cell: str) -> int:
    """Return ±1 for a bit, 0 for an unknown value, and 2 for invalid text."""
    text = normalize_name(cell)
    return 2 * int(match[1]) - 1 if (match := _BIT.fullmatch(text)) else _WORDS.get(text, 2)
