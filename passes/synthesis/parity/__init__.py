"""Parity networks: the CX and RZ gates that apply exp(−iγH) for a sum H of Z terms, with no ancillas."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from ...algebra.masks import Bits
from ...ir.circuit import Gates
from ...ir.polynomial import Polynomial
from ...progress import track
from .components import extract_parities, split_components
from .search import minimize_cx, minimize_depth
from .steps import Steps, list_steps, relabel_steps, to_gates
from .trees import build_ladder_steps, list_term_wires

__all__ = ["Optimize", "build_ladders", "count_ladder_cx", "synthesize"]

Optimize = Literal["cx", "depth"]

_SEARCHES: dict[Optimize, Callable[[Bits], Steps]] = {"cx": minimize_cx, "depth": minimize_depth}

# The methods hold a byte for each term and wire of a component, in a few copies.
_MAX_CELLS = 2**27
_MAX_CACHED_CELLS = 2**16


def synthesize(terms: Polynomial, *, optimize: Optimize = "cx") -> Gates:
    """Find a network in which the parity of each of `terms` appears on a wire, minimising the metric `optimize`.

    Input:     Polynomial in Z, its terms in any order.
    Output:    Gates; only CX, and for each term one scaled RZ of twice its coefficient.
    Invariant: the CX gates compose to the identity, so the block is exp(−iγH) up to a global phase.
    """
    single = np.flatnonzero(terms.degrees == 1)
    single_wire_terms = sorted(zip(list_term_wires(terms.masks[single]), single.tolist(), strict=True))
    parts = [list_steps([(-1, wire, term) for (wire,), term in single_wire_terms])]
    multi_wire_terms = np.flatnonzero(terms.degrees > 1)
    components = list(split_components(terms.masks, multi_wire_terms, lambda count, wires: count * wires <= _MAX_CELLS))
    for component in track(components, "Synthesising") if len(components) > 1 else components:
        parities = extract_parities(terms.masks, component)
        if parities.size <= _MAX_CACHED_CELLS:
            steps = search_with_cache(parities.tobytes(), len(component.wires), optimize)
        else:
            steps = _SEARCHES[optimize](parities)
        parts.append(relabel_steps(steps, component.wires, component.terms))
    return _convert_steps(terms, np.concatenate(parts))


def build_ladders(terms: Polynomial) -> Gates:
    """Return the baseline circuit for `terms`: one CX ladder for each term."""
    return _convert_steps(terms, build_ladder_steps(list_term_wires(terms.masks)))


def count_ladder_cx(terms: Polynomial) -> int:
    """Return the CX count of `build_ladders(terms)` without building it."""
    return 2 * (int(terms.degrees.sum()) - len(terms))


@lru_cache(maxsize=256)
def search_with_cache(cells: bytes, wires: int, optimize: Optimize) -> Steps:
    """Search for the parity matrix in `cells`, of `wires` columns. Small matrices recur across components and calls."""
    return _SEARCHES[optimize](np.frombuffer(cells, np.uint8).reshape(-1, wires))


def _convert_steps(terms: Polynomial, steps: Steps) -> Gates:
    return to_gates(steps, terms.qubits, 2 * terms.coefficients.to_floats())
