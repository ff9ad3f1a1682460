"""Conversion to a networkx graph. networkx is imported on first use, as it loads slowly."""

from typing import TYPE_CHECKING

from hamcomp.passes.analysis.terms import count_shared_terms
from hamcomp.passes.ir.polynomial import Polynomial

if TYPE_CHECKING:
    import networkx


def to_interaction_graph(z_polynomial: Polynomial) -> networkx.Graph:
    """Return the graph with an edge between qubits that share a term of `z_polynomial`; `terms` counts them."""
    import networkx

    graph = networkx.Graph()
    graph.add_nodes_from(range(z_polynomial.qubits))
    graph.add_weighted_edges_from(count_shared_terms(z_polynomial), weight="terms")
    return graph
