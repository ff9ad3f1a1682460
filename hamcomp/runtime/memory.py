"""The memory available to this process, so that a job that cannot fit is refused before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from hamcomp.passes.errors import TooLarge
from hamcomp.runtime.text import format_byte_size

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the mount point, the limit file, the usage file, and the prefix of totals in memory.stat.
_CGROUP_V2 = ("", "memory.max", "memory.current", "")
_CGROUP_V1 = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")


def get_memory_budget() -> int:
    """Return the bytes that a job may allocate, within the machine's, the cgroups' and the process's limits."""
    process = psutil.Process()
    usage = process.memory_info()
    available = [psutil.virtual_memory().available, *_iter_cgroup_available_bytes(usage.rss)]
    for name, used_bytes in (("RLIMIT_AS", usage.vms), ("RLIMIT_DATA", getattr(usage, "data", 0))):
        if hasattr(psutil, name) and (limit := process.rlimit(getattr(psutil, name))[0]) != psutil.RLIM_INFINITY:
            available.append(limit - used_bytes)
    return max(0, min(available) * 9 // 10)


def require_memory(qubits: int, bytes_per_state: int, fix: str = "") -> None:
    """Raise TooLarge with `fix` unless 2^`qubits` states of `bytes_per_state` bytes fit in memory."""
    required, budget = bytes_per_state << qubits, get_memory_budget()
    if required > budget:
        raise TooLarge(
            f"simulating {qubits:,} qubits needs {format_byte_size(required)} of memory, "
            f"and {format_byte_size(budget)} is free",
            fix or "use fewer weights or bits, or compile the circuit, run it elsewhere, and decode its counts",
        )


def _iter_cgroup_available_bytes(resident_bytes: int) -> Iterator[int]:
    """Yield the bytes left in each limited cgroup of this process, ancestors included. psutil ignores these limits."""
    groups: dict[str, Path] = {}
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), Path(path.lstrip("/")))
    for controller, limit_name, usage_name, prefix in (_CGROUP_V2, _CGROUP_V1):
        group = groups.get(controller, Path())
        for directory in (_CGROUP_ROOT / controller / ancestor for ancestor in (group, *group.parents)):
            with suppress(OSError, ValueError):  # "max" is no limit
                limit = int((directory / limit_name).read_text())
                yield limit - resident_bytes
                statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                page_cache = sum(int(statistics.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
                yield limit - int((directory / usage_name).read_text()) + page_cache
