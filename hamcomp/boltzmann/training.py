"""Maximum likelihood: move each field and coupling by the gap between the samples' ⟨s⟩, ⟨ss⟩ and the data's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hamcomp.boltzmann.cells import load_table, read_spins
from hamcomp.boltzmann.machine import MAX_UNITS, BoltzmannMachine, Floats, Ising, Spins, TrainingSummary
from hamcomp.boltzmann.sampling import MAX_DRAWN_SPINS, CalibratedSampler, estimate_inverse_temperature
from hamcomp.data.table import Table
from hamcomp.passes.limits import MAX_STEPS
from hamcomp.passes.progress import track
from hamcomp.runtime.diagnostics import InputError, InputTooLarge
from hamcomp.spec.document import build_entry

type Moments = tuple[Floats, Floats]  # ⟨s⟩ and ⟨ss⟩

STEPS = 200
READS = 200

_PRIOR_WIDTH = 0.5  # of a Gaussian on each coupling, which keeps it finite where a pattern never occurs
_MIN_PRIOR_ROWS = 20  # With fewer, the prior would be strong enough to make the steps overshoot.
_MIN_READS = 20  # Fewer give too noisy a covariance.
_MIN_DAMPING = 0.4
_LEARNING_RATE = 0.2
_MOMENTUM = 0.6
_MAX_ENERGY_STD = (1.5, 0.3)  # of the changes in energy that the first step, and the last, may make
_FINAL_DRAWS = 20
_MAX_BETA_ERROR = 0.1  # a standard error past which the temperature is not reported


def train(
    rows: Any,
    *,
    sampler: Any = "gibbs",
    steps: int = STEPS,
    reads: int = READS,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    header: bool | None = None,
) -> BoltzmannMachine:
    """Fit a machine to `rows`, a CSV file, data frame or array of 0 and 1, with one unit for each column.

    `sampler` is "gibbs", "sqa", "circuit" or any dimod sampler, and `options` go to its `sample`. It is called
    about once in each of `steps`, for `reads` samples. `seed` makes the result reproducible.
    `header` says whether a file has a first row of names; by default, one that may be data is an error.
    """
    steps = build_entry(steps, "steps").read_integer(1, MAX_STEPS)
    build_entry(reads, "reads").read_integer(_MIN_READS, MAX_DRAWN_SPINS)
    table = load_table(rows, header)
    columns, notes = _select_unit_columns(table)
    data = read_spins(table, columns, may_be_unknown=False)
    calibrated_sampler = CalibratedSampler(sampler, options, reads, len(columns), seed)
    target = _compute_moments(data)
    # BLAS adds in an order that depends on its number of threads.
    with threadpool_limits(1, "blas"):
        model = _maximize_likelihood(target, data, calibrated_sampler, steps)
        draws = [calibrated_sampler.draw(model) for _ in track(range(_FINAL_DRAWS), "Inferring the temperature")]
        spins = np.concatenate(draws)
        beta, error = estimate_inverse_temperature(model, spins)
    temperature = calibrated_sampler.temperature / beta if error < _MAX_BETA_ERROR * beta else None
    if temperature is not None and not calibrated_sampler.is_exact:
        model = model.scale(beta)

    means = target[0]
    gap, independent_gap = (
        _compute_moment_error(target, _compute_moments(spins)),
        _compute_moment_error(target, (means, np.outer(means, means))),
    )
    # Sampling alone leaves a gap of about 1/√count on each side.
    if gap > max(independent_gap / 2, 2 * (1 / len(spins) + 1 / len(data)) ** 0.5):
        notes = (*notes, "the samples do not match the data yet; try more steps or reads, or another sampler")
    training = TrainingSummary(
        len(data), calibrated_sampler.name, steps, calibrated_sampler.reads, temperature, gap, independent_gap, notes
    )
    files = (Path(table.file),) if table.file else ()
    return BoltzmannMachine(tuple(table.names[column] for column in columns), model, training, files)


def _select_unit_columns(table: Table) -> tuple[list[int], tuple[str, ...]]:
    """Spreadsheets add empty columns with no name, and pandas one that numbers the rows."""
    columns = [k for k, name in enumerate(table.names) if name or any(str(cell).strip() for cell in table.columns[k])]
    notes: tuple[str, ...] = ()
    if table.names and table.names[0] in ("", "Unnamed: 0") and len(set(table.columns[0])) == len(table) > 2:
        columns, notes = columns[1:], ("column 1 has no name and numbers the rows, so it is not a unit",)
    if len(columns) > MAX_UNITS:
        message = f"the data have {len(columns):,} columns; the limit is {MAX_UNITS:,} units"
        raise InputTooLarge(message, "use fewer columns, or smaller images", table.locate_cell(-1, columns[MAX_UNITS]))
    if len(columns) < 2:
        fix = "give two or more, separated by commas, semicolons or tabs"
        raise InputError("a Boltzmann machine needs at least two columns", fix, table.locate_cell(-1, 0))
    for column in columns:
        if not table.names[column].strip():
            raise InputError(f"column {column + 1} has no name", "name it, or remove it", table.locate_cell(-1, column))
        table.find_column(table.names[column])  # Refuses a repeated name.
    return columns, notes


def _maximize_likelihood(target: Moments, data: Spins, calibrated_sampler: CalibratedSampler, steps: int) -> Ising:
    """Return the mean model of the second half of the steps, in which the sampling noise cancels.

    Spins are taken about their means, so that a change in a coupling hardly moves those. Steps are divided by the
    data's covariance, so that a strong common pattern neither makes them overshoot nor slows the rest.
    """
    rows = len(data)
    # One pseudo-count of each value keeps the field of a constant column finite.
    means = target[0] * rows / (rows + 2)
    covariance = target[1] - np.outer(target[0], target[0])
    damping = np.diag(np.maximum(1 - means**2, _MIN_DAMPING))
    inverse = np.linalg.inv(covariance + damping)
    rate = _LEARNING_RATE * min(1, calibrated_sampler.reads / len(means))  # Noise grows with the units for each read.
    decay = 1 / (max(rows, _MIN_PRIOR_ROWS) * _PRIOR_WIDTH**2)

    def to_ising(biases: Floats) -> Ising:
        """`biases` holds the couplings, and on its diagonal the fields."""
        couplings = biases - np.diag(biases.diagonal())
        return Ising(biases.diagonal() - (couplings * means).sum(axis=1), couplings)

    biases = np.diag(-np.arctanh(means))
    velocity, total = np.zeros_like(biases), np.zeros_like(biases)
    for step, max_energy_std in enumerate(track(np.geomspace(*_MAX_ENERGY_STD, steps).tolist(), "Training")):
        model = to_ising(biases)
        spins = calibrated_sampler.draw(model)
        calibrated_sampler.update_temperature(model, spins)
        sample_means, sample_products = _compute_moments(spins)
        drift = np.outer(sample_means - target[0], means)
        errors = sample_products - target[1] - drift - drift.T - decay * biases
        np.fill_diagonal(errors, 0)
        change = inverse @ errors @ inverse
        np.fill_diagonal(change, (inverse * (sample_means - means)).sum(axis=1))
        change = rate * (change + change.T) / 2
        # A change that is small in each bias can add up, over a whole pattern, to invert the probabilities of clusters.
        data_batch = data[calibrated_sampler.generator.integers(rows, size=len(spins))]
        energy_std = max(float(to_ising(change).compute_energies(probes).std()) for probes in (spins, data_batch))
        velocity = _MOMENTUM * velocity + change / max(1, energy_std / max_energy_std)
        biases = biases + velocity
        if step >= steps // 2:
            total += biases
    return to_ising(total / (steps - steps // 2))


def _compute_moments(spins: Spins) -> Moments:
    """The sums are integers, so they are exact in any order."""
    products = np.zeros((spins.shape[1], spins.shape[1]))
    for start in range(0, len(spins), 2**14):
        block = spins[start : start + 2**14].astype(np.float32)
        products += block.T @ block
    return spins.mean(axis=0), products / len(spins)


def _compute_moment_error(one: Moments, other: Moments) -> float:
    errors = np.concatenate([one[0] - other[0], (one[1] - other[1])[np.triu_indices(len(one[0]), 1)]])
    return float(np.sqrt(np.square(errors).mean()))
