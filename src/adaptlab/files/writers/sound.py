"""Sound files."""

import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import soundfile

from adaptlab.checks import Array
from adaptlab.files.frames import BLOCK
from adaptlab.files.writers.target import RangeCheck, Target, Write
from adaptlab.progress import say_once

SUBTYPES = dict.fromkeys((".wav", ".w64", ".rf64", ".aiff", ".caf", ".au"), "FLOAT")
SUBTYPES |= {".flac": "PCM_24", ".ogg": "VORBIS", ".mp3": "MPEG_LAYER_III"}
WAV_BYTES = 2**32 - 4096

_CHANNELS = {".mp3": 2, ".flac": 8, ".ogg": 255}
_VORBIS_HERTZ = 200_000
"""Above this the encoder crashes the process, where the others report an error."""


def check(target: Target) -> None:
    rate, suffix, channels = target.rate, target.suffix, len(target.real_names)
    if rate is None:
        raise ValueError(f"{target.path} needs a sampling rate; give --rate, or write a .csv file")
    if not 1 <= rate < 2**31 or abs(round(rate) / rate - 1) > 1e-6:
        raise ValueError(f"a sound file cannot have a rate of {rate:g} Hz; write a .csv file")
    if channels > (most := _CHANNELS.get(suffix, 1024)):
        raise ValueError(f"{suffix} holds at most {most} channels, not {channels}; write .npy")
    if suffix == ".ogg" and channels == 6:
        raise ValueError(".ogg takes the last of 6 channels for a subwoofer's; write .wav or .flac")
    if suffix in (".aiff", ".au") and 4 * channels * (target.length or 0) > WAV_BYTES:
        raise ValueError(f"{target.path} would pass 4 GiB; write .w64 or .rf64")
    if (suffix == ".ogg" and rate > _VORBIS_HERTZ) or not _encodes(target):
        raise ValueError(f"{suffix} cannot hold sound at {rate:g} Hz; write a .wav file")


def _encodes(target: Target) -> bool:
    """Some encoders object to a rate only when they are given samples."""
    try:
        with _encoder(io.BytesIO(), target) as write:
            write([[0.0] * len(target.real_names)])
    except soundfile.LibsndfileError:
        return False
    return True


@contextmanager
def write_sound(target: Target, scratch: Path) -> Iterator[Write]:
    range_check = RangeCheck(target.path, whole_numbers=SUBTYPES[target.suffix] != "FLOAT")
    with _Watched(scratch, "w+") as file, _encoder(file, target) as encode:

        def write(block: Array) -> None:
            range_check.add(block.view(float))
            for start in range(0, len(block), BLOCK):
                encode(block[start : start + BLOCK].view(float))
                file.check()
            if _container(target) in ("wav", "aiff", "au") and file.tell() > WAV_BYTES:
                raise ValueError(f"{target.path} would pass 4 GiB; write .w64 or .rf64")

        yield write
    file.check()
    range_check.check_resolution()
    if range_check.peak > 1:
        say_once(f"{target.path.name} keeps a peak of {range_check.peak:.3g}; players clip above 1")
    if target.suffix in (".ogg", ".mp3"):
        say_once(f"{target.path.name} is compressed with loss; .wav and .flac keep the samples")


def _container(target: Target) -> str:
    too_long = 4 * len(target.real_names) * (target.length or 0) > WAV_BYTES
    return "rf64" if target.suffix == ".wav" and too_long else target.suffix[1:]


@contextmanager
def _encoder(file: Any, target: Target) -> Iterator[Callable[[Any], object]]:
    """libsndfile calls back into Python to write, and a Ctrl-C raised there would be lost.

    Signals reach only the main thread, so the library gets a thread of its own.
    """
    settings = round(target.rate or 0), len(target.real_names), SUBTYPES[target.suffix]
    container = _container(target)
    with ThreadPoolExecutor(1) as thread:
        opened = thread.submit(lambda: soundfile.SoundFile(file, "w", *settings, format=container))
        try:
            sound = opened.result()
            yield lambda block: thread.submit(sound.write, block).result()
        finally:
            thread.submit(lambda: opened.result().close()).result()


class _Watched(io.FileIO):
    """Keeps the error of a failed write. libsndfile ignores those of its last bytes."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def check(self) -> None:
        if self.error:
            raise self.error
