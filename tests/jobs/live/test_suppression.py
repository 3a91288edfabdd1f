import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, NEAR, RATE, echo_of, fed, hiss, removed, room, then, voice
from scipy import signal

from adaptlab.jobs.live import Canceller

TALKER = then(0 * NEAR, 0.5 * NEAR, 4)


def left(echo, near, suppress, far=FAR):
    return fed(Canceller(RATE, suppress=suppress), far, echo + near + hiss(), 1000) - near


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000, 44_100, 48_000])
def test_with_a_silent_reference_it_only_delays_and_by_at_most_16_ms(rate):
    canceller, mic = Canceller(rate, suppress=True), NEAR[:4000] + 0.3
    assert 0 < canceller.latency <= 0.016 * rate
    output = canceller.process(0 * mic, mic)
    np.testing.assert_allclose(output[canceller.latency :], mic[: -canceller.latency], atol=1e-12)
    assert Canceller(rate).latency == 0


def test_the_echo_is_muted_from_the_first_word():
    assert removed(ECHO, left(ECHO, 0, True), 0, 1) > 45
    assert removed(ECHO, left(ECHO, 0, False), 0, 1) < 20


def test_it_reports_the_reduction_of_both_stages():
    canceller = Canceller(RATE, suppress=True)
    output = fed(canceller, FAR, ECHO + hiss(), 1000)
    assert 10 * np.log10(canceller.reduction) > 60
    assert removed(ECHO, output, 7.8) > 60


def test_a_talker_comes_through_as_well_as_without_it():
    linear, suppressed = (removed(TALKER, left(ECHO, TALKER, s), 4) for s in (False, True))
    assert suppressed > max(linear - 2, 20)


@pytest.mark.parametrize(
    "bend", [lambda x: x.clip(-0.08, 0.08), lambda x: 0.1 * np.tanh(10 * x)], ids=["hard", "soft"]
)
def test_a_loudspeakers_curve_is_learned_so_that_a_talker_is_heard_over_it(bend):
    echo = echo_of(bend(FAR), 800)
    linear, suppressed = (removed(TALKER, left(echo, TALKER, s), 4.5) for s in (False, True))
    assert suppressed > linear + 8


@pytest.mark.parametrize("start", [0, 0.7])
def test_a_talker_with_no_echo_is_heard_from_the_first_word(start):
    near = np.r_[np.zeros(round(start * RATE)), voice(4)[600:]][: len(FAR) - 600]
    output = fed(Canceller(RATE, suppress=True), FAR[600:], near + hiss(len(near)), 1000)
    assert removed(near, output - near, 0, start + 1) > 30


def test_a_talker_well_below_a_steady_echo_is_heard():
    talker = then(0 * NEAR, 0.3 * voice(4), 4)
    assert removed(talker, left(ECHO, talker, True), 4) > 12


def envelope(samples, seconds):
    share = 1 / (seconds * RATE)
    return np.sqrt(signal.lfilter([share], [1, share - 1], samples**2) / samples.var() + 0.01)


@pytest.mark.parametrize(
    "echo",
    [ECHO / envelope(ECHO, 0.2), echo_of(FAR / envelope(FAR, 0.02) ** 0.5, 800)],
    ids=["gain control", "compressor"],
)
def test_an_echo_that_is_not_linear_is_not_taken_for_a_talker(echo):
    assert removed(echo, left(echo, 0, False), 2) < 20
    assert removed(echo, left(echo, 0, True), 2) > 40


def test_the_echo_stays_muted_through_a_slip():
    echo = then(ECHO, echo_of(FAR, 2800), 4)
    assert removed(echo, left(echo, 0, True), 4.2) > 35


@pytest.mark.parametrize(("seed", "delay"), [(1, 800), (4, 800), (5, 800), (2, 3000), (5, 3000)])
def test_a_changed_room_is_not_long_taken_for_a_talker(seed, delay):
    far = voice(seed)
    echo = then(echo_of(far, 800), echo_of(far, delay, room(seed)), 4)
    assert removed(echo, left(echo, 0, True, far), 5) > 45


def test_a_dropout_stays_silent():
    mic = then(ECHO + hiss(), 0 * ECHO, 2)
    assert not fed(Canceller(RATE, suppress=True), FAR, mic, 1000)[2 * RATE + 200 :].any()


