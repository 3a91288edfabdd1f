"""What theory claims to know, what it labels approximate, and what it refuses."""

import pickle

import numpy as np
import pytest

from adaptlab import theory
from adaptlab.filters import LMS, NLMS, RLS, LMSNewton, SignError
from adaptlab.scenarios import AR, Independent, Jump, Recorded, Scenario, Tones, White

WHITE = Scenario(White(), [1.0, 0.5], 0.01)
CORRELATED = [[1.0, 0.5, 0.2], [0.5, 1.0, 0.5], [0.2, 0.5, 1.0]]


@pytest.mark.parametrize(("name", "taps"), [("gaussian", 8), ("complex", 7), ("qpsk", 300)])
def test_a_long_delay_line_gets_independence_theory_and_says_so(name, taps):
    found = theory.misadjustment(LMS(taps, 1e-6), Scenario(White(1.0, name), [1.0]))
    assert found.value == pytest.approx(1e-6 * taps / 2, rel=1e-3)
    assert not found.exact
    assert "independence theory" in found.method


def test_independence_theory_on_request():
    curve = theory.learning_curve(LMS(10, 0.08), Scenario(White(), [1.0]), 50, independence=True)
    assert curve.mse == pytest.approx(0.9168 ** np.arange(50))
    assert not curve.exact
    assert "independence theory" in curve.verdict


@pytest.mark.parametrize(
    ("scenario", "assumption"),
    [
        (Scenario(AR([0.9, -0.2]), [1.0], 0.01), "independence theory"),
        (
            Scenario(Recorded(np.random.default_rng(0).normal(size=99)), [1.0]),
            "independence theory",
        ),
        (Scenario(Tones([0.0]), [1.0], 0.01), "independence theory"),
        (Scenario.equalization([1.0, 0.4], delay=1, noise=0.01), "independence theory"),
        (Scenario(Independent(CORRELATED, "uniform"), [1.0]), "as Gaussian"),
        (Scenario(White(), [1.0, 0.5, 0.3], 0.01), "Wiener filter leaves"),
        (Scenario(White(), [1.0], AR([0.9], 0.01)), "Wiener filter leaves"),
    ],
)
def test_approximations_name_their_assumption(scenario, assumption):
    f = LMS(2, 0.01)
    curve = theory.learning_curve(f, scenario, 20)
    assert curve.mse[0] == pytest.approx(scenario.desired_power)
    assert not curve.exact
    assert assumption in curve.verdict
    assert assumption in theory.misadjustment(f, scenario).method
    assert theory.exact_curve(f, scenario, 20) is None


@pytest.mark.parametrize("f", [SignError(2, 0.1), LMS(2, 0.1, leak=0.1), NLMS(2, leak=0.1)])
def test_a_nonlinear_or_leaky_law_has_no_modes_and_nothing_exact(f):
    for ask in (theory.modes, theory.learning_time, theory.mean_square_limit, theory.multiplier):
        with pytest.raises(theory.NoTheory, match="sampled estimate"):
            ask(f, WHITE)
    assert theory.exact_curve(f, WHITE, 10) is None
    assert theory.known_growth(f, WHITE) == theory.known_limits(f, WHITE) == {}


def test_a_jump_has_a_steady_state_but_no_curve():
    f, scenario = LMS(2, 0.1), Scenario(White(), [1.0], 0.01, jump=Jump(10, [-1.0]))
    with pytest.raises(theory.NoTheory, match="jumps") as refusal:
        theory.learning_curve(f, scenario)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
    assert theory.misadjustment(f, scenario) == theory.misadjustment(f, WHITE)


def test_exact_curve_gives_only_what_is_quick():
    for f in (LMS(4, 0.05), LMSNewton(4, 0.05)):
        expected = theory.learning_curve(LMS(4, 0.05), WHITE, 100).mse
        assert theory.exact_curve(f, WHITE, 100).mse == pytest.approx(expected)
    for f, steps in [(LMS(7, 0.05), 1000), (LMS(6, 0.05), 10**5), (LMS(8, 0.05), 5), (RLS(2), 5)]:
        assert theory.exact_curve(f, WHITE, steps) is None


ALL_RATES, ALL_LIMITS = "mean_square tail_index typical", "almost_sure averaging mean mean_square"


