"""The error of fitted activations against the number of terms, as the degree grows."""

from pathlib import Path

import numpy as np

import hamcomp
from hamcomp.passes.evaluation.loss_table import tabulate_losses
from hamcomp.reporting.plots.figures import GREY, create_figure, render_figure

DEGREES = range(1, 8)
INPUTS = 16


def run_experiment(output_directory: Path) -> str:
    random = np.random.default_rng(0)
    data = {"X": random.uniform(-0.3, 0.3, (20, INPUTS)).round(2), "y": random.integers(0, 2, 20)}

    def load_problem(activation, degree=None):
        layer = {"units": 1, "weights": "spin", "activation": activation, "degree": degree}
        return hamcomp.load({"data": data, "layers": [layer], "loss": "mse"})

    def draw():
        figure, axes = create_figure(3, width=3.4, height=3.0)
        for panel, activation in zip(axes, ("tanh", "sigmoid", "relu"), strict=True):
            exact = load_problem(activation)
            exact_losses = tabulate_losses(exact.network)
            fitted = [load_problem(activation, degree) for degree in DEGREES]
            terms = [hamcomp.expand(each).z_terms for each in fitted]
            errors = [np.abs(tabulate_losses(each.compiled_network) - exact_losses).max() for each in fitted]
            panel.loglog(terms, [each.fitted.loss_error for each in fitted], "s--", markersize=4, label="stated bound")
            panel.loglog(terms, errors, "o-", markersize=4, label="largest error")
            # An even degree adds nothing to an odd function, so only the first of equal fits is named.
            for point, degree in dict(
                reversed(list(zip(zip(terms, errors, strict=True), DEGREES, strict=True)))
            ).items():
                panel.annotate(
                    f"d={degree}", point, (-5, -3), textcoords="offset points", fontsize=7, ha="right", va="top"
                )
            panel.axvline(hamcomp.expand(exact).z_terms, color=GREY, linewidth=1, label="terms with no fit")
            panel.margins(y=0.15)
            panel.set(title=activation, xlabel="Z terms", xlim=(20, 1e5))
        axes[0].set_ylabel("error in the loss")
        axes[0].legend(fontsize=8, loc="lower left")
        return figure

    render_figure(draw, output_directory / "fits.png")
    return "The fits' figure is fits.png."
