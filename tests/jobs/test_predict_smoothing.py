"""Levels, trends and growth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adaptlab as al
from adaptlab.jobs.predict import predict
from adaptlab.jobs.predict.smoothing import Smoothing

NOISE = np.random.default_rng(0).normal(size=3000)
SHARE = st.floats(0.05, 0.95)


def generators(count):
    return map(np.random.default_rng, range(count))


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(SHARE, SHARE, SHARE, SHARE, st.integers(1, 5), st.integers(1, 8))
def test_it_is_the_textbooks_damped_holt_winters(alpha, beta, gamma, phi, season, ahead):
    x, gamma = NOISE[:30], gamma * (1 - alpha)
    steps = np.array([alpha, alpha * beta, gamma, phi])
    predicted = Smoothing(steps, np.zeros(season)).run(x, ahead)[0]
    level, trend, pattern = x[0], 0, [0] * season
    for n, value in enumerate(x):
        expected = level + phi * trend
        previous, level = level, alpha * (value - pattern[n]) + (1 - alpha) * expected
        trend = beta * (level - previous) + (1 - beta) * phi * trend
        pattern.append(gamma * (value - expected) + (1 - gamma) * pattern[n])
        reach = sum(phi**k for k in range(1, ahead + 1))
        textbook = level + reach * trend + pattern[n + 1 + (ahead - 1) % season]
        assert predicted[n + ahead] == pytest.approx(textbook, abs=1e-9)


def test_a_level_alone_is_lms_on_a_constant():
    lms = al.LMS(1, 0.3).run(np.ones(50), NOISE[:50], weights=NOISE[:1]).output
    ours = Smoothing(np.array([0.3, 0, 0, 0]), np.zeros(1)).run(NOISE[:50], 1)[0]
    np.testing.assert_allclose(ours[:50], lms)


def test_a_walk_in_noise_comes_near_the_kalman_filter():
    x = 0.3 * NOISE[::-1].cumsum() + NOISE
    innovation = 1 + (0.09 + np.sqrt(0.09**2 + 4 * 0.09)) / 2
    # 1500 errors give the variance to 3.7%.
    assert predict(x).mse == pytest.approx(innovation, rel=0.08)


def test_a_level_that_has_held_so_far_is_still_followed():
    late = []
    for rng in generators(20):
        x = np.repeat([0, 3], [32, 28]) + rng.normal(size=60)
        late.append(predict(x).predicted[40:45].mean())
    assert min(late) > 2


def test_a_trend_that_turns():
    truth = np.r_[np.arange(60), 60 - np.arange(45)]
    result = predict(truth[:100] + 0.3 * NOISE[:100], ahead=5)
    np.testing.assert_allclose(result.forecast, truth[100:], atol=2.5)


def test_a_walk_is_seldom_given_a_filter_and_a_steady_level_seldom_a_trend():
    assert (
        sum(predict(rng.normal(size=50).cumsum()).filter is not None for rng in generators(100))
        <= 1
    )
    assert sum("trend" in predict(rng.normal(size=500)).method for rng in generators(20)) <= 10


def test_a_doubtful_trend_is_followed_in_part():
    # As the slope grows from nothing, the forecast's slope follows it without a jump.
    x = NOISE[:30].cumsum() - NOISE[:30].mean() * np.arange(30)
    slopes = np.linspace(0, 0.5, 26)
    followed = [
        np.diff(predict(x + slope * np.arange(30), ahead=6).forecast)[-1] for slope in slopes
    ]
    assert followed[-1] > 0.3
    assert abs(np.diff(followed)).max() < 0.1


def test_ten_samples_of_noise_are_not_extrapolated():
    forecasts = [predict(rng.normal(size=10), ahead=4).forecast for rng in generators(100)]
    assert np.mean(np.square(forecasts)) < 0.85  # Repeating the last sample would give 1.


def test_intervals_follow_a_signal_that_has_calmed():
    result = predict(NOISE * np.repeat([10, 1], [2600, 400]))
    assert 1.5 < result.upper - result.forecast < 3  # The whole second half would give 17.


def test_intervals_allow_for_few_independent_errors():
    inside = []
    for rng in generators(100):
        x = rng.normal(size=42).cumsum()
        result = predict(x[:30], ahead=12)
        inside.append(result.lower[-1] < x[-1] < result.upper[-1])
    assert np.mean(inside) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)


def test_intervals_cover_a_series_that_grows():
    inside = []
    for rng in generators(150):
        x = np.exp(np.cumsum(0.03 + 0.05 * rng.normal(size=123)))
        result = predict(x[:120], ahead=3)
        inside.append((result.lower < x[120:]) & (x[120:] < result.upper))
    assert np.mean(inside) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 150))


def test_a_season_that_grows_with_the_level():
    truth = np.exp(0.02 * np.arange(132) + np.resize(0.3 * NOISE[-12:], 132))
    result = predict(truth[:120] * (1 + 0.01 * NOISE[:120]), ahead=12)
    np.testing.assert_allclose(result.forecast, truth[120:], rtol=0.03)


def test_an_offset_alone_brings_no_logarithm():
    assert not any(
        "logarithm" in predict(100 + rng.normal(size=60)).method for rng in generators(20)
    )


def test_growth_that_later_falls_through_zero():
    rise = np.exp(np.cumsum(0.002 + 0.01 * NOISE[:1500]))
    result = predict(np.r_[rise, np.linspace(rise[-1], -1, 1500)])
    assert np.isfinite(result.predicted).all()
    assert result.forecast == pytest.approx(-1, abs=0.1)


def test_a_clear_loser_gives_way_to_the_simple_method():
    x = np.r_[NOISE[:1500], NOISE[1500:].cumsum()]
    result = predict(x, ahead=2)
    assert 'clearly worse than "same as last"' in result.verdict
    assert result.method == '"same as last"'
    np.testing.assert_allclose(result.forecast, x[-1])
    assert predict(x, filter="lms", taps=1, step=1e-9).filter is not None


def test_intervals_allow_for_a_pattern_fitted_to_few_seasons():
    margins = []
    for rng in generators(60):
        x = np.tile(rng.normal(0, 9, 24), 5) + rng.normal(size=120)
        result = predict(x[:96], season=24, ahead=1)
        margins.append((result.upper - result.forecast)[0])
    # The error's variance is 1 + 1/4, and each margin is known to 10%.
    assert np.mean(margins) == pytest.approx(2 * np.sqrt(1.25), rel=0.1)
