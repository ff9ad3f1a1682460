"""The choice of physical qubits, and of the variable that starts on each."""

import numpy as np

from ...algebra.masks import Bits
from ...ir.coupling import CouplingMap
from .kernels import Integers, anneal_placement

_MAX_CENTERS = 32
_SWAPS_PER_PAIR = 60


def expand_region(device: CouplingMap, center: int, size: int, bonuses: Integers | int = 0) -> list[int]:
    """Return `size` connected qubits, adding each time the one nearest to those so far, less its `bonuses`.

    A bonus is in quarters of a unit of mean distance.
    """
    region, distances = [center], device.distances
    total, nearest = distances[center].copy(), distances[center].copy()
    while len(region) < size:
        qubit = int(np.argmin(np.where(nearest == 1, 4 * total - len(region) * bonuses, 2**60)))
        region.append(qubit)
        total += distances[qubit]
        np.minimum(nearest, distances[qubit], out=nearest)
    return region


def list_regions(device: CouplingMap, size: int) -> list[list[int]]:
    """Return connected sets of `size` qubits of `device` that differ in shape, the most compact first."""
    by_closeness = np.argsort(device.distances.sum(axis=1), kind="stable")
    regions: dict[tuple[int, ...], list[int]] = {}
    for center in by_closeness[: 1 if size == device.size else _MAX_CENTERS].tolist():
        region = sorted(expand_region(device, center, size))
        totals = device.extract_subgraph(region).distances.sum(axis=1)
        regions.setdefault((int(totals.sum()), *sorted(totals.tolist())), region)
    return [regions[shape] for shape in sorted(regions)]


def compute_affinities(parities: Bits) -> Integers:
    """Return, for each pair of variables, the terms of `parities` that have both, weighted by 1 / (degree − 1)."""
    weights = np.maximum(60 // (parities.sum(axis=1, dtype=np.int64) - 1), 1)
    # The entries are integers, so the floating-point product is exact.
    affinities = ((parities.T * weights.astype(np.float64)) @ parities).astype(np.int64)
    np.fill_diagonal(affinities, 0)
    return affinities


def optimize_placement(region: CouplingMap, affinities: Integers, seed: int, is_concave: bool) -> list[int]:
    """Return the variable for each wire of `region`, so that pairs with high `affinities` are near each other.

    With `is_concave` the cost is the square root of the distance, which favours clusters.
    """
    size, generator = region.size, np.random.PCG64(seed)
    distances = np.rint(16 * (np.sqrt(region.distances) if is_concave else region.distances)).astype(np.int64)
    placement = np.argsort(generator.random_raw(size), kind="stable")
    draw_count = count_placement_swaps(size)
    draws = (generator.random_raw((draw_count, 3)) >> 40).astype(np.int64)
    draws[:, :2] %= size
    # The threshold starts near the typical change of one swap, and falls to 0.
    spread = int(np.abs(affinities - affinities.sum() // size**2).sum()) // size
    draws[:, 2] = (draws[:, 2] * 12 * spread >> 24) * np.arange(draw_count)[::-1] // draw_count
    anneal_placement(affinities, distances, placement, draws)
    return placement.tolist()


def count_placement_swaps(size: int) -> int:
    """Return the number of swaps that `optimize_placement` tries on `size` wires."""
    return _SWAPS_PER_PAIR * size**2
