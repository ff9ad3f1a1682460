"""The paper's six figures for the cosine, the tilted cosine and the quartic, by the matrix method."""

from pathlib import Path

import numpy as np

import hamcomp
from benchmarks.measuring import EXAMPLES
from hamcomp.api.particle_result import record_density
from hamcomp.program.particle.evolution import iter_split_states
from hamcomp.reporting.plots.density import draw_density
from hamcomp.reporting.plots.figures import create_figure, render_figure
from hamcomp.reporting.plots.spectrum import draw_levels

QUARTIC = "(18*w**4 - 35*w**3 + 22*w**2 - 5*w + 0.372573)"


def compile_example(name, **changes):
    return hamcomp.compile(hamcomp.load(EXAMPLES / f"{name}.yaml").spec.to_python() | changes)


def run_experiment(output_directory: Path) -> str:
    tunnel = {"start": 0.1848, "time": 20, "steps": 400}
    cases = {
        "Cosine, m = 10: tunnelling": compile_example("cosine"),
        "Cosine, m = 100: anneal": compile_example(
            "tilted-cosine", minimize="1 + cos(4*pi*w)", anneal={"steps": 400, "time": 80}
        ),
        "Tilted cosine, m = 100: anneal": compile_example("tilted-cosine"),
        "Quartic, λ = 4, m = 100: tunnelling": compile_example(
            "quartic-matrix", minimize=f"4*{QUARTIC}", mass=100, anneal=None, evolve=tunnel
        ),
        "Quartic, λ = 8, m = 200: anneal": compile_example("quartic-matrix"),
    }

    def draw():
        figure, axes = create_figure(3, 2, width=4.0, height=3.0)
        for panel, (title, program) in zip(axes, cases.items(), strict=False):
            draw_density(panel, record_density(program, iter_split_states(program)))
            panel.set_title(title)
        spectrum = hamcomp.spectrum(EXAMPLES / "quartic-matrix.yaml", levels=6)
        draw_levels(axes[-1], spectrum.s, spectrum.levels, spectrum.gaps)
        axes[-1].set_title("Quartic, λ = 8, m = 200: levels")
        return figure

    render_figure(draw, output_directory / "potentials.png")
    lines = ["| Case | Lowest two levels | Ground-state peak | Final probability of w < ½ |", "|---|--:|--:|--:|"]
    for title, program in cases.items():
        levels = hamcomp.spectrum(program.problem)
        *_, state = iter_split_states(program)
        lowest = ", ".join(f"{level:.6f}" for level in levels.levels[-1][:2])
        left = np.square(np.abs(state[: len(state) // 2])).sum()
        lines.append(f"| {title} | {lowest} | {levels.peak_density:.3f} | {left:.1%} |")
    return "\n".join(lines)
