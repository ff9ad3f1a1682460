"""The circuits that the compiler builds for a problem, to compare a file with. A file does not record its options."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from hamcomp.passes.analysis.count import ESTIMATE
from hamcomp.passes.analysis.metrics import METRICS
from hamcomp.passes.errors import CompileError
from hamcomp.passes.ir.circuit import Circuit
from hamcomp.passes.ir.coupling import MAX_DEVICE_QUBITS, SHAPES, CouplingSpec
from hamcomp.passes.ir.gate_table import Kind
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.trotter.steps import build_trotter_circuit
from hamcomp.passes.verification.connectivity import find_uncoupled_pairs
from hamcomp.passes.verification.steps import ALL_QUBITS, SteppedCircuit, iter_listings, split_steps
from hamcomp.program.program import Program
from hamcomp.qasm.metadata import WEIGHT_REGISTER, FileMetadata

_COUPLING_COMMENT = re.compile(r"^// coupling: ([^\n,]*)", re.MULTILINE)


class ReferenceBuilder:
    """Builds variants of `program`, each at most once. A comment in the file's `header` may name its coupling map."""

    def __init__(self, program: Program, header: str = "") -> None:
        self._program = program
        self._programs = {program.options: program}
        comment = _COUPLING_COMMENT.search(header)
        self.is_routed = bool(program.options.coupling or comment)
        self._coupling = program.options.coupling or (
            CouplingSpec(comment[1]) if comment and comment[1] in SHAPES else None
        )

    def iter_references(self, circuit: SteppedCircuit, metadata: FileMetadata) -> Iterator[SteppedCircuit]:
        """Yield the compiler's circuits that may equal `circuit`, whose file declares `metadata`."""
        if self.is_routed:
            circuits = self._iter_routed(filter(None, [self._coupling]))
        else:
            circuits = chain(self._iter_unrouted(circuit), self._iter_routed(_iter_fitting_shapes(circuit, metadata)))
        for built in circuits:
            yield split_steps(iter_listings(built), len(circuit.opening), self._program.schedule.gammas, ALL_QUBITS, ())

    def _get_program(self, options: CompileOptions) -> Program:
        return self._programs.setdefault(options, replace(self._program, options=options))

    def _iter_routed(self, couplings: Iterable[CouplingSpec]) -> Iterator[Circuit]:
        own = self._program.options
        for coupling in couplings:
            for metric in dict.fromkeys([own.metric, METRICS["depth"]]):
                with suppress(CompileError):
                    yield self._get_program(replace(own, coupling=coupling, metric=metric)).circuit

    def _iter_unrouted(self, circuit: SteppedCircuit) -> Iterator[Circuit]:
        own, ancilla_count = self._program.options, len(circuit.active_qubits) - len(circuit.opening)
        limits = (own.max_ancillas, ancilla_count, ancilla_count + 1) if ancilla_count else (0,)
        has_toffoli = any(Kind.CCX in template.listing.kinds for template in circuit.templates)
        metrics = [METRICS["t"], own.metric] if has_toffoli else [own.metric, METRICS["cx"], METRICS["depth"]]
        for options in dict.fromkeys(replace(own, max_ancillas=k, metric=m) for m in metrics for k in limits):
            program = self._get_program(options)
            for candidate in program.pipeline.candidates:
                estimate = candidate.estimate
                is_possible = estimate.ancillas == ancilla_count or (ancilla_count and estimate.kind == ESTIMATE)
                if candidate.error is None and is_possible:
                    with suppress(CompileError):
                        is_chosen = candidate is program.selection.chosen
                        yield program.circuit if is_chosen else build_trotter_circuit(candidate.layer, program.schedule)


def _iter_fitting_shapes(circuit: SteppedCircuit, metadata: FileMetadata) -> Iterator[CouplingSpec]:
    """Yield the named maps that hold every gate of an ancilla `circuit`, whose comments a tool may have dropped."""
    has_ancillas = len(circuit.active_qubits) > len(circuit.opening)
    if has_ancillas and WEIGHT_REGISTER not in metadata.quantum and metadata.qubits <= MAX_DEVICE_QUBITS:
        layer = circuit.layers[0].listing
        pairs = layer.operands[layer.controls >= 0, -2:]
        yield from (
            spec for spec in map(CouplingSpec, SHAPES) if not find_uncoupled_pairs(pairs, spec, metadata.qubits).any()
        )
