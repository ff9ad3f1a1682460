"""A table of text cells, for the terminal or an HTML page."""

from dataclasses import dataclass

from hamcomp.runtime.display import format_table

FAILURE_MARK = "!"  # the prefix of a cell that is highlighted


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the header first
    remarks: tuple[str, ...] = ()
    text_columns: int = 0  # the number of leading columns that are left-aligned

    def __str__(self) -> str:
        return "\n".join([self.title, *format_table(self.rows, self.text_columns), *self.remarks])
