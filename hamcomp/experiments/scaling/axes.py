"""Which sizes to vary, and over which values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from hamcomp.passes.errors import CompileError, TooLarge, suggest_name
from hamcomp.passes.limits import MAX_BITS, MAX_EXPONENT, MAX_LAYERS, MAX_LINKS, MAX_STEPS

MAX_POINTS = 10_000
MAX_SAMPLES = 10**7
MAX_ANCILLAS = 10**7

# The axis label and the maximum of each size.
SIZES = {
    "hidden": ("units in each hidden layer", MAX_LINKS),
    "inputs": ("inputs", MAX_LINKS),
    "depth": ("hidden layers", MAX_LAYERS - 1),
    "kernel": ("side of each convolution kernel", MAX_LINKS),
    "channels": ("channels of each convolution", MAX_LINKS),
    "bits": ("bits per weight", MAX_BITS),
    "degree": ("degree of the activation", MAX_EXPONENT),
    "samples": ("samples", MAX_SAMPLES),
    "steps": ("steps", MAX_STEPS),
    "ancillas": ("ancillas allowed", MAX_ANCILLAS),
}

_MAX_DENSE_RANGE = 100
_SUBSAMPLED_LENGTH = 24
_RANGE = re.compile(r"([0-9]{1,12})(?::([0-9]{1,12})(?::([x*]?)([0-9]{1,12}))?)?")
_SYNTAX_HINT = "write, for example, hidden=2:8, hidden=2:64:2, hidden=2:64:x2 or hidden=2,3,5"

type Vary = str | Sequence[str] | Mapping[str, str | int | Iterable[int]]


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[int, ...]  # ascending
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return SIZES[self.name][0]


def read_axes(vary: Vary) -> list[Axis]:
    """Parse `vary`: text such as "hidden=2:8", a list of one or two such strings, or a mapping of names to values."""
    if isinstance(vary, Mapping):
        axes = [_read_axis(str(name), values) for name, values in vary.items()]
    else:
        axes = [_read_axis(*text.partition("=")[::2]) for text in ([vary] if isinstance(vary, str) else vary)]
    if not 1 <= len(axes) <= 2:
        raise CompileError(f"{len(axes)} sizes are varied", f"vary one, or two for a grid; {_SYNTAX_HINT}")
    if len({axis.name for axis in axes}) < len(axes):
        raise CompileError(f"'{axes[0].name}' is varied twice", "give all its values in one list, as in 2,3,8:10")
    _check_point_count(int(np.prod([len(axis.values) for axis in axes])))
    return axes


def _read_axis(name: str, values: str | int | Iterable[int]) -> Axis:
    name = name.strip().lower()
    if name not in SIZES:
        raise CompileError(f"cannot vary '{name}'", suggest_name(name, SIZES))
    notes: list[str] = []
    if isinstance(values, str):
        parts = [_parse_range(name, text, notes) for text in values.replace(" ", "").split(",")]
    else:
        parts = [values if isinstance(values, range) else list(values) if isinstance(values, Iterable) else [values]]
    _check_point_count(sum(map(len, parts)))
    flat_values = [value for part in parts for value in part]
    if not flat_values:
        raise CompileError(f"'{name}' is given no values", _SYNTAX_HINT)
    for value in flat_values:
        _check_value(name, value)
    return Axis(name, tuple(sorted(set(map(int, flat_values)))), tuple(notes))


def _parse_range(name: str, text: str, notes: list[str]) -> Sequence[int]:
    if not (match := _RANGE.fullmatch(text)):
        raise CompileError(f"cannot read '{text}' as values of '{name}'", _SYNTAX_HINT)
    first, last, is_factor, step = int(match[1]), int(match[2] or match[1]), bool(match[3]), int(match[4] or 1)
    _check_value(name, first)
    _check_value(name, last)
    if first > last:
        raise CompileError(f"the range {text} is descending", f"write {last}:{first}")
    if step < 1 + is_factor:
        raise CompileError(f"the range {text} does not advance", "use a step of 1 or more, or a factor of 2 or more")
    if is_factor:
        return [first, *(value for power in range(last.bit_length()) if (value := (first or 1) * step**power) <= last)]
    if match[4] or last - first < _MAX_DENSE_RANGE:
        return range(first, last + 1, step)
    # Odd and even fan-ins differ in their ties, so endpoints of equal parity give values of that parity.
    stride = 1 if (last - first) % 2 else 2
    grid = np.geomspace(first or 1, last, _SUBSAMPLED_LENGTH)
    subsampled = {first, *(first + stride * round((value - first) / stride) for value in grid)}
    notes.append(f"{name}={text} is sampled at {len(subsampled)} values, on a log scale; {text}:1 takes every one")
    return sorted(subsampled)


def _check_value(name: str, value: object) -> None:
    minimum, maximum = int(name != "ancillas"), SIZES[name][1]
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise CompileError(f"'{name}' cannot be {value}", f"use integers from {minimum} to {maximum:,}")


def _check_point_count(points: int) -> None:
    if points > MAX_POINTS:
        raise TooLarge(f"the sweep has {points:,} points; the limit is {MAX_POINTS:,}", "use a larger step")
