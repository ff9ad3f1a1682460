"""Tables as published: several classes, categories, missing cells and no header."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, log_loss

import hamcomp

SHIP = "sex,port,age,y\nmale,S,20,0\nFemale,C,30,1\nfemale ,Q,41,1\nmale,S,50,0\n"
GAPS = "sex,age,y\nmale,20,no\nfemale,NA,yes\n,41,yes\nmale,50,?\nmale,,no\nfemale,3,yes\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_csv(text, units=1, loss="mse", **data):
    Path("d.csv").write_text(text)
    layers = [{"units": units, "weights": "spin"}]
    return hamcomp.load({"data": {"train": "d.csv", "label": "y", **data}, "layers": layers, "loss": loss})


def predict_csv(problem, text):
    """Save the weights that are all +1, so that each output is the sum of the inputs, and apply them to `text`."""
    hamcomp.decode(problem, {"1" * problem.qubits: 1}).save("w.json")
    Path("new.csv").write_text(text)
    return hamcomp.predict("w.json", "new.csv")


def test_categories_are_encoded_stored_and_costed():
    problem = load_csv(SHIP)
    assert problem.data.columns.input_names == ["sex=male", "port=C", "port=Q", "port=S", "age"]
    assert problem.data.train.inputs.counts.tolist()[:2] == [[1, 0, 0, 1, 20], [0, 1, 0, 0, 30]]
    assert "'port' is a category (C, Q, S), which takes 3 inputs and 3 qubits" in problem.data.notes
    assert predict_csv(problem, "age,port,sex\n7,q,MALE\n").outputs.tolist() == [9]
    assert hamcomp.predict("w.json", pd.DataFrame({"sex": ["female"], "age": [1], "port": ["S"]})).outputs == [2]
    assert hamcomp.predict("w.json", [["female", "S", 1]]).outputs == [2]


def test_spellings_of_one_value_are_one_category():
    problem = load_csv("town,y\nNîmes,0\nNI\u0302MES.,1\n\uff2eîmes,0\nOslo,1\n")
    assert problem.data.columns.categories == {"town": ("Nîmes", "Oslo")}


def test_an_unseen_category_is_an_error_that_lists_the_known_ones():
    with pytest.raises(hamcomp.CompileError, match=r"(?s)row 2, column 'port' holds 'X'.*new.csv:3:6.*'C', 'Q', 'S'"):
        predict_csv(load_csv(SHIP), "sex,port,age\nmale,S,1\nmale,X,1\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHIP.replace("30", "3O"), "holds '3O', which is not a finite number"),
        ("x,y\n5%,0\n7%,1\n5%,1\n", "holds '5%', which is not a finite number"),
        ("name,y\n" + "".join(f"n{k},{k % 2}\n" for k in range(6)), "6 different texts in 6 rows"),
        ("town,y\n" + "".join(f"t{k % 33},{k % 2}\n" for k in range(99)), "33 different texts in 99 rows"),
    ],
)
def test_other_text_is_not_a_category(text, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        load_csv(text)


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "NaN", "?", "#N/A", "null"])
@pytest.mark.parametrize("row", ["{},1,a", "u,{},a", "u,1,{}"])
def test_a_missing_cell_is_an_error_by_default_and_never_a_class(cell, row):
    with pytest.raises(hamcomp.CompileError, match=r"(?s)row 3.*'missing: drop' or 'missing: mean'"):
        load_csv(f"c,x,y\nu,1,a\nv,2,b\n{row.format(cell)}\n", units=2)


def test_missing_drop_removes_rows_in_training_testing_and_prediction():
    problem = load_csv(GAPS, positive="yes", missing="drop", test="d.csv", weight=[1, 2, 3, 4, 5, 6])
    assert problem.data.train.inputs.counts.tolist() == problem.data.test.inputs.counts.tolist() == [[1, 20], [0, 3]]
    assert problem.data.train.weights.to_fractions() == [1, 6]
    assert "4 training rows and 4 test rows" in problem.data.notes[0]
    report = predict_csv(problem, GAPS).to_json()
    assert (report["rows"], report["dropped_rows"], report["outputs"]) == ([1, 4, 6], [2, 3, 5], [21, 51, 3])
    with pytest.raises(hamcomp.CompileError, match="row 2, column 'age'"):
        hamcomp.load_weights("w.json").predict("new.csv")


def test_missing_mean_fills_inputs_from_the_labelled_training_rows():
    problem = load_csv(GAPS, positive="yes", missing="mean")
    assert problem.data.train.inputs[:, 1].to_fractions() == [20, Fraction(64, 3), 41, Fraction(64, 3), 3]
    assert predict_csv(problem, "sex;age\nmale;NA\n?;0,5\n").outputs == pytest.approx([1 + 64 / 3, 0.5])
    frame = pd.read_csv("d.csv", na_values="?")
    spec = {"layers": [{"units": 1, "weights": "spin"}], "loss": "mse"}
    for table in (frame, frame.convert_dtypes(), frame.astype({"sex": "category"})):
        loaded = hamcomp.load(spec | {"data": {"train": table, "label": "y", "positive": "yes", "missing": "mean"}})
        assert loaded.data.train.inputs.to_fractions() == problem.data.train.inputs.to_fractions()


def test_a_column_with_no_value_is_an_error():
    with pytest.raises(hamcomp.CompileError, match=r"no row is left .* column 'b'"):
        load_csv("a,b,y\n1,,0\n2,,1\n", missing="mean")


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "  "])
def test_columns_without_a_header_are_addressed_by_position(separator):
    text = "1,a,10,100\n2,b,20,200\n3,c,30,300\n\n".replace(",", separator)
    problem = load_csv(text, units=3, header=False, label=2, features=[-1, 1])
    assert problem.data.train.inputs.counts.tolist() == [[100, 1], [200, 2], [300, 3]]
    for new in ("4,?,40,400\n", "4,40,400\n", "400,4\n"):
        assert predict_csv(problem, new.replace(",", separator)).outputs.tolist() == [[404] * 3]
    assert hamcomp.predict("w.json", pd.DataFrame([[400, 4]])).outputs.tolist() == [[404] * 3]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"label": 3}, "set 'header: false'"),
        ({"label": 0, "header": False}, "from 1 to 3, or -1 for the last"),
        ({"label": "y", "header": False}, "'y' is not the position of a column"),
    ],
)
def test_header_errors_name_the_option(data, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        load_csv("5.1,3.5,setosa\n7,3.2,virginica\n", **data)


def test_several_classes_are_scored_as_scikit_learn_scores_them():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"a": generator.integers(-3, 4, 40), "b": generator.integers(-3, 4, 40) / 2})
    frame["y"] = generator.choice(["x", "=y", "z"], 40)
    frame[30:].to_csv("t.csv", index=False)
    result = hamcomp.decode(load_csv(frame[:30].to_csv(index=False), 3, "cross_entropy", test="t.csv"), {"011011": 1})
    logits = frame[["a", "b"]].to_numpy() @ np.reshape(list(result.weights.values()), (3, 2)).T
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    report, predicted = result.to_json(), np.array(["=y", "x", "z"])[logits.argmax(axis=1)]
    assert report["test_loss"] == pytest.approx(log_loss(frame["y"][30:], probabilities[30:]))
    assert report["confusion"] == {
        "classes": ["=y", "x", "z"],
        "train": confusion_matrix(frame["y"][:30], predicted[:30]).tolist(),
        "test": confusion_matrix(frame["y"][30:], predicted[30:]).tolist(),
    }
    assert "test class \\ predicted" in str(result)
    hamcomp.predict(result.model, "t.csv").save("p.csv")
    assert Path("p.csv").read_text().startswith("row,output y==y,output y=x,output y=z,predicted y\n")
    legend = result.plot().axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [" y = =y", " y = x", " y = z"]
