"""Decide which assignments have exactly equal losses, given those losses in floating point."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..algebra.masks import Bits
from ..ir.network import Network
from .forward import evaluate_losses

RELATIVE_TIE_TOLERANCE = 2.0**-44

_MAX_EXACT_EVALUATIONS = 2**16  # assignments × samples
_MIN_EXACT_LEVELS = 16
_NEIGHBOR_COUNT = 64


class ExactMinimum(NamedTuple):
    loss: float
    ceiling: float  # the highest floating-point value that represents this loss


def compute_tie_tolerance(values: ArrayLike) -> float:
    """Return the largest difference between two of `values` that rounding alone can explain."""
    return RELATIVE_TIE_TOLERANCE * float(np.abs(values).max())


def find_exact_minimum(
    network: Network,
    values: NDArray[np.float64],
    candidates: Iterable[NDArray[np.intp]],
    get_bits: Callable[[NDArray[np.intp]], Bits],
) -> ExactMinimum:
    """Return the least loss of `network` among `values`, by one exact forward pass for each of the lowest values.

    `candidates` yields, in chunks, the indices of the `values` within the tie tolerance of their minimum. There may be
    millions, but they have few distinct values. `get_bits` maps indices to assignments.
    """
    max_levels = max(_MIN_EXACT_LEVELS, _MAX_EXACT_EVALUATIONS // len(network.distinct_samples))
    indices, highest = np.zeros(0, np.intp), -np.inf
    for chunk in candidates:
        indices = np.concatenate([indices, chunk[~np.isin(values[chunk], values[indices[:1]])]])
        levels, first_indices = np.unique(values[indices], return_index=True)
        indices, highest = indices[first_indices[:max_levels]], levels.max(initial=highest)
    bits = get_bits(indices)
    losses = evaluate_losses(network, bits, exact=True)
    tolerance = _estimate_local_tolerance(network, bits[losses.argmin()]) if network.numerical else 0
    is_tied = losses <= losses.min() + tolerance
    return ExactMinimum(float(losses.min()), float(highest if is_tied[-1] else values[indices[is_tied]][-1]))


def rank_with_ties(values: NDArray[np.float64], tolerance: float) -> NDArray[np.intp]:
    """Return the rank of each of `values` among the distinct ones; values within `tolerance` share a rank."""
    order = np.argsort(values)
    ranks = np.empty(len(values), np.intp)
    ranks[order] = np.cumsum(np.diff(values[order], prepend=values[order[0]]) > tolerance)
    return ranks


def _estimate_local_tolerance(network: Network, bits: Bits) -> float:
    """Return the tie tolerance from the neighbours of `bits`, since distant losses can be many orders larger."""
    flipped_qubits = np.arange(0, len(bits), -(-len(bits) // _NEIGHBOR_COUNT))
    rows = np.tile(bits, (len(flipped_qubits) + 1, 1))
    rows[np.arange(len(flipped_qubits)) + 1, flipped_qubits] ^= 1
    center, *neighbors = np.abs(evaluate_losses(network, rows))
    return compute_tie_tolerance([center, np.median([loss for loss in neighbors if loss != center] or [center])])
