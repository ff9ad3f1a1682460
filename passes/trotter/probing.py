"""Evaluate the loss at chosen assignments and their neighbours, within a fixed work budget.

Work is estimated in nanoseconds from the network's size and never timed, so a plan depends on the network alone.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..algebra.exact import to_exact
from ..algebra.masks import Bits, unpack
from ..evaluation.forward import evaluate_losses
from ..ir.network import Network
from ..ir.polynomial import Polynomial

type Floats = NDArray[np.float64]
# Given XOR patterns, returns a function from assignments to the loss of each after each pattern.
type EvaluatorFactory = Callable[[Bits], Callable[[Bits], Floats]]

MAX_DESCENTS = 128
_MAX_ROUNDS = 64
_TYPICAL_ROUNDS = 12
_WORK_BUDGET = 4e8
_MIN_UNPOOLED_DESCENTS = 16
_MIN_DESCENTS, _MIN_ROWS, _MIN_PROBED_QUBITS = 2, 256, 32
_MAX_TERM_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class ProbePlan:
    create_evaluator: EvaluatorFactory
    descent_count: int
    max_rounds: int
    qubits: NDArray[np.intp]  # those whose flips are measured
    pools: NDArray[np.intp]  # for every qubit, the index of the set of qubits that share its scales


def plan_probes(network: Network, terms: Polynomial | None, generator: np.random.Generator) -> ProbePlan:
    """Fit calibration of `network` into the work budget, using its Z `terms` if they are given and cheaper.

    A large problem gets fewer descents, then a sample of its rows, and then a sample of its qubits, from `generator`.
    """
    qubit_count, row_count = network.qubits, len(network.distinct_samples)
    units = [unit for layer in network.layers for unit in layer]
    formulas = Counter([unit.activation for unit in units] + [term.formula for term in network.terms])
    operation_count = len(units) + sum(
        count * sum(bool(node.args) for node in formula.iter_nodes()) for formula, count in formulas.items()
    )
    link_count = sum(len(unit.sources) for unit in units)
    row_work, call_work = link_count + 10 * operation_count, 3e4 * (link_count + operation_count)
    descent_budget = _WORK_BUDGET / _TYPICAL_ROUNDS

    term_cells = len(terms) * qubit_count if terms is not None else np.inf
    if terms is not None and term_cells <= _MAX_TERM_CELLS:
        state_work = 10 * len(terms) + term_cells / 4 + 100 * qubit_count
        if state_work < row_count * row_work * qubit_count + call_work / MAX_DESCENTS and qubit_count <= 2**11:
            descent_count = int(np.clip(descent_budget / state_work, _MIN_UNPOOLED_DESCENTS, MAX_DESCENTS))
            qubits = np.arange(qubit_count)
            return ProbePlan(partial(_TermEvaluator, terms), descent_count, _MAX_ROUNDS, qubits, qubits)

    max_rows = max(_MIN_ROWS, int(descent_budget / (_MIN_UNPOOLED_DESCENTS * qubit_count * row_work)))
    if row_count > max_rows:
        samples = network.distinct_samples[np.sort(generator.choice(row_count, max_rows, replace=False))]
        weights = samples.weights * to_exact(Fraction(row_count, max_rows))
        network, row_count = replace(network, samples=replace(samples, weights=weights)), max_rows
    flip_work = row_count * row_work + 20 * qubit_count
    descent_count = int(np.clip(descent_budget / (qubit_count * flip_work), _MIN_DESCENTS, MAX_DESCENTS))
    qubits = pools = np.arange(qubit_count)
    if descent_count < _MIN_UNPOOLED_DESCENTS:
        pools = _assign_pools(network)
        probed_count = max(_MIN_PROBED_QUBITS, int(descent_budget / (descent_count * flip_work)))
        # Sorting by rank within the pool takes equally many qubits from each.
        shuffled = generator.permutation(qubit_count)
        shuffled = shuffled[np.argsort(pools[shuffled], kind="stable")]
        ranks = np.arange(qubit_count) - np.searchsorted(pools[shuffled], pools[shuffled])
        qubits = np.sort(shuffled[np.argsort(ranks, kind="stable")[:probed_count]])
    round_work = call_work + descent_count * len(qubits) * flip_work
    max_rounds = int(np.clip(_WORK_BUDGET / round_work, 1, _MAX_ROUNDS))
    return ProbePlan(lambda flips: partial(_evaluate_network, network, flips), descent_count, max_rounds, qubits, pools)


def _assign_pools(network: Network) -> NDArray[np.intp]:
    """Number the qubits by role: the layer, weight or bias, the encoding, and the bit's significance."""
    roles: dict[range, tuple[int, str]] = {}
    for layer_index, layer in enumerate(network.layers):
        for unit in layer:
            roles |= {weight.qubits: (layer_index, "weight") for weight in unit.weights}
            roles[unit.bias.qubits] = (layer_index, "bias")
    indices: dict[object, int] = {}
    keys = (
        (roles.get(parameter.qubits), float(parameter.step), len(parameter.qubits), bit)
        for parameter in network.parameters
        for bit in range(len(parameter.qubits))
    )
    return np.array([indices.setdefault(key, len(indices)) for key in keys])


def _evaluate_network(network: Network, flips: Bits, states: Bits) -> Floats:
    return evaluate_losses(network, (states[:, None] ^ flips).reshape(-1, network.qubits)).reshape(len(states), -1)


class _TermEvaluator:
    """A flip negates the terms that overlap it in an odd number of qubits, so one product gives every neighbour."""

    def __init__(self, terms: Polynomial, flips: Bits) -> None:
        self._term_bits = unpack(terms.masks, terms.qubits).astype(np.float32).T
        self._neighbour_coefficients = (self._compute_signs(flips) * terms.coefficients.to_floats()).T

    def __call__(self, states: Bits) -> Floats:
        return self._compute_signs(states) @ self._neighbour_coefficients

    def _compute_signs(self, bits: Bits) -> NDArray[np.int16]:
        return 1 - 2 * ((bits @ self._term_bits).astype(np.int16) & 1)
