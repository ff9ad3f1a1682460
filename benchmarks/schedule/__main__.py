"""Run as `python -m benchmarks.schedule PART ...`. Probabilities are in percent."""

import argparse

from benchmarks.schedule import evaluation
from benchmarks.schedule.fit import fit_constants

REPORTS = {
    name.removeprefix("report_"): value for name, value in vars(evaluation).items() if name.startswith("report_")
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.schedule", description=__doc__)
parser.add_argument("parts", nargs="+", choices=[*REPORTS, "fit"])
parser.add_argument("--iterations", type=int, default=1000, help="batches of the fit, which starts from the constants")

if __name__ == "__main__":
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part == "fit":
            print(
                *(f"{name}: float = {x}" for name, x in fit_constants(arguments.iterations)._asdict().items()), sep="\n"
            )
        else:
            REPORTS[part]()
        print()
