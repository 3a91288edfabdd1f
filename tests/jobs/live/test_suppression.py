import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, NEAR, RATE, echo_of, fed, hiss, removed, then, voice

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
    assert 10 * np.log10(canceller.reduction) == pytest.approx(removed(ECHO, output, 7.8), abs=8)


def test_a_talker_comes_through_as_well_as_without_it():
    linear, suppressed = (removed(TALKER, left(ECHO, TALKER, s), 4) for s in (False, True))
    assert suppressed > max(linear - 2, 20)


def test_with_no_echo_a_talker_is_left_alone_after_the_first_seconds():
    assert removed(NEAR, left(0, NEAR, True, voice(3)), 1.5) > 30


@pytest.mark.parametrize(
    "bend", [lambda x: x.clip(-0.08, 0.08), lambda x: 0.1 * np.tanh(10 * x)], ids=["hard", "soft"]
)
def test_a_loudspeakers_curve_is_learned_so_that_a_talker_is_heard_over_it(bend):
    echo = echo_of(bend(FAR), 800)
    linear, suppressed = (removed(TALKER, left(echo, TALKER, s), 4.5) for s in (False, True))
    assert suppressed > linear + 8
