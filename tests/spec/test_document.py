"""Specs are read as YAML 1.2 and JSON define them."""

import json

import pytest

import hamcomp
from hamcomp.spec.document import read_document
from tests.support.paths import ROOT

SPEC = "data: {X: [[1], [2]], y: [1, -1]}\nlayers: [{units: 1, weights: {bits: 2, range: [-1, 1]}}]\nloss: mse\n"


def expand_text(path, text):
    path.write_text(text)
    return str(hamcomp.expand(path))


@pytest.mark.parametrize(
    "text",
    [
        *(f"{SPEC}penalty: {null}\nanneal: {null}\n" for null in ("Null", "NULL", "~", "", "!!null ''", "# none")),
        SPEC.replace("units: 1,", "units: 1, bias: , activation,"),
        *(f"%YAML {version}\n---\n{SPEC}" for version in ("1.0", "1.1", "1.2", "1.3", "1.10")),
        f"---\n...\n---\n{SPEC}---\n",
        SPEC.replace("bits: 2", "bits: 0x2").replace("units: 1", "units: 0o1"),
        SPEC.replace("bits: 2", "bits: !!int 2, endpoint: TRUE").replace("mse", ">-\n  mse"),
    ],
)
def test_yaml_spellings_give_the_same_hamiltonian(tmp_path, text):
    assert expand_text(tmp_path / "s.yaml", text) == expand_text(tmp_path / "s.yaml", SPEC)


@pytest.mark.parametrize("options", [{}, {"ensure_ascii": False}, {"indent": "\t"}, {"separators": (",", ":")}])
def test_json_strings_are_read_as_json_reads_them(tmp_path, options):
    content = {"😀": ["𝑥 😀", "a\u2028b\x85c\x7f", "a\xa0b\tc", "null", "Null", "", "a/b \\ \"'", "# ~ *x"]}
    (tmp_path / "s.json").write_text(json.dumps(content, **options))
    assert read_document(tmp_path / "s.json").to_python() == content


def test_a_column_name_may_be_a_surrogate_pair(tmp_path):
    (tmp_path / "d.csv").write_text("x,😀\n1,1\n-1,-1\n")
    spec = {"data": {"train": "d.csv", "label": "😀"}, "layers": [{"units": 1, "weights": "spin"}], "loss": "mse"}
    (tmp_path / "s.json").write_text(json.dumps(spec))
    assert hamcomp.decode(tmp_path / "s.json", {"1": 1}).train_accuracy == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"%YAML 2.0\n---\n{SPEC}", "not valid YAML"),
        (SPEC.replace("mse", r'"\UFFFFFFFF"'), "not valid YAML"),
        (SPEC.replace("mse", r'"\U00110000"'), "not valid YAML"),
        (SPEC.replace("mse", r'"\ud83d"'), "not a valid expression"),
        (SPEC.replace("mse", "Null"), "has no 'loss'"),
        (SPEC.replace("bits: 2", "bits: .inf"), "must be an integer"),
        ("Null\n", "is empty"),
    ],
)
def test_invalid_documents_name_the_cause(tmp_path, text, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        expand_text(tmp_path / "s.yaml", text)


def test_a_spec_stored_by_the_first_release_keeps_its_hamiltonian():
    expected = json.loads((ROOT / "tests/stored/spec-analysis.json").read_text())
    report = hamcomp.analyze(ROOT / "tests/stored/spec.yaml").to_json()
    assert {key: report[key] for key in expected} == expected
