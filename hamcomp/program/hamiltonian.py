"""The expanded loss, with its counts and its forms in other libraries."""

from typing import TYPE_CHECKING

from hamcomp.interop.loading import load
from hamcomp.interop.networkx import to_interaction_graph
from hamcomp.interop.qiskit import to_sparse_pauli_op
from hamcomp.interop.sympy import to_expression
from hamcomp.passes.algebra.exact import Exact
from hamcomp.passes.errors import CompileError
from hamcomp.passes.expansion.expanded_loss import ExpandedLoss
from hamcomp.passes.ir.polynomial import Polynomial
from hamcomp.runtime.display import Displayable
from hamcomp.spec.problem import Source

if TYPE_CHECKING:
    import networkx
    import sympy
    from qiskit.quantum_info import SparsePauliOp


class Hamiltonian(Displayable):
    """H equals the loss, constant included. `t` and `z` hold it as polynomials; counts exclude the constant."""

    def __init__(self, expansion: ExpandedLoss) -> None:
        self._expansion = expansion
        self.z = expansion.z

    @property
    def t(self) -> Polynomial:
        return self._expansion.t

    @property
    def qubits(self) -> int:
        return self.z.qubits

    @property
    def t_terms(self) -> int:
        return len(self.t)

    @property
    def z_terms(self) -> int:
        return len(self.z)

    @property
    def degree(self) -> int:
        return self._expansion.polynomial.degree

    @property
    def constant(self) -> float:
        """The constant of the Z form, which is the mean loss over all assignments."""
        return float(Exact.from_fractions([self.z.constant]).to_floats()[0])

    def to_qiskit(self) -> SparsePauliOp:
        return to_sparse_pauli_op(self.z)

    def to_sympy(self, basis: str = "Z") -> sympy.Expr:
        """Return H in the symbols Z0, Z1, …, or with `basis="T"` in T0, T1, …. Exact coefficients stay rational."""
        if basis.upper() not in ("T", "Z"):
            raise CompileError(f"unknown basis '{basis}'", "use 'Z' or 'T'")
        return to_expression(self.t if basis.upper() == "T" else self.z)

    def to_networkx(self) -> networkx.Graph:
        """Return the interaction graph: an edge joins two qubits that share a Z term, and `terms` counts those."""
        return to_interaction_graph(self.z)

    def __str__(self) -> str:
        return f"H = {self.z}\n{self.qubits:,} qubits, {self.z_terms:,} Z terms, degree {self.degree}"


def expand(problem: Source) -> Hamiltonian:
    """Return the loss of `problem` as a Hamiltonian. Raises TooLarge past the limits."""
    problem = load(problem)
    with problem.spec.attach_source_location():
        return Hamiltonian(problem.pipeline.expansion)
