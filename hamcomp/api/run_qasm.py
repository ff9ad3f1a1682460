"""Run an OpenQASM file in Aer."""

import re
from dataclasses import dataclass
from typing import Any

from hamcomp.api.qasm_circuit import find_measured_qubits, load_circuit
from hamcomp.api.summary import summarize_run
from hamcomp.backends.aer import execute, measure_circuit
from hamcomp.program.compiler import prepare_program
from hamcomp.qasm.loading import QasmFile
from hamcomp.results.result import Result
from hamcomp.results.success import format_share
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_count
from hamcomp.spec.problem import Source

_MAX_SHOWN_OUTCOMES = 16
_CIRQ_REGISTER = re.compile(r"(m_)+c\d*(_\d+)+")  # Cirq saves c[5] as m_c_5[0].


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Displayable):
    """The count of each outcome, in Qiskit's bit order: bit 0 is last."""

    file: str
    qubits: int
    cx: int  # two-qubit gates
    counts: dict[str, int]

    @property
    def shots(self) -> int:
        return sum(self.counts.values())

    def to_json(self) -> dict[str, Any]:
        return {"backend": "aer", "shots": self.shots, "cx": self.cx, "counts": self.counts}

    def __str__(self) -> str:
        most_frequent, shots = sorted(self.counts.items(), key=lambda item: -item[1])[:_MAX_SHOWN_OUTCOMES], self.shots
        rows = [[outcome, f"{count:,}", format_share(count, shots)] for outcome, count in most_frequent]
        lines = [
            f"{self.file}: {format_count(self.qubits, 'active qubit')}, {format_count(self.cx, 'two-qubit gate')}",
            f"back end: aer; {format_count(shots, 'shot')} gave {format_count(len(self.counts), 'distinct outcome')}",
            "",
            *format_table([["outcome (bit 0 last)", "shots", "probability (95% interval)"], *rows]),
        ]
        if len(self.counts) > len(rows):
            lines.append(f"and {len(self.counts) - len(rows):,} more, which --json lists")
        return "\n".join([*lines, "", "Add --spec SPEC to turn the outcomes into weights."])


def run_qasm(path: PathLike, spec: Source | None = None, *, shots: int = 1000, seed: int = 0) -> Counts | Result:
    """Run the file at `path` unchanged, for `shots` drawn with `seed`. With `spec`, decode the outcomes as weights."""
    program = None if spec is None else prepare_program(spec)
    file = QasmFile(path)
    circuit, metadata, file_qubits = load_circuit(file)
    qubit_by_bit = {bit: file_qubits[qubit] for bit, qubit in find_measured_qubits(circuit, file).items()}
    cx = sum(len(instruction.qubits) == 2 and not instruction.is_control_flow() for instruction in circuit.data)
    if program is not None:
        with file.attach_file():
            weight_bits = metadata.find_weight_bits(qubit_by_bit, program.problem.qubits)
        with program.problem.spec.attach_source_location():
            return summarize_run(program, measure_circuit(circuit, weight_bits, shots, seed), cx=cx)
    if all(map(_CIRQ_REGISTER.fullmatch, metadata.classical)):
        with file.attach_file():
            bits = metadata.find_weight_bits(qubit_by_bit, len(qubit_by_bit))
        counts: dict[str, Any] = measure_circuit(circuit, bits, shots, seed).counts
    else:
        counts = execute(circuit, shots, seed).get_counts()
    return Counts(file.name, circuit.num_qubits, cx, dict(sorted(counts.items())))
