"""CX in one cost layer: the arithmetic route against the same loss built from Qiskit's adders and comparators.

    python -m benchmarks.arithmetic

Qiskit's circuits add up each unit, compare, apply the phase and run backwards. They too merge repeated samples
and skip units that cannot switch. They keep all their scratch bits until they run backwards, which saves CX at
the price of ancillas. Each distinct block is transpiled once, at optimisation level 3.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, islice

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import QuadraticFormGate, WeightedSumGate
from qiskit.synthesis import synth_integer_comparator_2s, synth_weighted_sum_carry

import hamcomp
from benchmarks.measuring import WORKLOADS
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.ir.circuit import Gates
from hamcomp.passes.ir.gate_table import KIND_BY_NAME
from hamcomp.passes.ir.network import Network
from hamcomp.passes.synthesis.arithmetic import plan
from hamcomp.passes.verification import simulate

NAMES = ["pixels", "binary-6-3-1", "binary-16-4-1", *(f"perceptron-{n}" for n in (11, 15, 21, 63, 255))]
CHECKED_CX = 15_000  # Qiskit's larger circuits are only counted.

Adder = Callable[[int], QuantumCircuit]  # on n inputs, then their sum, then scratch
Step = tuple[Gates, Sequence[int]]  # a block and its wires


def build_carry_adder(inputs: int) -> QuantumCircuit:
    return synth_weighted_sum_carry(WeightedSumGate(inputs))


def build_fourier_adder(inputs: int) -> QuantumCircuit:
    return QuadraticFormGate(inputs.bit_length(), linear=[1] * inputs).definition


def build_comparator(bits: int, value: int) -> QuantumCircuit:
    return synth_integer_comparator_2s(bits, value)


def build_not() -> QuantumCircuit:
    circuit = QuantumCircuit(1)
    circuit.x(0)
    return circuit


def build_and() -> QuantumCircuit:
    circuit = QuantumCircuit(3)
    circuit.rccx(0, 1, 2)
    return circuit


def build_controlled_phase(offset: float, slope: float, bits: int) -> QuantumCircuit:
    """exp(−i·flag·(offset + slope·sum)), with the flag first."""
    circuit = QuantumCircuit(1 + bits)
    circuit.p(-offset, 0)
    for bit in range(bits):
        circuit.cp(-slope * 2**bit, 0, 1 + bit)
    return circuit


@cache
def transpile_block(build_circuit: Callable[..., QuantumCircuit], *args: float) -> Gates:
    basis = ["h", "x", "cx", "rx", "ry", "rz"]
    circuit = transpile(
        build_circuit(*args), basis_gates=basis, optimization_level=3, qubits_initially_zero=False, seed_transpiler=0
    )
    wires = [[circuit.find_bit(qubit).index for qubit in gate.qubits] for gate in circuit.data]
    return Gates.build(
        circuit.num_qubits,
        [KIND_BY_NAME[gate.name] for gate in circuit.data],
        [operands[-1] for operands in wires],
        controls=[operands[0] if len(operands) > 1 else -1 for operands in wires],
        angles=[float(*gate.params) for gate in circuit.data],
    )


@cache
def invert_block(gates: Gates) -> Gates:
    return gates.invert()


class SampleCircuit:
    """One sample's steps, on ancillas allocated on demand."""

    def __init__(self, adder: Adder, qubits: int) -> None:
        self.adder = adder
        self.unused_ancillas = count(qubits)
        self.steps: list[Step] = []

    def apply(self, gates: Gates, wires: list[int]) -> list[int]:
        """Append `gates` on `wires`, and return the ancillas allocated for its remaining wires."""
        allocated = list(islice(self.unused_ancillas, gates.qubits - len(wires)))
        self.steps.append((gates, wires + allocated))
        return allocated

    def compare_sum(self, wires: list[int], value: int) -> tuple[int, list[int]]:
        """Return the wire that is 1 if at least `value` of `wires` are 1, and the wires of their sum."""
        total = self.apply(transpile_block(self.adder, len(wires)), wires)[: len(wires).bit_length()]
        return self.apply(transpile_block(build_comparator, len(total), value), total)[0], total

    def conjugate(self, middle: Step) -> list[Step]:
        return [*self.steps, middle, *((invert_block(gates), wires) for gates, wires in reversed(self.steps))]


