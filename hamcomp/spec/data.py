"""The spec's `data` section: its tables, and which columns are inputs, labels and sample weights."""

import os
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from hamcomp.data.cells import DECIMAL_MARKS, NumberFormat, detect_number_format, find_missing, read_numbers
from hamcomp.data.columns import Columns
from hamcomp.data.features import find_categories, select_features
from hamcomp.data.missing import POLICIES, find_complete_rows, fit_fill
from hamcomp.data.scaling import MAX_LEVELS, METHODS, apply_scales, fit_scales
from hamcomp.data.table import Table, to_table
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.ir.network import Samples
from hamcomp.runtime.diagnostics import InputError
from hamcomp.runtime.text import format_count, format_list
from hamcomp.spec.document import Entry

_KEYS = (
    *("train", "test", "label", "features", "weight", "scale", "levels", "decimal", "header", "missing", "shape"),
    *("positive", "threshold", "rescale_labels", "X", "y", "X_test", "y_test"),
)


@dataclass(frozen=True, eq=False)
class Dataset:
    columns: Columns
    raw_inputs: Exact  # the training inputs before rescaling
    train: Samples
    test: Samples | None
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    has_fixed_threshold: bool  # whether the spec gives it, so that it does not follow the trained outputs


class DataSection:
    """The tables that `entry` names, with paths from `directory`, and their inputs. Labels are left unencoded."""

    def __init__(self, entry: Entry, directory: Path) -> None:
        self.keys = keys = entry.read_keys(optional=_KEYS)
        self.files: list[Path] = []
        self._entry, self._directory = entry, directory
        self._train_arrays: list[Table] = []
        train, self.test = self._load_table("train", "X", "y"), self._load_table("test", "X_test", "y_test")
        if train is None:
            raise entry.make_error("'data' has no 'train'", "add 'train: FILE.csv', or give both 'X' and 'y'")
        self.train, self._row_count, self._kept_rows = train, len(train), np.ones(len(train), np.bool_)
        self._is_positional = bool(train.file) and self._read_header() is False
        self.label_columns = self._find_labels()
        is_weight_column = (
            "weight" in keys and not keys["weight"].is_list and not hasattr(keys["weight"].value, "shape")
        )
        self._weight_columns = self._find_columns(keys["weight"]) if is_weight_column else []
        features, self.notes = self._find_features({*self.label_columns, *self._weight_columns})
        policy = keys["missing"].read_choice(POLICIES) if "missing" in keys else None
        if policy:
            self._drop_incomplete_rows(
                [*self.label_columns, *self._weight_columns, *(features if policy == "drop" else ())]
            )
        columns = self._fit_columns(features, policy)
        self._note_fills(columns)
        self.raw_inputs = columns.read_raw_inputs(self.train)
        method = keys["scale"].read_choice(METHODS) if "scale" in keys else None
        levels = keys["levels"].read_integer(2, MAX_LEVELS) if "levels" in keys else None
        self.columns = replace(columns, scales=fit_scales(self.raw_inputs, method, levels))
        self.train_inputs = apply_scales(self.columns.scales, self.raw_inputs)

    def read_sample_weights(self, table: Table) -> Exact:
        """Return the sample weights of `table`: all 1 unless it has the weight column, or is given an array."""
        entry = self.keys.get("weight")
        names = [self.train.names[column] for column in self._weight_columns]
        if entry is None or (table is not self.train and not any(map(table.has_column, names))):
            return Exact.from_integers(np.ones(len(table), np.int8))
        if not names:
            if np.array(entry.to_python(), object).shape not in ((self._row_count,), (self._row_count, 1)):
                raise entry.make_type_error("a column's name, or one number for each row", "weight: count")
            names = ["weight"]
            table = replace(to_table(entry.to_python()), names=names).select_rows(self._kept_rows)
        column = table.find_column(names[0])
        weights = read_numbers(table, [column], self.columns.number_format)[:, 0]
        if (negative := np.flatnonzero(weights.counts < 0)).size:
            problem = "is a negative sample weight"
            raise table.make_cell_error(int(negative[0]), column, problem, "use weights of 0 or more")
        if not weights.bound:
            raise entry.make_error("every sample weight is 0", "give at least one row a weight above 0")
        return weights

    def _drop_incomplete_rows(self, columns: list[int]) -> None:
        self._kept_rows = find_complete_rows(self.train, columns)
        self.train, dropped = self.train.select_rows(self._kept_rows), {"training": (~self._kept_rows).sum()}
        if self.test is not None:
            names = [name for k in columns if self.test.has_column(name := self.train.names[k])]
            is_complete = find_complete_rows(self.test, map(self.test.find_column, names))
            self.test, dropped["test"] = self.test.select_rows(is_complete), (~is_complete).sum()
        if counts := [format_count(int(count), f"{part} row") for part, count in dropped.items() if count]:
            self.notes.append(f"dropped for missing cells: {' and '.join(counts)}")

    def _note_fills(self, columns: Columns) -> None:
        filled = []
        for name, fill in columns.fills.items():
            if count := int(find_missing(self.train.columns[self.train.find_column(name)]).sum()):
                value = f"'{fill}'" if isinstance(fill, str) else f"{float(fill):.6g}"
                filled.append(f"{count:,} of '{name}' with {value}")
        if filled:
            self.notes.append(f"missing training cells were filled: {format_list(filled)}")

    def _fit_columns(self, features: list[int], policy: str | None) -> Columns:
        train, categories = self.train, find_categories(self.train, features)
        if "decimal" in self.keys:
            number_format = NumberFormat(DECIMAL_MARKS[self.keys["decimal"].read_choice(DECIMAL_MARKS)])
        else:
            number_format = detect_number_format(train, features, self.label_columns)
        names = {train.names[column]: column for column in features}
        filled = names if policy == "mean" else {}
        return Columns(
            tuple(train.names[column] for column in features),
            number_format=number_format,
            categories=categories,
            fills={name: fit_fill(train, k, categories.get(name, ()), number_format) for name, k in filled.items()},
            drops_missing=policy == "drop",
            column_count=len(train.names) if self._is_positional else None,
        )

    def _load_table(self, key: str, inputs_key: str, labels_key: str) -> Table | None:
        given = [name for name in (key, inputs_key, labels_key) if name in self.keys]
        if given == [key]:
            return self._load_file(self.keys[key], key)
        if given == [inputs_key, labels_key]:
            parts = [self._load_array(self.keys[name], index) for index, name in enumerate(given)]
            self._train_arrays = self._train_arrays or parts
            return _join_columns(*parts)
        if given:
            message = f"'data' has {' and '.join(map(repr, given))}" + " alone" * (len(given) == 1)
            fix = f"give either '{key}: FILE.csv', or both '{inputs_key}' and '{labels_key}'"
            raise self._entry.make_error(message, fix)
        return None

    def _load_file(self, entry: Entry, key: str) -> Table:
        if hasattr(entry.value, "columns"):
            return to_table(entry.value)
        if not isinstance(entry.value, str | Path) or not entry.value:
            raise entry.make_type_error("the path of a CSV file, or a data frame", f"{key}: data.csv")
        path = self._directory / os.path.expanduser(str(entry.value).replace("\\", "/"))
        if not os.path.exists(path):
            fix = "check the name; paths are relative to the spec's directory"
            raise entry.make_error(f"there is no file '{path}'", fix)
        self.files.append(path)
        label = self.keys["label"].read_one_or_more()[0].read_text() if "label" in self.keys else ""
        return to_table(path, known_name=label, header=self._read_header())

    def _read_header(self) -> bool | None:
        return self.keys["header"].read_boolean() if "header" in self.keys else None

    def _load_array(self, entry: Entry, index: int) -> Table:
        if isinstance(entry.value, str | Path):
            raise entry.make_error(f"{entry.name} must be an array", "name a file as 'train' or 'test', with 'label'")
        table = to_table(entry.to_python(), "xy"[index])
        if not self._train_arrays or (table.is_named and self._train_arrays[index].is_named):
            return table
        # If either table has no names, test columns are matched by position.
        names = self._train_arrays[index].names
        if len(table.names) != len(names):
            message = f"{entry.name} has {format_count(len(table.names), 'column')}, and the training data {len(names)}"
            raise entry.make_error(message, "give both the same columns")
        return replace(table, names=names)

    def _find_labels(self) -> list[int]:
        if "train" not in self.keys:
            if "label" in self.keys:
                raise self.keys["label"].make_error("'y' gives the labels, so 'label' has no meaning", "remove 'label'")
            return list(range(len(self._train_arrays[0].names), len(self.train.names)))
        if "label" not in self.keys:
            fix = f"name the column to predict, as in 'label: {self.train.names[-1]}'"
            raise self._entry.make_error("'data' has no 'label'", fix)
        return self._find_columns(self.keys["label"])

    def _find_columns(self, entry: Entry) -> list[int]:
        columns: dict[int, None] = {}
        for item in entry.read_one_or_more():
            if (column := self._find_column(item)) in columns:
                raise item.make_error(f"the column '{item.read_text()}' is listed twice", "remove one")
            columns[column] = None
        return list(columns)

    def _find_column(self, entry: Entry) -> int:
        if not self._is_positional:
            return self.train.find_column(entry.read_text(), entry.span)
        count, position = len(self.train.names), entry.read_number() if entry.is_number else Fraction(0)
        if position.denominator != 1 or not 1 <= abs(position) <= count:
            message = f"'{entry.read_text()}' is not the position of a column, and the file has no header"
            raise entry.make_error(message, f"give a position from 1 to {count}, or -1 for the last column")
        return int(position) - 1 if position > 0 else count + int(position)

    def _find_features(self, excluded: set[int]) -> tuple[list[int], list[str]]:
        if "features" not in self.keys:
            return select_features(self.train, excluded)
        columns = self._find_columns(self.keys["features"])
        if overlap := excluded.intersection(columns):
            message = f"'{self.train.names[min(overlap)]}' is a label or the sample weight, so it cannot be an input"
            raise self.keys["features"].make_error(message, "remove it from 'features'")
        return columns, []


def _join_columns(inputs: Table, labels: Table) -> Table:
    if len(inputs) != len(labels):
        message = f"the inputs have {format_count(len(inputs), 'row')} and the labels {len(labels):,}"
        raise InputError(message, "give one label for each row")
    names = [f"{name} (label)" if inputs.has_column(name) else name for name in labels.names]
    return Table([*inputs.names, *names], [*inputs.columns, *labels.columns])
