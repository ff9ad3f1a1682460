"""The back end that runs the fast back end's simulation on a GPU."""

import os
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hamcomp.backends.protocol import RunOptions
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.runtime.memory import require_memory
from hamcomp.runtime.text import format_byte_size

if TYPE_CHECKING:
    from hamcomp.backends.gpu.simulator import GpuSimulator

_RESERVED_BYTES = 2**30  # for the leaves of a loss kernel, and for sampling


def supports(program: Program, options: RunOptions) -> bool:
    return not options.features and not isinstance(program, ParticleProgram)


def estimate_cost(program: Program, options: RunOptions) -> None:
    """Excluded from `auto`, because it has not run on hardware."""


def run(program: Program, options: RunOptions) -> Measurement:
    simulator = create_simulator(program)
    measured = simulator.run(program.schedule).measure("gpu", options.shots, options.seed)
    return replace(measured, loss_table=simulator.loss_table)


def create_simulator(program: Program, gradient: bool = False) -> GpuSimulator:
    """Return a simulator of `program`, after checking that a state, and with `gradient` its adjoint, fit the GPU."""
    qubits, loss, pipeline = program.problem.qubits, program.problem.pipeline, program.pipeline
    # While an optimiser evolves a new state, it may still hold the last one.
    spare_bytes = _require_device_memory(qubits, 48 if gradient else 16)
    is_approximate = bool(loss.fitted or pipeline.error_bound)
    table_bytes = 8 * (1 + is_approximate) * (1 + bool(program.schedule.gray_mask))
    tables_on_host = table_bytes << qubits > spare_bytes
    if tables_on_host:
        require_memory(qubits, table_bytes)
    from hamcomp.backends.gpu.simulator import GpuSimulator
    from hamcomp.backends.gpu.tables import GpuTableDevice

    device = GpuTableDevice()
    loss_table = loss.tabulate_loss(device)
    applied = pipeline.tabulate_approximate_loss(device) or loss_table
    return GpuSimulator(applied, loss_table, program.schedule.gray_mask, tables_on_host)


def _require_device_memory(qubits: int, bytes_per_state: int) -> float:
    """Return the device memory that remains beside 2^`qubits` states of `bytes_per_state` bytes."""
    free_bytes, required = _get_free_bytes(), bytes_per_state << qubits
    if required > free_bytes - _RESERVED_BYTES:
        raise TooLarge(
            f"simulating {qubits:,} qubits needs {format_byte_size(required + _RESERVED_BYTES)} of GPU memory, "
            f"and {format_byte_size(int(free_bytes))} is free",
            "use fewer weights or bits, or --backend fast on a machine with more memory",
        )
    return free_bytes - _RESERVED_BYTES - required


def _get_free_bytes() -> float:
    if not (os.environ.get("NUMBA_ENABLE_CUDASIM") == "1" or find_spec("numba_cuda")):
        raise CompileError(
            "the gpu back end needs numba-cuda", 'run pip install ".[gpu]" in the checkout, or use --backend fast'
        )
    from hamcomp.backends.gpu.kernels import IS_SIMULATED, cuda

    if not cuda.is_available():
        raise CompileError(
            "no CUDA GPU is available", "check the NVIDIA driver and CUDA_VISIBLE_DEVICES, or use --backend fast"
        )
    warnings.filterwarnings("ignore", ".*Grid size .* will likely result in GPU under-utilization")
    context = cuda.current_context()
    if not IS_SIMULATED:
        context.memory_manager.deallocations.clear()  # numba defers freeing the arrays of earlier runs.
    return context.get_memory_info().free
