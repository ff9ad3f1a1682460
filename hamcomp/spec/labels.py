"""Encoding of the labels as targets that the network's outputs can reach."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hamcomp.data.cells import BOOLEAN_VALUES, parse_number
from hamcomp.data.columns import Label
from hamcomp.data.labels import ClassNames, list_text_values, normalize_value, read_class_indices, read_column
from hamcomp.data.scaling import ColumnScale
from hamcomp.data.table import Table, normalize_name
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.errors import CompileError, suggest_name
from hamcomp.passes.frontend import labels as targets
from hamcomp.passes.frontend.encode import Classes, Layer
from hamcomp.passes.frontend.functions import get_loss
from hamcomp.passes.frontend.label_scale import LabelScaler, is_least_at_label, is_out_of_range
from hamcomp.passes.frontend.multiclass import MAX_CLASSES
from hamcomp.runtime.text import format_count, format_list
from hamcomp.spec.data import DataSection
from hamcomp.spec.document import Entry

_MIN_ROWS_FOR_STATISTICS = 20


class LabelEncoder:
    """Fits each label column's classes or scale on the training table, and encodes any table's labels."""

    def __init__(self, section: DataSection, layers: Sequence[Layer], loss: str) -> None:
        self._section, self._layers, self._loss = section, layers, loss
        self._table, self._keys, self._format = section.train, section.keys, section.columns.number_format
        self._rescale = self._keys["rescale_labels"].read_boolean() if "rescale_labels" in self._keys else None
        self._positives = self._keys["positive"].read_one_or_more() if "positive" in self._keys else []
        self._inputs = section.train_inputs.to_floats()
        self._ranges = targets.bound_outputs(layers, self._inputs)
        self.max_output = max(max(-unit.low, unit.high) for unit in self._ranges)
        self.notes: list[str] = []
        self._is_class_column = len(section.label_columns) == 1 < len(self._ranges)
        find_classes = self._find_output_classes if self._is_class_column else self._find_two_classes
        if not self._is_class_column and len(section.label_columns) != len(self._ranges):
            problem = f"the data have {format_count(len(section.label_columns), 'label')}"
            raise self._make_output_count_error(
                problem, "give 'data.label' one column for each output, or one of classes"
            )
        self.labels = [Label(self._table.names[column], find_classes(column)) for column in section.label_columns]
        self._check_positives()
        if (loss == "errors" or get_loss(loss).targets) and not all(label.classes for label in self.labels):
            fix = "give the last layer one unit for each class or, for regression, write 'loss: mse'"
            raise CompileError(f"the '{loss}' loss needs classes, and a label has over two values", fix, ("loss",))
        self.classes: tuple[Classes | None, ...]
        if self._is_class_column or self._is_one_hot():
            self.classes = (self._encode_multiclass(),) * len(self._ranges)
        else:
            self.classes = tuple(map(self._encode_classes, range(len(self.labels))))
        self.labels = list(map(self._fit_scale, range(len(self.labels))))
        self._check_loss()

    def encode(self, table: Table) -> Exact | None:
        """Return the targets of `table` as rows × outputs, or None, with a note, if a label is of no known class."""
        parts = []
        for label, classes in zip(self.labels, self.classes, strict=False):
            column = table.find_column(label.name)
            if classes is None:
                numbers = read_column(table, column, self._format)
                parts.append(label.scale.apply(numbers).normalize() if label.scale else numbers)
                continue
            indices = read_class_indices(table, column, label.classes, self._format)[:, None]
            if indices.min() < 0:
                value = table.columns[column][int(indices.argmin())]
                self.notes.append(
                    f"there is no test score: '{label.name}' is {value} in a test row, "
                    f"but its classes are {_format_classes(label.classes)}; label both tables alike"
                )
                return None
            if self._is_class_column:
                indices = (indices == np.arange(len(label.classes))).astype(np.intp)
            parts.append(Exact.from_fractions([classes.negative, classes.positive])[indices])
        return Exact.join(parts, np.hstack)

    def _make_output_count_error(self, problem: str, fix: str) -> CompileError:
        outputs = format_count(len(self._ranges), "output" if self._layers[-1].conv else "unit")
        where = ("layers", len(self._layers) - 1, "units")
        return CompileError(f"the last layer has {outputs}, but {problem}", fix, where)

    def _find_output_classes(self, column: int) -> ClassNames:
        """Return the classes of `column`, one for each output."""
        classes: ClassNames = list_text_values(self._table, column)
        classes = classes or tuple(self._read_numbers(0).list_distinct(MAX_CLASSES + 1))
        if len(classes) != len(self._ranges) or len(classes) > MAX_CLASSES:
            raise self._make_class_count_error(column, classes)
        return classes

    def _make_class_count_error(self, column: int, classes: ClassNames) -> CompileError:
        count = f"over {MAX_CLASSES} values" if len(classes) > MAX_CLASSES else format_count(len(classes), "value")
        fix = f"write 'units: {len(classes)}', one for each class"
        if not 2 <= len(classes) <= MAX_CLASSES:
            fix = f"use 2 to {MAX_CLASSES} classes or, for a numeric label, one output"
        return self._make_output_count_error(
            f"'{self._table.names[column]}' has {count} ({_format_classes(classes)})", fix
        )

    def _is_one_hot(self) -> bool:
        """Whether the labels are several columns of the same two classes, with exactly one positive in each row."""
        classes = self.labels[0].classes
        if not classes or not 1 < len(self.labels) <= MAX_CLASSES or "threshold" in self._keys:
            return False
        if any(label.classes != classes for label in self.labels):
            return False
        indices = [read_class_indices(self._table, k, classes, self._format) for k in self._section.label_columns]
        return bool((np.sum(indices, axis=0) == 1).all())

    def _encode_multiclass(self) -> Classes:
        """Return the targets that all outputs share, since their values are compared."""
        if "threshold" in self._keys:
            raise self._keys["threshold"].make_error("the largest output is the prediction", "remove 'threshold'")
        if self._loss == "errors":
            return Classes(*targets.UNSIGNED, None)
        values = None if self._is_class_column else _to_ascending_pair(self.labels[0].classes)
        classes = targets.encode_classes(targets.merge_ranges(self._ranges), self._loss, values, self._rescale)
        return replace(classes, threshold=None)

    def _check_loss(self) -> None:
        if any(pair and targets.is_constant_at(self._loss, pair.negative) for pair in set(self.classes)):
            self.notes.append("the loss ignores the output for the negative class; 'rescale_labels: true' makes it −1")
        if get_loss(self._loss).is_logit and self._ranges[0].supremum <= 1 and not self._ranges[0].levels:
            self.notes.append(f"'{self._loss}' takes logits, so the last layer needs no activation")

    def _read_numbers(self, index: int) -> Exact:
        return read_column(self._table, self._section.label_columns[index], self._format)

    def _find_two_classes(self, column: int) -> ClassNames:
        """Return the negative and positive class of `column`, or () for regression."""
        classes: ClassNames = list_text_values(self._table, column)
        if classes and len(classes) != 2:
            raise self._make_class_count_error(column, classes)
        if not classes:
            classes = tuple(read_column(self._table, column, self._format).list_distinct(3))
            if classes in ((1,), (-1,), (0,)):
                classes = targets.UNSIGNED if classes == (0,) else targets.SIGNED
            if len(classes) != 2:
                return ()
            if normalize_name(str(self._table.columns[column][0])) in BOOLEAN_VALUES and self._has_boolean_positive():
                classes = _get_boolean_spellings(self._table.columns[column])
        if any(_is_named(classes[1], entry) for entry in self._positives):
            return classes
        if any(_is_named(classes[0], entry) for entry in self._positives):
            return classes[::-1]
        if isinstance(classes[0], Fraction):
            return classes
        if not self._positives:
            fix = f"name the positive class under 'data', as in 'positive: {classes[1]}'"
            raise self._table.make_cell_error(0, column, "holds a text label", fix)
        fix = suggest_name(self._positives[0].read_text(), list(map(str, classes)))
        raise self._keys["positive"].make_error(f"'positive' names no value of '{self._table.names[column]}'", fix)

    def _has_boolean_positive(self) -> bool:
        return any(entry.read_text().lower() in BOOLEAN_VALUES for entry in self._positives)

    def _check_positives(self) -> None:
        """Reject an unused positive class, since ignoring it could swap the classes."""
        for entry in self._positives:
            if not any(
                _is_named(label.classes[1], entry)
                for label in self.labels
                if label.classes and not self._is_class_column
            ):
                message = f"'{entry.read_text()}' is not the positive class of any label"
                raise entry.make_error(message, "name one value of each label that has two values and one output")

    def _encode_classes(self, index: int) -> Classes | None:
        label = self.labels[index]
        if not label.classes:
            if "threshold" in self._keys and not any(other.classes for other in self.labels):
                raise self._keys["threshold"].make_error(f"'{label.name}' has no classes", "remove 'threshold'")
            return None
        values = _to_ascending_pair(label.classes)
        # With one class in the data, the other is only inferred, and gives no reason to rescale.
        rescale = False if values and len(self._read_numbers(index).list_distinct(2)) == 1 else self._rescale
        classes = targets.encode_classes(self._ranges[index], self._loss, values, rescale)
        if (
            isinstance(label.classes[0], Fraction)
            and values != (classes.negative, classes.positive)
            and self._loss != "errors"
        ):
            self.notes.append(
                f"the classes {_format_classes(label.classes)} of '{label.name}' are encoded as "
                f"{_format_classes((classes.negative, classes.positive))}, to suit the output and the loss"
            )
        if "threshold" not in self._keys:
            return classes
        entry, output = self._keys["threshold"], self._ranges[index]
        is_reencoded = values != (classes.negative, classes.positive) and self._rescale is not False
        if is_reencoded and output.low < output.high and not output.low < entry.read_number() <= output.high:
            message = f"'threshold' applies to the output, which ranges from {output.low:.6g} to {output.high:.6g}"
            raise entry.make_error(message, "give a value in that range, or remove 'threshold'")
        return replace(classes, threshold=entry.read_number())

    def _fit_scale(self, index: int) -> Label:
        label = self.labels[index]
        if label.classes or self._rescale is False:
            return label
        values = self._read_numbers(index).to_floats()[:, 0]
        if not np.ptp(values) or not (self._rescale or is_least_at_label(self._loss)):
            return label
        is_needed = self._rescale or is_out_of_range(self._ranges[index], values)
        if not is_needed and ("scale" not in self._keys or len(values) < _MIN_ROWS_FOR_STATISTICS):
            return label
        scaler = LabelScaler(self._layers, self._inputs, values, index, self._loss)
        if not is_needed and not scaler.is_ill_scaled():
            return label
        shift, divisor = scaler.fit()
        self.notes.append(
            f"'{label.name}' is rescaled to suit the output: losses are for (y {'−+'[shift < 0]} "
            f"{float(abs(shift)):.12g})/{float(divisor):g}, and predictions are in its own units"
        )
        return replace(label, scale=ColumnScale(shift, divisor))


def _to_ascending_pair(classes: ClassNames) -> targets.Pair | None:
    """Return `classes` if they are two numbers of which the positive one is larger."""
    first, second = classes
    return (first, second) if isinstance(first, Fraction) and isinstance(second, Fraction) and first < second else None


def _is_named(value: str | Fraction, entry: Entry) -> bool:
    if isinstance(value, Fraction):
        return parse_number(entry.read_text(), ".") == value
    return normalize_value(value) == normalize_value(entry.read_text())


def _get_boolean_spellings(cells: Iterable[object]) -> tuple[str, str]:
    spellings = {normalize_name(text): text.strip() for text in map(str, cells)}
    return spellings.get("false", "false"), spellings.get("true", "true")


def _format_classes(classes: ClassNames) -> str:
    names = [value if isinstance(value, str) else f"{float(value):.12g}" for value in classes]
    return " and ".join(names) if len(names) == 2 else format_list(names, 5)
