"""Markov chains over a network's bits, at temperatures and fields that the caller chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hamcomp.classical.graph import GraphPlan
from hamcomp.classical.margins import MarginPlan, try_plan_margins
from hamcomp.classical.pairs import PairPlan, try_plan_pairs
from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.network import Network
from hamcomp.passes.progress import track
from hamcomp.runtime.text import format_byte_size

Plan = MarginPlan | PairPlan | GraphPlan
Seed = int | Sequence[int] | np.random.Generator

MAX_STATE_BYTES = 2**31
_WORK_PER_CALL = 2**32  # about half a second, after which the kernel returns for progress and Ctrl-C


def plan_flips(network: Network) -> Plan:
    """Return the fastest flip representation of `network`. Chains can share it."""
    try:
        return try_plan_margins(network) or try_plan_pairs(network) or GraphPlan(network)
    except OverflowError:
        raise TooLarge("values here are too large for floating point", "rescale the data or the weights") from None


def check_memory(plan: Plan, replicas: int) -> None:
    if (size := plan.count_bytes(replicas + 1)) > MAX_STATE_BYTES:
        message = (
            f"flipping on this network needs {format_byte_size(size)}; the limit is {format_byte_size(MAX_STATE_BYTES)}"
        )
        raise TooLarge(message, "use fewer samples, units or replicas")


def compute_replica_coupling(beta: ArrayLike, field: ArrayLike, replicas: int) -> NDArray[np.float64]:
    """½ ln coth(βΓ/y): the coupling between adjacent replicas that represents the field −Γ ΣX."""
    angle = np.maximum(np.multiply(beta, field) / replicas, np.finfo(float).tiny)
    return -0.5 * np.log(np.tanh(angle)) * (replicas > 1)


@dataclass(frozen=True)
class ChainResult:
    """The result of one call of `Chain.run`."""

    best: Bits  # the least-loss assignment of any replica, or of their vote
    loss: float  # of `best`, as the kernel computed it
    states: Bits  # stages × replicas × qubits, if they were recorded
    flips: int  # tried


class Chain:
    """A ring of replicas that starts from random bits, or from `start`, and keeps its state between calls."""

    def __init__(self, plan: Plan, replicas: int = 1, seed: Seed = 0, start: ArrayLike | None = None) -> None:
        check_memory(plan, replicas)
        self._plan, self._replicas = plan, replicas
        self._state = plan.allocate_state(replicas + 1)
        self._generator = np.random.default_rng(seed)
        self._bits = self._generator.integers(0, 2, (plan.qubits, replicas + 1), np.uint8)
        self._losses = np.full(replicas + 1, np.nan)
        if start is not None:
            self._bits[:, :-1] = np.atleast_2d(start).T

    @property
    def bits(self) -> Bits:
        """Replicas × qubits."""
        return self._bits[:, :-1].T.copy()

    @property
    def losses(self) -> NDArray[np.float64]:
        """Of each replica after the last run, as the kernel computed them."""
        return self._losses[:-1].copy()

    def run(
        self, beta: ArrayLike, field: ArrayLike = 0.0, sweeps: ArrayLike = 1, *, record: bool = False
    ) -> ChainResult:
        """One stage for each entry of the arguments, which broadcast. A sweep offers each bit one flip, on average."""
        from hamcomp.classical.kernel import run_metropolis

        qubits, replicas = self._plan.qubits, self._replicas
        columns = (
            np.divide(beta, replicas),
            compute_replica_coupling(beta, field, replicas),
            np.rint(np.multiply(sweeps, qubits)),
        )
        stages = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, columns)))
        states = np.empty((len(stages) * record, replicas, qubits), np.uint8)
        unit, pairs, graph = (self._state if isinstance(self._plan, kind) else None for kind in get_args(Plan))
        stride = max(1, int(_WORK_PER_CALL / (self._plan.work * replicas * max(1, stages[:, 2].mean()))))
        results = []
        for first in track(range(0, len(stages), stride), "Flipping"):
            part, best = slice(first, first + stride), self._bits[:, 0].copy()
            seed = self._generator.integers(2**64, dtype=np.uint64)
            loss = run_metropolis(unit, pairs, graph, self._bits, stages[part], seed, self._losses, best, states[part])
            results.append((loss, best))
        loss, best = min(results, key=lambda pair: pair[0])
        return ChainResult(best, loss, states, int(stages[:, 2].sum()) * replicas)


def sample(
    network: Network | Plan,
    beta: float,
    count: int,
    *,
    field: float = 0.0,
    replicas: int = 32,
    sweeps: int = 1,
    warm_up: int = 200,
    seed: Seed = 0,
) -> Bits:
    """`count` rows of bits from the thermal state of loss − field·ΣX, at inverse temperature `beta`.

    With no field that is the Boltzmann distribution, from one replica. The chain first anneals to these values over
    `warm_up` sweeps. It then makes `sweeps` sweeps between rows, and takes each row from the next replica.
    """
    if not (0 <= beta < np.inf and 0 <= field < np.inf and min(count, sweeps, replicas) > 0):
        raise CompileError("cannot sample with these settings", "give beta and field from 0, and counts from 1")
    plan = plan_flips(network) if isinstance(network, Network) else network
    generator = np.random.default_rng(seed)
    replicas = replicas if field and beta else 1
    chain = Chain(plan, replicas, generator)
    if warm_up:
        chain.run(beta * np.minimum(1, np.linspace(0, 2, warm_up + 1)[1:]), field)
    # Where every flip is accepted, a fixed number of them would fix the parity of the bits.
    lengths = sweeps + generator.integers(0, 2, count) / plan.qubits
    return chain.run(beta, field, lengths, record=True).states[np.arange(count), np.arange(count) % replicas]
