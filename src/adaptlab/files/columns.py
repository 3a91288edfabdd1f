"""The columns that a file offers, and the user's choice among them."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.source import Hints, advice

MAX_TABLE_BYTES = 1 << 30
MAX_TABLE_VALUES = 100_000_000
_CODES = [-99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99_999, -999_999]
_CODES += [999.9, 9999, 9999.9, 99_999, 999_999, 9.9e37, 9.91e37]
"""What weather stations, well logs and laboratory instruments write for "no value"."""
UNIT_IN_BRACKETS = re.compile(r"\s*(?:[(\[]\s*(.*?)\s*[)\]]|/\s*(\S+))$")


@dataclass(frozen=True, eq=False)
class Timestamps:
    """Marks a column of dates or times of day, whose values are now seconds."""

    written: Array
    dated: bool
    certain: bool = True
    """False if another reading keeps the order of the rows but not their spacing."""
    origin: float = 0.0
    """The midnight from which the values count. From 1970, a float would be too coarse."""


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    """Its place in the file, counted from 1."""
    labels: tuple[str, ...] = ()
    """Its name first, then whatever else stands above it, such as a unit."""
    values: Array = field(default_factory=lambda: np.empty(0))
    fault: str | None = None
    """Why it cannot be used. This is an error only if the column is needed."""
    gap: str | None = None
    """Where its first missing value is. Those are NaN among the `values`."""
    group: str | None = None
    """The matrix that it belongs to."""
    stamps: Timestamps | None = None
    text: Sequence[str] = ()
    """Its first cells, if they are neither numbers nor times."""

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else f"column {self.number}"

    def __str__(self) -> str:
        return f"{self.number} ({self.name[:40]})" if self.labels else str(self.number)


@dataclass(frozen=True, eq=False)
class Table:
    columns: Sequence[Column]
    rate: float | None = None
    """As stated outside the columns."""
    notes: Sequence[str] = ()
    lines: Array | None = None
    """Each row's number in the file, if that is not simply its place."""


def array_column(
    number: int, labels: tuple[str, ...], values: Array, group: str | None = None
) -> Column:
    """A column from numbers that a file holds in binary."""
    values = np.array(values, complex if values.dtype.kind == "c" else float)

    def first(bad: Array) -> str | None:
        row = int(bad.argmax())
        return (
            f"row {row + 1}, column {Column(number, labels)} is {values[row]}" if bad[row] else None
        )

    return Column(number, labels, values, first(np.isinf(values)), first(np.isnan(values)), group)


def coded_gaps(column: Column, lines: Array | None, hints: Hints) -> Column:
    """A usual code is a gap if it lies further from the other values than they spread."""
    values = column.values
    if column.stamps or not len(values):
        return column
    codes = np.array([float(hints.missing.replace("none", "nan"))] if hints.missing else _CODES)
    with np.errstate(over="ignore"):
        codes = np.r_[codes, codes.astype(np.float32)]  # The file may hold single precision.
    if not hints.missing:
        if not np.isin([np.fmin.reduce(values), np.fmax.reduce(values)], codes).any():
            return column
        others = values[np.isfinite(values) & ~np.isin(values, codes)].real
        spread = np.ptp(others) if len(others) else 0
        codes = codes[[spread > 0 and abs(others - code).min() > spread for code in codes]]
    if not (coded := np.isin(values, codes)).any():
        return column
    row = int(coded.argmax())
    place = f"row {row + 1 if lines is None else lines[row]}, column {column.number}"
    unless = "" if hints.missing else f"; if it is a sample, {advice('missing=none')}"
    gap = f"{place} holds {values[row]:g}, a mark for no value{unless}"
    return replace(column, values=np.where(coded, np.nan, values), gap=column.gap or gap)


def check_bytes(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_TABLE_BYTES >> 30} GiB")


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))


def check_size(values: int) -> None:
    if values > MAX_TABLE_VALUES:
        raise ValueError(f"it holds more than the limit of {MAX_TABLE_VALUES:,} values")


def listing(columns: Sequence[Column]) -> str:
    more = f", … {columns[-1]}" if len(columns) > 24 else ""
    return ", ".join(map(str, columns[:24])) + more


def select(
    columns: Sequence[Column], offered: Sequence[Column], choice: str, many: bool, file: str
) -> list[Column]:
    """The chosen columns or, with no choice, the only thing on offer."""
    chosen = _choose(columns, choice) if choice else list(offered)
    if not chosen:
        why = next((f" ({c.gap or c.fault})" for c in columns if c.gap or c.fault), "")
        raise ValueError(f"it holds times but no signal{why}; to read them, choose as in {file}:1")
    together = choice or (chosen[0].group is not None and len({c.group for c in chosen}) == 1)
    if len(chosen) > 1 and not (together and many):
        example = f"{file}:{chosen[0].number}"
        raise ValueError(f"choose one of the columns {listing(chosen)}, as in {example}")
    return chosen


def _choose(columns: Sequence[Column], choice: str) -> list[Column]:
    """The columns named by numbers, ranges such as 7-9, or names, separated by commas."""
    whole = not re.fullmatch(r"[\d\s,-]*", choice) and _named(columns, choice)
    parts = [choice] if whole else choice.split(",")
    chosen = [column for part in parts for column in _find(columns, part.strip())]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"{choice!r} names a column twice")
    return chosen


def _find(columns: Sequence[Column], part: str) -> list[Column]:
    if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", part):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        found = [column for column in columns if first <= column.number <= last]
        if found and len(found) == last - first + 1:
            return found
    if found := [column for column in columns if column.group == part]:
        return found
    found = _named(columns, part)
    if len(found) > 1:
        raise ValueError(f"{part!r} could be column {listing(found)}; choose by number")
    if not found:
        known = f"the columns are {listing(columns)}"
        if not part[:1].isdigit() and not any(column.labels for column in columns):
            known = f"no row holds one name for each column, so choose from {listing(columns)}"
        raise ValueError(f"there is no column {part!r}; {known}")
    return found


def _named(columns: Sequence[Column], name: str) -> list[Column]:
    """Exact names win over those that differ in case or spaces, and those over missing units."""
    for spell in (str, _loosely, lambda label: _loosely(UNIT_IN_BRACKETS.sub("", label))):
        for depth in (1, None):
            found = [c for c in columns if spell(name) in map(spell, c.labels[:depth])]
            if found and name:
                return found
    return []


def _loosely(label: str) -> str:
    return "".join(label.casefold().lstrip("'").replace("_", " ").split())
