"""Every kind of circuit that the compiler writes passes, runs as its program does, and fails with a seeded fault."""

import re

import numpy as np
import pytest

import hamcomp
from benchmarks.integer_networks import make_lattice_spec, make_square_spec
from tests.support.devices import shorten_search
from tests.support.paths import WORKLOADS
from tests.support.qasm_files import SAVERS, make_perceptron_spec

GRAY = {"anneal": {"gammas": [0.1, 0.2, 0.3], "betas": [[0.9, 0.8, 0.7, 0.6, 0.5, 0.4], 0.3, 0.2], "mixer": "gray"}}
RAMP = {"anneal": {"steps": 2, "time": 0.1}}
CASES = {
    "gray": (make_square_spec(2, 1, 2) | GRAY, {}, "expansion"),
    "gray on a line": (make_square_spec(2, 1, 2) | GRAY, {"coupling": "line"}, "expansion"),
    "spare qubits": (WORKLOADS / "circle.yaml", {"coupling": "heavy-hex"}, "expansion"),
    "routed ancillas": (make_perceptron_spec(11, 2, steps=3, time=3), {"coupling": "grid"}, "arithmetic"),
    "wide on a line": (make_perceptron_spec(31, 2), {"coupling": "line"}, "arithmetic"),
    "quadratic form": (make_square_spec(3, 2, 3, rows=9) | RAMP, {}, "quadratic-form"),
    "integer units": (make_lattice_spec([6, 2, 1], "relu", 2, levels=3, rows=2) | {"anneal": {"steps": 2}}, {}, None),
    "toffoli": (make_perceptron_spec(31, 6), {"optimize": "t"}, None),
}


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    shorten_search(monkeypatch)


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_file_passes_and_a_faulty_one_does_not(tmp_path, name):
    spec, options, route = CASES[name]
    program, path = hamcomp.compile(spec, **options), tmp_path / "f.qasm"
    assert route in (None, program.selection.name)
    text = program.qasm()
    for variant in (text, program.qasm(3, compact=True), SAVERS["qiskit-dag"](text)):
        path.write_text(variant)
        assert (report := hamcomp.verify(program.problem, path)).ok, report
    lines, generator = text.split("\n"), np.random.default_rng(0)
    for gate in ("rz", "rx", "cx", "ccx"):
        if indices := [index for index, line in enumerate(lines) if re.match(rf"{gate}\b", line)]:
            index = generator.choice(indices)
            edited = lines[index].replace(")", "*1.0001)") if "(" in lines[index] else ""
            path.write_text("\n".join([*lines[:index], edited, *lines[index + 1 :]]))
            mismatch = hamcomp.verify(program, path).mismatch
            assert mismatch and (gate[0] == "c" or mismatch.line == index + 1)


@pytest.mark.parametrize("name", ["gray", "gray on a line", "spare qubits"])
def test_a_file_runs_to_the_distribution_of_its_program(tmp_path, name):
    spec, options, _ = CASES[name]
    program = hamcomp.compile(spec, **options)
    program.write(tmp_path / "f.qasm")
    expected = pytest.approx(hamcomp.run(program, backend="fast").p_optimum, abs=1e-9)
    assert hamcomp.run(tmp_path / "f.qasm", spec=program.problem).p_optimum == expected
    assert hamcomp.run(program, backend="aer").p_optimum == expected


@pytest.mark.parametrize("change", [{"mixer": "binary"}, {"betas": [[0.8, 0.9, 0.7, 0.6, 0.5, 0.4], 0.3, 0.2]}])
@pytest.mark.parametrize("coupling", [None, "line"])
def test_another_mixer_is_a_mismatch(tmp_path, coupling, change):
    spec = CASES["gray"][0]
    hamcomp.compile(spec, coupling=coupling, anneal=GRAY["anneal"] | change).write(tmp_path / "f.qasm")
    assert hamcomp.verify(spec, tmp_path / "f.qasm").verdict == "mismatch"


def test_a_gate_off_the_map_or_a_wrong_final_layout_is_a_mismatch(cli, tmp_path):
    cli("compile", "examples/circle.yaml", "--coupling", "line", "-o", "f.qasm")
    text, arguments = (tmp_path / "f.qasm").read_text(), ("verify", "examples/circle.yaml", "f.qasm")
    assert cli(*arguments, "--coupling", "line").status == 0
    (tmp_path / "f.qasm").write_text(text.replace("cx ", "cx q[0],q[5]; cx q[0],q[5]; cx ", 1))
    outcome, line = cli(*arguments, "--coupling", "line"), text[: text.index("cx ")].count("\n") + 1
    assert outcome.status == 1 and f"f.qasm:{line}: 'cx q[0],q[5]' is not on an edge" in outcome.out
    assert cli(*arguments).status == 0
    (tmp_path / "f.qasm").write_text(text.replace("c[0]", "c[x]").replace("c[5]", "c[0]").replace("c[x]", "c[5]"))
    assert cli(*arguments).status == 1
