"""The particle's Hamiltonian in numbers: on the circuit's grid, and as the cut Fourier matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.numeric import compute, require_finite, to_floats
from hamcomp.passes.algebra.transforms import evaluate_in_place
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.evaluation.loss_table import tabulate_losses
from hamcomp.passes.ir.network import Network
from hamcomp.passes.limits import MAX_DENSE_MATRIX_QUBITS
from hamcomp.passes.progress import track
from hamcomp.passes.trotter.kinetic import Particle, compute_kinetic_unit, list_wave_numbers
from hamcomp.passes.trotter.schedule import Anneal, Schedule

Array = NDArray[np.float64]
State = NDArray[np.complex128]

_QUADRATURE_POINTS = 2**18
_QUADRATURE_ERROR = 1e-9  # as a fraction of the potential's size
_FINE_POINTS = 2**14
_MIN_RELATIVE_WIDTH = 1e-6  # as a fraction of the ring; far below one step of any grid


@dataclass(frozen=True, eq=False)
class Ring:
    network: Network  # the potential, as a function of its one variable
    particle: Particle

    @property
    def qubits(self) -> int:
        return self.network.qubits

    @property
    def length(self) -> float:
        return float(self.network.parameters[0].step * 2**self.qubits)

    @property
    def kinetic_unit(self) -> float:
        return compute_kinetic_unit(self.particle.mass, self.length)

    def build_grid(self, count: int | None = None) -> Array:
        """The circuit's grid, or `count` even points."""
        count = count or 2**self.qubits
        return float(self.network.parameters[0].offset) + self.length * np.arange(count) / count

    def evaluate_potential(self, points: Array) -> Array:
        total = np.zeros(len(points))
        for term in self.network.terms:
            total += float(term.scale) * to_floats(compute(term.formula, **{name: points for name, _ in term.outputs}))
        return require_finite(total)

    @cached_property
    def grid_potential(self) -> Array:
        return tabulate_losses(self.network)

    @cached_property
    def grid_kinetic(self) -> Array:
        """The energies of the waves, in the order of the discrete Fourier transform."""
        return self.kinetic_unit * list_wave_numbers(self.qubits).astype(np.float64) ** 2

    def compute_start_amplitudes(self) -> Array:
        packet = self.particle.packet
        if packet is None:
            return np.full(2**self.qubits, 2 ** (-self.qubits / 2))
        distances = (self.build_grid() - packet.start + self.length / 2) % self.length - self.length / 2
        width = max(packet.width or self._infer_packet_width(packet.start), _MIN_RELATIVE_WIDTH * self.length)
        exponents = np.square(distances / (2 * width))
        amplitudes = np.exp(exponents.min() - exponents)
        return amplitudes / np.linalg.norm(amplitudes)

    def compute_step_time(self, anneal: Anneal) -> float:
        """With no time given, the inverse of the energy's scale."""
        return anneal.time / anneal.steps if anneal.time else 1 / float(np.ptp(self.grid_potential) + self.kinetic_unit)

    def build_schedule(self, anneal: Anneal) -> Schedule:
        """γ multiplies V and β the kinetic term."""
        gammas, betas = np.full((2, anneal.steps), self.compute_step_time(anneal))
        # Splitting one term in halves around the other gives second order. Neighbouring halves merge, and
        # the outer one changes no probability: the last potential is diagonal, and an anneal starts at rest.
        if self.particle.packet is not None:
            gammas[0] /= 2
        else:
            gammas *= (np.arange(anneal.steps) + 0.5) / anneal.steps
            betas[-1] /= anneal.order
        return Schedule(tuple(gammas.tolist()), tuple(betas.tolist()))

    def iter_split_states(self, angles: Schedule, potential: Array) -> Iterator[State]:
        """The start, and the circuit's state after each step, by fast Fourier transforms."""
        # Most steps repeat the angles of the one before.
        in_position = lru_cache(1)(lambda gamma: np.exp(-1j * gamma * potential))
        in_momentum = lru_cache(1)(lambda beta: np.exp(-1j * beta * self.grid_kinetic))
        state = self.compute_start_amplitudes().astype(np.complex128)
        yield state
        for gamma, beta in track(list(zip(angles.gammas, angles.betas, strict=True)), "Evolving"):
            state = np.fft.ifft(in_momentum(beta) * np.fft.fft(in_position(gamma) * state))
            yield state

    def require_dense(self) -> None:
        if self.qubits > MAX_DENSE_MATRIX_QUBITS:
            message = f"a dense matrix on {self.qubits} qubits is too large; the limit is {MAX_DENSE_MATRIX_QUBITS}"
            raise TooLarge(message, "use fewer bits", ("variables",))

    @cached_property
    def fourier_potential(self) -> NDArray[np.complex128]:
        """V between the waves −2^(N−1) ≤ n < 2^(N−1), in that order: entry (n, l) is its coefficient n − l."""
        self.require_dense()
        # The midpoint rule stays second order where V jumps between the ring's two ends.
        values = self.evaluate_potential(self.build_grid(_QUADRATURE_POINTS) + self.length / _QUADRATURE_POINTS / 2)
        differences = np.subtract.outer(np.arange(2**self.qubits), np.arange(2**self.qubits))
        return np.fft.fft(values)[differences] * np.exp(-1j * np.pi * differences / len(values)) / len(values)

    def build_fourier_matrix(self, s: float = 1.0) -> NDArray[np.complex128]:
        """p²/2m + s·V."""
        return s * self.fourier_potential + np.diag(np.fft.fftshift(self.grid_kinetic))

    def compute_ground_density(self) -> tuple[Array, Array]:
        """Points, and the density of the cut Fourier matrix's ground state there."""
        from scipy.linalg import eigh

        ground = eigh(self.build_fourier_matrix(), subset_by_index=[0, 0])[1][:, 0]
        return self.build_grid(_FINE_POINTS), np.abs(
            np.fft.ifft(ground, _FINE_POINTS, norm="forward")
        ) ** 2 / self.length

    def count_pauli_terms(self) -> int:
        """How many Pauli strings, other than the identity, make up the cut Fourier matrix."""
        matrix = self.build_fourier_matrix()
        states = np.arange(len(matrix))
        # The strings with one pattern of X are the Walsh–Hadamard transform of the entries (i, i XOR pattern).
        coefficients = matrix[states[:, None], states[:, None] ^ states] / len(matrix)
        evaluate_in_place(coefficients, Basis.Z)
        noise = _QUADRATURE_ERROR * np.abs(self.fourier_potential).max() + 1e-14 * self.grid_kinetic.max()
        return int(np.count_nonzero(np.abs(coefficients).ravel()[1:] > noise))

    def _infer_packet_width(self, start: float) -> float:
        """Return the width of the harmonic ground state at the local minimum nearest `start`."""
        points = self.build_grid(_FINE_POINTS)
        values = self.evaluate_potential(points)
        at = int(np.abs(points - start).argmin())
        while (lower := min(at, (at - 1) % len(points), (at + 1) % len(points), key=values.__getitem__)) != at:
            at = lower
        near, far = (
            (values[at - k] - 2 * values[at] + values[(at + k) % len(points)]) / (k * self.length / len(points)) ** 2
            for k in (1, 8)
        )
        # At a non-smooth or flat minimum, the finite difference depends on its step size.
        if not (far > 0 and 0.8 < near / far < 1.25):
            message = f"cannot infer evolve.width: the potential is not quadratic at the minimum nearest {start=:g}"
            raise CompileError(message, "add 'width'", ("evolve",))
        return float((4 * self.particle.mass) ** -0.25 * near**-0.25)
