"""Every filter becomes C that builds cleanly, passes the sanitizers, and equals its stream."""

import numpy as np
import pytest
from exporting.compiling import Compiled, cc
from filters.catalogue import PLANT, coloured, every, every_filter, through, usual, white

import adaptlab as al
from adaptlab.filters.rule import describe
from adaptlab.filters.structures.outputs import Parallel

# Silence, a false start, a burst after learning, a dip, a pause, and a fall.
LEVELS = np.repeat([0, 1e-4, 3e-3, 1, 1e-3, 0, 1, 0.03], [20, 150, 150, 500, 300, 100, 400, 200])


def jumping(dtype=float, channels=1, outputs=1, seed=0):
    rng, kind = np.random.default_rng(seed), complex if np.dtype(dtype).kind == "c" else float
    x = LEVELS[:, None] * coloured(rng, len(LEVELS), channels, pole=0.6, kind=kind)
    plants = [np.outer(np.roll(PLANT, k), [1 / channels] * channels) for k in range(outputs)]
    d = np.column_stack([through(plant, x) for plant in plants])
    d += 1e-3 * white(rng, *d.shape, kind=kind)
    return x.squeeze().astype(dtype), d.squeeze().astype(dtype)


def cuts():
    return np.sort([7, 7, 8, *np.random.default_rng(1).integers(0, len(LEVELS), 30)])


def assert_equal_in_blocks(c, filter, x, d, tolerance=1e-9, **options):
    wide = np.result_type(x, float)
    expected = filter.run(x.astype(wide), d.astype(wide), **options)
    c.init()
    np.testing.assert_allclose(c.process(x, d, cuts()), expected.error, atol=tolerance)
    np.testing.assert_allclose(c.weights, expected.weights.ravel(), atol=100 * tolerance)
    assert c.status == 0


def assert_equal_in_a_control_loop(c, filter, x, d, **options):
    """Some outputs get no error, and so must pass as if the filter were frozen."""
    stream, rng = filter.stream(**options), np.random.default_rng(2)
    c.init()
    for n in range(80):
        expected = stream.output(x[n : n + 1]).ravel()
        np.testing.assert_allclose(c.output(x[n]), expected, atol=1e-9)
        if rng.random() < 0.8:
            error = d[n : n + 1] - expected[0]
            stream.learn(error)
            c.learn(error[0])
    c.output(x[80])
    stream.output(x[80:81])
    rest = x[81:200], d[81:200]
    np.testing.assert_allclose(c.process(*rest), stream.process(*rest).error, atol=1e-9)


@every_filter()
def test_the_c_equals_the_stream(filter, tmp_path):
    x, d = jumping()
    with Compiled(filter, tmp_path, dtype=float) as c:
        assert_equal_in_blocks(c, filter, x, d)
        assert_equal_in_a_control_loop(c, filter, x[290:], d[290:])
        assert c.size == c.exported.memory.state
        if not describe(filter).needs_desired:
            c.init()
            np.testing.assert_allclose(c.process_blind(x)[:, 0], filter.run(x).output, atol=1e-9)


PATHS = np.random.default_rng(3).normal(size=(3, 2, 3)) / 3
VARIED = {
    "looking ahead": (al.NLMS(19), "d", 1, 1),
    "looking ahead on two channels": (al.LMS(12, 0.01), "d", 2, 1),
    "complex partitions": (al.FrequencyKalman(11, block=4), "D", 2, 1),
    "two outputs": (Parallel(al.QRRLS(3), 2), "D", 1, 2),
    "three loudspeakers": (al.FilteredXNLMS(4, secondary=PATHS), "d", 2, 2),
}


@pytest.mark.parametrize(("filter", "dtype", "channels", "outputs"), VARIED.values(), ids=VARIED)
def test_other_shapes_from_given_weights(filter, dtype, channels, outputs, tmp_path):
    x, d = jumping(dtype, channels, outputs)
    shape = filter.run(x[:1], d[:1], compiled=False).weights.shape
    weights = np.random.default_rng(4).normal(size=shape) / 20
    options = {"weights": weights, "compiled": isinstance(filter, al.FilteredX)}
    with Compiled(filter, tmp_path, dtype=dtype, channels=channels, weights=weights) as c:
        assert_equal_in_blocks(c, filter, x, d, **options)
        assert_equal_in_a_control_loop(c, filter, x[290:], d[290:], **options)


@pytest.mark.parametrize("filter", [al.NLMS(24), al.QRRLS(4), al.RLS(4)], ids=str)
def test_single_precision_uses_no_double_unless_it_would_burst(filter, tmp_path):
    with Compiled(filter, tmp_path, "-O1", dtype=np.float32) as c:
        assert_equal_in_blocks(c, filter, *jumping(np.float32), tolerance=2e-5)
    assert ("double " in c.exported.source.read_text("utf-8")) == isinstance(filter, al.RLS)


def test_a_blind_butterfly(tmp_path):
    sent = np.random.default_rng(0).choice(al.constellation("qpsk"), (400, 2))
    filter, x = al.Butterfly(al.CMA(3)), sent @ [[0.8, 0.6], [-0.6, 0.8]]
    with Compiled(filter, tmp_path, dtype=complex) as c:
        expected = filter.run(x, compiled=False).output
        np.testing.assert_allclose(c.process_blind(x), expected, atol=1e-9)


@pytest.mark.parametrize("taps", [4, 32])
def test_divergence_and_bad_samples_are_reported_and_silence_the_output(taps, tmp_path):
    filter, (x, d) = al.LMS(taps, 4 / taps), jumping()
    with pytest.raises(al.DivergenceError) as caught:
        filter.run(x, d)
    with Compiled(filter, tmp_path, dtype=float) as c:
        for failure, reference in ((caught.value.sample, x), (99, np.r_[x[:99], np.nan, x[100:]])):
            c.init()
            error = c.process(reference, d, cuts())
            assert c.status == 1
            assert c.output(1.0) == 0
            np.testing.assert_array_equal(error[failure:], d[failure:])
            expected = filter.run(x[:failure], d[:failure]).error
            np.testing.assert_allclose(error[:failure], expected, rtol=1e-6, atol=1e-12)


@pytest.mark.slow
@every_filter()
@pytest.mark.parametrize(("dtype", "channels", "outputs"), [("f", 1, 1), ("D", 2, 1), ("F", 1, 2)])
def test_every_filter_in_other_types_and_shapes(filter, dtype, channels, outputs, tmp_path):
    if isinstance(filter, al.Constrained):
        filter = al.Constrained(filter.filter, np.ones((1, 4 * channels)), [1])
    x, d = jumping(dtype, channels, outputs)
    options = {"dtype": dtype, "channels": channels, "outputs": outputs}
    with Compiled(filter, tmp_path, "-O2", **options) as c:
        tolerance = 1e-9 if dtype == "D" else 2e-3
        assert_equal_in_blocks(c, filter, x, d, tolerance, compiled=False)


@pytest.mark.slow
@every()
def test_every_longer_filter_passes_its_self_test_at_each_optimization(rule, tmp_path):
    written = al.export(usual(rule, 21), tmp_path / "f", weights=np.full(21, 0.01), self_test=True)
    for level in ("-O3", "-Os"):
        assert cc(level, written.source, written.test, "-o", tmp_path / "test", then_run=True) == 0
