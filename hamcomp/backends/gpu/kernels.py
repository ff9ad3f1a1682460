"""The GPU kernels. statevector/arithmetic.py defines the stored amplitudes and the arithmetic shared with the CPU.

A state is a flat array in which LANES real parts alternate with their LANES imaginary parts, so that the shortest row
of a tile is one cache line. A block of threads holds one tile of amplitudes in registers. The tile's low `width_bits`
index bits are the lowest qubits, and its other bits are the group's qubits, from `lowest_qubit` up. In the layout
`base`, each thread holds the RADIX amplitudes that differ in the tile bits from `base` up, and can rotate those bits.

This module must remain valid Python 3.12, and import nothing of hamcomp but the arithmetic.
"""

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

# numba-cuda 0.30 refers to this alias when it compiles, and NumPy 2.5 has removed it.
vars(np).setdefault("row_stack", np.vstack)

import numba  # noqa: E402
from numba import float64  # noqa: E402

from hamcomp.backends.statevector import arithmetic  # noqa: E402

cuda: Any = import_module("numba.cuda")  # Its type stubs describe the compiler's side of each intrinsic.
IS_SIMULATED = bool(vars(numba.config)["ENABLE_CUDASIM"])

RADIX_BITS = 4
RADIX = 2**RADIX_BITS
LANE_BITS = RADIX_BITS - 1
LANES = 2**LANE_BITS
TILE_BITS = 3 * RADIX_BITS
THREADS = RADIX**2
PADDED_TILE_SIZE = RADIX**3 + RADIX**2
OVERLAP_COUNT = 1 + TILE_BITS
NO_STEP = NO_OBSERVABLE = -1

# numba's own CUDA simulator, which runs kernels as Python threads, does not accept these options.
_HELPER_OPTIONS = {} if IS_SIMULATED else {"forceinline": True}
_PASS_OPTIONS = {} if IS_SIMULATED else {"max_registers": 128}  # two blocks on each multiprocessor

compile_helper = cuda.jit(device=True, **_HELPER_OPTIONS)
_compile_kernel = cuda.jit(cache=True)
_rotate_pair = compile_helper(arithmetic.rotate_pair)
_compute_phase = compile_helper(arithmetic.compute_phase)
_evaluate_observable = compile_helper(arithmetic.evaluate_observable)
_decode_gray = compile_helper(arithmetic.decode_gray)


@compile_helper
def _locate_real(index: int) -> int:
    return (index >> LANE_BITS << LANE_BITS + 1) + (index & LANES - 1)


@compile_helper
def _insert_zeros(value: int, position: int, count: int) -> int:
    return (value >> position << position + count) + (value & (1 << position) - 1)


@compile_helper
def _locate_in_tile(tile: int, local: int, lowest_qubit: int, width_bits: int) -> int:
    """Return the basis index of amplitude `local` of `tile`."""
    start = _insert_zeros(tile << width_bits, lowest_qubit, TILE_BITS - width_bits)
    return start + _insert_zeros(local, width_bits, lowest_qubit - width_bits)