@pytest.mark.parametrize(
    ("f", "source", "rates", "limits"),
    [
        (LMS(1, 0.1), White(2.0, "laplace"), ALL_RATES, ALL_LIMITS),
        (LMS(2, 0.1), Independent(np.eye(2), "complex"), ALL_RATES, ALL_LIMITS),
        (LMSNewton(3, 0.1), Independent(CORRELATED), ALL_RATES, ALL_LIMITS),
        (LMS(3, 0.1), Independent(CORRELATED), "mean_square", "mean mean_square"),
        (LMS(2, 0.1), Independent(np.eye(2), "uniform"), "mean_square", "mean mean_square"),
        (LMS(3, 0.1), White(), "mean_square", "mean mean_square"),
        (LMS(3), White(), "", "mean mean_square"),
        (LMS(60_000, 0.1), White(), "", "mean"),
        (LMS(1, 0.1), AR([0.9]), "mean_square", "mean mean_square"),
        (LMS(4, 0.1), AR([0.9]), "", "mean"),
        (LMSNewton(8, 0.1), AR([0.9]), "", "mean"),
        (NLMS(3), White(), "", ""),
        (RLS(3), White(), "", ""),
    ],
)
def test_what_is_known(f, source, rates, limits):
    scenario = Scenario(source, [1.0])
    assert sorted(theory.known_growth(f, scenario)) == rates.split()
    known = theory.known_limits(f, scenario)
    assert sorted(known) == limits.split()
    independent = isinstance(source, Independent) or (isinstance(source, White) and f.taps == 1)
    assert all(limit.exact == (key != "mean" or independent) for key, limit in known.items())


def test_a_channel_colours_white_input():
    scenario = Scenario(White(), [1.0], channel=[1.0, 1.0])
    assert theory.known_growth(LMS(1, 0.1), scenario) == {}
    limits = theory.known_limits(LMS(2), scenario)
    assert {key: limit.value for key, limit in limits.items()} == {"mean": pytest.approx(2 / 3)}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: theory.learning_curve(LMS(2), WHITE), ValueError, "needs a step"),
        (lambda: theory.learning_curve(LMS(2, 0.1), WHITE, 0), ValueError, "steps"),
        (lambda: theory.learning_curve(LMS(2, 0.1), WHITE, 10**9), ValueError, "limited"),
        (lambda: theory.learning_curve(LMS(2, 1e200), WHITE), ValueError, "outside"),
        (lambda: theory.learning_curve(WHITE, LMS(2, 0.1)), TypeError, "expected a filter"),
        (lambda: theory.misadjustment(LMS(2, 0.1), White()), TypeError, "Scenario"),
        (lambda: theory.step_for_misadjustment(LMS(2), WHITE, -1), ValueError, "above 0"),
        (lambda: theory.best_tracking(LMS(2), WHITE), ValueError, "does not drift"),
        (lambda: theory.tracking(LMS(2, 0.1), WHITE, correlation=2), ValueError, "at most 1"),
        (lambda: theory.learning_time(LMS(2, 0.1), WHITE, initial=[1]), ValueError, "2 × 2"),
        (lambda: theory.fourth_moments(LMS(2, 0.1), WHITE), theory.NoTheory, "not independent"),
        (lambda: theory.scalar_multiplier("cauchy", 0.1), ValueError, "unknown distribution"),
    ],
)
def test_bad_input_gets_one_sentence(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_results_print_their_method():
    f, scenario = LMS(1, 0.1), Scenario(White(), [1.0], 0.01, 1e-6)
    results = [
        ask(f, scenario)
        for ask in (theory.modes, theory.learning_time, theory.tracking, theory.multiplier)
    ]
    results += [theory.wiener(scenario, 2), theory.fourth_moments(f, Scenario(White(), [1.0]))]
    for result in results:
        assert result.exact
        assert result.method in repr(result)
    assert "0.666667" in repr(theory.textbook_bounds(f, scenario))


def test_a_limit_that_is_not_exact_on_a_delay_line_is_an_upper_estimate():
    line = Scenario(White(), [1.0])
    exact, rough = (theory.mean_square_limit(LMS(taps), line) for taps in (4, 8))
    assert (exact.bound, rough.bound) == (None, "upper")
    assert rough.value > 0.118452  # The exact limit of 7 taps, which is above that of 8.
