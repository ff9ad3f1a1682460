"""Parse the counts or probabilities of any simulator or device into a measurement of the weight qubits."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from hamcomp.passes.errors import CompileError
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.ir.network import Network
from hamcomp.results.measurement import Measurement

_QUBIT_0_LAST = ("qiskit", "little")
BIT_ORDERS = (*_QUBIT_0_LAST, "big", "cirq", "braket", "pennylane", "pytket")

# The reversed bit order is reported if it lowers the mean loss by both of these.
_MIN_STANDARD_ERRORS, _MIN_STANDARD_DEVIATIONS = 4.0, 0.1
_MIN_SHOTS = 16
_ASSUMED_SHOTS = 1000  # behind probabilities
_MAX_COMPARISON_WORK = 2**26  # outcomes × samples × qubits
_MIN_COMPARED_OUTCOMES = 64
_MAX_COMPARED_OUTCOMES = 4096


def parse_counts(counts: Mapping[Any, Any], qubit_count: int, bit_order: str | None) -> tuple[Measurement, list[str]]:
    """Return the measurement of `counts`, whose keys have `qubit_count` bits in `bit_order`, and notes about it."""
    totals: dict[str, Any] = Counter()
    # JSON turns integer keys into text, and only a digit above 1 distinguishes those from bit strings.
    numerals = [key for key in counts if isinstance(key, str) and re.fullmatch("0|[1-9][0-9]{0,999}", key)]
    is_decimal = len(numerals) == len(counts) and any(numeral.strip("01") for numeral in numerals)
    for key, count in counts.items():
        digits = _parse_outcome(int(key) if is_decimal else key, qubit_count, bit_order)
        if not re.fullmatch(f"[01]{{{qubit_count}}}", digits):
            message = f"the outcome '{str(key)[:80]}' is not {qubit_count} bits, one for each weight qubit"
            raise CompileError(message, "use the counts of this spec's circuit, measured on the register w alone")
        is_number = isinstance(count, Real) and not isinstance(count, bool)
        if not is_number or not (0 if isinstance(count, Integral) else -(2**53)) <= count < 2**53:
            raise CompileError(f"the count of '{key}' is {count!r:.40}", "give a count of 0 or more, or a probability")
        totals[digits] += count
    if sum(totals.values()) <= 0:
        raise CompileError("the counts hold no shots", "run the circuit with at least one shot")
    if sum(totals.values()) > 1 and all(count >= 0 and count == int(count) for count in totals.values()):
        totals = {digits: int(count) for digits, count in totals.items()}  # 12.0 is a count of shots too.
    notes = []
    if min(totals.values()) < 0:
        totals = _project_quasi_probabilities(totals)
        notes.append("the quasi-probabilities were replaced by the nearest probability distribution")
    return Measurement.from_counts("counts", {digits: count for digits, count in totals.items() if count}), notes


def _parse_outcome(key: Any, qubit_count: int, bit_order: str | None) -> str:
    """Return the bits of `key`, with qubit 0 last."""
    if isinstance(key, str) and re.fullmatch("0[xX][0-9a-fA-F]+", key):
        key = int(key, 16)
    text = format(key, f"0{qubit_count}b") if isinstance(key, Integral) else str(key)
    if bit_order is None and re.fullmatch("[01]( [01])+", text):
        raise CompileError(
            f"the outcome '{text[:80]}' has one register for each bit, and tools declare those in any order",
            "use 'hamcomp run F.qasm --spec SPEC', which reads the registers' names, or give --bit-order",
        )
    is_tuple = "," in text
    # A tuple from NumPy prints as (np.uint8(0), np.uint8(1)).
    digits = re.sub(r"^0b|np\.u?int\d+|[\s,()\[\]']", "", text)
    return digits if bit_order == "little" or (bit_order in (None, "qiskit") and not is_tuple) else digits[::-1]


def _project_quasi_probabilities(values: Mapping[str, float]) -> dict[str, float]:
    """Return the probability distribution nearest to `values`, normalised, in Euclidean distance."""
    from qiskit.result import QuasiDistribution

    total = sum(values.values())
    nearest = QuasiDistribution(
        {key: value / total for key, value in values.items()}
    ).nearest_probability_distribution()
    return nearest.binary_probabilities(len(next(iter(values))))


def check_bit_order(network: Network, measured: Measurement) -> None:
    """Raise CompileError if reversing the bits of `measured` clearly lowers the mean loss of `network`."""
    shots = measured.shots.sum() if measured.shots.sum() > 1.5 or measured.shots.dtype.kind != "f" else _ASSUMED_SHOTS
    if shots < _MIN_SHOTS:
        return
    budget = _MAX_COMPARISON_WORK // (len(network.distinct_samples) * network.qubits)
    limit = int(np.clip(budget, _MIN_COMPARED_OUTCOMES, _MAX_COMPARED_OUTCOMES))
    if len(measured.bits) > limit:
        draws = np.random.default_rng(0).multinomial(limit, measured.shots / measured.shots.sum())
        measured = replace(measured, bits=measured.bits[draws > 0], shots=draws[draws > 0])
        shots = min(shots, limit)
    losses = evaluate_losses(network, np.concatenate([measured.bits, measured.bits[:, ::-1]])).reshape(2, -1)
    scale = np.abs(losses).max() or 1.0
    series = np.stack([*losses, losses[0] - losses[1]]) / scale
    means = np.average(series, axis=1, weights=measured.shots)
    deviations = np.sqrt(np.average(np.square(series - means[:, None]), axis=1, weights=measured.shots))
    standard_error = deviations[2] / np.sqrt(shots)
    if means[2] > max(_MIN_STANDARD_ERRORS * standard_error, _MIN_STANDARD_DEVIATIONS * deviations[0], 1e-9):
        raise CompileError(
            f"the outcomes appear to be in the opposite bit order: their mean loss is {means[0] * scale:.6g} as read, "
            f"and {means[1] * scale:.6g} with the bits reversed",
            "give --bit-order (bit_order= in Python): 'big' if qubit 0 is first, as in Cirq, Braket, PennyLane and "
            "pytket, or 'little' if it is last, as in Qiskit",
        )
