"""The delay line of exported code: a ring that is stored twice over.

Each sample is written to both copies. So any regressor is contiguous, newest first, and every
sample takes the same short time.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.views import window
from adaptlab.exporting.c.library import Intrinsic

#: The same array, for a rule that may only read it.
read_only: Any = Intrinsic(lambda _, view: replace(view, read_only="x, which is the delay line,"))


def blank(samples: int, channels: int, dtype: Any) -> dict[str, Any]:
    return {"line": np.zeros(2 * samples * channels, dtype), "newest": 0}


def enter(work: Any, sample: Array, silent: bool) -> None:
    """Put a sample at the front of the delay line, or zeros in its place."""
    length = len(work.line) // 2
    work.newest = (work.newest if work.newest else length) - work.channels
    for c in range(work.channels):
        value = 0 if silent else sample[c]
        work.line[work.newest + c] = work.line[work.newest + length + c] = value


def withdraw(work: Any, count: int) -> None:
    """Take the newest samples back out of the delay line."""
    work.newest = (work.newest + count * work.channels) % (len(work.line) // 2)


def latest(work: Any, count: int) -> Any:
    """The part of the line that the last `count` regressors cover."""
    return read_only(window(work.line, work.newest, work.size + (count - 1) * work.channels))
