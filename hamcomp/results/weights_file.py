"""The weights file: JSON with a format version. A value that no short decimal gives is written as "p/q"."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from hamcomp.data.cells import NumberFormat
from hamcomp.data.columns import Columns, Label
from hamcomp.data.labels import ClassNames
from hamcomp.data.scaling import MAX_LEVELS, ColumnScale
from hamcomp.passes.algebra.exact import to_decimal_fraction
from hamcomp.passes.frontend.encode import Classes, is_multiclass
from hamcomp.passes.frontend.shapes import Convolution, iter_shapes
from hamcomp.passes.limits import MAX_LAYERS, MAX_LINKS
from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.files import PathLike, read_json, write_json
from hamcomp.spec.document import Entry, build_entry
from hamcomp.spec.layers import read_activation, read_fixed_weight, read_size

FORMAT = "hamcomp-weights"
VERSION = 2

_SCALE_KEYS = ("shift", "divisor", "levels", "low", "high")

type Fields = dict[str, Entry]


@dataclass(frozen=True)
class TrainedLayer:
    activation: str
    weights: tuple[
        tuple[Fraction | None, ...], ...
    ]  # units × inputs, or channels × kernel; None where there is no link
    biases: tuple[Fraction, ...]
    conv: Convolution | None = None

    @property
    def units(self) -> int:
        return len(self.biases)


@dataclass(frozen=True, repr=False)
class Weights:
    """The content of a weights file: a trained network or, with no `columns`, the values of a function's variables."""

    columns: Columns | None = None
    layers: tuple[TrainedLayer, ...] = ()
    classes: tuple[Classes | None, ...] = ()
    variables: dict[str, Fraction] = field(default_factory=dict)

    def save(self, path: PathLike, inputs: Sequence[PathLike] = ()) -> None:
        """Write the weights file, unless `path` is one of `inputs`."""
        content = {"variables": self.variables} if self.columns is None else self._describe_network(self.columns)
        write_json(path, _to_json({"format": FORMAT, "version": VERSION, **content}), inputs)

    def _describe_network(self, columns: Columns) -> dict[str, Any]:
        inputs: list[dict[str, Any]] = [{"name": name, "category": value} for name, value in columns.list_inputs()]
        for record, scale in zip(inputs, columns.scales, strict=False):
            record |= _describe_scale(scale)
        outputs = []
        for label, classes in zip(columns.labels, self.classes, strict=False):
            output = {"name": label.name, **_describe_scale(label.scale)}
            if classes:
                output |= {"negative": classes.negative, "positive": classes.positive, "cut": classes.threshold}
                output["words" if isinstance(label.classes[0], str) else "values"] = label.classes
            outputs.append(output)
        table = vars(columns.number_format) | {
            "column_count": columns.column_count,
            "categories": columns.categories or None,
            "fills": columns.fills or None,
            "drops_missing": columns.drops_missing or None,
        }
        return {"table": table, "inputs": inputs, "outputs": outputs, "layers": self.layers}


def _describe_scale(scale: ColumnScale | None) -> dict[str, Any]:
    return {key: getattr(scale, key) for key in _SCALE_KEYS[: None if scale.levels else 2]} if scale else {}


def to_python_number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def _to_json(value: Any) -> Any:
    if isinstance(value, TrainedLayer | Convolution):
        return _to_json(vars(value))
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_to_json, value))
    if not isinstance(value, Fraction):
        return value
    return to_python_number(value) if abs(value) < 2**53 and to_decimal_fraction(float(value)) == value else str(value)


def read_versioned(path: PathLike, kind: str, newest: int, made_by: str) -> Entry:
    """Read the JSON at `path`, if its format is `kind`, up to version `newest`, as the command `made_by` writes it."""
    root = build_entry(read_json(path), "the file", Span(str(path)))
    found, version = root.get_child("format"), root.get_child("version")
    if found is None or found.value != kind or version is None:
        raise root.make_error(f"this is not a {kind} file", f"use a file written by '{made_by}'")
    if version.read_integer(1, 10**9) > newest:
        message = f"the file has format version {version.value}, and this release reads up to {newest}"
        raise root.make_error(message, "upgrade hamcomp")
    return root