@compile_helper
def _rotate_registers(real: Any, imaginary: Any, tangents: Any, first_index: int, bit_count: int) -> None:
    """Rotate the `bit_count` lowest bits of the register index, by the tangents from `first_index` on."""
    for bit in range(bit_count):
        tangent = tangents[first_index + bit]
        for pair in range(RADIX // 2):
            low = _insert_zeros(pair, bit, 1)
            high = low + (1 << bit)
            real[low], real[high] = _rotate_pair(real[low], real[high], tangent)
            imaginary[low], imaginary[high] = _rotate_pair(imaginary[low], imaginary[high], tangent)


@compile_helper
def _apply_phases(real: Any, imaginary: Any, losses: Any, quarter: int, turns: float, scale: float) -> None:
    for offset in range(RADIX // 4):
        k = quarter * (RADIX // 4) + offset
        angle = turns * losses[k]
        cosine, sine = _compute_phase(angle - math.floor(angle + 0.5), scale)
        real[k], imaginary[k] = real[k] * cosine - imaginary[k] * sine, real[k] * sine + imaginary[k] * cosine


@compile_helper
def _pad(local: int) -> int:
    """Return the position of `local` in shared memory, at which no layout has bank conflicts."""
    return local + (local >> RADIX_BITS)


@compile_helper
def _exchange_plane(values: Any, shared: Any, old_base: int, new_base: int) -> None:
    old_start = _pad(_insert_zeros(cuda.threadIdx.x, old_base, RADIX_BITS))
    new_start = _pad(_insert_zeros(cuda.threadIdx.x, new_base, RADIX_BITS))
    for k in range(RADIX):
        shared[old_start + _pad(k << old_base)] = values[k]
    cuda.syncthreads()
    for k in range(RADIX):
        values[k] = shared[new_start + _pad(k << new_base)]


@compile_helper
def _change_layout(real: Any, imaginary: Any, shared: Any, old_base: int, new_base: int) -> None:
    """A thread first overwrites only the positions that it read last, so no barrier precedes or follows this."""
    _exchange_plane(real, shared, old_base, new_base)
    cuda.syncthreads()
    _exchange_plane(imaginary, shared, old_base, new_base)


@cache
def compile_pass(width_bits: int) -> Any:
    """Return the kernel that finishes one step's mixer on a group, and then starts another step. Either may be NO_STEP.

    It runs one block for each tile. The group has TILE_BITS − `width_bits` qubits.
    """
    # Memory is accessed in the first and last layouts, so neither of those may have the lowest bits in registers.
    first = 2 * RADIX_BITS
    middle, last = (max(width_bits, RADIX_BITS), width_bits) if width_bits else (0, RADIX_BITS)
    middle_count = first - middle if width_bits else RADIX_BITS
    last_count = middle - last if width_bits else RADIX_BITS

    def apply_pass(
        state: Any, table: Any, tangents: Any, lowest_qubit: int,
        finished_start: int, started_start: int, turns: float, scale: float,
    ) -> None:  # fmt: skip
        """`finished_start` and `started_start` are the indices of the group's first tangent in the two steps."""
        shared = cuda.shared.array(PADDED_TILE_SIZE, float64)
        real, imaginary = cuda.local.array(RADIX, float64), cuda.local.array(RADIX, float64)
        losses = cuda.local.array(RADIX, float64)
        tile, thread, shift = cuda.blockIdx.x, cuda.threadIdx.x, lowest_qubit - width_bits
        first_index = _locate_in_tile(tile, _insert_zeros(thread, first, RADIX_BITS), lowest_qubit, width_bits)
        last_index = _locate_in_tile(tile, _insert_zeros(thread, last, RADIX_BITS), lowest_qubit, width_bits)
        index, base = (last_index, last) if finished_start == NO_STEP else (first_index, first)
        for k in range(RADIX):
            position = _locate_real(index) + k * (2 << base + shift)
            real[k], imaginary[k] = state[position], state[position + LANES]
        for k in range(RADIX):
            losses[k] = 0.0 if started_start == NO_STEP else table[last_index + k * (1 << last + shift)]
        if finished_start != NO_STEP:
            _rotate_registers(real, imaginary, tangents, finished_start + first - width_bits, RADIX_BITS)
            if middle_count:
                _change_layout(real, imaginary, shared, first, middle)
                _rotate_registers(real, imaginary, tangents, finished_start + middle - width_bits, middle_count)
            if last_count:
                _change_layout(real, imaginary, shared, middle, last)
                _rotate_registers(real, imaginary, tangents, finished_start + last - width_bits, last_count)
        if started_start != NO_STEP:
            # The compiler would not unroll one loop of this size, and then the arrays could not stay in registers.
            _apply_phases(real, imaginary, losses, 0, turns, scale)
            _apply_phases(real, imaginary, losses, 1, turns, scale)
            _apply_phases(real, imaginary, losses, 2, turns, scale)
            _apply_phases(real, imaginary, losses, 3, turns, scale)
            if last_count:
                _rotate_registers(real, imaginary, tangents, started_start + last - width_bits, last_count)
                _change_layout(real, imaginary, shared, last, middle)
            if middle_count:
                _rotate_registers(real, imaginary, tangents, started_start + middle - width_bits, middle_count)
                _change_layout(real, imaginary, shared, middle, first)
            _rotate_registers(real, imaginary, tangents, started_start + first - width_bits, RADIX_BITS)
        index, base = (last_index, last) if started_start == NO_STEP else (first_index, first)
        for k in range(RADIX):
            position = _locate_real(index) + k * (2 << base + shift)
            state[position], state[position + LANES] = real[k], imaginary[k]

    apply_pass.__qualname__ += f"_{width_bits}"
    return cuda.jit(cache=True, **_PASS_OPTIONS)(apply_pass)


@compile_helper
def _reduce_block(value: float, shared: Any, is_maximum: bool) -> float:
    """Return the sum or the maximum of `value` over the block, in a fixed order. NaN propagates."""
    thread, half = cuda.threadIdx.x, THREADS // 2
    cuda.syncthreads()
    shared[thread] = value
    while half:
        cuda.syncthreads()
        if thread < half:
            other = shared[thread + half]
            shared[thread] = _maximize(shared[thread], other) if is_maximum else shared[thread] + other
        half //= 2
    cuda.syncthreads()
    return shared[0]


@compile_helper
def _maximize(left: float, right: float) -> float:
    return left if left > right or math.isnan(left) else right


@compile_helper
def _compute_probability(state: Any, index: int) -> float:
    real, imaginary = state[_locate_real(index)], state[_locate_real(index) + LANES]
    return real * real + imaginary * imaginary


@_compile_kernel
def sum_overlaps(state: Any, adjoint: Any, table: Any, lowest_qubit: int, width_bits: int, sums: Any) -> None:
    """Fill a row of `sums` for each block: the overlap through the loss, then that through each tile bit's mixer."""
    shared, totals = cuda.shared.array(THREADS, float64), cuda.local.array(OVERLAP_COUNT, float64)
    for column in range(OVERLAP_COUNT):
        totals[column] = 0.0
    for tile in range(cuda.blockIdx.x, len(table) >> TILE_BITS, cuda.gridDim.x):
        for local in range(cuda.threadIdx.x, 1 << TILE_BITS, THREADS):
            index = _locate_in_tile(tile, local, lowest_qubit, width_bits)
            position = _locate_real(index)
            real, imaginary = adjoint[position], adjoint[position + LANES]
            totals[0] += table[index] * (real * state[position + LANES] - imaginary * state[position])
            for bit in range(TILE_BITS):
                if bit >= width_bits:
                    partner = _locate_real(index ^ 1 << lowest_qubit + bit - width_bits)
                    product = real * state[partner] + imaginary * state[partner + LANES]
                    totals[1 + bit] += -product if local >> bit & 1 else product
    for column in range(OVERLAP_COUNT):
        total = _reduce_block(totals[column], shared, False)
        if not cuda.threadIdx.x:
            sums[cuda.blockIdx.x, column] = total


@_compile_kernel
def sum_chunks(state: Any, table: Any, kind: int, offset: float, scale: float, size: int, sums: Any) -> None:
    """Fill `sums` with the probability of each chunk of `size` states, weighted by the observable `kind`."""
    shared = cuda.shared.array(THREADS, float64)
    for chunk in range(cuda.blockIdx.x, len(sums), cuda.gridDim.x):
        total = 0.0
        for index in range(chunk * size + cuda.threadIdx.x, (chunk + 1) * size, THREADS):
            weight = 1.0 if kind == NO_OBSERVABLE else _evaluate_observable(table[index], kind, offset, scale)
            total += weight * _compute_probability(state, index)
        total = _reduce_block(total, shared, False)
        if not cuda.threadIdx.x:
            sums[chunk] = total


@_compile_kernel
def find_extrema(table: Any, size: int, extrema: Any) -> None:
    """Fill the two rows of `extrema` with the minimum and the maximum of each chunk of `size` entries."""
    shared = cuda.shared.array(THREADS, float64)
    for chunk in range(cuda.blockIdx.x, extrema.shape[1], cuda.gridDim.x):
        negated, maximum = -math.inf, -math.inf
        for index in range(chunk * size + cuda.threadIdx.x, (chunk + 1) * size, THREADS):
            negated, maximum = _maximize(negated, -table[index]), _maximize(maximum, table[index])
        negated, maximum = _reduce_block(negated, shared, True), _reduce_block(maximum, shared, True)
        if not cuda.threadIdx.x:
            extrema[0, chunk], extrema[1, chunk] = -negated, maximum


@_compile_kernel
def fill_uniform(state: Any, qubits: int, amplitude: float) -> None:
    for index in range(cuda.grid(1), len(state) // 2, cuda.gridsize(1)):
        quarter_turns, position = cuda.popc(index), _locate_real(index)
        value = 0.0 if index >> qubits else -amplitude if quarter_turns & 2 else amplitude
        state[position], state[position + LANES] = (0.0, value) if quarter_turns & 1 else (value, 0.0)


@_compile_kernel
def apply_observable(state: Any, table: Any, kind: int, offset: float, scale: float, result: Any) -> None:
    for index in range(cuda.grid(1), len(table), cuda.gridsize(1)):
        weight, position = _evaluate_observable(table[index], kind, offset, scale), _locate_real(index)
        result[position], result[position + LANES] = weight * state[position], weight * state[position + LANES]


@_compile_kernel
def gather_probabilities(state: Any, indices: Any, result: Any) -> None:
    for index in range(cuda.grid(1), len(indices), cuda.gridsize(1)):
        result[index] = _compute_probability(state, indices[index])


@_compile_kernel
def gather_entries(table: Any, indices: Any, result: Any) -> None:
    for index in range(cuda.grid(1), len(indices), cuda.gridsize(1)):
        result[index] = table[indices[index]]


@_compile_kernel
def scatter_entries(table: Any, indices: Any, values: Any) -> None:
    for index in range(cuda.grid(1), len(indices), cuda.gridsize(1)):
        table[indices[index]] = values[index]


@_compile_kernel
def reorder_to_gray(table: Any, gray_mask: int, result: Any) -> None:
    """If `result` is longer than `table`, the table repeats."""
    for index in range(cuda.grid(1), len(result), cuda.gridsize(1)):
        result[index] = table[_decode_gray(index & len(table) - 1, gray_mask)]


@_compile_kernel
def combine_tables(table: Any, factor: float, other: Any, is_added: bool) -> None:
    """table ← `factor`·table, plus `other` if `is_added`. A factor of 0 clears even uninitialised memory."""
    for index in range(cuda.grid(1), len(table), cuda.gridsize(1)):
        table[index] = (factor * table[index] if factor else 0.0) + (other[index] if is_added else 0.0)


@_compile_kernel
def apply_butterfly(table: Any, qubit: int) -> None:
    """Apply the Walsh–Hadamard transform of one `qubit`."""
    for pair in range(cuda.grid(1), len(table) // 2, cuda.gridsize(1)):
        low = _insert_zeros(pair, qubit, 1)
        high = low + (1 << qubit)
        table[low], table[high] = table[low] + table[high], table[low] - table[high]


def compile_loss_kernel(function: Callable[..., float], tile_size: int) -> Any:
    """Return the kernel that adds a LossKernel's values to a table, given its generated `function`."""
    evaluate = compile_helper(function)

    def add_values(
        table: Any, low: Any, high: Any, constants: Any, low_totals: Any, high_totals: Any,
        tile_states: Any, high_states: Any, scale: float, low_bits: int, sample_count: int, leaf_counts: Any,
    ) -> None:  # fmt: skip
        for index in range(cuda.grid(1), len(table), cuda.gridsize(1)):
            high_index, low_index = index >> low_bits, index & (1 << low_bits) - 1
            tile, lane = low_index // tile_size, low_index % tile_size
            low_start = tile * sample_count * leaf_counts[0] * tile_size + lane
            high_start, total = high_index * sample_count * leaf_counts[1], 0.0
            for sample in range(sample_count):
                total += evaluate(
                    low, low_start + sample * leaf_counts[0] * tile_size,
                    high, high_start + sample * leaf_counts[1], constants, sample * leaf_counts[2],
                )  # fmt: skip
            total = scale * total + (low_totals[low_index] + high_totals[high_index])
            table[high_states[high_index] + tile_states[tile] + lane] += total

    return cuda.jit(add_values)
