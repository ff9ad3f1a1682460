"""Connected components of the interaction graph, which are synthesised independently."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...algebra import masks as mask_rows
from ...algebra.masks import Bits, Masks

type Indices = NDArray[np.int64]


class Component(NamedTuple):
    terms: Indices
    wires: Indices


def split_components(masks: Masks, terms: Indices, fits: Callable[[int, int], bool]) -> Iterator[Component]:
    """Yield the components of the rows `terms` of `masks`, halved until `fits(term_count, wire_count)`.

    Terms are sorted by mask. That groups terms with the same high qubits, so halving preserves density.
    """
    if len(terms):
        yield from _split_sorted_terms(masks, terms[np.lexsort(masks[terms].T)], fits)


def extract_parities(masks: Masks, component: Component) -> Bits:
    """Return the submatrix of `masks` with a row for each term of `component` and a column for each wire."""
    words, word_indices = np.unique(component.wires // 64, return_inverse=True)
    octets = masks[component.terms[:, None], words].view(np.uint8)
    shifts = (component.wires % 8).astype(np.uint8)
    return np.take(octets, 8 * word_indices + component.wires % 64 // 8, axis=1) >> shifts & np.uint8(1)


def _split_sorted_terms(masks: Masks, terms: Indices, fits: Callable[[int, int], bool]) -> Iterator[Component]:
    for component in _find_components(masks[terms], terms):
        if len(component.terms) == 1 or fits(len(component.terms), len(component.wires)):
            yield component
        else:
            for half in np.array_split(component.terms, 2):
                yield from _split_sorted_terms(masks, half, fits)


def _find_components(masks: Masks, terms: Indices) -> Iterator[Component]:
    """Group sorted `masks` by an elimination tree: each qubit passes its neighbours to the highest of them."""
    highest_qubits = _find_highest_qubits(masks)
    starts = np.flatnonzero(np.diff(highest_qubits, prepend=-1))
    unions = (int.from_bytes(row.tobytes(), "little") for row in np.bitwise_or.reduceat(masks, starts))
    neighbors = dict(zip(highest_qubits[starts].tolist(), unions, strict=True))
    wires = np.array(mask_rows.find_support(masks, 64 * masks.shape[1]))
    parents = {}
    for wire in wires[::-1].tolist():
        lower = neighbors.pop(wire, 0) & ~(1 << wire)
        parents[wire] = lower.bit_length() - 1 if lower else wire
        neighbors[parents[wire]] = neighbors.get(parents[wire], 0) | lower
    roots = np.arange(wires[-1] + 1)
    for wire in wires.tolist():
        roots[wire] = roots[parents[wire]]
    return map(
        Component, _group_by_label(terms, roots[highest_qubits]), _group_by_label(wires, roots[wires]), strict=False
    )


def _find_highest_qubits(masks: Masks) -> Indices:
    words = masks.shape[1] - 1 - (masks[:, ::-1] != 0).argmax(axis=1)
    filled = masks[np.arange(len(masks)), words]
    for shift in (1, 2, 4, 8, 16, 32):
        filled |= filled >> shift
    return 64 * words + np.bitwise_count(filled) - 1


def _group_by_label(items: Indices, labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(labels[order])) + 1)
