"""However the reference comes in, no filter with its defaults bursts."""

import numpy as np
import pytest
from filters.catalogue import PLANT, coloured, every, every_filter, power_db, through
from scipy import signal

import adaptlab as al

NOISE = 1e-3


def envelope(rng, n):
    """Ramps, steps and silences between levels that span up to 6000 dB."""
    knots = np.sort(rng.integers(0, n, rng.integers(2, 12)))
    decades = -rng.choice([3, 10, 300]) * rng.random(len(knots))
    if rng.random() < 0.5:
        decades.sort()
    smooth = np.interp(np.arange(n), knots, decades)
    stepped = decades[np.searchsorted(knots, np.arange(n)).clip(max=len(knots) - 1)]
    return 10.0 ** (smooth if rng.random() < 0.6 else stepped) * (np.arange(n) >= rng.integers(50))


def assert_no_burst(filter, x, disturbance, note=""):
    d = through(PLANT, x) + disturbance
    error = filter.run(x, d).error
    peak = max(abs(d).max(), 3 * filter.blind)  # A blind filter starts at the size of its symbols.
    assert abs(error).max() < 2.5 * peak, note
    return error


# Features and constraints give an output that does not vanish with the reference.
fading = every_filter(lambda f: not isinstance(f, al.RandomFeatures | al.Constrained))


@fading
def test_a_pulse_and_a_filtered_silence(filter):
    rng = np.random.default_rng(0)
    pulse = signal.gausspulse(np.arange(-2000, 2000) / 1000, fc=50)
    filtered = signal.filtfilt(*signal.butter(4, 0.3), np.r_[np.zeros(3000), rng.normal(size=3000)])
    for x in (pulse, filtered):
        assert_no_burst(filter, x, NOISE * rng.normal(size=len(x)))


@fading
def test_random_envelopes(filter):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        carrier = (
            np.sin(rng.uniform(0, 3) * np.arange(3000))
            if seed % 3 == 0
            else coloured(rng, 3000, pole=0.5)
        )
        x = np.r_[envelope(rng, 3000) * carrier, rng.normal(size=12_000)]
        offset = NOISE * (seed % 4 == 0)  # A faint reference can seem to explain it.
        error = assert_no_burst(filter, x, offset + NOISE * rng.normal(size=len(x)), seed)
        if filter.normalized:
            assert power_db(error[-1000:]) < -40, seed


@pytest.mark.parametrize("rule", [al.NLMS, al.RLS, al.FrequencyKalman])
def test_new_starts_do_not_depend_on_the_split_into_blocks(rule):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = envelope(rng, 3000) * rng.normal(size=3000)
        d = through(PLANT, x) + NOISE * (1 + 0.1 * rng.normal(size=3000))
        cuts, stream = np.sort(rng.integers(0, 3000, 30)), rule(4).stream()
        errors = [
            stream.process(*b).error for b in zip(np.split(x, cuts), np.split(d, cuts), strict=True)
        ]
        np.testing.assert_allclose(np.concatenate(errors), rule(4).run(x, d).error, atol=1e-7)


def test_what_was_learned_survives_a_rise_in_level():
    x = np.random.default_rng(0).normal(size=4000) * np.repeat([1e-3, 1], 2000)
    assert abs(al.NLMS(4).run(x, through(PLANT, x)).error[2000:]).max() < 1e-9


@every(lambda rule: rule.blind)
@pytest.mark.parametrize("decibels", [10, 30, 60, 90])
def test_a_blind_filter_rides_out_a_rise_in_level(rule, decibels):
    sent = np.random.default_rng(decibels).choice([-1.0, 1.0], 12_000)
    x = signal.lfilter([1, 0.3], 1, sent) * np.repeat([1, 10 ** (decibels / 20)], 6000)
    output = rule(11, constellation="bpsk").run(x).output
    assert abs(output).max() < 4.001
    np.testing.assert_allclose(output[-1000:], sent[-1005:-5], atol=0.2)


def test_a_filter_with_no_step_still_says_that_it_diverged():
    x = np.random.default_rng(0).normal(size=5000)
    with pytest.raises(al.DivergenceError):
        al.FilteredXNLMS(8, secondary=[0, 1], estimate=[0, -1]).run(x, np.roll(x, 2))
