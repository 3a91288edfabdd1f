import numpy as np
import pytest
from filters.catalogue import coloured, through
from matplotlib.figure import Figure
from simulation.cases import independent, unit_plant

import adaptlab as al


def test_it_follows_exact_theory_and_says_where_runs_diverge():
    found = al.sweep(al.LMS(8), independent(8, 0.01), step=[0.002, 0.02, 0.08, 0.4], rng=0)
    load = 8 * found.values[:3] / (2 * (1 - found.values[:3]))
    assert found.theory_misadjustment[:3] == pytest.approx(load / (1 - load))
    assert np.all(abs(found.emse[:3] - found.theory_emse[:3]) < 5 * found.error[:3])
    assert np.all(found.error[:3] < 0.04 * found.emse[:3])
    assert found.mse[3] == np.inf
    labels = found.plot(Figure().add_subplot()).get_legend_handles_labels()[1]
    assert {"theory", "runs diverge"} < set(labels)


def test_without_a_formula_it_agrees_with_one_long_run():
    scenario, rng = al.Scenario(al.AR([0.5]), unit_plant(8), 0.01), np.random.default_rng(0)
    found = al.sweep(al.SignError(8), scenario, step=[0.001, 0.004], rng=0)
    x, noise = coloured(rng, 500_000, pole=0.5), rng.normal(0, 0.1, 500_000)
    for step, emse in zip(found.values, found.emse, strict=True):
        error = al.SignError(8, step).run(x, through(scenario.plant, x) + noise).error
        assert emse == pytest.approx(np.mean((error - noise)[10_000:] ** 2), rel=0.08)
    assert np.isnan(found.theory_emse).all()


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
