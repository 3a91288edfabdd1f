"""What the canceller finds and follows. Each call lasts 8 s, and most have an event at 4 s."""

import numpy as np
import pytest
from jobs.live.calls import (
    ECHO,
    FAR,
    NEAR,
    RATE,
    drifted,
    echo_of,
    fed,
    hiss,
    most_added,
    removed,
    room,
    then,
    voice,
)
from scipy import signal

from adaptlab.filters import NLMS, RLS
from adaptlab.jobs.live import Canceller

OTHER = voice(3)


def call(far, echo, near=0, **options):
    """The canceller after the call, and the echo that it left."""
    canceller, wanted = Canceller(RATE, far.size // len(far), **options), near + hiss()
    output = fed(canceller, far, echo + wanted, 1000)
    assert most_added(echo + wanted, output) < 1
    return canceller, output - wanted


@pytest.mark.parametrize("delay", [0, 5, 800, 2 * RATE - 1])
def test_it_finds_any_delay_up_to_two_seconds(delay):
    echo = echo_of(FAR, delay)
    canceller, left = call(FAR, echo)
    assert (canceller.delay, canceller.drift) == (delay, 0)
    assert removed(echo, left, 3 + delay // RATE) > 38
    reported = 10 * np.log10(canceller.reduction)
    assert reported == pytest.approx(removed(echo, left + hiss(), 7.8), abs=4)
    found = np.convolve(FAR, canceller.weights[:, 0])[: len(FAR)]
    assert removed(echo, echo - np.roll(found, delay - canceller.lead), 4) > 35


def test_a_longer_delay_is_found_if_it_is_allowed():
    echo = echo_of(FAR, 17_000)
    assert removed(echo, call(FAR, echo, max_delay=20_000)[1], 6) > 30


def test_a_weak_direct_path_before_a_strong_reflection_is_kept():
    echo = 0.5 * ECHO + echo_of(FAR, 1100, room(3))
    assert removed(echo, call(FAR, echo)[1], 3) > 35


@pytest.mark.parametrize("slip", [1, -3, 40, -320, 2000])
def test_after_a_slip_nothing_needs_learning_again(slip):
    echo = then(ECHO, echo_of(FAR, 800 + slip), 4)
    canceller, left = call(FAR, echo)
    assert canceller.delay == 800 + slip
    assert removed(echo, left, 4.5, 5) > 35  # The first half second of learning gives 26.


def test_a_slip_is_followed_under_a_talker():
    echo = then(ECHO, echo_of(FAR, 480), 4)
    assert removed(echo, call(FAR, echo, then(0 * NEAR, 0.55 * NEAR, 3))[1], 5) > 18


def test_so_is_a_long_one_that_only_the_search_can_see():
    far, near = voice(2), then(0 * NEAR, 0.55 * voice(52), 3)
    echo = then(echo_of(far, 800, room(2)), echo_of(far, 2800, room(2)), 4)
    assert removed(echo, call(far, echo, near)[1], 5) > 18


@pytest.mark.parametrize("gain", [3, 0.3, -1])
def test_a_new_volume_needs_no_learning_either(gain):
    echo = then(ECHO, gain * ECHO, 4)
    assert removed(echo, call(FAR, echo)[1], 4.5, 5) > 35


@pytest.mark.parametrize(("delay", "drift"), [(800, 2e-5), (800, -3e-4), (800, 9e-4), (80, 2e-4)])
def test_it_follows_a_drifting_clock(delay, drift):
    echo = drifted(echo_of(FAR, delay), drift)
    canceller, left = call(FAR, echo)
    assert canceller.drift == pytest.approx(drift, abs=2e-6)
    assert canceller.delay == pytest.approx(delay + drift * len(FAR), abs=1)
    assert removed(echo, left, 4, 7.5) > 38


@pytest.mark.parametrize("delay", [800, 3000])
def test_it_learns_a_changed_room(delay):
    echo = then(ECHO, echo_of(FAR, delay, room(1)), 4)
    assert removed(echo, call(FAR, echo)[1], 6) > 33


@pytest.mark.parametrize("seed", [4, 9])
def test_it_forgets_a_room_of_which_only_the_direct_path_is_left(seed):
    far = voice(seed)
    echo = then(echo_of(far, 800), echo_of(far, 800, room(seed)), 4)
    assert removed(echo, call(far, echo)[1], 6) > 34.5


def test_a_gliding_pitch_is_not_taken_for_drift():
    for seed in range(3):
        rng, time = np.random.default_rng(seed), np.arange(3 * RATE) / RATE
        pitch = rng.uniform(110, 220) * (1 + 0.15 * np.sin(rng.uniform(3, 12) * time))
        pulses = np.diff(np.cumsum(pitch) // RATE, prepend=0) - pitch / RATE
        far = signal.lfilter([0.01], [1, -1.7, 0.8], pulses) * np.sin(3 * np.pi * time) ** 2
        mic = echo_of(far, 200, room(seed, 0.25)) + hiss(len(far))
        free, told = (fed(Canceller(RATE, drift=drift), far, mic, 1000) for drift in (None, 0))
        assert removed(told, free, 1) > -1


def test_a_microphone_that_was_gated_while_the_reference_sounded_is_learned_at_once():
    knock = np.r_[NEAR[2000:2500], np.zeros(len(FAR) - 500)]  # So that the opening is no onset.
    echo = then(1e-3 * ECHO, ECHO, 1)
    canceller = Canceller(RATE)
    assert removed(echo, fed(canceller, FAR, echo + knock + 0.01 * hiss(), 1000), 1.5, 2.5) > 20


def test_a_talker_much_louder_than_the_echo_does_not_undo_what_it_knows():
    assert removed(ECHO, call(FAR, ECHO, then(0 * NEAR, 2 * NEAR, 3))[1], 3) > 18


@pytest.mark.parametrize("seed", [5, 10], ids=["old evidence", "few bins"])
def test_a_talker_who_starts_after_a_pause_is_not_taken_for_a_changed_room(seed):
    far = then(then(voice(seed), 0 * FAR, 3), voice(seed), 4)
    echo, near = echo_of(far, 800, room(seed, 0.6)), then(0 * NEAR, 2 * voice(seed + 50), 4)
    assert removed(echo, call(far, echo, near)[1], 4, 6) > 17


def test_a_muted_loudspeaker_adds_nothing_and_its_return_needs_no_learning():
    echo = then(then(ECHO, 0 * ECHO, 3), ECHO, 5)
    assert removed(echo, call(FAR, echo)[1], 5.5, 6) > 33


def test_a_microphone_that_gives_zeros_stays_silent():
    mic = then(ECHO + 0.01, 0 * ECHO, 4)
    assert not fed(Canceller(RATE), FAR, mic, 1000)[4 * RATE + 8 :].any()


@pytest.mark.parametrize("far", [OTHER, 0 * FAR], ids=["unrelated", "silent"])
def test_a_reference_that_explains_nothing_leaves_the_signal_alone(far):
    canceller, left = call(far, 0, NEAR)
    assert np.var(left) < 1e-4 * NEAR.var()
    assert canceller.reduction == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("faint", [1e-5, 1e-30])
def test_weights_that_were_fitted_to_noise_do_not_burst_when_the_reference_starts(faint):
    noise = np.random.default_rng(1).normal(size=len(FAR))
    far = then(faint * noise, FAR, 2.01)
    echo = echo_of(far, 800)
    assert removed(echo, call(far, echo, 1e-3 * noise[::-1])[1], 3) > 24


@pytest.mark.parametrize("delays", [(800, 3700), (500, 3700)], ids=["one slips", "both slip"])
def test_each_channel_has_its_own_delay(delays):
    def both(first, second):
        return echo_of(FAR, first) + echo_of(OTHER, second, room(2))

    echo = then(both(800, 4000), both(*delays), 4)
    canceller, left = call(np.c_[FAR, OTHER], echo)
    assert canceller.delays.tolist() == list(delays)
    assert removed(echo, left, 4.5, 5.5) > 33


def test_a_channel_may_start_late():
    late = then(0 * OTHER, OTHER, 4)
    echo = ECHO + echo_of(late, 4000, room(2))
    assert removed(echo, call(np.c_[FAR, late], echo)[1], 6.5) > 28


def test_it_works_at_a_rate_that_is_not_round():
    far = voice(1, 4, 44_100)
    echo = echo_of(far, 9000, room(0, rate=44_100))
    canceller = Canceller(44_100)
    left = fed(canceller, far, echo + hiss(len(far)), 441)
    assert canceller.delay == 9000
    assert removed(echo, left, 3, rate=44_100) > 25


@pytest.mark.parametrize(("rate", "delay"), [(250, 3), (None, 300)])
def test_a_slow_sensor_gets_a_short_filter(rate, delay):
    x, wanted = np.random.default_rng(0).normal(size=(2, 6000))
    echo, canceller = echo_of(x, delay, [3, 2, -1]), Canceller(rate)
    left = fed(canceller, x + 50, echo + wanted + 7, 25) - wanted - 7
    assert isinstance(canceller.filter, RLS)
    assert canceller.delay == delay
    # Least squares leaves taps / samples of the wanted power: 24 / 4500, which is 34 dB down.
    assert removed(echo, left, 3000, rate=1) > 28


def test_a_weak_tone_is_removed_though_it_has_no_one_delay():
    tone, wanted = np.sin(1.25 * np.arange(30_000)), np.random.default_rng(0).normal(size=30_000)
    hum = 0.2 * np.roll(tone, 1)
    assert removed(hum, Canceller(250).process(tone, hum + wanted) - wanted, 15_000, rate=1) > 10


def test_a_given_filter_delay_and_drift_are_obeyed():
    echo = drifted(ECHO, 1e-4)
    canceller, left = call(FAR, echo, filter=NLMS(1000, 0.5), delay=800, drift=1e-4)
    assert (canceller.drift, len(canceller.weights)) == (1e-4, 1000)
    assert removed(echo, left, 6) > 25
    assert removed(echo, call(FAR, echo, filter=NLMS(1000, 0.5), delay=2000)[1], 6) < 3
