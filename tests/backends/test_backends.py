import math
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from qiskit.quantum_info import DensityMatrix, Statevector

import hamcomp
from hamcomp.backends import aer, fast, registry
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis.arithmetic.strategy import ThresholdArithmetic
from hamcomp.passes.synthesis.strategy import SynthesisInput
from hamcomp.program.compiler import prepare_program
from hamcomp.results.measurement import Measurement
from hamcomp.results.success import compute_time_to_solution, count_required_runs
from tests.support.paths import WORKLOADS
from tests.support.reference import compute_reference_state, tabulate_reference_loss
from tests.support.strategies import STEPS, draw_small_specs

ANGLES = {"gammas": [0.3, -0.7], "betas": [0.9, 0.4]}
BACKENDS = ("aer", "fast", "exact")


def build_identity_spec(count, **extra_keys):
    """The best weights are 1 and then all 0."""
    data = {"X": np.eye(count, dtype=int), "y": [1] + [0] * (count - 1)}
    return {"data": data, "layers": [{"units": 1, "weights": "binary"}], "loss": "mse", **extra_keys}


def assert_agrees_with_aer(program):
    states = np.arange(2**program.problem.qubits)
    probabilities = fast.create_simulator(program).run(program.schedule).get_probabilities()
    assert np.abs(probabilities - aer.simulate(program, 1, 0).probability(states)).max() < 1e-9
    return probabilities


@settings(max_examples=12)
@given(draw_small_specs(max_layers=2))
def test_fast_agrees_with_aer_and_the_forward_pass_by_expansion(spec):
    delta = hamcomp.load(spec).pipeline.flip_scale or 1
    gammas = [gamma / delta for gamma in ANGLES["gammas"]]
    probabilities = assert_agrees_with_aer(prepare_program(spec, ancillas=0, anneal=ANGLES | {"gammas": gammas}))
    assert (
        np.abs(
            probabilities - np.abs(compute_reference_state(tabulate_reference_loss(spec), gammas, ANGLES["betas"])) ** 2
        ).max()
        < 1e-9
    )


def test_fast_agrees_with_aer_by_arithmetic():
    ancillas = []

    @settings(max_examples=25)
    @given(draw_small_specs(hidden=STEPS, output=STEPS, max_layers=2))
    def check_spec(spec):
        program = prepare_program(spec, anneal=ANGLES)
        try:
            layer = ThresholdArithmetic(SynthesisInput(program.problem.network, CompileOptions(6))).synthesize()
        except hamcomp.CompileError:
            return
        vars(program.selection.chosen)["layer"] = layer
        assert_agrees_with_aer(program)
        ancillas.append(program.circuit.ancillas)

    check_spec()
    assert np.count_nonzero(ancillas) >= 3


@pytest.mark.parametrize(
    ("name", "probability", "states"),
    [
        ("circle", 0.835320, 8),
        ("band", 0.762780, 4),
        ("pixels", 0.209002, 2),
        ("square-2-2-1-2bit", 0.073395, 8),
        ("square-2-2-1-3bit", 0.003555, 8),
        ("square-4-4-1", 0.018852, 11520),
        ("perceptron-11", 0.542775, 34),
        ("perceptron-15", 0.243212, 12),
        ("binary-6-3-1", 0.000491, 12),
    ],
)
def test_optimum_probability_of_each_workload(name, probability, states):
    program = prepare_program(WORKLOADS / f"{name}.yaml", anneal={"steps": 10, "time": 10})
    result = hamcomp.run(program, backend="fast", shots=1)
    assert (round(result.p_optimum, 6), result.optimum.states) == (probability, states)
    assert "route" not in vars(program)


@pytest.mark.parametrize(
    ("name", "exact", "circuit"),
    [("circle", 0.933616, 0.835320), ("band", 0.903241, 0.762780), ("pixels", 0.216974, 0.209002)],
)
def test_exact_steps_with_s_at_start_give_the_published_figures(cli, name, exact, circuit):
    report = cli("run", f"examples/{name}.yaml", "--backend", "exact", "--s-at", "start", "--json").json
    assert (report["backend"], round(report["p_optimum"], 6)) == ("exact", exact)
    assert round(report["trotter_error"]["circuit_p_optimum"], 6) == circuit


