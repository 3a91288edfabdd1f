import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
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
        rows = [*rows[:9], [], ["  "], *rows[9:], ["", "", ""], []]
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


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "oops", "#REF!"])
@pytest.mark.parametrize("row", [0, 1, 17])
def test_a_bad_time_is_named_and_never_dropped(save, row, cell):
    rows = [list(line) for line in [NAMES, *ROWS]]
    rows[row + 1][0] = cell
    with pytest.raises(ValueError, match=f"row {row + 2}, column 1 "):
        read_signal(save(joined(rows)) + ":y")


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


@pytest.mark.parametrize("heading", ["time,level", "Time (s)", "t;level"])
@pytest.mark.parametrize("cell", ["", "NaN"])
def test_the_times_are_not_taken_for_a_signal_that_is_missing(save, heading, cell):
    rest = "".join(mark + cell for mark in ",;" if mark in heading)
    path = save("\n".join([heading, *(f"{k / 4}{rest}" for k in range(20))]))
    with pytest.raises(ValueError, match="holds times but no signal"):
        read_signal(path)
    assert len(read_signal(f"{path}:1")) == 20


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


DAYS = [f"2024-01-{day:02}" for day in range(1, 31)]
DATED = [[day, row[1]] for day, row in zip(DAYS, ROWS, strict=True)]
PAIRS = [row[1:] for row in ROWS]
SINGLE = [[f"{abs(u):.2f}"] for u in U]


@pytest.mark.parametrize(
    ("rows", "choice", "values"),
    [
        ([["Date", "u"], *DATED, ["Total", "7800"]], "", U),
        ([["Date", "u"], *DATED, ["Summe", "1"], [], ["Source: a survey of 2024"]], "", U),
        ([NAMES, *ROWS, ["Maximum", "1", "2"]], "u", U),
        ([["id", "u"], *(["A", row[1]] for row in ROWS), ["Grand Total", "5"]], "", U),
        ([["u"], *SINGLE, [f"{abs(U).round(2).sum():.2f}"]], "", abs(U).round(2)),
        ([["Day", "101", "102"], *([*row, "1.5"] for row in DATED)], "101", U),
        ([["Station", "7", "3"], *([*row, "1.5"] for row in DATED)], "7", U),
        ([["Run 7"], ["time", "400.5", "410.5"], *ROWS], "400.5", U),
        ([["101", "102"], *PAIRS], "101", U),
        ([["", "0", "1"], *([str(k), *row] for k, row in enumerate(PAIRS))], "3", Y),
        ([["u", "y"], *([f'"{k + 1}"', *row] for k, row in enumerate(PAIRS))], "y", Y),
        ([["0", "1"], *(row[:2] for row in ROWS[1:])], "2", [1, *U[1:]]),
        ([["101", "205"], *PAIRS], "205,header=1", Y),
        ([["101", "205"], *PAIRS], "2,header=none", [205, *Y]),
        ([["Gain", "5"], ["name", "u"], *(["A", row[1]] for row in ROWS)], "header=2", U),
    ],
)
def test_a_row_is_data_or_it_is_not(save, rows, choice, values):
    assert np.array_equal(read_signal(f"{save(joined(rows))}:{choice}").samples, values)


def test_what_may_be_names_or_a_total_is_refused(save):
    with pytest.raises(ValueError, match="header=1 or header=none"):
        read_signal(save(joined([["101", "205"], *PAIRS])) + ":1")
    named = [["A", row[1]] for row in ROWS]
    with pytest.raises(ValueError, match="row 11 holds a total"):
        read_signal(save(joined([*named[:10], ["Subtotal", "9"], *named[10:]])))


@pytest.mark.parametrize("place", [slice(0, 2), slice(9, 10), slice(28, 30)])
@pytest.mark.parametrize("mark", ["", ".", "-", "--", "NA", "null", "#N/A", "-9999", "9.91E+37"])
def test_a_missing_value_is_a_gap(save, mark, place):
    rows, expected = [list(row) for row in DATED], U.copy()
    for row in rows[place]:
        row[1] = mark
    expected[place] = np.nan
    path = save(joined([["Date", "u"], *rows]))
    with pytest.raises(ValueError, match=f"row {place.start + 2}, column 2"):
        read_signal(path)
    np.testing.assert_array_equal(read_signal(path, gaps=True).samples, expected)


@pytest.mark.parametrize("codes", [(-9999, 9999), (-999, -9999), (999.9, -99.9, 9.9e37)])
def test_several_codes_for_no_value_in_one_column(save, codes):
    values = [*U / 900, *codes]
    path = save("".join(f"{value:.6g}\n" for value in values))
    with pytest.raises(ValueError, match=r"row 31, column 1 .* no value"):
        read_signal(path)
    assert np.isnan(read_signal(path, gaps=True).samples).tolist() == [v in codes for v in values]


