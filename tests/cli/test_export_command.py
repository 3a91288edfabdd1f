import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from exporting.compiling import DTYPES, Compiled, cc
from scipy.signal import lfilter

import adaptlab as al
from adaptlab.cli import main

SLOW_PATH = f"--secondary {'0,' * 20}1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(delay=0, samples=16_000):
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.5], rng.normal(0, 0.05, samples))
    d = np.roll(lfilter([0.7, 0.3, -0.2], 1, x), delay) + rng.normal(0, 2e-4, samples)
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


def in_c(name, x, d):
    """The errors of the C that the command wrote, given the signals just as they are."""
    sample = re.search(r"const (\w+) \*reference", Path(f"{name}.h").read_text("utf-8"))[1]
    cc("-shared", "-fPIC", f"{name}.c", "-o", library := Path(f"{name}.so").absolute())
    functions, memory = ctypes.CDLL(library), np.zeros(2**14).ctypes
    x, d = (np.array(each, DTYPES[sample]) for each in (x, d))
    functions[f"{name}_init"](memory)
    assert functions[f"{name}_process"](memory, x.ctypes, d.ctypes, d.ctypes, len(d)) == 0
    return d.astype(float)


@pytest.mark.parametrize(
    ("delay", "options"),
    [(100, ""), (100, "--bits 16"), (-100, ""), (24, SLOW_PATH), (100, SLOW_PATH)],
)
def test_the_c_cancels_an_echo_outside_its_taps_as_the_command_says(delay, options, run_json):
    x, d = record(delay)
    setup = run_json(f"export --input x.wav --desired d.wav --taps 8 {options} -o late")["setup"]
    unit = 1 if "--bits" in options else 2**-15
    error = in_c("late", x * unit, d * unit)[4000:] / unit
    removed = 20 * np.log10(d.std() / error.std())
    assert removed == pytest.approx(20 * np.log10(d.std() / 2**15 / 2e-4), abs=1)
    assert removed == pytest.approx(float(setup["result"].split()[1]), abs=0.5)
    assert passes_its_self_test("late")


@pytest.mark.parametrize(("tail", "taps"), [(3, 16), (50, 64)])
def test_the_taps_suit_the_recordings(tail, taps, run_json):
    x, noise = np.random.default_rng(0).normal(0, 0.02, (2, 8000))
    soundfile.write("x.wav", x, 8000)
    soundfile.write("d.wav", lfilter(np.ones(tail) / 8, 1, x) + noise / 50, 8000)
    assert run_json("export --input x.wav --desired d.wav -o echo")["filter"]["taps"] == taps


def test_learned_weights_cancel_at_once(run_json):
    x, d = record(delay=100)
    run_json("export --input x.wav --desired d.wav --taps 8 --weights learned -o warm")
    error = in_c("warm", x / 2**15, d / 2**15)
    assert error[110:150].std() < (d / 2**15)[110:150].std() / 10


@pytest.mark.parametrize("filter", ["nlms", "lms"])
def test_the_step_learns_in_time_on_a_signal_with_pauses_and_suits_a_louder_one(filter, run_json):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.1, 16_000) * np.tile(np.repeat([1, 0.003], [400, 1600]), 8)
    d = lfilter([0.7, 0.3, -0.2], 1, x) + rng.normal(0, 1e-3, len(x))
    soundfile.write("x.wav", x, 8000)
    soundfile.write("d.wav", d, 8000)
    run_json(f"export --input x.wav --desired d.wav --taps 8 --filter {filter} -o paused")
    for gain in (1, 2):
        assert in_c("paused", gain * x, gain * d)[8000:].std() < 1.5 * gain * 1e-3


def test_whole_numbers_in_a_table_are_the_words_of_the_c(run_json):
    x, d = record()
    np.savetxt("pair.csv", np.c_[x, d], "%d", ",", header="x,d", comments="")
    line = "--input pair.csv:x --desired pair.csv:d --taps 4 --filter lms --weight-bits 24"
    assert run_json(f"export {line} -o table")["filter"]["full_scale"] == 2**15
    assert in_c("table", x, d)[4000:].std() < 1.1 * 2e-4 * 2**15


@pytest.mark.parametrize("options", ["--weight-bits 16", "--filter lms --cmsis"])
def test_given_words_get_the_headroom_that_a_loud_echo_needs(options, run_json):
    x, d = record()
    soundfile.write("x.wav", soundfile.read("x.wav")[0] / 4, 8000)
    run_json(f"export --input x.wav --desired d.wav --taps 4 {options} -o loud")
    assert in_c("loud", np.rint(x / 4), d)[4000:].std() < d.std() / 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o 9lives", "cannot name C functions"),
        ("-o f --filter lms --secondary 0,1", "lms has no secondary"),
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
