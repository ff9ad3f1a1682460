"""The choice between the two routes to a cost layer."""

import numpy as np
import pytest

import hamcomp
from hamcomp.passes.analysis.candidate import CostEstimate
from hamcomp.passes.synthesis import registry
from hamcomp.passes.synthesis.parity import build_ladders, count_ladder_cx
from hamcomp.passes.synthesis.registry import STRATEGIES
from hamcomp.program.compiler import prepare_program
from tests.support.paths import WORKLOADS


def make_real_perceptron(inputs, **data):
    random = np.random.default_rng(3)
    x = random.normal(size=(4, inputs)) * random.uniform(0.5, 2, inputs)
    layers = [{"units": 1, "weights": "spin", "activation": "sign"}]
    return {"data": {"X": x, "y": [1, -1, 1, -1], **data}, "layers": layers, "loss": "errors"}


def test_auto_takes_the_route_with_fewer_cx_and_quotes_the_other():
    problem = hamcomp.load(WORKLOADS / "perceptron-11.yaml")
    auto, capped = hamcomp.compile(problem), hamcomp.compile(problem, ancillas=0)
    assert (auto.selection.name, capped.selection.name, capped.resources.ancillas) == ("arithmetic", "expansion", 0)
    assert auto.resources.cost_layer.cx < auto.selection.runner_up.cx <= capped.resources.cost_layer.cx
    assert auto.schedule == capped.schedule
    assert hamcomp.compile(WORKLOADS / "circle.yaml").selection.name == "expansion"


def test_a_simulation_counts_each_ancilla_as_a_doubling():
    problem = hamcomp.load(WORKLOADS / "binary-6-3-1.yaml")
    assert (
        0
        < prepare_program(problem).with_simulation_cost().resources.ancillas
        < hamcomp.compile(problem).resources.ancillas
    )


def test_inputs_off_any_lattice_are_refused_and_never_rounded():
    with pytest.raises(hamcomp.TooLarge, match=r"data\.levels"):
        hamcomp.compile(make_real_perceptron(40))


@pytest.mark.parametrize("scale", [None, "standard", "minmax"])
def test_levels_put_any_inputs_on_a_lattice(scale):
    problem = hamcomp.load(make_real_perceptron(40, levels=4, scale=scale))
    assert hamcomp.compile(problem).resources.ancillas <= 16
    rounded, exact = (
        problem.data.train.inputs.to_floats(),
        hamcomp.load(make_real_perceptron(40, scale=scale)).data.train.inputs.to_floats(),
    )
    assert (np.abs(rounded - exact) <= 0.65 * np.ptp(exact, axis=0) / 3).all()


def test_a_penalty_is_added_on_the_arithmetic_route():
    spec = hamcomp.load(WORKLOADS / "pixels.yaml").spec.to_python() | {"penalty": "0.3*w", "anneal": {"steps": 2}}
    problem = hamcomp.load(spec, folder=WORKLOADS)
    programs = hamcomp.compile(problem), hamcomp.compile(problem, ancillas=0)
    assert programs[0].selection.name == "arithmetic"
    first, second = (hamcomp.run(program, backend="aer").p_optimum for program in programs)
    assert first == pytest.approx(second, abs=1e-9)


class OneLadderPerTerm:
    """A toy strategy, written as docs/explanation/architecture.md shows."""

    name = "ladders"
    needs_terms = True

    def __init__(self, source):
        self.terms = source.terms

    def estimate_cost(self):
        return CostEstimate(self.name, count_ladder_cx(self.terms), "exact", 0)

    def synthesize(self):
        return build_ladders(self.terms)


def test_a_registered_strategy_is_analyzed_selected_and_correct(monkeypatch):
    problem = hamcomp.load(WORKLOADS / "circle.yaml")
    expected = hamcomp.run(problem, backend="fast").p_optimum
    monkeypatch.setattr(registry, "STRATEGIES", [*STRATEGIES, OneLadderPerTerm])
    assert hamcomp.analyze(problem).to_json()["routes"]["ladders"]["cx"] == 36
    assert hamcomp.compile(problem).selection.name == "expansion"

    monkeypatch.setattr(registry, "STRATEGIES", [*STRATEGIES[1:], OneLadderPerTerm])
    program = hamcomp.compile(problem, ancillas=0)
    assert (program.selection.name, program.resources.cost_layer.cx) == ("ladders", 36)
    assert hamcomp.run(program, backend="aer").p_optimum == pytest.approx(expected, abs=1e-9)


def test_explain_shows_the_pipeline_through_the_selection():
    sections = dict(hamcomp.analyze(WORKLOADS / "pixels.yaml", explain=True).explanation)
    assert list(sections)[-3:] == ["Plan each synthesis strategy", "Select and synthesise", "Trotter steps"]
    assert sections["Select and synthesise"][0].startswith("arithmetic: 244 CX")


def test_the_qiskit_circuit_has_the_angles_of_the_emitted_text():
    from qiskit import qasm2

    program = hamcomp.compile(WORKLOADS / "pixels.yaml", anneal={"steps": 2})
    converted, parsed = (
        [(gate.operation.name, gate.operation.params, gate.qubits) for gate in circuit.data]
        for circuit in (program.to_qiskit(), qasm2.loads(program.qasm()))
    )
    assert converted == parsed
