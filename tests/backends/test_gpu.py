import ast
import os
import subprocess
import sys

import pytest

import hamcomp
from hamcomp.backends.gpu import backend
from tests.support.paths import ROOT, WORKLOADS


def test_kernels_match_the_reference_in_the_cuda_simulator():
    command = [sys.executable, "-m", "tests.support.gpu_checks"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert process.stdout == "passed\n", process.stderr


@pytest.mark.parametrize("name", ["__init__", "backends/gpu/kernels", "backends/statevector/arithmetic"])
def test_the_kernels_need_only_python_3_12_and_their_arithmetic(name):
    source = (ROOT / "hamcomp" / f"{name}.py").read_text(encoding="utf-8")
    imports = [ast.unparse(node) for node in ast.parse(source, feature_version=(3, 12)).body if hasattr(node, "names")]
    assert {line for line in imports if "hamcomp" in line} <= {"from hamcomp.backends.statevector import arithmetic"}


def test_without_the_extra_the_error_names_it_and_auto_uses_the_cpu(cli, monkeypatch):
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    outcome = cli("run", "examples/circle.yaml", "--backend", "gpu")
    assert outcome.status == 2 and ".[gpu]" in outcome.err
    program = hamcomp.compile(WORKLOADS / "perceptron-21.yaml", anneal={"steps": 5000, "time": 1})
    assert backend.estimate_cost(program, backend.RunOptions()) is None


def test_a_state_that_does_not_fit_is_refused_before_any_table_is_built(cli, monkeypatch):
    monkeypatch.setattr(backend, "_get_free_bytes", lambda: 2**30 + 2**24)
    outcome = cli("run", WORKLOADS / "perceptron-21.yaml", "--backend", "gpu")
    assert outcome.status == 2 and "21 qubits needs 1.031 GiB of GPU memory" in outcome.err
