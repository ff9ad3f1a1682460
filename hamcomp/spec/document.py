"""A spec as a tree of entries with source locations, and typed readers for their values."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from hamcomp.passes.errors import CompileError, TooLarge, suggest_name
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span
from hamcomp.runtime.files import PathLike, read_text

MAX_SPEC_BYTES = 2**21
MAX_NESTING = 20
MAX_ALIASES = 1000
MAX_ENTRIES = 2**18  # with every alias expanded

_ENTRY_CHARACTERS = 8  # A long text counts as one entry for each of these, so that aliases cannot multiply it.
_MAX_MAGNITUDE = 10**300
_NUMBER = re.compile(
    r"[-+−]?((\d{1,999}(\.\d{0,999})?|\.\d{1,999})([eE][-+]?\d{1,3})?|\d{1,999}/0{0,9}[1-9]\d{0,999})", re.ASCII
)
_PREFIXED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTED_OR_BLANK = re.compile(r"""(?<![^\s\[{,:])("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')|[\t\xa0]""")
# JSON and YAML 1.2 allow these inside quotes, where the parser applies the rules of YAML 1.1.
_UNESCAPED = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


@dataclass(frozen=True)
class Entry:
    """A value of the spec: a dict or list of entries, or a scalar. From a file, a scalar is its text, or None."""

    value: Any
    name: str = "the spec"
    span: Span | None = field(default=None, repr=False)
    key_span: Span | None = field(default=None, repr=False)

    def make_error(self, message: str, fix: str) -> InputError:
        return InputError(message, fix, self.span)

    def make_type_error(self, kind: str, example: str) -> InputError:
        return self.make_error(f"{self.name} must be {kind}", f"write, for example, {example}")

    @contextmanager
    def attach_source_location(self) -> Iterator[None]:
        """Give any CompileError the location of this entry, or of the descendant that it names."""
        try:
            yield
        except InputError:
            raise
        except CompileError as error:
            entry = self
            for key in error.where:
                entry = entry.get_child(key) or entry
            span = Span(entry.span.file) if entry.span and entry.name == "the spec" else entry.span
            kind = InputTooLarge if isinstance(error, TooLarge) else InputError
            raise kind(error.message, error.fix, span) from None

    def get_child(self, key: str | int) -> Entry | None:
        if isinstance(self.value, dict):
            return next((entry for name, entry in self.value.items() if name.strip().lower() == key), None)
        return self.value[key] if isinstance(self.value, list) and isinstance(key, int) else None

    def read_keys(self, required: Collection[str] = (), optional: Collection[str] = ()) -> dict[str, Entry]:
        """Return a mapping's entries under the `required` and `optional` keys, matched in any letter case."""
        known = {key.lower(): key for key in [*required, *optional]}
        found: dict[str, Entry] = {}
        for key, entry in self.read_mapping(f"{{{next(iter(known))}: …}}").items():
            name = known.get(key.strip().lower())
            if name is None:
                raise InputError(
                    f"unknown key '{key}' in {self.name}", _suggest_key_fix(key, known.values()), entry.key_span
                )
            if name in found:
                raise InputError(f"the key '{key}' is given twice", "remove one", entry.key_span)
            found[name] = entry
        for key in required:
            if key not in found:
                raise InputError(f"{self.name} has no '{key}'", f"add '{key}: …'", self.key_span or self.span)
        return found

    def read_mapping(self, example: str) -> dict[str, Entry]:
        if not isinstance(self.value, dict):
            raise self.make_type_error("a mapping", example)
        return self.value

    def read_list(self, example: str) -> list[Entry]:
        if isinstance(self.value, np.ndarray) and self.value.ndim:
            return build_entry(self.value.tolist(), self.name).value
        if not isinstance(self.value, list) or not self.value:
            raise self.make_type_error("a list that is not empty", example)
        return self.value

    def read_one_or_more(self) -> list[Entry]:
        return self.read_list("[a, b]") if self.is_list else [self]

    def read_text(self) -> str:
        if not isinstance(self.value, str | Real) or self.value == "":
            raise self.make_error(f"{self.name} must be a string", "write it out, in quotes if it holds , or :")
        return str(self.value).strip()

    def read_choice(self, choices: Collection[str]) -> str:
        word = self.read_text().lower()
        if word not in choices:
            raise self.make_error(f"unknown value '{self.read_text()}' for {self.name}", suggest_name(word, choices))
        return word

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list | np.ndarray)

    @property
    def is_number(self) -> bool:
        text = str(self.value).strip() if isinstance(self.value, str | Real) else ""
        return bool(_NUMBER.fullmatch(text) or _PREFIXED_INTEGER.fullmatch(text))

    def read_number(self) -> Fraction:
        """Return the exact value of a decimal, a fraction such as 1/3, or a 0x or 0o integer."""
        if not self.is_number:
            raise self.make_type_error("a number", "0.5")
        text = self.read_text().replace("−", "-")
        if abs(value := Fraction(int(text, 0) if _PREFIXED_INTEGER.fullmatch(text) else text)) > _MAX_MAGNITUDE:
            raise self.make_error(f"{self.name} is too large", "keep numbers within ±1e300")
        return value

    def read_positive(self) -> Fraction:
        if float(self.read_number()) <= 0:
            raise self.make_type_error("above 0", "10")
        return self.read_number()

    def read_integer(self, low: int, high: int) -> int:
        if not self.is_number or self.read_number().denominator != 1 or not low <= self.read_number() <= high:
            raise self.make_error(
                f"{self.name} must be an integer from {low:,} to {high:,}", "choose one in that range"
            )
        return int(self.read_number())

    def read_boolean(self) -> bool:
        return self.read_choice(["true", "false"]) == "true"

    def to_python(self) -> Any:
        """Convert to dicts, lists and scalars: the inverse of `build_entry`."""
        if isinstance(self.value, dict):
            return {key: entry.to_python() for key, entry in self.value.items()}
        return [entry.to_python() for entry in self.value] if isinstance(self.value, list) else self.value


def _suggest_key_fix(key: str, known: Collection[str]) -> str:
    """Suggest a fix for an unknown `key`, which may be part of a value that YAML split at a comma."""
    if ":" in key:
        return "put a space after the colon"
    if not key[:1].isalpha() or ")" in key:
        return "inside {…}, put quotes around an expression that holds a comma, and write decimals with a point"
    return suggest_name(key, known)


def build_entry(value: Any, name: str = "the spec", span: Span | None = None, depth: int = 0) -> Entry:
    """Convert the Python object `value`, called `name` and located at `span`. A key set to None is omitted."""
    if depth > MAX_NESTING:
        raise InputError(f"the content is nested over {MAX_NESTING} deep", "flatten it", span)
    if isinstance(value, Mapping):
        present = {str(key): item for key, item in value.items() if item is not None}
        value = {key: build_entry(item, f"'{key}'", span, depth + 1) for key, item in present.items()}
    elif isinstance(value, list | tuple):
        value = [build_entry(item, _format_item_name(name), span, depth + 1) for item in value]
    return Entry(value, name, span, span)


def _format_item_name(name: str) -> str:
    return name if name.startswith("an item") else f"an item of {name}"


def read_document(path: PathLike) -> Entry:
    """Parse the YAML 1.2 or JSON file at `path`."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text = _QUOTED_OR_BLANK.sub(_normalize_token, read_text(path, MAX_SPEC_BYTES))
    # A YAML 1.2 processor must accept every minor version, and the parser knows only two.
    text = re.sub(r"(?m)^%YAML +1\.\d+", "%YAML 1.2", text)
    builder = _EntryBuilder(str(path), text.split("\n"))
    try:
        return builder.build(YAML(typ="safe", pure=True).parse(text))
    except InputError:
        raise
    except (YAMLError, ValueError, OverflowError) as error:  # An escape past U+10FFFF raises the last two.
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
        fix = "check the indentation and brackets, and put quotes around text that holds : or starts with *"
        span = builder.locate(mark, mark) if mark else Span(str(path))
        raise InputError(f"this is not valid YAML: {problem}", fix, span) from None


def _normalize_token(match: re.Match[str]) -> str:
    """Replace a tab or no-break space outside quotes, where editors insert them and YAML forbids them."""
    if match[0].startswith('"'):
        return _UNESCAPED.sub(lambda character: f"\\u{ord(character[0]):04x}", match[0])
    return {"\t": "  ", "\xa0": " "}.get(match[0], match[0])


class _EntryBuilder:
    """Builds entries from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, file: str, lines: list[str]) -> None:
        self.file = file
        self.lines = lines
        self.anchors: dict[str, tuple[Entry, int]] = {}
        self.aliases = 0
        self.entries = 0

    def locate(self, start: Any, end: Any) -> Span:
        line = min(start.line, len(self.lines) - 1)
        length = end.column - start.column if end.line == start.line else 1
        return Span(self.file, line + 1, start.column, length, self.lines[line])

    def build(self, events: Iterator[Any]) -> Entry:
        starts = (event for event in events if _get_event_kind(event) == "DocumentStart")
        documents = [
            entry for _ in starts if (entry := self._build_node(next(events), events, "the spec", 0)).value is not None
        ]
        if len(documents) != 1:
            problem = "holds several YAML documents" if documents else "is empty"
            raise InputError(
                f"the spec {problem}", "keep one spec in it; 'hamcomp example' lists some", Span(self.file)
            )
        return documents[0]

    def _build_node(self, event: Any, events: Iterator[Any], name: str, depth: int) -> Entry:
        span = self.locate(event.start_mark, event.end_mark)
        before = self.entries
        self.entries += max(1, len(getattr(event, "value", "")) // _ENTRY_CHARACTERS)
        if _get_event_kind(event) == "Alias":
            if event.anchor not in self.anchors:
                raise InputError(
                    f"the alias '*{event.anchor}' has no anchor before it",
                    "define it first, or quote the text",
                    span,
                )
            entry, size = self.anchors[event.anchor]
            self.aliases, self.entries = self.aliases + 1, self.entries + size
        if depth > MAX_NESTING or self.aliases > MAX_ALIASES or self.entries > MAX_ENTRIES:
            limits = f"{MAX_NESTING} levels, {MAX_ALIASES:,} aliases or {MAX_ENTRIES:,} values"
            raise InputTooLarge(f"the spec is past the limit of {limits}", "simplify it", span)
        if _get_event_kind(event) == "Alias":
            return replace(entry, name=name)
        value: Any
        if _get_event_kind(event) == "Scalar":
            is_null = event.tag == "tag:yaml.org,2002:null" or (event.implicit[0] and event.value in _NULLS)
            # JSON escapes a character past U+FFFF as a surrogate pair.
            value = None if is_null else event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        elif _get_event_kind(event) == "SequenceStart":
            value = [
                self._build_node(item, events, _format_item_name(name), depth + 1) for item in _iter_until_end(events)
            ]
        else:
            value = self._build_mapping(events, depth + 1)
        entry = Entry(value, name, span)
        if event.anchor:
            self.anchors[event.anchor] = entry, self.entries - before
        return entry

    def _build_mapping(self, events: Iterator[Any], depth: int) -> dict[str, Entry]:
        inherited: dict[str, Entry] = {}
        own: dict[str, Entry] = {}
        for event in _iter_until_end(events):
            key = self._build_node(event, events, "a key", depth)
            if key.read_text() in own:
                raise key.make_error(f"the key '{key.read_text()}' is given twice", "remove one")
            entry = self._build_node(next(events), events, f"'{key.read_text()}'", depth)
            if key.read_text() == "<<":
                for parent in reversed(entry.read_one_or_more()):
                    inherited |= parent.read_mapping("<<: *name")
            else:
                own[key.read_text()] = replace(entry, key_span=key.span)
        # A key such as 'units:1' is a typing error that parses with a null value, and must still be reported.
        return {key: e for key, e in (inherited | own).items() if e.value is not None or not key.isidentifier()}


def _get_event_kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")


def _iter_until_end(events: Iterator[Any]) -> Iterator[Any]:
    while not _get_event_kind(event := next(events)).endswith("End"):
        yield event
