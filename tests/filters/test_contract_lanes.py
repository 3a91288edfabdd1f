"""Every filter runs in simulations as it does in a stream, and its traits tell the truth."""

import numpy as np
import pytest
from filters.catalogue import PLANT, STRUCTURES, every, system, usual

import adaptlab as al
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Signal
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.lanes import LanesRule


def compare_drivers(filter, plant, blind):
    """Each lane has a signal of its own, with a tone and a click to set off the guards."""
    x, d = map(np.array, zip(*(system(2400, plant, seed=s) for s in range(WIDTH)), strict=True))
    x[::2, 100:2300] = np.sqrt(2) * np.sin(0.3 * np.arange(2200))[:, None]
    x[::4, 2350] = 4
    rule = LanesRule(filter.prepared(Signal(channels=plant.shape[1], dtype=x.dtype.type)))
    states = LanesRecord(rule.initial_state(), WIDTH)
    errors = rule.replay(states, np.pad(x, ((0, 0), (filter.taps - 1, 0), (0, 0))), d)
    for lane in (0, 1, 2, WIDTH - 1):
        result = filter.run(x[lane], None if blind else d[lane])
        np.testing.assert_allclose(errors[lane], result.error, atol=1e-7)
        np.testing.assert_allclose(states["weights"][lane], result.weights.ravel(), atol=1e-7)


@every()
def test_lanes_agree_with_the_stream(rule):
    compare_drivers(usual(rule), np.c_[PLANT, -PLANT] / 2, rule.blind)


@pytest.mark.parametrize("filter", STRUCTURES.values(), ids=list(STRUCTURES))
def test_a_structure_in_lanes_agrees_with_the_stream(filter):
    compare_drivers(filter.replace(regularization=0.1), PLANT[:, None], False)


# The others differ from these only in real arithmetic, and each takes a second to compile.
@every(
    lambda rule: (
        rule.blind or describe(usual(rule)).derived_weights or rule.name in ("sign-sign", "affine")
    )
)
def test_complex_lanes_agree_with_the_stream(rule):
    compare_drivers(usual(rule), (0.6 + 0.8j) * PLANT[:, None], rule.blind)


@every()
def test_its_traits_are_true(rule):
    assert describe(usual(rule)).symmetries.scaling == rule.linear


@every(lambda rule: not rule.blind)
@pytest.mark.parametrize("input", [al.AR([0.5]), al.Independent(np.eye(4))], ids=["AR", "fresh"])
def test_its_learning_curve_falls_from_the_desired_signals_power(rule, input):
    scenario = al.Scenario(input, PLANT, noise=1e-3)
    arguments = usual(rule), scenario, 1500, 128
    if rule.needs_delay_line and isinstance(input, al.Independent):
        with pytest.raises(ValueError, match="built on a delay line"):
            al.learning_curve(*arguments)
        return
    curve = al.learning_curve(*arguments, method="ensemble", rng=0)
    assert curve.mse[0] == pytest.approx(scenario.desired_power, rel=4 * np.sqrt(2 / 128))
    assert 0.97e-3 < curve.mse[-300:].mean() < (3e-2 if rule is al.LMF else 4e-3)


def test_the_least_squares_lattice_recovers_from_a_delay_line_that_starts_full():
    scenario = al.Scenario(al.AR([0.9]), np.cos(np.arange(8)), noise=1e-8)
    curve = al.learning_curve(al.LatticeRLS(8, 1.0), scenario, 300, 256, method="ensemble", rng=0)
    assert curve.mse.max() < 3 * scenario.desired_power
    assert curve.mse[200:].mean() < 1.1e-8
