"""Half a matrix, shared work and sliding lines give what the textbook does."""

import numpy as np
import pytest
from filters.catalogue import coloured, regressors, white
from filters.test_projection import in_blocks
from filters.textbook import STATEMENTS

import adaptlab as al

kinds = pytest.mark.parametrize("kind", [float, complex])


def textbook(filter, rows, desired):
    return np.array(list(STATEMENTS[filter.name](filter, rows, desired)))


@kinds
@pytest.mark.parametrize("taps", [1, 4, 5, 8, 13, 24, 35])
def test_the_half_that_is_kept_reads_as_the_whole_inverse(taps, kind):
    rng = np.random.default_rng(taps)
    x, d = coloured(rng, 330, kind=kind), white(rng, 330, kind=kind)
    filter, rows = al.RLS(taps, 0.98, 0.1), regressors(x, taps)
    stream = filter.stream()
    np.testing.assert_allclose(in_blocks(stream, x, d, rng), textbook(filter, rows, d), atol=1e-9)
    faded = rows.T * 0.98 ** np.arange(329, -1, -1)
    correlation = faded @ rows.conj() + 0.1 * 0.98**330 * np.eye(taps)
    np.testing.assert_allclose(stream.state["inverse"] @ correlation, np.eye(taps), atol=1e-9)


def test_the_inverse_can_be_read_wherever_the_filter_is():
    x, d = np.random.default_rng(0).normal(size=(2, 50))
    rows = regressors(x, 9)
    expected = np.linalg.inv(rows.T @ rows + np.eye(9))
    several, kalman = (
        al.RLS(9, 1.0, 1.0).stream(),
        al.Kalman(9, None, 1.0, drift=0, noise=1).stream(),
    )
    np.testing.assert_allclose(several.state["inverse"], np.eye(9))
    several.process(x, np.c_[d, x])
    kalman.process(x, d)
    inside = al.DecisionFeedback(al.RLS(8, 1.0, 1.0), feedback=1).stream()
    np.testing.assert_allclose(inside.state["law"]["inverse"], np.eye(9))
    mixed = al.Combination(al.NLMS(2), al.Subband(al.RLS(9, 1.0, 1.0))).stream()
    np.testing.assert_allclose(mixed.state["second"]["inverse"], np.eye(9))
    for state in (several.state["laws"][1], kalman.state):
        np.testing.assert_allclose(state["inverse"], expected, atol=1e-12)


FALLING = [
    al.RLS(11, 0.9, 1e-3),
    al.QRRLS(11, 0.9, 1e-3),
    al.BlockLMS(19, 0.002, 11),
    al.BlockLMS(19, 0.002, 3),
]


@kinds
@pytest.mark.parametrize("filter", FALLING, ids=str)
def test_a_fall_of_160_db(filter, kind):
    """Later, the guard against wind-up would take over in a least-squares filter."""
    rng = np.random.default_rng(1)
    level = np.repeat([1, 1e-8], [203, 90])
    x = level * coloured(rng, len(level), pole=0.5, kind=kind)
    rows = regressors(x, filter.taps)
    d = rows @ white(rng, filter.taps, kind=kind) + level * white(rng, len(x), kind=kind)
    size, error = np.linalg.norm(rows, axis=1), in_blocks(filter.stream(), x, d, rng)
    np.testing.assert_allclose(error / size, textbook(filter, rows, d) / size, atol=1e-9)


def filtered_x(filter, x, d):
    """Normalised, with no regularization. With no step given, it is the modified form."""
    path, model = (
        filter.secondary,
        filter.estimate if filter.estimate is not None else filter.secondary,
    )
    rows, filtered = (
        regressors(each[: len(x)], filter.taps) for each in (x, np.convolve(x, model))
    )
    weights, played = 0 * rows[0], np.zeros(len(path), x.dtype)
    for row, u, wanted in zip(rows, filtered, d, strict=True):
        played = np.r_[weights @ row, played[:-1]]
        yield (missed := wanted - path @ played)
        if filter.step is None:
            missed += model @ played - weights @ u
        step = filter.step or 0.5 / (1 + filter.mean_delay)
        weights += step * missed * u.conj() / np.vdot(u, u)


PATH = np.r_[1, 0.5, np.zeros(17), 0.1]


@kinds
@pytest.mark.parametrize("taps", [9, 131])
@pytest.mark.parametrize(("step", "estimate"), [(0.1, None), (None, None), (None, 1.1 * PATH)])
def test_filtered_x_after_a_fall_of_160_db(taps, step, estimate, kind):
    rng = np.random.default_rng(2)
    filter = al.FilteredXNLMS(taps, step, 0.0, secondary=PATH, estimate=estimate)
    for loud in range(256, 262):  # One of them falls just after the sums were added up afresh.
        level = np.repeat([1, 1e-8], [loud, 500])
        x, d = level * white(rng, 2, len(level), kind=kind)
        size = np.where(np.arange(len(x)) < loud + taps + 2 * len(PATH), 1, 1e-8)
        error, expected = in_blocks(filter.stream(), x, d, rng), list(filtered_x(filter, x, d))
        np.testing.assert_allclose(error / size, expected / size, atol=1e-9)


