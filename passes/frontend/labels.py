"""Labels: derive class targets and thresholds from the values that an output can take.

Input:     layers, training inputs and a loss.
Output:    Classes, for a classification label.
Invariant: labels within the output's range are left as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import cycle
from math import floor, inf, log10

import numpy as np
from numpy.typing import NDArray

from ..algebra.expression import parse
from ..algebra.formula import Formula
from ..algebra.numeric import compute, to_floats
from .encode import Classes, Encoding, Layer, Link
from .functions import LOSSES, get_loss, parse_activation
from .shapes import iter_shapes

type Floats = NDArray[np.float64]
type Pair = tuple[Fraction, Fraction]

SIGNED, UNSIGNED = (Fraction(-1), Fraction(1)), (Fraction(0), Fraction(1))

MAX_MAGNITUDE = 1e100
_TOLERANCE = 1e-6  # relative to the width of a range
_MIN_TARGET_GAP = 0.02  # relative to the width of a range, up to a width of 1
_GRID_POINTS = 513
_WIDE_GRID = np.concatenate([sign * np.geomspace(1e-3, 1e8, 256) for sign in (-1, 1)])


@dataclass(frozen=True)
class OutputRange:
    """Bounds on one unit's output over all allowed weights and all training rows."""

    low: float
    high: float
    infimum: float  # of the activation over all z, or −∞
    supremum: float
    levels: Pair | None  # the activation's values, if it has exactly two

    @property
    def closure(self) -> tuple[float, float]:
        """The range, extended to the activation's finite limits: a sigmoid can be trained towards 0 and 1."""
        return self.low if self.infimum == -inf else self.infimum, self.high if self.supremum == inf else self.supremum

    def can_fit(self, targets: Pair) -> bool:
        """Whether the `targets` are distinguishable, and within range or about evenly on either side of it."""
        if self.levels:
            return sum(targets) == sum(self.levels)
        (low, high), margin = self.closure, _TOLERANCE * (self.high - self.low)
        is_inside = low - margin <= targets[0] and targets[1] <= high + margin
        is_centred = abs(sum(targets) - self.low - self.high) <= (self.high - self.low) / 2
        is_resolvable = targets[1] - targets[0] >= _MIN_TARGET_GAP * min(self.high - self.low, 1)
        return ((is_inside or is_centred) and is_resolvable) or not margin

    def select_threshold(self, preferred: Fraction) -> Fraction:
        """Return `preferred` if outputs can lie on both sides of it, and otherwise a threshold for which they can."""
        if self.levels:
            return (self.levels[0] + self.levels[1]) / 2
        width = self.high - self.low
        for threshold in (preferred, Fraction(1, 2)):
            if not width or self.low < threshold - _TOLERANCE * min(width, 1) <= self.high:
                return threshold
        return round_to_scale((self.low + self.high) / 2, width)


