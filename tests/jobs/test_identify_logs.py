"""Logs as they really come: several inputs, a warm-up, spikes, controllers and calm endings."""

import pickle

import numpy as np
import pytest
from numpy.polynomial.polynomial import polyadd
from scipy.signal import butter, lfilter

from adaptlab.jobs.identify import identify
from adaptlab.jobs.identify.search import Search

X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 2000))
SEEDS = pytest.mark.parametrize("rng", range(4), indirect=True)


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def lag(*time_constants, gain=1.0, delay=1):
    a = np.poly(np.exp(-1 / np.array(time_constants)))
    return np.r_[np.zeros(delay), gain * a.sum()], a


def modes(rng, count):
    angles = np.arange(count) + rng.uniform(0.3, 1, count)
    poles = rng.uniform(0.95, 0.995, count) * np.exp(1j * angles)
    return np.poly([*poles, *poles.conj()])


def steps(rng, samples, hold, inputs=()):
    return np.repeat(rng.uniform(0, 1, (samples, *inputs)), hold, axis=0)[:samples]


def through(plants, x):
    return sum(lfilter(*plant, column) for plant, column in zip(plants, x.T, strict=True))


def step_error(result, plants, span):
    truth = np.array([lfilter(*plant, np.ones(span)) for plant in plants])
    columns = result.weights.reshape(len(result.weights), -1).T
    found = [lfilter(weights[:span], 1, np.ones(span)) for weights in columns]
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def regulated(plant, controller, set_point, load):
    (b, a), (c, d) = plant, controller
    x = lfilter(np.convolve(a, c), polyadd(np.convolve(a, d), np.convolve(b, c)), set_point - load)
    return x, lfilter(b, a, x) + load


@SEEDS
def test_each_input_gets_its_own_poles(rng):
    plants = lag(60, 6, delay=2), lag(15, gain=-0.4, delay=25)
    x = 10 + steps(rng, 2000, 30, [2])
    y = 5 + through(plants, x) + rng.normal(0, 0.002, 2000)
    result = identify(x[1000:], y[1000:])
    assert result.holds
    assert step_error(result, plants, 400) < 0.01
    assert [path.dead_time for path in result.paths] == pytest.approx([2, 25], abs=1)
    assert "input 2              a dead time of 2" in repr(result)
    np.testing.assert_allclose(-1 / np.log(result.to_scipy(1).poles.real.max()), 15, rtol=0.05)
    common = [(b, result.denominator) for b in result.numerator.T]
    np.testing.assert_allclose((through(common, x) + result.offset)[1000:], y[1000:], atol=0.02)


@pytest.mark.parametrize("inputs", [2, 5])
@SEEDS
def test_inputs_to_one_structure_share_its_poles(rng, inputs):
    a, x = modes(rng, 2), rng.normal(size=(1500, inputs))
    plants = [(np.r_[np.zeros(rng.integers(20)), rng.uniform(1, 2)], a) for _ in range(inputs)]
    y = through(plants, x)[500:]
    result = identify(x[500:], y + rng.normal(0, 0.005 * y.std(), 1000))
    assert step_error(result, plants, 300) < 0.05
    assert len(result.paths[0].poles) == len(result.poles)


def test_poles_too_slow_for_one_denominator_leave_the_polynomials_true(rng):
    plants = lag(300, 100), lag(250, 60, gain=2), lag(150, 200, gain=-1)
    x = steps(rng, 4000, 100, [3])
    y = through(plants, x) + rng.normal(0, 1e-4, 4000)
    result = identify(x, y)
    common = [(b, result.denominator) for b in result.numerator.T]
    np.testing.assert_allclose(through(common, x) + result.offset, y, atol=1e-3)


def test_one_input_may_integrate_while_another_does_not(rng):
    x = steps(rng, 1500, 25, [2])
    y = 3 + lfilter([0, 0.01], [1, -1], x[:, 0] - 0.5) + lfilter(*lag(10, gain=2), x[:, 1])
    result = identify(x, y + rng.normal(0, 0.003, 1500))
    assert result.gain == pytest.approx([np.inf, 2], rel=0.01)
    assert result.balance == pytest.approx([0.5, 0], abs=0.01)


