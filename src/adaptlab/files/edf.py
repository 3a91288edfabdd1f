"""EDF and BDF, the formats of EEG, ECG and sleep recorders."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import edfio
import numpy as np

from adaptlab.checks import Array
from adaptlab.files.columns import Column, listing
from adaptlab.files.frames import Frames
from adaptlab.progress import say_once


def edf_frames(
    stream: IO[bytes], path: Path, choose: Callable[[Sequence[Column]], list[Column]]
) -> tuple[Frames, list[Column]]:
    """The chosen signals in their physical units.

    edfio would hold a BDF file whole. So it is given the header, and only the records of a slice.
    """
    # The standard wants blanks after a field and decimal points, but recorders differ.
    fixed = stream.read(256).replace(b"\0", b" ").replace(b",", b".")
    count, is_bdf = int(fixed[252:]), fixed[0] == 255
    fields = stream.read(256 * count).replace(b"\0", b" ")
    header = fixed + fields[: 104 * count] + fields[104 * count :].replace(b",", b".")
    sizes = np.frombuffer(header, "S8", count, 256 + 216 * count).astype(int)
    starts = np.r_[0, sizes.cumsum()] * (3 if is_bdf else 2)
    record_bytes = int(starts[-1])
    records = (stream.seek(0, 2) - len(header)) // record_bytes
    if records < int(fixed[236:244]):
        say_once(f"{path.name} is cut short; reading the {records:,} whole records that are there")

    def load(start: int, stop: int) -> Any:
        stream.seek(len(header) + start * record_bytes)
        content = header + stream.read((stop - start) * record_bytes)
        with warnings.catch_warnings(action="ignore"):  # That the header counts more records.
            return (edfio.read_bdf if is_bdf else edfio.read_edf)(
                content, header_encoding="latin-1"
            )

    if not records:
        raise ValueError("it holds no signal: there are no samples")
    signals = load(0, 1).signals
    columns = [
        Column(
            k,
            (signal.label, signal.physical_dimension),
            group=str(signal.sampling_frequency) + " Hz",
        )
        for k, signal in enumerate(signals, 1)
    ]
    chosen = choose(columns)
    if len({column.group for column in chosen}) > 1:
        raise ValueError(f"the columns {listing(chosen)} differ in sampling rate")
    first = signals[chosen[0].number - 1]
    size = first.samples_per_data_record
    for column in chosen:
        _check_limits(signals[column.number - 1], column)
    if fixed[192:197] in (b"EDF+D", b"BDF+D"):
        # Each record's first annotation is its onset.
        notes = [label[1:15] for label in np.frombuffer(fields, "S16", count)].index(
            b"DF Annotations"
        )
        onsets = np.empty(records)
        for k in range(records):
            stream.seek(len(header) + k * record_bytes + starts[notes])
            onsets[k] = float(stream.read(64).partition(b"\x14")[0].replace(b",", b"."))
        if np.ptp(onsets * first.sampling_frequency - size * np.arange(records)) > 0.5:
            raise ValueError("its recording was paused, so it is not one signal")

    def read(start: int, stop: int) -> Array:
        part = load(start // size, -(-stop // size)).signals
        block = np.column_stack([part[column.number - 1].data for column in chosen])
        return block[start % size :][: stop - start]

    channels, rate = tuple(range(len(chosen))), first.sampling_frequency
    return Frames(read, records * size, channels, np.dtype(float), rate, path.name), chosen


def _check_limits(signal: Any, column: Column) -> None:
    """Without them edfio would give raw counts."""
    with suppress(ValueError):
        if signal.physical_min != signal.physical_max and signal.digital_min != signal.digital_max:
            return
    raise ValueError(f"the limits of column {column} are equal or unreadable, so it has no scale")
