"""The cost layer on its own, for any diagonal Hamiltonian."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hamcomp.interop.qiskit import to_quantum_circuit
from hamcomp.passes.analysis.metrics import get_metric
from hamcomp.passes.expansion.truncate import truncate
from hamcomp.passes.ir.circuit import Gates, Resources
from hamcomp.passes.ir.layout import Layout
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.synthesis import parity as synthesis
from hamcomp.program.hamiltonian import Hamiltonian, expand
from hamcomp.runtime.display import Displayable
from hamcomp.spec.coupling import Coupling, check_effort, read_coupling_map

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False, repr=False)
class CostLayer(Displayable):
    """exp(−iγH) up to a global phase. `error_bound` limits how far a tolerance moved any value of H."""

    gates: Gates
    error_bound: float = 0.0
    layout: Layout | None = None  # on a coupling map, where one layer takes each qubit from and to

    @property
    def resources(self) -> Resources:
        return self.gates.resources

    def to_qiskit(self, gamma: Any = None) -> QuantumCircuit:
        """Return the layer at `gamma`, a number or a Qiskit parameter; by default a new parameter named γ."""
        from qiskit.circuit import Parameter

        return to_quantum_circuit([(self.gates, Parameter("γ") if gamma is None else gamma)], {"q": self.gates.wires})

    def __str__(self) -> str:
        return f"cost layer: {self.gates}"


def synthesize(
    source: Any, *, optimize: str = "cx", tolerance: float = 0.0, coupling: Coupling | None = None, effort: int = 1
) -> CostLayer:
    """Return the cost layer, with no ancillas, of `source`: a diagonal SparsePauliOp, a Hamiltonian or a problem.

    The other parameters are as in `compile`.
    """
    objective = get_metric(optimize).parity_objective
    check_effort(effort, has_map=coupling is not None)
    if not isinstance(source, Hamiltonian):
        source = expand(source)
    terms, bound = truncate(source.z, tolerance)
    if coupling is not None:
        from hamcomp.passes.synthesis.routing.strategy import create_router  # deferred: loads numba

        options = CompileOptions(metric=get_metric(optimize), coupling=read_coupling_map(coupling), effort=effort)
        routed = create_router(options, len(terms), terms.qubits).route_terms(terms)
        return CostLayer(routed.gates, bound, routed.layout)
    return CostLayer(synthesis.synthesize(terms, optimize=objective), bound)
