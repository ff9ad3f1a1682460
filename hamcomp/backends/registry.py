"""The back ends by name, and the selection among them."""

from collections.abc import Mapping
from typing import Any

from hamcomp.backends import aer, exact, fast, sampler
from hamcomp.backends.gpu import backend as gpu
from hamcomp.backends.protocol import Backend, RunOptions, SimulatorBackend
from hamcomp.backends.statevector.simulator import Simulator
from hamcomp.passes.errors import CompileError, suggest_name
from hamcomp.program.program import Program

BACKENDS: dict[str, Backend] = {
    "fast": fast,
    "aer": aer,
    "exact": exact,
    "gpu": gpu,
    "sampler": sampler,
}


def select_backend(name: str, program: Program, options: RunOptions) -> Backend:
    """Return the back end `name`, or for "auto" the cheapest one that supports `program` and `options`."""
    return _select(name, program, options, BACKENDS)


def create_simulator(program: Program, backend: str = "auto", *, gradient: bool = False) -> Simulator[Any]:
    """Return the state vector simulator of `backend` for `program`; `gradient` reserves memory for gradients."""
    simulators = {name: entry for name, entry in BACKENDS.items() if isinstance(entry, SimulatorBackend)}
    return _select(backend, program, RunOptions(), simulators).create_simulator(program, gradient)


def _select[Entry: Backend](name: str, program: Program, options: RunOptions, backends: Mapping[str, Entry]) -> Entry:
    if name != "auto" and name not in backends:
        raise CompileError(
            f"there is no back end '{name}' for this command", suggest_name(str(name), ["auto", *backends])
        )
    supported = {key: backend for key, backend in backends.items() if backend.supports(program, options)}
    if name in supported:
        return supported[name]
    if name == "auto":
        estimates = {key: backend.estimate_cost(program, options) for key, backend in supported.items()}
        if costs := {key: cost for key, cost in estimates.items() if cost is not None}:
            return supported[min(costs, key=costs.__getitem__)]
    unsupported = " with ".join(sorted(options.features)) or "this kind of problem"
    fix = f"use --backend {' or '.join(supported)}" if supported else "omit one of these options"
    raise CompileError(f"the back end '{name}' does not support {unsupported}", fix)
