"""A correct file passes, and a file with any one gate changed does not."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hamcomp
from hamcomp.passes.codegen.qasm import emit_qasm, select_syntax
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic.strategy import ThresholdArithmetic
from hamcomp.passes.synthesis.strategy import SynthesisInput
from hamcomp.passes.trotter.steps import build_trotter_circuit
from hamcomp.program.compiler import prepare_program
from tests.support.paths import WORKLOADS
from tests.support.qasm_files import SAVERS, make_perceptron_spec
from tests.support.strategies import STEPS, draw_small_specs

GATE = re.compile(r"(cx|h|x|r[xyz])(?:\((.*?)(\*g)?\))? (.*);")


def make_cubic_spec(scale=1, **anneal):
    """Terms of degree 1 to 3, some 1e-12 times the size of others."""
    data = {"X": [[1, 2, 0], [0, 1e-6, 1e-6]], "y": [1, 0]}
    layers = [{"units": 1, "weights": "binary", "activation": "z**3 - z"}]
    return {"data": data, "layers": layers, "loss": f"{scale} * (Y - y)**2", "anneal": {"steps": 2} | anneal}


def make_threshold_spec(scale=1, **anneal):
    """The second sample counts 1e-18 times as much as the first."""
    data = {"X": [[1, 1, 1], [1, 1, 0]], "y": [1, 0], "weight": [1, 1e-18]}
    layers = [{"units": 1, "weights": "binary", "activation": "step", "bias": -2}]
    return {"data": data, "layers": layers, "loss": f"{scale} * (Y - y)**2", "anneal": {"steps": 2} | anneal}


def emit_arithmetic_qasm(problem, cap=None, compact=False):
    """Use threshold arithmetic, even where another strategy is cheaper."""
    circuit = build_trotter_circuit(
        ThresholdArithmetic(SynthesisInput(problem.compiled_network, CompileOptions(cap))).synthesize(),
        prepare_program(problem).schedule,
    )
    return "".join(emit_qasm(circuit, select_syntax(2, "standard", compact), compact=compact))


def iter_single_edits(text):
    """Yield each line's number, with the text after one edit to the gate on it."""
    lines = text.split("\n")
    qubits = {qubit for match in map(GATE.fullmatch, lines) if match for qubit in match[4].split(",")}
    for index, match in enumerate(map(GATE.fullmatch, lines)):
        if match is None:
            continue
        name, angle, scales, operands = match.groups()
        *_, target = own = operands.split(",")
        others = sorted(qubit for qubit in qubits - set(own) if ("[" in qubit) == ("[" in target))
        other = others[index % len(others)]
        edits = ["", f"cx {other},{target};\n{match[0]}", match[0].replace(f"{target};", f"{other};")]
        if name == "cx":
            edits += [f"cx {target},{own[0]};", f"cx {other},{target};"]
        elif angle:
            edits += [f"{name}({float(angle) * factor!r}{scales or ''}) {target};" for factor in (-1, 1 + 1e-9)]
        for edit in edits[index % 2 :: 2] if len(lines) < 40 else [edits[index % len(edits)]]:
            yield index + 1, "\n".join([*lines[:index], edit, *lines[index + 1 :]])


@pytest.fixture
def verify_text(tmp_path):
    def verify_file(problem, text, **options):
        (tmp_path / "f.qasm").write_text(text)
        return hamcomp.verify(problem, tmp_path / "f.qasm", **options)

    return verify_file


@settings(max_examples=10)
@given(draw_small_specs(output=(*STEPS, "square", "relu", "tanh"), max_qubits=6), st.sampled_from(["cx", "depth"]))
def test_parity_networks_of_random_networks_pass(spec, optimize):
    report = hamcomp.verify(spec | {"anneal": {"steps": 2}}, ancillas=0, optimize=optimize)
    assert report.ok and not report.sampled, report


@settings(max_examples=10)
@given(spec=draw_small_specs(hidden=STEPS, output=(*STEPS, "square", "relu", "tanh"), max_qubits=6))
def test_arithmetic_layers_of_random_networks_pass(spec, tmp_path_factory):
    problem = hamcomp.load(spec | {"anneal": {"steps": 2, "time": 3}})
    path = tmp_path_factory.mktemp("files") / "f.qasm"
    try:
        path.write_text(emit_arithmetic_qasm(problem))
    except hamcomp.CompileError:
        assume(False)
    report = hamcomp.verify(problem, path)
    assert report.ok and not report.sampled, report


