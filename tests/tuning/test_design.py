"""Designs and comparisons against exact theory and plain simulations."""

import numpy as np
import pytest
from filters.catalogue import coloured, through
from simulation.cases import independent, plain_burst_share, unit_plant

import adaptlab as al
from adaptlab import theory
from adaptlab.tuning.tuner import Setting, Tuner

COLOURED = al.Scenario(al.AR([0.9]), unit_plant(32), noise=0.01)


def measured_misadjustment(filter, x, plant):
    noise = 0.1 * np.random.default_rng(1).normal(size=len(x))
    excess = (filter.run(x, through(plant, x) + noise).error - noise)[len(x) // 10 :]
    return np.mean(excess**2) / 0.01


def test_a_design_for_ten_percent_measures_ten_percent():
    found = al.design(al.LMS(32), COLOURED, misadjustment=0.1, rng=0)
    x = coloured(np.random.default_rng(0), 2_000_000)
    assert 0.09 < measured_misadjustment(found.filter, x, COLOURED.plant) < 0.11
    assert found.bound_by == "misadjustment"
    assert found.textbook.value == pytest.approx(2 * 0.1 / 32)


def test_a_bold_design_is_bound_by_risk_and_no_more_timid_than_it_must_be():
    risk, horizon = 5e-3, 1000
    found = al.design(al.LMS(32), COLOURED, 1.0, risk, horizon, rng=0)
    assert found.bound_by == "risk"
    at_design, beyond = (
        plain_burst_share(factor * found.filter.step, COLOURED, 0.9, horizon, 6000, seed=0)
        for factor in (1, 1.4)
    )
    assert at_design < 2 * risk
    assert beyond > risk


@pytest.mark.parametrize(("below", "above"), [(0.07, 0.124), (0.02, 0.115)])
def test_a_target_that_the_measurements_jump_over_is_met_from_below(monkeypatch, below, above):
    def measure(tuner, speed):
        return Setting(speed, al.Estimate(below if speed < 0.02 else above, 0.0, "given"))

    monkeypatch.setattr(Tuner, "measure", measure)
    monkeypatch.setattr(Tuner, "measure_from_optimum", measure)
    found = al.design(al.LMS(8), independent(8, 0.01), 0.1, 0.01, 100, rng=0)
    assert found.filter.step < 0.02
    assert "uses all of the misadjustment" in found.verdict


def test_burst_risk_is_the_share_of_plain_runs_that_burst():
    found = al.burst_risk(al.LMS(32, 0.012), COLOURED, horizon=500, rng=0)
    share = plain_burst_share(0.012, COLOURED, 0.9, 500, 8000, seed=1)
    assert found.value == pytest.approx(share, abs=4 * np.hypot(found.error, (share / 8000) ** 0.5))


def test_a_design_on_a_recording_holds_on_that_recording():
    x = coloured(np.random.default_rng(2), 20_000, pole=0.6) * (1 + np.sin(np.arange(20_000) / 300))
    scenario = al.Scenario(al.Recorded(x), unit_plant(8), noise=0.01)
    found = al.design(al.LMS(8), scenario, 0.1, 0.01, 1000, rng=0)
    measured = measured_misadjustment(found.filter, np.tile(x, 30), scenario.plant)
    assert measured == pytest.approx(found.misadjustment.value, rel=0.1)
    assert measured < 0.11


def test_under_drift_it_finds_the_best_tracking_step():
    scenario = al.Scenario(al.Independent([1.0, 16.0]), [1, 1], noise=1.0, drift=1e-4)
    found = al.design(al.LMS(2), scenario, risk=0.01, horizon=500, rng=0)
    assert found.bound_by == "tracking"
    assert theory.misadjustment(found.filter, scenario).value < 1.01 * 0.06251303


def test_for_rls_it_chooses_the_forgetting_factor():
    scenario = al.Scenario(al.AR([0.5]), unit_plant(8), noise=0.01)
    found = al.design(al.RLS(8), scenario, 0.05, 0.01, 500, rng=0)
    assert found.parameter == "forgetting"
    x = coloured(np.random.default_rng(0), 300_000, pole=0.5)
    assert measured_misadjustment(found.filter, x, scenario.plant) == pytest.approx(0.05, rel=0.1)


def test_a_comparison_finds_the_exact_steps_and_learning_times():
    scenario = al.Scenario(al.Independent([0.1, 0.4, 1.5, 2.0]), [2, 1, 0, 0], noise=1e-3)
    found = al.compare([al.LMS(4), al.RLS(4)], scenario, 0.1, rng=0)
    rls, lms = found.ranking
    assert isinstance(rls.filter, al.RLS)
    for each in (lms, found.newton):
        assert theory.misadjustment(each.filter, scenario).value == pytest.approx(0.1, rel=0.04)
        time = each.learning_time
        exact = theory.learning_time(each.filter, scenario).given
        assert time.value == pytest.approx(exact, abs=5 * time.error)
        assert time.error < 0.02 * exact
    assert lms.learning_time.value > 4 * found.newton.learning_time.value
    assert not found.rankings_differ


def test_a_comparison_says_when_learning_and_settling_rank_differently():
    # Most of the error lies along the strong mode, which LMS removes first. The rest lingers.
    scenario = al.Scenario(al.Independent([0.1, 1.9]), [0.3, 1], noise=1e-5)
    found = al.compare([al.LMS(2), al.LMSNewton(2)], scenario, rng=0)
    assert [type(each.filter) for each in found.ranking] == [al.LMS, al.LMSNewton]
    assert found.settling_ranking == found.ranking[::-1]
    assert found.rankings_differ
    assert "rank differently" in repr(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: al.design(al.CMA(4), independent(4)), "is blind"),
        (lambda: al.design(al.LMS(4), independent(4), risk=0), "risk must be"),
        (lambda: al.compare([al.LMS(4), al.LMS(3)], independent(4)), "same number of taps"),
        (lambda: al.compare([], independent(4)), "at least 1"),
    ],
)
def test_what_means_nothing_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_long_ideal_comes_from_theory_and_agrees_with_simulation():
    scenario = al.Scenario(al.AR([0.7]), np.cos(np.arange(33)), noise=0.01)
    found = al.compare([al.NLMS(33)], scenario, rng=0)
    simulated = al.compare([al.LMSNewton(33)], scenario, rng=0).newton
    assert "from theory" in found.rows()["ideal"]
    assert not found.newton.curve.exact
    assert found.newton.curve.emse[-1] == pytest.approx(0.1 * 0.01, rel=0.02)
    assert "simulated" in simulated.learning_time.method
    assert found.newton.filter.step == pytest.approx(simulated.filter.step, rel=0.05)
    for name in ("learning_time", "settling_time"):
        assert getattr(found.newton, name).value == pytest.approx(
            getattr(simulated, name).value, rel=0.08
        )


def test_a_long_curve_from_few_runs_claims_no_true_mean():
    scenario = al.Scenario(al.AR([0.9]), [1, -1, 1, -1], noise=1e-4)
    curve = al.compare([al.NLMS(4)], scenario, 0.005, rng=0).ranking[0].curve
    assert curve.runs < 512
    assert curve.true_mean.lower_estimate
    assert not curve.trusted.any()
    assert "did not search" in curve.verdict
