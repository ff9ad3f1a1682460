"""The growth of the time to solution as tables and sentences."""

from collections.abc import Iterator

from hamcomp.experiments.scaling.solution_growth import (
    ANNEAL,
    CALIBRATED,
    EXHAUSTIVE,
    RANDOM,
    SIMULATED_ANNEALING,
    SolutionCost,
    SolutionGrowth,
    format_antilog,
)
from hamcomp.reporting.table import Table

METHOD_TITLES = {
    ANNEAL: "anneal",
    CALIBRATED: "with calibration",
    SIMULATED_ANNEALING: "simulated annealing",
    RANDOM: "random guessing",
    EXHAUSTIVE: "exhaustive search",
}

_UNITS = (
    "Each figure is the median over draws, at the best run length. A step or a flip counts as one evaluation.",
    "A step is a whole cost layer, so fewer evaluations do not make a speed-up.",
    "The fit of the anneal omits calibration, which is polynomial. No method is charged for finding its run length.",
)


def iter_solution_tables(growth: SolutionGrowth) -> Iterator[Table]:
    """Yield the table of the fits of `growth`, and that of its evaluations at each size."""
    suffix = "".join(f", at {name} = {value:,}" for name, value in growth.fixed.items())
    measured = [cost.qubits for cost in growth.costs if not cost.is_extrapolated]
    rows = [["method", "fit", "95% interval of the base"]]
    for method, fit in growth.fits.items():
        interval = "exact" if method == EXHAUSTIVE else "{:.3f} to {:.3f}".format(*fit.base_interval)
        rows.append([METHOD_TITLES[method], f"{fit.factor:.3g} · {fit.base:.3f}^qubits", interval])
    title = f"Growth of the time to solution, fitted over {min(measured)} to {max(measured)} qubits{suffix}"
    yield Table(title, rows, text_columns=2)
    rows = [[growth.axis.name, "qubits", "best steps", *METHOD_TITLES.values()], *map(_list_cells, growth.costs)]
    has_extrapolation = len(measured) < len(growth.costs)
    remarks = _UNITS + ("~ marks an extrapolation of the fit: that size was not simulated.",) * has_extrapolation
    yield Table(f"Loss evaluations that find the least loss with 99% certainty{suffix}", rows, remarks)


def describe_solution_growth(growth: SolutionGrowth) -> str:
    """Return a sentence that compares the anneal in `growth` with simulated annealing."""
    largest = max((cost for cost in growth.costs if not cost.is_extrapolated), key=lambda cost: cost.qubits)
    prefix = "".join(f"With {name} = {value:,}: " for name, value in growth.fixed.items())
    heights = largest.log10_evaluations
    if SIMULATED_ANNEALING not in growth.fits or not {ANNEAL, SIMULATED_ANNEALING} <= heights.keys():
        return f"{prefix}A method succeeded at too few sizes to compare their growth."
    (low, high), (other_low, other_high) = (growth.fits[m].base_interval for m in (ANNEAL, SIMULATED_ANNEALING))
    verdict = (
        "slower than" if high < other_low else "faster than" if low > other_high else "at a rate indistinguishable from"
    )
    anneal, calibrated, classical = (format_antilog(heights[m]) for m in (ANNEAL, CALIBRATED, SIMULATED_ANNEALING))
    return (
        f"{prefix}Over these sizes the anneal's cost grows {verdict} simulated annealing's. At {largest.qubits} qubits "
        f"it takes {calibrated} evaluations ({anneal} without calibration), against {classical}."
    )


def _list_cells(cost: SolutionCost) -> list[str]:
    heights = cost.log10_evaluations
    evaluations = [
        "~" * (cost.is_extrapolated and method != EXHAUSTIVE) + format_antilog(heights[method])
        if method in heights
        else "-"
        for method in METHOD_TITLES
    ]
    return [
        f"{cost.value:,}",
        f"{cost.qubits:,}",
        "extrapolated" if cost.is_extrapolated else f"{cost.best_steps:,}",
        *evaluations,
    ]
