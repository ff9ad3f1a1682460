"""Stabilised formulas against the same text in 400-digit arithmetic."""

import mpmath
import numpy as np
import pytest

from hamcomp.passes.algebra.expression import parse
from hamcomp.passes.algebra.numeric import compute
from hamcomp.passes.algebra.stability import stabilize

SIGMOIDS = ["sigmoid(z)", "1/(1 + exp(-z))", "exp(z)/(1 + exp(z))", "1/(1 + 2**-z)", "(1 + tanh(z/2))/2"]
LOSSES = [
    "-y*log(Y) - (1 - y)*log(1 - Y)",
    "-log(y*Y + (1 - y)*(1 - Y))",
    "-log2(1 - Y + 1e-30)",
    "-log(Y*(1 - Y))",
    "y/(1 - Y) + sqrt(1 - Y)",
]


def evaluate_precisely(text, **values):
    with mpmath.workdps(400):
        names = vars(mpmath) | {"sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)), "log2": lambda x: mpmath.log(x, 2)}
        return float(eval(text, names | {name: mpmath.mpf(value) for name, value in values.items()}))


@pytest.mark.parametrize("activation", SIGMOIDS)
@pytest.mark.parametrize("loss", LOSSES)
def test_saturated_sigmoids_keep_their_precision(loss, activation):
    text = loss.replace("Y", f"({activation})")
    z, y = np.meshgrid([-120.0, -40, -36, -1, 0, 2.5, 36, 40, 120], [0.0, 1.0])
    expected = [evaluate_precisely(text, z=a, y=b) for a, b in zip(z.flat, y.flat, strict=True)]
    assert compute(stabilize(parse(text, ["z", "y"])), z=z, y=y).ravel() == pytest.approx(
        expected, rel=1e-12, abs=1e-14
    )


@pytest.mark.parametrize(
    "text", ["log(1 + exp(z))", "-log(1 - sigmoid(z))", "-log(sigmoid(-z))", "(z + log(2*cosh(z)))/2"]
)
def test_softplus_does_not_overflow(text):
    assert compute(stabilize(parse(text, ["z"])), z=np.array([-5000.0, 5000.0])) == pytest.approx([0, 5000], abs=1e-9)


@pytest.mark.parametrize("text", ["(sigmoid(z) - y)**2", "tanh(z)", "log(2 + z)", "sqrt(abs(z))"])
def test_other_formulas_are_unchanged(text):
    assert stabilize(parse(text, ["z", "y"])) == parse(text, ["z", "y"])
