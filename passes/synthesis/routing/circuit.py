"""Trotter steps on a coupling map. Every second cost layer runs backwards, so no permutation is ever undone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from ...ir.circuit import Circuit, Gates
from ...ir.coupling import CouplingMap, CouplingSpec, build_bfs_tree
from ...ir.layout import Layout
from .layer import RoutedLayer, SwapRouter


def map_circuit(logical: Circuit, layer: RoutedLayer, encoder: Gates, coupling: CouplingSpec) -> Circuit:
    """Return `logical` on `coupling`, with `layer` in place of its cost layers.

    `logical` has a start, then a cost layer and a mixer of one-qubit gates for each step. Its bits are in the basis
    of `encoder`. The uniform start is the same in every basis, so they are converted once, before the measurement.
    """
    size, qubit_count = layer.layout.size, logical.qubits
    layers = layer, layer.reverse()

    @cache
    def relabel_block(gates: Gates, direction: int) -> Gates:
        return replace(gates.relabel(layers[direction].layout.initial), qubits=size)

    blocks = [
        (layers[index // 2 % 2].gates if index % 2 else relabel_block(gates, index // 2 % 2), parameter)
        for index, (gates, parameter) in enumerate(logical.blocks)
    ]
    final = layers[len(blocks) // 2 % 2].layout.initial
    if len(encoder):
        routed = _route_on_shortest_paths(encoder.invert(), coupling.build_map(qubit_count + layer.ancillas), final)
        blocks.append((routed.gates, 0.0))
        final = routed.layout.final
    return Circuit(qubit_count, layer.ancillas, tuple(blocks), Layout(size, layer.layout.initial, final))


def _route_on_shortest_paths(gates: Gates, device: CouplingMap, positions: Sequence[int]) -> RoutedLayer:
    """Route the CX `gates` from `positions` by moving each control to its target."""
    router = SwapRouter(gates, positions, device.size)
    for control, target in gates.operands[:, -2:].tolist():
        parents, path = build_bfs_tree(device.neighbors, router.positions[target]), [router.positions[control]]
        while parents[path[-1]] != path[-1]:
            path.append(parents[path[-1]])
        for first, second in pairwise(path[:-1]):
            router.apply_swap(first, second)
        router.apply_cx(*path[-2:])
    return router.to_layer()
