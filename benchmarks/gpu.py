"""The GPU back end: a step beside a copy of the state and beside QOKit's GPU step, and whole runs.

Run as `python -m benchmarks.gpu [PART ...]`, with parts from: steps, runs, largest. QOKit and CuPy are optional.
"""

import sys
from contextlib import suppress
from functools import partial

import numpy as np

import hamcomp
from benchmarks.measuring import print_header, print_row, time_call
from benchmarks.simulation_inputs import build_perceptron, build_unit
from hamcomp.backends.gpu.kernels import cuda
from hamcomp.backends.registry import create_simulator
from hamcomp.program.compiler import prepare_program

STEP_COUNT = 10


def time_on_device(job):
    """Return the median seconds of `job`, after one call that compiles it."""

    def run_and_wait():
        job()
        cuda.synchronize()

    return float(np.median([time_call(run_and_wait)[0] for _ in range(4)][1:]))


def time_step(simulator):
    """Return the marginal seconds of one step with an angle for each qubit."""
    angles = np.random.default_rng(0).uniform(0.1, 1, (2 * STEP_COUNT, simulator.qubits))
    short, long = (
        time_on_device(partial(simulator.evolve, part[:, 0], part)) for part in (angles[:STEP_COUNT], angles)
    )
    return (long - short) / STEP_COUNT


def time_copy(qubits):
    source, destination = (cuda.device_array(2**qubits, np.complex128) for _ in range(2))
    return time_on_device(lambda: [destination.copy_to_device(source) for _ in range(STEP_COUNT)]) / STEP_COUNT


def time_qokit_step(table, qubits):
    with suppress(ImportError):
        import cupy
        from qokit.fur.nbcuda.qaoa_fur import apply_qaoa_furx

        state, angles = cuda.as_cuda_array(cupy.full(2**qubits, 2 ** (-qubits / 2), complex)), [0.3] * STEP_COUNT
        seconds = time_on_device(partial(apply_qaoa_furx, state, angles, angles, table, qubits)) / STEP_COUNT
        del state
        cupy.get_default_memory_pool().free_all_blocks()
        return seconds
    return np.nan


def time_steps():
    print_header("Qubits", "Step", "Copy of the state", "Copies a step", "QOKit's step", "Speed-up")
    for qubits in range(26, 31):
        simulator = create_simulator(prepare_program(build_perceptron(qubits)), "gpu")
        step, copy = time_step(simulator), time_copy(qubits)
        cuda.current_context().memory_manager.deallocations.clear()
        qokit = time_qokit_step(simulator.loss_table.table.array, qubits)
        times = [f"{1e3 * seconds:.3g} ms" for seconds in (step, copy, qokit)]
        print_row(qubits, *times[:2], f"{step / copy:.2f}", times[2], f"{qokit / step:.1f}×")


def time_runs():
    print_header("`hamcomp.run`, 10 steps", "Qubits", "gpu", "fast", "Largest difference in a probability")
    specs = {"perceptron": build_perceptron(28), "tanh unit": build_unit("tanh", "mse", 9)}
    for name, spec in (specs | {"sign unit": build_unit("sign", "errors", 9)}).items():
        hamcomp.run(spec, backend="gpu")
        times = [f"{time_call(partial(hamcomp.run, spec, backend=backend))[0]:.1f} s" for backend in ("gpu", "fast")]
        program = prepare_program(spec)
        states = [create_simulator(program, backend).run(program.schedule) for backend in ("gpu", "fast")]
        indices = np.random.default_rng(0).integers(2**program.problem.qubits, size=10**6)
        on_gpu, on_cpu = (state.get_probabilities(indices) for state in states)
        print_row(
            name, program.problem.qubits, *times, f"{np.abs(on_gpu - on_cpu).max() / on_cpu.max():.0e} of the largest"
        )


def time_largest():
    print_header("`hamcomp.run`, 10 steps", "Qubits", "gpu", "P(least loss)")
    for name, spec in [("tanh unit", build_unit("tanh", "mse", 10)), ("perceptron", build_perceptron(32))]:
        seconds, result = time_call(partial(hamcomp.run, spec, backend="gpu"))
        print_row(name, result.problem.qubits, f"{seconds:.1f} s", f"{result.p_optimum:.3g}")


if __name__ == "__main__":
    print(cuda.get_current_device().name)
    parts = {"steps": time_steps, "runs": time_runs, "largest": time_largest}
    for part in sys.argv[1:] or parts:
        parts[part]()
