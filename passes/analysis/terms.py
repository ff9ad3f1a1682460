"""Count: the terms of a polynomial by degree, and the qubits that they couple."""

from collections.abc import Iterator

import numpy as np

from ..algebra import masks
from ..errors import TooLarge
from ..evaluation.blocks import DependencyCone
from ..ir.network import Network, Parameter
from ..ir.polynomial import Polynomial

MAX_GRAPH_QUBITS = 4096
_CHUNK_BITS = 2**22


def count_terms_by_degree(polynomial: Polynomial) -> dict[int, int]:
    return {degree: count for degree, count in enumerate(np.bincount(polynomial.degrees).tolist()) if count}


def compute_cx_lower_bound(terms: Polynomial) -> int:
    """Count the `terms` on two or more qubits. Without ancillas, each needs at least one CX."""
    return int(np.count_nonzero(terms.degrees > 1))


def count_shared_terms(polynomial: Polynomial) -> Iterator[tuple[int, int, int]]:
    """Yield (qubit, qubit, term count) for each pair that shares a term of `polynomial`."""
    if polynomial.qubits > MAX_GRAPH_QUBITS:
        raise TooLarge(f"the interaction graph is limited to {MAX_GRAPH_QUBITS:,} qubits", "use a smaller network")
    from scipy.sparse import csr_array

    pair_counts = np.zeros((polynomial.qubits, polynomial.qubits), np.int64)
    height = _CHUNK_BITS // polynomial.qubits
    for start in range(0, len(polynomial), height):
        bits = masks.unpack(polynomial.masks[start : start + height], polynomial.qubits)
        if polynomial.qubits <= 256:
            pair_counts += (bits.T.astype(np.float32) @ bits.astype(np.float32)).astype(np.int64)
        else:
            sparse = csr_array(bits, dtype=np.int64)
            pairs = (sparse.T @ sparse).tocoo()
            pair_counts[pairs.row, pairs.col] += pairs.data
    first, second = np.nonzero(np.triu(pair_counts, 1))
    return zip(first.tolist(), second.tolist(), pair_counts[first, second].tolist(), strict=True)


def find_idle_parameters(network: Network, polynomial: Polynomial | None) -> list[Parameter]:
    """Return the parameters absent from `polynomial`; without one, those that reach no output of `network`."""
    if polynomial is not None:
        used = set(polynomial.support)
    elif network.penalty is not None:
        return []
    else:
        outputs = [index for term in network.terms for _, index in term.outputs]
        live = (network.distinct_samples.inputs.counts != 0).any(axis=0)
        used = set(DependencyCone(network, len(network.layers) - 1, outputs).qubits(live))
    return [parameter for parameter in network.parameters if used.isdisjoint(parameter.qubits)]
