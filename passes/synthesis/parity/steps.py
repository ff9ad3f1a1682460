"""The form that every method returns: a parity network as rows of (control, target, term).

A row with a control is a CX. A row with a term is that term's rotation, on the target wire, which holds
the term's parity at that point. The unused entry is −1.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...ir.circuit import Gates, Kind

type Steps = NDArray[np.int32]


def stack_steps(controls: ArrayLike, targets: ArrayLike, terms: ArrayLike) -> Steps:
    return np.stack(np.broadcast_arrays(controls, targets, terms), axis=1, dtype=np.int32, casting="unsafe")


def list_steps(steps: Iterable[tuple[int, int, int]]) -> Steps:
    return np.array(steps, np.int32).reshape(-1, 3)


def relabel_steps(steps: Steps, wires: NDArray[np.integer], terms: NDArray[np.integer]) -> Steps:
    """Replace each wire index w in `steps` by `wires[w]`, and each term index t by `terms[t]`."""
    wire_indices, term_indices = np.append(wires, -1).astype(np.int32), np.append(terms, -1).astype(np.int32)
    return stack_steps(wire_indices[steps[:, 0]], wire_indices[steps[:, 1]], term_indices[steps[:, 2]])


def count_cx(steps: Steps) -> int:
    return int(np.count_nonzero(steps[:, 0] >= 0))


def compute_cx_depth(steps: Steps) -> int:
    return to_gates(steps, int(steps[:, :2].max()) + 1, np.zeros(len(steps))).resources.depth


def compute_depth_cost(steps: Steps) -> int:
    """Return a key that orders networks for the same terms by CX depth, then by length."""
    return compute_cx_depth(steps) << 32 | len(steps)


def to_gates(steps: Steps, qubits: int, angles: NDArray[np.float64]) -> Gates:
    """Convert `steps` to gates on `qubits` wires, where term t is a scaled RZ by `angles[t]`."""
    controls, targets, terms = steps.T
    is_rotation = terms >= 0
    return Gates.build(
        qubits,
        np.where(is_rotation, np.uint8(Kind.RZ), np.uint8(Kind.CX)),
        targets.copy(),
        controls=controls,
        angles=np.append(angles, 0.0)[terms],
        scaled=is_rotation,
    )
