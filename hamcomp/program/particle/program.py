"""The matrix method compiled to a circuit."""

from functools import cached_property

import numpy as np

from hamcomp.passes.ir.circuit import Circuit, Gates, Kind, Resources
from hamcomp.passes.trotter.kinetic import build_kinetic_block, build_split_operator_circuit, build_state_preparation
from hamcomp.passes.trotter.schedule import Anneal, Schedule
from hamcomp.program.particle.ring import Ring
from hamcomp.program.particle.steps import check_step_convergence, find_converged_anneal
from hamcomp.program.program import Program
from hamcomp.spec.problem import ParticleProblem


class ParticleProgram(Program):
    """Its cost layer is the potential's, and the kinetic block stands where the mixer would."""

    problem: ParticleProblem

    @cached_property
    def ring(self) -> Ring:
        return Ring(self.problem.network, self.problem.particle)

    @cached_property
    def anneal(self) -> Anneal:
        """A time with no steps gets as many as it needs."""
        anneal, has_steps = self.problem.anneal, self.ring.particle.has_steps
        with self.problem.spec.attach_source_location():
            return find_converged_anneal(self.ring, anneal) if anneal.time and not has_steps else anneal

    @cached_property
    def step_notes(self) -> list[str]:
        with self.problem.spec.attach_source_location():
            return (
                check_step_convergence(self.ring, self.anneal)
                if self.anneal.time and self.ring.particle.has_steps
                else []
            )

    @property
    def notes(self) -> list[str]:
        return [*super().notes, *self.step_notes]

    @cached_property
    def schedule(self) -> Schedule:
        return self.ring.build_schedule(self.anneal)

    @property
    def step_time(self) -> float:
        return self.ring.compute_step_time(self.anneal)

    @cached_property
    def kinetic(self) -> Gates:
        return build_kinetic_block(self.ring.qubits, self.ring.kinetic_unit, self.options.metric.parity_objective)

    @cached_property
    def circuit(self) -> Circuit:
        with self.problem.spec.attach_source_location():
            if self.ring.particle.packet is None:
                start = Gates.build(self.ring.qubits, Kind.H, np.arange(self.ring.qubits))
            else:
                start = build_state_preparation(self.ring.compute_start_amplitudes())
            return build_split_operator_circuit(start, self.selection.layer, self.kinetic, self.schedule)

    @property
    def parts(self) -> dict[str, Resources]:
        step = Gates.join([self.selection.layer, self.kinetic])
        return {"cost_layer": self.selection.layer.resources, "step": step.resources, "circuit": self.circuit.resources}
