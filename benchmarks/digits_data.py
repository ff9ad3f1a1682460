"""Write examples/digits*.csv from scikit-learn's copy of the UCI optical digits: python -m benchmarks.digits_data"""

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.measuring import EXAMPLES
from hamcomp.runtime.files import write_csv

HELD_OUT = 297
HIDDEN_FRACTION = 0.3


def main() -> None:
    generator = np.random.default_rng(0)
    # Grey levels run from 0 to 16. The outer columns are nearly always blank.
    images = (load_digits().images[:, :7, 1:7] >= 8).astype(int)
    header = [f"r{row + 1}c{column + 1}" for row, column in np.ndindex(images.shape[1:])]
    test, train = np.split(generator.permutation(images.reshape(len(images), -1)), [HELD_OUT])
    hidden = generator.permutation(test.size).reshape(test.shape) < HIDDEN_FRACTION * test.size
    damaged = np.where(hidden, None, test)
    for name, rows in {"digits": train, "digits-test": test, "digits-damaged": damaged}.items():
        write_csv(EXAMPLES / f"{name}.csv", [header, *rows.tolist()])


if __name__ == "__main__":
    main()
