"""Simulated curves against exact theory, and what they say of themselves."""

import numpy as np
import pytest
from scipy.linalg import toeplitz
from simulation.cases import (
    ABOVE_THE_LIMIT,
    FIGURE_2,
    FIGURE_3,
    delay_line,
    independent,
    unit_plant,
)

import adaptlab as al
from adaptlab import theory

COLOURED = al.Independent(toeplitz(0.8 ** np.arange(3)))
CIRCULAR = al.Independent(np.eye(4), "complex")
NEAR_THE_LIMIT = {
    "Fig. 2": FIGURE_2,
    "Fig. 3": FIGURE_3,
    "coloured": (al.LMS(3, 0.25), al.Scenario(COLOURED, [1, 0, 0], 0.01), 100),
    "complex": (al.LMS(4, 0.39), al.Scenario(CIRCULAR, 1j * unit_plant(4), 1e-3), 200),
    "Newton": (al.LMSNewton(3, 0.38), al.Scenario(COLOURED, [1, 0, 0], 0.01), 100),
    "Gaussian line": (al.LMS(4, 0.2), delay_line(4, noise=0.01), 200),
    "binary line": (al.LMS(4, 0.47), delay_line(4, "binary", 1e-3), 200),
}


def misses(case, runs, seed, method="particles"):
    filter, scenario, steps = case
    curve = al.learning_curve(filter, scenario, steps, runs, method=method, exact=False, rng=seed)
    exact = theory.learning_curve(filter, scenario, steps).mse_db
    return curve, abs(curve.mse_db - exact), (curve.low_db <= exact) & (exact <= curve.high_db)


@pytest.mark.parametrize("case", NEAR_THE_LIMIT.values(), ids=list(NEAR_THE_LIMIT))
def test_particles_are_within_1_db_near_the_limit(case):
    assert misses(case, 100_000, seed=0)[1].max() < 1


def test_tilting_follows_a_gaussian_delay_line_above_its_limit():
    assert misses(ABOVE_THE_LIMIT, 100_000, seed=0)[1].max() < 2


@pytest.mark.parametrize("case", [FIGURE_2, FIGURE_3], ids=["Fig. 2", "Fig. 3"])
@pytest.mark.slow
def test_the_band_holds_the_exact_curve_at_nine_steps_in_ten(case):
    # The share varies by 0.1 between seeds, so its mean here by 0.016.
    assert np.mean([misses(case, 10_000, seed)[2] for seed in range(40)]) > 0.9


def test_a_plain_average_is_not_trusted_where_it_lies():
    found = [misses(FIGURE_2, 100, seed, "ensemble") for seed in range(10)]
    assert np.mean([error > 3 for _, error, _ in found]) > 0.3
    assert max(np.mean(curve.trusted & (error > 3)) for curve, error, _ in found) <= 0.02
    assert all(curve.departs_at is not None for curve, *_ in found)


def test_where_runs_agree_the_methods_and_the_typical_run_coincide_and_are_trusted():
    case = al.LMS(10, 0.02), independent(10, 0.01), 1000
    assert misses(case, 100, 0, "ensemble")[0].trusted.mean() >= 0.9
    cloned, plain = (misses(case, 10_000, 0, method)[0] for method in ("particles", "ensemble"))
    assert abs(cloned.mse_db - plain.mse_db).max() < 0.4  # Each varies by 0.06 dB.
    assert abs(cloned.typical_db - cloned.mse_db).mean() < 0.3
    assert cloned.trusted.all()
    exact = theory.learning_curve(*case)
    assert abs(cloned.weight_error_db - exact.weight_error_db).max() < 0.2


@pytest.mark.parametrize("step", [0.01, 0.1])
def test_no_tilt_adds_its_noise_where_none_is_needed(step):
    case = al.LMS(4, step), delay_line(4, noise=0.01), 300
    for seed in range(8):
        curve, *_ = misses(case, 20_000, seed)
        assert np.median(curve.high_db - curve.mse_db) < 0.15  # A plain average's is 0.085.


def test_the_typical_run_falls_at_its_own_rate_for_thousands_of_db():
    filter, scenario = al.LMS(10, 0.08), independent(10)
    curve = al.learning_curve(filter, scenario, 20_000, 2000, method="particles", rng=0)
    decibels = 10 / np.log(10) * 19_999
    band = curve.high_db[-1] - curve.low_db[-1]
    assert curve.mse_db[-1] == pytest.approx(decibels * np.log(0.9168), abs=band)
    assert band < 20
    assert curve.typical_db[-1] == pytest.approx(decibels * -0.095270634, abs=10)


def test_diverged_runs_are_counted_and_followed_past_the_range_of_a_float():
    curve = al.learning_curve(al.LMS(10, 0.5), independent(10, 0.01), 2000, 2000, rng=0)
    assert curve.diverged == pytest.approx(1)
    assert 4000 < curve.typical_db[-1] < curve.mse_db[-1] < np.inf
    assert "diverged" in curve.verdict


def test_least_mean_fourth_overflows_in_some_runs_and_says_how_many():
    rng, runs = np.random.default_rng(0), 20_000
    error = np.ones(runs)
    with np.errstate(all="ignore"):
        for x in rng.normal(size=(200, runs)):
            error -= 0.05 * (error * x) ** 3 * x
    share = np.mean(~(abs(error) < 1e4))
    curve = al.learning_curve(al.LMF(1, 0.05), independent(1), 200, runs, method="ensemble", rng=0)
    assert curve.diverged == pytest.approx(share, abs=4 * np.sqrt(2 * share / runs))
    assert curve.mse[-1] == np.inf
    assert not curve.trusted[-1]
    assert curve.typical[-1] < 0.1


def test_one_run_has_no_band():
    curve = al.learning_curve(al.LMS(4, 0.05), independent(4, 0.01), 50, 1, rng=0)
    assert np.isfinite(curve.mse).all()
    assert not curve.trusted.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 0}, "steps must be at least 1"),
        ({"runs": 10**10}, "runs is limited"),
        ({"method": "mean"}, "method must be"),
        ({"filter": al.LMS(4)}, "needs a step"),
        ({"filter": al.LMS(5, 0.1)}, "too few for 5 taps"),
        ({"weights": [1, 2]}, "has 4 weights, not 2"),
        ({"weights": [1j] * 4}, "complex"),
        ({"track": "speed"}, "no state 'speed' to track; it has weights"),
        ({"filter": "lms"}, "expected a filter"),
        ({"executor": 4}, "must be a concurrent.futures.Executor"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        al.learning_curve(**{"filter": al.LMS(4, 0.1), "scenario": independent(4)} | changes)
