"""The simulators: a step beside Aer, whole commands, noise and a long anneal.

Run as `python -m benchmarks.simulation [PART ...]`, with parts from: commands, steps, noise, long, release.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.measuring import ROOT, WORKLOADS, measure_process, print_header, print_row, time_call
from benchmarks.simulation_inputs import build_perceptron, build_unit
from hamcomp.backends import aer, fast
from hamcomp.backends.statevector.cpu import CpuSimulator
from hamcomp.passes.algebra.masks import list_qubits
from hamcomp.program.compiler import prepare_program
from hamcomp.reporting.plots.figures import BLUE, create_figure, render_figure

GAMMA, BETA = 0.3, 0.4
SPECTRUM_SPEC = ROOT / "benchmarks" / "schedule" / "training" / "relu-3bit.yaml"

_RELEASE_STEP = """
import timeit, numpy
from hamcomp.simulators.state import evolve
table = numpy.random.default_rng(0).normal(size=2**{qubits})
print(min(timeit.repeat(lambda: evolve(table, [(0.3, 0.4)] * 10), number=1, repeat=4)) / 10)
"""


def time_aer_step(table, steps):
    """Seconds in Aer's engine for one step, less its set-up, with gate fusion on or off: whichever is faster."""
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import DiagonalGate
    from qiskit_aer import AerSimulator

    wires = range(len(table).bit_length() - 1)
    cost = DiagonalGate(np.exp(-1j * GAMMA * table).tolist())
    checked_states = list(range(8))

    def engine(count, fusion):
        circuit = QuantumCircuit(len(wires))
        circuit.h(wires)
        for _ in range(count):
            circuit.append(cost, wires, copy=False)
            circuit.rx(-BETA, wires)
        circuit.save_amplitudes_squared(checked_states)
        result = AerSimulator(method="statevector", fusion_enable=fusion).run(circuit, shots=1).result()
        ours = (
            CpuSimulator(table).evolve([GAMMA] * count, [BETA] * count).get_probabilities(np.array(checked_states))
            if count
            else 1 / len(table)
        )
        assert np.allclose(result.data()["amplitudes_squared"], ours, rtol=1e-6, atol=0)
        return result.results[0].time_taken

    return min(engine(steps, fusion) - engine(0, fusion) for fusion in (True, False)) / steps


def time_step(table, step_count):
    simulator = CpuSimulator(table)
    betas = np.random.default_rng(0).uniform(0.1, 1, (step_count, simulator.qubits))
    return min(time_call(partial(simulator.evolve, [GAMMA] * step_count, betas))[0] for _ in range(4)) / step_count


def time_steps():
    print_header("Qubits", "Step", "Aer's step", "Ratio", left=0)
    for qubits in (12, 21):
        table = hamcomp.load(build_perceptron(qubits)).pipeline.loss_table.table
        step, aer_step = time_step(table, max(10, 2**22 >> qubits)), time_aer_step(table, min(100, 2**22 >> qubits))
        print_row(qubits, f"{1e3 * step:.3g} ms", f"{1e3 * aer_step:.3g} ms", f"{aer_step / step:.0f}×")


def iter_commands():
    """Yield the name and the arguments of each timed command."""
    specs = {
        "`run`, 8 3-bit weights, 500 rows, tanh, mse": build_unit("tanh", "mse"),
        "`run`, the same with sign and errors": build_unit("sign", "errors"),
        "`run`, perceptron of 28": build_perceptron(28),
    }
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "spec.json"
        for name, spec in specs.items():
            path.write_text(json.dumps(spec))
            yield name, ["-m", "hamcomp", "run", path]
    yield "`spectrum`, relu-3bit, 18 qubits", ["-m", "hamcomp", "spectrum", SPECTRUM_SPEC]


def time_commands():
    print_header("Command", "Time", "Peak memory")
    for name, arguments in iter_commands():
        # The first of two short runs fills the kernel cache.
        seconds, peak = min(measure_process(*arguments) for _ in range(1 if "28" in name or "18" in name else 2))
        print_row(name, f"{seconds:.1f} s", f"{peak / 1024:.2f} GiB")


