"""A learning curve of LMS with 10 taps on independent regressors: Nascimento and Sayed's Fig. 2."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numba
import numpy as np

import adaptlab as al
from adaptlab.checks import Array
from benchmarks.race import Entry, race, race_heading

TAPS, STEP, NOISE, STEPS, RUNS = 10, 0.16, 1e-4, 1000, 100_000
PLANT = np.ones(TAPS) / np.sqrt(TAPS)
FILTER, SCENARIO = al.LMS(TAPS, STEP), al.Scenario(al.Independent(np.eye(TAPS)), PLANT, NOISE)
BATCH = 4000  # Near the size at which NumPy is quickest: its arrays stay in the cache.


def numpy_across_runs(runs: int, steps: int) -> Array:
    rng, mse = np.random.default_rng(0), np.empty(steps)
    weight_errors = np.tile(PLANT[:, None], runs)
    for n in range(steps):
        x = rng.standard_normal((TAPS, runs))
        error = np.einsum("kr,kr->r", weight_errors, x) + NOISE**0.5 * rng.standard_normal(runs)
        mse[n] = error @ error / runs
        x *= STEP * error
        weight_errors -= x
    return mse


@numba.njit(fastmath={"reassoc", "contract"})
def scalar_loop(runs: int, rng: np.random.Generator) -> Array:
    mse, x = np.zeros(STEPS), np.empty(TAPS)
    for _ in range(runs):
        weight_error = PLANT.copy()
        for n in range(STEPS):
            error = NOISE**0.5 * rng.standard_normal()
            for k in range(TAPS):
                x[k] = rng.standard_normal()
                error += weight_error[k] * x[k]
            mse[n] += error * error / runs
            for k in range(TAPS):
                weight_error[k] -= STEP * error * x[k]
    return mse


def curve(
    threads: int = 2,
    runs: int = RUNS,
    steps: int = STEPS,
    filter: al.Filter = FILTER,
    scenario: al.Scenario = SCENARIO,
    **options: Any,
) -> Array:
    with ThreadPoolExecutor(threads) as pool:
        return al.learning_curve(filter, scenario, steps, runs, rng=0, executor=pool, **options).mse


def ours(**options: Any) -> Entry:
    return Entry(lambda: partial(curve, **options), RUNS * STEPS)


def same_curve(*curves: Array) -> None:
    """Over the first steps, before bursts part any average from the exact curve."""
    exact = al.theory.learning_curve(FILTER, SCENARIO, 20).mse
    for mse in curves:
        np.testing.assert_allclose(mse[:20], exact, rtol=0.25)


def run() -> None:
    """The peers take minutes over the whole work, so they do part of it."""
    whole, batch = partial(numpy_across_runs, RUNS, 40), partial(numpy_across_runs, BATCH, STEPS)
    scalar = partial(scalar_loop, BATCH, np.random.default_rng(0))
    peers = {
        "NumPy across all runs": Entry(lambda: whole, RUNS * 40),
        f"NumPy, {BATCH:,} runs at a time": Entry(lambda: batch, BATCH * STEPS),
        "scalar Numba": Entry(lambda: scalar, BATCH * STEPS),
    }
    race_heading(f"A learning curve of {RUNS:,} runs, per update, against one thread of each peer")
    for method, threads in [("ensemble", 1), ("ensemble", 2), ("observed", 2), ("particles", 2)]:
        work = f"{method.capitalize()}, {'one thread' if threads == 1 else 'two threads'}"
        against = peers if threads == 1 else dict(list(peers.items())[:1])
        race(work, ours(method=method, threads=threads), against, same_curve)
