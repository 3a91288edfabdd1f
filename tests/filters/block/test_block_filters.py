import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from adaptlab.filters import LMS, BlockFrequency, BlockLMS, FrequencyKalman
from adaptlab.filters.block import transform
from adaptlab.scenarios import Scenario, White
from adaptlab.simulation import learning_curve

FREQUENCY_DOMAIN = [BlockFrequency, FrequencyKalman]


def system(taps, channels=1, n=600, kind=float, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind is complex else 0)

    x, plant = draw(n, channels), draw(taps, channels)
    echo = sum(signal.convolve(x[:, c], plant[:, c])[:n] for c in range(channels))
    return x, echo + noise * draw(n), plant


def block_lms(x, d, taps, step, block):
    line = np.pad(x, ((taps - 1, 0), (0, 0)))
    regressors = np.array([line[n : n + taps][::-1].ravel() for n in range(len(x))])
    weights, errors = np.zeros(regressors.shape[1], d.dtype), []
    for start in range(0, len(x), block):
        rows = regressors[start : start + block]
        errors.append(d[start : start + block] - rows @ weights)
        weights = weights + step * errors[-1] @ rows.conj()
    return np.concatenate(errors)


def power_db(values):
    return 10 * np.log10(np.mean(abs(values) ** 2))


def coloured(rng, n):
    return signal.lfilter([0.436], [1, -0.9], rng.normal(size=n))


def room(rng, taps):
    response = rng.normal(size=taps) * np.exp(-4 * np.arange(taps) / taps)
    return response / np.linalg.norm(response)


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("bins", [1, 2, 16, 32])
def test_the_transform_evaluates_each_column_half_a_bin_off_the_usual_roots(bins, real):
    plan = transform.plan(bins, real)
    columns = system(1, channels=3, n=bins, kind=complex)[0]
    cells = columns.ravel().copy()
    first = 0.25 if real else 0.5
    roots = np.exp(2j * np.pi * (np.arange(bins) + first) / bins)
    expected = np.polynomial.polynomial.polyval(roots, columns).T
    with pytest.MonkeyPatch.context() as patch:  # As plain Python, where slices stand for windows.
        patch.setattr(transform, "window", lambda cells, start, n: cells[start : start + n])
        transform.forward(cells, plan.factors)
        np.testing.assert_allclose(np.sort(cells.reshape(bins, 3), 0), np.sort(expected, 0))
        transform.backward(cells, plan.factors)
    np.testing.assert_allclose(cells, bins * columns.ravel())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 40), st.integers(1, 50), st.integers(1, 3), st.sampled_from([float, complex]))
def test_block_lms_in_time_in_frequency_and_in_numpy_agree(taps, block, channels, kind):
    x, d, _ = system(taps, channels, kind=kind)
    step, vast = 0.1 / (taps * channels + block), 1e20  # So vast that no bin's energy matters.
    expected = block_lms(x, d, taps, step, block)
    unnormalised = BlockFrequency(taps, step * vast, regularization=vast, block=block)
    for filter in BlockLMS(taps, step, block), unnormalised:
        np.testing.assert_allclose(filter.run(x, d).error, expected, atol=1e-10)


def test_blocks_of_one_sample_give_lms():
    x, d, _ = system(8)
    np.testing.assert_allclose(BlockLMS(8, 0.05, 1).run(x, d).error, LMS(8, 0.05).run(x, d).error)


@pytest.mark.parametrize("rule", FREQUENCY_DOMAIN)
@pytest.mark.parametrize("kind", [float, complex])
def test_it_finds_the_plant_of_several_channels(rule, kind):
    x, d, plant = system(21, channels=2, n=8000, kind=kind, noise=1e-3)
    np.testing.assert_allclose(rule(21, block=16).run(x, d).weights, plant, atol=2e-3)


@pytest.mark.parametrize("rule", FREQUENCY_DOMAIN)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(cuts=st.lists(st.integers(0, 600), max_size=30), block=st.integers(1, 48))
def test_any_split_gives_the_result_of_one_call(rule, cuts, block):
    x, d, _ = system(19, channels=2)
    filter, cuts = rule(19, block=block), sorted([*cuts, 7, 7, 8])
    stream = filter.stream()
    pieces = [
        stream.process(*p).error for p in zip(*(np.split(s, cuts) for s in (x, d)), strict=True)
    ]
    np.testing.assert_allclose(np.concatenate(pieces), filter.run(x, d).error, atol=1e-9)


