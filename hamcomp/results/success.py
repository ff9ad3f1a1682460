"""Success probabilities: their confidence intervals, and the runs and time to a success with 99% confidence."""

import math

from hamcomp.runtime.text import format_percent

CONFIDENCE = 0.99
_Z_95 = 1.959963984540054  # the 97.5% quantile of the normal distribution


def count_required_runs(probability: float) -> int | None:
    """Return the fewest runs, each with success `probability`, that succeed with 99% confidence; None if it is 0."""
    repeats = compute_time_to_solution(probability, 1.0)
    # 0.9 needs exactly two runs, and rounding must not make that three.
    return None if repeats is None else math.ceil(repeats * (1 - 1e-14))


def compute_time_to_solution(probability: float, length: float) -> float | None:
    """Return `length` · ln(1 − 0.99) / ln(1 − `probability`), and at least one run; None if no run succeeds.

    `length` is the cost of one run in any unit: steps, gates or seconds.
    """
    if probability >= CONFIDENCE:
        return float(length)
    time = length * math.log1p(-CONFIDENCE) / math.log1p(-probability) if probability > 0 else math.inf
    return time if math.isfinite(time) else None


def compute_share_interval(count: float, shots: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for the probability of an event seen `count` times in `shots`."""
    centre, denominator = count + _Z_95**2 / 2, shots + _Z_95**2
    radius = _Z_95 * math.sqrt(max(count * (shots - count), 0) / shots + _Z_95**2 / 4)
    return (centre - radius) / denominator if count else 0.0, (centre + radius) / denominator if count < shots else 1.0


def format_share(count: float, shots: int) -> str:
    """Format `count` / `shots` as an estimate with its 95% interval."""
    low, high = compute_share_interval(count, shots)
    return f"~{format_percent(count / shots)} ({format_percent(low)} to {format_percent(high)})"
