"""Targets, thresholds and label scales follow from the values that the output can take."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score

import hamcomp
from hamcomp.passes.frontend.labels import bound_outputs
from hamcomp.results.model import decode_model
from tests.support.reference import compute_reference_outputs, tabulate_reference_loss, unpack_bits
from tests.support.strategies import draw_small_specs

SEPARABLE = [[1, -1], [2, 1], [-1, 1], [-2, -1]]
TWO_BITS, THREE_BITS = ({"bits": bits, "range": [-1, 1]} for bits in (2, 3))
ACTIVATIONS = (
    *("identity", "step", "sign", "relu", "tanh", "sigmoid", "z > 0", "2*(z >= 0) + 5", "max(z, 0)", "exp(z)"),
    *("1/(1 + exp(-z))", "tanh(z)/10", "3 + tanh(z)", "z + 100", "min(z, 0)", "max(0, min(z, 1))", "-(z < 0)"),
)
LABEL_PAIRS = ((0, 1), (-1, 1), (1, 2), (3, 8), (-5, -2), (0.001, 0.002), (100, 5000), ("ham", "spam"))


def build_spec(inputs, labels, loss="mse", data=None, **layer):
    data = {"X": inputs, "y": labels, **(data or {})}
    return {"data": data, "layers": [{"units": 1, "weights": "spin", **layer}], "loss": loss}


def find_optimum(spec):
    """Decode every assignment, so that the result is the least loss whatever the schedule."""
    problem = hamcomp.load(spec)
    return hamcomp.decode(problem, {format(state, f"0{problem.qubits}b"): 1 for state in range(2**problem.qubits)})


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_separable_classes_are_separated_under_any_activation_and_labels(activation):
    for negative, positive in LABEL_PAIRS:
        labels = [positive, positive, negative, negative]
        # Where 1 and 2 are within reach, 'errors' counts at their midpoint, and no weights make that count 0.
        for loss in ("mse", "errors")[: 1 + (positive != 2)]:
            result = find_optimum(build_spec(SEPARABLE, labels, loss, {"positive": positive}, activation=activation))
            assert result.model.classify(SEPARABLE).tolist() == labels, (labels, loss)
            assert result.train_accuracy == 1


@pytest.mark.parametrize(
    ("labels", "data"), [([1, 1, 2, 2], {}), ([3, 3, 8, 8], {"positive": 8}), ([3, 3, 8, 8], {"positive": "3.0"})]
)
@pytest.mark.parametrize("loss", ["mse", "linear", "perceptron", "abs(Y - y)", "max(0, 1 - y*Y)"])
def test_unreachable_class_labels_are_encoded_and_restored(labels, data, loss):
    inputs = [[-2], [-1], [1], [2]]
    result = find_optimum(build_spec(inputs, labels, loss, data, weights=TWO_BITS, bias=TWO_BITS, activation="tanh"))
    assert result.train_accuracy == 1 and result.model.classify(inputs).tolist() == labels
    assert "are encoded as" in result.notes[0]


@settings(max_examples=80)
@given(
    st.lists(st.lists(st.sampled_from([-2, -1, 0, 0.3, 1, 3]), min_size=2, max_size=2), min_size=2, max_size=6),
    st.sampled_from(LABEL_PAIRS) | st.lists(st.integers(-300, 300), min_size=2, max_size=2, unique=True),
    st.sampled_from([*ACTIVATIONS, "square", "z**3 - z", "abs(z) - 7", "floor(z)", "sin(z)"]),
    st.sampled_from(["mse", "errors", "linear", "perceptron", "abs(Y - y)"]),
    st.data(),
)
def test_reported_accuracy_is_that_of_predict_and_no_class_is_unreachable(
    tmp_path_factory, inputs, pair, activation, loss, data
):
    is_positive = np.array([False, True, *(data.draw(st.booleans()) for _ in inputs[2:])])
    labels = [pair[int(flag)] for flag in is_positive]
    layer = {"weights": data.draw(st.sampled_from(["spin", "binary"])), "bias": data.draw(st.sampled_from([0, "spin"]))}
    problem = hamcomp.load(build_spec(inputs, labels, loss, {"positive": pair[1]}, activation=activation, **layer))
    result = hamcomp.decode(problem, {data.draw(st.integers(0, 2**problem.qubits - 1)): 1})
    result.save(path := tmp_path_factory.getbasetemp() / "random-weights.json")
    assert result.train_accuracy == pytest.approx(np.mean(hamcomp.predict(path, inputs).labels == np.array(labels)))

    models = [decode_model(problem, unpack_bits(state, problem.qubits)) for state in range(2**problem.qubits)]
    outputs = [model.predict(inputs) for model in models]
    separating = [
        m for m, y in zip(models, outputs, strict=True) if y[is_positive].min() > y[~is_positive].max() + 1e-6
    ]
    if separating:
        assert {label for model in models for label in model.classify(inputs).tolist()} == set(pair)
    for model in separating:
        assert model.classify(inputs).tolist() == labels


@given(draw_small_specs(hidden=("square", "relu", "sign", "tanh", "z**3 - z"), max_qubits=5))
def test_the_output_range_contains_every_output(spec):
    problem = hamcomp.load(spec)
    ranges = bound_outputs(problem.layers, problem.data.train.inputs.to_floats())
    outputs = [compute_reference_outputs(spec, unpack_bits(k, problem.qubits)) for k in range(2**problem.qubits)]
    for unit, values in zip(ranges, np.array(outputs, float).T, strict=True):
        tolerance = 1e-3 * (1 + np.abs(values).max())
        assert unit.low - tolerance <= values.min() and values.max() <= unit.high + tolerance


@pytest.mark.parametrize(
    ("activation", "labels", "loss"),
    [
        ("tanh", [1, 1, 0, 0], "mse"),
        ("sigmoid", [1, 1, 0, 0], "mse"),
        ("sigmoid", [0.9, 0.99, 0.001, 0.2], "mse"),
        ("identity", [3, 3, 1, 1], "mse"),
        ("relu", [2, 0.5, 0, 3], "mse"),
        ("sign", [2, 2, -2, -2], "mse"),
        ("step", [1, 1, -1, -1], "max(0, 1 - y*Y)"),
        ("identity", [50, 20, -30, 0], "max(0, 1 - y*Y)"),
    ],
)
def test_labels_within_reach_keep_the_hamiltonian(activation, labels, loss):
    spec = build_spec(SEPARABLE, labels, loss, activation=activation)
    table = hamcomp.load(spec).pipeline.loss_table.table
    assert table == pytest.approx(np.array(tabulate_reference_loss(spec), float))


@pytest.mark.parametrize(
    ("factor", "offset", "activation"),
    [(1, 0, "identity"), (0.01, 0, "identity"), (1e-5, 0, "identity"), (-1, -1e6, "identity"), (1, 0, "sigmoid")],
)
def test_diabetes_is_learned_in_any_units(tmp_path, factor, offset, activation):
    inputs, labels = load_diabetes(return_X_y=True, scaled=False)
    inputs, labels = inputs[:, [2, 3, 6, 8]], (labels * factor + offset).round(8)
    data = {"X_test": inputs[300:], "y_test": labels[300:], "scale": "standard"}
    spec = build_spec(inputs[:300], labels[:300], data=data, weights=THREE_BITS, bias=THREE_BITS, activation=activation)
    problem = hamcomp.load(spec)
    result = hamcomp.decode(problem, {int(problem.pipeline.loss_table.optima[0]): 1})
    result.save(tmp_path / "w.json")
    predicted = hamcomp.predict(tmp_path / "w.json", inputs[300:]).outputs
    assert result.test_r2 == pytest.approx(r2_score(labels[300:], predicted)) and result.test_r2 > 0.35


def test_rescale_labels_and_threshold_override_the_defaults():
    spec = build_spec(SEPARABLE, [30, 20, 0, -10], data={"rescale_labels": False})
    assert hamcomp.load(spec).data.train.labels.to_fractions() == [30, 20, 0, -10]
    spec = build_spec(SEPARABLE, [0.3, 0.2, 0, -0.1], data={"rescale_labels": True})
    assert hamcomp.load(spec).data.train.labels.to_floats().std() > 1
    result = find_optimum(build_spec(SEPARABLE, [1, 1, -1, -1], data={"threshold": 1.5}))
    assert result.model.classes[0].threshold == Fraction(3, 2) and result.train_accuracy == 0.75


def test_an_unused_positive_class_is_an_error():
    with pytest.raises(hamcomp.CompileError, match="'5' is not the positive class of any label"):
        hamcomp.load(build_spec(SEPARABLE, [1, 1, 0, 0], data={"positive": 5}))


def build_diabetes_spec(transform=lambda labels: labels, loss="mse", scale="standard", **layer):
    inputs, labels = load_diabetes(return_X_y=True)
    layer = {"weights": THREE_BITS, "bias": THREE_BITS} | layer
    return build_spec(
        inputs[:150, [2, 3, 8]].round(5), transform(labels[:150]).round(9), loss, {"scale": scale}, **layer
    )


@pytest.mark.parametrize(
    "options",
    [
        {"scale": None},
        {"scale": "minmax", "bias": 0},
        {"loss": "sqrt(1 + (Y - y)**2)"},
        {"loss": "Y**2 - 2*Y*y"},
        {"transform": lambda labels: labels / 300},
        {"transform": lambda labels: labels / 77 + 1, "bias": 0},
    ],
)
def test_regression_labels_are_brought_within_reach(options):
    assert find_optimum(build_diabetes_spec(**options)).train_r2 > 0.35


@pytest.mark.parametrize("factor", [1.2, 100])
@pytest.mark.parametrize("bias", [0, THREE_BITS])
def test_uncentred_inputs_keep_a_proportional_fit(factor, bias):
    inputs = np.arange(1, 31)
    spec = build_spec(inputs[:, None], (factor * inputs).round(6), weights=THREE_BITS, bias=bias)
    assert find_optimum(spec).train_r2 > 0.999


def test_a_relative_loss_keeps_its_labels_positive():
    problem = hamcomp.load(build_diabetes_spec(loss="abs(Y - y)/y"))
    assert problem.data.columns.labels[0].scale.shift == 0 and problem.data.train.labels.to_floats().max() < 10


@pytest.mark.parametrize(("labels", "message"), [([3, 3, 8, 8], "ranges from"), ([1, 2, 3, 4], "has no classes")])
def test_a_threshold_that_cannot_apply_is_an_error(labels, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        hamcomp.load(build_spec(SEPARABLE, labels, data={"threshold": 5.5}, activation="tanh"))
