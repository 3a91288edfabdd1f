"""Fixed point is exact: equal to CMSIS-DSP, to loops over Python's integers, and near to floats."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from filters.catalogue import PLANT, power_db, regressors, system, through

import adaptlab as al
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Signal
from adaptlab.filters.rule.lanes import LanesRule

PATH = [0, 1.5, -0.9, 0.3]
PATHS = np.random.default_rng(0).normal(size=(3, 2, 2))
LAWS = {
    "lms": al.LMS(4, 1.0),
    "leaky": al.LMS(4, 1.0, leak=1e-3),
    "nlms": al.NLMS(4, 0.2, 1e-3),
    "leaky-nlms": al.NLMS(4, 0.2, 1e-3, leak=1e-2),
    "sign-error": al.SignError(4, 0.01),
    "sign-data": al.SignData(4, 0.1),
    "sign-sign": al.SignSign(4, 1e-3),
    "fxlms": al.FilteredX(4, 0.2, secondary=PATH),
    "fxnlms": al.FilteredXNLMS(4, 0.05, secondary=PATH, estimate=PATH[:3], regularization=1e-3),
    "modified": al.FilteredXNLMS(4, secondary=np.divide(PATH, 50), regularization=1e-6),
    "two-by-two": al.FilteredXNLMS(4, secondary=PATHS, regularization=1e-3),
}
every_law = pytest.mark.parametrize("law", LAWS.values(), ids=list(LAWS))


def signals(law, n=1500, seed=0):
    """At a tenth of full scale, with best weights inside ±1."""
    x, d = (0.1 * each for each in system(n, seed=seed))
    paths = np.asarray(getattr(law, "secondary", [1.0]))
    if paths.ndim == 1:
        return x, through(paths, d)
    return x, np.column_stack([through(path, np.c_[d, -d / 2]) for path in paths.swapaxes(0, 1)])


def random_words(rng, bits, *shape):
    """Quiet, loud, or mostly on the rails."""
    top = 2 ** (bits - 1)
    words = rng.integers(-top, top, shape)
    rails = np.where(rng.random(shape) < 0.8, rng.choice([-top, top - 1, 0, -1], shape), words)
    return [words >> (bits // 4), words, rails][rng.integers(3)]


def clip(value, bits):
    return max(-(2 ** (bits - 1)), min(value, 2 ** (bits - 1) - 1))


@pytest.mark.parametrize("bits", [16, 32])
def test_cmsis_arithmetic_equals_the_library(bits):
    cmsis = pytest.importorskip("cmsisdsp")
    rng, kind, q, saturated = np.random.default_rng(bits), f"int{bits}", f"q{bits - 1}", 0
    for _ in range(150):
        taps, shift = int(rng.integers(1, 34)), int(rng.choice([0, 0, 1, 2, bits - 2]))
        x, d, w = (random_words(rng, bits, n).astype(kind) for n in (200, 200, taps))
        if bits == 16:  # The wheel's stand-in for SMLALD overflows on two products of -1 and -1.
            x = np.maximum(x, -32767)
        mu = max(int(rng.integers(2 ** (bits - 1))) >> int(rng.choice([0, 5])), 1)
        instance = getattr(cmsis, f"arm_lms_instance_{q}")()
        state = np.zeros(taps + 199, kind)
        getattr(cmsis, f"arm_lms_init_{q}")(instance, taps, w[::-1].copy(), state, mu, shift)
        theirs = getattr(cmsis, f"arm_lms_{q}")(instance, x, d, np.zeros(200, kind))
        law = al.LMS(taps, mu / 2 ** (bits - 1 - shift))
        ours = al.FixedPoint(law, bits, headroom=shift, arithmetic="cmsis").run(x, d, weights=w)
        np.testing.assert_array_equal(ours.output, theirs)
        np.testing.assert_array_equal(ours.error, d - theirs)
        saturated += ours.saturated > 0
    assert 50 < saturated < 150


@pytest.mark.parametrize("rounding", ["nearest", "floor"])
def test_q15_lms_equals_a_loop_written_by_hand(rounding):
    def shifted(value, places):
        return (value + (rounding == "nearest") * 2 ** (places - 1)) // 2**places

    rng = np.random.default_rng(0)
    for _ in range(20):
        x, d = random_words(rng, 16, 2, 300)
        w, errors = [0] * 5, []
        for row, wanted in zip(regressors(x, 5).tolist(), d.tolist(), strict=True):
            y = clip(shifted(sum(a * b for a, b in zip(w, row, strict=True)), 15), 16)
            errors.append(clip(wanted - y, 16))
            gain = shifted(errors[-1] * 26214, 15)  # 0.1 is 0.8 / 8.
            w = [clip(a + shifted(gain * b, 18), 16) for a, b in zip(w, row, strict=True)]
        result = al.FixedPoint(al.LMS(5, 0.1), rounding=rounding).run(x, d)
        assert (result.error.tolist(), result.weights.tolist()) == (errors, w)


@every_law
def test_no_word_length_or_input_overflows_64_bits(law):
    """The law's own lines, on Python's unbounded integers."""
    rng = np.random.default_rng(0)
    for _ in range(12):
        bits, weight_bits = (int(rng.choice([4, 8, 16, 24, 31, 32])) for _ in range(2))
        scaled = law if law.leak or not law.step else law.replace(step=10 ** rng.uniform(-9, 6))
        if getattr(law, "regularization", None):
            scaled = scaled.replace(regularization=rng.choice([0, 1e-3, 1e9, None]))
        fixed = al.FixedPoint(scaled, bits, max(weight_bits, 8 * (not law.step)), headroom=0)
        x, d = random_words(rng, bits, 60), random_words(rng, bits, 60, law.output_count)
        x[20:30] >>= bits - 2
        exact = fixed.prepared(Signal()).law
        for own in (vars(exact), vars(getattr(exact, "law", exact)), start := exact.start()):
            own |= {k: v.astype(object) for k, v in own.items() if isinstance(v, np.ndarray)}
        state = SimpleNamespace(**start, has_first_words=False)
        errors, rows = d.astype(object), regressors(x, 4).astype(object)
        for row, error in zip(rows, errors, strict=True):
            exact.emit(state, row)
            exact.measure(state, error.copy(), error)
            exact.learn(state, row, error)
        result = fixed.run(x, d)
        assert result.error.tolist() == errors.tolist()
        assert result.weights.ravel().tolist() == state.words.tolist()


@every_law
@pytest.mark.parametrize(("bits", "weight_bits"), [(16, 32), (24, 24), (32, 32)])
def test_with_enough_bits_it_is_the_filter_in_floating_point(law, bits, weight_bits):
    x, d = signals(law)
    floating, fixed = law.run(x, d), al.FixedPoint(law, bits, weight_bits).run(x, d)
    tolerance = 8e-3 if "Sign" in type(law).__name__ or abs(d).max() < 0.01 else 5e-4
    np.testing.assert_allclose(fixed.weights, floating.weights, atol=tolerance)
    np.testing.assert_allclose(fixed.error[:30], floating.error[:30], atol=2e-4)
    assert fixed.saturated == 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("law", [al.NLMS(8, 0.3), al.FilteredXNLMS(8, secondary=PATH)], ids=str)
def test_the_default_regularization_follows_the_level_as_in_floating_point(law, seed):
    """A faint start and deep pauses, in which the weights fit the noise unless they are guarded."""
    rng = np.random.default_rng(seed)
    levels = np.r_[3e-4, 10 ** rng.uniform(-4, -1, 15)] * 10 ** -(seed % 2)
    x = rng.normal(size=16_000) * np.repeat(levels, 1000)
    d = through(np.asarray(getattr(law, "secondary", [1.0])), through(PLANT, x))
    d += 0.02 * x.std() * rng.normal(size=len(x))
    fixed = al.FixedPoint(law, 24, 32, headroom=6)
    assert power_db(fixed.run(x, d).error) < power_db(law.run(x, d).error) + 0.5


@pytest.mark.parametrize("first", [None, [0.25, 0, 0, 0]])
def test_a_burst_that_saturation_hides_starts_it_again(first):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000) * np.repeat([0.9, 0.02, 0.9], 1000)
    d = x / 2 + np.repeat([0, 0.7, 0], 1000) * np.sign(x)
    fixed = al.FixedPoint(al.NLMS(4, 0.05), 16, 32, headroom=6)
    result = fixed.run(x, d, weights=first, history=True)
    assert result.history[1999, 0] > 10
    assert abs(result.history[2001:2020] - (first or 0)).max(axis=1).min() < 0.2


@every_law
def test_full_scale_changes_the_units_and_nothing_else(law):
    x, d = signals(law, 300)
    power = {"SignError": 1, "SignData": 1, "SignSign": 0}.get(type(law).__name__, 2)
    if law.normalized:
        loud = law.replace(regularization=law.regularization * 64)
    else:
        loud = law.replace(step=law.step / 8**power, leak=law.leak * 8**power)
    scaled = al.FixedPoint(loud, full_scale=8).run(8 * x, 8 * d)
    np.testing.assert_array_equal(scaled.error, 8 * al.FixedPoint(law).run(x, d).error)


@pytest.mark.parametrize("name", ["leaky-nlms", "sign-sign", "modified", "cmsis"])
def test_lanes_and_plain_python_equal_the_stream_bit_for_bit(name):
    law = LAWS.get(name, al.LMS(4, 0.9))
    fixed = al.FixedPoint(law, 16, 24) if name in LAWS else al.FixedPoint(law, arithmetic=name)
    rng = np.random.default_rng(0)
    x, d = np.stack([random_words(rng, 16, 2, 200) for _ in range(WIDTH)], 1) / 2**15
    rule = LanesRule(fixed.prepared(Signal()))
    states = LanesRecord(rule.initial_state(), WIDTH)
    errors = rule.replay(states, np.pad(x, ((0, 0), (3, 0)))[..., None], d)
    assert rule.in_lanes
    for lane in range(WIDTH):
        result = fixed.run(x[lane], d[lane], compiled=lane > 1)
        np.testing.assert_array_equal(errors[lane], result.error)
        assert states["saturated"][lane] == result.saturated


def test_words_and_floats_in_any_blocks_give_the_same_words():
    fixed = al.FixedPoint(al.NLMS(4), 12, 20)
    x, d = (np.rint(each * 2048).astype(np.int16) for each in signals(fixed, 400))
    whole, stream = fixed.run(x, d, history=True), fixed.stream()
    assert (whole.error.dtype, whole.history.dtype) == (np.int16, np.int32)
    np.testing.assert_array_equal(whole.output + whole.error, d)
    np.testing.assert_allclose(whole.weights / 2**18, PLANT, atol=0.03)
    for part in np.split(np.arange(400), [0, 1, 1, 50, 333]):
        stream = pickle.loads(pickle.dumps(stream))
        floats = stream.process(x[part] / 2048, d[part] / 2048)
        np.testing.assert_array_equal(floats.error * 2048, whole.error[part])
    again = fixed.run(x[:1], d[:1] * 0, weights=whole.weights)
    assert again.output[0] == round(int(x[0]) * whole.weights[0] / 2**18)


def test_a_control_loop_equals_run():
    fixed, x = al.FixedPoint(al.FilteredX(4, 0.3, secondary=[0, 0, 1])), np.arange(200) ** 2 % 9001
    d, stream, played, errors = np.roll(x, 3) // 2, fixed.stream(), [0, 0], []
    for n in range(200):
        played.extend(stream.output(x[n : n + 1]))
        errors.append(d[n] - played[n])
        stream.learn(errors[-1:])
    np.testing.assert_array_equal(errors, fixed.run(x, d).error)


def test_a_control_loop_learns_from_the_measured_word_even_near_a_rail():
    stream = al.FixedPoint(al.LMS(2, 0.5)).stream([32000, 0])
    assert stream.output([32000]) == 31250
    stream.learn([20000])
    assert stream.output([-32768]) == -32767
    stream.learn([-20000])
    assert stream.weights.tolist() == [32767, -9766]


def test_each_column_of_the_desired_signal_gets_a_filter():
    fixed, (x, d) = al.FixedPoint(al.NLMS(4)), signals(None, 200)
    both = fixed.run(x, np.c_[d, 9 * d])
    np.testing.assert_array_equal(both.error[:, 0], fixed.run(x, d).error)
    assert both.saturated == fixed.run(x, 9 * d).saturated > 0


def test_it_saturates_and_counts_that_where_floats_would_diverge():
    x, d = signals(None)
    assert al.FixedPoint(al.LMS(4, 500.0)).run(x, 1e-4 * np.sign(d)).saturated > 1000
    cramped, roomy = (al.FixedPoint(al.NLMS(4), headroom=h).run(x / 4, d) for h in (0, 2))
    assert cramped.weights.max() == 1 - 2**-15
    assert (cramped.saturated > 500, roomy.saturated) == (True, 0)
    assert "saturated  at 0 samples" in repr(roomy)
    x[[10, 20]] = 1e300, -7
    assert al.FixedPoint(al.NLMS(4), headroom=2).run(x, d).saturated == 2


def test_a_leak_of_less_than_a_unit_still_draws_the_weights_in():
    x = np.random.default_rng(0).normal(0, 0.1, 60_000)
    law = al.LMS(1, 0.01, leak=0.002)  # 0.3 units a sample.
    weight = al.FixedPoint(law).run(x, x / 2 + np.roll(x, 5), history=True).history[-9000:]
    assert weight.mean() == pytest.approx(0.5 * 0.01 / 0.012, abs=0.01)


def test_a_curve_shows_the_stall_that_streams_meet():
    scenario = al.Scenario(al.White(0.01), PLANT, noise=1e-7)
    fixed, rng = al.FixedPoint(al.LMS(4, 0.5), 16, 11), np.random.default_rng(0)
    curve = al.learning_curve(fixed, scenario, 2000, 256, method="ensemble", rng=0)
    pairs = ((x, through(PLANT, x)) for x in rng.normal(0, 0.1, (100, 2000)))
    errors = [fixed.run(x, d + rng.normal(0, 1e-7**0.5, 2000)).error[-500:] for x, d in pairs]
    assert 10 * np.log10(curve.mse[-500:].mean()) == pytest.approx(
        power_db(np.array(errors)), abs=1
    )
    assert curve.mse[-1] > 10 * curve.floor.value


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: al.FixedPoint(al.RLS(4)), "not RLS"),
        (lambda: al.FixedPoint(al.LogCosh(4)), "not LogCosh"),
        (lambda: al.FixedPoint(al.NLMS(4), 33), "bits is limited to 32"),
        (lambda: al.FixedPoint(al.NLMS(4), arithmetic="cmsis"), "is LMS with no leak"),
        (lambda: al.FixedPoint(al.LMS(4), 16, 32, arithmetic="cmsis"), "of 16 bits or both"),
        (lambda: al.FixedPoint(al.LMS(4, 1.0), arithmetic="cmsis").stream(), "at most 0.99997"),
        (lambda: al.FixedPoint(al.LMS(4)).stream(), "LMS needs a step"),
        (lambda: al.FixedPoint(al.NLMS(1)).run([40_000], [0]), "reference does not fit in 16"),
        (lambda: al.FixedPoint(al.NLMS(1)).run([1j], [0]), "real signals only"),
        (
            lambda: al.FixedPoint(al.NLMS(1)).run([0.0, 0], [0, np.inf]),
            "desired is inf at sample 1",
        ),
        (lambda: al.FixedPoint(al.NLMS(1)).stream([1.5]), "more headroom"),
    ],
)
def test_what_it_cannot_do_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()
