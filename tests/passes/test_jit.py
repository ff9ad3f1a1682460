"""The kernel cache, on a package that each test writes and imports again as a new process would."""

import importlib
import sys

import pytest

from hamcomp.passes import kernel_cache

FILES = {
    "__init__.py": "",
    "constants.py": "OFFSET = 10",
    "unrelated.py": "",
    "callee.py": """
from hamcomp.passes.jit import compile_kernel

@compile_kernel()
def multiply(x):
    return x * 2
""",
    "caller.py": """
from hamcomp.passes.jit import compile_kernel
from . import constants, unrelated
from .callee import multiply

@compile_kernel()
def evaluate(x):
    return multiply(x) + constants.OFFSET
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    directory = tmp_path / "kernels"
    directory.mkdir()
    for name, source in FILES.items():
        (directory / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return directory


def run_kernel():
    """Return the kernel's result, and whether it came from the cache."""
    try:
        kernel = importlib.import_module("kernels.caller").evaluate
        return kernel(1), bool(kernel.stats.cache_hits)
    finally:
        kernel_cache._hash_module.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "kernels"]:
            del sys.modules[name]


def test_only_a_change_to_a_callee_or_a_constant_recompiles(package):
    assert run_kernel() == (12, False)
    (package / "unrelated.py").write_text("VALUE = 1")
    assert run_kernel() == (12, True)
    (package / "callee.py").write_text(FILES["callee.py"].replace("* 2", "* 30"))
    assert run_kernel() == (40, False)
    (package / "constants.py").write_text("OFFSET = 100")
    assert run_kernel() == (130, False)


def test_a_damaged_entry_is_replaced(package):
    run_kernel()
    for damage in (lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:99] + b"xx" + data[101:]):
        for path in package.glob("__pycache__/*.nb?"):
            path.write_bytes(damage(path.read_bytes()))
        assert run_kernel() == (12, False)
    assert run_kernel() == (12, True)


def test_a_cache_that_cannot_grow_is_skipped(package):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        result = run_kernel()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == (12, False)
    assert not list(package.glob("__pycache__/*"))
