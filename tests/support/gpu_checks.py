"""Checks of the GPU back end: `python -m tests.support.gpu_checks`, on a GPU or with NUMBA_ENABLE_CUDASIM=1."""

import sys
from unittest.mock import patch

import numpy as np

import hamcomp
from hamcomp.backends.gpu import backend, kernels, tables
from hamcomp.backends.gpu.simulator import GpuSimulator
from hamcomp.passes.evaluation import loss_table
from hamcomp.passes.ir.schedule import Schedule
from hamcomp.program.compiler import prepare_program
from tests.support.statevector import OBSERVABLES, assert_gradient_matches, compute_reference_probabilities, draw_anneal

DEVICE = tables.GpuTableDevice()
GRAY_GROUPS = (range(1, 4),)


def check_steps_and_gradient(qubits, steps, observable=None):
    table, gammas, betas = draw_anneal(qubits, steps)
    applied = loss_table.LossTable(None, DEVICE.upload(table), DEVICE)
    simulator = GpuSimulator(applied, applied, Schedule((), (), GRAY_GROUPS).gray_mask)
    if observable:
        assert_gradient_matches(simulator, table, gammas, betas, observable, GRAY_GROUPS)
        return
    state, expected = (
        simulator.evolve(gammas, betas),
        compute_reference_probabilities(table, gammas, betas, GRAY_GROUPS),
    )
    assert np.allclose(state.get_probabilities(), expected, rtol=1e-7, atol=0)
    if qubits < 6 or not kernels.IS_SIMULATED:
        quantile = simulator.find_quantile(state, 0.3)
        assert expected[table < quantile - 1e-12].sum() < 0.3 <= expected[table <= quantile].sum()


def check_run(spec, **options):
    program = prepare_program(spec, anneal={"gammas": [0.7], "betas": [0.9], "mixer": "gray"}, **options)
    on_gpu = hamcomp.run(program, backend="gpu", shots=5)
    assert "loss_table" not in vars(program.problem.pipeline)
    expected = hamcomp.run(program, backend="fast", shots=5)
    assert (on_gpu.backend, on_gpu.counts, on_gpu.optimum.states) == ("gpu", expected.counts, expected.optimum.states)
    assert abs(on_gpu.p_optimum - expected.p_optimum) < 1e-12


def check_table(activation, loss):
    inputs = np.random.default_rng(0).normal(size=(3, 5)).round(1)
    layer = {"units": 1, "weights": {"bits": 2, "range": [-1, 1]}, "activation": activation}
    spec = {"data": {"X": inputs[:, [0, 0, 1, 2, 3]], "y": [1, -1, 1], "scale": "standard"}, "layers": [layer]}
    network = hamcomp.load(spec | {"loss": loss}).network
    expected = loss_table.tabulate_losses(network)
    with patch.multiple(loss_table, _MIN_KERNEL_EVALUATIONS=0, _tabulate_in_blocks=None):
        assert np.allclose(loss_table.tabulate_losses(network, DEVICE)[:], expected, rtol=0, atol=1e-12)


def main():
    if kernels.IS_SIMULATED:
        # Each simulated thread is a Python thread, so use blocks of 16 threads and tiles of 6 qubits.
        vars(kernels).update(RADIX_BITS=2, RADIX=4, LANE_BITS=1, LANES=2, TILE_BITS=6, THREADS=16)
        vars(kernels).update(PADDED_TILE_SIZE=80, OVERLAP_COUNT=7)
        tables.MAX_BLOCKS = 2
        sys.setswitchinterval(1e-5)  # The simulator's barrier polls while it holds the GIL.
    observables = list(OBSERVABLES)
    small = [(4, 1), (5, 2, observables[1]), (7, 1, observables[2]), (11, 1)]
    for case in small if kernels.IS_SIMULATED else [*small, *((n, 3, observables[n % 4]) for n in range(12, 23))]:
        check_steps_and_gradient(*case)
    check_table("sign", "errors")
    check_table("tanh", "log(1 + exp(-y*Y))")
    function = {
        "variables": {"x": {"bits": 3, "range": [0, 7]}, "s": "spin"},
        "minimize": "(x - 5)**2/3 + (s + 1)*x/99",
    }
    check_run(function)
    with patch.object(backend, "_get_free_bytes", lambda: backend._RESERVED_BYTES + 16 * 2**4):
        check_run(function, tolerance=0.1, ancillas=0)
    print("passed")


if __name__ == "__main__":
    main()
