"""Subgraph embeddings: positions on a device at which a set of coupled pairs needs no routing."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...ir.coupling import CouplingMap, ErrorRates
from .layer import RoutedLayer

_MAX_CALLS = 300_000  # of the VF2 search
_MAX_EMBEDDINGS = 5000
_MAX_PATH_STARTS = 8
_PATH_STEPS_PER_QUBIT = 100
_LAYERS_PER_MEASUREMENT = 10  # the default step count


def iter_embeddings(pairs: NDArray[np.integer], wire_count: int, device: CouplingMap) -> Iterator[list[int]]:
    """Yield lists of a qubit of `device` for each of `wire_count` wires, such that all `pairs` are coupled."""
    import rustworkx

    wires, indices = np.unique(pairs, return_inverse=True)
    pattern = rustworkx.PyGraph(multigraph=False)
    pattern.add_nodes_from(range(len(wires)))
    pattern.add_edges_from_no_data([(a, b) for a, b in np.unique(indices.reshape(-1, 2), axis=0).tolist()])
    mappings = rustworkx.vf2_mapping(
        device.graph, pattern, id_order=False, subgraph=True, induced=False, call_limit=_MAX_CALLS
    )
    for mapping in islice(mappings, _MAX_EMBEDDINGS):
        qubits = {int(wires[index]): qubit for qubit, index in mapping.items()}
        unused = (qubit for qubit in device.neighbors if qubit not in mapping)
        yield [qubits[wire] if wire in qubits else next(unused) for wire in range(wire_count)]


def find_long_path(device: CouplingMap, length: int) -> list[int] | None:
    """Return a path of `length` qubits of `device`, or None if a bounded depth-first search finds none.

    The search prefers the neighbour with the fewest free neighbours (Warnsdorff's rule), but not a dead end.
    """
    neighbors = device.neighbors
    for start in sorted(neighbors, key=lambda qubit: len(neighbors[qubit]))[:_MAX_PATH_STARTS]:
        path: dict[int, None] = {}
        options = [[start]]
        for _ in range(_PATH_STEPS_PER_QUBIT * length):
            if not options[-1]:
                options.pop()
                if not path:
                    break
                path.popitem()
                continue
            path[qubit := options[-1].pop()] = None
            if len(path) == length:
                return list(path)
            free = {
                n: sum(m not in path for m in neighbors[n]) or len(neighbors) for n in neighbors[qubit] if n not in path
            }
            options.append(sorted(free, key=free.__getitem__)[::-1])
    return None


def minimize_errors(layer: RoutedLayer, device: CouplingMap, rates: ErrorRates) -> tuple[RoutedLayer, int]:
    """Move `layer` to the embedding in `device` with the least total of error `rates`. Return it and that total."""
    gates, layout = layer.gates, layer.layout
    used = np.union1d(gates.operands[gates.operands >= 0], layout.initial)
    pairs, counts = np.unique(gates.operands[gates.controls >= 0, -2:], axis=0, return_counts=True)
    edges, measured = np.searchsorted(used, pairs), np.searchsorted(used, [*layout.initial, *layout.final])
    # Errors are rounded to integers, so that sums are exact and ties fall the same way on every machine.
    # Both layouts are measured, after an even or an odd number of steps, so gates count twice too.
    edge_costs = np.zeros((device.size, device.size), np.int64)
    for (first, second), error in rates.edges:
        edge_costs[first, second] = edge_costs[second, first] = 2 * _LAYERS_PER_MEASUREMENT * round(1e7 * error)
    readout_costs = np.rint(1e7 * np.array(rates.readout)).astype(np.int64)
    embeddings = np.array([used, *iter_embeddings(edges, len(used), device)])
    totals = edge_costs[embeddings[:, edges[:, 0]], embeddings[:, edges[:, 1]]] @ counts
    totals += readout_costs[embeddings[:, measured]].sum(axis=1)
    qubits = np.zeros(device.size, np.int64)
    qubits[used] = embeddings[totals.argmin()]
    return layer.relabel(qubits.tolist(), device.size), int(totals.min())
