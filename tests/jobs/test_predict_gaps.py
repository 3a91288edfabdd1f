"""Gaps and spikes."""

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptlab.jobs.predict import predict

NOISE = np.random.default_rng(0).normal(size=3000)
TIME = np.arange(3000)
SERIES = {
    "trend": (0.5 * TIME + NOISE)[:120],
    "season": (np.resize(5 * NOISE[-12:], 3000) + 0.5 * NOISE.cumsum())[:240],
    "resonance": lfilter([1], [1, -1.5, 0.8], NOISE),
    "tones": np.sin(0.7 * TIME) + np.sin(2.1 * TIME) + 0.01 * NOISE,
    "complex": (np.exp(0.7j * TIME) + 0.05 * NOISE)[:600],
}


def assert_alike(result, clean):
    margin = abs(clean.upper - clean.forecast)
    assert (abs(result.forecast - clean.forecast) < 0.5 * margin).all()
    np.testing.assert_allclose(abs(result.upper - result.forecast), margin, rtol=0.3)


@pytest.mark.parametrize("name", SERIES)
def test_gaps_are_passed_over(name):
    x = SERIES[name].copy()
    gaps = np.random.default_rng(1).random(len(x)) < 0.05
    gaps[:3], gaps[20:28], gaps[-5:] = True, True, False
    x[gaps] = np.nan
    result = predict(x, ahead=3)
    assert_alike(result, predict(SERIES[name], ahead=3))
    assert np.isfinite(result.predicted).all()
    np.testing.assert_allclose(result.predicted + result.error, x, atol=1e-9)


@pytest.mark.parametrize("size", [40, -1e5])
@pytest.mark.parametrize("place", [0, 0.3, 0.8])
@pytest.mark.parametrize("name", SERIES)
def test_a_spike_decides_nothing(name, place, size):
    x = SERIES[name].copy()
    x[row := int(place * len(x))] += size * np.diff(x).std()
    result, clean = predict(x, ahead=3), predict(SERIES[name], ahead=3)
    assert_alike(result, clean)
    assert (result.spikes, result.beats_baselines) == ((row,), clean.beats_baselines)


@pytest.mark.parametrize("ending", [[np.nan] * 3, [1e5] * 3])
def test_the_forecast_counts_from_the_last_good_sample(ending):
    x = NOISE[:300].cumsum()
    result, clean = predict(np.r_[x, ending], ahead=2), predict(x, ahead=5)
    np.testing.assert_allclose(result.forecast, clean.forecast[3:], atol=0.1)
    np.testing.assert_allclose(result.upper - result.lower, (clean.upper - clean.lower)[3:], 0.05)


@pytest.mark.parametrize(("step", "lost"), [(15, 1), (1e6, 3)])
def test_a_new_level_gets_in_and_later_ones_are_no_spikes(step, lost):
    result = predict(NOISE[:400] + step * np.repeat([0, 1, 0, 1], [50, 80, 170, 100]))
    assert result.spikes == tuple(range(50, 50 + lost))
    assert result.forecast == pytest.approx(step, rel=0.2)


def test_a_level_that_moved_during_a_gap_is_no_spike():
    assert predict(np.r_[NOISE[:200], [np.nan] * 100, 20 + NOISE[:5]]).spikes == ()


def test_growth_is_seldom_taken_for_a_spike():
    walks = np.random.default_rng(3).normal(0.03, 0.05, (30, 120)).cumsum(axis=1)
    assert sum(len(predict(np.exp(walk)).spikes) for walk in walks) <= 4


def test_the_first_move_of_a_flat_signal_is_no_spike():
    assert predict(np.r_[np.zeros(50), 1, 1]).spikes == ()


@pytest.mark.parametrize(("years", "season"), [(5, None), (3, 52)])
def test_a_peak_that_keeps_time_is_a_season(years, season):
    weeks = TIME[: 52 * years - 2]
    result = predict(50 * (weeks % 52 == 50) + NOISE[weeks], season=season)
    assert result.spikes == ()
    assert result.forecast == pytest.approx(50, abs=3)


def test_gaps_and_spikes_let_no_future_in():
    x = SERIES["season"].copy()
    x[[30, 130, 171]], x[[50, 170]] = np.nan, 1e3
    plain = predict(x, ahead=2).predicted
    for change in (131, 171, 172, 173):
        other = predict(np.r_[x[:change], 1e3 + x[change:]], ahead=2).predicted
        np.testing.assert_allclose(other[: change + 2], plain[: change + 2], atol=1e-9)


def test_a_long_gap_in_a_signal_that_grows():
    x = np.r_[1.05 ** TIME[:200] * np.sin(TIME[:200]), [np.nan] * 20_000, NOISE[:200]]
    assert abs(predict(x, taps=2).predicted).max() < 10 * np.nanmax(x)


def test_the_enhancer_passes_over_both():
    tone = np.sin(0.3 * TIME)
    x = tone + NOISE
    x[[700, 2000]], x[1500:1510] = 1e4, np.nan
    assert np.var(predict(x, enhance=True).predicted - tone) < 0.15


@pytest.mark.parametrize("seed", range(4))
def test_any_small_record_gives_a_finite_forecast(seed):
    rng = np.random.default_rng(seed)
    for _ in range(60):
        x = rng.choice(
            [0, 1, 1.5, 2, 1e6, -3, np.nan], rng.integers(4, 40), p=rng.dirichlet([0.5] * 7)
        )
        if np.count_nonzero(x == x) >= 4 and np.nanmin(x) < np.nanmax(x):
            result = predict(x, enhance=seed == 0)
            assert np.isfinite([*result.forecast, *result.predicted, result.mse]).all()
            assert seed == 0 or result.lower <= result.forecast <= result.upper


def test_infinity_and_too_few_known_samples_are_refused():
    with pytest.raises(ValueError, match="signal is inf at sample 2"):
        predict([np.nan, 1, np.inf, 2, 3, 4])
    with pytest.raises(ValueError, match="3 samples, and at least 4"):
        predict([1, 2, 3, *[np.nan] * 50])
