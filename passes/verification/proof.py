"""Prove the steps of a circuit, from the measurement back to the start.

The measurement says which qubit holds each weight bit. Running a cost layer backward gives the layout before it, so
routed circuits need no declared layout. Each distinct layer is checked once if only its scaled angles make the phase.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..algebra.masks import Masks, count_words
from ..ir.network import Network
from ..ir.polynomial import Polynomial
from ..ir.schedule import Schedule
from ..progress import track
from .assignments import select_assignments
from .comparison import check_single_edit, is_equivalent
from .listing import Listing, Mismatch, Qubits, StructureMismatch
from .parities import compare_terms, is_parity_network, trace_backward
from .phases import compare_phases, simulate_backward
from .precision import Precision, exceeds_tolerance
from .simulation import IN_SUPERPOSITION
from .steps import LayerTemplate, SteppedCircuit

# In simulated gates. Traced terms are a proof already, so there the simulation only checks the expansion itself.
_WORK_BUDGET, _TRACED_WORK_BUDGET = 2**29, 2**23
_EXHAUSTIVE_WORK_BUDGET = 2**33  # where only a check of every assignment can prove the layer
_MAX_COMPARED_TEMPLATES = 4


@dataclass(frozen=True)
class Specification:
    """What the circuit must apply. `get_terms` returns the network's Z terms, or None past the expansion's limits."""

    network: Network
    schedule: Schedule
    get_terms: Callable[[], Polynomial | None]
    tolerance: float
    seed: int
    is_routed: bool = False


@dataclass(frozen=True)
class Evidence:
    """How a cost layer was checked."""

    terms: int | None = None  # the Z terms that its rotations match; None if it was not traced
    dropped_terms: int = 0
    error_bound: float = 0.0  # on the change in the loss from those
    assignment_count: int = 0  # compared with the forward pass
    is_exhaustive: bool = False
    as_built: bool = False  # whether the gates are the compiler's own, up to the order of commuting gates

    @property
    def sampled(self) -> bool:
        return self.terms is None and not self.is_exhaustive


def prove_circuit(
    circuit: SteppedCircuit,
    specification: Specification,
    references: Iterable[SteppedCircuit],
    precision: Precision,
    qubit_names: Sequence[str],
) -> Evidence:
    """Return the weakest evidence over the steps of `circuit`, or raise Mismatch.

    `references` lazily yields the circuits that the compiler builds for the same spec.
    """
    prover = _Prover(circuit, specification, precision, qubit_names)
    evidence, failure = None, None
    is_parity = all(is_parity_network(template.listing) for template in circuit.templates)
    # Comparing first is stricter, but a reference is slow to build if it is routed, and adds nothing to a trace.
    if specification.is_routed or (is_parity and specification.get_terms() is not None):
        try:
            if not (evidence := prover.prove()).sampled:
                return evidence
        except Mismatch as mismatch:
            # Arithmetic may need no ancillas, and it sums its angles in floats; a reference may also name the gate.
            failure = mismatch
    edit = None
    for reference in references:
        try:
            if _compare_circuits(circuit, reference, specification.schedule, precision, qubit_names):
                names = dict(zip(reference.active_qubits, circuit.active_qubits, strict=True))
                reference_names = [qubit_names[names.get(qubit, 0)] for qubit in range(max(names) + 1)]
                reference_prover = _Prover(reference, specification, Precision(), reference_names, is_reference=True)
                return replace(evidence or reference_prover.prove(), as_built=True)
        except Mismatch as mismatch:
            # One changed gate can escape any sample of assignments, but not a comparison of the gates.
            edit = edit or mismatch
            if not is_parity:
                break
    if error := edit or failure:
        raise error
    return evidence or prover.prove()


def _compare_circuits(
    circuit: SteppedCircuit,
    reference: SteppedCircuit,
    schedule: Schedule,
    precision: Precision,
    qubit_names: Sequence[str],
) -> bool:
    """Return whether the circuits are equivalent. Raise Mismatch if their first differing layer is one edit apart."""
    if len(circuit.active_qubits) != len(reference.active_qubits):
        return False
    qubit_map = np.zeros(reference.active_qubits.max() + 1, np.int32)
    qubit_map[reference.active_qubits] = circuit.active_qubits
    relabelled = {known: replace(known, listing=known.listing.relabel(qubit_map)) for known in reference.templates}
    for template, known, gamma in zip(circuit.layers, reference.layers, schedule.gammas, strict=True):
        actual, expected = template.bind(gamma), relabelled[known]
        if not is_equivalent(actual, expected.bind(gamma), precision):
            try:
                check_single_edit(actual, expected, gamma, "the layer that hamcomp builds", precision, qubit_names)
            except Mismatch as mismatch:
                mismatch.step = template.step
                raise
            return False
    parts = zip(*([each.opening, *each.mixers, each.tail] for each in (circuit, reference)), strict=True)
    return all(is_equivalent(part, known_part.relabel(qubit_map), precision) for part, known_part in parts)


@dataclass
class _Prover:
    """A layout gives the qubit of each bit in the mixer's basis. A state has one row for each qubit: the parity
    mask of the weight bits that it holds, or its value in each simulated assignment."""

    circuit: SteppedCircuit
    specification: Specification
    precision: Precision
    qubit_names: Sequence[str]
    is_reference: bool = False
    _evidence: list[Evidence] = field(default_factory=list)

    def prove(self) -> Evidence:
        circuit, schedule = self.circuit, self.specification.schedule
        betas = schedule.get_mixer_angles(len(circuit.opening))
        measured = circuit.measurements.targets
        _, state = trace_backward(circuit.tail, self._scatter(self._weight_masks, measured))
        layout = _find_layout(state, self._encode(self._weight_masks), measured)
        if layout is None:
            line = circuit.tail.lines[0] if len(circuit.tail) else circuit.measurements.lines[0]
            message = f"the gates after the last {schedule.mixer} mixer do not leave the weights in binary"
            raise StructureMismatch(message, line)
        proved: dict[tuple[LayerTemplate, bytes], Qubits] = {}
        for index in track(range(len(schedule))[::-1], "Checking the steps"):
            self._check_mixer(circuit.mixers[index], layout, betas[index], index + 1)
            template, gamma = circuit.layers[index], schedule.gammas[index]
            key = template, layout.tobytes()
            if key in proved:
                layout = proved[key]
                continue
            try:
                layout, is_scalable = self._check_layer(template, gamma, layout, index == 0)
            except Mismatch as mismatch:
                raise self._locate(mismatch, template, gamma) from None
            if is_scalable and gamma and template.gamma:
                proved[key] = layout
        for index in np.flatnonzero(~np.isin(circuit.opening.targets, layout)).tolist():
            message = f"{circuit.opening.format_gate(index, self.qubit_names)} is not on a weight qubit"
            raise StructureMismatch(message, circuit.opening.lines[index])
        return max(self._evidence, key=lambda evidence: (evidence.sampled, evidence.error_bound))

    @cached_property
    def _weight_masks(self) -> Masks:
        bits = np.arange(len(self.circuit.opening))
        masks = np.zeros((len(bits), count_words(len(bits))), np.uint64)
        masks[bits, bits // 64] = np.uint64(1) << (bits % 64).astype(np.uint64)
        return masks

    def _encode(self, weight_rows: NDArray) -> NDArray:
        """Convert rows of binary weight bits to the mixer's basis."""
        encoded = weight_rows.copy()
        for group in self.specification.schedule.gray_groups:
            encoded[group[:-1]] ^= weight_rows[group[1:]]
        return encoded

    def _scatter(self, rows: NDArray, layout: Qubits) -> NDArray:
        state = np.zeros((self.circuit.active_qubits.max() + 1, rows.shape[1]), rows.dtype)
        state[layout] = rows
        return state

    def _check_mixer(self, mixer: Listing, layout: Qubits, betas: NDArray[np.float64], step: int) -> None:
        expected = self._scatter(-betas[:, None], layout)[mixer.targets, 0]
        is_equal = ~exceeds_tolerance(mixer.angles - expected, self.precision.bound_error(np.abs(mixer.angles)))
        holds_weight = np.isin(mixer.targets, layout)
        for index in np.flatnonzero(~holds_weight | ~is_equal):
            cause = f"the spec's schedule needs rx({float(expected[index]) + 0.0!r})"
            message = f"the mixer has {mixer.format_gate(index, self.qubit_names)}, and "
            raise Mismatch(
                message + (cause if holds_weight[index] else "that qubit holds no weight"), mixer.lines[index], step
            )

    def _check_layer(
        self, template: LayerTemplate, gamma: float, layout: Qubits, is_first: bool
    ) -> tuple[Qubits, bool]:
        """Return the layout before the layer, and whether the check holds for every γ."""
        specification, layer, evidence = self.specification, template.bind(gamma), Evidence()
        network = specification.network
        if is_parity_network(layer) and (terms := specification.get_terms()) is not None:
            parities, state = trace_backward(layer, self._scatter(self._encode(self._weight_masks), layout))
            self._infer_layout(state, self._weight_masks, layout, is_first)
            try:
                dropped, bound = compare_terms(layer, parities, terms, gamma, specification.tolerance, self.precision)
                evidence = Evidence(len(terms) - dropped, dropped, bound)
            except Mismatch:
                if not self.is_reference:
                    raise
        gates = layer.to_gates(int(self.circuit.active_qubits.max()) + 1, template.scaled)
        budget = _WORK_BUDGET if evidence.terms is None else _TRACED_WORK_BUDGET
        needs_proof = evidence.terms is None and not self.is_reference
        bits = select_assignments(network, gates, budget, _EXHAUSTIVE_WORK_BUDGET * needs_proof, specification.seed)
        result = simulate_backward(gates, self._scatter(self._encode(bits.T), layout).T, self.precision)
        for qubit in np.flatnonzero((result.final_bits == IN_SUPERPOSITION).any(axis=0)).tolist():
            raise StructureMismatch(f"the cost layer leaves {self.qubit_names[qubit]} in superposition")
        bits = bits[: len(result.final_bits)]
        previous_layout = self._infer_layout(result.final_bits.T, bits.T, layout, is_first)
        is_scalable = compare_phases(gates, result, network, bits, gamma, evidence.error_bound, self.precision)
        self._evidence.append(
            replace(evidence, assignment_count=len(bits), is_exhaustive=len(bits) == 2**network.qubits)
        )
        return previous_layout, is_scalable

    def _infer_layout(self, state: NDArray, weight_rows: NDArray, next_layout: Qubits, is_first: bool) -> Qubits:
        """Return the layout of `state`. The uniform start is the same in every basis, so step 1 may read any."""
        encoded, opened = self._encode(weight_rows), self.circuit.opening.targets
        for expected in (encoded, weight_rows) if is_first else (encoded,):
            if (layout := _find_layout(state, expected, next_layout)) is not None:
                return layout
        if is_first and self.is_reference and not np.delete(state, opened, axis=0).any():
            return opened
        valid_rows = {row.tobytes() for row in (*encoded, np.zeros_like(encoded[0]))}
        invalid = (self.qubit_names[qubit] for qubit, row in enumerate(state) if row.tobytes() not in valid_rows)
        raise StructureMismatch(
            f"the cost layer does not restore {next(invalid, 'its qubits')}; a gate is wrong or missing"
        )

    def _locate(self, mismatch: Mismatch, template: LayerTemplate, gamma: float) -> Mismatch:
        """Return a mismatch that names the gate if another step is one edit away, or else `mismatch`."""
        others = [other for other in self.circuit.templates if other is not template and other.gamma]
        try:
            for other in others[:_MAX_COMPARED_TEMPLATES] if mismatch.line is None else ():
                check_single_edit(
                    template.bind(gamma), other, gamma, f"step {other.step}", self.precision, self.qubit_names
                )
        except Mismatch as located:
            mismatch = located
        mismatch.step = template.step
        return mismatch


def _find_layout(state: NDArray, expected_rows: NDArray, likely_layout: Qubits) -> Qubits | None:
    """Return the qubit of `state` that holds each of `expected_rows`, or None unless all other qubits are 0."""
    layout = likely_layout
    if not np.array_equal(state[layout], expected_rows):
        qubit_by_row = {row.tobytes(): qubit for qubit, row in enumerate(state)}
        layout = np.array([qubit_by_row.get(row.tobytes(), -1) for row in expected_rows], np.int32)
    is_valid = layout.min() >= 0 and not np.delete(state, layout, axis=0).any()
    return layout if is_valid else None
