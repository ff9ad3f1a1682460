"""Trotter steps: alternate the cost layer with the mixer.

Input:     a cost layer and a Schedule.
Output:    Circuit; `h` on every weight, then exp(−iγH) and exp(−i Σ βᵢ·(1 − Xᵢ)/2) for each step.
"""

from dataclasses import replace

import numpy as np

from ..errors import CompileError, TooLarge
from ..ir.circuit import Circuit, Gates
from ..ir.gate_table import Kind
from ..ir.polynomial import Polynomial
from ..ir.schedule import Schedule
from ..limits import MAX_GATES
from ..synthesis.parity import Optimize, synthesize
from .mixer import build_gray_encoder, convert_terms_to_gray, iter_mixers

_MIN_GRAY_SAVING = 0.01  # the fraction of a step's CX that must be in its mixer to justify a second synthesis


def check_gate_count(gates_per_step: int, steps: int) -> None:
    if gates_per_step * steps > MAX_GATES:
        message = f"the circuit would have {gates_per_step * steps:,} gates; the limit is {MAX_GATES:,}"
        raise TooLarge(message, "use fewer steps or a smaller network", ("anneal", "steps"))


def build_trotter_circuit(
    layer: Gates, schedule: Schedule, terms: Polynomial | None = None, optimize: Optimize = "cx"
) -> Circuit:
    """Apply the cost `layer`, which acts on binary bits, and the mixer at each step of `schedule`.

    A Gray mixer converts the bits to Gray code and back in every step. If `layer` is a parity network for `terms`,
    they are synthesised again on Gray bits, which are then converted once; `optimize` selects the cheaper circuit.
    """
    check_gate_count(len(layer) + layer.qubits, len(schedule))
    if not np.isfinite(max(map(abs, schedule.gammas)) * float(np.abs(layer.angles).max(initial=0))):
        raise CompileError("the angles are too large for floating point", "use smaller gammas or time", ("anneal",))
    circuit = _alternate_blocks(layer, schedule)
    decoder = build_gray_encoder(schedule.gray_groups, layer.qubits).invert()
    if terms is None or 2 * decoder.cx <= _MIN_GRAY_SAVING * layer.cx:
        return circuit
    # The uniform state is the same in both bases, so it needs no encoder.
    gray_layer = synthesize(convert_terms_to_gray(terms, schedule.gray_groups), optimize=optimize)
    gray_circuit = _alternate_blocks(gray_layer, replace(schedule, gray_groups=()))
    gray_circuit = replace(gray_circuit, blocks=(*gray_circuit.blocks, (decoder, 0.0)))
    return min(circuit, gray_circuit, key=lambda candidate: getattr(candidate.resources, optimize))


def _alternate_blocks(layer: Gates, schedule: Schedule) -> Circuit:
    blocks = [(Gates.build(layer.qubits, Kind.H, np.arange(layer.qubits)), 0.0)]
    for gamma, mixer in zip(schedule.gammas, iter_mixers(schedule, layer.qubits), strict=True):
        blocks += [(layer, gamma), mixer]
    return Circuit(layer.qubits, layer.ancillas, tuple(blocks))
