"""Faults of a Dask cluster. Each test starts its own, on the loopback interface."""

import sys
import threading
import time

import dask
import pytest
from distributed import LocalCluster

import hamcomp
from hamcomp import CompileError
from hamcomp.runtime import cluster
from hamcomp.runtime.jobs import sweep


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_WORKER_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(cluster, "_SCHEDULER_TIMEOUT_SECONDS", 3)
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        yield


def start_cluster(worker_count, processes=False):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    return LocalCluster(n_workers=worker_count, threads_per_worker=1, processes=processes, **options)


def test_a_job_may_outlast_the_worker_timeout():
    with start_cluster(2) as local:
        results = sweep(lambda job: time.sleep(job) or job, [1, 0, 0], label="", scheduler=local.scheduler_address)
    assert results == [1, 0, 0]


def test_a_scheduler_with_no_workers_times_out():
    with start_cluster(0) as local, pytest.raises(CompileError, match="has had no workers"):
        sweep(abs, [1], label="", scheduler=local.scheduler_address)


def test_losing_the_scheduler_is_an_error():
    with start_cluster(1) as local:
        threading.Timer(1, local.sync, [local.scheduler.close]).start()
        with pytest.raises(CompileError, match=r"lost the connection|no workers"):
            sweep(time.sleep, [2, 0], label="", scheduler=local.scheduler_address)


def test_a_worker_with_another_version_or_no_hamcomp_is_named():
    with start_cluster(1, processes=True) as local, local.get_client() as client:
        address = local.scheduler_address
        client.run(lambda: setattr(hamcomp, "__version__", "0.0"))
        with pytest.raises(CompileError, match=r"a Dask worker cannot import hamcomp .*: it has version 0\.0"):
            sweep(abs, [1], label="", scheduler=address)
        client.run(lambda: sys.modules.update(hamcomp=None))
        with pytest.raises(CompileError, match="a Dask worker cannot import hamcomp"):
            sweep(abs, [1], label="", scheduler=address)


def test_a_malformed_address_is_an_error():
    with pytest.raises(CompileError, match="no Dask scheduler"):
        sweep(abs, [1], label="", scheduler="nosuch://x")
