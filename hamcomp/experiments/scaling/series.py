"""The points of a finished sweep, grouped into series along its first axis."""

from dataclasses import dataclass
from functools import cached_property

from hamcomp.experiments.scaling.axes import Axis
from hamcomp.experiments.scaling.costs import LADDERS
from hamcomp.experiments.scaling.growth import Crossover, Fit, find_crossover, fit_growth
from hamcomp.experiments.scaling.point import Point
from hamcomp.experiments.scaling.solution_growth import SolutionGrowth
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.strategy import EXPANSION
from hamcomp.program.terms import TITLES
from hamcomp.spec.coupling import CouplingSpec
from hamcomp.spec.problem import Problem


@dataclass(frozen=True, eq=False)
class Series:
    """The points along the first axis, at the `fixed` value of the second if there is one."""

    fixed: dict[str, int]
    points: list[Point]
    fits: dict[str, Fit]
    crossover: Crossover | None

    @property
    def title(self) -> str:
        return "".join(f"{name} = {value:,}" for name, value in self.fixed.items())


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    problem: Problem
    axes: list[Axis]
    points: list[Point]
    options: CompileOptions
    solution_growth: list[SolutionGrowth]
    notes: list[str]

    @property
    def coupling(self) -> CouplingSpec | None:
        return self.options.coupling

    @cached_property
    def routes(self) -> list[str]:
        """Plain ladders, the expansion, and each other strategy that has a count at some point."""
        counted = [name for point in self.points for name, cost in point.routes.items() if cost.counts]
        return list(dict.fromkeys([LADDERS, EXPANSION, *counted]))

    @property
    def t_total_names(self) -> list[str]:
        """The names of each strategy's total of T gates, if the sweep minimises those."""
        return [f"{route}.t_total" for route in self.routes if route != LADDERS and self.options.metric.allows_toffoli]

    @cached_property
    def series(self) -> list[Series]:
        first_axis, *other_axes = self.axes
        fitted_names = {"steps": ["circuit_cx"], "ancillas": []}.get(
            first_axis.name, [*TITLES, *(self.t_total_names or self.routes)]
        )
        series = []
        for fixed in [{axis.name: value} for axis in other_axes for value in axis.values] or [{}]:
            points = [point for point in self.points if fixed.items() <= point.sizes.items()]
            fits = {name: fit for name in fitted_names if (fit := fit_growth(points, name))}
            series.append(Series(fixed, points, fits, find_crossover(points)))
        return series
