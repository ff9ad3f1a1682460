"""Bad input gets a message with its location and a fix, and overwrites nothing."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hamcomp
from hamcomp.runtime.files import write_text
from tests.support.paths import ROOT

SPEC = """\
data: {train: examples/circle.csv, label: y}
layers:
  - {units: 2, weights: spin, activation: square}
  - {units: 1, weights: spin, bias: -1}
loss: mse
"""
NESTED_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(40))


def test_an_error_points_at_the_mistake_and_offers_a_fix(cli):
    Path("s.yaml").write_text(SPEC.replace("square", "sqaure"))
    outcome = cli("analyze", "s.yaml", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err == (
        "error: unknown activation 'sqaure'\n"
        " --> s.yaml:3:43\n"
        "  |\n"
        "3 |   - {units: 2, weights: spin, activation: sqaure}\n"
        "  |                                           ^^^^^^\n"
        "  = fix: write 'square'\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("bias", "bais", "unknown key 'bais'", 4),
        ("label: y", "label: z", "has no column 'z'", 1),
        ("circle.csv", "nothing.csv", "there is no file", 1),
        ("mse", "(Y - y)**2 + q", "unknown name 'q'", 5),
        ("mse", "mse\nloss: mse", "given twice", 6),
        ("mse", "mse\nanneal: {steps: 1000000000}", "from 1 to 100,000", 6),
        ("mse", "mse\nanneal: {gammas: [1], betas: [1, 2]}", "1 gammas and 2 betas", 6),
        ("mse", "[" * 30 + "]" * 30, "past the limit", 5),
        ("mse", "mse\n" + NESTED_ALIASES, "past the limit", 21),
        ("mse", "mse\nanneal: {time: " + "9" * 90 + "e299}", "too large", 6),
        ("mse", "mse\nanneal: {time: 1e-999}", "above 0", 6),
        ("mse", "&a " + "Y+" * 9000 + "Y\npenalty: [" + "*a," * 900 + "]", "past the limit", 6),
        ("units: 1,", "Units: 3,", "3 units, but 'y' has 2 values", 4),
        ("units: 1,", "units:1,", "put a space after the colon", 4),
        ("square", "max(z, 0)", "put quotes around", 3),
        ("square", '"' + "max(" * 45 + "z" + (",z" * 49 + ")") * 45 + '"', "nested over 50 deep", 3),
        ("examples/circle.csv", "~nobody-at-all/a.csv", "there is no file", 1),
        ("units: 2", "units: 1000000000", "from 1 to 1,000,000", 3),
        ("units: 2", "units: 900000", "1,800,000 links", 3),
        ("label: y", "label: [y, x1]", "1 unit, but the data have 2 labels", 4),
        ("units: 2,", "units: 2, conv: {kernel: 2},", "needs an image", 3),
        ("units: 1,", "units: 1, conv: {kernel: 1},", "before dense layers", 4),
        ("label: y", "label: y, shape: [2, 2]", "does not match the 2 inputs", 1),
        ("y}\nlayers:\n  - {", "y, shape: [1, 2]}\nlayers:\n  - {conv: {kernel: [2, 1]}, ", "exceeds its input", 3),
        ("spin, act", "[[1, 2]], act", "1 row for 2 units", 3),
        ("spin, act", "[-1, 1], act", "a range goes in", 3),
        ("bias: -1", "bias: [-1, 1]", "2 values for 1 unit", 4),
        ("units: 1,", "units: 1, pattern: [[a]],", "1 link, but the layer has 2 inputs", 4),
        ("square", "z**9**9**9", "power above 64", 3),
        ("square", "(z**60)**60", "power above 64", 3),
        ("square", "2z", "not a valid expression", 3),
        ("square", "\"__import__('os').getcwd()\"", "not allowed", 3),
        ("square}\n  - {units: 1,", "sign}\n  - {units: 1, activation: majority,", "write 'sign'", 4),
        ("spin, act", "{bits: 99, range: [0, 1]}, act", "from 1 to 32", 3),
        ("spin, act", "{bits: 2, range: [1, 0]}, act", "the lower first", 3),
        ("bias: -1}", "bias: -1", "not valid YAML", 5),
    ],
)
def test_spec_errors_name_the_cause_and_the_line(cli, old, new, message, line):
    Path("s.yaml").write_text(SPEC.replace(old, new))
    outcome = cli("compile", "s.yaml", "-o", "out.qasm")
    assert outcome.status == 2 and message in outcome.err and f"s.yaml:{line}:" in outcome.err and "fix:" in outcome.err
    assert not Path("out.qasm").exists()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SPEC.replace("\n", "\r\n").replace("  -", "\t-"),
        SPEC.replace("label: y", "label: y, test: null").replace("-1", "−1") + "penalty: ~\n",
        SPEC.replace("spin", "{bits: 1, range: [cos(pi), 1]}"),
        "---\n" + SPEC.title().replace("Examples/Circle.Csv", "examples\\circle.csv") + "...\n",
        SPEC.replace("square", "z^2").replace("mse", "-(-(y - Y)^2)").replace("-1", "-1e0"),
        SPEC.replace("- {units: 2, weights: spin", "- {<<: &a {weights: spin}, units: 2").replace(
            "1, weights: spin", "1, <<: *a"
        ),
    ],
)
def test_spelling_variants_give_the_same_hamiltonian(cli, text):
    Path("clean.yaml").write_text(SPEC)
    Path("typed.yaml").write_bytes(text.encode())
    assert str(hamcomp.expand("typed.yaml")) == str(hamcomp.expand("clean.yaml"))


def test_a_reserved_word_cannot_name_a_variable():
    with pytest.raises(hamcomp.CompileError, match="write 'lambda_'"):
        hamcomp.load({"variables": {"lambda": "spin"}, "minimize": "2*lambda"})


def test_repeated_powers_of_one_decimal_are_refused():
    layers = [{"units": 1, "weights": "spin", "activation": "square"}] * 64
    with pytest.raises(hamcomp.TooLarge, match="16,384 bits"):
        hamcomp.expand({"data": {"X": [[0.1]], "y": [1]}, "layers": layers, "loss": "mse"})


def test_a_file_past_a_limit_is_refused(cli, monkeypatch):
    with pytest.raises(hamcomp.TooLarge, match="the limit is 2 MiB"):
        hamcomp.load("/dev/zero")
    monkeypatch.setattr("hamcomp.data.table.MAX_CELLS", 100)
    assert "over 100 cells" in cli("analyze", "examples/circle.yaml").err


def test_an_oversized_expansion_is_refused_with_its_size(cli):
    Path("s.yaml").write_text(
        SPEC.replace("2, weights: spin, activation: square", "40, weights: spin, activation: tanh").replace(
            "bias: -1", "activation: tanh"
        )
    )
    outcome = cli("compile", "s.yaml")
    assert outcome.status == 2 and "2^120" in outcome.err and "'degree'" in outcome.err


@pytest.mark.parametrize("input_path", ["examples/circle.yaml", "examples/../examples/circle.csv"])
@pytest.mark.parametrize("command", ["compile", "run"])
def test_no_output_overwrites_an_input(cli, command, input_path):
    before = Path(input_path).read_bytes()
    assert "would overwrite an input" in cli(command, "examples/circle.yaml", "-o", input_path).err
    assert Path(input_path).read_bytes() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def iter_chunks():
        yield "new"
        raise failure

    (tmp_path / "out").write_text("old")
    with pytest.raises((KeyboardInterrupt, hamcomp.CompileError)):
        write_text(tmp_path / "out", iter_chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([sys.executable, "-m", "hamcomp", "example"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert process.returncode != 0 and process.stderr == b""


def test_copying_an_example_never_overwrites_other_work(cli):
    assert cli("example", "pixels", "--json").json["files"] == ["pixels.yaml", "pixels-test.csv", "pixels.csv"]
    Path("pixels.csv").write_text("mine")
    assert cli("example", "pixels").status == 2
    assert Path("pixels.csv").read_text() == "mine"


def draw_mutations(text, tokens):
    """Draw `text` with up to three slices replaced."""
    edit = st.tuples(st.integers(0, len(text)), st.integers(0, 8), st.sampled_from(tokens) | st.text(max_size=3))

    def apply(changes):
        result = text
        for start, length, token in changes:
            result = result[:start] + token + result[start + length :]
        return result

    return st.lists(edit, min_size=1, max_size=3).map(apply)


TOKENS = [*'{}[],:"\n-*&!#0', "", "null", "1e400", "-1", "1/0", "[]", "{}", "true", "\x00"]
FULL_SPEC = """\
data: {train: d.csv, label: [y], weight: n, scale: minmax, levels: 3, features: [a, b]}
layers:
  - {units: 2, weights: {bits: 2, range: [-1, 1]}, pattern: [[p, 0], [1, p]], activation: tanh, degree: 2}
  - {units: 1, weights: spin, bias: binary, activation: z^3}
