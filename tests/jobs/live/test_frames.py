"""What holds for any frames: their size, type and faults, and the time and memory they take."""

import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, NEAR, RATE, drifted, echo_of, fed, hiss, removed, then
from numba.core import event

from adaptlab.jobs.live import Canceller
from adaptlab.jobs.live.frames import like

# Drift, a slip and a talker, so that every part of the canceller takes part.
MIC = drifted(then(ECHO, echo_of(FAR, 500), 2), 2e-4) + then(0 * NEAR, 0.3 * NEAR, 3) + hiss()
SHORT = FAR[: 4 * RATE], MIC[: 4 * RATE]


@pytest.mark.parametrize("suppress", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_any_split_gives_the_result_of_one_frame(suppress, seed):
    cuts = np.random.default_rng(seed).integers(4 * RATE, size=200)
    cuts, canceller = np.sort(np.r_[cuts, cuts[:20], cuts[:20] + 1]), Canceller(RATE, 1, suppress)
    frames = zip(*(np.split(each, cuts) for each in SHORT), strict=True)
    pieces = np.concatenate([canceller.process(*frame) for frame in frames])
    np.testing.assert_allclose(pieces, Canceller(RATE, 1, suppress).process(*SHORT), atol=1e-6)


@pytest.mark.parametrize("suppress", [False, True])
@pytest.mark.parametrize("now", [1001, 17_050])
def test_no_output_depends_on_a_later_sample(suppress, now):
    whole = Canceller(RATE, 1, suppress).process(*SHORT)
    changed = (np.r_[each[:now], 5 + NEAR[:RATE]] for each in SHORT)
    np.testing.assert_allclose(
        Canceller(RATE, 1, suppress).process(*changed)[:now], whole[:now], atol=1e-9
    )


@pytest.mark.parametrize(("far_scale", "mic_scale"), [(2.0**15, 2.0**15), (2.0**-70, 2.0**90)])
def test_units_do_not_matter(far_scale, mic_scale):
    scaled = Canceller(RATE).process(far_scale * SHORT[0], mic_scale * SHORT[1])
    np.testing.assert_allclose(scaled / mic_scale, Canceller(RATE).process(*SHORT), atol=1e-7)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, ">i2"])
def test_a_frame_comes_back_in_its_own_type_and_shape(dtype):
    far, mic = (np.rint(20_000 * each).astype(dtype)[:, None] for each in SHORT)
    far.flags.writeable = mic.flags.writeable = False
    cleaned = Canceller(RATE).process(far, mic)
    assert (cleaned.dtype, cleaned.shape) == (mic.dtype, mic.shape)
    exact = Canceller(RATE).process(far.astype(float), mic.astype(float))
    np.testing.assert_allclose(cleaned, exact, atol=0.5)


def test_unsigned_frames_start_from_their_middle():
    far, mic = (np.rint(128 + 200 * each[:4000]).astype(np.uint8) for each in SHORT)
    canceller = Canceller(RATE, suppress=True)
    assert abs(canceller.process(far, mic)[: canceller.latency] - 128.0).max() == 0


def test_integers_are_clipped_and_do_not_wrap_around():
    assert like(np.array([4e4, -4e4, 1.6]), np.zeros(3, np.int16)).tolist() == [32767, -32768, 2]
    far, mic = np.tile([1, -1], (2, 2000))[:, np.random.default_rng(0).permutation(4000)] * 30_000
    mic[-1] = -mic[-1] // 2  # The talker's sample is beyond the range.
    cleaned = Canceller(RATE).process(far, mic.astype(np.int16))
    assert abs(int(cleaned[-1])) >= 15_000
    assert np.sign(cleaned[-1]) == np.sign(mic[-1])
    assert like(np.array([1e30]), np.zeros(1, np.int64))[0] > 2**62


