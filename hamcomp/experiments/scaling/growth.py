"""How the counts grow along the first axis, and the size from which ancillas are cheaper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hamcomp.experiments.scaling.point import Point
from hamcomp.passes.analysis.count import UPPER
from hamcomp.passes.synthesis.strategy import EXPANSION

POWER, EXPONENTIAL, CONSTANT = "power", "exponential", "constant"

_MIN_POINTS = 3
_MAX_DECADES = 300  # that a float can hold


@dataclass(frozen=True)
class Fit:
    """factor · size^rate for a power, or factor · rate^size for an exponential, from `first` to `last`."""

    model: str
    rate: float
    factor: float
    first: int
    last: int
    error: float  # the largest ratio between a count and the fit, less 1
    of_bounds: bool

    def format_law(self, size: str) -> str:
        if self.model == CONSTANT:
            return "constant"
        law = f"{size}^{self.rate:.2f}" if self.model == POWER else f"{self.rate:.3g}^{size}"
        return f"{self.factor:.3g} · {law}"


@dataclass(frozen=True)
class Crossover:
    """A strategy with ancillas is selected at `value` and at every larger size of the sweep, but not at `after`."""

    value: int
    after: int | None
    against_bound: bool  # whether the expansion has only an upper bound at `value`

    def describe(self, size: str) -> str:
        start = "at every size" if self.after is None else f"from {size} = {self.value:,}"
        before = "" if self.after is None else f", but not at {self.after:,}"
        return (
            f"arithmetic on ancillas wins {start}{' (against a bound on the expansion)' * self.against_bound}{before}"
        )


def fit_growth(points: Sequence[Point], name: str) -> Fit | None:
    """Fit the count `name` over the larger half of `points`, by least squares on logarithms. Bounds are a fallback."""
    known = [(point.value, count) for point in points if (count := point.get_count(name)) and count.value]
    fitted = [(value, count) for value, count in known if count.kind != UPPER]
    if of_bounds := len(fitted) < _MIN_POINTS:
        fitted = [(value, count) for value, count in known if count.kind == UPPER]
    if len(fitted) < _MIN_POINTS:
        return None
    fitted = fitted[-max(_MIN_POINTS + 1, (len(fitted) + 1) // 2) :]
    sizes, logs = np.array([value for value, _ in fitted], float), np.array([c.log10 for _, c in fitted], float)
    ends = fitted[0][0], fitted[-1][0]
    if not np.ptp(logs):
        return Fit(CONSTANT, 0.0, compute_antilog(logs[0]), *ends, 0.0, of_bounds)
    fits = []
    for model, x in ((POWER, np.log10(sizes)), (EXPONENTIAL, sizes)):
        slope = float(np.cov(x, logs, bias=True)[0, 1] / x.var())
        offset = logs.mean() - slope * x.mean()
        error = compute_antilog(np.abs(offset + slope * x - logs).max()) - 1
        fits.append(
            Fit(
                model,
                slope if model == POWER else compute_antilog(slope),
                compute_antilog(offset),
                *ends,
                error,
                of_bounds,
            )
        )
    return min(fits, key=lambda fit: fit.error)


def find_crossover(points: Sequence[Point]) -> Crossover | None:
    """Return the size from which every one of `points` selects ancillas. Points with only bounds are skipped."""
    counted = [point for point in points if point.uses_ancillas or _is_expanded(point)]
    start = max((index + 1 for index, point in enumerate(counted) if not point.uses_ancillas), default=0)
    if start == len(counted):
        return None
    return Crossover(
        counted[start].value, counted[start - 1].value if start else None, not _is_expanded(counted[start])
    )


def _is_expanded(point: Point) -> bool:
    return (cx := point.get_count(EXPANSION)) is not None and cx.kind != UPPER


def compute_antilog(decades: float) -> float:
    return float(10.0 ** np.clip(decades, -_MAX_DECADES, _MAX_DECADES))
