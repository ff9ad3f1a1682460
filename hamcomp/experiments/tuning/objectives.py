"""The objectives of tuning. Each is a statistic of measured losses, so a device could estimate it from its shots.

Losses are shifted by their minimum, which keeps exp in range and does not change the gradients.
"""

import math
from dataclasses import dataclass
from typing import Any

from hamcomp.backends.statevector.simulator import EXPONENTIAL, LINEAR, NEGATIVE_PART, Observable, Simulator
from hamcomp.backends.statevector.state import Floats, State


@dataclass(frozen=True)
class Objective:
    """`name` is "gibbs", −ln⟨exp(−η·loss)⟩/η; "cvar", the mean of the best fraction `alpha` of shots; or "mean".

    Values are (statistic − minimum loss)/`unit`, and η is `sharpness`/`unit`.
    """

    simulator: Simulator[Any]
    name: str
    unit: float
    sharpness: float
    alpha: float

    def evaluate(self, state: State) -> float:
        return self._linearize(state)[0]

    def compute_gradients(self, gammas: Floats, betas: Floats) -> tuple[float, Floats, Floats]:
        """Return the value after the steps with `gammas` and `betas`, and its gradients in γ and in each qubit's β."""
        state = self.simulator.evolve(gammas, betas)
        value, observable, factor = self._linearize(state)
        gamma_gradients, beta_gradients = self.simulator.compute_gradient(state, gammas, betas, observable)
        return value, factor * gamma_gradients, factor * beta_gradients

    def _linearize(self, state: State) -> tuple[float, Observable, float]:
        """Return the value, and an observable and a factor whose product has the same gradients."""
        minimum = self.simulator.loss_table.minimum
        if self.name == "gibbs":
            observable = Observable(EXPONENTIAL, minimum, self.sharpness / self.unit)
            mean = max(self.simulator.compute_expectation(state, observable), 1e-150)
            return -math.log(mean) / self.sharpness, observable, -1 / (self.sharpness * mean)
        if self.name == "cvar":
            # CVaR is q + ⟨min(0, loss − q)⟩/α, and is stationary in the quantile q.
            quantile = self.simulator.find_quantile(state, self.alpha)
            observable = Observable(NEGATIVE_PART, quantile, 1 / (self.unit * self.alpha))
            return (
                (quantile - minimum) / self.unit + self.simulator.compute_expectation(state, observable),
                observable,
                1,
            )
        observable = Observable(LINEAR, minimum, 1 / self.unit)
        return self.simulator.compute_expectation(state, observable), observable, 1
