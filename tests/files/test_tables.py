import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptlab.files import columns, read_signal, shared_rate

U, Y = np.random.default_rng(0).normal(0, 900, (2, 30)).round(4)
ROWS = [
    [f"{k / 250:.3f}", f"{u:.4f}", f"{y:.4f}"] for k, (u, y) in enumerate(zip(U, Y, strict=True))
]
NAMES = ["time", "u", "y"]


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return save


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    separator=st.sampled_from([",", ", ", ";", "\t", "|", " ", "   "]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Prüfstand 3, run 2; 21 °C", "# Gain: 2.5", "Channels,2"]),
    flags=st.tuples(*[st.booleans()] * 5),
)
def test_any_way_of_saving_gives_the_same_signal(
    tmp_path_factory, separator, end, encoding, title, flags
):
    commas, quotes, units, trailing, empty_rows = flags
    rows = [NAMES] + [["s", "V", "mV"]] * units + ROWS
    if commas and (quotes or "," not in separator):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    rows = [[f'"{cell}"' if quotes else cell for cell in row] + [""] * trailing for row in rows]
    if empty_rows:
        rows = [*rows[:9], [], *rows[9:], ["", "", ""], []]
    path = tmp_path_factory.mktemp("forms") / "table.csv"
    path.write_bytes((title + end + joined(rows, separator, end)).encode(encoding))
    signal = read_signal(f"{path}:u,3", channels="many")
    assert np.array_equal(signal.samples, np.c_[U, Y])
    assert (signal.rate, signal.names) == (250, ("u", "y"))


@pytest.mark.parametrize("row", [0, 1, 17, 29])
@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "about 3.5", "1e999"])
@pytest.mark.parametrize("width", [1, 3])
def test_a_bad_cell_is_named_and_never_dropped(save, row, cell, width):
    rows = [line[-width:] for line in [NAMES, *ROWS]]
    rows[row + 1][-1] = cell or '""'
    with pytest.raises(ValueError, match=f"table.csv: row {row + 2}, column {width} "):
        read_signal(save(joined(rows)) + ":y")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("time,u,y", "row 12, column 2 holds 'u'"),
        ("paused here", "row 12, column 1 holds 'paused here'"),
        ("Total,1,2", "row 12, column 1 holds 'Total'"),
        ("0.04,1", "row 12 ends before column 3"),
        ("0.04,1,5,2", "row 12 has a value in column 4"),
    ],
)
def test_a_stray_row_is_named(save, line, message):
    with pytest.raises(ValueError, match=message):
        read_signal(save(joined([NAMES, *ROWS[:10], [line], *ROWS[10:]])) + ":u")


def test_a_gap_matters_only_in_the_chosen_columns(save):
    path = save(joined([NAMES, [*ROWS[0][:2], ""], *ROWS[1:]]))
    assert np.array_equal(read_signal(path + ":u").samples, U)


def test_a_gap_beside_a_date_in_the_first_row(save):
    days = "".join(f"2024-01-{day:02},{day % 3}\n" for day in range(2, 20))
    with pytest.raises(ValueError, match="row 2, column 2 is empty"):
        read_signal(save("date,level\n2024-01-01,\n" + days))


def test_skipped_rows_are_mentioned(save, capsys):
    signal = read_signal(save("1.5\n2.5\n\n0.5\nend of data\n", "skipped.txt"))
    assert signal.samples.tolist() == [1.5, 2.5, 0.5]
    said = capsys.readouterr().err
    assert "empty row(s) in the data, first row 3" in said
    assert "from row 5" in said


def test_rows_past_the_head(save):
    values = np.random.default_rng(1).normal(size=2500)
    text = "".join(f"{value}\n" for value in values)
    assert np.array_equal(read_signal(save(text)).samples, values)
    with pytest.raises(ValueError, match=f"row {len(values) + 1}, column 1 holds 'oops'"):
        read_signal(save(text + "oops\n1\n"))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("level\n1,5\n0,05\n-2\n3,25\n", [1.5, 0.05, -2, 3.25]),
        ('v,w\n"1,234.5",1\n"12,000.0",1\n7.5,1\n', [1234.5, 12000, 7.5]),
        ("v;w\n1.234,5;1\n12.000;1\n7,5;1\n", [1234.5, 12000, 7.5]),
        ("v;w\n1,234;1\n2,500;1\n7,125;1\n", [1.234, 2.5, 7.125]),
        ("v\n−1.5\n2D+01\n3\n", [-1.5, 20, 3]),
        ("v,w\n1,05\n2,07\n3,01\n", [1, 2, 3]),
        (" (1+2j)\n (3-4j)\n0.5+1i\n", [1 + 2j, 3 - 4j, 0.5 + 1j]),
        ("0,1\n" + "0.5,1.5\n-0.5,2.5\n" * 6, [0.5, -0.5] * 6),
        ("0,1\n" + "1,0\n1,1\n" * 6, [0] + [1] * 12),
    ],
)
def test_spellings_of_numbers(save, text, values):
    assert read_signal(save(text) + ":1").samples.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v\tw\n1,234\t1\n12\t2\n5,678\t1\n", "decimals or thousands"),
        ("v,w\n" + "1,25,3,5\n2,5,1,75\n" * 5, "commas may be decimal"),
        ("", "holds no signal"),
        ("Notes of 2024\n" + "a line of prose\n" * 30 + "see part 2\n", "holds no signal"),
        ("just\nsome words\n", "holds no signal"),
        ("\0\1\2\xff" * 51, "no signal in a known format"),
        (",".join(["1.5"] * 5000), "limit of 1024 columns"),
    ],
)
def test_refusals_name_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_signal(save(text) + ":1")


