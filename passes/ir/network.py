"""The encoded network: every weight is an affine form in bits, and the loss a sum over samples."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..algebra.exact import Exact
from ..algebra.formula import Formula
from ..algebra.functions import JUMPS


@dataclass(frozen=True)
class Parameter:
    """offset + step·k, where k is the integer on `qubits`, least significant bit first.

    A fixed value has no qubits. A shared weight is one Parameter used by several links.
    """

    name: str
    offset: Fraction
    step: Fraction = Fraction(0)
    qubits: range = range(0)

    @property
    def last(self) -> Fraction:
        """The value with every bit set."""
        return self.offset + self.step * (2 ** len(self.qubits) - 1)

    def __str__(self) -> str:
        bits = "".join(f" + {self.step * 2**bit}·T{qubit}" for bit, qubit in enumerate(self.qubits))
        return f"{self.name} = {self.offset}{bits}"


@dataclass(frozen=True, eq=False)
class AffineForm:
    """z = constants[s] + coefficients[s] · (the bits on `qubits`), for each sample s."""

    qubits: list[int]  # ascending
    coefficients: Exact  # samples × qubits
    constants: Exact


@dataclass(frozen=True)
class Unit:
    """activation(z), with z = bias + Σ weight · (output of its source in the previous layer)."""

    sources: tuple[int, ...]
    weights: tuple[Parameter, ...]
    bias: Parameter
    activation: Formula  # in z

    def compute_affine_form(self, inputs: Exact) -> AffineForm:
        """Return a first-layer unit's pre-activation on `inputs` (samples × inputs) as a function of the bits."""
        parameters = [*self.weights, self.bias]
        ones = Exact.from_integers(np.ones((len(inputs), 1), np.int8))
        values = Exact.join([inputs[:, list(self.sources)], ones], np.hstack)
        constants = (values * Exact.from_fractions([p.offset for p in parameters])).sum(1)
        bits = sorted((q, link, bit) for link, p in enumerate(parameters) for bit, q in enumerate(p.qubits))
        qubits, links, exponents = np.array(bits, np.int64).reshape(-1, 3).T
        steps = Exact.from_fractions([p.step for p in parameters])[links] * Exact.from_integers(1 << exponents)
        coefficients = values[:, links] * steps
        # A shared weight has one column per link, and these columns are summed.
        starts = np.flatnonzero(np.diff(qubits, prepend=-1))
        if len(starts) < len(qubits):
            wide = coefficients.widen(len(parameters))
            coefficients = wide.with_counts(np.add.reduceat(wide.counts, starts, axis=1, dtype=wide.counts.dtype))
        return AffineForm(qubits[starts].tolist(), coefficients, constants)


@dataclass(frozen=True)
class LossTerm:
    """scale · Σ over samples of (sample weight × formula)."""

    formula: Formula
    scale: Fraction
    outputs: tuple[tuple[str, int], ...]  # (symbol, index of the output unit) pairs
    label: int | None = None  # the label column bound to the symbol y
    is_argmax_error: bool = False  # the formula is y·[output `label` is not the first largest], with y 0 or 1

    @property
    def degree(self) -> int | None:
        """The degree in the outputs, or None if the formula is not a polynomial in them."""
        return self.formula.compute_degree({name for name, _ in self.outputs})


@dataclass(frozen=True, eq=False)
class Samples:
    inputs: Exact  # samples × inputs, after any rescaling
    labels: Exact  # samples × outputs
    weights: Exact  # one per sample, not negative

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: object) -> Samples:
        return Samples(self.inputs[rows], self.labels[rows], self.weights[rows])

    def merge_duplicates(self) -> Samples:
        """Return the distinct rows, with the weights of duplicates summed and rows of weight 0 removed."""
        weighted = self if self.weights.counts.all() else self[self.weights.counts != 0]
        rows = np.ascontiguousarray(np.hstack([weighted.inputs.counts, weighted.labels.counts]))
        if rows.dtype == object or not rows.size:
            keys = map(tuple, rows.tolist())
        else:
            keys = rows.view(f"V{rows[0].nbytes}").ravel().tolist()
        first_indices: dict[object, int] = {}
        representatives = np.array([first_indices.setdefault(key, index) for index, key in enumerate(keys)], np.intp)
        weights = weighted.weights.widen(len(weighted)).counts
        totals = np.zeros_like(weights)
        np.add.at(totals, representatives, weights)
        kept = np.flatnonzero(totals)
        return Samples(
            weighted.inputs[kept], weighted.labels[kept], Exact.from_integers(totals[kept], weighted.weights.unit)
        )


@dataclass(frozen=True, eq=False)
class Network:
    """The loss is the sum of `terms`, plus `penalty` (a formula in w) of each trained parameter.

    A function to minimise has the same form: one sample, no inputs, and one unit per variable.
    """

    layers: tuple[tuple[Unit, ...], ...]
    parameters: tuple[Parameter, ...]  # the trained ones, in qubit order
    samples: Samples
    terms: tuple[LossTerm, ...]
    penalty: Formula | None = None
    classifies: bool = False  # whether the outputs are compared with a class threshold outside the loss
    readouts: tuple[Formula, ...] = ()  # if given, the output activations in z, which `terms` already include

    @property
    def qubits(self) -> int:
        return self.parameters[-1].qubits.stop if self.parameters else 0

    @cached_property
    def distinct_samples(self) -> Samples:
        return self.samples.merge_duplicates()

    @cached_property
    def formulas(self) -> set[Formula]:
        used = {unit.activation for layer in self.layers for unit in layer}
        return used | {term.formula for term in self.terms} | ({self.penalty} if self.penalty else set())

    @property
    def numerical(self) -> bool:
        """Whether some value is computed in floating point, as after tanh."""
        return any(formula.numerical for formula in self.formulas)

    @cached_property
    def has_jumps(self) -> bool:
        """Whether a rounding error could change the loss or a predicted class discontinuously."""
        return self.classifies or any(formula.functions & JUMPS for formula in self.formulas)

    def __str__(self) -> str:
        shape = "-".join(map(str, [self.samples.inputs.shape[1], *map(len, self.layers)]))
        return f"{shape} network, {len(self.parameters):,} trained values on {self.qubits:,} qubits"
