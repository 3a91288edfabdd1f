"""Second-order statistics against long signals made with SciPy, and refusals of bad input."""

import numpy as np
import pytest
from filters.catalogue import regressors, white
from scipy import signal

import adaptlab as al

LENGTH = 100_000


def autoregression(coefficients, kind):
    x = signal.lfilter([1], np.r_[1, -np.array(coefficients)], white(rng(), LENGTH, kind=kind))
    return x / x.std()


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    ("process", "samples"),
    [
        (al.AR([1.2, -0.5]), autoregression([1.2, -0.5], float)),
        (al.AR([0.7j]), autoregression([0.7j], complex)),
        (al.Tones([0.1], 1.0), np.sqrt(2) * np.cos(0.2 * np.pi * np.arange(LENGTH))),
        (al.Tones([0.1], distribution="complex"), np.exp(0.2j * np.pi * np.arange(LENGTH))),
        (al.Recorded(autoregression([0.5j], complex)), autoregression([0.5j], complex)),
    ],
)
def test_the_covariance_is_that_of_the_regressors(process, samples):
    rows = regressors(samples, 5)
    np.testing.assert_allclose(process.covariance_of(5), rows.T @ rows.conj() / LENGTH, atol=0.03)


def test_the_wiener_equaliser_is_the_least_squares_fit_to_a_long_record():
    channel = np.array([0.3, 1j, -0.4 + 0.2j])
    scenario = al.Scenario.equalization(channel, delay=3, noise=0.05)
    sent = rng().choice(al.constellation("qpsk"), LENGTH)
    heard = signal.lfilter(channel, 1, sent) + 0.05**0.5 * white(rng(1), LENGTH, kind=complex)
    weights, (squares,), *_ = np.linalg.lstsq(regressors(heard, 7), np.roll(sent, 3))
    np.testing.assert_allclose(scenario.wiener(7), weights, atol=0.01)
    assert scenario.minimum_mse(7) == pytest.approx(squares / LENGTH, rel=0.02)


def test_predicting_an_autoregression_finds_its_coefficients():
    scenario = al.Scenario.prediction(al.AR([1.2, -0.5]))
    np.testing.assert_allclose(scenario.wiener(3), [1.2, -0.5, 0], atol=1e-12)
    # By the Yule-Walker equations, the correlations at lags 1 and 2 are 0.8 and 0.46.
    assert scenario.minimum_mse(3) == pytest.approx(1 - 1.2 * 0.8 + 0.5 * 0.46)


def test_the_tail_of_a_long_plant_counts_as_noise_on_white_input():
    assert al.Scenario(al.White(2.0), [1, 1, 3, 4], 0.5).minimum_mse(2) == pytest.approx(50.5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: al.AR([1.0]), "not stationary"),
        (lambda: al.White(1, "normal"), "unknown distribution"),
        (lambda: al.White(-1), "at least 0"),
        (lambda: al.Independent([[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: al.Independent([[1, 0], [1, 1]]), "symmetric"),
        (lambda: al.Tones([50]), "cycles per sample"),
        (lambda: al.Recorded([1, np.nan]), "nan at sample 1"),
        (lambda: al.Scenario(al.Recorded(np.zeros(9)), [1]), "silent"),
        (lambda: al.Scenario(np.ones(9), [1]), "Recorded"),
        (lambda: al.Scenario(al.White(), []), "empty"),
        (lambda: al.Scenario(al.White(), np.ones(5000)), "limited to"),
        (lambda: al.Scenario(al.Independent([1.0]), [1, 2]), "too few"),
    ],
)
def test_bad_descriptions_are_refused(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
