"""The loss at every assignment of the weights, for simulating an anneal and for scoring its result."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algebra import masks
from ..algebra.basis import Basis
from ..algebra.numeric import to_floats
from ..algebra.transforms import evaluate_in_place
from ..errors import TooLarge
from ..ir.network import Network
from ..ir.polynomial import Polynomial
from ..progress import track
from ..threads import map_in_threads
from .blocks import compute_data_loss_block, split_table_blocks
from .forward import evaluate_losses
from .loss_kernel import LossKernel, plan_loss_kernels
from .ties import RELATIVE_TIE_TOLERANCE, ExactMinimum, find_exact_minimum

CHUNK = 2**18  # states, when iterating over a table in bounded memory

_MIN_RELATIVE_MINIMUM = 2.0**-20  # A minimum below this fraction of the maximum loses too many digits in a transform.
_PRECISE_BITS = 512
_CHEAP_QUBITS = 22
_CHEAP_EVALUATIONS = 2**28
_MAX_NUMPY_EVALUATIONS = 2**40  # assignments × samples; about an hour
_MIN_KERNEL_EVALUATIONS = 2**27  # From here, a kernel amortises its compile time.
_MAX_RECOMPUTED_FRACTION = 1 / 8
_REUSED_BYTES = 30 * 2**20
_MIN_BLOCK_QUBITS = 17


class TableDevice:
    """Builds tables in host memory. A subclass keeps them elsewhere, in objects with len, indexing, += and *=."""

    max_evaluations = 2**44  # assignments × samples; about an hour

    def allocate(self, qubits: int) -> Any:
        return np.zeros(2**qubits)

    def upload(self, table: NDArray[np.float64]) -> Any:
        return table

    def add_kernel_values(self, table: Any, kernel: LossKernel) -> None:
        from .loss_kernel_cpu import add_kernel_values

        add_kernel_values(table, kernel)

    def find_chunk_extrema(self, table: Any) -> NDArray[np.float64]:
        """Return the minima and the maxima of the chunks of `table`, as two rows. NaN propagates."""
        chunks = table.reshape(-1, min(CHUNK, len(table)))
        return np.array(list(map_in_threads(lambda chunk: (chunk.min(), chunk.max()), chunks))).T

    def transform_parities(self, qubits: int, parities: NDArray[np.uint64], coefficients: NDArray[np.float64]) -> Any:
        """Return Σ `coefficients`·Z^`parities` at every basis state."""
        # The high qubits fix each term's sign in a block, which leaves a Walsh–Hadamard transform that fits in cache.
        block_qubits = min(qubits, max(_MIN_BLOCK_QUBITS, len(parities).bit_length() + 2))
        table = np.empty((2 ** (qubits - block_qubits), 2**block_qubits))
        high_masks, low_masks = np.divmod(parities.astype(np.int64), 2**block_qubits)

        def fill_block(block: int) -> None:
            signed = np.where(np.bitwise_count(high_masks & block) & 1, -coefficients, coefficients)
            table[block] = np.bincount(low_masks, signed, 2**block_qubits)
            evaluate_in_place(table[block], Basis.Z)

        list(map_in_threads(fill_block, range(len(table))))
        return table.ravel()


HOST = TableDevice()


@dataclass(frozen=True, eq=False)
class LossTable:
    network: Network
    table: NDArray[np.float64]  # qubit k is bit k of the index
    device: TableDevice = HOST

    @cached_property
    def chunk_extrema(self) -> NDArray[np.float64]:
        return self.device.find_chunk_extrema(self.table)

    @cached_property
    def magnitude(self) -> float:
        return float(np.abs(self.chunk_extrema).max())

    @property
    def tie_tolerance(self) -> float:
        """Entries this close may be equal in exact arithmetic."""
        return RELATIVE_TIE_TOLERANCE * self.magnitude

    @property
    def chunk_minima(self) -> NDArray[np.float64]:
        """The least entry of each chunk, so that a search for low losses can skip most of the table."""
        return self.chunk_extrema[0]

    @cached_property
    def optima(self) -> NDArray[np.intp]:
        """The least-loss states, in order. They may be most of the table; `iter_optimal_states` takes less memory."""
        return np.concatenate(list(self.iter_optimal_states()))

    @cached_property
    def optimum_count(self) -> int:
        return sum(map(len, self.iter_optimal_states()))

    @property
    def minimum(self) -> float:
        return self._exact_minimum.loss

    def iter_optimal_states(self) -> Iterator[NDArray[np.intp]]:
        return self.iter_states_up_to(self._exact_minimum.ceiling)

    def is_optimal(self, states: NDArray[np.intp]) -> NDArray[np.bool_]:
        return self.table[states] <= self._exact_minimum.ceiling

    def compute_optimum_probability(self, probability: Callable[[NDArray[np.intp]], NDArray[np.float64]]) -> float:
        return min(1.0, math.fsum(probability(states).sum() for states in self.iter_optimal_states()))

    def iter_states_up_to(self, loss: float) -> Iterator[NDArray[np.intp]]:
        for start in CHUNK * np.flatnonzero(self.chunk_minima <= loss):
            yield start + np.flatnonzero(self.table[start : start + CHUNK] <= loss)

    @cached_property
    def _exact_minimum(self) -> ExactMinimum:
        candidates = self.iter_states_up_to(float(self.chunk_minima.min()) + self.tie_tolerance)
        return find_exact_minimum(
            self.network, self.table, candidates, partial(masks.unpack_indices, qubits=self.network.qubits)
        )


def build_loss_table(network: Network, terms: Polynomial | None, device: TableDevice = HOST) -> LossTable:
    """Tabulate `network` on `device`, from its Z `terms` if given. It takes 8 bytes per assignment, 16 at its peak."""
    if terms is not None:
        approximate = LossTable(network, tabulate_terms(terms, device), device)
        if abs(approximate.chunk_minima.min()) >= _MIN_RELATIVE_MINIMUM * approximate.magnitude:
            return approximate
        del approximate
        if not network.numerical:
            return LossTable(network, _tabulate_terms_precisely(terms, device), device)
    return LossTable(network, tabulate_losses(network, device), device)


def is_table_cheap(network: Network) -> bool:
    evaluations = len(network.distinct_samples) << network.qubits
    return network.qubits <= _CHEAP_QUBITS and evaluations <= _CHEAP_EVALUATIONS


def tabulate_terms(terms: Polynomial, device: TableDevice = HOST) -> NDArray[np.float64]:
    """Return the value of the Z `terms` at every basis state, with a rounding error relative to the largest."""
    rows, coefficients = terms.with_constant()
    return device.transform_parities(terms.qubits, rows[:, 0], coefficients.to_floats())


def _tabulate_terms_precisely(terms: Polynomial, device: TableDevice) -> NDArray[np.float64]:
    """Each entry is accurate to its own rounding: the coefficients are split into digits that floats add exactly."""
    rows, coefficients = terms.with_constant()
    remainder, table = coefficients.counts.astype(object), device.allocate(terms.qubits)
    exponent = top_exponent = max(0, np.abs(remainder).sum().bit_length() - 52)
    while remainder.any() and top_exponent - exponent < _PRECISE_BITS:
        exponent = max(0, np.abs(remainder).sum().bit_length() - 52)
        digits = remainder >> exponent
        remainder -= digits << exponent
        table += device.transform_parities(
            terms.qubits, rows[:, 0], np.ldexp(digits.astype(np.float64), exponent - top_exponent)
        )
    table *= float(coefficients.unit * 2**top_exponent)
    return table


def tabulate_losses(network: Network, device: TableDevice = HOST) -> NDArray[np.float64]:
    """Return the loss of `network` at every basis state, by forward passes on `device`."""
    _check_evaluations(network, device.max_evaluations)
    is_large = len(network.distinct_samples) << network.qubits >= _MIN_KERNEL_EVALUATIONS
    if is_large and (builders := plan_loss_kernels(network)):
        table = device.allocate(network.qubits)
        for build_kernel in track(builders, "Tabulating the loss"):
            device.add_kernel_values(table, build_kernel())
        if _recompute_undecided(network, table, device):
            return table
        del table
    _check_evaluations(network, _MAX_NUMPY_EVALUATIONS)
    return device.upload(_tabulate_in_blocks(network))


def _check_evaluations(network: Network, limit: int) -> None:
    if len(network.distinct_samples) << network.qubits > limit:
        raise TooLarge(
            f"a table of the loss needs 2^{network.qubits} assignments for {len(network.distinct_samples):,} samples; "
            f"the limit is 2^{limit.bit_length() - 1} evaluations",
            "use fewer samples, weights or bits",
        )


def _recompute_undecided(network: Network, table: Any, device: TableDevice) -> bool:
    """Replace the entries that a kernel left non-finite by exact forward passes. Return False if they are too many."""
    starts = CHUNK * np.flatnonzero(~np.isfinite(device.find_chunk_extrema(table)).all(axis=0))
    counts = (np.count_nonzero(~np.isfinite(table[start : start + CHUNK])) for start in starts)
    if sum(counts) > _MAX_RECOMPUTED_FRACTION * len(table):
        return False

    def recompute_chunk(start: int) -> None:
        chunk = table[start : start + CHUNK]
        undecided = np.flatnonzero(~np.isfinite(chunk))
        chunk[undecided] = evaluate_losses(network, masks.unpack_indices(start + undecided, network.qubits))
        table[start : start + CHUNK] = chunk

    list(track(map_in_threads(recompute_chunk, starts.tolist()), "Resolving ties", len(starts)))
    return True


def _tabulate_in_blocks(network: Network) -> NDArray[np.float64]:
    samples = network.distinct_samples
    # Short integers are faster than floats, as well as exact.
    exact = network.samples.inputs.bound < 2**10 and len(network.layers) == 1
    block_count, iter_evaluators = split_table_blocks(network, samples, range(network.qubits), exact=exact)
    table = np.empty((block_count, 2**network.qubits // block_count))

    # Once glibc has freed a block this large, it reuses smaller ones, where it would map new pages for each temporary.
    np.empty(_REUSED_BYTES, np.uint8)

    def fill_block(block: int) -> None:
        table[block] = to_floats(compute_data_loss_block(iter_evaluators(block)))
        if network.penalty is not None:
            evaluator = next(iter_evaluators(block))
            table[block] += to_floats(evaluator.flatten_block(evaluator.compute_penalty()))[0]

    for _ in track(map_in_threads(fill_block, range(block_count)), "Tabulating the loss", block_count):
        pass
    return table.ravel()
