import pytest

from hamcomp import TooLarge
from hamcomp.runtime import memory

GIB = 2**30


@pytest.fixture
def mock_cgroups(tmp_path, monkeypatch):
    def write_files(membership, files):
        monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
        monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write_files


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": GIB}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": GIB}),
        ("4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": GIB}),
        ("4:cpu,memory:/job", {"memory/job/memory.limit_in_bytes": GIB, "memory/memory.limit_in_bytes": 2**63 - 4096}),
    ],
    ids=["v2 container", "v2 ancestor", "v1 container", "v1 batch job"],
)
def test_a_cgroup_limit_bounds_the_budget(mock_cgroups, membership, files):
    mock_cgroups(membership, files)
    with pytest.raises(TooLarge, match=r"26 qubits needs 1\.5 GiB"):
        memory.require_memory(26, 24)


def test_other_processes_in_the_cgroup_count_but_the_page_cache_does_not(mock_cgroups):
    statistics = f"inactive_file {GIB}\nactive_file {GIB - 1000}"
    mock_cgroups("0::/", {"memory.max": 64 * GIB, "memory.current": 66 * GIB - 2000, "memory.stat": statistics})
    assert memory.get_memory_budget() == 900


def test_an_unlimited_cgroup_refuses_nothing(mock_cgroups):
    mock_cgroups("0::/", {"memory.max": "max"})
    assert memory.get_memory_budget() > 2**24
