"""Approximations and tracking, against plain NumPy filters."""

import numpy as np
import pytest
from scipy.signal import lfilter
from theory.oracles import every_vector, random_covariance

from adaptlab import theory
from adaptlab.filters import LMS, NLMS, RLS, LMSNewton
from adaptlab.scenarios import AR, Independent, Recorded, Scenario, White


def simulate(update, scenario, steps, runs):
    """The average excess MSE of a filter on a white Gaussian delay line."""
    rng, taps = np.random.default_rng(0), len(scenario.plant)
    signal = rng.normal(size=(runs, steps + taps))
    v, excess = np.tile(scenario.plant, (runs, 1)), []
    for n in range(steps):
        x = signal[:, n : n + taps][:, ::-1]
        error = np.sum(x * v, axis=1) + rng.normal(0, np.sqrt(scenario.noise), runs)
        excess.append(np.mean(np.sum(x * v, axis=1) ** 2))
        v = v - update(x) * error[:, None] + rng.normal(0, np.sqrt(scenario.drift), v.shape)
    return np.array(excess)


def decibels_apart(curve, excess, noise):
    blocks = [values.reshape(-1, 20).mean(axis=1) for values in (curve.mse - noise, excess)]
    return abs(10 * np.log10(blocks[0] / blocks[1]))


def test_nlms_is_within_a_decibel_on_white_input():
    scenario = Scenario(White(), np.ones(32) / np.sqrt(32), 1e-2, 1e-6)
    excess = simulate(lambda x: 0.2 * x / (4 + np.sum(x**2, 1, keepdims=True)), scenario, 1000, 200)
    curve = theory.learning_curve(NLMS(32, 0.2, 4.0), scenario, 1000)
    assert decibels_apart(curve, excess, 1e-2).max() < 1
    assert (curve.exact, curve.trusted.any()) == (False, False)
    assert "independence theory" in curve.verdict


@pytest.mark.parametrize(
    ("forgetting", "regularization"), [(0.99, 0.01), (0.99, 30.0), (1.0, 0.01), (0.7, 0.01)]
)
def test_rls_is_within_a_decibel_from_the_start(forgetting, regularization):
    scenario = Scenario(White(), np.ones(4) / 2, 1e-2, 1e-6)
    matrix = np.tile(regularization * np.eye(4), (400, 1, 1))

    def gain(x):
        matrix[:] = forgetting * matrix + x[:, :, None] * x[:, None, :]
        return np.linalg.solve(matrix, x[:, :, None])[:, :, 0]

    curve = theory.learning_curve(RLS(4, forgetting, regularization), scenario, 600)
    assert decibels_apart(curve, simulate(gain, scenario, 600, 400), 1e-2).max() < 1
    assert curve.mse[0] == pytest.approx(1.01)
    assert not curve.exact


@pytest.mark.parametrize("f", [NLMS(6, 0.3), RLS(6, 0.98), LMS(6, 0.02), LMSNewton(6, 0.02)])
@pytest.mark.parametrize("first_order", [False, True])
def test_approximate_curves_end_at_their_misadjustment(f, first_order):
    scenario = Scenario(AR([0.5j], 2.0), [1.0, 0.5], 0.1, 1e-5)
    final = theory.learning_curve(f, scenario, 5000, first_order=first_order).mse[-1]
    steady = theory.misadjustment(f, scenario, first_order=first_order)
    assert final == pytest.approx(0.1 * (1 + steady.value), rel=1e-8)
    assert not steady.exact


@pytest.mark.parametrize(
    ("f", "parameter"),
    [(NLMS(8), "step"), (NLMS(8, regularization=5.0), "step"), (RLS(8), "forgetting")],
)
def test_textbook_steps_invert_their_misadjustment(f, parameter):
    scenario = Scenario(AR([0.5], 3.0), [1.0], 0.1)
    tuned = f.replace(**{parameter: theory.step_for_misadjustment(f, scenario, 0.1).value})
    close = 0.04 if parameter == "forgetting" else 1e-6  # RLS's holds to first order.
    assert theory.misadjustment(tuned, scenario).value == pytest.approx(0.1, rel=close)


def test_rls_tracking():
    assert theory.misadjustment(RLS(4, 1.0), Scenario(White(), [1.0], 0.1)).value == 0
    drifting = Scenario(White(2.0), [1.0], 0.1, 1e-9)
    assert theory.misadjustment(RLS(4, 1.0), drifting).value == np.inf
    best = theory.best_tracking(RLS(4), drifting)
    assert 1 - best.filter.forgetting == pytest.approx(np.sqrt(2e-9 / 0.1), rel=1e-3)


