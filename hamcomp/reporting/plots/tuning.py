"""The angles of each step, before and after tuning."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hamcomp.passes.ir.schedule import Schedule
from hamcomp.reporting.plots.figures import BLUE, GREY, create_figure


def draw_tuning(schedules: dict[str, Schedule], qubit_count: int) -> Figure:
    """Plot the initial and the tuned schedule on `qubit_count` qubits; `schedules` maps each legend label to one."""
    figure, (costs, mixers) = create_figure(2, height=3.4)
    for (label, schedule), colour in zip(schedules.items(), (GREY, BLUE), strict=True):
        steps, betas = np.arange(1, len(schedule) + 1), schedule.get_mixer_angles(qubit_count)
        costs.plot(steps, schedule.gammas, ".-", color=colour, label=label)
        mixers.plot(steps, betas, "-", color=colour, alpha=0.25, linewidth=0.8)
        mixers.plot(steps, betas.mean(axis=1), ".-", color=colour)
    costs.set(xlabel="step", ylabel="γ", title="Cost layers")
    mixers.set(xlabel="step", ylabel="β", title="Mixers: each qubit, and their mean")
    for axes in (costs, mixers):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=2)
    return figure
