"""In fixed point the C is the Python, bit for bit."""

import numpy as np
import pytest
from exporting.compiling import Compiled, cc

import adaptlab as al

PATHS = np.random.default_rng(3).normal(size=(3, 2, 2)) / 3
CASES = {
    "q15": (al.FixedPoint(al.LMS(5, 0.3)), 1),
    "cmsis q15": (al.FixedPoint(al.LMS(5, 0.3), arithmetic="cmsis", headroom=1), 1),
    "cmsis q31": (al.FixedPoint(al.LMS(5, 0.3), 32, arithmetic="cmsis"), 1),
    "wide weights": (al.FixedPoint(al.NLMS(6, leak=1e-3), 12, 32), 2),
    "filtered-x": (al.FixedPoint(al.FilteredXNLMS(4, secondary=PATHS), 24, 20), 2),
}


def signals(rng, filter, channels):
    """Silence, faint and ordinary stretches, and then the rails."""
    top, levels = 2 ** (filter.bits - 1), np.repeat([0, 1e-3, 0.1, 1, 50, 0.1], 100)[:, None]
    x = levels * rng.uniform(-1, 1, (len(levels), channels))
    d = x[:, :1] / 2 + levels / 8 * rng.normal(size=(len(x), filter.output_count))
    return (np.clip(top * each, -top, top - 1).astype(int).squeeze() for each in (x, d))


def assert_equal_bit_for_bit(filter, channels, rng, folder, optimize="-O0"):
    x, d = signals(rng, filter, channels)
    shape = filter.run(x[:1], d[:1]).weights.shape
    weights = filter.weight_words(rng.uniform(-0.2, 0.2, shape))
    expected = filter.run(x, d, weights=weights)
    assert expected.saturated
    with Compiled(filter, folder, optimize, channels=channels, weights=weights) as c:
        np.testing.assert_array_equal(c.process(x, d, [0, 1, 250]), expected.error)
        np.testing.assert_array_equal(c.weights, expected.weights.ravel())
        assert c.size == c.exported.memory.state

        c.init()
        stream = filter.stream(weights)
        for n in range(200, 240):
            output = stream.output(x[n : n + 1])
            np.testing.assert_array_equal(c.output(x[n]), output.ravel())
            if n % 4:
                error = d[n : n + 1] // 4 - output // 4
                stream.learn(error)
                c.learn(error[0])
    assert not {"float", "double"} & set(c.exported.source.read_text("utf-8").split())


@pytest.mark.parametrize(("filter", "channels"), CASES.values(), ids=CASES)
def test_it_equals_run_and_the_control_loop(filter, channels, tmp_path):
    assert_equal_bit_for_bit(filter, channels, np.random.default_rng(0), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_so_it_does_with_any_law_and_word_lengths(seed, tmp_path):
    rng = np.random.default_rng(seed)
    laws = al.LMS, al.NLMS, al.SignError, al.SignData, al.SignSign, al.FilteredX, al.FilteredXNLMS
    law, options = laws[seed % len(laws)], {"leak": rng.choice([0, 10 ** rng.uniform(-5, -1)])}
    options |= {"secondary": rng.normal(size=3)} if issubclass(law, al.FilteredX) else {}
    inner = law(int(rng.integers(1, 20)), 10 ** rng.uniform(-4, 0), **options)
    bits, weight_bits = (int(each) for each in rng.choice([6, 12, 16, 17, 24, 32], 2))
    rounding, headroom = str(rng.choice(["nearest", "floor"])), int(rng.integers(4))
    filter = al.FixedPoint(inner, bits, weight_bits, headroom=headroom, rounding=rounding)
    assert_equal_bit_for_bit(filter, int(rng.integers(1, 3)), rng, tmp_path, "-O2")


def test_the_self_test_notices_one_wrong_bit(tmp_path):
    written = al.export(al.FixedPoint(al.LMS(5, 0.3)), tmp_path / "f", self_test=True)
    build = written.source, written.test, "-o", tmp_path / "test"
    assert written.sample_type == "int16_t"
    assert cc(*build, then_run=True) == 0
    source = written.source.read_text("utf-8")
    written.source.write_text(source.replace("+ half", "+ 0 * half"), "utf-8")
    assert cc(*build, then_run=True) == 1
