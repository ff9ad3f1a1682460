"""A count that knows whether it is exact, a bound or an estimate, and that prints at any size."""

from dataclasses import dataclass
from decimal import MAX_EMAX, ROUND_CEILING, Context
from math import log10

EXACT, UPPER, LOWER, ESTIMATE, NUMERICAL = "exact", "upper bound", "lower bound", "estimate", "numerical"

_MARKS = {UPPER: "≤", LOWER: "≥", ESTIMATE: "~", NUMERICAL: "~"}
_WORDS = {UPPER: "at most ", LOWER: "at least ", ESTIMATE: "about "}
_WRITTEN_OUT = 10**12
MAX_JSON_DIGITS = 4000  # Python reads no integer of over 4,300 digits.


@dataclass(frozen=True)
class Count:
    value: int
    kind: str = EXACT

    @property
    def log10(self) -> float | None:
        return log10(self.value) if self.value > 0 else None

    @property
    def in_words(self) -> str:
        return _WORDS.get(self.kind, "") + _format_integer(self.value)

    def to_json(self) -> int | str:
        """The integer or, where that is too long to read back, text such as '1.00e+30103'."""
        return self.value if (self.log10 or 0) < MAX_JSON_DIGITS else _format_integer(self.value)

    def __str__(self) -> str:
        return _MARKS.get(self.kind, "") + _format_integer(self.value)


def _format_integer(value: int) -> str:
    """Only upper bounds grow too long to write out, so those are rounded up."""
    if value < _WRITTEN_OUT:
        return f"{value:,}"
    return f"{Context(3, ROUND_CEILING, Emax=MAX_EMAX).create_decimal(value):.2e}"
