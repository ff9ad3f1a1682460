"""CX in one step of the matrix method, beside Qiskit on the Pauli form. Run as `python -m benchmarks.matrix_method`."""

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp

import hamcomp
from benchmarks.measuring import EXAMPLES


def main():
    print("| N = 5 | hamcomp, CX in a step | Pauli terms | Qiskit level 3, CX in a step |\n|---|--:|--:|--:|")
    for name in ("cosine", "tilted-cosine", "quartic-matrix"):
        program = hamcomp.compile(EXAMPLES / f"{name}.yaml")
        operator = SparsePauliOp.from_operator(program.ring.build_fourier_matrix(), atol=1e-9, rtol=1e-9)
        operator = SparsePauliOp(operator.paulis, operator.coeffs.real)
        step = QuantumCircuit(5)
        step.append(PauliEvolutionGate(operator, program.step_time), step.qubits)
        step = transpile(step, basis_gates=["h", "cx", "rx", "rz"], optimization_level=3, seed_transpiler=0)
        print(f"| {name} | {program.parts['step'].cx} | {len(operator) - 1} | {step.count_ops()['cx']:,} |")


if __name__ == "__main__":
    main()
