"""The exact theory of LMS on Gaussian AR(1) input."""

import numpy as np
import pytest
from simulation.cases import TWO_TAP_AR

import adaptlab as al
from adaptlab import theory


@pytest.mark.parametrize(
    ("pole", "taps", "limit"), [(0.5, 2, 0.15914), (0.9, 1, 0.04784), (0.9, 2, 0.02390)]
)
def test_limits_found_on_a_dense_grid(pole, taps, limit):
    found = theory.mean_square_limit(al.LMS(taps), al.Scenario(al.AR([pole], power=4), [1.0]))
    assert found.exact
    assert found.value == pytest.approx(limit / 4, rel=2e-4)


@pytest.mark.parametrize("taps", [1, 2])
@pytest.mark.parametrize("pole", [0.95, 0.97, 0.98, 0.985, 0.99])
def test_with_a_long_memory_the_limit_is_that_of_a_level_held_for_ever(pole, taps):
    # A level a costs a² / 2S a step and gains 2 ln(step · taps · a² − 1). The best one breaks even
    # where c = 4 · step · taps · S solves ln c = 1 + 1 / c.
    held = 3.59112 / (4 * taps * (1 + pole) / (1 - pole))
    case = al.Scenario(al.AR([pole]), [1.0])
    assert theory.mean_square_limit(al.LMS(taps), case).value == pytest.approx(held, rel=0.01)
    assert theory.modes(al.LMS(taps, 1.05 * held), case).growth > 1.1


def test_a_curve_found_on_a_dense_grid():
    found = theory.learning_curve(*TWO_TAP_AR).mse_db[[10, 50, 100, 299]]
    assert found == pytest.approx([-2.1, 15.7, 139.0, 629.9], abs=0.06)


@pytest.mark.parametrize("taps", [1, 2, 3])
def test_with_no_pole_it_is_the_theory_of_white_input(taps):
    filter, plant = al.LMS(taps, 0.1), [1, -0.5, 0.3][:taps]
    grid, white = (
        al.Scenario(source, plant, 0.01, 1e-4) for source in (al.AR([0.0], 2), al.White(2))
    )
    for metric in ("mse", "weight_error"):
        ours, theirs = (
            getattr(theory.learning_curve(filter, s, 60), metric) for s in (grid, white)
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert theory.misadjustment(filter, grid).value == pytest.approx(
        theory.misadjustment(filter, white).value, rel=1e-5
    )


def test_one_tap_for_one_update_by_isserlis_theorem():
    pole, step = -0.8, 0.1
    curve = theory.learning_curve(al.LMS(1, step), al.Scenario(al.AR([pole]), [1.0]), 2)
    second = 1 - 2 * step * (1 + 2 * pole**2) + step**2 * (3 + 12 * pole**2)
    assert curve.mse == pytest.approx([1, second], rel=1e-6)


def test_its_steady_state_is_where_its_curve_ends():
    case = al.LMS(2, 0.05), al.Scenario(al.AR([0.7]), [1, 0.5], 0.01)
    end = theory.learning_curve(*case, 1500).emse[-1]
    assert theory.misadjustment(*case).value == pytest.approx(end / 0.01, rel=1e-6)


@pytest.mark.parametrize("source", [al.White(), al.AR([0.9])], ids=["white", "AR"])
def test_longer_filters_get_the_labelled_approximation(source):
    case = al.LMS(16, 0.005), al.Scenario(source, np.ones(16), 0.01)
    curve = theory.learning_curve(*case)
    assert not curve.exact
    assert curve.verdict.startswith("Approximate: independence theory")
    assert theory.exact_curve(*case) is None
