"""Running OpenQASM files, hamcomp's own and those that other tools saved."""

import math

import pytest

import hamcomp
from tests.support.paths import WORKLOADS
from tests.support.qasm_files import DEVICE_SAVERS, SAVERS, save_with_cirq

HEADER_2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
HEADER_3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
START = HEADER_2 + "qreg w[2]; creg c[2];\n"
TWO_SPINS = {"variables": {"u": "spin", "v": "spin"}, "minimize": "u*v"}


@pytest.fixture(scope="module")
def program():
    """Its loss has no symmetry between the qubits, so permuted weights change the probability of the optimum."""
    variables = dict.fromkeys("abcdef", "binary")
    spec = {"variables": variables, "minimize": "(a + 2*b + 3*c - 4)**2 + 2*d - e + 3*f*a*e + 0.5*f"}
    return hamcomp.compile(spec, anneal={"steps": 3, "time": 2})


@pytest.mark.parametrize("form", [{}, {"compact": True}, {"version": 3, "compact": True}, {"dialect": "braket"}])
def test_a_file_runs_as_its_program_does(save_file, program, form):
    path, expected = save_file(program.qasm(**form)), hamcomp.run(program, backend="aer")
    result = hamcomp.run(path, spec=program.problem)
    assert result.p_optimum == pytest.approx(hamcomp.run(program, backend="fast").p_optimum, abs=1e-12)
    assert result.counts == expected.counts == hamcomp.run(path).counts


@pytest.mark.parametrize("tool", [*SAVERS, *DEVICE_SAVERS])
def test_a_file_saved_by_another_tool_has_the_same_distribution(save_file, program, tool):
    path = save_file((SAVERS | DEVICE_SAVERS)[tool](program.qasm()))
    result, expected = hamcomp.run(path, spec=program.problem), hamcomp.run(program, backend="fast")
    assert result.weights == expected.weights
    assert result.p_optimum == pytest.approx(expected.p_optimum, abs=1e-5 if "7" in tool else 1e-8)
    assert hamcomp.run(path).counts == result.counts
    assert hamcomp.verify(program, path).ok


def test_cirq_declares_its_registers_out_of_order(save_file):
    text = save_with_cirq(hamcomp.compile(WORKLOADS / "circle.yaml", anneal={"steps": 10, "time": 10}).qasm())
    assert text.index("creg m_c_5") < text.index("creg m_c_0")
    result = hamcomp.run(save_file(text), spec=WORKLOADS / "circle.yaml")
    assert result.p_optimum == pytest.approx(0.835320, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "qreg w[2]; creg c[2]; x w[0]; measure w[0] -> c[1]; measure w[1] -> c[0];",
        "qreg q[2]; creg c10[1]; creg c9[1]; x q[0]; measure q[0] -> c10[0]; measure q[1] -> c9[0];",
        "qreg w[2]; creg b[1]; creg a[1]; x w[1]; measure w[1] -> b[0]; measure w[0] -> a[0];",
        "qreg a[1]; qreg w[2]; creg meas[3]; x w[1]; measure a[0] -> meas[0];"
        "measure w[0] -> meas[1]; measure w[1] -> meas[2];",
    ],
)
def test_weight_bits_are_found_by_register_name(save_file, text):
    assert hamcomp.run(save_file(HEADER_2 + text), spec=TWO_SPINS).weights == {"u": -1, "v": 1}


@pytest.mark.parametrize("names", [("b", "a"), ("m0", "m1")])
def test_registers_whose_names_give_no_order_are_refused(save_file, names):
    text = HEADER_2 + "qreg q[2]; creg {0}[1]; creg {1}[1]; measure q[1] -> {0}[0]; measure q[0] -> {1}[0];".format(
        *names
    )
    with pytest.raises(hamcomp.CompileError, match="cannot tell which weight bits"):
        hamcomp.run(save_file(text), spec=TWO_SPINS)