def test_size_limit(save, monkeypatch):
    monkeypatch.setattr(columns, "MAX_TABLE_VALUES", 50)
    with pytest.raises(ValueError, match="limit of 50 values"):
        read_signal(save(joined(ROWS)) + ":2")


def test_choosing_columns(save):
    path = save(joined([["t", "In (V)", "a:b, c"], *ROWS]).replace("a:b, c", '"a:b, c"'), "1:2.csv")
    for choice, values in {"2": U, "in": U, "In (V)": U, "a:b, c": Y, "2-3": np.c_[U, Y]}.items():
        assert np.array_equal(read_signal(f"{path}:{choice}", channels="many").samples, values)
    assert np.array_equal(read_signal(f"{path}:2,3", channels="iq").samples, U + 1j * Y)
    for choice in ("", ":2,3", ":0", ":4", ":out"):
        with pytest.raises(ValueError, match=r"2 \(In \(V\)\), 3 \(a:b, c\)"):
            read_signal(path + choice)


@pytest.mark.parametrize(
    ("heading", "times", "rate"),
    [
        ("Time (ms),v\n", [4 * k for k in range(30)], 250),
        ("time_us,v\n", [125 * k for k in range(30)], 8000),
        ("t,v\nms,V\n", [k / 2 for k in range(30)], 2000),
        ("", [k / 8 for k in range(30)], None),
        ("time,v\n", [round(k / 360, 3) for k in range(30)], 360),
        ("when,v\n", [f"2024-05-01T10:00:{k / 2:04.1f}" for k in range(30)], 2),
        ("year,v\n", range(1900, 1930), None),
        (",v\n", range(30), None),
        ("time,v\n", [k + (k > 12) for k in range(30)], None),
        ("Sample rate: 48 kHz\nindex,v\n", range(30), 48_000),
        ("X,CH1,Start,Increment,\nSequence,Volt,-3e-07,5e-10\n", range(30), 2e9),
        ("Delta_X,0.01\nX_Value,v,Comment\n", [""] * 30, 100),
        ("x-axis,1\nsecond,Volt\n", [k * 1e-9 for k in range(30)], 1e9),
    ],
)
def test_time_gives_the_rate_and_is_not_the_signal(save, heading, times, rate):
    path = save(heading + "".join(f"{time},{u}\n" for time, u in zip(times, U, strict=True)))
    signal = read_signal(path)
    assert np.array_equal(signal.samples, U)
    assert signal.rate == rate
    assert read_signal(path, rate=123).rate == 123


def test_unequal_rates_are_refused(save):
    path = save(joined([NAMES, *ROWS])) + ":u"
    with pytest.raises(ValueError, match=r"250 Hz and table\.csv at 100 Hz"):
        shared_rate(read_signal(path), read_signal(path, rate=100))


def test_settings_beside_the_first_rows(save):
    side = [["Record Length", "30"], ["Sample Interval", "4e-3"], ["Horizontal Units", "s"]]
    side += [["", ""]] * 27
    signal = read_signal(
        save(joined([*a, "", *b[:2], ""] for a, b in zip(side, ROWS, strict=True)))
    )
    assert np.array_equal(signal.samples, U)
    assert signal.rate == 250


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes on the run"])
    for title, values in {"first": U, "second": Y}.items():
        sheet = book.create_sheet(title)
        for row in [["A title"], [], ["time", "v"], *zip(np.arange(30) / 50, values, strict=True)]:
            sheet.append(row)
        book.save(path)
        if title == "first":
            assert np.array_equal(read_signal(path).samples, U)
    signal = read_signal(f"{path}:second!v")
    assert np.array_equal(signal.samples, Y)
    assert signal.rate == 50
    with pytest.raises(ValueError, match="sheets first, second"):
        read_signal(path)
