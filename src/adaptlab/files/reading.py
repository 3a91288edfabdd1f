"""From a source to a signal, by whichever reader its extension names.

Each reader is imported when it is needed, because some of their libraries take long to load.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.files.atomic import PathLike
from adaptlab.files.axes import find_axes
from adaptlab.files.columns import Column, Table, coded_gaps, listing, select
from adaptlab.files.frames import Frames
from adaptlab.files.signal import Signal
from adaptlab.files.sound import opening, raw, sigmf
from adaptlab.files.source import Hints, parse_source
from adaptlab.files.timing import check_text, find_timing
from adaptlab.progress import say_once

MAX_VALUES_IN_MEMORY = 500_000_000

Channels = Literal["one", "many", "iq"]
Select = Callable[[Sequence[Column], Sequence[Column]], list[Column]]

_ALWAYS_RAW = {".raw", ".pcm", ".iq"}
_MAYBE_RAW = {".bin", ".dat", ""}
_SIGNATURES = (
    *(b"%PDF", b"PK\3\4", b"\x89PNG", b"\x89HDF", b"\xff\xd8\xff", b"GIF8", b"\x7fELF", b"RIFF"),
    *(b"OggS", b"fLaC", b"ID3", b"\x1f\x8b\x08", b"\x93NUMPY", b"MATLAB", b"PAR1"),
)
"""How files begin that are certainly not raw samples."""


def read_signal(
    source: PathLike, *, rate: float | None = None, channels: Channels = "one", gaps: bool = False
) -> Signal[Array]:
    """Read a signal into memory.

    Parameters
    ----------
    source : str or path
        `FILE`, or `FILE:` and a list of columns and hints, as in `run.csv:speed,decimal=comma`.
    rate : float, optional
        Samples a second, in place of what the file says.
    channels : {"one", "many", "iq"}
        With "many", several columns may be chosen, and a sound file or matrix gives all of its
        own. With "iq", two real channels become one complex signal, and four become two.
    gaps : bool
        Whether missing values come back as NaN. Otherwise they are an error.

    Returns
    -------
    Signal

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from adaptlab.files import read_signal
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "run.csv")
    ...     _ = path.write_text("Time (ms);Speed\\n0;1,5\\n4;1,75\\n8;2\\n")
    ...     speed = read_signal(f"{path}:speed")
    >>> speed.samples.tolist(), speed.rate
    ([1.5, 1.75, 2.0], 250.0)
    """
    many: Literal["one", "many"] = "many" if channels == "iq" else channels
    with open_signal(source, rate=rate, channels=many, gaps=gaps) as signal:
        if np.prod(signal.samples.shape) > MAX_VALUES_IN_MEMORY:
            limit = f"the limit of {MAX_VALUES_IN_MEMORY:,} values held in memory"
            raise ValueError(f"{signal.path.name} is longer than {limit}")
        samples, names = signal.samples[:], signal.names
    if channels == "iq" and samples.ndim == 2:
        if samples.dtype.kind != "c" and len(names) in (2, 4):
            names = tuple(map(" + j ".join, zip(names[::2], names[1::2], strict=True)))
            samples = samples[:, ::2] + 1j * samples[:, 1::2]
            samples = samples if names[1:] else samples[:, 0]
        elif len(names) > 2:
            wanted = "one column, two that hold I and Q, or those of two polarisations"
            raise ValueError(f"{signal.path.name}: choose {wanted}")
    return Signal(samples, signal.rate, names, signal.path, signal.is_sound, signal.time)


@contextmanager
def open_signal(
    source: PathLike,
    *,
    rate: float | None = None,
    channels: Literal["one", "many"] = "one",
    gaps: bool = False,
) -> Iterator[Signal[Array | Frames]]:
    """Open a signal, leaving a recording on disk until it is sliced.

    Parameters
    ----------
    source, rate, channels, gaps
        As for `read_signal`, which alone takes `channels="iq"`.

    Yields
    ------
    Signal
        Sound, raw samples, SigMF and EDF stay on disk, and `samples` is sliced like an array.

    Examples
    --------
    >>> from adaptlab import files
    >>> files.write_signal("ramp.wav", np.arange(8) / 8, rate=8000)
    >>> with files.open_signal("ramp.wav") as ramp:
    ...     print(len(ramp), ramp.samples[2:4])
    8 [0.25  0.375]
    """
    if rate is not None:
        rate = checks.number("rate", rate, above=0)
    path, choice, hints = parse_source(os.fspath(source))
    if path.stat().st_size == 0:
        raise ValueError(f"{path.name} holds no signal: the file is empty")
    suffix = path.suffix.lower()
    layout, sheet = raw.raw_type(suffix[1:]), None
    first, _, rest = choice.partition(",")
    could_be_raw = layout or suffix in {*_ALWAYS_RAW, *_MAYBE_RAW, ".sigmf-data"}
    if could_be_raw and (stated := raw.raw_type(first)):
        layout, choice = stated, rest
    elif suffix in (".xlsx", ".xlsm") and "!" in choice:
        sheet, _, choice = choice.rpartition("!")
    choose = partial(select, choice=choice, many=channels == "many", file=path.name)
    signal: Signal[Array | Frames]
    with ExitStack() as stack:
        with _naming(path):
            if opened := _open_recording(path, layout, choose, stack):
                hints.refuse("decimal", "dates", "time", "header", "missing")
                frames = replace(opened.samples, rate=rate or opened.rate, gaps=gaps)
                signal = replace(opened, samples=frames, rate=frames.rate)
            else:
                table = _read_table(path, sheet, hints)
                signal = _from_table(table, path, choose, hints, rate, gaps)
        yield signal


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Name the file in a refusal. Each library has errors of its own for a damaged one."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        damaged = f"it is damaged, or not a {path.suffix} file ({error})"
        raise ValueError(
            f"{path.name}: {error if type(error) is ValueError else damaged}"
        ) from error


def _open_recording(
    path: Path, layout: str | None, choose: Select, stack: ExitStack
) -> Signal[Frames] | None:
    suffix = path.suffix.lower()
    if suffix in (".edf", ".bdf"):
        from adaptlab.files.edf import edf_frames

        stream = stack.enter_context(path.open("rb"))
        frames, chosen = edf_frames(stream, path, lambda columns: choose(columns, columns))
        return Signal(frames, frames.rate, tuple(c.name for c in chosen), path, is_sound=False)
    if layout:
        frames = stack.enter_context(raw.open_raw(path, layout))
    elif path.name.lower().endswith(sigmf.ARCHIVES) or (
        suffix in (".sigmf-meta", ".sigmf-data") and path.with_suffix(".sigmf-meta").exists()
    ):
        frames = sigmf.open_sigmf(path, stack)
    elif suffix in opening.SUFFIXES:
        frames = stack.enter_context(opening.open_sound(path))
    else:
        return None
    if not len(frames):
        raise ValueError("it holds no signal: there are no samples")
    sides = ("left", "right") if len(frames.channels) == 2 else ()
    columns = [
        Column(k + 1, (f"channel {k + 1}", *sides[k : k + 1]), group="all") for k in frames.channels
    ]
    chosen = choose(columns, columns)
    frames = replace(frames, channels=tuple(column.number - 1 for column in chosen))
    names = tuple(column.name for column in chosen) if len(columns) > 1 else (path.stem,)
    return Signal(frames, frames.rate, names, path, is_sound=frames.dtype.kind == "f")


def _read_table(path: Path, sheet: str | None, hints: Hints) -> Table:
    match suffix := path.suffix.lower():
        case ".xlsx" | ".xlsm":
            from adaptlab.files.tables.workbook import read_workbook

            return read_workbook(path, sheet, hints)
        case ".parquet" | ".pq":
            from adaptlab.files.tables.parquet import read_parquet

            return read_parquet(path, hints)
        case ".npy" | ".npz" | ".mat" | ".h5" | ".hdf5":
            from adaptlab.files.arrays import read_matlab, read_numpy

            hints.refuse("header")
            return (
                read_numpy(path, hints) if suffix in (".npy", ".npz") else read_matlab(path, hints)
            )
        case ".xls" | ".ods" | ".numbers":
            raise ValueError("this kind of workbook is not read; save it as .xlsx or .csv")
    if _needs_a_type(path):
        raise ValueError(f"for raw samples state the type, as in {path.name}:s16 or :cf32")
    from adaptlab.files.tables.text import read_text

    return read_text(path, hints)


def _needs_a_type(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(4096)
    suffix = path.suffix.lower()
    binary = b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff", *_SIGNATURES))
    return suffix in {*_ALWAYS_RAW, ".sigmf-data"} or (suffix in _MAYBE_RAW and binary)


def _from_table(
    table: Table, path: Path, choose: Select, hints: Hints, rate: float | None, gaps: bool
) -> Signal[Array]:
    table = replace(table, columns=[coded_gaps(c, table.lines, hints) for c in table.columns])
    numeric = [column for column in table.columns if len(column.values)] or table.columns
    axes = find_axes(numeric)
    chosen = choose(table.columns, [column for column in numeric if column not in axes])
    for column in chosen:
        if problem := column.fault or (None if gaps and len(column.values) else column.gap):
            raise ValueError(problem)
    length = len(chosen[0].values)
    if any(len(column.values) != length for column in chosen):
        raise ValueError(f"the columns {listing(chosen)} differ in length")
    others = [axis for axis in axes if len(axis.values) == length and axis not in chosen]
    timing = find_timing(table, others, hints)
    notes = [f"column {axis} looks like time, not a signal" for axis in axes if axis in chosen]
    notes += check_text(table, timing.time, hints)
    for note in [*table.notes, *timing.notes, *notes]:
        say_once(f"{path.name}: {note}")
    values = [c.values + c.stamps.origin if c.stamps else c.values for c in chosen]
    samples = np.column_stack(values) if values[1:] else values[0]
    samples = samples[::-1].copy() if timing.newest_first else samples
    names = tuple(column.name for column in chosen)
    rate = rate or (timing.time.rate if timing.time else table.rate)
    return Signal(samples, rate, names, path, is_sound=False, time=timing.time)
