"""Routing of an all-to-all block by Qiskit's SABRE.

Qiskit sees only the CX gates, so its optimiser cannot drop a small rotation.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...ir.circuit import Gates
from ...ir.coupling import CouplingMap
from ...progress import track
from .layer import RoutedLayer, SwapRouter

_TRIAL_BUDGET = 60_000  # CX gates × trials, at effort 1; a trial is slower in proportion past about 50 wires
_MAX_TRIALS_PER_SEED = 16
_SEGMENT_GATES = 2**16  # Qiskit's graph takes about 1 kB for each gate, so it holds one segment at a time.


def iter_sabre_routes(gates: Gates, device: CouplingMap, effort: int) -> Iterator[tuple[RoutedLayer, list[int]]]:
    """Yield `gates` routed on `device` from several seeds, each with the final position of every wire.

    Larger blocks get fewer trials, so that the time grows about linearly. Each step of `effort` doubles them.
    """
    from qiskit import transpiler
    from qiskit.transpiler.passes import SabreLayout, SabreSwap

    coupling_map = transpiler.CouplingMap([*device.edges, *(edge[::-1] for edge in device.edges)])
    trial_count = (_TRIAL_BUDGET << effort - 1) // ((gates.cx + 1000) * max(1, gates.wires // 50))
    trials = min(max(trial_count, 1), _MAX_TRIALS_PER_SEED)
    for seed in range(max(1, trial_count // _MAX_TRIALS_PER_SEED)):
        layers: list[RoutedLayer] = []
        positions: list[int] = []
        for start in track(range(0, len(gates), _SEGMENT_GATES), "Routing"):
            segment = gates[start : start + _SEGMENT_GATES]
            if layers:
                sabre = SabreSwap(coupling_map, "decay", seed=seed, trials=trials)
                routed = sabre.run(_build_cx_graph(segment.relabel(positions), device.size))
            else:
                sabre = SabreLayout(coupling_map, seed=seed, max_iterations=4, swap_trials=trials, layout_trials=trials)
                wires = list((graph := _build_cx_graph(segment, gates.wires)).qubits)
                routed = sabre.run(graph)
                positions = [sabre.property_set["layout"][wire] for wire in wires]
            router = SwapRouter(segment, positions, device.size)
            indices = {qubit: index for index, qubit in enumerate(routed.qubits)}
            for node in routed.topological_op_nodes():
                first, second = node.qargs
                (router.apply_cx if node.name == "cx" else router.apply_swap)(indices[first], indices[second])
            layers.append(router.to_layer())
            positions = router.positions
        layout = replace(layers[0].layout, final=layers[-1].layout.final)
        yield RoutedLayer(Gates.join([layer.gates for layer in layers]), layout, gates.ancillas), positions


def _build_cx_graph(gates: Gates, qubit_count: int) -> Any:
    """Return the CX of `gates` as a Qiskit DAGCircuit on `qubit_count` qubits."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction
    from qiskit.circuit.library import CXGate
    from qiskit.converters import circuit_to_dag

    circuit, cx = QuantumCircuit(qubit_count), CXGate()
    qubits = list(circuit.qubits)
    for control, target in gates.operands[gates.controls >= 0, -2:].tolist():
        circuit._append(CircuitInstruction(cx, (qubits[control], qubits[target])))  # Qiskit's documented fast path
    return circuit_to_dag(circuit)
