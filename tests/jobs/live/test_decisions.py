"""Rules that save work, or guard against a wrong guess. They are seen in the decisions made."""

import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, RATE, echo_of, fed, hiss, removed

from adaptlab.jobs.live import Canceller, distortion, search, supervisor


@pytest.fixture
def counted(monkeypatch):
    def count(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or function(*given))
        return calls

    return count


def test_pauses_of_the_reference_start_no_comparisons(counted):
    calls, far = (
        counted(supervisor, "compare"),
        FAR * np.where(np.arange(len(FAR)) // RATE % 2, 0.02, 1),
    )
    Canceller(RATE).process(far, echo_of(far, 800) + 10 * hiss())
    assert len(calls) <= 2


def test_a_loudspeaker_with_no_curve_is_seldom_fitted(counted):
    calls = counted(distortion, "ramps")
    Canceller(RATE, suppress=True).process(FAR, ECHO + 10 * hiss())
    assert len(calls) <= 10


def test_a_false_peak_does_not_move_a_filter_that_is_learning(monkeypatch):
    lags = iter([None] * 4 + [9000] + [None] * 99)
    monkeypatch.setattr(search.DelaySearch, "find", lambda *_: (0, next(lags), 9000))
    echo, near = echo_of(FAR, 100), 0.03 * np.random.default_rng(0).normal(size=len(FAR))
    left = fed(Canceller(RATE), FAR, echo + near, 1000) - near
    assert removed(echo, left, 0.5, 2) > 3
