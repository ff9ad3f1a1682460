"""Sample an Ising model with any dimod sampler, whose temperature is estimated from its samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hamcomp.boltzmann.machine import Ising, Spins
from hamcomp.interop.dimod import import_annealer_library
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.spec.document import build_entry

SAMPLERS = ("gibbs", "sqa", "circuit")
MAX_CIRCUIT_UNITS = 20
MAX_DRAWN_SPINS = 2**20  # reads × units

_SQA_SWEEPS = 12
# The transverse field, in units of the temperature, falls between these while the model's strength rises to 1.
_FIRST_FIELD, _LAST_FIELD = 2.0, 0.5
_TEMPERATURES = (1e-9, 1e9)


class CalibratedSampler:
    """Scales each model by the sampler's temperature, so that the samples are the model's at temperature 1."""

    def __init__(self, sampler: Any, options: Mapping[str, Any] | None, reads: int, units: int, seed: int) -> None:
        if isinstance(sampler, str):
            self.name = build_entry(sampler, "the sampler").read_choice(SAMPLERS)
        elif hasattr(sampler, "sample") and hasattr(sampler, "parameters"):
            self.name = type(sampler).__name__
        else:
            raise CompileError("this is not a sampler", f"give a dimod sampler, or one of: {', '.join(SAMPLERS)}")
        if self.name == "circuit" and units > MAX_CIRCUIT_UNITS:
            message = f"the circuit is simulated for up to {MAX_CIRCUIT_UNITS} units, and {units:,} are to be sampled"
            raise TooLarge(message, "use the sampler 'gibbs' or 'sqa'")
        self.reads = build_entry(reads, "reads").read_integer(1, MAX_DRAWN_SPINS // max(1, units))
        self.generator = np.random.default_rng(build_entry(seed, "the seed").read_integer(0, 2**63 - 1))
        self.sampler, defaults = _create_builtin_sampler(self.name) if isinstance(sampler, str) else (sampler, {})
        self.options = defaults | dict(options or {})
        # Gibbs sampling is at temperature 1 by construction, and an estimate could only add noise.
        self.is_exact = self.name == "gibbs"
        self.temperature = 1.0

    def draw(self, model: Ising) -> Spins:
        units = range(len(model.fields))
        # Hardware that rescales each model to its own range would undo the scaling.
        supported_options = {"num_reads": self.reads, "seed": int(self.generator.integers(2**31)), "auto_scale": False}
        options = {
            key: value for key, value in supported_options.items() if key in self.sampler.parameters
        } | self.options
        samples = self.sampler.sample(model.scale(self.temperature).to_dimod(), **options)
        columns = [samples.variables.index(unit) for unit in units]
        return np.repeat(samples.record.sample[:, columns], samples.record.num_occurrences, axis=0).astype(np.int8)

    def update_temperature(self, model: Ising, spins: Spins) -> None:
        """Move the temperature halfway, in its logarithm, to the estimate from `spins` drawn from `model`."""
        if self.is_exact:
            return
        self.temperature /= float(np.clip(estimate_inverse_temperature(model, spins)[0], 1 / 4, 4)) ** 0.5
        if not _TEMPERATURES[0] < self.temperature < _TEMPERATURES[1]:
            raise CompileError(
                f"the samples of {self.name} do not follow the model's scale, so they have no temperature",
                "give the sampler a fixed schedule in 'options', such as beta_range for simulated annealing",
            )


def estimate_inverse_temperature(model: Ising, spins: Spins) -> tuple[float, float]:
    """Return the maximum pseudo-likelihood β of `spins` under `model`, and its approximate standard error.

    A weak prior, β = 1 ± 1, keeps it finite where the model is flat or the samples are frozen.
    """
    flip_energies = (-2 * spins * model.compute_local_fields(spins)).ravel()
    beta = 0.0  # The curvature is greatest here, so Newton's steps never overshoot.
    for _ in range(50):
        flip_probability = (1 - np.tanh(beta * flip_energies / 2)) / 2
        curvature = float((flip_energies**2 * flip_probability * (1 - flip_probability)).sum()) + 1
        step = (float((flip_energies * flip_probability).sum()) + 1 - beta) / curvature
        beta += step
        if abs(step) < 1e-3:
            break
    return beta, curvature**-0.5


def _create_builtin_sampler(name: str) -> tuple[Any, dict[str, Any]]:
    import_annealer_library("dimod")
    if name == "gibbs":
        from hamcomp.boltzmann.gibbs import GibbsSampler

        return GibbsSampler(), {}
    if name == "circuit":
        from hamcomp.boltzmann.circuit import CircuitSampler

        return CircuitSampler(), {}
    # Cooling to the model, rather than starting at it, avoids shallow local minima.
    strength = np.minimum(1, np.linspace(0.25, 1.5, 2 * _SQA_SWEEPS))[1::2]
    field = np.interp(strength, (0.25, 1), (_FIRST_FIELD, _LAST_FIELD))
    options = {"beta_schedule_type": "custom", "Hp_field": strength, "Hd_field": field}
    return import_annealer_library("dwave.samplers").PathIntegralAnnealingSampler(), options
