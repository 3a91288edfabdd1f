"""What an application relies on: the status, copies, a warm start, an array, and Ctrl-C."""

import copy
import gc
import pickle
import signal

import numpy as np
import pytest
from jobs.live.calls import (
    ECHO,
    FAR,
    NEAR,
    RATE,
    drifted,
    echo_of,
    hiss,
    removed,
    room,
    then,
    voice,
)

from adaptlab.filters import NLMS, DivergenceError, pickling
from adaptlab.jobs.live import Canceller


@pytest.mark.parametrize(
    ("far", "mic", "status", "reason"),
    [
        (FAR, ECHO, "found", ""),
        (FAR, ECHO + then(0 * NEAR, 2 * NEAR, 3), "found", ""),
        (0 * FAR, NEAR, "searching", "has been silent"),
        (FAR, NEAR, "searching", "No echo"),
        (FAR, echo_of(FAR, 20_000), "searching", "within 16000 samples"),
        (np.roll(FAR, 1400), ECHO, "searching", "before its reference"),
        (FAR, then(ECHO, 0 * ECHO, 4), "lost", "stopped"),
        (FAR, drifted(echo_of(FAR, 40), -9e-4), "lost", "before its reference"),
    ],
    ids=["echo", "double talk", "silence", "headset", "late", "early", "muted", "shrinking"],
)
def test_the_status_says_whether_it_is_on_an_echo_and_why_not(far, mic, status, reason):
    canceller = Canceller(RATE)
    canceller.process(far, mic + hiss())
    assert canceller.status == status
    assert reason in canceller.reason
    assert bool(reason) == bool(canceller.reason)
    assert np.isnan(canceller.delay) == (status == "searching")


@pytest.mark.parametrize("sound", ["click", "note"])
def test_two_sounds_that_are_alike_by_chance_are_no_echo(sound):
    rng, time = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    if sound == "click":
        far, mic = np.zeros((2, len(time)))
        far[4000:4040], mic[4900:4940] = 3 * rng.normal(size=(2, 40)) * np.exp(-np.arange(40) / 4)
    else:
        far, mic = np.sin(2 * np.pi * np.c_[[200, 206]] * time) * np.exp(-100 * (time - 0.6) ** 2)
    canceller = Canceller(RATE)
    canceller.process(0.1 * far + hiss(len(time)), 0.1 * mic + hiss(len(time))[::-1])
    assert canceller.status == "searching"


def pickled(canceller):
    return pickle.loads(pickle.dumps(canceller))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
@pytest.mark.parametrize("now", [1210, 20_001], ids=["in a trial", "later"])
def test_a_copy_goes_on_alone_from_the_same_state(duplicate, now):
    canceller, mic = Canceller(RATE, suppress=True), drifted(ECHO, 2e-4) + hiss()
    canceller.play(FAR)
    canceller.capture(mic[:now])
    twin = duplicate(canceller)
    np.testing.assert_array_equal(*(each.capture(mic[now:30_000]) for each in (canceller, twin)))


def test_another_version_refuses_a_pickle(monkeypatch):
    saved = pickle.dumps(Canceller(RATE))
    monkeypatch.setattr(pickling, "_version", lambda: "99")
    with pytest.raises(ValueError, match=r"this canceller was pickled .* its weights and delay"):
        pickle.loads(saved)


@pytest.fixture(scope="module")
def saved():
    canceller = Canceller(RATE)
    canceller.process(FAR, ECHO + hiss())
    return {"weights": canceller.weights, "delay": canceller.delay}


@pytest.mark.parametrize(
    ("delay", "response", "talker", "start", "least"),
    [(800, 0, 0, 0, 33), (800, 0, 1, 0, 18), (1333, 0, 0, 0.5, 33), (800, 1, 0, 2, 25)],
    ids=["same", "under a talker", "new delay", "new room"],
)
def test_a_warm_start_needs_no_learning(saved, delay, response, talker, start, least):
    far, near = voice(3, 4), talker * NEAR[: 4 * RATE] + hiss(4 * RATE)
    echo, canceller = echo_of(far, delay, room(response)), Canceller(RATE, **saved)
    assert removed(echo, canceller.process(far, echo + near) - near, start, start + 1) > least
    assert (canceller.status, canceller.delay) == ("found", delay)


def test_a_measured_response_of_any_length_will_do_and_so_will_nothing_learned():
    measured = Canceller(RATE, weights=np.r_[np.zeros(500), room(0)], delay=800)
    assert removed(ECHO, measured.process(FAR, ECHO + hiss()), 0, 1) > 33
    new = Canceller(RATE)
    again = Canceller(RATE, weights=new.weights, delay=new.delay)
    np.testing.assert_array_equal(*(each.process(FAR, ECHO) for each in (new, again)))


@pytest.mark.parametrize(("rate", "suppress"), [(RATE, False), (RATE, True), (250, False)])
def test_each_microphone_of_an_array_is_cleaned_and_one_may_be_dead(rate, suppress):
    responses = [room(k)[: rate // 25] for k in range(2)]
    echoes = np.c_[0 * FAR, echo_of(FAR, 803, responses[0]), echo_of(FAR, 800, responses[1])]
    canceller = Canceller(rate, suppress=suppress, microphones=3)
    cleaned = canceller.process(FAR, echoes + hiss()[:, None] * [0, 1, 1])
    assert not cleaned[:, 0].any()
    assert min(removed(echoes[:, m], cleaned[:, m], 3) for m in (1, 2)) > 38
    warm = Canceller(rate, microphones=3, weights=canceller.weights, delay=canceller.delay)
    assert removed(echoes, warm.process(FAR, echoes), 0, 1) > 20


def test_a_filter_that_diverges_says_so():
    class Reckless(NLMS):
        normalized = False

    with pytest.raises(DivergenceError, match="diverged at sample"):
        Canceller(RATE, filter=Reckless(64, 3.0), delay=800).process(FAR, ECHO)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
@pytest.mark.parametrize("queued", [False, True])
def test_a_thousand_interrupts_leave_it_cancelling(queued):
    canceller, rng, interrupts = Canceller(RATE, suppress=True), np.random.default_rng(0), 0
    circular = echo_of(np.tile(FAR, 2), 800)[len(FAR) :] + hiss()

    def process(far, mic):
        if not queued:
            return canceller.process(far, mic)
        canceller.play(far)
        return canceller.capture(mic)

    gc.collect()  # LLVM's finalisers take a lock, which an interrupt would leave held.
    before, n = signal.signal(signal.SIGALRM, signal.default_int_handler), 0
    try:
        while interrupts < 1000:
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 4e-4))
                for _ in range(100):  # Python drops an interrupt that comes in a finaliser.
                    n = (n + 80) % len(FAR)
                    process(FAR[n : n + 80], circular[n : n + 80])
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupts += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    frames = zip(FAR.reshape(-1, 80), circular.reshape(-1, 80), strict=True)
    assert removed(circular, np.concatenate([process(*frame) for frame in frames]), 4) > 40
    assert canceller.status == "found"
