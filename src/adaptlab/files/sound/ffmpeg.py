"""Compressed sound, and the sound of videos, through PyAV."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from adaptlab.files.frames import Frames
from adaptlab.files.sound.containers import Length
from adaptlab.files.sound.raw import raw_frames
from adaptlab.progress import say_once

FORMATS = "aac,aiff,amr,asf,caf,flac,matroska,mov,mp3,ogg,w64,wav"
"""Not playlists, which would open other files and addresses."""
SLACK_SECONDS = 0.1
"""A container's times may be out by a frame or two."""
PADDING = 2 * 1152
"""Samples that an MP3 encoder adds, which a stated length may count."""
AMR_PAUSE_BYTES = 6
"""A frame this small stands for 20 ms in which nobody spoke. FFmpeg does not decode it."""
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
"""Before version 19, PyAV has to be told not to refuse a file whose tags are not UTF-8."""


def decode(path: Path, spool: IO[bytes], length: Length) -> tuple[Frames, Length]:
    """Decode the first sound track into `spool`, and say what was found of its length."""
    with _open(path, ignore_length=length is Length.STALE) as container:
        if not container.streams.audio:
            raise ValueError("it has no sound track")
        if len(container.streams.audio) > 1:
            say_once(
                f"{path.name} has {len(container.streams.audio)} sound tracks; reading the first"
            )
        track = container.streams.audio[0]
        damaged: list[bool] = []
        decoded = _decoded(container, track, path.name, damaged)
        if (first := next(decoded, None)) is None:
            raise ValueError("it holds no signal: there are no samples")
        rate, channels = first.sample_rate, len(first.layout.channels)
        bits = 64 if first.format.name.startswith(("s32", "s64", "dbl")) else 32
        interleaver = av.AudioResampler("dbl" if bits == 64 else "flt")
        width, count, silent = channels * bits // 8, 0, 0
        for frame in itertools.chain([first], decoded):
            if (frame.sample_rate, len(frame.layout.channels)) != (rate, channels):
                raise ValueError("its rate or its channels change part of the way through")
            # Calls leave out what was lost or muted. Silence there keeps the rest in time.
            late = round(((frame.time or 0) - (first.time or 0)) * rate) - count
            if late > SLACK_SECONDS * rate:
                count, silent = count + late, silent + late
                spool.seek(count * width)
            for part in interleaver.resample(frame):
                spool.write(memoryview(part.planes[0])[: part.samples * width])
                count += part.samples
        if silent:
            say_once(
                f"{path.name} has gaps, {silent / rate:.3g} s in all, which are read as silence"
            )
        stated = _stated_seconds(container, track)
        if damaged or (stated and (count + PADDING) / rate < stated - SLACK_SECONDS):
            length = Length.CUT
        elif stated and "mov" in container.format.name and count / rate < stated + SLACK_SECONDS:
            count = min(count, round(stated * rate))  # The last frame is padded.
    return raw_frames(spool, f"f{bits}x{channels}", path.name, rate, length=count), length


def has_gaps(path: Path) -> bool:
    with _open(path) as container:
        track = container.streams.audio[0]
        spans = ((p.pts, p.pts + p.duration) for p in container.demux(track) if p.pts is not None)
        jumps = (start - end for (_, end), (start, _) in itertools.pairwise(spans))
        return bool(max(jumps, default=0) * track.time_base > SLACK_SECONDS)


def _open(path: Path, ignore_length: bool = False) -> Any:
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
    options |= {"ignore_length": "1"} if ignore_length else {}
    try:
        return av.open(f"file:{path}", container_options=options, **_ANY_TAGS)
    except av.FFmpegError:
        raise ValueError("it is damaged or unfinished, or is not sound in a known format") from None


def _decoded(container: Any, track: Any, name: str, damaged: list[bool]) -> Iterator[Any]:
    """A bad packet at the end is a cut, and is added to `damaged`. Elsewhere, only a tag passes."""
    last = None
    for packet in container.demux(track):
        if track.codec_context.name.startswith("amr") and 0 < packet.size <= AMR_PAUSE_BYTES:
            say_once(f"{name} leaves out its pauses, which are read as silence")
            pause = np.zeros((1, track.rate // 50), np.float32)
            frame = av.AudioFrame.from_ndarray(pause, track.format.name, track.layout.name)
            frame.sample_rate, frame.pts, frame.time_base = track.rate, packet.pts, track.time_base
            yield frame
            continue
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if last is not None and bytes(packet).startswith((b"ID3", b"TAG")):
                say_once(f"{name} joins recordings at {last:.3g} s, where a frame may be lost")
            elif last is not None:
                damaged.append(True)
            continue
        if damaged and frames and packet.size:
            raise ValueError(f"it is damaged after {last:.3g} s")
        for frame in frames:
            last = frame.time or 0
            yield frame


def _stated_seconds(container: Any, track: Any) -> float | None:
    name = container.format.name
    if name in ("aac", "amr") or (
        name == "mp3" and not track.start_time
    ):  # Guessed from the bit rate.
        return None
    if track.duration:
        return float(track.duration * track.time_base)
    if len(container.streams) > 1 or not container.duration:  # A video may outlast its sound.
        return None
    return float(container.duration / av.time_base - (track.start_time or 0) * track.time_base)
