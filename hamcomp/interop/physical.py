"""Physical qubits and run time under error correction, from the resource estimator in Microsoft's `qdk`."""

import io
import os
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from typing import Any

from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.passes.ir.t_counts import TCounts
from hamcomp.runtime.display import Displayable

MAX_LOGICAL_QUBITS = 300_000  # The estimator's time grows with the qubits.

_PHYSICAL_ERROR_RATE = 1e-3
_GATE_NANOSECONDS = 100
_MEASUREMENT_NANOSECONDS = 500
_CODE_DISTANCES = range(3, 52, 2)
_T_PER_ROTATION = range(8, 37, 2)


@dataclass(frozen=True, repr=False)
class PhysicalEstimate(Displayable):
    """One shot of a circuit, on the machine with the least product of qubits and time that meets the error budget."""

    logical_qubits: int
    physical_qubits: int
    factory_qubits: int  # among `physical_qubits`
    seconds: float
    code_distance: int
    failure_probability: float
    assumptions: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"assumptions": list(self.assumptions)}

    def __str__(self) -> str:
        summary = (
            f"Physical estimate for one shot: {self.physical_qubits:,} qubits "
            f"({self.factory_qubits:,} in T factories), {self.seconds:.3g} s, "
            f"code distance {self.code_distance}. It assumes:"
        )
        return "\n".join([summary, *(f"  {assumption}" for assumption in self.assumptions)])


@dataclass(frozen=True, repr=False)
class PhysicalReport(Displayable):
    """`report`, followed by `estimate`."""

    report: Any
    estimate: PhysicalEstimate

    def to_json(self) -> dict[str, Any]:
        return self.report.to_json() | {"physical": self.estimate.to_json()}

    def __str__(self) -> str:
        return f"{self.report}\n\n{self.estimate}"


def _import_estimator() -> Any:
    """Return the module `qdk.qre`, or raise CompileError if the extra is not installed."""
    os.environ.setdefault("QDK_PYTHON_TELEMETRY", "none")  # By default qdk sends usage data to its publisher.
    try:
        import qdk.qre.application
        import qdk.qre.models
    except ModuleNotFoundError:
        fix = 'install the extra: pip install ".[physical]" in hamcomp\'s directory'
        raise CompileError("a physical estimate needs qdk, which is not installed", fix) from None
    return qdk.qre


def estimate_physical(counts: TCounts, logical_qubits: int, error_budget: float) -> PhysicalEstimate:
    """Estimate a circuit of `counts` on `logical_qubits`, which may fail with the probability `error_budget`."""
    if logical_qubits > MAX_LOGICAL_QUBITS:
        message = (
            f"the circuit has {logical_qubits:,} logical qubits; the limit for an estimate is {MAX_LOGICAL_QUBITS:,}"
        )
        raise TooLarge(message, "cap the ancillas with --ancillas, or use a smaller network")
    qre = _import_estimator()
    from importlib.metadata import version

    from qdk.estimator import LogicalCounts

    logical_counts = {
        "numQubits": max(1, logical_qubits),
        "tCount": counts.t,
        "ccixCount": counts.toffoli,
        "rotationCount": counts.arbitrary_rotations,
        "rotationDepth": counts.arbitrary_rotations,
        "measurementCount": counts.ccx - counts.toffoli + logical_qubits,
    }
    with redirect_stdout(io.StringIO()):  # It prints a diagnosis where it finds no machine.
        machines = qre.estimate(
            qre.application.QSharpApplication(LogicalCounts(logical_counts)),
            qre.models.GateBased(
                error_rate=_PHYSICAL_ERROR_RATE, gate_time=_GATE_NANOSECONDS, measurement_time=_MEASUREMENT_NANOSECONDS
            ),
            qre.models.SurfaceCode.q(distance=list(_CODE_DISTANCES)) * qre.models.Litinski19Factory.q(),
            qre.PSSPC.q(num_ts_per_rotation=list(_T_PER_ROTATION)) * qre.LatticeSurgery.q(),
            max_error=error_budget,
        )
    if not len(machines):
        raise TooLarge(f"qdk finds no machine for an error budget of {error_budget:g}", "raise --error-budget")
    machine, keys = min(machines, key=lambda entry: entry.qubits * entry.runtime), qre.property_keys
    assumptions = (
        f"the estimator of qdk {version('qdk')}, with a surface code, lattice surgery and Litinski's T factories",
        f"a physical error rate of {_PHYSICAL_ERROR_RATE:g}, gates of {_GATE_NANOSECONDS} ns "
        f"and measurements of {_MEASUREMENT_NANOSECONDS} ns",
        f"a failure probability of at most {error_budget:g}, for the code, the factories and the rotations together",
        f"{counts.toffoli:,} Toffoli gates, {counts.t:,} T gates and {counts.arbitrary_rotations:,} rotations, "
        f"one at a time, on {logical_qubits:,} logical qubits",
        f"{machine.properties[keys.NUM_TS_PER_ROTATION]} T gates for a rotation, by qdk's own model of synthesis, "
        "and ANDs uncomputed by measurement",
    )
    return PhysicalEstimate(
        logical_qubits=logical_qubits,
        physical_qubits=machine.qubits,
        factory_qubits=machine.properties.get(keys.PHYSICAL_FACTORY_QUBITS, 0),
        seconds=machine.runtime / 1e9,
        code_distance=machine.source[qre.instruction_ids.LATTICE_SURGERY].instruction[keys.DISTANCE],
        failure_probability=machine.error,
        assumptions=assumptions,
    )
