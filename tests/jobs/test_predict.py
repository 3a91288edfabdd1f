import importlib

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptlab.jobs.predict import predict

NOISE = np.random.default_rng(0).normal(size=4000)
RESONANCE = [1, -1.5, 0.8]
X = lfilter([1], RESONANCE, NOISE)
TIME = np.arange(4000)


@pytest.mark.parametrize("ahead", [1, 4])
def test_it_reaches_the_optimal_predictor(ahead):
    # The best predictor misses exactly the innovations of the last `ahead` steps.
    unforeseeable = lfilter(lfilter([1], RESONANCE, np.eye(ahead)[0]), 1, NOISE)[2000:]
    result = predict(X, ahead=ahead)
    assert result.mse == pytest.approx(np.mean(unforeseeable**2), rel=0.02)
    assert result.same_as_last_mse == pytest.approx(np.mean((X - np.roll(X, ahead))[2000:] ** 2))
    np.testing.assert_allclose(result.predicted + result.error, X, atol=1e-12)


@pytest.mark.parametrize("ahead", [1, 5])
@pytest.mark.parametrize("options", [{}, {"step": 0.5, "taps": 3}])
def test_the_future_cannot_leak(ahead, options):
    changed = np.r_[X[:3000], 9 - X[3000:]]
    one, other = (predict(x, ahead=ahead, **options).predicted for x in (X, changed))
    np.testing.assert_allclose(one[: 3000 + ahead], other[: 3000 + ahead], atol=1e-12)
    assert abs(one[3000 + ahead] - other[3000 + ahead]) > 1e-3


@pytest.mark.parametrize("ahead", [1, 3])
def test_chunks_change_nothing(monkeypatch, ahead):
    whole = predict(X, ahead=ahead, taps=4, forgetting=1)
    monkeypatch.setattr(
        importlib.import_module("adaptlab.jobs.predict.methods"), "HISTORY_VALUES", 400
    )
    chunked = predict(X, ahead=ahead, taps=4, forgetting=1)
    np.testing.assert_allclose(chunked.predicted, whole.predicted, atol=1e-9)


@pytest.mark.parametrize(("ahead", "enhance"), [(1, False), (6, False), (6, True)])
def test_the_forecast_continues_a_tone(ahead, enhance):
    tone = 40 + np.sin(2 * np.pi * TIME / 25)
    result = predict(tone[:1000], ahead=ahead, enhance=enhance)
    np.testing.assert_allclose(result.forecast, tone[1000 : 1000 + ahead], atol=0.01)


def test_units_and_offsets_do_not_matter():
    plain, result = predict(X), predict(1e-6 * (X + 1000))
    assert result.filter == plain.filter
    np.testing.assert_allclose(1e6 * result.predicted - 1000, plain.predicted, atol=1e-6)


def test_a_changing_signal_gets_a_short_memory():
    sweep = np.sin(1e-4 * TIME**2) + 0.05 * NOISE
    result = predict(sweep)
    assert result.filter.forgetting < 1
    assert result.mse < 3 * 0.05**2


def test_a_long_silence_does_not_decide_the_method():
    noise = np.random.default_rng(1).normal(size=120_000)
    x = np.r_[1e-3 * noise[:30_000], lfilter([1], RESONANCE, noise[30_000:])]
    assert predict(x).mse < 1.05


def test_a_gain_too_small_to_matter_buys_no_filter():
    assert predict(np.random.default_rng(1).normal(size=50_000)).filter is None


def test_a_short_record_gets_the_criterions_length_with_no_trial(monkeypatch):
    monkeypatch.delattr("adaptlab.jobs.selection.choose")
    x = np.sin(0.43 * TIME) + np.sin(1.27 * TIME) + 0.3 * NOISE
    assert predict(x[:140]).filter.taps > 8


def test_it_admits_when_the_past_is_no_help():
    assert 'no better than "same as last"' in predict(NOISE.cumsum()).verdict
    assert "no better than a constant" in predict(NOISE).verdict
    assert "No lines" in predict(NOISE, enhance=True).verdict


def test_the_enhancer_lifts_tones_out_of_coloured_noise():
    tones, noise = np.sin(0.3 * TIME) + np.sin(TIME), lfilter([1], [1, -0.6], NOISE)
    lines = predict(tones + noise, enhance=True).predicted
    assert np.mean((lines - tones) ** 2) < noise.var() / 5


def test_too_short_a_signal_is_refused():
    with pytest.raises(ValueError, match="need at least 202 samples"):
        predict(X[:100], ahead=100)


def test_an_old_pickle_has_no_spikes():
    result = predict(X[:100])
    del result.__dict__["spikes"]
    assert "verdict" in repr(result)
