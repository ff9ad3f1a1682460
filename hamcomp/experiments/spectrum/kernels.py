"""Σ X on a vector over all basis states, without a matrix."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes import simd
from hamcomp.passes.jit import compile_kernel
from hamcomp.passes.simd import WIDE_LANES, compile_helper, load_wide, store

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]


def relax_rows(
    targets: Iterable[NDArray[Any]], diagonal: Singles, shifts: Singles, floors: Singles,
    gain: float, weights: list[float],
) -> Iterator[Singles]:  # fmt: skip
    """Yield the solution for each right-hand side in `targets`, in a reused buffer. See `Sector.relax`."""
    first, current, previous, damping, aligned = simd.allocate_aligned(5, len(diagonal) // 2).view(np.float32)
    aligned[:] = diagonal
    for target, shift, floor in zip(targets, shifts, floors, strict=True):
        np.divide(gain, np.maximum(np.abs(diagonal), floor), out=damping)
        previous[:], current[:] = 0, np.multiply(damping, target, out=first, casting="same_kind")
        for weight in weights:
            _apply_sweep(first, shift, aligned, damping, weight, current, previous)
            current, previous = previous, current
        yield current


def multiply_rows(vectors: Iterable[Floats], diagonal: Floats) -> Iterator[Floats]:
    """Yield (`diagonal` − Σ X)·vector for each of `vectors`, in a reused buffer."""
    aligned, image = simd.allocate_aligned(2, len(diagonal))
    for vector in vectors:
        aligned[:] = vector
        _multiply(diagonal, aligned, image)
        yield image


@compile_helper
def _sum_neighbors_at(vector: NDArray[Any], index: int) -> Any:
    own = load_wide(vector, index)
    total = simd.swap_lanes_0(own) + simd.swap_lanes_1(own) + simd.swap_lanes_2(own)
    total = total + (simd.swap_lanes_3(own) + simd.swap_lanes_4(own))
    stride = WIDE_LANES
    while stride < len(vector):
        total = total + load_wide(vector, index ^ stride)
        stride *= 2
    return total


@compile_kernel(_nrt=False)
def _multiply(diagonal: Floats, vector: Floats, image: Floats) -> None:
    for index in range(0, len(vector), WIDE_LANES):
        store(image, index, load_wide(diagonal, index) * load_wide(vector, index) - _sum_neighbors_at(vector, index))


@compile_kernel(_nrt=False)
def _apply_sweep(
    first: Singles,
    shift: float,
    diagonal: Singles,
    damping: Singles,
    weight: float,
    current: Singles,
    previous: Singles,
) -> None:
    """Overwrite `previous` with the iterate after `current`."""
    for index in range(0, len(current), WIDE_LANES):
        own, old = load_wide(current, index), load_wide(previous, index)
        image = _sum_neighbors_at(current, index) - (load_wide(diagonal, index) - shift) * own
        relaxed = own + load_wide(first, index) + load_wide(damping, index) * image
        store(previous, index, old + weight * (relaxed - old))
