"""Run the circuit on a Qiskit SamplerV2, such as that of a real device."""

from dataclasses import replace

from hamcomp.backends.protocol import RunOptions
from hamcomp.interop.target import read_target_coupling
from hamcomp.passes.errors import CompileError
from hamcomp.program.device import DeviceProgram
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement
from hamcomp.results.samples import parse_samples
from hamcomp.spec.problem import ParticleProblem


def supports(program: Program, options: RunOptions) -> bool:
    return options.features == {"sampler="}


def estimate_cost(program: Program, options: RunOptions) -> float:
    return 0.0


def run(program: Program, options: RunOptions) -> Measurement:
    """Submit `program.to_qiskit()` to `options.sampler`, and wait for `options.shots` samples."""
    result = options.sampler.run([program.to_qiskit()], shots=options.shots).result()
    if (measured := parse_samples(result, program.problem.qubits)) is None:
        raise CompileError(f"the sampler returned a {type(result).__name__}", "pass a Qiskit SamplerV2")
    return replace(measured, backend="sampler")


def prepare_for_sampler(program: Program, sampler: object) -> Program:
    """Return `program` compiled for the backend of `sampler`, unless it has a target or the sampler has no backend."""
    from qiskit.primitives import BaseSamplerV1
    from qiskit.providers import BackendV2

    if isinstance(sampler, type | BaseSamplerV1 | BackendV2) or not hasattr(sampler, "run"):
        message = f"sampler must be an instance of a Qiskit SamplerV2, but its type is {type(sampler).__name__}"
        raise CompileError(message, "pass one such as StatevectorSampler(), or BackendSamplerV2(backend=backend)")
    # It is a method in IBM's runtime, and a property in Qiskit.
    backend = getattr(sampler, "backend", None)
    backend = backend() if callable(backend) else backend
    if not isinstance(backend, BackendV2) or (isinstance(program, DeviceProgram) and program.target is not None):
        return program
    has_map = backend.target.build_coupling_map() is not None
    if not has_map and (program.options.metric.allows_toffoli or isinstance(program.problem, ParticleProblem)):
        return program
    program.problem.require_diagonal("compiling for a device")
    if program.options.metric.allows_toffoli:
        raise CompileError(
            "cannot optimize for 't' on the coupling map of the sampler's backend", "use 'cx' or 'depth'"
        )
    coupling = read_target_coupling(backend.target)
    options = replace(program.options, coupling=coupling if has_map else program.options.coupling or coupling)
    return DeviceProgram(program.problem, options, backend.target)