loss: abs(Y - y)
penalty: w**2
anneal: {gammas: [0.1], betas: [0.2], order: 2}
"""
ROWS = "a,b,y,n\n0.5,1,1,2\n-1,3e0,0,1\n"
EXPRESSIONS = st.recursive(
    st.sampled_from(["w", "0", "2", "0.5", "-1", "1e300", "pi", "v"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "^", ">=", "<", "%", ","]), inner).map(
            lambda p: f"({''.join(p)})"
        )
        | st.tuples(st.sampled_from(["exp", "log", "sqrt", "max", "pow", "floor", "sign"]), inner).map(
            lambda p: f"{p[0]}({p[1]})"
        )
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def fuzz_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@contextlib.contextmanager
def allow_compile_error():
    try:
        yield
    except hamcomp.CompileError as error:
        assert error.message and error.fix


@settings(max_examples=120)
@given(
    st.tuples(draw_mutations(FULL_SPEC, TOKENS), st.just(ROWS))
    | st.tuples(st.just(FULL_SPEC), draw_mutations(ROWS, [*TOKENS, ";", "\t"]))
)
def test_damaged_specs_and_data(fuzz_directory, texts):
    for name, text in zip(("s.yaml", "d.csv"), texts, strict=True):
        (fuzz_directory / name).write_text(text)
    with allow_compile_error():
        problem = hamcomp.load(fuzz_directory / "s.yaml")
        assert problem.qubits > 12 or hamcomp.expand(problem).qubits == problem.qubits


@settings(max_examples=120)
@given(EXPRESSIONS | draw_mutations("exp(-w**2) + max(w, 1)", TOKENS))
def test_any_expression(text):
    with allow_compile_error():
        json.dumps(
            hamcomp.analyze({"variables": {"w": {"bits": 2, "range": [-1, 2]}}, "minimize": text}).to_json(),
            allow_nan=False,
        )


@settings(max_examples=120)
@given(st.sampled_from([("v1", [1, 2]), ("v2", [1, 2]), ("v2-classes", ["male", 1, 2])]), st.data())
def test_damaged_weights_files(fuzz_directory, case, data):
    stored = json.loads((ROOT / f"tests/stored/weights-{case[0]}.json").read_text())
    text = data.draw(draw_mutations(json.dumps(stored), TOKENS))
    (fuzz_directory / "w.json").write_text(text)
    with allow_compile_error():
        assert len(hamcomp.predict(fuzz_directory / "w.json", [case[1]]).outputs) == 1
