"""Between a function's table and its coefficients, along the first axis of length 2^k."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from .basis import Basis
from .exact import Exact

Butterfly = Callable[[NDArray[Any], NDArray[Any]], None]

_CACHE_BLOCK = 2**16
_MIN_ROW_LENGTH = 2**6


def to_coefficients(table: Exact, basis: Basis) -> Exact:
    """The Möbius transform (T) or the Walsh–Hadamard transform (Z)."""
    result = table.widen(len(table))
    _apply_butterflies(result.counts, _subtract_low if basis is Basis.T else _sum_and_difference)
    return result if basis is Basis.T else result * Fraction(1, len(table))


def to_table(coefficients: Exact, basis: Basis) -> Exact:
    result = coefficients.widen(len(coefficients))
    evaluate_in_place(result.counts, basis)
    return result


def evaluate_in_place(coefficients: NDArray[Any], basis: Basis) -> None:
    """Overwrite `coefficients`, integer or floating, with the value at every basis state."""
    _apply_butterflies(coefficients, _add_low if basis is Basis.T else _sum_and_difference)


def _subtract_low(low: NDArray[Any], high: NDArray[Any]) -> None:
    high -= low


def _add_low(low: NDArray[Any], high: NDArray[Any]) -> None:
    high += low


def _sum_and_difference(low: NDArray[Any], high: NDArray[Any]) -> None:
    difference = low - high
    low += high
    high[...] = difference


def _apply_butterflies(values: NDArray[Any], butterfly: Butterfly) -> None:
    """Apply one `butterfly` per bit, on blocks that fit the cache and whose rows are long enough for NumPy."""
    if len(values) > 1 and values.size > _CACHE_BLOCK:
        low, high = values[: len(values) // 2], values[len(values) // 2 :]
        _apply_butterflies(low, butterfly)
        _apply_butterflies(high, butterfly)
        rows = max(1, _CACHE_BLOCK * len(values) // values.size)
        for start in range(0, len(low), rows):
            butterfly(low[start : start + rows], high[start : start + rows])
    elif values.ndim == 1 and len(values) >= _MIN_ROW_LENGTH**2:
        grid = values.reshape(-1, _MIN_ROW_LENGTH)
        transposed = grid.T.copy()
        _apply_butterflies(transposed, butterfly)
        grid[...] = transposed.T
        _apply_butterflies(grid, butterfly)
    else:
        for bit in range(len(values).bit_length() - 1):
            pairs = values.reshape(len(values) >> (bit + 1), 2, -1)
            butterfly(pairs[:, 0], pairs[:, 1])
