"""Find angles that succeed more often, by simulating the whole state."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from hamcomp.backends.protocol import check_sampling
from hamcomp.backends.registry import create_simulator
from hamcomp.backends.statevector.simulator import LINEAR, Observable
from hamcomp.experiments.tuning.objectives import Objective
from hamcomp.experiments.tuning.report import Score, Tuning
from hamcomp.passes.errors import CompileError, TooLarge, suggest_name
from hamcomp.passes.ir.schedule import Anneal, Schedule, pack_mixer_angles, round_angles
from hamcomp.passes.limits import MAX_STEPS
from hamcomp.program.compiler import prepare_program
from hamcomp.program.program import Program
from hamcomp.spec.problem import Source

OBJECTIVES = ("gibbs", "cvar", "mean")
MAX_TUNED_STEPS = 2000
MAX_TUNING_WORK = 2**30  # steps × basis states, on the CPU
_GPU_WORK_FACTOR = 64
_MAX_COUNT = 10**6
_DEFAULT_SHARPNESS, _MAX_SHARPNESS = 4.0, 10**6
_DEFAULT_ALPHA = 0.5
_SMALLER_NETWORK_FIX = "keep the default schedule, or tune a smaller network and carry its angles over with --for"


def tune(
    source: Program | Source,
    *,
    steps: int | None = None,
    objective: str = "gibbs",
    sharpness: float | None = None,
    alpha: float | None = None,
    per_qubit: bool = True,
    starts: int | None = None,
    evaluations: int = 150,
    seed: int = 0,
    backend: str = "fast",
) -> Tuning:
    """Minimise a statistic of the measured loss of `source` over the angles of `steps` steps.

    `objective` is "gibbs" (with η = `sharpness`/δ), "cvar" (of the best fraction `alpha`) or "mean". With `per_qubit`,
    each qubit has its own mixer angles. Each of `starts` descents, drawn with `seed`, is limited to about `evaluations`
    gradients. `backend` is "fast" or "gpu".
    """
    _check_objective(objective, sharpness, alpha)
    check_sampling(1, seed)
    counts = [("steps", steps, MAX_STEPS), ("starts", starts, _MAX_COUNT), ("evaluations", evaluations, _MAX_COUNT)]
    for name, value, maximum in counts:
        if value is not None and not (isinstance(value, Integral) and 1 <= value <= maximum):
            raise CompileError(f"{name} is {value}", f"give an integer from 1 to {maximum:,}")
    program = source if isinstance(source, Program) else prepare_program(source)
    problem, anneal = program.problem, program.problem.anneal
    problem.require_diagonal("tuning")
    if steps is not None and steps != anneal.steps:
        anneal = Anneal(int(steps), mixer=None if anneal.gammas else anneal.mixer)
        program = replace(program, problem=replace(problem, anneal=anneal))
    with problem.spec.attach_source_location():
        _check_size(problem.qubits, anneal.steps, backend)
        simulator = create_simulator(program, backend, gradient=True)
        from hamcomp.experiments.tuning.search import choose_start_count, fit_factors, optimize_angles

        # Listed angles are refined in their own basis; any other schedule is replaced by the default's.
        default_anneal = Anneal(anneal.steps, mixer=program.schedule.mixer if anneal.gammas else anneal.mixer)
        initial, default = program.schedule, problem.pipeline.resolve_anneal(default_anneal)
        delta, table = problem.pipeline.flip_scale, simulator.loss_table
        # The last γ of the default resolves the gaps between the lowest losses, which can be far below δ.
        unit = min(delta or 1.0, 2 / default.gammas[-1]) if objective == "gibbs" and not sharpness else delta or 1.0
        statistic = Objective(simulator, objective, unit, sharpness or _DEFAULT_SHARPNESS, alpha or _DEFAULT_ALPHA)

        def compute_score(schedule: Schedule) -> Score:
            state = simulator.run(schedule)
            return Score(
                table.compute_optimum_probability(state.get_probabilities),
                simulator.compute_expectation(state, Observable(LINEAR)),
                table.minimum + unit * statistic.evaluate(state),
            )

        before = compute_score(initial)
        simulator.set_basis(default.gray_mask)
        gamma_factors, beta_factors = fit_factors(statistic, default, evaluations)

        gamma_units = np.maximum(1 / (delta or 1.0), np.array(default.gammas) / 2)
        points = []
        for schedule in [initial, default] if anneal.gammas else [default]:
            betas = schedule.get_mixer_angles(problem.qubits)
            points.append(np.column_stack([schedule.gammas / gamma_units, betas if per_qubit else betas.mean(axis=1)]))
        starts = starts or choose_start_count(problem.qubits, anneal.steps)
        best, starts = optimize_angles(statistic, points, gamma_units, starts, evaluations, seed)
        gammas, betas = round_angles(best[:, 0] * gamma_units, best[:, 1:])
        tuned = Schedule(tuple(gammas.tolist()), pack_mixer_angles(betas), default.gray_groups)
        after = compute_score(tuned)
    if before.objective < after.objective and (per_qubit or not any(isinstance(b, tuple) for b in initial.betas)):
        tuned, after = initial, before
    notes = []
    if objective == "cvar" and after.p_optimum >= statistic.alpha - 1e-6:
        notes.append(
            "CVaR gains nothing once a fraction alpha of shots has the least loss; raise --alpha, or use gibbs"
        )
    elif after.objective < before.objective and after.p_optimum < before.p_optimum - 1e-6:
        notes.append(
            "the objective fell, but so did the probability of the least loss; use gibbs with more --sharpness"
        )
    factors = replace(default_anneal, mixer=anneal.mixer, gamma_factors=gamma_factors, beta_factors=beta_factors)
    return Tuning(
        program.problem, initial, tuned, factors, delta, objective, starts, before, after, backend, tuple(notes)
    )


def _check_objective(name: str, sharpness: float | None, alpha: float | None) -> None:
    if name not in OBJECTIVES:
        raise CompileError(f"unknown objective '{name}'", suggest_name(str(name), OBJECTIVES))
    for option, value, owner, limit in [("sharpness", sharpness, "gibbs", _MAX_SHARPNESS), ("alpha", alpha, "cvar", 1)]:
        if value is not None and name != owner:
            raise CompileError(f"--{option} belongs to the objective '{owner}'", f"add --objective {owner}")
        if value is not None and not 0 < value <= limit:
            raise CompileError(f"{option} is {value}", f"give a number above 0 and at most {limit:,}")


def _check_size(qubits: int, steps: int, backend: str) -> None:
    max_work = MAX_TUNING_WORK * (_GPU_WORK_FACTOR if backend == "gpu" else 1)
    max_steps = min(MAX_TUNED_STEPS, max_work >> qubits)
    if not max_steps:
        raise TooLarge(f"{qubits:,} qubits are too many to tune", _SMALLER_NETWORK_FIX)
    if steps > max_steps:
        message = f"{steps:,} steps are too many to tune on {qubits} qubits; the limit is {max_steps:,}"
        raise TooLarge(message, f"use fewer --steps, {_SMALLER_NETWORK_FIX}", ("anneal", "steps"))
