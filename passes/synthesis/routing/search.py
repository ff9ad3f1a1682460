"""The search for a parity network on a coupling map: many narrow trials, then wider beams on the best.

The budget is counted in work and the random choices are seeded, so the result depends only on the input.
"""

from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

from ...algebra.masks import Bits
from ...ir.coupling import CouplingMap
from ...progress import track
from ..parity import Optimize
from .beam import MAX_WIRES, BeamSearch, Heuristic
from .frame import Frame
from .placement import compute_affinities, count_placement_swaps, list_regions, optimize_placement
from .trial import ParityNetwork, TermOrder, Trial, run_trial

_BASE_WORK = 5 * 10**9  # at effort 1, for up to about a thousand terms
_MAX_WIDTH = 4096
_TRIAL_WORK = 3 * 10**6

_DENSE = Heuristic(1000, inf, -0.85, 0.3, 0.005, 0.022, 0.05)
_SPARSE = Heuristic(1000, inf, 0.6, 1.9, 0.01, 0.05, 0.2, 0.8)
_SHORT_WINDOW = Heuristic(96, 14, -0.05, 0.45, 0.025, 0.04, 0.09)
_MEDIUM_WINDOW = Heuristic(150, 40, -0.45, 0.4, 0.012, 0.03, 0.06)
_LONG_WINDOW = Heuristic(220, 120, -0.85, 0.4, 0.012, 0.01, 0.03, 0.5)
_LAYER_COSTS = {"cx": 0.02, "depth": 0.35}


class _Result(NamedTuple):
    cost: tuple[int, int]
    trial: Trial
    width: int
    beam_work: int
    fixed_work: int


