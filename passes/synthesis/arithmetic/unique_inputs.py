"""The samples grouped by their inputs: rows with equal inputs are evaluated once, whatever their labels."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

import numpy as np

from ...algebra.formula import Formula
from ...ir.network import Network, Samples
from .coverage import Threshold
from .sums import InputSums, LaterSums
from .tables import OutputLoss, TableCache


class UniqueInputs:
    """The data that all batches of a plan share, computed lazily. A sample is an index into `inputs`."""

    def __init__(self, network: Network, thresholds: Mapping[Formula, Threshold], samples: Samples) -> None:
        self.network = network
        self.tables = TableCache()
        self.is_polynomial = not any(formula.functions for formula in network.formulas)
        self._thresholds = thresholds
        self._samples = samples
        # Inputs that no unit reads do not distinguish samples.
        used_inputs = sorted({source for unit in network.layers[0] for source in unit.sources})
        rows: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for index, row in enumerate(samples.inputs.counts[:, used_inputs].tolist()):
            rows[tuple(row)].append(index)
        self._rows = list(rows.values())
        self.inputs = samples.inputs[[indices[0] for indices in self._rows]]
        self._losses: dict[tuple[int, int], tuple[OutputLoss, float]] = {}
        self._later_sums: dict[bytes, LaterSums] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def first_layer(self) -> list[InputSums]:
        hidden = len(self.network.layers) > 1
        units = self.network.layers[0]
        return [InputSums(u, self.inputs, self._thresholds[u.activation] if hidden else None) for u in units]

    @cached_property
    def states(self) -> np.ndarray:
        return np.stack([sums.states for sums in self.first_layer], axis=1)

    def get_later_sums(self, sample: int) -> LaterSums:
        key = self.states[sample].tobytes()
        if key not in self._later_sums:
            self._later_sums[key] = LaterSums(self.network, self._thresholds, self.states[sample].tolist())
            connection_count = sum(len(unit.sources) for layer in self.network.layers[1:] for unit in layer)
            self.tables.work += 200 * connection_count
        return self._later_sums[key]

    def get_loss(self, sample: int, term: int) -> tuple[OutputLoss, float]:
        """Return loss term `term` of `sample` as a function of the output's pre-activation, and its factor."""
        if (sample, term) not in self._losses:
            loss_term, samples = self.network.terms[term], self._samples
            weights: defaultdict[int, int] = defaultdict(int)
            for row in self._rows[sample]:
                weights[int(samples.labels.counts[row, loss_term.label])] += int(samples.weights.counts[row])
            total = sum(weights.values())
            labels = tuple((y * samples.labels.unit, Fraction(w, total)) for y, w in sorted(weights.items()))
            activation = self.network.layers[-1][loss_term.outputs[0][1]].activation
            factor = float(loss_term.scale * samples.weights.unit * total)
            self._losses[sample, term] = OutputLoss(activation, loss_term, labels), factor
        return self._losses[sample, term]
