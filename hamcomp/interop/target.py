"""Qiskit targets: their coupling map and error rates, and circuits in their native gates."""

from math import prod
from typing import TYPE_CHECKING, Any

from hamcomp.passes.errors import CompileError
from hamcomp.passes.ir.coupling import CouplingMap, CouplingSpec, Edge, ErrorRates

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.transpiler import Target


def get_target(target: Any) -> Target:
    """Return `target` if it is a Qiskit Target, or else the target of that backend."""
    from qiskit.transpiler import Target

    if not isinstance(resolved := getattr(target, "target", target), Target):
        message = f"target must be a Qiskit Target or backend, but its type is {type(target).__name__}"
        raise CompileError(message, "pass a backend, or give a coupling map as coupling=")
    return resolved


def read_target_coupling(target: Target) -> CouplingSpec | None:
    """Return the working edges of `target` and their error rates, or None if it couples all pairs of qubits."""
    errors: dict[Edge, float] = {}
    for name in target.operation_names:
        if getattr(target.operation_from_name(name), "num_qubits", 0) != 2:
            continue
        if None in target[name]:
            return None
        for qubits in target[name]:
            edge = min(qubits), max(qubits)
            errors[edge] = min(_get_error(target, name, qubits), errors.get(edge, 1.0))
    # Translating a CX takes about one √X pulse on each of its qubits.
    errors = {edge: error + sum(_get_error(target, "sx", (qubit,)) for qubit in edge) for edge, error in errors.items()}
    # A device reports a disabled edge or qubit with an error of 1.
    readout = tuple(_get_error(target, "measure", (qubit,)) for qubit in range(target.num_qubits or 0))
    edges = sorted(edge for edge in errors if max(errors[edge], readout[edge[0]], readout[edge[1]]) < 1)
    if not edges:
        raise CompileError("the target has no working two-qubit gate", "use another backend")
    rates = ErrorRates(tuple((edge, errors[edge]) for edge in edges), readout)
    return CouplingSpec("the target", CouplingMap.from_edges(edges, len(readout)), error_rates=rates)


def translate_circuit(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Return `circuit`, which is on physical qubits, in the native gates and edge directions of `target`.

    Level 1 merges one-qubit gates exactly. Higher levels would drop small rotations as near the identity.
    """
    from qiskit import transpile
    from qiskit.transpiler import TranspilerError
    from qiskit.transpiler.passes import GateDirection

    try:
        # Where edges differ in their native gate, Qiskit can translate a CX only if it has the edge's direction.
        if (coupling_map := target.build_coupling_map()) is not None:
            circuit = GateDirection(coupling_map)(circuit)
        return transpile(circuit, target=target, optimization_level=1, layout_method="trivial", routing_method="none")
    except TranspilerError as error:
        raise CompileError(f"Qiskit cannot express the circuit on the target: {error}", "use another backend") from None


def estimate_success(circuit: QuantumCircuit, target: Target) -> float:
    """Return the probability that no gate or measurement of the native `circuit` fails on `target`."""
    indices = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    return prod(
        1 - _get_error(target, instruction.name, tuple(indices[qubit] for qubit in instruction.qubits))
        for instruction in circuit.data
    )


def _get_error(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    properties = target[name].get(qubits) if name in target else None
    return (properties and properties.error) or 0.0
