"""The input columns: their default selection, which rejects row identifiers, and their categories."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from hamcomp.data.labels import list_text_values
from hamcomp.data.table import SEPARATOR_FIX, Table, normalize_name
from hamcomp.runtime.diagnostics import InputError

MAX_CATEGORIES = 32

_UNNAMED = re.compile(r"(unnamed: \d+(\.\d+)?)?")
_INDEX_NAMES = ("index", "level_0", "id", "idx", "row", "rownames", "#")
_IDENTIFIER_WORDS = frozenset({"id", "ids", "idx", "uid", "uuid", "guid", "identifier", "rowid", "pk"})
# These also occur in the names of measurements, as in "body mass index" and "number of rooms".
_AMBIGUOUS_WORDS = frozenset({"index", "row", "key", "code", "serial", "number", "num", "no", "nr", "#"})
# A column named for what a row describes is an identifier if it counts the rows.
_ENTITY_WORDS = frozenset(
    {"case", "customer", "instant", "item", "obs", "observation", "participant", "passenger", "patient"}
    | {"record", "respondent", "sample", "seq", "seqn", "subject", "user"}
)
_WORD_ENDING_IN_ID = re.compile(r"[a-z]*(paid|acid|valid|oid|lipid|liquid|fluid)|humid|solid|grid|hybrid|rapid|bid|mid")
_MIN_SEQUENCE_LENGTH = 5
_MIN_DISTINCT_SHARE = 0.9
_FIX = "remove the column, or list the inputs in 'data.features'"


def select_features(table: Table, excluded: Collection[int]) -> tuple[list[int], list[str]]:
    """Return the input columns of `table`, which are all but the `excluded` and unnamed ones, and notes on them."""
    columns: list[int] = []
    notes = []
    for column, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        is_unnamed = bool(_UNNAMED.fullmatch(normalize_name(name)))
        if column in excluded or (is_unnamed and not any(str(cell).strip() for cell in cells)):
            continue
        if is_unnamed and not columns and len(set(cells)) == len(cells):
            notes.append(f"column {column + 1} has no name and numbers the rows, so it is not an input")
        elif is_unnamed:
            raise InputError(f"column {column + 1} has no name", f"name it, {_FIX}", table.locate_cell(-1, column))
        elif _is_identifier(name, cells):
            raise InputError(f"the column '{name}' seems to number the rows", _FIX, table.locate_cell(-1, column))
        else:
            columns.append(column)
    if not columns:
        raise InputError("the data have no input columns", SEPARATOR_FIX, table.locate_cell(-1, 0))
    for column in columns if table.file and len(columns) > 1 else ():
        if _is_sequence(table.columns[column]) or _is_key(table.columns[column]):
            notes.append(f"'{table.names[column]}' may number the rows, and is an input; if it is an index, {_FIX}")
    return columns, notes


def find_categories(table: Table, columns: Sequence[int]) -> dict[str, tuple[str, ...]]:
    """Return the values of each of the `columns` of `table` that has no numeric cell."""
    categories = {}
    for column in columns:
        if values := list_text_values(table, column):
            if len(values) > MAX_CATEGORIES or len(values) == len(table) >= _MIN_SEQUENCE_LENGTH:
                message = (
                    f"the column '{table.names[column]}' has {len(values):,} different texts in {len(table):,} rows; "
                    f"a category has at most {MAX_CATEGORIES}, which repeat"
                )
                raise InputError(message, _FIX, table.locate_cell(-1, column))
            categories[table.names[column]] = values
    return categories


def _is_identifier(name: str, cells: Any) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|#", name)] or [""]
    is_index = normalize_name(name) in _INDEX_NAMES
    is_explicit = not _IDENTIFIER_WORDS.isdisjoint(words)
    is_ambiguous = words[-1] in _AMBIGUOUS_WORDS or (
        words[-1].endswith(("id", "nr", "number")) and not _WORD_ENDING_IN_ID.fullmatch(words[-1])
    )
    if words[-1] in _ENTITY_WORDS and _is_sequence(list(map(str, cells))):
        return True
    if not (is_index or is_explicit or is_ambiguous):
        return False
    distinct = {str(cell).strip() for cell in cells}
    if len(distinct) < _MIN_DISTINCT_SHARE * len(cells):
        return False
    has_fractions = any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", text[:40]) for text in distinct)
    return is_index or (not has_fractions and (is_explicit or len(distinct) == len(cells) > 3))


def _is_key(cells: Sequence[str] | Any) -> bool:
    """Whether `cells` are distinct integers of at least six digits."""
    return all(re.fullmatch(r"[0-9]{6,}", cell.strip()) for cell in cells) and len(set(cells)) == len(cells) > 3


def _is_sequence(cells: Sequence[str] | Any) -> bool:
    """Whether `cells` are consecutive integers, as in a saved index."""
    if len(cells) < _MIN_SEQUENCE_LENGTH or not re.fullmatch(r"[0-9]{1,18}", cells[0].strip()):
        return False
    return all(text.strip() == str(value) for value, text in enumerate(cells, int(cells[0])))