def test_a_code_for_no_value_can_be_a_sample(save):
    assert read_signal(save("-999\n-500\n800\n")).samples[0] == -999
    assert read_signal(save("-999\n5\n8\n") + ":missing=none").samples[0] == -999
    assert np.isnan(read_signal(save("-1\n5\n8\n") + ":missing=-1", gaps=True).samples[0])
    with pytest.raises(ValueError, match="holds 'oops'"):
        read_signal(save("1\noops\n8\n"), gaps=True)


@pytest.mark.parametrize("separator", [";", "\t", " "])
@pytest.mark.parametrize(("mark", "other"), [(".", "comma"), (",", "point")])
def test_thousands_or_decimals_are_settled_by_a_hint(save, separator, mark, other):
    cells = [*["967"] * 1200, f"1{mark}256"]
    path = save(joined([["v", "w"], *([cell, "1"] for cell in cells)], separator))
    with pytest.raises(ValueError, match=r"row 1202, column 1 .* decimal=point or decimal=comma"):
        read_signal(f"{path}:v")
    own = "point" if other == "comma" else "comma"
    assert read_signal(f"{path}:v,decimal={other}").samples[-1] == 1256
    assert read_signal(f"{path}:v,decimal={own}").samples[-1] == 1.256
    with pytest.raises(ValueError, match="decimal= takes point or comma"):
        read_signal(f"{path}:decimal=dot")


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ("Heart rate: 72\nBaud rate: 115200\nSample rate: 500 Hz", 500),
        ("Frame rate = 30 Hz\nFlow rate = 2", None),
        ("# fs=2.5kHz", 2500),
        ("Sampling frequency (Hz),256", 256),
        ("sample_rate_hz: 256", 256),
        ("Sample Rate,1,MS/s", 1e6),
        ("Recorded at home and sampled at 360 Hz", 360),
        ("Sampling interval: 4 ms", 250),
        ("Sample rate: 20 ms", 50),
        ("Sample rate: 48", None),
        ("Sampling interval: 4", None),
        ("Sample time: 10:30", None),
        ("Sample rate: 48,000 Hz", 48_000),
        ("GPS sample rate: 1 Hz\nIMU sample rate: 100 Hz", None),
    ],
)
@pytest.mark.parametrize("width", [1, 2])
def test_a_rate_is_stated_with_its_unit(save, settings, rate, width):
    rows = [row[1 : 1 + width] for row in [NAMES, *ROWS]]
    signal = read_signal(save(f"{settings}\n" + joined(rows, "\t")) + ":u")
    assert np.array_equal(signal.samples, U)
    assert signal.rate == rate


def test_blanks_in_names(save):
    body = joined(ROWS, "  ")
    assert np.array_equal(read_signal(save("t  Motor speed  Load\n" + body) + ":load").samples, Y)
    path = save("t Motor speed Load\n" + body)
    assert np.array_equal(read_signal(path + ":3").samples, Y)
    with pytest.raises(ValueError, match="one name for each column"):
        read_signal(path + ":speed")


@pytest.mark.parametrize(
    ("names", "encoding"), [("時間,ポンプ,電圧", "shift_jis"), ("время,ток,ход", "cp1251")]
)
def test_another_code_page_keeps_its_numbers(save, names, encoding):
    path = save(f"{names}\n" + joined(ROWS), encoding=encoding)
    assert np.array_equal(read_signal(path + ":2").samples, U)


@pytest.mark.parametrize("separator", [",", ";", " "])
@pytest.mark.parametrize("remark", ["ok", '"ok"', '"a, b; c"'])
def test_the_body_is_split_as_the_head_is(save, separator, remark):
    values = np.random.default_rng(2).normal(size=1500)
    rows = [[remark, str(value), *[remark] * (k % 2)] for k, value in enumerate(values)]
    text = joined([*rows[:1200], [], *rows[1200:]], separator)
    assert np.array_equal(read_signal(save(text)).samples, values)
    with pytest.raises(ValueError, match="row 1502 ends before column 2"):
        read_signal(save(text + "7\n"))


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(tmp_path, monkeypatch, suffix, library):
    content = library.compress(joined([NAMES[1:], *PAIRS * 200]).encode())
    (path := tmp_path / f"a.csv.{suffix}").write_bytes(content)
    assert np.array_equal(read_signal(f"{path}:y").samples, np.tile(Y, 200))
    with monkeypatch.context() as patch:
        patch.setattr(columns, "MAX_TABLE_BYTES", 50_000)
        with pytest.raises(ValueError, match="larger than the limit"):
            read_signal(f"{path}:y")
    path.write_bytes(content[:-20])
    with pytest.raises(ValueError, match="damaged"):
        read_signal(f"{path}:y")


