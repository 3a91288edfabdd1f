"""Several outputs, blind separation, and loops that drive loudspeakers."""

import numpy as np
import pytest
from filters.catalogue import power_db, regressors, white
from scipy.signal import fftconvolve, lfilter

import adaptlab as al


@pytest.mark.parametrize("filter", [al.RLS(4), al.Volterra(al.NLMS(2))], ids=str)
def test_each_column_of_the_desired_signal_gets_a_filter_of_its_own(filter):
    rng = np.random.default_rng(0)
    x, d = np.sign(rng.normal(size=(300, 2))), rng.normal(size=(300, 3))
    stream = filter.stream()
    first, rest = stream.process(x[:100], d[:100]), stream.process(x[100:], d[100:])
    alone = [filter.run(x, column) for column in d.T]
    np.testing.assert_allclose(
        np.r_[first.error, rest.error].T, [each.error for each in alone], atol=1e-9
    )
    np.testing.assert_allclose(
        rest.weights, np.stack([each.weights for each in alone], -1), atol=1e-9
    )
    np.testing.assert_array_equal(filter.stream(rest.weights).weights, rest.weights)
    with pytest.raises(ValueError, match="2 columns, but the filter has 3 outputs"):
        stream.process(x, d[:, :2])


def test_weights_for_several_outputs_can_be_given():
    rng = np.random.default_rng(0)
    x, plants = rng.normal(size=200), rng.normal(size=(4, 2))
    result = al.RLS(4).run(x, regressors(x, 4) @ plants, weights=plants)
    assert abs(result.error).max() < 1e-12


def test_one_column_keeps_its_shape():
    x, d = np.random.default_rng(0).normal(size=(2, 50))
    np.testing.assert_array_equal(
        al.RLS(4).run(x, d[:, None]).error, al.RLS(4).run(x, d).error[:, None]
    )


def matches(outputs, sent):
    """How well each output correlates with each source, at the best delay."""
    lags = [
        outputs[-4000:].T @ np.roll(sent, lag, axis=0)[-4000:].conj() / 4000 for lag in range(12)
    ]
    return abs(np.array(lags)).max(axis=0)


def test_the_butterfly_separates_two_polarisations_even_where_plain_cma_finds_one_twice():
    doubled = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        sent = rng.choice(al.constellation("qam16"), (60_000, 2))
        turns = [np.linalg.qr(white(rng, 2, 2, kind=complex))[0] for _ in range(2)]
        mixed = (sent * [1, 0.6]) @ turns[0] + 0.2 * np.roll(sent, 1, axis=0) @ turns[1]
        x = mixed + 0.02 * white(rng, 60_000, 2, kind=complex)
        law = al.CMA(7, constellation="qam16")
        found = matches(al.Butterfly(law).run(x).output, sent)
        assert sorted(found.argmax(axis=1)) == [0, 1], seed
        assert found.max(axis=1).min() > 0.95, seed
        apart = np.column_stack([law.run(x[:, order]).output for order in ([0, 1], [1, 0])])
        doubled += len(set(matches(apart, sent).argmax(axis=1))) == 1
    assert doubled


def test_the_butterfly_is_plain_cma_while_its_outputs_are_unrelated():
    x = np.random.default_rng(0).choice(al.constellation("qpsk"), (500, 2)) @ [
        [1, 0.05],
        [0.05j, 1],
    ]
    weights, expected = np.eye(6, 2, -2, complex), []
    for row in regressors(x, 3):
        y = row @ weights
        expected.append(y * (1 - abs(y) ** 2))
        weights += 0.01 * np.outer(row.conj(), expected[-1])
    np.testing.assert_allclose(al.Butterfly(al.CMA(3, 0.01)).run(x).error, expected, atol=1e-9)


def arriving(paths, played):
    """What each microphone hears. `paths` has shape (length, microphones, loudspeakers)."""
    return fftconvolve(paths, played[:, None], axes=0).sum(axis=2)[: len(played)]


def test_filtered_x_with_several_loudspeakers_is_the_multiple_error_algorithm():
    rng = np.random.default_rng(0)
    x, d, paths = rng.normal(size=(200, 2)), rng.normal(size=(200, 3)), rng.normal(size=(4, 3, 2))
    rows, model = regressors(x, 5), paths[:3] + 0.1
    filtered = fftconvolve(model[:, :, None], rows[:, None, :, None], axes=0)
    weights, played, expected = np.zeros((10, 2)), [], []
    for n, row in enumerate(rows):
        played.append(row @ weights)
        expected.append(d[n] - arriving(paths, np.array(played))[-1])
        weights += 0.2 * np.tensordot(expected[-1], filtered[n], 1) / (1 + np.sum(filtered[n] ** 2))
    result = al.FilteredXNLMS(5, 0.2, 1.0, secondary=paths, estimate=model).run(x, d)
    np.testing.assert_allclose(result.error, expected, atol=1e-9)
    np.testing.assert_allclose(result.weights, weights.reshape(5, 2, 2), atol=1e-9)


@pytest.mark.parametrize("block", [1, 32])
def test_a_real_loop_goes_quiet_knowing_only_the_error_and_a_rough_model(block):
    rng = np.random.default_rng(1)
    paths = np.r_[np.zeros((3, 2, 2)), [np.eye(2) + 0.3], 0.2 * rng.normal(size=(2, 2, 2))]
    engine = np.sin(0.3 * np.arange(3200)) + 0.5 * np.sin(0.7 * np.arange(3200))
    noise = np.column_stack([lfilter(rng.normal(size=12), 1, engine) for _ in range(2)])
    stream = al.FilteredXNLMS(16, secondary=paths * rng.uniform(0.8, 1.2, paths.shape)).stream()
    played, heard = np.zeros((len(paths) + 3200, 2)), np.zeros((3200, 2))
    for n in range(0, 3200, block):
        played[len(paths) + n :][:block] = stream.output(engine[n : n + block])
        sound = arriving(paths, played[n : len(paths) + n + block])[len(paths) :]
        heard[n : n + block] = noise[n : n + block] - sound
        stream.learn(heard[n : n + block])
    assert power_db(heard[-200:]) < power_db(noise) - 25


def test_an_output_that_gets_no_error_passes_frozen_and_a_wrong_error_is_refused():
    x = np.random.default_rng(0).normal(size=30)
    stream = al.NLMS(3).stream([1, 2, 3])
    with pytest.raises(RuntimeError, match="call output"):
        stream.learn([1.0])
    outputs = [stream.output(block) for block in np.split(x, 3)]
    np.testing.assert_allclose(np.concatenate(outputs), lfilter([1, 2, 3], 1, x))
    with pytest.raises(ValueError, match=r"shape \(10,\)"):
        stream.learn(np.zeros(9))
    stream.learn(np.zeros(10))
    assert stream.samples == 30


@pytest.mark.parametrize("seed", range(3))
def test_the_default_step_cancels_every_tone_in_a_ringing_duct(seed):
    rng = np.random.default_rng(seed)
    duct = np.r_[np.zeros(5), rng.normal(size=251) * np.exp(-np.arange(251) / 120)]
    for hertz in range(40, 400, 10):
        tone = np.sin(2 * np.pi * hertz / 2000 * np.arange(30_000))
        error = al.FilteredXNLMS(32, secondary=duct).run(tone, np.roll(tone, 40)).error
        assert power_db(error[-2000:]) < -30, hertz
