"""Which columns only say when, and the order and rate that they give to the rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.columns import UNIT_IN_BRACKETS, Clock, Column, Table
from adaptlab.files.signal import Time
from adaptlab.files.source import SECONDS, Hints, advice

_TIME = re.compile(
    r"(.* )?(times?|(date|time|unix) ?(time|stamps?)|ts|epoch|elapsed|dates?|datum|fecha|zeit"
    r"|uhrzeit|temps|tiempo|tempo|tijd|x axis|x value)( .*)?|t|years?|jahr|days?"
)
_COUNT = re.compile(r"(sample )?(index|idx|n|k|no|nr|#)|samples?|sequence|row|months?")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_PREFIXES = {"milli": "m", "micro": "u", "μ": "u", "nano": "n", "pico": "p"}

Axis = Column


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, however it is spelt."""
    unit = re.sub("|".join(_PREFIXES), lambda found: _PREFIXES[found[0]], unit.casefold())
    unit = re.sub(r"sec(ond)?s?$", "s", unit)
    return SECONDS.get(re.sub(r"^(min)(?:ute)?s?$|^(h)(?:ou)?rs?$|^(day)s$", r"\1\2\3", unit))


def names_time(label: str) -> bool:
    name, unit = _name_and_unit(label)
    return bool(_TIME.fullmatch(name) or (len(name) > 1 and not unit and seconds_in(name)))


def is_axis_name(label: str) -> bool:
    return names_time(label) or bool(_COUNT.fullmatch(_name_and_unit(label)[0]))


def find_axes(columns: Sequence[Column]) -> list[Axis]:
    """The columns that only say when: dates, those named so and in order, or a ramp at the left."""
    calendar = _calendar(columns)
    return [
        column
        for column in columns
        if column.clock or column in calendar or (columns[1:] and _is_axis(column, columns[0]))
    ]


def find_time(
    table: Table, axes: Sequence[Axis], hints: Hints
) -> tuple[Time | None, slice, list[str]]:
    """The rows' times, checked and oldest first, the slice that puts rows so, and any notes."""
    times = [axis for axis in axes if hints.time or not _counts_rows(axis)]
    if hints.time == "none" or not times:
        if hints.time in SECONDS:
            raise ValueError(f"it has no column of times in order, for time={hints.time}")
        return None, slice(None), []
    for axis in times if any(axis.clock for axis in times) else times[:1]:
        if problem := axis.fault or axis.gap:
            raise ValueError(f"{problem}; to do without its times, {advice('time=none')}")
    axis = _joined(times)
    if len(axis.values) < 2:
        return None, slice(None), []
    unit, origin = _scale(axis, hints)
    steps = np.diff(axis.values)
    backwards = bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
    if backwards and not (axis.clock or unit or _is_named(axis)):
        falls = f"column {axis} falls steadily, so the newest row may be first"
        raise ValueError(f"{falls}; {advice('time=s', 'time=none')}")
    order = slice(None, None, -1 if backwards else 1)
    values = axis.values[order] * (unit or 1) + (origin or 0)
    rate = _even_rate(values, exact=origin is not None and not (values % 60).any())
    _check_order(table, axes, axis, -steps if backwards else steps, is_even=rate is not None)
    written = axis.clock.written if axis.clock else axis.values
    notes = ["the newest row is first, so it is read from the bottom up"] * backwards
    notes += ["its times step unevenly, but rows are taken as evenly spaced"] * (rate is None)
    if axis.clock and axis.clock.dated and not unit:
        notes.append(
            f"its days and months look alike; for a rate, {advice('dates=dmy', 'dates=mdy')}"
        )
    rate = rate and (rate if unit else table.rate)
    name = axis.labels[0] if axis.labels else "time"
    if hints.time or (unit and not axis.clock and not any(map(_unit_in, axis.labels[:1]))):
        # The unit was in another row or in the hint, and must not be lost when this is written.
        short = next(short for short, seconds in SECONDS.items() if seconds == unit)
        name = name if origin is not None else f"time ({short})"
    return Time(name, written[order], values, bool(unit), origin is not None, rate), order, notes


def _even_rate(times: Array, exact: bool = False) -> float | None:
    """The rate of evenly spaced times, however coarsely they were rounded; else None.

    In `exact` times, such as dates, a longer step is a missing row and not rounding.
    """
    index = np.arange(len(times)) - (len(times) - 1) / 2
    elapsed = times - times[0]
    step = index @ elapsed / (index @ index)
    steps = np.diff(times)
    if exact and steps.max() > 1.5 * steps.min() > 0:
        return None
    # Times rounded to less than one a sample repeat; then they may stray by the rounding.
    rounding = steps[steps > 0].min() if (steps == 0).any() and step > 0 else 0.0
    stray = np.ptp(elapsed - step * index)
    if not stray < max(0.8 * step, 1.1 * rounding):  # One lost row moves the rest by a whole step.
        return None
    return rounded(1 / step, stray / (step * len(times)))


def rounded(rate: float, uncertainty: float = 0.0) -> float:
    """The shortest decimal within the relative uncertainty, so that 1/0.000125 is 8000."""
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(near for near in candidates if abs(near / rate - 1) <= max(uncertainty, 1e-9))


def _is_named(column: Column) -> bool:
    return any(map(is_axis_name, column.labels))


