"""Fit the constants of the angle rule by stochastic ascent on the mean of ln P(least loss), over generated problems."""

import numpy as np

import hamcomp
from benchmarks.schedule.problems import generate_problem
from hamcomp.backends.registry import create_simulator
from hamcomp.backends.statevector.simulator import INDICATOR, Observable
from hamcomp.passes.trotter.angle_rule import RuleConstants, compute_calibrated_angles
from hamcomp.program.compiler import prepare_program

# Problems of each family, for each qubit count. Larger problems are sampled less often, as they cost more.
FAMILY_COUNTS = {
    "perceptron": 8, "committee": 5, "linear": 9, "sign": 9, "logistic": 7, "exp": 2, "relu": 12, "tanh": 12,
    "square": 18, "labs": 9, "maxcut": 4, "sat": 3, "wells": 1, "wide-exp": 4,
}  # fmt: skip
QUBIT_COUNT_FREQUENCIES = {12: 0.1, 14: 0.3, 16: 0.4, 18: 0.2}
STEP_COUNT_FREQUENCIES = {1: 0.02, 3: 0.05, 10: 0.66, 30: 0.22, 100: 0.05}
BATCH_SIZE = 12
LEARNING_RATE = 0.025
WARMUP_ITERATIONS = 20
MAX_GRADIENT_NORM = 3  # in standard deviations; long anneals have rare, huge gradients
DIFFERENCE_STEP = 1e-6


def compute_gradient(simulator, calibration, steps, constants):
    """Return ln P(least loss) after `steps` steps, and its gradient in `constants`."""
    # One broadcast call gives the angles at `constants` and at each displaced constant.
    displaced = constants + DIFFERENCE_STEP * np.eye(len(constants) + 1, len(constants), -1)
    times = (np.arange(steps) + 0.5) / steps
    gammas, betas = compute_calibrated_angles(calibration, times, RuleConstants(*displaced.T[:, :, None, None]))
    state, table = simulator.evolve(gammas[0], betas[0]), simulator.loss_table
    observable = Observable(INDICATOR, table.minimum + 1e-9 * calibration.depth)
    probability = simulator.compute_expectation(state, observable) + 1e-12
    gamma_gradients, beta_gradients = simulator.compute_gradient(state, gammas[0], betas[0], observable)
    linearized = gammas @ gamma_gradients + (betas * beta_gradients).sum(axis=(1, 2))
    return np.log(probability), (linearized[1:] - linearized[0]) / (DIFFERENCE_STEP * probability)


def fit_constants(iterations):
    """Return the constants after `iterations` batches from the current ones, by full-matrix RMSProp."""
    generator, problems = np.random.default_rng(0), {qubit_count: [] for qubit_count in QUBIT_COUNT_FREQUENCIES}
    for qubit_count, prepared in problems.items():
        for family, count in FAMILY_COUNTS.items():
            for seed in range(count):
                problem = hamcomp.load(generate_problem(family, qubit_count, seed))
                prepared.append((create_simulator(prepare_program(problem), "fast"), problem.pipeline.gray_calibration))

    def draw_key(frequencies):
        return generator.choice(list(frequencies), p=list(frequencies.values()))

    constants, scores = np.array(RuleConstants()), []
    size = len(constants)
    covariance, momentum, whitening = np.zeros((size, size)), np.zeros(size), np.eye(size) / 10
    for iteration in range(1, iterations + 1):
        gradients = np.empty((BATCH_SIZE, size))
        for row in gradients:
            candidates = problems[draw_key(QUBIT_COUNT_FREQUENCIES)]
            simulator, calibration = candidates[generator.integers(len(candidates))]
            score, gradient = compute_gradient(simulator, calibration, draw_key(STEP_COUNT_FREQUENCIES), constants)
            row[:] = gradient / max(1, np.linalg.norm(whitening @ gradient) / (MAX_GRADIENT_NORM * size**0.5))
            scores.append(score)
        covariance += (gradients.T @ gradients / BATCH_SIZE - covariance) / min(iteration, 200)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        whitening = eigenvectors / np.sqrt(eigenvalues + 0.02) @ eigenvectors.T
        momentum += 0.3 * (gradients.mean(axis=0) - momentum)
        if iteration > WARMUP_ITERATIONS:
            constants += LEARNING_RATE * (1 - iteration / iterations) * whitening @ momentum
        if iteration % 100 == 0:
            print(
                f"iteration {iteration}: geometric mean {np.exp(np.mean(scores[-100 * BATCH_SIZE :])):.2%}", flush=True
            )
    return RuleConstants(*constants.round(2).tolist())
