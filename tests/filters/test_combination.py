"""A combination is its equation, and as good as the better of its two filters."""

import numpy as np
import pytest
from exporting.compiling import Compiled
from filters.catalogue import PLANT, power_db, regressors, system, through, white
from filters.textbook import convex_mixture

import adaptlab as al

FAST, SLOW = al.LMS(16, 0.04), al.LMS(16, 0.002)
BOTH = al.Combination(FAST, SLOW)


def excess(filter, x, d, noise):
    return filter.run(x, d).error - noise


@pytest.mark.parametrize(("kind", "channels"), [(float, 1), (complex, 2)])
def test_it_mixes_filters_of_different_lengths_by_its_equation(kind, channels):
    x, d = system(600, white(np.random.default_rng(1), 5, channels, kind=kind) / 4)
    parts = al.LMS(3, 0.05), al.LMS(6, 0.004)
    result = al.Combination(*parts, mixing_step=0.7).run(x, d, history=True, compiled=kind is float)
    expected = list(convex_mixture(*(part.run(x, d).error for part in parts), 0.7))
    np.testing.assert_allclose(result.error, expected, atol=1e-9)
    outputs = np.sum(result.history[:-1].reshape(599, -1) * regressors(x, 6)[1:], axis=1)
    np.testing.assert_allclose(outputs, result.output[1:], atol=1e-9)


@pytest.mark.parametrize("drift", [0, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4])
def test_its_steady_excess_error_is_that_of_the_better_filter(drift):
    rng, n = np.random.default_rng(0), 60_000
    x, noise = rng.normal(size=n), 0.1 * rng.normal(size=n)
    plants = 0.25 + np.cumsum(np.sqrt(drift) * rng.normal(size=(n, 16)), axis=0)
    d = np.sum(plants * regressors(x, 16), axis=1) + noise
    both, *parts = (power_db(excess(f, x, d, noise)[10_000:]) for f in (BOTH, FAST, SLOW))
    assert both < min(parts) + 0.3


def test_it_follows_the_faster_filter_after_a_jump_and_then_goes_back():
    rng, shape = np.random.default_rng(1), (21, 8000)
    x, noise = rng.normal(size=shape).ravel(), 0.1 * rng.normal(size=shape).ravel()
    d = through(np.full(16, 0.25), x) * np.repeat((-1) ** np.arange(21), 8000) + noise
    both, fast, slow = (excess(f, x, d, noise).reshape(shape)[1:] for f in (BOTH, FAST, SLOW))
    for span in np.s_[:, :100], np.s_[:, 100:300], np.s_[:, 300:1000]:
        assert power_db(both[span]) < power_db(fast[span]) + 1 < power_db(slow[span]) - 3
    assert power_db(both[:, 4000:]) < power_db(slow[:, 4000:]) + 0.3


def test_units_do_not_matter():
    filter, (x, d) = al.Combination(al.NLMS(4), al.NLMS(4, 0.05)), system(3000)
    quieter = filter.run(1e-3 * x, 1e-9 * d).error
    np.testing.assert_allclose(1e9 * quieter, filter.run(x, d).error, atol=1e-7)


def test_a_structure_beside_a_plain_filter_keeps_both_sets_of_weights(tmp_path):
    filter, (x, d) = al.Combination(al.NLMS(4), al.Volterra(al.NLMS(4))), system(500)
    d += 0.3 * x**2
    learned = filter.run(x, d, compiled=False)
    own = [part.run(x, d, compiled=False).weights for part in (filter.filter, filter.other)]
    np.testing.assert_allclose(learned.weights[:-1], np.concatenate(own), atol=1e-9)
    assert learned.weights[-1] < 0.05
    stream = filter.stream(learned.weights, compiled=False)
    stream.frozen = True
    assert power_db(stream.process(x, d).error) < -30
    with Compiled(filter, tmp_path, dtype=float) as c:
        c.init()
        np.testing.assert_allclose(c.process(x, d), learned.error, atol=1e-9)


def test_three_filters_nest_in_c_too(tmp_path):
    filter, (x, d) = al.Combination(BOTH, al.LMS(2, 0.1)), system(100)
    with Compiled(filter, tmp_path, dtype=float) as c:
        c.init()
        np.testing.assert_allclose(c.process(x, d), filter.run(x, d, compiled=False).error)


