"""The true mean and the limits reach rare inputs, or say that they don't."""

import numpy as np
import pytest
from simulation.cases import unit_plant
from simulation.one_tap import Case
from theory import oracles

import adaptlab as al


def test_the_true_mean_on_impulsive_input():
    case = Case(0.08, al.Scenario(al.Impulsive(1, 1e-3, 100), [1.0], 0.01))
    curve, exact = al.learning_curve(al.LMS(1, 0.08), case.scenario, rng=0), case.mse_db(1000)
    assert exact[-1] == pytest.approx(151, abs=0.5)
    assert abs(curve.true_mean.mse_db - exact).max() < 4  # Twice its band, at the last step.
    assert not curve.trusted[20:].any()


def test_the_mean_square_limit_on_impulsive_input():
    limit = al.step_limits(al.LMS(1), al.Scenario(al.Impulsive(1, 1e-6, 1e4), [1.0]), rng=0)
    assert limit.mean_square.value == pytest.approx(0.00667, rel=0.03)


def test_impulses_on_a_delay_line(monkeypatch):
    signal, gaussian = al.Impulsive(1, 1e-5, 400), oracles.gauss_rule

    def mixture(name, nodes):
        points, chances = gaussian("gaussian", nodes)
        return np.r_[points, 20 * points], np.r_[chances * (1 - 1e-5), chances * 1e-5]

    monkeypatch.setattr(oracles, "gauss_rule", mixture)
    exact = oracles.delay_line_curves("", 1, 0.04, [1, 0.5], 1e-3, 0, 150)[0]
    curve = al.learning_curve(al.LMS(2, 0.04), al.Scenario(signal, [1, 0.5], 1e-3), 150, rng=0)
    exact = 10 * np.log10(exact)
    assert exact[-1] > curve.mse_db[-1] + 10
    mean = curve.true_mean
    assert np.mean((mean.low_db < exact) & (exact < mean.high_db)) > 0.85
    assert np.median(abs(mean.mse_db - exact)) < 1
    assert abs(curve.mse_db - exact)[curve.trusted].max() < 3


def test_impulses_that_no_plain_run_meets_count_for_a_normalised_filter_too():
    scenario = al.Scenario(al.Impulsive(1, 1e-9, 1e11), unit_plant(4))
    curve = al.learning_curve(al.NLMS(4, 0.1), scenario, 20, rng=0)
    assert curve.true_mean.mse[0] == pytest.approx(101, rel=0.3)
    assert not curve.trusted[0]


def test_rare_impulses_in_the_noise_lift_the_true_excess():
    case = Case(0.05, al.Scenario(al.White(), [1.0], al.Impulsive(1e-3, 1e-9, 1e9)))
    curve = al.learning_curve(al.LMS(1, 0.05), case.scenario, 300, exact=False, rng=0)
    exact = 10 ** (case.mse_db(300) / 10) - case.scenario.noise_power
    assert curve.true_mean.emse[150:].mean() == pytest.approx(exact[150:].mean(), rel=0.15)
    assert curve.emse[150:].mean() < exact[-1] / 100


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (al.Scenario(al.Tones([0.1], 0.01, noise=1.0), [1.0], 0.01), "loud stretches"),
        (al.Scenario(al.White(0.01, "binary"), [1.0], reference_noise=1.0), "loud stretches"),
        (al.Scenario(al.Recorded([1.0, -1, 1]), [1.0], al.Impulsive(1e-3, 1e-9, 1e9)), "impulses"),
    ],
)
def test_what_the_search_cannot_reach_is_never_trusted(scenario, cause):
    curve = al.learning_curve(al.LMS(4, 0.2), scenario, 4, 1000, rng=0)
    assert not curve.trusted.any()
    assert curve.true_mean.lower_estimate
    assert cause in curve.verdict


def test_faint_noise_in_the_reference_is_no_reason_for_doubt():
    scenario = al.Scenario.equalization([0.3, 1, 0.3], delay=3, symbols="binary", noise=0.01)
    assert al.learning_curve(al.LMS(5, 0.03), scenario, 100, 2000, rng=0).trusted.all()


@pytest.mark.slow
def test_a_limit_found_without_tilting_all_the_noise_is_an_upper_estimate():
    scenario = al.Scenario(al.White(0.01, "binary"), [1.0], reference_noise=1.0)
    assert al.step_limits(al.LMS(2), scenario, rng=0).mean_square.bound == "upper"


def test_a_clones_overflow_is_not_the_means():
    # Loud input upsets LMF at any step, but here none of the plain runs meets any.
    scenario = al.Scenario(al.White(), unit_plant(4), 0.01)
    curve = al.learning_curve(al.LMF(4, 0.001), scenario, 200, 2000, rng=0)
    assert np.isfinite(curve.true_mean.mse_db).all()
    assert curve.true_mean.lower_estimate
    assert not curve.trusted[-1]
    bold = al.learning_curve(al.LMF(4, 0.05), scenario, 200, 2000, rng=0)
    assert bold.true_mean.mse_db[-1] == np.inf


@pytest.mark.parametrize("cases", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_trusted_steps_of_random_one_tap_cases_are_right(cases):
    seeds = range(1000, 1000 + cases)
    counts = [Case.random(np.random.default_rng(s)).misled(500, 10_000, s) for s in seeds]
    trusted, off = np.sum(counts, axis=0)
    assert trusted > 50 * cases
    assert off < 0.01 * trusted


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2000, 2200))
def test_sampled_limits_of_random_one_tap_cases_are_right_or_marked(seed):
    for sampled, true in Case.random(np.random.default_rng(seed)).limits(seed):
        assert sampled.value == pytest.approx(true, rel=0.03) or sampled.bound == "upper"
