"""Expansion and whole compiles, beside a Qiskit script. Run as `python -m benchmarks.compiler`."""

import json
import tempfile
from pathlib import Path

import numpy as np

import hamcomp
from benchmarks import qiskit_script
from benchmarks.measuring import WORKLOADS, measure_process, time_call


def benchmark_expansion(name):
    path = WORKLOADS / f"{name}.yaml"
    # A problem keeps its Hamiltonian, so each repeat takes a fresh one.
    problems = [hamcomp.load(path) for _ in range(5)]
    ours = min(time_call(lambda problem=problem: hamcomp.expand(problem))[0] for problem in problems)
    spec, rows = qiskit_script.read(path)
    theirs, operator = time_call(lambda: qiskit_script.build_hamiltonian(spec, rows))
    assert np.abs((operator - hamcomp.expand(problems[0]).to_qiskit()).simplify().coeffs).max() < 1e-6
    print(f"| Expand {name} | {1000 * ours:.1f} ms | {theirs:.1f} s | {theirs / ours:.0f}× |", flush=True)


def benchmark_compile(name, steps, repeats, directory):
    spec = qiskit_script.read(WORKLOADS / f"{name}.yaml")[0] | {"anneal": {"steps": steps, "time": steps}}
    spec["data"]["train"] = str(WORKLOADS / spec["data"]["train"])
    path, output = directory / "spec.json", directory / "out.qasm"
    path.write_text(json.dumps(spec))
    ours = min(measure_process("-m", "hamcomp", "compile", path, "-o", output)[0] for _ in range(3))
    theirs = min(measure_process("-m", "benchmarks.qiskit_script", path, steps, output)[0] for _ in range(repeats))
    print(f"| Compile {name}, steps: {steps}, whole process | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}× |")


def benchmark_sample_count(decimals):
    random = np.random.default_rng(5)
    x = random.uniform(-1, 1, (100_000, 8))
    data = {"X": x.round(decimals) if decimals else x, "y": random.choice([-1, 1], len(x))}
    spec = qiskit_script.read(WORKLOADS / "square-8-8-1.yaml")[0] | {"data": data}
    loading, problem = time_call(lambda: hamcomp.load(spec))
    seconds = time_call(lambda: hamcomp.expand(problem))[0]
    kind = f"{decimals} decimals" if decimals else "full-length floats"
    print(f"| Expand square-8-8-1, 100,000 samples of {kind} | {seconds:.2f} s, after {loading:.2f} s to load | | |")


def main():
    print("| Job | hamcomp | Qiskit script | Ratio |\n|---|--:|--:|--:|")
    seconds, memory = measure_process("-m", "hamcomp", "analyze", WORKLOADS / "perceptron-21.yaml")
    print(f"| Analyse perceptron-21, whole process | {seconds:.1f} s, {memory:.0f} MiB | | |")
    for name in ("square-2-2-1-3bit", "square-6-6-1", "square-8-8-1"):
        benchmark_expansion(name)
    benchmark_sample_count(3)
    benchmark_sample_count(None)
    with tempfile.TemporaryDirectory() as directory:
        benchmark_compile("circle", 10, 3, Path(directory))
        benchmark_compile("square-8-8-1", 1, 1, Path(directory))


if __name__ == "__main__":
    main()
