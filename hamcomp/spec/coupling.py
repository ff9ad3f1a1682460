"""Reading a coupling map from a shape's name, a file or a list of pairs."""

import os
import re
from collections.abc import Iterable
from operator import index
from pathlib import Path
from typing import Any

from hamcomp.passes.errors import CompileError, suggest_name
from hamcomp.passes.ir.coupling import (
    MAX_DEVICE_QUBITS,
    MAX_EFFORT,
    SHAPES,
    CouplingMap,
    CouplingSpec,
    Edge,
)
from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.files import PathLike, read_json, read_text

_MAX_FILE_BYTES = 2**24
_MAX_QUBIT_INDEX = 99_999  # The register of a routed circuit extends to the highest index.
_COMMENT = re.compile(r"#(?![A-Z/]{3}).*")  # but not a spreadsheet's #N/A or #REF!
_QUBIT = re.compile(r"([0-9]{1,9})(\.0*)?")
_FORMAT_HINT = "list the coupled qubits in pairs, as in [[0, 1], [1, 2]], or one pair on each line"

type Coupling = PathLike | Iterable[Iterable[int]]


def read_coupling_map(coupling: Coupling) -> CouplingSpec:
    """Read `coupling`: one of the SHAPES, a file of pairs, or the pairs themselves, such as a Qiskit CouplingMap."""
    if not isinstance(coupling, str | os.PathLike):
        return CouplingSpec("the given coupling map", _build_map(_parse_pairs(coupling, None), None))
    if (name := str(coupling).lower().replace("_", "-")) in SHAPES:
        return CouplingSpec(name)
    path, span = Path(coupling), Span(str(coupling))
    if not path.exists():
        message = f"the coupling map '{path}' is neither a known shape nor a file"
        raise InputError(message, f"{suggest_name(name, SHAPES)}, or name a file")
    text = read_text(path, _MAX_FILE_BYTES)
    if text.lstrip().startswith(("[", "{")):
        content = read_json(path)
        edges = _parse_pairs(content.get("coupling_map") if isinstance(content, dict) else content, span)
    else:
        edges = _parse_lines(text, str(path))
    return CouplingSpec(path.name, _build_map(edges, span), (path,))


def check_effort(effort: int, *, has_map: bool) -> None:
    """Raise CompileError unless `effort` is in range, and is the default where there is no map to search on."""
    if isinstance(effort, bool) or effort not in range(1, MAX_EFFORT + 1):
        raise CompileError(f"effort is {effort!r}", f"give an integer from 1 to {MAX_EFFORT}")
    if effort > 1 and not has_map:
        raise CompileError("effort lengthens the search on a coupling map, and none is given", "add --coupling")


def _parse_lines(text: str, file: str) -> list[Edge]:
    """Lines before the first pair may be headers. A pair may be followed by other cells, such as an error rate."""
    edges: list[Edge] = []
    for number, line in enumerate(text.split("\n"), 1):
        content = _COMMENT.sub("", line)
        # Beside another separator, a comma between digits is the decimal mark of an error rate.
        content = re.sub(r"(?<=[;\t])(\d+),(?=\d)", r"\1.", content)
        cells = re.findall(r'[^\s,;"]+', content)
        qubits = [int(match[1]) for cell in cells if (match := _QUBIT.fullmatch(cell))]
        if not cells or not (qubits or edges):
            continue
        # A third integer could mean a row of an adjacency matrix, or an adjacency list.
        if len(qubits) != 2 or qubits[0] == qubits[1] or not all(map(_QUBIT.fullmatch, cells[:2])):
            raise InputError("this is not a pair of two qubits", _FORMAT_HINT, Span(file, number, 0, len(line), line))
        edges.append((qubits[0], qubits[1]))
    return edges


def _parse_pairs(content: Any, span: Span | None) -> list[Edge]:
    try:
        edges = [(_to_index(first), _to_index(second)) for first, second in content]
    except TypeError, ValueError:
        raise InputError("the coupling map is not a list of pairs of qubits", _FORMAT_HINT, span) from None
    if invalid := [edge for edge in edges if min(edge) < 0 or edge[0] == edge[1]]:
        raise InputError(f"{list(invalid[0])} is not a pair of two qubits", _FORMAT_HINT, span)
    return edges


def _to_index(value: Any) -> int:
    return int(value) if isinstance(value, float) and value.is_integer() else index(value)


def _build_map(edges: list[Edge], span: Span | None) -> CouplingMap:
    if not edges:
        raise InputError("the coupling map has no edges", _FORMAT_HINT, span)
    device = CouplingMap.from_edges(edges)
    if len(device.neighbors) > MAX_DEVICE_QUBITS:
        message = f"the coupling map connects {len(device.neighbors):,} qubits; the limit is {MAX_DEVICE_QUBITS:,}"
        raise InputError(message, "give a part of it", span)
    if device.size > _MAX_QUBIT_INDEX + 1:
        message = f"the coupling map has qubit {device.size - 1:,}; the highest index allowed is {_MAX_QUBIT_INDEX:,}"
        raise InputError(message, "number the qubits from 0", span)
    return device
