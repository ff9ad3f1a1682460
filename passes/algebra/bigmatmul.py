"""Exact products of integer matrices at the speed of floating-point BLAS.

Every partial sum is an integer below 2^53, so the result does not depend on the order of summation,
and therefore not on the thread count.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LIMB_BITS = 16
_MAX_SUM_LENGTH = 2 ** (53 - 2 * _LIMB_BITS)
_BLOCK_ENTRIES = 2**23


def multiply_rows(left: NDArray[Any], left_bound: int, right: NDArray[Any], right_bound: int) -> NDArray[Any]:
    """`left @ right.T`, where `left_bound` and `right_bound` bound the entries' magnitudes."""
    inner = left.shape[1]
    bound = max(left_bound, 1) * max(right_bound, 1) * max(inner, 1)
    if bound < 2**53:
        return (left.astype(np.float64) @ right.astype(np.float64).T).astype(np.int64)
    right_limbs = _split_limbs(right, right_bound)
    left_limbs = right_limbs if left is right else _split_limbs(left, left_bound)
    total: NDArray[Any] = np.zeros((len(left), len(right)), np.int64 if bound < 2**62 else object)
    height = max(1, _BLOCK_ENTRIES // (len(left_limbs) * len(right_limbs) * max(len(right), 1)))
    for top in range(0, len(left), height):
        for start in range(0, inner, _MAX_SUM_LENGTH):
            part = slice(start, start + _MAX_SUM_LENGTH)
            block = left_limbs[:, top : top + height, part], right_limbs[..., part]
            sums = _propagate_carries(np.tensordot(*block, axes=(2, 2)).astype(np.int64), total.dtype)
            total[top : top + height] = total[top : top + height] + sums if start else sums
    return total


def _propagate_carries(products: NDArray[np.int64], dtype: Any) -> NDArray[Any]:
    """Sum `products` (limb × row × limb × row), each shifted by its limb positions."""
    (left_count, right_count), shape = products.shape[::2], products.shape[1::2]
    # Three extra positions receive the carry of the highest one.
    positions = np.zeros((left_count + right_count + 2, *shape), np.int64)
    for k in range(left_count):
        positions[k : k + right_count] += products[k].swapaxes(0, 1)
    for low, high in pairwise(positions):
        high += low >> _LIMB_BITS
    digits = np.moveaxis(positions, 0, -1).astype("<u2", order="C")
    if dtype == np.int64:
        return np.ascontiguousarray(digits[..., :4]).view("<i8")[..., 0]
    raw = digits.view(f"V{2 * len(positions)}").ravel().tolist()
    return np.array([int.from_bytes(value, "little", signed=True) for value in raw], object).reshape(shape)


def _split_limbs(values: NDArray[Any], bound: int) -> NDArray[np.float64]:
    """Base-2^16 digits in two's complement along a new first axis, lowest first; only the last is signed."""
    count = bound.bit_length() // _LIMB_BITS + 1
    if values.dtype == object:
        raw = b"".join([value.to_bytes(2 * count, "little", signed=True) for value in values.ravel().tolist()])
        digits = np.frombuffer(raw, "<u2").reshape(*values.shape, count)
    else:
        digits = values.astype("<i8", order="C").view("<u2").reshape(*values.shape, 4)
    limbs = np.moveaxis(digits[..., :count], -1, 0).astype(np.float64, order="C")
    limbs[-1] = digits[..., count - 1].view("<i2")
    return limbs
