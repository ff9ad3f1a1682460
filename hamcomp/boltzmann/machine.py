"""A fully visible Boltzmann machine, and its file."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.interop.dimod import import_annealer_library
from hamcomp.passes.algebra import masks
from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.results.weights_file import read_versioned
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike, write_json
from hamcomp.runtime.text import format_count
from hamcomp.spec.document import Entry

if TYPE_CHECKING:
    import dimod

FORMAT = "hamcomp-boltzmann"
VERSION = 1
MAX_UNITS = 1024
_MAX_BIAS = 1e6

type Floats = NDArray[np.float64]
type Spins = NDArray[np.int8]  # rows of −1 and +1


@dataclass(frozen=True, eq=False)
class Ising:
    """E(s) = Σ fields[i]·sᵢ + Σ over i < j of couplings[i, j]·sᵢsⱼ, with s = +1 for a 1 and −1 for a 0."""

    fields: Floats
    couplings: Floats  # symmetric, with a zero diagonal

    def scale(self, factor: float) -> Ising:
        return Ising(self.fields * factor, self.couplings * factor)

    def compute_local_fields(self, spins: Spins) -> Floats:
        """Return ∂E/∂sᵢ for each row of `spins` and each unit i."""
        return self.fields + spins.astype(np.float64) @ self.couplings

    def compute_energies(self, spins: Spins) -> Floats:
        return (spins * (self.fields + self.compute_local_fields(spins))).sum(axis=1) / 2

    def clamp(self, spins: Spins) -> Ising:
        """Return the model of the units where `spins` is 0, with the others fixed."""
        free = spins == 0
        return Ising(self.compute_local_fields(spins[None])[0, free], self.couplings[np.ix_(free, free)])

    def to_dimod(self) -> dimod.BinaryQuadraticModel:
        return import_annealer_library("dimod").BinaryQuadraticModel(self.fields, np.triu(self.couplings), 0.0, "SPIN")

    def to_polynomial(self) -> Polynomial:
        units = len(self.fields)
        singles = masks.pack(np.eye(units, dtype=np.uint8))
        first, second = np.triu_indices(units, 1)
        rows = np.concatenate([singles, singles[first] | singles[second]])
        biases = np.concatenate([-self.fields, self.couplings[first, second]])  # s = −Z
        return Polynomial(units, Basis.Z, rows[biases != 0], Exact.from_decimals(biases[biases != 0]))


@dataclass(frozen=True)
class TrainingSummary:
    """How a machine was trained. The gaps are root mean squares, over the data's ⟨s⟩ and ⟨ss⟩."""

    rows: int
    sampler: str
    steps: int
    reads: int
    temperature: float | None  # of the sampler, in the units of the models that it was sent
    gap: float  # from the sampler's, at the end
    independent_gap: float  # from those of independent units
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class BoltzmannMachine(Displayable):
    """A row's probability is proportional to exp(−E), at temperature 1. Only a machine just trained has `training`."""

    units: tuple[str, ...]
    ising: Ising
    training: TrainingSummary | None = None
    files: tuple[Path, ...] = ()  # which no output may overwrite

    @property
    def fields(self) -> Floats:
        return self.ising.fields

    @property
    def couplings(self) -> Floats:
        return self.ising.couplings

    @property
    def title(self) -> str:
        return f"Boltzmann machine of {format_count(len(self.units), 'unit')}"

    def save(self, path: PathLike) -> None:
        content = {
            "format": FORMAT,
            "version": VERSION,
            "units": self.units,
            "fields": self.fields.tolist(),
            "couplings": [row[:unit] for unit, row in enumerate(self.couplings.tolist())],
        }
        write_json(path, content, self.files)

    def to_json(self) -> dict[str, Any]:
        return {"units": len(self.units), **(asdict(self.training) if self.training else {})}

    def __str__(self) -> str:
        if (summary := self.training) is None:
            return self.title
        temperature = "not identifiable" if summary.temperature is None else f"{summary.temperature:.3g}"
        steps, reads = format_count(summary.steps, "step"), format_count(summary.reads, "read")
        gaps = f"{summary.gap:.3f} (independent units: {summary.independent_gap:.3f})"
        lines = [
            f"{self.title}, trained on {format_count(summary.rows, 'row')}",
            f"sampler: {summary.sampler}, {steps} of {reads}",
            f"inferred temperature: {temperature}",
            f"gap to the data's means and correlations: {gaps}",
        ]
        return "\n".join([*lines, *(f"note: {note}" for note in summary.notes)])


def is_machine_file(path: PathLike) -> bool:
    """Return whether `path` holds a machine, as opposed to a spec, which may be JSON too."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(re.search(rb'"format"\s*:\s*"%b"' % FORMAT.encode(), file.read(2**26)))


def load_machine(path: PathLike) -> BoltzmannMachine:
    """Read the machine that `save` wrote to `path`."""
    root = read_versioned(path, FORMAT, VERSION, "hamcomp boltzmann train CSV -o FILE")
    keys = root.read_keys(["format", "version", "units", "fields", "couplings"])
    units = tuple(unit.read_text() for unit in keys["units"].read_list('["a", "b"]'))
    if len(set(units)) < len(units) or len(units) > MAX_UNITS:
        raise root.make_error(f"the model needs up to {MAX_UNITS:,} units with different names", "train it again")
    rows = keys["couplings"].read_list("[[], [0.5]]")
    if len(rows) != len(units):
        raise root.make_error("the model is damaged: 'couplings' does not have a row for each unit", "train it again")
    lower = np.zeros((len(units), len(units)))
    for unit, row in enumerate(rows):
        lower[unit, :unit] = _parse_biases(row, unit, f"row {unit + 1} of 'couplings'")
    ising = Ising(np.array(_parse_biases(keys["fields"], len(units), "'fields'"), np.float64), lower + lower.T)
    return BoltzmannMachine(units, ising, files=(Path(path),))


def _parse_biases(entry: Entry, count: int, name: str) -> Sequence[float]:
    values = entry.to_python()
    has_length = isinstance(values, list) and len(values) == count
    if not has_length or not all(type(value) in (int, float) and abs(value) <= _MAX_BIAS for value in values):
        message = f"the model is damaged: {name} does not hold {format_count(count, 'number')} within ±{_MAX_BIAS:,.0f}"
        raise entry.make_error(message, "train it again")
    return values
