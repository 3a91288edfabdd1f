import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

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
