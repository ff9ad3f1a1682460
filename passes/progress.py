"""A hook through which long loops report their progress. No listener is installed by default."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

type Listener = Callable[[Iterable[Any], str, int], Iterable[Any]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Pass `items` through the listener under `label`. `total` is the length of an iterator that has no `len`."""
    listener = _listener.get()
    if listener is None:
        return items
    return listener(items, label, len(items) if isinstance(items, Collection) else total or 0)


@contextmanager
def use_listener(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener` within the block; None disables reporting."""
    with _listener.set(listener):
        yield