@pytest.mark.parametrize("times", ["none", "running", "restarting"])
@pytest.mark.parametrize("rate", [1024, 25_600, 44_100, 300, 1000])
def test_labview_with_a_header_before_each_segment(save, times, rate):
    text = "LabVIEW Measurement\t\nSeparator\tTab\nMulti_Headings\tYes\n***End_of_Header***\t\n"
    for start in range(0, 30, 10):
        text += "\t\nChannels\t1\t\nSamples\t10\t\nDate\t2024/01/05\t\nTime\t10:00:00.5\t\n"
        text += f"X0\t0.0E+0\t\nDelta_X\t{1 / rate:.6f}\t\n***End_of_Header***\t\t\n"
        text += "X_Value\tForce\tComment\n"
        for k in range(10):
            time = (k + start * (times == "running")) / rate
            text += f"{f'{time:.6f}' * (times != 'none')}\t{U[start + k]}\n"
    signal = read_signal(save(text, "a.lvm"))
    assert np.array_equal(signal.samples, U)
    assert (signal.names, signal.rate) == (("Force",), rate)


def workbook(path, rows, number_format=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"][1:] if number_format else ():
        cell.number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm:ss", "yyyy-mm-dd hh:mm"])
def test_durations_past_a_day(tmp_path, number_format):
    first = 45_000 * ("y" in number_format)
    rows = [["when", "v"], *([first + k / 8, u] for k, u in enumerate(U))]
    signal = read_signal(workbook(tmp_path / "a.xlsx", rows, number_format))
    assert np.array_equal(signal.samples, U)
    assert signal.rate == pytest.approx(8 / 86_400)


def test_formulas_give_their_saved_values_or_an_error(tmp_path):
    rows = [["v"], [1.256], [967], [3], ["=A4*2"], ['=""']]
    with pytest.raises(ValueError, match="row 5 holds formulas with no saved values"):
        read_signal(path := workbook(tmp_path / "a.xlsx", rows))
    with zipfile.ZipFile(path) as unsaved, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as saved:
        for name in unsaved.namelist():
            content = re.sub(rb"\*2</f><v ?(/>|></v>)", b"*2</f><v>6</v>", unsaved.read(name))
            saved.writestr(name, content.replace(b'r="A6"', b'r="A6" t="str"'))
    assert read_signal(tmp_path / "b.xlsx").samples.tolist() == [1.256, 967, 3, 6]


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-31", periods=30, freq="10min", tz="Europe/Berlin"),
        pd.timedelta_range(0, periods=30, freq="10min"),
        pd.date_range("2024-01-20", periods=30, freq="10min").strftime("%d/%m/%Y %H:%M"),
    ],
)
def test_parquet(tmp_path, index):
    counts = pd.array([None, *range(29)], "Int64")
    frame = pd.DataFrame({"site": "north", "u": U, "count": counts}, index)
    frame[::-1].to_parquet(path := tmp_path / "a.parquet")
    signal = read_signal(f"{path}:u")
    assert np.array_equal(signal.samples, U)
    assert signal.rate == pytest.approx(1 / 600)
    for choice, message in {
        "count": r"row 30, column 3 \(count\) is nan",
        "site": "'north', which is not a finite number",
    }.items():
        with pytest.raises(ValueError, match=message):
            read_signal(f"{path}:{choice}")


@pytest.mark.parametrize(
    ("first", "below"), [("2024", U / 1e4), ("2024", range(30)), ("0", 50 + U / 1e4)]
)
def test_a_lone_number_unlike_those_below_may_be_a_name(save, first, below):
    path = save("\n".join([first, *map(str, below)]))
    with pytest.raises(ValueError, match="header=1 or header=none"):
        read_signal(path)
    assert np.array_equal(read_signal(f"{path}:header=1").samples, below)
    assert read_signal(f"{path}:header=none").samples[0] == int(first)


def test_a_lone_number_like_those_below_is_a_sample(save):
    assert read_signal(save("\n".join(["2024", *map(str, U)]))).samples[0] == 2024


@pytest.mark.parametrize("spelling", ["${}", "{} €", "{}%", "{} mV", "USD {}"])
def test_a_sign_beside_each_number_is_named_as_the_cause(save, spelling):
    rows = [[day, spelling.format(100.63)] for day in DAYS]
    with pytest.raises(ValueError, match=re.escape(repr(spelling.format(100.63)))):
        read_signal(save(joined([["Date", "Close"], *rows])))
