import json
import sys

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp

import hamcomp
from hamcomp.api import export as export_module
from hamcomp.interop.export import quadratic
from hamcomp.passes.evaluation.forward import evaluate_losses
from tests.support.paths import ROOT, WORKLOADS
from tests.support.reference import tabulate_reference_loss
from tests.support.strategies import draw_small_specs

WEAK_PENALTY = {"variables": dict.fromkeys("abc", "binary"), "minimize": "100*(1 - a*b*c) + 20*a"}
DIMOD_FORMATS = [(to, vartype) for to in ("polynomial", "bqm") for vartype in ("binary", "spin")]


def make_linear_spec(inputs, labels):
    return {"data": {"X": inputs, "y": labels}, "layers": [{"units": 1, "weights": "binary"}], "loss": "mse"}


def read_model(path):
    """Load the file as the docs describe, without hamcomp."""
    content = json.loads(path.read_text())
    if "variable_labels" in content:
        return dimod.BinaryQuadraticModel.from_serializable(content)
    if content["format"] == "hamcomp-pauli":
        return SparsePauliOp.from_list(content["terms"])
    return dimod.BinaryPolynomial(content["terms"], content["vartype"])


def solve_exactly(model):
    if isinstance(model, dimod.BinaryPolynomial):
        return dimod.ExactPolySolver().sample_poly(model)
    return dimod.ExactSolver().sample(model)


def tabulate_energies(model, qubits):
    """Return the minimum energy at each weight assignment, with qubit k as bit k of the index."""
    if isinstance(model, SparsePauliOp):
        return model.to_matrix(sparse=True).diagonal().real
    samples = solve_exactly(model)
    bits = samples.record.sample[:, [samples.variables.index(qubit) for qubit in range(qubits)]] > 0
    table = np.full(2**qubits, np.inf)
    np.minimum.at(table, bits @ (1 << np.arange(qubits)), samples.record.energy)
    return table


