"""The quick forms of affine projection give what the textbook does."""

import numpy as np
import pytest
from filters.catalogue import coloured, regressors, white
from filters.textbook import affine_projection

import adaptlab as al
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Signal
from adaptlab.filters.rule.lanes import LanesRule


def textbook(filter, rows, desired):
    return np.array(list(affine_projection(filter, rows, desired)))


def in_blocks(stream, x, d, rng):
    cuts = np.sort([3, 4, *rng.integers(0, len(x), 12)])
    blocks = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    return np.concatenate([stream.process(*block).error for block in blocks])


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize(
    ("taps", "channels", "order"), [(1, 9, 3), (5, 1, 7), (37, 1, 4), (33, 3, 11), (64, 1, 1)]
)
def test_any_shape_from_given_weights_in_any_blocks(taps, channels, order, kind):
    rng = np.random.default_rng(taps)
    x, d = coloured(rng, 900, channels, kind=kind), white(rng, 900, kind=kind)
    first, rows = white(rng, taps, channels, kind=kind), regressors(x, taps)
    filter = al.AffineProjection(taps, order, 0.7, 0.1)
    expected = textbook(filter, rows, d - rows @ first.ravel())
    np.testing.assert_allclose(in_blocks(filter.stream(first), x, d, rng), expected, atol=1e-10)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("taps", [12, 40])
def test_a_fall_of_160_db_leaves_no_trace_of_the_loud_past(taps, kind):
    rng = np.random.default_rng(0)
    level = np.repeat([1, 1e-8, 1, 1e-8], [403, 900, 50, 500])
    x = level * coloured(rng, len(level), kind=kind)
    rows, filter = regressors(x, taps), al.AffineProjection(taps, 4, 0.5, 1e-19)
    d = rows @ white(rng, taps, kind=kind) + 0.1 * level * white(rng, len(x), kind=kind)
    expected, size = textbook(filter, rows, d), np.linalg.norm(rows, axis=1)
    np.testing.assert_allclose(filter.run(x, d).error / size, expected / size, atol=1e-9)


def test_a_million_samples_end_where_whole_regressors_do():
    """As columns of a matrix, the regressors get no sliding sums and no recursion of errors."""
    rng = np.random.default_rng(1)
    x, d = coloured(rng, 10**6) + 3, rng.normal(size=10**6)
    stream = al.AffineProjection(32, regularization=0.1).stream()
    stream.process(x[:-5000], d[:-5000])
    rows = regressors(x[-5100:], 32)[100:]
    whole = al.AffineProjection(1, regularization=0.1).run(rows, d[-5000:])
    error = stream.process(x[-5000:], d[-5000:]).error
    np.testing.assert_allclose(error[-500:], whole.error[-500:], atol=1e-9)


def test_after_a_frozen_stretch_it_gathers_its_regressors_afresh():
    rng = np.random.default_rng(2)
    x, d, filter = coloured(rng, 500), rng.normal(size=500), al.AffineProjection(40, 4, 0.5, 0.1)
    stream, rows = filter.stream(), regressors(x, 40)[250:]
    weights = stream.process(x[:200], d[:200]).weights
    stream.frozen = True
    stream.process(x[200:250], d[200:250])
    stream.frozen = False
    expected = textbook(filter, rows, d[250:] - rows @ weights)
    np.testing.assert_allclose(stream.process(x[250:], d[250:]).error, expected, atol=1e-10)


def test_lanes_that_start_on_a_full_delay_line_and_fall_at_different_times():
    rng, filter = np.random.default_rng(3), al.AffineProjection(12, 5, 0.5, 1e-19)
    level = np.where(np.arange(311) < 100 + 7 * np.arange(WIDTH)[:, None], 1, 1e-8)
    x, d = level * rng.normal(size=(2, WIDTH, 311))
    rule = LanesRule(filter.prepared(Signal(sliding=True)))
    errors = rule.replay(LanesRecord(rule.initial_state(), WIDTH), x[..., None], d[:, 11:])
    for lane in (0, WIDTH - 1):
        rows = regressors(x[lane], 12)[11:]
        expected, size = textbook(filter, rows, d[lane, 11:]), np.linalg.norm(rows, axis=1)
        np.testing.assert_allclose(errors[lane] / size, expected / size, atol=1e-8)


def test_a_subclass_may_change_the_regressors_and_the_weights():
    class Leaky(al.AffineProjection):
        def update(self, state, x, desired):
            state.weights *= 0.9
            return al.AffineProjection.update(self, state, x / (1 + x @ x), desired)

    x, d = np.random.default_rng(4).normal(size=(2, 100))
    rows = np.array([row / (1 + row @ row) for row in regressors(x, 6)])
    weights = np.zeros(6)
    for n in range(100):
        weights, recent = 0.9 * weights, slice(max(n - 1, 0), n + 1)
        gram = rows[recent] @ rows[recent].T + 0.1 * np.eye(len(rows[recent]))
        weights += 0.5 * rows[recent].T @ np.linalg.solve(gram, d[recent] - rows[recent] @ weights)
    result = Leaky(6, 2, 0.5, 0.1).run(x, d, compiled=False)
    np.testing.assert_allclose(result.weights, weights, atol=1e-10)
