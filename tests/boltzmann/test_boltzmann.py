import json
import sys
from pathlib import Path

import dimod
import numpy as np
import pandas as pd
import pytest
from dwave.samplers import SimulatedAnnealingSampler

import hamcomp
from benchmarks.boltzmann import compute_divergence_ratio, compute_max_error, draw_random_model
from hamcomp import boltzmann
from tests.support.paths import ROOT

STORED = ROOT / "tests" / "stored" / "boltzmann-v1.json"


def compute_stored_energy(a, b, c):
    a, b, c = 2 * a - 1, 2 * b - 1, 2 * c - 1
    return -0.25 * a + 0.5 * b + 0.125 * c - 2 * a * b + 1.5 * a * c


def read_csv(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


class ThermalSampler:
    """Exact samples at a known temperature, returned as hardware does: merged, and in an order of its own."""

    def __init__(self, temperature):
        self.temperature = temperature
        self.parameters = {"num_reads": [], "auto_scale": []}
        self.generator = np.random.default_rng(0)

    def sample(self, bqm, num_reads, auto_scale=True):
        assert not auto_scale
        size = len(bqm.variables)
        states = 2 * (np.arange(2**size)[:, None] >> np.arange(size) & 1) - 1, list(bqm.variables)[::-1]
        energies = bqm.energies(states)
        weights = np.exp((energies.min() - energies) / self.temperature)
        counts = self.generator.multinomial(num_reads, weights / weights.sum())
        return dimod.SampleSet.from_samples(states, "SPIN", energies, num_occurrences=counts, sort_labels=False)


@pytest.mark.parametrize("seed", range(2))
def test_gibbs_samples_recover_the_fields_and_couplings(seed):
    *true, rows = draw_random_model(seed)
    machine = boltzmann.train(rows)
    assert compute_max_error(machine, *true) < 0.1
    assert machine.training.temperature == pytest.approx(1, rel=0.1)
    assert machine.training.notes == ()


def test_the_model_gives_well_separated_clusters_their_probabilities():
    generator = np.random.default_rng(0)
    rows = np.repeat(generator.integers(0, 2, (3, 14)), [600, 300, 100], axis=0)
    machine = boltzmann.train(rows)
    states = 2 * (np.arange(2**14)[:, None] >> np.arange(14) & 1) - 1
    weights = np.exp(-states @ machine.fields - (states @ np.triu(machine.couplings) * states).sum(axis=1))
    assert weights @ states / weights.sum() == pytest.approx(2 * rows.mean(axis=0) - 1, abs=0.06)


@pytest.mark.parametrize("sampler", ["sqa", "circuit"])
def test_the_other_samplers_beat_independent_units(sampler):
    *true, rows = draw_random_model(0)
    assert compute_divergence_ratio(boltzmann.train(rows, sampler=sampler, steps=40), *true) < 0.25


@pytest.mark.parametrize("temperature", [0.02, 3, 100])
def test_a_known_temperature_is_inferred_and_divided_out(temperature):
    *true, rows = draw_random_model(3)
    machine = boltzmann.train(rows, sampler=ThermalSampler(temperature))
    assert machine.training.temperature == pytest.approx(temperature, rel=0.1)
    assert compute_max_error(machine, *true) < 0.1


def test_a_sampler_that_ignores_the_scale_is_refused():
    with pytest.raises(hamcomp.CompileError, match="no temperature"):
        boltzmann.train(draw_random_model(0)[2], sampler=SimulatedAnnealingSampler(), options={"num_sweeps": 20})


def test_unfinished_training_adds_a_note():
    assert "do not match the data" in boltzmann.train(draw_random_model(0)[2], steps=1).training.notes[0]


def test_constant_and_copied_columns_are_learnt():
    rows = [[1, 0, bit, bit, 1 - bit] for bit in [0, 1] * 50]
    restored = boltzmann.restore(boltzmann.train(rows, steps=40), [[None, None, bit, None, None] for bit in (0, 1)])
    assert restored.bits.tolist() == rows[:2]


def test_digits_are_restored(cli):
    assert cli("example", "digits").status == 0
    assert cli("boltzmann", "train", "digits.csv", "-o", "model.json", "--json").json["units"] == 42
    arguments = ["model.json", "digits-damaged.csv", "-o", "out.csv", "--plot", "out.png", "--shape", "7x6"]
    report = cli("boltzmann", "restore", *arguments, "--json").json
    truth, damaged, restored = map(read_csv, ["digits-test.csv", "digits-damaged.csv", "out.csv"])
    hidden = np.isnan(damaged)
    assert report["filled"] == hidden.sum() == pytest.approx(0.3 * hidden.size, abs=1)
    assert (restored == truth)[~hidden].all()
    assert (restored == truth)[hidden].mean() >= 0.83
    assert Path("out.png").stat().st_size > 1000


@pytest.mark.parametrize("sampler", ["gibbs", ThermalSampler(5)])
def test_restoring_gives_the_conditional_probabilities(sampler):
    restored = boltzmann.restore(STORED, [[np.nan, np.nan, 1], [0, 1, 1]], sampler=sampler, reads=4000)
    weights = np.exp([[-compute_stored_energy(a, b, 1) for b in (0, 1)] for a in (0, 1)])
    expected = [weights[1].sum() / weights.sum(), weights[:, 1].sum() / weights.sum(), 1]
    assert restored.probabilities == pytest.approx(np.array([expected, [0, 1, 1]]), abs=0.02)


@pytest.mark.parametrize("sampler", ["gibbs", "sqa", "circuit"])
def test_restoring_matches_columns_by_name_and_copies_the_rest(cli, sampler):
    Path("in.csv").write_text("C;note;a;b\n;-1.50;TRUE;?\n;=1+1;0;\n1.0;x;1.00E+00;0\n")
    assert cli("boltzmann", "restore", STORED, "in.csv", "-o", "out.csv", "--sampler", sampler).status == 0
    assert Path("out.csv").read_text() == "C,note,a,b\n0,-1.50,1,1\n1,'=1+1,0,0\n1,x,1,0\n"


def test_signed_numbers_in_other_columns_are_copied_as_written(tmp_path):
    cells = ["-1e-05", "-0.0000001", "-.5", "+3", "-1,5", "-1+2"]
    (tmp_path / "in.csv").write_text("a;b;c;v\n" + "".join(f"1;;0;{cell}\n" for cell in cells))
    boltzmann.restore(STORED, tmp_path / "in.csv").save(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["v"].tolist() == [*cells[:-1], "'-1+2"]


def test_a_row_of_empty_cells_keeps_its_index(cli):
    Path("in.csv").write_text("a,b,c\n,,\n1,1,1\n")
    report = cli("boltzmann", "restore", STORED, "in.csv", "-o", "out.csv", "--json").json
    assert (report["rows"], report["filled"]) == (2, 3)
    assert "no known cell" in report["notes"][0]


def test_a_saved_model_is_the_same_every_time_and_reads_back(tmp_path):
    frame = pd.DataFrame(draw_random_model(0)[2][:500], columns=list("abcdefgh"))
    frame.to_csv(tmp_path / "rows.csv")
    machine = boltzmann.train(frame, steps=5)
    machine.save(tmp_path / "one.json")
    boltzmann.train(tmp_path / "rows.csv", steps=5).save(tmp_path / "two.json")
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()
    loaded = boltzmann.load(tmp_path / "one.json")
    assert loaded.units == tuple("abcdefgh")
    assert np.array_equal(loaded.fields, machine.fields) and np.array_equal(loaded.couplings, machine.couplings)


def test_a_version_1_file_exports_its_energy(cli):
    states = [[index >> unit & 1 for unit in range(3)] for index in range(8)]
    energies = [compute_stored_energy(*state) for state in states]
    assert hamcomp.export(STORED, "pauli").model.to_matrix().diagonal().tolist() == energies
    assert hamcomp.export(STORED, "polynomial").model.energies((states, range(3))).tolist() == energies
    assert cli("export", STORED, "--to", "bqm", "--vartype", "spin", "-o", "bqm.json").status == 0
    model = dimod.BinaryQuadraticModel.from_serializable(json.loads(Path("bqm.json").read_text()))
    assert model == dimod.BinaryQuadraticModel({0: -0.25, 1: 0.5, 2: 0.125}, {(0, 1): -2, (0, 2): 1.5}, 0, "SPIN")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade hamcomp"),
        ({"format": "other"}, "not a hamcomp-boltzmann file"),
        ({"fields": [0, 1]}, "'fields' does not hold 3 numbers"),
        ({"fields": [0, 1, float("nan")]}, "'fields' does not hold 3 numbers"),
        ({"couplings": [[], [1], [1, "x"]]}, "row 3 of 'couplings'"),
        ({"couplings": [[], [1]]}, "a row for each unit"),
        ({"units": ["a", "a", "b"]}, "different names"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(hamcomp.CompileError, match=message):
        boltzmann.load(tmp_path / "model.json")


def make_wide_csv(columns):
    return ",".join(f"x{k}" for k in range(columns)) + "\n" + ",".join("1" * columns)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a,b\n0,1\n1,2\n", ["train"], "in.csv:3:3"),
        ("a,b\n0,1\n1,\n", ["train"], "row 2, column 'b' is empty"),
        ("a,a\n0,1\n", ["train"], "two columns are called"),
        ("a\n0\n1\n", ["train"], "at least two columns"),
        ("a,b\n0,1\n", ["train", "--steps", 0], "steps must be"),
        ("a,b\n0,1\n", ["train", "--reads", 1], "reads must be"),
        ("a,b\n0,1\n", ["train", "--seed", -1], "the seed must be"),
        pytest.param(make_wide_csv(21), ["train", "--sampler", "circuit"], "up to 20 units", id="circuit"),
        pytest.param(make_wide_csv(1025), ["train"], "the limit is 1,024 units", id="units"),
        ("a,b\n0,\n", ["restore", STORED], "no column 'c'"),
        ("a,b,c\n0,,0.5\n", ["restore", STORED], "not 0 or 1"),
        ("a,b,c\n0,,1\n", ["restore", STORED, "--plot", "p.png"], "go together"),
        ("a,b,c\n0,,1\n", ["restore", STORED, "--plot", "p.png", "--shape", "2x2"], "as in 3x1"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(cli, text, arguments, message):
    Path("in.csv").write_text(text)
    outcome = cli("boltzmann", *arguments, "in.csv", "-o", "out")
    assert (outcome.status, Path("out").exists()) == (2, False)
    assert message in outcome.err


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dimod", None)
    outcome = cli("boltzmann", "train", "examples/digits.csv", "-o", "model.json")
    assert outcome.status == 2
    assert "dimod, which is not installed" in outcome.err


@pytest.mark.parametrize(
    "text", ["0,1\n1,1\n0,0\n1,1\n", "TRUE;FALSE\nTRUE;TRUE\nFALSE;FALSE\n", "1.0,0.0\n1,1\n0,0\n"]
)
def test_a_first_row_of_bits_is_never_dropped_as_a_header(cli, text):
    Path("in.csv").write_text(text)
    arguments = "boltzmann", "train", "in.csv", "-o", "model.json", "--steps", 1, "--json"
    outcome = cli(*arguments)
    assert outcome.status == 2 and "--no-header" in outcome.err
    assert cli(*arguments, "--no-header").json["rows"] == text.count("\n")
    assert cli(*arguments, "--header").json["rows"] == text.count("\n") - 1
    assert cli("boltzmann", "restore", "model.json", "in.csv", "-o", "out.csv", "--no-header").status == 0
    assert len(Path("out.csv").read_text().splitlines()) == text.count("\n")
