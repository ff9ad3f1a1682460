"""The matrix method's circuit: a particle on a ring of 2^N grid points, under H = p²/2m + V.

V is diagonal in position and p² in momentum, so one step is two cost layers between two Fourier transforms.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ..algebra.basis import Basis
from ..algebra.exact import Exact
from ..expansion.pauli import interpolate_table
from ..ir.circuit import Circuit, Gates, Kind
from ..ir.polynomial import Polynomial
from ..ir.schedule import Schedule
from ..synthesis.parity import Optimize, synthesize
from .steps import check_gate_count


@dataclass(frozen=True)
class Packet:
    """A Gaussian initial state. `width` is the standard deviation of its density; None infers it from V."""

    start: float
    width: float | None = None


@dataclass(frozen=True)
class Particle:
    """With a `packet`, H is constant. Without one, the initial momentum is 0 and V is ramped up."""

    mass: float
    packet: Packet | None = None
    has_steps: bool = True  # if False, the step count is derived from the time


def compute_kinetic_unit(mass: float, length: float) -> float:
    """Return the kinetic energy of wave number 1 for `mass` on a ring of `length`; wave n has n² times this."""
    return 2 * np.pi**2 / mass / length**2


def list_wave_numbers(qubits: int) -> NDArray[np.int64]:
    """Return the wave numbers of N `qubits` in DFT order: 0, 1, …, then −2^(N−1), …, −1."""
    return (np.arange(2**qubits) + 2 ** (qubits - 1)) % 2**qubits - 2 ** (qubits - 1)


def build_kinetic_terms(qubits: int, unit: float) -> Polynomial:
    """Return `unit`·n² as Z terms, with the bits of n reversed, so that the Fourier transform needs no swaps."""
    table = Exact.from_integers(list_wave_numbers(qubits) ** 2, Fraction(unit))
    return interpolate_table(table, list(reversed(range(qubits))), qubits, Basis.Z)


def build_kinetic_block(qubits: int, unit: float, optimize: Optimize = "cx") -> Gates:
    """Return exp(−iβ·`unit`·n²) on `qubits`, with β as the block's parameter."""
    forward = _build_fourier_transform(qubits)
    back = forward.invert()
    return Gates.join([forward, synthesize(build_kinetic_terms(qubits, unit), optimize=optimize), back])


def build_state_preparation(amplitudes: NDArray[np.float64]) -> Gates:
    """Map |0…0⟩ to the non-negative `amplitudes`, by one multiplexed Y rotation per qubit from the highest."""
    qubits = len(amplitudes).bit_length() - 1
    blocks = []
    for target in reversed(range(qubits)):
        norms = np.sqrt(np.square(amplitudes).reshape(-1, 2, 2**target).sum(axis=2))
        half_angles = np.arctan2(norms[:, 1], norms[:, 0])
        # Conjugated by rx(π/2), the diagonal exp(−i·half_angle·Z) is a rotation about Y.
        table = Exact.from_binary_floats(np.column_stack([half_angles, -half_angles]).ravel())
        rotation = Gates.build(qubits, Kind.RX, [target], angles=np.pi / 2)
        blocks += [
            rotation,
            _synthesize_fixed_diagonal(table, range(target, qubits), qubits),
            replace(rotation, angles=-rotation.angles),
        ]
    return Gates.join(blocks)


def build_split_operator_circuit(start: Gates, potential: Gates, kinetic: Gates, angles: Schedule) -> Circuit:
    check_gate_count(len(potential) + len(kinetic), len(angles))
    blocks = [(start, 0.0)]
    for gamma, beta in zip(angles.gammas, angles.get_mixer_angles(1)[:, 0].tolist(), strict=True):
        blocks += [(potential, gamma), (kinetic, beta)]
    return Circuit(start.qubits, 0, tuple(blocks))


def _build_fourier_transform(qubits: int) -> Gates:
    """Minimise CX in each stage: the stages then overlap, with less total depth than depth-optimised ones."""
    blocks = []
    for target in reversed(range(qubits)):
        blocks.append(Gates.build(qubits, Kind.H, [target]))
        # The controlled phases of one stage are the diagonal π · T_target · (the integer below) / 2^target.
        table = Exact.from_integers(np.outer([0, -1], np.arange(2**target)).ravel(), Fraction(np.pi) / 2**target)
        blocks.append(_synthesize_fixed_diagonal(table, range(target + 1), qubits))
    return Gates.join(blocks)


def _synthesize_fixed_diagonal(table: Exact, wires: range, qubits: int) -> Gates:
    """Return exp(−i·`table`) on `wires`, independent of the block's parameter."""
    layer = synthesize(interpolate_table(table, list(wires), qubits, Basis.Z))
    return replace(layer, scaled=np.zeros(len(layer), np.bool_))