def read_weights(path: PathLike) -> Weights:
    """Read the weights file at `path`. Version 2 only adds optional keys to version 1."""
    root = read_versioned(path, FORMAT, VERSION, "hamcomp run SPEC -o FILE")
    if variables := root.get_child("variables"):
        return Weights(variables={name: e.read_number() for name, e in variables.read_mapping('{"w": 0.5}').items()})
    keys = root.read_keys(["format", "version", "inputs", "outputs", "layers"], ["table"])
    inputs = _read_records(keys["inputs"], "category", *_SCALE_KEYS)
    outputs = _read_records(keys["outputs"], "negative", "positive", "cut", "words", "values", "shift", "divisor")
    columns = _read_columns(keys.get("table", Entry({})), inputs, outputs)
    layers = tuple(map(_read_layer, keys["layers"].read_list('[{"activation": …}]')))
    with root.attach_source_location():
        shapes = list(iter_shapes(layers, len(inputs)))
    pairs = list(zip(layers, shapes, strict=True))
    if any(len(layer.weights) != layer.units or {*map(len, layer.weights)} != {s.window_size} for layer, s in pairs):
        raise _make_corruption_error(root, "a layer does not have one weight for each unit and input")
    classes, output_count = tuple(map(_read_classes, outputs)), layers[-1].units * shapes[-1].position_count
    is_class_column = len(outputs) == 1 and is_multiclass(classes)
    classes *= len(columns.labels[0].classes) if is_class_column else 1
    has_two_classes = all(len(label.classes) in (0, 2) for label in columns.labels)
    is_uniform = len({is_multiclass([pair]) for pair in classes}) == 1
    if len(classes) != output_count or not is_uniform or not (output_count > 1 if is_class_column else has_two_classes):
        raise _make_corruption_error(root, "the layers do not match the outputs")
    if len(layers) > MAX_LAYERS or sum(k.units * s.position_count * s.window_size for k, s in pairs) > MAX_LINKS:
        raise _make_corruption_error(root, "the network exceeds the limits on layers or links")
    return Weights(columns, layers, classes)


def _read_columns(entry: Entry, inputs: list[Fields], outputs: list[Fields]) -> Columns:
    keys = entry.read_keys(optional=["decimal", "separator", "column_count", "categories", "fills", "drops_missing"])
    categories, fills = (keys[key].read_mapping("{}") if key in keys else {} for key in ("categories", "fills"))
    columns = Columns(
        tuple(dict.fromkeys(fields["name"].read_text() for fields in inputs)),
        tuple(map(_read_label, outputs)),
        tuple(map(_read_scale, inputs)) if any("shift" in fields for fields in inputs) else (),
        NumberFormat(
            keys["decimal"].read_choice([".", ","]) if "decimal" in keys else None,
            str(keys["separator"].value) if "separator" in keys else None,
        ),
        {name: tuple(item.read_text() for item in e.read_list('["a", "b"]')) for name, e in categories.items()},
        {name: e.read_text() if name in categories else e.read_number() for name, e in fills.items()},
        "drops_missing" in keys and keys["drops_missing"].read_boolean(),
        keys["column_count"].read_integer(1, MAX_LINKS) if "column_count" in keys else None,
    )
    if len(columns.list_inputs()) != len(inputs) or not {*categories, *fills} <= {*columns.features}:
        raise _make_corruption_error(inputs[0]["name"], "the categories and fill values do not match the inputs")
    return columns


def _make_corruption_error(entry: Entry, problem: str) -> InputError:
    return entry.make_error(f"the weights file is damaged: {problem}", "save the weights again")


def _read_records(entry: Entry, *optional: str) -> list[Fields]:
    return [item.read_keys(["name"], optional) for item in entry.read_list('[{"name": "x1"}]')]


def _read_numbers(fields: Fields, *names: str) -> list[Fraction]:
    if missing := [name for name in names if name not in fields]:
        raise _make_corruption_error(fields["name"], f"'{fields['name'].read_text()}' has no '{missing[0]}'")
    return [fields[name].read_number() for name in names]


def _read_scale(fields: Fields) -> ColumnScale:
    shift, _ = _read_numbers(fields, "shift", "divisor")
    if "levels" not in fields:
        return ColumnScale(shift, fields["divisor"].read_positive())
    levels = fields["levels"].read_integer(2, MAX_LEVELS)
    return ColumnScale(shift, fields["divisor"].read_positive(), levels, *_read_numbers(fields, "low", "high"))


def _read_classes(fields: Fields) -> Classes | None:
    if fields.keys() <= {"name", "shift", "divisor"}:
        return None
    negative, positive = _read_numbers(fields, "negative", "positive")
    return Classes(negative, positive, fields["cut"].read_number() if "cut" in fields else None)


def _read_label(fields: Fields) -> Label:
    name, classes = fields["name"].read_text(), _read_classes(fields)
    if classes is None:
        return Label(name, scale=_read_scale(fields) if len(fields) > 1 else None)
    names: ClassNames = (classes.negative, classes.positive)
    if "words" in fields:
        names = tuple(item.read_text() for item in fields["words"].read_list('["no", "yes"]'))
    elif "values" in fields:
        names = tuple(item.read_number() for item in fields["values"].read_list("[3, 8]"))
    return Label(name, names)


def _read_layer(entry: Entry) -> TrainedLayer:
    keys = entry.read_keys(["activation", "weights", "biases"], ["conv"])
    rows = (row.read_list("[1, -1]") for row in keys["weights"].read_list("[[1, -1]]"))
    weights = tuple(tuple(map(read_fixed_weight, row)) for row in rows)
    biases = tuple(bias.read_number() for bias in keys["biases"].read_list("[0]"))
    conv = None
    if "conv" in keys:
        sizes = keys["conv"].read_keys(["kernel", "stride"], ["image"])
        conv = Convolution(**{name: read_size(size) for name, size in sizes.items()})
    return TrainedLayer(read_activation(keys["activation"]), weights, biases, conv)
