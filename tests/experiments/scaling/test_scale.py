import csv
import json
import re
from dataclasses import replace
from math import comb, log

import numpy as np
import pytest

import hamcomp
from hamcomp.experiments import scaling
from hamcomp.experiments.scaling import trials
from hamcomp.experiments.scaling.axes import read_axes
from hamcomp.experiments.scaling.costs import DEFAULT_BUDGET
from hamcomp.experiments.scaling.paper import PaperEstimate
from hamcomp.experiments.scaling.variant import Variant
from hamcomp.passes.analysis.bounds.structure import compute_bounds
from hamcomp.passes.analysis.count import Count
from tests.support.devices import shorten_search
from tests.support.paths import ROOT, WORKLOADS

CIRCLE, PERCEPTRON, PIXELS = (ROOT / "examples" / f"{name}.yaml" for name in ("circle", "perceptron", "pixels"))


def scale(*arguments, **options):
    return hamcomp.scale(*arguments, workers=1, **options)


def load_edited(path, change):
    spec = hamcomp.load(path).spec.to_python()
    change(spec)
    return hamcomp.load(spec, folder=path.parent)


def test_exact_counts_match_the_closed_form(cli):
    rows = cli("scale", CIRCLE, "--vary", "hidden=1:3", "--vary", "inputs=2,3,5", "--json").json["rows"]
    assert [tuple(row["sizes"].values()) for row in rows] == [(h, i) for h in (1, 2, 3) for i in (2, 3, 5)]
    for row in rows:
        hidden, inputs = row["value"], row["sizes"]["inputs"]
        m = 1 + comb(inputs, 2)
        assert row["z_terms"] == hidden * m + comb(hidden, 2) * m**2 + hidden * (comb(inputs, 2) + comb(inputs, 4))
        assert row["qubits"] == hidden * (inputs + 1)
        assert row["data"] == ("own" if inputs == 2 else "drawn")
        assert set(row["kinds"].values()) - {None} == {"exact"}


def set_bits(spec):
    for layer in spec["layers"]:
        layer["weights"] = {"bits": 2, "range": [-1, 1]}


@pytest.mark.parametrize(
    ("path", "vary", "change"),
    [
        (PIXELS, "hidden=1", lambda spec: spec["layers"][0].update(units=1)),
        (PIXELS, "steps=7", lambda spec: spec["anneal"].update(steps=7)),
        (CIRCLE, "depth=2", lambda spec: spec["layers"].insert(0, spec["layers"][0])),
        (CIRCLE, "bits=2", set_bits),
        (CIRCLE, "degree=3", lambda spec: spec["layers"][0].update(activation="z**3")),
        (PIXELS, "degree=2", lambda spec: spec["layers"][0].update(degree=2)),
    ],
)
def test_a_row_is_what_the_edited_spec_analyzes_and_compiles_to(path, vary, change):
    (row,), problem = scale(path, vary).rows, load_edited(path, change)
    report, built = hamcomp.analyze(problem).to_json(), hamcomp.compile(problem).to_json()
    for key in ("qubits", "t_terms", "z_terms", "degree", "constant", "ladder_cx", "bounds"):
        assert row[key] == report[key]
    assert (row["route"], row["ancillas"]) == (built["route"], built["ancillas"])
    assert {key: row["routes"][row["route"]][key] for key in built["cost_layer"]} == built["cost_layer"]
    assert (row["cx"], row["circuit_cx"]) == (built["cost_layer"]["cx"], built["circuit"]["cx"])


@pytest.mark.parametrize("optimize", ["cx", "depth", "t"])
def test_each_cap_on_the_ancillas_gives_the_layer_that_compile_builds(optimize):
    options = {"optimize": optimize, "error_budget": 1e-6}
    report = scale(PERCEPTRON, "ancillas=0,3,32", **options)
    for row in report.rows:
        expected = hamcomp.compile(PERCEPTRON, ancillas=row["value"], **options).to_json()
        assert (row["route"], row["logical_qubits"]) == (expected["route"], 11 + expected["ancillas"])
        assert {key: row["routes"][row["route"]][key] for key in expected["cost_layer"]} == expected["cost_layer"]
        assert row["t_total"] == expected["cost_layer"]["t_total"]
    assert report.rows[0]["ancillas"] == 0
    assert len(report.plot().axes) == 2 + (optimize == "t")


