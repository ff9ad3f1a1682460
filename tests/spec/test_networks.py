"""Multi-class, convolutional and partly frozen networks against the reference forward pass."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate2d

import hamcomp
from hamcomp.passes.expansion.pauli import tabulate_polynomial
from hamcomp.program.compiler import prepare_program
from tests.support.cost_layers import assert_phases_match, sample_assignments
from tests.support.paths import ROOT
from tests.support.reference import (
    compute_reference_outputs,
    tabulate_reference_loss,
    unpack_bits,
)
from tests.support.strategies import draw_convolution_specs, draw_multiclass_specs


def assert_every_route_matches(spec):
    program, expected = prepare_program(spec), tabulate_reference_loss(spec)
    problem, floats = program.problem, np.array(expected, float)
    assert problem.pipeline.loss_table.table == pytest.approx(floats, abs=1e-9)
    assert tabulate_polynomial(hamcomp.expand(problem).z, list(range(problem.qubits))).to_floats() == pytest.approx(
        floats, abs=1e-9
    )
    bits = sample_assignments(problem.qubits, 32)
    layers = [candidate.synthesize() for candidate in program.pipeline.candidates if candidate.error is None]
    assert_phases_match(layers, bits, [expected[row @ (1 << np.arange(problem.qubits))] for row in bits])


@settings(max_examples=25)
@given(draw_multiclass_specs())
def test_multiclass_networks_equal_the_reference_on_every_route(spec):
    assert_every_route_matches(spec)


@settings(max_examples=15)
@given(draw_convolution_specs())
def test_convolutions_equal_the_reference_on_every_route(spec):
    assert_every_route_matches(spec)


@given(draw_multiclass_specs() | draw_convolution_specs(), st.integers(0, 255))
def test_saved_weights_give_the_reference_outputs_and_the_first_largest_wins(tmp_path_factory, spec, state):
    problem = hamcomp.load(spec)
    result = hamcomp.decode(problem, {state % 2**problem.qubits: 1})
    result.save(path := tmp_path_factory.getbasetemp() / "network.json")
    assert hamcomp.load_weights(path) == result.model
    prediction = hamcomp.predict(path, spec["data"]["X"])
    outputs = compute_reference_outputs(spec, unpack_bits(state, problem.qubits))
    assert prediction.outputs.ravel() == pytest.approx(np.array(outputs, float).ravel())
    if "shape" not in spec["data"]:
        labels, winners = np.array(spec["data"]["y"]), [row.index(max(row)) for row in outputs]
        expected = np.eye(len(outputs[0]))[winners] if labels.ndim == 2 else np.unique(labels)[winners]
        assert prediction.labels.tolist() == expected.tolist()
        is_correct = (expected == labels).reshape(len(labels), -1).all(axis=1)
        assert result.train_accuracy == pytest.approx(np.average(is_correct, weights=spec["data"].get("weight")))


def test_a_convolution_is_scipy_s_correlation():
    generator = np.random.default_rng(0)
    image, kernel = generator.integers(-9, 9, (5, 6)), generator.integers(-9, 9, (2, 3))
    expected = correlate2d(image, kernel, "valid")[::2, ::3].ravel()
    layer = {
        "conv": {"kernel": [2, 3], "stride": [2, 3]},
        "units": 1,
        "weights": kernel.reshape(1, -1),
        "bias": "binary",
    }
    data = {"X": [image.ravel()], "y": [np.arange(4) + 2], "shape": [5, 6]}
    result = hamcomp.decode({"data": data, "layers": [layer], "loss": "mse"}, {"0": 1})
    assert result.predict([image.ravel()]).tolist() == [expected.tolist()]


@pytest.mark.parametrize("class_count", [1, 3])
@pytest.mark.parametrize("size", [1, 40, 1e6])
def test_cross_entropy_is_stable_for_large_logits(class_count, size):
    data = {"X": [[size], [-size], [size / 2]], "y": [0, 1, class_count // 2 + 1]}
    spec = {"data": data, "layers": [{"units": class_count, "weights": "spin"}], "loss": "cross_entropy"}
    assert hamcomp.load(spec).pipeline.loss_table.table == pytest.approx(np.array(tabulate_reference_loss(spec), float))


@pytest.mark.parametrize("loss", ["cross_entropy", "errors"])
def test_the_error_bound_of_a_fit_holds_for_coupled_outputs(loss):
    layers = [{"units": 1, "weights": "spin", "activation": "tanh", "degree": 3}, {"units": 3, "weights": "spin"}]
    problem = hamcomp.load(spec := {"data": {"X": [[1], [-2], [0.5]], "y": [0, 1, 2]}, "layers": layers, "loss": loss})
    fitted = tabulate_polynomial(hamcomp.expand(problem).z, [0, 1, 2, 3]).to_floats()
    assert np.abs(fitted - np.array(tabulate_reference_loss(spec), float)).max() <= problem.fitted.loss_error <= 3


def test_columns_of_different_values_are_not_one_hot():
    data = {"X": [[0], [0]], "y": [[-1, 0], [0.5, -1]], "rescale_labels": False}
    problem = hamcomp.load({"data": data, "layers": [{"units": 2, "weights": "spin"}], "loss": "mse"})
    assert problem.data.train.labels.to_floats().tolist() == data["y"]


def test_the_iris_and_convolution_examples_generalise():
    for name in ("iris", "convolution"):
        assert hamcomp.run(ROOT / f"examples/{name}.yaml", backend="fast").test_accuracy >= 0.9


def test_a_formula_that_ignores_one_class_is_reported():
    spec = {"data": {"X": [[1], [-1]], "y": [1, 0]}, "layers": [{"units": 1, "weights": "spin"}]}
    assert "ignores the output" in hamcomp.load(spec | {"loss": "max(0, 1 - y*Y)"}).data.notes[0]
    assert hamcomp.load(spec | {"loss": "hinge"}).data.train.labels.to_fractions() == [1, -1]
