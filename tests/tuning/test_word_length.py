"""The chosen word length keeps its promise on fresh signals, and a shorter one does not."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from filters.catalogue import coloured, power_db, through
from scipy.signal import lfilter

import adaptlab as al

PLANT = np.array([0.31, -0.47, 0.13, 0.071])
QUIET = al.Scenario(al.White(0.01), PLANT, noise=1e-6)


def loss_in_streams(fixed, x, d):
    """Each column is a run, and the second half of it counts."""
    fixed_error, floating_error = (
        np.array([each.run(*pair).error[len(x) // 2 :] for pair in zip(x.T, d.T, strict=True)])
        for each in (fixed, fixed.filter)
    )
    return power_db(fixed_error) - power_db(floating_error)


@pytest.mark.parametrize(
    ("law", "level", "gain"),
    [(al.LMS(4, 0.5), 0.1, 1), (al.NLMS(4, 0.02), 30.0, 5), (al.SignError(4, 2e-3), 0.1, 1)],
    ids=["lms", "loud", "sign"],
)
def test_it_is_the_fewest_bits_that_streams_need(law, level, gain):
    scenario = al.Scenario(al.White(level**2), gain * PLANT, noise=(level / 100) ** 2)
    found, rng = al.word_length(law, scenario, 0.5, rng=0), np.random.default_rng(1)
    steps = int(found.loss.method.split()[-1].replace(",", ""))
    x = rng.normal(0, level, (steps, 100))
    d = np.column_stack([through(gain * PLANT, each) for each in x.T])
    d += rng.normal(0, level / 100, x.shape)
    fixed = found.filter
    assert found.loss.value == pytest.approx(loss_in_streams(fixed, x, d), abs=0.15)
    shorter = fixed.replace(weight_bits=fixed.weight_bits - 1)
    assert found.loss.value < 0.5 < loss_in_streams(shorter, x, d)
    assert 2**fixed.headroom / 2 < max(gain * abs(PLANT).max(), 0.6) < 2**fixed.headroom
    assert fixed.run(x[:, 0], d[:, 0]).saturated == 0


def test_faint_noise_needs_longer_signals_too_unless_their_length_is_given():
    faint = al.Scenario(al.White(0.01), PLANT, noise=1e-12)
    assert al.word_length(al.NLMS(4), faint, rng=0).filter.bits == 24
    with pytest.raises(ValueError, match="rounding the signals to 16 bits of ±1 is too coarse"):
        al.word_length(al.FixedPoint(al.NLMS(4)), faint, rng=0)


def test_a_given_fixed_point_keeps_its_settings_and_truncation_costs_bits():
    given = al.FixedPoint(al.LMS(4, 0.5), 14, headroom=1, rounding="floor")
    truncating = al.word_length(given, QUIET, rng=0).filter
    assert truncating == given.replace(weight_bits=truncating.weight_bits)
    rounding = al.word_length(given.replace(rounding="nearest"), QUIET, rng=0).filter
    assert truncating.weight_bits >= rounding.weight_bits + 2


def test_impulses_are_given_room_and_do_not_hide_the_loss():
    scenario = al.Scenario(al.White(0.01), PLANT, noise=al.Impulsive(1e-4, 1e-3, 100))
    found = al.word_length(al.SignError(4, 0.01), scenario, rng=0)
    assert found.saturated <= 2e-5
    assert found.filter.full_scale >= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("law", [al.NLMS(4, 0.1), al.LMS(4, 1.0)], ids=["nlms", "lms"])
def test_chosen_on_half_a_recording_it_holds_on_the_other_half(law, seed):
    rng = np.random.default_rng(seed)
    x = coloured(rng, 40_000) * np.repeat(10 ** rng.uniform(-2.5, -0.8, 40), 1000)
    d = through(PLANT, x) + rng.normal(0, 3e-4, len(x))
    found = al.word_length(law, al.Scenario.fitted(x[:20_000], d[:20_000], 4))
    fixed, signals = found.filter, (x[:, None], d[:, None])
    assert (fixed.full_scale, fixed.bits) == (1, 16)
    assert loss_in_streams(fixed, *signals) < 0.5
    assert loss_in_streams(fixed.replace(weight_bits=fixed.weight_bits - 4), *signals) > 0.5


def swelling(levels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=16_000) * np.repeat(levels, 16_000 // len(levels))
    return x, through(PLANT, x) + rng.normal(0, 1e-4, len(x))


@pytest.mark.parametrize("levels", [[0.1], [0.002, 0.01, 0.05, 0.2], [0.2, 0.002] * 8])
def test_the_loss_is_against_the_users_filter_whose_regularization_follows_the_level(levels):
    law, (x, d) = al.NLMS(4, 0.02), swelling(levels)
    found = al.word_length(law, al.Scenario.fitted(x, d, 4))
    loss = power_db(found.filter.run(x, d).error) - power_db(law.run(x, d).error)
    assert loss < found.loss.value + 0.05 < 0.55


def test_it_holds_for_a_start_at_another_moment():
    law, (x, d) = al.NLMS(4, 0.02), swelling([0.2, 0.2, 0.001, 0.001])
    found = al.word_length(law, al.Scenario.fitted(x, d, 4))
    fixed, floating = (each.run(x[-4000:], d[-4000:]).error for each in (found.filter, law))
    assert power_db(fixed) - power_db(floating) < 0.5


@pytest.mark.parametrize("seed", [2, 5, 16])
def test_a_new_start_that_rounding_has_shifted_does_not_rule_out_every_length(seed):
    rng = np.random.default_rng(seed)
    levels = np.r_[np.geomspace(2e-5, 0.1, 8), rng.choice([0.1, 0.003], 8)]
    x, noise = lfilter([0.3], [1, -0.95], rng.normal(size=(2, 8000)))
    x *= np.repeat(levels, 500)
    x, d = (np.rint(each * 2**15) / 2**15 for each in (x, x / 2 + 3e-3 * noise))
    law = al.NLMS(16, 0.2)
    fixed = al.word_length(law, al.Scenario.fitted(x, d, 16, delay=0), bits=16).filter
    assert power_db(fixed.run(x, d).error) < power_db(law.run(x, d).error) + 0.5


def test_a_recording_of_words_is_run_as_words():
    rng = np.random.default_rng(0)
    x = rng.integers(-3000, 3000, 4000)
    d = np.rint(through(PLANT, x) + rng.normal(0, 10, 4000)).astype(int)
    law = al.LMS(4, 1e-8)
    fixed = al.word_length(law, al.Scenario.fitted(x, d, 4)).filter
    assert fixed.full_scale == 32768
    errors = (each.run(x, d).error[2000:].astype(float) for each in (fixed, law))
    assert abs(np.subtract(*map(power_db, errors))) < 0.5


@pytest.mark.slow
def test_it_takes_a_generated_scenario():
    def draw(rng, steps):
        x, plant = rng.normal(0, 0.1, steps), rng.uniform(-1.5, 1.5, 4)
        return x, through(plant, x) + rng.normal(0, 1e-3, steps), plant

    found = al.word_length(al.LMS(4, 0.5), al.Scenario.generated(draw), rng=0)
    assert found.filter.headroom == 1
    assert found.loss.value < 0.5 < found.losses[3]


def test_the_plot_and_the_summary_show_the_choice():
    plt.switch_backend("agg")
    found = al.word_length(al.LMS(4, 0.5), QUIET, rng=0)
    ax, bits = found.plot(), found.filter.weight_bits
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), np.c_[found.lengths, found.losses])
    assert ax.lines[-1].get_xydata().tolist() == [[bits, found.loss.value]]
    assert f"{bits} bits, within ±1" in repr(found)
    plt.close("all")


@pytest.mark.parametrize(
    ("filter", "scenario", "message"),
    [
        (al.LMS(4), QUIET, "needs a step"),
        (al.LMS(4, 500.0), QUIET, "diverges here even in floating point"),
        (al.RLS(4), QUIET, "not RLS"),
        (al.NLMS(4), al.Scenario(al.White(), PLANT), "no noise"),
        (al.FixedPoint(al.NLMS(4), headroom=0), al.Scenario(al.White(0.01), [2], 1e-4), "saturate"),
    ],
)
def test_it_says_why_it_has_no_answer(filter, scenario, message):
    with pytest.raises((TypeError, ValueError), match=message):
        al.word_length(filter, scenario, rng=0)


@pytest.mark.slow
def test_design_stops_at_the_largest_step_that_cmsis_holds():
    weak = al.Scenario(al.White(1e-3), PLANT, noise=1e-3)
    found = al.design(al.FixedPoint(al.LMS(4), arithmetic="cmsis"), weak, 0.1, 0.05, 100, rng=0)
    assert found.filter.filter.step == 32767 / 32768


@pytest.mark.slow
def test_design_meets_its_target_in_integers_or_says_that_it_cannot():
    options = {"misadjustment": 0.02, "risk": 0.05, "horizon": 100, "rng": 0}
    floating = al.design(al.LMS(4), QUIET, **options)
    fixed = al.design(al.FixedPoint(al.LMS(4), 16, 32), QUIET, **options)
    assert fixed.filter.filter.step == pytest.approx(floating.filter.step, rel=0.1)
    coarse = al.design(al.FixedPoint(al.LMS(4), 16, 10), QUIET, **options)
    assert coarse.bound_by == "stalling"
    assert "rules out the misadjustment" in coarse.verdict
    assert 0.03 < coarse.misadjustment.value < 0.07
