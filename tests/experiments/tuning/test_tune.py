import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hamcomp
from hamcomp.backends.registry import create_simulator
from hamcomp.experiments.tuning.objectives import Objective
from hamcomp.experiments.tuning.tuner import OBJECTIVES
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.program.compiler import prepare_program
from tests.support.paths import WORKLOADS

SHORT_SEARCH = "--steps", 2, "--starts", 1
NETWORK = "layers: [{units: 1, weights: spin}]\nloss: mse\n"


def build_objective(name, sharpness, alpha):
    """An objective on three qubits, where basis state x has the loss (x − 2)²."""
    spec = {"variables": {"x": {"bits": 3, "range": [0, 7]}}, "minimize": "(x - 2)**2", "anneal": {"shape": "linear"}}
    return Objective(create_simulator(prepare_program(spec), "fast"), name, 1.0, sharpness, alpha)


def test_objectives_are_statistics_of_shots():
    shots = (np.arange(8) - 2) ** 2
    objectives = [build_objective(name, 2.0, 0.375) for name in ("mean", "cvar", "gibbs")]
    values = [objective.evaluate(objective.simulator.evolve([0], [0])) for objective in objectives]
    assert values == pytest.approx([shots.mean(), 2 / 3, -np.log(np.exp(-2 * shots).mean()) / 2])


@pytest.mark.parametrize("name", OBJECTIVES)
def test_gradients_match_finite_differences(name):
    objective, angles = build_objective(name, 0.5, 0.6), np.random.default_rng(0).normal(size=(2, 4))

    def evaluate(point):
        return objective.evaluate(objective.simulator.evolve(point[:, 0], point[:, 1:]))

    _, gamma_gradients, beta_gradients = objective.compute_gradients(angles[:, 0], angles[:, 1:])
    differences = [(evaluate(angles + x) - evaluate(angles - x)) / 2e-6 for x in 1e-6 * np.eye(8).reshape(8, 2, 4)]
    assert np.allclose(np.column_stack([gamma_gradients, beta_gradients]).ravel(), differences, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "starts", "minimum"), [("circle", 3, 0.99), ("pixels", 12, 0.8), ("square-2-2-1-2bit", 1, 0.85)]
)
def test_tuned_circuits_of_ten_steps_succeed_in_aer(name, starts, minimum):
    tuned = hamcomp.tune(WORKLOADS / f"{name}.yaml", starts=starts)
    result = hamcomp.run(
        prepare_program(tuned.problem, anneal=tuned.anneal).with_simulation_cost(), backend="aer", shots=1
    )
    assert result.steps == 10 and result.p_optimum > minimum
    assert result.p_optimum == pytest.approx(tuned.p_optimum, abs=1e-9)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_function_is_tuned_alike_in_any_units(objective):
    def tune_scaled(scale):
        spec = {"variables": {"x": {"bits": 4, "range": [0, 3]}}, "minimize": f"{scale}*(cos(3*x) + x/4 + 100)"}
        return hamcomp.tune(spec, steps=2, starts=2, objective=objective)

    small, large = tune_scaled(1e-9), tune_scaled(1e9)
    assert large.after.objective < large.before.objective
    assert small.p_optimum == pytest.approx(large.p_optimum, abs=0.01)


def test_search_stops_at_the_minimum_objective():
    tuned = hamcomp.tune(WORKLOADS / "band.yaml")
    assert tuned.starts < 10 and tuned.p_optimum > 0.999


def test_a_constant_loss_is_tuned_to_finite_angles():
    tuned = hamcomp.tune({"variables": {"x": "spin"}, "minimize": "x**2"}, starts=4)
    assert tuned.p_optimum == pytest.approx(1) and np.isfinite(tuned.gammas).all()


def test_a_shared_mixer_angle_can_be_requested(cli):
    shared, separate = (
        cli("tune", "examples/quartic.yaml", *SHORT_SEARCH, *option, "--json").json
        for option in (["--no-per-qubit"], [])
    )
    assert np.shape(shared["betas"]) == (2,) and np.shape(separate["betas"]) == (2, 7)
    assert shared["mixer"] == "gray" and separate["after"]["objective"] < shared["after"]["objective"]


def test_listed_angles_are_refined_in_their_own_basis():
    spec = {"variables": {"x": {"bits": 3, "range": [0, 7]}}, "minimize": "(x - 2)**2"}
    tuned = hamcomp.tune(spec | {"anneal": {"gammas": [0.05, 0.1], "betas": [0.8, 0.4]}}, starts=1)
    assert tuned.anneal["mixer"] == "binary" and tuned.after.objective < tuned.before.objective


@pytest.mark.parametrize("target", ["square-2-2-1-2bit", "perceptron-15"])
def test_carried_angles_never_lose_to_the_default(cli, target):
    small, large = WORKLOADS / "perceptron-11.yaml", WORKLOADS / f"{target}.yaml"
    transfer = cli("tune", small, "--starts", 1, "--for", large, "-o", "large.yaml", "--json").json["transfer"]
    default = hamcomp.run(prepare_program(large, anneal={"steps": 10}), backend="fast", shots=1).p_optimum
    carried = hamcomp.run("large.yaml", backend="fast", shots=1).p_optimum
    assert carried >= default and [transfer["p_default"], transfer["p_optimum"]] == pytest.approx([default, carried])


