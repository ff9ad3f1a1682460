"""How well each sampler trains a Boltzmann machine: python -m benchmarks.boltzmann

--sqa also trains on the digits by simulated quantum annealing, which is slow.
"""

import sys
import time

import numpy as np

from benchmarks.measuring import EXAMPLES
from hamcomp import boltzmann
from hamcomp.boltzmann.sampling import SAMPLERS

UNITS = 8
ROWS = 50_000
MODELS = 10
STATES = 2 * (np.arange(2**UNITS)[:, None] >> np.arange(UNITS) & 1) - 1


def compute_distribution(fields, couplings):
    weights = np.exp(-STATES @ fields - ((STATES @ couplings) * STATES).sum(axis=1) / 2)
    return weights / weights.sum()


def draw_random_model(seed):
    """Fields and couplings from N(0, 0.3²), and rows drawn exactly from their distribution."""
    generator = np.random.default_rng(seed)
    fields, upper = generator.normal(0, 0.3, UNITS), np.triu(generator.normal(0, 0.3, (UNITS, UNITS)), 1)
    couplings = upper + upper.T
    return fields, couplings, generator.choice(STATES > 0, ROWS, p=compute_distribution(fields, couplings))


def compute_max_error(machine, fields, couplings):
    return max(np.abs(machine.fields - fields).max(), np.abs(machine.couplings - couplings).max())


def compute_divergence_ratio(machine, fields, couplings):
    """The exact KL divergence from the true model to the machine, over that to the best independent units."""
    true = compute_distribution(fields, couplings)
    independent = ((1 + STATES * (true @ STATES)) / 2).prod(axis=1)
    learnt = compute_distribution(machine.fields, machine.couplings)
    return (true @ np.log(true / learnt)) / (true @ np.log(true / independent))


def benchmark_random_models():
    print("| Sampler | Largest error | KL ratio: median | KL ratio: worst | Inferred temperature | Seconds each |")
    print("|---|--:|--:|--:|--:|--:|")
    for sampler in SAMPLERS:
        errors, ratios, temperatures = [], [], []
        start = time.process_time()
        for seed in range(MODELS):
            *true, rows = draw_random_model(seed)
            machine = boltzmann.train(rows, sampler=sampler)
            errors.append(compute_max_error(machine, *true))
            ratios.append(compute_divergence_ratio(machine, *true))
            temperatures.append(machine.training.temperature)
        print(
            f"| `{sampler}` | {max(errors):.3f} | {np.median(ratios):.4f} | {max(ratios):.4f} "
            f"| {min(temperatures):.2f} to {max(temperatures):.2f} | {(time.process_time() - start) / MODELS:.1f} |"
        )


def benchmark_digits(samplers):
    train, truth, damaged = (
        np.genfromtxt(EXAMPLES / f"digits{part}.csv", delimiter=",", skip_header=1)
        for part in ("", "-test", "-damaged")
    )
    hidden = np.isnan(damaged)
    print("\n| Method | Hidden pixels right | Seconds to train | Seconds to restore |\n|---|--:|--:|--:|")
    print(f"| Each pixel's majority | {((train.mean(axis=0) > 0.5) == truth)[hidden].mean():.1%} | | |")
    for sampler in samplers:
        start = time.process_time()
        machine = boltzmann.train(train, sampler=sampler)
        trained = time.process_time()
        right = (boltzmann.restore(machine, damaged, sampler=sampler).bits == truth)[hidden].mean()
        print(f"| `{sampler}` | {right:.1%} | {trained - start:.1f} | {time.process_time() - trained:.1f} |")


if __name__ == "__main__":
    benchmark_random_models()
    benchmark_digits(["gibbs", "sqa"] if "--sqa" in sys.argv else ["gibbs"])
