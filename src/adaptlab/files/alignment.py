"""Two signals that belong together: one rate, and one clock."""

import re
from dataclasses import replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.signal import Samples, Signal, Time
from adaptlab.files.source import advice
from adaptlab.progress import say_once

SAME_RATE = 1e-4
"""Two crystals differ by up to 100 parts in a million."""


def shared_rate(*signals: Signal[Samples]) -> float | None:
    """The rate of signals that must be sampled together.

    Parameters
    ----------
    *signals : Signal
        Those that state a rate must agree on it.

    Returns
    -------
    float or None
        Samples a second, or None if no signal says.
    """
    known = [(signal.rate, signal.path.name) for signal in signals if signal.rate]
    for rate, name in known[1:]:
        if abs(rate / known[0][0] - 1) > SAME_RATE:
            rates = f"{known[0][1]} is sampled at {known[0][0]:g} Hz and {name} at {rate:g} Hz"
            raise ValueError(f"{rates}; resample one, or state their true rate with --rate")
    return known[0][0] if known else None


def align(
    first: Signal[Array], second: Signal[Array], *, ends: bool = True
) -> tuple[Signal[Array], Signal[Array]]:
    """Cut two tables down to the times that they share, and say so.

    Parameters
    ----------
    first, second : Signal
        They come back unchanged unless both have a time column.
    ends : bool
        If false, only leading rows are dropped, so that both start at one time. Their rates may
        then differ.

    Returns
    -------
    tuple of Signal
        The two signals. With `ends`, each row of one is at the time of that row of the other.

    Examples
    --------
    >>> from pathlib import Path
    >>> from adaptlab import files
    >>> _ = Path("u.csv").write_text("time (s),u\\n0,5\\n1,7\\n2,6\\n3,9\\n")
    >>> _ = Path("y.csv").write_text("time (s),y\\n1,3\\n2,1\\n3,4\\n4,2\\n")
    >>> u, y = files.align(files.read_signal("u.csv"), files.read_signal("y.csv"))
    >>> print(u.time.values, u.samples, y.samples)
    [1. 2. 3.] [7. 6. 9.] [3. 1. 4.]
    """
    if ends:
        shared_rate(first, second)
    if not (times := _comparable(first, second, same_step=ends)):
        return first, second
    a, b = times
    if ends:
        rows = _pairs(a, b)
    else:
        start = max(a.values[0], b.values[0])
        rows = np.arange(_row_at(a, start), len(a)), np.arange(_row_at(b, start), len(b))
    if len(rows[0]) == len(a) and len(rows[1]) == len(b):
        return first, second
    say_once(
        f"aligned by time: using {len(rows[0])} of the {len(a)} rows of {first.path.name}, "
        f"and {len(rows[1])} of the {len(b)} of {second.path.name}"
    )
    return (
        replace(first, samples=first.samples[rows[0]], time=a[rows[0]]),
        replace(second, samples=second.samples[rows[1]], time=b[rows[1]]),
    )


def shifted_to(signal: Signal[Samples], other: Signal[Samples]) -> Signal[Samples]:
    """Put a table on another's clock, so that the other can keep all its rows.

    Parameters
    ----------
    signal : Signal
        The one to move. Its nearest sample stands in for times that it lacks.
    other : Signal
        The one whose clock counts. Its rate may differ.

    Returns
    -------
    Signal
        `signal`, starting when `other` does. It is unchanged unless both have a time column.

    Examples
    --------
    >>> from pathlib import Path
    >>> from adaptlab import files
    >>> _ = Path("x.csv").write_text("time (s),x\\n2,5\\n3,7\\n4,6\\n5,9\\n")
    >>> _ = Path("d.csv").write_text("time (s),d\\n0,3\\n1,1\\n2,4\\n3,2\\n")
    >>> files.shifted_to(files.read_signal("x.csv"), files.read_signal("d.csv")).samples
    array([5., 5., 5., 7., 6., 9.])
    """
    if not (times := _comparable(signal, other, same_step=False)):
        return signal
    a, b = times
    if a.rate and b.rate:
        rows = np.arange(_row_at(a, b.values[0]), len(a)).clip(0)
    else:
        rows = _nearest(a, b.values)
    if np.array_equal(rows, np.arange(len(rows))):
        return signal
    say_once(f"aligned by time: {signal.path.name} is moved to the clock of {other.path.name}")
    return replace(signal, samples=np.asarray(signal.samples)[rows], time=None)