@SEEDS
def test_a_short_log_from_cold_keeps_its_warm_up(rng):
    plants = lag(50, 7, gain=0.6), lag(50, 50, gain=0.15, delay=rng.integers(1, 30))
    x = 100 * steps(rng, 200, 20, [2])
    x[:50, 1] = 0
    y = 21 + through(plants, x)
    result = identify(x, y + rng.normal(0, 0.15, 200))
    assert result.gain[0] == pytest.approx(0.6, rel=0.1)
    assert result.offset == pytest.approx(21, abs=0.3)
    np.testing.assert_allclose(result.fitted[:50], y[:50], atol=0.3)


@SEEDS
def test_a_log_that_began_settled_needs_no_state(rng):
    x = 5 + steps(rng, 100, 12)
    result = identify(x, lfilter(*lag(50, 10), x - x[0]) + rng.normal(0, 0.002, 100))
    assert result.gain_error < 0.03
    assert result.gain == pytest.approx(1, abs=0.06)


def test_a_slow_plant_behind_a_dead_time_that_no_correlation_shows(rng):
    x = 5 + steps(rng, 150, 15)
    y = lfilter(*lag(40, 8, delay=12), x - x[0])
    assert identify(x, y + rng.normal(0, 0.002, 150)).gain == pytest.approx(1, rel=0.02)


@SEEDS
def test_a_long_log_is_searched_where_it_moves(rng):
    x = np.r_[1e-3 * rng.normal(size=5000), steps(rng, 6000, 30)]
    result = identify(x, lfilter(*lag(30, 5), x) + rng.normal(0, 0.01, len(x)))
    np.testing.assert_allclose(result.time_constants, [30, 5], rtol=0.1)


def test_a_long_log_keeps_its_own_start(rng):
    x = np.r_[np.ones(300), np.zeros(5844), steps(rng, 6000, 30)]
    y = lfilter(*lag(40, 5), np.r_[np.full(500, 3), x])[500:]
    result = identify(x, y + rng.normal(0, 0.002, len(x)))
    np.testing.assert_allclose(result.time_constants, [40, 5], rtol=0.02)
    np.testing.assert_allclose(result.fitted[5:], y[5:], atol=0.01)


@SEEDS
def test_resonances_behind_a_dead_time(rng):
    plant = np.r_[np.zeros(rng.integers(10, 60)), rng.normal(size=2)], modes(rng, 2)
    x = lfilter([1], [1, -0.6], rng.normal(size=2500))
    y = lfilter(*plant, x)[1000:]
    result = identify(x[1000:], y + rng.normal(0, 0.05 * y.std(), 1500))
    assert step_error(result, [plant], 300) < 0.05
    assert 4 <= len(result.poles) <= 6


@pytest.mark.parametrize("size", [3, 30, 1e9])
@pytest.mark.parametrize("is_slow", [True, False])
def test_spikes_in_the_output_change_nothing(rng, size, is_slow):
    x, plant = (steps(rng, 600, 20), lag(25, 5)) if is_slow else (X[:600], (OTHER[:8], 1))
    y = lfilter(*plant, x)
    y += rng.normal(0, 0.01 * y.std(), 600)
    spiked = y.copy()
    spiked[[100, 101, 102, 333, 599]] += size * y.std() * np.array([1, 1, 1, -1, 1])
    result, clean = identify(x, spiked), identify(x, y)
    assert (result.holds, result.spikes, clean.spikes) == (True, (100, 101, 102, 333, 599), ())
    assert step_error(result, [(clean.weights, 1)], 150) < 0.01
    assert "100, 101, 102, 333, 599" in repr(result)


