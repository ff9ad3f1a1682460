"""One strategy's offer for a cost layer: its estimate, and the layer itself on demand."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import CompileError
from ..ir.circuit import Gates
from ..ir.t_counts import TCounts
from .count import EXACT, LOWER, Count

_MAX_CX_BUILT_FOR_T_COUNTS = 500_000


@dataclass(frozen=True)
class CostEstimate:
    """The cost of one layer by the strategy `route`. `kind` is that of a Count. Without `cx`, `reason` says why.

    `count_t_gates` counts the non-Clifford gates without building the layer. It is called only on demand.
    """

    route: str
    cx: int | None = None
    kind: str | None = None
    ancillas: int | None = None
    reason: str | None = None
    count_t_gates: Callable[[], TCounts] | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("route", "cx", "kind", "ancillas", "reason")}

    def __str__(self) -> str:
        if self.cx is None:
            return f"{self.route} is not available: {self.reason}"
        ancillas = f" with {self.ancillas:,} ancillas" if self.ancillas else ""
        return f"{self.route} takes {Count(self.cx, self.kind or EXACT).in_words} CX{ancillas}"


@dataclass(frozen=True, eq=False)
class Candidate:
    estimate: CostEstimate
    qubits: int
    synthesize: Callable[[], Gates]
    error: CompileError | None = None  # why the strategy does not apply

    @classmethod
    def from_error(cls, name: str, error: CompileError) -> Candidate:
        """Return the candidate of the strategy `name`, which refused with `error`."""

        def raise_error() -> Gates:
            raise error

        return cls(CostEstimate(name, reason=error.message), 0, raise_error, error)

    @property
    def name(self) -> str:
        return self.estimate.route

    @property
    def wire_count(self) -> int:
        return self.qubits + (self.estimate.ancillas or 0)

    @cached_property
    def layer(self) -> Gates:
        return self.synthesize()

    @cached_property
    def t_counts(self) -> TCounts | None:
        """The layer's non-Clifford gates, or None if there is no layer or counting needs a large one to be built."""
        if self.estimate.count_t_gates:
            return self.estimate.count_t_gates()
        if self.estimate.cx is None or self.estimate.cx > _MAX_CX_BUILT_FOR_T_COUNTS:
            return None
        return self.layer.count_t_gates()

    @property
    def refined_estimate(self) -> CostEstimate:
        """The estimate, with the exact count in place of a lower bound once the layer is built."""
        if self.estimate.kind == LOWER and "layer" in vars(self):
            return replace(self.estimate, cx=self.layer.cx, kind=EXACT, ancillas=self.layer.ancillas)
        return self.estimate
