"""Selection among the synthesis methods for one component. The work depends only on the component."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...algebra.masks import Bits, pack
from ...progress import track
from . import greedy
from .basis import BasisLearner, WireBasis
from .components import Component
from .steps import Steps, compute_cx_depth, compute_depth_cost, count_cx, relabel_steps
from .trees import list_term_wires, pack_trees
from .walk import Ranking, TourEffort, synthesize_walk

_ROUNDS = 3  # of learning a basis and walking in it
_TRIAL_EFFORT = TourEffort(sweeps=3, segment_length=512)
_FINAL_EFFORT = TourEffort(sweeps=16, segment_length=2048)

_SMALL_TERM_COUNT = 512  # Up to this count every method is fast, so all are run.
_LARGE_TERM_COUNT = 2**13  # Above this count, further rankings are tried only where a gain is likely.
_MAX_GOOD_CX_PER_TERM = 1.1  # Above this, the walk has found little structure.


def minimize_cx(parities: Bits) -> Steps:
    """Return the walk or elimination through `parities` with the fewest CX."""
    count, wires = parities.shape
    # A Gray code meets this on a full set of parities, and ladders meet it on a tree.
    target_cx = max(count, wires - 1) + wires - 1
    if count > _SMALL_TERM_COUNT:
        target_cx = max(target_cx, count + count // 200)
    best = synthesize_walk(parities)
    if count_cx(best) > target_cx and not greedy.is_tiny(parities, count_cx(best)):
        for steps in _iter_walks(parities, best):
            best = min(best, steps, key=len)
            if count_cx(best) <= target_cx:
                break
    cx = count_cx(best)
    is_graph = np.count_nonzero(parities) == 2 * count
    if cx <= target_cx or (count > _SMALL_TERM_COUNT and cx <= _MAX_GOOD_CX_PER_TERM * count and not is_graph):
        return best
    chunks = list(_split_chunks(parities, np.arange(count)))
    if len(chunks) == 1:
        return greedy.optimize_parity_network(parities, best, parallel=False, target_cx=target_cx)
    if len(chunks) > 2:
        probe = _extract_chunk(parities, chunks[len(chunks) // 2])
        if count_cx(_eliminate_terms(probe, parallel=False)) / len(probe) > 0.98 * cx / count:
            return best
    return min(best, _eliminate_chunks(parities, chunks, parallel=False), key=len)


def minimize_depth(parities: Bits) -> Steps:
    """Return the elimination or tree packing of `parities` with the least CX depth."""
    chunks = list(_split_chunks(parities, np.arange(len(parities))))
    if len(chunks) > 2:
        probe = _extract_chunk(parities, chunks[len(chunks) // 2])
        # Trees pack across chunks and eliminations do not, so a narrow win on one chunk is a loss on all.
        if _list_shallow_trees(probe, 2 * compute_cx_depth(_eliminate_terms(probe, parallel=True))):
            return _select_shallowest(_build_trees(parities))
    best = _eliminate_chunks(parities, chunks, parallel=True)
    best = _select_shallowest([best, *_list_shallow_trees(parities, compute_cx_depth(best))])
    return _select_shallowest([best, minimize_cx(parities)]) if len(parities) <= _SMALL_TERM_COUNT else best


def _iter_walks(parities: Bits, first: Steps) -> Iterator[Steps]:
    """Yield walks in bases learnt from `first` and the later walks, then a longer search in the best basis."""
    count, wires = parities.shape
    identity = WireBasis.build_identity(wires)
    cx_counts: dict[tuple[WireBasis, Ranking], int] = {}
    if count > 3 * wires:  # Fewer terms cannot repay a change of basis.
        learner = BasisLearner(parities)
        for ranking in Ranking:
            basis, steps = identity, synthesize_walk(parities, None, ranking) if cx_counts else first
            for _ in range(_ROUNDS):
                learner.add_candidates(basis.list_frequent_differences(steps))
                basis, previous_cx = learner.select_basis(), count_cx(steps)
                if (basis, ranking) in cx_counts:
                    break
                steps = basis.synthesize_walk(parities, _TRIAL_EFFORT, ranking)
                cx_counts[basis, ranking] = count_cx(steps)
                yield steps
                if count_cx(steps) > 0.99 * previous_cx:
                    break
            if count > _LARGE_TERM_COUNT and not 1.04 * count < min(cx_counts.values()) < 2 * count:
                break
        basis, ranking = min(cx_counts, key=cx_counts.__getitem__)
        if basis != identity:
            yield (steps := basis.synthesize_walk(parities, _FINAL_EFFORT, ranking))
            if count_cx(steps) <= _MAX_GOOD_CX_PER_TERM * count:
                return
    yield synthesize_walk(parities, _FINAL_EFFORT)


def _eliminate_terms(parities: Bits, *, parallel: bool) -> Steps:
    return greedy.optimize_parity_network(parities, synthesize_walk(parities), parallel=parallel)


def _eliminate_chunks(parities: Bits, chunks: list[Component], *, parallel: bool) -> Steps:
    """Eliminate each of `chunks`. In a regular set of terms many have the same matrix, which is searched once."""
    networks: dict[tuple[int, bytes], Steps] = {}
    parts = []
    for chunk in track(chunks, "Eliminating") if len(chunks) > 2 else chunks:
        matrix = _extract_chunk(parities, chunk)
        if (key := (len(matrix), pack(matrix).tobytes())) not in networks:
            networks[key] = _eliminate_terms(matrix, parallel=parallel)
        parts.append(relabel_steps(networks[key], chunk.wires, chunk.terms))
    return np.concatenate(parts)


def _split_chunks(parities: Bits, terms: NDArray[np.int64]) -> Iterator[Component]:
    """Split `terms` into contiguous ranges that are small enough for elimination, or are single terms."""
    wires = np.flatnonzero(parities[terms[0] : terms[-1] + 1].any(axis=0))
    if len(terms) == 1 or (len(terms) <= greedy.MAX_TERMS and len(wires) <= greedy.MAX_WIRES):
        yield Component(terms, wires)
    else:
        # Terms are sorted by mask. A cut where the highest wire changes leaves each part on the fewest wires.
        first, last = terms[0] + (len(terms) - 1) * 3 // 8, terms[-1] - (len(terms) - 1) * 3 // 8
        wire = np.flatnonzero(parities[first] != parities[last])[-1]
        for part in np.split(terms, [first - terms[0] + parities[first : last + 1, wire].argmax()]):
            yield from _split_chunks(parities, part)


def _extract_chunk(parities: Bits, chunk: Component) -> Bits:
    return parities[chunk.terms].take(chunk.wires, axis=1)


def _list_shallow_trees(parities: Bits, depth: int) -> list[Steps]:
    # Trees hold each wire for about two layers a term, which rules them out on all but sparse terms.
    if 2 * int(parities.sum(axis=0, dtype=np.int64).max()) > depth:
        return []
    return [steps for steps in _build_trees(parities) if compute_cx_depth(steps) <= depth]


def _build_trees(parities: Bits) -> list[Steps]:
    return pack_trees(list_term_wires(pack(parities)))


def _select_shallowest(networks: list[Steps]) -> Steps:
    return min(networks, key=compute_depth_cost)