@pytest.mark.parametrize("in_both", [False, True])
@pytest.mark.parametrize("is_slow", [True, False])
def test_a_spike_that_the_plant_never_felt_is_ignored(rng, is_slow, in_both):
    x, plant = (steps(rng, 900, 20), lag(15)) if is_slow else (X[:900].copy(), (OTHER[:8], 1))
    y = lfilter(*plant, x) + rng.normal(0, 0.003, 900)
    x[410], y[410] = -9999, -9999 if in_both else y[410]
    result = identify(x, y)
    assert 410 in result.spikes
    assert step_error(result, [plant], 100) < 0.05


@pytest.mark.parametrize("plant", [([0, 0, 1, -0.5], 1), lag(30), ([0, 1], [1, -1.2, 0.9])])
def test_the_blows_of_a_hammer_are_no_spikes(rng, plant):
    x = 0.001 * X + np.isin(np.arange(2000), [100, 500, 830, 1300, 1600, 1800])
    result = identify(x, lfilter(*plant, x) + 1e-4 * NOISE)
    assert result.spikes == ()
    assert step_error(result, [plant], 100) < 0.02


def test_bursts_and_rare_clicks_in_noise_are_no_spikes(rng):
    bursts = rng.laplace(size=2000) * np.repeat(rng.choice([0.01, 0.01, 0.01, 0.01, 1], 40), 50)
    bursts[np.argmin(np.convolve(abs(bursts), np.ones(60), "same")[100:]) + 100] = 0.8
    assert identify(X, lfilter([1, 2], 1, X) + bursts).spikes == ()


@pytest.mark.parametrize("sign", [1, -1], ids=["heating", "cooling"])
@pytest.mark.parametrize("delay", [0, 1])
@SEEDS
def test_a_loop_whose_set_point_never_moves_does_not_hold(rng, sign, delay):
    plant, law = lag(rng.uniform(10, 40), 4, gain=sign, delay=2), np.array([2.1, -2])
    load = lfilter([0.003], [1, -0.97], rng.normal(size=800)) + rng.normal(0, 0.003, 800)
    x, y = regulated(plant, (np.r_[np.zeros(delay), sign * law], [1, -1]), 0, load)
    result = identify(x.round(3), y.round(3))
    assert (result.holds, result.feedback) == (False, True)
    assert "nothing of its own" in result.verdict


def test_a_proportional_controller_and_the_callers_word():
    x, y = regulated(lag(10), ([3], [1]), 0, lfilter([1], [1, -0.95], NOISE))
    y += 1e-3 * OTHER
    assert "nothing of its own" in identify(x, y).verdict
    assert identify(x, y, feedback=False).holds  # Then it is an inverting amplifier.
    assert identify(x, -y).holds
    assert not identify(x, -y, feedback=True).holds


@SEEDS
def test_a_few_moves_of_the_set_point_are_enough(rng):
    plant, load = lag(20, 5, delay=2), lfilter([0.001], [1, -0.97], rng.normal(size=400))
    load += rng.normal(0, 0.003, 400)
    x, y = regulated(plant, ([2.06, -2], [1, -1]), steps(rng, 400, 45), load)
    result = identify(x.round(3), y.round(3))
    assert (result.holds, result.feedback) == (True, True)
    assert step_error(result, [plant], 120) < 0.05


def test_one_small_move_of_the_set_point_counts_as_excitation():
    load = lfilter([0.003], [1, -0.9], NOISE)
    x, y = regulated(lag(5), ([2.2, -2], [1, -1]), 0.05 * (np.arange(2000) > 900), load)
    assert "nothing of its own" not in identify(x, y).verdict


def test_a_plant_that_answers_at_once_under_a_controller_that_does_not(rng):
    plant = [0.5, -0.3], [1, -0.8]
    load = lfilter([0.01], [1, -0.9], NOISE)
    x, y = regulated(plant, ([0, 0.6, -0.4], [1, -1]), steps(rng, 2000, 40), load)
    result = identify(x, y)
    assert result.feedback
    assert step_error(result, [plant], 50) < 0.03


def test_an_operator_who_obeys_no_exact_law_is_found_out():
    plant, load = lag(6), lfilter([0.1], [1, -0.97], NOISE)
    whims = lfilter([0.25], [1, -0.9], OTHER)
    x, y = regulated(plant, ([0, 0, 0.1], [1, -0.9]), lfilter([1, -0.9], [0.1], whims), load)
    assert identify(x, y).feedback


