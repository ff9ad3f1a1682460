"""Check a circuit's text against the spec."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from hamcomp.api.references import ReferenceBuilder
from hamcomp.api.verification_report import Verification
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.passes.verification.connectivity import check_connectivity
from hamcomp.passes.verification.listing import MEASURE, Listing, Mismatch, StructureMismatch, Undecided
from hamcomp.passes.verification.ordering import sort_into_steps
from hamcomp.passes.verification.precision import Precision, detect_precision
from hamcomp.passes.verification.proof import Specification, prove_circuit
from hamcomp.passes.verification.steps import ALL_QUBITS, MAX_LAYER_GATES, SteppedCircuit, split_steps
from hamcomp.program.compiler import prepare_program, read_options
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.program import Program
from hamcomp.qasm.loading import QasmFile, UnknownGate
from hamcomp.qasm.metadata import WEIGHT_REGISTER, FileMetadata
from hamcomp.qasm.reader import OutsideSubset, Reader
from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_count
from hamcomp.spec.document import build_entry
from hamcomp.spec.problem import Source

MAX_SORTED_GATES = 2**23

# A step has no more gates than its text can spell, unless it calls a definition repeatedly.
_MAX_CALLED_GATES, _MIN_BYTES_PER_GATE = 2**22, 4
_COMPILED_NAME = "the compiled circuit"
_UNPROVED = (
    "a sample of the assignments shows no fault, but there are too many to check all, and the gates are not those "
    "that hamcomp builds; if hamcomp wrote this file, give verify the options that compile had"
)


def verify(source: Program | Source, qasm: PathLike | None = None, *, seed: int = 0, **options: Any) -> Verification:
    """Check the OpenQASM file `qasm` against `source`, or without `qasm` the text that `compile` gives.

    `options` are those of `compile`, such as `ancillas`, `optimize` and `tolerance`. A file needs the `tolerance`
    that it was compiled with. With `coupling` or `target`, every gate must be on that map. A Program has its own
    options. `seed` selects the assignments of a sampled check.
    """
    if isinstance(source, Program) and read_options(**options) != read_options():
        raise CompileError("a Program has its options already", "give them to compile(), or pass the problem")
    program = source if isinstance(source, Program) else prepare_program(source, **options)
    verifier = _Verifier(program, _COMPILED_NAME if qasm is None else str(qasm), seed)
    try:
        with program.problem.spec.attach_source_location():
            if isinstance(program, ParticleProgram):
                return verifier.check_state(QasmFile(verifier.name, program.qasm() if qasm is None else None))
            if qasm is not None:
                return verifier.check_file(QasmFile(qasm))
            reader = Reader(program.iter_qasm(), _COMPILED_NAME)
            return verifier.check_gates(reader, reader.metadata)
    except Mismatch as error:
        # The raised error's traceback would keep the gate arrays alive.
        return verifier.build_report(mismatch=Mismatch(error.message, error.line, error.step))
    except Undecided as error:
        return verifier.build_report(undecided=str(error))


@dataclass
class _Verifier:
    program: Program
    name: str
    seed: int

    def __post_init__(self) -> None:
        self.seed = build_entry(self.seed, "the seed").read_integer(0, 2**63 - 1)
        self.weight_count = self.program.problem.qubits
        self._references = ReferenceBuilder(self.program)

    def build_report(self, **fields: Any) -> Verification:
        return Verification(self.program.problem, self.name, len(self.program.schedule), **fields)

    def check_file(self, file: QasmFile) -> Verification:
        """Stream `file`. If that fails, read all of it and sort it into steps; simulate it as a last resort."""
        self._references = ReferenceBuilder(self.program, next(file.iter_chunks(), ""))
        reader, failure = Reader(file.iter_chunks(), file.name), None
        try:
            return self.check_gates(reader, reader.metadata, _MAX_CALLED_GATES + file.size // _MIN_BYTES_PER_GATE)
        except OutsideSubset:
            pass
        except Mismatch as mismatch:
            failure = mismatch.with_traceback(None)
        try:
            listing, metadata = file.read_listing(MAX_SORTED_GATES)
        except UnknownGate:
            return self._check_rewritten(file)
        except InputTooLarge as error:
            raise failure or error from None
        mixer_qubits = metadata.quantum.get(WEIGHT_REGISTER, ALL_QUBITS)
        ordered = sort_into_steps(listing, self.weight_count, len(self.program.schedule), mixer_qubits)
        for gates in filter(None, [None if failure else listing, ordered]):
            try:
                return self.check_gates([gates], metadata)
            except Mismatch as mismatch:
                failure = mismatch if failure is None or isinstance(failure, StructureMismatch) else failure
        if metadata.has_expanded_gates:
            return self._check_rewritten(file)
        if isinstance(failure, StructureMismatch) and MEASURE in listing.kinds:
            with suppress(Mismatch, Undecided, TooLarge):
                reason = f"its gates do not split into the spec's steps: {failure.message}"
                return replace(self.check_state(file), undecided=reason)
        raise failure or Mismatch("the file has no gates")

    def check_state(self, file: QasmFile) -> Verification:
        from hamcomp.api.state_verification import check_final_state

        return self.build_report(state_distance=check_final_state(self.program, file))

    def _check_rewritten(self, file: QasmFile) -> Verification:
        try:
            return self.check_state(file)
        except Undecided as error:
            raise Undecided(f"its gates are not in the form that hamcomp writes, and {error}") from None

    def check_gates(
        self, listings: Iterable[Listing], metadata: FileMetadata, max_gates: int = MAX_LAYER_GATES
    ) -> Verification:
        """Prove the steps of `listings`. `metadata` is complete once they are exhausted."""
        program, remaining = self.program, iter(listings)
        first = list(islice(remaining, 1))
        weights = metadata.quantum.get(WEIGHT_REGISTER, ALL_QUBITS)
        if weights != ALL_QUBITS and len(weights) != self.weight_count:
            actual = format_count(len(weights), "weight qubit")
            raise Mismatch(f"the file has {actual}, and the spec has {self.weight_count:,}")
        circuit = split_steps(
            chain(first, remaining),
            self.weight_count,
            program.schedule.gammas,
            weights,
            metadata.qubit_names,
            max_gates,
        )
        if coupling := program.options.coupling:
            parts = [template.listing for template in circuit.templates]
            check_connectivity(Listing.join([*parts, circuit.tail]), coupling, metadata.qubit_names)
        circuit = replace(circuit, measurements=self._sort_measurements(circuit.measurements, metadata))
        precision = detect_precision(np.concatenate([part.angles for part in circuit.distinct_parts]), metadata.has_pi)
        if precision != Precision() and not metadata.has_pi:
            # Short decimals may be exact, so full precision is tried first.
            with suppress(Mismatch):
                if report := self._prove(circuit, metadata, Precision()):
                    return report
        return self._prove(circuit, metadata, precision)

    def _prove(self, circuit: SteppedCircuit, metadata: FileMetadata, precision: Precision) -> Verification:
        program, is_routed = self.program, self._references.is_routed
        network, tolerance = program.problem.compiled_network, program.options.tolerance
        specification = Specification(network, program.schedule, lambda: self._terms, tolerance, self.seed, is_routed)
        references = self._references.iter_references(circuit, metadata)
        evidence = prove_circuit(circuit, specification, references, precision, metadata.qubit_names)
        undecided = _UNPROVED if evidence.sampled and not evidence.as_built else None
        return self.build_report(evidence=evidence, undecided=undecided, precision=precision)

    def _sort_measurements(self, measurements: Listing, metadata: FileMetadata) -> Listing:
        """Return `measurements` in the order of the weight bits."""
        bits = measurements.controls.tolist()
        if metadata.bits != self.weight_count or len(set(bits)) < len(bits):
            actual = f"{len(set(bits)):,} of its {format_count(metadata.bits, 'classical bit')}"
            raise Mismatch(f"the file measures into {actual}, where each weight qubit needs one")
        try:
            weight_bits = metadata.find_weight_bits(
                dict(zip(bits, measurements.targets.tolist(), strict=True)), len(bits)
            )
        except CompileError as error:
            raise InputError(error.message, error.fix, Span(self.name)) from None
        measurements = measurements[np.argsort(bits)[weight_bits]]
        if weights := metadata.quantum.get(WEIGHT_REGISTER):
            for index in np.flatnonzero(measurements.targets != weights):
                gate = measurements.format_gate(index, metadata.qubit_names)
                raise StructureMismatch(f"{gate} writes the bit of w[{index}]", measurements.lines[index])
        return measurements

    @cached_property
    def _terms(self) -> Polynomial | None:
        with suppress(TooLarge):
            return self.program.problem.pipeline.expansion.z
        return None
