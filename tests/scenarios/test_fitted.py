"""A fitted scenario predicts what a filter does on the recording itself."""

import pickle

import numpy as np
import pytest
from filters.catalogue import coloured, regressors, through, white
from scipy import signal

import adaptlab as al
from adaptlab.scenarios.fitted import aligned

N = 40_000


def pair(kind=float, channels=1, offset=0.0, seed=0):
    """Its level swings, its channels are alike, its plant has a long tail and distorts."""
    rng = np.random.default_rng(seed)
    x = coloured(rng, N, channels, pole=0.6, kind=kind) + coloured(rng, N, 1, pole=0.3, kind=kind)
    x = x * (1 + 0.8 * np.sin(np.arange(N) / 400))[:, None] + offset
    plant = white(rng, 20, channels, kind=kind) * 0.7 ** np.arange(20)[:, None]
    clean = through(plant, x)
    d = clean + 0.003 * clean * abs(clean) + 0.03 * white(rng, N, kind=kind) + offset / 10
    return x.squeeze(), d


def on_the_recording(filter, x, d):
    """The mean squared error once it has learnt."""
    return np.mean(abs(filter.run(x, d, weights=filter.run(x, d).weights).error[100:]) ** 2)


KINDS = pytest.mark.parametrize(
    "kind",
    [{}, {"kind": complex}, {"channels": 2}, {"kind": complex, "channels": 2}, {"offset": 1.0}],
    ids=["real", "complex", "stereo", "complex stereo", "offsets"],
)


@KINDS
@pytest.mark.parametrize("taps", [1, 5, 8, 12])
def test_the_wiener_filter_of_any_length_is_that_of_least_squares(kind, taps):
    x, d = pair(**kind)
    scenario, rows = al.Scenario.fitted(x, d, 8), regressors(x, taps)
    weights = np.linalg.lstsq(rows[20:], d[20:])[0]
    assert scenario.delay == 0
    assert scenario.wiener(taps) == pytest.approx(weights, abs=2e-3)
    assert scenario.minimum_mse(taps) == pytest.approx(np.mean(abs(d - rows @ weights) ** 2), 5e-3)
    assert scenario.desired_power == pytest.approx(np.mean(abs(d) ** 2), rel=2e-3)
    assert scenario.covariance(taps) == pytest.approx(rows.T @ rows.conj() / N, abs=0.01)


@KINDS
def test_a_sweep_gives_the_error_of_the_filter_on_the_recording(kind):
    x, d = pair(**kind)
    found = al.sweep(al.NLMS(8), al.Scenario.fitted(x, d, 8), step=[0.1, 1.0], rng=0)
    real = [on_the_recording(al.NLMS(8, step), x, d) for step in found.values]
    assert found.mse == pytest.approx(real, rel=0.02)
    assert found.settled.all()


def test_noise_that_follows_the_input_keeps_its_place():
    x = pair()[0] * np.where(np.arange(N) % 400 < 200, 1, 0.1)
    d = x * np.random.default_rng(1).normal(1, 0.1, N)
    fitted = al.Scenario.fitted(x, d, 8)
    apart = al.Scenario(fitted.input, fitted.plant, fitted.noise)
    filter = al.NLMS(8, 0.1, 0.01)
    together, apart = (al.sweep(filter, s, taps=[8], rng=0).mse[0] for s in (fitted, apart))
    assert together == pytest.approx(on_the_recording(filter, x, d), rel=0.03)
    assert apart > 1.3 * together


def test_a_path_that_moves_is_tracked_best():
    x, noise = np.random.default_rng(0).normal(size=(2, N))
    d = x * (1 + 0.5 * np.sin(2 * np.pi * np.arange(N) / 4000)) + 0.1 * noise
    found = al.design(al.NLMS(4), al.Scenario.fitted(x, d, 4), 0.1, 0.01, 200, rng=0)
    assert found.bound_by == "tracking"
    assert "beats the best fixed filter" in found.verdict
    real = on_the_recording(found.filter, x, d)
    assert found.floor.value * (1 + found.misadjustment.value) == pytest.approx(real, rel=0.03)
    steps = np.geomspace(0.01, 1.5, 20)
    assert real < 1.03 * min(on_the_recording(al.NLMS(4, step), x, d) for step in steps)
    assert 0 < found.learning_time.value < found.settling_time.value < 200


