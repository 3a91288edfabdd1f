"""`cancel(causal=True)`, which feeds a recording through a canceller."""

import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, RATE, echo_of, fed, hiss, removed
from scipy import signal

import adaptlab as al


@pytest.mark.parametrize("suppress", [False, True])
def test_it_gives_what_the_canceller_gives_without_its_latency(suppress):
    result = al.cancel(FAR, ECHO + hiss(), rate=RATE, causal=True, suppress=suppress)
    live = fed(al.Canceller(RATE, suppress=suppress), FAR, ECHO + hiss())
    assert (len(result.cleaned), result.delay) == (len(ECHO), 800)
    np.testing.assert_allclose(result.cleaned[:-200], live[:-200], atol=1e-6)


def test_recorders_may_have_started_seconds_apart():
    echo = echo_of(FAR, 17_000)
    assert removed(echo, al.cancel(FAR, echo + hiss(), rate=RATE, causal=True).cleaned, 6) > 30


def test_the_reference_may_have_its_own_rate_units_offset_and_length():
    reference = 3e4 * signal.resample_poly(FAR[:-400], 441, 160) - 5e4
    result = al.cancel(reference, ECHO + hiss() + 7, rate=RATE, reference_rate=22_050, causal=True)
    assert removed(ECHO, result.cleaned - 7 - hiss(), 4) > 35


def test_a_short_complex_record_with_no_rate():
    x, wanted = np.random.default_rng(4).normal(size=(2, 2000, 2)) @ [1, 1j]
    echo = echo_of(x, 0, [10, 5j])
    left = al.cancel(x, echo + wanted, causal=True).cleaned - wanted
    assert removed(echo, left, 1000, rate=1) > 28
