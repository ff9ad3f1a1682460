"""What a network will cost at other sizes, before it is built."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from math import isfinite
from typing import Any

from hamcomp.experiments.scaling.axes import Axis, Vary, read_axes
from hamcomp.experiments.scaling.costs import DEFAULT_BUDGET, THOROUGH_BUDGET
from hamcomp.experiments.scaling.point import CountJob, count_points
from hamcomp.experiments.scaling.report import Scaling
from hamcomp.experiments.scaling.solution_growth import SolutionGrowth
from hamcomp.experiments.scaling.variant import DRAWN, SUBSET, Variant, check_resizable, remove_angles
from hamcomp.interop.loading import load
from hamcomp.passes.errors import CompileError, suggest_name
from hamcomp.passes.ir.t_counts import DEFAULT_ERROR_BUDGET
from hamcomp.program.compiler import read_options
from hamcomp.runtime.checkpoint import Checkpoint
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.jobs import sweep
from hamcomp.spec.coupling import Coupling
from hamcomp.spec.problem import Problem, Source

__all__ = ["Scaling", "scale"]

MAX_SEEDS = 1000
BACKENDS = ("fast", "gpu")

_GPU_QUBITS = 28  # about as fast there as the default limit on a CPU


def scale(
    problem: Source,
    vary: Vary,
    *,
    alpha: float | None = None,
    ancillas: int | str = "auto",
    optimize: str = "cx",
    error_budget: float = DEFAULT_ERROR_BUDGET,
    coupling: Coupling | None = None,
    effort: int = 1,
    simulate: bool = False,
    backend: str = "fast",
    seeds: int = 5,
    seed: int = 0,
    thorough: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: bool | PathLike = True,
) -> Scaling:
    """Count the terms and gates of `problem` over `vary`: "hidden=2:8", {"hidden": [2, 4, 8]}, or a grid of two sizes.

    `alpha` keeps the samples at that multiple of the inputs. `ancillas`, `optimize`, `error_budget`, `coupling`
    and `effort` are as for `compile`. `simulate` adds the anneal's success and the growth of its time to solution,
    on `backend`, over `seeds` draws from `seed`. `thorough` counts exactly up to the compiler's own limits.
    `workers` is the number of processes, `scheduler` the address of a Dask cluster, and `checkpoint` the directory
    that keeps finished points until the sweep ends (True for the user's cache).
    """
    axes = read_axes(vary)
    names = [axis.name for axis in axes]
    _check_options(names, alpha, seeds, seed)
    options = read_options(
        ancillas=ancillas, optimize=optimize, error_budget=error_budget, coupling=coupling, effort=effort
    )
    if "ancillas" in names and options.max_ancillas is not None:
        raise CompileError("the ancillas are both limited and varied", "leave one of the two out")
    if backend not in BACKENDS:
        raise CompileError(f"scale cannot simulate on '{backend}'", suggest_name(str(backend), BACKENDS))
    problem = load(problem)
    with problem.spec.attach_source_location():
        check_resizable(problem, [*names, *["samples"] * (alpha is not None)])
    # With no cached stages, equal problems hash to equal checkpoint keys.
    anneal = remove_angles(problem.anneal) if "steps" in names else problem.anneal
    base = replace(problem, pipeline=replace(problem.pipeline), anneal=anneal)
    grid = [dict(zip(names, values, strict=True)) for values in product(*(axis.values for axis in axes))]
    variants = [_apply_alpha(Variant(base, sizes, seed), alpha) for sizes in grid]
    budget = THOROUGH_BUDGET if thorough else DEFAULT_BUDGET
    checkpoints: list[Checkpoint] = []
    run_jobs = partial(sweep, workers=workers, scheduler=scheduler, checkpoint=checkpoint, retained=checkpoints)

    # Points that differ only in their steps share a cost layer, and those that differ in their ancillas an expansion.
    caps = next((axis.values for axis in axes if axis.name == "ancillas"), (options.max_ancillas,))
    jobs = {v.shape: CountJob(Variant(base, dict(v.shape), seed), caps, options, budget) for v in variants}
    counted = dict(zip(jobs, run_jobs(count_points, jobs.values(), label="Counting"), strict=True))
    points = []
    for sizes, variant in zip(grid, variants, strict=True):
        point = counted[variant.shape][caps.index(sizes.get("ancillas", options.max_ancillas))]
        points.append(replace(point, sizes=sizes, steps=sizes.get("steps", anneal.steps), **_describe_data(variant)))
    solution_growth: list[SolutionGrowth] = []
    if simulate:
        from hamcomp.experiments.scaling.simulation import SweepSimulator  # deferred: imports every back end

        max_qubits = budget.simulated_qubits
        if backend == "gpu":
            max_qubits = max(max_qubits, _GPU_QUBITS)
            if workers is None and scheduler is None:  # Local processes would compete for one device.
                run_jobs = partial(run_jobs, workers=1)
        simulator = SweepSimulator(run_jobs, backend, seeds, max_qubits)
        with problem.spec.attach_source_location():
            points, solution_growth = simulator.simulate_points(axes, points, variants)
    for stage in checkpoints:
        stage.clear()
    notes = _collect_notes(problem, axes, variants, alpha)
    return Scaling(problem, axes, points, options, solution_growth, notes)


def _check_options(names: list[str], alpha: float | None, seeds: int, seed: int) -> None:
    if alpha is not None and not (isfinite(alpha) and alpha > 0):
        raise CompileError(f"alpha is {alpha}", "give the samples per input, such as 0.8")
    if alpha is not None and "samples" in names:
        raise CompileError("alpha sets the samples, so they cannot also vary", "leave one of the two out")
    if not 1 <= seeds <= MAX_SEEDS:
        raise CompileError(f"the number of seeds is {seeds}", f"give one from 1 to {MAX_SEEDS:,}")
    if seed < 0:
        raise CompileError(f"the seed is {seed}", "give an integer of 0 or more")


def _apply_alpha(variant: Variant, alpha: float | None) -> Variant:
    if alpha is None:
        return variant
    samples = int(Fraction(str(alpha)) * variant.data_shape[1] + Fraction(1, 2))
    return replace(variant, sizes={**variant.sizes, "samples": max(1, samples)})


def _describe_data(variant: Variant) -> dict[str, Any]:
    return {"samples": variant.data_shape[0], "data": variant.data_source} if variant.base.data else {}


def _collect_notes(problem: Problem, axes: list[Axis], variants: list[Variant], alpha: float | None) -> list[str]:
    notes = [note for axis in axes for note in axis.notes]
    sources = {variant.data_source for variant in variants}
    if DRAWN in sources:
        notes.append(
            f"where the data change shape they are drawn (seed {variants[0].seed}): inputs with values like the "
            "spec's own, and labels picked at random from its labels"
        )
    if SUBSET in sources:
        notes.append("points with fewer samples than the spec take its first rows")
    if alpha is not None:
        notes.append(f"each point has {alpha:g} × inputs samples")
    if problem.anneal.gammas and any(axis.name == "steps" for axis in axes):
        notes.append("the spec's angles fit one number of steps, so the default schedule replaces them")
    return notes
