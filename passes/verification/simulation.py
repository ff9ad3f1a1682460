"""Simulate a block of gates exactly on basis states, at any width.

Input:     Gates, and one row of bits for each initial state.
Output:    SimulationResult; each state's final bits and phase.
While every control is in a basis state the qubits stay in a product state, so a gate costs a few operations.
States in which a control is in superposition are only marked; `entangled` simulates those.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..algebra.masks import Bits
from ..ir.circuit import Gates
from ..ir.gate_table import BASE_MATRICES, HAS_ANGLE, QUBIT_COUNTS, Kind
from ..jit import compile_if_long
from ..progress import track

IN_SUPERPOSITION = 2  # in place of a final bit
NEGLIGIBLE_PROBABILITY = 1e-20

_FLIP, _SCALED_RZ, _READ, _CONTROLLED, _DIAGONAL, _REAL, _COMPLEX = range(7)
_UNIT_MATRICES = np.array([kind.compute_target_matrix(1.0) for kind in Kind])
_ACTIONS = np.select(
    [
        (Kind.X.base_matrix == _UNIT_MATRICES).all(axis=(1, 2)),
        QUBIT_COUNTS > 1,
        _UNIT_MATRICES[:, 0, 1] == 0,
        (_UNIT_MATRICES.imag == 0).all(axis=(1, 2)),
    ],
    [_FLIP, _CONTROLLED, _DIAGONAL, _REAL],
    _COMPLEX,
).astype(np.uint8)
_LANES = 128  # rows simulated together, so that the inner loops vectorise
_BATCH_WORK = 2**28


@dataclass(frozen=True, eq=False)
class SimulationResult:
    """One row per initial state. The phase has two parts, so that angles of 1e-12 are not lost beside π."""

    initial_bits: Bits
    final_bits: Bits
    scaled_phases: NDArray[np.float64]  # from the scaled RZ gates, not reduced modulo 2π
    fixed_phases: NDArray[np.float64]  # from all other gates
    entangled: NDArray[np.bool_]  # whether a control was in superposition

    @property
    def phases(self) -> NDArray[np.float64]:
        return self.scaled_phases + self.fixed_phases

    @property
    def restored(self) -> NDArray[np.bool_]:
        return (self.final_bits == self.initial_bits).all(axis=1)


def compute_matrices(kinds: NDArray[np.uint8], angles: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Return the 2×2 target matrix of each gate."""
    halves, base = angles[:, None, None] / 2, BASE_MATRICES[kinds]
    return np.where(HAS_ANGLE[kinds, None, None], np.cos(halves) * np.eye(2) - 1j * np.sin(halves) * base, base)


