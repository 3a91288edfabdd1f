import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from adaptlab import files
from adaptlab.report import panels, predict

U = np.random.default_rng(0).normal(size=400)
Y = lfilter([1, 2, 3], 1, U)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_predict(run_json, folder):
    soundfile.write("in.wav", Y / 20, 8000, "FLOAT")
    result = run_json("predict in.wav -k 2 -o out.wav --report r.html")
    predicted, rate = soundfile.read("out.wav")
    assert (len(predicted), rate, len(result["forecast"])) == (400, 8000, 2)
    assert np.mean((Y / 20 - predicted)[200:] ** 2) == pytest.approx(result["mse"], rel=1e-4)
    assert (folder / "r.html").read_text().count("<audio") == 3


def test_a_season_and_the_tables_time_come_through(run_json, folder):
    table = np.c_[100 + np.arange(60) / 2, np.tile(U[:6], 10) + 0.01 * U[-60:]]
    np.savetxt("a.csv", table, "%.9g", ",", header="time,x", comments="")
    result = run_json("predict a.csv:x -k 6 --season 6 -o b.csv --report r.html")
    assert result["forecast"] == pytest.approx(U[:6], abs=0.05)
    assert np.all(np.less(result["lower"], result["upper"]))
    np.testing.assert_allclose(np.loadtxt("b.csv", delimiter=",", skiprows=1)[:, 0], table[:, 0])
    assert "same as last season" in (folder / "r.html").read_text()


def test_gaps_in_a_table_are_passed_over(run_json, folder):
    rows = [f"{1900 + k},{'' if k % 17 == 5 else 3 * k + U[k]}" for k in range(80)]
    (folder / "a.csv").write_text("\n".join(["Year,x", *rows]))
    result = run_json("predict a.csv -k 2 -o b.csv --report r.html")
    assert result["forecast"] == pytest.approx([240, 243], abs=2)
    assert np.isfinite(np.loadtxt("b.csv", delimiter=",", skiprows=1)).all()


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("Year", 1871 + np.arange(24), ["1871", "1896"]),
        ("Month", np.datetime64("2020-01") + np.arange(24), ["2020-01", "2022-02"]),
        ("Day", np.datetime64("2020-02-10") + np.arange(24), ["2020-02-10", "2020-03-06"]),
    ],
)
def test_the_report_shows_the_tables_own_times(folder, name, times, expected):
    (folder / "a.csv").write_text(f"{name},x\n" + "".join(map("{},{}\n".format, times, U)))
    drawing = predict._timed(panels.signals({"x": U[:24]}, None), files.read_signal("a.csv").time)
    axis = drawing.axes[-1].xaxis
    assert [axis.get_major_formatter()(row) for row in (0, 25)] == expected
    assert axis.get_label_text() == name
