"""Seeded problem generators. The schedule is fitted on synthetic data; scikit-learn's data sets only evaluate it."""

from itertools import combinations

import numpy as np

ROW_COUNT = 100


def build_labs(spin_count, signs=None):
    """Low-autocorrelation binary sequences, Σₖ (Σᵢ sᵢ·sᵢ₊ₖ)². `signs` relabels the spins, which moves the minima."""
    spins = [f"s{index}" if signs is None else f"({signs[index]}*s{index})" for index in range(spin_count)]
    lags = (" + ".join(map("*".join, zip(spins, spins[lag:], strict=False))) for lag in range(1, spin_count))
    return _build_function(spin_count, [f"({lag})**2" for lag in lags])


def _build_function(spin_count, terms):
    return {"variables": {f"s{index}": "spin" for index in range(spin_count)}, "minimize": terms}


def _generate_maxcut(generator, qubit_count, _draw_data):
    pairs = list(combinations(range(qubit_count), 2))
    edge_count = int(generator.uniform(1.5, 4) * qubit_count)
    is_weighted = generator.random() < 0.5
    weights = generator.normal(size=edge_count).round(2) if is_weighted else np.ones(edge_count)
    edges = generator.permutation(pairs)[:edge_count]
    return _build_function(qubit_count, [f"{w}*s{i}*s{j}" for w, (i, j) in zip(weights, edges, strict=False)])


def _generate_sat(generator, qubit_count, _draw_data):
    def draw_clause():
        variables = generator.choice(qubit_count, 3, replace=False)
        return "*".join(f"(1 {generator.choice(['+', '-'])} s{index})" for index in variables)

    return _build_function(qubit_count, [draw_clause() for _ in range(round(4.2 * qubit_count))])


def _generate_perceptron(generator, qubit_count, _draw_data):
    input_count = (qubit_count - 1) | 1
    row_count = round(generator.uniform(0.6, 1.2) * input_count)
    data = {"X": generator.choice([-1, 1], (row_count, input_count)), "y": np.resize([-1, 1], row_count)}
    loss = generator.choice(["perceptron", "errors"]).item()
    layer = {"units": 1, "weights": "spin", "activation": "sign" if loss == "errors" else "identity"}
    return {"data": data, "layers": [layer], "loss": loss}


def _generate_committee(generator, qubit_count, _draw_data):
    input_count = round(qubit_count / 3) - 1
    row_count = generator.integers(3 * input_count, 5 * input_count)
    inputs = generator.permutation(np.indices([2] * input_count).reshape(input_count, -1).T * 2 - 1)[:row_count]
    layers = [{"units": units, "weights": "spin", "activation": "sign"} for units in (3, 1)]
    labels = generator.permutation(np.resize([-1, 1], len(inputs)))
    return {"data": {"X": inputs, "y": labels}, "layers": layers, "loss": "errors"}


