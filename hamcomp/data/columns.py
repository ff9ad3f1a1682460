"""The mapping from a table's columns to a network's inputs and labels."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from hamcomp.data.cells import NumberFormat, find_missing, read_numbers
from hamcomp.data.labels import ClassNames, read_text_indices
from hamcomp.data.scaling import ColumnScale
from hamcomp.data.table import Table, to_table
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.numeric import Numbers
from hamcomp.runtime.diagnostics import InputError
from hamcomp.runtime.text import format_count


@dataclass(frozen=True)
class Label:
    """A label column. Its `classes` are in the order of the outputs or, for one output, negative then positive."""

    name: str
    classes: ClassNames = ()  # as the table writes them; empty for regression
    scale: ColumnScale | None = None  # from regression labels to the network's output

    def unscale(self, output: Numbers) -> Numbers:
        """Convert the network's `output` to the label's units."""
        if self.scale is None:
            return output
        shift, divisor = self.scale.shift, self.scale.divisor
        return output * divisor + shift if isinstance(output, Exact) else output * float(divisor) + float(shift)


@dataclass(frozen=True)
class Columns:
    """Everything that reading new rows needs. It is stored with the trained weights."""

    features: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    scales: tuple[ColumnScale, ...] = ()  # one for each input, or none
    number_format: NumberFormat = field(default_factory=NumberFormat)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the values of each categorical feature
    fills: dict[str, Fraction | str] = field(default_factory=dict)  # what replaces each feature's missing cells
    drops_missing: bool = False
    column_count: int | None = None  # of a training file with no header, whose columns are called 1, 2 and so on

    def list_inputs(self) -> list[tuple[str, str | None]]:
        """Return each input's feature, and the category that it indicates. Two categories share one input."""
        indicated = {name: values[1:] if len(values) == 2 else values for name, values in self.categories.items()}
        return [(name, category) for name in self.features for category in indicated.get(name, [None])]

    @property
    def input_names(self) -> list[str]:
        return [name if category is None else f"{name}={category}" for name, category in self.list_inputs()]

    @property
    def class_names(self) -> list[str]:
        """The classes of one label column, or the names of several one-hot columns."""
        if len(self.labels) > 1:
            return [label.name for label in self.labels]
        return [name if isinstance(name, str) else f"{float(name):.15g}" for name in self.labels[0].classes]

    def open_table(self, source: Any) -> Table:
        """Convert `source`, a path, a data frame or an array, to a table whose columns have the training names."""
        header = False if self.column_count else (self.features[0].isdecimal() or None)
        table = to_table(source, known_name=self.features[0], header=header, column_count=self.column_count)
        if table.is_named and not self.column_count:
            return table
        positions = [str(index + 1) for index in range(self.column_count or 0)]
        unlabelled = [name for name in positions if all(name != label.name for label in self.labels)]
        layouts = [unlabelled, list(self.features), positions] if table.file else [list(self.features), positions]
        for names in layouts:
            if len(names) == len(table.names):
                return replace(table, names=names)
        raise InputError(
            f"the rows have {format_count(len(table.names), 'column')}, but the network takes {len(self.features)}",
            "give one row for each sample, with the training data's input columns in order",
            table.locate_cell(0, 0),
        )

    def read_raw_inputs(self, table: Table) -> Exact:
        """Return the inputs of `table` as rows × inputs, before rescaling."""
        columns = {name: table.find_column(name) for name in self.features}
        masks = {name: mask for name in self.fills if (mask := find_missing(table.columns[columns[name]])).any()}
        for name, mask in masks.items():
            table = table.mask_cells(columns[name], mask, str(self.fills[name]) if name in self.categories else "0")
        numeric = {name: index for index, name in enumerate(n for n in self.features if n not in self.categories)}
        numbers = read_numbers(table, [columns[name] for name in numeric], self.number_format) if numeric else None
        if numbers is not None and not self.categories and not masks:
            return numbers
        indices = {name: read_text_indices(table, columns[name], values) for name, values in self.categories.items()}
        parts = []
        for name, category in self.list_inputs():
            if category is not None:
                parts.append(Exact.from_integers(indices[name] == self.categories[name].index(category)))
            elif numbers is not None:
                fill = Exact.from_integers(masks[name]) * self.fills[name] if name in masks else 0
                parts.append(numbers[:, numeric[name]] + fill)
        return Exact.join(parts, np.column_stack)