def build_convolution_spec(kernel=2, channels=1, side=3, loss="mse"):
    generator = np.random.default_rng(0)
    data = {"X": generator.integers(0, 2, (9, side**2)), "y": np.arange(9) % 3, "shape": [side, side]}
    convolution = {"conv": {"kernel": kernel}, "units": channels, "weights": "spin"}
    return {"data": data, "layers": [convolution, {"units": 3, "weights": "spin"}], "loss": loss}


def test_a_three_class_convolution_varies_in_kernel_channels_and_image():
    for row in scale(build_convolution_spec(), {"kernel": [1, 3], "channels": [1, 2]}).rows:
        expected = hamcomp.analyze(build_convolution_spec(**row["sizes"])).to_json()
        assert (row["qubits"], row["z_terms"]) == (expected["qubits"], expected["z_terms"])
    square, invalid = scale(build_convolution_spec(), "inputs=4,5").rows
    assert square["qubits"] == hamcomp.load(build_convolution_spec(side=2)).qubits
    assert "square number" in invalid["error"]
    assert "exceeds its input" in scale(build_convolution_spec(), "kernel=4").rows[0]["error"]


def test_routed_counts_are_those_of_compile(monkeypatch):
    shorten_search(monkeypatch)
    (row,) = scale(CIRCLE, "hidden=2", coupling="line").rows
    expected = hamcomp.compile(CIRCLE, coupling="line").to_json()
    assert (row["routed_route"], row["routed_cx"]) == (expected["route"], expected["cost_layer"]["cx"])
    assert row["cx"] < row["routed_cx"] < row["routes"]["ladders"]["routed"]["cx"]


def test_the_bits_of_a_function_vary():
    quartic = {"variables": {"w": {"bits": 7, "range": [0, 1]}, "s": "spin"}, "minimize": "w**4 + s"}
    assert [row["z_terms"] for row in scale(quartic, {"bits": [2, 5]}).rows] == [3 + 2, 30 + 5]


def test_drawn_data_are_seeded_and_of_the_same_kind():
    def draw_samples(path, seed=0, **sizes):
        return Variant(hamcomp.load(path), sizes, seed).build_problem().network.samples

    spins, bits, plane = (
        draw_samples(PERCEPTRON, inputs=40, samples=50),
        draw_samples(PIXELS, inputs=9),
        draw_samples(CIRCLE, inputs=3),
    )
    assert (spins.inputs.shape, set(spins.inputs.to_fractions()), set(spins.labels.to_fractions())) == (
        (50, 40),
        *[{-1, 1}] * 2,
    )
    assert set(bits.inputs.to_fractions()) == set(bits.labels.to_fractions()) == {0, 1}
    assert all(abs(x) <= 1 and (1000 * x).denominator == 1 for x in plane.inputs.to_fractions())
    assert np.abs(np.corrcoef(plane.inputs.to_floats().T) - np.eye(3)).max() < 0.1
    assert draw_samples(PERCEPTRON, inputs=20, samples=9).inputs.to_fractions() == spins.inputs[:9, :20].to_fractions()
    assert draw_samples(PERCEPTRON, 1, inputs=40, samples=50).inputs.to_fractions() != spins.inputs.to_fractions()
    assert draw_samples(CIRCLE, samples=5).inputs.to_fractions() == draw_samples(CIRCLE).inputs[:5].to_fractions()


def test_bounds_replace_counts_and_an_oversized_point_does_not_stop_the_sweep():
    report = scale(PERCEPTRON, "inputs=3,5,7,11,41,200001", alpha=0.8)
    *small, bounded, refused = json.loads(json.dumps(report.to_json()))["rows"]
    assert [row["samples"] for row in (*small, bounded)] == [2, 4, 6, 9, 33]
    assert (bounded["z_terms"], bounded["bounds"]["z_terms"]) == (None, 2**41 - 1)
    assert (bounded["kinds"]["z_terms"], bounded["kinds"]["cx"]) == ("upper bound", "exact")
    assert (refused["cx"], "limit" in refused["error"], set(refused)) == (None, True, set(bounded))
    start = report.series[0].crossover.value
    for row in small:
        assert (row["routes"]["arithmetic"]["cx"] < row["routes"]["expansion"]["cx"]) == (row["value"] >= start)
    for text in (f"wins from inputs = {start}", "≤2.20e+12", "2**inputs - 1", "drawn (seed 0)", "No counts at"):
        assert text in str(report)


