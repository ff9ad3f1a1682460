"""The success probabilities of the anneal and of simulated annealing on one draw of the data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.registry import create_simulator
from hamcomp.experiments.scaling.success import Trial
from hamcomp.experiments.scaling.variant import Variant, with_steps
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.evaluation.loss_table import LossTable
from hamcomp.program.compiler import prepare_program
from hamcomp.results.success import compute_time_to_solution

CLASSICAL_RUNS = 256  # for each estimate of a success probability

_SWEEP_COUNTS = [2**power for power in range(13)]
_SCALED_BETAS = 2.0 ** np.arange(-1, 6)  # final β × the lower quartile of the changes by one flip at an optimum


@dataclass(frozen=True)
class TrialJob:
    variant: Variant
    step_counts: tuple[int, ...]
    backend: str
    has_baseline: bool


def run_trial(job: TrialJob) -> Trial | None:
    """Simulate `job.variant` at each of `job.step_counts`. Return None if it does not fit in memory."""
    try:
        problem = job.variant.build_problem()
    except CompileError:  # such as a subset whose samples all have weight 0
        return None
    probabilities, calibration_evaluations = {}, 0
    try:
        simulator = create_simulator(prepare_program(problem), job.backend)
        table = simulator.loss_table
        for steps in job.step_counts:
            schedule = problem.pipeline.resolve_anneal(with_steps(problem.anneal, steps))
            probabilities[steps] = table.compute_optimum_probability(simulator.run(schedule).get_probabilities)
            calibration_evaluations = max(calibration_evaluations, schedule.loss_evaluations)
        baseline = _scan_simulated_annealing(table, job.variant) if job.has_baseline else {}
        return Trial(probabilities, table.optimum_count / 2**problem.qubits, calibration_evaluations, baseline)
    except TooLarge, MemoryError:
        return None


def estimate_metropolis_success(
    table: LossTable, flips: int, final_betas: NDArray[np.float64], generator: np.random.Generator
) -> NDArray[np.float64]:
    """Return, for each of `final_betas`, the share of simulated annealing runs that visit an optimum of `table`.

    A run starts at random, proposes `flips` flips in qubit order, and raises β linearly. All runs advance together
    by table lookups, so their cost does not depend on the network.
    """
    qubits = table.network.qubits
    betas = np.repeat(final_betas, CLASSICAL_RUNS)
    states = best_states = generator.integers(0, 1 << qubits, len(betas))
    losses = best_losses = table.table[states]
    for flip in range(flips):
        proposals = states ^ (1 << flip % qubits)
        proposed_losses = table.table[proposals]
        is_accepted = (proposed_losses - losses) * betas * ((flip + 1) / flips) < generator.standard_exponential(
            len(betas)
        )
        states, losses = np.where(is_accepted, proposals, states), np.where(is_accepted, proposed_losses, losses)
        best_states, best_losses = np.where(losses < best_losses, states, best_states), np.minimum(losses, best_losses)
    return table.is_optimal(best_states).reshape(len(final_betas), -1).mean(axis=1)


def _scan_simulated_annealing(table: LossTable, variant: Variant) -> dict[tuple[int, float], float]:
    """Return the success probability of simulated annealing on `table`, by run length and scaled final β."""
    qubits, generator = table.network.qubits, np.random.default_rng([variant.seed, variant.draw])
    optimum = next(states for states in table.iter_optimal_states() if len(states))[:1]
    gaps = table.table[optimum ^ (1 << np.arange(qubits))] - table.table[optimum]
    gaps = gaps[gaps > table.tie_tolerance]
    energy_scale = float(np.quantile(gaps, 0.25)) if len(gaps) else table.magnitude or 1.0
    probabilities: dict[tuple[int, float], float] = {}
    successes = np.zeros(len(_SCALED_BETAS))
    best_evaluations = np.inf
    for flips in (sweeps * qubits for sweeps in _SWEEP_COUNTS):
        # A run longer than the best total cannot win on this draw. It keeps the probabilities of the last length tried.
        if flips < best_evaluations:
            successes = estimate_metropolis_success(table, flips, _SCALED_BETAS / energy_scale, generator)
            best_evaluations = min(best_evaluations, compute_time_to_solution(successes.max(), flips) or np.inf)
        probabilities |= {(flips, beta): p for beta, p in zip(_SCALED_BETAS.tolist(), successes.tolist(), strict=True)}
    return probabilities