def test_a_design_holds_on_signals_that_it_has_not_seen():
    x, d = pair()
    scenario = pickle.loads(pickle.dumps(al.Scenario.fitted(x[: N // 2], d[: N // 2], 12)))
    found = al.design(al.LMS(12), scenario, 0.05)
    x, d = x[N // 2 :], d[N // 2 :]
    floor = np.mean((d - through(scenario.plant, x))[100:] ** 2)
    assert on_the_recording(found.filter, x, d) / floor - 1 == pytest.approx(0.05, abs=0.01)


def test_a_curve_is_the_mean_of_runs_that_start_all_over_the_recording():
    x, d = pair(channels=2)
    filter, steps = al.LMS(8, 0.004), 300
    curve = al.learning_curve(filter, al.Scenario.fitted(x, d, 8), steps, 4096, rng=0)
    rows, starts = regressors(x, 8), np.arange(10, N - steps, 10)
    weights, plain = np.zeros((len(starts), 16)), []
    for n in range(steps):
        error = d[starts + n] - np.sum(weights * rows[starts + n], axis=1)
        weights += 0.004 * error[:, None] * rows[starts + n]
        plain.append(np.mean(error**2))
    ratios = curve.mse.reshape(6, -1).mean(axis=1) / np.reshape(plain, (6, -1)).mean(axis=1)
    assert ratios == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("lag", [700, 40, -300])
@pytest.mark.parametrize("kind", [{}, {"kind": complex, "channels": 2}, {"offset": 30.0}])
def test_a_bulk_delay_is_found_and_said(lag, kind, capsys):
    x, d = pair(**kind)
    floor = al.Scenario.fitted(x, d, 32).noise_power
    x, d = aligned(x, d, -lag)
    scenario = al.Scenario.fitted(x, d, 32)
    assert lag - 18 <= scenario.delay <= lag
    assert scenario.noise_power < 1.05 * floor
    assert al.Scenario.fitted(x, d, 32, delay=0).noise_power > 2 * floor
    if not kind:
        assert f"by {abs(scenario.delay)} samples" in capsys.readouterr().err


@pytest.mark.parametrize(("lag", "least", "most"), [(24, 0, 0), (100, 73, 80), (5, 0, 0)])
def test_a_secondary_path_supplies_its_part_of_the_delay(lag, least, most):
    x, noise = np.random.default_rng(0).normal(size=(2, 8000))
    path, d = np.eye(21)[20], np.roll(x, lag) + 0.01 * noise
    scenario = al.Scenario.fitted(x, d, 8, secondary=path)
    assert least <= scenario.delay <= most
    left = np.mean(scenario.residual(8, path) ** 2)
    assert left == pytest.approx(1e-4 if lag > 20 else 1, rel=0.1)


def test_no_delay_is_made_up():
    x, noise = coloured(np.random.default_rng(0), 2, N).reshape(2, N)
    speech_like = coloured(np.random.default_rng(1), N)
    tone = np.sin(0.3 * np.arange(N))
    pairs = {
        "unrelated": (x, noise),
        "within reach": (x, np.roll(x, 15) + 0.1 * noise),
        "periodic": (tone, np.roll(tone, 500) + 0.1 * noise),
        "prediction": (speech_like[:-3], speech_like[3:]),
    }
    assert {name: al.Scenario.fitted(*both, 16).delay for name, both in pairs.items()} == (
        dict.fromkeys(pairs, 0)
    )


def test_a_band_that_the_input_leaves_empty_gets_no_huge_gain():
    rng = np.random.default_rng(0)
    x = signal.sosfilt(signal.butter(12, 0.4, output="sos"), rng.normal(size=N + 500))[500:]
    scenario = al.Scenario.fitted(x, np.roll(x, 5) + 0.05 * rng.normal(size=N), 32)
    assert np.linalg.norm(scenario.plant) < 1.2
    assert scenario.noise_power == pytest.approx(0.05**2, rel=0.03)


@pytest.mark.parametrize("unit", [1e-9, 32768])
def test_units_do_not_matter(unit):
    x, d = pair(channels=2)
    plain, scaled = al.Scenario.fitted(x, d, 8), al.Scenario.fitted(x * [1, unit], d * unit, 8)
    assert scaled.plant / [unit, 1] == pytest.approx(plain.plant, rel=1e-6)


def test_a_pair_without_noise_can_be_designed_for():
    x = np.random.default_rng(0).normal(size=5000)
    scenario = al.Scenario.fitted(x, through(np.array([1, 0.5]), x), 4)
    found = al.design(al.NLMS(4), scenario, 0.1, 0.01, 100, rng=0)
    assert found.floor.value == pytest.approx(1e-4 * scenario.desired_power)


@pytest.mark.parametrize(
    ("reference", "desired", "message"),
    [
        (np.ones(100), np.ones(99), "100 samples, but desired has 99"),
        (np.zeros(100), np.ones(100), "reference is silent"),
        (np.ones(100), np.zeros(100), "desired signal is silent"),
        (np.ones(20), np.ones(20), "takes 36 samples"),
        (np.ones(100), np.r_[np.ones(99), np.nan], "at sample 99"),
    ],
)
def test_what_cannot_be_fitted_is_refused(reference, desired, message):
    with pytest.raises(ValueError, match=message):
        al.Scenario.fitted(reference, desired, 4)
