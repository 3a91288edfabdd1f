"""Sound files. libsndfile reads those that it reads exactly, and FFmpeg's libraries the rest."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.files.frames import BLOCK, Frames
from adaptlab.files.sound.containers import Length, check_length, ogg_links
from adaptlab.files.sound.raw import raw_frames
from adaptlab.progress import say_once

COMPRESSED = {".mp3", ".m4a", ".m4b", ".mp4", ".mov", ".3gp", ".aac", ".webm", ".mkv", ".mka"}
COMPRESSED |= {".amr", ".wma"}
SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw"}
SUFFIXES |= {".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".sph", ".wave"} | COMPRESSED
_FROM_VORBIS = {3: [0, 2, 1], 5: [0, 2, 1, 3, 4], 6: [0, 2, 1, 5, 3, 4]}
_FROM_VORBIS |= {7: [0, 2, 1, 6, 5, 3, 4], 8: [0, 2, 1, 7, 5, 6, 3, 4]}


@contextmanager
def open_sound(path: Path) -> Iterator[Frames]:
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb", buffering=0))
        length = check_length(stream)
        sound = (
            None if path.suffix.lower() in COMPRESSED or length is Length.STALE else _exact(stream)
        )
        if sound is not None:
            stack.enter_context(sound)
            checks.count("channels", sound.channels, most=checks.MAX_CHANNELS)
        if sound is not None and sound.format != "OGG" and sound.seekable():
            frames = _in_place(sound, path.name)
        else:
            # These cannot seek to an exact sample, so they are decoded once, to disk.
            spool = stack.enter_context(tempfile.TemporaryFile())
            if sound is None:
                from adaptlab.files.sound.ffmpeg import decode

                frames, length = decode(path, spool, length)
            elif sound.format == "OGG":
                frames, length = _decode_ogg(path, sound, spool)
            else:
                _decode(sound, spool)
                frames = raw_frames(spool, f"f32x{sound.channels}", path.name, sound.samplerate)
        held = f"{len(frames):,} samples ({len(frames) / (frames.rate or 1):.3g} s)"
        if length is Length.CUT and len(frames):
            say_once(f"{path.name} is cut short; reading the {held} that are there")
        elif length is Length.STALE:
            say_once(f"{path.name} is longer than its header says; reading all {held}")
        yield frames


def _exact(stream: IO[bytes]) -> Any:
    """The file as libsndfile opens it, unless it would misread it or stop short."""
    stream.seek(0)
    try:
        sound = soundfile.SoundFile(stream.fileno(), closefd=False)
    except soundfile.LibsndfileError:
        return None
    try:
        if sound.format == "FLAC":  # It fails at the end if the file is cut, or states no length.
            sound.seek(sound.frames - 1)
            sound.read(1)
        if not sound.subtype.startswith("MPEG"):  # It garbles MP3 that is read in blocks.
            return sound
    except soundfile.LibsndfileError:
        pass
    sound.close()
    return None


def _in_place(sound: Any, name: str) -> Frames:
    padding = _misplaced_padding(sound)

    def read(start: int, stop: int) -> Array:
        try:
            sound.seek(start)
            if padding:
                words = sound.read(stop - start, "int32", always_2d=True)
                return np.asarray((words << padding) / 2**31)
            return np.asarray(sound.read(stop - start, always_2d=True))
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{name} is damaged: {error.error_string}") from None

    channels = tuple(range(sound.channels))
    return Frames(read, sound.frames, channels, np.dtype(float), sound.samplerate, name)


def _misplaced_padding(sound: Any) -> int:
    """Some recorders put 24 bits at the bottom of a 32-bit word, where WAV wants them on top."""
    if sound.subtype != "PCM_32" or not re.search(r"Valid Bits *: 24\b", sound.extra_info):
        return 0
    words = sound.read(BLOCK, "int32")
    return 8 if (words & 0xFF).any() and np.isin(words >> 24, (0, -1)).all() else 0


def _decode(sound: Any, spool: IO[bytes], order: Any = np.s_[:]) -> None:
    while len(block := sound.read(BLOCK, "float32", always_2d=True)):
        spool.write(block[:, order].tobytes())


def _decode_ogg(path: Path, first: Any, spool: IO[bytes]) -> tuple[Frames, Length]:
    """libsndfile stops after a chain's first recording, and closes up the gaps in each."""
    from adaptlab.files.sound.ffmpeg import decode, has_gaps

    with path.open("rb") as stream, tempfile.TemporaryDirectory() as folder:
        links, length = ogg_links(stream)
        for link in links:
            part = Path(folder, "link.ogg") if links[1:] else path
            if links[1:]:
                stream.seek(link.start)
                with part.open("wb") as copy:
                    for start in link[::BLOCK]:
                        copy.write(stream.read(min(BLOCK, link.stop - start)))
            if has_gaps(part):
                if links[1:]:
                    raise ValueError("it is a chain of recordings, and one of them has gaps")
                return decode(path, spool, length)
            with soundfile.SoundFile(part) as sound:
                if (sound.samplerate, sound.channels) != (first.samplerate, first.channels):
                    raise ValueError("its rate or its channels change part of the way through")
                stream.seek(link.start)
                _decode(sound, spool, _channel_order(sound, stream.read(1024)))
    return raw_frames(spool, f"f32x{first.channels}", path.name, first.samplerate), length


def _channel_order(sound: Any, start: bytes) -> Any:
    """Ogg has its own order for surround sound, which libsndfile neither writes nor undoes."""
    if b"libsndfile" in start or re.search(r"Channel Mapping *: (?!1\b)\d", sound.extra_info):
        return np.s_[:]
    return _FROM_VORBIS.get(sound.channels, np.s_[:])
