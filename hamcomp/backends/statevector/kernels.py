"""The CPU kernels: steps on the qubits of one group, tile by tile. arithmetic.py defines the stored amplitudes.

`planes` holds the real and imaginary parts of a state and, for a gradient, those of its adjoint state. A tile consists
of 2^row_bits rows of 2^width_bits vectors, and the row index is the group's qubits. In the lowest group a row is one
vector, whose lanes are three more qubits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.statevector import arithmetic
from hamcomp.passes.jit import compile_kernel
from hamcomp.passes.simd import (
    LANE_BITS,
    LANES,
    WIDE_LANES,
    broadcast,
    compile_helper,
    load,
    load_wide,
    prefetch,
    rint,
    store,
    swap_lanes_0,
    swap_lanes_1,
    swap_lanes_2,
)

type Floats = NDArray[np.float64]

RADIX_BITS = 3  # qubits rotated in registers between a load and a store

# For each lane qubit, 1 in the lanes where it is 0, and −1 in the others.
_LANE_SIGNS = 1.0 - 2 * (np.arange(LANES) >> np.arange(LANE_BITS)[:, None] & 1)

_rotate_pair = compile_helper(arithmetic.rotate_pair)
_compute_phase = compile_helper(arithmetic.compute_phase)


class TileShape(NamedTuple):
    lowest_qubit: int  # of the row index
    row_bits: int
    block_bits: int  # the low row bits, whose rows fit in the first-level cache
    width_bits: int
    row_stride: int  # in `planes`, which has padding; the loss table has none
    has_lane_qubits: int


@compile_helper
def _load_eight(planes: Floats, start: int, stride: int) -> Any:
    return (
        load(planes, start), load(planes, start + stride), load(planes, start + 2 * stride),
        load(planes, start + 3 * stride), load(planes, start + 4 * stride), load(planes, start + 5 * stride),
        load(planes, start + 6 * stride), load(planes, start + 7 * stride),
    )  # fmt: skip


@compile_helper
def _locate_vector(shape: TileShape, index: int) -> tuple[int, int]:
    """Return the row and the column of a tile's `index`-th vector."""
    return index >> shape.width_bits, (index & (1 << shape.width_bits) - 1) * LANES


@compile_helper
def _locate_eight(shape: TileShape, bit: int, index: int) -> int:
    """Return the offset of the `index`-th set of eight vectors whose rows differ in three bits, from `bit` up."""
    rows, column = _locate_vector(shape, index)
    row = (rows >> bit << bit + RADIX_BITS) + (rows & (1 << bit) - 1)
    return row * shape.row_stride + column


@compile_helper
def _rotate_and_cycle(vectors: Any, tangent: float) -> Any:
    """Rotate the lowest bit of the index into eight `vectors`, and make it the highest."""
    a, e = _rotate_pair(vectors[0], vectors[1], tangent)
    b, f = _rotate_pair(vectors[2], vectors[3], tangent)
    c, g = _rotate_pair(vectors[4], vectors[5], tangent)
    d, h = _rotate_pair(vectors[6], vectors[7], tangent)
    return a, b, c, d, e, f, g, h


@compile_helper
def _rotate_rows(
    planes: Floats, shape: TileShape, start: int, first_bit: int, stop_bit: int, tangents: Floats, step: int,
    next_start: int, prefetched: int,
) -> int:  # fmt: skip
    """Apply the mixer of `step` to the row bits from `first_bit` to `stop_bit`, in the 2^stop_bit rows at `start`.

    Meanwhile prefetch the tile at `next_start`, from its vector `prefetched` on. Return the next vector to prefetch.
    """
    lanes_0 = load(_LANE_SIGNS, 0) * tangents[step, 0]
    lanes_1 = load(_LANE_SIGNS, LANES) * tangents[step, 1]
    lanes_2 = load(_LANE_SIGNS, 2 * LANES) * tangents[step, 2]
    for next_bit in range(first_bit, stop_bit, RADIX_BITS):
        # The last three bits may overlap bits that are already rotated, which then get a tangent of 0.
        bit = min(next_bit, stop_bit - RADIX_BITS)
        qubit, stride = shape.lowest_qubit + bit, shape.row_stride << bit
        first = tangents[step, qubit] if bit == next_bit else 0.0
        second = tangents[step, qubit + 1] if bit + 1 >= next_bit else 0.0
        third = tangents[step, qubit + 2]
        rotates_lanes = shape.has_lane_qubits and not next_bit
        for index in range(1 << stop_bit - RADIX_BITS + shape.width_bits):
            if prefetched < 1 << shape.row_bits + shape.width_bits:
                row, column = _locate_vector(shape, prefetched)
                prefetch(planes, next_start + row * shape.row_stride + column)
                prefetch(planes, next_start + row * shape.row_stride + column + planes.shape[1])
                prefetched += 1
            offset = start + _locate_eight(shape, bit, index)
            vectors = _load_eight(planes, offset, stride)
            vectors = _rotate_and_cycle(_rotate_and_cycle(_rotate_and_cycle(vectors, first), second), third)
            if rotates_lanes:
                for k in range(8):
                    vector = vectors[k] + lanes_0 * swap_lanes_0(vectors[k])
                    vector = vector + lanes_1 * swap_lanes_1(vector)
                    store(planes, offset + k * stride, vector + lanes_2 * swap_lanes_2(vector))
            else:
                for k in range(8):
                    store(planes, offset + k * stride, vectors[k])
    return prefetched