def test_two_blind_filters_mix_their_outputs():
    sent = np.random.default_rng(0).choice([-1.0, 1.0], 1500)
    parts = (al.CMA(7, step, constellation="bpsk") for step in (0.02, 0.002))
    output = al.Combination(*parts).run(through(np.array([1, 0.4]), sent), compiled=False).output
    np.testing.assert_allclose(output[-200:], sent[-203:-3], atol=0.15)


def test_blind_filters_nest_and_share_a_reference_whatever_their_lengths():
    (x, d), short, long = system(100), al.CMA(3, 0.01), al.CMA(11, 0.01)
    nested = al.Combination(al.Combination(short, short), long).run(x, compiled=False)
    flat = al.Combination(short, long).run(x, compiled=False)
    np.testing.assert_allclose(nested.error, flat.error, atol=1e-12)
    several, one = (al.Combination(short, long).run(x, t, compiled=False) for t in (np.c_[d, d], d))
    np.testing.assert_allclose(several.error[:, 1], one.error, atol=1e-12)


def test_complex_samples_cost_neither_filter_its_weights():
    (x, d), stream = (
        system(300),
        al.Combination(al.QRRLS(4), al.BlockFrequency(4)).stream(compiled=False),
    )
    stream.process(x[:-1], d[:-1])
    stream.process(x[-1:] + 0j, d[-1:])
    np.testing.assert_allclose(stream.state["first"]["weights"], al.QRRLS(4).run(x, d).weights)


class Offset(al.Filter):
    def start(self):
        return {"weights": np.zeros(self.size + 1)}

    def update(self, state, x, desired):
        error = desired - state.weights[-1]
        state.weights[-1] += 0.5 * error
        return error


class Responding(Offset):
    def respond(self, state, x):
        return state.weights[-1]


def test_a_users_rules_keep_their_own_weights_and_outputs_when_frozen():
    stream = al.Combination(Responding(1), Offset(2)).stream(compiled=False)
    weights = stream.process(np.ones(60), np.full(60, 3.0)).weights
    np.testing.assert_allclose(weights, [0, 3, 0, 0, 3, 0.5])
    stream.frozen = True
    np.testing.assert_allclose(stream.process(np.ones(9), np.zeros(9)).output, 3)


def test_two_controllers_share_a_loudspeaker():
    path, played = np.array([0, 0.8, 0.3]), np.zeros(3)
    parts = (al.FilteredXNLMS(4, step, secondary=path) for step in (0.2, 0.01))
    stream = al.Combination(*parts).stream(compiled=False)
    for n in range(300):
        played = np.r_[-stream.output([np.sin(0.7 * n)]), played[:-1]]
        heard = np.sin(0.7 * n - 1) + path @ played
        stream.learn([heard])
    assert abs(heard) < 1e-3


def test_given_weights_go_to_the_filter_that_can_hold_them():
    x, d = system(50, noise=0)
    filter = al.Combination(al.LMS(2, 0.01), al.LMS(4, 0.01))
    assert abs(filter.run(x, d, weights=PLANT).error).max() < 1e-12


def test_a_new_speed_keeps_the_ratio_and_other_parameters_reach_both():
    assert BOTH.replace(step=0.02) == al.Combination(al.LMS(16, 0.02), al.LMS(16, 0.001))
    unlike = al.Combination(al.NLMS(8, 0.5), al.RLS(4))
    assert unlike.replace(step=1.0).other.forgetting == pytest.approx(0.998)
    assert unlike.replace(forgetting=0.9) == al.Combination(al.NLMS(8, 0.5), al.RLS(4, 0.9))
    assert unlike.replace(taps=6, leak=0.1) == al.Combination(al.NLMS(6, leak=0.1), al.RLS(6))
    with pytest.raises(TypeError, match="nonsense"):
        unlike.replace(nonsense=1)


@pytest.mark.slow
def test_a_sweep_finds_the_slower_filters_textbook_misadjustment():
    scenario = al.Scenario(al.White(), np.full(16, 0.25), noise=0.01)
    found = al.sweep(BOTH, scenario, step=[0.02], rng=0)
    assert found.misadjustment[0] == pytest.approx(0.001 * 16 / 2, rel=0.1)


def test_it_refuses_what_it_cannot_mix():
    with pytest.raises(TypeError, match="two filters"):
        al.Combination(FAST, 0.002)
    with pytest.raises(ValueError, match="needs a step"):
        al.Combination(FAST, al.LMS(16))
    with pytest.raises(TypeError, match="same loudspeakers"):
        al.Combination(FAST, al.FilteredXNLMS(16, secondary=[0, 1]))