@pytest.mark.parametrize(
    ("reference", "desired", "message"),
    [
        (np.zeros(3), [0, np.nan, 0], "desired is nan at sample 1"),
        (np.array([0, 0, np.inf]), np.zeros(3), "reference is inf at sample 2"),
        (np.zeros(1), np.array([1e200]), "samples are limited"),
        (np.zeros(3), np.zeros(4), "3 samples but desired has 4"),
        (np.zeros((3, 2)), np.zeros(3), r"reference has shape \(3, 2\), and \(n, 1\)"),
        (np.zeros(3), np.zeros((1, 3)), "channels go in columns"),
        (np.zeros(3), np.zeros((3, 1, 1)), "dimensional"),
        (b"\0\0", np.zeros(1), "frombuffer"),
        (["a"], np.zeros(1), "must hold numbers"),
        (np.zeros(3, complex), np.zeros(3), "dtype=complex"),
    ],
)
def test_a_bad_frame_is_named_and_changes_nothing(reference, desired, message):
    canceller, twin = Canceller(RATE), Canceller(RATE)
    for each in canceller, twin:
        each.process(FAR[:4000], ECHO[:4000])
    with pytest.raises((ValueError, TypeError), match=message):
        canceller.process(reference, desired)
    rest = FAR[4000:6000], ECHO[4000:6000]
    np.testing.assert_array_equal(canceller.process(*rest), twin.process(*rest))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 0}, "rate must be above 0"),
        ({"rate": RATE, "channels": 65}, "limited to 64"),
        ({"rate": 250, "suppress": True}, "for sound"),
        ({"rate": RATE, "filter": "nlms"}, "must be a filter"),
        ({"rate": RATE, "microphones": 0}, "microphones must be"),
        ({"rate": RATE, "weights": [1.0]}, "give delay="),
        ({"rate": RATE, "weights": np.ones((4, 2)), "delay": 9}, r"shape \(taps, 1, 1\)"),
        ({"rate": RATE, "max_delay": 10**9}, "max_delay is limited"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Canceller(**options)


@pytest.mark.parametrize("rate", [RATE, 250], ids=["sound", "sensor"])
def test_gaps_stay_gaps_and_teach_nothing(rate):
    echo = ECHO if rate == RATE else echo_of(FAR, 2, [1, 0.5])
    missing = (np.arange(len(FAR)) % 97 == 0) | (abs(np.arange(len(FAR)) - 4 * RATE) < 3000)
    cleaned = Canceller(rate, gaps=True).process(FAR, np.where(missing, np.nan, echo + hiss()))
    np.testing.assert_array_equal(np.isnan(cleaned), missing)
    assert removed(echo, np.nan_to_num(cleaned), 4, 5) > 33


def test_no_frame_waits_for_the_compiler():
    canceller = Canceller(RATE, 2, suppress=True)
    far, mic = np.c_[SHORT[0], SHORT[0][::-1]].astype(np.float32), (2e4 * SHORT[1]).astype(np.int16)
    with event.install_recorder("numba:compiler_lock") as compiler:
        fed(canceller, far, mic)
    assert not compiler.buffer


def memory_and_echo(rounds):
    """For each 8 s of a call with slips, the memory held and the echo removed."""
    canceller, results = Canceller(RATE), []
    circular = [np.roll(echo_of(np.tile(FAR, 2), 0)[len(FAR) :], delay) for delay in (800, 1300)]
    tracemalloc.start()
    try:
        for k in range(rounds):
            echo = circular[k // 3 % 2]
            left = fed(canceller, FAR, echo + hiss(), 1000) - hiss()
            results.append((tracemalloc.get_traced_memory()[0], removed(echo, left, 3)))
    finally:
        tracemalloc.stop()
    return np.transpose(results)


@pytest.mark.parametrize("rounds", [7, pytest.param(450, marks=pytest.mark.slow)])
def test_a_long_call_runs_in_flat_memory_and_ends_as_good_as_it_began(rounds):
    memory, echo = memory_and_echo(rounds)
    assert memory.max() < memory[0] + 600_000  # A path on trial holds 300 kB.
    assert echo.min() > echo[0] - 1


def test_the_example_follows_the_jump(capsys):
    runpy.run_path(Path(__file__).parents[3] / "examples" / "live_echo.py")
    words = capsys.readouterr().out.splitlines()[-1].split()
    assert int(words[5]) == 175
    assert int(words[-3]) > 25
