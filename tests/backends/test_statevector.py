import numpy as np
import pytest
from scipy.linalg import expm

from hamcomp.backends.statevector import cpu
from hamcomp.backends.statevector.chebyshev import evolve_exactly
from hamcomp.backends.statevector.cpu import CpuSimulator
from hamcomp.passes.ir.schedule import Schedule
from tests.support.statevector import (
    OBSERVABLES,
    assert_gradient_matches,
    compute_reference_probabilities,
    draw_anneal,
    list_flip_masks,
)

GRAY_GROUPS = (range(1, 3), range(3, 8))
GRAY_MASK = Schedule((), (), GRAY_GROUPS).gray_mask


@pytest.mark.parametrize("qubits", [1, 2, 5, 6, 7, 8, 13, 14, 16, 17])
def test_steps_match_their_definition_at_every_tiling(qubits):
    table, gammas, betas = draw_anneal(qubits, 2)
    probabilities = CpuSimulator(50 * table).evolve(gammas, betas).get_probabilities()
    assert np.allclose(probabilities, compute_reference_probabilities(50 * table, gammas, betas), rtol=1e-7, atol=0)


@pytest.mark.parametrize(("qubits", "steps", "group_count"), [(14, 3, 2), (16, 2, 3)])
def test_passes_fused_across_steps_give_the_same_state_and_gradient(qubits, steps, group_count, monkeypatch):
    monkeypatch.setattr(cpu, "_TILE_QUBITS", 9 + (group_count == 2))
    monkeypatch.setattr(cpu, "_MAX_GROUP_QUBITS", 5)
    table, gammas, betas = draw_anneal(qubits, steps)
    simulator = CpuSimulator(table, GRAY_MASK)
    assert len(simulator.groups) == group_count
    assert_gradient_matches(simulator, table, gammas, betas, next(iter(OBSERVABLES)), GRAY_GROUPS)


@pytest.mark.parametrize(("qubits", "observable"), list(zip([1, 4, 7, 11], OBSERVABLES, strict=True)))
def test_gradients_of_each_observable_of_the_true_loss(qubits, observable):
    table, gammas, betas = draw_anneal(qubits, 3)
    simulator = CpuSimulator(table, true_table=table[::-1])
    assert_gradient_matches(simulator, table, gammas, betas, observable, true_table=table[::-1])


def test_shots_and_quantiles_follow_the_state_in_binary_under_the_gray_mixer():
    table, gammas, betas = draw_anneal(12, 2)
    simulator, expected = (
        CpuSimulator(table, GRAY_MASK),
        compute_reference_probabilities(table, gammas, betas, GRAY_GROUPS),
    )
    state = simulator.evolve(gammas, betas)
    measured = state.measure("fast", 10**6, 0)
    observed = np.bincount(measured.bits @ (1 << np.arange(12)), measured.shots, 2**12)
    assert observed.sum() == 10**6 and 0.9 < np.mean((observed - 10**6 * expected) ** 2 / (10**6 * expected)) < 1.1
    assert state.measure("fast", 50, 1).counts != state.measure("fast", 50, 2).counts
    quantile = simulator.find_quantile(state, 0.3)
    assert expected[table < quantile].sum() < 0.3 <= expected[table <= quantile].sum()


@pytest.mark.parametrize(("qubits", "gray_groups"), [(1, ()), (5, ()), (6, (range(2), range(2, 6)))])
def test_exact_steps_are_matrix_exponentials(qubits, gray_groups):
    generator, index = np.random.default_rng(0), np.arange(2**qubits)
    table = generator.normal(size=2**qubits) * 40 + 1000
    schedule = Schedule((0.0, 3.0, -0.01, 0.0), (0.7, tuple(generator.normal(size=qubits)), -2.0, 0.0), gray_groups)
    flips = np.array([index[:, None] ^ index == mask for mask in list_flip_masks(qubits, gray_groups)])
    expected = np.full(len(table), len(table) ** -0.5)
    for gamma, betas in zip(schedule.gammas, schedule.get_mixer_angles(qubits), strict=True):
        expected = expm(-1j * (gamma * np.diag(table) - np.tensordot(betas, flips, 1) / 2)) @ expected
    assert np.allclose(evolve_exactly(table, schedule).get_probabilities(), np.abs(expected) ** 2, rtol=0, atol=1e-10)
