"""A plain forward pass in fractions, straight from the spec's definition. It shares no encoding with the product."""

import math
from fractions import Fraction as F
from itertools import product

import numpy as np

ACTIVATIONS = {
    "identity": lambda z, n: z,
    "square": lambda z, n: z * z,
    "step": lambda z, n: F(z >= 0),
    "sign": lambda z, n: F(1 if z >= 0 else -1),
    "majority": lambda z, n: F(z >= F(n, 2)),
    "all": lambda z, n: F(z >= n),
    "relu": lambda z, n: max(z, F(0)),
    "tanh": lambda z, n: F(math.tanh(z)),
    "sigmoid": lambda z, n: (1 + F(math.tanh(z / 2))) / 2,
    "z**3 - z": lambda z, n: z**3 - z,
    "z**3": lambda z, n: z**3,
    "abs(z) / 2": lambda z, n: abs(z) / 2,
}
NAMED_LOSSES = {
    "mse": lambda out, y: (out - y) ** 2,
    "hinge": lambda out, y: max(F(0), 1 - y * out),
    "cross_entropy": lambda out, y: F(np.logaddexp(0, float(-out if y == 1 else out))),
}
EXPRESSION_LOSSES = {
    "abs(Y - y)": lambda out, y: abs(out - y),
    "max(0, 1 - y*Y)": lambda out, y: max(F(0), 1 - y * out),
    "Y^2 - abs(y)*Y": lambda out, y: out**2 - abs(y) * out,
}
PENALTIES = {None: lambda w: 0, "0.01*w**2": lambda w: w * w / 100, "abs(w)": abs}


def to_fraction(number):
    return F(str(number))


def to_fraction_rows(values):
    return [[to_fraction(cell) for cell in (row if hasattr(row, "__len__") else [row])] for row in values]


