"""Beam search for a parity network on a small region of a coupling map."""

from functools import cache, lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...ir.coupling import CouplingMap, Edge
from ..parity import Optimize
from .frame import Frame
from .kernels import COST_COLUMNS, LANES, Integers, Masks, fill_distance_table, search_beam

MAX_WIRES = 20  # The distance table has 2^wires entries.

_SCORE_UNIT = 4096
_SEGMENT_STEPS = 1024  # Between segments, terms that were visited outside the window are removed.
_MAX_IDLE_STEPS = 10

# Work is counted in the kernel's unit, one mask scored for one move, which takes about 0.17 ns.
_CALL_WORK = 10**6
_GATE_WORK = 10**4
_TABLE_WORK = 30  # for each wire and mask
_ELIMINATION_WORK = 5 * 10**4  # for each pair of wires


class Heuristic(NamedTuple):
    """The score of a search state, with s(d, e) = (d^e − 1) / e for a mask that is d CX gates from a wire.

    Each of the next `window` terms scores `term_cost` + exp(−rank / `decay`) · (`offset` + s(d, `exponent`)), where
    the first unfinished term has rank 0. Each variable scores s(d + 1, `frame_exponent`) twice: by `frame_weight`
    for the wires whose XOR equals it, and by `spread_weight` for the wires that include it.
    """

    window: int
    decay: float
    exponent: float
    offset: float
    term_cost: float
    frame_weight: float
    spread_weight: float
    frame_exponent: float = 0.65
    layer_cost: float = 0.0  # for each CX layer of the circuit


def order_costs(objective: Optimize, cx: int, depth: int) -> tuple[int, int]:
    """Return a sort key that compares `objective` first."""
    return (depth, cx) if objective == "depth" else (cx, depth)


class BeamSearch:
    """Runs searches and counts their `work`, which is the same on every machine."""

    def __init__(self, objective: Optimize = "cx") -> None:
        self.objective = objective
        self.work = 0
        self.beam_work = 0  # the part that is proportional to the width
        self._tables: dict[CouplingMap, Masks] = {}

    def compute_cost(self, frame: Frame) -> tuple[int, int]:
        return order_costs(self.objective, len(frame.gates), max(frame.depths))

    def complete_network(
        self, region: CouplingMap, frame: Frame, terms: Integers, heuristic: Heuristic, width: int, max_cx: float = inf
    ) -> bool:
        """Extend `frame` until each of `terms` has been on a wire of `region`, and it is a permutation.

        The beam has `width` states. Returns False if the network was abandoned for exceeding `max_cx`.
        """
        visited = frame.parities
        while len(terms := terms[~np.isin(terms, visited)]):
            if len(frame.gates) > max_cx:
                return False
            gates = self._search_segment(region, region.neighbors, frame, terms, heuristic, width)
            trial = frame.copy()
            visited = trial.apply_gates(gates)
            if not np.isin(terms, visited).all():
                frame.apply_gates(gates)
                continue
            # The gates after the last term are searched again, with a heuristic that suits the frame alone.
            _, first_visits = np.unique(visited, return_index=True)
            frame.apply_gates(gates[: first_visits[np.isin(np.array(visited)[first_visits], terms)].max() + 1])
            self.restore_permutation(region, frame, heuristic, 2 * width + 32)
            if trial.is_permutation and self.compute_cost(trial) < self.compute_cost(frame):
                vars(frame).update(vars(trial))
        self.restore_permutation(region, frame, heuristic, width)
        return True

    def restore_permutation(self, region: CouplingMap, frame: Frame, heuristic: Heuristic, width: int) -> None:
        """Extend `frame` until it is a permutation, with the layer cost of `heuristic` and a beam of `width`."""
        heuristic = heuristic._replace(frame_weight=0.2, spread_weight=0.2, frame_exponent=0.75)
        neighbors = region.neighbors
        while not frame.is_permutation:
            frame.apply_gates(self._search_segment(region, neighbors, frame, np.zeros(0, np.int64), heuristic, width))
            if not frame.is_permutation:
                # The score is at a local minimum, whereas elimination always makes progress.
                self.work += _ELIMINATION_WORK * len(neighbors) ** 2
                removed = frame.eliminate_variable(neighbors)
                neighbors = {a: [b for b in neighbors[a] if b != removed] for a in neighbors if a != removed}

    def _search_segment(
        self,
        region: CouplingMap,
        neighbors: dict[int, list[int]],
        frame: Frame,
        terms: Integers,
        heuristic: Heuristic,
        width: int,
    ) -> list[Edge]:
        size = region.size
        moves = [(control, target) for control in neighbors for target in neighbors[control]]
        row_length = -(-(2 * size + min(len(terms), heuristic.window)) // LANES) * LANES
        states, depths = np.zeros((2, width, row_length), np.uint32), np.zeros((2, width, size), np.int64)
        bits = np.array([frame.parities, frame.duals])[:, :, None] >> np.arange(size) & 1
        states[0, 0, : 2 * size] = (bits << np.arange(size)[:, None]).sum(axis=1).ravel()
        depths[0, 0] = frame.depths
        history = np.empty((_SEGMENT_STEPS, width), np.int32)
        step_count, work = search_beam(
            self.get_distance_table(region),
            np.array(moves),
            terms.astype(np.uint32),
            _tabulate_scores(heuristic),
            states,
            depths,
            _generate_hash_keys(),
            history,
            round(_SCORE_UNIT * heuristic.layer_cost),
            _MAX_IDLE_STEPS,
        )
        self.beam_work += work
        self.work += work + _CALL_WORK + _GATE_WORK * step_count
        return [moves[move] for move in history[:step_count, 0].tolist()]

    def get_distance_table(self, region: CouplingMap) -> Masks:
        """Return the table of `fill_distance_table` for `region`, building it on first use."""
        if region not in self._tables:
            if sum(map(len, self._tables.values())) > 8 << MAX_WIRES:
                self._tables.clear()
            neighbors = [sum(1 << wire for wire in wires) for wires in region.neighbors.values()]
            self._tables[region] = table = np.zeros(1 << region.size, np.uint32)
            fill_distance_table(np.array(neighbors, np.uint32), np.zeros(len(table), np.uint8), table)
            self.work += _TABLE_WORK * region.size * len(table)
        return self._tables[region]


@cache
def _generate_hash_keys() -> Integers:
    return np.random.PCG64(0).random_raw(2 * MAX_WIRES).view(np.int64)


@lru_cache(maxsize=16)
def _tabulate_scores(heuristic: Heuristic) -> NDArray[np.int32]:
    distances = np.arange(1.0, COST_COLUMNS)
    rank_count = 1 if heuristic.decay == inf else int(6 * heuristic.decay)
    weights = np.exp(-np.arange(rank_count) / heuristic.decay)[:, None]
    terms = heuristic.term_cost + weights * (
        heuristic.offset + (distances**heuristic.exponent - 1) / heuristic.exponent
    )
    frame = ((distances + 1) ** heuristic.frame_exponent - 1) / heuristic.frame_exponent
    scores = np.vstack([heuristic.spread_weight * frame, heuristic.frame_weight * frame, terms])
    return np.rint(_SCORE_UNIT * np.hstack([np.zeros((len(scores), 1)), scores])).astype(np.int32)