def test_a_file_for_another_spec_is_refused(save_file):
    with pytest.raises(hamcomp.CompileError, match="6 weight qubits"):
        hamcomp.run(save_file(START + "measure w -> c;"), spec=WORKLOADS / "circle.yaml")


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("sx w[0]; sx w[0]; swap w[0],w[1]; ch w[0],w[1]; barrier w;", "10"),
        ("gate rzz(t) p,q { x p; }\ngate twice p,q { rzz(0) p,q; }\ntwice w[0],w[1];", "01"),
        ("gate f q { x q; }\nx w[0]; measure w[0] -> c[0]; if (c == 1) f w[1]; reset w[0];", "10"),
        ("opaque delay_17(t) q; delay_17(4.0) w[0]; x w[1];", "10"),
        ("qreg idle[125]; reset idle; x w[1]; barrier w,idle; id idle;", "10"),
    ],
)
def test_valid_version_2_runs(save_file, body, outcome):
    assert hamcomp.run(save_file(f"{START}{body}\nmeasure w -> c;"), shots=5).counts == {outcome: 5}


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("bit[2] c; x $126; h $3; cz $126,$3; h $3; c[0] = measure $3; c[1] = measure $126;", "11"),
        ("qubit[3] q; x q[1:2]; bit[2] c = measure q[{0,2}];", "10"),
        ("qubit[2] q; pow(2) @ sx q[0]; negctrl @ x q[0],q[1]; inv @ s q[1]; gphase(1); bit[2] c = measure q;", "01"),
        ("qubit[2] q; gate f(z,a) p,r { rx(z) p; rx(a) r; } f(π, 0) q[0],q[1]; bit[2] c = measure q;", "01"),
        ("const int n = 3; qubit[n] q; for int i in [1:n-1] { rx(2*arcsin(1)) q[i]; } bit[n] c = measure q;", "110"),
        ("qubit[2] q; bit[2] c; x q[0]; c[0] = measure q[0]; if (c[0]) { U(pi,0,0) q[1]; c[1] = measure q[1]; }", "11"),
        ("qubit q; bit c; x q; delay[10ns] q; c = measure q; x q;", "1"),
    ],
)
def test_valid_version_3_runs(save_file, body, outcome):
    assert hamcomp.run(save_file(HEADER_3 + body), shots=5).counts == {outcome: 5}


def test_the_braket_dialect_may_use_other_statements(save_file):
    text = "OPENQASM 3; qubit[2] q; x q[0:0]; cnot q[0],q[1]; bit[2] c = measure q;"
    assert hamcomp.run(save_file(text), shots=5).counts == {"11": 5}


@pytest.mark.parametrize("operation", ["h w[0]; reset w[0];", "measure w[0] -> c[0];", "if (c == 1) x w[0];"])
def test_neighbouring_seeds_give_independent_shots(save_file, operation):
    path = save_file(f"{HEADER_2}qreg w[12]; creg c[12]; h w[1]; {operation} h w; h w[1]; measure w -> c;")
    first, second = (hamcomp.run(path, shots=50, seed=seed).counts for seed in (0, 1))
    assert len(first.keys() & second.keys()) < 8


def make_nested_definitions(header, depth):
    calls = "".join(f"gate f{k + 1} q {{ f{k} q; f{k} q; }}\n" for k in range(depth))
    return f"{header}qreg w[2]; creg c[2]; gate f0 q {{ x q; }}\n{calls}f{depth} w[0]; measure w -> c;"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "h w;", "measures nothing"),
        (START + "\nfoo w;", "f.qasm:5"),
        (START + "opaque o q; o w[0]; measure w -> c;", "no body"),
        (START + "gate f(g) q { rx(1/g) q; } f(0) w[0]; measure w -> c;", "divide by zero"),
        (START + f"rx({math.pi}e999) w[0]; measure w -> c;", "finite"),
        (START + "qreg a[60]; h a; measure w -> c;", "memory"),
        (START + "creg d[999999999];", "limit"),
        (START + "h w[99999999999999999999999];", "too large"),
        (make_nested_definitions(HEADER_2, 50), "limit"),
        (make_nested_definitions(HEADER_3, 50), "limit"),
        (make_nested_definitions(HEADER_2, 100), "nested"),
        (HEADER_3 + "input float a; qubit q; rx(a) q; bit c = measure q;", "input 'a' has no value"),
        (HEADER_3 + "def f(qubit q) { x q; }", "SubroutineDefinition is not supported"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_file_that_cannot_run_is_refused_with_the_cause(save_file, text, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        hamcomp.run(save_file(text))


def test_no_other_file_is_included(save_file, tmp_path, monkeypatch):
    (tmp_path / "mine.inc").write_text("gate mine q { x q; }")
    monkeypatch.chdir(tmp_path)
    for name in ("mine.inc", tmp_path / "mine.inc"):
        with pytest.raises(hamcomp.CompileError, match=r"only qelib1\.inc"):
            hamcomp.run(save_file(f'{START}include "{name}"; mine w[0]; measure w -> c;'))
