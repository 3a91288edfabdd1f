import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from adaptlab.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(capsys, line):
    assert main([*line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_curve_writes_figure_2_in_every_format(capsys):
    marks = {"png": b"PNG", "svg": b"<svg", "pdf": b"%PDF", "html": b"<img", "json": b"verdict"}
    outputs = " ".join(f"-o c.{suffix}" for suffix in [*marks, "csv"])
    found = run(capsys, f"curve --taps 10 --step 0.16 --input independent --noise 1e-4 {outputs}")
    exact = 0.0021 + 0.998 * 0.9872 ** np.arange(1000)
    np.testing.assert_allclose(found["exact_mse"], exact)
    np.testing.assert_allclose(found["true_mse"], exact)
    assert np.mean(np.array(found["mse"]) < exact) > 0.75
    np.testing.assert_array_equal(
        np.genfromtxt("c.csv", delimiter=",", names=True)["mse"], found["mse"]
    )
    assert all(mark in Path(f"c.{suffix}").read_bytes() for suffix, mark in marks.items())


def test_curve_chooses_a_missing_step_on_a_recording(capsys):
    soundfile.write("in.wav", 0.1 * np.random.default_rng(0).normal(size=8000), 8000)
    found = run(capsys, "curve --taps 4 --input in.wav --runs 2000")
    assert "designed" in found["setup"]["step"]
    assert np.mean(found["mse"][-300:]) == pytest.approx(1.1e-5, rel=0.05)


def test_a_curve_that_leaves_the_range_of_a_float_is_still_json_and_a_picture(capsys):
    found = run(capsys, "curve --taps 4 --step 3 --runs 200 -o c.png")
    assert found["diverged"] == pytest.approx(1)
    assert found["typical_db"][-1] > 4000


def test_curve_starts_from_given_weights_and_draws_any_metric(capsys):
    line = "curve --plant 1,0.5 --weights 1,0 --step 0.05 --steps 50 --metric misalignment -o c.svg"
    assert run(capsys, line)["misalignment"][0] == pytest.approx(0.25 / 1.25, rel=1e-5)
    assert "Misalignment" in Path("c.svg").read_text(encoding="utf-8")


def test_sweep(capsys):
    line = "sweep --taps 8 --input independent --vary step=0.01,0.02,0.5 -o s.html -o s.csv"
    found = run(capsys, line)
    assert found["misadjustment"][:2] == pytest.approx([4 / 95, 8 / 90], rel=0.05)
    assert found["misadjustment"][2] is None
    table = np.genfromtxt("s.csv", delimiter=",", names=True)
    assert table["theory_misadjustment"][:2] == pytest.approx([4 / 95, 8 / 90])
    assert run(capsys, "sweep --filter rls --taps 4")["parameter"] == "forgetting"
    assert run(capsys, "sweep --step 0.01 --vary taps=2,4")["values"] == [2, 4]
    noisy = run(capsys, "sweep --taps 4 --step 0.01 --vary noise=0.01,0.1 -o n.html")
    assert (noisy["floor"], noisy["setup"]["noise"]) == ([0.01, 0.1], "varied")


def test_design(capsys):
    found = run(capsys, "design --taps 8 --input independent --horizon 500 -o d.html -o d.csv")
    assert found["step"] == pytest.approx(1 / 45, rel=0.02)  # Where S / (1 − S) is 0.1.
    assert "textbook" in Path("d.html").read_text(encoding="utf-8")


def test_compare(capsys):
    run(capsys, "compare lms lattice rls --taps 4 --input ar:0.9 -o c.html -o c.csv")
    with Path("c.csv").open(encoding="utf-8") as file:
        names = [row["filter"].partition("(")[0] for row in csv.DictReader(file)]
    assert names == ["RLS", "GradientLattice", "LMS", "LMSNewton"]


def test_limits(capsys):
    found = run(capsys, "limits --taps 10 --step 0.16 --input independent -o l.svg -o l.csv")
    assert found["mean_square"]["value"] == pytest.approx(1 / 6)
    assert found["growth"]["tail_index"]["value"] == pytest.approx(1.509246)


@pytest.mark.slow
def test_reproduce_finds_which_claims_fail(capsys):
    claims = [claim for part in run(capsys, "reproduce -o papers").values() for claim in part]
    failed = {claim["computed"] for claim in claims if claim["holds"] is False}
    held = {claim["computed"] for claim in claims if claim["holds"]}
    assert {"6.2715", "8.46317", "0.344828", "0.0413627", "MSE × 9.008 a step"} <= failed
    assert {"3.33333", "862.321", "× 1.124098 a step"} <= held
    traps = [claim["holds"] for claim in claims if claim["printed"] == "conjectured"]
    assert traps == [True, True, False, False, True, True]
    page = Path("papers/index.html").read_text(encoding="utf-8")
    assert page.count("<img") == len(list(Path("papers").glob("*.png"))) == 9
    gaps = [claim["gap_db"] for claim in claims if "gap_db" in claim]
    assert len(gaps) > 30
    assert max(map(abs, gaps)) < 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("curve --filter magic", "no filter 'magic'"),
        ("curve --filter rls --step 0.1", "rls has no step"),
        ("curve --input ar:1.1", "not stationary"),
        ("curve --input missing.wav", "missing.wav"),
        ("curve --taps 0", "at least 1"),
        ("curve --runs 99999999999", "limited to"),
        ("curve --step 0.1 -o c.bmp", "end its name with"),
        ("curve --step 0.1 -o nowhere/c.png", "no folder"),
        ("design --step 0.1", "leave it out"),
        ("sweep --vary step", "cannot read the values"),
        ("sweep --vary pace=1,2", "LMS has no pace"),
        ("sweep --step 0.1", "varies the step"),
        ("sweep --step 0.1 --snr 20 --vary noise=1,2", "varies the noise"),
        ("limits --filter sign-error", "not linear"),
    ],
)
def test_a_refusal_is_one_line(line, message, capsys):
    assert main(line.split()) != 0
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said


