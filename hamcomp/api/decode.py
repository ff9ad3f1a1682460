"""Turn the counts of any simulator or device into weights."""

import os
from collections.abc import Mapping
from typing import Any

from hamcomp.api.summary import summarize_run
from hamcomp.passes.errors import CompileError
from hamcomp.program.compiler import prepare_program
from hamcomp.program.program import Program
from hamcomp.results.counts import BIT_ORDERS, check_bit_order, parse_counts
from hamcomp.results.measurement import Measurement
from hamcomp.results.result import Result
from hamcomp.results.samples import parse_samples
from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.files import read_json
from hamcomp.spec.document import build_entry
from hamcomp.spec.problem import Problem, Source


def decode(problem: Program | Source, counts: Any, *, bit_order: str | None = None) -> Result:
    """Return the best weights of `problem` in `counts`.

    `counts` is a mapping or a JSON file from outcomes to counts or (quasi-)probabilities, or a result object of
    Qiskit, Cirq, pytket or dimod. An outcome is a string or a tuple of bits, or an integer. With `bit_order` "qiskit"
    or "little", qubit 0 is its last digit; with "big", "cirq", "braket", "pennylane" or "pytket" it is the first.
    A tuple starts with qubit 0 unless the order is "little". The default reads as "qiskit" does, and raises
    CompileError if the opposite order has a clearly lower mean loss.
    """
    program = problem if isinstance(problem, Program) else prepare_program(problem)
    if bit_order is not None:
        bit_order = build_entry(bit_order, "the bit order").read_choice(BIT_ORDERS)
    span, content = (Span(str(counts)), read_json(counts)) if isinstance(counts, str | os.PathLike) else (None, counts)
    try:
        measured, notes = _parse_measurement(content, program.problem, bit_order)
    except CompileError as error:
        raise InputError(error.message, error.fix, span) from None
    with program.problem.spec.attach_source_location():
        return summarize_run(program, measured, notes=notes)


def _parse_measurement(content: Any, problem: Problem, bit_order: str | None) -> tuple[Measurement, list[str]]:
    if measured := parse_samples(content, problem.qubits, [each.name for each in problem.network.parameters]):
        return measured, []
    if hasattr(content, "get_counts"):  # a Qiskit Result or a pytket BackendResult
        content = content.get_counts()
    if isinstance(content, Mapping):
        content = content.get("counts", content)
    if not isinstance(content, Mapping):
        raise CompileError("the counts are not a mapping", 'write them as {"0110": 12, "1001": 7}')
    measured, notes = parse_counts(content, problem.qubits, bit_order)
    if bit_order is None:
        check_bit_order(problem.compiled_network, measured)
    return measured, notes
