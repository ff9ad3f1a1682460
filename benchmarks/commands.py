"""Every command on a small and a large input. Run as `python -m benchmarks.commands`."""

import io
import json
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.measuring import measure_process, print_header, print_row, time_call
from hamcomp.cli import invoke
from hamcomp.passes.synthesis.parity import search_with_cache

SQUARE = [{"units": 10, "weights": "spin", "activation": "square"}, {"units": 1, "weights": "spin", "bias": -1}]
SIGN = [{"units": 1, "weights": "spin", "activation": "sign"}]
JOBS = [
    "--help",
    "analyze broken.json",
    "analyze circle.yaml",
    "analyze square-10-10-1.json",
    "compile circle.yaml -o small.qasm",
    "compile square-10-10-1.json -o large.qasm",
    "verify circle.yaml small.qasm",
    "verify square-10-10-1.json large.qasm",
    "compile pixels.yaml -o small.qasm",
    "compile sign-301.json -o large.qasm",
    "verify pixels.yaml small.qasm",
    "verify sign-301.json large.qasm",
    "run circle.yaml -o weights.json",
    "run sign-23.json",
    "decode circle.yaml small.json",
    "decode square-10-10-1.json large.json",
    "predict weights.json circle.csv",
    "predict weights.json rows-300000.csv",
    "scale circle.yaml --vary hidden=2:4",
    "scale sign-23.json --vary inputs=5:801 --alpha 0.5",
    "tune circle.yaml",
    "tune sign-15.json",
    "spectrum circle.yaml",
    "spectrum sign-13.json",
    "compare pixels.yaml",
    "compare sign-301.json",
    "export circle.yaml --to bqm -o out.json",
    "export square-10-10-1.json --to pauli -o out.json",
    "boltzmann train bits-8.csv -o small-model.json",
    "boltzmann train bits-100.csv -o large-model.json",
    "boltzmann restore small-model.json holes-8.csv -o out.csv",
    "boltzmann restore large-model.json holes-100.csv -o out.csv",
]


def write_table(name, cells, columns):
    Path(name).write_text("\n".join(",".join(map(str, line)) for line in [columns, *cells.tolist()]))


def write_inputs():
    random = np.random.default_rng(11)

    def write_network(name, inputs, layers, loss):
        rows = np.column_stack([inputs, random.choice([-1, 1], len(inputs))])
        write_table(f"{name}.csv", rows, [*(f"x{k}" for k in range(inputs.shape[1])), "y"])
        spec = {"data": {"train": f"{name}.csv", "label": "y"}, "layers": layers, "loss": loss}
        Path(f"{name}.json").write_text(json.dumps(spec))

    for name in ("circle", "pixels"):
        hamcomp.example(name)
    Path("broken.json").write_text('{"dta": 1}')
    write_network("square-10-10-1", random.uniform(-1, 1, (10_000, 10)).round(4), SQUARE, "mse")
    for inputs in (13, 15, 23, 301):
        write_network(f"sign-{inputs}", random.choice([-1, 1], (inputs // 2, inputs)), SIGN, "errors")
    write_table("rows-300000.csv", random.uniform(-1, 1, (300_000, 2)).round(4), ["x1", "x2"])
    for name, qubits in (("small", 6), ("large", 110)):
        outcomes = ("".join(map(str, bits)) for bits in random.integers(0, 2, (1000, qubits)))
        Path(f"{name}.json").write_text(json.dumps(dict.fromkeys(outcomes, 1)))
    for units in (8, 100):
        bits = (random.normal(size=(2000, 3)) @ random.normal(size=(3, units)) > 0).astype(int)
        columns = [f"u{k}" for k in range(units)]
        write_table(f"bits-{units}.csv", bits, columns)
        write_table(f"holes-{units}.csv", np.where(random.random((200, units)) < 0.3, "", bits[:200]), columns)


def time_command(command):
    return measure_process("-m", "hamcomp", *command.split(), status=2 if "broken" in command else 0)


def time_library_call(command):
    """The library's share of a command: imports and kernels are loaded, but no result is kept."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        invoke(command.split())
        search_with_cache.cache_clear()
        return time_call(lambda: invoke(command.split()))[0]


def main():
    print_header("Command", "First run", "Later", "Peak memory", "Without start-up")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["NUMBA_CACHE_DIR"] = directory
        write_inputs()
        for command in JOBS:
            (first, _), (later, memory) = time_command(command), time_command(command)
            times = f"{first:.1f} s", f"{later:.1f} s", f"{memory:.0f} MiB", f"{time_library_call(command):.2f} s"
            print_row(f"`{command.partition(' -o')[0]}`", *times)


if __name__ == "__main__":
    main()
