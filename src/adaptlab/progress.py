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

    def __init__(self, display: "Progress | None" = None, total: float | None = None) -> None:
        self._display, self._done, self._total = display, 0.0, total or 0.0
        self._stage, self._stages = 0, 1

    def __call__(self, amount: float) -> None:
        self._done += amount
        if self._display and self._total:
            share = (self._stage + min(self._done / self._total, 1)) / self._stages
            self._display.update(self._display.task_ids[0], total=1, completed=share)

    def expect(self, amount: float) -> None:
        """Add to the total, for work whose size becomes known bit by bit."""
        self._total += amount

    def begin(self, stage: int, of: int) -> None:
        """Each stage fills an equal part of the bar, so that early work is not shown as all."""
        self._stage, self._stages, self._done, self._total = stage, of, 0.0, 0.0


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
        yield Bar(bar, total)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
        _one_bar.release()


@cache
def say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
