"""Each kind of scenario gives the curve of a plain NumPy ensemble on signals built by hand."""

import numpy as np
import pytest
from filters.catalogue import coloured, white
from scipy import signal
from simulation.cases import plain_lms

import adaptlab as al
from adaptlab import theory

TAPS, STEP, STEPS, RUNS, LEAD = 4, 0.04, 120, 4000, 60
SHAPE = LEAD + STEPS, RUNS
PLANT = np.array([1.0, -0.5, 0.3, 0.2])
LONG_PLANT = np.r_[PLANT, 0.3, -0.2]
CHANNEL = np.array([0.3, 1j, -0.4])
RECORDING = np.random.default_rng(9).uniform(-1, 1, 700) * np.hanning(700) * 3


def through(response, x):
    return signal.lfilter(response, 1, x, axis=0)


def identification(rng, x, plant=PLANT):
    return x, through(plant, x) + 0.1 * white(rng, *SHAPE)


def jumping(rng):
    x, d = identification(rng, white(rng, *SHAPE))
    d[LEAD + 70 :] -= 2 * through(PLANT, x)[LEAD + 70 :]
    return x, d


def impulsive(rng):
    x, loud = white(rng, *SHAPE), rng.random(SHAPE) < 0.05
    return x, through(PLANT, x) + np.where(loud, 2, 0.1) * white(rng, *SHAPE)


def equalization(rng):
    sent = rng.choice(al.constellation("qpsk"), SHAPE)
    heard = through(CHANNEL, sent) + 0.1 * white(rng, *SHAPE, kind=complex)
    return heard, through([0, 0, 1], sent)


def prediction(rng):
    x = coloured(rng, *SHAPE, pole=0.8)
    return through([0, 0, 1], x), x


def tones(rng):
    turns = 0.07 * np.arange(SHAPE[0])[:, None] + rng.random(RUNS)
    return identification(rng, np.sqrt(2) * np.cos(2 * np.pi * turns) + 0.5 * white(rng, *SHAPE))


def recorded(rng):
    places = np.arange(SHAPE[0])[:, None] + rng.integers(len(RECORDING), size=RUNS)
    return identification(rng, RECORDING.take(places, mode="wrap"))


CASES = {
    "AR": (
        al.Scenario(al.AR([0.8]), PLANT, 0.01),
        lambda rng: identification(rng, coloured(rng, *SHAPE, pole=0.8)),
    ),
    "Laplace": (
        al.Scenario(al.White(0.5, "laplace"), PLANT, 0.01),
        lambda rng: identification(rng, rng.laplace(0, 0.5, SHAPE)),
    ),
    "long plant": (
        al.Scenario(al.AR([0.5]), LONG_PLANT, 0.01),
        lambda rng: identification(rng, coloured(rng, *SHAPE, pole=0.5), LONG_PLANT),
    ),
    "jump": (al.Scenario(al.White(), PLANT, 0.01, jump=al.Jump(70, -PLANT)), jumping),
    "impulsive": (al.Scenario(al.White(), PLANT, al.Impulsive(0.01, 0.05, 4.0)), impulsive),
    "equalization": (al.Scenario.equalization(CHANNEL, delay=2, noise=0.01), equalization),
    "prediction": (al.Scenario.prediction(al.AR([0.8]), ahead=2), prediction),
    "tones": (al.Scenario(al.Tones([0.07], noise=0.25), PLANT, 0.01), tones),
    "recorded": (al.Scenario(al.Recorded(RECORDING), PLANT, 0.01), recorded),
}


class Opaque(al.LMS):
    """LMS that does not declare itself linear, so that the driver may use no symmetry."""


@pytest.mark.parametrize("rule", [al.LMS, Opaque])
@pytest.mark.parametrize(("scenario", "signals"), CASES.values(), ids=list(CASES))
def test_the_curve_is_that_of_a_plain_ensemble(rule, scenario, signals):
    x, d = signals(np.random.default_rng(0))
    squares = plain_lms(STEP, x[LEAD - TAPS + 1 :], d[LEAD:], TAPS)
    curve = al.learning_curve(rule(TAPS, STEP), scenario, STEPS, 5 * RUNS, method="ensemble", rng=0)
    deviations = squares.std(axis=1) * np.sqrt(1.2 / RUNS)
    assert np.all(abs(curve.mse - squares.mean(axis=1)) < 5 * deviations + 1e-12)
    by_run = (squares / curve.mse[:, None]).mean(axis=0)
    assert by_run.mean() == pytest.approx(1, abs=4 * by_run.std() * np.sqrt(1.2 / RUNS))


@pytest.mark.parametrize("rule", [al.LMS, Opaque])
@pytest.mark.parametrize("drift", [1e-3, np.diag([4e-3, 0, 0, 1e-4])], ids=["scalar", "matrix"])
def test_a_drifting_plant_gives_the_exact_curve(rule, drift):
    scenario = al.Scenario(al.White(), PLANT, 0.01, drift)
    curve = al.learning_curve(rule(TAPS, STEP), scenario, 300, 20_000, method="ensemble", rng=0)
    exact = theory.learning_curve(al.LMS(TAPS, STEP), scenario, 300)
    assert np.all(abs(curve.mse_db - exact.mse_db) < 2.5 * (curve.high_db - curve.mse_db))
    assert np.all(curve.high_db - curve.mse_db < 0.5)
    assert np.mean((curve.low <= exact.mse) & (exact.mse <= curve.high)) > 0.85


def test_a_blind_equaliser_opens_the_eye():
    scenario = al.Scenario.equalization([1, 0.4j], delay=4, noise=1e-3)
    curve = al.learning_curve(al.CMA(9), scenario, 2000, 256, rng=0)
    assert curve.mse[-100:].mean() < 0.1 * curve.mse[:20].mean()
