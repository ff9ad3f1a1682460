"""Loss tables in device memory."""

import math
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.gpu import kernels
from hamcomp.backends.gpu.kernels import compile_helper, cuda
from hamcomp.backends.statevector.state import Floats, Indices
from hamcomp.passes.evaluation.loss_kernel import LIBRARY_FUNCTIONS, TILE_SIZE, LossKernel, define_function
from hamcomp.passes.evaluation.loss_table import CHUNK, TableDevice

MAX_BLOCKS = 2**12  # of a kernel that loops over its work

_read = compile_helper(lambda array, index: array[np.uint64(index)])
_invert = compile_helper(lambda x: 1.0 / x)
_NAMESPACE = {name: getattr(math, name) for name in LIBRARY_FUNCTIONS} | {
    "__name__": __name__,
    "load": _read,
    "read": _read,
    "select": compile_helper(lambda left, right, if_true, if_false: if_true if left >= right else if_false),
    "invert": _invert,
    "invert_shared": _invert,
}


def launch(kernel: Any, thread_count: int, *arguments: Any) -> None:
    """Run `kernel`, which loops over its work, on enough blocks for `thread_count` threads."""
    kernel[min(MAX_BLOCKS, -(-thread_count // kernels.THREADS)), kernels.THREADS](*arguments)


def gather(kernel: Any, array: Any, indices: Indices) -> Floats:
    """Return what the gathering `kernel` reads from the device `array` at `indices`."""
    if not len(indices):
        return np.zeros(0)
    result = cuda.device_array(len(indices))
    launch(kernel, len(indices), array, cuda.to_device(np.ascontiguousarray(indices, np.int64)), result)
    return result.copy_to_host()


class DeviceTable:
    """A device array with the operations that a LossTable needs. Indexing copies those entries to the host."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: slice | Indices) -> Floats:
        if isinstance(self.array, np.ndarray):  # host memory that is mapped into the device
            return np.asarray(self.array)[index]
        if isinstance(index, slice):
            return self.array[index].copy_to_host()
        return gather(kernels.gather_entries, self.array, index)

    def __setitem__(self, index: slice, values: Floats) -> None:
        self.array[index].copy_to_device(values)

    def __iadd__(self, other: DeviceTable) -> Self:
        launch(kernels.combine_tables, len(self), self.array, 1.0, other.array, True)
        return self

    def __imul__(self, factor: float) -> Self:
        launch(kernels.combine_tables, len(self), self.array, float(factor), self.array, False)
        return self


class GpuTableDevice(TableDevice):
    max_evaluations = 2**49

    def allocate(self, qubits: int) -> DeviceTable:
        table = DeviceTable(cuda.device_array(2**qubits))
        table *= 0
        return table

    def upload(self, table: Floats) -> DeviceTable:
        return DeviceTable(cuda.to_device(table))

    def add_kernel_values(self, table: DeviceTable, kernel: LossKernel) -> None:
        arrays = kernel.low, kernel.high, kernel.constants, kernel.low_totals, kernel.high_totals
        # A kernel need not have leaves of every kind, and a device array cannot be empty.
        uploaded = [cuda.to_device(array.ravel() if array.size else np.zeros(1)) for array in arrays]
        uploaded += [cuda.to_device(kernel.tile_states), cuda.to_device(kernel.high_states)]
        leaf_counts = kernel.low.shape[2], kernel.high.shape[2], kernel.constants.shape[1]
        sizes = len(kernel.low_totals).bit_length() - 1, len(kernel.constants), leaf_counts
        launch(_compile(kernel.source), len(table), table.array, *uploaded, kernel.scale, *sizes)

    def find_chunk_extrema(self, table: DeviceTable) -> Floats:
        size = min(CHUNK, len(table))
        extrema = cuda.device_array((2, len(table) // size))
        launch(kernels.find_extrema, len(table) // size * kernels.THREADS, table.array, size, extrema)
        return extrema.copy_to_host()

    def transform_parities(self, qubits: int, parities: NDArray[np.uint64], coefficients: Floats) -> DeviceTable:
        table = self.allocate(qubits)
        if len(parities):
            terms = cuda.to_device(parities.astype(np.int64)), cuda.to_device(np.ascontiguousarray(coefficients))
            launch(kernels.scatter_entries, len(parities), table.array, *terms)
        for qubit in range(qubits):
            launch(kernels.apply_butterfly, len(table) // 2, table.array, qubit)
        return table


@cache
def _compile(source: str) -> Any:
    return kernels.compile_loss_kernel(define_function(source, _NAMESPACE), TILE_SIZE)
