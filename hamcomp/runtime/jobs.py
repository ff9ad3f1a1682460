"""Independent jobs, run in this process, in local worker processes or on a Dask cluster."""

import signal
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor
from contextlib import closing
from typing import Any

from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.progress import track
from hamcomp.runtime.checkpoint import Checkpoint
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.signals import ignore_sigint, unwind_on_termination

MAX_WORKERS = 256
# Starting workers and loading the compiled kernels in each takes about half as long.
_MIN_PARALLEL_SECONDS = 4.0
# The first jobs also pay for imports, so their durations are ignored until this much time has passed.
_WARM_UP_SECONDS = 1.5
_IDLE_TIMEOUT_SECONDS = 10


def sweep[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    label: str,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: bool | PathLike | None = None,
    retained: list[Checkpoint] | None = None,
) -> list[Result]:
    """Return `function(job)` for each of `jobs`, in order. The function, the jobs and the results must pickle.

    `label` names the progress bar. `workers` is the number of processes; by default jobs run in this process while
    they are fast, and then in one process per core. `scheduler` is the address of a Dask cluster.
    `checkpoint` is a directory, or True for the user's cache, that stores results until the sweep completes.
    A result is reused only for an equal job and the same code, so a job must hold its data, not a file name.
    A caller with several stages passes `retained`, which receives the checkpoint, and clears it after the last one.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise CompileError(f"the number of workers is {workers}", f"give one from 1 to {MAX_WORKERS}")
    if workers is not None and scheduler is not None:
        raise CompileError("a cluster has its own workers", "give either the workers or the scheduler")
    jobs = list(jobs)
    storage = Checkpoint(checkpoint, function, jobs)
    results = storage.load()
    pending = {index: job for index, job in enumerate(jobs) if index not in results}
    if scheduler is None:
        completed = _iter_local_results(function, dict(pending), workers)
    else:
        from hamcomp.runtime.cluster import iter_cluster_results

        completed = iter_cluster_results(function, pending, scheduler)
    with closing(completed):
        for index, result in track(completed, label, len(pending)):
            results[index] = result
            storage.store(index, result)
    if retained is None:
        storage.clear()
    else:
        retained.append(storage)
    return [results[index] for index in range(len(jobs))]


def _iter_local_results(
    function: Callable[[Any], Any], pending: dict[int, Any], workers: int | None
) -> Generator[tuple[int, Any]]:
    """Yield the index and result of each of the `pending` jobs, in order of completion."""
    sweep_start = time.monotonic()
    is_serial = workers in (None, 1)
    for index in list(pending):
        if not is_serial and len(pending) > 1:
            break
        start = time.monotonic()
        result = function(pending.pop(index))
        duration = time.monotonic() - start
        yield index, result
        if workers is None and start - sweep_start + duration / 2 > _WARM_UP_SECONDS:
            is_serial = duration * len(pending) < _MIN_PARALLEL_SECONDS or _count_cores() == 1
    if pending:
        yield from _iter_pool_results(function, pending, min(workers or _count_cores(), len(pending)))


def _iter_pool_results(
    function: Callable[[Any], Any], jobs: dict[int, Any], workers: int
) -> Generator[tuple[int, Any]]:
    from joblib import Parallel, delayed

    # With no backlog of dispatched jobs, loky stops without a traceback.
    pool = Parallel(
        workers,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        pre_dispatch="n_jobs",
        max_nbytes=None,
        idle_worker_timeout=_IDLE_TIMEOUT_SECONDS,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    run_job = delayed(lambda index, job: (index, function(job)))
    try:
        with unwind_on_termination(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # about jobs cancelled by an interruption
            with ignore_sigint():
                results = pool(run_job(index, job) for index, job in jobs.items())
            yield from results
    except BrokenExecutor:
        raise TooLarge("a worker process died, most likely for lack of memory", "use fewer workers") from None


def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())
