"""Errors as data. The caller knows the files, and turns `where` into a line and a caret."""

import difflib
from collections.abc import Collection

KeyPath = tuple[str | int, ...]


class CompileError(ValueError):
    """A request that cannot be met: what is wrong, how to fix it, and the spec key at fault."""

    def __init__(self, message: str, fix: str = "", where: KeyPath = ()) -> None:
        super().__init__(message, fix, where)
        self.message = message
        self.fix = fix
        self.where = where

    def __str__(self) -> str:
        return f"{self.message}\n  = fix: {self.fix}" if self.fix else self.message


class TooLarge(CompileError):
    """The input exceeds a stated limit. Raised before the memory is allocated."""


class NotApplicable(CompileError):
    """A synthesis strategy cannot build a layer for this network under these options."""


def suggest_name(word: str, known: Collection[str]) -> str:
    """Return a fix for the unknown `word`: the nearest of `known`, or else their list."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    if close:
        return f"write '{by_lower[close[0]]}'"
    return "use one of: " + ", ".join(list(known)[:30]) + (", …" if len(known) > 30 else "")
