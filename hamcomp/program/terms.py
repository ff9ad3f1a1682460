"""The term counts of a problem, and their bounds where it is too large to expand."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hamcomp.passes.analysis.bounds.structure import Bounds
from hamcomp.passes.analysis.count import EXACT, NUMERICAL, UPPER, Count
from hamcomp.passes.errors import TooLarge
from hamcomp.passes.synthesis.parity import count_ladder_cx
from hamcomp.program.hamiltonian import Hamiltonian
from hamcomp.spec.problem import Problem

if TYPE_CHECKING:
    from hamcomp.passes.analysis.bounds.closed_form import ClosedForm

TITLES = {"t_terms": "T terms", "z_terms": "Z terms", "degree": "degree"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Terms:
    """Counts that are out of reach are None. `numerical` marks counts taken above a rounding bound."""

    qubits: int
    numerical: bool
    bounds: Bounds
    formula: str | None = None  # of a bound on the Z terms, where they are out of reach
    t_terms: int | None = None
    z_terms: int | None = None
    degree: int | None = None
    constant: float | None = None
    ladder_cx: int | None = None
    rounding: float | None = None

    def count(self, name: str) -> Count:
        """The named count, or else its bound."""
        if (value := getattr(self, name)) is None:
            return Count(getattr(self.bounds, name), UPPER)
        return Count(value, NUMERICAL if self.numerical else EXACT)

    def to_json(self) -> dict[str, Any]:
        keys = ["qubits", "t_terms", "z_terms", "degree", "constant", "numerical", "rounding", "ladder_cx"]
        limits = {name: Count(getattr(self.bounds, name)).to_json() for name in (*TITLES, "ladder_cx")}
        return {key: getattr(self, key) for key in keys} | {"bounds": limits | {"formula": self.formula}}


def count_terms(problem: Problem, hamiltonian: Hamiltonian | None, limits: Bounds, *, in_t: bool = True) -> Terms:
    counts: dict[str, Any] = {}
    if hamiltonian is not None:
        counts = {key: getattr(hamiltonian, key) for key in ("z_terms", "degree", "constant")}
        counts |= {"ladder_cx": count_ladder_cx(hamiltonian.z), "rounding": hamiltonian.z.rounding}
        with suppress(TooLarge):
            counts["t_terms"] = hamiltonian.t_terms if in_t else None
    elif form := find_closed_form(problem):
        counts["formula"] = str(form.z_terms)
    return Terms(qubits=problem.qubits, numerical=problem.compiled_network.numerical, bounds=limits, **counts)


def find_closed_form(problem: Problem) -> ClosedForm | None:
    from hamcomp.passes.analysis.bounds.closed_form import derive_closed_form

    return derive_closed_form(problem.compiled_network)
