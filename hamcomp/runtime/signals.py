"""Termination signals. This module loads before any other at start-up, so it imports little."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGUSR2", "SIGALRM")
_TERMINATION_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def exit_quietly_on_sigint() -> None:
    """Make Ctrl-C exit with status 130. An import or a C callback can turn a KeyboardInterrupt into a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit_immediately)


def unwind_on_termination() -> AbstractContextManager[None]:
    """Within the block, a signal that would end the process raises SystemExit, so that `finally` clauses run."""
    fatal = [n for n in _TERMINATION_SIGNALS if signal.getsignal(n) in (signal.SIG_DFL, _exit_immediately)]
    return _handle_signals(fatal, _raise_system_exit)


def ignore_sigint() -> AbstractContextManager[None]:
    """Processes started within the block ignore SIGINT for life, so Ctrl-C reaches only their parent."""
    return _handle_signals([signal.SIGINT], signal.SIG_IGN)


@contextmanager
def _handle_signals(numbers: Iterable[int], handler: Callable[[int, object], None] | int) -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {number: signal.signal(number, handler) for number in numbers if is_main_thread}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


def _exit_immediately(number: int, _frame: object) -> None:
    os._exit(128 + number)


def _raise_system_exit(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)