@pytest.mark.parametrize("rule", FREQUENCY_DOMAIN)
def test_after_a_freeze_the_output_is_still_the_convolution_with_the_weights(rule):
    x, d, _ = system(70, n=400)
    stream = rule(70, block=16).stream(weights=np.ones((70, 1)))
    stream.process(x[:101], d[:101])
    stream.frozen = True
    stream.process(x[101:150], d[101:150])
    stream.frozen = False
    stream.process(x[150:166], d[150:166])
    expected = signal.lfilter(stream.weights[:, 0], 1, x[:, 0])[166:182]
    np.testing.assert_allclose(stream.process(x[166:182], d[166:182]).output, expected)


def test_a_real_stream_can_turn_complex():
    x, d, plant = system(8, n=3000, noise=0)
    stream = FrequencyKalman(8).stream()
    stream.process(x, d)
    np.testing.assert_allclose(stream.process(x, 1j * d).weights, 1j * plant, atol=1e-3)


@pytest.mark.parametrize("rule", FREQUENCY_DOMAIN)
@pytest.mark.parametrize("taps", [4, 32, 300])
def test_silence_near_silence_and_a_tone_cause_no_burst(rule, taps):
    rng = np.random.default_rng(taps)
    stretches = [np.zeros(1000), coloured(rng, 20_000), np.zeros(60_000)]
    stretches += [10**-4.5 * coloured(rng, 30_000), 1.4 * np.sin(0.3 * np.arange(60_000))]
    x = np.concatenate([*stretches, coloured(rng, 20_000)])
    d = signal.convolve(x, room(rng, taps))[: len(x)] + 0.01 * rng.normal(size=len(x))
    error = rule(taps).run(x, d).error
    assert abs(error[20_000:]).max() < 0.5 * abs(d).max()
    assert power_db(error[-5000:]) < -36
    quieter = rule(taps).run(2.0**-20 * x, 2.0**-20 * d).error
    np.testing.assert_allclose(2**20 * quieter, error, atol=1e-9)


def test_kalman_holds_its_weights_through_double_talk_that_upsets_a_fixed_step():
    rng = np.random.default_rng(1)
    x, near = coloured(rng, 40_000), 3 * coloured(rng, 40_000) * (np.arange(40_000) > 30_000)
    d = signal.convolve(x, room(rng, 512))[: len(x)] + near + 0.003 * rng.normal(size=len(x))
    kalman, fixed = (rule(512).run(x, d).error - near for rule in (FrequencyKalman, BlockFrequency))
    assert power_db(kalman[30_000:]) < -25
    assert power_db(fixed[30_000:]) > -5


@pytest.mark.parametrize("gain_before", [0, 1])
def test_kalman_learns_again_when_the_path_appears_or_changes(gain_before):
    rng = np.random.default_rng(2)
    x = coloured(rng, 60_000)
    before, after = (signal.convolve(x, room(rng, 512))[: len(x)] for _ in range(2))
    d = np.r_[gain_before * before[:40_000], after[40_000:]] + 0.003 * rng.normal(size=len(x))
    assert power_db(FrequencyKalman(512, forgetting=1).run(x, d).error[-4000:]) < -30


def test_kalman_does_not_care_how_loud_the_path_is():
    x, d, _ = system(16, n=2000)
    filter = FrequencyKalman(16)
    np.testing.assert_allclose(filter.run(x, 2**30 * d).error / 2**30, filter.run(x, d).error)


@pytest.mark.parametrize(
    "filter", [BlockLMS(8, 0.02), BlockFrequency(8), FrequencyKalman(8)], ids=str
)
def test_learning_curves_start_at_the_plants_power_and_end_near_the_noise(filter):
    scenario = Scenario(input=White(), plant=np.full(8, 8**-0.5), noise=1e-3)
    curve = learning_curve(filter, scenario, steps=1200, runs=256, rng=0, method="ensemble")
    assert curve.mse[:8].mean() == pytest.approx(1, rel=0.25)
    assert 1e-3 < curve.mse[-200:].mean() < 1.6e-3


@pytest.mark.parametrize(("event", "detected"), [("talker", False), ("new path", True)])
def test_the_change_detector_tells_a_new_path_from_a_talker_as_loud(event, detected):
    rng = np.random.default_rng(3)
    x = coloured(rng, 24_000)
    before, after = (signal.convolve(x, room(rng, 512))[: len(x)] for _ in range(2))
    later = after if event == "new path" else before + 1.4 * coloured(rng, len(x))
    d = np.r_[before[:20_000], later[20_000:]] + 0.003 * rng.normal(size=len(x))
    stream = FrequencyKalman(512).stream()
    stream.process(x, d)
    assert (stream.state["coherence"] > stream.filter.chance) == detected
