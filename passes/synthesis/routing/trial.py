"""One synthesis of a set of terms on a region, from a fixed choice of placement, term order and heuristic."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...algebra.masks import Bits
from ...ir.coupling import CouplingMap, Edge, build_bfs_tree
from .beam import BeamSearch, Heuristic
from .blocks import SAMPLE_SIZE, select_block
from .frame import Frame
from .kernels import Integers

_BLOCK_WORK = 4 * 10**7
_BLOCK_CELL_WORK = 400  # for each sampled term and wire
_ENTROPY_SAMPLE_SIZE = 1024


class TermOrder(Enum):
    """Terms are ranked in Gray-code order. This chooses the significance of the variables."""

    INDEX = auto()
    DEPTH_FIRST = auto()  # by their wires, along a depth-first traversal of the region
    ENTROPY = auto()  # each next variable splits the terms least


class Trial(NamedTuple):
    qubits: tuple[int, ...]  # of the device, one for each wire
    placement: tuple[int, ...]  # the variable that starts on each wire
    heuristic: Heuristic
    order: TermOrder
    block_exponent: float = 0.0  # 0 to search all wires at once; see `select_block`
    lookahead: float = 0.0


@dataclass(frozen=True, eq=False)
class ParityNetwork:
    """The CX gates of `frame`, from the placement of `trial`. They visit every term and end at a permutation."""

    trial: Trial
    frame: Frame

    @cached_property
    def first_visits(self) -> dict[int, int]:
        """For each parity in order of appearance, the index of the gate that first puts it on a wire."""
        visits: dict[int, int] = {}
        for index, parity in enumerate(Frame.from_placement(self.trial.placement).apply_gates(self.frame.gates)):
            visits.setdefault(parity, index)
        return visits


def run_trial(
    search: BeamSearch, region: CouplingMap, parities: Bits, trial: Trial, width: int, max_cx: float, max_work: float
) -> ParityNetwork | None:
    """Synthesise `parities` with a beam of `width`. Return None once past `max_cx` or `search.work` > `max_work`."""
    frame = Frame.from_placement(trial.placement)
    while len(parities):
        wires, swaps = list(range(region.size)), list[Edge]()
        if trial.block_exponent:
            wires, swaps = select_block(region, parities[:, frame.placement], trial.block_exponent, trial.lookahead)
            search.work += (
                _BLOCK_WORK + _BLOCK_CELL_WORK * min(len(parities), SAMPLE_SIZE) * region.size + 20 * parities.size
            )
        frame.apply_gates(gate for a, b in swaps for gate in ((a, b), (b, a), (a, b)))
        variables = np.array(frame.placement)[wires]
        is_inside = ~np.delete(parities, variables, axis=1).any(axis=1)
        block, block_frame = region.extract_subgraph(wires), Frame.from_placement(range(len(wires)))
        block_frame.depths = [frame.depths[wire] for wire in wires]
        terms = _order_terms(search, block, parities[is_inside][:, variables], variables, trial.order)
        if search.work > max_work or not search.complete_network(
            block, block_frame, terms, trial.heuristic, width, max_cx - len(frame.gates)
        ):
            return None
        frame.apply_gates((wires[control], wires[target]) for control, target in block_frame.gates)
        parities = parities[~is_inside]
    return ParityNetwork(trial, frame)


def _order_terms(
    search: BeamSearch, block: CouplingMap, parities: Bits, variables: Integers, order: TermOrder
) -> Integers:
    """Return the rows of `parities` as masks in `order`. Wire k of `block` holds `variables[k]`."""
    masks = parities @ (1 << np.arange(block.size))
    if order is TermOrder.INDEX:
        wires = np.argsort(-variables).tolist()
    elif order is TermOrder.DEPTH_FIRST:
        wires = _list_depth_first(block)[::-1]
    else:
        wires = _list_by_entropy(parities[:: -(-len(parities) // _ENTROPY_SAMPLE_SIZE)])
        search.work += block.size * (10**6 + 100 * block.size * min(len(parities), _ENTROPY_SAMPLE_SIZE))
    gray_ranks = np.bitwise_xor.accumulate(parities[:, wires], axis=1) @ (1 << np.arange(block.size))[::-1]
    return masks[np.argsort(gray_ranks)]


def _list_depth_first(block: CouplingMap) -> list[int]:
    stack, wires = list(build_bfs_tree(block.neighbors, 0))[-1:], []
    while stack:
        if (wire := stack.pop()) not in wires:
            wires.append(wire)
            stack += sorted(block.neighbors[wire], key=lambda neighbor: len(block.neighbors[neighbor]))[::-1]
    return wires


def _list_by_entropy(parities: Bits) -> list[int]:
    """Greedily order the columns so that each separates the fewest pairs of terms that the earlier ones do not."""
    classes, columns = np.zeros(len(parities), np.int64), list[int]()
    for _ in range(parities.shape[1]):
        sizes = np.bincount(classes)
        ones = np.add.reduceat(parities[np.argsort(classes)], np.cumsum(sizes) - sizes, dtype=np.int64)
        splits = (1024 * ones * (sizes[:, None] - ones) // sizes[:, None]).sum(axis=0)
        splits[columns] = 2**60
        columns.append(int(np.argmin(splits)))
        classes = np.unique(2 * classes + parities[:, columns[-1]], return_inverse=True)[1]
    return columns