def _is_axis(column: Column, first: Column) -> bool:
    named = _is_named(column)
    if not (named or column is first) or column.values.dtype.kind == "c":
        return False
    steps = np.diff(column.values[np.isfinite(column.values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if max(rises, falls) <= 0.8 * (rises + falls):
        return False
    # A bare T may be a temperature.
    if (named and column.name != "T") or any(map(_unit_in, column.labels)):
        return True
    typical = np.median(steps)
    return bool(len(steps) >= 7 and np.mean(abs(steps - typical) < 0.4 * abs(typical)) > 0.98)


def _counts_rows(axis: Axis) -> bool:
    if axis.clock or any(map(names_time, axis.labels)) or any(map(_unit_in, axis.labels)):
        return False
    rises = axis.values[0] < axis.values[1]
    return (rises and _is_named(axis)) or list(axis.values[:2]) in ([0, 1], [1, 2])


def _calendar(columns: Sequence[Column]) -> list[Column]:
    """Columns of years, months, days and so on, if there are at least the first two."""
    named = {column.name.casefold(): column for column in columns}
    parts: list[Column] = []
    while len(parts) < len(_CALENDAR) and _CALENDAR[len(parts)] in named:
        parts.append(named[_CALENDAR[len(parts)]])
    return parts if parts[1:] else []


def _joined(times: Sequence[Axis]) -> Axis:
    """One column, also where the time is spread over several."""
    dates = [(axis, axis.clock) for axis in times if axis.clock and axis.clock.dated]
    hours = [(axis, axis.clock) for axis in times if axis.clock and not axis.clock.dated]
    if dates and hours and not (dates[0][0].values % 86_400).any():
        (date, day), (hour, of_day) = dates[0], hours[0]
        written = day.written + " " + of_day.written
        clock = replace(day, written=written, certain=day.certain or not np.ptp(date.values))
        return replace(date, values=date.values + hour.values % 86_400, clock=clock)
    if not dates and (calendar := _calendar(times)):
        year, month, *rest = (np.nan_to_num(axis.values) for axis in calendar)
        moments = (12 * (year - 1970) + month - 1).astype(int).astype("M8[M]").astype("M8[s]")
        for part, first, length in zip(rest, (1, 0, 0, 0), (86_400, 3600, 60, 1), strict=False):
            moments += ((part - first) * length).astype("m8[s]")
        clock = Clock(np.datetime_as_string(moments).astype(object), dated=True)
        return replace(calendar[0], labels=("date",), values=moments.astype(float), clock=clock)
    return dates[0][0] if dates else times[0]


def _scale(axis: Axis, hints: Hints) -> tuple[float | None, float | None]:
    """Seconds per unit if that is clear, and for dates the time of their zero."""
    if axis.clock:
        return 1.0 if axis.clock.certain else None, 0.0 if axis.clock.dated else None
    unit = (
        SECONDS[hints.time] if hints.time else next(filter(None, map(_unit_in, axis.labels)), None)
    )
    names = [_name_and_unit(label) for label in axis.labels if names_time(label)]
    start = axis.values[0]
    for scale in [unit] if unit else [1.0, 1e-3, 1e-6, 1e-9] * bool(names):
        if 6e8 < start * scale < 4e9:  # Unix time from 1989 to 2096, whose size shows its unit.
            return scale, 0.0
    if not unit and any(name in ("date", "datum") for name, _ in names) and 2e4 < start < 8e4:
        return 86_400.0, -25_569 * 86_400.0  # A spreadsheet's days, which count from 1900.
    # A bare "time" is in seconds, but in whole steps it is as likely to be in milliseconds.
    bare = names and not any(unit or name.startswith(("year", "date")) for name, unit in names)
    if not unit and bare and np.ptp(axis.values) < 0.999 * (len(axis.values) - 1):
        return 1.0 if (axis.values % 1).any() else None, None
    return unit, None


def _check_order(
    table: Table, axes: Sequence[Axis], axis: Axis, steps: Array, is_even: bool
) -> None:
    def refuse(what: str, where: Array, cause: str) -> ValueError:
        row = int(where.argmax()) + 1
        line = row + 1 if table.lines is None else table.lines[row]
        place = f"time {what} at row {line} of column {axis}, {cause}"
        return ValueError(f"{place}; to take the rows as they come, {advice('time=none')}")

    if (steps < 0).any():
        raise refuse("goes back", steps < 0, "as if unsorted, or with several series stacked")
    if (steps == 0).any():
        runs = np.diff(np.flatnonzero(np.r_[True, steps > 0, True]))
        others = [column for column in table.columns if column not in axes]
        # A fast logger's rounded times repeat too, but not in step with a column of keys.
        keyed = any(c.fault or 1 < len(np.unique(c.values[:1000])) <= runs.max() for c in others)
        if keyed or not is_even or not np.ptp(runs) or runs.mean() < 1.05:
            cause = "as in a long-format table, where each series needs a column of its own"
            raise refuse("is repeated", steps == 0, cause)


def _unit_in(label: str) -> float | None:
    name, unit = _name_and_unit(label)
    return seconds_in(unit or name) if name != "day" else None


def _name_and_unit(label: str) -> tuple[str, str]:
    """In lower case, from "Time (ms)", "t/ms", "time in ms", "time_ms" or "timeMs"."""
    if found := UNIT_IN_BRACKETS.search(label):
        return _name_and_unit(label[: found.start()])[0], (found[1] or found[2] or "").casefold()
    words = " ".join(re.sub(r"[-_.]| in |(?<=[a-z])(?=[A-Z])", " ", label).casefold().split())
    name, _, last = words.rpartition(" ")
    return (name, last) if name and seconds_in(last) else (words, "")
