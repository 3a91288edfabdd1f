import numpy as np
import pytest
from scipy import signal

from adaptlab.dsp.guard import harmless
from adaptlab.dsp.whitening import View

N = np.arange(16_000)
WANTED, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, len(N)))


def cleaned(given, estimate):
    return given - harmless(given, estimate, View.of(given), 512)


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


def test_a_dropout_stays_as_it_was():
    alive = (N < 5000) | (N > 5050)
    assert not cleaned((10 * WANTED + NOISE) * alive, NOISE)[~alive].any()
