"""Test scores on public data over several splits, with default options, beside scikit-learn's linear models.

Usage: python -m benchmarks.real_data [TITANIC.csv]. Iris and diabetes ship with scikit-learn.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split

import hamcomp

SPLIT_COUNT = 10


def measure(name, frame, data, layer, loss):
    """Print the mean test score of one `layer` under `loss`, on 70/30 splits of `frame` read with `data`."""
    rows = []
    for seed in range(SPLIT_COUNT):
        with TemporaryDirectory() as directory:
            parts = train_test_split(frame, test_size=0.3, random_state=seed)
            for part, file in zip(parts, ("train.csv", "test.csv"), strict=True):
                part.to_csv(Path(directory, file), index=False)
            files = {"train": "train.csv", "test": "test.csv", "scale": "standard"}
            start = time.process_time()
            problem = hamcomp.load({"data": files | data, "layers": [layer], "loss": loss}, folder=directory)
            result = hamcomp.run(problem)
            report, seconds = result.to_json(), time.process_time() - start
        key, peer = ("test_r2", LinearRegression()) if loss == "mse" else ("test_accuracy", LogisticRegression())
        (train_x, train_y), (test_x, test_y) = map(to_arrays, (problem.data.train, problem.data.test))
        rows.append([report[key], report["baseline"][key], peer.fit(train_x, train_y).score(test_x, test_y), seconds])
    score, baseline, peer_score, seconds = np.mean(rows, axis=0)
    scores = " | ".join(f"{value:.3f}" for value in (score, min(row[0] for row in rows), baseline, peer_score))
    print(f"| {name} | {problem.qubits} | {scores} | {seconds:.1f} s |")


def to_arrays(samples):
    labels = samples.labels.to_floats()
    return samples.inputs.to_floats(), labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0]


def build_layer(units, bits, limit):
    encoding = {"bits": bits, "range": [-limit, limit]}
    return {"units": units, "weights": encoding, "bias": encoding}


def main():
    print("| Data | Qubits | Mean | Worst | Baseline | scikit-learn | CPU time |\n|---|--:|--:|--:|--:|--:|--:|")
    iris = load_iris(as_frame=True)
    flowers = iris.data.assign(species=iris.target_names[iris.target])
    petals = {"label": "species", "features": list(iris.data.columns[2:])}
    measure("Iris, petals", flowers, petals, build_layer(3, 2, 3), "cross_entropy")
    measure("Iris, all inputs", flowers, {"label": "species"}, build_layer(3, 1, 1), "cross_entropy")
    patients = load_diabetes(as_frame=True, scaled=False).frame
    measure(
        "Diabetes", patients, {"label": "target", "features": ["bmi", "bp", "s3", "s5"]}, build_layer(1, 3, 1), "mse"
    )
    for path in sys.argv[1:]:
        passengers = pd.read_csv(path, dtype=str, keep_default_na=False)
        data = {"label": "survived", "features": ["sex", "age"], "missing": "mean"}
        measure("Titanic", passengers, data, build_layer(1, 3, 1), "cross_entropy")


if __name__ == "__main__":
    main()
