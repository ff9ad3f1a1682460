"""Files and arrays in which a cell could be assigned to the wrong column or read with the wrong mark."""

import numpy as np
import pytest

import hamcomp


@pytest.fixture
def load_text(tmp_path):
    def load(text, **data):
        (tmp_path / "d.csv").write_text(text.replace("/", "\n"))
        data = {"train": "d.csv", "label": "y", "rescale_labels": False} | data
        spec = {"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "mse"}
        return hamcomp.load(spec, folder=tmp_path)

    return load


def decode_ones(problem):
    return hamcomp.decode(problem, {"1" * problem.qubits: 1}).model


@pytest.mark.parametrize("rows", [[[1.125, "m"]], np.array([[1.125, "m"]], object)])
def test_a_stored_decimal_comma_does_not_apply_to_floats(load_text, rows):
    model = decode_ones(load_text("a;s;y/1,5;m;1/2,5;f;3/3,5;m;4"))
    assert model.predict(rows).tolist() == [2.125]


def test_floats_beside_a_missing_value_keep_their_value(load_text):
    model = decode_ones(load_text("a;y/1,5;1/2,5;3/3,5;4", missing="mean", decimal="comma"))
    assert model.predict(np.array([[1.125], [np.nan]])).tolist() == [1.125, 2.5]


def test_an_empty_last_cell_does_not_shift_the_columns(load_text, tmp_path):
    model = decode_ones(load_text("1,1,5/2,2,1/-1,-2,0", header=False, label=1, missing="mean"))
    (tmp_path / "new.csv").write_text("7,3,\n")
    assert model.predict(tmp_path / "new.csv").tolist() == [3 + 2]


@pytest.mark.parametrize(("first", "row_count"), [("m,,", 4), ("Survey,,", 3)])
def test_a_first_row_of_one_cell_is_a_title_only_if_it_is_no_value(load_text, first, row_count):
    problem = load_text(f"{first}/f,2,1/m,3,2/m,4,3", header=False, label=3, missing="drop")
    assert len(problem.data.train) == 3
    assert any("dropped" in note for note in problem.data.notes) == (row_count == 4)


def test_spaces_and_tabs_both_separate_a_headerless_file(load_text):
    problem = load_text("1  2 \t1/-1  -2\t-1", header=False, label=-1)
    assert problem.data.train.inputs.to_floats().tolist() == [[1, 2], [-1, -2]]


@pytest.mark.parametrize("name", ["SEQN", "patient", "Record", "rownames", "instant"])
def test_a_counter_named_for_the_row_is_refused(load_text, name):
    with pytest.raises(hamcomp.CompileError, match="seems to number the rows"):
        load_text(f"a,{name},y" + "".join(f"/{k % 3},{1001 + k},{k % 2}" for k in range(6)))


@pytest.mark.parametrize("name", ["amount_paid", "humid", "citric acid"])
def test_a_word_that_ends_in_id_is_an_input(load_text, name):
    assert load_text(f"{name},y/120,0/35,1/80,0/410,1/77,1").qubits == 1


def test_filled_cells_are_reported(load_text):
    problem = load_text("g,y/NA,1/EU,-1/AS,-1/NA,1/EU,-1", missing="mean")
    assert "missing training cells were filled: 2 of 'g' with 'EU'" in problem.data.notes
