"""What reading gives: samples, with their rate, names and times."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.frames import Frames

Samples = TypeVar("Samples", bound=Array | Frames, covariant=True)


@dataclass(frozen=True, eq=False)
class Time:
    """A table's time column, oldest first. It is sliced like the samples.

    Attributes
    ----------
    name : str
        The column's name.
    written : ndarray
        Each row's time as the file has it: a number, or the text of a date.
    values : ndarray
        The times in seconds if `in_seconds`, and otherwise in the file's own unit.
    in_seconds : bool
        Whether the unit is known.
    dated : bool
        Whether `values` count from the start of 1970, in UTC.
    rate : float or None
        The sampling rate according to the file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from adaptlab import files
    >>> _ = Path("run.csv").write_text("Time (ms),Speed\\n0,5\\n4,7\\n8,6\\n")
    >>> time = files.read_signal("run.csv").time
    >>> print(time.written, time.values, time.rate)
    [0. 4. 8.] [0.    0.004 0.008] 250.0
    """

    name: str
    written: Array
    values: Array
    in_seconds: bool
    dated: bool
    rate: float | None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Time":
        return replace(self, written=self.written[rows], values=self.values[rows])

    @property
    def step(self) -> float:
        """The usual time from one row to the next."""
        if self.rate and self.in_seconds:
            return 1 / self.rate
        return float(np.median(np.diff(self.values)))


@dataclass(frozen=True, eq=False)
class Signal(Generic[Samples]):
    """A signal from a file. It can stand for that file wherever a path is wanted.

    Attributes
    ----------
    samples : ndarray or Frames
        In double precision: shape (n,) for one channel, and (n, channels) for more.
    rate : float or None
        Samples a second, if the file or the caller says.
    names : tuple of str
        One for each channel.
    path : Path
        The file.
    is_sound : bool
        Whether it is a recording whose full scale is 1.
    time : Time or None
        The table's time column, if it has one.

    Examples
    --------
    >>> from adaptlab import files
    >>> files.write_signal("stereo.wav", np.zeros((100, 2)), rate=8000)
    >>> signal = files.read_signal("stereo.wav", channels="many")
    >>> signal.samples.shape, signal.rate, signal.names
    ((100, 2), 8000, ('channel 1', 'channel 2'))
    """

    samples: Samples
    rate: float | None
    names: tuple[str, ...]
    path: Path
    is_sound: bool
    time: Time | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __len__(self) -> int:
        return len(self.samples)
