"""The limits of threshold arithmetic, and the detection of activations that are a single comparison."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from ...algebra.exact import Exact
from ...algebra.formula import Formula, make_number
from ...algebra.numeric import compute
from ...errors import NotApplicable
from ...ir.network import Network

MAX_COUNTER_BITS = 16
MAX_TABLE_BITS = 10  # input wires of a unit's truth table


class UnsupportedNetwork(NotApplicable):
    """Arithmetic cannot synthesize this network exactly."""


def make_lattice_error(layer: int, index: int, width: int) -> UnsupportedNetwork:
    fix = "round the inputs with data.levels, as in 'scale: standard, levels: 8', or use fewer bits"
    return UnsupportedNetwork(
        f"unit {index + 1} of layer {layer + 1} would need a counter of {width} bits to be exact, and the "
        f"limit is {MAX_COUNTER_BITS}: the values that it adds are not on a small enough lattice",
        "give this layer's weights and bias fewer bits, or ranges with a common step" if layer else fix,
        ("layers", layer) if layer else ("data",),
    )


@dataclass(frozen=True)
class Threshold:
    """An activation that is `on` where slope·z + offset ≥ 0, and `off` elsewhere."""

    slope: Fraction
    offset: Fraction
    off: Fraction
    on: Fraction


def find_thresholds(network: Network) -> dict[Formula, Threshold]:
    """Return the Threshold of each hidden activation of `network`, or raise UnsupportedNetwork."""
    if all(term.label is None for term in network.terms):
        raise UnsupportedNetwork("it applies to networks, and this is a function to minimise")
    if any(len(term.outputs) != 1 or term.label is None for term in network.terms):
        raise UnsupportedNetwork("the loss reads several outputs at once")
    found: dict[Formula, Threshold] = {}
    for depth, layer in enumerate(network.layers[:-1]):
        for unit in layer:
            threshold = found.get(unit.activation) or match_threshold(unit.activation)
            if threshold is None:
                raise UnsupportedNetwork(
                    f"the units of hidden layer {depth + 1} are not thresholds",
                    "use step, sign, majority or all in hidden layers",
                    ("layers", depth, "activation"),
                )
            found[unit.activation] = threshold
    return found


@lru_cache(maxsize=256)
def match_threshold(activation: Formula) -> Threshold | None:
    """Return `activation` as a Threshold, or None unless it depends on z through one linear comparison."""
    comparisons = {node for node in activation.iter_nodes() if node.op == "ge"}
    if len(comparisons) != 1 or activation.numerical:
        return None
    (comparison,) = comparisons
    outcomes = [_substitute(activation, comparison, make_number(bit)) for bit in (0, 1)]
    if outcomes[0].symbols or any(side.compute_degree({"z"}) not in (0, 1) for side in comparison.args):
        return None
    left, right = comparison.args
    offset, at_one = (_evaluate_at(left, z) - _evaluate_at(right, z) for z in (0, 1))
    return Threshold(at_one - offset, offset, _evaluate_at(outcomes[0], 0), _evaluate_at(outcomes[1], 0))


def _substitute(formula: Formula, old: Formula, new: Formula) -> Formula:
    if formula == old:
        return new
    return replace(formula, args=tuple(_substitute(arg, old, new) for arg in formula.args))


def _evaluate_at(formula: Formula, z: int) -> Fraction:
    result = compute(formula, z=Exact.from_integers(z))
    assert isinstance(result, Exact)
    return result.to_fractions()[0]
