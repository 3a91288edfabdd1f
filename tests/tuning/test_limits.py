"""Sampled growth rates and step limits against the closed forms."""

import numpy as np
import pytest
from simulation.cases import FIGURE_2, FIGURE_3, delay_line, independent

import adaptlab as al

EXACT_LIMITS = {
    "uniform": [7.83519633, 5.39329143, 4.17189582, 3.38590046, 2.85032187, 2.4582856],
    "gaussian": [0.402319938, 0.275552882, 0.209209889, 0.167387682, 0.138972631, 0.11845187],
}


def sampled(filter, scenario):
    return al.step_limits(filter, scenario, exact=False, rng=0)


@pytest.mark.parametrize("law", EXACT_LIMITS)
@pytest.mark.parametrize(
    "taps", [2, *(pytest.param(taps, marks=pytest.mark.slow) for taps in range(3, 8))]
)
def test_sampled_mean_square_limits_of_delay_lines(law, taps):
    limit = sampled(al.LMS(taps), delay_line(taps, law)).mean_square
    assert limit.value == pytest.approx(EXACT_LIMITS[law][taps - 2], rel=0.02)
    assert not limit.exact


@pytest.mark.slow
def test_the_limit_keeps_falling_past_the_exact_table():
    assert 0.7 < 16 * sampled(al.LMS(16), delay_line(16)).mean_square.value < 0.84


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        (independent(10), [2, 0.153561526, 1 / 6, 0.179888570]),
        pytest.param(
            delay_line(1, "uniform"),
            4 * np.array([6, 2.822877412, 10 / 3, 6.271496705]),
            marks=pytest.mark.slow,
        ),
    ],
    ids=["ten independent taps", "scalar"],
)
def test_all_four_limits_sampled_and_exact(scenario, expected):
    filter, names = al.LMS(len(scenario.plant)), ["mean", "averaging", "mean_square", "almost_sure"]
    rough, known = sampled(filter, scenario), al.step_limits(filter, scenario)
    assert [getattr(known, name).value for name in names] == pytest.approx(expected, rel=1e-7)
    assert [getattr(rough, name).value for name in names] == pytest.approx(expected, rel=0.02)
    assert rough.almost_sure.value == pytest.approx(expected[-1], rel=0.01)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        pytest.param(0.08, [-0.095270634, -0.086865933, 8.852886], marks=pytest.mark.slow),
        (0.16, [-0.03189345, -0.012882626, 1.509246]),
    ],
)
def test_sampled_growth(step, expected):
    found = al.growth(al.LMS(10, step), FIGURE_2[1], exact=False, rng=0)
    rates = found.typical, found.mean_square
    for rate, value in zip(rates, expected, strict=False):
        assert rate.value == pytest.approx(value, abs=6 * rate.error)  # Student's t, 3 degrees.
        assert rate.error < 5e-4
    assert found.tail_index.value == pytest.approx(expected[-1], rel=0.05)


def test_figure_3_converges_in_every_run_and_diverges_on_average():
    found = al.growth(*FIGURE_3[:2], rng=0)
    assert found.typical.value == pytest.approx(-0.457, abs=0.005)
    assert found.mean_square.value == pytest.approx(np.log(1.124098016))
    assert 0 < found.tail_index.value < 1
    assert found.regime == "runs converge, but the mean diverges"


def test_normalised_lms_is_stable_up_to_a_step_of_two_in_every_sense():
    limits = sampled(al.NLMS(3, regularization=0), delay_line(3))
    for limit in (limits.averaging, limits.mean_square, limits.almost_sure):
        assert limit.value == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("pole", "taps"),
    [
        (0.9, 2),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(0.9, 1), (0.5, 2), (0.3, 3), (-0.7, 2), (0.97, 2), (0.99, 1)]
        ),
    ],
)
def test_sampled_mean_square_limits_on_coloured_input(pole, taps):
    case = al.LMS(taps), al.Scenario(al.AR([pole]), [1.0])
    exact = al.theory.mean_square_limit(*case)
    assert exact.exact
    assert sampled(*case).mean_square.value == pytest.approx(exact.value, rel=0.02)


@pytest.mark.slow
def test_the_limit_of_a_long_filter_on_coloured_input():
    limit = sampled(al.LMS(32), al.Scenario(al.AR([0.9]), [1.0])).mean_square
    assert limit.value == pytest.approx(0.00150, rel=0.03)


def test_a_limit_that_does_not_exist_says_why():
    with pytest.raises(ValueError, match="has no step"):
        al.step_limits(al.RLS(4), delay_line(4))
    with pytest.raises(ValueError, match="not linear"):
        al.growth(al.SignError(4, 0.1), delay_line(4))
