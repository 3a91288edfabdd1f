"""Generated scenarios, the newer signals, and structures in studies."""

import numpy as np
import pytest
from filters.catalogue import PLANT, STRUCTURES, regressors
from scipy import signal, stats

import adaptlab as al
from adaptlab.rules import add_conjugate, dot
from adaptlab.scenarios import Process


def random_plant(rng, steps):
    plant, x = rng.normal(size=4), rng.normal(size=steps)
    return x, np.convolve(x, plant)[:steps] + 0.1 * rng.normal(size=steps), plant


def recording(draw, seen):
    def recorded(rng, steps):
        seen.append(draw(rng, steps))
        return seen[-1]

    return al.Scenario.generated(recorded)


def array_of_two(rng, steps):
    x, plant = rng.normal(size=(steps, 2, 2)) @ [1, 1j], rng.normal(size=(3, 2, 2))
    return x, regressors(x, 3) @ plant.reshape(6, 2) + 0.1 * rng.normal(size=(steps, 2)), plant


def wandering(rng, steps):
    x, plant = rng.normal(size=steps), np.cumsum(0.1 * rng.normal(size=(steps, 3)), axis=0)
    return x, np.sum(regressors(x, 3) * plant, axis=1), plant


@pytest.mark.parametrize("draw", [random_plant, array_of_two, wandering])
def test_a_generated_curve_is_the_average_of_streams_on_the_same_signals(draw):
    filter, seen = al.LMS(3, 0.03), []
    curve = al.learning_curve(
        filter, recording(draw, seen), 60, 21, method="ensemble", track="weights", rng=0
    )
    errors, distances, energies, paths = [], [], [], []
    for x, d, plant in seen[-21:]:
        result = filter.run(x, d, history=True)
        before = np.concatenate([0 * result.history[:1], result.history[:-1]])
        if draw is random_plant:  # Its last tap is beyond the filter.
            before = np.pad(before, ((0, 0), (0, 1)))
        errors.append(np.mean(abs(result.error.reshape(60, -1)) ** 2, axis=1))
        distances.append(np.sum(abs(before - plant).reshape(60, -1) ** 2, axis=1))
        energies.append(np.sum(abs(0 * before + plant).reshape(60, -1) ** 2, axis=1))
        paths.append(result.history[:-1].reshape(59, -1))
    np.testing.assert_allclose(curve.mse, np.mean(errors, axis=0), rtol=1e-5)
    np.testing.assert_allclose(curve.weight_error, np.mean(distances, axis=0), rtol=1e-5)
    np.testing.assert_allclose(
        curve.misalignment, np.mean(distances, 0) / np.mean(energies, 0), rtol=1e-5
    )
    np.testing.assert_allclose(
        curve.trajectories["weights"][1:], np.mean(paths, axis=0), atol=1e-12
    )