@settings(max_examples=15)
@given(draw_small_specs(max_qubits=5), st.sampled_from([("pauli", None), *DIMOD_FORMATS]))
def test_every_saved_export_equals_the_loss(tmp_path_factory, spec, choice):
    exported = hamcomp.export(spec, choice[0], vartype=choice[1])
    assume(getattr(exported, "auxiliaries", 0) <= 10)
    path = tmp_path_factory.mktemp("export") / "model.json"
    exported.save(path)
    expected = np.array(tabulate_reference_loss(spec), float)
    for model in (read_model(path), exported.model):
        assert tabulate_energies(model, exported.qubits) == pytest.approx(expected, abs=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("gates", ["and", "xor"])
@pytest.mark.parametrize("seed", range(6))
def test_the_minimum_energy_over_the_auxiliaries_is_the_loss(seed, gates):
    generator = np.random.default_rng(seed)
    terms = [(generator.permutation(6)[: generator.integers(1, 7)], generator.integers(-99, 99)) for _ in range(5)]
    spec = {
        "variables": {f"v{k}": "binary" if gates == "and" else "spin" for k in range(6)},
        "minimize": " + ".join(f"{c}*" + "*".join(f"v{k}" for k in factors) for factors, c in terms),
    }
    bits = np.arange(64)[:, None] >> np.arange(6) & 1
    values = bits if gates == "and" else 2 * bits - 1
    expected = sum(c * values[:, factors].prod(axis=1) for factors, c in terms)
    model = hamcomp.export(spec, "bqm", gates=gates).model
    assert tabulate_energies(model, 6).tolist() == expected.tolist()


@pytest.mark.parametrize(("to", "vartype"), [("pauli", None), *DIMOD_FORMATS])
@pytest.mark.parametrize(("size", "hot"), [(3, 0), (12, 2)])
def test_each_weight_stays_on_its_qubit(tmp_path, to, vartype, size, hot):
    spec = make_linear_spec(np.eye(size), np.eye(size)[hot])
    hamcomp.export(spec, to, vartype=vartype).save(tmp_path / "model.json")
    model = read_model(tmp_path / "model.json")
    table = tabulate_energies(model, size)
    assert (table.argmin(), table.min()) == (2**hot, pytest.approx(0))
    if to != "pauli":
        assert hamcomp.decode(spec, solve_exactly(model).lowest()).bits == np.eye(size)[hot].tolist()


@pytest.mark.parametrize(("to", "vartype"), DIMOD_FORMATS)
def test_an_idle_qubit_is_kept(to, vartype):
    model = hamcomp.export(make_linear_spec([[1, 0, 0], [0, 0, 1]], [0, 1]), to, vartype=vartype).model
    assert set(model.variables) == {0, 1, 2}


def test_very_unequal_terms_are_both_kept():
    model = hamcomp.export(make_linear_spec([[1e6, 0], [0, 1e-6]], [1e6, 1e-6]), "bqm").model
    assert dict(model.linear) == {0: -5e11, 1: -5e-13}


@pytest.mark.parametrize("gates", ["auto", "and", "xor"])
def test_the_penalty_is_not_too_weak(gates):
    ground = solve_exactly(hamcomp.export(WEAK_PENALTY, "bqm", gates=gates).model).lowest()
    assert set(ground.record.energy) == {20}
    assert hamcomp.decode(WEAK_PENALTY, ground).counts.keys() == {"111"}


@pytest.mark.parametrize("gates", ["and", "xor"])
@pytest.mark.parametrize("sign", [1, -1])
def test_no_smaller_penalty_suffices_for_one_term(monkeypatch, gates, sign):
    spec = {"variables": dict.fromkeys("abc", "binary" if gates == "and" else "spin"), "minimize": f"{sign}*a*b*c"}
    loss = tabulate_energies(hamcomp.export(spec, "pauli").model, 3)
    original = quadratic._sum_dependent_terms
    monkeypatch.setattr(quadratic, "_sum_dependent_terms", lambda *arguments: 0.99 * original(*arguments))
    assert (tabulate_energies(hamcomp.export(spec, "bqm", gates=gates).model, 3) < loss - 1e-3).any()


@pytest.mark.parametrize("gates", ["and", "xor"])
def test_the_ground_states_of_circle_decode_to_its_optima(gates):
    problem = hamcomp.load(WORKLOADS / "circle.yaml")
    ground = solve_exactly(hamcomp.export(problem, "bqm", gates=gates).model).lowest(rtol=0, atol=1e-9)
    result = hamcomp.decode(problem, ground)
    assert ground.first.energy == pytest.approx(0.379695985)
    assert [outcome.loss for outcome in result.outcomes] == [pytest.approx(0.379695985)]
    assert len(result.counts) == 8


@pytest.mark.parametrize("vartype", ["binary", "spin"])
def test_an_annealer_trains_circle_through_the_files(cli, tmp_path, vartype):
    report = cli(
        "export", WORKLOADS / "circle.yaml", "--to", "bqm", "--vartype", vartype, "-o", "m.json", "--json"
    ).json
    assert (report["qubits"], report["auxiliaries"], report["gates"]) == (6, 8, "xor")
    samples = SimulatedAnnealingSampler().sample(read_model(tmp_path / "m.json"), num_reads=50, seed=1)
    (tmp_path / "samples.json").write_text(json.dumps(samples.aggregate().to_serializable()))
    result = cli("decode", WORKLOADS / "circle.yaml", "samples.json", "-o", "weights.json", "--json").json
    assert result["best"]["loss"] == pytest.approx(0.379695985)
    assert result["p_optimum"] > 0.9
    assert sum(result["counts"].values()) == 50
    assert cli("predict", "weights.json", WORKLOADS / "circle.csv").status == 0


@pytest.mark.parametrize(
    ("name", "gates", "auxiliaries"),
    [("pixels", "and", 34), ("square-4-4-1", "xor", 80), ("perceptron-11", "and", 83), ("square-8-8-1", "xor", 864)],
)
def test_larger_models_are_small_and_never_below_the_loss(name, gates, auxiliaries):
    problem = hamcomp.load(WORKLOADS / f"{name}.yaml")
    exported = hamcomp.export(problem, "bqm", gates=gates)
    assert exported.auxiliaries == auxiliaries
    samples = SimulatedAnnealingSampler().sample(exported.model, num_reads=2, num_sweeps=300, seed=0)
    for k in range(2):
        sample = samples.slice(k, k + 1)
        assert sample.first.energy >= hamcomp.decode(problem, sample).loss - 1e-6


def test_gates_span_64_bit_mask_words():
    spec = {"variables": {f"v{k}": "binary" for k in range(130)}, "minimize": "v1 - 3*v1*v63*v64*v129"}
    model = hamcomp.export(spec, "bqm", gates="and").model
    model.fix_variables({k: 0 for k in range(130) if k not in (1, 63, 64, 129)})
    best = solve_exactly(model).first
    assert (best.energy, [best.sample[k] for k in (1, 63, 64, 129)]) == (-2, [1, 1, 1, 1])


def test_only_dimods_objects_need_dimod(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dimod", None)
    for to in ("pauli", "polynomial"):
        assert cli("export", "examples/circle.yaml", "--to", to, "-o", "h.json").status == 0
    refused = cli("export", "examples/circle.yaml", "--to", "bqm", "-o", "h.json")
    assert refused.status == 2
    assert 'pip install ".[annealers]"' in refused.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([WORKLOADS / "perceptron-63.yaml", "--to", "bqm"], "the limits are"),
        (["examples/circle.yaml", "--to", "pauli", "--vartype", "spin"], "no vartype"),
        (["examples/circle.yaml", "--to", "polynomial", "--gates", "and"], "only a quadratic model"),
        (["examples/circle.yaml", "--to", "pauli", "-o", "examples/circle.csv"], "overwrite an input"),
        (["examples/cosine.yaml", "--to", "pauli"], "matrix method"),
        (["missing.yaml", "--to", "pauli"], "cannot read"),
    ],
)
def test_bad_requests_are_refused(cli, arguments, message):
    outcome = cli("export", *arguments)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("limit", "to"), [("MAX_AUXILIARIES", "bqm"), ("MAX_TERMS", "polynomial"), ("MAX_LABEL_CHARACTERS", "pauli")]
)
def test_an_export_past_a_limit_is_refused(monkeypatch, limit, to):
    monkeypatch.setattr(export_module, limit, 7)
    with pytest.raises(hamcomp.TooLarge, match="limit"):
        hamcomp.export(WORKLOADS / "circle.yaml", to)


def test_samples_of_another_model_or_damaged_ones_are_refused():
    samples = solve_exactly(hamcomp.export(WEAK_PENALTY, "bqm").model)
    with pytest.raises(hamcomp.CompileError, match="3 numbered variables, and this spec needs 0 to 5"):
        hamcomp.decode(WORKLOADS / "circle.yaml", samples)
    with pytest.raises(hamcomp.CompileError, match="no samples"):
        hamcomp.decode(WEAK_PENALTY, samples.truncate(0))
    for key in ("vectors", "sample_data", "variable_labels", "version"):
        with pytest.raises(hamcomp.CompileError, match="damaged"):
            hamcomp.decode(WEAK_PENALTY, samples.to_serializable() | {key: 3})


def test_a_convolution_exports_its_loss():
    problem = hamcomp.load(ROOT / "examples" / "convolution.yaml")
    bits = np.random.default_rng(0).integers(0, 2, (20, problem.qubits), np.uint8)
    energies = hamcomp.export(problem, "polynomial").model.energies((bits, range(problem.qubits)))
    assert energies == pytest.approx(evaluate_losses(problem.network, bits))
