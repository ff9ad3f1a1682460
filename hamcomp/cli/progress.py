"""Progress bars on standard error, for loops that last long enough to need one."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hamcomp.passes.progress import use_listener

_DISPLAY_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


@dataclass(eq=False)
class _Loop:
    label: str
    total: int
    completed: int = 0
    start_time: float = field(default_factory=time.monotonic)


class _ProgressBars:
    """Loops only count; a thread draws them, so a bar updates even during one long library call."""

    def __init__(self) -> None:
        self.finished = threading.Event()
        self._loops: list[_Loop] = []
        self._lock = threading.Lock()
        self._display: Any = None
        self._tasks: dict[_Loop, Any] = {}

    def track_loop(self, items: Iterable[Any], label: str, total: int) -> Iterator[Any]:
        loop = _Loop(label, total)
        self._loops.append(loop)
        try:
            for item in items:
                yield item
                loop.completed += 1
        finally:
            self._loops.remove(loop)
            if self._display is not None:
                self.draw()

    def draw_until_finished(self) -> None:
        while not self.finished.wait(_REFRESH_SECONDS):
            self.draw()

    def draw(self) -> None:
        with self._lock:
            loops = [] if self.finished.is_set() else list(self._loops)
            slow_loops = [loop for loop in loops if time.monotonic() - loop.start_time > _DISPLAY_DELAY_SECONDS]
            if slow_loops and self._display is None:
                self._display = _start_display()
            for loop in set(self._tasks) - set(slow_loops):
                self._display.remove_task(self._tasks.pop(loop))
            for loop in slow_loops:
                if loop not in self._tasks:
                    self._tasks[loop] = self._display.add_task(loop.label, total=loop.total if loop.total > 1 else None)
                self._display.update(self._tasks[loop], completed=loop.completed)
            if self._display is not None and not slow_loops:
                self._display.stop()
                self._display = None


def _start_display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    display.start()
    display.console.show_cursor()  # A signal may end the process before the display can restore it.
    return display


@contextmanager
def show_progress_bars() -> Iterator[None]:
    """Draw the progress of slow loops within the block, if standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    bars = _ProgressBars()
    threading.Thread(target=bars.draw_until_finished, daemon=True).start()
    try:
        with use_listener(bars.track_loop):
            yield
    finally:
        bars.finished.set()
        bars.draw()
