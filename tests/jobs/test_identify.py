import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import chirp, freqz, lfilter

from adaptlab.dsp import least_squares
from adaptlab.filters import NLMS
from adaptlab.jobs.identify import identify

PLANT = np.array([1.0, 2, 3, 4])
X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 3000))
Y = lfilter(PLANT, 1, X) + 0.05 * NOISE
TOLERANCE = 5 * 0.05 / np.sqrt(len(X))  # Five standard errors of one weight.


def by_lstsq(x, y, taps):
    rows = [x[taps - 1 - lag : len(x) - lag] for lag in range(taps)]
    return np.linalg.lstsq(np.column_stack([*rows, np.ones(len(rows[0]))]), y[taps - 1 :])[0]


def padded(weights, length):
    return np.pad(weights, (0, length - len(weights)))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(1, 50), st.integers(1, 3), st.booleans(), st.booleans())
def test_batch_solvers_agree_with_lstsq(taps, channels, is_complex, iterative):
    rng = np.random.default_rng(taps)
    data = rng.normal(size=(600, channels + 1, 2)) @ ([1, 1j] if is_complex else [1, 0]) + 0.3
    x, y = lfilter([1], [1, -0.7], data[:, 1:], axis=0), data[:, 0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(least_squares, "MAX_DIRECT_SIZE", 0 if iterative else 1000)
        fit = least_squares.fit(x, y, taps)
    np.testing.assert_allclose([*fit.weights.flat, fit.offset], by_lstsq(x, y, taps), atol=1e-5)


def test_given_taps_the_weights_start_at_lag_0():
    result = identify(X, np.r_[0, 0, Y[:-2]], taps=8, rate=100)
    np.testing.assert_allclose(result.weights, [0, 0, *PLANT, 0, 0], atol=TOLERANCE)
    assert (result.delay, result.peak, result.samples) == (2, 5, 3000)
    _, response = freqz(result.weights, worN=result.frequencies, fs=100)
    np.testing.assert_allclose(result.response, response, atol=1e-9)


def test_the_fit_is_on_samples_that_were_not_learned():
    spoiled = np.r_[Y[:2250], -Y[2250:]]
    result = identify(X, spoiled, taps=4)
    *weights, offset = by_lstsq(X[:2250], spoiled[:2250], 4)
    error = (spoiled - lfilter(weights, 1, X) - offset)[2250:]
    assert result.held_out == 750
    assert result.batch_misfit == pytest.approx(np.mean(error**2) / spoiled[2250:].var())
    assert result.misfit == pytest.approx(result.batch_misfit, rel=1e-4)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-6, 1e-6), (32768, 1e-3), (1e-100, 1e100)])
def test_units_and_offsets_do_not_matter(x_unit, y_unit):
    plain, result = identify(X, Y), identify(x_unit * (X + 500), y_unit * (Y - 70))
    assert result.filter == plain.filter
    np.testing.assert_allclose(result.weights * x_unit / y_unit, plain.weights, atol=1e-8)
    assert result.offset / y_unit == pytest.approx(plain.offset - 70 - 500 * plain.weights.sum())


def test_several_inputs_in_different_units():
    result = identify(np.c_[X, 1e5 * OTHER], Y + lfilter([0, -2], 1, OTHER), taps=4)
    expected = np.c_[PLANT, [0, -2, 0, 0]]
    np.testing.assert_allclose(result.weights * [1, 1e5], expected, atol=TOLERANCE)


def test_a_complex_plant():
    x, plant = X + 1j * OTHER, PLANT + 1j * PLANT[::-1]
    np.testing.assert_allclose(identify(x, lfilter(plant, 1, x)).weights, plant, atol=1e-6)


@pytest.mark.parametrize("delay", [0, 1, 9])
def test_a_short_response_gets_no_poles(delay):
    result = identify(X, lfilter(np.r_[np.zeros(delay), 2, 1], 1, X))
    assert (len(result.poles), result.delay, result.holds) == (0, delay, True)


