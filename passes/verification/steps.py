"""Split a stream of gates into Trotter steps, keeping one copy of each distinct cost layer.

Input:     Listings in order, and the schedule's γ values.
Output:    SteppedCircuit, or StructureMismatch.
The structure is `h` on each weight qubit; a cost layer and one `rx` per weight qubit for each step; a change of
basis, which may be empty; and the measurements.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import TooLarge
from ..ir.circuit import Circuit
from ..ir.gate_table import Kind
from ..progress import track
from .listing import MEASURE, Listing, Qubits, StructureMismatch
from .precision import Precision

MAX_LAYER_GATES = 2**26  # in all distinct cost layers together
ALL_QUBITS = range(2**31 - 1)

_MAX_COMPARED_LAYERS = 4


@dataclass(eq=False)
class LayerTemplate:
    """A cost layer as first seen, in `step` at `gamma`. Later steps may repeat it at their own γ."""

    listing: Listing
    gamma: float
    step: int
    observed_scaled: NDArray[np.bool_] | None = None  # the angles that differ in a step with another γ

    @property
    def scaled(self) -> NDArray[np.bool_]:
        """The angles proportional to γ. Unless observed, every RZ angle that is not a dyadic fraction of π."""
        if self.observed_scaled is not None:
            return self.observed_scaled
        mantissas = np.frexp(self.listing.angles / np.pi)[0] * 2**16
        return (self.listing.kinds == Kind.RZ) & (np.abs(mantissas - np.rint(mantissas)) > 2.0**-34)

    def bind(self, gamma: float) -> Listing:
        """Return the layer at `gamma`."""
        if gamma == self.gamma or not self.gamma:
            return self.listing
        return replace(self.listing, angles=self.listing.angles * np.where(self.scaled, gamma / self.gamma, 1))

    def match(self, layer: Listing, gamma: float) -> bool:
        """Return whether `layer` is this template at `gamma`, and record which angles scale."""
        own, precision = self.listing, Precision()
        if not (np.array_equal(layer.kinds, own.kinds) and np.array_equal(layer.operands, own.operands)):
            return False
        template = self
        if self.observed_scaled is None and gamma != self.gamma:
            is_changed = ~precision.compare_angles(layer.angles, own.angles, wrap=False)
            template = replace(self, observed_scaled=is_changed & (own.kinds == Kind.RZ))
        is_match = bool(precision.compare_angles(layer.angles, template.bind(gamma).angles, wrap=False).all())
        if is_match:
            self.observed_scaled = template.observed_scaled
        return is_match


@dataclass(frozen=True, eq=False)
class SteppedCircuit:
    opening: Listing
    layers: list[LayerTemplate]  # one for each step
    mixers: list[Listing]
    tail: Listing
    measurements: Listing  # in the order of the weight bits, once the caller has sorted them

    @property
    def templates(self) -> list[LayerTemplate]:
        return list(dict.fromkeys(self.layers))

    @property
    def distinct_parts(self) -> list[Listing]:
        return [self.opening, *(template.listing for template in self.templates), *self.mixers, self.tail]

    @cached_property
    def active_qubits(self) -> Qubits:
        """The measured qubits in weight order, then the others that have a gate, by index."""
        used = np.flatnonzero(np.bincount(np.concatenate([part.operands.ravel() for part in self.distinct_parts]) + 1))
        measured = self.measurements.targets
        return np.concatenate([measured, np.setdiff1d(used[used > 0] - 1, measured)]).astype(np.int32)


class _GateStream:
    def __init__(self, listings: Iterable[Listing], mixer_qubits: range, max_gates: int) -> None:
        self.max_gates = min(max_gates, MAX_LAYER_GATES)
        self._listings = iter(listings)
        self._mixer_qubits = mixer_qubits
        self._load(Listing.join([]))

    def _load(self, listing: Listing) -> None:
        self._listing, self._position = listing, 0
        is_boundary = find_mixer_gates(listing, self._mixer_qubits) | (listing.kinds == MEASURE)
        self._boundaries = np.append(np.flatnonzero(is_boundary), len(listing))

    def take(self, count: int | None = None) -> Listing:
        """Return up to `count` gates or, without a count, those before the next mixer gate or measurement."""
        parts, taken = [], 0
        while True:
            start = self._position
            stop = self._boundaries[self._boundaries.searchsorted(start)] if count is None else start + count - taken
            self._position = min(int(stop), len(self._listing))
            parts.append(self._listing[start : self._position])
            taken += self._position - start
            if count is None and taken > self.max_gates:
                message = f"a cost layer has over {self.max_gates:,} gates, the limit for this file"
                raise TooLarge(message, "check that this is the intended file")
            is_complete = self._position < len(self._listing) or taken == count
            if is_complete or (next_listing := next(self._listings, None)) is None:
                # Joining several parts copies them, so that a slice does not keep its whole chunk alive.
                return Listing.join([*parts, parts[0][:0]])
            self._load(next_listing)


def find_mixer_gates(listing: Listing, mixer_qubits: range) -> NDArray[np.bool_]:
    """Return a mask of the RX gates on `mixer_qubits`."""
    return (listing.kinds == Kind.RX) & (listing.targets >= mixer_qubits.start) & (listing.targets < mixer_qubits.stop)


def split_steps(
    listings: Iterable[Listing],
    weight_count: int,
    gammas: Sequence[float],
    mixer_qubits: range,
    qubit_names: Sequence[str],
    max_gates: int = MAX_LAYER_GATES,
) -> SteppedCircuit:
    """Split `listings` into one step for each of `gammas`. An RX on one of `mixer_qubits` belongs to a mixer."""
    stream = _GateStream(listings, mixer_qubits, max_gates)

    def take_row(kind: int, name: str, step: int | None = None) -> Listing:
        row = stream.take(weight_count)
        is_first = np.zeros(len(row), np.bool_)
        is_first[np.unique(row.targets, return_index=True)[1]] = True
        for index in np.flatnonzero((row.kinds != kind) | ~is_first):
            gate = row.format_gate(index, qubit_names)
            message = f"{gate} is where {name} needs gate {index + 1:,} of {weight_count:,}, one for each weight qubit"
            if index == 0 and kind != Kind.H:
                message = f"{gate} is in place of {name}; the spec has {len(gammas):,} steps"
            raise StructureMismatch(message, row.lines[index], step)
        if len(row) < weight_count:
            raise StructureMismatch(f"the file ends before {name} is complete", step=step)
        return row

    opening = take_row(Kind.H, "the opening 'h'")
    templates: list[LayerTemplate] = []
    layers, mixers, held_gates = [], [], 0
    for step, gamma in enumerate(track(gammas, "Reading the steps"), 1):
        layer = stream.take()
        template = next((known for known in templates[-_MAX_COMPARED_LAYERS:] if known.match(layer, gamma)), None)
        if template is None:
            templates.append(template := LayerTemplate(layer, gamma, step))
            if (held_gates := held_gates + len(layer)) > MAX_LAYER_GATES:
                message = f"the distinct cost layers have over {MAX_LAYER_GATES:,} gates, the limit"
                raise TooLarge(message, "verify the file as 'hamcomp compile' wrote it")
        layers.append(template)
        mixers.append(take_row(Kind.RX, "the mixer", step))
    tail = stream.take()
    for index in np.flatnonzero(tail.kinds != Kind.CX):
        message = f"{tail.format_gate(index, qubit_names)} comes after the spec's {len(gammas):,} steps"
        raise StructureMismatch(message, tail.lines[index])
    measurements = take_row(MEASURE, "the measurement")
    if len(rest := stream.take(1)):
        raise StructureMismatch(f"{rest.format_gate(0, qubit_names)} comes after the measurement", rest.lines[0])
    return SteppedCircuit(opening, layers, mixers, tail, measurements)


def iter_listings(circuit: Circuit) -> Iterator[Listing]:
    """Yield the blocks of `circuit`, then its measurements."""
    for gates, parameter in circuit.blocks:
        yield Listing.build(gates.kinds, gates.operands, gates.bind_angles(parameter))
    measured = circuit.layout.final if circuit.layout else range(circuit.qubits)
    yield Listing.build(MEASURE, [(-1, bit, qubit) for bit, qubit in enumerate(measured)])
