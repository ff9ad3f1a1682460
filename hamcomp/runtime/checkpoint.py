"""The results of finished jobs, stored on disk so that an interrupted sweep can resume."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hamcomp import __version__, passes
from hamcomp.passes.errors import CompileError
from hamcomp.runtime.files import PathLike, write_atomically

_PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError)


class Checkpoint:
    """One file for each finished job. It only saves time, so an unusable `directory` disables it without an error."""

    def __init__(self, directory: bool | PathLike | None, function: Callable[..., Any], jobs: list[Any]) -> None:
        self._paths: list[Path] = []
        if not directory:
            return
        if directory is True:
            directory = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hamcomp", "sweeps")
        with suppress(OSError, *_PICKLING_ERRORS):
            Path(directory).mkdir(0o700, parents=True, exist_ok=True)
            code_hash = _hash_value((function, __version__, _list_source_mtimes()))
            self._paths = [Path(directory, f"{_hash_value((code_hash, job))}.pickle") for job in jobs]

    def load(self) -> dict[int, Any]:
        """Return the stored results by job index."""
        results = {}
        for index, path in enumerate(self._paths):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                results[index] = pickle.loads(path.read_bytes())
        return results

    def store(self, index: int, result: Any) -> None:
        if self._paths:
            with suppress(OSError, CompileError), write_atomically(self._paths[index]) as temporary_path:
                temporary_path.write_bytes(pickle.dumps(result))

    def clear(self) -> None:
        for path in self._paths:
            with suppress(OSError):
                path.unlink()


class _FieldPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, type):
            return type(value), tuple(getattr(value, field.name) for field in fields(value))
        return NotImplemented


def _hash_value(value: Any) -> str:
    """Return a hash of `value` that ignores object identity and cached properties."""
    digest = hashlib.sha256()
    pickler = _FieldPickler(SimpleNamespace(write=digest.update))
    pickler.fast = True
    pickler.dump(value)
    return digest.hexdigest()


@cache
def _list_source_mtimes() -> list[int]:
    """In an editable install the code changes while the version does not."""
    directories = {Path(__file__).parents[1], Path(passes.__file__).parent}
    return sorted(path.stat().st_mtime_ns for directory in directories for path in directory.rglob("*.py"))
