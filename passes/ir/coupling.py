"""Coupling maps: the pairs of physical qubits on which a device can apply a two-qubit gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHAPES = ("line", "grid", "heavy-hex")
MAX_EFFORT = 5
MAX_DEVICE_QUBITS = 2000  # Routing stores the distance between every pair of qubits.

_MAX_ERROR_FACTORS = (4, 16)

type Edge = tuple[int, int]


@dataclass(frozen=True)
class CouplingMap:
    """A connected, undirected graph on some of the qubits 0 to `size` − 1. `edges` are sorted pairs a < b."""

    size: int
    edges: tuple[Edge, ...]

    @classmethod
    def from_edges(cls, edges: Iterable[Edge], size: int = 0) -> CouplingMap:
        """Keep the largest connected component of `edges`, with its qubit numbers, in a register of `size` or more."""
        import networkx

        graph = networkx.Graph(sorted(edges))
        component = graph.subgraph(max(networkx.connected_components(graph), key=len))
        return cls(max(size, max(graph) + 1), tuple(sorted((min(edge), max(edge)) for edge in component.edges)))

    @classmethod
    def from_line(cls, size: int) -> CouplingMap:
        return cls(size, tuple(pairwise(range(size))))

    @cached_property
    def neighbors(self) -> dict[int, list[int]]:
        """The neighbours of each connected qubit, both in ascending order."""
        neighbors: dict[int, list[int]] = {}
        for qubit, neighbor in sorted([*self.edges, *(edge[::-1] for edge in self.edges)]):
            neighbors.setdefault(qubit, []).append(neighbor)
        return neighbors

    @cached_property
    def graph(self) -> Any:
        """The map as a rustworkx PyGraph."""
        import rustworkx

        graph = rustworkx.PyGraph()
        graph.add_nodes_from(range(self.size))
        graph.add_edges_from_no_data(self.edges)
        return graph

    @cached_property
    def distances(self) -> NDArray[np.int64]:
        """The length of the shortest path between each pair of qubits."""
        import rustworkx

        return rustworkx.distance_matrix(self.graph).astype(np.int64)

    def has_edge(self, first: int, second: int) -> bool:
        return second in self.neighbors.get(first, ())

    def extract_subgraph(self, qubits: Sequence[int]) -> CouplingMap:
        """Return the map induced on the ascending `qubits`, in which `qubits[k]` has the index k."""
        indices = {qubit: index for index, qubit in enumerate(qubits)}
        pairs = ((qubit, neighbor) for qubit in qubits for neighbor in self.neighbors[qubit] if qubit < neighbor)
        return CouplingMap(len(qubits), tuple((indices[a], indices[b]) for a, b in pairs if b in indices))

    def find_path(self, start: int, end: int) -> list[int]:
        """Return a shortest path from `start` to `end`, both included."""
        path = [start]
        while path[-1] != end:
            path.append(min(self.neighbors[path[-1]], key=self.distances[end].__getitem__))
        return path


def build_bfs_tree(neighbors: Mapping[int, Sequence[int]], root: int, excluded: int = -1) -> dict[int, int]:
    """Return the parent of each vertex reached from `root` without `excluded`, in breadth-first order."""
    parents, queue = {root: root}, [root]
    for vertex in queue:
        for neighbor in neighbors[vertex]:
            if neighbor not in parents and neighbor != excluded:
                parents[neighbor] = vertex
                queue.append(neighbor)
    return parents


@dataclass(frozen=True)
class ErrorRates:
    """A device's probability of error for one gate on each of its `edges`, and for the `readout` of each qubit."""

    edges: tuple[tuple[Edge, float], ...]
    readout: tuple[float, ...]


@dataclass(frozen=True)
class CouplingSpec:
    """A `fixed_map`, or else the smallest instance of the shape `name` that fits each circuit."""

    name: str
    fixed_map: CouplingMap | None = None
    files: tuple[Path, ...] = ()
    error_rates: ErrorRates | None = None

    def build_map(self, wire_count: int) -> CouplingMap:
        """Return the map for a circuit of `wire_count` qubits. Shapes are numbered as in Qiskit."""
        if self.fixed_map and self.error_rates:
            # Edges far worse than the median are left out, as long as the rest of the device is large enough.
            median = np.median([error for _, error in self.error_rates.edges])
            for factor in _MAX_ERROR_FACTORS:
                edges = [edge for edge, error in self.error_rates.edges if error <= factor * median]
                if len((reliable := CouplingMap.from_edges(edges, self.fixed_map.size)).neighbors) >= wire_count:
                    return reliable
        if self.fixed_map:
            return self.fixed_map
        size = max(wire_count, 2)
        if self.name == "line":
            return CouplingMap.from_line(size)
        from qiskit.transpiler import CouplingMap as QiskitMap

        if self.name == "grid":
            shape = QiskitMap.from_grid(isqrt(size), -(-size // isqrt(size)))
        else:
            shape = QiskitMap.from_heavy_hex(next(d for d in count(3, 2) if (5 * d * d - 2 * d - 1) // 2 >= size))
        return CouplingMap(shape.size(), tuple(sorted(edge for edge in shape.get_edges() if edge[0] < edge[1])))
