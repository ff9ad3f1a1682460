"""A problem compiled to a circuit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hamcomp.interop.physical import PhysicalEstimate, estimate_physical
from hamcomp.interop.qiskit import to_quantum_circuit
from hamcomp.passes.analysis.candidate import CostEstimate
from hamcomp.passes.analysis.count import ESTIMATE, Count
from hamcomp.passes.analysis.metrics import SimulationCost
from hamcomp.passes.codegen.qasm import emit_qasm, select_syntax
from hamcomp.passes.errors import CompileError
from hamcomp.passes.ir.circuit import Circuit, Resources
from hamcomp.passes.ir.layout import Layout
from hamcomp.passes.options import CompileOptions
from hamcomp.passes.pipeline import CircuitPipeline
from hamcomp.passes.synthesis.strategy import Selection
from hamcomp.passes.trotter.schedule import Schedule
from hamcomp.program.cost_layer import CostLayer
from hamcomp.program.notes import collect_problem_notes, summarize_fit
from hamcomp.program.t_report import TRow, format_t_table
from hamcomp.program.variational import list_parameter_values, parameterize_blocks
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike, write_text
from hamcomp.runtime.text import format_count, sanitize_text
from hamcomp.spec.problem import Problem

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_MAX_COUNTED_CX = 2000  # per layer. A larger layer is not synthesised just for a report.


@dataclass(frozen=True)
class ProgramResources:
    qubits: int
    ancillas: int
    cost_layer: Resources
    circuit: Resources

    @property
    def logical_qubits(self) -> int:
        return self.qubits + self.ancillas


@dataclass(frozen=True, eq=False, repr=False)
class Program(Displayable):
    """The compiled circuit of `problem`. Stages are lazy, so a simulator that needs no gates builds none."""

    problem: Problem
    options: CompileOptions

    @cached_property
    def pipeline(self) -> CircuitPipeline:
        return CircuitPipeline(self.problem.pipeline, self.problem.anneal, self.options)

    @property
    def schedule(self) -> Schedule:
        with self.problem.spec.attach_source_location():
            return self.pipeline.schedule

    @property
    def selection(self) -> Selection:
        with self.problem.spec.attach_source_location():
            return self.pipeline.selection

    @property
    def cost_layer(self) -> CostLayer:
        with self.problem.spec.attach_source_location():
            return CostLayer(self.selection.layer, self.pipeline.error_bound)

    @property
    def circuit(self) -> Circuit:
        with self.problem.spec.attach_source_location():
            return self.pipeline.circuit

    def with_simulation_cost(self) -> Self:
        """Return this program with the strategy that is cheapest to simulate gate by gate."""
        return replace(self, options=replace(self.options, metric=SimulationCost(self.options.metric)))

    def estimate_cx(self) -> Count | None:
        """Return the circuit's CX count: exact if that is cheap, else marked; None if there is no circuit."""
        with suppress(CompileError):
            if "selection" not in vars(self.pipeline) and not self.options.coupling:
                best = min((c.estimate for c in self.pipeline.candidates if c.error is None), key=_get_cx, default=None)
                if best is not None and _get_cx(best) > _MAX_COUNTED_CX:
                    return Count(_get_cx(best) * len(self.schedule), best.kind or ESTIMATE)
            return Count(sum(gates.cx for gates, _ in self.circuit.blocks))
        return None

    @property
    def resources(self) -> ProgramResources:
        parts = self._apply_error_budget()
        return ProgramResources(self.circuit.qubits, self.circuit.ancillas, parts["cost_layer"], parts["circuit"])

    def estimate_physical(self) -> PhysicalEstimate:
        """Return the physical qubits and run time of one shot under error correction. Needs the extra `physical`."""
        resources = self.resources
        return estimate_physical(resources.circuit, resources.logical_qubits, self.options.metric.error_budget)

    def _apply_error_budget(self) -> dict[str, Resources]:
        return {name: part.with_error_budget(self.options.metric.error_budget) for name, part in self.parts.items()}

    @property
    def parts(self) -> dict[str, Resources]:
        """The resources to report, by JSON key."""
        return {"cost_layer": self.selection.layer.resources, "circuit": self.circuit.resources}

    @property
    def notes(self) -> list[str]:
        return collect_problem_notes(self.problem)

    def qasm(self, version: int | None = None, *, dialect: str = "standard", compact: bool = False) -> str:
        """Return the circuit as OpenQASM `version`: 2 by default, and 3 for the `dialect` "braket" or "pennylane".

        With `compact`, the cost layer is written once, as a gate definition.
        """
        return "".join(self.iter_qasm(version, dialect, compact))

    @property
    def files(self) -> tuple[Path, ...]:
        """The input files, which no output may replace."""
        return *self.problem.files, *(self.options.coupling.files if self.options.coupling else ())

    def write(
        self, path: PathLike, version: int | None = None, *, dialect: str = "standard", compact: bool = False
    ) -> None:
        """Save `qasm(version, dialect=dialect, compact=compact)` at `path`, in bounded memory."""
        write_text(path, self.iter_qasm(version, dialect, compact), self.files)

    def to_qiskit(self, *, parameterized: bool = False) -> QuantumCircuit:
        """Return the circuit in Qiskit, measurements included. With `parameterized`, γ and β are parameter vectors."""
        if parameterized:
            self.problem.require_diagonal("a parameterized circuit")
        circuit = self.circuit
        blocks = parameterize_blocks(circuit, self.schedule) if parameterized else circuit.blocks
        if circuit.layout:
            return to_quantum_circuit(blocks, {"q": circuit.layout.size}, circuit.layout.final)
        return to_quantum_circuit(blocks, {"w": circuit.qubits, "a": circuit.ancillas}, range(circuit.qubits))

    @property
    def parameter_values(self) -> list[float]:
        """The schedule's angles, in the order of `to_qiskit(parameterized=True).parameters`."""
        values = list_parameter_values(self.schedule)
        return values if self.selection.layer.scaled.any() else values[: -len(self.schedule)]  # no gate uses γ

    @property
    def layout(self) -> Layout | None:
        """The physical qubit of each weight bit at the start and at the end; None without a coupling map."""
        return self.circuit.layout

    def to_json(self) -> dict[str, Any]:
        return {
            "qubits": self.circuit.qubits,
            "ancillas": self.circuit.ancillas,
            "logical_qubits": self.resources.logical_qubits,
            **{name: asdict(part) for name, part in self._apply_error_budget().items()},
            "error_budget": self.options.metric.error_budget,
            **self.schedule.to_json(),
            "route": self.selection.name,
            "other_route": self.selection.runner_up.to_json(),
            "error_bound": self.cost_layer.error_bound,
            "fit": summarize_fit(self.problem),
            "notes": self.notes,
        }

    def iter_qasm(self, version: int | None = None, dialect: str = "standard", compact: bool = False) -> Iterator[str]:
        """`qasm()` as a stream."""
        syntax = select_syntax(version, dialect, compact)
        return emit_qasm(self.circuit, syntax, map(sanitize_text, self._iter_comments()), compact=compact)

    def _iter_device_lines(self) -> Iterator[str]:
        return iter(())

    def _iter_comments(self) -> Iterator[str]:
        steps = format_count(len(self.schedule), "step")
        register, preposition = ("c", "into") if self.layout else ("w", "on")
        yield f"hamcomp: {self.problem.name}, {steps}. Tk is the bit measured {preposition} {register}[k]."
        yield from self._iter_device_lines()
        if bound := self.cost_layer.error_bound:
            yield f"Compiled with tolerance {self.options.tolerance!r}: the loss is changed by at most {bound:.6g}."
        for parameter in self.problem.network.parameters:
            wires = ", ".join(f"{register}[{qubit}]" for qubit in parameter.qubits)
            yield f"{wires}: {str(parameter).replace('·', '*')}"

    def __str__(self) -> str:
        rows = [["", "CX", "rotations", "CX depth"]] + [
            [name.replace("_", " "), f"{part.cx:,}", f"{part.rotations:,}", f"{part.depth:,}"]
            for name, part in self.parts.items()
        ]
        lines = [str(self.problem), f"route: {self.selection}", f"schedule: {self.schedule}"]
        if self.circuit.ancillas:
            lines.insert(2, f"ancillas: {self.circuit.ancillas}")
        if self.options.tolerance:
            lines.append(f"tolerance: the loss is changed by at most {self.cost_layer.error_bound:.6g}")
        qubits, parts = self.resources.logical_qubits, self._apply_error_budget()
        t_rows = [TRow(name.replace("_", " "), qubits, part) for name, part in parts.items()]
        lines += ["", *format_table(rows), *format_t_table(t_rows, self.options.metric.error_budget)]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def _get_cx(estimate: CostEstimate) -> int:
    return estimate.cx or 0
