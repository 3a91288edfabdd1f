"""Every filter behaves the same way as a stream."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from filters.catalogue import (
    PLANT,
    every,
    every_filter,
    needs_step,
    regressors,
    system,
    through,
    usual,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import adaptlab as al


@every_filter()
@settings(derandomize=True, deadline=None, max_examples=5)
@given(cuts=st.lists(st.integers(0, 1500), max_size=8), quiet=st.integers(0, 200))
def test_any_split_gives_the_result_of_one_call(filter, cuts, quiet):
    x, d = system(1500)
    x[:quiet] *= 1e-3  # So that the stream has to follow the level.
    cuts, stream = sorted([*cuts, 7, 7, 8]), filter.stream()
    blocks = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    errors = np.concatenate([stream.process(*block).error for block in blocks])
    whole = filter.run(x, d)
    np.testing.assert_allclose(errors, whole.error, atol=1e-10)
    np.testing.assert_allclose(stream.weights, whole.weights, atol=1e-10)


@every_filter()
def test_running_twice_gives_the_same_and_leaves_the_signals_alone(filter):
    x, d = system(300)
    np.testing.assert_array_equal(filter.run(x, d).error, filter.run(x, d).error)
    np.testing.assert_array_equal([x, d], system(300))
    assert pickle.loads(pickle.dumps(filter)) == filter == filter.replace()
    assert filter != filter.replace(taps=5)


@every_filter()
def test_copies_and_pickles_go_on_independently_from_the_same_state(filter):
    x, d = system(600)
    stream = filter.stream()
    stream.process(x[:301], d[:301])
    twins = stream.copy(), copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))
    expected = stream.process(x[301:], d[301:]).error
    for twin in twins:
        np.testing.assert_array_equal(twin.process(x[301:], d[301:]).error, expected)


@every()
def test_a_frozen_stream_is_a_fixed_filter_and_resumes_without_a_jolt(rule):
    x, d = system(4000)
    stream = usual(rule).stream()
    before = stream.process(x[:3001], d[:3001])
    stream.frozen = True
    held = stream.process(x[3001:3500], -d[3001:3500])
    np.testing.assert_array_equal(held.weights, before.weights)
    fixed = through(before.weights, x)
    np.testing.assert_allclose(held.output, fixed[3001:3500], atol=1e-12)

    stream.frozen = False
    after = stream.process(x[3500:], d[3500:])
    assert after.output[0] == pytest.approx(fixed[3500], abs=1e-3)
    assert abs(after.error[:50]).max() < 1.5 * abs(before.error[-1000:]).max()
    assert not np.array_equal(after.weights, before.weights)


@every()
@pytest.mark.parametrize("plant", [PLANT, np.c_[PLANT, PLANT[::-1]]], ids=["mono", "stereo"])
def test_given_the_right_weights_it_stays_right(rule, plant):
    x, d = system(3000, plant, noise=0, pole=0.8)
    filter = usual(rule)
    if isinstance(filter, al.SignError):  # It takes a whole step on a rounding error.
        filter = filter.replace(step=1e-12)
    result = filter.run(x, d, weights=plant)
    assert abs(result.error).max() < 1e-9
    np.testing.assert_allclose(result.weights, plant, atol=1e-9)


@every()
def test_history_holds_the_weights_that_make_the_next_output(rule):
    x, d = system(1000, np.c_[PLANT, -PLANT] / 2)
    result, plain = usual(rule).run(x, d, history=True), usual(rule).run(x, d)
    assert plain.history is None
    assert result.history.shape == (1000, 4, 2)
    np.testing.assert_allclose(result.error, plain.error, atol=1e-10)
    np.testing.assert_array_equal(result.history[-1], result.weights)
    outputs = np.sum(result.history[:-1].reshape(999, 8) * regressors(x, 4)[1:], axis=1)
    if rule is al.GradientLattice:  # Its weights are those of the stages once they stop moving.
        np.testing.assert_allclose(outputs[500:], result.output[501:], atol=0.05)
    else:
        np.testing.assert_allclose(outputs, result.output[1:], atol=1e-9)


@every()
def test_memory_does_not_grow_with_samples_times_taps(rule):
    filter, (x, d) = usual(rule, taps=64), system(20_000)
    filter.run(x[:10], d[:10])
    tracemalloc.start()
    try:
        filter.run(x, d)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.25 * 64 * x.nbytes


@every_filter()
def test_bad_samples_are_named_and_leave_the_stream_untouched(filter):
    x, d = system(200)
    stream = filter.stream()
    stream.process(x[:100], d[:100])
    untouched = stream.copy()
    spoiled = np.where(np.arange(100) == 37, np.nan, 1.0)
    with pytest.raises(ValueError, match="reference is nan at sample 37"):
        stream.process(spoiled, d[100:])
    with pytest.raises(ValueError, match="desired is nan at sample 37"):
        stream.process(x[100:], spoiled)
    with pytest.raises(ValueError, match="100 samples but desired has 99"):
        stream.process(x[100:], d[101:])
    with pytest.raises(ValueError, match="2 channels"):
        stream.process(np.c_[x, x], d)
    np.testing.assert_array_equal(*(s.process(x, d).error for s in (stream, untouched)))


@every()
def test_it_says_what_it_cannot_do_without(rule):
    with pytest.raises(ValueError, match="limited to"):
        rule(rule.max_size + 1)
    if needs_step(rule):
        with pytest.raises(ValueError, match="needs a step"):
            rule(4).stream()
    if not rule.blind:
        with pytest.raises(TypeError, match="needs a desired signal"):
            usual(rule).run(np.ones(5))


@every_filter()
def test_giving_the_output_first_and_learning_afterwards_is_the_same(filter):
    x, d = system(100)
    stream, errors = filter.stream(), []
    for n in range(100):
        errors.append(d[n : n + 1] - stream.output(x[n : n + 1]))
        stream.learn(errors[-1])
    whole = filter.run(x, d)
    np.testing.assert_allclose(stream.weights, whole.weights, atol=1e-9)
    np.testing.assert_array_equal(stream.state["weights"], stream.weights.ravel())
    if not (
        filter.blind or isinstance(filter, al.GradientLattice)
    ):  # These move before they filter.
        np.testing.assert_allclose(np.concatenate(errors), whole.error, atol=1e-9)


@every_filter(lambda filter: isinstance(filter, al.Structure))
def test_a_structure_can_be_frozen_and_started_from_its_weights(filter):
    x, d = system(3000)
    stream = filter.stream()
    learned = stream.process(x[:2000], d[:2000], history=True)
    np.testing.assert_array_equal(learned.history[-1], learned.weights)
    fresh = filter.stream(learned.weights)
    stream.frozen = fresh.frozen = True
    held, again = (each.process(x[2000:], d[2000:]) for each in (stream, fresh))
    np.testing.assert_array_equal(held.weights, learned.weights)
    assert held.error.std() < 2 * learned.error[-500:].std()
    np.testing.assert_allclose(again.error[200:], held.error[200:], atol=1e-9)


def test_a_divergence_in_a_late_block_is_undone():
    x, d = system(6000)
    stream = al.LMS(4, 0.05).stream()
    stream.process(x[:100], d[:100])
    stream.process(x[100:200], d[100:200])
    untouched = stream.copy()
    with pytest.raises(al.DivergenceError) as caught:
        stream.process(np.r_[x[:3000], 30 * x[3000:]], d)
    assert 3200 < caught.value.sample < 3220
    assert stream.samples == 200
    np.testing.assert_array_equal(*(s.process(x, d).error for s in (stream, untouched)))


@pytest.mark.parametrize("rule", [al.NLMS, al.RLS])
def test_strided_read_only_and_big_endian_blocks_count_as_their_values(rule):
    x, d = system(300)
    stream, locked = rule(4).stream(), x.copy()
    locked.flags.writeable = False
    forms = x, np.c_[x, d][:, 0], locked, x.astype(">f8"), x.tolist(), x[::-1].copy()[::-1]
    errors = [
        stream.process(form[50 * k :][:50], d[50 * k :][:50]).error for k, form in enumerate(forms)
    ]
    np.testing.assert_allclose(np.concatenate(errors), rule(4).run(x, d).error, atol=1e-12)


def test_a_stream_from_another_version_is_refused(monkeypatch):
    stream = al.NLMS(4).stream()
    stream.process(*system(10))
    with monkeypatch.context() as patch:
        patch.setattr("importlib.metadata.version", lambda name: "9.9")
        later = pickle.dumps(stream)
    with pytest.raises(ValueError, match=r"pickled by version 9\.9"):
        pickle.loads(later)
    with monkeypatch.context() as patch:  # Version 0.1.0 pickled its attributes and no more.
        patch.setattr(al.Stream, "__reduce__", object.__reduce__)
        earlier = pickle.dumps(stream)
    with pytest.raises(ValueError, match="pickled by an earlier version"):
        pickle.loads(earlier)
