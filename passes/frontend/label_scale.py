"""Select the shift and divisor that bring regression labels within the reach of an output."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..algebra.expression import parse
from ..algebra.formula import make_symbol
from ..algebra.numeric import compute, to_floats
from .encode import Encoding, Layer
from .functions import get_loss, parse_activation
from .labels import MAX_MAGNITUDE, Floats, OutputRange, Pair, bound_outputs, bound_value, round_to_scale

_MAX_CLIPPED_VARIANCE = 0.01  # the fraction of the labels' variance that may lie outside the output's range
_MIN_RELATIVE_SPREAD = 0.02  # of the labels, relative to the width of the output's range, up to a width of 1
_MIN_RELATIVE_R2 = 0.5  # of a linear model on the labels as written, relative to that on rescaled labels
_DIVISOR_FACTORS = np.geomspace(0.5, 4, 13)
_MAX_FIT_WORK = 2**30  # rows × inputs²


def _evaluate_excess(loss: str, shift: float) -> Floats:
    """Return loss(Y, y) − loss(y, y) at probes on both sides of positive labels, all moved by `shift`."""
    formula = parse(get_loss(loss).text, ["Y", "y"])
    labels = np.array([[0.75], [3.0], [10.0]]) + shift
    values = to_floats(compute(formula, Y=labels + np.array([0, -0.5, -0.125, 0.125, 0.5]), y=labels))
    values = np.broadcast_to(values, (3, 5))
    return values[:, 1:] - values[:, :1]


def is_least_at_label(loss: str) -> bool:
    """Whether `loss` has a minimum at Y = y, so that labels are targets for the output and may be rescaled."""
    return bool((_evaluate_excess(loss, 0) >= 0).all())


def is_out_of_range(output: OutputRange, labels: Floats) -> bool:
    """Whether `labels` lie outside the range of `output` by a significant fraction of their variance."""
    clipped = np.mean((labels - labels.clip(*output.closure)) ** 2)
    return bool(clipped > _MAX_CLIPPED_VARIANCE * labels.var()) and output.low < output.high


class LabelScaler:
    """The scale of `labels` for output `output_index` of `layers` on `inputs`, under `loss`."""

    def __init__(self, layers: Sequence[Layer], inputs: Floats, labels: Floats, output_index: int, loss: str) -> None:
        self._layers, self._inputs, self._labels, self._output_index = layers, inputs, labels, output_index
        self._output = bound_outputs(layers, inputs)[output_index]
        # A shift would change the meaning of a loss such as abs(Y - y)/y.
        self._may_shift = np.allclose(_evaluate_excess(loss, 0), _evaluate_excess(loss, 2.5))
        self._coefficients = self._fit_least_squares()

    def is_ill_scaled(self) -> bool:
        """Whether the weights' steps or ranges do not suit labels that are within the output's range."""
        if self._coefficients is None:
            return bool(np.ptp(self._labels) < _MIN_RELATIVE_SPREAD * min(self._output.high - self._output.low, 1))
        residuals = self._compute_residuals(1.0)
        unscaled = np.mean((residuals - _round_to_grid(residuals.mean(), self._get_bias())) ** 2)
        scaled = self._measure_error(float(self.fit()[1]))
        return bool(self._labels.var() - unscaled < _MIN_RELATIVE_R2 * (self._labels.var() - scaled))

    def fit(self) -> Pair:
        """Return the shift and the divisor."""
        shift, divisor = self._fit_range() if self._coefficients is None else self._fit_linear(self._coefficients)
        return round_to_scale(shift, self._labels.std()) if self._may_shift else Fraction(0), divisor

    def _fit_range(self) -> tuple[float, Fraction]:
        """Give the labels the deviation of one input times the largest weights, centred in the output's range."""
        labels, (low, high) = self._labels, self._output.closure
        mean = bound_outputs(self._layers, self._inputs.mean(axis=0, keepdims=True))[self._output_index]
        gains = [max(map(abs, bound_value(layer.weights or Fraction(1)))) for layer in self._layers]
        deviation = float(np.prod(gains) * np.sqrt(self._inputs.var(axis=0).mean())) or 1.0
        divisor = max(labels.std() / min(deviation, MAX_MAGNITUDE), np.ptp(labels) / ((high - low) or 1))
        if not self._may_shift:
            divisor = max(divisor, np.abs(labels).max() / (max(-low, high) or 1))
        shift = labels.mean() - divisor * (mean.low + mean.high) / 2
        shift = min(max(shift, labels.max() - divisor * high), labels.min() - divisor * low)
        return shift, round_to_scale(divisor, divisor)

    def _fit_linear(self, coefficients: Floats) -> tuple[float, Fraction]:
        """Fit the least-squares `coefficients` into the weights' range, and the intercept onto an allowed bias."""
        gain = max(map(abs, bound_value(self._layers[0].weights)))
        divisors = [round_to_scale(value, value) for value in np.abs(coefficients).max() / gain * _DIVISOR_FACTORS]
        divisor = min(divisors, key=lambda value: self._measure_error(float(value)))
        bias = _round_to_grid(sum(bound_value(self._get_bias())) / 2, self._get_bias())
        return self._compute_residuals(float(divisor)).mean() - float(divisor) * bias, divisor

    def _fit_least_squares(self) -> Floats | None:
        """Return the least-squares coefficients if the network is one dense linear layer, else None."""
        layer, (row_count, input_count) = self._layers[0], self._inputs.shape
        is_dense = len(self._layers) == 1 and isinstance(layer.weights, Encoding) and not (layer.pattern or layer.conv)
        if not is_dense or parse_activation(layer.activation, input_count) != make_symbol("z"):
            return None
        if not self._may_shift or row_count <= input_count or row_count * input_count**2 > _MAX_FIT_WORK:
            return None
        centred = self._inputs - self._inputs.mean(axis=0)
        coefficients = np.linalg.lstsq(centred, self._labels - self._labels.mean(), rcond=1e-3)[0]
        return coefficients if (centred @ coefficients).std() > 1e-6 * self._labels.std() else None

    def _get_bias(self) -> Encoding | Fraction:
        bias = self._layers[0].bias
        return bias[self._output_index] if isinstance(bias, tuple) else bias

    def _compute_residuals(self, divisor: float) -> Floats:
        """Return the residuals of the least-squares fit, rounded to `divisor` × allowed weights."""
        weights = self._layers[0].weights
        assert self._coefficients is not None and isinstance(weights, Encoding)
        return self._labels - divisor * (self._inputs @ _round_to_grid(self._coefficients / divisor, weights))

    def _measure_error(self, divisor: float) -> float:
        return float(self._compute_residuals(divisor).var())


def _round_to_grid[Values: (float, Floats)](values: Values, allowed: Encoding | Fraction) -> Values:
    low, high = bound_value(allowed)
    step = float(allowed.step) if isinstance(allowed, Encoding) else 1.0
    return np.clip(low + step * np.rint((values - low) / step), low, high)
