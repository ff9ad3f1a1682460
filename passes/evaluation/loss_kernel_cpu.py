"""Run a LossKernel on the CPU, with one tile of low assignments in each SIMD vector."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import simd
from ..jit import compile_kernel
from ..simd import broadcast_wide, compile_helper, get_exponent, load_wide, raise_two, rint, select, store
from ..threads import open_thread_pool
from .loss_kernel import LIBRARY_FUNCTIONS, TILE_SIZE, LossKernel, define_function

type Floats = NDArray[np.float64]

_HIGH_BLOCK = 8  # high assignments that reuse a tile while it is in cache
_SAMPLE_BLOCK = 128  # samples whose tile fits in the first-level cache
_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)  # Its products with small integers are exact.
_LN2_LOW = -4.2009150726810846e-11
# Taylor series, highest power first: exp(r) for |r| ≤ ln(2)/2, and atanh(s)/s in s² for |s| ≤ 0.172.
_EXP = tuple(1 / math.factorial(k) for k in reversed(range(14)))
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(11)))


@compile_helper
def _evaluate_series(coefficients: tuple[float, ...], x: Any) -> Any:
    total = broadcast_wide(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@compile_helper
def _compute_exp(x: Any) -> Any:
    x = select(x, 1000.0, 1000.0, select(-1.0 * x, 1000.0, -1000.0, x))
    exponent = rint(x * (1 / math.log(2)))
    # Two factors let the result overflow to infinity and underflow to 0.
    half = rint(0.5 * exponent)
    reduced = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    return _evaluate_series(_EXP, reduced) * raise_two(half) * raise_two(exponent - half)


@compile_helper
def _compute_log(x: Any) -> Any:
    """Return NaN outside 1e-300 ≤ `x` < 1e300."""
    exponent = get_exponent(x * math.sqrt(2))
    mantissa = x * raise_two(-1.0 * exponent)
    s = (mantissa - 1.0) * simd.invert_shared(select(x, 1e-300, select(x, 1e300, 1.0, mantissa), 1.0) + 1.0)
    logarithm = exponent * math.log(2) + 2.0 * s * _evaluate_series(_ATANH, s * s)
    return select(x, 1e-300, select(x, 1e300, math.nan, logarithm), math.nan)


_NAMESPACE = {name: simd.define_function(name) for name in LIBRARY_FUNCTIONS} | {
    "__name__": __name__,
    "load": load_wide,
    "read": simd.read,
    "select": select,
    "abs": simd.define_function("fabs"),
    "exp": _compute_exp,
    "log": _compute_log,
    "invert": compile_helper(lambda x: 1.0 / x),
    "invert_shared": simd.invert_shared,
}


def add_kernel_values(table: Floats, kernel: LossKernel) -> None:
    """Add the value of `kernel` at every basis state to `table`."""
    low = simd.allocate_aligned(*kernel.low.shape)
    low[:] = kernel.low
    arrays = low, kernel.high, kernel.constants, kernel.low_totals, kernel.high_totals
    task = partial(_compile(kernel.source), table, *arrays, kernel.tile_states, kernel.high_states, kernel.scale)
    with open_thread_pool() as parallel_for:
        parallel_for(task, len(kernel.high))


@cache
def _compile(source: str) -> Callable[..., None]:
    evaluate = compile_helper(define_function(source, _NAMESPACE))

    def add_values(
        table: Floats, low: Floats, high: Floats, constants: Floats, low_totals: Floats, high_totals: Floats,
        tile_states: NDArray[np.int64], high_states: NDArray[np.int64], scale: float, first_high: int, stop_high: int,
    ) -> None:  # fmt: skip
        sample_count = len(constants)
        for block in range(first_high, stop_high, _HIGH_BLOCK):
            for tile in range(len(low)):
                for first_sample in range(0, sample_count, _SAMPLE_BLOCK):
                    for index in range(block, min(block + _HIGH_BLOCK, stop_high)):
                        total = broadcast_wide(0.0)
                        for sample in range(first_sample, min(first_sample + _SAMPLE_BLOCK, sample_count)):
                            low_index = (tile * sample_count + sample) * low.shape[2] * TILE_SIZE
                            high_index = (index * sample_count + sample) * high.shape[2]
                            total = total + evaluate(
                                low, low_index, high, high_index, constants, sample * constants.shape[1]
                            )
                        total = scale * total
                        if not first_sample:
                            total = total + (load_wide(low_totals, tile * TILE_SIZE) + high_totals[index])
                        state = high_states[index] + tile_states[tile]
                        store(table, state, load_wide(table, state) + total)

    # Kernels from the disk cache share one symbol table, so each needs a name of its own.
    add_values.__qualname__ = evaluate.py_func.__qualname__ + "_sum"
    return compile_kernel(_nrt=False)(add_values)
