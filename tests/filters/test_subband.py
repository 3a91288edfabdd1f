"""The subband filter is Lee and Gan's, and coloured input hardly slows it."""

import numpy as np
import pytest
from filters.catalogue import coloured, power_db, regressors, system, through, white
from filters.textbook import subband

import adaptlab as al

LAW = al.NLMS(12, 0.3, regularization=0.1)


@pytest.mark.parametrize(("kind", "channels", "bands"), [(float, 1, 16), (complex, 2, 3)])
def test_it_agrees_with_the_plain_statement(kind, channels, bands):
    x, d = system(600, white(np.random.default_rng(1), 12, channels, kind=kind) / 6)
    filter = al.Subband(LAW, bands)
    expected = list(subband(LAW, filter.bank, regressors(x, 12), d))
    np.testing.assert_allclose(filter.run(x, d, compiled=kind is float).error, expected, atol=1e-9)


def test_its_law_may_be_a_users_rule_that_assigns_whole_arrays():
    class Plain(al.Filter):
        def update(self, state, x, desired):
            error = desired - x @ state.weights
            state.weights = state.weights + 0.3 * error * x / (0.1 + x @ x)
            return error

    x, d = system(300)
    mine, expected = (al.Subband(law, 2).run(x, d, compiled=False) for law in (Plain(12), LAW))
    np.testing.assert_allclose(mine.error, expected.error, atol=1e-9)


def test_one_band_is_the_law_itself():
    x, d = system(300)
    np.testing.assert_allclose(al.Subband(LAW, 1).run(x, d).error, LAW.run(x, d).error, atol=1e-12)


@pytest.mark.parametrize("bands", [2, 5, 32])
def test_the_bands_are_apart_and_cover_the_spectrum_evenly(bands):
    powers = abs(np.fft.rfft(al.Subband(LAW, bands).bank, 128 * bands)) ** 2 / bands
    np.testing.assert_allclose(powers.sum(axis=0), 1, atol=0.05)
    assert powers[0, 112:].max() < 1e-4  # From three quarters of a band beyond its edge.


def test_it_learns_as_the_sum_of_the_bands_steps_does():
    rng, law = np.random.default_rng(2), al.NLMS(128, regularization=0.1)
    x, filter = coloured(rng, 3000), al.Subband(law, 4)
    d = through(rng.normal(size=128) / 11, x) + 0.01 * rng.normal(size=3000)
    theirs = np.array(list(subband(law, filter.bank, regressors(x, 128), d, together=True)))
    for ours, expected in zip(*(np.split(e, 6) for e in (filter.run(x, d).error, theirs))):  # noqa: B905
        assert power_db(ours) == pytest.approx(power_db(expected), abs=1)


def test_it_stays_stable_where_the_bands_are_not_orthogonal():
    x, d = system(4000)
    assert power_db(al.Subband(al.NLMS(4, 1.5), 16).run(x, d).error[2000:]) < -20


def test_it_settles_four_times_sooner_than_nlms_with_no_more_misadjustment():
    rng, n = np.random.default_rng(3), 200_000
    x, noise = coloured(rng, n), 0.03 * rng.normal(size=n)
    d = through(rng.normal(size=512) / np.sqrt(512), x) + noise
    filters = al.NLMS(512, 0.2), al.Subband(al.NLMS(512, 0.17), 8)
    plain, split = (((f.run(x, d).error - noise) ** 2).reshape(-1, 500).mean(1) for f in filters)
    steady = plain[-100:].mean()
    assert split[-100:].mean() < steady
    assert 4 * np.argmax(split < 2 * steady) < np.argmax(plain < 2 * steady)


def test_it_does_not_fit_the_noise_in_a_lull():
    rng = np.random.default_rng(0)
    x = white(rng, 40_000) * np.tile(np.repeat([1, 0.22], 1000), 20)
    error = al.Subband(al.NLMS(256)).run(x, x + 0.01 * white(rng, len(x))).error
    assert power_db(error.reshape(20, -1)[10:, :200] / 0.01) < 3


def test_bands_that_hold_only_the_spill_of_a_tone_do_not_magnify_the_noise():
    noise = 0.01 * white(np.random.default_rng(0), 4000)
    for frequency in np.linspace(0.1, 3, 30):
        x = np.sin(frequency * np.arange(4000))
        assert power_db(al.Subband(al.NLMS(256)).run(x, x + noise).error[2000:] / 0.01) < 3


def test_samples_that_it_missed_while_frozen_do_not_mislead_it():
    (x, d), stream = system(4000, noise=0), al.Subband(al.NLMS(12), 2).stream()
    stream.process(x[:3001], d[:3001])
    stream.frozen = True
    stream.process(x[3001:3500], -d[3001:3500])
    stream.frozen = False
    assert abs(stream.process(x[3500:], d[3500:]).error).max() < 1e-6


@pytest.mark.parametrize("law", [al.LatticeRLS(4), al.Volterra(LAW)], ids=str)
def test_it_refuses_a_law_that_cannot_take_the_bands(law):
    with pytest.raises(TypeError, match="any regressor"):
        al.Subband(law)
