import pickle
from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_regression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import hamcomp
from hamcomp import AnnealingClassifier, AnnealingRegressor

# These checks fit networks of 44 to 93 qubits, which only the classical methods can train.
TOO_LARGE_TO_SIMULATE = {
    AnnealingClassifier: {"check_dtype_object", "check_sample_weight_equivalence_on_dense_data"},
    AnnealingRegressor: {"check_sample_weight_equivalence_on_dense_data"},
}


@pytest.mark.parametrize(("estimator_type", "bits"), [(AnnealingClassifier, 1), (AnnealingRegressor, "auto")])
def test_scikit_learn_s_checks_pass(estimator_type, bits):
    for estimator, check in estimator_checks_generator(estimator_type(bits=bits, steps=5, shots=200)):
        if check.func.__name__ in TOO_LARGE_TO_SIMULATE[estimator_type]:
            with pytest.raises(hamcomp.TooLarge, match='method="sqa"'):
                check(estimator)
            check(estimator_type(method="sqa", bits=1))
        elif check.func.__name__ == "check_classifiers_train":  # One bit is faster, but too coarse for its accuracy.
            check(estimator_type(steps=5, shots=200))
        elif check.func.__name__ != "check_array_api_input":  # It skips itself unless SCIPY_ARRAY_API is set.
            check(estimator)


def test_a_grid_search_over_a_pipeline_learns_iris_with_its_names():
    iris = load_iris()
    train, test, train_y, test_y = train_test_split(iris.data, iris.target_names[iris.target], random_state=0)
    pipeline = make_pipeline(MinMaxScaler(), AnnealingClassifier())
    search = GridSearchCV(pipeline, {"annealingclassifier__loss": ["auto", "errors"]}, cv=2, error_score="raise")
    assert search.fit(train, train_y).score(test, test_y) > 0.85


def test_the_regressor_finds_the_least_squares_point_of_its_grid():
    rows, y = make_regression(50, 3, noise=20, bias=100, random_state=0)
    rows = rows * [1, 1000, 0.001] + 7
    model = AnnealingRegressor(bits=2, weight_range=(-0.3, 0.6)).fit(rows, y)
    standardized = (rows - rows.mean(0)) / rows.std(0)
    grid = np.array(list(product([-0.3, 0, 0.3, 0.6], repeat=3)))
    predictions = y.mean() + y.std() * grid @ standardized.T
    assert model.predict(rows) == pytest.approx(predictions[((predictions - y) ** 2).sum(1).argmin()])
    assert model.predict(rows) == pytest.approx(rows @ model.coefs_[0][:, 0] + model.intercepts_[0])
    assert model.loss_ == pytest.approx(1 - model.score(rows, y), abs=1e-3)


def test_ties_are_predicted_as_training_counts_them():
    rows, y = [[0], [0], [1], [1]], [1, 1, 0, 0]
    model = AnnealingClassifier(loss="errors", bits=1, fit_intercept=False).fit(rows, y)
    assert (model.loss_, model.predict(rows).tolist(), (model.decision_function(rows) > 0).tolist()) == (0, y, y)


def test_data_far_from_the_origin_fit_without_an_intercept():
    rows = np.random.default_rng(0).normal(50, 1, (100, 2))
    model = AnnealingRegressor(fit_intercept=False, bits=4).fit(rows, rows @ [2, 1])
    assert model.score(rows, rows @ [2, 1]) > 0.95
    assert model.intercepts_[0] == 0


def test_a_hidden_layer_learns_xor_and_its_program_survives_pickling():
    rows, y = np.array([[0, 0], [0, 5], [5, 0], [5, 5]]), np.array([8, 3, 3, 8])
    model = AnnealingClassifier(1, activation="square", bits=2, loss="hinge").fit(rows, y)
    hidden = (rows @ model.coefs_[0] + model.intercepts_[0]) ** 2
    assert model.decision_function(rows) == pytest.approx((hidden @ model.coefs_[1] + model.intercepts_[1])[:, 0])
    assert model.predict(rows).tolist() == y.tolist()
    text = model.program_.qasm()
    assert pickle.loads(pickle.dumps(model)).program_.qasm() == text