def test_ancillas_do_not_win_merely_because_the_expansion_exceeds_the_budget(monkeypatch):
    monkeypatch.setattr(scaling, "DEFAULT_BUDGET", replace(DEFAULT_BUDGET, expanded_terms=0))
    (row,) = scale(CIRCLE, "hidden=8").rows
    assert row["routes"]["quadratic-form"]["cx"] < row["routes"]["ladders"]["cx"]
    assert (row["route"], row["kinds"]["cx"]) == ("expansion", "upper bound")


def test_counts_too_long_for_json_become_text():
    values = [
        Count(2**1001),
        Count(2**15001),
        PaperEstimate(2, 4004),
        PaperEstimate(2, 60004),
        PaperEstimate(3, 64**64),
    ]
    decoded = json.loads(json.dumps([value.to_json() for value in values]))
    assert decoded == [2**1001, "5.64e+4515", 2**4004, "2^60004", "3^~3.95e+115"]


def test_estimates_of_a_layer_that_is_not_built_are_close(monkeypatch):
    path = WORKLOADS / "perceptron-63.yaml"
    monkeypatch.setattr(scaling.costs, "_SAMPLED_CX", 4000)
    (built,) = scale(path, "steps=1").points
    monkeypatch.setattr(scaling, "DEFAULT_BUDGET", replace(DEFAULT_BUDGET, arithmetic_cx=0))
    (estimated,) = scale(path, "steps=1").points
    for name in ("rotations", "depth"):
        assert estimated.get_count(name).kind == "estimate"
        assert estimated.get_count(name).value == pytest.approx(built.get_count(name).value, rel=0.2)


def test_the_growth_model_is_identified_and_the_papers_failures_are_shown():
    wide = scale(CIRCLE, "hidden=2,6,8,10,12")
    fits = wide.series[0].fits
    assert (fits["z_terms"].model, fits["degree"].model) == ("power", "constant")
    assert fits["z_terms"].rate == pytest.approx(2, abs=0.1)
    assert wide.rows[0]["paper"] == {
        "terms_times_degree": 378,
        "polynomial": 16,
        "step": 4,
        "all_terms": 64,
        "matrix": 2**24,
    }
    assert [row["paper_fails"] for row in wide.rows] == [["polynomial"], [], [], [], []]
    deep = scale(CIRCLE, "depth=1:3").series[0].fits["t_terms"]
    assert (deep.model, deep.rate) == ("exponential", pytest.approx(16, rel=0.02))


def test_simulation_reports_what_run_does():
    own = scale(CIRCLE, "steps=10,20", simulate=True).rows[0]
    expected = hamcomp.run(hamcomp.compile(CIRCLE), backend="fast").p_optimum
    assert own["p_optimum_by_seed"] == [pytest.approx(expected)]
    assert own["time_to_solution"] == pytest.approx(10 * log(0.01) / log(1 - expected), rel=1e-5)
    assert own["cx_to_solution"] == own["time_to_solution"] * own["cx"]
    report = scale(PERCEPTRON, "inputs=7,41", simulate=True, seeds=3)
    small, large = report.rows
    assert len(set(small["p_optimum_by_seed"])) == 3
    assert small["p_optimum"] == sorted(small["p_optimum_by_seed"])[1]
    assert (large["p_optimum"], large["time_to_solution"]) == (None, None)
    assert len(report.plot().axes) == 6


def test_each_format_is_chosen_by_the_file_suffix(cli, tmp_path, monkeypatch):
    shorten_search(monkeypatch)
    spec = (tmp_path / "examples" / "pixels.yaml").rename(tmp_path / "examples" / "<b>$x^$.yaml")
    outputs = [f"--output=out.{suffix}" for suffix in ("json", "csv", "png", "pdf", "html", "txt")]
    outcome = cli("scale", spec, "--vary", "hidden=1,7", "--coupling", "line", *outputs)
    assert (outcome.status, outcome.out) == (0, (tmp_path / "out.txt").read_text())
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    small, large = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (int(small["z_terms"]), small["z_terms_kind"]) == (rows[0]["z_terms"], "exact")
    assert (int(large["z_terms"]), large["z_terms_kind"]) == (rows[1]["bounds"]["z_terms"], "upper bound")
    assert int(large["arithmetic_routed_cx"]) > int(large["arithmetic_cx"])
    assert ((tmp_path / "out.png").read_bytes()[1:4], (tmp_path / "out.pdf").read_bytes()[1:4]) == (b"PNG", b"PDF")
    page = (tmp_path / "out.html").read_text()
    assert "<b>" not in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]


