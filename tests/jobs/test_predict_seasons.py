"""Short records: seasons, the simple methods, and the intervals."""

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptlab.jobs.predict import predict

NOISE = np.random.default_rng(0).normal(size=3000)


def pattern(rng):
    season = int(rng.choice([5, 7, 12, 24]))
    return np.tile(rng.uniform(0, 6, season), rng.integers(8, 13)), season


def steady(rng):
    x, season = pattern(rng)
    return x + 0.25 * rng.normal(size=len(x)), season


def growing(rng):
    x, season = steady(rng)
    return x + rng.uniform(0.5, 2) * np.arange(len(x)) / season, season


def wandering(rng):
    x, season = pattern(rng)
    return x + 0.2 * rng.normal(size=len(x)).cumsum(), season


def visitors_with_closed_days(rng):
    """Counts, whose noise follows their level, with one day a week that is always zero."""
    rates = rng.permutation([0, *rng.uniform(20, 200, 6)])
    return rng.poisson(np.tile(rates, rng.integers(7, 15))), 7


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("family", [steady, growing, wandering, visitors_with_closed_days])
def test_it_keeps_within_a_decibel_of_the_seasonal_repeat(family, seed):
    x, season = family(np.random.default_rng(seed))
    result, half = predict(x), len(x) // 2
    by_hand = np.mean((x[half:] - x[half - season : -season]) ** 2)
    assert (result.season, result.seasonal_mse) == (season, pytest.approx(by_hand))
    assert np.mean((x - result.predicted)[half:] ** 2) < 1.26 * by_hand


@pytest.mark.parametrize("ahead", [1, 3, 9])
@pytest.mark.parametrize("family", [growing, wandering])
def test_choosing_again_lets_no_future_in(family, ahead):
    x, _ = family(np.random.default_rng(1))
    plain = predict(x, ahead=ahead).predicted
    for change in range(len(x) // 2, len(x) - ahead, 5):
        other = predict(np.r_[x[:change], 50 * NOISE[change : len(x)]], ahead=ahead).predicted
        np.testing.assert_allclose(other[: change + ahead], plain[: change + ahead], atol=1e-9)


def test_three_seasons_are_enough_for_the_forecast():
    year = np.random.default_rng(0).uniform(0, 10, 12)
    result = predict(np.tile(year, 3) + 0.1 * NOISE[:36], ahead=12)
    np.testing.assert_allclose(result.forecast, year, atol=0.4)


def test_a_season_is_used_soon_after_it_has_repeated():
    x = np.resize(9 * NOISE[-12:], 40) + 0.1 * NOISE[:40]
    assert abs(predict(x).error[30:]).max() < 1


def test_a_poor_record_does_not_overrule_a_better_last_choice():
    truth = np.resize(9 * NOISE[-12:], 37) + 0.1 * np.arange(37)
    result = predict(truth[:36] + 0.1 * NOISE[:36])
    assert "does better, and makes the forecast" in result.verdict
    np.testing.assert_allclose(result.forecast, truth[36:], atol=0.5)


def test_a_part_of_a_season_does_not_bend_the_pattern():
    truth = np.resize(100 * NOISE[-12:], 50)
    result = predict(truth[:38] + 0.1 * NOISE[:38], ahead=12)
    np.testing.assert_allclose(result.forecast, truth[38:], atol=0.4)


def test_a_year_ahead_follows_the_trend():
    truth = np.tile(np.random.default_rng(0).uniform(0, 10, 12), 6) + 0.1 * np.arange(72)
    result = predict(truth[:60] + 0.1 * NOISE[:60], ahead=12)
    np.testing.assert_allclose(result.forecast, truth[60:], atol=0.4)


def test_a_season_longer_than_any_filter():
    x = np.resize(NOISE[-300:], 3000) + 0.1 * np.roll(NOISE, 1234)
    result = predict(x)
    assert result.season == 300
    assert result.mse < 1.3 * 0.1**2


def test_noise_and_resonances_have_no_season():
    noises = np.random.default_rng(1).normal(size=(40, 200))
    for signals in (noises, lfilter([1], [1, -1.5, 0.8], noises), noises.cumsum(axis=1)):
        assert np.count_nonzero([predict(x).season for x in signals]) <= 4


def test_the_season_can_be_given_or_ruled_out():
    x, season = steady(np.random.default_rng(0))
    assert predict(x, season=2 * season).season == 2 * season
    assert predict(x, season=0).seasonal_mse is None
    assert predict(x, season=season, taps=2).filter.taps == 2
    with pytest.raises(ValueError, match="a season of 500 needs at least 1002"):
        predict(x, season=500)


def test_each_sample_of_the_forecast_has_the_interval_of_its_own_horizon():
    result = predict(lfilter([1], [1, -0.9], NOISE), ahead=8)
    spreads = np.sqrt(np.cumsum(0.81 ** np.arange(8)))
    margins = result.upper - result.forecast
    # Each comes from about 200 independent errors, so has a standard error of 5%.
    np.testing.assert_allclose(margins[[0, 1, 3, 7]], 1.96 * spreads[[0, 1, 3, 7]], rtol=0.15)


def test_the_intervals_cover_95_percent():
    inside = []
    for rng in map(np.random.default_rng, range(100)):
        x, _ = steady(rng)
        result = predict(x[:-4], ahead=4)
        inside.append((result.lower < x[-4:]) & (x[-4:] < result.upper))
    assert np.mean(inside) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 400))


def test_it_claims_a_gain_only_where_there_is_one():
    walks = np.random.default_rng(2).normal(size=(30, 120)).cumsum(axis=1)
    assert sum(predict(walk, ahead=3).beats_baselines for walk in walks) <= 2
    assert predict(lfilter([1], [1, -1.5, 0.8], NOISE[:300])).beats_baselines


def test_a_season_under_a_wandering_level_and_a_smooth_one_under_noise():
    walk = np.resize(NOISE[-12:], 240) + NOISE[:240].cumsum()
    smooth = np.sin(2 * np.pi * np.arange(1500) / 30) + NOISE[:1500]
    assert (predict(walk).season, predict(smooth).season) == (12, 30)


def test_a_filter_learns_what_a_fixed_season_leaves():
    x = np.resize(3 * NOISE[-24:], 1500) + lfilter([1], [1, -0.7], NOISE[:1500])
    best = lfilter(0.7 ** np.arange(8), 1, NOISE[:1500])[750:]
    assert predict(x, ahead=8).mse < 1.08 * np.mean(best**2)
