"""Progress of long work, shown on standard error when a person is watching."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE_SECONDS = 1.0
_one_bar = threading.Lock()


class Bar:
    """Call it with each amount of work done."""

    def __init__(self, display: "Progress | None" = None) -> None:
        self._display = display

    def __call__(self, amount: float) -> None:
        if self._display:
            self._display.advance(self._display.task_ids[0], amount)

    def expect(self, amount: float) -> None:
        """Add to the total, for work whose size becomes known in stages."""
        if self._display:
            task = self._display.tasks[0]
            self._display.update(task.id, total=(task.total or 0) + amount)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Bar]:
    """Only the outermost work shows its bar, and only if it lasts."""
    watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not (watched and _one_bar.acquire(blocking=False)):
        yield Bar()
        return
    from rich.console import Console  # Slow to import, and seldom needed.
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(description, total=total)
    delay = threading.Timer(PATIENCE_SECONDS, bar.start)
    delay.start()
    try:
        yield Bar(bar)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
        _one_bar.release()


@cache
def say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
