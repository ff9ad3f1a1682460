"""The interface of a back end, and the options of a run."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

from hamcomp.backends.statevector.simulator import Simulator
from hamcomp.passes.errors import CompileError, suggest_name
from hamcomp.program.program import Program
from hamcomp.results.measurement import Measurement

MAX_SHOTS = 10**7
STEP_OFFSETS = {"middle": 0.5, "start": 0.0}


@dataclass(frozen=True)
class RunOptions:
    """`noise` is the depolarising probability of each CX; `s_at` is the point of each step at which s is evaluated."""

    shots: int = 1000
    seed: int = 0
    noise: float = 0.0
    s_at: str = "middle"
    sampler: Any = None  # a Qiskit SamplerV2

    def __post_init__(self) -> None:
        check_sampling(self.shots, self.seed)
        if not 0 <= self.noise <= 1:
            raise CompileError(f"the noise is {self.noise}", "give a probability from 0 to 1, such as 0.001")
        if self.s_at not in STEP_OFFSETS:
            raise CompileError(f"unknown s_at '{self.s_at}'", suggest_name(str(self.s_at), STEP_OFFSETS))

    @property
    def features(self) -> set[str]:
        """The options in use that only some back ends implement."""
        is_used = {"--noise": self.noise > 0, "--s-at": self.s_at != "middle", "sampler=": self.sampler is not None}
        return {option for option in is_used if is_used[option]}


class Backend(Protocol):
    """A module or an object with these three functions."""

    def supports(self, program: Program, options: RunOptions) -> bool:
        """Return whether the back end implements this kind of `program` and all `options.features`, at any size."""

    def estimate_cost(self, program: Program, options: RunOptions) -> float | None:
        """Return the run time in seconds, estimated from counts alone, or None to be excluded from `auto`."""

    def run(self, program: Program, options: RunOptions) -> Measurement:
        """Execute `program` and return `options.shots` measurements of its weight qubits."""


@runtime_checkable
class SimulatorBackend(Backend, Protocol):
    """A back end whose state vector the experiments can evolve under their own angles."""

    def create_simulator(self, program: Program, gradient: bool = False) -> Simulator[Any]:
        """Return a simulator of the loss of `program`, or raise TooLarge if it would not fit in memory."""


def check_sampling(shots: int, seed: int) -> None:
    """Raise CompileError unless `shots` and `seed` are integers in range."""
    if not isinstance(shots, Integral) or not 1 <= shots <= MAX_SHOTS:
        raise CompileError(f"shots is {shots}", f"give an integer from 1 to {MAX_SHOTS:,}")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise CompileError(f"the seed is {seed}", "give an integer from 0 to 2^63 − 1")
