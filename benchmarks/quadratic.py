"""Quadratic models beside dimod's own reduction, and how they anneal: python -m benchmarks.quadratic"""

import time

import dimod
from dwave.samplers import SimulatedAnnealingSampler

import hamcomp
from benchmarks.measuring import WORKLOADS

NAMES = ("circle", "pixels", "square-2-2-1-2bit", "square-4-4-1", "perceptron-11")
READS = 500


def format_cells(problem, model, penalty):
    samples = SimulatedAnnealingSampler().sample(model, num_reads=READS, seed=0)
    minimum = problem.pipeline.loss_table.minimum
    hits = sum(outcome.shots for outcome in hamcomp.decode(problem, samples).outcomes if outcome.loss < minimum + 1e-9)
    return f"{model.num_variables - problem.qubits:,} | {penalty:,.1f} | {hits / READS:.1%}"


def main():
    print(
        "| Workload | Reduction | Auxiliaries | Largest penalty | Reads at the minimum loss | Milliseconds to build |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for name in NAMES:
        problem = hamcomp.load(WORKLOADS / f"{name}.yaml")
        polynomial = hamcomp.export(problem, "polynomial").model
        for gates in ("xor", "and"):
            start = time.process_time()
            exported = hamcomp.export(problem, "bqm", gates=gates)
            model, seconds = exported.model, time.process_time() - start
            print(f"| {name} | `{gates}` | {format_cells(problem, model, exported.penalty)} | {1e3 * seconds:.0f} |")
        # dimod leaves the penalty to its caller. This is the usual sufficient one.
        penalty = sum(abs(bias) for term, bias in polynomial.items() if len(term) > 2)
        start = time.process_time()
        model, seconds = dimod.make_quadratic(polynomial, penalty, dimod.BINARY), time.process_time() - start
        print(f"| {name} | dimod | {format_cells(problem, model, penalty)} | {1e3 * seconds:.0f} |")


if __name__ == "__main__":
    main()
