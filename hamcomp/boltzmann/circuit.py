"""The compiled circuit, simulated, as a sampler."""

import numpy as np

from hamcomp.backends import fast
from hamcomp.boltzmann.interface import IsingSampler
from hamcomp.boltzmann.machine import Ising, Spins
from hamcomp.interop.qiskit import to_sparse_pauli_op
from hamcomp.program.compiler import prepare_program


class CircuitSampler(IsingSampler):
    """A short anneal leaves nearly a Boltzmann distribution, whose temperature falls with `time`.

    The time is always fixed: the default schedule divides out the model's scale, which training has to control.
    """

    def draw(self, model: Ising, num_reads: int, seed: int, steps: int = 30, time: float = 20) -> Spins:
        program = prepare_program(to_sparse_pauli_op(model.to_polynomial()), anneal={"steps": steps, "time": time})
        measured = fast.create_simulator(program).run(program.schedule).measure("fast", num_reads, seed)
        return np.repeat(2 * measured.bits.astype(np.int8) - 1, measured.shots.astype(int), axis=0)
