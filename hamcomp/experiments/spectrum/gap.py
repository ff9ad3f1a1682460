"""The search for the minimum of the gap."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from hamcomp.passes.progress import track

_MAX_UNIFORM_SCALE = 10  # With δ this far from 1, the anneal happens within a few points of one end.


def find_minimum_gap(
    compute_gap: Callable[[float], float], s: NDArray[np.float64], gaps: NDArray[np.float64], delta: float = 1.0
) -> tuple[float, float]:
    """Return (s, gap) at the minimum of `compute_gap`, given its values `gaps` at the points `s`.

    An avoided crossing can be far narrower than the spacing of `s`. `delta` is the flip scale of the loss.
    """
    gap_by_s = dict(zip(s.tolist(), gaps.tolist(), strict=True))
    if delta and not 1 / _MAX_UNIFORM_SCALE < delta < _MAX_UNIFORM_SCALE:
        # These points would be evenly spaced if the loss were in units of δ.
        uniform = np.linspace(0, 1, 21)[1:-1]
        gap_by_s |= {
            point: compute_gap(point)
            for point in track((uniform / (uniform + (1 - uniform) * delta)).tolist(), "Finding the gap")
        }
    points = sorted(gap_by_s)
    best = min(range(len(points)), key=lambda k: gap_by_s[points[k]])
    low, high = points[max(0, best - 1)], points[min(len(points) - 1, best + 1)]
    for _ in track([None], "Refining the minimum gap"):
        # The search's precision is relative to its variable, so the variable spans [low, high].
        solution = minimize_scalar(
            lambda fraction: compute_gap(low + fraction * (high - low)),
            bounds=(0, 1),
            method="bounded",
            options={"xatol": 1e-4},
        )
        gap_by_s[low + float(solution.x) * (high - low)] = float(solution.fun)
    return min(gap_by_s.items(), key=lambda item: item[1])
