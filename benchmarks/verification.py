"""Time verify, and the reading of OpenQASM, beside Qiskit's readers: python -m benchmarks.verification"""

import tempfile
import time
from functools import partial
from pathlib import Path

from qiskit import qasm2, qasm3, transpile

import hamcomp
from benchmarks.measuring import WORKLOADS, print_header, print_row, time_call
from hamcomp.qasm import read_qasm
from hamcomp.qasm.loading import QasmFile

VERIFIED = [
    ("square-8-8-1", {"ancillas": 0}),
    ("binary-16-4-1", {}),
    ("perceptron-21", {"coupling": "line"}),
    ("perceptron-63", {"optimize": "t"}),
    ("perceptron-255", {}),
]


def measure_seconds(job, *arguments):
    return time_call(partial(job, *arguments), time.process_time)


def benchmark_verify(path):
    print_header("Workload", "Check", "File", "`verify`", "`read_qasm`", "`qasm2.load`", left=2)
    for name, options in VERIFIED:
        spec = WORKLOADS / f"{name}.yaml"
        hamcomp.compile(spec, **options).write(path)
        hamcomp.verify(spec, path)  # loads the kernels
        seconds, report = measure_seconds(hamcomp.verify, spec, path)
        assert report.ok
        evidence = report.evidence
        check = (
            f"{evidence.terms:,} terms" if evidence.terms else f"own gates, {evidence.assignment_count:,} assignments"
        )
        times = seconds, measure_seconds(read_qasm, path)[0], measure_seconds(qasm2.load, path)[0]
        label = " ".join([name, *(f"`--{key} {value}`" for key, value in options.items())])
        print_row(label, check, f"{path.stat().st_size / 1e6:.2f} MB", *(f"{value:.2f} s" for value in times))


def benchmark_version_3(path):
    program = hamcomp.compile(WORKLOADS / "pixels.yaml", anneal={"steps": 3})
    transpiled = transpile(program.to_qiskit(), basis_gates=["rz", "sx", "cz"], optimization_level=0)
    print_header("OpenQASM 3 text", "Statements", "hamcomp", "`qasm3.loads`", "Ratio")
    for label, text, read in [
        ("pixels, 3 steps", program.qasm(3), read_qasm),
        ("the same, transpiled", qasm3.dumps(transpiled), lambda file: QasmFile(file).parse(10**6)),
    ]:
        path.write_text(text)
        read(path)
        ours, theirs = measure_seconds(read, path)[0], measure_seconds(qasm3.loads, text)[0]
        print_row(label, text.count(";"), f"{ours:.3f} s", f"{theirs:.1f} s", round(theirs / ours))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        benchmark_verify(Path(directory) / "circuit.qasm")
        benchmark_version_3(Path(directory) / "circuit.qasm")
