"""The eight methods, each giving the weights of its runs and what they cost."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.backends.registry import create_simulator
from hamcomp.backends.statevector.simulator import Simulator
from hamcomp.classical import study
from hamcomp.classical.annealers import Annealer, QuantumAnnealer, choose_flip_count, estimate_energy_scale
from hamcomp.classical.chains import Plan, plan_flips
from hamcomp.classical.descent import DEFAULT_STEPS, Adam, EntropySgd, ReplicatedAdam
from hamcomp.classical.relaxation import Relaxation
from hamcomp.classical.trainer import Trainer
from hamcomp.passes.algebra.masks import Bits, unpack_indices
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.evaluation.forward import evaluate_losses
from hamcomp.passes.evaluation.loss_table import is_table_cheap
from hamcomp.program.compiler import prepare_program
from hamcomp.program.program import Program
from hamcomp.spec.problem import Problem

_DESCENTS = {"adam": Adam, "entropy-sgd": EntropySgd, "replicated-adam": ReplicatedAdam}
METHODS = ("anneal", "random", "exhaustive", "sa", "sqa", *_DESCENTS)

_DEFAULT_SHOTS = 1000  # the default number of shots, and of guesses
_RANDOM_SAMPLING_WORK = 2**32  # samples × links × guesses
# Past these, a method that enumerates all assignments runs only if it is requested by name.
_BUDGET_QUBITS = 24
_BUDGET_EVALUATIONS = 2**31  # assignments × samples
_BUDGET_AMPLITUDE_STEPS = 2**32


@dataclass(frozen=True, eq=False)
class MethodRuns:
    """Costs are None where they do not apply."""

    name: str
    bits: Bits  # one row for each run
    seconds: float  # of CPU time for all runs, without tuning; for the anneal, the simulator's
    evaluations: int | None = None  # of the loss, in one run
    evaluation: str | None = None  # what each one is: a "forward pass", a "flip" or a "gradient"
    cx: int | None = None  # in the circuit of one run
    gates: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    tuning_seconds: float = 0.0
    tuning_evaluations: int = 0
    calibration_evaluations: int = 0  # of the loss, spent once on the schedule of the anneal
    unrounded: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    p_optimum: float | None = None  # exact, from the simulated state


@dataclass
class MethodRunner:
    """One problem, the options, and the set-up that several methods share."""

    problem: Problem
    runner: study.Runner
    runs: int | None
    seed: int
    flips: int | None
    replicas: int | None
    descent_steps: int | None
    tune: bool
    backend: str

    def run(self, name: str, *, force: bool) -> MethodRuns:
        """Unless `force`, a method that would be slow raises TooLarge."""
        if name in ("anneal", "exhaustive"):
            if not force:
                self._require_within_budget(name)
            return self._anneal() if name == "anneal" else self._search_exhaustively()
        return self._sample_randomly() if name == "random" else self._train(name, self._make_trainer(name))

    def get_least_loss(self) -> float | None:
        """Return the least loss if a table of the loss was built or is cheap, else None."""
        if "_simulator" in vars(self):
            return self._simulator[0].loss_table.minimum
        return self.problem.pipeline.loss_table.minimum if is_table_cheap(self.problem.network) else None

    def _require_within_budget(self, name: str) -> None:
        problem, qubits = self.problem, self.problem.qubits
        if qubits > _BUDGET_QUBITS:
            raise TooLarge(f"2^{qubits} assignments are too many to enumerate")
        is_long = len(problem.network.distinct_samples) << qubits > _BUDGET_EVALUATIONS
        if is_long and (problem.network.has_jumps or problem.fitted or not problem.pipeline.budgeted_expansion):
            raise TooLarge("a table of the loss would take long; name the method to run it anyway")
        if (
            name == "anneal"
            and max(problem.anneal.steps, len(problem.anneal.gammas)) << qubits > _BUDGET_AMPLITUDE_STEPS
        ):
            raise TooLarge("simulating so many steps would take long; name the method to run it anyway")

    @cached_property
    def _program(self) -> Program:
        return prepare_program(self.problem)

    @cached_property
    def _simulator(self) -> tuple[Simulator[Any], float]:
        """The simulator, and the seconds of its loss table, rebuilt so that they do not depend on earlier calls."""
        vars(self.problem.pipeline).pop("loss_table", None)
        start_time = time.process_time()
        simulator = create_simulator(self._program, self.backend)
        _ = simulator.loss_table.minimum
        return simulator, time.process_time() - start_time

    def _anneal(self) -> MethodRuns:
        (simulator, table_seconds), program, start_time = self._simulator, self._program, time.process_time()
        state = simulator.run(program.schedule)
        measured = state.measure(self.backend, self.runs or _DEFAULT_SHOTS, self.seed)
        seconds = table_seconds + time.process_time() - start_time
        bits = np.random.default_rng(self.seed).permutation(np.repeat(measured.bits, measured.shots.astype(int), 0))
        p_optimum = simulator.loss_table.compute_optimum_probability(state.get_probabilities)
        runs = MethodRuns("anneal", bits, seconds, settings={"steps": len(program.schedule)}, p_optimum=p_optimum)
        if calibration := program.schedule.loss_evaluations:
            # Each shot is scored by one forward pass.
            runs = replace(runs, evaluations=1, evaluation="forward pass", calibration_evaluations=calibration)
        try:
            circuit = program.circuit
        except TooLarge:  # The simulator needs no gates, so it can run a circuit that is too long to build.
            return runs
        return replace(runs, cx=circuit.resources.cx, gates=sum(len(gates) for gates, _ in circuit.blocks))

    def _search_exhaustively(self) -> MethodRuns:
        (simulator, seconds), qubits = self._simulator, self.problem.qubits
        first = next(simulator.loss_table.iter_optimal_states())[:1]
        return MethodRuns("exhaustive", unpack_indices(first, qubits), seconds, 2**qubits, "forward pass")

    def _sample_randomly(self) -> MethodRuns:
        network = self.problem.network
        work = len(network.distinct_samples) * sum(len(unit.sources) + 1 for layer in network.layers for unit in layer)
        count = self.runs or int(np.clip(_RANDOM_SAMPLING_WORK // work, 8, _DEFAULT_SHOTS))
        start_time = time.process_time()
        bits = np.random.default_rng(self._derive_seed("random")).integers(0, 2, (count, network.qubits), np.uint8)
        evaluate_losses(network, bits)  # Evaluating a sample is its cost.
        return MethodRuns("random", bits, time.process_time() - start_time, 1, "forward pass")

    def _train(self, name: str, trainer: Trainer) -> MethodRuns:
        tuned = study.TuningResult({key: choices[0] for key, choices in trainer.choices.items()}, 0.0, 0)
        if self.tune:
            tuned = study.tune(trainer, self.problem.network, (*self._derive_seed(name), 1), self.runner)
        count = self.runs or study.choose_run_count(trainer)
        trained = study.train(trainer, [tuned.settings] * count, (*self._derive_seed(name), 2), self.runner)
        return MethodRuns(
            name,
            trained.bits,
            trained.seconds,
            trainer.evaluations,
            trainer.evaluation,
            settings=trainer.describe(tuned.settings),
            tuning_seconds=tuned.seconds,
            tuning_evaluations=tuned.evaluations,
            unrounded=trained.unrounded,
        )

    def _make_trainer(self, name: str) -> Trainer:
        if name in _DESCENTS:
            return _DESCENTS[name](self.problem, self._relaxation, self.descent_steps or DEFAULT_STEPS)
        plan, step = self._flip_plan
        flips = self.flips or choose_flip_count(plan)
        return Annealer(plan, step, flips) if name == "sa" else QuantumAnnealer(plan, step, flips, self.replicas)

    def _derive_seed(self, name: str) -> tuple[int, ...]:
        """A method's runs do not depend on which others run beside it."""
        return self.seed, METHODS.index(name)

    @cached_property
    def _flip_plan(self) -> tuple[Plan, float]:
        self._check_loss()
        plan = plan_flips(self.problem.network)
        return plan, estimate_energy_scale(self.problem.network, plan)

    @cached_property
    def _relaxation(self) -> Relaxation:
        self._check_loss()
        return Relaxation(self.problem.network)

    def _check_loss(self) -> None:
        """The forward pass is what explains a loss that is undefined or overflows, so it goes first."""
        evaluate_losses(
            self.problem.network, np.random.default_rng(0).integers(0, 2, (8, self.problem.qubits), np.uint8)
        )
