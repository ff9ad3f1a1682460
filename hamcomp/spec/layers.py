"""The spec's `layers`, `loss` and `penalty`, and the checks of their shapes against the data."""

import re
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction

from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.expression import parse
from hamcomp.passes.algebra.formula import Formula
from hamcomp.passes.errors import suggest_name
from hamcomp.passes.frontend.encode import Encoding, Layer, Link
from hamcomp.passes.frontend.functions import ACTIVATIONS, LOSSES, parse_activation
from hamcomp.passes.frontend.shapes import Convolution, Size, iter_shapes
from hamcomp.passes.limits import MAX_BITS, MAX_FIT_DEGREE, MAX_LAYERS, MAX_LINKS
from hamcomp.runtime.text import format_count
from hamcomp.spec.document import Entry

ENCODINGS = {
    "spin": Encoding(1, Fraction(-1), Fraction(1)),
    "binary": Encoding(1, Fraction(0), Fraction(1)),
}
_RESERVED_NAMES = ("true", "false", "null", "none", "nan", "inf")


def read_encoding(entry: Entry) -> Encoding:
    if isinstance(entry.value, list):
        raise entry.make_type_error("an encoding", "spin or {bits: 3, range: [-1, 1]}")
    if not isinstance(entry.value, dict):
        if entry.read_text().lower() not in ENCODINGS:
            fix = suggest_name(entry.read_text(), [*ENCODINGS, "{bits: 3, range: [-1, 1]}"])
            raise entry.make_error(f"unknown encoding '{entry.read_text()}'", fix)
        return ENCODINGS[entry.read_text().lower()]
    keys = entry.read_keys(["bits", "range"], ["endpoint"])
    ends = [
        end.read_number() if end.is_number else read_formula(end, []).value
        for end in keys["range"].read_list("[-1, 1]")
    ]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise keys["range"].make_type_error("two numbers, the lower first", "[-1, 1]")
    endpoint = keys["endpoint"].read_boolean() if "endpoint" in keys else True
    return Encoding(keys["bits"].read_integer(1, MAX_BITS), ends[0], ends[1], endpoint)


def read_formula(entry: Entry, symbols: Collection[str]) -> Formula:
    with entry.attach_source_location():
        return parse(entry.read_text(), symbols)


def read_activation(entry: Entry) -> str:
    name = _read_function_name(entry, "activation", ACTIVATIONS, "z")
    with entry.attach_source_location():
        formula = parse_activation(name, 1)
    if not formula.symbols:
        raise entry.make_error("the activation does not depend on z", "write it in z, as in z**3 - z")
    return name


def read_loss(entry: Entry) -> str:
    name = _read_function_name(entry, "loss", LOSSES, "Y")
    if name not in LOSSES and "Y" not in read_formula(entry, ["Y", "y"]).symbols:
        raise entry.make_error(
            "the loss does not depend on the output Y", "write it in Y and the label y, as in (Y - y)**2"
        )
    return name


def _read_function_name(entry: Entry, kind: str, table: Collection[str], variable: str) -> str:
    text = entry.read_text()
    if text.lower() in table:
        return text.lower()
    if re.fullmatch(r"[^\W\d][\w ]+", text):
        fix = suggest_name(text, table)
        raise entry.make_error(
            f"unknown {kind} '{text}'",
            fix if fix.startswith("write") else f"{fix}, or an expression in {variable}",
        )
    return text


def read_layers(entry: Entry, image: Entry | None) -> list[Layer]:
    """Read the list of layers `entry`. `image` is `data.shape`, which a first convolution needs."""
    items = entry.read_list("[{units: 1, weights: spin}]")
    if len(items) > MAX_LAYERS:
        raise entry.make_error(f"the network has {len(items):,} layers; the limit is {MAX_LAYERS}", "use fewer")
    return [_read_layer(item, None if depth else image) for depth, item in enumerate(items)]


