"""The text and HTML representations of the library's reports."""

from html import escape

from hamcomp.runtime.text import sanitize_text


class Displayable:
    """Displays the object's `str`, which is the report that its command prints."""

    def __repr__(self) -> str:
        return "\n".join(map(sanitize_text, str(self).split("\n")))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def format_table(rows: list[list[str]], left: int = 1) -> list[str]:
    """Return `rows` as lines of a table, with the first `left` columns left-aligned and the rest right-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
