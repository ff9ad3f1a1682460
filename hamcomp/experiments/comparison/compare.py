"""Run and score the methods of a comparison."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Integral

from hamcomp.backends.protocol import check_sampling
from hamcomp.classical.study import run_job
from hamcomp.experiments.comparison.methods import METHODS, MethodRunner
from hamcomp.experiments.comparison.report import Comparison
from hamcomp.interop.loading import load
from hamcomp.passes.errors import CompileError, TooLarge, suggest_name
from hamcomp.passes.progress import track
from hamcomp.runtime.jobs import sweep
from hamcomp.spec.problem import Source

MAX_RUNS = 100_000
MAX_RUN_BITS = 2**28  # runs × qubits
MAX_FLIPS = 10**13
MAX_REPLICAS = 1024
MAX_DESCENT_STEPS = 10**7


def compare(
    problem: Source,
    methods: str | Sequence[str] | None = None,
    *,
    runs: int | None = None,
    seed: int = 0,
    flips: int | None = None,
    replicas: int | None = None,
    descent_steps: int | None = None,
    target: float | None = None,
    tune: bool = True,
    backend: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Run each method `runs` times, and score all of them by the true loss. By default, all that fit the problem.

    `flips` is the length of a run of sa or sqa, `replicas` the size of sqa's ring, and `descent_steps` the length of
    a gradient run. A run succeeds if its loss is at most `target`; by default that is the least loss or, where that
    is unknown, the least that any run found. Unless `tune` is off, pilot runs choose each trainer's settings.
    `backend` is "fast" or "gpu", for the anneal and the exhaustive search.
    `workers` and `scheduler` choose local processes or a Dask cluster; the result depends on `seed` alone.
    """
    names = _read_methods(methods)
    check_sampling(1, seed)
    _check_count("runs", runs, 1, MAX_RUNS)
    _check_count("flips", flips, 1, MAX_FLIPS)
    _check_count("replicas", replicas, 2, MAX_REPLICAS)
    _check_count("descent steps", descent_steps, 1, MAX_DESCENT_STEPS)
    if target is not None and not math.isfinite(target):
        raise CompileError(f"the target is {target}", "give a loss, such as 0")
    problem = load(problem)
    problem.require_diagonal("comparing with classical training")
    if (runs or 0) * problem.qubits > MAX_RUN_BITS:
        raise TooLarge(f"{runs:,} runs of {problem.qubits:,} qubits are too many to keep", "use fewer runs")
    runner = partial(sweep, run_job, label="Runs", workers=workers, scheduler=scheduler)
    runner([])  # Bad options are refused before any work.
    method_runner = MethodRunner(problem, runner, runs, seed, flips, replicas, descent_steps, tune, backend)
    all_runs = []
    skipped: dict[str, str] = {}
    with problem.spec.attach_source_location():
        for name in track(names, "Methods"):
            try:
                all_runs.append(method_runner.run(name, force=methods is not None))
            except TooLarge as error:
                if methods is not None or len(skipped) + 1 == len(names):
                    raise
                skipped[name] = error.message
        return Comparison.from_runs(problem, all_runs, skipped, method_runner.get_least_loss(), target)


def _read_methods(methods: str | Sequence[str] | None) -> list[str]:
    if methods is None:
        return list(METHODS)
    given = methods.split(",") if isinstance(methods, str) else methods
    names = list(dict.fromkeys(filter(None, (str(name).strip() for name in given))))
    for name in names:
        if name not in METHODS:
            raise CompileError(f"unknown method '{name}'", suggest_name(name, METHODS))
    if not names:
        raise CompileError("no method is named", f"use some of: {', '.join(METHODS)}")
    return names


def _check_count(name: str, value: int | None, minimum: int, maximum: int) -> None:
    if value is not None and not (isinstance(value, Integral) and minimum <= value <= maximum):
        raise CompileError(f"the number of {name} is {value}", f"give an integer from {minimum} to {maximum:,}")
