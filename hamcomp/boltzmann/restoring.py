"""Fill in unknown cells: clamp a row's known units, sample the rest, and take each one's more probable value."""

import re
from collections import UserString
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hamcomp.boltzmann.cells import load_table, read_spins
from hamcomp.boltzmann.machine import BoltzmannMachine, Floats, Ising, Spins, load_machine
from hamcomp.boltzmann.sampling import CalibratedSampler
from hamcomp.data.table import Table
from hamcomp.passes.errors import CompileError
from hamcomp.passes.progress import track
from hamcomp.runtime.diagnostics import InputError
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike, write_csv
from hamcomp.runtime.text import format_count

READS = 100

_CALIBRATIONS = 20
_SIGNED_NUMBER = re.compile(r"\s*[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?\s*")


@dataclass(frozen=True, eq=False, repr=False)
class Restoration(Displayable):
    """The arrays are rows × units, in the machine's order. `probabilities` are those of a 1."""

    machine: BoltzmannMachine
    sampler: str
    probabilities: Floats
    unknown: NDArray[np.bool_]
    table: Table
    columns: list[int]  # of each unit in the table
    has_header: bool = True

    @property
    def bits(self) -> NDArray[np.uint8]:
        return (self.probabilities > 0.5).view(np.uint8)

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.machine.files, *([Path(self.table.file)] if self.table.file else []))

    @property
    def notes(self) -> list[str]:
        blank = int(self.unknown.all(axis=1).sum())
        return [f"{format_count(blank, 'row')} had no known cell, and got each unit's likelier value"] if blank else []

    def save(self, path: PathLike) -> None:
        """Write the input, with its unknown cells filled, to `path`. Columns that are not units are copied."""
        write_csv(path, self._iter_rows(), self.files)

    def plot(self, path: PathLike | None = None, *, shape: str | tuple[int, int]) -> Any:
        """Draw the first damaged images beside their restored forms in `path`; `shape` is rows × columns."""
        from hamcomp.reporting.plots.boltzmann import plot_restoration
        from hamcomp.reporting.plots.figures import render_figure

        size = parse_image_shape(shape, len(self.columns))
        return render_figure(lambda: plot_restoration(self.bits, self.unknown, size), path, self.files)

    def to_json(self) -> dict[str, Any]:
        rows, units = self.unknown.shape
        filled = int(self.unknown.sum())
        return {"rows": rows, "units": units, "filled": filled, "sampler": self.sampler, "notes": self.notes}

    def _iter_rows(self) -> Iterator[Any]:
        restored = dict(zip(self.columns, self.bits.T.tolist(), strict=True))
        if self.has_header:
            yield self.table.names
        columns = [
            restored.get(column) or map(_wrap_signed_number, cells) for column, cells in enumerate(self.table.columns)
        ]
        yield from zip(*columns, strict=True)

    def __str__(self) -> str:
        cells, rows = format_count(int(self.unknown.sum()), "cell"), int(self.unknown.any(axis=1).sum())
        line = (
            f"filled {cells} in {rows:,} of {format_count(len(self.unknown), 'row')}, with the sampler {self.sampler}"
        )
        return "\n".join([line, *(f"note: {note}" for note in self.notes)])


def _wrap_signed_number(cell: Any) -> Any:
    """A signed number must not be marked like a formula, so it goes to the writer as text of another type."""
    return UserString(cell) if isinstance(cell, str) and _SIGNED_NUMBER.fullmatch(cell) else cell


def parse_image_shape(shape: str | tuple[int, int], units: int) -> tuple[int, int]:
    """Parse `shape`, a pair or text such as "7x6", and check that it has `units` pixels."""
    match = re.fullmatch(r"\(?\s*(\d{1,9})\s*[x×*,]\s*(\d{1,9})\s*\)?", str(shape).strip().lower())
    if match is None or int(match[1]) * int(match[2]) != units:
        height = min(side for side in range(1, units + 1) if units % side == 0 and side * side >= units)
        fix = f"give rows x columns, as in {height}x{units // height}"
        raise CompileError(f"the shape '{shape}' is not that of an image of {units:,} pixels", fix)
    return int(match[1]), int(match[2])


def restore(
    machine: BoltzmannMachine | PathLike,
    rows: Any,
    *,
    sampler: Any = "gibbs",
    reads: int = READS,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    header: bool | None = None,
) -> Restoration:
    """Fill the empty or NaN cells of `rows`, a CSV file, data frame or array, by `machine`. Named columns go by name.

    `sampler`, `seed`, `options` and `header` are as for `train`. Each distinct incomplete row takes `reads` samples.
    """
    machine = machine if isinstance(machine, BoltzmannMachine) else load_machine(machine)
    table = load_table(rows, header, keep_empty_rows=True)
    is_named = table.is_named and header is not False
    columns = [table.find_column(unit) for unit in machine.units] if is_named else list(range(len(table.names)))
    if len(set(columns)) != len(machine.units):
        message = (
            f"the rows have {format_count(len(set(columns)), 'column')} for {format_count(len(machine.units), 'unit')}"
        )
        raise InputError(message, "give rows × units, with NaN for what is unknown", table.locate_cell(-1, 0))
    spins = read_spins(table, columns, may_be_unknown=True)
    distinct, inverse = np.unique(spins, axis=0, return_inverse=True)
    calibrated_sampler = CalibratedSampler(sampler, options, reads, int((distinct == 0).sum(axis=1).max()), seed)
    # BLAS adds in an order that depends on its number of threads.
    with threadpool_limits(1, "blas"):
        probabilities = _infer_probabilities(machine.ising, distinct, calibrated_sampler)
    name, has_header = calibrated_sampler.name, header is not False
    return Restoration(machine, name, probabilities[inverse.ravel()], spins == 0, table, columns, has_header)


def _infer_probabilities(full_model: Ising, rows: Spins, calibrated_sampler: CalibratedSampler) -> Floats:
    """Return the probability of a 1 in each cell of `rows`."""
    unknown_counts = (rows == 0).sum(axis=1)
    damaged = np.flatnonzero(unknown_counts)
    if len(damaged) and not calibrated_sampler.is_exact:
        for row in np.resize(damaged[np.argsort(-unknown_counts[damaged], kind="stable")], _CALIBRATIONS):
            model = full_model.clamp(rows[row])
            calibrated_sampler.update_temperature(model, calibrated_sampler.draw(model))
    probabilities = (rows + 1) / 2
    for row in track(damaged, "Restoring"):
        model = full_model.clamp(rows[row])
        probabilities[row, rows[row] == 0] = _estimate_marginals(model, calibrated_sampler.draw(model))
    return probabilities


def _estimate_marginals(model: Ising, spins: Spins) -> Floats:
    """Average each unit's conditional probability over `spins`, which has less variance than counting its ones."""
    return (1 - np.tanh(model.compute_local_fields(spins)).mean(axis=0)) / 2