def test_ranges():
    def parse_values(text):
        return list(read_axes(text)[0].values)

    assert parse_values("ancillas=0:5:x2") == [0, 1, 2, 4]
    assert parse_values("ancillas=0:1000")[:2] == [0, 2]
    assert parse_values("hidden=2:64") == list(range(2, 65))
    assert parse_values("Hidden = 9, 2:6:2, 4:32:x2") == [2, 4, 6, 8, 9, 16, 32]
    subsampled = parse_values("inputs=5:1001")
    assert (subsampled[0], subsampled[-1], {value % 2 for value in subsampled}) == (5, 1001, {1})
    assert len(subsampled) < 30 < len(parse_values("inputs=5:1001:1")) == 997


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("circle", "--vary hiden=2:3", "write 'hidden'"),
        ("circle", "--vary hidden", "cannot read"),
        ("circle", "--vary hidden=3:2", "descending"),
        ("circle", "--vary hidden=0:2", "cannot be 0"),
        ("circle", "--vary hidden=1:9:x1", "does not advance"),
        ("circle", "--vary samples=1:9999999:1", "limit"),
        ("circle", "--vary bits=1 --vary bits=2", "twice"),
        ("circle", "--vary ancillas=0:2 --ancillas 1", "both limited and varied"),
        ("circle", "--vary samples=2 --alpha 1", "alpha"),
        ("circle", "--vary inputs=2 --alpha nan", "alpha"),
        ("circle", "--vary bits=1 -o out.xlsx", "format"),
        ("circle", "--vary bits=1 -o examples/circle.csv", "overwrite"),
        ("perceptron", "--vary hidden=2:3", "no hidden layer"),
        ("circle", "--vary kernel=2:3", "no convolution"),
    ],
)
def test_bad_requests_are_clear_errors(cli, spec, options, message):
    outcome = cli("scale", f"examples/{spec}.yaml", *options.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_a_pattern_keeps_its_shape():
    patterned = load_edited(CIRCLE, lambda spec: spec["layers"][0].update(pattern=[["a", "b"], ["b", "a"]]))
    with pytest.raises(hamcomp.CompileError, match="fixes this layer's shape"):
        scale(patterned, "inputs=3")
    assert scale(patterned, "bits=2").rows[0]["qubits"] == 8


def test_an_interrupted_sweep_resumes_only_with_the_same_data(monkeypatch):
    counted, stops = [], {3}

    def record_bounds(network):
        if len(network.layers[0]) in stops:
            stops.clear()
            raise KeyboardInterrupt
        counted.append(len(network.layers[0]))
        return compute_bounds(network)

    monkeypatch.setattr(scaling.point, "compute_bounds", record_bounds)
    with pytest.raises(KeyboardInterrupt):
        scale(CIRCLE, "hidden=1:3")
    scale(load_edited(CIRCLE, lambda spec: spec["data"].update(levels=5)), "hidden=1:2")
    resumed = scale(CIRCLE, "hidden=1:3")
    assert counted == [1, 2, 1, 2, 3]
    assert resumed.rows == scale(CIRCLE, "hidden=1:3").rows


def test_an_interrupted_simulation_keeps_the_counts(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trials, "create_simulator", interrupt)
        scale(CIRCLE, "hidden=1", simulate=True, checkpoint=tmp_path)
    monkeypatch.setattr(scaling.point, "compute_bounds", None)
    assert scale(CIRCLE, "hidden=1", simulate=True, checkpoint=tmp_path).rows[0]["p_optimum"] > 0
    assert not list(tmp_path.iterdir())


def test_a_dask_cluster_gives_the_same_rows():
    from distributed import LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=False, protocol="tcp://", **options) as cluster:
        remote = hamcomp.scale(PERCEPTRON, "inputs=3:7", scheduler=cluster.scheduler_address)
        assert sum(prefix.state_counts["memory"] for prefix in cluster.scheduler.task_prefixes.values()) == 5
    assert remote.rows == scale(PERCEPTRON, "inputs=3:7").rows
