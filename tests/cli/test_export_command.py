import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from exporting.compiling import Compiled, cc
from scipy.signal import lfilter

import adaptlab as al
from adaptlab.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(delay=0, samples=16_000):
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.5], rng.normal(0, 0.05, samples))
    d = lfilter([0] * delay + [0.7, 0.3, -0.2], 1, x) + rng.normal(0, 2e-4, samples)
    x, d = (np.rint(2**15 * each).astype(np.int16) for each in (x, d))
    soundfile.write("x.wav", x[: samples // 2], 8000)
    soundfile.write("d.wav", d[: samples // 2], 8000)
    return x[samples // 2 :], d[samples // 2 :]


def passes_its_self_test(name):
    return cc(f"{name}.c", f"{name}_test.c", "-o", Path("test").absolute(), then_run=True) == 0


def test_a_filter_alone_is_written_as_it_is(run_json):
    found = run_json("export --filter nlms:step=0.3 --taps 4 --dtype float64 -o out/hiss")
    assert (found["filter"]["step"], found["sample_type"], found["setup"]) == (0.3, "double", {})
    assert passes_its_self_test("out/hiss")


def test_what_it_chooses_on_a_recording_holds_on_the_rest_in_c(run_json, tmp_path):
    x, d = record()
    found = run_json("export --input x.wav --desired d.wav --taps 4 --bits 16 -o echo")["filter"]
    assert passes_its_self_test("echo")

    ideal = al.NLMS(4, found["filter"]["step"], found["filter"]["regularization"])
    floating = ideal.run(x / 2**15, d / 2**15).error[2000:]
    assert np.mean(floating**2) == pytest.approx(1.1 * 2e-4**2, rel=0.06)
    losses = []
    for fewer in (0, 2):
        fixed = al.FixedPoint(ideal, 16, found["weight_bits"] - fewer, headroom=found["headroom"])
        with Compiled(fixed, tmp_path) as c:
            error = c.process(x, d)[2000:] / 2**15
        losses.append(10 * np.log10(np.mean(error**2) / np.mean(floating**2)))
    assert losses[0] < 0.5 < losses[1]


def test_it_starts_from_learned_weights_and_says_what_delay_they_need(run_json):
    record(delay=100)
    line = "export --input x.wav --desired d.wav --taps 8 --step 0.2 --weights learned -o late"
    delay = int(run_json(line)["setup"]["delay"].split()[0])
    assert f"delay: {delay} samples" in Path("late.h").read_text("utf-8")
    table = re.search(r"FIRST_WEIGHTS\[8\] = \{(.*?)\}", Path("late.c").read_text("utf-8"), re.S)
    weights = [float(each.strip()[:-1]) for each in table[1].split(",")]
    assert weights[100 - delay :][:3] == pytest.approx([0.7, 0.3, -0.2], abs=0.01)
    assert passes_its_self_test("late")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o 9lives", "cannot name C functions"),
        ("-o f --filter lms --secondary 0,1", "--secondary is for"),
        ("-o f --cmsis --loss 1", "--loss chooses"),
        ("-o f --step 0.1 --misadjustment 0.1", "--misadjustment chooses"),
        ("-o f --weights learned", "needs a recorded pair"),
        ("-o f --filter rls --weight-bits 16", "FixedPoint runs"),
        ("-o f --filter lms --channels 2", "--channels is 2"),
        ("-o f --filter lms --step 900 --input x.wav --desired d.wav", "diverged"),
    ],
)
def test_it_refuses_in_one_line_and_writes_nothing(options, message, capsys):
    record(samples=2000)
    assert main(["export", *options.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(Path().glob("*.[ch]"))
