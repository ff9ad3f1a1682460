"""Combinations of the metric, the dialect, noise, a tolerance and a sampler."""

import pytest
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

import hamcomp
from tests.support.devices import shorten_search
from tests.support.paths import ROOT


def make_product_spec(names):
    return {"variables": dict.fromkeys(names, "binary"), "minimize": "-" + "*".join(names), "anneal": {"steps": 2}}


def make_line_sampler():
    return BackendSamplerV2(backend=GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=0))


@pytest.mark.parametrize("suffix", ["", "barrier w;\n"], ids=["subset", "foreign"])
def test_toffoli_gates_are_read_in_the_braket_dialect(tmp_path, suffix):
    spec, path = make_product_spec("abcde"), tmp_path / "b.qasm"
    text = hamcomp.compile(spec, optimize="t").qasm(dialect="braket")
    path.write_text(text.replace("c = measure", f"{suffix}c = measure"))
    assert "ccnot" in text and hamcomp.verify(spec, path).ok
    assert hamcomp.run(path, spec=spec).p_optimum == pytest.approx(hamcomp.run(spec, backend="fast").p_optimum)


@pytest.mark.parametrize("names", ["abc", "abcd"])
def test_a_short_product_takes_one_rotation_under_the_t_metric(names):
    spec = make_product_spec(names)
    program = hamcomp.compile(spec, optimize="t")
    assert program.resources.cost_layer.arbitrary_rotations == 1
    assert hamcomp.run(program, backend="aer").p_optimum == pytest.approx(hamcomp.run(spec, backend="fast").p_optimum)


def test_toffoli_circuits_are_refused_under_noise_and_on_a_sampler_s_map():
    program = hamcomp.compile(make_product_spec("abcde"), optimize="t")
    with pytest.raises(hamcomp.CompileError, match="noise model covers CX"):
        hamcomp.run(program, noise=0.5)
    with pytest.raises(hamcomp.CompileError, match="cannot optimize for 't'"):
        hamcomp.run(program, sampler=make_line_sampler())


def test_a_sampler_s_map_replaces_another_one(monkeypatch):
    shorten_search(monkeypatch)
    program = hamcomp.compile(make_product_spec("abcd"), coupling="grid")
    assert hamcomp.run(program, sampler=make_line_sampler()).loss == -1


def test_the_matrix_method_runs_on_a_sampler_without_a_map():
    spec = {"variables": {"w": {"bits": 3, "range": [0, 1]}}, "minimize": "cos(2*pi*w)", "method": "matrix", "mass": 50}
    result = hamcomp.run(spec | {"anneal": {"steps": 5}}, sampler=BackendSamplerV2(backend=AerSimulator()))
    assert result.weights == {"w": 0.5}


def test_run_applies_the_tolerance_as_compile_does(cli):
    expected = hamcomp.run(hamcomp.compile(ROOT / "examples" / "pixels.yaml", tolerance=1), backend="fast").p_optimum
    report = cli("run", "examples/pixels.yaml", "--tolerance", 1, "--backend", "fast", "--json").json
    assert report["p_optimum"] == pytest.approx(expected)


def test_parameters_bind_when_the_tolerance_drops_every_term():
    program = hamcomp.compile(make_product_spec("ab"), tolerance=100)
    assert not program.to_qiskit(parameterized=True).assign_parameters(program.parameter_values).parameters
