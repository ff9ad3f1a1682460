"""Run as `python -m benchmarks.reproduce [NAME ...]`: print each experiment's figures, and draw its images."""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parent
EXPERIMENTS = [
    module.name for module in pkgutil.iter_modules([str(PACKAGE_DIRECTORY)]) if not module.name.startswith("_")
]

parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(EXPERIMENTS)}; by default all")
parser.add_argument(
    "--output-directory",
    type=Path,
    default=PACKAGE_DIRECTORY.parent.parent / "docs" / "images",
    help="the directory for images",
)

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment '{min(unknown)}'; there are: {', '.join(EXPERIMENTS)}")
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        print(
            import_module(f"benchmarks.reproduce.{name}").run_experiment(arguments.output_directory),
            end="\n\n",
            flush=True,
        )
