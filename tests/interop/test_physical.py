"""The estimate of physical resources."""

import sys

import pytest

import hamcomp
from tests.support.paths import WORKLOADS

SPEC = WORKLOADS / "pixels.yaml"


def test_the_estimate_is_consistent_with_a_surface_code():
    program = hamcomp.compile(SPEC, optimize="t", anneal={"steps": 10, "time": 3})
    estimate, counts = program.estimate_physical(), program.resources.circuit
    patch_qubits = 2 * estimate.code_distance**2 - 1
    assert estimate.physical_qubits - estimate.factory_qubits >= program.resources.logical_qubits * patch_qubits
    # A logical operation takes `code_distance` rounds, each with a measurement of 500 ns.
    assert estimate.seconds >= (counts.toffoli + counts.arbitrary_rotations) * estimate.code_distance * 500e-9
    assert 0 < estimate.failure_probability <= 0.001
    assert f"{counts.arbitrary_rotations:,} rotations" in str(estimate)
    assert sys.modules["qdk.telemetry"].TELEMETRY_ENABLED is False


def test_a_smaller_error_budget_needs_a_larger_distance(cli):
    def get_distance(command, error_budget):
        result = cli(command, SPEC, "--physical", "--json", "--error-budget", error_budget)
        return result.json["physical"]["code_distance"]

    assert get_distance("analyze", "1e-6") > get_distance("analyze", "0.01") == get_distance("compile", "0.01")


def test_an_unreachable_error_budget_is_refused_without_other_output(capsys):
    with pytest.raises(hamcomp.CompileError, match="no machine"):
        hamcomp.compile(SPEC, error_budget=1e-30).estimate_physical()
    assert not capsys.readouterr().out


def test_without_qdk_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "qdk.qre.application", None)
    with pytest.raises(hamcomp.CompileError, match=r"\[physical\]"):
        hamcomp.compile(SPEC).estimate_physical()