@pytest.mark.parametrize(
    ("x", "plant"),
    [
        (X, ([-2], 1)),
        (np.repeat(X[:100], 20), ([1, -1], [1, -0.9])),
        (lfilter([1], [1, -0.8], X), ([1, 0.5, 0.2], 1)),
        (lfilter([1], [1, -0.8], X), ([-1, 0.6, -0.3], 1)),
        (lfilter([1], [1, -0.8], X), ([-1.7, -0.3, -0.2, 0.6, -0.4], 1)),
    ],
    ids=["white", "steps", "coloured", "inverted", "roughly proportional"],
)
def test_a_plant_that_can_be_read_backwards_is_no_controller(x, plant):
    assert not identify(x, lfilter(*plant, x) + 1e-5 * NOISE).feedback


@pytest.mark.parametrize(("noise", "words"), [(0.01, "holds"), (0.06, "small beside its noise")])
@SEEDS
def test_a_calm_ending_gets_its_true_reason_or_none(rng, noise, words):
    x = np.r_[steps(rng, 700, 50), np.full(100, 0.5), 0.5 + 0.03 * rng.choice([-1, 1], 400)]
    result = identify(x, lfilter(*lag(25), x) + rng.normal(0, noise, 1200))
    assert result.misfit > 0.25
    assert words in result.verdict


def test_a_response_that_ends_on_what_was_cut_off_does_not_hold(rng):
    x = lfilter([1], [1, -0.99], X)
    y = lfilter(*lag(25), x)
    result = identify(x, y + 0.3 * y.std() * NOISE, taps=40)
    assert (result.holds, result.peak) == (False, 39)
    assert "past the last tap" in result.verdict


def test_a_model_that_leaves_an_echo_does_not_hold():
    y = lfilter(*lag(150), X)
    result = identify(X, y + 0.1 * y.std() * np.roll(X, 600) + 0.001 * NOISE)
    assert not result.holds
    assert "near lag 600" in result.verdict


def test_the_verdict_knows_when_a_short_log_gives_a_wrong_model():
    """Logs of a few time constants, in drifting noise. Over a third give a wrong model."""
    outcomes = []
    for rng in map(np.random.default_rng, range(60)):
        plant, x = lag(60, rng.uniform(5, 40), delay=rng.integers(1, 9)), steps(rng, 500, 35)
        y = lfilter(*plant, x)[350:]
        y += 0.1 * y.std() * (lfilter([0.14], [1, -0.99], rng.normal(size=150)) + NOISE[:150])
        result = identify(x[350:], y)
        outcomes.append((step_error(result, [plant], 360) > 0.25, result.holds))
    wrong, holds = np.transpose(outcomes)
    assert wrong.sum() > 20
    assert (wrong & holds).sum() <= wrong.sum() / 5


def test_a_result_stored_without_paths_still_prints(rng):
    x = steps(rng, 600, 20, [2])
    result = identify(x, through([lag(10), lag(10, delay=4)], x) + rng.normal(0, 0.01, 600))
    stored = pickle.loads(pickle.dumps(result))
    del vars(stored)["paths"], vars(stored)["spikes"]
    assert "dead time of 1 sample" in repr(stored)
    assert stored.to_scipy(1).step(n=100)[1][0][-1] == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("rng", range(10), indirect=True)
def test_a_smooth_input_is_not_taken_to_follow_its_own_delayed_copy(rng):
    x = lfilter(*butter(rng.integers(6, 12), rng.uniform(0.1, 0.6)), rng.normal(size=2500))[500:]
    assert not identify(x, lfilter(np.eye(6)[rng.integers(2, 6)], 1, x)).feedback


