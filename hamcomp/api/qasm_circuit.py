"""Load an OpenQASM file as a Qiskit circuit that Aer can run, with every rotation as written."""

from contextlib import suppress

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from hamcomp.backends.aer import MAX_AER_GATES, list_gate_names
from hamcomp.interop.qiskit import to_quantum_circuit
from hamcomp.passes.verification.listing import MEASURE, Listing
from hamcomp.qasm.flatten import remove_idle_qubits
from hamcomp.qasm.loading import QasmFile
from hamcomp.qasm.metadata import FileMetadata
from hamcomp.qasm.reader import OutsideSubset, Reader
from hamcomp.runtime.diagnostics import InputError, Span


def load_circuit(file: QasmFile) -> tuple[QuantumCircuit, FileMetadata, list[int]]:
    """Return the circuit of `file` without idle qubits, its registers, and each qubit's index in the file."""
    circuit = None
    if file.detect_version() == 3:  # Qiskit reads version 2 faster than it appends gates.
        with suppress(OutsideSubset):
            reader = Reader(file.iter_chunks(), file.name, MAX_AER_GATES)
            circuit, metadata = _convert_listing(Listing.join(reader), reader.metadata), reader.metadata
    if circuit is None:
        circuit, metadata = file.parse(MAX_AER_GATES)
        circuit = file.flatten(circuit, list_gate_names(), MAX_AER_GATES)
    circuit, qubits = remove_idle_qubits(circuit)
    return circuit, metadata, qubits


def _convert_listing(listing: Listing, metadata: FileMetadata) -> QuantumCircuit | None:
    """Return None unless the measurements come last."""
    gate_count = np.count_nonzero(listing.kinds != MEASURE)
    gates, measurements = listing[:gate_count], listing[gate_count:]
    if MEASURE in gates.kinds or not len(measurements):
        return None
    circuit = to_quantum_circuit([(gates.to_gates(metadata.qubits), 1.0)], {"q": metadata.qubits})
    for index, bits in enumerate(metadata.classical.values()):
        circuit.add_register(ClassicalRegister(len(bits), f"c{index}"))
    circuit.measure(measurements.targets.tolist(), measurements.controls.tolist())
    return circuit


def find_measured_qubits(circuit: QuantumCircuit, file: QasmFile) -> dict[int, int]:
    """Return the qubit last measured into each classical bit of `circuit`. Raises InputError if there is none."""
    qubit_by_bit = {
        circuit.find_bit(bit).index: circuit.find_bit(qubit).index for qubit, bit in _list_measurements(circuit)
    }
    if not qubit_by_bit:
        fix = "end it with a measurement, such as 'measure w -> c;'"
        raise InputError("the circuit measures nothing", fix, Span(file.name))
    return qubit_by_bit


def _list_measurements(circuit: QuantumCircuit) -> list[tuple]:
    pairs = []
    for instruction in circuit.data:
        if instruction.name == "measure":
            pairs.append((*instruction.qubits, *instruction.clbits))
        elif instruction.is_control_flow():
            for block in instruction.operation.blocks:
                outer = dict(zip([*block.qubits, *block.clbits], instruction.qubits + instruction.clbits, strict=True))
                pairs += [(outer[qubit], outer[bit]) for qubit, bit in _list_measurements(block)]
    return pairs
