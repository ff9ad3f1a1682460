"""Check a small circuit by its final state in Aer, whatever its gates are."""

from collections import deque

import numpy as np
from qiskit_aer.library import SaveStatevector

from hamcomp.api.qasm_circuit import find_measured_qubits, load_circuit
from hamcomp.backends import fast
from hamcomp.backends.aer import arrange_by_qubits, execute, pop_terminal_measurements
from hamcomp.backends.protocol import RunOptions
from hamcomp.passes.ir.gate_table import KIND_BY_NAME
from hamcomp.passes.verification.connectivity import find_uncoupled_pairs
from hamcomp.passes.verification.listing import Mismatch, Undecided
from hamcomp.passes.verification.precision import detect_precision
from hamcomp.program.particle.evolution import iter_split_states
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.qasm.loading import QasmFile

MAX_SIMULATED_WORK = 2**32  # gates × amplitudes; about 15 s

_ROUNDING_PER_GATE = 1e-14
_TRANSPILER_TOLERANCE = 1e-9
_MIN_SIGNAL = 1000  # The spec's distribution must be this many tolerances away from the uniform one.


def check_final_state(program: Program, file: QasmFile) -> float:
    """Return the distance between the final states of `file` and `program`, or raise Mismatch or Undecided.

    A particle's circuit in hamcomp's gates is compared by amplitudes. Any other is compared by the distribution of
    its measurements, as a transpiler may drop the last phases.
    """
    circuit, metadata, file_qubits = load_circuit(file)
    weight_count, is_particle = program.problem.qubits, isinstance(program, ParticleProgram)
    if coupling := program.options.coupling:
        gates = [gate for gate in circuit.data if len(gate.qubits) > 1 and not gate.is_control_flow()]
        operands = [[file_qubits[circuit.find_bit(qubit).index] for qubit in gate.qubits] for gate in gates]
        pairs = np.array([row[-2:] for row in operands], np.int64).reshape(-1, 2)
        is_invalid = find_uncoupled_pairs(pairs, coupling, metadata.qubits) | np.array(
            [len(row) > 2 for row in operands], bool
        )
        for index in np.flatnonzero(is_invalid):
            gate_text = f"{gates[index].name} {','.join(metadata.qubit_names[qubit] for qubit in operands[index])}"
            raise Mismatch(f"'{gate_text}' is not on an edge of the coupling map {coupling.name}")
    qubit_by_bit = pop_terminal_measurements(circuit) if find_measured_qubits(circuit, file) else None
    if qubit_by_bit is None:
        raise Undecided("the circuit has a reset, a condition or a measurement before its end")
    if metadata.bits != weight_count or len(qubit_by_bit) != weight_count:
        raise Mismatch(
            f"the file measures into {metadata.bits:,} bits, and the spec has {weight_count:,} weight qubits"
        )
    with file.attach_file():
        bits = metadata.find_weight_bits({bit: file_qubits[qubit] for bit, qubit in qubit_by_bit.items()}, weight_count)
    if not is_particle and len(circuit) << circuit.num_qubits > MAX_SIMULATED_WORK:
        raise Undecided(f"{len(circuit):,} gates on {circuit.num_qubits:,} qubits are too many to simulate")
    angles = np.array([angle for instruction in circuit.data for angle in instruction.params], np.float64)
    precision = detect_precision(angles, metadata.has_pi)
    tolerance = _ROUNDING_PER_GATE * (len(circuit) + np.abs(angles).sum()) + precision.bound_rounding(angles)
    has_own_gates = circuit.count_ops().keys() <= KIND_BY_NAME.keys()
    circuit.append(SaveStatevector(circuit.num_qubits), circuit.qubits)
    state = arrange_by_qubits(execute(circuit, 1, 0).get_statevector().data, [qubit_by_bit[bit] for bit in bits])
    if isinstance(program, ParticleProgram) and has_own_gates:
        (amplitudes,) = deque(iter_split_states(program), maxlen=1)
        distance = float(np.linalg.norm(state[0] * np.exp(-1j * np.angle(np.vdot(amplitudes, state[0]))) - amplitudes))
        if not distance <= tolerance:
            raise Mismatch(f"the final state is {distance:.3g} away from the one that the spec defines")
        return distance
    get_probabilities = fast.run(program, RunOptions(shots=1)).probability
    assert get_probabilities is not None
    expected = get_probabilities(np.arange(2**weight_count))
    distance = float(np.abs(np.square(np.abs(state)).sum(axis=0) - expected).sum() / 2)
    tolerance += _TRANSPILER_TOLERANCE
    if not distance <= tolerance:
        raise Mismatch(f"the distribution of its measurements is {distance:.3g} from the spec's, in total variation")
    if np.abs(expected - expected.mean()).sum() / 2 < _MIN_SIGNAL * tolerance:
        raise Undecided("the spec's own distribution is too close to uniform for a simulation to test the gates")
    return distance
