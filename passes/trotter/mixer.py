"""Mixers: one X rotation per qubit, in the binary basis or in the Gray code of each multi-bit parameter.

Gray bit j of a parameter is b_j XOR b_(j+1), so adjacent values differ by one flip.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..ir.circuit import Gates
from ..ir.gate_table import Kind
from ..ir.network import Network
from ..ir.polynomial import Polynomial
from ..ir.schedule import Schedule


def list_gray_groups(network: Network) -> tuple[range, ...]:
    """Return the qubits of each parameter of `network` that has more than one."""
    return tuple(parameter.qubits for parameter in network.parameters if len(parameter.qubits) > 1)


def build_gray_encoder(gray_groups: Sequence[range], qubit_count: int) -> Gates:
    """Return the CX gates on `qubit_count` wires that convert each of `gray_groups` from binary to Gray code."""
    targets = np.array([qubit for group in gray_groups for qubit in group[:-1]], np.int32)
    return Gates.build(qubit_count, Kind.CX, targets, controls=targets + 1)


def convert_terms_to_gray(terms: Polynomial, gray_groups: Sequence[range]) -> Polynomial:
    """Return the Z `terms`, in the same order, as parities of the Gray bits of `gray_groups`."""
    masks = terms.masks.copy()
    # Binary bit j is the XOR of the Gray bits from j up, so each mask bit is carried upwards through its group.
    for qubit in (qubit for group in gray_groups for qubit in group[1:]):
        masks[:, qubit // 64] ^= (masks[:, (qubit - 1) // 64] >> (qubit - 1) % 64 & 1) << qubit % 64
    return replace(terms, masks=masks)


def iter_mixers(schedule: Schedule, qubit_count: int) -> Iterator[tuple[Gates, float]]:
    """Yield the mixer of each step of `schedule` on `qubit_count` wires, as a block and its parameter."""
    encoder = build_gray_encoder(schedule.gray_groups, qubit_count)
    rotations = Gates.build(qubit_count, Kind.RX, np.arange(qubit_count), angles=-1.0, scaled=True)
    shared = Gates.join([encoder, rotations, encoder.invert()])
    unscaled = np.zeros(len(shared), np.bool_)
    for beta in schedule.betas:
        if isinstance(beta, tuple):
            angles = np.zeros(len(shared))
            angles[shared.scaled] = np.negative(beta)
            yield replace(shared, angles=angles, scaled=unscaled), 0.0
        else:
            yield shared, beta
