import numpy as np
import pytest
from dsp.views import own_view
from scipy import signal

from adaptlab.dsp.guard import harmless
from adaptlab.dsp.whitening import View

N = np.arange(16_000)
WANTED, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, len(N)))


def cleaned(given, estimate):
    return given - harmless(given, estimate, own_view(given), 512)


@pytest.mark.parametrize("size", [0.1, 1, 10])
def test_a_right_estimate_is_subtracted_whole(size):
    assert np.var(cleaned(WANTED + size * NOISE, size * NOISE) - WANTED) < 1e-3 * size**2


@pytest.mark.parametrize("place", [0, 7000, len(N) - 1])
def test_a_click_in_the_estimate_is_not_added(place):
    left = cleaned(WANTED + NOISE, NOISE + 1000 * (place == N))
    assert abs(left).max() < 1.2 * abs(WANTED + NOISE).max()
    assert np.var(left - WANTED) < 0.01


@pytest.mark.parametrize("drift", [0, 1000])
def test_a_stretch_without_the_interference_is_left_alone(drift):
    present = (N < 5000) | (N > 9000)
    wanted = WANTED + drift * np.exp(-N / 9000)
    error = cleaned(wanted + NOISE * present, NOISE) - wanted
    assert np.var(error[5500:8500]) < 0.01
    assert np.var(error[10_000:]) < 0.01


@pytest.mark.parametrize("extra", [100 * np.sin(0.9 * N), 100 * np.exp(-N / 9000)])
def test_a_band_that_only_the_estimate_has_is_not_added(extra):
    given = WANTED + NOISE
    left = cleaned(given, NOISE + extra)
    before, after = signal.welch(np.r_[[given], [left]], window="blackmanharris", detrend=False)[1]
    assert (after < 1.3 * before).all()
    assert np.var(left - WANTED) < 0.2


def test_a_line_is_cut_out_narrowly():
    n = np.arange(200_000)
    noise = signal.lfilter([0.1], [1, -0.99], np.random.default_rng(1).normal(size=len(n)))
    # A tenth of this noise lies within the five bins of a usual segment from the drift.
    left = noise - harmless(noise, noise + n / 1000 - 100, own_view(noise), 512)
    assert left.var() < noise.var() / 12


def test_a_filter_that_takes_out_rumble_leaves_no_ringing_at_the_ends():
    rumble = signal.sosfilt(signal.butter(6, 0.004, output="sos"), OTHER)[4000:]
    given = (WANTED + NOISE)[4000:]
    view = own_view(given + 5000 * rumble)
    left = given - harmless(given, NOISE[4000:] + 5000 * rumble, view, 64)
    assert abs(left).max() < 1.5 * abs(given).max()


def test_fading_a_loud_band_does_not_spread_it_into_a_quiet_one():
    loud = signal.sosfilt(signal.butter(8, 0.3, output="sos"), NOISE)
    present = np.convolve(abs(N - 8000) > 1000, np.hanning(400) / 199.5, "same")
    given = loud * present + 1e-5 * WANTED
    left = given - harmless(given, loud, View(np.ones(1), N >= 0), 64)
    pair = np.array([given, left])
    before, after = signal.welch(pair, window=("kaiser", 16), detrend=False)[1][:, 110:]
    assert after.sum() < 1.5 * before.sum()