def decode(spec, bits):
    """Each layer's units as (links, bias), the trained values, and the number of bits read."""
    trained, shared, used = [], {}, 0

    def read_value(encoding):
        nonlocal used
        if not isinstance(encoding, str | dict):
            return to_fraction(encoding)
        if isinstance(encoding, str):
            encoding = {"bits": 1, "range": [-1 if encoding == "spin" else 0, 1]}
        low, high = map(to_fraction, encoding["range"])
        k = sum(int(bit) << index for index, bit in enumerate(bits[used : used + encoding["bits"]]))
        used += encoding["bits"]
        trained.append(low + (high - low) * k / (2 ** encoding["bits"] - encoding.get("endpoint", True)))
        return trained[-1]

    def read_link(layer, unit, index):
        if "pattern" not in layer:
            weights = layer["weights"]
            return read_value(weights[unit][index] if isinstance(weights, list) else weights)
        link = layer["pattern"][unit][index]
        if not isinstance(link, str):
            return to_fraction(link) or None
        if link not in shared:
            shared[link] = read_value(layer["weights"])
        return shared[link]

    layers, fan_in = [], len(to_fraction_rows(spec["data"]["X"][:1])[0])
    height, width = spec["data"].get("shape", (1, fan_in))
    for layer in spec["layers"]:
        windows = [range(fan_in)]
        if "conv" in layer:
            (rows, columns), stride = layer["conv"]["kernel"], layer["conv"].get("stride", 1)
            tops, lefts = range(0, height - rows + 1, stride), range(0, width - columns + 1, stride)
            offsets = list(product(range(fan_in // (height * width)), range(rows), range(columns)))
            windows = [[(c * height + y + i) * width + x + j for c, i, j in offsets] for y, x in product(tops, lefts)]
            height, width = len(tops), len(lefts)
        units, bias = [], layer.get("bias", 0)
        for unit in range(layer["units"]):
            kernel = [read_link(layer, unit, index) for index in range(len(windows[0]))]
            offset = read_value(bias[unit] if isinstance(bias, list) else bias)
            units += [
                ({s: w for s, w in zip(window, kernel, strict=True) if w is not None}, offset) for window in windows
            ]
        layers.append(units)
        fan_in = len(units)
    return layers, trained, used


def count_reference_qubits(spec):
    return decode(spec, [])[2]


def compute_reference_outputs(spec, bits):
    """Samples × outputs."""
    layers = decode(spec, bits)[0]
    outputs = []
    for values in to_fraction_rows(spec["data"]["X"]):
        for layer, units in zip(spec["layers"], layers, strict=True):
            activation = ACTIVATIONS[layer.get("activation", "identity")]
            values = [
                activation(bias + sum(w * values[i] for i, w in links.items()), len(links)) for links, bias in units
            ]
        outputs.append(values)
    return outputs


def compute_reference_loss(spec, bits):
    """The loss as a Fraction; `bits` has qubit 0 first. `spec["data"]` holds X, y and perhaps weight."""
    layers, trained, _ = decode(spec, bits)
    labels, outputs = to_fraction_rows(spec["data"]["y"]), compute_reference_outputs(spec, bits)
    weights = [to_fraction(weight) for weight in spec["data"].get("weight", [1] * len(labels))]
    name, last = spec["loss"], spec["layers"][-1].get("activation")
    total, count = sum(map(PENALTIES[spec.get("penalty")], trained), F(0)), len(layers[-1])
    if count > len(labels[0]):
        values = sorted({row[0] for row in labels})
        negative = -1 if name in ("hinge", "perceptron", "max(0, 1 - y*Y)") else 0
        labels = [[1 if row[0] == value else negative for value in values] for row in labels]
    is_one_hot = count > 1 and "threshold" not in spec["data"] and all(row.count(1) == 1 for row in labels)
    if is_one_hot and name in ("errors", "cross_entropy"):
        for label, output, weight in zip(labels, outputs, weights, strict=True):
            if name == "errors":
                total += weight * (output.index(max(output)) != label.index(1))
            else:
                margins = [float(value - output[label.index(1)]) for value in output]
                total += weight * F(np.logaddexp.reduce(margins)) / sum(weights)
        return total
    for k, (links, _) in enumerate(layers[-1]):
        classes = sorted({row[k] for row in labels})
        classes = {(1,): [-1, 1], (-1,): [-1, 1], (0,): [0, 1]}.get(tuple(classes), classes)
        threshold = (
            F(1, 2) if last in ("step", "majority", "all", "sigmoid") else 0 if last == "sign" else F(sum(classes)) / 2
        )
        threshold = to_fraction(spec["data"].get("threshold", threshold))
        for label, output, weight in zip(labels, outputs, weights, strict=True):
            y, out = label[k], output[k]
            if name == "linear":
                total += weight * (-out if y else out)
            elif name == "errors":
                total += weight * ((out >= threshold) != (y == classes[-1]))
            elif name == "perceptron":
                total += weight * max(0, -y * out) / F(math.sqrt(max(len(links), 1)))
            else:
                total += weight * (NAMED_LOSSES | EXPRESSION_LOSSES)[name](out, y) / sum(weights)
    return total


def unpack_bits(state, qubits):
    return [state >> qubit & 1 for qubit in range(qubits)]


def tabulate_reference_loss(spec):
    qubits = count_reference_qubits(spec)
    return [compute_reference_loss(spec, unpack_bits(state, qubits)) for state in range(2**qubits)]


def compute_reference_state(table, gammas, betas):
    """The anneal's final state from its definition, with qubit k as bit k of the index."""
    losses = np.array([float(value) for value in table])
    state = np.full(len(losses), len(losses) ** -0.5, complex)
    index = np.arange(len(losses))
    for gamma, beta in zip(gammas, betas, strict=True):
        state *= np.exp(-1j * gamma * losses)
        for qubit in range(len(losses).bit_length() - 1):
            state = math.cos(beta / 2) * state + 1j * math.sin(beta / 2) * state[index ^ 1 << qubit]
    return state