def compare_with_release():
    """Time steps and commands beside the checkout of commit 962f430 in the directory $RELEASE. It takes minutes."""
    print_header("Job", "Release", "Now", "Ratio")
    release = os.environ["RELEASE"]
    for qubits in (21, 24):
        output = subprocess.check_output([sys.executable, "-c", _RELEASE_STEP.format(qubits=qubits)], cwd=release)
        old, new = float(output), time_step(np.random.default_rng(0).normal(size=2**qubits), 10)
        print_row(f"a step of {qubits} qubits", f"{1e3 * old:.3g} ms", f"{1e3 * new:.3g} ms", f"{old / new:.1f}×")
    for name, arguments in iter_commands():
        new = min(measure_process(*arguments)[0] for _ in range(2))
        with chdir(release):
            old = measure_process(*arguments)[0]
        print_row(name, f"{old:.1f} s", f"{new:.1f} s", f"{old / new:.1f}×")


def build_ladder_circuit(program):
    """The same anneal with a CX ladder down and up for each term."""
    from qiskit import QuantumCircuit

    terms, wires = program.pipeline.truncation[0], range(program.problem.qubits)
    circuit = QuantumCircuit(len(wires), len(wires))
    circuit.h(wires)
    for gamma, beta in zip(program.schedule.gammas, program.schedule.betas, strict=True):
        for qubits, coefficient in zip(map(list_qubits, terms.masks), terms.coefficients.to_floats(), strict=True):
            pairs = list(pairwise(qubits))
            for pair in pairs:
                circuit.cx(*pair)
            circuit.rz(2 * gamma * coefficient, qubits[-1])
            for pair in reversed(pairs):
                circuit.cx(*pair)
        circuit.rx(-beta, wires)
    circuit.measure(wires, wires)
    return circuit


def measure_noise():
    levels = 0, 1e-4, 1e-3, 1e-2
    print_header("Circuit", "CX", *(f"P = {level:g}" for level in levels), "Random guess")
    for name, spec in [("circle", WORKLOADS / "circle.yaml"), ("perceptron of 7", build_perceptron(7))]:
        program = hamcomp.compile(spec, ancillas=0, anneal={"steps": 10, "shape": "linear"})
        table, qubits = program.problem.pipeline.loss_table, program.problem.qubits
        for kind, circuit in [("hamcomp", program.to_qiskit()), ("ladders", build_ladder_circuit(program))]:
            measured = (aer.measure_circuit(circuit.copy(), range(qubits), 1000, 0, level) for level in levels)
            probabilities = [table.compute_optimum_probability(each.probability) for each in measured]
            shares = (f"{share:.1%}" for share in [*probabilities, table.optimum_count / 2**qubits])
            print_row(f"{name}, {kind}", f"{circuit.count_ops()['cx']:,}", *shares)


def measure_long_anneal():
    print_header("Steps on perceptron-21", "Excess loss per weight", "P(least loss)", left=0)
    problem, lengths, excess = hamcomp.load(WORKLOADS / "perceptron-21.yaml"), (3, 10, 30, 100, 300, 1000), []
    table = problem.pipeline.loss_table
    for length in lengths:
        program = prepare_program(problem, anneal={"steps": length, "shape": "linear"})
        probabilities = fast.create_simulator(program).run(program.schedule).get_probabilities()
        excess.append(((probabilities * table.table).sum() - table.minimum) / problem.qubits)
        print_row(length, f"{excess[-1]:.2e}", f"{probabilities[table.optima].sum():.1%}")

    def draw():
        figure, (axes,) = create_figure(width=5.2, height=3.6)
        axes.loglog(lengths, excess, "o-", color=BLUE)
        axes.set(xlabel="steps", ylabel="mean excess loss per weight", title="A perceptron of 21 weights, 17 patterns")
        axes.grid(alpha=0.3)
        return figure

    render_figure(draw, ROOT / "docs" / "images" / "excess-loss.png")


if __name__ == "__main__":
    parts = {"commands": time_commands, "steps": time_steps, "noise": measure_noise, "long": measure_long_anneal}
    for part in sys.argv[1:] or parts:
        (parts | {"release": compare_with_release})[part]()
