"""Run the emitted OpenQASM text in Qiskit Aer."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.protocol import RunOptions
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.progress import track
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.runtime.memory import require_memory

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_AER_GATES = 10**7
MAX_NOISY_WORK = 2**40  # gates × amplitudes; about an hour
BYTES_PER_STATE = 32  # the amplitude, its probability, and the loss table

_GATE_OVERHEAD = 6000  # Reading a gate and handing it to Aer takes as long as updating this many amplitudes.
_WORK_PER_SECOND = 2**28
_WORK_BUDGET = 2**26  # Past this, the fast back end finishes first.
_STARTUP_SECONDS = 0.75
_SECONDS_PER_SHOT = 1e-6
_GATES_PER_TERM = 2.25  # an rz, and a little over one CX
_MAX_DENSITY_MATRIX_QUBITS = 12  # A density matrix of this size takes 256 MiB.


def supports(program: Program, options: RunOptions) -> bool:
    return options.features <= {"--noise"}


def estimate_cost(program: Program, options: RunOptions) -> float:
    """Return seconds, or infinity past the work budget. The circuit is built only if its term count is within it."""
    qubits, steps = program.problem.qubits, program.problem.anneal.steps
    if _estimate_work(steps * qubits, qubits) > _WORK_BUDGET or program.problem.pipeline.budgeted_expansion is None:
        return math.inf
    layer_gates = int(_GATES_PER_TERM * len(program.pipeline.truncation[0]))
    if _estimate_work(steps * (layer_gates + qubits), qubits) > _WORK_BUDGET:
        return math.inf
    work = _estimate_work(len(program.circuit), qubits + program.circuit.ancillas)
    return _STARTUP_SECONDS + work / _WORK_PER_SECOND + _SECONDS_PER_SHOT * options.shots


def run(program: Program, options: RunOptions) -> Measurement:
    return simulate(program, options.shots, options.seed, options.noise)


def _estimate_work(gate_count: int, qubit_count: int) -> int:
    return gate_count * (2**qubit_count + _GATE_OVERHEAD)


def simulate(program: Program, shots: int, seed: int, noise: float = 0.0) -> Measurement:
    """Run the text that `program` emits. `shots`, `seed` and `noise` are as for `execute`."""
    from qiskit import qasm2

    from hamcomp.qasm.flatten import remove_idle_qubits

    require_memory(program.problem.qubits, BYTES_PER_STATE)
    circuit = program.circuit
    require_memory(circuit.qubits + circuit.ancillas, BYTES_PER_STATE)
    if len(circuit) > MAX_AER_GATES:
        raise TooLarge(
            f"the circuit has {len(circuit):,} gates; the limit for Aer is {MAX_AER_GATES:,}",
            "use fewer steps, or --backend fast",
        )
    loaded = qasm2.loads(program.qasm(), strict=True)
    if loaded.num_qubits > circuit.qubits + circuit.ancillas:
        loaded, _ = remove_idle_qubits(loaded)
    return measure_circuit(loaded, range(circuit.qubits), shots, seed, noise)


def list_gate_names() -> list[str]:
    """Return the gates that Aer applies without a definition."""
    from qiskit_aer import AerSimulator

    return AerSimulator(method="statevector").configuration().basis_gates


def measure_circuit(
    circuit: QuantumCircuit, weight_bits: Sequence[int], shots: int, seed: int, noise: float = 0.0
) -> Measurement:
    """Run `circuit`, whose classical bit `weight_bits[k]` is weight bit k. The circuit is modified."""
    from qiskit_aer.library import SaveProbabilities

    # Noisy shots that each follow their own errors have no single state to read probabilities from.
    has_state = not noise or _should_use_density_matrix(circuit.num_qubits, shots)
    qubit_by_bit = pop_terminal_measurements(circuit) if has_state else None
    if qubit_by_bit is not None:
        circuit.append(SaveProbabilities(circuit.num_qubits), circuit.qubits)
        circuit.measure(list(qubit_by_bit.values()), list(qubit_by_bit))
    result = execute(circuit, shots, seed, noise)
    counts = Counter[str]()
    for key, count in result.data()["counts"].items():  # hexadecimal, with classical bit 0 lowest
        digits = format(int(key, 16), f"0{circuit.num_clbits}b")
        counts["".join([digits[~bit] for bit in reversed(weight_bits)])] += count
    measured = Measurement.from_counts("aer", counts)
    if qubit_by_bit is None:
        return measured
    # Aer's own sum over the ancillas would round in a way that depends on the thread count.
    table = arrange_by_qubits(result.data()["probabilities"], [qubit_by_bit[bit] for bit in weight_bits])
    return replace(measured, probability=lambda states: table[:, states].sum(axis=0))


def pop_terminal_measurements(circuit: QuantumCircuit) -> dict[int, int] | None:
    """Remove the measurements of `circuit` and return the qubit of each classical bit.

    Return None, and leave `circuit` unchanged, unless it prepares one pure state and measures each qubit at most once.
    """
    operations = circuit.count_ops()
    if "reset" in operations or circuit.has_control_flow_op():
        return None
    positions, qubit_by_bit, later_qubits = list[int](), {}, set[Any]()
    for position in range(len(circuit))[::-1]:
        if len(positions) == operations.get("measure", 0):
            break
        instruction = circuit.data[position]
        if instruction.name == "measure":
            bit = circuit.find_bit(instruction.clbits[0]).index
            if instruction.qubits[0] in later_qubits or bit in qubit_by_bit:
                return None
            positions.append(position)
            qubit_by_bit[bit] = circuit.find_bit(instruction.qubits[0]).index
        later_qubits.update(instruction.qubits)
    for position in positions:
        del circuit.data[position]
    return dict(sorted(qubit_by_bit.items()))


def arrange_by_qubits[T: np.generic](values: NDArray[T], qubits: Sequence[int]) -> NDArray[T]:
    """Reshape one value per basis state into a matrix in which bit k of the column index is `qubits[k]`."""
    qubit_count = len(values).bit_length() - 1
    order = [*qubits, *(qubit for qubit in range(qubit_count) if qubit not in qubits)]
    axes = [qubit_count - 1 - qubit for qubit in reversed(order)]
    return values.reshape([2] * qubit_count).transpose(axes).reshape(-1, 2 ** len(qubits))


def execute(circuit: QuantumCircuit, shots: int, seed: int, noise: float = 0.0) -> Any:
    """Return Aer's result for `shots` runs of `circuit`. It is not transpiled, which would erase small rotations.

    After each CX, its two qubits are replaced by the fully mixed state with probability `noise`.
    """
    from qiskit_aer import AerSimulator

    require_memory(circuit.num_qubits, BYTES_PER_STATE)
    options: dict[str, Any] = {"method": "statevector"}
    if noise:
        options |= _build_noise_options(circuit, shots, noise)
    # Aer seeds shot k with seed + k, so runs with neighbouring seeds would share nearly all their shots.
    seed = int(np.random.default_rng(seed).integers(2**62))
    simulator = AerSimulator(**options)
    # Gates that were fused by several threads would round in a way that depends on their number.
    run_options = {"shots": shots, "seed_simulator": seed, "fusion_parallelization_threshold": 2**62}
    (result,) = (simulator.run(job, **run_options).result() for job in track([circuit], "Running in Aer"))
    if not result.success:
        raise CompileError(f"Aer could not run the circuit: {result.status}", "check the circuit's size and gates")
    return result


def _should_use_density_matrix(qubit_count: int, shots: int) -> bool:
    """One density matrix costs as much as 2^qubit_count noisy shots, and gives exact probabilities."""
    return qubit_count <= _MAX_DENSITY_MATRIX_QUBITS and 2**qubit_count <= max(2 * shots, 2**8)


def _build_noise_options(circuit: QuantumCircuit, shots: int, noise: float) -> dict[str, Any]:
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    if "ccx" in circuit.count_ops():
        raise CompileError("the noise model covers CX gates, and the circuit has ccx gates", "omit --optimize t")
    qubit_count = circuit.num_qubits
    is_dense = _should_use_density_matrix(qubit_count, shots)
    if len(circuit) * (4**qubit_count if is_dense else shots << qubit_count) > MAX_NOISY_WORK:
        raise TooLarge(
            f"{shots:,} noisy shots of {len(circuit):,} gates on {qubit_count} qubits would take hours",
            "use fewer shots or steps, or a smaller network",
        )
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(noise, 2), "cx")
    return {"noise_model": model} | ({"method": "density_matrix"} if is_dense else {})
