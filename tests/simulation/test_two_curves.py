"""What experiments show, the true mean beside it, and the verdict on the two."""

import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from simulation.cases import FIGURE_2, TWO_TAP_AR, delay_line, speech_like, unit_plant

import adaptlab as al
from adaptlab import theory
from adaptlab.simulation.workers import Monitor

RAISED_COSINE = np.r_[0, 0.5 * (1 + np.cos(2 * np.pi / 3.5 * np.arange(-1, 2)))]
TEXTBOOK = {  # With the range of levels that a plain loop ends at, in dB.
    "prediction": (
        al.LMS(1, 0.1),
        al.Scenario.prediction(al.AR([0.99], 0.93627)),
        500,
        -17.07,
        -17.07,
    ),
    "equalisation": (
        al.LMS(11, 0.075),
        al.Scenario.equalization(RAISED_COSINE, delay=7, symbols="binary", noise=1e-3),
        *(500, -13.6, -12.6),
    ),
    "identification": (
        al.LMS(8, 0.025),
        al.Scenario(al.AR([0.8702]), [0.1, 0.3, 0, -0.2, -0.4, -0.7, -0.4, -0.2], 1e-4),
        *(2000, -39.3, -39.1),
    ),
}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 10))]
)
@pytest.mark.parametrize("case", TEXTBOOK.values(), ids=list(TEXTBOOK))
def test_the_default_is_what_experiments_show_however_high_the_true_mean(case, seed):
    *study, low, high = case
    curve = al.learning_curve(*study, rng=seed)
    assert low - 1 < 10 * np.log10(curve.mse[-100:].mean()) < high + 1
    assert np.median(curve.high_db - curve.low_db) < 6
    assert curve.true_mean.mse_db[-1] > 100
    assert not curve.trusted[-100:].any()
    assert "more runs" not in curve.verdict.lower()
    assert f"From step {curve.departs_at} " in curve.verdict


@pytest.mark.parametrize("exact", [True, False])
def test_a_calm_curve_is_not_trusted_where_the_true_mean_has_left_it(exact):
    curve = al.learning_curve(*TWO_TAP_AR, exact=exact, rng=0)
    known = theory.learning_curve(*TWO_TAP_AR).mse_db
    assert curve.true_mean.exact == exact
    assert curve.mse_db[-1] == pytest.approx(-25.4, abs=0.3)
    assert curve.true_mean.mse_db[[100, 299]] == pytest.approx([139.0, 629.9], rel=0.03)
    assert np.mean(curve.trusted & (abs(curve.mse_db - known) > 3)) <= 0.02
    assert curve.trusted[: 30 if exact else 20].all()  # Sampling doubts the run-up to a departure.
    assert "need not worry" in curve.verdict


def turned(pole, angle):
    """Multiplying the input by exp(j · angle · n) changes no error's size."""
    return al.Scenario(al.AR([pole * np.exp(1j * angle)]), [1, np.exp(1j * angle)], 1e-3)


def test_the_shift_finds_a_peak_at_any_frequency():
    filter, rate = al.LMS(2, 0.06), lambda curve: (curve.mse_db[-1] - curve.mse_db[99]) / 100
    found = [al.learning_curve(filter, turned(0.9, a), 200, 2000, rng=0) for a in (0, 1, -2.5)]
    rates = [rate(curve.true_mean) for curve in found]
    assert rates[0] > 2
    assert rates == pytest.approx([rates[0]] * 3, rel=0.02)


def test_behind_a_channel_the_true_mean_grows_as_on_the_same_signal_made_directly():
    # White input through the impulse response of AR(0.8) is that process, to 1e-5.
    channel, filter = 0.6 * 0.8 ** np.arange(50), al.LMS(2, 0.07)
    direct = al.Scenario(al.AR([0.8]), [1, 0.5], 1e-3)
    behind = al.Scenario(al.White(), np.convolve(channel, [1, 0.5]), 1e-3, channel=channel)
    found = al.learning_curve(filter, behind, 150, 2000, method="particles", rng=0)
    assert found.mse_db[-1] == pytest.approx(
        theory.learning_curve(filter, direct, 150).mse_db[-1], abs=6
    )


def test_at_a_resonance_the_true_mean_grows_as_fast_as_on_the_loudest_tone():
    taps, step, source = 16, 0.012, al.AR([1.8 * np.cos(0.3), -0.81])
    scenario = al.Scenario(source, unit_plant(taps), 1e-3)
    curve = al.learning_curve(al.LMS(taps, step), scenario, 300, 2000, rng=0).true_mean

    def on_tone(frequency, power):
        x = np.sqrt(2 * power) * np.cos(frequency * np.arange(100 + taps))
        error, growth = np.ones(taps), 0.0
        for n in range(100):
            error -= step * x[n : n + taps] * (x[n : n + taps] @ error)
            growth += np.log(error @ error) / 100
            error /= np.linalg.norm(error)
        spectrum = (
            source.innovation_power
            / abs(np.polyval(source.polynomial, np.exp(1j * frequency))) ** 2
        )
        return growth - power / (2 * spectrum)

    best = max(on_tone(f, p) for f in (0.2, 0.25, 0.3) for p in range(40, 101, 10))
    assert best > 0.5
    assert np.log(10) / 10 * (curve.mse_db[-1] - curve.mse_db[199]) / 100 == pytest.approx(
        best, abs=0.2
    )


