"""Look-ahead gives the sample-by-sample result, to rounding."""

import numpy as np
import pytest
from filters.catalogue import every_filter, regressors, system, white

import adaptlab as al
from adaptlab.filters.rule import describe
from adaptlab.filters.streaming.look_ahead import for_any_gain, for_proportional_gain


def plain_nlms(x, d, taps):
    weights = np.zeros(taps * x.shape[1], complex)
    for row, wanted in zip(regressors(x, taps).astype(complex), d, strict=True):
        yield (error := wanted - weights @ row)
        weights += 0.5 * error * row.conj() / np.vdot(row, row).real


@pytest.mark.parametrize(
    "dtype",
    [np.float64, np.complex128, np.float32, pytest.param(np.complex64, marks=pytest.mark.slow)],
)
def test_any_length_channels_and_split_even_as_the_level_drops_by_160_db(dtype):
    kind = complex if np.dtype(dtype).kind == "c" else float
    for seed in range(30):
        rng = np.random.default_rng(seed)
        channels = rng.choice([1, 1, 2, 3])
        taps = int(rng.integers(max(4 * channels, 8), rng.choice([20, 70, 300])))
        level = np.where(np.arange(1500) < rng.integers(300, 900), 1.0, 1e-8)
        x = (level[:, None] * (3 + white(rng, 1500, channels, kind=kind))).astype(dtype)
        rows = regressors(x, taps)
        size = np.linalg.norm(rows.astype(complex), axis=1)
        d = (size * white(rng, 1500, kind=kind)).astype(dtype)

        filter = al.NLMS(taps, regularization=0)
        stream, cuts = filter.stream(), np.sort(rng.integers(0, 1500, seed % 5))
        errors = [
            stream.process(*b).error for b in zip(np.split(x, cuts), np.split(d, cuts), strict=True)
        ]
        assert describe(stream._running.filter).stream_kernel is for_proportional_gain
        gap = abs(np.concatenate(errors) - list(plain_nlms(x, d, taps))) / size
        assert gap.max() < 2000 * np.finfo(dtype).eps, (seed, taps, channels)

        stream.frozen, count = True, 3 * taps
        held = stream.process(x[:count], d[:count]).output[taps:]
        expected = rows[taps:count].astype(complex) @ stream.weights.ravel()
        scale = size[taps:count] * np.linalg.norm(stream.weights) + abs(d[taps:count])
        assert (abs(held - expected) / scale).max() < 10 * np.finfo(dtype).eps


@every_filter(lambda filter: describe(filter).is_rank_one)
def test_every_rank_one_law_runs_as_it_does_sample_by_sample(filter):
    filter, (x, d) = filter.replace(taps=11), system(500)
    assert describe(filter).stream_kernel in (for_any_gain, for_proportional_gain)
    np.testing.assert_allclose(
        filter.run(x, d).error, filter.run(x, d, history=True).error, atol=1e-12
    )


class Shy(al.LMS):
    def gain(self, state, x, error):
        return self.step / (1 + self.bulk(state))

    def bulk(self, state):
        return state.weights @ state.weights


class Clipped(al.NLMS):
    def influence(self, state, error):
        return min(max(error, -0.1), 0.1)

    def gain(self, state, x, error):
        return self.step / (1 + x[1:] @ x[1:] + abs(x[0]))


@pytest.mark.parametrize(("filter", "ahead"), [(Shy(9, 0.05), False), (Clipped(9), True)])
def test_only_a_gain_that_reads_the_weights_takes_the_ordinary_path(filter, ahead):
    x, d = np.random.default_rng(0).normal(size=(2, 200))
    assert (describe(filter).stream_kernel is for_any_gain) == ahead
    np.testing.assert_allclose(
        filter.run(x, d).error, filter.run(x, d, compiled=False).error, atol=1e-12
    )