def test_it_says_what_it_cannot_know_and_counts_diverged_runs():
    scenario = al.Scenario.generated(lambda rng, steps: random_plant(rng, steps)[:2])
    curve = al.learning_curve(al.LMS(4, 0.03), scenario, 100, 200, rng=0)
    assert "can't search for the true mean" in curve.verdict
    assert curve.true_mean.lower_estimate
    assert not curve.trusted.any()
    assert np.isnan([curve.emse, curve.weight_error]).all()
    assert al.learning_curve(al.LMS(4, 3.0), scenario, 600, 40, rng=0).diverged == 1
    assert al.burst_risk(al.LMS(4, 3.0), scenario, 100, 32, rng=0).value == 1
    with pytest.raises(ValueError, match="can't search"):
        al.learning_curve(al.LMS(4, 0.03), scenario, 100, 200, method="particles")
    with pytest.raises(ValueError, match="built-in signals"):
        al.step_limits(al.LMS(4), scenario)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng, steps: np.ones(steps), "must return the reference"),
        (lambda rng, steps: (np.ones(steps), np.ones(steps + 3)), "returned 10 and 13"),
        (lambda rng, steps: (np.ones(steps), np.full(steps, np.nan)), "desired is nan"),
        (
            lambda rng, steps: (np.ones(steps), np.ones(steps), np.ones((3, 2))),
            "true weights have shape",
        ),
    ],
)
def test_a_faulty_draw_is_named(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        al.learning_curve(al.LMS(4, 0.03), al.Scenario.generated(draw), 10, 16)


def quadratic(rng, steps):
    x, gains = rng.uniform(-1.7, 1.7, steps), rng.normal(size=2)
    return x, gains[0] * x + gains[1] * x * np.r_[0, x[:-1]] + 0.1 * rng.normal(size=steps)


def measured_misadjustment(filter, draw, floor):
    """Over 400,000 samples the mean square is known to 0.3%."""
    x, d, *_ = draw(np.random.default_rng(1), 440_000)
    return np.mean(abs(filter.run(x, d).error[40_000:]) ** 2) / floor - 1


@pytest.mark.parametrize(
    ("filter", "draw"),
    [(al.Volterra(al.NLMS(2)), quadratic), (al.LMS(4), random_plant)],
    ids=["unknown floor", "true weights"],
)
def test_design_on_a_generated_scenario_is_met_in_a_stream(filter, draw):
    found = al.design(filter, al.Scenario.generated(draw), 0.1, risk=0.05, horizon=200, rng=0)
    assert found.floor.value == pytest.approx(0.01, rel=0.02)
    assert measured_misadjustment(found.filter, draw, 0.01) == pytest.approx(0.1, abs=0.02)


def test_a_pole_zero_filter_is_designed_against_a_floor_below_the_wiener_filters():
    scenario = al.Scenario(al.White(), 0.7 ** np.arange(40), noise=0.01)
    found = al.design(
        al.PoleZero(al.RLS(1), poles=1), scenario, 0.05, risk=0.05, horizon=200, rng=0
    )
    assert found.floor.value == pytest.approx(0.01, rel=0.02)

    def draw(rng, steps):
        x = rng.normal(size=steps)
        return x, signal.lfilter([1], [1, -0.7], x) + 0.1 * rng.normal(size=steps)

    assert measured_misadjustment(found.filter, draw, 0.01) == pytest.approx(0.05, abs=0.015)


def unexplained(filter):
    """What least squares leaves of the plant below. The other structures hold it exactly."""
    if not isinstance(filter, al.RandomFeatures):
        return 0
    rows = np.sqrt(3) * np.random.default_rng(0).uniform(-1, 1, (50_000, 4))
    features = np.cos(rows @ filter.frequencies.T + filter.phases)
    return np.linalg.lstsq(features, PLANT[-1] * rows[:, 0])[1][0] / len(rows)


@pytest.mark.parametrize("filter", STRUCTURES.values(), ids=list(STRUCTURES))
def test_a_structures_curve_settles_just_above_its_floor(filter):
    plant = PLANT[-1:] if isinstance(filter, al.RandomFeatures) else PLANT
    curve = al.learning_curve(
        filter, al.Scenario(al.White(1, "uniform"), plant, 0.01), 1500, 128, rng=0
    )
    floor, late = curve.floor.value, slice(-500, None)
    assert floor == pytest.approx(0.01 + unexplained(filter), rel=0.03)
    assert floor < curve.mse[late].mean() < 2 * floor
    if not isinstance(filter, al.RandomFeatures):  # What those miss is correlated with the excess.
        excess = curve.mse[late].mean() - floor
        assert curve.emse[late].mean() == pytest.approx(excess, abs=0.1 * floor)


def test_a_rule_with_further_weights_reports_no_weight_error_for_a_part_of_them():
    class Offset(al.Filter):
        step: float = 0.05

        def start(self):
            return {"offset": 0}

        def update(self, state, x, desired):
            error = desired - dot(state.weights, x) - state.offset
            add_conjugate(state.weights, self.step * error, x)
            state.offset += self.step * error
            return error

    def draw(rng, steps):
        x, d, plant = random_plant(rng, steps)
        return x, d + 3, plant

    curve = al.learning_curve(Offset(4), al.Scenario.generated(draw), 400, 64, rng=0)
    assert curve.mse[-100:].mean() < 0.013
    assert np.isnan(curve.weight_error).all()


class Meter(al.Filter):
    """Its error is one place of the delay line, or the sum of two."""

    first: int = 0
    second: int = 0

    def update(self, state, x, desired):
        return x[self.first] + x[self.second] + 0 * desired


@pytest.mark.parametrize(
    ("a", "b"), [([0.5], [0.9, -0.4]), ([], [1.0]), ([0.6, -0.3, 0.2], [0.7j])]
)
def test_arma_input_has_its_autocorrelation_from_the_first_sample(a, b):
    source, runs = al.ARMA(a, b, power=2), 20_000
    response = signal.lfilter(np.r_[1, b], np.r_[1, np.negative(a)], signal.unit_impulse(200))
    lags = np.correlate(response, response, "full")[199:202]
    np.testing.assert_allclose(source.autocorrelation(3), 2 * lags / lags[0], atol=1e-12)
    for lag in range(3):
        curve = al.learning_curve(
            Meter(3, 0, lag), al.Scenario(source, [0.0]), 3, runs, method="ensemble", rng=0
        )
        np.testing.assert_allclose(
            curve.mse, 4 + 4 * (lags[lag] / lags[0]).real, rtol=4 * np.sqrt(2 / runs)
        )


def test_the_true_mean_on_arma_input_is_that_of_ar_input_behind_its_moving_average():
    source, filter = al.ARMA([0.8], [0.5]), al.LMS(2, 0.06)
    inner = al.AR([0.8], power=source.recipe().power / (1 - 0.8**2))
    twin = al.Scenario(inner, [1, 0.5], noise=1e-3, channel=[1, 0.5])
    direct, behind = (
        al.learning_curve(filter, each, 100, 4000, rng=0)
        for each in (al.Scenario(source, [1.0], noise=1e-3), twin)
    )
    assert direct.true_mean.mse_db[-1] > direct.mse_db[-1] + 100
    assert direct.true_mean.mse_db[-1] == pytest.approx(behind.true_mean.mse_db[-1], rel=0.1)


def test_several_channels_are_independent_copies():
    plant = np.c_[PLANT, -PLANT[::-1]]
    scenario, runs = al.Scenario(al.AR([0.8]), plant, noise=1e-3), 20_000
    for other, power in [(1, 2), (2, 3.6), (3, 2)]:
        curve = al.learning_curve(Meter(3, 0, other), scenario, 40, runs, method="ensemble", rng=0)
        np.testing.assert_allclose(curve.mse - 1e-3, power, rtol=4.5 * np.sqrt(2 / runs))

    x = signal.lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=(100_000, 2)), axis=0)
    weights, (left,), *_ = np.linalg.lstsq(regressors(x, 3), regressors(x, 4) @ plant.ravel())
    np.testing.assert_allclose(scenario.wiener(3), weights, atol=0.01)
    assert scenario.minimum_mse(3) == pytest.approx(1e-3 + left / len(x), rel=0.03)
    curve = al.learning_curve(al.RLS(3, 1.0), scenario, 600, 256, rng=0)
    assert curve.mse[-200:].mean() == pytest.approx(scenario.minimum_mse(3), rel=0.06)
    assert "can't search" in al.learning_curve(al.LMS(4, 0.01), scenario, 10, 16, rng=0).verdict