def test_short_exact_steps_approach_the_circuit_beyond_one_row_of_the_kernel():
    result = hamcomp.run(
        prepare_program(build_identity_spec(12), anneal={"steps": 60, "time": 6, "order": 2}), backend="exact"
    )
    assert 0 < result.trotter_error.infidelity < 1e-6


@pytest.mark.parametrize("backend", BACKENDS)
def test_bit_order_and_mixer_sign(backend):
    result = hamcomp.run(build_identity_spec(3, anneal={"steps": 200, "time": 100}), backend=backend)
    assert (result.backend, result.bits, result.loss) == (backend, [1, 0, 0], 0)
    assert result.p_optimum > 0.97 and result.counts["001"] > 950


def test_back_ends_agree_on_one_qubit_terms():
    assert_agrees_with_aer(prepare_program(build_identity_spec(3)))


@pytest.mark.parametrize("mixer", ["binary", "gray"])
def test_back_ends_agree_with_an_angle_for_each_qubit(mixer):
    variables = {"x": {"bits": 4, "range": [-1, 2]}, "s": "spin", "w": {"bits": 3, "range": [0, 1]}}
    spec = {"variables": variables, "minimize": "(x*w - s/3)**2 + x/5"}
    assert_agrees_with_aer(prepare_program(spec, anneal={"steps": 4, "mixer": mixer}))
    angles = {"gammas": [0.01] * 50, "betas": [[0.002 * qubit for qubit in range(8)]] * 50, "mixer": mixer}
    assert 0 < hamcomp.run(spec | {"anneal": angles}, backend="exact").trotter_error.infidelity < 1e-4


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
def test_forty_qubits_are_refused_with_the_memory_that_they_need(backend):
    program = prepare_program(build_identity_spec(40))
    with pytest.raises(hamcomp.TooLarge, match=r"40 qubits needs \d\d TiB of memory"):
        hamcomp.run(program, backend=backend)
    assert "selection" not in vars(program.pipeline) and "loss_table" not in vars(program.problem.pipeline)


def test_auto_takes_aer_for_a_small_circuit_and_builds_no_large_one():
    assert hamcomp.run(WORKLOADS / "circle.yaml").backend == "aer"
    for program in (
        prepare_program(WORKLOADS / "perceptron-15.yaml"),
        prepare_program(build_identity_spec(3), anneal={"steps": 30_000}),
    ):
        assert hamcomp.run(program, shots=1).backend == "fast"
        assert "route" not in vars(program)


def test_auto_selects_the_fast_back_end_for_many_shots(cli):
    assert cli("run", "examples/pixels.yaml", "--shots", 10**7, "--json").json["backend"] == "fast"
    assert hamcomp.run(WORKLOADS / "circle.yaml", shots=10**7).backend == "fast"


def test_a_back_end_is_three_functions_and_one_registry_entry(cli, monkeypatch):
    toy = SimpleNamespace(
        supports=lambda program, options: not options.features,
        estimate_cost=lambda program, options: 0.0,
        run=lambda program, options: Measurement.from_counts("toy", {"0" * program.problem.qubits: options.shots}),
    )
    monkeypatch.setitem(registry.BACKENDS, "toy", toy)
    for name in ("toy", "auto"):
        report = cli("run", "examples/circle.yaml", "--backend", name, "--shots", 7, "--json").json
        assert (report["backend"], report["counts"]) == ("toy", {"000000": 7})
    assert "use --backend aer" in cli("run", "examples/circle.yaml", "--backend", "toy", "--noise", 0.1).err


def test_results_do_not_depend_on_the_thread_count(monkeypatch):
    reports = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        program = prepare_program(WORKLOADS / "binary-6-3-1.yaml", anneal={"steps": 2})
        reports.append(hamcomp.run(program, backend="fast", shots=2).to_json())
    assert reports[0] == reports[1]