def test_where_the_two_agree_the_observed_band_holds_the_exact_curve():
    case = al.LMS(4, 0.02), delay_line(4, noise=0.01), 300
    curve = al.learning_curve(*case, rng=0)
    assert curve.trusted.all()
    assert curve.departs_at is None
    for metric in ("mse", "emse"):
        low, high = curve.band(metric)
        exact = getattr(curve.true_mean, metric)
        assert np.mean((low <= exact) & (exact <= high)) > 0.9


def test_the_verdict_reports_bursts_that_runs_do_meet():
    verdict = al.learning_curve(*FIGURE_2, rng=0).verdict
    assert "% of runs burst" in verdict
    assert "need not worry" not in verdict


@pytest.fixture
def updates(monkeypatch):
    done = []
    monkeypatch.setattr(Monitor, "advance", lambda _, count: done.append(count))
    return done


@pytest.mark.parametrize(
    "filter", [al.NLMS(512), al.LMS(512, 1e-5), al.SignError(256, 1e-3)], ids=str
)
def test_no_search_is_made_where_no_burst_can_grow(filter, updates):
    curve = al.learning_curve(
        filter, al.Scenario(al.AR([0.9]), unit_plant(256), 0.01), 500, 16, rng=0
    )
    assert sum(updates) == 16 * 500
    assert not curve.true_mean.lower_estimate


def test_a_search_beside_a_small_study_is_cut_short_and_says_so(updates):
    scenario = al.Scenario(al.AR([0.9]), unit_plant(512), 0.01)
    curve = al.learning_curve(al.LMS(512, 2e-4), scenario, 1000, 16, rng=0)
    assert sum(updates) < 40 * 16 * 1000
    assert curve.true_mean.mse_db[-1] > 1000
    assert curve.true_mean.lower_estimate
    assert "cut short" in curve.verdict


@pytest.mark.parametrize("method", ["observed", "particles", "ensemble"])
def test_impulses_in_the_noise_are_not_taken_for_the_filters_bursts(method):
    scenario = al.Scenario(al.White(), unit_plant(16), al.Impulsive(1e-3, 0.01, 100))
    curve = al.learning_curve(al.SignError(16, 0.002), scenario, 2000, 1000, method=method, rng=0)
    assert curve.trusted.all()
    assert curve.emse[-200:].mean() < 0.01
    assert curve.mse[-1000:].mean() == pytest.approx(scenario.noise_power, rel=0.08)


@pytest.mark.parametrize("filter", [al.RLS(16, 0.99, 0.01), al.NLMS(16, 0.5, 0.01)], ids=str)
def test_on_speech_the_typical_run_is_the_median_run(filter):
    rng = np.random.default_rng(0)
    x, plant = speech_like(rng, 40_000), rng.normal(size=16) / 4
    levels = []
    for start in rng.integers(len(x) - 1000, size=200):
        piece = x[start : start + 1000]
        desired = lfilter(plant, 1, piece) + rng.normal(0, 1e-3**0.5, 1000)
        levels.append(np.mean(filter.run(piece, desired).error[-100:] ** 2))
    curve = al.learning_curve(filter, al.Scenario(al.Recorded(x), plant, 1e-3), 1000, 1000, rng=0)
    assert curve.typical_db[-100:].mean() == pytest.approx(10 * np.log10(np.median(levels)), abs=1)


def error_on_loud_input(step, pole, plant, n, runs=10_000):
    """E e²(n) of noiseless LMS on AR(1) input, from a plain loop on input that is drawn louder."""
    taps = len(plant)
    powers, modes = np.linalg.eigh(toeplitz(pole ** np.arange(taps + n)))
    louder = 1 / (1 / powers - 0.95 / powers.max())
    drawn = np.random.default_rng(0).normal(size=(runs, taps + n)) * np.sqrt(louder)
    ratios = np.exp(np.sum(np.log(louder / powers) - drawn**2 * (1 / powers - 1 / louder), 1) / 2)
    signal, missed = drawn @ modes.T, np.tile(plant, (runs, 1))
    for k in range(n + 1):
        x = signal[:, k : k + taps][:, ::-1]
        error = np.sum(missed * x, axis=1)
        missed -= step * error[:, None] * x
    return np.mean(ratios * error**2)


@pytest.mark.parametrize(
    ("taps", "step", "pole", "n"), [(12, 0.02, 0.7, 11), (32, 0.006, 0.8, 20), (6, 0.02, 0.85, 14)]
)
@pytest.mark.parametrize("beyond", [1, 40])
def test_the_first_steps_that_bursts_carry_are_not_trusted(taps, step, pole, n, beyond):
    plant = np.pad([0, 0, 1, 0, 0, -0.5], (0, taps - 6))
    scenario = al.Scenario(al.AR([pole]), plant, 1e-3)
    curve = al.learning_curve(al.LMS(taps, step), scenario, n + beyond, 2000, rng=0, exact=False)
    assert error_on_loud_input(step, pole, plant, n) > 4 * curve.mse[n]
    assert curve.trusted[0]
    assert not curve.trusted[n]
