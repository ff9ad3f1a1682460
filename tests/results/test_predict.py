"""Weights files, and predictions on new rows."""

import json
from pathlib import Path

import numpy as np
import pytest

import hamcomp
from tests.support.paths import ROOT

STORED = ROOT / "tests/stored"
COMMA_TABS = "a\tb\ty\n1.250\t0,5\t1\n950\t1,5\t-1\n2.100\t2\t1\n"
POINT_COMMAS = "a,b,y\n1.250,0.5,1\n2.100,2,-1\n"


def train_sum(text, **data):
    """Save a model whose output is a + b, and return its path."""
    Path("d.csv").write_text(text)
    data = {"train": "d.csv", "label": "y", "rescale_labels": False, **data}
    spec = {"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "mse"}
    hamcomp.decode(spec, {"11": 1}).save("w.json")
    return "w.json"


@pytest.mark.parametrize(
    ("train", "new", "expected"),
    [
        (COMMA_TABS, "a\tb\n2.100\t2\n", 2102),
        (COMMA_TABS, "a;b\n2.100;2\n", 2102),
        (COMMA_TABS, "a\tb\n2,100\t2\n", 4.1),
        (COMMA_TABS, "b|a\n0|2.100\n", 2100),
        (COMMA_TABS, "a,b\n2.100,0.5\n", 2.6),
        (COMMA_TABS, "a\tb\n2.5\t2\n", 4.5),
        (COMMA_TABS, "a,b\n2.100,2\n", "decimal mark is ',' in the training data and '.' here"),
        (COMMA_TABS, "a\tb\n2.100\t0.5\n", "decimal mark is ',' in the training data and '.' here"),
        (POINT_COMMAS, "a;b\n2,100;0,5\n", 2.6),
        (POINT_COMMAS, "a\tb\n2.100\t2\n", 4.1),
        (POINT_COMMAS, "a;b\n2,100;2\n", "may be a decimal or a whole number"),
    ],
)
def test_new_rows_are_read_like_the_training_rows_or_refused(cli, train, new, expected):
    weights = train_sum(train)
    Path("new.csv").write_text(new)
    outcome = cli("predict", weights, "new.csv", "--json")
    if isinstance(expected, str):
        assert outcome.status == 2 and expected in outcome.err and "--decimal" in outcome.err
        assert cli("predict", weights, "new.csv", "--decimal", "point").status == 0
    else:
        assert outcome.json["outputs"] == pytest.approx([expected])


def test_the_decimal_mark_of_the_spec_and_of_the_training_file_carry_over(cli):
    Path("new.csv").write_text("a\tb\ty\n2.100\t2\t1\n")
    assert hamcomp.predict(train_sum("a\tb\ty\n1.250\t1\t1\n", decimal="comma"), "new.csv").outputs == [2102]
    train_sum(COMMA_TABS)
    data = {"train": "d.csv", "test": "new.csv", "label": "y"}
    problem = hamcomp.load({"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "mse"})
    assert problem.data.test.inputs.to_fractions() == [2100, 2]


def test_each_prediction_has_its_source_row(cli):
    weights = train_sum(POINT_COMMAS)
    Path("new.csv").write_text('Title\na,b,note\n1,2,"two\nlines"\n,,\n3,4,\n\n-5,-6,\n')
    assert cli("predict", weights, "new.csv", "-o", "p.csv", "--json").json["rows"] == [1, 3, 5]
    assert Path("p.csv").read_text() == "row,output y,predicted y\n1,3.0,1\n3,7.0,1\n5,-11.0,-1\n"
    assert hamcomp.predict(weights, np.ones((2, 2))).rows.tolist() == [1, 2]


def test_version_1_opens_with_the_same_predictions(tmp_path):
    rows = [[4, 0.5], [0, -1]]
    expected = {"rows": [1, 2], "outputs": [-2 / 3, -1], "labels": ["yes", "no"]}
    assert hamcomp.predict(STORED / "weights-v1.json", rows).to_json() == expected
    hamcomp.load_weights(STORED / "weights-v1.json").save(tmp_path / "w.json")
    assert hamcomp.predict(tmp_path / "w.json", rows).to_json() == expected


def test_version_2_opens(tmp_path):
    (tmp_path / "new.csv").write_text("a\tb\n2.100\t0,5\n")
    # Y = (2100 − 2000)/100 + 0.5, and the label is 10·Y + 150.
    assert hamcomp.predict(STORED / "weights-v2.json", tmp_path / "new.csv").outputs.tolist() == [165]


def test_version_2_opens_with_categories_a_convolution_and_several_classes(tmp_path):
    (tmp_path / "new.csv").write_text("male,1,2\n?,?,0\n")
    # The inputs (1, 1, 2) and (0, 2.5, 0) give the differences (0, 1) and (2.5, −2.5).
    report = hamcomp.predict(STORED / "weights-v2-classes.json", tmp_path / "new.csv").to_json()
    assert (report["outputs"], report["labels"]) == ([[0, 1, 0.5], [2.5, -2.5, 0.5]], [5, 3])


def test_a_later_version_asks_for_an_upgrade(cli):
    Path("later.json").write_text(json.dumps({"format": "hamcomp-weights", "version": 99}))
    assert "upgrade hamcomp" in cli("predict", "later.json", "examples/circle.csv").err
