"""One unit under a hinge-shaped loss, as 16-bit margins: sixteen samples to an instruction.

The shape is inferred from a table of the unit's own formulas, so it covers `errors`, `perceptron`, and any expression
that is flat on one side of a threshold and linear on the other.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.algebra.numeric import compute
from hamcomp.passes.ir.network import Network, Samples, Unit

_MAX_PRE_ACTIVATION = 2**13  # pre-activation, so that a margin and a change in it fit 16 bits
_MAX_SAMPLES = 2**14
_MAX_ENTRIES = 2**27
_MAX_LABELS = 16
_LANES = 16


class Margins(NamedTuple):
    """The loss is floor + Σ over negative margins m of (jump − hinge_gradient × m)."""

    columns: NDArray[np.int16]  # what setting each qubit adds to each sample's margin
    start: NDArray[np.int16]  # the margins with every bit 0
    jump: float
    hinge_gradient: float
    floor: float
    margins: NDArray[np.int16]  # by replica


@dataclass(frozen=True)
class MarginPlan:
    """The part of Margins that all runs share."""

    shared: Margins

    @property
    def qubits(self) -> int:
        return len(self.shared.columns)

    @property
    def work(self) -> float:
        """A flip's cost, in the float operations that would take as long."""
        return 100 + len(self.shared.start) / 3

    def count_bytes(self, replicas: int) -> int:
        return replicas * self.shared.start.nbytes

    def allocate_state(self, replicas: int) -> Margins:
        return self.shared._replace(margins=np.zeros((replicas, len(self.shared.start)), np.int16))


def try_plan_margins(network: Network) -> MarginPlan | None:
    """Return the plan of `network`, or None if it does not have this form."""
    samples, term = network.samples, network.terms[0] if network.terms else None
    if term is None or term.label is None or sum(map(len, network.layers)) > 1 or network.penalty or network.numerical:
        return None
    if len(samples) > min(_MAX_SAMPLES, _MAX_ENTRIES // network.qubits) or np.ptp(samples.weights.counts):
        return None
    unit = network.layers[0][0]
    labels, label_of = np.unique(samples.labels.counts[:, term.label], return_inverse=True)
    affine = _build_affine_form(unit, samples, network.qubits) if len(labels) <= _MAX_LABELS else None
    if affine is None:
        return None
    rows, max_magnitude = affine
    lattice = np.arange(-max_magnitude, max_magnitude + 1)
    output = compute(unit.activation, z=Exact.from_integers(lattice, rows.unit))
    table = compute(term.formula, Y=output, y=samples.labels.with_counts(labels[:, None]))
    if not isinstance(table, Exact) or table.bound >= 2**40:
        return None

    values = np.broadcast_to(table.counts, (len(labels), len(lattice))).astype(np.int64)
    signs = np.where(values[:, -1] <= values[:, 0], 1, -1)
    values = np.where(signs[:, None] > 0, values, values[:, ::-1])
    excess = values - values[:, -1:]
    edges = (excess != 0).sum(axis=1)
    longest = excess[edges.argmax()]
    hinge_gradient = int(longest[0] - longest[1]) if edges.max() > 1 else 0
    jump = int(longest[0]) - hinge_gradient * int(edges.max())
    depths = edges[:, None] - np.arange(len(lattice))
    if not np.array_equal(excess, np.where(depths > 0, jump + hinge_gradient * depths, 0)):
        return None

    # Padding has margin 0, which costs nothing.
    margins = np.zeros((network.qubits + 1, -(-len(samples) // _LANES) * _LANES), np.int16)
    margins[:, : len(samples)] = rows.counts * signs[label_of].astype(np.int16)
    margins[-1, : len(samples)] += (max_magnitude - edges[label_of]).astype(np.int16)
    scale = term.scale * table.unit * samples.weights[:1].to_fractions()[0]
    floor = float(scale * int(values[label_of, -1].sum()))
    return MarginPlan(
        Margins(margins[:-1], margins[-1], float(scale * jump), float(scale * hinge_gradient), floor, margins[:0])
    )


def _build_affine_form(unit: Unit, samples: Samples, qubits: int) -> tuple[Exact, int] | None:
    """Return the rows of z's coefficients (qubits, then the constant) and the largest |z| in their unit."""
    form = unit.compute_affine_form(samples.inputs)
    parts = Exact.join([form.coefficients.T, form.constants[None]], np.concatenate).normalize()
    if parts.bound > _MAX_PRE_ACTIVATION:
        return None
    rows = np.zeros((qubits + 1, len(samples)), np.int32)
    rows[[*form.qubits, qubits]] = parts.counts
    extremes = [rows[-1] + clip(rows[:-1], 0).sum(axis=0) for clip in (np.minimum, np.maximum)]
    max_magnitude = int(np.abs(extremes).max())
    return (Exact.from_integers(rows, parts.unit), max_magnitude) if max_magnitude <= _MAX_PRE_ACTIVATION else None
