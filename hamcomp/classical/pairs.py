"""A loss that is quadratic in the bits, as a field on each bit: a rejected flip costs one lookup."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamcomp.passes.algebra.basis import Basis
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.expansion.expand import SMALL_TABLE_BUDGET, expand
from hamcomp.passes.expansion.pauli import convert_basis
from hamcomp.passes.ir.network import Network
from hamcomp.passes.synthesis.parity.trees import list_term_wires

_MAX_QUBITS = 2048


class Pairs(NamedTuple):
    """All but the couplings are by replica."""

    couplings: NDArray[np.float64]  # symmetric, with a zero diagonal
    fields: NDArray[np.float64]  # what setting each bit would add to the loss, with the others as they are
    bits: NDArray[np.uint8]
    losses: NDArray[np.float64]


@dataclass(frozen=True)
class PairPlan:
    """The part of Pairs that all runs share, with every bit 0."""

    couplings: NDArray[np.float64]
    fields: NDArray[np.float64]
    constant: float

    @property
    def qubits(self) -> int:
        return len(self.fields)

    @property
    def work(self) -> float:
        """A flip's cost, in the float operations that would take as long. Only accepted flips read a row."""
        return 100 + self.qubits / 8

    def count_bytes(self, replicas: int) -> int:
        return self.couplings.nbytes + 9 * replicas * self.qubits

    def allocate_state(self, replicas: int) -> Pairs:
        fields = np.tile(self.fields, (replicas, 1))
        return Pairs(self.couplings, fields, np.zeros(fields.shape, np.uint8), np.full(replicas, self.constant))


def try_plan_pairs(network: Network) -> PairPlan | None:
    """Return the plan of `network`, or None unless its formulas are quadratic in the bits."""
    if network.qubits > _MAX_QUBITS or not _is_quadratic(network):
        return None
    try:
        terms = convert_basis(expand(network, basis=Basis.T, budget=SMALL_TABLE_BUDGET).polynomial, Basis.T)
    except TooLarge:
        return None
    first, last = (
        np.array([(qubits[0], qubits[-1]) for qubits in list_term_wires(terms.masks)], np.intp).reshape(-1, 2).T
    )
    matrix = np.zeros((network.qubits, network.qubits))
    matrix[first, last] = terms.coefficients.to_floats()
    upper = np.triu(matrix, 1)
    return PairPlan(upper + upper.T, matrix.diagonal().copy(), float(terms.constant))


def _is_quadratic(network: Network) -> bool:
    degrees = [term.degree for term in network.terms] + (
        [network.penalty.compute_degree({"w"})] if network.penalty else []
    )
    is_linear = len(network.layers) == 1 and all(
        unit.activation.compute_degree({"z"}) == 1 for unit in network.layers[0]
    )
    return is_linear and all(degree is not None and degree <= 2 for degree in degrees)
