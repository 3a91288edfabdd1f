"""A long rank-one law runs a block at a time, with the results of one step at a time."""

import pickle

import numpy as np
import pytest

import adaptlab as al
from adaptlab.filters.rule.symmetries import Symmetries
from adaptlab.simulation import plan
from adaptlab.simulation.driver import MEASURES
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import Population
from adaptlab.simulation.workers import Monitor

RNG = np.random.default_rng(0)
PLANT = RNG.normal(size=70) / 8
PAUSES = np.r_[1e6 * RNG.normal(size=20), RNG.normal(size=200), np.zeros(150)]
CASES = {
    "a plant that is too long": (al.NLMS(51), al.Scenario(al.AR([0.9]), PLANT, 0.01)),
    "complex": (al.NLMS(48), al.Scenario(al.White(1, "complex"), 1j * PLANT[:48], 0.01)),
    "a channel": (al.LMS(64, 0.01), al.Scenario(al.White(), PLANT, 0.01, channel=[1, 0.5])),
    "diverging": (al.LMS(256, 0.03), al.Scenario(al.White(), PLANT, 0.01)),
    "loud, then silent": (
        al.NLMS(48, 0.5, 0.0),
        al.Scenario(al.Recorded(PAUSES), PLANT[:48], 0.01),
    ),
}


@pytest.mark.parametrize(("filter", "scenario"), CASES.values(), ids=CASES)
def test_errors_and_distances_are_those_of_single_steps(filter, scenario):
    assert plan.looks_ahead(Experiment.of(filter, scenario))
    ahead, single = (  # Tracking needs the weights of every step.
        al.learning_curve(filter, scenario, 403, 20, method="ensemble", track=track, rng=0)
        for track in ((), "weights")
    )
    np.testing.assert_allclose(ahead.mse, single.mse, rtol=1e-7)
    np.testing.assert_allclose(ahead.weight_error, single.weight_error, rtol=1e-7)


def test_a_law_that_is_not_linear_looks_ahead_too_unless_it_sees_the_desired_signal():
    scenario = al.Scenario(al.AR([0.9]), PLANT[:48], 0.01, jump=al.Jump(100, PLANT[-48:]))
    ahead = Experiment.of(al.SignError(48, 1e-3), scenario)
    assert plan.looks_ahead(ahead)
    records = [
        Population(each, 16, np.random.SeedSequence(0)).advance(203, Monitor())[:, :MEASURES]
        for each in (ahead, ahead.with_symmetries(Symmetries()))
    ]
    np.testing.assert_allclose(*records, atol=1e-9)
    assert not plan.looks_ahead(Experiment.of(al.VariableStep(48, 1e-3), scenario))


def test_long_and_short_filters_still_meet_the_same_signals():
    scenario = al.Scenario(al.White(), PLANT[:4], 0.01)
    short, long = al.learning_curves([al.LMS(4, 1e-12), al.LMS(256, 1e-12)], scenario, 200, 200)
    np.testing.assert_allclose(short.mse, long.mse, rtol=1e-5)


def test_an_experiment_takes_no_addresses_to_another_process():
    experiment = Experiment.of(*CASES["a channel"])
    assert experiment.plans
    assert "plans" not in vars(pickle.loads(pickle.dumps(experiment)))
