"""Errors that point into a user's file."""

from dataclasses import dataclass

from hamcomp.passes.errors import CompileError, TooLarge
from hamcomp.runtime.text import sanitize_text

_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Span:
    """A location in a file. Lines count from 1, columns from 0; line 0 means the whole file."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 1
    source: str = ""

    def __str__(self) -> str:
        if not self.line:
            return f" --> {sanitize_text(self.file)}"
        start = max(0, self.column - _EXCERPT_WIDTH // 2) if len(self.source) > _EXCERPT_WIDTH else 0
        excerpt = sanitize_text(self.source[start : start + _EXCERPT_WIDTH])
        carets = " " * (self.column - start) + "^" * max(1, min(self.length, len(excerpt) - self.column + start))
        margin = " " * len(str(self.line))
        location = f"{margin}--> {sanitize_text(self.file)}:{self.line}:{self.column + 1}"
        return f"{location}\n{margin} |\n{self.line} | {excerpt}\n{margin} | {carets}"


class InputError(CompileError):
    """Bad input, with its source location."""

    def __init__(self, message: str, fix: str = "", span: Span | None = None) -> None:
        super().__init__(message, fix)
        self.args = message, fix, span
        self.span = span

    def __str__(self) -> str:
        parts = [sanitize_text(self.message), self.span, self.fix and f"  = fix: {sanitize_text(self.fix)}"]
        return "\n".join(str(part) for part in parts if part)


class InputTooLarge(InputError, TooLarge):
    """Input past a limit, with its source location."""
