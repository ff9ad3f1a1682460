"""Carry a tuning to another problem, as smooth factors on that problem's own calibrated angles."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hamcomp.backends.registry import create_simulator
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.program.compiler import prepare_program
from hamcomp.runtime.text import format_percent, sanitize_text
from hamcomp.spec.problem import Problem

_STRENGTHS = (0.0, 0.5, 1.0)  # exponents of the factors
_MAX_CHECK_WORK = 2**33  # basis states × (samples + 10·steps); under a minute


@dataclass(frozen=True)
class Transfer:
    """The anneal for a target, and the probability of the least loss there, if it was simulated."""

    name: str
    anneal: dict[str, Any]
    p_default: float | None = None
    p_optimum: float | None = None

    def __str__(self) -> str:
        name = sanitize_text(self.name)
        if self.p_default is None or self.p_optimum is None:
            return f"{name} keeps its default schedule, as it is too large to check that a correction would help"
        if "gamma_factors" not in self.anneal:
            return f"{name} keeps its default schedule ({format_percent(self.p_default)}), which no correction beats"
        probabilities = f"{format_percent(self.p_optimum)}, against {format_percent(self.p_default)} by default"
        return f"on {name}, the probability of the least loss is {probabilities}"


def format_factors(anneal: Anneal) -> dict[str, Any]:
    """Return the calibrated `anneal` as a spec writes it."""
    factors = {"gamma_factors": list(anneal.gamma_factors), "beta_factors": list(anneal.beta_factors)}
    is_default = {*anneal.gamma_factors, *anneal.beta_factors} == {1}
    return {"steps": anneal.steps} | ({"mixer": anneal.mixer} if anneal.mixer else {}) | ({} if is_default else factors)


def transfer_factors(anneal: Anneal, target: Problem, backend: str) -> Transfer:
    """Weaken the factors of `anneal` as far as suits `target`, down to its default; `backend` simulates it."""
    candidates = [
        replace(
            anneal,
            gamma_factors=tuple(np.power(anneal.gamma_factors, strength).round(3).tolist()),
            beta_factors=tuple(np.power(anneal.beta_factors, strength).round(3).tolist()),
        )
        for strength in _STRENGTHS
    ]
    # Unchecked factors lose about as often as they win, so a target that cannot be simulated keeps its default.
    unchecked = Transfer(target.name, format_factors(candidates[0]))
    if len(target.network.distinct_samples) + 10 * anneal.steps << target.qubits > _MAX_CHECK_WORK:
        return unchecked
    with target.spec.attach_source_location():
        try:
            simulator = create_simulator(prepare_program(replace(target, anneal=anneal)), backend)
        except TooLarge:
            return unchecked
        probabilities = [
            simulator.loss_table.compute_optimum_probability(simulator.run(schedule).get_probabilities)
            for schedule in map(target.pipeline.resolve_anneal, candidates)
        ]
    best = int(np.argmax(probabilities))
    return Transfer(target.name, format_factors(candidates[best]), probabilities[0], probabilities[best])
