"""Expand a non-polynomial function: tabulate it over the qubits that it depends on, and transform the table."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..algebra import masks
from ..algebra.basis import Basis
from ..algebra.exact import Exact
from ..algebra.limbs import Limbs
from ..algebra.numeric import Numbers
from ..algebra.transforms import evaluate_in_place, to_coefficients
from ..errors import TooLarge
from ..evaluation.blocks import BlockEvaluator, DependencyCone, tabulate_data_loss, tabulate_unit
from ..ir.network import LossTerm, Network
from ..limits import MAX_TABLE_QUBITS, MAX_TABLE_WORK
from .reduce import SMALLER_NETWORK_HINT, Terms

# The relative error of a transcendental value is a few ulps; this bound is safely above that.
ROUNDING = 2.0**-46

_TABLE_OVERHEAD = 2**18  # the setup cost of a table, in entries
_LONG_NUMBER_COST = 32  # the slowdown of an entry in Python integers, per 256 bits
_LIMB_COST = 2
_MAX_UNIT_ENTRIES = 2**25


@dataclass(frozen=True)
class TableBudget:
    """The largest table that an expansion may build, and the most terms of a wide network with hidden layers."""

    qubits: int
    work: int
    terms: float = math.inf


FULL_TABLE_BUDGET = TableBudget(MAX_TABLE_QUBITS, MAX_TABLE_WORK)
SMALL_TABLE_BUDGET = TableBudget(22, 2**28, 2**18)  # about a second

type Group = tuple[list[int], NDArray[np.intp]]  # the qubits of a table, and the indices of its samples


class ConeTables:
    """The tables for one cone: a single table, or one per pattern of zero inputs if that is less work."""

    def __init__(self, network: Network, cone: DependencyCone, basis: Basis, budget: TableBudget) -> None:
        self.network = network
        self.cone = cone
        self.basis = basis
        self.budget = budget
        self.magnitude = 0.0

    @cached_property
    def groups(self) -> list[Group]:
        is_nonzero = self.network.distinct_samples.inputs.counts != 0
        single_group = [(self.cone.qubits(is_nonzero.any(axis=0)), np.arange(len(is_nonzero)))]
        densest_qubits = self.cone.qubits(is_nonzero[is_nonzero.sum(axis=1).argmax()])
        if len(densest_qubits) == len(single_group[0][0]):
            return single_group
        if len(densest_qubits) > self.budget.qubits:
            return [(densest_qubits, single_group[0][1])]
        patterns, group_indices = np.unique(is_nonzero, axis=0, return_inverse=True)
        rows = np.split(np.argsort(group_indices, kind="stable"), np.cumsum(np.bincount(group_indices))[:-1])
        split = [(self.cone.qubits(pattern), indices) for pattern, indices in zip(patterns, rows, strict=True)]
        return split if len(single_group[0][0]) > self.budget.qubits else min(single_group, split, key=_estimate_work)

    @property
    def work(self) -> int:
        """The cost in table entries of machine integers or floats."""
        return _estimate_work(self.groups)

    @property
    def entry_count(self) -> int:
        return sum(2 ** len(qubits) for qubits, _ in self.groups)

    @cached_property
    def within_budget(self) -> bool:
        if self.entry_count > 2**self.budget.qubits or self.work > self.budget.work:
            return False
        entries_work = self.work - _TABLE_OVERHEAD * len(self.groups)
        return entries_work <= _TABLE_OVERHEAD or self._estimate_slowed_work() <= self.budget.work

    def _estimate_slowed_work(self) -> int:
        forward, transform = self._slowdowns
        return sum(2 ** len(qubits) * (len(rows) * forward + len(qubits) * transform) for qubits, rows in self.groups)

    @cached_property
    def _slowdowns(self) -> tuple[int, int]:
        """The slowdowns of the forward pass and the transform due to long integers, measured on one block."""
        network, units = self.network, self.cone.units
        block = int.from_bytes(np.random.default_rng(0).bytes(network.qubits // 8 + 1))
        evaluator = BlockEvaluator(network, network.distinct_samples[:32], range(network.qubits), 3, block, exact=True)
        sums = [evaluator.compute_pre_activation(depth, network.layers[depth][index]) for depth, index in units]
        last = len(network.layers) - 1
        results = [
            evaluator.evaluate_loss_term(term)
            for term in network.terms
            if any((last, i) in units for _, i in term.outputs)
        ]
        results = results or [evaluator.evaluate_unit(*units[0])]
        return max(map(_estimate_slowdown, sums + results)), max(
            _estimate_slowdown(evaluator.sum_samples(result)) for result in results
        )

    def expand_loss_term(self, term: LossTerm) -> list[Terms]:
        """Return the polynomial terms of the loss `term`, summed over the samples before the transform."""
        if not self.within_budget:
            raise self._make_size_error()
        network = replace(self.network, terms=(term,))
        parts = []
        for qubits, rows in self.groups:
            slowdown = self._slowdowns[0] if len(rows) << len(qubits) > _TABLE_OVERHEAD else 1
            samples = self.network.distinct_samples[rows]
            coefficients = self._transform(tabulate_data_loss(network, samples, qubits, slowdown))
            nonzero_indices = np.flatnonzero(coefficients.counts)
            parts.append((masks.scatter(nonzero_indices, qubits, network.qubits), coefficients[nonzero_indices]))
        return parts

    def expand_unit(self, layer: int, index: int) -> Terms:
        """Return the masks of the output of unit `index` in `layer`, and their coefficients as masks × samples."""
        samples = self.network.distinct_samples
        if not self.within_budget or self.entry_count * len(samples) > _MAX_UNIT_ENTRIES:
            raise self._make_size_error()
        keys, blocks = [], []
        for qubits, rows in self.groups:
            coefficients = self._transform(tabulate_unit(self.network, samples[rows], qubits, layer, index))
            nonzero_indices = np.flatnonzero((coefficients.counts != 0).any(axis=1))
            block = np.zeros((len(nonzero_indices), len(samples)), coefficients.counts.dtype)
            block[:, rows] = coefficients.counts[nonzero_indices]
            keys.append(masks.scatter(nonzero_indices, qubits, self.network.qubits))
            blocks.append(coefficients.with_counts(block))
        stacked = Exact.join(blocks, np.concatenate)
        distinct, group_indices = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
        # The groups fill different columns, so adding their rows cannot overflow.
        columns = np.zeros((len(distinct), len(samples)), stacked.counts.dtype)
        np.add.at(columns, group_indices, stacked.counts)
        return distinct, stacked.with_counts(columns)

    def _transform(self, table: Numbers) -> Exact:
        if isinstance(table, Exact):
            if self.network.numerical:
                self.magnitude += float(abs(table).to_floats().max())
            return to_coefficients(table, self.basis)
        magnitudes = np.abs(table).max(axis=0)
        self.magnitude += float(magnitudes.max())
        coefficients = np.ascontiguousarray(table / len(table))
        evaluate_in_place(coefficients, Basis.Z)  # Walsh–Hadamard is its own inverse, up to the length.
        coefficients[np.abs(coefficients) <= ROUNDING / 16 * magnitudes] = 0
        return Exact.from_binary_floats(coefficients)

    def _make_size_error(self) -> TooLarge:
        width = max(len(qubits) for qubits, _ in self.groups)
        samples = len(self.network.distinct_samples)
        message = f"the expansion needs a table of 2^{width} weight assignments for {samples:,} samples"
        limits = f"2^{self.budget.qubits} assignments and 2^{self.budget.work.bit_length() - 1} evaluations"
        if self.entry_count > 2**self.budget.qubits or self.work > self.budget.work:
            return TooLarge(
                f"{message}; the limits are {limits}", f"fit the activation with 'degree', or {SMALLER_NETWORK_HINT}"
            )
        fix = f"round the inputs with 'data.levels', or {SMALLER_NETWORK_HINT}"
        return TooLarge(f"{message}, and its exact values are too long for one of that size", fix)


def _estimate_slowdown(values: Numbers) -> int:
    if isinstance(values, Limbs):
        return _LIMB_COST * sum(map(_estimate_slowdown, values.parts))
    bit_length = values.bound.bit_length() if isinstance(values, Exact) else 0
    return 1 if bit_length < 56 else _LONG_NUMBER_COST * (1 + bit_length // 256)


def _estimate_work(groups: list[Group]) -> int:
    return sum(2 ** len(qubits) * (len(rows) + len(qubits)) + _TABLE_OVERHEAD for qubits, rows in groups)
