"""How cost grows, and how near it comes to what the core can do."""

import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

import adaptlab as al
from benchmarks import curves, peers, streams
from benchmarks.race import best_times, figure, heading, row

MULTIPLY_ADDS_PER_TAP = 2  # One for the output and one for the update.


def peak_memory(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def with_runs_and_steps() -> None:
    heading(
        "Growth of a learning curve with runs and steps",
        "Runs",
        "Steps",
        "Seconds",
        "Peak memory, MB",
    )
    sizes = (10**4, 1000), (10**5, 1000), (10**6, 1000), (10**4, 10**4), (10**4, 10**5)
    calls = {size: partial(curves.curve, 2, *size) for size in sizes}
    for (runs, steps), seconds in best_times(calls).items():
        memory = peak_memory(calls[runs, steps]) / 1e6
        row(f"{runs:,}", f"{steps:,}", figure(seconds), figure(memory))


def with_taps() -> None:
    try:
        flat_out = peers.multiply_adds()
        peak = flat_out() / best_times({"peak": flat_out})["peak"] / 1e9
    except peers.Missing:
        peak = np.nan
    title = f"Growth with taps: LMS on one core, whose peak is {peak:.1f} multiply-adds a ns"
    columns = "Stream, ns", "Share of peak", "Ensemble, ns", "Share of peak", "Ensemble / stream"
    heading(title, "Taps", *columns)
    for taps in (4, 16, 64, 256, 512, 1024):
        filter, samples, runs, steps = al.LMS(taps, 0.1 / taps), 10**6, 32_768, 1000
        scenario = al.Scenario(al.White(1.0, "binary"), np.ones(taps), 0.01)
        ensemble = partial(curves.curve, 1, runs, steps, filter, scenario, method="ensemble")
        calls = {
            samples: partial(filter.run, *streams.system(taps, samples)),
            runs * steps: ensemble,
        }
        stream, lanes = (1e9 * seconds / done for done, seconds in best_times(calls).items())
        shares = [f"{MULTIPLY_ADDS_PER_TAP * taps / cost / peak:.0%}" for cost in (stream, lanes)]
        row(str(taps), figure(stream), shares[0], figure(lanes), shares[1], figure(lanes / stream))


def of_small_studies(runs: int = 16, steps: int = 2000) -> None:
    title = f"{runs} runs of NLMS for {steps:,} steps, on one thread"
    heading(title, "Taps", "Curve, ms", "Streams, ms", "Ratio")
    for taps in (128, 512, 2048):
        filter, signals = al.NLMS(taps), streams.system(taps, steps)
        scenario = al.Scenario(al.AR([0.9]), np.ones(taps), 0.01)
        calls = {
            "curve": partial(curves.curve, 1, runs, steps, filter, scenario),
            "stream": partial(filter.run, *signals),
        }
        curve, stream = (1e3 * seconds for seconds in best_times(calls).values())
        row(str(taps), figure(curve), figure(runs * stream), figure(curve / (runs * stream)))


def echo_path(taps: int) -> al.Scenario:
    """A decaying random response to AR(0.9) input, with noise some 30 dB down."""
    plant = np.random.default_rng(0).normal(size=taps) * np.exp(-4 * np.arange(taps) / taps)
    return al.Scenario(al.AR([0.9]), plant / np.linalg.norm(plant), 1e-3)


def of_comparisons() -> None:
    title = "`compare` of two filters on AR(0.9) input, beside `design` of the first"
    heading(title, "Taps", "Filters", "`compare`, s", "`design`, s", "Ratio")
    for taps, other in (128, al.LMS), (128, al.AffineProjection), (512, al.AffineProjection):
        filters, scenario = [al.NLMS(taps), other(taps)], echo_path(taps)
        calls = {
            "compare": partial(al.compare, filters, scenario, rng=0),
            "design": partial(al.design, filters[0], scenario, rng=0),
        }
        both, one = best_times(calls).values()
        row(str(taps), f"NLMS, {other.__name__}", figure(both), figure(one), figure(both / one))


def of_every_filter(taps: int = 64) -> None:
    heading(f"Every filter on a stream, {taps} taps", "Filter", "ns a sample")
    x, d = streams.system(taps, 100_000)
    for name, rule in sorted(al.FILTERS.items()):
        filter = rule(taps, step=1e-4) if "step" in rule(taps).parameters() else rule(taps)
        row(name, figure(1e9 * best_times({name: partial(filter.run, x, d)})[name] / len(x)))


def run() -> None:
    with_runs_and_steps()
    with_taps()
    of_small_studies()
    of_comparisons()
    of_every_filter()
