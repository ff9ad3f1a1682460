"""Estimate a network with one very wide hidden layer from two narrower copies, without planning each unit.

The gates per unit are linear in the width of the next layer's counters, which grows as log₂ of the number of units.
"""

from dataclasses import replace
from fractions import Fraction
from math import log2

from ...ir.network import Network, Parameter
from ...ir.t_counts import TCounts
from .coverage import MAX_COUNTER_BITS
from .planning import plan

_MIN_WIDE_UNITS = 2048
_MIN_COPY_UNITS = 256  # of the wider copy; the other has a quarter as many


def find_wide_layer(network: Network) -> int | None:
    """Return the index of the only wide hidden layer, if there is one and the next layer's sums fit a counter."""
    wide = [depth for depth, layer in enumerate(network.layers) if len(layer) >= _MIN_WIDE_UNITS]
    if len(wide) != 1 or wide[0] == len(network.layers) - 1:
        return None
    spans = (sum(2 ** len(weight.qubits) for weight in unit.weights) for unit in network.layers[wide[0] + 1])
    return wide[0] if max(spans) < 2 ** (MAX_COUNTER_BITS - 1) else None


class ExtrapolatedPlan:
    """The estimated counts of `plan(network)`, where `depth` is the index of the wide layer."""

    exact = False

    def __init__(self, network: Network, depth: int) -> None:
        self._unit_count = len(network.layers[depth])
        wider = self._unit_count >> (self._unit_count // _MIN_COPY_UNITS).bit_length() - 1
        self._sizes = wider // 4, wider
        self._plans = small, large = [plan(_resize_layer(network, depth, size)) for size in self._sizes]
        self.cx = self._extrapolate_gates(small.cx, large.cx)
        per_unit = round((large.ancillas - small.ancillas) / (wider - wider // 4))
        counters = self._extrapolate(small.ancillas - per_unit * (wider // 4), large.ancillas - per_unit * wider)
        self.ancillas = per_unit * self._unit_count + max(0, round(counters))

    def count_t_gates(self) -> TCounts:
        small, large = (narrow.count_t_gates().get_counts() for narrow in self._plans)
        return TCounts(**{name: self._extrapolate_gates(small[name], large[name]) for name in large})

    def _extrapolate_gates(self, small: int, large: int) -> int:
        per_unit = small / self._sizes[0], large / self._sizes[1]
        # A falling cost per unit is a fixed cost that is spread more thinly, and no trend.
        return round(self._unit_count * max(self._extrapolate(*per_unit), per_unit[1]))

    def _extrapolate(self, small: float, large: float) -> float:
        """Extend the values at the two copies' sizes linearly in the logarithm of the size."""
        return large + (large - small) * log2(self._unit_count / self._sizes[1]) / log2(self._sizes[1] / self._sizes[0])


def _resize_layer(network: Network, depth: int, size: int) -> Network:
    """Keep `size` evenly spaced units of layer `depth`, and scale the next layer's weights to keep its range."""
    layers = list(network.layers)
    kept = {index * len(layers[depth]) // size: index for index in range(size)}
    factor = Fraction(round(len(layers[depth]) / size))

    def scale(weight: Parameter) -> Parameter:
        return replace(weight, offset=weight.offset * factor, step=weight.step * factor)

    layers[depth] = tuple(layers[depth][index] for index in kept)
    layers[depth + 1] = tuple(
        replace(
            unit,
            sources=tuple(kept[source] for source in unit.sources if source in kept),
            weights=tuple(scale(w) for w, source in zip(unit.weights, unit.sources, strict=True) if source in kept),
        )
        for unit in layers[depth + 1]
    )
    return replace(network, layers=tuple(layers))
