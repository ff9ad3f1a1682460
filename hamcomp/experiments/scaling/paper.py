"""The estimates of Abel, Criado and Spannowsky, each compared with the count that it estimates."""

from dataclasses import dataclass, replace
from math import log10

from hamcomp.passes.analysis.count import ESTIMATE, MAX_JSON_DIGITS, UPPER, Count
from hamcomp.passes.ir.network import Network
from hamcomp.program.terms import Terms

CITATION = "Abel, Criado and Spannowsky, “Training Neural Networks with Universal Adiabatic Quantum Computing”"
# Each estimate's name, and the count that it is compared with.
ESTIMATES = {
    "terms_times_degree": ("terms × degree", "ladder_cx"),
    "polynomial": ("M^(d^L)", "t_terms"),
    "step": ("M^M", "t_terms"),
    "all_terms": ("2^qubits", "t_terms"),
    "matrix": ("2^(4·qubits)", "ladder_cx"),
}
LEGEND = (
    "M is the largest width, inputs included; L the number of layers; d the activations' degree.",
    "Where an activation or the loss is no polynomial, d is M. Only there is M^M meant to hold.",
    "terms × degree and 2^(4·qubits) are compared with the CX of plain ladders, and the rest with the T terms.",
)


@dataclass(frozen=True)
class PaperEstimate:
    """base^exponent, which may be too large to evaluate."""

    base: int
    exponent: int = 1
    applies: bool = True  # to this kind of network
    fails: bool | None = None  # whether the true count is above it; None where that is unknown

    @property
    def log10(self) -> float | None:
        return min(self.exponent, 10**300) * log10(self.base) if self.base else None

    @property
    def value(self) -> int | None:
        return self.base**self.exponent if self.exponent == 1 or (self.log10 or 0) < MAX_JSON_DIGITS else None

    def to_json(self) -> int | str:
        return str(self) if self.value is None else Count(self.value).to_json()

    def compare_with(self, count: Count) -> PaperEstimate:
        """Return this estimate with `fails` set by whether `count` exceeds it."""
        is_above = self.applies and self.value is not None and count.value > self.value
        return replace(self, fails=None if is_above and count.kind == UPPER else is_above)

    def __str__(self) -> str:
        if self.value is not None and (self.exponent == 1 or self.value < 10**9):
            return str(Count(self.value))
        return f"{self.base}^{self.exponent if self.exponent < 10**12 else Count(self.exponent, ESTIMATE)}"


def compute_paper_estimates(network: Network, terms: Terms) -> dict[str, PaperEstimate]:
    estimates = {"all_terms": PaperEstimate(2, network.qubits), "matrix": PaperEstimate(2, 4 * network.qubits)}
    if terms.t_terms is not None and terms.degree is not None:
        estimates["terms_times_degree"] = PaperEstimate(terms.t_terms * terms.degree)
    if inputs := network.samples.inputs.shape[1]:
        width = max(inputs, *map(len, network.layers))
        activations = {unit.activation for layer in network.layers for unit in layer}
        degrees = [activation.compute_degree({"z"}) for activation in activations]
        has_steps = None in degrees or any(term.degree is None for term in network.terms)
        degree = max(filter(None, [*degrees, width if has_steps else 1]))
        estimates |= {
            "polynomial": PaperEstimate(width, degree ** len(network.layers)),
            "step": PaperEstimate(width, width, has_steps),
        }
    return {
        name: estimates[name].compare_with(terms.count(count))
        for name, (_, count) in ESTIMATES.items()
        if name in estimates
    }