@pytest.mark.parametrize("name", ["circle", "pixels"])
@pytest.mark.parametrize(
    "form",
    [{}, {"compact": True}, {"version": 3, "compact": True}, {"dialect": "braket"}, {"dialect": "pennylane"}],
)
def test_every_form_passes(verify_text, name, form):
    program = hamcomp.compile(WORKLOADS / f"{name}.yaml", anneal={"steps": 3, "order": 2})
    assert verify_text(program, program.qasm(**form)).ok


@pytest.mark.parametrize(
    ("scale", "anneal", "compact"),
    [(1, {}, False), (1e-12, {"steps": 1, "time": 1}, False), (1e12, {"time": 1}, True)],
)
@pytest.mark.parametrize("route", ["parities", "arithmetic"])
def test_every_single_edit_fails(verify_text, route, scale, anneal, compact):
    if route == "parities":
        problem = hamcomp.load(make_cubic_spec(scale, **anneal))
        text = hamcomp.compile(problem, ancillas=0).qasm(compact=compact)
    else:
        problem = hamcomp.load(make_threshold_spec(scale, **anneal))
        text = emit_arithmetic_qasm(problem, compact=compact)
        assert "qreg a[" in text
    assert verify_text(problem, text).ok
    assert [line for line, edited in iter_single_edits(text) if verify_text(problem, edited).ok] == []


@pytest.mark.parametrize("ancillas", [0, "auto"])
@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("gate", ["rz", "cx", "rx"])
def test_a_mismatch_names_its_step_and_line(verify_text, ancillas, step, gate):
    program = hamcomp.compile(WORKLOADS / "perceptron-11.yaml", ancillas=ancillas, anneal={"steps": 3})
    lines = program.qasm().split("\n")
    indices = [index for index, line in enumerate(lines) if line.startswith(gate)]
    index = indices[len(indices) // 3 * (step - 1) + 7]
    lines[index] = "cx w[10],w[3];" if gate == "cx" else lines[index].replace(")", "*1.001)")
    mismatch = verify_text(program.problem, "\n".join(lines)).mismatch
    assert (mismatch.step, mismatch.line) == (step, index + 1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("measure w -> c;", "", "ends before the measurement"),
        ("measure w -> c;", "measure w -> c;\nx w[0];", "after the measurement"),
        (
            "measure w -> c;",
            "measure w[0] -> c[1]; measure w[1] -> c[0]; measure w[2] -> c[2];",
            "writes the bit of w[0]",
        ),
        ("measure w -> c;", "rx(0.1) w;\nmeasure w -> c;", "the spec has 2 steps"),
        ("creg c[3];", "creg c[3]; creg d[1];", "4 classical bits"),
        ("[3];", "[4];", "4 weight qubits"),
        ("h w[1];", "h w[0];", "the opening 'h' needs gate"),
    ],
)
def test_the_structure_is_checked(verify_text, old, new, cause):
    assert (
        cause
        in verify_text(make_cubic_spec(), hamcomp.compile(make_cubic_spec()).qasm().replace(old, new)).mismatch.message
    )


@pytest.mark.parametrize("route", ["parities", "arithmetic"])
def test_a_wrong_gamma_is_located_at_its_call(verify_text, route):
    problem = hamcomp.load(make_cubic_spec() if route == "parities" else make_threshold_spec())
    text = (
        hamcomp.compile(problem).qasm(compact=True)
        if route == "parities"
        else emit_arithmetic_qasm(problem, None, True)
    )
    before, _, after = text.rpartition("cost(")
    mismatch = verify_text(problem, f"{before}cost(2*{after}").mismatch
    assert (mismatch.step, mismatch.line) == (2, before.count("\n") + 1) and "γ" in mismatch.message


@pytest.mark.parametrize("route", ["parities", "arithmetic"])
def test_a_file_for_other_data_fails(verify_text, route):
    generator = np.random.default_rng(1)
    inputs, labels = generator.choice([-1, 1], (6, 9)), generator.choice([-1, 1], 6)
    rest = {"layers": [{"units": 1, "weights": "spin"}], "loss": "perceptron", "anneal": {"steps": 2, "time": 1}}
    problem = hamcomp.load({"data": {"X": inputs.copy(), "y": labels}, **rest})
    text = emit_arithmetic_qasm(problem) if route == "arithmetic" else hamcomp.compile(problem, ancillas=0).qasm()
    assert verify_text(problem, text)
    inputs[2, 3] *= -1
    assert not verify_text({"data": {"X": inputs, "y": labels}, **rest}, text)


