"""One filter on one signal, through `run` with all its checks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import signal

import adaptlab as al
from adaptlab.checks import Array
from benchmarks import peers
from benchmarks.race import Entry, best_times, figure, heading, race, race_heading, row

LONG, SHORT = 1_000_000, 10_000  # Samples for compiled peers, and for slow ones.
NOISE = 0.01


def system(taps: int, samples: int, dtype: Any = np.float64) -> tuple[Array, Array]:
    """The first samples are the same whatever their number."""
    x, noise = np.random.default_rng(0).normal(size=(samples, 2)).T
    plant = np.random.default_rng(1).normal(size=taps) * np.exp(-6 * np.arange(taps) / taps)
    d = signal.oaconvolve(x, plant / np.linalg.norm(plant))[:samples] + NOISE * noise
    return x.astype(dtype), d.astype(dtype)


def ours(filter: al.Filter, x: Array, d: Array) -> Entry:
    return Entry(lambda: lambda: filter.run(x, d).error, len(x))


def peer(prepare: Callable[..., peers.Work], x: Array, d: Array, *rest: Any, **named: Any) -> Entry:
    return Entry(partial(prepare, x, d, *rest, **named), len(x))


def same_errors(expected: Array, found: Array) -> None:
    """Peers differ in how they start, and some in precision, so the second halves are compared."""
    late = slice(len(found) // 2, len(found))
    np.testing.assert_allclose(found[late], expected[late], rtol=0, atol=NOISE / 20)


def same_echo_removed(*errors: Array) -> None:
    for error in errors:
        np.testing.assert_array_less(error[len(error) // 2 :].std(), 0.1 * 3 * NOISE)


def lms(taps: int) -> None:
    samples = min(LONG, 128 * LONG // taps)
    filter, (x, d) = al.LMS(taps, 0.2 / taps), system(taps, samples)
    against = {
        "fused C": peer(peers.c_lms, x, d, taps, filter.step, fused=True),
        "CMSIS-DSP, float32": peer(
            peers.cmsis_lms, *system(taps, samples, np.float32), taps, filter.step
        ),
    }
    if taps == 64:
        padasip = partial(peers.padasip, "FilterLMS")
        against["plain C"] = peer(peers.c_lms, x, d, taps, filter.step)
        against["Numba loop"] = peer(peers.numba_lms, x, d, taps, filter.step)
        against["padasip"] = peer(padasip, x[:SHORT], d[:SHORT], taps, mu=filter.step)
    race(f"LMS, {taps} taps", ours(filter, x, d), against, same_errors)


def lms_against_fused_c(taps: int, samples: int, dtype: Any) -> None:
    filter, (x, d) = al.LMS(taps, 0.2 / taps), system(taps, samples, dtype)
    against = {f"fused C, {x.dtype}": peer(peers.c_lms, x, d, taps, filter.step, fused=True)}
    name = f"LMS, {taps} taps, {samples:,} samples of {x.dtype}"
    race(name, ours(filter, x, d), against, same_errors)


def nlms(taps: int) -> None:
    x, d = system(taps, LONG // 2)
    short, single = system(taps, SHORT), system(taps, LONG // 2, np.float32)
    against = {"liquid-dsp": peer(partial(peers.liquid, "eqlms"), *single, taps, 0.5)}
    if taps == 64:
        against |= {
            "padasip": peer(partial(peers.padasip, "FilterNLMS"), *short, taps, mu=0.5),
            "pyroomacoustics": peer(partial(peers.pyroomacoustics, "NLMS"), *short, taps, mu=0.5),
        }
    race(f"NLMS, {taps} taps", ours(al.NLMS(taps, 0.5), x, d), against, same_errors)


def live(taps: int, block: int) -> None:
    """Many short calls of `process`. Both sides end with the same weights."""
    x, d = system(taps, max(SHORT, 2000 * block))
    blocks = list(zip(x.reshape(-1, block), d.reshape(-1, block), strict=True))

    def work() -> Array:
        stream = al.NLMS(taps, 0.5).stream()
        for reference, desired in blocks:
            stream.process(reference, desired)
        return stream.weights

    against = {"padasip's adapt": peer(peers.padasip_by_sample, x[-SHORT:], d[-SHORT:], taps, 0.5)}
    name = f"NLMS, {taps} taps, `process` on {block} at a time"
    race(name, Entry(lambda: work, len(x)), against, same_errors)


def rls(taps: int, forgetting: float = 0.998) -> None:
    short, single = system(taps, SHORT), system(taps, SHORT, np.float32)
    in_room = partial(peers.pyroomacoustics, "RLS", lmbd=forgetting, dtype=np.float64)
    against = {
        "liquid-dsp": peer(partial(peers.liquid, "eqrls"), *single, taps, forgetting),
        "padasip": peer(partial(peers.padasip, "FilterRLS"), *short, taps, mu=forgetting),
        "pyroomacoustics": peer(in_room, *short, taps),
    }
    filter = al.RLS(taps, forgetting)
    race(f"RLS, {taps} taps", ours(filter, *system(taps, LONG // 5)), against, same_errors)


def echo_canceller(taps: int, block: int) -> None:
    """The algorithms differ, so the check is only that both bring the echo near the noise."""
    x, d = (0.1 * each for each in system(taps, 4096 * block))
    filter = al.FrequencyKalman(taps, block=block)
    against = {"SpeexDSP": peer(peers.speex, x, d, taps, block, 16_000)}
    race(f"FrequencyKalman, {taps} taps", ours(filter, x, d), against, same_echo_removed)


def short_runs() -> None:
    for taps in (16, 32, 64):
        lms_against_fused_c(taps, 100_000, np.float64)
    for taps in (64, 1024):
        lms_against_fused_c(taps, 100_000, np.float32)


def short_calls(taps: int = 64, calls: int = 1000) -> None:
    """What each way of calling costs, beside `process` on one sample of float64."""
    filter, (x, d) = al.NLMS(taps), system(taps, 100 * calls)
    x1, d1 = x[:calls, None], d[:calls, None]
    words = [np.rint(3000 * each).astype(np.int16) for each in (x1, d1)]
    pairs = x[: 2 * calls].reshape(calls, 1, 2)

    def processing(references: Any, desired: Any) -> Callable[[], Any]:
        stream, blocks = filter.stream(), list(zip(references, desired, strict=True))

        def work() -> None:
            for reference, wanted in blocks:
                stream.process(reference, wanted)

        return work

    def in_a_loop(filter: al.Filter) -> Callable[[], Any]:
        stream, blocks = filter.stream(), list(zip(x1, NOISE * d1, strict=True))

        def work() -> None:
            for reference, error in blocks:
                stream.output(reference)
                stream.learn(error)

        return work

    def running(records: list[tuple[Array, Array]]) -> None:
        for reference, desired in records:
            filter.run(reference, desired)

    works: dict[str, Callable[[], Any]] = {
        "`process`, float64": processing(x1, d1),
        "`process`, float32": processing(x1.astype(np.float32), d1.astype(np.float32)),
        "`process`, int16": processing(*words),
        "`process`, lists": processing(x1.tolist(), d1.tolist()),
        "`process`, lists of integers": processing(*(each.tolist() for each in words)),
        "`process`, plain numbers": processing(x[:calls].tolist(), d[:calls].tolist()),
        "`process`, two channels": processing(pairs, d1),
        "`process`, two strided samples": processing(*(s.reshape(2, -1).T[:calls] for s in (x, d))),
        "`output` and `learn`": in_a_loop(filter),
        "`output` and `learn`, filtered-x": in_a_loop(
            al.FilteredXNLMS(taps, 0.01, secondary=[0, 0.5, 0.2])
        ),
        "`run` on 100 samples": partial(
            running, list(zip(x.reshape(calls, -1), d.reshape(calls, -1), strict=True))
        ),
    }
    heading(f"One sample at a time, NLMS with {taps} taps", "Call", "µs", "Over the first")
    for work in works.values():
        work()
    times = best_times(works)
    for name, seconds in times.items():
        row(name, figure(1e6 * seconds / calls), figure(seconds / next(iter(times.values()))))


def run() -> None:
    race_heading("Streams on one thread, per sample")
    for taps in (16, 64, 256, 1024, 4096):
        lms(taps)
    short_runs()
    for taps in (64, 256):
        nlms(taps)
    for block in (1, 160):
        live(64, block)
    rls(32)
    echo_canceller(2048, 128)
    short_calls()