@pytest.mark.parametrize("change", ["tolerance", "fit"])
def test_the_state_follows_the_compiled_loss_and_is_scored_by_the_true_loss(change):
    layer = {"units": 1, "weights": {"bits": 2, "range": [-1, 1]}, "activation": "relu"}
    spec = {"data": {"X": [[1, 0.3], [-0.4, 1], [0.2, -1]], "y": [1, 0, 0.5]}, "layers": [layer], "loss": "mse"}
    changed = spec | {"layers": [layer | {"degree": 2}]} if change == "fit" else spec
    program = prepare_program(changed, ancillas=0, anneal=ANGLES, tolerance=0.1 * (change == "tolerance"))
    probabilities, true_losses = assert_agrees_with_aer(program), np.array(tabulate_reference_loss(spec), float)
    assert np.abs(probabilities - np.abs(compute_reference_state(true_losses, **ANGLES)) ** 2).max() > 1e-4
    result = hamcomp.run(program, backend="fast")
    assert result.loss == pytest.approx(true_losses.min())
    assert result.p_optimum == pytest.approx(probabilities[true_losses == true_losses.min()].sum())


def test_many_ties_are_counted_chunk_by_chunk():
    spec = {"data": {"X": [[0] * 18 + [1]], "y": [1]}, "layers": [{"units": 1, "weights": "binary"}], "loss": "mse"}
    result = hamcomp.run(spec | {"anneal": ANGLES}, backend="fast", shots=5)
    assert result.optimum.states == 2**18
    assert result.p_optimum == pytest.approx(abs(compute_reference_state([1, 0], **ANGLES)[1]) ** 2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_function_is_minimised(backend):
    spec = {"variables": {"x": {"bits": 3, "range": [0, 7]}, "s": "spin"}, "minimize": "(x - 5)**2 + s"}
    assert hamcomp.run(spec, backend=backend).weights == {"x": 5, "s": -1}


def test_noise_mixes_the_two_qubits_of_each_cx():
    program = hamcomp.compile(WORKLOADS / "circle.yaml", anneal={"steps": 2, "time": 2})
    circuit = program.to_qiskit().remove_final_measurements(inplace=False)
    from qiskit_aer.noise import depolarizing_error

    channel, state = depolarizing_error(0.02, 2).to_quantumchannel(), DensityMatrix.from_label("0" * 6)
    for gate in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in gate.qubits]
        state = state.evolve(gate.operation, qubits)
        state = state.evolve(channel, qubits) if len(qubits) == 2 else state
    optima = program.problem.pipeline.loss_table.optima
    noisy = hamcomp.run(program, noise=0.02)
    assert noisy.p_optimum == pytest.approx(state.probabilities()[optima].sum(), abs=1e-9)
    assert noisy.p_optimum < Statevector(circuit).probabilities()[optima].sum() - 0.05
    assert "noise 0.02" in str(noisy)


def test_noisy_shots_of_neighbouring_seeds_are_independent():
    program = hamcomp.compile(WORKLOADS / "pixels.yaml", anneal={"steps": 1})
    first, second = (hamcomp.run(program, noise=0.05, shots=12, seed=seed).counts for seed in (0, 1))
    assert len(first.keys() & second.keys()) < 4


def test_time_to_solution_and_runs(cli):
    assert [count_required_runs(p) for p in (0, 1e-320, 0.5, 0.9, 0.99, 1)] == [None, None, 7, 2, 1, 1]
    assert compute_time_to_solution(0.5, 10) == pytest.approx(10 * math.log2(100))
    assert compute_time_to_solution(0.999, 10) == 10
    report = cli("run", "examples/pixels.yaml", "--backend", "fast", "--json").json
    assert (report["runs_for_99"], round(report["time_to_solution"], 1)) == (20, 196.4)


