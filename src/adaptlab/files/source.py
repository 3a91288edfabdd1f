"""A signal's source is `FILE`, or `FILE:` and a list of columns and hints."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

DAY = 86_400.0
SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
SECONDS |= {"min": 60.0, "h": 3600.0, "day": DAY}

_HINTS = {
    "decimal": ("point|comma", "point or comma"),
    "dates": ("dmy|mdy|ymd", "dmy, mdy or ymd"),
    "time": ("|".join([*SECONDS, "none"]), f"{', '.join(SECONDS)} or none"),
    "header": (r"\d+|none", "a row's number or none"),
    "missing": (r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?|none", "a number or none"),
}


@dataclass(frozen=True)
class Hints:
    """The user's word on what a table leaves open, as in `run.csv:speed,decimal=comma`."""

    decimal: str | None = None
    dates: str | None = None
    time: str | None = None
    header: str | None = None
    missing: str | None = None

    @property
    def mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]

    def refuse(self, *names: str) -> None:
        """Those that this kind of file cannot obey. Doing without something is always possible."""
        for name in names:
            if getattr(self, name) not in (None, "none"):
                raise ValueError(f"{name}= does not apply to this kind of file")


def parse_source(source: str) -> tuple[Path, str, Hints]:
    """The file, the choice of columns, and the hints."""
    path, items = _split(source)
    choice, hints = [], {}
    for item in items.split(","):
        key, equals, value = (part.strip().lower() for part in item.partition("="))
        if not (equals and key in _HINTS):
            choice.append(item)
        elif re.fullmatch(_HINTS[key][0], value):
            hints[key] = value
        else:
            raise ValueError(f"{path.name}: {key}= takes {_HINTS[key][1]}, not {value!r}")
    return path, ",".join(choice).strip(), Hints(**hints)


def advice(*hints: str) -> str:
    """How every message offers a hint."""
    return f"add {' or '.join(hints)} after the file's name, as in FILE:COLUMN,{hints[0]}"


def _split(source: str) -> tuple[Path, str]:
    """The longest part that names a file is the path, so either side may contain colons."""
    ends = [len(source), *(k for k in reversed(range(len(source))) if source[k] == ":")]
    for end in ends:
        if os.path.isfile(source[:end]):  # noqa: PTH113 - unlike Path, never raises
            return Path(source[:end]), source[end + 1 :]
    if any(source[:end] and os.path.exists(source[:end]) for end in ends):  # noqa: PTH110
        raise OSError(f"{source} is not an ordinary file")
    raise FileNotFoundError(f"there is no file {source}")