@pytest.mark.parametrize("newton", [False, True])
def test_a_markov_plant_matches_the_joint_moments_of_weights_and_plant(newton):
    rng, step, correlation = np.random.default_rng(4), 0.1, 0.9
    covariance, drift = random_covariance(rng, 2, True), 0.01 * random_covariance(rng, 2, True)
    z, chances = every_vector("qpsk", 3, 2)
    powers, axes = np.linalg.eigh(covariance)
    x = z @ (axes * np.sqrt(powers) @ axes.conj().T).T
    direction = step * (x @ np.linalg.inv(covariance).T if newton else x).conj()
    pull = direction[:, :, None] * x[:, None, :]
    eye = np.broadcast_to(np.eye(2), pull.shape)
    transition = np.block([[eye - pull, pull], [0 * eye, correlation * eye]])
    forcing = np.zeros((4, 4), complex)
    forcing[:2, :2], forcing[2:, 2:] = 0.5 * (chances * direction.T) @ direction.conj(), drift
    operator = sum(p * np.kron(t, t.conj()) for p, t in zip(chances, transition, strict=True))
    joint = np.linalg.solve(np.eye(16) - operator, forcing.ravel()).reshape(4, 4)
    reader = np.hstack([-x, x])
    expected = chances @ np.einsum("ni,ij,nj->n", reader, joint, reader.conj()).real

    scenario = Scenario(Independent(covariance, "qpsk"), [0.0], 0.5, drift)
    f = (LMSNewton if newton else LMS)(2, step)
    steady = theory.tracking(f, scenario, correlation=correlation)
    assert (steady.excess_mse, steady.exact) == (pytest.approx(expected, rel=1e-10), True)


def test_first_order_markov_lag_is_widrows():
    scenario = Scenario(Independent([1.0, 4.0]), [0.0], 1.0, 1e-6)
    rough = theory.tracking(LMS(2, 1e-4), scenario, correlation=0.9999, first_order=True)
    assert rough.lag == pytest.approx(sum(1e-6 * p / (2e-4 * (1 + p)) for p in (1, 4)))
    exact = theory.tracking(LMS(2, 1e-4), scenario, correlation=0.9999)
    assert exact.lag == pytest.approx(rough.lag, rel=1e-3)


@pytest.mark.parametrize("is_complex", [False, True])
def test_least_squares_matches_fits(is_complex):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(4000, 16, 5))
    if is_complex:
        data = data + 1j * rng.normal(size=data.shape)
    errors = np.sum(abs(np.linalg.pinv(data[..., :4]) @ data[..., 4:]) ** 2, axis=(1, 2))
    expected = theory.least_squares_misadjustment(4, 16, is_complex=is_complex).value
    assert errors.mean() == pytest.approx(expected, abs=4 * errors.std() / np.sqrt(4000))


def test_rls_that_never_forgets_is_least_squares():
    curve = theory.learning_curve(RLS(200, 1.0, 1e-9), Scenario(White(), [1.0], 0.1), 1000)
    assert curve.emse[100] == pytest.approx(0.5 + 0.1)  # Half unseen, and noise as large again.
    assert curve.emse[[250, 999]] == pytest.approx([0.1 * 200 / 50, 0.1 * 200 / 799])


@pytest.mark.parametrize(("pole", "bound"), [(0.1, None), (0.8, "upper")])
def test_noise_that_the_filter_can_predict_makes_an_upper_estimate(pole, bound):
    white = np.random.default_rng(0).normal(size=(2, 400, 1500))
    x, noise = (
        lfilter([(1 - a**2) ** 0.5], [1, -a], w) for a, w in zip((0.8, pole), white, strict=True)
    )
    weights, gains = np.zeros((400, 8)), []
    for n in range(8, 1500):
        error = noise[:, n] - np.sum(weights * x[:, n : n - 8 : -1], axis=1)
        weights += 0.005 * error[:, None] * x[:, n : n - 8 : -1]
        gains.append(np.mean(error**2 - noise[:, n] ** 2))
    found = theory.misadjustment(LMS(8, 0.005), Scenario(AR([0.8]), [1.0], AR([pole])))
    assert found.bound == bound
    assert (np.mean(gains[500:]) > found.value / 2) == (bound is None)


def test_a_recording_whose_level_swings_gets_a_lower_estimate():
    samples = np.random.default_rng(0).normal(size=4000)
    swinging = samples * np.where(np.arange(4000) < 800, 1, 0.1)
    found = [
        theory.tracking(NLMS(8), Scenario(Recorded(x), [1.0], 0.01)) for x in (samples, swinging)
    ]
    assert [each.bound for each in found] == [None, "lower"]
