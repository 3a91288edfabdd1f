"""The filters that have a quicker form than their equations, beside that form in plain Numba.

The peers take real signals, with the reference already reversed, and have no guards.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

import adaptlab as al
from benchmarks.race import Entry, best_times, figure, heading, race, race_heading, row

compiled = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", cache=True)

WORK = 2e7  # About so many multiplications in each timed call.
PAST = 1024  # Zeros before the first regressor.


@compiled
def dot(a: Any, b: Any) -> Any:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@compiled
def half_rls(line: Any, d: Any, taps: int, forgetting: float, delta: float) -> Any:
    """One pass over the lower half of P makes the last update and finds the next gain."""
    lower, gain, earlier = np.eye(taps) * forgetting / delta, np.zeros(taps), np.zeros(taps)
    weights, error, share, growth = np.zeros(taps), np.empty_like(d), 0.0, 1 / forgetting
    for n in range(len(d)):
        x = line[len(d) - 1 - n :][:taps]
        for i in range(taps):
            entries, own, sample, total = lower[i], growth * share * earlier[i], x[i], 0.0
            for k in range(i):
                entries[k] = entry = growth * entries[k] - own * earlier[k]
                total += entry * x[k]
                gain[k] += entry * sample
            entries[i] = growth * entries[i] - own * earlier[i]
            gain[i] = total + entries[i] * sample
        share = 1 / (forgetting + dot(x, gain))
        error[n] = missed = d[n] - dot(weights, x)
        for k in range(taps):
            weights[k] += share * missed * gain[k]
        gain, earlier = earlier, gain
    return error


@compiled
def fast_affine(line: Any, d: Any, taps: int, order: int, step: float, loading: float) -> Any:
    """Sliding overlaps, and one pass over the weights that adds the regressor that is leaving."""
    weights, error = np.zeros(taps), np.empty_like(d)
    gram, lower = np.zeros((order, order)), np.zeros((order, order))
    errors, owed = np.zeros(order), np.zeros(order)
    amounts, overlaps = np.zeros(order), np.zeros(order)
    for n in range(len(d)):
        x, amount, output = line[len(d) - 1 - n :], owed[order - 1], 0.0
        leaving = x[order:]
        for k in range(taps):
            weights[k] += amount * leaving[k]
            output += weights[k] * x[k]
        for i in range(order - 1, -1, -1):
            overlaps[i] += x[0] * x[i] - x[taps] * x[taps + i]
            owed[i], errors[i] = (owed[i - 1], errors[i - 1]) if i else (0.0, 0.0)
            for j in range(i, 0, -1):
                gram[i, j] = gram[i - 1, j - 1]
            gram[i, 0] = overlaps[i]
        error[n] = errors[0] = d[n] - output - dot(owed, overlaps)
        for i in range(order):
            for j in range(i + 1):
                entry = gram[i, j] + loading * (i == j)
                for k in range(j):
                    entry -= lower[i, k] * lower[j, k]
                lower[i, j] = entry * lower[j, j] if j < i else entry**-0.5
            amounts[i] = step * errors[i]
            for k in range(i):
                amounts[i] -= lower[i, k] * amounts[k]
            amounts[i] *= lower[i, i]
        for i in range(order - 1, -1, -1):
            for k in range(i + 1, order):
                amounts[i] -= lower[k, i] * amounts[k]
            amounts[i] *= lower[i, i]
            owed[i] += amounts[i]
            errors[i] += loading * amounts[i] - step * errors[i]
    return error


@compiled
def block_lms(line: Any, d: Any, taps: int, step: float, block: int) -> Any:
    """One pass gives a sample's output, and adds the sample before it to the gradient."""
    weights, gradient, error, missed = np.zeros(taps), np.zeros(taps), np.empty_like(d), 0.0
    for n in range(len(d)):
        x, output = line[len(d) - 1 - n :], 0.0
        before = x[1:]
        if n % block:
            for k in range(taps):
                gradient[k] += missed * before[k]
                output += weights[k] * x[k]
        else:
            for k in range(taps):
                weights[k] += step * (gradient[k] + missed * before[k])
                gradient[k] = 0.0
                output += weights[k] * x[k]
        error[n] = missed = d[n] - output
    return error


@compiled
def filtered_x(line: Any, d: Any, taps: int, step: float, path: Any) -> Any:
    """Nothing is shifted, and one pass makes the last update and finds the next output."""
    filtered, played = np.zeros_like(line), np.zeros_like(line)
    weights, error, amount = np.zeros(taps), np.empty_like(d), 0.0
    for n in range(len(d)):
        now, output = len(d) - 1 - n, 0.0
        x, before = line[now:], filtered[now + 1 :]
        filtered[now] = dot(path, x)
        for k in range(taps):
            weights[k] += amount * before[k]
            output += weights[k] * x[k]
        played[now] = output
        error[n] = d[n] - dot(path, played[now:])
        amount = step * error[n]
    return error


def noise(cost: float, *columns: int) -> tuple[Any, Any]:
    rng, count = np.random.default_rng(0), int(np.clip(WORK / cost, 2000, 50_000))
    return rng.normal(size=count), rng.normal(size=(count, *columns))


def against(
    work: str, filter: al.Filter, cost: float, peer: Callable[..., Any], *rest: Any
) -> None:
    x, d = noise(cost)
    line = np.r_[x[::-1], np.zeros(filter.taps + PAST)]
    race(
        work,
        Entry(lambda: lambda: filter.run(x, d).error, len(x)),
        {"Numba loop": Entry(lambda: partial(peer, line, d, filter.taps, *rest), len(x))},
        partial(np.testing.assert_allclose, atol=1e-8),
    )


def quick_forms() -> None:
    race_heading("Quick forms")
    for taps in (4, 16, 64, 128, 256):
        against(f"RLS, {taps} taps", al.RLS(taps, 0.999, 0.01), taps**2 / 4, half_rls, 0.999, 0.01)
    for taps, order in ((64, 4), (1024, 4), (1024, 8)):
        filter: al.Filter = al.AffineProjection(taps, order, 0.25, 1.0)
        work = f"AffineProjection, {taps} taps, order {order}"
        against(work, filter, taps, fast_affine, order, 0.25, 1.0)
    for taps, block in ((64, 8), (512, 8), (2048, 64)):
        filter = al.BlockLMS(taps, 0.01 / taps, block)
        against(
            f"BlockLMS, {taps} taps, block {block}", filter, taps, block_lms, filter.step, block
        )
    for taps, length in ((64, 16), (64, 512), (512, 128), (2048, 16), (2048, 512)):
        path = np.random.default_rng(1).normal(size=length) / length**0.5
        filter = al.FilteredX(taps, 0.01 / (taps + length), secondary=path)
        work = f"FilteredX, {taps} taps, path of {length}"
        against(work, filter, taps + length, filtered_x, filter.step, path)


def several_outputs() -> None:
    heading("Several outputs", "Filter", "One output, ns", "Cost of 4", "Cost of 32")
    filters = al.RLS(32), al.Kalman(32), al.LMSNewton(32, 1e-3), al.QRRLS(32)
    for filter in (*filters, al.AffineProjection(32), al.NLMS(32)):
        signals = {count: noise(2000, count) for count in (1, 4, 32)}
        times = best_times({count: partial(filter.run, *pair) for count, pair in signals.items()})
        ratios = (figure(times[count] / times[1]) for count in (4, 32))
        row(
            f"{type(filter).__name__}, 32 taps",
            figure(1e9 * times[1] / len(signals[1][0])),
            *ratios,
        )


def run() -> None:
    quick_forms()
    several_outputs()


if __name__ == "__main__":
    run()