def bound_outputs(layers: Sequence[Layer], inputs: Floats) -> list[OutputRange]:
    """Return the range of each output of `layers` on `inputs` (rows × inputs), by interval arithmetic."""
    ranges: list[OutputRange] = []
    for layer, shape in zip(layers, iter_shapes(layers, inputs.shape[1]), strict=True):
        # Units without a pattern have the same range of weights, so one row represents them all.
        rows, windows = layer.pattern or (("",) * shape.window_size,), shape.list_windows()
        weight_low, weight_high = np.array([[_bound_link(layer, link) for link in row] for row in rows]).T
        if ranges:
            # All positions of a channel share one range, so one window represents them all.
            ends = np.array([(ranges[source].low, ranges[source].high) for source in windows[0]])
            corners = np.array([x[:, None] * w for x in ends.T for w in (weight_low, weight_high)])
            z_low, z_high = corners.min(axis=0).sum(axis=0), corners.max(axis=0).sum(axis=0)
        else:
            z_low, z_high = np.full(len(rows), inf), np.full(len(rows), -inf)
            for window in windows:
                positive, negative = np.maximum(inputs[:, window], 0), np.minimum(inputs[:, window], 0)
                z_low = np.minimum(z_low, (positive @ weight_low + negative @ weight_high).min(axis=0))
                z_high = np.maximum(z_high, (positive @ weight_high + negative @ weight_low).max(axis=0))
        biases = layer.bias if isinstance(layer.bias, tuple) else [layer.bias]
        bias_low, bias_high = np.array(list(map(bound_value, biases))).T
        formulas = cycle(parse_activation(layer.activation, len(row) - row.count(None)) for row in rows)
        channels = list(map(_bound_activation, formulas, z_low + bias_low, z_high + bias_high, strict=False))
        ranges = [unit for unit in channels for _ in range(layer.units // len(channels) * shape.position_count)]
    return ranges


def merge_ranges(ranges: Sequence[OutputRange]) -> OutputRange:
    """Return the hull of the `ranges` of outputs that share an activation."""
    return replace(ranges[0], low=min(unit.low for unit in ranges), high=max(unit.high for unit in ranges))


def _bound_link(layer: Layer, link: Link) -> tuple[float, float]:
    return bound_value(layer.weights if isinstance(link, str) else link)


@lru_cache(maxsize=64)
def bound_value(value: Encoding | Fraction | None) -> tuple[float, float]:
    ends = (value.low, value.low + value.step * (2**value.bits - 1)) if isinstance(value, Encoding) else (value or 0,)
    return max(float(ends[0]), -MAX_MAGNITUDE), min(float(ends[-1]), MAX_MAGNITUDE)


@lru_cache(maxsize=256)
def _bound_activation(activation: Formula, z_low: float, z_high: float) -> OutputRange:
    """Sample `activation` on a grid, which, unlike an enclosure, yields only values that it takes."""

    def evaluate(*grids: Sequence[float] | Floats) -> Floats:
        values = to_floats(compute(activation, z=np.concatenate(grids)))
        return values[~np.isnan(values)].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)

    z_low, z_high = np.clip(np.nan_to_num([z_low, z_high]), -MAX_MAGNITUDE, MAX_MAGNITUDE)
    attained = evaluate(np.linspace(z_low, z_high, _GRID_POINTS), np.append(_WIDE_GRID, 0).clip(z_low, z_high))
    if not attained.size:
        return OutputRange(-MAX_MAGNITUDE, MAX_MAGNITUDE, -inf, inf, None)
    values = np.unique(np.concatenate([attained, evaluate(_WIDE_GRID, [0.0])]))
    margin, distant = _TOLERANCE * (values[-1] - values[0]), evaluate([-1e150, 1e150])
    infimum = -inf if values[0] <= -MAX_MAGNITUDE or (distant < values[0] - margin).any() else float(values[0])
    supremum = inf if values[-1] >= MAX_MAGNITUDE or (distant > values[-1] + margin).any() else float(values[-1])
    levels = (_to_simple_fraction(values[0]), _to_simple_fraction(values[1])) if len(values) == 2 else None
    return OutputRange(float(attained.min()), float(attained.max()), infimum, supremum, levels)


def _to_simple_fraction(value: float) -> Fraction:
    simple = Fraction(value).limit_denominator(1000)
    return simple if float(simple) == value else Fraction(f"{value:.12g}")


def round_to_scale(value: float, scale: float) -> Fraction:
    """Round `value` to the third significant digit of `scale`, which keeps exact coefficients short."""
    unit = Fraction(10) ** (floor(log10(scale)) - 2)
    return round(value / unit) * unit


def is_distance(loss: str) -> bool:
    """Whether `loss` is 0 wherever Y = y, so that labels are targets for the output."""
    if loss == "errors":
        return True
    probes = np.array([-2.5, 0.25, 3.0])
    return not to_floats(compute(parse(get_loss(loss).text, ["Y", "y"]), Y=probes, y=probes)).any()


def is_constant_at(loss: str, target: Fraction) -> bool:
    """Whether `loss` ignores the output for the label `target`, as max(0, 1 − y·Y) does for 0."""
    formula = parse(get_loss(loss).text, ["Y", "y"]) if loss not in LOSSES else None
    return formula is not None and np.ptp(to_floats(compute(formula, Y=_WIDE_GRID, y=np.array(float(target))))) == 0


def encode_classes(output: OutputRange, loss: str, values: Pair | None, rescale: bool | None) -> Classes:
    """Select the targets and the threshold of two classes, for an `output` trained under `loss`.

    `values` are the ascending numeric labels, or None for text. They are the targets if `rescale` is False, or if it
    is None and the output can fit them.
    """
    if fixed := get_loss(loss).targets:
        targets = Fraction(fixed[0]), Fraction(fixed[1])
    elif values and (rescale is False or (rescale is None and _is_valid(output, loss, values))):
        targets = values
    elif not is_distance(loss):
        targets = SIGNED if output.infimum < 0 else UNSIGNED
    else:
        fitting = (pair for pair in (SIGNED, UNSIGNED) if output.can_fit(pair))
        width = output.high - output.low
        targets = (
            output.levels
            or next(fitting, None)
            or (round_to_scale(output.low, width), round_to_scale(output.high, width))
        )
    midpoint = Fraction(0) if get_loss(loss).is_logit else (targets[0] + targets[1]) / 2
    return Classes(*targets, output.select_threshold(midpoint))


def _is_valid(output: OutputRange, loss: str, values: Pair) -> bool:
    # In a formula such as -y*Y, the labels ±1 or 0 and 1 are coefficients and need not be attainable.
    return output.can_fit(values) or (values in (SIGNED, UNSIGNED) and not is_distance(loss))