def simulate_products(gates: Gates, initial_bits: Bits, threshold: float = NEGLIGIBLE_PROBABILITY) -> SimulationResult:
    """Apply `gates` to each row of `initial_bits`. A probability below `threshold` counts as rounding error."""
    # Reading each qubit at the end tests whether it is in a basis state.
    gates = Gates.join([gates, Gates.build(gates.wires, Kind.RZ, np.arange(gates.wires))])
    actions = np.where(gates.scaled, _SCALED_RZ, _ACTIONS[gates.kinds]).astype(np.uint8)
    actions[-gates.wires :] = _READ
    needs_matrix = actions >= _DIAGONAL
    distinct, inverse = np.unique((gates.kinds + 1j * gates.angles)[needs_matrix], return_inverse=True)
    matrix_indices = np.zeros(len(gates), np.int32)
    matrix_indices[needs_matrix] = inverse
    matrices = compute_matrices(distinct.real.astype(np.uint8), distinct.imag).reshape(-1, 4)
    program = actions, np.ascontiguousarray(gates.operands), gates.angles / 2, matrix_indices, matrices, threshold
    count, bits = len(initial_bits), np.array(initial_bits, np.uint8, order="C")
    phases, factors, entangled = np.zeros(count), np.ones(count, np.complex128), np.zeros(count, np.bool_)
    simulate = compile_if_long(_simulate_rows, 8 * count * len(gates))
    batch_size = _LANES * max(1, _BATCH_WORK // (_LANES * len(gates)))
    for start in track(range(0, count, batch_size), "Simulating the cost layer"):
        rows = slice(start, start + batch_size)
        simulate(*program, bits[rows], phases[rows], factors[rows], entangled[rows])
    return SimulationResult(initial_bits, bits, phases, np.angle(factors), entangled)


def _simulate_rows(
    actions: NDArray[np.uint8],
    operands: NDArray[np.int32],
    half_angles: NDArray[np.float64],
    matrix_indices: NDArray[np.int32],
    matrices: NDArray[np.complex128],
    threshold: float,
    bits: Bits,
    phases: NDArray[np.float64],
    factors: NDArray[np.complex128],
    entangled: NDArray[np.bool_],
) -> None:
    """A qubit's state is X^bit applied to |0⟩ or, while it `has_amplitudes`, to the vector (a + ib, c + id)."""
    qubit_count = bits.shape[1]
    # The index −1 of an absent control addresses a last qubit that is always 1.
    bit, has_amplitudes = np.ones((qubit_count + 1, _LANES), np.uint8), np.zeros(qubit_count + 1, np.bool_)
    a, b = np.empty((qubit_count, _LANES)), np.empty((qubit_count, _LANES))
    c, d = np.empty((qubit_count, _LANES)), np.empty((qubit_count, _LANES))
    for start in range(0, len(bits), _LANES):
        lanes = min(_LANES, len(bits) - start)
        phase, factor, compensation = phases[start:], factors[start:], np.zeros(_LANES)
        for lane in range(lanes):
            for qubit in range(qubit_count):
                bit[qubit, lane] = bits[start + lane, qubit]
        for gate in range(len(actions)):
            action, first, second, target = actions[gate], operands[gate, 0], operands[gate, 1], operands[gate, 2]
            for qubit in (first, second, target if _SCALED_RZ <= action <= _READ else second):
                if not has_amplitudes[qubit]:
                    continue
                has_amplitudes[qubit] = False
                for lane in range(lanes):
                    low, high = complex(a[qubit, lane], b[qubit, lane]), complex(c[qubit, lane], d[qubit, lane])
                    low_weight, high_weight = low.real**2 + low.imag**2, high.real**2 + high.imag**2
                    factor[lane] *= high if high_weight > low_weight else low
                    bit[qubit, lane] ^= int(high_weight > low_weight)
                    if min(low_weight, high_weight) >= threshold:
                        if action == _READ:
                            bit[qubit, lane] = IN_SUPERPOSITION
                        else:
                            entangled[start + lane] = True
            flips = bit[target]
            if action == _FLIP:
                first_bits, second_bits = bit[first], bit[second]
                for lane in range(lanes):
                    flips[lane] ^= first_bits[lane] & second_bits[lane]
            elif action == _SCALED_RZ:
                half_angle = half_angles[gate]
                for lane in range(lanes):  # Kahan summation, since a layer can have millions of terms.
                    increment = (half_angle if flips[lane] else -half_angle) - compensation[lane]
                    compensation[lane] = (phase[lane] + increment) - phase[lane] - increment
                    phase[lane] += increment
            elif action == _CONTROLLED:
                entangled[start : start + lanes] = True
            elif action != _READ:
                index = matrix_indices[gate]
                m00, m01, m10, m11 = matrices[index, 0], matrices[index, 1], matrices[index, 2], matrices[index, 3]
                if action == _DIAGONAL and not has_amplitudes[target]:
                    for lane in range(lanes):
                        factor[lane] *= m11 if flips[lane] else m00
                    continue
                ta, tb, tc, td = a[target], b[target], c[target], d[target]
                if not has_amplitudes[target]:
                    has_amplitudes[target] = True
                    for lane in range(lanes):
                        ta[lane], tb[lane], tc[lane], td[lane] = 1.0, 0.0, 0.0, 0.0
                # Under a pending X, the gate acts as X·M·X, whose entries are in reverse order.
                if action == _REAL:
                    for lane in range(lanes):
                        p, q = (m11.real, m10.real) if flips[lane] else (m00.real, m01.real)
                        r, s = (m01.real, m00.real) if flips[lane] else (m10.real, m11.real)
                        ta[lane], tc[lane] = p * ta[lane] + q * tc[lane], r * ta[lane] + s * tc[lane]
                        tb[lane], td[lane] = p * tb[lane] + q * td[lane], r * tb[lane] + s * td[lane]
                else:
                    for lane in range(lanes):
                        low, high = complex(ta[lane], tb[lane]), complex(tc[lane], td[lane])
                        if flips[lane]:
                            low, high = m11 * low + m10 * high, m01 * low + m00 * high
                        else:
                            low, high = m00 * low + m01 * high, m10 * low + m11 * high
                        ta[lane], tb[lane], tc[lane], td[lane] = low.real, low.imag, high.real, high.imag
        for lane in range(lanes):
            for qubit in range(qubit_count):
                bits[start + lane, qubit] = bit[qubit, lane]
