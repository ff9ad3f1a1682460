"""The state vector simulator on the CPU: the memory layout, the tiles and the threads."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import numpy as np

from hamcomp.backends.statevector.arithmetic import EXPONENTIAL, INDICATOR, NEGATIVE_PART, decode_gray
from hamcomp.backends.statevector.kernels import RADIX_BITS, TileShape, apply_pass
from hamcomp.backends.statevector.simulator import Observable, Pass, Simulator, Steps
from hamcomp.backends.statevector.state import Floats, HostState, Indices
from hamcomp.passes.simd import LANE_BITS, LANES, WIDE_LANES, allocate_aligned
from hamcomp.passes.threads import open_thread_pool

THREADED_QUBITS = 17
_MIN_QUBITS = LANE_BITS + RADIX_BITS
_TILE_QUBITS = 15  # A tile stays in the second-level cache…
_BLOCK_QUBITS = 12  # …and one plane of a block in the first.
_MAX_GROUP_QUBITS = 9  # above the lowest group; more would make the rows of a tile too short to stream from memory
_GATHER_SIZE = 2**16


class CpuSimulator(Simulator[HostState]):
    """Applies the loss `table`. Observables are functions of `true_table`, which is `table` by default."""

    def __init__(self, table: Floats, gray_mask: int = 0, true_table: Floats | None = None) -> None:
        self.qubits = len(table).bit_length() - 1
        self._binary_tables = table, table if true_table is None else true_table
        self.groups = _split_qubits(max(self.qubits, _MIN_QUBITS))
        self._row_size = 2 ** self.groups[0].stop
        self._row_count = 2 ** self.groups[-1].stop // self._row_size
        # Without padding, the rows of a tile would be a power of two apart and compete for the same cache sets.
        self._padded_row_size = self._row_size + sum(
            max(LANES, _get_tile_width(group) >> group.start - self.groups[0].stop) for group in self.groups[1:]
        )
        self._tilings = [self._build_tiling(group) for group in self.groups]
        self._first_rows = _build_uniform_rows(self.qubits, self._row_size)
        self.set_basis(gray_mask)

    def set_basis(self, gray_mask: int) -> None:
        self.gray_mask = gray_mask
        self._table = reorder_to_gray(self._binary_tables[0], gray_mask)
        if self.qubits < _MIN_QUBITS:
            self._table = np.pad(self._table, (0, self._row_size - len(self._table)))
        self._true_losses: Floats | None = None
        self._levels: tuple[Floats, Indices] | None = None
        self._weights: tuple[Observable, Floats] | None = None

    def apply_passes(self, steps: Steps, passes: Iterable[Pass]) -> HostState:
        planes = self._allocate_planes(2)
        rows = planes.reshape(2, self._row_count, -1)

        def fill_rows(start: int, stop: int) -> None:
            for row in range(start, stop):
                rows[:, row, : self._row_size] = self._first_rows[row.bit_count() % 4]

        no_overlaps = np.empty((0, 0, 0))
        with open_thread_pool(self.qubits >= THREADED_QUBITS) as parallel_for:
            parallel_for(fill_rows, self._row_count)
            for current in passes:
                shape, tiles = self._tilings[current.group]
                task = partial(apply_pass, planes, self._table, shape, tiles, *steps, *current[1:], no_overlaps)
                parallel_for(task, len(tiles))
        return HostState(self.qubits, self.gray_mask, rows[:, :, : min(self._row_size, 2**self.qubits)])

    def apply_adjoint_passes(
        self, state: HostState, observable: Observable, steps: Steps, passes: list[Pass]
    ) -> Floats:
        planes = self._allocate_planes(4)
        rows = planes.reshape(4, self._row_count, -1)[:, :, : state.planes.shape[2]]
        rows[:2] = state.planes
        np.multiply(state.planes, self._get_weights(observable).reshape(rows.shape[1:]), out=rows[2:])
        vector_starts = [0, *range(WIDE_LANES, WIDE_LANES + LANES * steps.tangents.shape[1], LANES)]
        overlaps = np.zeros((len(steps.turns), 1 + steps.tangents.shape[1]))
        with open_thread_pool(self.qubits >= THREADED_QUBITS) as parallel_for:
            for group, first_step, stop_step, first_phase_step in passes:
                shape, tiles = self._tilings[group]
                sums = np.zeros((len(tiles), stop_step - first_step, WIDE_LANES + LANES * steps.tangents.shape[1]))
                step_range = first_step, stop_step, first_phase_step
                parallel_for(
                    partial(apply_pass, planes, self._table, shape, tiles, *steps, *step_range, sums), len(tiles)
                )
                overlaps[first_step:stop_step] += np.add.reduceat(sums.sum(axis=0), vector_starts, axis=1)
        return overlaps

    def compute_expectation(self, state: HostState, observable: Observable) -> float:
        return float(np.einsum("i,i", _compute_all_probabilities(state), self._get_weights(observable)))

    def find_quantile(self, state: HostState, alpha: float) -> float:
        if self._levels is None:
            self._levels = np.unique(self._get_true_losses(), return_inverse=True)
        levels, ranks = self._levels
        cumulative = np.cumsum(np.bincount(ranks, _compute_all_probabilities(state)))
        return float(levels[np.searchsorted(cumulative[:-1], alpha)])

    def _get_true_losses(self) -> Floats:
        if self._true_losses is None:
            table, true_table = self._binary_tables
            is_applied = true_table is table
            self._true_losses = self._table[: len(table)] if is_applied else reorder_to_gray(true_table, self.gray_mask)
        return self._true_losses

    def _get_weights(self, observable: Observable) -> Floats:
        """Return `observable` at every storage index. An optimiser asks for the same one many times."""
        if self._weights is None or self._weights[0] != observable:
            x = (self._get_true_losses() - observable.offset) * observable.scale
            if observable.kind == EXPONENTIAL:
                np.exp(-x, out=x)
            elif observable.kind == INDICATOR:
                np.less_equal(x, 0, out=x)
            elif observable.kind == NEGATIVE_PART:
                np.minimum(x, 0, out=x)
            self._weights = observable, x
        return self._weights[1]

    def _allocate_planes(self, count: int) -> Floats:
        return allocate_aligned(count, self._row_count * self._padded_row_size)

    def _build_tiling(self, group: range) -> tuple[TileShape, Indices]:
        """Return the shape of the tiles of `group`, and each tile's offset in the planes and in the table."""
        lowest_qubit, width = (group.start, _get_tile_width(group)) if group.start else (LANE_BITS, LANES)
        row_bits, width_bits = group.stop - lowest_qubit, width.bit_length() - 1 - LANE_BITS
        block_bits = max(1, (_BLOCK_QUBITS - LANE_BITS - width_bits) // RADIX_BITS) * RADIX_BITS
        high = np.arange(0, self._row_count * self._row_size, 2**group.stop)
        starts = np.add.outer(high, np.arange(0, 2**lowest_qubit, width)).ravel()
        padding = self._padded_row_size - self._row_size
        row_stride = 2**lowest_qubit + 2**lowest_qubit // self._row_size * padding
        shape = TileShape(
            lowest_qubit, row_bits, min(block_bits, row_bits), width_bits, row_stride, int(not group.start)
        )
        return shape, np.column_stack([starts + starts // self._row_size * padding, starts])


def reorder_to_gray(table: Floats, gray_mask: int) -> Floats:
    """Return `table` with its entry b at the index b ^ (b >> 1 & `gray_mask`)."""
    if not gray_mask:
        return table
    size = min(_GATHER_SIZE, len(table))
    blocks, low_states = np.empty((len(table) // size, size)), decode_gray(np.arange(size), gray_mask)

    def fill_blocks(start: int, stop: int) -> None:
        for block in range(start, stop):
            # Decoding is linear over XOR.
            np.take(table, low_states ^ decode_gray(block * size, gray_mask), out=blocks[block], mode="clip")

    with open_thread_pool(len(blocks) > 1) as parallel_for:
        parallel_for(fill_blocks, len(blocks))
    return blocks.ravel()


def _split_qubits(qubits: int) -> list[range]:
    """Return as few groups as possible, each of at least RADIX_BITS qubits."""
    if qubits <= _TILE_QUBITS + 1:
        return [range(qubits)]
    low = min(_TILE_QUBITS, qubits - RADIX_BITS)
    if qubits == _TILE_QUBITS + _MAX_GROUP_QUBITS + 1:
        low += 1  # A tile of twice the size is cheaper than a third group.
    elif _TILE_QUBITS + _MAX_GROUP_QUBITS < qubits <= _BLOCK_QUBITS + 2 * _MAX_GROUP_QUBITS and low > _BLOCK_QUBITS:
        low = _BLOCK_QUBITS  # The middle group's pass is bound by memory, so it rotates more qubits at no cost.
    group_count, sweep_count = -(-(qubits - low) // _MAX_GROUP_QUBITS), -(-(qubits - low) // RADIX_BITS)
    starts = [low + RADIX_BITS * (sweep_count * group // group_count) for group in range(group_count)]
    return [range(*edges) for edges in pairwise([0, *starts, qubits])]


def _get_tile_width(group: range) -> int:
    return 2 ** (_TILE_QUBITS - len(group))


def _build_uniform_rows(qubits: int, size: int) -> Floats:
    """Return a row of the uniform superposition as 4 × 2 × `size`, for each popcount of the row's index modulo 4."""
    columns = np.arange(size)
    quarter_turns = (np.arange(4)[:, None] + np.bitwise_count(columns)) % 4
    amplitude = np.where(columns < 2**qubits, 2 ** (-qubits / 2), 0)
    return np.array([[1, 0, -1, 0], [0, 1, 0, -1]])[:, quarter_turns].swapaxes(0, 1) * amplitude


def _compute_all_probabilities(state: HostState) -> Floats:
    return np.einsum("prc,prc->rc", state.planes, state.planes).ravel()
