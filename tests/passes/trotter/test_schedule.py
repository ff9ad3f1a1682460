import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from scipy.integrate import solve_ivp

import hamcomp
from hamcomp.passes.trotter.schedule import SHAPES
from hamcomp.program.compiler import prepare_program
from tests.support.paths import WORKLOADS

ONE_WEIGHT = {"data": {"X": [[1]], "y": [1]}, "layers": [{"units": 1, "weights": "binary"}], "loss": "mse"}


def build_angles(spec=ONE_WEIGHT, **anneal):
    schedule = prepare_program(spec, anneal=anneal).schedule
    return np.array([schedule.gammas, schedule.betas])


@pytest.mark.parametrize(("order", "ratio"), [(1, 2), (2, 4)])
def test_the_state_error_falls_as_the_order_says(order, ratio):
    def compute_derivative(time, state):
        return -1j * (time / 2 * np.diag([1, 0]) + (1 - time / 2) * np.array([[1, -1], [-1, 1]]) / 2) @ state

    expected = solve_ivp(compute_derivative, (0, 2), np.full(2, 0.5**0.5, complex), rtol=1e-12, atol=1e-12).y[:, -1]

    def compute_error(steps):
        circuit = hamcomp.compile(ONE_WEIGHT, anneal={"steps": steps, "time": 2, "order": order}).to_qiskit()
        state = Statevector(circuit.remove_final_measurements(inplace=False)).data
        return np.linalg.norm(state * np.vdot(state, expected) - expected)

    assert compute_error(32) / compute_error(64) == pytest.approx(ratio, rel=0.05)


def test_order_two_adds_no_gates():
    first, second = (hamcomp.compile(WORKLOADS / "circle.yaml", anneal={"order": order}) for order in (1, 2))
    assert first.resources == second.resources and first.schedule != second.schedule


@pytest.mark.parametrize("name", SHAPES)
def test_every_named_shape_rises_from_0_to_1(name):
    s, rest = build_angles(steps=1000, time=1000, shape=name)
    assert s[0] < 0.005 and s[-1] > 0.995 and (np.diff(s) > 0).all() and np.allclose(s + rest, 1)


def test_a_shape_may_be_an_expression_or_a_list():
    assert np.allclose(build_angles(steps=2, time=4, shape="t^2"), [[1 / 8, 9 / 8], [15 / 8, 7 / 8]])
    assert np.allclose(build_angles(steps=3, time=3, shape=[0, 0.4, 0.4, 1])[0], [0.2, 0.4, 0.7])
    assert np.allclose(build_angles(steps=2, shape="slow-start"), [[2.5 / 16, 2.5 * 9 / 16], [15 / 16, 7 / 16]])


def test_the_linear_shape_is_the_ramp_in_units_of_delta():
    assert np.allclose(build_angles(steps=2, shape="linear"), [[2.5 / 4, 2.5 * 3 / 4], [3 / 4, 1 / 4]])


def test_factors_multiply_the_calibrated_angles():
    scaled = build_angles(steps=2, gamma_factors=[1, 3], beta_factors=0.5)
    assert np.allclose(scaled / build_angles(steps=2), [[1.5, 2.5], [0.5, 0.5]], rtol=1e-4)


def test_too_many_calibrated_angles_are_refused():
    with pytest.raises(hamcomp.TooLarge, match="shape: linear"):
        build_angles(WORKLOADS / "perceptron-255.yaml", steps=100_000)


def test_gammas_in_units_of_delta_follow_the_loss_s_units():
    scaled = ONE_WEIGHT | {"data": {"X": [[10]], "y": [10]}}
    assert np.allclose(
        build_angles(scaled, gammas=[2, 3], betas=[1, 0.5], gamma_unit="delta"), [[0.02, 0.03], [1, 0.5]]
    )
    assert np.allclose(build_angles(scaled, gammas=[2], betas=[1], gamma_unit="loss"), [[2], [1]])


@pytest.mark.parametrize(
    ("anneal", "message"),
    [
        ({"shape": "smoth"}, "write 'smooth'"),
        ({"shape": "2*t"}, "s = 1.1 at t = 0.55"),
        ({"shape": "log(t - 1)"}, "s = nan"),
        ({"shape": "t*x"}, "'x'"),
        ({"shape": [0, 2]}, "each from 0 to 1"),
        ({"shape": [1]}, "two or more"),
        ({"shape": "smooth", "gammas": [1], "betas": [1]}, "no meaning beside"),
        ({"mixer": "grey"}, "write 'gray'"),
        ({"gamma_factors": [1, 0]}, "above 0"),
        ({"beta_factors": 2, "time": 1}, "no meaning beside 'time'"),
        ({"gammas": [1], "betas": [[1, 2]]}, "step 1 lists 2 betas, but the qubit count is 1"),
        ({"gammas": [1], "betas": [[[1]]]}, "number"),
        ({"gamma_unit": "delta"}, "no 'gammas'"),
        ({"gamma_unit": "detla", "gammas": [1], "betas": [1]}, "write 'delta'"),
    ],
)
def test_a_bad_anneal_is_explained(anneal, message):
    with pytest.raises(hamcomp.CompileError) as error:
        hamcomp.compile(ONE_WEIGHT | {"anneal": anneal})
    assert message in str(error.value)


def test_a_flat_loss_takes_delta_from_its_range():
    layers = [{"units": 1, "weights": "binary", "activation": "all"}]
    spec = {"data": {"X": [[1] * 30], "y": [3]}, "layers": layers, "loss": "mse"}
    assert np.allclose(build_angles(spec, steps=1, shape="linear")[0], 1.25 / (3**2 - 2**2))
    assert hamcomp.compile(spec, anneal={"steps": 2, "time": 1}).schedule.gammas == (0.125, 0.375)
