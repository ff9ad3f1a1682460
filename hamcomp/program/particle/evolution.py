"""The particle's state as time passes, on the circuit's grid."""

from collections.abc import Iterator

import numpy as np

from hamcomp.passes.progress import track
from hamcomp.program.particle.program import ParticleProgram
from hamcomp.program.particle.ring import State


def iter_split_states(program: ParticleProgram) -> Iterator[State]:
    """The start, and the circuit's state after each step."""
    return program.ring.iter_split_states(program.schedule, program.pipeline.applied_loss_table.table)


def iter_exact_states(program: ParticleProgram, within: float) -> Iterator[State]:
    """The same steps with no splitting: the exponential of the whole grid Hamiltonian at each."""
    from scipy.linalg import circulant, eigh

    ring, potential, steps = program.ring, program.pipeline.applied_loss_table.table, len(program.schedule)
    ring.require_dense()
    kinetic = circulant(np.fft.ifft(ring.grid_kinetic).real)
    state = ring.compute_start_amplitudes().astype(np.complex128)
    yield state
    for step in track(range(steps), "Evolving"):
        if not step or ring.particle.packet is None:
            s = 1 if ring.particle.packet else (step + within) / steps
            levels, vectors = eigh(kinetic + np.diag(s * potential))
        state = vectors @ (np.exp(-1j * program.step_time * levels) * (vectors.T @ state))
        yield state