def _read_layer(entry: Entry, image: Entry | None) -> Layer:
    keys = entry.read_keys(["units"], ["weights", "bias", "activation", "pattern", "degree", "conv"])
    units, weights, bias = keys["units"].read_integer(1, MAX_LINKS), keys.get("weights"), keys.get("bias")
    pattern = _read_matrix(keys["pattern"], _read_link) if "pattern" in keys else None
    has_names = any(isinstance(link, str) for row in pattern or () for link in row)
    if weights is None and (has_names or not pattern):
        raise entry.make_error("this layer has no 'weights'", "add, for example, 'weights: spin'")
    if weights and pattern and (weights.is_list or (has_names and weights.is_number)):
        raise weights.make_error("'weights' fixes weights that the pattern sets", "give an encoding, such as spin")
    if weights and weights.is_list:
        pattern, weights = _read_matrix(weights, read_fixed_weight), None
    biases = tuple(item.read_number() for item in bias.read_list("[0, 1]")) if bias and bias.is_list else None
    if bias and biases and len(biases) != units:
        message = f"'bias' has {format_count(len(biases), 'value')} for {format_count(units, 'unit')}"
        raise bias.make_error(message, "give one for each unit, or an encoding such as {bits: 3, range: [-1, 1]}")
    return Layer(
        units,
        _read_number_or_encoding(weights) if weights else None,
        biases or (_read_number_or_encoding(bias) if bias else Fraction(0)),
        read_activation(keys["activation"]) if "activation" in keys else "identity",
        pattern,
        keys["degree"].read_integer(1, MAX_FIT_DEGREE) if "degree" in keys else None,
        _read_convolution(keys["conv"], image) if "conv" in keys else None,
    )


def _read_convolution(entry: Entry, image: Entry | None) -> Convolution:
    """Read a layer's `conv` from `entry`, with the size of its `image` if it is the first layer."""
    keys = entry.read_keys(["kernel"], ["stride"])
    stride = read_size(keys["stride"]) if "stride" in keys else (1, 1)
    return Convolution(read_size(keys["kernel"]), stride, read_size(image) if image else None)


def read_size(entry: Entry) -> Size:
    """Read a height and a width from `entry`; a single number is both."""
    sizes = [item.read_integer(1, MAX_LINKS) for item in entry.read_one_or_more()]
    if entry.is_list and len(sizes) != 2:
        raise entry.make_type_error("a height and a width", "[3, 3], or [1, 8] for one dimension")
    return sizes[0], sizes[-1]


def _read_matrix(entry: Entry, read_link: Callable[[Entry], Link]) -> tuple[tuple[Link, ...], ...]:
    example = "[[1, 0], [0, 1]], with one row for each unit; a range goes in {bits: 3, range: [-1, 1]}"
    if not all(row.is_list for row in entry.read_list(example)):
        raise entry.make_type_error("a list of rows", example)
    return tuple(tuple(map(read_link, row.read_list("[1, 0]"))) for row in entry.read_list(example))


def read_fixed_weight(entry: Entry) -> Fraction | None:
    """Read the weight `entry`, where null is no link."""
    return None if entry.value is None else entry.read_number()


def _read_number_or_encoding(entry: Entry) -> Encoding | Fraction:
    return entry.read_number() if entry.is_number else read_encoding(entry)


def _read_link(entry: Entry) -> Link:
    if entry.is_number:
        return entry.read_number() or None
    if not entry.read_text().isidentifier() or entry.read_text().lower() in _RESERVED_NAMES:
        raise entry.make_type_error("a number, or a name made of letters, digits and _", "w1")
    return entry.read_text()


def check_shapes(entry: Entry, layers: Sequence[Layer], inputs: Exact) -> None:
    """Check `layers`, read from `entry`, against each other and against `inputs`."""
    votes_are_signed = _sample_distinct_values(inputs) in ({-1, 1}, {-1})
    for item, layer, shape in zip(entry.value, layers, iter_shapes(layers, inputs.shape[1]), strict=True):
        if layer.pattern is not None:
            _check_matrix(item.get_child("pattern") or item.get_child("weights"), layer.units, shape.window_size)
        if layer.activation == "majority" and votes_are_signed:
            message = "'majority' counts votes of 0 and 1, but this layer's inputs are ±1"
            raise item.get_child("activation").make_error(message, "write 'sign', which is the majority of ±1 votes")
        votes_are_signed = layer.activation == "sign"


def _check_matrix(entry: Entry, units: int, fan_in: int) -> None:
    if len(rows := entry.read_list("")) != units:
        message = f"{entry.name} has {format_count(len(rows), 'row')} for {format_count(units, 'unit')}"
        raise entry.make_error(message, "give one row for each unit")
    for row in rows:
        if (length := len(row.read_list(""))) != fan_in:
            message = f"this row has {format_count(length, 'link')}, but the layer has {format_count(fan_in, 'input')}"
            raise row.make_error(message, "give one entry for each input, or each entry of the kernel")


def _sample_distinct_values(matrix: Exact) -> set[Fraction]:
    """Return up to three distinct values of `matrix`. The first rows usually have three, which avoids a full sort."""
    head = matrix[:16].list_distinct(3)
    return set(head if len(head) == 3 else matrix.list_distinct(3))
