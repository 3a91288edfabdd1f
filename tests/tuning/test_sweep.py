import numpy as np
import pytest
from filters.catalogue import coloured, through
from matplotlib.figure import Figure
from simulation.cases import independent, unit_plant

import adaptlab as al
from adaptlab.tuning.varying import varied


def test_it_follows_exact_theory_and_says_where_runs_diverge():
    found = al.sweep(al.LMS(8), independent(8, 0.01), step=[0.002, 0.02, 0.08, 0.4], rng=0)
    load = 8 * found.values[:3] / (2 * (1 - found.values[:3]))
    assert found.theory_misadjustment[:3] == pytest.approx(load / (1 - load))
    assert np.all(abs(found.emse[:3] - found.theory_emse[:3]) < 5 * found.error[:3])
    assert np.all(found.error[:3] < 0.04 * found.emse[:3])
    assert found.mse[3] == np.inf
    labels = found.plot(Figure().add_subplot()).get_legend_handles_labels()[1]
    assert {"theory", "runs diverge"} < set(labels)


def test_it_agrees_with_one_long_run():
    scenario, rng = al.Scenario(al.AR([0.5]), unit_plant(8), 0.01), np.random.default_rng(0)
    found = al.sweep(al.SignError(8), scenario, step=[0.001, 0.004], rng=0)
    x, noise = coloured(rng, 500_000, pole=0.5), rng.normal(0, 0.1, 500_000)
    for step, emse in zip(found.values, found.emse, strict=True):
        error = al.SignError(8, step).run(x, through(scenario.plant, x) + noise).error
        assert emse == pytest.approx(np.mean((error - noise)[10_000:] ** 2), rel=0.08)
    assert found.theory_emse == pytest.approx(found.emse, rel=0.1)


def test_a_rule_without_a_formula_has_no_theory():
    found = al.sweep(al.VariableStep(4), independent(4, 0.01), step=[0.05], runs=256, rng=0)
    assert np.isnan(found.theory_emse).all()
    assert "state of its own" in found.theory_method


def test_the_floor_follows_the_number_of_taps():
    scenario = al.Scenario(al.White(), [1, 0.5, 0.25], 0.01)
    found = al.sweep(al.LMS(3, 0.01), scenario, taps=[1, 2, 3], rng=0)
    assert found.floor == pytest.approx([0.3225, 0.0725, 0.01])


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ({}, "one parameter"),
        ({"step": [0.1], "leak": [0]}, "one parameter"),
        ({"pace": [1]}, "has no pace"),
        ({"step": 0.1}, "list of values"),
        ({"step": []}, "at least 1"),
        ({"step": [-1]}, "above 0"),
        ({"leak": [0.1]}, "needs a step"),
    ],
)
def test_bad_parameters_are_refused(parameter, message):
    with pytest.raises((ValueError, TypeError), match=message):
        al.sweep(al.LMS(4), independent(4, 0.01), **parameter)


@pytest.mark.parametrize(("name", "values"), [("drift", [1e-7, 1e-5]), ("noise", [1e-4, 0.1])])
def test_the_scenario_can_be_varied(name, values):
    found = al.sweep(al.LMS(8, 0.02), independent(8, 0.01), runs=256, rng=0, **{name: values})
    noise, drift = (np.array(values), 0) if name == "noise" else (0.01, np.array(values))
    load = 8 * 0.02 / (2 * 0.98)
    assert found.theory_emse == pytest.approx((noise * load + 8 * drift / 0.0392) / (1 - load))
    assert np.all(abs(found.emse - found.theory_emse) < 5 * found.error)
    assert found.floor == pytest.approx(noise)
    assert f"step=0.02) against the scenario's {name}" in repr(found)
    assert f"Variance of the {name}" in found.plot(Figure().add_subplot()).get_xlabel()


def test_varied_noise_and_drift_keep_their_shape():
    for noise in (al.Impulsive(1.0, 0.1, 9.0), al.AR([0.5]), al.Tones([0.1]), al.Recorded([1, -3])):
        scenario = varied(al.Scenario(al.White(), [1.0], noise), "noise", 0.2)
        shape = noise.autocorrelation(3) / noise.power
        assert type(scenario.noise) is type(noise)
        assert scenario.noise.autocorrelation(3) == pytest.approx(0.2 * shape)
    drifting = al.Scenario(al.White(), [1.0], drift=[1.0, 3.0])
    assert varied(drifting, "drift", 4.0).drift == pytest.approx(np.diag([2, 6]))
    equalization = varied(al.Scenario.equalization([1, 0.5], delay=1), "noise", 0.2)
    assert (equalization.noise, equalization.reference_noise) == (0, 0.2)
    with pytest.raises(ValueError, match="can't be scaled"):
        varied(al.Scenario(al.White(), [1.0], al.Stable(1.5)), "noise", 0.2)


def test_a_blind_equaliser_is_judged_whatever_its_delay_and_phase():
    f, rng = al.CMA(9, 0.002), np.random.default_rng(0)
    scenario = al.Scenario.equalization([0.8 + 0.6j, 0.3], delay=0, noise=0.02)
    found = al.sweep(f, scenario, step=[0.002], runs=256, rng=0)
    sent = rng.choice([1, 1j, -1, -1j], 400_000)
    x = np.convolve(sent, scenario.channel)[:-1] + rng.normal(0, 0.1, (400_000, 2)) @ [1, 1j]
    y, sent = f.run(x).output.reshape(-1, 2000)[5:], np.roll(sent, 4).reshape(-1, 2000)[5:]
    turns = np.exp(-1j * np.angle(np.sum(y * sent.conj(), axis=1, keepdims=True)))
    assert found.mse[0] == pytest.approx(np.mean(abs(y * turns - sent) ** 2), rel=0.007)
    assert found.theory_emse == pytest.approx(found.emse, rel=0.25)
    curve = al.learning_curve(f, scenario, 4000, 256, rng=0)
    assert curve.emse[-1000:].mean() == pytest.approx(found.emse[0], rel=0.1)
    with pytest.raises(ValueError, match="is blind"):
        al.sweep(f, al.Scenario(al.White(), [1.0]), step=[0.002])


def test_tracking_passes_over_a_filter_that_lacks_the_state():
    filters, scenario = [al.LMS(4, 0.1), al.VariableStep(4, 0.1)], independent(4, 0.01)
    curves = al.learning_curves(filters, scenario, 20, 16, track=["share", "weights"], rng=0)
    assert [list(curve.trajectories) for curve in curves] == [["weights"], ["share", "weights"]]
    with pytest.raises(ValueError, match="no state 'shares'"):
        al.learning_curves(filters, scenario, 20, 16, track="shares")
