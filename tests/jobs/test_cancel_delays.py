"""Delays, clocks and paths that move, within a piece and from one piece to the next."""

import numpy as np
import pytest
from jobs.rooms import FAR, LENGTH, RATE, ROOM, echo_of, hiss, talker
from scipy import signal

import adaptlab as al
from adaptlab.jobs.cancel.alignment import Aligner
from adaptlab.jobs.cancel.movement import could_be_wanted, may_move
from adaptlab.jobs.cancel.pair import Alignment, Pair
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.recording import Recording
from adaptlab.jobs.cancel.stretch import Stretch

TWO_PIECES = 2**18


def played_at(drift, sound):
    """`drift` is one number, or one for each sample."""
    fine, places = signal.resample_poly(sound, 8, 1), np.arange(len(sound))
    return np.interp(8 * (places - np.cumsum(drift + 0 * places)), np.arange(len(fine)), fine)


@pytest.mark.parametrize("drift", [1.5e-3, -4.8e-3])
def test_clocks_may_differ_by_half_a_percent(drift):
    echo = echo_of(played_at(drift, FAR), 900)[:-400]
    result = al.cancel(FAR, echo + hiss(len(echo)), rate=RATE)
    assert result.drift == pytest.approx(drift, abs=2e-6)
    assert result.reduction > 300


def test_one_clock_shows_no_drift_at_all():
    pair = Pair(Recording("reference", FAR), Recording("desired", echo_of(FAR) + talker(2)), RATE)
    assert Aligner(pair).find(slice(0, LENGTH)).alignment.drift == 0


def test_a_clock_that_warms_up_is_followed_from_piece_to_piece():
    far = talker(1, TWO_PIECES)
    drift = np.where(np.arange(len(far)) < len(far) // 2, 1e-4, 1.15e-4)
    echo = echo_of(played_at(drift, far), 300)
    cleaned = al.cancel(far, echo + hiss(len(far)), rate=4000, taps=512).cleaned
    assert max(cleaned[20_000:100_000].var(), cleaned[-100_000:].var()) < echo.var() / 1e4


def test_a_broadband_path_that_keeps_turning_is_no_wanted_tone():
    turned = (signal.hilbert(FAR) * np.exp(2j * np.pi * 0.5 * np.arange(LENGTH) / RATE)).real
    pair = Pair(Recording("reference", FAR), Recording("desired", turned), RATE)
    piece = Stretch.of(pair, slice(0, LENGTH), Alignment()).piece(Window(0, 1))
    assert not could_be_wanted(piece, piece.desired, 0 * piece.desired)


def test_a_path_is_seen_to_move_in_the_pauses_of_a_louder_talker():
    n = np.arange(LENGTH)
    echo = echo_of(FAR) * (1 + 0.1 * np.sin(n / 9000))
    desired = Recording("desired", echo + 5 * talker(2) * (n > 36_000))
    stretch = Stretch.of(
        Pair(Recording("reference", FAR), desired, RATE), slice(0, LENGTH), Alignment()
    )
    path = Path(Window(0, len(ROOM)), ROOM[:, None] * stretch.units[1] / stretch.units[0])
    piece = stretch.piece(path.window)
    assert may_move(path, piece.less(piece.estimate(path)))


def test_a_reference_that_is_a_loop_gets_the_nearest_delay():
    far = np.resize(FAR[:5000], LENGTH)
    assert al.cancel(far, echo_of(far, 200)[10_000:30_000], rate=RATE, taps=512).delay == 200


def test_two_equal_reflections_are_no_jump():
    far = talker(1, 2 * TWO_PIECES)
    first = 1 + 0.1 * np.sign(np.sin(np.pi * (np.arange(len(far)) + 0.5) / 2**17))
    echo = first * echo_of(far, 200, ROOM[:1]) + echo_of(far, 300, ROOM[:1])
    assert not al.cancel(far, echo + hiss(len(far)), rate=4000, taps=512).jumps


def test_a_band_has_no_seam_between_pieces():
    x = np.random.default_rng(0).normal(size=TWO_PIECES)
    removed = 2 * x - al.cancel(x, 2 * x, rate=100, band=(1, 10), taps=1).cleaned
    lines = np.fft.rfftfreq(len(x), 1 / 100)
    outside = np.fft.irfft(np.fft.rfft(removed) * ((lines < 0.7) | (lines > 11)))
    assert abs(outside[2000:-2000]).max() < 0.02


def test_chance_seldom_explains_anything():
    pairs = np.random.default_rng(0).normal(size=(60, 2, 64))
    # A gain is clear by chance once in forty, and five times in sixty with a chance under 2%.
    assert sum(al.cancel(*pair).explained for pair in pairs) < 5


def test_an_echo_that_is_brief_is_believed_if_its_peak_is_clear():
    far = FAR * (abs(np.arange(LENGTH) - 30_000) < 1500)
    assert al.cancel(far, echo_of(far, 100) + 0.1 * talker(2), rate=RATE).explained


def test_a_path_that_outlasts_the_usual_window_gets_a_longer_one():
    x = np.random.default_rng(0).normal(size=20_000)
    echo = echo_of(x, 0, np.r_[3, np.random.default_rng(1).normal(0, 0.1, 600)])
    assert al.cancel(x, echo, rate=250).reduction > 1000
