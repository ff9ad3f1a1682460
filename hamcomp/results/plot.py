"""The records from which a result is plotted."""

from dataclasses import replace

import numpy as np

from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.numeric import to_floats
from hamcomp.passes.frontend.encode import is_multiclass
from hamcomp.reporting.plots.result import InputPlane
from hamcomp.results.model import Model
from hamcomp.results.scores import find_positive_labels, predict_positive, to_class_indices
from hamcomp.spec.data import Dataset

_GRID_POINTS = 321


def record_input_plane(data: Dataset | None, model: Model, accuracy: float | None) -> InputPlane | None:
    """Evaluate the first label of `model`, whose train `accuracy` is given, over the plane of two inputs of `data`."""
    if data is None or data.raw_inputs.shape[1] != 2:
        return None
    points, label = data.raw_inputs.to_floats(), data.columns.labels[0]
    margins = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0) / 20, 1)
    axes = np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, _GRID_POINTS).T
    # Short decimals keep the exact forward pass in machine integers.
    grid = np.array(np.meshgrid(*(axis.round(4 - int(np.log10(np.ptp(axis)))) for axis in axes)))
    outputs = model.compute_outputs(Exact.from_decimals(grid.reshape(2, -1).T))
    # Without one class for each output, only the first label is drawn.
    count = len(outputs) if is_multiclass(model.classes) else 1
    columns = replace(data.columns, labels=data.columns.labels[:count])
    if label.classes:
        grid_values = to_class_indices(predict_positive(outputs[:count], model.classes[:count])) * 1.0
        point_values = to_class_indices(find_positive_labels(data.train.labels, model.classes[:count])) * 1.0
    else:
        grid_values, point_values = (to_floats(label.unscale(v)) for v in (outputs[0], data.train.labels[:, 0]))
    name, grid_values = label.name if len(columns.labels) == 1 else "class", grid_values.reshape(grid[0].shape)
    return InputPlane(columns.input_names, name, columns.class_names, grid, grid_values, points, point_values, accuracy)
