"""Whether a sound file is as long as it says. Decoders read a cut one short, with no word."""

import struct
from enum import Enum, auto
from typing import IO

_WHOLE_LENGTH = {
    b"FORM": (">4xI", 8),
    b"RF64": ("<20xQ", 8),
    b"riff": ("<16xQ", 0),
    b".snd": (">4x2I", 0),
}
"""For AIFF, RF64, Wave64 and AU: the fields that sum to the file's length, and what they omit."""


class Length(Enum):
    TRUE = auto()
    CUT = auto()
    """The file ends before its samples do."""
    STALE = auto()
    """Samples run on past the stated length, as when a recorder lost power."""


def check_length(stream: IO[bytes]) -> Length:
    size = stream.seek(0, 2)
    stream.seek(0)
    start = stream.read(28).ljust(28)
    if start[:4] in (b"RIFF", b"RIFX"):
        return _wave_length(stream, size, "<" if start[:4] == b"RIFF" else ">")
    if start[:4] == b"caff":
        place = 8
        while place < size:  # From chunk to chunk.
            stream.seek(place + 4)
            place += 12 + int.from_bytes(stream.read(8))
        return _compare(place, size)
    if start[:4] in _WHOLE_LENGTH:
        form, omitted = _WHOLE_LENGTH[start[:4]]
        return _compare(sum(struct.unpack_from(form, start)) + omitted - 1, size)  # Less padding.
    return Length.TRUE


def _compare(stated: int, present: int) -> Length:
    """Into a pipe, programs write about the largest length that the field holds, signed or not."""
    unknown = any(abs(stated - largest) <= 1 << 24 for largest in (2**31, 2**32, 2**63, 2**64))
    return Length.CUT if stated > present and not unknown else Length.TRUE


def _wave_length(stream: IO[bytes], size: int, order: str) -> Length:
    stream.seek(12)
    while len(header := stream.read(8)) == 8:
        name, length = struct.unpack(f"{order}4sI", header)
        if name == b"data":
            if (end := stream.tell() + length) >= size - 8:
                return _compare(length, size - stream.tell())
            stream.seek(end)
            after = stream.read(9)
            # What follows the samples is another chunk, perhaps after padding, or a tag.
            for chunk in (after[:8], after[1:]):
                named = all(32 <= letter < 127 for letter in chunk[:4])
                fits = struct.unpack(f"{order}4xI", chunk)[0] <= size - end
                if (named and fits) or chunk.startswith((b"ID3", b"TAG")):
                    return Length.TRUE
            stream.seek(end)
            blocks = iter(lambda: stream.read(1 << 16), b"")  # Or zeros, to fill out a sector.
            return Length.STALE if any(block.strip(b"\0") for block in blocks) else Length.TRUE
        stream.seek(length + length % 2, 1)
    return Length.TRUE


def ogg_links(stream: IO[bytes]) -> tuple[list[range], Length]:
    """The bytes of each recording in a chain of them, and whether the last is whole."""
    size, starts = stream.seek(0, 2), []
    place, first, ended = stream.seek(0), False, False
    while len(header := stream.read(27)) == 27 and header.startswith(b"OggS"):
        if header[5] & 2 and not first:
            starts.append(place)
        place = stream.seek(sum(stream.read(header[26])), 1)
        first, ended = bool(header[5] & 2), bool(header[5] & 4) and place <= size
    links = list(map(range, starts, [*starts[1:], size]))
    return links, Length.TRUE if ended else Length.CUT
