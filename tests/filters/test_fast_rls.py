"""The fast transversal filter is least squares, and stays so where the textbook's blows up."""

import numpy as np
import pytest
from exporting.compiling import Compiled
from filters.catalogue import PLANT, call, coloured, power_db, regressors, system, through, white
from filters.textbook import lattice_least_squares

import adaptlab as al

NOISE = 0.01


def errors_and_rescues(filter, x, d):
    stream = filter.stream()
    return stream.process(x, d).error, stream.state["rescues"]


@pytest.mark.parametrize(("kind", "channels"), [(float, 1), (complex, 3)])
def test_it_is_exact_from_a_delay_line_that_starts_full(kind, channels):
    x, d = system(600, white(np.random.default_rng(1), 6, channels, kind=kind) / 6)
    filter = al.FastRLS(6, 0.99, 0.3)
    stream = filter.stream()
    stream.frozen = True
    stream.process(x[:20], d[:20])
    stream.frozen = False
    expected = list(lattice_least_squares(filter, regressors(x, 6)[20:], d[20:]))
    np.testing.assert_allclose(stream.process(x[20:], d[20:]).error, expected, atol=1e-9)


def test_on_steady_input_feedback_alone_keeps_it_equal_to_rls():
    x, d = system(300_000, pole=0.9)
    error, rescues = errors_and_rescues(al.FastRLS(16, 0.99), x, d)
    assert rescues == 0
    np.testing.assert_allclose(error[3000:], al.RLS(16, 0.99).run(x, d).error[3000:], atol=1e-9)


def test_an_onset_after_a_tone_does_not_upset_the_feedback():
    rng = np.random.default_rng(0)
    x = np.r_[np.sin(0.3 * np.arange(2500)), white(rng, 3000)]
    assert errors_and_rescues(al.FastRLS(64), x, through(PLANT, x))[1] == 0


@pytest.mark.parametrize(("forgetting", "within"), [(0.95, 0.1), (0.6, 0.5)])
def test_rescues_keep_it_at_the_error_of_rls_where_feedback_fails(forgetting, within):
    x, d = system(100_000, pole=0.5)
    error, rescues = errors_and_rescues(al.FastRLS(16, forgetting), x, d)
    exact = al.RLS(16, forgetting).run(x, d).error
    assert rescues > 50
    assert power_db(error[500:]) == pytest.approx(power_db(exact[500:]), abs=within)
    assert abs(error[500:]).max() < 2 * abs(exact[500:]).max()


def test_predictors_that_break_at_once_are_replaced_without_a_burst():
    x, d = system(20_000, pole=0.9)
    stream = al.FastRLS(64).stream()
    stream.process(x[:3000], d[:3000])
    stream._running.state["active"]["gain"] += 1e3
    assert abs(stream.process(x[3000:4000], d[3000:4000]).error).max() < 5 * NOISE
    assert stream.state["rescues"] == 1
    np.testing.assert_allclose(stream.process(x, -d).weights[:4], -PLANT, atol=0.02)


def test_a_pause_erases_nothing():
    rng = np.random.default_rng(0)
    x = np.r_[coloured(rng, 5000), 1e-4 * white(rng, 50_000), coloured(rng, 1000)]
    d = through(PLANT, x) + NOISE * white(rng, len(x))
    fast, exact = (rule(32).run(x, d).error[-1000:] for rule in (al.FastRLS, al.RLS))
    np.testing.assert_allclose(fast, exact, atol=0.1 * NOISE)


def test_its_c_makes_the_same_rescues(tmp_path):
    rng = np.random.default_rng(0)
    x = np.r_[white(rng, 500), np.sin(0.3 * np.arange(3000)), white(rng, 500)]
    filter, d = al.FastRLS(8, 0.99), through(PLANT, x) + NOISE * white(rng, 4000)
    error, rescues = errors_and_rescues(filter, x, d)
    assert rescues > 2
    with Compiled(filter, tmp_path, dtype=float) as c:
        c.init()
        np.testing.assert_allclose(c.process(x, d), error, atol=1e-8)


@pytest.mark.parametrize(
    ("taps", "n", "exact"),
    [(32, 10**6, al.RLS), pytest.param(512, 10**7, al.LatticeRLS, marks=pytest.mark.slow)],
)
def test_it_keeps_up_with_least_squares_through_talk_pauses_and_tones(taps, n, exact):
    x, d = call(taps, n, taps)
    error, rescues = errors_and_rescues(al.FastRLS(taps), x, d)
    error, expected = error[50_000:], exact(taps).run(x, d).error[50_000:]
    assert rescues > 0
    assert power_db(error) < power_db(expected) + 0.1
    assert abs(error).max() < 2 * abs(expected).max()