def _comparable(
    first: Signal[Samples], second: Signal[Samples], same_step: bool
) -> tuple[Time, Time] | None:
    """Both time columns, if they can be readings of one clock."""
    a, b = first.time, second.time
    if a is None or b is None:
        return None
    names = f"{first.path.name} and {second.path.name}"
    unless = f"to pair their rows in order, {advice('time=none')}"
    if len(zones := {_zone(a), _zone(b)}) > 1 and a.dated == b.dated:
        if zones != {"", "UTC"}:
            stated = " and ".join(_zone(time) or "none" for time in (a, b))
            raise ValueError(
                f"the zones of {names} are {stated}; write offsets such as -08:00, or {unless}"
            )
        say_once(f"only one of {names} states its zone, so the other is taken to be in UTC")
    if np.array_equal(a.values, b.values):
        return None
    steps_agree = 0.8 < a.step / b.step < 1.25  # Wide enough for jitter, and for months.
    one_unit = steps_agree or (a.in_seconds and b.in_seconds) or a.name == b.name
    if a.dated != b.dated or not one_unit:
        say_once(f"{names} count time in different ways, so they are taken to start together")
        return None
    if np.spacing(a.values[0]) > a.step / 4:
        raise ValueError(f"the times of {names} are too fine to be compared; {unless}")
    if same_step and not steps_agree:
        raise ValueError(f"the times of {names} step by {a.step:g} and {b.step:g}; {unless}")
    if a.values[0] > b.values[-1] or b.values[0] > a.values[-1]:
        spans = " and ".join(f"{time.written[0]} to {time.written[-1]}" for time in (a, b))
        raise ValueError(f"{names} have no time in common: they run from {spans}; {unless}")
    return a, b


def _zone(time: Time) -> str:
    """UTC if the offset is known, or else the zone's name, which may stand for several offsets."""
    cell = str(time.written[0])
    is_unix = time.dated and time.written.dtype.kind == "f" and time.written[0] > 1e8
    if re.search(r":\d\d.*([-+]\d\d|Z$)", cell) or is_unix:
        return "UTC"
    found = re.search(r"\b([A-Z]{2,3}T|UTC|MSK)\b", f"{cell.partition(':')[2]} {time.name}")
    return found[1].replace("GMT", "UTC") if found else ""


def _pairs(a: Time, b: Time) -> tuple[Array, Array]:
    """The rows of each that were sampled together."""
    if a.rate and b.rate:  # One shift for all rows, so that rounded times cannot drop any.
        rows = np.arange(len(b)) + _row_at(a, b.values[0])
        shared = (rows >= 0) & (rows < len(a))
    else:
        rows = _nearest(a, b.values)
        shared = _nearest(b, a.values)[rows] == np.arange(len(b))
        shared &= abs(a.values[rows] - b.values) < 0.75 * a.step  # Jitter, but not the next row.
    return rows[shared], np.flatnonzero(shared)


def _row_at(time: Time, moment: float) -> int:
    """The nearest row. Before the first, it is negative."""
    if moment < time.values[0] or time.rate:
        return round(float(moment - time.values[0]) / time.step)
    return int(_nearest(time, np.array(moment)))


def _nearest(time: Time, moments: Array) -> Array:
    return np.asarray(np.searchsorted((time.values[:-1] + time.values[1:]) / 2, moments))
