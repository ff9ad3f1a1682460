"""Select the cheapest of several plans for one loss, and count or build its cost layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt

import numpy as np

from ....algebra.basis import Basis
from ....errors import TooLarge
from ....evaluation.forward import evaluate_losses
from ....expansion.expand import expand
from ....expansion.pauli import convert_basis
from ....ir.circuit import Gates
from ....ir.network import Network
from ....ir.t_counts import TCounts
from ...parity import synthesize
from ...strategy import AncillaCapError
from ..planning import MAX_LAYER_CX
from .lowering import LayerCost, build_layer, count_layer
from .plan import ArithmeticPlan

# Takes a stride, as `plan_quadratic_form` does. Returns a plan, and the network of the remaining loss.
type Planner = Callable[[int], tuple[ArithmeticPlan, Network]]

_MAX_RELATIVE_ROUNDING = 1e-4  # of the range of the loss, which sets the scale of γ
_PRECISION_SAMPLES = 256
_LOSING_FACTOR = 3  # by which an estimate from one stage must exceed a limit to be left as it is
_MAX_CX_BUILT_FOR_T_COUNTS = 2_000_000
_SAMPLED_CX_FOR_T_COUNTS = 300_000


@dataclass(frozen=True, eq=False)
class PlannedLayer:
    """The layer of a plan, which `cost` counts, followed by a parity network for the `remainder` of the loss."""

    planner: Planner
    stride: int
    max_ancillas: int | None
    cost: LayerCost
    remainder: Network

    @property
    def cx(self) -> int:
        return self.cost.cx + self._expanded.cx

    @cached_property
    def gates(self) -> Gates:
        if self.cost.cx > MAX_LAYER_CX:
            raise TooLarge(
                f"one cost layer needs about {self.cost.cx:,} CX; the limit is {MAX_LAYER_CX:,}",
                "use fewer samples, units or bits; 'hamcomp analyze' gives the counts at any size",
            )
        return Gates.join([build_layer(self.planner(1)[0], self.max_ancillas), self._expanded])

    def check_precision(self, network: Network) -> None:
        """Raise TooLarge if the rounding of the angles would hide the loss of `network` at typical weights.

        The angles scale with the largest loss that a register can hold, and cancel where the loss is smaller.
        """
        angles = np.abs(self.gates.angles[self.gates.scaled])
        rounding = angles.max(initial=0) * 2.0**-53
        if not rounding or rounding <= angles.min():
            return
        bits = np.random.default_rng(0).integers(0, 2, (_PRECISION_SAMPLES, network.qubits), np.uint8)
        spread = np.ptp(evaluate_losses(network, bits))
        if 0 < spread * _MAX_RELATIVE_ROUNDING < rounding:
            raise TooLarge(
                f"64-bit angles would round the loss by about {rounding:.0e}, and it varies by only {spread:.0e} over "
                f"{_PRECISION_SAMPLES} random weights",
                "use fewer layers or lower powers, or bound the activation, as in 'floor(min(z**2, 15))'",
                ("layers",),
            )

    def count_t_gates(self) -> TCounts:
        """Count the non-Clifford gates in the layer, or extrapolate them from a part of it."""
        cost = self.cost
        if cost.is_exact and cost.cx <= _MAX_CX_BUILT_FOR_T_COUNTS:
            return self.gates.count_t_gates()
        plan = self.planner(max(self.stride, isqrt(cost.cx // _SAMPLED_CX_FOR_T_COUNTS)))[0]
        stage_count = min(1 + plan.stage_count * _SAMPLED_CX_FOR_T_COUNTS // (cost.cx + 1), plan.stage_count)
        plan = replace(plan, stage_count=stage_count, widest_stage=0)
        sample, counts = count_layer(plan, None), build_layer(plan, None).count_t_gates()
        # Quadratic phases grow faster than the rest, and have exactly one rotation for each CX.
        counts = replace(counts, arbitrary_rotations=max(counts.arbitrary_rotations - sample.pair_cx, 0))
        counts *= (cost.cx - cost.pair_cx) / max(sample.cx - sample.pair_cx, 1)
        return counts + TCounts(arbitrary_rotations=cost.pair_cx) + self._expanded.count_t_gates()

    @cached_property
    def _expanded(self) -> Gates:
        return synthesize(convert_basis(expand(self.remainder).polynomial, Basis.Z))


def select_layer(planners: Sequence[Planner], stride: int, max_ancillas: int | None, cx_limit: float) -> PlannedLayer:
    """Return the layer with the fewest CX within `max_ancillas`, or raise AncillaCapError.

    `planners` go from the fewest gates to the fewest ancillas. A layer far over `cx_limit` is only estimated.
    """
    probes, errors = [], []
    for planner in planners[:1] if max_ancillas is None else planners:
        plan, remainder = planner(stride)
        try:
            cost = count_layer(plan, max_ancillas, is_probe=True, stride=stride)
            probes.append((plan, PlannedLayer(planner, stride, max_ancillas, cost, remainder)))
        except AncillaCapError as error:
            errors.append(error)
    # Plans are ranked by their widest stage, and only the first that fits is counted in full.
    for plan, layer in sorted(probes, key=lambda probe: probe[1].cost.cx):
        if plan.stage_count == 1 or layer.cost.cx > _LOSING_FACTOR * cx_limit:
            return layer
        try:
            return replace(layer, cost=count_layer(plan, max_ancillas, stride=stride))
        except AncillaCapError as error:
            errors.append(error)
    raise errors[-1] if probes else min(errors, key=lambda error: error.required)
