"""Trained weights applied to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.cells import DECIMAL_MARKS, NumberFormat
from hamcomp.data.missing import find_complete_rows
from hamcomp.results.model import Model, load_weights
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike, write_csv
from hamcomp.runtime.text import format_list
from hamcomp.spec.document import build_entry


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Displayable):
    """`outputs` and `labels` have one entry per row, or rows × outputs. Without classes there are no labels."""

    output_names: Sequence[str]
    label_names: Sequence[str]
    outputs: NDArray[np.float64]
    labels: NDArray[Any] | None
    rows: NDArray[np.int64]  # each row's number in its source: 1 follows the header, and blank rows count
    dropped_rows: Sequence[int] = ()  # those with a missing cell, under 'missing: drop'

    def to_json(self) -> dict[str, Any]:
        labels = None if self.labels is None else self.labels.tolist()
        report = {"rows": self.rows.tolist(), "outputs": self.outputs.tolist(), "labels": labels}
        return report | ({"dropped_rows": list(self.dropped_rows)} if self.dropped_rows else {})

    def save(self, path: PathLike, inputs: Sequence[PathLike] = ()) -> None:
        """Write the predictions as CSV, unless `path` is one of `inputs`."""
        write_csv(path, self._build_table(), inputs)

    def _build_table(self) -> list[list[Any]]:
        header, parts = ["row", *(f"output {name}" for name in self.output_names)], [self.rows, self.outputs]
        if self.labels is not None:
            header, parts = [*header, *(f"predicted {name}" for name in self.label_names)], [*parts, self.labels]
        return [header, *np.column_stack([part.astype(object) for part in parts]).tolist()]

    def __str__(self) -> str:
        rows = [[f"{c:.10g}" if isinstance(c, float) else str(c) for c in row] for row in self._build_table()]
        note = f"note: rows dropped for missing cells: {format_list(list(map(str, self.dropped_rows)))}"
        return "\n".join([*format_table(rows, left=0), *([note] if self.dropped_rows else [])])


def predict(weights: Model | PathLike, rows: Any, *, decimal: str | None = None) -> Prediction:
    """Apply `weights`, a Model or a weights file, to `rows`: a CSV file, a data frame or an array.

    `decimal`, "point" or "comma", overrides the decimal mark that is detected or stored.
    """
    model = weights if isinstance(weights, Model) else load_weights(weights)
    columns = model.require_columns()
    if decimal is not None:
        mark = DECIMAL_MARKS[build_entry(decimal, "'decimal'").read_choice(DECIMAL_MARKS)]
        columns = replace(columns, number_format=NumberFormat(mark))
    table = columns.open_table(rows)
    row_numbers = np.array(table.get_row_numbers())
    is_complete = find_complete_rows(table, map(table.find_column, columns.features if columns.drops_missing else ()))
    outputs = model.compute_outputs(columns.read_raw_inputs(table.select_rows(is_complete)))
    labels = None if None in model.classes else model.decode_labels(outputs)
    names = output_names = [label.name for label in columns.labels]
    if len(outputs) > len(names):
        output_names = [f"{names[0]}={name}" for name in columns.class_names]
    kept, dropped = row_numbers[is_complete], row_numbers[~is_complete].tolist()
    return Prediction(output_names, names, model.unscale_outputs(outputs), labels, kept, dropped)
