import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from adaptlab import files
from adaptlab.cli import main

U = np.random.default_rng(0).normal(size=400)
Y = lfilter([1, 2, 3], 1, U)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heading = "time,<script>$\\bad$,[red]y[/red]"
    np.savetxt("a.csv", np.c_[np.arange(400) / 50, U, Y], "%.9g", ",", header=heading, comments="")
    return tmp_path


def test_identify(run_json, folder):
    result = run_json("identify a.csv:2 a.csv:3 --taps 4 -o h.csv --report r.html")
    assert result["weights"] == pytest.approx([1, 2, 3, 0], abs=1e-6)
    assert (result["samples"], result["rate"], result["filter"]["type"]) == (400, 50, "RLS")
    assert files.read_signal("h.csv").samples.tolist() == result["weights"]
    page = (folder / "r.html").read_text()
    assert "&lt;script&gt;$\\bad$" in page
    assert "<script" not in page
    assert page.count("<img") == 5


def test_identify_takes_the_common_part_of_two_recordings(capsys):
    soundfile.write("in.wav", U / 20, 8000, "FLOAT")
    soundfile.write("out.wav", Y[:350] / 20, 8000, "FLOAT")
    assert main(["identify", "in.wav", "out.wav"]) == 0
    printed = capsys.readouterr()
    assert "400 samples and the output 350" in printed.err
    assert "1, 2, 3" in printed.out


def test_a_plant_with_poles(run_json, folder):
    np.savez("lag.npz", u=U, y=lfilter([0, 0.2], [1, -0.9], U))
    result = run_json("identify lag.npz:u lag.npz:y --rate 2 --no-feedback --report r.html")
    assert (result["holds"], result["filter"]) == (True, None)
    assert result["denominator"] == pytest.approx([1, -0.9])
    assert result["time_constants"] == pytest.approx([-0.5 / np.log(0.9)])
    assert "rises by one unit" in (folder / "r.html").read_text()
    assert run_json("identify lag.npz:u lag.npz:y --poles 0")["denominator"] == [1]


def test_two_tables_are_aligned_by_their_time(run_json):
    time, late = np.arange(400) / 50, np.r_[0, 0, Y[:-2]]
    np.savetxt("u.csv", np.c_[time, U], "%.9g", ",", header="time,u", comments="")
    np.savetxt("y.csv", np.c_[time, late][7:], "%.9g", ",", header="time,y", comments="")
    result = run_json("identify u.csv:u y.csv:y")
    assert (result["delay"], result["samples"]) == (2, 393)


def test_i_and_q_give_what_complex_arrays_do(run_json):
    x = U + 1j * U[::-1]
    y = lfilter([1j, 2 - 1j], 1, x)
    for name, z in (("in.csv", x), ("out.csv", y)):
        np.savetxt(name, np.c_[z.real, z.imag], "%.12g", ",", header="I,Q", comments="")
    weights = run_json("identify in.csv:I,Q out.csv:I,Q --report r.html")["weights"]
    assert weights["real"] == pytest.approx([0, 2], abs=1e-6)
    assert weights["imag"] == pytest.approx([1, -1], abs=1e-6)
    assert len(run_json("identify in.csv:I,Q out.csv:I")["paths"]) == 2


def test_a_stereo_output_is_not_taken_for_i_and_q(capsys):
    soundfile.write("in.wav", U / 20, 8000, "FLOAT")
    soundfile.write("out.wav", np.c_[Y, U] / 20, 8000, "FLOAT")
    assert main(["identify", "in.wav", "out.wav"]) != 0
    assert "choose one of the columns" in capsys.readouterr().err
