"""Cleaning each channel of a signal in turn, in bounded memory."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from adaptlab import files
from adaptlab.checks import Array
from adaptlab.cli.output import show
from adaptlab.files import Frames, Signal
from adaptlab.files.frames import BLOCK
from adaptlab.jobs.cancel.result import Cleaning
from adaptlab.report.channels import MOST_IN_FULL, Overview
from adaptlab.results import Summary


@contextmanager
def clean_channels(
    job: Callable[..., Cleaning],
    inputs: Sequence[Signal[Array | Frames]],
    destination: Path | None,
    rate: float | None,
) -> Iterator[tuple[list[Cleaning], Frames]]:
    """Run `job(channel, write=…)` on each channel of the last input, and save what it writes.

    Yields the results, and the cleaned signal. That waits on disk, one channel after another.
    """
    signal, length = inputs[-1], len(inputs[-1])
    dtype = np.result_type(*(each.samples.dtype for each in inputs), float)
    channels = tuple(range(len(signal.names)))
    # The usual temporary folder may be held in memory.
    with tempfile.TemporaryFile(dir=destination and destination.parent) as spool:

        def read(start: int, stop: int) -> Array:
            block = np.empty((len(channels), stop - start), dtype)
            for channel, samples in enumerate(block):
                spool.seek((channel * length + start) * dtype.itemsize)
                spool.readinto(samples)
            return block.T

        cleaned = Frames(read, length, channels, dtype, rate, "the cleaned signal", gaps=True)
        with ExitStack() as stack:
            if destination:  # Opened first, so that a format too small is refused at once.
                names = [f"{name} cleaned" for name in signal.names]
                writer = files.signal_writer(
                    destination,
                    rate=rate,
                    names=names,
                    is_complex=dtype.kind == "c",
                    length=length,
                    time=signal.time,
                    gaps=True,
                )
                save = stack.enter_context(writer)
            results = [job(_channel(signal.samples, k), write=spool.write) for k in channels]
            for start in range(0, length, BLOCK) if destination else ():
                save(cleaned[start : start + BLOCK])
        yield results, cleaned


def show_channels(results: Sequence[Cleaning], names: Sequence[str], json: bool) -> None:
    """As JSON, several channels are a list under "channels"."""
    if json:
        records = [_record(result, name) for result, name in zip(results, names, strict=True)]
        print(files.to_json({"channels": records} if records[1:] else records[0]))
    elif len(results) > MOST_IN_FULL:
        show(Overview(results, names), json)
    else:
        for result, name in zip(results, names, strict=True):
            show(_Named(result, name) if results[1:] else result, json)


def _channel(samples: Array | Frames, k: int) -> Array | Frames:
    if isinstance(samples, Frames):
        return replace(samples, channels=samples.channels[k : k + 1])
    return samples.reshape(len(samples), -1)[:, k]


def _record(result: Cleaning, name: str) -> dict[str, Any]:
    record = files.fields_of(result) | {"name": name} | result.derived()
    del record["cleaned"], record["channels"]
    return record


@dataclass(frozen=True, repr=False)
class _Named(Summary):
    result: Cleaning
    name: str

    def title(self) -> str:
        return f"{self.result.title()}: {self.name}"

    def rows(self) -> dict[str, str]:
        return self.result.rows()