@kinds
def test_a_million_samples_of_rls_end_at_the_weighted_least_squares_solution(kind):
    rng = np.random.default_rng(3)
    x, d = coloured(rng, 10**6, kind=kind), white(rng, 10**6, kind=kind)
    fade = 0.99 ** np.arange(5000)[::-1]
    rows = regressors(x[-5100:], 10)[100:] * np.sqrt(fade)[:, None]
    expected = np.linalg.lstsq(rows, d[-5000:] * np.sqrt(fade))[0]
    np.testing.assert_allclose(al.RLS(10, 0.99).run(x, d).weights, expected, atol=1e-11)


class Huber(al.NLMS):
    def influence(self, state, error):
        return np.clip(error, -0.5, 0.5)


SHARING = [
    pytest.param(Huber(9, regularization=0.1), 2, float, marks=pytest.mark.slow),
    (al.RLS(9, 0.99, 0.1), 35, float),
    (al.AffineProjection(33, regularization=0.1), 3, float),
    (al.NLMS(9, regularization=0.1), 13, float),
    (al.NLMS(9, regularization=0.1), 3, float),
    pytest.param(al.LMS(9, 0.01, leak=0.1), 13, complex, marks=pytest.mark.slow),
    pytest.param(al.SignError(9, 1e-3), 2, float, marks=pytest.mark.slow),
    pytest.param(al.BlockFrequency(40, regularization=1.0), 2, float, marks=pytest.mark.slow),
    pytest.param(al.QRRLS(9, 0.99, 0.1), 3, complex, marks=pytest.mark.slow),
    pytest.param(al.RLS(3, 0.99, 0.1), 12, complex, marks=pytest.mark.slow),
    pytest.param(al.Kalman(9, 0.99, 0.1), 3, float, marks=pytest.mark.slow),
    pytest.param(al.LMSNewton(2, 0.01, np.eye(4) + 1), 13, float, marks=pytest.mark.slow),
    pytest.param(al.AffineProjection(2, regularization=0.1), 2, complex, marks=pytest.mark.slow),
    pytest.param(al.BlockLMS(9, 0.002, 11), 3, float, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("filter", "outputs", "kind"), SHARING, ids=str)
def test_outputs_that_share_work_equal_filters_that_are_alone(filter, outputs, kind):
    rng = np.random.default_rng(4)
    x, d = coloured(rng, 1500, 2, kind=kind), white(rng, 1500, outputs, kind=kind)
    first = white(rng, filter.taps, 2, outputs, kind=kind) / 9

    def run(d, weights):
        stream = filter.stream(weights)
        errors = [in_blocks(stream, x[:1200], d[:1200], rng)]
        for stream.frozen, part in ((True, slice(1200, 1250)), (False, slice(1250, None))):
            errors.append(stream.process(x[part], d[part]).error)
        return np.concatenate(errors), stream.weights

    errors, weights = run(d, first)
    for k in (0, outputs - 1):
        alone = run(d[:, k], first[..., k])
        np.testing.assert_allclose(errors[:, k], alone[0], atol=1e-9)
        np.testing.assert_allclose(weights[..., k], alone[1], atol=1e-9)


@pytest.mark.parametrize("rule", [al.RLS, al.QRRLS])
def test_outputs_share_the_guard_against_wind_up(rule):
    x, d = np.sin(0.3 * np.arange(20_000)), np.random.default_rng(5).normal(size=(20_000, 2))
    together, alone = (rule(10, 0.95, 0.1).run(x, wanted) for wanted in (d, d[:, 1]))
    np.testing.assert_allclose(together.error[:, 1], alone.error, atol=1e-7)
    assert alone.error[-1000:].std() < 1.2


@pytest.mark.parametrize("kind", [pytest.param(float, marks=pytest.mark.slow), complex])
def test_a_long_lms_newton_with_a_known_covariance(kind):
    rng = np.random.default_rng(6)
    x, d, root = white(rng, 200, 3, kind=kind), white(rng, 200), white(rng, 27, 99, kind=kind)
    filter = al.LMSNewton(9, 0.01, root @ root.conj().T)
    expected = textbook(filter, regressors(x, 9), d)
    np.testing.assert_allclose(in_blocks(filter.stream(), x, d, rng), expected, atol=1e-9)
