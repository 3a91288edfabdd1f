"""Each column of a bank gets what a stream of its own would give it."""

import copy
import pickle

import numpy as np
import pytest
from filters.catalogue import every_filter, white

import adaptlab as al
from adaptlab.filters.bank import Bank, in_lanes

SIGNALS = 21  # A full group of lanes, and one that overlaps it.


def signals(n=600, kind=float, channels=(), decades=0, seed=0):
    """With `decades`, each column has its own silences, onsets and dips."""
    rng = np.random.default_rng(seed)
    x = white(rng, n, *channels, SIGNALS, kind=kind)
    if decades:
        levels = 10 ** rng.uniform(-decades, 0, (n // 60, SIGNALS))
        levels *= rng.random(levels.shape) > 0.2
        x = (x.T * np.repeat(levels, 60, axis=0).T.reshape(SIGNALS, *[1] * len(channels), n)).T
    one = x.reshape(n, -1, SIGNALS).sum(axis=1)
    noise = 10 ** rng.uniform(-6, -1, SIGNALS) * white(rng, n, SIGNALS, kind=kind)
    return x, 0.5 * one + rng.uniform(-0.5, 0.5, SIGNALS) * np.roll(one, 1, axis=0) + noise


def assert_as_streams(filter, x, d, weights=None, tolerance=1e-8, **options):
    result = Bank(filter).run(x, d, weights=weights, **options)
    for k in range(x.shape[-1]):
        own = [None if each is None else each[..., k] for each in (x, d, weights)]
        expected = filter.run(own[0], own[1], weights=own[2], **options)
        for name in ("error", "output", "weights", *["history"] * ("history" in options)):
            ours, theirs = getattr(result, name)[..., k], getattr(expected, name)
            assert ours.dtype == theirs.dtype
            np.testing.assert_allclose(ours, theirs, atol=tolerance * abs(theirs).max(), rtol=0)
    return result


def runs_in_lanes(filter, x, d):
    stream = Bank(filter).stream()
    stream.process(x[:1], d[:1])
    return isinstance(stream._columns, in_lanes.InLanes)


@every_filter()
def test_every_filter_equals_its_streams_through_onsets_and_silences(filter):
    x, d = signals(channels=() if isinstance(filter, al.Structure) else (2,), decades=4)
    assert_as_streams(filter, x, None if filter.blind else d, tolerance=1e-6)


@pytest.mark.parametrize("filter", [al.NLMS(8), al.RLS(4)], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_each_lane_starts_again_by_itself(filter, seed):
    x, d = signals(1200, complex, decades=7, seed=seed)
    assert runs_in_lanes(filter, x, d)
    assert_as_streams(filter, x, d, tolerance=1e-6)


def test_given_weights_and_history():
    x, d = signals(120, decades=4)
    weights = white(np.random.default_rng(1), 8, SIGNALS)
    assert_as_streams(al.NLMS(8), x, d, weights, history=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, object])
def test_other_types(dtype):
    x, d = ((1000 * each).astype(dtype) for each in signals())
    assert_as_streams(al.NLMS(8), x, d, tolerance=1e-4)


def test_what_lanes_cannot_do_goes_by_streams():
    x, d = signals(60)
    assert_as_streams(al.NLMS(4), x[:, :3], d[:, :3])
    assert_as_streams(al.NLMS(4), x, np.stack([d, -d], axis=1))
    assert_as_streams(al.NLMS(4), x, d, compiled=False)
    assert_as_streams(al.FixedPoint(al.NLMS(4)), *((3000 * each).astype(int) for each in (x, d)))


class Clipped(al.NLMS):
    def influence(self, state, error):
        return np.clip(error, -0.1, 0.1)


class Branching(al.NLMS):
    def influence(self, state, error):
        return error if abs(error) < 0.1 else 0.0


class Counting(al.NLMS):
    def start(self):
        return {"count": 0}

    def influence(self, state, error):
        state.count += 1
        return error / state.count**0.25


class OddStart(al.NLMS):
    def start(self):
        return {"share": 1 / (1 + self.signal.power)}

    def influence(self, state, error):
        return state.share * error


@pytest.mark.parametrize("rule", [Clipped, Branching, Counting, OddStart])
def test_a_users_rule(rule):
    x, d = signals(decades=4)
    assert_as_streams(rule(4), x, d)
    assert runs_in_lanes(rule(4), x, d) == (rule is Clipped)


@pytest.mark.parametrize("columns", [3, SIGNALS])
def test_any_split_with_copies_freezing_and_wider_types_equals_the_streams(columns, monkeypatch):
    monkeypatch.setattr(in_lanes, "_WORK_BETWEEN_PAUSES", 30_000)
    x, d = (each[:, :columns] for each in signals(decades=4))
    bank, streams = Bank(al.NLMS(8)).stream(), [al.NLMS(8).stream() for _ in range(columns)]
    twins = [copy.copy, lambda stream: pickle.loads(pickle.dumps(stream)), type(bank).copy]
    for block, rows in enumerate(np.split(np.arange(600), [1, 2, 2, 70, 200, 300, 333, 500])):
        turn, frozen = 1j if block > 6 else 1, block == 4
        left, bank = bank, twins[block % 3](bank)
        left.process(x[:9], d[:9])
        bank.frozen = frozen
        errors = bank.process(x[rows], turn * d[rows]).error
        for k, stream in enumerate(streams):
            stream.frozen = frozen
            expected = stream.process(x[rows, k], turn * d[rows, k]).error
            np.testing.assert_allclose(errors[:, k], expected, atol=1e-10)
    np.testing.assert_allclose(bank.weights.T, [stream.weights for stream in streams], atol=1e-8)
    assert bank.samples == 600


@pytest.mark.parametrize("columns", [3, SIGNALS])
def test_a_failure_names_its_signal_and_leaves_the_bank_as_it_was(columns):
    x, d = (each[:, :columns] for each in signals())
    filter, last = al.LMS(4, 0.05), columns - 1
    bank, alone = Bank(filter).stream(), filter.stream()
    bank.process(x[:100], d[:100])
    alone.process(x[:100, last], d[:100, last])
    loud, gap = x[100:].copy(), x[100:].copy()
    loud[:, last] *= 10
    gap[7, last] = np.nan
    with pytest.raises(al.DivergenceError) as expected:
        alone.process(loud[:, last], d[100:, last])
    with pytest.raises(al.DivergenceError, match=f"on signal {last} diverged") as found:
        bank.process(loud, d[100:])
    assert (found.value.sample, found.value.step) == (expected.value.sample, expected.value.step)
    for name, pair in {"reference": (gap, d[100:]), "desired": (x[100:], gap)}.items():
        with pytest.raises(ValueError, match=f"in signal {last}, {name} is nan at sample 7"):
            bank.process(*pair)
    whole = Bank(filter).run(x, d).error
    np.testing.assert_allclose(bank.process(x[100:], d[100:]).error, whole[100:], atol=1e-12)


def test_bad_input_is_refused():
    (x, d), bank = signals(60), Bank(al.NLMS(4))
    stream, two = bank.stream(), np.stack([d, d], axis=1)
    stream.process(x, d)
    for call, message in [
        (lambda: Bank("nlms"), "goes around a filter"),
        (lambda: Bank(al.LMS(4)).stream(), "needs a step"),
        (lambda: bank.run(x), "needs a desired signal"),
        (lambda: bank.run(x[:, 0], d), "a column for each signal"),
        (lambda: bank.run(x, d.T), "a row for each sample"),
        (lambda: bank.run(x[:, :0], d[:, :0]), "signals must be at least 1"),
        (lambda: bank.run(x, d, weights=np.zeros((SIGNALS, 4))), "a last axis of 21"),
        (lambda: bank.run(x, d, weights=np.zeros((5, SIGNALS))), "4 taps need as many weights"),
        (lambda: bank.run(two, d, weights=np.ones((2, 4, SIGNALS))), "4 taps need as many"),
        (lambda: stream.process(x[:, 1:], d[:, 1:]), "had shape"),
        (lambda: stream.process(x, two), "had shape"),
        (lambda: Bank(al.RLS(2000)).run(*np.zeros((2, 1, 5000))), "over 8 GB"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
