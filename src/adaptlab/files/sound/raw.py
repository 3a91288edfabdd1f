"""Raw PCM or IQ, of a type that the user or a SigMF file states."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.files.frames import Frames

_RAW_TYPE = re.compile(r"(c?)([siuf])(8|16|24|32|64)_?(le|be)?(?:x(\d+))?")
_SPELLINGS = {"complex64": "cf32", "complex128": "cf64", "cfile": "cf32"}
_SPELLINGS |= {"uint": "u", "int": "s", "float": "f"}


def raw_type(text: str) -> str | None:
    """The short spelling of a raw sample type such as s16, cf32, u8 or s24bex2, if it is one."""
    text = text.strip().lower()
    for long, short in _SPELLINGS.items():
        text = text.replace(long, short)
    return text if _RAW_TYPE.fullmatch(text) and not re.search("f(8|24)", text) else None


@contextmanager
def open_raw(path: Path, layout: str) -> Iterator[Frames]:
    with path.open("rb") as stream:
        yield raw_frames(stream, layout, path.name, None)


def raw_frames(
    stream: IO[bytes],
    layout: str,
    name: str,
    rate: float | None,
    offset: int = 0,
    trailing: int = 0,
    length: int | None = None,
) -> Frames:
    ((iq, kind, bits, order, count),) = _RAW_TYPE.findall(layout)
    channels = checks.count("channels", int(count or 1), most=checks.MAX_CHANNELS)
    width = int(bits) // 8
    frame_bytes = width * channels * (2 if iq else 1)
    if length is None:
        length, spare = divmod(max(stream.seek(0, 2) - offset - trailing, 0), frame_bytes)
        if spare:
            raise ValueError(f"it is not a whole number of {frame_bytes}-byte {layout} samples")
    dtype = np.dtype(complex if iq else float)

    def read(start: int, stop: int) -> Array:
        stream.seek(offset + start * frame_bytes)
        octets = np.frombuffer(stream.read((stop - start) * frame_bytes), np.uint8)
        words = octets.reshape(-1, width)[:, :: -1 if order == "be" else 1]
        words = np.pad(words, ((0, 0), (1, 0))) if width == 3 else np.ascontiguousarray(words)
        size = words.shape[1]
        values = words.view(f"<{kind.replace('s', 'i')}{size}").astype(float)
        if kind != "f":
            values = values / 2 ** (8 * size - 1) - (kind == "u")
        return values.reshape(-1).view(dtype).reshape(-1, channels)

    return Frames(read, length, tuple(range(channels)), dtype, rate, name)
