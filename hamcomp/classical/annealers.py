"""Simulated annealing and simulated quantum annealing, with schedules that do not depend on the loss's units."""

import time
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from hamcomp.classical.chains import Chain, ChainResult, Plan, check_memory
from hamcomp.classical.trainer import Settings, Trainer, TrainingResult
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.evaluation.ties import RELATIVE_TIE_TOLERANCE
from hamcomp.passes.ir.network import Network

_SWEEPS_PER_QUBIT = 64
_MIN_SWEEPS = 64
_MAX_WORK = 2**34  # in a run of the default length: a few seconds
_JOB_WORK = 2**31
_MAX_STAGES = 2048
_MIN_PILOT_FRACTION = 1 / 16
_QUENCHES, _QUENCH_SWEEPS, _NEIGHBOURS = 4, 16, 64


def choose_flip_count(plan: Plan) -> int:
    sweeps = min(_SWEEPS_PER_QUBIT * plan.qubits, int(_MAX_WORK / plan.work / plan.qubits))
    return max(sweeps, _MIN_SWEEPS) * plan.qubits


def estimate_energy_scale(network: Network, plan: Plan) -> float:
    """The lower quartile of the changes in the loss that one flip makes near a local minimum.

    The final temperature must be below this. The change at random weights can be far larger.
    """
    generator = np.random.default_rng(0)
    count = min(plan.qubits, _NEIGHBOURS)
    bits = np.empty((_QUENCHES, count + 1, plan.qubits), np.uint8)
    for rows in bits:
        chain = Chain(plan, seed=generator)
        chain.run(np.finfo(float).max, sweeps=_QUENCH_SWEEPS)
        rows[:] = chain.bits
        rows[np.arange(count) + 1, generator.permutation(plan.qubits)[:count]] ^= 1
    values = evaluate_losses(network, bits.reshape(-1, plan.qubits)).reshape(_QUENCHES, -1)
    changes = np.abs(values[:, 1:] - values[:, :1])
    changes = changes[changes > RELATIVE_TIE_TOLERANCE * np.maximum(np.abs(values[:, 1:]), np.abs(values[:, :1]))]
    if not len(changes):  # The quenches ended on plateaus, so take the loss's spread.
        changes = np.ptp(
            evaluate_losses(network, generator.integers(0, 2, (256, plan.qubits), np.uint8)), keepdims=True
        )
    return float(np.quantile(changes, 0.25)) or 1.0


class Annealer(Trainer):
    """Metropolis on one replica, with 1/temperature rising linearly. A run gives the best weights that it saw."""

    evaluation = "flip"

    def __init__(self, plan: Plan, energy_scale: float, flips: int) -> None:
        self.plan, self.energy_scale = plan, energy_scale
        self.choices = {"scaled_beta": (16, 1 / 4, 1, 4, 8, 32)}
        self._set_length(flips)

    def train(self, settings: Sequence[Settings], seed: Sequence[int]) -> TrainingResult:
        Chain(self.plan).run(0, sweeps=0)  # Loading the kernel is no part of a run.
        # Visits are divided evenly among the stages, with no remainder lost.
        visits = self.evaluations // self.replicas
        stages = int(np.clip(visits // self.plan.qubits, min(visits, 16), _MAX_STAGES))
        sweeps = np.diff(np.arange(stages + 1) * visits // stages) / self.plan.qubits
        start_time = time.thread_time()
        chains = (Chain(self.plan, self.replicas, [*seed, run]) for run in range(len(settings)))
        bits = [
            self._anneal(chain, run_settings, sweeps).best for chain, run_settings in zip(chains, settings, strict=True)
        ]
        return TrainingResult(np.array(bits), time.thread_time() - start_time)

    def describe(self, settings: Settings) -> dict[str, Any]:
        return {"final_beta": settings["scaled_beta"] / self.energy_scale}

    def make_pilot(self, work: float) -> Trainer:
        short = copy(self)
        short._set_length(int(self.evaluations * np.clip(work / self.work, _MIN_PILOT_FRACTION, 1)))
        return short

    def _anneal(self, chain: Chain, settings: Settings, sweeps: np.ndarray) -> ChainResult:
        return chain.run(np.linspace(0, self.describe(settings)["final_beta"], len(sweeps) + 1)[1:], sweeps=sweeps)

    def _choose_replica_count(self, flips: int) -> int:
        return 1

    def _set_length(self, flips: int) -> None:
        self.replicas = self._choose_replica_count(flips)
        check_memory(self.plan, self.replicas)
        self.evaluations = max(1, flips // self.replicas) * self.replicas
        self.work = self.evaluations * self.plan.work
        self.batch = int(np.clip(_JOB_WORK // self.work, 1, 256))


class QuantumAnnealer(Annealer):
    """A ring of replicas at one temperature, in a field that falls linearly to 0. Their vote is a candidate too."""

    def __init__(self, plan: Plan, energy_scale: float, flips: int, replicas: int | None = None) -> None:
        self._requested_replicas = replicas
        super().__init__(plan, energy_scale, flips)
        # scaled_beta is β/y times the energy scale, and scaled_field is βΓ/y at the start.
        self.choices = {"scaled_beta": (8, 1 / 2, 2, 5, 14), "scaled_field": (0.6, 1.5)}

    def describe(self, settings: Settings) -> dict[str, Any]:
        beta = settings["scaled_beta"] / self.energy_scale
        return {"replicas": self.replicas, "beta": beta * self.replicas, "first_field": settings["scaled_field"] / beta}

    def _choose_replica_count(self, flips: int) -> int:
        # A longer ring helps only if each replica still gets enough sweeps.
        return self._requested_replicas or 2 ** int(np.clip(np.log2(flips / self.plan.qubits) / 2 - 1, 2, 6))

    def _anneal(self, chain: Chain, settings: Settings, sweeps: np.ndarray) -> ChainResult:
        values = self.describe(settings)
        return chain.run(values["beta"], np.linspace(values["first_field"], 0, len(sweeps) + 1)[:-1], sweeps)
