"""Stabilise: rewrite the loss so that it keeps its precision where a sigmoid saturates.

Input:     Network.
Output:    Network with the same loss. Where the loss needs the logits, the output activations move into its terms,
           and stay available as `readouts`.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..algebra.expression import substitute
from ..algebra.formula import Formula, make_symbol
from ..algebra.stability import stabilize
from ..ir.network import LossTerm, Network


def stabilize_network(network: Network, *, keep_output_activations: bool = False) -> Network:
    """Return `network` in a stable form. `keep_output_activations` is for a last layer that will be fitted."""
    formulas = {formula: stabilize(formula) for formula in network.formulas}
    if any(formula != stable for formula, stable in formulas.items()):
        layers = tuple(tuple(replace(u, activation=formulas[u.activation]) for u in units) for units in network.layers)
        network = replace(network, layers=layers, terms=stabilize_terms(network.terms, ()))
    if keep_output_activations or not any(term.formula.functions & {"log", "pow", "sqrt"} for term in network.terms):
        return network
    readouts = tuple(unit.activation for unit in network.layers[-1])
    terms = stabilize_terms(network.terms, readouts)
    if all(new.formula == _compose(old, readouts) for new, old in zip(terms, network.terms, strict=True)):
        return network
    logits = tuple(replace(unit, activation=make_symbol("z")) for unit in network.layers[-1])
    return replace(network, layers=(*network.layers[:-1], logits), terms=terms, readouts=readouts)


def stabilize_terms(terms: Sequence[LossTerm], readouts: Sequence[Formula]) -> tuple[LossTerm, ...]:
    """Return `terms` in a stable form, with each output first passed through its entry of `readouts`, if any."""
    return tuple(replace(term, formula=stabilize(_compose(term, readouts))) for term in terms)


def _compose(term: LossTerm, readouts: Sequence[Formula]) -> Formula:
    outputs = {name: substitute(readouts[k], {"z": make_symbol(name)}) for name, k in term.outputs if readouts}
    return substitute(term.formula, outputs)
