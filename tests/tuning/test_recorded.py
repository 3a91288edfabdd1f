"""On a recorded pair, `design` and `compare` must agree with running the filters there."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter

import adaptlab as al

N, TAPS = 24_000, 32


def call(seed):
    """Bursts of coloured sound through a path with a long tail, and a talker at the near end."""
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.choice([1, 0.3, 0.01], 2 * N // 400), 400).reshape(2, N)
    x, near = lfilter([1], [1, -0.9], rng.normal(size=(2, N))) * levels
    path = rng.normal(size=3 * TAPS) * 0.9 ** np.arange(3 * TAPS)
    return x, lfilter(path, 1, x) + 0.1 * near


def late(filter, x, d):
    return np.mean(filter.run(x, d).error[len(d) // 2 :] ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_too_small_to_learn_in_time_is_not_chosen(seed):
    x, d = call(seed)
    found = al.design(al.NLMS(TAPS), al.Scenario.fitted(x, d, TAPS))
    errors = [late(al.NLMS(TAPS, step), x, d) for step in np.geomspace(1e-4, 1, 30)]
    real = late(found.filter, x, d)
    assert found.bound_by == "recording"
    assert real < 1.05 * min(errors)
    assert found.floor.value * (1 + found.misadjustment.value) == pytest.approx(real, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_lms_is_left_room_for_a_louder_signal(seed):
    x, d = call(seed)
    found = al.design(al.LMS(TAPS), al.Scenario.fitted(x, d, TAPS), misadjustment=3)
    assert found.bound_by == "risk"
    assert late(found.filter, 2 * x, 2 * d) < 4 * 3 * late(found.filter, x, d)


def test_a_recording_that_ends_in_silence_is_judged_where_there_is_sound():
    x, noise = np.random.default_rng(0).normal(size=(2, N))
    x[N // 3 :] = 0
    d = lfilter(np.ones(8), 1, x) + 0.1 * noise
    found = al.design(al.NLMS(8), al.Scenario.fitted(x, d, 8), misadjustment=0.01)
    assert np.mean(found.filter.run(x, d).error[N // 6 : N // 3] ** 2) < 1.2 * 0.1**2


@pytest.mark.parametrize("unit", [1e-4, 3e4])
def test_a_steady_pair_gets_the_textbook_step_and_learning_time(unit):
    x, noise = unit * np.random.default_rng(0).normal(size=(2, 60_000))
    scenario = al.Scenario.fitted(x, lfilter(np.ones(8), 1, x) + 0.1 * noise, 8)
    found = al.design(al.LMS(8), scenario)
    step = found.filter.step * unit**2
    assert found.bound_by == "misadjustment"
    assert step == pytest.approx(2 * 0.1 / (8 + 10 * 0.1), rel=0.12)
    assert found.learning_time.value == pytest.approx(1 / (2 * step - 10 * step**2), rel=0.2)
    assert al.design(al.SignError(8), scenario).misadjustment.value == pytest.approx(0.1, abs=0.01)


def test_filters_are_ranked_by_what_they_remove():
    x, d = call(0)
    found = al.compare([al.NLMS(4), al.NLMS(TAPS), al.RLS(TAPS)], al.Scenario.fitted(x, d, TAPS))
    assert [(each.filter.name, each.filter.taps) for each in found.ranking] == [
        ("rls", TAPS),
        ("nlms", TAPS),
        ("nlms", 4),
    ]
    for each in found.ranking:
        removed = 10 * np.log10(np.mean(d**2) / np.mean(each.filter.run(x, d).error ** 2))
        assert each.removed_db == pytest.approx(removed, abs=0.1)
        assert f"{each.removed_db:.1f} dB" in str(found)
    assert len(found.plot().lines) == 4
    assert "Once it has learned" not in found.verdict


def test_a_filter_that_starts_slowly_and_ends_better_is_named():
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    d = x + 0.03 * np.roll(x, 60) + 1e-3 * noise
    found = al.compare([al.LMS(64), al.LMS(1)], al.Scenario.fitted(x, d, 64))
    assert found.ranking[0].filter.taps == 1
    assert f"Once it has learned, {found.ranking[1].filter} removes" in found.verdict


def test_least_squares_is_not_left_with_so_short_a_memory_that_it_fits_anything():
    """A slow wander that no path explains is best "removed" by the shortest memory of all."""
    rng = np.random.default_rng(0)
    x, other = lfilter(*butter(4, 0.02), rng.normal(size=(2, N)))
    x += 1e-4 * rng.normal(size=N)
    d = 0.5 * x + 0.1 * other
    found = al.design(al.RLS(8), al.Scenario.fitted(x, d, 8)).filter
    assert late(al.RLS(8, 0.6), x, d) < late(found, x, d) / 2
    assert 1 / (1 - found.forgetting) > 15
