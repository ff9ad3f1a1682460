"""Trained weights, with all that is needed to use them on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.data.columns import Columns
from hamcomp.data.scaling import apply_scales
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.numeric import Numbers, to_floats
from hamcomp.passes.errors import CompileError
from hamcomp.passes.evaluation.forward import AssignmentEvaluator
from hamcomp.passes.frontend.functions import parse_activation
from hamcomp.passes.frontend.shapes import LayerShape, iter_shapes
from hamcomp.passes.ir.network import Network, Parameter, Samples, Unit
from hamcomp.results.scores import fit_thresholds, predict_positive, to_class_indices
from hamcomp.results.weights_file import TrainedLayer, Weights, read_weights, to_python_number
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike
from hamcomp.spec.problem import Problem


@dataclass(frozen=True, repr=False)
class Model(Weights, Displayable):
    """Trained weights that can be applied to new rows."""

    def predict(self, rows: Any) -> NDArray[np.float64]:
        """Return the outputs for `rows`, an array, a data frame or a CSV file: one per row, or rows × outputs."""
        return self.unscale_outputs(self._compute_row_outputs(rows))

    def classify(self, rows: Any) -> NDArray[Any]:
        """Return the predicted labels of `rows`: one per row, or rows × label columns."""
        return self.decode_labels(self._compute_row_outputs(rows))

    def require_columns(self) -> Columns:
        if self.columns is None:
            message = "these are the values of a function's variables, not a network"
            raise CompileError(message, "predict needs weights trained on data")
        return self.columns

    def _compute_row_outputs(self, rows: Any) -> list[Numbers]:
        columns = self.require_columns()
        return self.compute_outputs(columns.read_raw_inputs(columns.open_table(rows)))

    def compute_outputs(self, raw_inputs: Exact) -> list[Numbers]:
        """Return each output unit's values on `raw_inputs`, which are first rescaled as in training."""
        inputs = apply_scales(self.require_columns().scales, raw_inputs)
        layers = tuple(map(_build_units, self.layers, iter_shapes(self.layers, inputs.shape[1]), strict=True))
        samples = Samples(inputs, inputs[:, :0], Exact.from_integers(np.ones(len(inputs), np.int8)))
        network = Network(layers, (), samples, (), classifies=None not in self.classes)
        evaluator = AssignmentEvaluator(network, samples, np.zeros((1, 0), np.uint8), exact=True)
        return [output[:, 0] for output in evaluator.compute_outputs()]

    def unscale_outputs(self, outputs: Sequence[Numbers]) -> NDArray[np.float64]:
        """Return `outputs` as floats, in the labels' units for regression."""
        pairs = zip(cycle(self.require_columns().labels), outputs, strict=False)
        return _stack_columns([to_floats(label.unscale(output)) for label, output in pairs])

    def decode_labels(self, outputs: Sequence[Numbers]) -> NDArray[Any]:
        """Return the classes that `outputs` predict, as the training table writes them."""
        if None in self.classes:
            raise CompileError("this is a regression model, so there are no classes", "use predict")
        labels, masks, columns = self.require_columns().labels, predict_positive(outputs, self.classes), []
        for label, indices in zip(labels, [to_class_indices(masks)] if len(labels) == 1 else masks, strict=True):
            names = [name if isinstance(name, str) else to_python_number(name) for name in label.classes]
            columns.append(np.array(names, object if isinstance(names[0], str) else None)[indices.astype(np.intp)])
        return _stack_columns(columns)

    def __str__(self) -> str:
        lines = [f"{name} = {float(value):.10g}" for name, value in self.variables.items()]
        for depth, layer in enumerate(self.layers, 1):
            kernel = f", a {'×'.join(map(str, layer.conv.kernel))} convolution" if layer.conv else ""
            lines.append(f"layer {depth} ({layer.activation}){kernel}")
            cells = [["." if weight is None else f"{float(weight):.4g}" for weight in row] for row in layer.weights]
            width = max(len(cell) for row in cells for cell in row)
            for row, bias in zip(cells, layer.biases, strict=True):
                suffix = f"  bias {float(bias):.4g}" if any(layer.biases) else ""
                lines.append(f"  [{' '.join(cell.rjust(width) for cell in row)}]{suffix}")
        return "\n".join(lines)


def _build_units(layer: TrainedLayer, shape: LayerShape) -> tuple[Unit, ...]:
    units, windows = [], shape.list_windows()
    for row, bias in zip(layer.weights, layer.biases, strict=True):
        links = {offset: Parameter("", weight) for offset, weight in enumerate(row) if weight is not None}
        weights, formula = tuple(links.values()), parse_activation(layer.activation, len(links))
        units += [Unit(tuple(s), weights, Parameter("", bias), formula) for s in windows[:, list(links)].tolist()]
    return tuple(units)


def _stack_columns(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.array(columns[0]) if len(columns) == 1 else np.column_stack(columns)


def load_weights(path: PathLike) -> Model:
    """Open the weights file at `path`."""
    return Model(**vars(read_weights(path)))


def decode_parameter(parameter: Parameter, bits: Sequence[int]) -> Fraction:
    """Return the value of `parameter` at the assignment `bits`."""
    return parameter.offset + parameter.step * sum(int(bits[q]) << index for index, q in enumerate(parameter.qubits))


def decode_model(problem: Problem, bits: Sequence[int]) -> Model:
    """Return the weights of `problem` at the assignment `bits`."""
    network = problem.network
    if problem.data is None:
        return Model(variables={parameter.name: decode_parameter(parameter, bits) for parameter in network.parameters})
    layers, shapes = [], iter_shapes(problem.layers, network.samples.inputs.shape[1])
    for layer, shape, all_units in zip(problem.layers, shapes, network.layers, strict=True):
        # The first position of each channel holds its weights.
        units, window = all_units[:: shape.position_count], shape.list_windows()[0].tolist()
        links = [{s: decode_parameter(w, bits) for s, w in zip(u.sources, u.weights, strict=True)} for u in units]
        weights = tuple(tuple(map(row.get, window)) for row in links)
        biases = tuple(decode_parameter(unit.bias, bits) for unit in units)
        layers.append(TrainedLayer(layer.activation, weights, biases, layer.conv))
    classes = fit_thresholds(problem, np.array([bits], np.uint8)).get(0, problem.classes)
    return Model(problem.data.columns, tuple(layers), classes)
