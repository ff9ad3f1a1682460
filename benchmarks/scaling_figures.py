"""Redraw the figures and tables of docs/explanation/scaling.md: python -m benchmarks.scaling_figures [PART …]"""

import sys
from functools import partial

import numpy as np
from PIL import Image

import hamcomp
from benchmarks.integer_networks import make_square_spec
from benchmarks.measuring import EXAMPLES, ROOT, print_header, print_row
from hamcomp.experiments.scaling.panels import (
    build_curve,
    build_panel,
    build_panels,
    build_route_panel,
    build_solution_panel,
    build_term_curves,
)
from hamcomp.experiments.scaling.solution_report import iter_solution_tables
from hamcomp.reporting.plots.figures import BLUE, ORANGE, PURPLE, render_figure
from hamcomp.reporting.plots.scaling import draw_panels


def save_figure(name, panels, **layout):
    path = ROOT / "docs" / "images" / name
    render_figure(partial(draw_panels, panels, **layout), path)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path)


def draw_perceptron():
    report = hamcomp.scale(EXAMPLES / "perceptron.yaml", "inputs=5:1001", alpha=0.8)
    panel = build_route_panel(report, "CX gates in one cost layer of a binary perceptron with 0.8 n patterns")
    save_figure("scaling-perceptron.png", [panel], width=6.8)


def draw_growth():
    reports = [hamcomp.scale(EXAMPLES / "circle.yaml", vary) for vary in ("hidden=2:64:x2", "depth=1:5", "bits=1:7")]
    panels = []
    for report in reports:
        (series,) = report.series
        curves = [*build_term_curves(series, ["polynomial"]), build_curve(series, "degree", "degree", PURPLE)]
        panels.append(build_panel(report.axes[0], "Terms and degree", curves))
    save_figure("scaling-growth.png", panels + [build_route_panel(one, "CX in one cost layer") for one in reports])


def build_step_network(activation):
    """Two hidden units and an output unit on binary weights, with 12 rows whose inputs are 1 three times in four."""
    data = {"X": np.tile([[0, 1], [1, 1], [1, 0], [1, 1]], (3, 1)), "y": np.random.default_rng(0).integers(0, 2, 12)}
    layers = [{"units": units, "weights": "binary", "activation": activation} for units in (2, 1)]
    return {"data": data, "layers": layers, "loss": "linear"}


def draw_step_networks():
    reports = {name: hamcomp.scale(build_step_network(name), "inputs=4:10") for name in ("majority", "all")}
    titles = {"t_terms": "T terms", "z_terms": "Z terms", "arithmetic": "CX by arithmetic on ancillas"}
    panels = []
    for count, title in titles.items():
        curves = [
            build_curve(report.series[0], count, activation, colour)
            for (activation, report), colour in zip(reports.items(), (BLUE, ORANGE), strict=True)
        ]
        panels.append(build_panel(reports["all"].axes[0], title, curves))
    save_figure("scaling-steps.png", panels)
    print_header("Activation", "Inputs", *titles.values())
    for activation, report in reports.items():
        for point in report.points:
            print_row(f"`{activation}`", point.value, *map(point.get_count, titles))


def draw_ancillas():
    report = hamcomp.scale(make_square_spec(4, 4, 3), "ancillas=0,24:40:8,48:192:24")
    save_figure("scaling-ancillas.png", build_panels(report))
    print_header("Ancillas allowed", "Route", "Ancillas", "CX", left=2)
    for point in report.points:
        print_row(point.value, point.route, point.get_count("ancillas"), point.get_count("cx"))


def draw_solution_growth():
    report = hamcomp.scale(EXAMPLES / "perceptron.yaml", "inputs=9:21:2,25,31", alpha=0.8, simulate=True, seeds=15)
    (growth,) = report.solution_growth
    save_figure("scaling-solution.png", [build_solution_panel(growth)], width=6.8)
    print(*iter_solution_tables(growth), sep="\n\n")


PARTS = {
    "perceptron": draw_perceptron,
    "growth": draw_growth,
    "steps": draw_step_networks,
    "ancillas": draw_ancillas,
    "solution": draw_solution_growth,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
