"""`play` and `capture`, driven by a timetable so that each case is the same every time."""

import threading

import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, FRAME, RATE, echo_of, fed, hiss, removed

from adaptlab.jobs.live import Canceller

BUFFER = 256
STARTS = np.arange(0, len(FAR), BUFFER)
ENDS = np.arange(FRAME, len(FAR) + 1, FRAME)


def call(plays=None, captures=None, echo=ECHO):
    """Each maps a buffer's first or last sample to the time at which it is handed over."""
    plays = dict(zip(STARTS, STARTS, strict=True)) if plays is None else plays
    captures = dict(zip(ENDS, ENDS, strict=True)) if captures is None else captures
    canceller, mic, left = Canceller(RATE), echo + hiss(), np.zeros(len(FAR))
    timetable = [(t, False, n) for n, t in plays.items()] + [
        (t, True, n) for n, t in captures.items()
    ]
    for _, captured, n in sorted(timetable):
        if captured:
            left[n - FRAME : n] = canceller.capture(mic[n - FRAME : n])
        else:
            canceller.play(FAR[n : n + BUFFER])
    return left


def test_buffers_of_different_sizes_give_the_result_of_process():
    np.testing.assert_allclose(call(), fed(Canceller(RATE), FAR, ECHO + hiss()), atol=1e-9)


def test_playback_that_is_late_by_less_than_the_delay_costs_nothing():
    late = np.random.default_rng(0).integers(600, size=len(STARTS)) * (STARTS > 3 * RATE)
    left = call(dict(zip(STARTS, np.maximum.accumulate(STARTS + late), strict=True)))
    assert removed(ECHO, left, 3) > 38


@pytest.mark.parametrize("gap", [0.03, 1.0])
def test_it_survives_a_gap_in_playback(gap):
    playing = (STARTS < 3 * RATE) | ((3 + gap) * RATE < STARTS)
    echo = echo_of(FAR * np.repeat(playing, BUFFER), 800)
    left = call({n: n for n in STARTS[playing]}, echo=echo)
    assert removed(echo, left, 4 + gap) > 35


def test_a_pause_in_step_with_capture_leaves_the_delay_as_it_was():
    playing = abs(ENDS - 3.5 * RATE) > 0.43 * RATE
    far = FAR * np.repeat(playing, FRAME)
    canceller, echo, left = Canceller(RATE), echo_of(far, 800), []
    for end, plays in zip(ENDS, playing, strict=True):
        canceller.play(far[end - FRAME * plays : end])
        left.append(canceller.capture(echo[end - FRAME : end]))
    # The hard edges reach bands that the voice never taught. A slip would leave under 10 dB.
    assert removed(echo, np.concatenate(left), 3, 4.5) > 25


@pytest.mark.parametrize("lost", [(0, 2), (3, 3.05), (3, 3.3), (2, 4)])
def test_it_survives_capture_that_starts_late_or_loses_samples(lost):
    kept = ENDS[(lost[0] * RATE >= ENDS) | (lost[1] * RATE < ENDS)]
    assert removed(ECHO, call(captures={n: n for n in kept}), lost[1] + 3) > 33


def test_a_whole_utterance_may_be_queued_at_once():
    assert removed(ECHO, call(dict.fromkeys(STARTS, 0)), 3) > 38


def test_playback_that_runs_steadily_ahead_is_taken_in_without_a_glitch():
    times = np.minimum(STARTS, np.maximum(STARTS - 2000, 3 * RATE))
    assert removed(ECHO, call(dict(zip(STARTS, times, strict=True))), 3) > 38


def test_a_long_utterance_loses_nothing_and_an_endless_one_is_refused():
    canceller = Canceller(RATE)
    canceller.play(np.tile(FAR, 5))
    with pytest.raises(ValueError, match="waiting for capture"):
        canceller.play(np.zeros(561 * RATE, np.int8))
    assert removed(ECHO, canceller.capture(ECHO + hiss()), 3) > 38


def test_two_threads_lose_no_sample():
    canceller, played = Canceller(RATE), threading.Semaphore(0)
    mic = ECHO + hiss()

    def play():
        for n in STARTS:
            canceller.play(FAR[n : n + BUFFER])
            played.release(BUFFER // 16)
            turn.acquire()

    turn, output = threading.Semaphore(0), []
    (thread := threading.Thread(target=play, daemon=True)).start()
    for n in range(0, len(FAR), 16):
        played.acquire()
        if n % BUFFER == BUFFER - 128:
            turn.release()  # The next buffer is queued while this one is being taken.
        output.append(canceller.capture(mic[n : n + 16]))
    thread.join()
    assert removed(ECHO, np.concatenate(output), 3) > 38
