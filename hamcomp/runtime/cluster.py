"""Jobs on a Dask cluster, with an error for each way in which the cluster can fail."""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

from hamcomp import __version__
from hamcomp.passes.errors import CompileError, TooLarge

_SCHEDULER_TIMEOUT_SECONDS = 10.0
_WORKER_TIMEOUT_SECONDS = 20.0
_POLL_SECONDS = 1.0
_INSTALL_FIX = f"install hamcomp {__version__} on every worker"


def iter_cluster_results(
    function: Callable[[Any], Any], jobs: dict[int, Any], address: str
) -> Generator[tuple[int, Any]]:
    """Yield the index and `function(job)` of each of `jobs` as the cluster at `address` completes it."""
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host
    except ImportError:
        fix = 'install the extra: pip install ".[cluster]" in hamcomp\'s directory'
        raise CompileError("running on a cluster needs Dask", fix) from None

    # A local function is pickled by value and the job is opaque bytes, so the scheduler does not need hamcomp.
    def run_job(payload: bytes, expected_version: str = __version__) -> bytes:
        import hamcomp

        if hamcomp.__version__ != expected_version:
            raise ImportError(f"it has version {hamcomp.__version__}")
        job_function, job = pickle.loads(payload)
        return pickle.dumps(job_function(job))

    with ExitStack() as stack:
        # Dask logs a traceback for each failure that is reported below.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        logging.getLogger("distributed.client").addFilter(_should_log)
        try:
            get_address_host(address)  # A Client with a malformed address hangs when it is closed.
            client = Client(address, timeout=_SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
        except OSError, ValueError:
            fix = "give the address that 'dask scheduler' prints, as in tcp://HOST:8786"
            raise CompileError(f"no Dask scheduler answers at '{address}'", fix) from None
        stack.callback(_close_client, client)
        try:
            futures = client.map(run_job, [cloudpickle.dumps((function, job)) for job in jobs.values()], pure=False)
            indices = dict(zip(futures, jobs, strict=True))
            completed: SimpleQueue[Any] = SimpleQueue()
            for future in futures:
                future.add_done_callback(completed.put)
            for _ in jobs:
                future = _wait_for_future(client, completed, address)
                yield indices[future], pickle.loads(future.result())
        except ImportError as error:
            raise CompileError(f"a Dask worker cannot import hamcomp {__version__}: {error}", _INSTALL_FIX) from None
        except KilledWorker:
            raise TooLarge("a job killed its Dask workers", "give each worker more memory") from None
        except OSError, CancelledError:
            fix = "restart the scheduler and run the command again"
            raise CompileError(f"lost the connection to the Dask scheduler at '{address}'", fix) from None


def _should_log(record: logging.LogRecord) -> bool:
    """Closing a client cancels its attempt to reconnect, which it logs as an error after `close` has returned."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _close_client(client: Any) -> None:
    with suppress(OSError, CancelledError):  # including the timeout, if the scheduler is unreachable
        client.close(_POLL_SECONDS)


def _wait_for_future(client: Any, completed: SimpleQueue[Any], address: str) -> Any:
    """Return the next future in `completed`. A job may take any time while the cluster has a worker."""
    last_worker_time = time.monotonic()
    while time.monotonic() - last_worker_time < _WORKER_TIMEOUT_SECONDS:
        with suppress(Empty):
            return completed.get(timeout=_POLL_SECONDS)
        if (scheduler := client.scheduler) is None:
            raise ConnectionError
        if client.sync(scheduler.ncores, callback_timeout=_SCHEDULER_TIMEOUT_SECONDS):
            last_worker_time = time.monotonic()
    message = f"the Dask scheduler at '{address}' has had no workers for {_WORKER_TIMEOUT_SECONDS:g} s"
    raise CompileError(message, f"start one with 'dask worker {address}'")
