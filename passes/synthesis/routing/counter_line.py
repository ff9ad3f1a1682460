"""The counter of a single-layer network, rebuilt so that every CX acts on neighbours in a line.

The weights are stored as the chain w₀, w₀ ⊕ w₁, …, wₙ₋₂ ⊕ wₙ₋₁, wₙ₋₁. Two CX move a counter qubit past one wire
and add that wire to it, so it picks up each weight in turn, and nothing after the last wire. An RY in between
turns it by ±θ as that weight is 0 or 1. One pass of all counter qubits therefore adds any sum of weights to m,
where counter qubit j has turned by π·m/2^j. To read m, each counter qubit passes the lower ones in the same way,
which leaves the Gray code of m.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...ir.circuit import Gates
from ...ir.coupling import CouplingMap
from ...ir.gate_table import Kind
from ..arithmetic.batches import CounterSequence
from ..parity.steps import Steps, list_steps, to_gates
from .beam import BeamSearch, Heuristic
from .frame import Frame

_TABLE_HEURISTIC = Heuristic(1000, np.inf, -0.85, 0.3, 0.005, 0.022, 0.05)


def estimate_line_cx(sequences: Sequence[CounterSequence], qubit_count: int) -> int:
    """Return the CX count of the passes of `build_line_layer`, which is a lower bound on its total."""
    pass_count = 1 + sum(len(sequence.steps) for sequence in sequences)
    return 2 * (qubit_count + 1) * max(sequence.width for sequence in sequences) * pass_count


def build_line_layer(sequences: Sequence[CounterSequence], qubit_count: int) -> tuple[Gates, list[int]]:
    """Return the cost layer of `sequences` on `qubit_count` weights, and its wires in their order on the line."""
    width = max(sequence.width for sequence in sequences)
    size = width + qubit_count + 1
    chain = np.arange(size - 1, width, -1)
    encoder = Gates.build(size, Kind.CX, chain, controls=chain - 1)
    reader, read_angles = _build_reader(width)
    blocks = [encoder, _build_turns(np.arange(width)[::-1], read_angles)]
    coefficients, constant, pass_count = np.zeros(qubit_count, np.int64), 0, 0
    linear = np.zeros(qubit_count)
    for sequence in sequences:
        linear[sequence.qubits] += sequence.linear
        for affine_sum, loss, factor in sequence.steps:
            if not loss.terms:
                continue
            difference = -coefficients
            difference[sequence.qubits] += affine_sum.coefficients
            blocks.append(_build_pass(difference, affine_sum.constant - constant, width, pass_count % 2 == 1))
            coefficients, constant, pass_count = coefficients + difference, affine_sum.constant, pass_count + 1
            steps = _search_table_network(tuple(loss.terms.masks), width)
            table = to_gates(steps, width, 2 * factor * loss.terms.coefficients)
            wires = np.arange(width) + pass_count % 2 * (qubit_count + 1)
            blocks += [block.relabel(wires) for block in (reader, table, reader.invert())]
    blocks.append(_build_pass(-coefficients, -constant, width, pass_count % 2 == 1))
    if pass_count % 2 == 0:
        blocks.append(_build_pass(0 * coefficients, 0, width, True))
    (weights,) = np.nonzero(linear)
    blocks += [blocks[1].invert(), encoder.invert()]
    blocks.append(Gates.build(size, Kind.RZ, width + weights, angles=2 * linear[weights], scaled=True))
    line = [*range(qubit_count, qubit_count + width), *range(qubit_count), size - 1]
    return replace(Gates.join(blocks).relabel(line), qubits=qubit_count, ancillas=width + 1), line


def _build_pass(coefficients: np.ndarray, constant: int, width: int, is_leftward: bool) -> Gates:
    """Move the counter, highest bit first on the line, past the chain, adding `constant` + `coefficients` · weights."""
    blocks = []
    for bit in range(width)[:: -1 if is_leftward else 1]:
        path = width - 1 - bit + np.arange(len(coefficients) + 2)
        direction = -1 if is_leftward else 1
        # c·w = c/2 − (−1)^w · c/2
        blocks.append(_build_turns(path[::direction][:1], np.array([constant + coefficients.sum() / 2]) / 2**bit))
        blocks.append(_build_move(path[::direction], np.append(-coefficients[::direction] / 2 ** (bit + 1), 0)))
    return Gates.join(blocks)


def _build_reader(width: int) -> tuple[Gates, np.ndarray]:
    """Return the block that subtracts the lower bits from each counter qubit, and the constant turns that it omits.

    It reverses the order of the counter, and leaves Gray bit j of m on wire j.
    """
    moves = [_build_move(np.arange(width - 1 - bit, width), 2.0 ** (np.arange(bit) - bit - 1)) for bit in range(width)]
    return Gates.join(moves), (2.0 ** -np.arange(width) - 1) / 2


def _build_move(path: np.ndarray, half_turns: np.ndarray) -> Gates:
    """Move the qubit on `path[0]` along `path`, with an RY by π · `half_turns[k]` after it passes wire k + 1."""
    here, there = path[:-1], path[1:]
    angles = np.column_stack([0 * half_turns, 0 * half_turns, _to_angles(half_turns)]).ravel()
    gates = Gates.build(
        0,
        np.tile([Kind.CX, Kind.CX, Kind.RY], len(here)),
        np.column_stack([there, here, there]).ravel(),
        controls=np.column_stack([here, there, np.full(len(here), -1)]).ravel(),
        angles=angles,
    )
    return gates[(gates.controls >= 0) | (angles != 0)]


def _build_turns(wires: np.ndarray, half_turns: np.ndarray) -> Gates:
    angles = _to_angles(half_turns)
    return Gates.build(0, Kind.RY, wires, angles=angles)[angles != 0]


def _to_angles(half_turns: np.ndarray) -> np.ndarray:
    """`half_turns` are binary fractions, so their reduction modulo 2 is exact. It changes only the global sign."""
    return np.pi * (1 - (1 - half_turns) % 2)


@lru_cache(maxsize=256)
def _search_table_network(masks: tuple[int, ...], width: int) -> Steps:
    """Return a network on a line of Gray bits that visits the parities `masks` of binary bits, and is the identity."""
    # Binary bit j is the XOR of the Gray bits up to j.
    terms = [sum((mask >> bit).bit_count() % 2 << bit for bit in range(width)) for mask in masks]
    frame = Frame.from_placement(range(width))
    BeamSearch().complete_network(CouplingMap.from_line(width), frame, np.array(terms), _TABLE_HEURISTIC, 32)
    steps = Frame.from_placement(range(width)).insert_rotations(frame.gates, terms)
    last_rotation = max(index for index, step in enumerate(steps) if step[2] >= 0)
    mirrored = [*steps[: last_rotation + 1], *(step for step in steps[last_rotation::-1] if step[0] >= 0)]
    placement = frame.placement
    for wire in [*range(width - 1)] * width:
        if placement[wire] > placement[wire + 1]:
            placement[wire : wire + 2] = placement[wire + 1], placement[wire]
            steps += [(wire, wire + 1, -1), (wire + 1, wire, -1), (wire, wire + 1, -1)]
    return list_steps(steps if len(steps) < len(mirrored) else mirrored)
