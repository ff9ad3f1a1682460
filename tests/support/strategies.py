"""Random small specs, as dicts."""

from hypothesis import assume
from hypothesis import strategies as st

from tests.support.reference import ACTIVATIONS, EXPRESSION_LOSSES, PENALTIES, count_reference_qubits

RATIONAL = tuple(name for name in ACTIVATIONS if name not in ("tanh", "sigmoid"))
POLYNOMIAL = ("identity", "square", "z**3 - z")
STEPS = ("step", "sign", "majority", "all")
LOSSES = ("mse", "linear", "errors", "perceptron", *EXPRESSION_LOSSES)
ENCODINGS = (
    "spin",
    "binary",
    {"bits": 2, "range": [-1, 1]},
    {"bits": 2, "range": [-0.5, 1.5], "endpoint": False},
)
INPUTS = ([0, 1], [-1, 1], [-2, -1, 0, 1, 3], [-0.3, 0, 0.1, 0.2, 0.7])


@st.composite
def draw_small_specs(draw, hidden=RATIONAL, output=RATIONAL, losses=LOSSES, max_qubits=7, max_layers=3):
    """Draw a network with any kind of weight, bias, sample weight and penalty, and with its labels as written."""

    def choose(options):
        return draw(st.sampled_from(list(options)))

    samples, width = draw(st.integers(1, 5)), draw(st.integers(1, 3))
    values = choose(INPUTS)
    inputs = [[choose(values) for _ in range(width)] for _ in range(samples)]
    votes_are_signed = {value for row in inputs for value in row} in ({-1}, {-1, 1})
    depth = draw(st.integers(1, max_layers))
    spec = {"data": {"X": inputs, "rescale_labels": False}, "layers": [], "loss": choose(losses)}
    for index in range(depth):
        names = [
            name for name in (output if index == depth - 1 else hidden) if not (name == "majority" and votes_are_signed)
        ]
        layer = {"units": draw(st.integers(1, 2)), "weights": choose(ENCODINGS), "activation": choose(names)}
        if draw(st.booleans()):
            links = [0, 1, -0.5, f"a{index}", f"b{index}", f"c{index}"]
            layer["pattern"] = [[choose(links) for _ in range(width)] for _ in range(layer["units"])]
        layer["bias"] = choose([0, 0, -1, 0.1, *ENCODINGS[:3]])
        spec["layers"].append(layer)
        if count_reference_qubits(spec) > max_qubits:
            layer.pop("pattern", None)
            layer |= {"weights": choose([1, -1, 0.5]), "bias": choose([0, -1])}
        width, votes_are_signed = layer["units"], layer["activation"] == "sign"
    labels = {"linear": [0, 1], "perceptron": [-1, 1], "errors": choose([[0, 1], [-1, 1]])}.get(
        spec["loss"], [-1, 0, 0.5, 2]
    )
    spec["data"]["y"] = [[choose(labels) for _ in range(width)] for _ in range(samples)]
    if spec["loss"] == "errors":
        is_unsigned = layer["activation"] in ("step", "majority", "all", "sigmoid", "relu", "square")
        spec["data"]["threshold"] = 0.5 if is_unsigned else choose([0, 0.5])
    if draw(st.booleans()):
        spec["data"]["weight"] = [choose([1, 2, 0.5]) for _ in range(samples)]
    if penalty := choose([None, *PENALTIES]):
        spec["penalty"] = penalty
    assume(count_reference_qubits(spec) > 0)
    return spec


@st.composite
def draw_multiclass_specs(draw, losses=("errors", "cross_entropy", "hinge", "perceptron", "linear", "mse")):
    """Draw a classifier of 2 to 4 classes, with one label column or one-hot columns, on at most 8 qubits."""

    def choose(*options):
        return draw(st.sampled_from(options))

    class_count, width, values, loss = choose(2, 3, 3, 4), choose(1, 2), choose(*INPUTS), choose(*losses)
    classes = [*range(class_count), *(choose(*range(class_count)) for _ in range(choose(0, 2)))]
    data = {"X": [[choose(*values) for _ in range(width)] for _ in classes], "y": [7 * k - 3 for k in classes]}
    if loss == "mse" or (loss in ("errors", "cross_entropy") and choose(False, True)):
        data |= {"y": [[int(k == index) for index in range(class_count)] for k in classes], "rescale_labels": False}
    if choose(False, True):
        data["weight"] = [choose(1, 2, 0.5) for _ in classes]
    biases = [choose(0, 0.5, -1) for _ in range(class_count)]
    activation = choose("identity", "identity", "relu", "sign")
    layers = [{"units": class_count, "weights": choose(*ENCODINGS[:2]), "bias": biases, "activation": activation}]
    if choose(False, True):
        weights = choose("spin", [[choose(1, 0, -0.5) for _ in range(width)] for _ in range(2)])
        layers.insert(0, {"units": 2, "weights": weights, "activation": choose("sign", "step", "relu", "square")})
    spec = {"data": data, "layers": layers, "loss": loss}
    assume(count_reference_qubits(spec) <= 8)
    return spec


@st.composite
def draw_convolution_specs(draw):
    """Draw one or two convolutions and a dense output, on at most 8 qubits."""

    def choose(*options):
        return draw(st.sampled_from(options))

    shape, values, loss = choose([1, 4], [2, 3], [3, 3], [4, 3]), choose(*INPUTS), choose("mse", "errors", "hinge")
    inputs = [[choose(*values) for _ in range(shape[0] * shape[1])] for _ in range(3)]
    spec = {"data": {"X": inputs, "y": [1, -1, 1], "shape": shape, "rescale_labels": False, "threshold": 0}}
    layers, channels = [], 1
    for _ in range(choose(1, 1, 2)):
        kernel, stride, units = [choose(1, min(2, size)) for size in shape], choose(1, 1, 2), choose(1, 2)
        layer = {"conv": {"kernel": kernel, "stride": stride}, "units": units, "bias": choose(0, -1, "spin")}
        fixed = [[choose(1, 0, -2) for _ in range(channels * kernel[0] * kernel[1])] for _ in range(units)]
        layer |= {"weights": choose("spin", "binary", fixed), "activation": choose("sign", "step", "relu", "square")}
        layers.append(layer)
        shape, channels = [(size - k) // stride + 1 for size, k in zip(shape, kernel, strict=True)], units
    output = {"units": 1, "weights": choose(1, "spin"), "bias": choose(0, "spin")}
    spec |= {"layers": [*layers, output], "loss": loss}
    if count_reference_qubits(spec) > 8:
        output["weights"] = 1
    assume(0 < count_reference_qubits(spec) <= 8)
    return spec
