"""Plants with poles: families of random ones, and what the verdict makes of hard records."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial.polynomial import polyadd
from scipy.optimize import least_squares
from scipy.signal import freqz, lfilter

from adaptlab.jobs.identify import candidates, fitting, identify, rational
from adaptlab.jobs.identify.model import from_rational
from adaptlab.jobs.identify.record import ScaledRecord, Start

X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 2000))


def lag(*time_constants, gain=1.0, delay=1):
    a = np.poly(np.exp(-1 / np.array(time_constants)))
    return np.r_[np.zeros(delay), gain * a.sum()], a


def steps(rng, samples, hold):
    return np.repeat(rng.uniform(0, 1, samples), hold)[:samples]


def noisy(rng, y, share=0.01):
    return y + share * y.std() * rng.normal(size=len(y))


def step_error(weights, b, a, span):
    truth = lfilter(b, a, np.ones(span))
    return np.linalg.norm(lfilter(weights, 1, np.ones(span)) - truth) / np.linalg.norm(truth)


def oven_from_cold(rng):
    b, a = lag(rng.uniform(30, 100), rng.uniform(3, 12), gain=2.5)
    x = 100 * steps(rng, rng.integers(250, 800), 15)
    return x, 18 + noisy(rng, lfilter(b, a, x), 0.003), b, a


def pipe_with_dead_time(rng):
    b, a = lag(rng.uniform(20, 300), delay=rng.integers(10, 150))
    x = steps(rng, 4000, 25)
    return x[1000:], noisy(rng, lfilter(b, a, x)[1000:]), b, a


def beam_with_two_modes(rng):
    poles = rng.uniform(0.99, 0.998, 2) * np.exp(1j * rng.uniform([0.1, 0.8], [0.5, 2]))
    b, a, x = [0, 1, -0.5], np.poly([*poles, *poles.conj()]), rng.normal(size=4000)
    return x[1000:], noisy(rng, lfilter(b, a, x)[1000:]), b, a


def tank_that_drains(rng):
    b, a = lag(rng.uniform(2, 10), np.inf)
    b[-1], x = 0.01, steps(rng, 1500, 20)
    return x, 3 + noisy(rng, lfilter(b, a, x - 0.45)), b, a


def closed_loop(rng, b, a, controller):
    set_point = np.repeat(rng.choice([-1.0, 1], 250), rng.integers(8, 40, 250))[:4000]
    load = lfilter([0.05], [1, -rng.uniform(0.8, 0.97)], rng.normal(size=4000))
    loop = polyadd(np.convolve(a, controller[1]), np.convolve(b, controller[0]))
    x = lfilter(np.convolve(a, controller[0]), loop, set_point - load)
    return x, lfilter(b, a, x) + load


def motor_under_control(rng):
    b, a = lag(rng.uniform(3, 10))
    return *closed_loop(rng, b, a, (rng.uniform(1, 2) * np.array([1.1, -1]), [1, -1])), b, a


def boiler_that_dips_first(rng):
    """An inverse response behind a dead time, read by a coarse sensor."""
    b, a = lag(rng.uniform(20, 50), rng.uniform(4, 10), delay=rng.integers(1, 20))
    dip = rng.uniform(5, 25)
    b, x = np.convolve(b, [-dip, 1 + dip]), steps(rng, 1500, rng.integers(10, 40))
    return x, np.round(noisy(rng, lfilter(b, a, x)), 2), b, a


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "family",
    [
        oven_from_cold,
        pipe_with_dead_time,
        beam_with_two_modes,
        tank_that_drains,
        motor_under_control,
        boiler_that_dips_first,
    ],
)
def test_the_step_response_is_right_within_5_percent(family, seed):
    x, y, b, a = family(np.random.default_rng(seed))
    result = identify(x, y)
    assert step_error(result.weights, b, a, len(x) // 2) < 0.05
    assert result.holds, result.verdict
    assert result.feedback == (family is motor_under_control)


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.lists(st.floats(-0.9, 0.99), min_size=1, max_size=4), st.integers(0, 5), st.data())
def test_a_model_agrees_with_its_own_polynomials(poles, delay, data):
    terms = data.draw(st.integers(1, len(poles) + 1))
    structure = rational.Structure((rational.Form((0,), (delay,), len(poles), terms),), Start.HELD)
    view = fitting.Prefiltered(ScaledRecord.of(X[:200, None], NOISE[:200]))
    model = fitting.fit(view, structure, [np.array(poles)])
    (path,) = from_rational(model, view, view.record).paths
    expected = lfilter(path.numerator, path.denominator, OTHER[:200])
    assert abs(model.respond(OTHER[:200, None])[:, 0] - expected).max() < 1e-6 * expected.std()
    np.testing.assert_allclose(np.poly(path.poles), path.denominator, atol=1e-9)


def test_the_fit_reaches_the_least_output_error():
    y = lfilter([0, 1, 0.5], [1, -1.5, 0.7], X) + 2 * NOISE
    structure = rational.Structure((rational.Form((0,), (1,), 2, 2),), Start.COLD)
    view = fitting.Prefiltered(ScaledRecord.of(X[:, None], y))
    model = fitting.fit(view, structure, [np.zeros(2)], goal=np.inf)
    peer = least_squares(
        lambda p: lfilter([0, *p[:2]], [1, *p[2:4]], X) + p[4] - y, [1, 0.5, -1.5, 0.7, 0]
    )
    assert model.residual * y.var() == pytest.approx(np.mean(peer.fun**2), rel=1e-3)


def test_every_form_of_the_model_tells_the_same_story():
    b, a = lag(40, 5, gain=-3, delay=7)
    x = 50 + 10 * steps(np.random.default_rng(0), 2000, 20)
    y = 200 + lfilter(b, a, x) + 0.001 * NOISE
    result = identify(x[500:], y[500:], rate=10)
    assert (result.first_lag, result.filter) == (7, None)
    assert (result.gain, result.offset) == pytest.approx((-3, 200), rel=1e-3)
    assert result.weights.sum() == pytest.approx(result.gain, rel=1e-4)
    np.testing.assert_allclose(result.time_constants, [4, 0.5], rtol=1e-3)
    polynomials = result.numerator, result.denominator
    np.testing.assert_allclose((lfilter(*polynomials, x) + result.offset)[500:], y[500:], atol=0.01)
    _, response = freqz(*polynomials, worN=result.frequencies, fs=10)
    np.testing.assert_allclose(result.response, response, rtol=1e-8)
    times, (impulse,) = result.to_scipy().impulse(n=100)
    np.testing.assert_allclose(impulse[:, 0], result.weights[:100], atol=1e-12)
    assert times[1] == pytest.approx(0.1)


def test_scipy_gets_a_model_in_tiny_units_whole():
    result = identify(X, 1e-18 * lfilter([1, 0.5], [1, -0.9], X))
    np.testing.assert_allclose(result.to_scipy().num, [1e-18, 5e-19], rtol=1e-6)


def test_the_gains_standard_error_matches_its_scatter():
    b, a = lag(15)
    scores = []
    for rng in map(np.random.default_rng, range(40)):
        x = steps(rng, 800, 20)
        y = lfilter(b, a, x) + lfilter([0.005], [1, -0.8], rng.normal(size=800))
        result = identify(x, y, poles=1, feedback=False)
        scores.append((result.gain - 1) / result.gain_error)
    assert np.std(scores) == pytest.approx(1, abs=3 / np.sqrt(2 * 40))


@pytest.mark.parametrize("integrators", [1, 2])
def test_an_integrator_is_exact_and_has_a_balance(integrators):
    a = np.poly(np.ones(integrators))
    y = 7 + lfilter([0, 0.1], a, X[:600] - 0.02) + 0.01 * NOISE[:600]
    result = identify(X[:600] + 3, y)
    assert result.poles.tolist() == [1] * integrators
    assert (result.gain, result.time_constants[0], result.holds) == (np.inf, np.inf, True)
    assert result.balance == pytest.approx(3.02, abs=1e-3)
    assert np.isfinite(result.response).all()
    model = lfilter(result.numerator, result.denominator, X[:600] + 3 - result.balance)
    assert (model + result.offset - y).std() < 1e-2 * y.std()


def test_two_inputs_keep_their_own_delays():
    y = lfilter(*lag(12, gain=2, delay=3), X) + lfilter(*lag(12, gain=-1, delay=40), OTHER)
    result = identify(np.c_[X, 1e3 * OTHER], y + 0.002 * NOISE)
    np.testing.assert_allclose(result.gain, [2, -1e-3], rtol=0.01)
    assert np.argmax(result.numerator != 0, axis=0).tolist() == [3, 40]


@pytest.mark.parametrize("seed", range(4))
def test_a_long_hold_is_not_taken_for_dead_time(seed):
    rng = np.random.default_rng(seed)
    x = steps(rng, 8000, 40)
    assert identify(x, noisy(rng, lfilter(*lag(30, delay=200), x))).first_lag == 200


def test_a_complex_pole():
    x, pole = X + 1j * OTHER, 0.995 * np.exp(0.4j)
    result = identify(x, lfilter([0, 1j], [1, -pole], x) + 0.1 * NOISE)
    np.testing.assert_allclose(result.poles, [pole], atol=1e-4)
    assert result.holds


def test_a_step_test_gives_the_time_constant_but_is_unchecked():
    x = 40 + 10.0 * (np.arange(300) >= 20)
    result = identify(x, 60 + lfilter(*lag(80, gain=0.5, delay=15), x - 40) + 0.02 * NOISE[:300])
    assert (result.gain, *result.time_constants) == pytest.approx((0.5, 80), rel=0.02)
    assert result.offset == pytest.approx(40, abs=0.2)
    assert not result.holds


def test_a_plant_too_slow_for_the_first_stretch(monkeypatch):
    monkeypatch.setattr(candidates, "SHORT_STRETCH", 250)
    rng = np.random.default_rng(0)
    x = steps(rng, 3000, 60)
    result = identify(x, noisy(rng, lfilter(*lag(300, 20), x)))
    np.testing.assert_allclose(result.time_constants, [300, 20], rtol=0.1)


def test_the_number_of_poles_can_be_fixed():
    y = lfilter(*lag(10, 3), X) + 0.001 * NOISE
    assert [len(identify(X, y, poles=count).poles) for count in (0, 1, 5)] == [0, 1, 5]


def test_feedback_biases_a_model_that_ignores_it_and_the_verdict_says_so():
    rng, (b, a) = np.random.default_rng(0), lag(5)
    x, y = closed_loop(rng, b, a, ([2], [1]))
    errors = [step_error(identify(x, y, feedback=f).weights, b, a, 99) for f in (None, False)]
    assert errors[0] < errors[1] / 2
    fixed = identify(x, y, taps=40)
    assert not fixed.holds
    assert "feedback" in fixed.verdict


@pytest.mark.parametrize("x", [X, np.tile(X[:100], 20), np.repeat(X[:100], 20)])
@pytest.mark.parametrize("distortion", [np.sign, np.square, np.tanh])
def test_distortion_is_not_taken_for_feedback(x, distortion):
    y = lfilter([1, -0.4], [1, -0.8], x + distortion(2 * x)) + 0.1 * NOISE
    assert not identify(x, y).feedback


@pytest.mark.parametrize(
    ("x", "y", "options", "words"),
    [
        (X, lfilter(*lag(10), X), {"taps": 20}, "past the last tap"),
        (X, X + 0.2 * np.roll(X, 300) + 0.01 * NOISE, {"taps": 4}, "past the last tap"),
        (X, lfilter(OTHER[:900] * 0.997 ** np.arange(900), 1, X), {}, "past the last tap"),
        (X, lfilter(*lag(6000), X), {}, "outlasts the record"),
        (X, lfilter(*lag(10), X + OTHER), {}, "unexplained"),
        (X.cumsum(), NOISE.cumsum(), {}, "next to nothing"),
        (X, lfilter([1, 0.5], [1, -1.6, 0.7], X), {"poles": 1}, "behind batch least squares"),
    ],
)
def test_a_wrong_model_does_not_hold(x, y, options, words):
    result = identify(x, y, **options)
    assert not result.holds
    assert words in result.verdict


def test_an_uncertain_gain_does_not_hold():
    x = np.diff(X[:401])  # It has next to no power at the frequencies that show a slow pole.
    y = lfilter(*lag(100), x)
    result = identify(x, y + 0.3 * y.std() * NOISE[:400], poles=1)
    assert not result.holds


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X, {"poles": 13}, "limited to 12"),
        (X, {"poles": 2, "taps": 5}, "no filter, taps"),
        (X[:30], {"poles": 4}, "4 poles need"),
        (np.tile(X, (9, 1)).T, {"poles": 1}, "limited to 8 inputs"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(ValueError, match=message):
        identify(x, NOISE[: len(x)], **options)


def test_the_example_tunes_a_calm_controller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(Path(__file__).parents[2] / "examples" / "plant_from_log.py")
    assert names["response"].max() < 1.1
    assert names["response"][-1] == pytest.approx(1, abs=0.01)
