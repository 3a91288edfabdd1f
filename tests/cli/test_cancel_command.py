import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from filters.catalogue import power_db
from jobs.rooms import FAR, RATE, echo_of, hiss, hum

from adaptlab.cli import main

MICROPHONES = 0.1 * np.c_[echo_of(FAR, 300), echo_of(FAR, 320)] + hiss()[:, None]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("far.wav", 0.1 * FAR[:-500], RATE)
    soundfile.write("mic.flac", MICROPHONES, RATE)


def test_every_channel_is_cleaned_and_keeps_its_length_and_rate(capsys):
    assert (
        main(["cancel", "far.wav", "mic.flac", "-o", "out.wav", "--report", "page.html", "--json"])
        == 0
    )
    assert [each["delay"] for each in json.loads(capsys.readouterr().out)["channels"]] == [300, 320]
    cleaned, rate = soundfile.read("out.wav")
    assert (cleaned.shape, rate) == (MICROPHONES.shape, RATE)
    assert power_db((cleaned - hiss()[:, None])[:-500]) < power_db(MICROPHONES) - 30
    assert Path("page.html").read_text(encoding="utf-8").count("<audio") == 3


def test_hum_in_a_table_takes_its_rate_from_the_time_column(capsys):
    wanted, buzz = hum(50)
    rows = np.c_[np.arange(len(buzz)) / 1000, wanted + buzz]
    np.savetxt("ecg.csv", rows, delimiter=";", header="time;lead", comments="")
    assert main(["cancel", "ecg.csv", "--hum", "-o", "out.csv", "--report", "page.html"]) == 0
    assert "50.0" in capsys.readouterr().out
    assert power_db(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1] - wanted) < -20


def test_empty_cells_stay_empty_and_a_band_is_named(capsys):
    x, wanted = np.random.default_rng(0).normal(size=(2, 2000))
    rows = [f"{k / 100},{x[k]},{'' if k == 50 else 3 * x[k] + wanted[k]}" for k in range(2000)]
    Path("run.csv").write_text("\n".join(["time,x,d", *rows]), encoding="utf-8")
    line = "cancel run.csv:x run.csv:d --band 5 20 -o out.npy --report page.html"
    assert main(line.split()) == 0
    assert "5 to 20 Hz" in capsys.readouterr().out
    assert list(np.flatnonzero(np.isnan(np.load("out.npy")))) == [50]


def test_a_jump_is_in_the_record_and_the_report(capsys):
    soundfile.write(
        "slip.wav", 0.1 * np.r_[echo_of(FAR, 300)[:30_000], echo_of(FAR, 700)[30_000:]], RATE
    )
    assert main(["cancel", "far.wav", "slip.wav", "--json", "--report", "page.html"]) == 0
    (jump,) = json.loads(capsys.readouterr().out)["jumps"]
    assert jump == {"sample": pytest.approx(30_000, abs=20), "delay": 700}
    assert "where it jumped" in Path("page.html").read_text(encoding="utf-8")


def test_suppression_is_a_causal_run(capsys):
    assert main(["cancel", "far.wav", "mic.flac:1", "--suppress", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["causal"]
    assert record["suppressed"]
    assert record["reduction_db"] > 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("far.wav mic.flac -o mic.flac", "also an input"),
        ("far.wav far.wav -o out.wav", "same signal"),
        ("far.wav nothing.wav", "nothing.wav"),
        ("far.wav", "predict --enhance"),
        ("far.wav --hum --suppress", "--suppress does not apply"),
        ("far.wav mic.flac --band 100 9000 -o out.wav", "at most 4000"),
        ("far.wav mic.flac --hum", "one signal"),
        ("far.wav mic.flac --filter magic -o out.wav", "magic"),
    ],
)
def test_a_refusal_is_one_line_and_touches_no_file(line, message, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["cancel", *line.split()]) != 0
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_many_channels_get_a_line_each(capsys):
    noise = np.random.default_rng(0).normal(0, 0.1, (2000, 3))
    noise[:, 1] += np.sin(2 * np.pi * 50 * np.arange(2000) / 500)
    np.savetxt("eeg.csv", noise, delimiter=",", header="Fz,Cz,signal", comments="")
    assert main(["cancel", "eeg.csv:1-3", "--hum", "--rate", "500"]) == 0
    title, length, fz, cz, last = capsys.readouterr().out.splitlines()
    assert (title, length.split()[1]) == ("Hum cancellation", "2,000")
    assert re.match(r"  Fz .* No hum", fz)
    assert re.match(r"  Cz +50.00 Hz, harmonics 1. Hum made up 98", cz)
    assert last.startswith("  signal (3)")
