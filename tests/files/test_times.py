"""Dates and times: their spellings, the order of rows, and two tables on one clock."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from adaptlab import files
from adaptlab.files import read_signal

V = np.random.default_rng(0).normal(size=80).round(4)
START = datetime(2023, 12, 20, 21, 30, tzinfo=UTC)
DAY, HOUR = 86_400, 3600


@pytest.fixture
def save(tmp_path):
    def save(heading, times, values=V, name="table.csv", separator=";"):
        rows = [f"{time}{separator}{value}" for time, value in zip(times, values, strict=False)]
        (tmp_path / name).write_text("\n".join([heading, *rows, ""]), "utf-8")
        return str(tmp_path / name)

    return save


def spelt(spelling, step, start=START, count=None):
    return [f"{start + timedelta(seconds=k * step):{spelling}}" for k in range(count or len(V))]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("spelling", "step"),
    [
        *((day, DAY) for day in ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d")),
        *((day, DAY) for day in ("%d-%m-%Y", "%m/%d/%y", "%d.%m.%y", "%Y%m%d", "%Y年%m月%d日")),
        *((day, DAY) for day in ("%d-%b-%y", "%b %d, %Y", "%d %B %Y", "%A, %B %d, %Y", "%d%b%Y")),
        ("%G-W%V", 7 * DAY),
        ("%Y-%m-%dT%H:%M:%SZ", HOUR),
        ("%Y-%m-%d %H:%M:%S UTC", HOUR),
        ("%m/%d/%Y %I:%M %p", HOUR),
        ("%d.%m.%Y %H:%M:%S,%f", 0.125),
        ("%a, %d %b %Y %H:%M:%S %z", 6 * HOUR),
        ("%a %b %d %H:%M:%S %Y", 6 * HOUR),
        ("%d/%b/%Y:%H:%M:%S", HOUR),
        ("%Y%m%dT%H%M%S", HOUR),
        ("%H:%M:%S", HOUR),
        ("%I:%M:%S %p", 600),
        ("%M:%S.%f", 0.5),
        ("%d/%m/%Y;%H:%M", HOUR),
        ("%Y;%m;%d", DAY),
    ],
)
def test_any_spelling_gives_the_order_and_the_rate(save, capsys, spelling, step, order):
    names = ["Date", "Date;Time", "Year;Month;Day"][spelling.count(";")]
    name = f"{spelling.encode().hex()}.csv"  # A note is said once for each name.
    signal = read_signal(save(f"{names};v", spelt(spelling, step)[::order], V[::order], name))
    assert np.array_equal(signal.samples, V)
    assert signal.rate == pytest.approx(1 / step)
    assert ("newest row is first" in capsys.readouterr().err) == (order < 0)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%b-%y", "%m/%Y", "%d/%m/%Y", "%B %Y"])
def test_months_newest_first(save, spelling):
    months = [f"{datetime(2015 + k // 12, 1 + k % 12, 1):{spelling}}" for k in range(len(V))]
    assert np.array_equal(read_signal(save("when;v", months[::-1], V[::-1])).samples, V)


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("period", [f"{2000 + k // 4}Q{1 + k % 4}" for k in range(80)]),
        ("period", [f"{2000 + k // 12}M{1 + k % 12:02}" for k in range(80)]),
        ("Year", range(1900, 1980)),
        ("index", range(80)),
        ("Time (s)", np.arange(80) / 8),
        ("Date", range(45_000, 45_080)),
        ("elapsed", [f"{k // 24} days {k % 24:02}:00:00" for k in range(80)]),
    ],
)
def test_other_axes_newest_first(save, heading, times):
    assert np.array_equal(read_signal(save(f"{heading};v", times[::-1], V[::-1])).samples, V)


@pytest.mark.parametrize("spelling", ["%d %b %Y", "%B %d, %Y", "%Y-%m-%d %H:%M", "%Y%m%d"])
def test_dates_between_blanks_and_with_no_names(save, spelling):
    signal = read_signal(save("", spelt(spelling, DAY)[::-1], V[::-1], separator=" "))
    assert np.array_equal(signal.samples, V)


@pytest.mark.parametrize(
    ("heading", "cells", "rate"),
    [
        ("exported;time", [f"2024-01-01;{k / 8}" for k in range(80)], 8),
        ("Date;t", [f"2024-01-0{1 + k // 40};{k / 8}" for k in range(80)], 8),
        ("start;end", [f"{day};{day * (day[-1] > '0')}" for day in spelt("%F", DAY)], 1 / DAY),
        ("Year;Quarter", [f"{2000 + k // 4};{1 + k % 4}" for k in range(80)], None),
        ("firmware;unit", [f"1.2.3;DEC{k // 30}" for k in range(80)], None),
    ],
)
def test_what_only_looks_like_the_time_is_passed_over(save, heading, cells, rate):
    signal = read_signal(save(f"{heading};v", cells) + ":v")
    assert np.array_equal(signal.samples, V)
    assert signal.rate == pytest.approx(rate)


def test_zones_make_local_times_even(save):
    moments = [START + timedelta(hours=k) for k in range(80)]
    local = [
        f"{moment + timedelta(minutes=shift):%d.%m.%Y %H:%M}{zone}"
        for moment, (shift, zone) in zip(
            moments, [(-210, "-03:30"), (60, "+0100")] * 40, strict=True
        )
    ]
    signal = read_signal(save("when;v", local))
    assert signal.time.values.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize("zone", ["PST", "PDT", "AEST", "AST", "MST", "CET"])
@pytest.mark.parametrize("hours", ["%H:%M", "%I:%M %p"])
def test_the_name_of_a_zone_is_not_half_of_the_day(save, zone, hours):
    signal = read_signal(save("when;v", spelt(f"%Y-%m-%d {hours} {zone}", HOUR)))
    assert signal.time.values.tolist() == [START.timestamp() + k * HOUR for k in range(len(V))]


def test_day_and_month_matter_only_if_the_order_depends_on_them(save):
    early = read_signal(save("day;v", [f"{day:02}/03/2024" for day in range(1, 11)]))
    assert (early.samples.tolist(), early.rate) == (V[:10].tolist(), None)
    hourly = spelt("%d/%m/%Y %H:%M", HOUR, START.replace(day=2))
    assert read_signal(save("day;v", hourly)).rate == pytest.approx(1 / HOUR)
    path = save("day;v", ["01/06/2024", "02/05/2024", "03/04/2024"])
    with pytest.raises(ValueError, match="dates=dmy or dates=mdy"):
        read_signal(path)
    assert read_signal(f"{path}:dates=mdy").samples.tolist() == V[:3].tolist()
    assert read_signal(f"{path}:v,dates=dmy").samples.tolist() == V[2::-1].tolist()


@pytest.mark.parametrize(
    ("heading", "times", "message"),
    [
        (
            "time;k;v",
            [f"{k // 2 / 100};{'AB'[k % 2]}" for k in range(1, 81)],
            "row 4 .* long-format",
        ),
        ("time;k;v", [f"{k // 3 / 100};{k % 3}" for k in range(80)], "long-format"),
        ("time;v", [k // 2 / 100 for k in range(80)], "long-format"),
        ("Date;v", sorted(spelt("%Y/%m/%d", DAY, count=40) * 2), "long-format"),
        ("Date;v", spelt("%d %b %Y", DAY, count=40) * 2, "goes back at row 42"),
        ("time;v", [k / 8 for k in (*range(9), 8, *range(9, 79))], "repeated at row 11"),
        ("x;v", [f"{k} März 2024" for k in range(31, 0, -1)], "not a date or time"),
        ("Date;v", [*spelt("%d/%m/%Y", DAY)[:5], "31/02/2024", "01/03/2024"], "row 7, column 1"),
        ("x;v", np.arange(80, 0, -1) / 2, "falls steadily"),
    ],
)
def test_times_out_of_order_are_refused_unless_set_aside(save, heading, times, message):
    path = save(heading, times)
    with pytest.raises(ValueError, match=f"{message}.*time=none"):
        read_signal(f"{path}:v")
    assert np.array_equal(read_signal(f"{path}:v,time=none").samples, V[: len(times)])


@pytest.mark.parametrize(
    ("name", "first", "step", "rate"),
    [
        *((name, 0, 0.5, 2000) for name in ("ms", "timeMs", "t_ms", "Zeit [ms]", "t/ms", "millis")),
        *((name, 0, 0.5, 2e6) for name in ("Time in µs", "elapsedMicros", "TIME_USEC")),
        ("Time （s）", 0, 0.5, 2),
        ("Time (min)", 0, 0.5, 1 / 30),
        ("hours", 0, 2, 1 / 7200),
        ("timestamp", 1_700_000_000, 2, 0.5),
        ("timestamp", 1_700_000_000_000, 10, 100),
        ("epoch", 1_700_000_000_000_000, 125, 8000),
        ("time", 1_700_000_000_000_000_000, 10**7, 100),
        ("timestamp", 5000, 10, None),
        ("time (samples)", 0, 0.5, None),
        ("time_ticks", 0, 0.5, None),
        ("position", 0, 0.5, None),
        ("Frequency (Hz)", 0, 0.5, None),
    ],
)
def test_a_time_column_gives_a_rate_only_if_its_unit_is_clear(save, name, first, step, rate):
    signal = read_signal(save(f"{name};v", [first + k * step for k in range(80)]))
    assert np.array_equal(signal.samples, V)
    assert signal.rate == pytest.approx(rate)


def test_a_hint_gives_the_unit(save):
    assert read_signal(save("", np.arange(80) * 4) + ":time=ms").rate == 250


def test_a_fast_loggers_rounded_times_are_not_repeats(save):
    assert read_signal(save("time;v", (np.arange(80) / 250).round(2))).rate == pytest.approx(
        250, 0.02
    )


@pytest.mark.parametrize("shift", [7, -7])
@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("Time (s)", (np.arange(80) / 360).round(3)),
        ("", np.arange(80) / 50),
        ("Date", spelt("%d.%m.%Y", DAY)),
        ("time", np.arange(80) / 10 + np.random.default_rng(1).uniform(0, 0.09, 80)),
    ],
)
def test_two_tables_are_aligned_by_time(save, name, times, shift):
    early = read_signal(save(f"{name};v", times[:70], name="a.csv"))
    late = read_signal(save(f"{name};v", times[7:], V[7:], name="b.csv"))
    x, y = (early, late) if shift > 0 else (late, early)
    for signal in files.align(x, y):
        assert np.array_equal(signal.samples, V[7:70])
        assert list(signal.time.written) == list(times[7:70])
    assert [signal.samples[0] for signal in files.align(x, y, ends=False)] == [V[7], V[7]]
    moved = files.shifted_to(x, y).samples
    assert np.array_equal(moved[:63], V[7:70] if shift > 0 else np.r_[[V[7]] * 7, V[7:63]])


def test_only_the_days_that_both_have_are_paired(save):
    days = np.array(spelt("%Y-%m-%d", DAY))
    x, y = (
        read_signal(save("day;v", days[kept], V[kept], f"{gap}.csv"))
        for gap in (5, 7)
        for kept in [np.arange(80) % gap > 0]
    )
    x, y = files.align(x, y)
    both = [value for k, value in enumerate(V) if k % 5 and k % 7]
    assert x.samples.tolist() == y.samples.tolist() == both


def test_tables_with_no_time_in_common(save):
    x, y = (save("time;v", start + np.arange(80) / 8, name=f"{start}.csv") for start in (0, 100))
    with pytest.raises(ValueError, match=r"no time in common.*time=none"):
        files.align(read_signal(x), read_signal(y))
    assert len(files.align(read_signal(x), read_signal(f"{y}:time=none"))[0]) == 80


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("Time (ms);v", 70 + 4 * np.arange(80)),
        ("t;v\nms;V", 70 + 4 * np.arange(80)),
        ("timestamp;v", 1_700_000_000_000 + 10 * np.arange(80)),
        ("Date;v", spelt("%b %d, %Y", DAY)),
    ],
)
def test_an_output_keeps_the_time(save, tmp_path, heading, times, suffix):
    given = read_signal(save(heading, times))
    files.write_signal(path := tmp_path / f"out.{suffix}", V, rate=given.rate, time=given.time)
    back = read_signal(path)
    assert (back.rate, back.time.values.tolist()) == (given.rate, given.time.values.tolist())


def test_an_output_at_another_rate_keeps_the_start(save, tmp_path):
    given = read_signal(save("Time (ms);v", 500 + 5 * np.arange(80)))
    files.write_signal(tmp_path / "out.csv", V[::2], rate=100, time=given.time)
    np.testing.assert_allclose(
        read_signal(tmp_path / "out.csv").time.values, given.time.values[::2]
    )


@pytest.mark.parametrize("nanoseconds", [400, 100])
@pytest.mark.parametrize("day", ["2024-03-01T", "01.03.2024 ", "2024-03-01;"])
def test_dates_at_megahertz(save, day, nanoseconds):
    times = [f"{day}12:00:59.{999_990_000 + k * nanoseconds // 4 * 4:09}" for k in range(24)]
    heading = "Date;Time;v" if ";" in day else "when;v"
    signal = read_signal(save(heading, times))
    assert signal.rate == pytest.approx(1e9 / nanoseconds)
    assert signal.time.values[0] == pytest.approx(1_709_294_459.99999, abs=1e-6)
    with pytest.raises(ValueError, match="too fine to be compared"):
        files.align(signal, read_signal(save(heading, times[5:], name="late.csv")))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("spelling", ["%m/%d/%y", "%d-%b-%y", "%b-%y"])
@pytest.mark.parametrize("first", [1940, 1970])
def test_years_of_two_figures_run_on(save, spelling, first, order):
    dates = [datetime(first + k, 1 + k % 12, 1, tzinfo=UTC) for k in range(80)]
    signal = read_signal(save("when;v", [f"{d:{spelling}}" for d in dates][::order], V[::order]))
    assert np.array_equal(signal.samples, V)
    assert signal.time.values[0] == dates[0].timestamp()


MONTHS = [
    "janv.",
    "févr.",
    "mars",
    "avr.",
    "mai",
    "juin",
    "juil.",
    "août",
    "sept.",
    "oct.",
    "nov.",
    "déc.",
]


@pytest.mark.parametrize(
    ("heading", "cells", "message"),
    [
        ("Mes;v", [f"{MONTHS[-k % 12]} {2023 - (k + 11) // 12}" for k in range(80)], "not a date"),
        ("n;KW;v", [f"{k};KW {90 - k}" for k in range(80)], "not a date"),
        ("Datum;v", [f"{30 - k // 3}. März" for k in range(80)], "not a date"),
        ("", [f"{1_700_000_000 + k // 2};{'ab'[k % 2]}" for k in range(80)], "long-format"),
        ("", [f"{1_700_000_000 + k // 2};{k % 2}" for k in range(80)], "long-format"),
        ("time;k;v", [f"{k / 8};{'xyz'[k % 3]}" for k in range(80)], "long-format"),
        ("sensor;v", ["left", "right"] * 40, "long-format"),
    ],
)
def test_text_that_may_order_or_divide_the_rows_is_refused(save, heading, cells, message):
    source = f"{save(heading, cells)}:{cells[0].count(';') + 2}"
    with pytest.raises(ValueError, match=f"{message}.*time=none"):
        read_signal(source)
    assert np.array_equal(read_signal(f"{source},time=none").samples, V)


@pytest.mark.parametrize(
    ("heading", "cells", "noted"),
    [
        ("Month;v", [f"{1 + k // 12}-{1 + k % 12:02}" for k in range(80)], False),
        ("label;v", [f"week {k}" for k in range(80)], False),
        ("Year;Month;v", [f"{2000 + k // 12};{MONTHS[k % 12]}" for k in range(80)], False),
        ("Date;weekday;v", spelt("%F;%A", DAY), False),
        ("time;state;v", [f"{k / 8};{'on' if k > 30 else 'off'}" for k in range(80)], False),
        (
            "Date;Close;v",
            [f"{day};${abs(v)}" for day, v in zip(spelt("%F", DAY), V, strict=True)],
            True,
        ),
        ("site;v", ["north"] * 40 + ["south"] * 40, True),
        ("time;wind;v", [f"{k / 8};{'NS'[int(v > 0)]}" for k, v in enumerate(V)], True),
    ],
)
def test_other_text_is_passed_over_with_a_note_if_it_may_matter(
    save, capsys, heading, cells, noted
):
    assert np.array_equal(read_signal(save(heading, cells) + ":v").samples, V)
    assert ("other text" in capsys.readouterr().err) == noted


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("when;PST", "when;UTC"),
        ("when;PST", "when;"),
        ("when;CET", "when;+01:00"),
        ("Time (PST);", "Time (UTC);"),
    ],
)
@pytest.mark.parametrize("later", [0, 8])
def test_tables_in_zones_that_cannot_be_compared(save, first, second, later):
    x, y = (
        read_signal(save(f"{name};v", spelt(f"%F %R {zone}", HOUR, start), name=f"{k}.csv"))
        for k, start in enumerate([START, START + timedelta(hours=later)])
        for name, zone in [(first, second)[k].split(";")]
    )
    for function in (files.align, files.shifted_to):
        with pytest.raises(ValueError, match=r"zones of 0.csv and 1.csv are [A-Z]{3} and"):
            function(x, y)


@pytest.mark.parametrize(
    ("zones", "lag"), [((" PST", " PST"), 0), (("+02:00", " GMT"), 2), (("Z", ""), 0)]
)
def test_tables_in_zones_that_can(save, capsys, zones, lag):
    x, y = (
        read_signal(save("when;v", spelt(f"%F %R{zone}", HOUR), name=f"zone{k}.csv"))
        for k, zone in enumerate(zones)
    )
    assert np.array_equal(files.align(x, y)[0].samples, V[lag:])
    assert ("taken to be in UTC" in capsys.readouterr().err) == ("" in zones)