def test_dropped_terms_need_the_tolerance(verify_text):
    problem = hamcomp.load(make_cubic_spec())
    program = hamcomp.compile(problem, tolerance=1e-9)
    text, bound = program.qasm(), program.cost_layer.error_bound
    assert "--tolerance" in verify_text(problem, text).mismatch.message
    assert not verify_text(problem, text, tolerance=bound / 2)
    assert verify_text(problem, text, tolerance=1e-9).evidence.error_bound == pytest.approx(bound, rel=1e-12, abs=0)
    assert verify_text(problem, hamcomp.compile(problem).qasm(), tolerance=1e-9).evidence.error_bound == 0
    assert not any(verify_text(problem, edited, tolerance=1e-9) for _, edited in iter_single_edits(text))


@pytest.mark.parametrize("name", ["circle", "pixels"])
@pytest.mark.parametrize("compact", [False, True])
def test_angles_that_qiskit_saves_as_fractions_of_pi_pass(verify_text, name, compact):
    program = hamcomp.compile(WORKLOADS / f"{name}.yaml", anneal={"gammas": [0, np.pi / 4, 1], "betas": [1, np.pi, 0]})
    assert verify_text(program, SAVERS["qiskit"](program.qasm(compact=compact))).ok


@pytest.mark.parametrize(("tool", "weight_count"), [*((tool, 7) for tool in SAVERS), ("pytket", 33), ("cirq", 33)])
def test_an_ancilla_circuit_saved_by_another_tool_passes_unless_edited(verify_text, tool, weight_count):
    problem = hamcomp.load(make_perceptron_spec(weight_count, 2))
    text = SAVERS[tool](emit_arithmetic_qasm(problem))
    report = verify_text(problem, text)
    assert report.ok and report.evidence.as_built, report
    before, _, after = text.rpartition("rz(")
    assert verify_text(problem, f"{before}rz(1.5*{after}").mismatch.step == 2


def test_commuting_gates_may_be_swapped_and_others_may_not(verify_text):
    problem = hamcomp.load(make_perceptron_spec(35, 2))
    lines = hamcomp.compile(problem).qasm().split("\n")
    gates = [(k, match[1], match[4].split(",")) for k, line in enumerate(lines) if (match := GATE.fullmatch(line))]
    pairs = [(first, second) for first, second in pairwise(gates) if first[1] == "cx"]
    commuting = next(a[0] for a, b in pairs if b[1] == "cx" and a[2][1] == b[2][1])
    anticommuting = next(a[0] for a, b in pairs if b[1] == "ry" and a[2][1] == b[2][0])
    for index, verdict in [(commuting, "match"), (anticommuting, "mismatch")]:
        swapped = [*lines[:index], lines[index + 1], lines[index], *lines[index + 2 :]]
        assert verify_text(problem, "\n".join(swapped)).verdict == verdict


def test_a_phase_on_one_basis_state_does_not_pass(cli, tmp_path):
    spec = make_perceptron_spec(23)
    spec["data"] = {name: values.tolist() for name, values in spec["data"].items()}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    text = hamcomp.compile(spec).qasm()
    compute = [f"x w[{k}];" for k in range(0, 23, 3)] + ["cx w[0],b[0];"]
    for k in range(1, 23):  # relative-phase Toffoli gates
        rotations = [f"ry({sign * np.pi / 4}) b[{k}];" for sign in (1, 1, -1, -1)]
        controls = [f"cx {control},b[{k}];" for control in (f"w[{k}]", f"b[{k - 1}]", f"w[{k}]")]
        compute += [gate for pair in zip(rotations, [*controls, ""], strict=True) for gate in pair]
    uncompute = [gate.replace("ry(", "ry(-").replace("--", "") for gate in compute[::-1]]
    fault = "\n".join([*compute, f"rz({np.pi}) b[22];", *uncompute])
    text = text.replace("creg", "qreg b[23]; creg").replace("h w[22];", f"h w[22];{fault}")
    (tmp_path / "f.qasm").write_text(text)
    outcome = cli("verify", "spec.json", "f.qasm", "--json")
    report = json.loads(outcome.out)
    assert (outcome.status, report["ok"], report["verdict"], report["sampled"]) == (3, False, "undecided", True)