def test_a_qasm_file_runs_with_and_without_its_spec(cli):
    cli("compile", "examples/circle.yaml", "-o", "c.qasm")
    assert sum(cli("run", "c.qasm", "--shots", 20, "--json").json["counts"].values()) == 20
    assert round(cli("run", "c.qasm", "--spec", "examples/circle.yaml", "--json").json["p_optimum"], 6) == 0.835320
    assert "overwrite" in cli("run", "c.qasm", "--spec", "examples/circle.yaml", "-o", "c.qasm").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("c.qasm --backend fast", "--backend cannot apply"),
        ("c.qasm --tolerance 0.1", "--tolerance cannot apply"),
        ("c.qasm --ancillas 0", "--ancillas cannot apply"),
        ("c.qasm --noise 0.1", "--noise cannot apply"),
        ("c.qasm -o w.json", "add --spec"),
        ("examples/circle.yaml --spec examples/band.yaml", "omit --spec"),
        ("examples/circle.yaml --backend fast --noise 0.1", "use --backend aer"),
        ("examples/circle.yaml --noise nan", "from 0 to 1"),
        ("examples/circle.yaml --s-at start", "use --backend exact"),
        ("examples/circle.yaml --backend fsat", "'fast'"),
        ("examples/circle.yaml --shots 0", "shots is 0"),
    ],
)
def test_options_that_cannot_apply_are_refused(cli, arguments, message):
    outcome = cli("run", *arguments.split())
    assert outcome.status == 2 and message in outcome.err


def test_steps_past_the_limits_are_refused():
    with pytest.raises(hamcomp.TooLarge, match="omit 'time'"):
        hamcomp.run(build_identity_spec(3, anneal={"steps": 2, "time": 1e12}), backend="exact")
    spec = {"variables": {"x": "spin"}, "minimize": "1e200*x", "anneal": {"gammas": [1e200], "betas": [1]}}
    with pytest.raises(hamcomp.CompileError, match="too large for floating point"):
        hamcomp.run(spec, backend="fast")


def test_ctrl_c_does_not_wait_for_a_simulator(cli, monkeypatch):
    during, before, run = [], signal.getsignal(signal.SIGINT), hamcomp.run

    def record_handler(*arguments, **options):
        during.append(signal.getsignal(signal.SIGINT))
        return run(*arguments, **options)

    monkeypatch.setattr(hamcomp, "run", record_handler, raising=False)
    assert cli("run", "examples/circle.yaml").status == 0
    assert not callable(during[0])
    assert signal.getsignal(signal.SIGINT) == before


def test_a_plot_shows_in_a_notebook():
    assert hamcomp.run(build_identity_spec(2), backend="fast").plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("function", "top", "optima"),
    [("exp(a)", 70, 1), ("1/(a + 0.01)**12 - 1/(a + 0.01)**6", 4, 1), ("1e12*(1 + cos(4*pi*a))", 1, 2)],
)
def test_large_losses_create_no_false_ties_and_rounding_breaks_no_true_ones(function, top, optima):
    spec = {"variables": {"a": {"bits": 5, "range": [0, top], "endpoint": False}}, "minimize": function}
    assert hamcomp.run(spec, backend="fast").to_json()["p_random"] == optima / 32


@pytest.mark.parametrize("activation", ["z**3", "relu"])
@pytest.mark.parametrize("size", [1e3, 1e9])
def test_the_minimum_is_exact_beside_much_larger_losses(size, activation):
    generator = np.random.default_rng(0)
    x, y = (size * generator.uniform(1, 2, (9, 2))).round(), [1, 1, 0] * 3
    hidden = {"units": 2, "weights": "binary", "activation": activation}
    output = {"units": 1, "weights": "binary", "bias": {"bits": 2, "range": [-1, 1]}}
    spec = {"data": {"X": x, "y": y}, "layers": [hidden, output], "loss": "mse"}
    table = tabulate_reference_loss(spec)
    # Many rows reduce the number of exact forward passes in the budget.
    spec["data"] = {"X": np.column_stack([np.tile(x, (4000, 1)), np.arange(36000)]), "y": y * 4000}
    hidden["pattern"] = [["a", "b", 0], ["c", "d", 0]]
    result = hamcomp.run(spec, backend="fast")
    assert result.loss == result.optimum.loss == float(min(table))
    assert result.optimum.states == table.count(min(table))


def test_a_tolerance_changes_the_fast_state_only_where_it_changes_the_circuit():
    program = hamcomp.compile(WORKLOADS / "pixels.yaml", tolerance=0.5, anneal={"steps": 2})
    assert program.selection.name == "arithmetic"
    fast, aer = (hamcomp.run(program, backend=backend).p_optimum for backend in ("fast", "aer"))
    assert fast == pytest.approx(aer, abs=1e-9)
