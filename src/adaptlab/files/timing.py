"""The order and the rate that a table's time column gives to its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.axes import (
    TIME_WORDS,
    calendar,
    is_axis_name,
    is_time_axis,
    is_unix_time,
    name_and_unit,
    names_time,
    unit_of,
)
from adaptlab.files.columns import Column, Table, Timestamps
from adaptlab.files.signal import Time
from adaptlab.files.source import DAY, SECONDS, Hints, advice

_SUBDIVISIONS = {"quarter", "month", "week", "day", "period", "hour", "hr", "weekday"}


@dataclass(frozen=True)
class Timing:
    time: Time | None = None
    newest_first: bool = False
    notes: Sequence[str] = ()


def find_timing(table: Table, axes: Sequence[Column], hints: Hints) -> Timing:
    """From the first axis that keeps good time. If none does, the first one's fault is raised."""
    if hints.time == "none":
        return Timing()
    for axis in axes[:1]:
        _check_complete(axis)
    times = [axis for axis in axes if is_time_axis(axis)]
    times = times or [axis for axis in axes if hints.time or not _counts_rows(axis)]
    # A date that never changes, such as that of the export, says nothing of the rows.
    times = [
        axis for axis in _joined(times, calendar(axes)) if np.any(axis.values != axis.values[0])
    ]
    if hints.time and not times:
        raise ValueError(f"it has no column of times in order, for time={hints.time}")
    faults = []
    for axis in times:
        try:
            return _timing(table, axes, axis, hints)
        except ValueError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
    return Timing()


def check_text(table: Table, time: Time | None, hints: Hints) -> list[str]:
    """Refuse text on which the order or the meaning of the rows may depend, or else note it."""
    if hints.time == "none":
        return []
    notes = []
    for column in table.columns:
        cells = np.array(column.text, object)
        if (kinds := len(set(cells) - {""})) < 2:
            continue
        changes = np.mean(cells[1:] != cells[:-1])
        cycles = 3 * kinds <= len(cells) and np.mean(cells[kinds:] == cells[:-kinds]) > 0.9
        has_figures = np.mean([bool(re.search(r"\d", cell)) for cell in cells]) > 0.5
        holds = f"column {column} holds {cells[0][:40]!r}"
        unless = f"to take the rows as they come, {advice('time=none')}"
        if time and time.dated and time.step >= DAY and (cycles or not has_figures):
            continue  # Beside dates, words that take turns are weekdays and the like.
        if cycles and column.name.casefold() in _SUBDIVISIONS:
            continue
        if cycles and changes > 0.9:
            cause = "as in a long-format table, where each series needs a column of its own"
            raise ValueError(f"{holds} and other words in turn, {cause}; {unless}")
        if _counts_up(cells):
            continue
        if not time and has_figures and (changes > 0.5 or names_time(column.name)):
            raise ValueError(f"{holds}, which is not a date or time that can be read; {unless}")
        if not time or changes > 0.25:
            notes.append(
                f"{holds} and other text, which is ignored: all rows are one signal, in order"
            )
    return notes


def _counts_up(cells: Array) -> bool:
    """Whether they differ only in numbers that rise, as "week 9" and "week 10" do."""
    numbers = [list(map(int, re.findall(r"\d+", cell))) for cell in cells]
    return len({re.sub(r"\d+", "", cell) for cell in cells}) == 1 and numbers == sorted(numbers)


def rounded(rate: float, uncertainty: float = 0.0) -> float:
    """The shortest decimal within the relative uncertainty, so that 1/0.000125 is 8000."""
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(near for near in candidates if abs(near / rate - 1) <= max(uncertainty, 1e-9))


def _check_complete(axis: Column) -> None:
    if problem := axis.fault or axis.gap:
        raise ValueError(f"{problem}; to do without that column, {advice('time=none')}")


def _counts_rows(axis: Column) -> bool:
    named = any(map(is_axis_name, axis.labels))
    return (named and axis.values[0] < axis.values[1]) or list(axis.values[:2]) in ([0, 1], [1, 2])


def _joined(times: Sequence[Column], parts: Sequence[Column]) -> list[Column]:
    """A date and a time of day become one column, and so do the `parts` of a calendar."""
    dates = [(axis, axis.stamps) for axis in times if axis.stamps and axis.stamps.dated]
    hours = [(axis, axis.stamps) for axis in times if axis.stamps and not axis.stamps.dated]
    if dates and hours and not (dates[0][0].values % DAY).any():
        (date, day), (hour, of_day) = dates[0], hours[0]
        certain = day.certain or not np.ptp(date.values)
        stamps = Timestamps(day.written + " " + of_day.written, True, certain, day.origin)
        parts, values = [date, hour], date.values + hour.values % DAY
    elif parts and not dates:
        year, month, *rest = (np.nan_to_num(axis.values) for axis in parts)
        moments = (12 * (year - 1970) + month - 1).astype(int).astype("M8[M]").astype("M8[s]")
        for part, first, length in zip(rest, (1, 0, 0, 0), (DAY, 3600, 60, 1), strict=False):
            moments += ((part - first) * length).astype("m8[s]")
        stamps = Timestamps(np.datetime_as_string(moments).astype(object), dated=True)
        values = moments.astype(float)
    else:
        return list(times)
    for axis in parts:
        _check_complete(axis)
    return [replace(parts[0], labels=("date",), values=values, stamps=stamps)]


