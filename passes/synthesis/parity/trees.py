"""Networks that build each term's parity on its own, and undo it at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ...algebra.masks import Masks, count_bits, unpack
from .steps import Steps, list_steps


def list_term_wires(masks: Masks) -> list[list[int]]:
    """Return the qubits of each of `masks`, without unpacking the words that are empty."""
    terms, words = np.nonzero(masks)
    word_indices, bits = np.nonzero(unpack(masks[terms, words][:, None], 64))
    wires = (64 * words[word_indices] + bits).tolist()
    return [wires[start:end] for start, end in pairwise([0, *count_bits(masks).cumsum().tolist()])]


def build_ladder_steps(terms: Iterable[Sequence[int]]) -> Steps:
    """Return one CX ladder for each of `terms`, which are lists of wires."""
    return list_steps(
        [step for term, wires in enumerate(terms) for step in _conjugate_rotation(pairwise(wires), wires, term)]
    )


def pack_trees(terms: Sequence[Sequence[int]]) -> list[Steps]:
    """Return `terms` as balanced CX trees, each in the first layers where all of its wires are free.

    On a graph this is greedy edge colouring, at two layers a colour. There is one network for each order of
    the terms: as given, which suits lattices; most used wires first; and as in a round-robin tournament.
    """
    term_counts = Counter(wire for wires in terms for wire in wires)
    input_order = range(len(terms))
    by_term_count = sorted(input_order, key=lambda term: sorted(-term_counts[wire] for wire in terms[term]))
    round_robin = sorted(input_order, key=lambda term: sum(terms[term]) % len(term_counts))
    return [_pack_in_order(terms, order) for order in (input_order, by_term_count, round_robin)]


def _pack_in_order(terms: Sequence[Sequence[int]], order: Iterable[int]) -> Steps:
    occupied: defaultdict[int, int] = defaultdict(int)  # a bit for each pair of layers
    starts = [0] * len(terms)
    for term in order:
        height = (len(terms[term]) - 1).bit_length()
        conflicts = 0
        for wire in terms[term]:
            for level in range(height):
                conflicts |= occupied[wire] >> level
        starts[term] = (~conflicts & conflicts + 1).bit_length() - 1
        for wire in terms[term]:
            occupied[wire] |= (1 << height) - 1 << starts[term]
    by_start = sorted(range(len(terms)), key=starts.__getitem__)
    return list_steps(
        [step for term in by_start for step in _conjugate_rotation(_build_tree(terms[term]), terms[term], term)]
    )


def _build_tree(wires: Sequence[int]) -> list[tuple[int, int]]:
    if len(wires) == 1:
        return []
    half = len(wires) // 2
    return [*_build_tree(wires[:half]), *_build_tree(wires[half:]), (wires[half - 1], wires[-1])]


def _conjugate_rotation(
    gates: Iterable[tuple[int, int]], wires: Sequence[int], term: int
) -> list[tuple[int, int, int]]:
    """Return the rotation of `term` on the last of `wires`, between `gates` and their inverse."""
    cx_steps = [(control, target, -1) for control, target in gates]
    return [*cx_steps, (-1, wires[-1], term), *reversed(cx_steps)]