@pytest.mark.parametrize(
    "law", [([-2.02, 2], [1, -1]), ([-2.5, 4.3, -1.82], np.poly([1, 0.7]))], ids=["PI", "filtered"]
)
@SEEDS
def test_a_cooler_is_known_by_its_integral_action(rng, law):
    load = lfilter([0.001], [1, -0.97], rng.normal(size=300)) + rng.normal(0, 0.003, 300)
    x, y = regulated(lag(40, 4, gain=-1), law, 0, load)
    x, y = (x, y) if len(law[0]) > 2 else (x.round(3), y.round(3))
    assert "nothing of its own" in identify(x, y).verdict


def test_a_huge_spike_hides_no_small_one(rng):
    y = lfilter(OTHER[:8], 1, X) + 0.01 * NOISE
    y[[300, 900]] += 1e6, 8
    assert identify(X, y).spikes == (300, 900)


def test_neither_a_start_in_mid_run_nor_a_harmless_click_is_a_spike(rng):
    assert identify(X[50:], lfilter([1, 2, 3, 4], 1, X)[50:] + 1e-3 * NOISE[50:]).spikes == ()
    x, noise = rng.normal(size=(2, 20_000))
    noise[700] = 25
    assert identify(x, 3 * x + noise, taps=1).spikes == ()


def test_a_slight_drift_is_not_worth_tracking():
    y = lfilter([1, 2], 1, X) * np.linspace(0.97, 1.03, 2000) + 0.15 * NOISE
    assert identify(X, y, taps=2).filter.forgetting == 1


def test_the_delay_ignores_noise_and_the_bands_that_the_input_lacks():
    assert identify(X[:400], np.roll(X, 12)[:400] + 1.5 * NOISE[:400], taps=20).delay == 12
    x, plant = lfilter(*butter(10, 0.3), X), np.r_[np.zeros(40), 1, 0.05 * OTHER[:40]]
    result = identify(x, lfilter(plant, 1, x) + 0.01 * NOISE, taps=100)
    assert result.holds
    assert result.peak == pytest.approx(40, abs=1)


@SEEDS
def test_a_smooth_input_costs_no_early_taps_and_no_accuracy(rng):
    x = lfilter([1], [1, -0.95], rng.normal(size=1000))
    y = lfilter(np.r_[np.zeros(30), 0.05, 0.1, 1, 0.5], 1, x)
    assert identify(x, y + NOISE[:1000], poles=0).first_lag <= 30
    result = identify(x[:200], lfilter([1, 2, 3, 4], 1, x[:200]), taps=4)
    np.testing.assert_allclose(result.weights, [1, 2, 3, 4], atol=1e-5)


@SEEDS
def test_a_chosen_response_that_peaks_at_its_end_does_not_hold(rng):
    x = np.repeat(rng.choice([0, 1.0], 300), 40)
    drift = lfilter([0.02], [1, -0.99], rng.normal(size=12_000))
    result = identify(x, lfilter(*lag(40), x) + drift, poles=0)
    assert not (result.holds and result.peak >= len(result.weights) - 2)


def test_most_integrators_in_a_loop_hold():
    holds, plant = [], ([0, 0, 0.01], np.poly([1, 0.8]))
    for rng in map(np.random.default_rng, range(20)):
        load = lfilter([0.006], [1, -0.98], rng.normal(size=400)) + rng.normal(0, 0.003, 400)
        x, y = regulated(plant, ([2.03, -2], [1, -1]), steps(rng, 400, 40), load)
        holds.append(identify(x, y).holds)
    assert sum(holds) >= 18


def test_a_model_does_not_hold_if_its_rivals_disagree(monkeypatch):
    y = lfilter(*lag(10), X) + 0.01 * NOISE
    tried = Search.__init__

    def with_a_rival(search, *arguments):
        tried(search, *arguments)
        parts = tuple(part._replace(b=1.5 * part.b) for part in search.best.parts)
        search._tried["as good"] = search.best._replace(parts=parts)

    assert identify(X, y).holds
    monkeypatch.setattr(Search, "__init__", with_a_rival)
    assert "uncertain by 3" in identify(X, y).verdict


def test_the_peaks_that_an_amplifier_compresses_are_no_spikes():
    assert identify(X, np.clip(X, -3, 3) + 0.003 * NOISE).spikes == ()
