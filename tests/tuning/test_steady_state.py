"""A steady state is one that runs reach from the filter's own start as well as from the optimum."""

import re

import numpy as np
import pytest
from filters.catalogue import every, through, usual
from simulation.cases import unit_plant

import adaptlab as al
from adaptlab.rules import dot

PLANT = np.random.default_rng(0).normal(size=16) / 4


class Rounded(al.Filter):
    """LMS whose weights have twelve bits."""

    step: float = 0.01

    def update(self, state, x, desired):
        error = desired - dot(state.weights, x)
        for k in range(len(x)):
            moved = state.weights[k] + self.step * error * x[k]
            state.weights[k] = np.floor(2048 * moved + 0.5) / 2048
        return error


def streamed_excess(step, noise, steps, runs=16):
    """Of that filter from zero weights, over the second half of each run."""
    rng, levels = np.random.default_rng(1), []
    for _ in range(runs):
        x, added = rng.normal(size=steps), rng.normal(0, noise**0.5, steps)
        error = Rounded(16, step).run(x, through(PLANT, x) + added).error
        levels.append(np.mean((error - added)[steps // 2 :] ** 2))
    return np.mean(levels)


def last_step(result):
    named = re.search(r"by\s+step\s+([\d,]+)", repr(result))
    return int(named[1].replace(",", "")) if named else 400_000


def test_a_sweep_gives_the_level_at_which_a_filter_stalls():
    scenario = al.Scenario(al.White(), PLANT, noise=1e-6)
    found = al.sweep(Rounded(16), scenario, step=[0.01], rng=0)
    assert not found.settled[0]
    assert found.emse[0] > 5 * found.emse_from_optimum[0]
    # It creeps on down, as ever larger samples come, so the level is that of the step it names.
    assert found.emse[0] == pytest.approx(streamed_excess(0.01, 1e-6, last_step(found)), rel=0.25)
    assert "optimum keep" in repr(found)


def test_a_dead_zone_that_the_noise_never_leaves():
    scenario = al.Scenario(al.White(), unit_plant(16), noise=al.White(0.01, "uniform"))
    found = al.sweep(al.SetMembership(16, bound=0.4), scenario, bound=[0.4], rng=0)
    assert not found.settled[0]
    assert found.emse_from_optimum[0] < 1e-20
    assert found.emse[0] == pytest.approx(4.6e-3, rel=0.15)  # At step 50,000. It falls as 1 / ln n.


@pytest.mark.slow
def test_design_and_compare_say_that_a_filter_stalls():
    scenario = al.Scenario(al.White(), PLANT, noise=1e-6)
    found = al.design(Rounded(16), scenario, 0.1, 0.01, 500, rng=0)
    assert found.bound_by in ("stalling", "risk")
    assert "Stalling rules out" in found.verdict
    reached = streamed_excess(found.filter.step, 1e-6, last_step(found)) / 1e-6
    assert found.misadjustment.value == pytest.approx(reached, rel=0.15)

    ranked = al.compare([Rounded(16), al.LMS(16)], scenario, rng=0)
    assert [each.matched for each in ranked.ranking] == [True, False]
    assert "stall" in ranked.verdict


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))]
)
def test_a_turning_point_is_not_a_steady_state(seed):
    # The noise of the fit falls as 1 / n while the lag builds up, and for a while they cancel.
    scenario = al.Scenario(al.White(), unit_plant(16), noise=0.01, drift=1e-7)
    found = al.sweep(al.RLS(16), scenario, forgetting=[0.999], runs=256, rng=seed)
    assert found.settled[0]
    assert found.misadjustment[0] == pytest.approx(0.088, rel=0.08)


def test_a_design_steps_over_the_speeds_at_which_nothing_moves():
    found = al.design(Rounded(16), al.Scenario(al.White(), PLANT, 1e-6), 0.9, 0.01, 500, rng=0)
    assert found.bound_by == "misadjustment"
    assert streamed_excess(found.filter.step, 1e-6, 10_000) / 1e-6 == pytest.approx(0.9, rel=0.1)


def test_a_filter_that_diverges_on_its_way_has_no_steady_state():
    found = al.sweep(al.LMF(8), al.Scenario(al.White(), unit_plant(8), 0.01), step=[0.05], rng=0)
    assert found.emse[0] == np.inf
    assert found.emse_from_optimum[0] < 0.01


def test_a_long_straight_descent_is_no_stall():
    scenario = al.Scenario(al.White(), PLANT, 1e-6)
    found = al.sweep(al.SignError(16), scenario, step=[9e-6], runs=256, rng=0)
    assert found.settled[0]
    assert found.misadjustment[0] == pytest.approx(0.1, rel=0.1)


def test_without_noise_both_starts_meet_at_zero():
    found = al.sweep(al.LMS(4), al.Scenario(al.White(), PLANT[:4]), step=[0.05], rng=0)
    assert found.settled[0]
    assert found.emse[0] < 1e-20


def test_a_linear_filter_that_is_too_slow_to_arrive_keeps_its_design_and_says_so():
    scenario = al.Scenario(al.Independent([1.0, 1e-8]), [1.0, 1e3], noise=1e-3)
    found = al.design(al.LMS(2), scenario, 0.1, 0.01, 100, rng=0)
    assert al.theory.misadjustment(found.filter, scenario).value == pytest.approx(0.1, rel=0.1)
    # All of the weak mode is left, which is ten times the noise, and adds gradient noise too.
    assert found.misadjustment.value == pytest.approx(11.1, rel=0.03)
    assert "so slow" in found.verdict


def test_every_study_tunes_for_the_plant_after_a_jump():
    scenario = al.Scenario(al.White(), [1, 0, 0], 0.01, jump=al.Jump(50, [1, 0, 0.5]))
    floors = [
        al.design(al.LMS(2), scenario, 0.1, 0.01, 100, rng=0).floor.value,
        al.compare([al.LMS(2)], scenario, rng=0).ranking[0].floor.value,
        al.sweep(al.LMS(2), scenario, step=[0.05], rng=0).floor[0],
    ]
    steady = al.theory.tracking(al.LMS(2, 0.05), scenario)
    assert floors == pytest.approx([steady.excess_mse / steady.misadjustment] * 3)
    assert floors[0] == pytest.approx(0.26)


@pytest.mark.slow
@pytest.mark.parametrize("pole", [0.0, 0.8])
@every(lambda rule: not rule.blind)
def test_a_settled_sweep_agrees_with_a_long_curve_from_zero_weights(rule, pole):
    filter = usual(rule, 8)
    scenario = al.Scenario(al.AR([pole]) if pole else al.White(), unit_plant(8), noise=0.01)
    found = al.sweep(filter, scenario, taps=[8], rng=0)
    curve = al.learning_curve(filter, scenario, 80_000, 64, method="ensemble", rng=1)
    if found.settled[0]:
        level = curve.emse[40_000:].mean()  # A rise of under 3% is not waited for.
        assert found.emse[0] == pytest.approx(level, abs=0.03 * level + 4 * found.error[0])
    else:
        assert rule is al.LMF  # It is stable near the optimum, but some runs diverge on the way.
        assert al.burst_risk(filter, scenario, 500, 2000, rng=0).value > 0.005
