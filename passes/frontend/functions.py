"""The one table of activations and losses. Every evaluator works from these formulas."""

from dataclasses import dataclass
from functools import lru_cache

from ..algebra.expression import parse
from ..algebra.formula import Formula, make_number


@dataclass(frozen=True)
class Loss:
    text: str  # in the output Y and the label y; `cut` and `positive` come from the label's classes
    averaged: bool = False  # over samples, and otherwise summed
    per_root_fan_in: bool = False
    targets: tuple[int, int] | None = None  # the values of y for two classes, if the formula prescribes them
    is_logit: bool = False  # whether Y is a log-odds, so that the classes meet at 0


# Each is a formula in the pre-activation z and the number of links n.
ACTIVATIONS = {
    "identity": "z",
    "square": "z**2",
    "step": "step(z)",
    "sign": "sign(z)",
    "majority": "z >= n/2",
    "all": "z >= n",
    "relu": "relu(z)",
    "tanh": "tanh(z)",
    "sigmoid": "sigmoid(z)",
}

LOSSES = {
    "mse": Loss("(Y - y)**2", averaged=True),
    "linear": Loss("(1 - 2*y)*Y", targets=(0, 1)),
    "errors": Loss("abs((Y >= cut) - (y >= positive))"),
    "perceptron": Loss("max(0, -y*Y)", per_root_fan_in=True, targets=(-1, 1)),
    "hinge": Loss("max(0, 1 - y*Y)", averaged=True, targets=(-1, 1)),
    "cross_entropy": Loss("max(Y, 0) - y*Y + log(1 + exp(-abs(Y)))", averaged=True, targets=(0, 1), is_logit=True),
}


def get_loss(name: str) -> Loss:
    """Return the loss called `name`; any other `name` is the user's expression."""
    return LOSSES.get(name, Loss(name, averaged=True))


@lru_cache(maxsize=1024)
def parse_activation(name: str, links: int) -> Formula:
    """Return the activation called `name`, or the expression `name`, for a unit with this many `links`."""
    return parse(ACTIVATIONS.get(name, name), ["z"], {"n": make_number(links)})