def _generate_wells(generator, qubit_count, _draw_data):
    """Two or three variables in a rippled, coupled parabolic well."""
    names = "xyz"[: generator.integers(2, 4)]
    variables = {name: {"bits": qubit_count // len(names), "range": [-1, 1]} for name in names}
    terms = [f"{generator.uniform(-1, 1):.2f}*x*y"]
    for name in names:
        centre, height, frequency = generator.uniform([-0.5, 0, 2], [0.5, 0.3, 10]).round(2)
        terms.append(f"({name} - {centre})**2 + {height}*cos({frequency}*{name})")
    return {"variables": variables, "minimize": terms}


def _define_unit_family(activation, loss, classes, limit=1):
    """One unit with multi-bit weights."""

    def generate(generator, qubit_count, draw_data):
        bits = generator.choice([bits for bits in (2, 3, 4, 5) if qubit_count % bits <= 1 and 3 * bits <= qubit_count])
        data = draw_data(generator, qubit_count // bits, classes)
        layer = {"units": 1, "weights": {"bits": int(bits), "range": [-limit, limit]}, "activation": activation}
        return {"data": data, "layers": [layer], "loss": loss}

    return generate


def _define_hidden_family(activation):
    """Two hidden units and a linear output, in a shape with at most `qubit_count` qubits and at least two fewer."""

    def generate(generator, qubit_count, draw_data):
        shapes = [
            (input_count, hidden_bits, output_bits)
            for input_count in range(2, 7)
            for hidden_bits in (1, 2, 3)
            for output_bits in range(max(1, hidden_bits - 1), hidden_bits + 2)
            if 0 <= qubit_count - 2 * (input_count * hidden_bits + output_bits) < 2
        ]
        weights = np.array([8.0 if bits > 1 else 1.0 for _, bits, _ in shapes])
        input_count, *widths = generator.choice(shapes, p=weights / weights.sum()).tolist()
        layers = [
            {"units": units, "weights": {"bits": bits, "range": [-1, 1]}, "activation": name}
            for units, bits, name in zip((2, 1), widths, (activation, "identity"), strict=True)
        ]
        classes = (-1, 1) if generator.random() < 0.7 else None
        return {"data": draw_data(generator, input_count, classes), "layers": layers, "loss": "mse"}

    return generate


FAMILIES = {
    "perceptron": _generate_perceptron,
    "committee": _generate_committee,
    "linear": _define_unit_family("identity", "mse", None),
    "sign": _define_unit_family("sign", "errors", (-1, 1)),
    "logistic": _define_unit_family("sigmoid", "mse", (0, 1)),
    "exp": _define_unit_family("exp(z)", "mse", None),
    "relu": _define_hidden_family("relu"),
    "tanh": _define_hidden_family("tanh"),
    "square": _define_hidden_family("square"),
    "labs": lambda generator, qubit_count, _draw_data: build_labs(qubit_count, generator.choice([-1, 1], qubit_count)),
    "maxcut": _generate_maxcut,
    "sat": _generate_sat,
    "wells": _generate_wells,
    "wide-exp": _define_unit_family("exp(z)", "mse", None, limit=3),
}


def draw_synthetic_data(generator, input_count, classes):
    """Correlated, skewed inputs, labelled by a noisy random teacher."""
    common = generator.normal(size=(ROW_COUNT, 1)) * generator.uniform(0, 2, input_count)
    inputs = _standardize(generator.normal(size=(ROW_COUNT, input_count)) + common)
    inputs = _standardize(inputs + generator.uniform(0, 0.3, input_count) * inputs**2)
    scores = _standardize(inputs @ generator.normal(size=input_count))
    scores += generator.uniform(0.2, 1.2) * generator.normal(size=ROW_COUNT)
    return _build_data(inputs, scores, scores > generator.uniform(-0.5, 0.5), classes)


def draw_real_data(generator, input_count, classes):
    """Random rows and columns of scikit-learn's diabetes (regression), wine or breast cancer data."""
    from sklearn import datasets

    classification = [datasets.load_wine, datasets.load_breast_cancer]
    inputs, labels = (generator.choice(classification) if classes else datasets.load_diabetes)(return_X_y=True)
    rows = generator.choice(len(inputs), ROW_COUNT, replace=False)
    columns = generator.choice(inputs.shape[1], input_count, replace=False)
    return _build_data(_standardize(inputs[rows][:, columns]), labels[rows], labels[rows] == 1, classes)


def _build_data(inputs, scores, is_positive, classes):
    labels = np.where(is_positive, classes[1], classes[0]) if classes else _standardize(scores).round(3)
    return {"X": inputs.round(3), "y": labels}


def _standardize(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def generate_problem(family, qubit_count, seed, draw_data=draw_synthetic_data):
    """A spec of `family` on about `qubit_count` qubits, which must be from 12 to 20."""
    generator = np.random.default_rng([seed, qubit_count, list(FAMILIES).index(family)])
    return FAMILIES[family](generator, qubit_count, draw_data)
