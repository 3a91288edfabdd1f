"""Writing signals block by block, in the format that the extension names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.files.atomic import PAGE_SUFFIXES, PathLike, atomic, check_outputs
from adaptlab.files.frames import BLOCK
from adaptlab.files.signal import Time
from adaptlab.files.writers import arrays, sound, tables
from adaptlab.files.writers.target import Target

_WRITERS = (
    dict.fromkeys(sound.SUBTYPES, sound.write_sound)
    | dict.fromkeys(tables.SEPARATORS, tables.write_delimited)
    | {".xlsx": tables.write_workbook, ".npy": arrays.write_npy}
    | dict.fromkeys((".npz", ".mat"), arrays.write_variables)
    | dict.fromkeys(arrays.RAW_TYPES, arrays.write_raw)
)
_LIMITS = (
    dict.fromkeys(sound.SUBTYPES, sound.check)
    | {".xlsx": tables.check_workbook, ".mat": arrays.check_matlab}
    | dict.fromkeys(arrays.RAW_TYPES, arrays.check_raw)
)


def check_signal_output(
    path: PathLike | None,
    rate: float | None,
    inputs: Iterable[PathLike] = (),
    *,
    channels: int = 1,
    length: int | None = None,
    is_complex: bool = False,
) -> None:
    """Refuse now what `signal_writer` would refuse after the work is done.

    Parameters
    ----------
    path : str, path or None
        The output. None passes.
    rate : float or None
        Samples a second.
    inputs : iterable of paths or signals
        Files that must not be replaced.
    channels, length, is_complex
        What is known of the signal, to hold against the limits of the format.
    """
    check_outputs(path, inputs=inputs, suffixes=_WRITERS)
    if path is not None and (check := _LIMITS.get(Path(path).suffix.lower())):
        check(Target(Path(path), rate, [""] * channels, is_complex, length))


def check_job_outputs(
    signal: PathLike | None,
    report: PathLike | None,
    rate: float | None,
    inputs: Sequence[PathLike],
    *,
    channels: int = 1,
    length: int | None = None,
    is_complex: bool = False,
) -> None:
    """Check a job's two optional outputs before it starts.

    Parameters
    ----------
    signal, report : str, path or None
        Where its signal and its HTML page will go.
    rate, inputs, channels, length, is_complex
        As for `check_signal_output`.
    """
    check_signal_output(
        signal, rate, inputs, channels=channels, length=length, is_complex=is_complex
    )
    check_outputs(report, inputs=inputs, suffixes=PAGE_SUFFIXES)
    check_outputs(signal, report)


@contextmanager
def signal_writer(
    path: PathLike,
    *,
    rate: float | None = None,
    names: Sequence[str] = ("signal",),
    is_complex: bool = False,
    length: int | None = None,
    inputs: Iterable[PathLike] = (),
    time: Time | None = None,
    gaps: bool = False,
) -> Iterator[Callable[[ArrayLike], None]]:
    """Write a signal block by block. The file appears at the end, whole or not at all.

    Parameters
    ----------
    path, rate, inputs, time, gaps
        As for `write_signal`.
    names : sequence of str
        One for each channel.
    is_complex : bool
        Whether any block will be complex.
    length : int, optional
        The number of samples, so that a format too small for them is refused at once.

    Yields
    ------
    callable
        `write(block)`, for blocks of shape (n,) or (n, channels).

    Examples
    --------
    >>> from adaptlab import files
    >>> with files.signal_writer("out.npy") as write:
    ...     write([1, 2])
    ...     write([3])
    >>> np.load("out.npy")
    array([1., 2., 3.])
    """
    check_signal_output(
        path, rate, inputs, channels=len(names), length=length, is_complex=is_complex
    )
    target = Target(Path(path), rate, names, is_complex, length, time)
    with atomic(path) as scratch, _WRITERS[target.suffix](target, scratch) as write:
        done = 0

        def checked(block: ArrayLike) -> None:
            nonlocal done
            values = checks.numeric("the output", block, (1, 2))
            checks.samples(
                "the output", np.where(np.isnan(values), 0, values) if gaps else values, (1, 2)
            )
            done += len(values)
            if target.suffix in (".xlsx", ".mat"):  # They wait in memory until the end.
                _LIMITS[target.suffix](replace(target, length=done))
            values = values.astype(complex if is_complex else float, casting="safe", order="C")
            write(values.reshape(len(values), len(names)))

        yield checked


def write_signal(
    path: PathLike,
    samples: ArrayLike,
    *,
    rate: float | None = None,
    names: Sequence[str] | None = None,
    inputs: Iterable[PathLike] = (),
    time: Time | None = None,
    gaps: bool = False,
) -> None:
    """Write a signal. The file appears whole or not at all.

    Parameters
    ----------
    path : str or path
        Its extension names the format.
    samples : array_like
        Of shape (n,) or (n, channels), real or complex.
    rate : float, optional
        Samples a second. A sound file needs it.
    names : sequence of str, optional
        One for each channel.
    inputs : iterable of paths or signals
        Files that must not be replaced.
    time : Time, optional
        An input's `Signal.time`, for a table to keep. If the output has another rate or length,
        its times are seconds from the same start.
    gaps : bool
        Whether NaN may be written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from adaptlab.files import write_signal
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_signal(path := pathlib.Path(folder, "out.csv"), [1, 2], rate=4, names=["speed"])
    ...     path.read_text().split("\\n")
    ['time (s),speed', '0.0,1.0', '0.25,2.0', '']
    """
    values = checks.numeric("the output", samples, (1, 2))
    if names is None:
        names = (
            ["signal"] if values.ndim == 1 else [f"channel {k + 1}" for k in range(values.shape[1])]
        )
    with signal_writer(
        path,
        rate=rate,
        names=names,
        is_complex=values.dtype.kind == "c",
        length=len(values),
        inputs=inputs,
        time=time,
        gaps=gaps,
    ) as write:
        for start in range(0, len(values), BLOCK):
            write(values[start : start + BLOCK])
