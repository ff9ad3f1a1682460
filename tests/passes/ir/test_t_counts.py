"""Counts under error correction equal those taken from the emitted text."""

import math
import re

import numpy as np
import pytest
from qiskit.synthesis import gridsynth_rz

import hamcomp
from tests.support.paths import WORKLOADS
from tests.support.t_counts import count_in_text

SPIN_PAIR = {"variables": {"a": "spin", "b": "spin"}, "minimize": "a*b + 0.5*a"}


@pytest.mark.parametrize(
    ("source", "anneal"),
    [
        (WORKLOADS / "pixels.yaml", {"steps": 3}),
        (WORKLOADS / "circle.yaml", {"steps": 3, "time": 2}),
        (SPIN_PAIR, {"gammas": [math.pi / 4, math.pi / 8, 0], "betas": [math.pi / 2, 0.1, 3 * math.pi / 4]}),
    ],
)
@pytest.mark.parametrize("error_budget", [1e-3, 1e-7])
def test_the_circuit_has_the_counts_of_its_text(source, anneal, error_budget):
    program = hamcomp.compile(source, anneal=anneal, error_budget=error_budget)
    assert count_in_text(program.qasm(), error_budget).items() <= program.to_json()["circuit"].items()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("pixels", (64, 175, 9_339)), ("perceptron-21", (258, 547, 31_984)), ("binary-16-4-1", (2_428, 3_102, 204_058))],
)
def test_analyze_and_compile_give_the_counts_of_the_rotation_counters(name, expected):
    problem = hamcomp.load(WORKLOADS / f"{name}.yaml")
    for report in (hamcomp.analyze(problem), hamcomp.compile(problem, anneal={"steps": 1, "time": 1})):
        counts = report.to_json()["cost_layer"]
        assert (counts["t"], counts["arbitrary_rotations"], counts["t_total"]) == expected


def test_the_cost_of_a_rotation_is_close_to_gridsynth():
    program = hamcomp.compile(WORKLOADS / "perceptron-21.yaml", optimize="t")
    counts = program.resources.circuit
    angles = sorted({float(text) for text in re.findall(r"^r[xz]\((.*?)\)", program.qasm(), re.MULTILINE)})
    angles = [angle for angle in angles if abs(math.remainder(angle, math.pi / 4)) > 1e-9]
    tolerance = 0.001 / counts.arbitrary_rotations
    circuits = [gridsynth_rz(angle, tolerance) for angle in angles[:: len(angles) // 8]]
    measured = np.mean([sum(circuit.count_ops().get(name, 0) for name in ("t", "tdg")) for circuit in circuits])
    modelled = (counts.t_total - counts.t - 4 * counts.toffoli) / counts.arbitrary_rotations
    assert modelled == pytest.approx(measured, rel=0.15)


@pytest.mark.parametrize("error_budget", [0, 1, -0.1, math.nan])
def test_an_error_budget_outside_0_to_1_is_refused(error_budget):
    with pytest.raises(hamcomp.CompileError, match="between 0 and 1"):
        hamcomp.compile(SPIN_PAIR, error_budget=error_budget)
