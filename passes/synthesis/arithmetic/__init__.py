"""Arithmetic synthesis: compute each unit on ancillas, apply the loss as a phase, and uncompute.

It needs no expansion, and its cost is polynomial in the number of weights. `counter` has the construction, and
`planning` selects among its variants.
"""

from .coverage import UnsupportedNetwork
from .planning import Plan, plan

__all__ = ["Plan", "UnsupportedNetwork", "plan"]