def search_network(
    parities: Bits, device: CouplingMap, objective: Optimize, effort: int, max_cx: float = inf
) -> ParityNetwork | None:
    """Return the best network found for `parities` on `device`, or None if every trial exceeds `max_cx` or the budget.

    Each row of `parities` has 2 to MAX_WIRES bits. Each step of `effort` doubles the budget.
    """
    search = _Portfolio(parities, device, objective, max_cx)
    term_count, wire_count = parities.shape
    # A few terms need only a few trials, and many terms get more than the base budget.
    scale = np.clip((term_count * wire_count / 600) ** 1.5, 0.02, 1) * np.clip((term_count / 1100) ** 1.3, 1, 8)
    budget = int(_BASE_WORK * scale) << effort - 1
    rounds = [
        lambda: search.run_narrow_trials(budget * 30 // 100, max(2 * budget, 8 * 10**5 * term_count)),
        lambda: search.repeat_best_trials(4, budget * 20 // 100),
        lambda: search.repeat_best_trials(1, budget * 90 // 100 - search.beam.work),
        lambda: search.refine_best_network(budget),
    ]
    for run_round in track(rounds, "Searching on the coupling map"):
        run_round()
    return search.best


class _Portfolio:
    def __init__(self, parities: Bits, device: CouplingMap, objective: Optimize, max_cx: float) -> None:
        self.parities, self.device, self.objective, self.max_cx = parities, device, objective, max_cx
        self.term_count, self.wire_count = parities.shape
        self.beam, self.random = BeamSearch(objective), Random(0)
        self.affinities = compute_affinities(parities)
        self.regions = {
            tuple(qubits): device.extract_subgraph(qubits)
            for qubits in list_regions(device, self.wire_count)[: 4 if self.wire_count <= 16 else 2]
        }
        if self.wire_count <= MAX_WIRES:  # One table is needed in any case, so it is not charged.
            self.beam.get_distance_table(next(iter(self.regions.values())))
            self.beam.work = 0
        self.results: list[_Result] = []
        self.best: ParityNetwork | None = None

    def run_narrow_trials(self, budget: int, max_work: int) -> None:
        """Run the presets and then variations of the best trials, until the total work reaches `budget`."""
        width = max(4, min(32, budget // (10**6 * self.term_count)))
        presets = self._list_presets()
        for index in range(10**6):
            if self.beam.work >= (budget if self.results else max_work) or (index >= len(presets) and not self.results):
                break
            trial = (
                self._assign_placement(presets[index])
                if index < len(presets)
                else self._mutate_trial(self._draw_good_trial())
            )
            self._run_trial(trial, width, max_work)

    def repeat_best_trials(self, count: int, budget: int) -> None:
        """Repeat the best `count` trials with the widest beams that `budget` allows."""
        best_by_trial: dict[Trial, _Result] = {}
        for result in self.results:
            best_by_trial.setdefault(result.trial, result)
        for result in list(best_by_trial.values())[:count]:
            width = min(_MAX_WIDTH, result.width * (budget // count - result.fixed_work) // result.beam_work)
            if width >= 2 * result.width:
                self._run_trial(result.trial, width, inf)

    def refine_best_network(self, budget: int) -> None:
        """Until the total work is `budget`, search again from a prefix of the best network or its reverse."""
        if self.best is None or self.wire_count > MAX_WIRES:
            return
        terms = self.parities @ (1 << np.arange(self.wire_count))
        best_result = self.results[0]
        width = max(4, min(256, best_result.width * (budget - self.beam.work) // (4 * best_result.beam_work)))
        while self.beam.work < budget:
            trial, gates = self.best.trial, self.best.frame.gates
            order = np.argsort([self.best.first_visits[term] for term in terms.tolist()])
            if self._draw_index(2):
                trial, gates, order = (
                    trial._replace(placement=tuple(self.best.frame.placement)),
                    gates[::-1],
                    order[::-1],
                )
            frame = Frame.from_placement(trial.placement)
            visited = frame.apply_gates(gates[: int((1 - self.random.random() ** 2) * len(gates))])
            remaining = terms[order][~np.isin(terms[order], visited)]
            self.beam.work += _TRIAL_WORK + 10**4 * len(gates)
            if self.beam.complete_network(
                self.regions[trial.qubits],
                frame,
                remaining,
                self._mutate_heuristic(trial.heuristic),
                width,
                2 * len(gates),
            ):
                self._update_best(ParityNetwork(trial, frame))

    def _list_presets(self) -> list[Trial]:
        """Return trials without a placement, with the likeliest first, since large inputs run only a few."""
        density = self.term_count / 2**self.wire_count if self.wire_count <= MAX_WIRES else 0
        is_sparse = self.term_count < 6 * self.wire_count
        windows = [_LONG_WINDOW, _MEDIUM_WINDOW, _SHORT_WINDOW]
        single = [_SPARSE, _DENSE, _SHORT_WINDOW] if is_sparse else [_DENSE, *windows] if density > 0.02 else windows
        choices = [(heuristic, 0.0) for heuristic in single] * (self.wire_count <= MAX_WIRES)
        if self.wire_count > 14:
            per_block = [_SPARSE, _DENSE] if is_sparse else [_SHORT_WINDOW, _MEDIUM_WINDOW, _DENSE]
            choices += [(heuristic, exponent) for exponent in (3.0, 1.5)[is_sparse:] for heuristic in per_block][:4]
        return [
            Trial(
                next(iter(self.regions)),
                (),
                heuristic._replace(layer_cost=_LAYER_COSTS[self.objective]),
                order,
                exponent,
                0.03,
            )
            for order in (TermOrder.ENTROPY, TermOrder.DEPTH_FIRST)
            for heuristic, exponent in choices
        ]

    def _assign_placement(self, trial: Trial) -> Trial:
        self.beam.work += count_placement_swaps(self.wire_count) * (200 + 10 * self.wire_count)
        region, seed = self.regions[trial.qubits], self._draw_index(2**32)
        return trial._replace(placement=tuple(optimize_placement(region, self.affinities, seed, seed % 3 > 0)))

    def _mutate_trial(self, trial: Trial) -> Trial:
        if self._draw_index(2):
            trial = self._assign_placement(
                trial._replace(qubits=list(self.regions)[self._draw_index(len(self.regions))])
            )
        if not self._draw_index(3):
            trial = trial._replace(
                order=list(TermOrder)[self._draw_index(len(TermOrder))], lookahead=0.03 * self._draw_index(3)
            )
        return trial._replace(heuristic=self._mutate_heuristic(trial.heuristic))

    def _mutate_heuristic(self, heuristic: Heuristic) -> Heuristic:
        names = "decay", "exponent", "offset", "term_cost", "frame_weight", "spread_weight", "layer_cost"
        factors = [(2 / 3, 1, 3 / 2)[self._draw_index(3)] for _ in names]
        changed = {name: getattr(heuristic, name) * factor for name, factor in zip(names, factors, strict=True)}
        changed["decay"] = changed["decay"] if changed["decay"] == inf else min(max(changed["decay"], 3), 300)
        changed["exponent"] = min(changed["exponent"], 1)
        return heuristic._replace(**changed)

    def _draw_good_trial(self) -> Trial:
        return self.results[int(self.random.random() ** 2 * min(8, len(self.results)))].trial

    def _draw_index(self, count: int) -> int:
        return int(self.random.random() * count)  # Only `random` is the same in every version of Python.

    def _run_trial(self, trial: Trial, width: int, max_work: float) -> None:
        work, beam_work = self.beam.work, self.beam.beam_work
        self.beam.work += _TRIAL_WORK
        max_cx = 2 * len(self.best.frame.gates) if self.best else self.max_cx
        network = run_trial(self.beam, self.regions[trial.qubits], self.parities, trial, width, max_cx, max_work)
        if network:
            beam_work = self.beam.beam_work - beam_work
            fixed_work = self.beam.work - work - beam_work
            self.results.append(_Result(self.beam.compute_cost(network.frame), trial, width, beam_work, fixed_work))
            self.results.sort(key=lambda result: result.cost)
            self._update_best(network)

    def _update_best(self, network: ParityNetwork) -> None:
        if self.best is None or self.beam.compute_cost(network.frame) <= self.beam.compute_cost(self.best.frame):
            self.best = network
