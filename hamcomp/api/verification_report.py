"""The report of `verify`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hamcomp.passes.verification.listing import Mismatch
from hamcomp.passes.verification.precision import Precision
from hamcomp.passes.verification.proof import Evidence
from hamcomp.runtime.display import Displayable
from hamcomp.runtime.text import format_count, sanitize_text
from hamcomp.spec.problem import Problem

_EXIT_CODES = {"match": 0, "mismatch": 1, "undecided": 3}


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Displayable):
    """True if the circuit was proved correct, or has the compiler's own gates."""

    problem: Problem
    file: str
    steps: int
    evidence: Evidence | None = None
    mismatch: Mismatch | None = None
    undecided: str | None = None  # the reason, if the circuit was neither proved nor refuted
    state_distance: float | None = None  # from the spec's final state or distribution, if that was simulated
    precision: Precision | None = None  # of the file's angles

    @property
    def verdict(self) -> str:
        return "mismatch" if self.mismatch else "undecided" if self.undecided else "match"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]

    @property
    def ok(self) -> bool:
        return self.verdict == "match"

    @property
    def sampled(self) -> bool | None:
        """Whether the phases were checked on only a sample of the assignments."""
        return self.evidence.sampled if self.evidence else None

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        mismatch, evidence = self.mismatch, self.evidence
        cost_layer = evidence and {
            "terms": evidence.terms,
            "dropped_terms": evidence.dropped_terms,
            "error_bound": evidence.error_bound,
            "settings": evidence.assignment_count,
            "all_settings": evidence.is_exhaustive,
            "as_built": evidence.as_built,
        }
        return {
            "ok": self.ok,
            "verdict": self.verdict,
            "sampled": self.sampled,
            "steps": self.steps,
            "cost_layer": cost_layer,
            "state_distance": self.state_distance,
            "mismatch": mismatch and {"message": mismatch.message, "step": mismatch.step, "line": mismatch.line},
            "undecided": self.undecided,
        }

    def __str__(self) -> str:
        file = sanitize_text(self.file)
        if mismatch := self.mismatch:
            location = (
                file + f":{mismatch.line}" * bool(mismatch.line) + f", step {mismatch.step}" * bool(mismatch.step)
            )
            return f"{self.problem}\nmismatch: {location}: {mismatch.message}"
        headline = f"undecided: {file}: {self.undecided}" if self.undecided else f"ok: {file} matches the spec"
        return "\n".join([str(self.problem), headline, *self._iter_evidence_lines()])

    def _iter_evidence_lines(self) -> Iterator[str]:
        if self.state_distance is not None:
            yield f"simulated in full, its outcome is within {max(self.state_distance, 1e-15):.0e} of the spec's"
        if (evidence := self.evidence) is None:
            return
        yield f"the opening, the measurement, and γ and β in {format_count(self.steps, 'step')} are right"
        if evidence.terms is not None:
            terms = format_count(evidence.terms, "Z term")
            yield f"the cost layer applies {terms}, each at its angle, and nothing else"
        if evidence.dropped_terms:
            dropped = format_count(evidence.dropped_terms, "term")
            yield f"it omits {dropped}, which changes the loss by at most {evidence.error_bound:.6g}"
        if evidence.as_built:
            yield "its gates are those that hamcomp builds, up to the order of commuting gates"
        count = f"{evidence.assignment_count:,}"
        scope = f"all {count}" if evidence.is_exhaustive else f"a sample of {count} of the 2^{self.problem.qubits}"
        ancillas = ", and its ancillas return to 0" if evidence.terms is None else ""
        yield f"its phases equal the forward pass on {scope} assignments{ancillas}"
        if (precision := self.precision) and precision != Precision():
            error = f"{precision.absolute:.1g} rad" if precision.absolute else f"{precision.relative:.1g} of their size"
            yield f"the file's angles are rounded, so they were compared to within {error}"
