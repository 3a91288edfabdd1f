"""Random problems with known answers, each beside what an engineer would do by hand."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from filters.catalogue import power_db
from jobs.rooms import RATE, heartbeat, swaying, talker
from scipy import signal

import adaptlab as al


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(100 + request.param)


def removed(cleaned, interference, wanted):
    return 10 * np.log10(np.var(interference) / np.var(cleaned - wanted))


def regressed(reference, desired, taps):
    columns = np.hstack([np.pad(reference, ((k, 0), (0, 0)))[: len(desired)] for k in range(taps)])
    columns = columns - columns.mean(axis=0)
    return desired - columns @ np.linalg.lstsq(columns, desired)[0]


def heard(rng, sound, delay, gain):
    tail = rng.normal(size=300) * 0.98 ** np.arange(300)
    room = gain * np.r_[np.zeros(delay), 1, tail / np.linalg.norm(tail)]
    return signal.oaconvolve(sound, room)[: len(sound)]


def voice(rng, seconds):
    return talker(rng.integers(1000), seconds * RATE)


def blinks(rng, length):
    return 100 * np.convolve(rng.random(length) < 1 / 500, np.hanning(40), "same")


def test_an_instant_leak_gets_one_tap(rng):
    brain = signal.lfilter([1], [1, -0.97], rng.normal(size=12_000))
    eye = blinks(rng, 12_000)[:, None] + rng.normal(size=(12_000, 2))
    leak = eye @ rng.uniform(0.1, 0.4, 2)
    result, hand = al.cancel(eye, brain + leak, rate=128), regressed(eye, brain + leak, 1)
    assert result.method == "least squares on 1 tap"
    assert removed(result.cleaned, leak, brain) > removed(hand, leak, brain) - 1


def test_brain_waves_that_reach_the_eye_electrode_are_not_learned_between_blinks(rng):
    slow, common = (
        signal.lfilter([3], [1, -0.97], rng.normal(size=12_000)),
        rng.normal(0, 3, 12_000),
    )
    brain, eye = slow + common, blinks(rng, 12_000)
    reference, leak = (eye + common + 0.2 * slow)[:, None], 0.3 * eye
    result, hand = (
        al.cancel(reference, brain + leak, rate=128),
        regressed(reference, brain + leak, 1),
    )
    assert removed(result.cleaned, leak, brain) > removed(hand, leak, brain) - 1


def test_correlated_sensors_reach_least_squares_that_is_told_the_length(rng):
    count, taps = rng.integers(6, 10), rng.integers(9, 14)
    sensors = rng.normal(size=(12_000, count)) @ (np.eye(count) + 0.5)
    noise = sum(signal.lfilter(rng.normal(size=taps), 1, each) for each in sensors.T)
    wanted = rng.normal(0, 0.01 * noise.std(), len(noise))
    cleaned, hand = (
        al.cancel(sensors, wanted + noise, rate=256).cleaned,
        regressed(sensors, wanted + noise, taps),
    )
    # Twice the taps would cost 3 dB. The first samples hold an echo of what was not recorded.
    assert removed(cleaned[50:], noise, wanted[50:]) > removed(hand[50:], noise, wanted[50:]) - 3


def test_a_wandering_coupling_is_followed_and_the_pulse_beside_it_is_kept(rng):
    length, rate = 10_000, 125
    pulse = np.sin(2 * np.pi * np.cumsum(np.linspace(1.8, 2.2, length)) / rate)
    stride = 2 * np.pi * np.cumsum(1.35 + 0.05 * swaying(rng, length, 0.1 / rate)) / rate
    axes = np.sin(stride[:, None] + [0, 1, 2]) + 0.6 * np.sin(2 * stride[:, None] + [0, 2, 4])
    axes += 0.05 * rng.normal(size=axes.shape)
    motion = sum(swaying(rng, length, 0.2 / rate) * np.roll(axes[:, k], 3 * k) for k in range(3))
    result = al.cancel(axes, pulse + motion, rate=rate)
    hand = al.NLMS(16, 0.05).run(axes, pulse + motion).error
    assert result.moves
    assert removed(result.cleaned, motion, pulse) > removed(hand, motion, pulse)


@pytest.mark.parametrize("filter", [None, "nlms"])
def test_a_wanted_tone_beside_the_references_is_not_eaten(rng, filter):
    turns, tone = 2 * np.pi * np.arange(10_000) / 250, rng.uniform(2, 20)
    reference = np.sin(tone * turns) + rng.normal(0, 0.01, 10_000)
    wanted = np.sin((tone + rng.uniform(0.3, 0.6)) * turns) + rng.normal(0, 0.05, 10_000)
    desired = wanted + 2 * np.roll(reference, 3)
    # The trap is real: a fast filter leaves less than the wanted signal's own power.
    assert np.var(al.NLMS(8, 0.5).run(reference, desired).error) < wanted.var() / 4
    cleaned = al.cancel(reference, desired, rate=250, filter=filter).cleaned
    # NLMS starts from nothing, and at a speed that spares the tone it is slow to converge.
    assert np.var(cleaned - wanted) < wanted.var() / (4 if filter else 300)


def test_two_drifting_signals_do_not_explain_each_other(rng):
    reference, desired = rng.normal(size=(2, 5000)).cumsum(axis=1)
    assert not al.cancel(reference, desired, rate=100).explained


def test_two_microphones_that_hear_each_other_keep_the_near_talker(rng):
    turn = np.arange(10 * RATE) // rng.integers(2 * RATE, 3 * RATE) % 2
    host, guest, delay = voice(rng, 10) * (turn == 0), voice(rng, 10) * turn, rng.integers(20, 60)
    bleed = heard(rng, guest, delay, 0.13)
    result = al.cancel(guest + heard(rng, host, delay, 0.13), host + bleed, rate=RATE)
    assert result.crosstalk
    assert result.delay == delay
    assert removed(result.cleaned, bleed, host) > 20


def test_jumps_of_the_delay_are_found_where_they_happen(rng):
    far, samples = voice(rng, 15), np.arange(14 * RATE)
    places = np.array([4, 9]) * RATE + rng.integers(-RATE, RATE, 2)
    slips = np.array([0, rng.integers(20, 200), -rng.integers(300, 800)])
    late = samples - slips[np.searchsorted(places, samples, "right")]
    echo, noise = heard(rng, far, 900, 0.4)[late], rng.normal(0, 1e-4, len(samples))
    result = al.cancel(far, echo + noise, rate=RATE)
    assert [jump.delay for jump in result.jumps] == list(900 + slips[1:])
    np.testing.assert_allclose([jump.sample for jump in result.jumps], places, atol=20)
    assert not result.crosstalk
    assert removed(result.cleaned, echo, noise) > 30


def test_a_room_that_changes_is_followed(rng):
    far, at = voice(rng, 8), rng.integers(3 * RATE, 5 * RATE)
    echo = np.r_[heard(rng, far, 100, 0.4)[:at], heard(rng, far, 100, 0.4)[at:]]
    result = al.cancel(far, echo, rate=RATE)
    assert result.moves
    assert not result.jumps
    assert power_db(result.cleaned) < power_db(al.NLMS(512, 0.5).run(far, echo).error)


def test_a_mothers_heartbeat_is_taken_from_her_childs(rng):
    mother, child = heartbeat(rng, 5000, 250), 0.1 * heartbeat(rng, 5000, 140)
    chest = np.column_stack([signal.lfilter(rng.normal(size=2), 1, mother) for _ in range(3)])
    chest += rng.normal(0, 0.002, chest.shape)
    belly = signal.lfilter(rng.normal(size=4), 1, mother)
    cleaned = al.cancel(chest, belly + child, rate=250).cleaned
    hand = al.RLS(4, 0.999).run(chest, belly + child).error
    assert removed(cleaned, belly, child) > removed(hand, belly, child)


def test_the_ecg_example_brings_out_the_childs_heartbeat(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "ecg.py")
    assert int(capsys.readouterr().out.split()[-3]) > 30


def test_loudspeakers_with_different_delays_that_take_turns_are_no_jump(rng):
    turn = np.arange(10 * RATE) // (3 * RATE) % 2
    played, delays = (
        np.c_[voice(rng, 10) * (1 - turn), voice(rng, 10) * turn],
        rng.permutation([200, 1000]),
    )
    echo = sum(heard(rng, each, delay, 0.4) for each, delay in zip(played.T, delays, strict=True))
    noise = rng.normal(0, 1e-3, len(echo))
    result = al.cancel(played, echo + noise, rate=RATE)
    assert not result.jumps
    assert removed(result.cleaned, echo, noise) > 35


def test_a_steady_wanted_tone_under_an_echo_costs_no_more_than_least_squares_must(rng):
    far, tone = rng.normal(size=5 * RATE), 0.2 * np.sin(rng.uniform(0.1, 1) * np.arange(5 * RATE))
    cleaned = al.cancel(far, heard(rng, far, 900, 0.5) + tone, rate=RATE).cleaned
    # Each weight takes one sample's worth of the tone's power, and 300 are needed.
    assert np.var(cleaned - tone) < 3 * 300 / len(far) * tone.var()


def test_a_long_filter_does_not_notch_a_wanted_tone(rng):
    far, tone = rng.normal(size=5 * RATE), 0.2 * np.sin(0.2 * np.arange(5 * RATE))
    room = np.r_[np.zeros(900), 0.5, rng.normal(0, 0.1, 200) * 0.98 ** np.arange(200)]
    assert not al.cancel(far, signal.lfilter(room, 1, far) + tone, rate=RATE).moves


def test_moving_weights_do_not_follow_a_wandering_baseline(rng):
    brain, gaze = signal.lfilter([1], [1, -0.99], rng.normal(size=(2, 12_000)))
    eye = blinks(rng, 12_000) + gaze
    result = al.cancel(eye, brain + 0.5 * eye, rate=128)
    assert not result.moves
    # Plain least squares would leave about -30 dB, since the brain is as slow as the blinks.
    assert removed(result.cleaned, 0.5 * eye, brain) > 35


def test_a_jump_that_comes_with_a_change_of_level_is_no_crosstalk(rng):
    far, late = voice(rng, 10), np.arange(10 * RATE) > 5 * RATE
    echo = np.where(late, 4 * np.roll(heard(rng, far, 0, 1), -60), heard(rng, far, 60, 0.1))
    assert not al.cancel(far, echo, rate=RATE).crosstalk


def test_a_short_path_that_moves_is_not_taken_for_a_long_one():
    """Under a sweep, a long fixed path can give each frequency the gain of its own moment."""
    rng = np.random.default_rng(0)
    sweep = np.sin(2 * np.pi * np.cumsum(np.linspace(2, 6, 10_000)) / 125)
    sweep += 0.02 * rng.normal(size=10_000)
    motion, wanted = (1 + swaying(rng, 10_000, 0.05 / 125)) * sweep, 0.1 * rng.normal(size=10_000)
    assert removed(al.cancel(sweep, wanted + motion, rate=125).cleaned, motion, wanted) > 27