def iter_perceptron_steps(network: Network, adder: Adder) -> Iterator[Step]:
    """With m weights against the label, −y·z = 2m − n."""
    n, samples = network.qubits, network.samples
    for votes, repeat_count in Counter(map(tuple, (samples.inputs * samples.labels).to_floats().tolist())).items():
        sample = SampleCircuit(adder, n)
        for qubit in np.flatnonzero(np.array(votes) > 0).tolist():
            sample.apply(transpile_block(build_not), [qubit])
        is_misclassified, total = sample.compare_sum(list(range(n)), math.ceil(n / 2))
        scale = repeat_count / math.sqrt(n)
        yield from sample.conjugate(
            (transpile_block(build_controlled_phase, -n * scale, 2 * scale, len(total)), [is_misclassified, *total])
        )


def iter_committee_steps(network: Network, adder: Adder) -> Iterator[Step]:
    """Binary weights, one hidden layer of majority units, and the linear loss."""
    hidden, (output,) = network.layers
    signs: Counter[tuple[float, ...]] = Counter()
    for row, (label,) in zip(
        network.samples.inputs.to_floats().tolist(), network.samples.labels.to_floats(), strict=True
    ):
        signs[tuple(row)] += 1 - 2 * int(label)
    for row, sign in signs.items():
        if sign and 2 * sum(row) >= len(row):
            sample, votes = SampleCircuit(adder, network.qubits), []
            for unit, vote in zip(hidden, output.weights, strict=True):
                active = [weight.qubits[0] for weight, x in zip(unit.weights, row, strict=True) if x]
                bit, _ = sample.compare_sum(active, math.ceil(len(row) / 2))
                votes += sample.apply(transpile_block(build_and), [vote.qubits[0], bit])
            operands, _ = sample.compare_sum(votes, math.ceil(len(votes) / 2))
            yield from sample.conjugate((transpile_block(build_controlled_phase, sign, 0, 0), [operands]))


def join_steps(steps: list[Step], qubits: int) -> Gates:
    blocks = []
    for gates, wires in steps:
        blocks.append(replace(gates.relabel(wires), qubits=qubits, ancillas=max(0, max(wires) + 1 - qubits)))
    return Gates.join(blocks)


def verify_phases(layer: Gates, network: Network) -> bool:
    bits = np.random.default_rng(0).integers(0, 2, (8, network.qubits), np.uint8)
    effects = simulate(layer, bits)
    residuals = np.exp(1j * (effects.phases + evaluate_losses(network, bits)))
    return bool(effects.restored.all() and np.allclose(residuals, residuals[0], rtol=0, atol=1e-6))


def count_qiskit_cx(network: Network, adder: Adder) -> int:
    steps = list((iter_perceptron_steps if len(network.layers) == 1 else iter_committee_steps)(network, adder))
    cx = sum(gates.cx for gates, _ in steps)
    assert cx > CHECKED_CX or verify_phases(join_steps(steps, network.qubits), network)
    return cx


def main() -> None:
    print("| Workload | Weights | Ancillas | hamcomp | Qiskit, carry adder | Qiskit, Fourier adder | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in NAMES:
        network = hamcomp.load(WORKLOADS / f"{name}.yaml").network
        layer = plan(network).build()
        assert verify_phases(layer, network)
        carry, fourier = (count_qiskit_cx(network, adder) for adder in (build_carry_adder, build_fourier_adder))
        print(
            f"| {name} | {network.qubits} | {layer.ancillas} | {layer.cx:,} "
            f"| {carry:,} | {fourier:,} | {min(carry, fourier) / layer.cx:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
