"""The state vector simulator on the GPU. Only sums, sampled chunks and near-optimal entries reach the host."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hamcomp.backends.gpu import kernels
from hamcomp.backends.gpu.kernels import NO_OBSERVABLE, NO_STEP, cuda
from hamcomp.backends.gpu.tables import DeviceTable, gather, launch
from hamcomp.backends.statevector.simulator import INDICATOR, Observable, Pass, Simulator, Steps
from hamcomp.backends.statevector.state import SAMPLING_CHUNK, Floats, Indices, State
from hamcomp.passes.evaluation.loss_table import LossTable

_SUM_COUNT = 2**10  # partial sums of a reduction, which the host adds
_QUANTILE_BISECTIONS = 46


@dataclass(frozen=True, eq=False)
class DeviceState(State):
    array: Any  # in the layout of kernels.py

    def read_probabilities(self, indices: Indices) -> Floats:
        return gather(kernels.gather_probabilities, self.array, indices)

    def sum_chunks(self) -> Floats:
        return self.sum_weighted(min(SAMPLING_CHUNK, 2**self.qubits), self.array, Observable(NO_OBSERVABLE))

    def sum_weighted(self, chunk_size: int, table: Any, observable: Observable) -> Floats:
        """Return the sum of probability × `observable` of `table` over each run of `chunk_size` storage indices."""
        sums = cuda.device_array(2**self.qubits // chunk_size)
        launch(
            kernels.sum_chunks, len(sums) * kernels.THREADS, self.array, table, *_unpack(observable), chunk_size, sums
        )
        return sums.copy_to_host()


class GpuSimulator(Simulator[DeviceState]):
    """Takes LossTables of DeviceTables. With `tables_on_host` it moves them to host memory that the device can read."""

    def __init__(
        self, applied_loss_table: LossTable, loss_table: LossTable, gray_mask: int, tables_on_host: bool = False
    ) -> None:
        self.applied_loss_table, self.loss_table, self._tables_on_host = applied_loss_table, loss_table, tables_on_host
        self.qubits = len(loss_table.table).bit_length() - 1
        self.groups = _split_qubits(self.qubits)
        self._size = 2 ** max(group.stop for group in self.groups)
        for table in {loss_table, applied_loss_table} if tables_on_host else ():
            assert isinstance(table.table, DeviceTable)
            _ = table.chunk_extrema  # while reading the table is fast
            table.table.array = self._copy_table(table.table.array, 0)
        self.set_basis(gray_mask)

    def set_basis(self, gray_mask: int) -> None:
        self.gray_mask, self._table, self._true_table = gray_mask, None, None
        self._table = self._reorder(self.applied_loss_table)

    def apply_passes(self, steps: Steps, passes: Iterable[Pass]) -> DeviceState:
        state, tangents = cuda.device_array(2 * self._size), cuda.to_device(steps.tangents.ravel())
        launch(kernels.fill_uniform, self._size, state, self.qubits, 2 ** (-self.qubits / 2))
        for group, first_step, stop_step, first_phase_step in passes:
            finished = first_step if first_step < first_phase_step else NO_STEP
            for started in range(first_phase_step, stop_step) or [NO_STEP]:
                self._launch_pass(state, steps, tangents, self.groups[group], finished, started)
            if self._size > 2**24:
                cuda.synchronize()  # so that progress is reported as it happens
        return DeviceState(self.qubits, self.gray_mask, state)

    def apply_adjoint_passes(
        self, state: DeviceState, observable: Observable, steps: Steps, passes: list[Pass]
    ) -> Floats:
        adjoint, tangents = cuda.device_array(2 * self._size), cuda.to_device(steps.tangents.ravel())
        launch(kernels.apply_observable, self._size, state.array, self._get_true_table(), *_unpack(observable), adjoint)
        sums = cuda.device_array((min(_SUM_COUNT, self._size >> kernels.TILE_BITS), kernels.OVERLAP_COUNT))
        overlaps = np.zeros((len(steps.turns) + 1, 1 + steps.tangents.shape[1]))
        for index, first_step, stop_step, first_phase_step in passes:
            group = self.groups[index]
            for step in range(first_step, stop_step):
                for array in (state.array, adjoint):
                    step_pair = (step, NO_STEP) if step < first_phase_step else (NO_STEP, step)
                    self._launch_pass(array, steps, tangents, group, *step_pair)
                tiling = group.start, kernels.TILE_BITS - len(group)
                kernels.sum_overlaps[len(sums), kernels.THREADS](state.array, adjoint, self._table, *tiling, sums)
                totals = sums.copy_to_host().sum(axis=0)
                # The step's last group overwrites the overlap that precedes the next cost layer.
                overlaps[step + 1, 0], overlaps[step, 1 + group.start : 1 + group.stop] = (
                    totals[0],
                    totals[-len(group) :],
                )
        return overlaps[:-1]

    def compute_expectation(self, state: DeviceState, observable: Observable) -> float:
        chunk_size = min(2**self.qubits, max(SAMPLING_CHUNK, 2**self.qubits // _SUM_COUNT))
        return float(state.sum_weighted(chunk_size, self._get_true_table(), observable).sum())

    def find_quantile(self, state: DeviceState, alpha: float) -> float:
        """The result is within the tie tolerance of the exact quantile."""
        low, high = float(self.loss_table.chunk_minima.min()), float(self.loss_table.chunk_extrema.max())
        for _ in range(_QUANTILE_BISECTIONS):
            middle = low / 2 + high / 2
            is_reached = self.compute_expectation(state, Observable(INDICATOR, middle)) >= alpha
            low, high = (low, middle) if is_reached else (middle, high)
        return high

    def _launch_pass(self, state: Any, steps: Steps, tangents: Any, group: range, finished: int, started: int) -> None:
        starts = (
            NO_STEP if step == NO_STEP else step * steps.tangents.shape[1] + group.start for step in (finished, started)
        )
        kernel = kernels.compile_pass(kernels.TILE_BITS - len(group))[self._size >> kernels.TILE_BITS, kernels.THREADS]
        kernel(state, self._table, tangents, group.start, *starts, steps.turns[started], steps.scales[started])

    def _get_true_table(self) -> Any:
        if self._true_table is None:
            is_applied = self.loss_table is self.applied_loss_table
            self._true_table = self._table if is_applied else self._reorder(self.loss_table)
        return self._true_table

    def _reorder(self, loss_table: LossTable) -> Any:
        assert isinstance(loss_table.table, DeviceTable)
        array = loss_table.table.array
        return (
            self._copy_table(array, self.gray_mask, self._size) if self.gray_mask or len(array) < self._size else array
        )

    def _copy_table(self, array: Any, gray_mask: int, size: int = 0) -> Any:
        size = size or len(array)
        result = cuda.mapped_array(size) if self._tables_on_host else cuda.device_array(size)
        launch(kernels.reorder_to_gray, size, array, gray_mask, result)
        cuda.synchronize()
        return result


def _unpack(observable: Observable) -> tuple[int, float, float]:
    """Return fixed argument types, since each combination of types would compile another kernel."""
    return int(observable.kind), float(observable.offset), float(observable.scale)


def _split_qubits(qubits: int) -> list[range]:
    """Return the groups in the order of their passes, with padding qubits where a group would be too small."""
    low = range(kernels.TILE_BITS)
    high_count = qubits - len(low)
    if high_count <= 0:
        return [low]
    group_count = -(-high_count // (kernels.TILE_BITS - kernels.LANE_BITS))
    high_count = max(high_count, kernels.RADIX_BITS * group_count)
    edges = [len(low) + high_count * group // group_count for group in range(group_count + 1)]
    first, *others = (range(*pair) for pair in pairwise(edges))
    # The outer groups' passes also apply a cost layer and a second mixer, so the largest group goes between them.
    return [first, low, *others]
