"""The non-Clifford gates of a circuit, which set its cost under error correction."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field, replace
from math import ceil, log2
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..errors import CompileError

DEFAULT_ERROR_BUDGET = 1e-3
T_PER_TOFFOLI = 4  # for an AND onto an ancilla in 0

_ANGLE_TOLERANCE = 1e-9  # in multiples of π/4
_CHUNK_ANGLES = 2**20


@dataclass(frozen=True, kw_only=True)
class TCounts:
    """`t_total` is t + 4·toffoli + R·⌈3·log₂(R/ε)⌉, for R arbitrary rotations and ε = `error_budget`."""

    toffoli: int = 0  # without the ccx that uncompute an AND, which a measurement does with no T gate
    ccx: int = 0  # all of them
    t: int = 0  # t, tdg, and rotations by odd multiples of π/4
    arbitrary_rotations: int = 0  # those by no multiple of π/4
    error_budget: InitVar[float] = DEFAULT_ERROR_BUDGET
    t_total: int = field(init=False)

    def __post_init__(self, error_budget: float) -> None:
        rotations = self.arbitrary_rotations
        t_per_rotation = ceil(3 * (log2(rotations) - log2(error_budget))) if rotations else 0
        object.__setattr__(self, "t_total", self.t + T_PER_TOFFOLI * self.toffoli + rotations * t_per_rotation)

    def with_error_budget(self, error_budget: float) -> Self:
        """Return the same counts, with `t_total` at `error_budget`."""
        return replace(self, error_budget=error_budget)

    def __add__(self, other: TCounts) -> TCounts:
        return TCounts(**{name: count + getattr(other, name) for name, count in self.get_counts().items()})

    def __mul__(self, factor: float) -> TCounts:
        return TCounts(**{name: round(count * factor) for name, count in self.get_counts().items()})

    def get_counts(self) -> dict[str, int]:
        """Return the fields that do not depend on the error budget."""
        return {name: getattr(self, name) for name in ("toffoli", "ccx", "t", "arbitrary_rotations")}


def check_error_budget(error_budget: float) -> None:
    """Raise CompileError unless 0 < `error_budget` < 1."""
    if not 0 < error_budget < 1:
        raise CompileError(f"the error budget is {error_budget!r}", "give a number between 0 and 1, such as 0.001")


def count_rotations(angles: NDArray[np.float64], parameters: Sequence[float] = (1.0,)) -> TCounts:
    """Count the T gates and arbitrary rotations among `angles`, multiplied by each of `parameters` in turn."""
    octants, repeats = np.unique(angles / (np.pi / 4), return_counts=True)
    t = arbitrary = 0
    step = max(1, _CHUNK_ANGLES // max(1, len(octants)))
    for start in range(0, len(parameters), step):
        bound = np.outer(parameters[start : start + step], octants)
        nearest = np.rint(bound)
        is_multiple = np.abs(bound - nearest) <= _ANGLE_TOLERANCE
        t += int((is_multiple & (nearest % 2 == 1)).sum(axis=0) @ repeats)
        arbitrary += int((~is_multiple).sum(axis=0) @ repeats)
    return TCounts(t=t, arbitrary_rotations=arbitrary)
