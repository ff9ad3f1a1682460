"""The disk cache of compiled kernels.

numba's own cache ignores changes to callees and constants in other modules, and raises on a damaged or unwritable file.
"""

import hashlib
import inspect
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class KernelCache(FunctionCache):
    """Stores one checksummed file per signature. An entry that is stale or damaged is a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Hash the source at import time, so that a later edit is not attributed to the code already loaded.
        _hash_module(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = zlib.decompress(self._get_path(signature, context.codegen()).read_bytes())
        except OSError, zlib.error:
            return None
        digest = self._hash_dependencies()
        if not content.startswith(digest):
            return None
        return self._impl.rebuild(context, pickle.loads(content.removeprefix(digest)))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not self._impl.check_cachable(result):
            return
        path = self._get_path(signature, result.codegen)
        temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
        with suppress(OSError):
            try:
                self._impl.locator.ensure_cache_path()
                temporary_path.write_bytes(zlib.compress(self._hash_dependencies() + dumps(self._impl.reduce(result))))
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        function = self._py_func
        closure = [list(_iter_dependencies(cell.cell_contents, function, set())) for cell in function.__closure__ or ()]
        key = repr((signature, codegen.magic_tuple(), sys.implementation.cache_tag, closure))
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__.strip('<>')}"
        return Path(self.cache_path, f"{name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc")

    def _hash_dependencies(self) -> bytes:
        dependencies = list(_iter_dependencies(self._py_func, self._py_func, set()))
        return hashlib.sha256(repr((numba.__version__, np.__version__, dependencies)).encode()).digest()


def _iter_dependencies(value: Any, kernel: Callable[..., Any], visited: set[int]) -> Iterator[object]:
    """Yield the constants that `value` compiles in, and a source hash for each callee in the package of `kernel`."""
    if isinstance(value, numba.core.dispatcher.Dispatcher):
        yield value.targetoptions
        value = value.py_func
    value = inspect.unwrap(value) if callable(value) else value  # an intrinsic wraps its definition
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_dependencies(item, kernel, visited)
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | numba.types.Type):
        yield value
    elif isinstance(value, FunctionType | type) and id(value) not in visited:
        visited.add(id(value))
        yield value.__qualname__
        if value.__module__.partition(".")[0] == kernel.__module__.partition(".")[0]:
            yield _hash_module(value.__module__)
            for reference in _iter_references(value) if isinstance(value, FunctionType) else ():
                yield from _iter_dependencies(reference, kernel, visited)


def _iter_references(function: FunctionType) -> Iterator[Any]:
    """Yield the defaults, closure values, globals and module attributes that `function` names."""
    yield from function.__defaults__ or ()
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    names = sorted(set(_iter_names(function.__code__)))
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                yield value
            elif value.__name__.partition(".")[0] == function.__module__.partition(".")[0] and not any(
                vars(value) is other for other in namespaces
            ):
                namespaces.append(vars(value))


def _iter_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


@cache
def _hash_module(name: str) -> bytes:
    return hashlib.sha256(Path(inspect.getfile(sys.modules[name])).read_bytes()).digest()
