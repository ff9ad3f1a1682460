import os
import signal
import subprocess
import sys
import time

import pytest

from hamcomp import CompileError, TooLarge
from hamcomp.passes.progress import use_listener
from hamcomp.runtime import checkpoint, jobs
from hamcomp.runtime.jobs import sweep

calls = []
interrupted_job = None


def record_and_square(job):
    if job == interrupted_job:
        raise KeyboardInterrupt
    calls.append(job)
    return job * job


def test_fast_jobs_stay_in_this_process_and_report_progress():
    seen = []

    def record_progress(items, label, total):
        seen.append((label, total))
        return items

    with use_listener(record_progress):
        assert sweep(lambda job: (job, os.getpid()), range(5), label="Jobs") == [(j, os.getpid()) for j in range(5)]
    assert seen == [("Jobs", 5)]


def test_slow_jobs_move_to_other_processes_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(jobs, "_WARM_UP_SECONDS", 0)
    monkeypatch.setattr(jobs, "_MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(jobs, "_count_cores", lambda: 2)
    results = sweep(lambda job: time.sleep(job / 100) or (job, os.getpid()), [1, 9, 2, 0], label="Jobs")
    assert [job for job, _ in results] == [1, 9, 2, 0]
    assert [pid == os.getpid() for _, pid in results] == [True, False, False, False]


def test_a_dead_worker_is_a_clear_error():
    with pytest.raises(TooLarge, match="worker process died"):
        sweep(os._exit, [1, 1], label="Jobs", workers=2)


def test_finished_jobs_survive_an_interruption_unless_the_job_or_version_differs(tmp_path, monkeypatch):
    def run_interrupted_sweep():
        monkeypatch.setitem(globals(), "interrupted_job", 3)
        with pytest.raises(KeyboardInterrupt):
            sweep(record_and_square, [1, 2, 3, 4], label="Jobs", checkpoint=tmp_path)
        monkeypatch.setitem(globals(), "interrupted_job", None)
        calls.clear()

    run_interrupted_sweep()
    assert sweep(record_and_square, [1, 5, 2, 3], label="Jobs", checkpoint=tmp_path) == [1, 25, 4, 9]
    assert calls == [5, 3]
    assert not list(tmp_path.iterdir())
    run_interrupted_sweep()
    monkeypatch.setattr(checkpoint, "__version__", "another")
    assert sweep(record_and_square, [1, 2], label="Jobs", checkpoint=tmp_path) == [1, 4]
    assert calls == [1, 2]


def test_an_unusable_checkpoint_directory_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert sweep(abs, [-1], label="Jobs", checkpoint=tmp_path / "file") == [1]


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}])
def test_bad_options_are_refused(options):
    with pytest.raises(CompileError, match="workers"):
        sweep(abs, [1], label="Jobs", **options)


SCRIPT = """
import time
from hamcomp.runtime.jobs import sweep

def run_job(seconds):
    print("started\\n", end="", flush=True)
    time.sleep(seconds)

print("main", flush=True)
try:
    sweep(run_job, [60] * 20, label="Jobs", workers=2)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_an_unguarded_script_runs_once_and_ctrl_c_leaves_no_traceback(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as script:
        assert [script.stdout.readline() for _ in range(2)] == ["main\n", "started\n"]
        os.killpg(script.pid, signal.SIGINT)
        out, err = script.communicate(timeout=30)
    assert ("main" in out, out.split()[-1], err) == (False, "stopped", "")
