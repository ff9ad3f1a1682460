"""A simulator's results from their definitions, with dense NumPy arrays in the binary basis."""

import math

import numpy as np

from hamcomp.backends.statevector.simulator import EXPONENTIAL, INDICATOR, LINEAR, NEGATIVE_PART, Observable

OBSERVABLES = {
    Observable(LINEAR, 0.5, 2.0): lambda loss: 2 * (loss - 0.5),
    Observable(EXPONENTIAL, -1.0, 0.7): lambda loss: np.exp(-0.7 * (loss + 1)),
    Observable(NEGATIVE_PART, 0.3): lambda loss: np.minimum(loss - 0.3, 0),
    Observable(INDICATOR, 0.1): lambda loss: loss <= 0.1,
}


def list_flip_masks(qubits, gray_groups=()):
    """Flipping a Gray bit flips the binary bit at its position and all lower bits of its parameter."""
    starts = {qubit: group.start for group in gray_groups for qubit in group}
    return [(2 << qubit) - (1 << starts.get(qubit, qubit)) for qubit in range(qubits)]


def compute_reference_probabilities(table, gammas, betas, gray_groups=()):
    index, state = np.arange(len(table)), np.full(len(table), len(table) ** -0.5, complex)
    for gamma, angles in zip(gammas, betas, strict=True):
        state *= np.exp(-1j * gamma * table)
        for mask, beta in zip(list_flip_masks(len(angles), gray_groups), angles, strict=True):
            state = math.cos(beta / 2) * state + 1j * math.sin(beta / 2) * state[index ^ mask]
    return np.abs(state) ** 2


def draw_anneal(qubits, steps):
    """Return a table, gammas and betas. One beta is π, whose tangent is infinite."""
    generator = np.random.default_rng(qubits)
    betas = generator.normal(size=(steps, qubits))
    betas[0, -1] = math.pi
    return generator.normal(size=2**qubits), generator.normal(size=steps), betas


def assert_gradient_matches(simulator, table, gammas, betas, observable, gray_groups=(), true_table=None):
    """Compare with a central difference of the reference, along one random direction."""
    generator, weights = np.random.default_rng(0), OBSERVABLES[observable](table if true_table is None else true_table)
    gamma_direction, beta_direction = generator.normal(size=gammas.shape), generator.normal(size=betas.shape)

    def compute_mean(distance):
        angles = gammas + distance * gamma_direction, betas + distance * beta_direction
        return compute_reference_probabilities(table, *angles, gray_groups) @ weights

    state = simulator.evolve(gammas, betas)
    assert abs(simulator.compute_expectation(state, observable) - compute_mean(0)) < 1e-12
    in_gammas, in_betas = simulator.compute_gradient(state, gammas, betas, observable)
    derivative = in_gammas @ gamma_direction + (in_betas * beta_direction).sum()
    assert abs(derivative - (compute_mean(1e-5) - compute_mean(-1e-5)) / 2e-5) < 1e-7
