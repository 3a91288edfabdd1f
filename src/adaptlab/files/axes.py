"""Which columns only say when, and what their names say of the unit."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from adaptlab.files.columns import UNIT_IN_BRACKETS, Column
from adaptlab.files.source import SECONDS

TIME_WORDS = (
    r"times?|(date|time|unix) ?(time|stamps?)|ts|epoch|elapsed|zeit|uhrzeit|temps|tiempo|tempo"
    r"|tijd|x axis|x value"
)
_TIME = re.compile(rf"(.* )?({TIME_WORDS}|dates?|datum|fecha)( .*)?|t|years?|jahr|days?")
_COUNT = re.compile(r"(sample )?(index|idx|n|k|no|nr|#)|samples?|sequence|row|months?")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_PREFIXES = {"milli": "m", "micro": "u", "μ": "u", "nano": "n", "pico": "p"}


def find_axes(columns: Sequence[Column]) -> list[Column]:
    """Dates, columns that are named as time or a count and are in order, or a ramp at the left."""
    parts = calendar(columns)
    return [
        column
        for column in columns
        if column.stamps or column in parts or _is_axis(column, columns)
    ]


def _is_axis(column: Column, columns: Sequence[Column]) -> bool:
    named = any(map(is_axis_name, column.labels))
    if not (named or column is columns[0]) or column.values.dtype.kind == "c":
        return False
    if len(columns) == 1 and (column.name == "T" or not names_time(column.name)):
        return False  # A table's only numbers are its signal, unless they are called time.
    steps = np.diff(column.values[np.isfinite(column.values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    # A few steps the other way are a fault in an axis. More of them make it a signal.
    if max(rises, falls) <= 0.8 * (rises + falls) or rises + falls < min(2, len(steps)):
        return False
    if (named and column.name != "T") or unit_of(column):  # A bare T may be a temperature.
        return True
    if len(steps) >= 7 and any(is_unix_time(column.values[0] / 1000**k) for k in range(4)):
        return True
    # With no name to go by, it takes eight rows, and steps that only rounding or a rare gap upsets.
    typical = np.median(steps)
    return bool(len(steps) >= 7 and np.mean(abs(steps - typical) < 0.4 * abs(typical)) > 0.98)


def calendar(columns: Sequence[Column]) -> list[Column]:
    """Columns of years, months, days and so on, if there are at least the first two."""
    named = {column.name.casefold(): column for column in columns}
    parts = [named[name] for name in takewhile(named.__contains__, _CALENDAR)]
    return parts if parts[1:] else []


def is_time_axis(axis: Column) -> bool:
    """Whether its cells, unit or name show that it holds time."""
    return bool(axis.stamps or unit_of(axis) or any(map(names_time, axis.labels)))


def is_unix_time(seconds: float) -> bool:
    """From 1989 to 2096."""
    return bool(6e8 < seconds < 4e9)


def is_axis_name(label: str) -> bool:
    return names_time(label) or bool(_COUNT.fullmatch(name_and_unit(label)[0]))


def names_time(label: str) -> bool:
    name, unit = name_and_unit(label)
    return bool(_TIME.fullmatch(name) or (len(name) > 1 and not unit and seconds_in(name)))


def unit_of(column: Column) -> float | None:
    """Seconds per unit, if a label has one. A column named "day" numbers its days."""
    words = (unit or name for name, unit in map(name_and_unit, column.labels) if name != "day")
    return next(filter(None, map(seconds_in, words)), None)


def name_and_unit(label: str) -> tuple[str, str]:
    """In lower case, from "Time (ms)", "t/ms", "time in ms", "time_ms" or "timeMs"."""
    if found := UNIT_IN_BRACKETS.search(label := unicodedata.normalize("NFKC", label)):
        return name_and_unit(label[: found.start()])[0], (found[1] or found[2] or "").casefold()
    words = " ".join(re.sub(r"[-_.]| in |(?<=[a-z])(?=[A-Z])", " ", label).casefold().split())
    name, _, last = words.rpartition(" ")
    return (name, last) if name and seconds_in(last) else (words, "")


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, however it is spelt."""
    unit = re.sub("|".join(_PREFIXES), lambda found: _PREFIXES[found[0]], unit.casefold())
    unit = re.sub(r"sec(ond)?s?$", "s", unit)
    return SECONDS.get(re.sub(r"^(min)(?:ute)?s?$|^(h)(?:ou)?rs?$|^(day)s$", r"\1\2\3", unit))
