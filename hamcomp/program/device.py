"""A program compiled for a coupling map or a Qiskit target."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hamcomp.interop.target import estimate_success, get_target, read_target_coupling, translate_circuit
from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.coupling import CouplingSpec
from hamcomp.passes.synthesis.routing.layer import RoutedCandidate
from hamcomp.program.cost_layer import CostLayer
from hamcomp.program.program import Program
from hamcomp.spec.coupling import Coupling, check_effort, read_coupling_map

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False, repr=False)
class DeviceProgram(Program):
    """Its OpenQASM is in CX on physical qubits. With a `target`, `to_qiskit` gives the target's native gates."""

    target: Any = None

    def __post_init__(self) -> None:
        device = self.options.coupling and self.options.coupling.fixed_map
        if device and (size := len(device.neighbors)) < self.problem.qubits:
            message = f"the problem needs {self.problem.qubits:,} qubits, and the map connects {size:,}"
            raise TooLarge(message, "use a larger coupling map, or fewer weights or bits")

    @cached_property
    def estimated_success(self) -> float | None:
        """The probability that no gate or measurement fails, from the target's error rates; None without a target."""
        return None if self.target is None else estimate_success(self.to_qiskit(), self.target)

    @property
    def cost_layer(self) -> CostLayer:
        layer, chosen = super().cost_layer, self.selection.chosen
        return replace(layer, layout=chosen.routed_layer.layout) if isinstance(chosen, RoutedCandidate) else layer

    def to_qiskit(self, *, parameterized: bool = False) -> QuantumCircuit:
        circuit = super().to_qiskit(parameterized=parameterized)
        return circuit if self.target is None else translate_circuit(circuit, self.target)

    def to_json(self) -> dict[str, Any]:
        coupling = self.options.coupling
        return super().to_json() | {
            "coupling": coupling and coupling.name,
            "layout": self.layout and self.layout.to_json(),
            "estimated_success": self.estimated_success,
        }

    def _iter_device_lines(self) -> Iterator[str]:
        if self.layout and self.options.coupling:
            yield f"coupling: {self.options.coupling.name}, {self.layout.size:,} qubits"
            yield f"initial layout: {list(self.layout.initial)}"
            yield f"final layout: {list(self.layout.final)}"

    def __str__(self) -> str:
        summary, separator, tables = super().__str__().partition("\n\n")
        lines = [summary, *self._iter_device_lines()]
        if self.estimated_success is not None:
            lines.append(f"estimated success: {self.estimated_success:.3g}, the probability of a shot with no error")
        return "\n".join(lines) + separator + tables


def read_device(coupling: Coupling | None, target: Any, effort: int) -> CouplingSpec | None:
    """Validate the options of `compile` that describe a device, and return its coupling map if it has one."""
    check_effort(effort, has_map=coupling is not None or target is not None)
    if coupling is not None and target is not None:
        raise CompileError("both coupling and target are given", "omit coupling; the target has its own map")
    if target is not None:
        return read_target_coupling(get_target(target))
    return None if coupling is None else read_coupling_map(coupling)
