"""Notes on a problem for reports: idle weights, fit errors and badly scaled steps."""

from hamcomp.passes.analysis.terms import find_idle_parameters
from hamcomp.runtime.text import format_list
from hamcomp.spec.problem import ParticleProblem, Problem

# The phase, in radians, that one flipped bit makes in the last step. The default schedule's is 2.5.
_MAX_STEP_PHASE = 30
# The same, summed over the steps.
_MIN_TOTAL_PHASE = 0.1


def list_idle_names(problem: Problem) -> list[str]:
    expansion = problem.pipeline.budgeted_expansion
    return [
        parameter.name
        for parameter in find_idle_parameters(problem.compiled_network, expansion.z if expansion else None)
    ]


def summarize_fit(problem: Problem) -> dict[str, float] | None:
    if problem.fitted is None:
        return None
    error = max(fit.error for fits in problem.fitted.fits.values() for fit in fits)
    return {"activation_error": error, "loss_error": problem.fitted.loss_error}


def collect_problem_notes(problem: Problem, *, skip_sampling: bool = False) -> list[str]:
    """Return the notes on `problem`. `skip_sampling` omits those that take thousands of forward passes."""
    notes = list(problem.data.notes if problem.data else ())
    if problem.fitted is not None:
        notes.append(str(problem.fitted))
    if isinstance(problem, ParticleProblem):
        return notes
    idle = list_idle_names(problem)
    if len(idle) == len(problem.network.parameters):
        return [*notes, "the loss is constant, so all weights are equally good"]
    if idle:
        notes.append(
            f"{format_list(idle)} {'has' if len(idle) == 1 else 'have'} no effect on the loss; the qubits are kept"
        )
    time, steps = problem.anneal.time, problem.anneal.steps
    if time is not None and (not skip_sampling or problem.pipeline.budgeted_expansion):
        phase = time / steps * problem.pipeline.flip_scale
        if phase > _MAX_STEP_PHASE or phase * steps < _MIN_TOTAL_PHASE:
            notes.append(
                f"the steps are too {'long' if phase > 1 else 'short'} for this loss (one flipped bit turns the phase "
                f"by {phase:.3g} rad in a step); leave 'time' out to get a schedule that fits the loss's units"
            )
    return notes