@compile_helper
def _apply_phases(
    planes: Floats, table: Floats, shape: TileShape, start: int, table_start: int, turns: float, scale: float,
    sums: Floats, sums_start: int,
) -> None:  # fmt: skip
    """Multiply one block by `scale`·exp(2πi·`turns`·loss), and add Σ loss·Im(conj(adjoint)·state) to `sums`."""
    size = planes.shape[1]
    for index in range(0, 1 << shape.block_bits + shape.width_bits, WIDE_LANES // LANES):
        row, column = _locate_vector(shape, index)
        offset = start + row * shape.row_stride + column
        table_offset = table_start + (row << shape.lowest_qubit) + column
        for line in range(0, WIDE_LANES, LANES):
            prefetch(table, table_offset + (1 << shape.block_bits + shape.lowest_qubit) + line)
        angle = turns * load_wide(table, table_offset)
        cosine, sine = _compute_phase(angle - rint(angle), scale)
        if len(planes) > 2:
            overlap = load_wide(planes, offset + 2 * size) * load_wide(planes, offset + size)
            overlap = overlap - load_wide(planes, offset + 3 * size) * load_wide(planes, offset)
            store(sums, sums_start, load_wide(sums, sums_start) + overlap * load_wide(table, table_offset))
        for _ in range(len(planes) // 2):
            real, imaginary = load_wide(planes, offset), load_wide(planes, offset + size)
            store(planes, offset, real * cosine - imaginary * sine)
            store(planes, offset + size, real * sine + imaginary * cosine)
            offset += 2 * size


@compile_helper
def _accumulate(sums: Floats, index: int, vector: Any) -> None:
    store(sums, index, load(sums, index) + vector)


@compile_helper
def _sum_mixer_overlaps(planes: Floats, shape: TileShape, start: int, sums: Floats, sums_start: int) -> None:
    """Add Σ adjoint[low]·state[high] − adjoint[high]·state[low] over one plane of a tile to each qubit's `sums`."""
    for next_bit in range(0, shape.row_bits, RADIX_BITS):
        bit = min(next_bit, shape.row_bits - RADIX_BITS)
        stride, has_lanes = shape.row_stride << bit, shape.has_lane_qubits and not next_bit
        first = second = third = lanes_0 = lanes_1 = lanes_2 = broadcast(0.0)
        for index in range(1 << shape.row_bits - RADIX_BITS + shape.width_bits):
            offset = start + _locate_eight(shape, bit, index)
            state = _load_eight(planes, offset, stride)
            adjoint = _load_eight(planes, offset + 2 * planes.shape[1], stride)
            first = first + _sum_pairs(state, adjoint, (0, 2, 4, 6), 1)
            second = second + _sum_pairs(state, adjoint, (0, 1, 4, 5), 2)
            third = third + _sum_pairs(state, adjoint, (0, 1, 2, 3), 4)
            if has_lanes:
                for k in range(8):
                    lanes_0 = lanes_0 + adjoint[k] * swap_lanes_0(state[k])
                    lanes_1 = lanes_1 + adjoint[k] * swap_lanes_1(state[k])
                    lanes_2 = lanes_2 + adjoint[k] * swap_lanes_2(state[k])
        for k in range(RADIX_BITS):
            if bit + k >= next_bit:
                _accumulate(sums, sums_start + (shape.lowest_qubit + bit + k) * LANES, (first, second, third)[k])
            if has_lanes:
                _accumulate(sums, sums_start + k * LANES, (lanes_0, lanes_1, lanes_2)[k] * load(_LANE_SIGNS, k * LANES))


@compile_helper
def _sum_pairs(state: Any, adjoint: Any, lows: Any, bit: int) -> Any:
    total = broadcast(0.0)
    for low in lows:
        total = total + adjoint[low] * state[low + bit] - adjoint[low + bit] * state[low]
    return total


@compile_kernel(_nrt=False)
def apply_pass(
    planes: Floats, table: Floats, shape: TileShape, tiles: NDArray[np.int64],
    turns: Floats, scales: Floats, tangents: Floats, first_step: int, stop_step: int, first_phase_step: int,
    sums: Floats, first_tile: int, stop_tile: int,
) -> None:  # fmt: skip
    """Apply the group's part of each step in [first_step, stop_step), with cost layers from `first_phase_step` on.

    Each row of `tiles` is a tile's offset in `planes` and in `table`. If `planes` has an adjoint state, `sums` receives
    for each tile and step the overlaps that give the gradients: a wide vector for γ, and a vector for each qubit's β.
    """
    size = planes.shape[1]
    for tile in range(first_tile, stop_tile):
        next_start, prefetched = tiles[min(tile + 1, stop_tile - 1), 0], 0 if tile + 1 < stop_tile else size
        for step in range(first_step, stop_step):
            sums_start = (tile * sums.shape[1] + step - first_step) * sums.shape[2]
            block_count = 1 << shape.row_bits - shape.block_bits
            for block in range(block_count + 1):
                # The last iteration rotates the bits that number the blocks.
                is_block = block < block_count
                row = block << shape.block_bits if is_block else 0
                start = tiles[tile, 0] + row * shape.row_stride
                if is_block and step >= first_phase_step:
                    table_start = tiles[tile, 1] + (row << shape.lowest_qubit)
                    _apply_phases(planes, table, shape, start, table_start, turns[step], scales[step], sums, sums_start)
                first_bit, stop_bit = (0, shape.block_bits) if is_block else (shape.block_bits, shape.row_bits)
                for plane in range(len(planes)):
                    prefetched = _rotate_rows(
                        planes, shape, start + plane * size, first_bit, stop_bit, tangents, step, next_start, prefetched
                    )
            if len(planes) > 2:
                for plane in range(2):
                    _sum_mixer_overlaps(planes, shape, tiles[tile, 0] + plane * size, sums, sums_start + WIDE_LANES)
