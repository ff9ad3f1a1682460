"""The three types of problem: a network to train, a function to minimise, and a particle in a potential."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hamcomp.passes.errors import CompileError
from hamcomp.passes.frontend.encode import Classes, Layer
from hamcomp.passes.frontend.fit import FittedNetwork
from hamcomp.passes.ir.network import Network
from hamcomp.passes.pipeline import LossPipeline
from hamcomp.passes.trotter.kinetic import Particle
from hamcomp.passes.trotter.schedule import Anneal
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.files import PathLike
from hamcomp.runtime.text import format_count
from hamcomp.spec.data import Dataset
from hamcomp.spec.document import Entry


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Displayable):
    """A spec, read and encoded."""

    spec: Entry
    path: Path | None
    pipeline: LossPipeline
    anneal: Anneal
    data: Dataset | None = None
    layers: tuple[Layer, ...] = ()
    loss: str = ""
    classes: tuple[Classes | None, ...] = ()

    @property
    def network(self) -> Network:
        return self.pipeline.network

    @property
    def qubits(self) -> int:
        return self.network.qubits

    @property
    def fitted(self) -> FittedNetwork | None:
        with self.spec.attach_source_location():
            return self.pipeline.fitted

    @property
    def compiled_network(self) -> Network:
        with self.spec.attach_source_location():
            return self.pipeline.compiled_network

    @property
    def name(self) -> str:
        return self.path.stem if self.path else "spec"

    @property
    def files(self) -> tuple[Path, ...]:
        """The input files, which no output may overwrite."""
        return (*([self.path] if self.path else []), *(self.data.files if self.data else ()))

    def require_diagonal(self, operation: str) -> None:
        """Refuse `operation` unless the problem is a diagonal Hamiltonian under the X mixer."""


@dataclass(frozen=True, eq=False, repr=False)
class NetworkProblem(Problem):
    data: Dataset = field()

    def __str__(self) -> str:
        return f"{self.name}: {self.network}, {len(self.data.train):,} samples, loss {self.loss}"


@dataclass(frozen=True, eq=False, repr=False)
class FunctionProblem(Problem):
    def __str__(self) -> str:
        variables = format_count(len(self.network.parameters), "variable")
        return f"{self.name}: a function of {variables} on {self.qubits:,} qubits"


@dataclass(frozen=True, eq=False, repr=False)
class ParticleProblem(Problem):
    """The matrix method. `network` is the potential."""

    particle: Particle = field(kw_only=True)

    def require_diagonal(self, operation: str) -> None:
        with self.spec.attach_source_location():
            message = f"{operation} does not apply to the matrix method"
            raise CompileError(message, "remove 'method' and 'mass'", ("method",))

    def __str__(self) -> str:
        mass = self.particle.mass
        return f"{self.name}: a particle of mass {mass:g} in a potential of 1 variable on {self.qubits:,} qubits"


type Source = Problem | PathLike | Mapping[str, Any]