def test_a_bulk_delay_costs_no_taps():
    result = identify(X, lfilter(np.r_[np.zeros(700), PLANT], 1, X) + 0.05 * NOISE)
    assert result.delay == 700
    assert result.filter.taps < 40
    np.testing.assert_allclose(result.weights[700:704], PLANT, atol=2 * TOLERANCE)


@pytest.mark.parametrize(
    "x",
    [np.eye(200)[0], np.arange(200) > 9, chirp(np.arange(3000), 0, 3000, 0.5), X[:9]],
    ids=["impulse", "step", "sweep", "nine samples"],
)
def test_records_with_nothing_to_hold_out(x):
    result = identify(x, lfilter(PLANT, 1, x) + 3, taps=4 if len(x) < 10 else None)
    np.testing.assert_allclose(padded(result.weights, 100), padded(PLANT, 100), atol=1e-4)
    assert result.misfit is None
    assert "unchecked" in result.verdict


def test_closing_silence_is_not_the_test():
    x = np.r_[X, 1e-4 * OTHER]
    assert identify(x, lfilter(PLANT, 1, x) + 0.05 * np.tile(NOISE, 2), taps=4).misfit < 1e-3


def test_a_drifting_system_is_tracked():
    result = identify(X, Y * np.linspace(0, 1, len(Y)), taps=4)
    assert result.filter.forgetting < 1
    np.testing.assert_allclose(result.weights, PLANT, rtol=0.1)


def test_a_response_longer_than_the_direct_search(monkeypatch):
    monkeypatch.setattr(least_squares, "MAX_DIRECT_SIZE", 64)
    result = identify(X, lfilter(OTHER[:200], 1, X) + 0.05 * NOISE)
    np.testing.assert_allclose(padded(result.weights, 500), padded(OTHER[:200], 500), atol=0.01)


def test_a_problem_too_large_for_rls_starts_from_the_batch_solution():
    x = lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=8000))
    result = identify(x, lfilter(OTHER[:1100], 1, x), taps=1100)
    assert result.started_from_batch
    np.testing.assert_allclose(result.weights, OTHER[:1100], atol=1e-3)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"filter": "nlms"}, "NLMS(taps=4, step=0.0"),
        ({"step": 0.1}, "NLMS(taps=4, step=0.1)"),
        ({"forgetting": 0.99}, "RLS(taps=4, forgetting=0.99)"),
        ({"filter": NLMS(4, 0.2)}, "NLMS(taps=4, step=0.2)"),
    ],
)
def test_overrides(overrides, expected):
    result = identify(X, Y, taps=4, **overrides)
    assert str(result.filter).startswith(expected)
    np.testing.assert_allclose(result.weights, PLANT, atol=0.05)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X, NOISE, "next to nothing"),
        (np.roll(X, 30), X, "leads the input by 30"),
        (X, np.roll(X, 30), "follows the input by 30"),
        (X, X, "same signal"),
        (np.sin(np.arange(999)), np.cos(np.arange(999)), "narrow-band"),
    ],
)
def test_verdicts(x, y, words):
    assert words in identify(x, y, taps=4).verdict


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[1:], {}, "3000 samples but output has 2999"),
        (np.c_[X, 0 * X], Y, {}, "channel 2 of input is constant"),
        (X, Y, {"taps": 2000}, "need 4000 samples"),
        (X, Y, {"taps": 10**9}, "limited to"),
        (X, Y, {"filter": "magic"}, "no filter 'magic'"),
        (X, Y, {"filter": "rls", "step": 0.1}, "RLS has no step"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        identify(x, y, **options)


@pytest.mark.parametrize("unit", [1, 1j])
def test_regress_agrees_with_lstsq_and_drops_the_rows_that_do_not_pay(unit):
    rows = np.array([1e6 * X, X + unit * OTHER, np.roll(X, 1), np.roll(X, 2)])
    target = 3 * X - unit * OTHER + 0.1 * NOISE
    for count, penalty in ((4, 0), (2, 8)):
        expected = np.linalg.lstsq(rows[:count].T, target)[0]
        np.testing.assert_allclose(
            least_squares.regress(rows, target, penalty), expected, rtol=1e-6
        )