def test_a_talker_who_starts_with_the_hiss_of_the_line_is_heard():
    near = np.r_[np.zeros(800), NEAR[600 : RATE + 600]]
    output = fed(Canceller(RATE, suppress=True), hiss()[-len(near) :], near + hiss(len(near)))
    assert removed(near, output - near, 0, 1) > 20


RUMBLE = np.sin(2 * np.pi * 30 / RATE * np.arange(len(FAR)))
LATE = then(0 * FAR, np.roll(FAR, RATE - 300), 1)


def above_rumble(samples):
    return signal.sosfilt(signal.butter(8, 250, "high", fs=RATE, output="sos"), samples)


@pytest.mark.parametrize(
    ("delay", "other"),
    [(2700, 0), (2000, 0.01 * RUMBLE), (2000, 20 * np.roll(hiss(), 999))],
    ids=["late", "rumble", "noise"],
)
def test_the_first_echo_is_muted_before_it_is_found(delay, other):
    echo = echo_of(LATE, delay)
    output = above_rumble(left(echo + other, 0, True, LATE + hiss()[::-1]))
    start = 1.04 + delay / RATE
    assert removed(above_rumble(echo), output, start, start + 0.2) > 25


def test_a_talker_is_heard_over_a_louder_rumble():
    output = above_rumble(left(ECHO + 0.1 * RUMBLE, TALKER, True))
    assert removed(above_rumble(TALKER), output, 4) > 10


@pytest.mark.parametrize("seed", [1, 3])
def test_an_echo_behind_a_noise_gate_is_not_taken_for_a_talker(seed):
    far = voice(seed)
    echo = echo_of(far, 800)
    gated = (echo * envelope(echo, 0.01) ** 4).clip(-0.1, 0.1)
    gated *= np.repeat(np.random.default_rng(seed).choice([0.1, 1], 64), 1000)
    assert removed(gated, left(gated, 0, True, far), 2) > 25


def test_the_echo_stays_muted_when_the_volume_jumps():
    echo = then(ECHO, 3 * ECHO, 4)
    assert removed(echo, left(echo, 0, True), 4, 5) > 20


def test_an_echo_too_loud_to_be_suspected_is_muted_from_the_first_peak():
    echo = 100 * echo_of(LATE, 2600)
    output = left(echo, 0, True, LATE + hiss()[::-1])
    assert removed(echo, output, 1.4, 1.43) > 20


def test_a_talker_after_a_slip_is_not_taken_for_a_changed_room():
    far, talker = voice(4), then(0 * NEAR, 0.3 * voice(54), 3)
    echo = then(echo_of(far, 800, room(4)), echo_of(far, 840, room(4)), 4)
    assert removed(echo, left(echo, talker, True, far), 4.5, 6) > 18


def test_a_talker_who_grows_louder_as_the_reference_starts_is_heard():
    near = np.resize(NEAR[:1333], len(FAR)) * np.where(np.arange(len(FAR)) < 1.1 * RATE, 0.2, 1)
    output = left(0, near, True, LATE + hiss()[::-1])
    assert removed(near, output, 1, 1.6) > 20


def test_a_curve_is_learned_anew_when_the_reference_grows_louder():
    far, talker = then(0.3 * FAR, FAR, 2), then(0 * NEAR, 0.5 * voice(51), 5)
    echo = echo_of(far.clip(-0.08, 0.08), 800)
    assert removed(echo, left(echo, talker, True, far), 5) > 14


def test_a_sound_that_began_with_the_call_is_not_taken_for_steady_noise():
    near = 100 * hiss(RATE) * np.where(np.arange(RATE) < 0.3 * RATE, 1, 6)
    output = fed(Canceller(RATE, suppress=True), FAR[600 : RATE + 600], near)
    assert removed(near, output - near, 0.3, 0.9) > 9  # A quarter second's mute would give 4.


@pytest.mark.parametrize("seed", [3, 7])
def test_gain_control_is_not_taken_for_a_loudspeakers_curve(seed):
    far, canceller = voice(seed), Canceller(RATE, suppress=True)
    echo = echo_of(far, 800, room(seed))
    mic = echo / envelope(echo, 0.1) ** 0.6 + hiss()
    for n in range(0, len(far), 1000):
        canceller.process(far[n : n + 1000], mic[n : n + 1000])
        assert not canceller._supervisor.path["curve"].any()
