"""From dates and times of day, in any usual spelling, to seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptlab.checks import Array
from adaptlab.files.columns import Timestamps
from adaptlab.files.source import DAY, advice
from adaptlab.files.tables.cells import Cells

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

# A column has few different days. So dateutil reads each of them once, and Arrow reads the hours.
_MOMENT = (
    r"^(?P<day>.*?)(?:[ T_,:]*(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"(?:[.,](?P<fraction>\d+))?\s*(?:(?P<half>[AaPp])(?:\.?[Mm]\.?|\b))?\s*(?:[A-Z]{1,4})?"
    r"(?:(?P<east>[-+]\d\d):?(?P<east_minute>\d\d)?)?(?P<year> \d{4})?)?$"
)
_DAY = re.compile(
    r".*(\d+([-/.]) ?\d+\2 ?\d+|\d{4}[-/]\d|\d[-/]\d{4}|\d{8}|\d{4}[- ]?[qwm]\d|q\d[- ]\d{4}|\d年"
    rf"|(?<![a-z]){MONTH}).*",
    re.IGNORECASE,
)
_IN_FIGURES = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d\d|\d{4})")
_MONTH_AND_NUMBER = re.compile(r"([A-Za-z]+)[- ](\d\d)")
_DURATION = re.compile(r"(\d+) days?")
_CENTURY = 36_525 * DAY
_AS_EVEN = 0.5  # Relative deviations of the steps this close are alike: weekends alone add as much.


def is_time(cell: str) -> bool:
    parts = re.match(_MOMENT, cell)
    if not parts or not parts["day"]:
        return bool(parts and parts["hour"])
    return any(math.isfinite(_midnight(parts["day"], order)) for order in ("dmy", "mdy"))


def read_times(cells: Cells, order: str | None) -> tuple[Array, Timestamps]:
    """Seconds, or NaN for a cell that is no time. `order` is that of day, month and year."""
    written = cells.to_numpy(zero_copy_only=False)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(iso := pa.timestamp("ns", zone))  # Failing is slow, so fail early.
            nanoseconds = cells.cast(iso).cast(pa.int64()).to_numpy()
            origin = int(nanoseconds[0] // (DAY * 1e9) * DAY)
            return nanoseconds // 10**9 - origin + nanoseconds % 10**9 / 1e9, Timestamps(
                written, True, origin=origin
            )
    parts = pc.extract_regex(cells, _MOMENT)
    days = pc.binary_join_element_wise(
        parts.field("day"), parts.field("year"), pa.scalar("", cells.type)
    ).dictionary_encode()
    spellings, which = days.dictionary.to_pylist(), days.indices.to_numpy()
    hours, has_hours = _time_of_day(parts)
    if all(not day or _DURATION.fullmatch(day) for day in spellings):
        elapsed = np.array([int(day.split()[0]) if day else 0 for day in spellings])[which] * DAY
        seconds = np.where(has_hours, elapsed + hours, np.nan)
        if has_hours.all() and seconds.max() < DAY:  # A fall of over 18 hours passes midnight.
            seconds += DAY * np.r_[0, np.cumsum(-np.round(np.diff(seconds) / (1.5 * DAY)))]
        # 12:34 may be hours and minutes, or minutes and seconds.
        return seconds, Timestamps(
            written, dated=False, certain=bool(re.search(r":.*[:.,]|[Mm]", written[0]))
        )
    readings = []
    for each in [order] if order else _orders(spellings):
        midnights = np.array([_midnight(day, each) for day in spellings])[which]
        readings.append(midnights if re.search(r"\d{4}", spellings[0]) else _one_run(midnights))
    best, certain = _likeliest([midnights + hours for midnights in readings], written)
    origin = np.nan_to_num(readings[best][0])
    return readings[best] - origin + hours, Timestamps(written, True, certain, origin)


def _one_run(midnights: Array) -> Array:
    """Years of two figures run on from row to row, and end by 2068, as in POSIX."""
    turns = np.round(np.nan_to_num(np.diff(midnights, prepend=midnights[0])) / _CENTURY)
    midnights = midnights - _CENTURY * turns.cumsum()
    return np.asarray(midnights - _CENTURY * np.floor(np.fmax.reduce(midnights) / _CENTURY + 0.01))


def _time_of_day(parts: pa.StructArray) -> tuple[Array, Array]:
    def has(name: str, start: str = ".") -> Array:
        return np.array(pc.match_substring_regex(parts.field(name), f"^{start}"))

    def value(name: str) -> Array:
        return np.array(pc.ascii_lpad(parts.field(name), 1, "0").cast(pa.float64()))

    hour = np.where(has("half"), value("hour") % 12 + 12 * has("half", "[Pp]"), value("hour"))
    minutes = 60 * hour + value("minute")
    east = 60 * value("east") + np.copysign(value("east_minute"), value("east"))
    fraction = value("fraction") / 10.0 ** np.array(pc.binary_length(parts.field("fraction")))
    stopwatch = has("fraction") & ~has("second")  # 12:34.5
    seconds = np.where(stopwatch, minutes, 60 * (minutes - east) + value("second"))
    return seconds + fraction, has("hour")


def _orders(days: list[str]) -> list[str]:
    """The orders of day, month and year that this spelling may have."""
    if all(re.fullmatch(r"[0-3]?\d\. ?(0?\d|1[012])\. ?\d{4}", day) for day in days if day):
        return ["dmy"]
    if any(_IN_FIGURES.fullmatch(day) or _MONTH_AND_NUMBER.fullmatch(day) for day in days):
        return ["dmy", "mdy", "ymd"]
    return ["dmy"]


def _likeliest(readings: list[Array], written: Array) -> tuple[int, bool]:
    """Which reading puts the rows in order, and whether it is alone in its spacing."""
    steps = [np.diff(seconds) for seconds in readings]
    ordered = [k for k, step in enumerate(steps) if (step >= 0).all() or (step <= 0).all()]
    if not ordered or len(written) < 2:
        return int(np.isnan(readings).sum(axis=1).argmin()), True
    if len({np.sign(steps[k].sum()) for k in ordered}) > 1:
        span = f"whether {written[0]} is before {written[-1]} depends on which figure is the day"
        raise ValueError(f"{span}; {advice('dates=dmy', 'dates=mdy')}")
    spread = {k: steps[k].std() / (abs(steps[k]).mean() or 1) for k in ordered}
    best = min(spread, key=spread.__getitem__)
    # Read the wrong way, hourly rows come in bursts. But daily ones are as even as monthly ones.
    rivals = [k for k in ordered if spread[k] < spread[best] + _AS_EVEN]
    return best, all(np.allclose(steps[k], steps[best], atol=1e-5) for k in rivals)


def _midnight(day: str, order: str) -> float:
    """When the day starts, or NaN if it is no date in this order."""
    from dateutil import parser

    if found := _DURATION.fullmatch(day):
        return DAY * int(found[1])
    if not _DAY.fullmatch(day) or not re.search(r"\d\d", day):
        return math.nan
    if quarter := re.search(r"[Qq]([1-4])", day):
        day = f"{day.replace(quarter[0], '').strip('- ')}-{3 * int(quarter[1]) - 2}"
    if order == "ymd":
        day = _MONTH_AND_NUMBER.sub(r"\2 \1 1", day) if _MONTH_AND_NUMBER.fullmatch(day) else day
    figures = _IN_FIGURES.fullmatch(day)
    try:
        if re.fullmatch(r"\d{4}-?W\d\d(-?\d)?", day):
            return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        date = parser.parse(
            re.sub(r"[年月]|(?<=\d{4})M(?=\d)", "-", day).rstrip("日-"),
            default=datetime(2000, 1, 1, tzinfo=UTC),
            dayfirst=bool(figures) and order == "dmy",
            yearfirst=order == "ymd",
        )
    except (ValueError, OverflowError):
        return math.nan
    # The library swaps day and month rather than fail.
    stated = figures and tuple(int(figures[1 + order.index(letter)]) for letter in "dm")
    return math.nan if stated and stated != (date.day, date.month) else date.timestamp()
