"""What the benchmarks share: their inputs, clocks, and Markdown tables."""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
WORKLOADS = ROOT / "tests" / "workloads"

# A child inherits the peak memory of its parent, so a small launcher process starts it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_call(job, clock=time.perf_counter):
    start = clock()
    result = job()
    return clock() - start, result


def measure_process(*arguments, status=0):
    """Seconds and peak MiB of one Python process, on Linux."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    exit_status, seconds, peak = map(float, subprocess.check_output(command).split())
    assert exit_status == status, arguments
    return seconds, peak


def print_row(*cells):
    print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else str(cell) for cell in cells)} |", flush=True)


def print_header(*names, left=1):
    """The first `left` columns are left-aligned."""
    print()
    print_row(*names)
    print("|" + "---|" * left + "--:|" * (len(names) - left))
