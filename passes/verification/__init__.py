"""Verification: check a file's gates against the network's forward pass, at any width and with no state vector.

`steps` splits the gates into Trotter steps, after `ordering` if a tool has interleaved them. `proof` then checks
each cost layer: by `parities` against the Z terms, and by `simulation` of `assignments` against the forward pass.
`comparison` compares the gates with those that the compiler builds.
"""

from .phases import simulate

__all__ = ["simulate"]
