"""Excess error, misalignment, trajectories and floors, against theory and least squares."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg import convolution_matrix
from simulation.cases import delay_line, unit_plant

import adaptlab as al
from adaptlab import theory
from adaptlab.rules import add_conjugate, dot

R = np.array([[1, 0.5j], [-0.5j, 2]])
SECONDARY, PRIMARY = [0, 0, 0.5, 1], np.array([0, 0, 0, 1, 0.5])


class Opaque(al.LMS):
    """LMS that does not declare itself linear, so that the driver may use no symmetry."""


class OnePole(al.Filter):
    step: float = 0.01

    def start(self):
        return {"pole": 0.0, "output": 0.0}

    def update(self, state, x, desired):
        output = dot(state.weights, x) + state.pole * state.output
        error = desired - output
        add_conjugate(state.weights, self.step * error, x)
        state.pole += self.step * error * state.output
        state.output = output
        return error


def test_the_excess_error_is_measured_far_below_the_noise():
    case = al.LMS(4, 1e-3), delay_line(4, noise=1.0), 4000
    curve = al.learning_curve(*case, 1000, weights=0.9 * unit_plant(4), rng=0)
    exact = theory.learning_curve(*case, weights=0.9 * unit_plant(4))
    assert exact.misalignment[0] == pytest.approx(0.01)
    assert exact.emse[-1] < 0.003
    for metric in ("emse_db", "misalignment_db"):
        # The weights change slowly, so 1000 runs leave 0.12 dB in the mean over steps too.
        assert abs(np.mean(getattr(curve, metric) - getattr(exact, metric))) < 0.4
    low, high = curve.band("misalignment")
    assert np.mean((low <= exact.misalignment) & (exact.misalignment <= high)) > 0.7


def test_misalignment_is_taken_against_the_plant_in_force():
    scenario = al.Scenario(al.White(), [1.0, 0], jump=al.Jump(400, [0, 2.0]))
    curve = al.learning_curve(al.LMS(2, 0.1), scenario, 500, 64, rng=0)
    assert curve.misalignment[[0, 400]] == pytest.approx([1, 5 / 4])


@pytest.mark.parametrize("rule", [al.LMS, Opaque])
def test_the_mean_weights_follow_steepest_descent(rule):
    plant, start, step = np.array([1, 0.5j]), np.array([-1, 1.0]), 0.02
    scenario = al.Scenario(al.Independent(R), plant, 0.01)
    curve = al.learning_curve(
        rule(2, step), scenario, 200, 3001, weights=start, track="weights", rng=0
    )
    descent = np.eye(2) - step * R.conj()
    exact = [plant + np.linalg.matrix_power(descent, n) @ (start - plant) for n in range(200)]
    np.testing.assert_allclose(curve.trajectories["weights"], exact, atol=0.015)  # 5 deviations.


@pytest.mark.parametrize(
    "filters",
    [[al.LMS(4, 0.02), al.LMS(4, 0.35), al.RLS(4)], [al.NLMS(2), al.NLMS(9), al.RLS(24)]],
    ids=["rules", "lengths"],
)
def test_several_filters_meet_the_same_signals(filters):
    # With nothing to learn and no drift, the noise is the error of a filter that does not move.
    scenario = al.Scenario(al.AR([0.5]), [1, 0.5], 0.01)
    still = [al.LMS(each.taps, 1e-14) for each in filters]
    curves = al.learning_curves([*filters, *still], scenario, 200, 100, method="ensemble", rng=0)
    assert [curve.mse[0] for curve in curves] == pytest.approx([curves[0].mse[0]] * 6, rel=1e-9)
    for curve in curves[3:]:
        np.testing.assert_allclose(curve.mse, curves[3].mse, rtol=1e-8)


def test_a_secondary_path_raises_the_floor_to_that_of_least_squares():
    scenario, filter = al.Scenario(al.White(), PRIMARY, 1e-3), al.FilteredX(8, secondary=SECONDARY)
    through = convolution_matrix(SECONDARY, 8)
    best, (residual,), *_ = np.linalg.lstsq(through, np.pad(PRIMARY, (0, 6)))
    found = al.design(filter, scenario, 0.1, 0.01, 300, rng=0)
    assert found.floor.value == pytest.approx(residual + 1e-3, abs=4 * found.floor.error)

    rng = np.random.default_rng(0)
    x = rng.normal(size=300_000)
    d = np.convolve(x, PRIMARY)[: len(x)] + rng.normal(0, 1e-3**0.5, len(x))
    mse = np.mean(found.filter.run(x, d).error[2000:] ** 2)
    assert mse / (residual + 1e-3) - 1 == pytest.approx(0.1, abs=0.015)

    curve = al.learning_curve(
        filter.replace(step=0.005), scenario, 3000, 512, track="weights", rng=0
    )
    assert curve.emse[-500:].mean() / curve.floor.value == pytest.approx(0.017, abs=0.003)
    assert curve.emse[0] == pytest.approx(1.25 - residual, rel=0.25)
    assert curve.misalignment[0] == pytest.approx(1)
    np.testing.assert_allclose(curve.trajectories["weights"][-1], best, atol=0.01)


def test_feedback_lowers_the_floor_far_below_the_wiener_filters():
    scenario = al.Scenario(al.White(), 0.8 ** np.arange(80), 1e-3)
    assert scenario.minimum_mse(2) > 1
    found = al.design(OnePole(2), scenario, 0.1, 0.01, 300, rng=0)
    assert found.floor.value == pytest.approx(1e-3, rel=0.005)
    curve = al.learning_curve(found.filter, scenario, 2500, 512, track="pole", rng=0)
    assert curve.emse[-500:].mean() == pytest.approx(1e-4, rel=0.15)
    assert curve.trajectories["pole"][-1] == pytest.approx(0.8, abs=0.002)
    assert np.isnan(curve.weight_error).all()  # Its `weights` are only a part of what it learns.


def test_a_blind_filter_has_no_excess_error_without_symbols():
    scenario = al.Scenario.equalization([1, 0.4j], delay=4, symbols="complex", noise=1e-3)
    assert np.isnan(al.learning_curve(al.CMA(9), scenario, 20, 16, rng=0).emse).all()


@pytest.mark.parametrize("kind", ["gaussian", pytest.param("complex", marks=pytest.mark.slow)])
def test_a_few_runs_of_a_huge_filter_take_only_their_own_memory(kind):
    case = al.RLS(300), al.Scenario(al.White(1.0, kind), unit_plant(300), 0.01), 40, 2

    def measured(**options):
        tracemalloc.start()
        try:
            return al.learning_curve(*case, rng=0, **options), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    al.learning_curve(*case), al.learning_curve(*case, track="weights")  # Compile both.
    (packed, little), (in_lanes, much) = measured(), measured(track="weights")
    np.testing.assert_allclose(packed.mse, in_lanes.mse, rtol=1e-6)
    np.testing.assert_allclose(packed.weight_error, in_lanes.weight_error, rtol=1e-6)
    assert little < much / 2