def _timing(table: Table, axes: Sequence[Column], axis: Column, hints: Hints) -> Timing:
    _check_complete(axis)
    steps = np.diff(axis.values)
    backwards = bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
    if backwards and not (hints.time or is_time_axis(axis) or any(map(is_axis_name, axis.labels))):
        falls = f"column {axis} falls steadily, so the newest row may be first"
        raise ValueError(f"{falls}; {advice('time=s', 'time=none')}")
    others = [column for column in table.columns if column not in axes]
    if steps.min() == 0 and any(column.name.casefold() in _SUBDIVISIONS for column in others):
        return Timing()  # As with years beside quarters: in order, and rightly repeated.
    order = slice(None, None, -1 if backwards else 1)
    unit, origin = _scale(axis, hints)
    values = axis.values[order] * (unit or 1) + (origin or 0)
    elapsed = (axis.values[order] - axis.values[order][0]) * (unit or 1)  # Before digits are lost.
    rate = _even_rate(elapsed, exact=origin is not None and not (values % 60).any())
    _check_order(table, others, axis, -steps if backwards else steps, is_even=rate is not None)

    notes = ["the newest row is first, so it is read from the bottom up"] if backwards else []
    if rate is None:
        notes.append("its times step unevenly, but rows are taken as evenly spaced")
    elif origin is not None and not unit:
        notes.append(
            f"its days and months look alike; for a rate, {advice('dates=dmy', 'dates=mdy')}"
        )
    name = axis.labels[0] if axis.labels else "time"
    is_elapsed = origin is None and not axis.stamps
    if unit and is_elapsed and unit != unit_of(replace(axis, labels=(name,))):
        # The unit came from elsewhere, and must not be lost when this column is written.
        name = f"time ({next(short for short, seconds in SECONDS.items() if seconds == unit)})"
    written = (axis.stamps.written if axis.stamps else axis.values)[order]
    rate = rate and (rate if unit else table.rate)
    time = Time(name, written, values, bool(unit), origin is not None, rate)
    return Timing(time, backwards, notes)


def _scale(axis: Column, hints: Hints) -> tuple[float | None, float | None]:
    """Seconds per unit if that is clear, and for dates the time of their zero."""
    if axis.stamps:
        if hints.time:
            raise ValueError(f"column {axis} shows its own unit, so time= does not apply")
        return (
            1.0 if axis.stamps.certain else None,
            axis.stamps.origin if axis.stamps.dated else None,
        )
    unit, start = SECONDS[hints.time] if hints.time else unit_of(axis), axis.values[0]
    for scale in [unit] if unit else [1.0, 1e-3, 1e-6, 1e-9] * is_time_axis(axis):
        if is_unix_time(start * scale):  # Its size shows its unit.
            return scale, 0.0
    if unit or len(axis.labels) != 1:
        return unit, None
    name, other_unit = name_and_unit(axis.name)
    if name in ("date", "datum") and 2e4 < start < 8e4:
        return DAY, -25_569 * DAY  # A spreadsheet's days from 1954 to 2119. It counts from 1900.
    # A bare "time" is in seconds, but in whole steps it is as likely to be in milliseconds.
    bare = re.fullmatch(rf"(.* )?({TIME_WORDS})|t", name) and not other_unit
    fine = np.ptp(axis.values) < 0.999 * (len(axis.values) - 1) and (axis.values % 1).any()
    return 1.0 if bare and fine else None, None


def _even_rate(times: Array, exact: bool) -> float | None:
    """The rate of evenly spaced times, however coarsely they were rounded; else None.

    In `exact` times, such as dates, a longer step is a missing row and not rounding.
    """
    steps = np.diff(times)
    if exact and steps.max() > 1.5 * steps.min() > 0:
        return None
    index = np.arange(len(times)) - (len(times) - 1) / 2
    step = index @ times / (index @ index)
    # Times rounded to less than one a sample repeat; then they may stray by the rounding.
    rounding = steps[steps > 0].min() if (steps == 0).any() and step > 0 else 0.0
    stray = np.ptp(times - step * index)
    # One lost row moves the rest by a whole step. Both factors leave a margin for the fit's error.
    if not stray < max(0.8 * step, 1.1 * rounding):
        return None
    return rounded(1 / step, stray / (step * len(times)))


def _check_order(
    table: Table, others: Sequence[Column], axis: Column, steps: Array, is_even: bool
) -> None:
    def refuse(what: str, where: Array, cause: str) -> ValueError:
        row = int(where.argmax()) + 1
        line = row + 1 if table.lines is None else table.lines[row]
        place = f"time {what} at row {line} of column {axis}, {cause}"
        return ValueError(f"{place}; to take the rows as they come, {advice('time=none')}")

    if (steps < 0).any():
        raise refuse("goes back", steps < 0, "as if unsorted, or with several series stacked")
    if (steps == 0).any():
        # A fast logger's rounded times repeat too: often, in runs that differ, and beside no key.
        runs = np.diff(np.flatnonzero(np.r_[True, steps > 0, True]))
        keyed = any(c.fault or 1 < len(np.unique(c.values[:1000])) <= runs.max() for c in others)
        if keyed or not is_even or not np.ptp(runs) or runs.mean() < 1.05:
            cause = "as in a long-format table, where each series needs a column of its own"
            raise refuse("is repeated", steps == 0, cause)
