"""Check that every multi-qubit gate is on an edge of a coupling map."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..ir.coupling import CouplingSpec
from .listing import MEASURE, Listing, Mismatch


def find_uncoupled_pairs(pairs: NDArray[np.integer], coupling: CouplingSpec, qubit_count: int) -> NDArray[np.bool_]:
    """Return a mask of the rows of `pairs` that are no edge of `coupling`, for a register of `qubit_count`."""
    edges = np.array((coupling.fixed_map or coupling.build_map(qubit_count)).edges, np.int64)
    return ~np.isin(np.sort(pairs, axis=1) @ [1 << 32, 1], edges @ [1 << 32, 1])


def check_connectivity(listing: Listing, coupling: CouplingSpec, qubit_names: Sequence[str]) -> None:
    """Raise Mismatch at the first gate of `listing` that `coupling` cannot apply."""
    gates = listing[(listing.controls >= 0) & (listing.kinds != MEASURE)]
    is_invalid = find_uncoupled_pairs(gates.operands[:, -2:], coupling, len(qubit_names)) | (gates.operands[:, 0] >= 0)
    for index in np.flatnonzero(is_invalid):
        message = f"{gates.format_gate(index, qubit_names)} is not on an edge of the coupling map {coupling.name}"
        raise Mismatch(message, gates.lines[index])
