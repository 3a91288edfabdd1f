"""What a stream does with each kind of call, whatever its filter."""

import numpy as np
import pytest
from filters.catalogue import system

import adaptlab as al


def test_blocks_of_any_type_in_any_order_count_as_their_values():
    x, d = (np.rint(100 * each) for each in system(400))
    forms = np.int16, list, np.float32, object, tuple, np.ma.array, np.longdouble, np.float64
    stream, errors = al.NLMS(4).stream(), []
    for k, block in enumerate(zip(x.reshape(-1, 10), d.reshape(-1, 10), strict=True)):
        form = forms[k // 2 % len(forms)]  # The second of each kind has been planned for.
        given = (each.astype(object) if form is object else form(each) for each in block)
        errors.append(stream.process(*given).error)
    np.testing.assert_allclose(np.concatenate(errors), al.NLMS(4).run(x, d).error, atol=1e-9)


def test_a_kind_of_block_that_has_passed_is_still_checked():
    stream, good = al.NLMS(2).stream(), np.ma.array([1.0, 2.0])
    for _ in range(3):
        stream.process(good, good)
        stream.process(np.array([1, 2], object), [1, 2])
    with pytest.raises(ValueError, match="masked"):
        stream.process(np.ma.masked_equal(good, 2), good)
    with pytest.raises(ValueError, match="reference is nan at sample 1"):
        stream.process(np.array([1, None]), [1, 2])
    with pytest.raises(TypeError, match="must hold numbers"):
        stream.process(np.array(["1", "2"]), good)
    with pytest.raises(ValueError, match="reference must be 1 or 2-dimensional"):
        stream.process(1.0, good)
    with pytest.raises(ValueError, match="desired is inf at sample 0"):
        stream.process(1.0, np.inf)
    assert stream.samples == 12


@pytest.mark.parametrize("filter", [al.NLMS(4), al.FixedPoint(al.NLMS(4), full_scale=8)], ids=str)
def test_a_plain_number_is_one_sample(filter):
    x, d = system(50)
    whole, stream, loop = filter.run(x, d), filter.stream(), filter.stream()
    errors = [stream.process(*pair).error for pair in zip(x.tolist(), d, strict=True)]
    assert all(isinstance(each, float) for each in errors)
    np.testing.assert_allclose(errors, whole.error, atol=1e-12)
    for reference, error, expected in zip(x, errors, whole.output, strict=True):
        assert isinstance(output := loop.output(reference), float)
        assert output == pytest.approx(expected, abs=1e-12)
        loop.learn(error)
    with pytest.raises(ValueError, match="dimensional"):
        filter.run(1.0, 1.0)


def test_bad_samples_leave_an_output_waiting_for_its_error():
    stream = al.LMS(1, 0.5).stream()
    for _ in range(3):
        stream.learn(4 - stream.output([1.0]))
    output = stream.output([1.0])
    with pytest.raises(ValueError, match="reference is nan"):
        stream.process([np.nan], [1.0])
    with pytest.raises(ValueError, match="reference is nan"):
        stream.output([np.nan])
    with pytest.raises(ValueError, match="error is nan at sample 0"):
        stream.learn([np.nan])
    stream.learn(4 - output)
    assert (stream.samples, stream.weights, stream.frozen) == (4, [3.75], False)


def test_streams_of_equal_filters_share_no_state():
    x, d = system(200)
    first, second = (al.RLS(4).stream(weights) for weights in ([1, 2, 3, 4], None))
    first.process(x[:100], d[:100])
    expected = al.RLS(4).run(x, d, compiled=False).error
    np.testing.assert_allclose(second.process(x, d).error, expected, atol=1e-9)
    assert first.samples == 100


def test_a_users_rule_is_read_afresh_for_each_stream():
    first = [1.0]

    class Started(al.LMS):
        def start(self):
            return {"weights": np.array(first)}

    assert Started(1, 0.5).stream().weights == [1.0]
    first[0] = 2.0
    assert Started(1, 0.5).stream().weights == [2.0]


@pytest.mark.parametrize("compiled", [True, False])
def test_a_block_can_be_taken_back(compiled):
    x, d = system(60)
    stream = al.NLMS(4).stream(compiled=compiled)
    for start in range(0, 60, 20):
        for scale, length in ((3, 7), (1j, 7), (1, 0)):
            take_back = stream._mark()
            stream.process(scale * d[:length], x[:length])
            take_back()
        stream.process(x[start : start + 20], d[start : start + 20])
    assert stream.samples == 60
    np.testing.assert_allclose(stream.weights, al.NLMS(4).run(x, d).weights, atol=1e-12)


@pytest.mark.parametrize("filter", [al.NLMS(4), al.RLS(4)], ids=str)
def test_a_restart_gives_the_state_for_the_new_level_whether_or_not_it_is_a_copy(filter):
    x, d = system(300)
    x[:100] *= 1e-6
    for weights in (None, [1, 0, 0, 0]):
        compiled, plain = (filter.run(x, d, weights=weights, compiled=c) for c in (True, False))
        np.testing.assert_allclose(compiled.error, plain.error, atol=1e-9)


def test_an_interrupt_just_after_learning_does_not_teach_twice(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    stream = al.LMS(1, 0.5).stream()
    stream.output([1.0])
    monkeypatch.setattr("adaptlab.filters.stream.FilterResult", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stream.learn([4.0])
    with pytest.raises(RuntimeError, match="call output"):
        stream.learn([4.0])
    assert (stream.samples, stream.weights) == (1, [2.0])
