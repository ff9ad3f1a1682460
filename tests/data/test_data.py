"""CSV dialects, arrays and data frames."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hamcomp
from hamcomp.data import scaling
from hamcomp.data.table import read_table
from hamcomp.passes.algebra.exact import Exact

CLEAN = "x1,x2,y\n0.5,-1.25,1\n1,0,-1\n0.125,2,1\n"
LAYERS = [{"units": 1, "weights": "spin"}]


def load_csv(directory, text, **data):
    (directory / "d.csv").write_bytes(text.encode())
    return hamcomp.load(
        {"data": {"train": "d.csv", "label": "y", **data}, "layers": LAYERS, "loss": "mse"}, folder=directory
    )


def list_values(samples):
    return samples.inputs.to_fractions(), samples.labels.to_fractions()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Results, May 2024\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN,
        "Run 4, site B, 2024\n" + CLEAN,
        "# y,x1,x2\n1,0.5,-1.25\n-1,1,0\n1,0.125,2\n",
        CLEAN.replace("x1,x2,y", '"x1" , "x2" , "y" '),
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"x1","x2","y"\n"0,5","-1,25","1"\n"1","0","-1"\n"0,125","2","1"\n',
        "x1,x2,y\n5E-1,−1.25,TRUE\ntrue,False,-1.0\n.125,+2,1\n",
        ",x1,x2,y\n7,0.5,-1.25,1\n3,1,0,-1\n4,0.125,2,1\n",
        "Unnamed: 0,x1,x2,y\n0,0.5,-1.25,1\n1,1,0,-1\n2,0.125,2,1\n",
    ],
)
def test_other_forms_read_like_the_clean_file(tmp_path, text):
    assert list_values(load_csv(tmp_path, text).data.train) == ([0.5, -1.25, 1, 0, 0.125, 2], [1, -1, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1,0,", "1,,"), r"row 2, column 'x2' is empty\n --> .*d.csv:3:3"),
        ("Title\n\n" + CLEAN.replace("0.125", "n/a"), r"row 3, column 'x1' holds 'n/a'.*\n --> .*d.csv:6:1"),
        (CLEAN.replace("0.5", "NaN"), "row 1, column 'x1' holds 'NaN'"),
        (CLEAN.replace("0.5", "-inf"), "row 1, column 'x1' holds '-inf'"),
        (CLEAN.replace("0.5", "1e999"), "out of range"),
        (CLEAN.replace("0.5", "1_0"), "holds '1_0'"),
        (CLEAN + "1,2\n", "row 4 has 2 cells"),
        (CLEAN.replace("0.5", "0,5"), "row 1 has 4 cells"),
        (CLEAN.replace("0.5,", ""), "row 1 has 2 cells"),
        (CLEAN.replace("x2", "x1"), "two columns are called 'x1'"),
        (CLEAN.partition("\n")[2], "has no header"),
        ("x1;y\n1,234;1\n2;0\n", "may be a decimal or a whole number"),
        ("x1;y\n1,5;1\n2.5;0\n", "other cells use ','"),
        ("index,x1,y\n0,1,1\n1,2,0\n", "seems to number the rows"),
        ("x1\ty\n1.000\t0,5\n2.500\t1,5\n", "may be a decimal or a whole number"),
        ('x1,y,note\n1,1,"a\n2,0,b\n3,1,c\n', r"not valid CSV.*\n --> .*d.csv:2:"),
        ("x1,class\n1,n\n2,y\n3,n\n", "has no column 'y'"),
        ("x1 y\n1 1\n", "separate the columns"),
        (CLEAN.replace("0.5", "0\0"), "not UTF-8 text"),
        ("x1,y\n1,a\n2,b\n3,c\n", r"write 'units: 3'"),
        ("x1,y\n1,signal\n2,background\n", "positive: signal"),
    ],
)
def test_invalid_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        load_csv(tmp_path, text)


def test_decimals_are_taken_as_written(tmp_path):
    long = "0.10000000000000000555"
    assert load_csv(tmp_path, f"x,y\n{long},1\n0.1,0\n").data.train.inputs.to_fractions() == [
        Fraction(long),
        Fraction("0.1"),
    ]
    assert load_csv(tmp_path, "x;y\n1,234;1\n", decimal="point").data.train.inputs.to_fractions() == [1234]
    assert load_csv(tmp_path, "x;y\n1,234;0,5\n").data.train.inputs.to_fractions() == [Fraction("1.234")]


def test_a_test_file_is_matched_by_column_name(tmp_path):
    (tmp_path / "t.csv").write_text("Y,note,X2,x1\n1,a,-1.25,0.5\n-1,b,0,1\n1,c,2,0.125\n")
    data = load_csv(tmp_path, CLEAN, test="t.csv").data
    assert list_values(data.test) == list_values(data.train)


@pytest.mark.parametrize(("positive", "negative"), [("true", "fake"), ("some", "none"), ("+", "-"), ("FALSE", "TRUE")])
def test_any_two_words_are_labels(tmp_path, positive, negative):
    data = load_csv(tmp_path, f"x,y\n1,{negative}\n2,{positive}\n", positive=positive).data
    assert data.train.labels.to_fractions() == [-1, 1]


def test_test_labels_must_be_the_training_classes(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,1\n-1,0\n")
    report = hamcomp.run(load_csv(tmp_path, "x,y\n1,1\n-1,-1\n", test="t.csv"), backend="fast").to_json()
    assert report["test_accuracy"] is None and "label both tables alike" in report["notes"][0]
    with pytest.raises(hamcomp.CompileError, match="write one of 'b', 'a'"):
        load_csv(tmp_path, "x,y\n1,a\n-1,b\n", test="t.csv", positive="a")


def test_test_rows_are_weighted_where_they_have_weights(tmp_path):
    problem = load_csv(tmp_path, "x,y,n\n1,1,3\n1,-1,1\n", test="d.csv", weight="n")
    result = hamcomp.decode(problem, {"1": 1})
    assert result.train_accuracy == result.test_accuracy == 0.75


def test_a_named_index_is_reported(tmp_path):
    frame = pd.DataFrame({"x": [3, 1, 4, 1, 5], "y": [1, 0, 1, 0, 1]}).rename_axis("event")
    assert "'event' may number the rows" in load_csv(tmp_path, frame.to_csv()).data.notes[0]


def test_test_arrays_are_matched_by_position():
    data = {"X": pd.DataFrame({"x2": [1], "x1": [2]}), "y": [1], "X_test": [[1, 2]], "y_test": [1]}
    loaded = hamcomp.load({"data": data, "layers": LAYERS, "loss": "mse"}).data
    assert list_values(loaded.test) == list_values(loaded.train)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": np.ma.array([[1.0], [2.0]], mask=[[0], [1]])}, "row 2, column 'x1'"),
        ({"X_test": [[1, 2]], "y_test": [1]}, "has 2 columns, and the training data 1"),
        ({"train": "d.csv"}, "give either"),
        ({"label": "x1"}, "remove 'label'"),
    ],
)
def test_inconsistent_arrays_are_errors(overrides, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        hamcomp.load({"data": {"X": [[1], [2]], "y": [1, 0]} | overrides, "layers": LAYERS, "loss": "mse"})


def test_predict_decides_a_tie_as_training_does():
    x = np.arange(1, 40)[:, None] / 10
    hidden = {"units": 2, "pattern": [[1], [-1]], "activation": "sigmoid"}  # The two add up to 1 on paper.
    layers = [hidden, {"units": 1, "weights": "binary", "bias": -1}]
    for loss in ("errors", "mse"):
        result = hamcomp.decode({"data": {"X": x, "y": np.ones(39)}, "layers": layers, "loss": loss}, {"11": 1})
        assert result.train_accuracy == 1 and (result.model.classify(x) == 1).all()


def test_one_column_may_have_decimal_commas(tmp_path):
    result = hamcomp.decode(load_csv(tmp_path, "x,y\n1,1\n"), {"1": 1})
    (tmp_path / "new.csv").write_text("x\n0,5\n-1,25\n3\n")
    assert result.predict(tmp_path / "new.csv").tolist() == [0.5, -1.25, 3]


def test_a_scale_of_many_digits_is_read_back(tmp_path):
    data = {"X": [[1.2345678901234567e-90], [0.5], [0.7]], "y": [1, 0, 1], "scale": "standard"}
    result = hamcomp.decode({"data": data, "layers": LAYERS, "loss": "mse"}, {"1": 1})
    result.save(tmp_path / "w.json")
    assert hamcomp.load_weights(tmp_path / "w.json") == result.model


def test_arrays_and_frames_read_like_files(tmp_path):
    frame = pd.DataFrame({"a": np.array([0.1, 0.7], np.float32), "b": [True, False], "y": [1, -1]}, index=[5, 9])
    for data in (
        {"train": frame, "label": "y"},
        {"X": frame[["a", "b"]], "y": frame["y"]},
        {"X": [[0.1, 1], [0.7, 0]], "y": [1, -1]},
    ):
        problem = hamcomp.load({"data": data, "layers": LAYERS, "loss": "mse"})
        assert list_values(problem.data.train) == ([Fraction("0.1"), 1, Fraction("0.7"), 0], [1, -1])
    assert "<pre>" in problem._repr_html_()


def test_scaling_is_fitted_on_the_training_rows(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n100,1\n3,1\n")
    text = "x,y\n2,1\n4,0\n9,1\n10,0\n"
    assert load_csv(tmp_path, text, scale="minmax").data.train.inputs.to_fractions() == [0, 0.25, 0.875, 1]
    data = load_csv(tmp_path, text, scale="minmax", levels=3, test="t.csv").data
    assert (data.train.inputs.to_fractions(), data.test.inputs.to_fractions()) == ([0, 0.5, 1, 1], [1, 0])
    standard = load_csv(tmp_path, text, scale="standard").data.train.inputs
    assert sum(standard.to_fractions()) == 0 and standard.to_floats().std() == pytest.approx(1)


def test_saved_weights_predict_as_the_run_did(cli):
    Path("d.csv").write_text("size,Mass (kg),kind,n\n1,30,=no,1\n2,10,yes,2\n4,20,Yes,1\n0,70,=no,1\n")
    Path("s.yaml").write_text(
        "data: {train: d.csv, label: kind, positive: yes, weight: n, scale: standard}\n"
        "layers: [{units: 1, weights: {bits: 3, range: [-1, 1]}, activation: sigmoid}]\nloss: mse"
    )
    assert cli("run", "s.yaml", "-o", "w.json", "--json").json["train_accuracy"] == 1
    result = hamcomp.run("s.yaml")
    assert hamcomp.load_weights("w.json") == result.model
    Path("new.csv").write_text("mass (kg);Size\n30;1\n10;2\n")
    predicted = cli("predict", "w.json", "new.csv", "-o", "p.csv", "--json").json
    x = np.array([[1, 30], [2, 10], [4, 20], [0, 70]])
    z = (x - x.mean(axis=0)) / x.std(axis=0) @ list(result.weights.values())
    assert predicted["outputs"] == pytest.approx(1 / (1 + np.exp(-z[:2])))
    assert predicted["labels"] == ["=no", "yes"]
    assert ",'=no\n" in Path("p.csv").read_text()


@pytest.mark.parametrize(
    "name",
    ["id", "customer_id", "PassengerId", "Customer ID", "customerid", "ID_number", "RowNumber", "Serial No.", "uuid"],
)
def test_an_identifier_is_not_an_input(tmp_path, name):
    rows = "".join(f"{k % 3},{1001 + k * 7 % 10},{k % 2}\n" for k in range(10))
    with pytest.raises(hamcomp.CompileError, match=f"'{name}' seems to number the rows"):
        load_csv(tmp_path, f"x,{name},y\n{rows}")
    assert load_csv(tmp_path, f"x,{name},y\n{rows}", features=["x", name]).qubits == 2


def test_measurements_named_like_identifiers_are_inputs(tmp_path):
    rows = "".join(f"{20 + k / 8},{k / 4},{k % 3},{k * k},{k % 2},{k % 2}\n" for k in range(10))
    assert load_csv(tmp_path, f"body mass index,citric acid,group_id,number of rooms,paid,y\n{rows}").qubits == 5


@pytest.mark.parametrize("first_row", ["0,1", "1,0", "TRUE,FALSE", "yes,yes", "1,?", "0.0,1.0"])
def test_a_row_of_values_is_never_taken_as_the_header(tmp_path, first_row):
    (tmp_path / "d.csv").write_text(f"{first_row}\n{first_row}\n0,0\n1,1\n")
    with pytest.raises(hamcomp.CompileError, match="has no header"):
        read_table(tmp_path / "d.csv")
    assert [len(read_table(tmp_path / "d.csv", header=header)) for header in (True, False)] == [3, 4]


def test_the_default_header_of_pandas_is_accepted_above_other_values(tmp_path):
    for rows in ([[0.5, 1], [2, 0]], [[0, 1, 1], [1, 0, 0]]):
        pd.DataFrame(rows).to_csv(tmp_path / "d.csv", index=False)
        assert len(read_table(tmp_path / "d.csv")) == 2


def test_standard_scaling_computes_a_bounded_number_of_roots_per_column(monkeypatch):
    calls, compute_root = [], scaling.compute_square_root
    monkeypatch.setattr(scaling, "compute_square_root", lambda value: calls.append(value) or compute_root(value))
    columns = np.random.default_rng(0).integers(0, 1000, (5, 300))
    scales = scaling.fit_scales(Exact.from_integers(np.hstack([columns, 45 * columns])), "standard", None)
    assert len(calls) <= 3 * len(scales)
    assert [scale.divisor * 45 for scale in scales[:300]] == [scale.divisor for scale in scales[300:]]
