"""Write a copy of a spec with another anneal, and with data paths relative to the output directory.

The source text is edited, not serialised again, which preserves comments and the digits of every number.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hamcomp.passes.errors import CompileError
from hamcomp.runtime.diagnostics import InputError
from hamcomp.runtime.files import PathLike, read_text, write_atomically
from hamcomp.runtime.text import format_byte_size
from hamcomp.spec.document import MAX_SPEC_BYTES, Entry, read_document
from hamcomp.spec.problem import Problem

type Edit = tuple[int, int, str]  # start index, stop index, replacement

_COMMENT = re.compile(r"(?<!\S)#.*")


def write_spec(problem: Problem, anneal: dict[str, Any], path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Write the spec of `problem` with `anneal` to `path`, which must not be one of `inputs`."""
    content = problem.spec.to_python()
    if not content:
        raise CompileError("an operator has no spec to write", "pass the angles to compile(..., anneal=)")
    new_paths = _relocate_data_paths(problem, Path(path).parent.resolve())
    for key, new_path in new_paths.items():
        content[_find_key(content, "data")][key] = new_path
    content[_find_key(content, "anneal")] = anneal
    text = _format_json(content)
    with write_atomically(path, inputs) as temporary_path:
        if problem.path and ".json" not in (Path(path).suffix.lower(), problem.path.suffix.lower()):
            original = read_text(problem.path, MAX_SPEC_BYTES).replace("\t", "  ").replace("\xa0", " ")
            temporary_path.write_text(_apply_edits(original, problem, anneal, new_paths), encoding="utf-8")
            if _is_parsed_as(temporary_path, content):
                return
            # A text edit can miss a YAML alias or folded scalar. Fall back to JSON, preceded by the comments.
            text = "".join(f"{comment}\n" for comment in _COMMENT.findall(original)) + text
        temporary_path.write_text(text, encoding="utf-8")


def _find_key(mapping: dict[str, Any], name: str) -> str:
    """Return the key of `mapping` that matches `name`, ignoring case."""
    return next((key for key in mapping if key.strip().lower() == name), name)


def _relocate_data_paths(problem: Problem, output_directory: Path) -> dict[str, str]:
    """Return a new path for each data file whose path would resolve differently from `output_directory`."""
    if problem.data is None:
        return {}
    data = problem.spec.value[_find_key(problem.spec.value, "data")].value
    keys = [key for key in (_find_key(data, "train"), _find_key(data, "test")) if key in data]
    path_keys = [key for key in keys if isinstance(data[key].value, str | Path)]
    new_paths = {}
    for key, file in zip(path_keys, problem.data.files, strict=True):
        if (output_directory / Path(data[key].value).expanduser()).resolve() != file.resolve():
            # Use a relative path unless the only common ancestor is the root.
            has_common_ancestor = any(
                parent in (output_directory, *output_directory.parents) for parent in list(file.resolve().parents)[:-1]
            )
            new_paths[key] = Path(
                os.path.relpath(file.resolve(), output_directory) if has_common_ancestor else file.resolve()
            ).as_posix()
    return new_paths


def _format_json(content: dict[str, Any]) -> str:
    def convert_value(value: Any) -> Any:
        if hasattr(value, "columns"):
            raise CompileError("a data frame cannot be written in a spec", "save it as CSV, and name that in 'data'")
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    lines = [
        f"  {json.dumps(key)}: {json.dumps(_restore_numbers(value), default=convert_value, ensure_ascii=False)}"
        for key, value in content.items()
    ]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text.encode()) > MAX_SPEC_BYTES:
        raise CompileError(f"the spec would be over {format_byte_size(MAX_SPEC_BYTES)}", "keep the data in a CSV file")
    return text


def _restore_numbers(value: Any) -> Any:
    """Convert the string scalars in `value` to numbers and booleans, where that round-trips exactly."""
    if isinstance(value, dict):
        return {key: _restore_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_restore_numbers(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,15})(\.[0-9]+)?", value):
        return json.loads(value) if json.dumps(json.loads(value)) == value else value
    return value


def _is_parsed_as(path: Path, content: dict[str, Any]) -> bool:
    try:
        return bool(read_document(path).to_python() == _convert_scalars_to_text(content))
    except InputError:
        return False


def _convert_scalars_to_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _convert_scalars_to_text(item) for key, item in value.items()}
    return [_convert_scalars_to_text(item) for item in value] if isinstance(value, list) else str(value)


def _apply_edits(text: str, problem: Problem, anneal: dict[str, Any], new_paths: dict[str, str]) -> str:
    edits = [_build_anneal_edit(text, anneal)]
    for key, new_path in new_paths.items():
        edits.append(
            _build_path_edit(text, problem.spec.value[_find_key(problem.spec.value, "data")].value[key], new_path)
        )
    for start, stop, new in sorted(set(edits), reverse=True):
        text = text[:start] + new + text[stop:]
    return text


def _build_path_edit(text: str, entry: Entry, path: str) -> Edit:
    assert entry.span is not None
    start = sum(len(line) + 1 for line in text.split("\n")[: entry.span.line - 1]) + entry.span.column
    stop = start + entry.span.length
    anchor = re.match(r"(&\S+\s+)?", text[start:stop])
    written = path if re.fullmatch(r"[\w./][\w./-]*", path) else json.dumps(path, ensure_ascii=False)
    return start + (anchor.end() if anchor else 0), stop, written


def _build_anneal_edit(text: str, anneal: dict[str, Any]) -> Edit:
    from ruamel.yaml import YAML

    root = next(node for node in YAML(typ="safe", pure=True).compose_all(text) if node.id == "mapping")
    pairs = [f"{key}: {json.dumps(value) if isinstance(value, list) else value}" for key, value in anneal.items()]
    indent = " " * root.value[0][0].start_mark.column
    old = next((pair for pair in root.value if pair[0].value.strip().lower() == "anneal"), None)
    leaves = [leaf for node in old or root.value[-1] for leaf in _iter_leaf_nodes(node)]
    stop = max(leaf.end_mark.index for leaf in leaves)
    name = old[0].value if old else "anneal"
    if root.flow_style:
        flow = f"{name}: {{{', '.join(pairs)}}}"
        return (old[0].start_mark.index, stop, flow) if old else (stop, stop, f", {flow}")
    block = "".join(f"\n{indent}  {pair}" for pair in pairs).replace("], [", f"],\n{indent}          [")
    # A literal block scalar includes its last line break.
    stop = (text + "\n").index("\n", stop - 1)
    if old is None:
        return stop, stop, f"\n{indent}{name}:{block}"
    start = old[0].start_mark.index
    comments = _COMMENT.findall(text[start:stop])
    return start, stop, f"{name}:" + f"\n{indent}".join(f"  {comment}" for comment in comments) + block


def _iter_leaf_nodes(node: Any) -> Iterator[Any]:
    """Yield the scalars and flow collections in `node`. A block collection's end mark lies past trailing comments."""
    if node.id == "scalar" or node.flow_style:
        yield node
        return
    for item in node.value:
        for part in item if isinstance(item, tuple) else [item]:
            yield from _iter_leaf_nodes(part)