def test_a_target_too_large_to_simulate_keeps_its_default(tmp_path):
    tuned = hamcomp.tune(WORKLOADS / "perceptron-11.yaml", starts=1, steps=3)
    transfer = tuned.save(tmp_path / "large.yaml", target=WORKLOADS / "perceptron-63.yaml")
    assert "too large" in str(transfer) and hamcomp.load(tmp_path / "large.yaml").anneal == Anneal(3)


def test_portable_angles_improve_on_the_default():
    tuned = hamcomp.tune(WORKLOADS / "perceptron-11.yaml", starts=1, steps=3)
    own = hamcomp.run(prepare_program(tuned.problem, anneal=tuned.portable_anneal), backend="fast", shots=1)
    assert tuned.before.p_optimum < own.p_optimum < tuned.p_optimum


@pytest.mark.parametrize("output", ["examples/t.yaml", "t.yaml", "deep/er/t.yaml", "t.json"])
@pytest.mark.parametrize("unit", [(), ("--in-delta",)])
def test_the_tuned_spec_compiles_from_wherever_it_is_saved(cli, output, unit):
    Path("deep/er").mkdir(parents=True)
    tuned = cli("tune", "examples/pixels.yaml", *SHORT_SEARCH, *unit, "-o", output, "--json").json
    schedule = prepare_program(output).schedule
    assert (
        schedule.gammas == pytest.approx(tuned["gammas"], rel=1e-14) and schedule.to_json()["betas"] == tuned["betas"]
    )
    text = Path(output).read_text()
    if output.endswith(".json"):
        assert json.loads(text)["layers"][0]["units"] == 2
    else:
        kept = [line for line in Path("examples/pixels.yaml").read_text().splitlines() if "#" in line]
        assert all(line in text for line in kept) and str(Path.cwd()) not in text


@pytest.mark.parametrize(
    ("text", "is_edited"),
    [
        ("# one\ndata: {train: d.csv, label: y}  # two\n" + NETWORK.rstrip(), True),
        ("anneal:  # one\n  steps: 3\n  order: 2 # two\n\n# three\ndata: {train: d.csv, label: y}\n" + NETWORK, True),
        ("---\nData:\r\n  Train: 'd.csv' # one\r\n  label: y\r\n" + NETWORK + "Anneal: {steps: 4}\n...\n", True),
        ("data: {train: &d d.csv, test: *d, label: y}\n" + NETWORK + "penalty: |\n  0.1*w\n# one\n", True),
        ("{data: {train: d.csv, label: y}, # one\n layers: [{units: 1, weights: spin}], loss: mse}", True),
        ("# one\ndata:\n  label: y\n  train: >-\n    d.csv\n" + NETWORK, False),
    ],
)
def test_specs_of_any_layout_keep_their_comments_and_meaning(cli, text, is_edited):
    directory = Path("a b, #c")
    directory.mkdir()
    (directory / "d.csv").write_text("x,z,y\n1,2,1\n2,-1,0\n")
    (directory / "s.yaml").write_text(text)
    tuned = cli("tune", directory / "s.yaml", *SHORT_SEARCH, "-o", "t.yaml", "--json").json
    written = Path("t.yaml").read_text()
    assert all(f"# {word}" in written for word in ("one", "two", "three") if word in text)
    assert ("layers: [{units: 1, weights: spin}]" in written) == is_edited
    assert hamcomp.run("t.yaml", backend="fast").p_optimum == pytest.approx(tuned["p_optimum"])


def test_a_spec_from_arrays_is_saved_with_its_data(tmp_path):
    data = {"X": np.array([[0.1, 2], [1, -1]]), "y": np.array([1, 0])}
    tuned = hamcomp.tune({"data": data, "layers": [{"units": 1, "weights": "spin"}], "loss": "mse"}, starts=1, steps=1)
    tuned.save(tmp_path / "t.yaml")
    assert hamcomp.run(tmp_path / "t.yaml", backend="fast").p_optimum == pytest.approx(tuned.p_optimum)


def test_the_input_is_overwritten_only_when_asked(cli):
    shutil.copy("examples/circle.yaml", "before.yaml")
    for output in ("examples/circle.yaml", "examples/circle.csv"):
        assert "overwrite" in cli("tune", "examples/circle.yaml", "-o", output).err
    assert Path("examples/circle.yaml").read_text() == Path("before.yaml").read_text()
    outcome = cli("tune", "examples/circle.yaml", *SHORT_SEARCH, "--in-place", "--plot", "angles.svg")
    assert "simulating the whole state" in outcome.out and Path("angles.svg").exists()
    assert len(hamcomp.load("examples/circle.yaml").anneal.gammas) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["examples/circle.yaml", "--alpha", 0.1], "add --objective cvar"),
        (["examples/circle.yaml", "--sharpness", 0], "above 0"),
        (["examples/circle.yaml", "--steps", 0], "steps is 0"),
        (["examples/circle.yaml", "--steps", 5000], "too many to tune"),
        (["examples/circle.yaml", "--in-delta"], "add -o"),
        ([WORKLOADS / "perceptron-63.yaml"], "carry its angles over"),
    ],
)
def test_bad_requests_are_refused(cli, arguments, message):
    outcome = cli("tune", *arguments)
    assert outcome.status == 2 and message in outcome.err
