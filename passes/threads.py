"""Thread pools over indexed work items. The items do not depend on the thread count, so neither do results."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

type RangeTask = Callable[[int, int], object]
type ParallelFor = Callable[[RangeTask, int], object]

_RANGES_PER_THREAD = 4  # balances the load when a thread is preempted


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS, which Aer and NumPy also use, or else the cores available to this process."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return (int(requested) if requested.isdecimal() else 0) or os.process_cpu_count() or 1


@contextmanager
def open_thread_pool(enabled: bool = True) -> Iterator[ParallelFor]:
    """Yield `parallel_for(task, count)`, which calls `task(start, stop)` on ranges that cover range(count).

    Unless `enabled`, tasks run in the calling thread.
    """
    thread_count = get_thread_count() if enabled else 1
    if thread_count == 1:
        yield lambda task, count: task(0, count)
        return
    with ThreadPoolExecutor(thread_count) as pool:

        def run_in_parallel(task: RangeTask, count: int) -> None:
            range_count = min(count, _RANGES_PER_THREAD * thread_count)
            edges = [count * index // range_count for index in range(range_count + 1)]
            list(pool.map(task, edges[:-1], edges[1:]))

        yield run_in_parallel


def map_in_threads[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Apply `function`, which should release the GIL, to `items` in order, with a bounded number in progress."""
    thread_count = get_thread_count()
    # BLAS threads within these threads would spin on the cores that the other items need.
    with _find_blas().limit(limits=1), ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, items, buffersize=thread_count + 1)


@cache
def _find_blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