@pytest.mark.parametrize("filter", [al.NLMS(4), al.SignError(4, 0.01)], ids=str)
def test_each_of_several_jumps_lifts_the_weight_error_by_its_own_size(filter):
    jumps = [al.Jump(400, -PLANT), al.Jump(800, 2 * PLANT)]
    curve = al.learning_curve(
        filter, al.Scenario(al.White(), PLANT, 1e-4, jump=jumps), 810, 64, rng=0
    )
    np.testing.assert_allclose(
        curve.weight_error[[0, 400, 800]], 0.3 * np.array([1, 4, 9]), rtol=0.02
    )
    with pytest.raises(ValueError, match="in order"):
        al.Scenario(al.White(), PLANT, jump=jumps[::-1])


class Tail(al.Filter):
    beyond: float = 1.0

    def update(self, state, x, desired):
        return 1.0 * (abs(desired) > self.beyond)


@pytest.mark.parametrize("alpha", [0.7, 1.0, 1.6])
def test_stable_noise_has_the_tails_of_its_law(alpha):
    scenario = al.Scenario(al.White(), [0.0], noise=al.Stable(alpha, 0.5))
    for beyond in (0.3, 2, 20):
        share = al.learning_curve(
            Tail(1, beyond), scenario, 100, 1000, method="ensemble", rng=0
        ).mse.mean()
        expected = 2 * stats.levy_stable.sf(beyond, alpha, 0, scale=0.5)
        assert abs(share - expected) < 4 * np.sqrt(expected / 1e5)


def test_in_stable_noise_the_mean_is_infinite_and_a_robust_filter_still_learns():
    scenario = al.Scenario(al.White(), PLANT, noise=al.Stable(1.1, 0.05))
    robust, plain = al.learning_curves(
        [al.SignError(4, 0.003), al.LMS(4, 0.01)], scenario, 1000, 1000, rng=0
    )
    assert np.isposinf(robust.true_mean.mse_db).all()
    assert robust.diverged == 0
    assert robust.misalignment_db[-1] < -20 < plain.misalignment_db[-1]
    with pytest.raises(ValueError, match="infinite"):
        al.design(al.LMS(4), scenario)


def test_a_signal_that_cannot_be_drawn_is_refused():
    class Mine(Process):
        is_complex = False

        def autocorrelation(self, lags):
            return 0.9 ** np.arange(lags)

    with pytest.raises(TypeError, match=r"use Scenario\.generated"):
        al.learning_curve(al.NLMS(2), al.Scenario(Mine(), [1.0]), 10, 16)


def test_a_long_lattice_has_its_weights_found_now_and_then():
    scenario = al.Scenario(al.White(), np.ones(32), noise=1.0)
    quick, full = (
        al.learning_curve(al.DCTLMS(32), scenario, 401, 64, track=track, rng=0)
        for track in ((), "weights")
    )
    np.testing.assert_allclose(quick.weight_error[::4], full.weight_error[::4], rtol=1e-5)
    np.testing.assert_allclose(quick.weight_error_db, full.weight_error_db, atol=0.3)
