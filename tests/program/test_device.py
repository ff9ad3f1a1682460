"""Qiskit targets, samplers and parameterized circuits."""

import numpy as np
import pytest
from qiskit.circuit import Measure, Parameter
from qiskit.circuit.library import CXGate, CZGate, ECRGate, RZGate, SXGate, XGate
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit.transpiler import CouplingMap, InstructionProperties, Target

import hamcomp
from hamcomp.passes.errors import CompileError
from tests.support.devices import build_network, compute_distribution, list_coupled_pairs, shorten_search
from tests.support.paths import ROOT

CIRCLE = ROOT / "examples" / "circle.yaml"
SPINS = dict.fromkeys("abc", "spin")
TRIANGLE = {"variables": SPINS, "minimize": "a*b + 2*b*c - a*c + a"}
REGRESSION = build_network(2, {"weights": {"bits": 2, "range": [-1, 1]}})


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    shorten_search(monkeypatch)


def build_target(gate, edge_errors, readout_errors=None, size=None):
    size = size or max(map(max, edge_errors)) + 1
    target = Target(num_qubits=size)
    target.add_instruction(gate, {edge: InstructionProperties(error=error) for edge, error in edge_errors.items()})
    for one_qubit_gate in (RZGate(Parameter("θ")), SXGate(), XGate()):
        target.add_instruction(one_qubit_gate, {(qubit,): None for qubit in range(size)})
    readout = {(qubit,): InstructionProperties(error=(readout_errors or {}).get(qubit, 0.01)) for qubit in range(size)}
    target.add_instruction(Measure(), readout)
    return target


def test_directed_edges_and_native_gates_are_respected():
    target = build_target(ECRGate(), dict.fromkeys([(1, 2), (3, 2), (4, 3), (4, 5)], 0.01), size=7)
    target.add_instruction(CXGate(), dict.fromkeys([(1, 0), (5, 6)], InstructionProperties(error=0.01)))
    program = hamcomp.compile(CIRCLE, target=target, anneal={"steps": 3})
    circuit = program.to_qiskit()
    for gate in circuit.data:
        assert target.instruction_supported(gate.name, tuple(circuit.find_bit(qubit).index for qubit in gate.qubits))
    expected = compute_distribution(hamcomp.compile(CIRCLE, anneal={"steps": 3}).to_qiskit())
    assert np.abs(compute_distribution(circuit) - expected).max() < 1e-9
    assert circuit.num_nonlocal_gates() == (cx := program.resources.circuit.cx)
    assert program.to_json()["estimated_success"] == pytest.approx(0.99 ** (cx + 6))


@pytest.mark.parametrize(
    ("edge_errors", "readout_errors", "expected"),
    [({(4, 5): 0.004, (5, 6): 0.004}, {}, {4, 5, 6}), ({(1, 2): 1, (3, 4): 1}, {7: 0.3}, {4, 5, 6})],
)
def test_the_region_has_the_lowest_error_rates(edge_errors, readout_errors, expected):
    target = build_target(CZGate(), {(k, k + 1): 0.01 for k in range(7)} | edge_errors, readout_errors)
    assert set().union(*list_coupled_pairs(hamcomp.compile(TRIANGLE, target=target).to_qiskit())) == expected


@pytest.mark.parametrize("angle", [1e-5, 1e-8, 1e-11])
def test_no_small_rotation_is_dropped(angle):
    spec, anneal = {"variables": SPINS, "minimize": "a*b + b*c"}, {"gammas": [angle], "betas": [0.5]}
    program = hamcomp.compile(spec, target=build_target(CZGate(), {(0, 1): 0.01, (1, 2): 0.01}), anneal=anneal)
    routed = hamcomp.compile(spec, coupling="line", anneal=anneal)
    assert program.layout == routed.layout
    native, expected = (Operator(p.to_qiskit().remove_final_measurements(inplace=False)) for p in (program, routed))
    assert native.equiv(expected, rtol=0, atol=angle / 10)


@pytest.mark.parametrize("options", [{}, {"coupling": "line"}, {"target": GenericBackendV2(5, seed=0)}])
@pytest.mark.parametrize(("anneal", "parameter_count"), [({"steps": 3, "time": 2}, 6), ({"steps": 3}, 3 + 3 * 4)])
def test_a_parameterized_circuit_binds_to_any_schedule(options, anneal, parameter_count):
    program = hamcomp.compile(REGRESSION, anneal=anneal, **options)
    circuit = program.to_qiskit(parameterized=True)
    assert circuit.num_parameters == parameter_count
    bound = circuit.assign_parameters(np.multiply(program.parameter_values, 0.5))
    halved = {key: np.multiply(getattr(program.schedule, key), 0.5).tolist() for key in ("gammas", "betas")}
    expected = hamcomp.compile(REGRESSION, anneal=halved | {"mixer": program.schedule.mixer}).to_qiskit()
    assert np.abs(compute_distribution(bound) - compute_distribution(expected)).max() < 1e-9


def test_a_sampler_trains_the_network():
    result = hamcomp.run(hamcomp.compile(CIRCLE, coupling="line"), sampler=StatevectorSampler(seed=1), shots=2000)
    assert (result.to_json()["backend"], result.to_json()["train_accuracy"]) == ("sampler", 1.0)
    assert result.p_optimum == pytest.approx(0.8353, abs=0.03)


def test_a_spec_is_compiled_for_the_backend_of_its_sampler():
    backend = GenericBackendV2(4, coupling_map=CouplingMap.from_line(4, bidirectional=False), seed=0)
    submitted, sampler = [], BackendSamplerV2(backend=backend, options={"seed_simulator": 0})
    submit = sampler.run
    sampler.run = lambda circuits, shots: submitted.extend(circuits) or submit(circuits, shots=shots)
    assert hamcomp.run(TRIANGLE, sampler=sampler, shots=200).to_json()["best"]["loss"] == -5
    assert list_coupled_pairs(submitted[0]) <= {(0, 1), (1, 2), (2, 3)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "torino"}, "must be a Qiskit Target or backend"),
        ({"target": GenericBackendV2(3), "coupling": "line"}, "both coupling and target"),
        ({"target": GenericBackendV2(2)}, "needs 3 qubits, and the map connects 2"),
        ({"coupling": "line", "effort": 6}, "from 1 to 5"),
        ({"coupling": "line", "optimize": "t"}, "cannot optimize for 't' on a coupling map"),
        ({"effort": 2}, "add --coupling"),
    ],
)
def test_invalid_device_options_are_refused(options, message):
    with pytest.raises(CompileError, match=message):
        hamcomp.compile(TRIANGLE, **options)


@pytest.mark.parametrize("sampler", [StatevectorSampler, GenericBackendV2(3), "aer"])
def test_only_a_sampler_is_accepted_as_one(sampler):
    with pytest.raises(CompileError, match="instance of a Qiskit SamplerV2"):
        hamcomp.run(TRIANGLE, sampler=sampler)