INTERRUPTED = """
import os, signal, sys
from adaptlab.cli import main
from adaptlab.simulation.workers import Monitor
advance, once = Monitor.advance, [signal.SIGINT]
def interrupting(monitor, updates):
    advance(monitor, updates)
    if once:
        os.kill(os.getpid(), once.pop())
Monitor.advance = interrupting
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main("curve --step 0.01 --runs 1000000000 --steps 100000 -o c.png".split()))
"""


def test_ctrl_c_ends_days_of_work_with_no_traceback_and_no_file():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, timeout=120)
    assert done.returncode == 128 + signal.SIGINT
    assert b"Traceback" not in done.stderr
    assert not list(Path().iterdir())


def test_studies_take_a_recorded_pair(capsys):
    rng = np.random.default_rng(0)
    x = 0.1 * rng.normal(size=(16_000, 2))
    d = np.roll(x[:, 0], 500) - 0.5 * np.roll(x[:, 1], 501) + 0.01 * rng.normal(size=16_000)
    soundfile.write("far.wav", x, 8000)
    soundfile.write("mic.wav", d[:-40], 8000)
    pair = "--taps 8 --input far.wav --desired mic.wav"
    found = run(capsys, f"design {pair} --risk 0.01 --horizon 200")
    assert found["step"] == pytest.approx(2 * 0.1 / 1.1 / (16 * 0.01), rel=0.1)
    assert found["floor"]["value"] == pytest.approx(1e-4, rel=0.05)
    assert 494 <= int(found["setup"]["delay"].split()[0]) <= 500

    for line, message in [
        (f"curve {pair} --snr 20", "place of --snr"),
        ("curve --desired mic.wav", "as --input FILE"),
    ]:
        assert main(line.split()) != 0
        assert message in capsys.readouterr().err