@pytest.mark.parametrize(
    ("version", "new", "verdict"),
    [
        (2, "rx(-19/20) w[0];", "match"),
        (3, "rx(-19/20) w[0];", "mismatch"),
        (3, "rx(-19.0/20) w[0];", "match"),
        (3, "inv @ rx(0.95) w[0];", "match"),
        (3, "inv @ rx(-0.95) w[0];", "mismatch"),
        (3, "// comment\rrx(-0.95) w[0];", "match"),
        (3, "rx(-0.95) w[0]; // comment\rx w[0];", "mismatch"),
        (2, "rx(-0.95) w[0]; cz w[0],w[1];", "mismatch"),
        (2, "u3(-0.95,-pi/2,pi/2) w[0];", "match"),
        (2, "rx(-0.5) w[0]; rx(-0.45) w[0];", "undecided"),
        (2, "rx(-0.95) w[0]; reset w[1];", "undecided"),
        (2, "// comment\rrx(-0.95) w[0];", None),
        (2, "rx(-0.95) w[0]; barrier w\nx w[0];", None),
        (3, "rx(-0.95) w[0]; barrier w\nx w[0];", None),
    ],
)
def test_the_text_is_read_as_the_language_specifies(verify_text, version, new, verdict):
    program = hamcomp.compile(make_cubic_spec(), anneal={"gammas": [0.01, 0.02], "betas": [0.95, 0.3]})
    text = program.qasm(version).replace("rx(-0.95) w[0];", new)
    if verdict is None:
        with pytest.raises(hamcomp.CompileError):
            verify_text(program, text)
    else:
        assert verify_text(program, text).verdict == verdict


def test_a_correct_layer_that_hamcomp_did_not_build_passes(verify_text):
    problem = hamcomp.load(make_threshold_spec())
    entangling = "h a[0]; cx a[0],w[1]; cx a[0],w[1]; h a[0];\n"
    report = verify_text(problem, emit_arithmetic_qasm(problem).replace("h w[2];\n", f"h w[2];\n{entangling}"))
    assert report.ok and not report.evidence.as_built
    assert not verify_text(
        problem, emit_arithmetic_qasm(problem).replace("h w[2];\n", "h w[2]; h a[0]; cx a[0],w[1]; h a[0];")
    )


def test_samples_reach_a_unit_that_uniform_bits_never_activate(verify_text):
    def make_conjunction_spec(last_input):
        data = {"X": [[1] * 39 + [last_input], [1] * 20 + [0] * 20], "y": [1, 0]}
        layers = [{"units": 1, "weights": "binary", "activation": "all"}]
        return {"data": data, "layers": layers, "loss": "(Y - y)**2", "anneal": {"steps": 2, "time": 1}}

    text = hamcomp.compile(make_conjunction_spec(1)).qasm()
    report = verify_text(make_conjunction_spec(1), text)
    assert report.ok and report.sampled and "sample" in str(report)
    # With a 0 in the first sample, the loss differs on one assignment in 2^40, and the circuit in many gates.
    assert "forward pass" in verify_text(make_conjunction_spec(0), text).mismatch.message


def test_parities_are_traced_past_64_qubits():
    generator = np.random.default_rng(0)
    inputs = generator.integers(1, 9, (12, 150)) * (generator.random((12, 150)) < 0.04)
    layers = [{"units": 1, "weights": "spin"}]
    spec = {"data": {"X": inputs, "y": generator.integers(0, 5, 12)}, "layers": layers, "loss": "mse"}
    report = hamcomp.verify(spec, ancillas=0)
    assert report.ok and not report.sampled and report.evidence.terms == hamcomp.expand(spec).z_terms


def test_the_command_exits_with_0_1_or_2(cli, tmp_path):
    assert cli("verify", "examples/pixels.yaml", "--json").json["ok"] is True
    cli("compile", "examples/circle.yaml", "-o", "f.qasm")
    assert cli("verify", "examples/circle.yaml", "f.qasm").status == 0
    text = (tmp_path / "f.qasm").read_text()
    (tmp_path / "f.qasm").write_text(text.replace("rz(", "rz(2*", 1))
    outcome = cli("verify", "examples/circle.yaml", "f.qasm", "--json")
    report, line = json.loads(outcome.out), text[: text.index("rz(")].count("\n") + 1
    assert (outcome.status, report["ok"], report["mismatch"]["step"], report["mismatch"]["line"]) == (1, False, 1, line)
    assert cli("verify", "examples/circle.yaml", "absent.qasm").status == 2
