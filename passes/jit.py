"""Compiled kernels, cached on disk. Importing numba is slow, so it is deferred until a kernel is defined."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

# Loading numba and one cached kernel takes about as long as this many interpreted loop steps.
_INTERPRETED_STEPS = 300_000


def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that applies `numba.njit` with `options`. Import modules that use it only when needed."""
    from numba import njit

    from .kernel_cache import KernelCache

    def decorate(function: Function) -> Function:
        dispatcher = njit(nogil=True, **options)(function)
        # numba raises RuntimeError if neither the install directory nor the user's cache directory is writable.
        with suppress(RuntimeError, OSError):
            dispatcher._cache = KernelCache(function)
        return cast(Function, dispatcher)

    return decorate


@cache
def _compile_once(function: Callable[..., Any]) -> Callable[..., Any]:
    return compile_kernel()(function)


def compile_if_long[Function: Callable[..., Any]](function: Function, steps: int) -> Function:
    """Return the self-contained `function` compiled, or unchanged if interpreting its `steps` iterations is faster."""
    return function if steps < _INTERPRETED_STEPS else cast(Function, _compile_once(function))
