"""Simulated learning curves: what experiments show, and the true mean beside it."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks, theory
from adaptlab.checks import Seed
from adaptlab.compiled.records import leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import Filter
from adaptlab.results import LearningCurve, LearningCurves
from adaptlab.results.curve import DB_PER_NEPER
from adaptlab.scenarios import Scenario
from adaptlab.simulation import blind, driver, readout
from adaptlab.simulation.ensemble import Ensemble, start_ensemble
from adaptlab.simulation.excess import POPULATIONS, Excess
from adaptlab.simulation.experiment import Experiment, on_the_same_signals
from adaptlab.simulation.floor import with_floor
from adaptlab.simulation.true_mean import TrueMean, find_true_mean, search_runs
from adaptlab.simulation.verdict import cut_short, departure, verdict
from adaptlab.simulation.workers import Workers, workers
from adaptlab.theory.recursion import log_power

Method = Literal["observed", "particles", "ensemble"]

_SECONDS_PER_WORK = 3e-10  # Per run, step and cell, roughly: theory may take as long as the runs.
_FREE_SECONDS = 0.25
_PLAIN_RUNS = 2048  # Beside particles, enough for the typical run and the verdict.


def learning_curve(
    filter: Filter,
    scenario: Scenario,
    steps: int = 1000,
    runs: int = 10_000,
    *,
    method: Method = "observed",
    weights: ArrayLike | None = None,
    track: str | Iterable[str] = (),
    exact: bool = True,
    rng: Seed = None,
    executor: Executor | None = None,
) -> LearningCurve:
    """Simulate how a filter learns: the curve that experiments show, and the true mean.

    The two part when rare bursts carry the mean. The result holds both, and says where.

    Parameters
    ----------
    filter : Filter
    scenario : Scenario
    steps, runs : int
        The length of the curve, and the number of independent runs.
    method : {"observed", "particles", "ensemble"}
        What `mse` is. "observed" is what an average of many runs usually shows: the median of up
        to 16 averages, among which the runs are shared. "particles" is the true mean, always
        sampled. "ensemble" is the plain average of all the runs.
    weights : array_like, optional
        The weights to start from, in place of the filter's own.
    track : str or sequence of str
        Parts of the filter's state, such as "weights", whose mean is kept in `trajectories`.
    exact : bool
        Whether `true_mean` may come from exact theory, where there is one that is quick.
    rng : int or Generator, optional
        One seed gives one result, on any number of threads and on any executor.
    executor : concurrent.futures.Executor, optional
        Where to run. The default is a thread for each core.

    Returns
    -------
    LearningCurve

    References
    ----------
    V. H. Nascimento and A. H. Sayed, "Are ensemble-average learning curves reliable in evaluating
    the performance of adaptive filters?"

    Examples
    --------
    >>> scenario = al.Scenario(al.AR([0.9]), plant=[1, 0.5], noise=1e-3)
    >>> curve = al.learning_curve(al.LMS(2, step=0.03), scenario, steps=300, rng=0)
    >>> print(round(curve.mse_db[-1]), round(curve.true_mean.mse_db[-1]))
    -25 630
    """
    return learning_curves(
        [filter],
        scenario,
        steps,
        runs,
        method=method,
        weights=weights,
        track=track,
        exact=exact,
        rng=rng,
        executor=executor,
    )[0]


def learning_curves(
    filters: Iterable[Filter],
    scenario: Scenario,
    steps: int = 1000,
    runs: int = 10_000,
    *,
    method: Method = "observed",
    weights: ArrayLike | None = None,
    track: str | Iterable[str] = (),
    exact: bool = True,
    rng: Seed = None,
    executor: Executor | None = None,
) -> LearningCurves:
    """The learning curves of several filters, whose runs all meet the same signals.

    Parameters
    ----------
    filters : iterable of Filter
    scenario, steps, runs, method, weights, track, exact, rng, executor
        As for `learning_curve`. A filter that lacks a tracked state is passed over, so long as
        another has it.

    Returns
    -------
    LearningCurves
        A tuple of curves, whose `plot` draws them together.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=1e-3)
    >>> slow, fast = al.learning_curves([al.LMS(2, 0.01), al.LMS(2, 0.1)], scenario, 50, rng=0)
    >>> print(slow.mse[0] == fast.mse[0], slow.mse[-1] > fast.mse[-1])
    True True
    """
    steps = checks.count("steps", steps, most=checks.MAX_STEPS)
    runs = checks.count("runs", runs, most=checks.MAX_RUNS)
    if method not in get_args(Method):
        raise ValueError(f'method must be "observed", "particles" or "ensemble", not {method!r}')
    filters, names = list(filters), (track,) if isinstance(track, str) else tuple(track)
    checks.count("the number of filters", len(filters), most=64)
    plain_runs = runs if method != "particles" and weights is None and not names else math.inf
    experiments = [Experiment.of(filter, scenario, steps, plain_runs) for filter in filters]
    experiments = [
        with_floor(readout.asked_for(experiment, weights, tracked, steps))
        for experiment, tracked in zip(experiments, _tracked(experiments, names), strict=True)
    ]
    experiments = on_the_same_signals(experiments)

    curves = []
    with workers(f"Simulating {', '.join(map(str, filters))}", executor, rng) as pool:
        seed = pool.seed()
        for filter, experiment in zip(filters, experiments, strict=True):
            seconds = max(_FREE_SECONDS, _SECONDS_PER_WORK * runs * steps * experiment.cells)
            known = None
            if exact and method != "particles":
                known = theory.exact_curve(filter, scenario, steps, weights=weights, within=seconds)
            curve = simulate(pool, experiment, steps, runs, method, known, seed)
            if blind.recovery(experiment):
                curve = _with_blind_excess(pool, experiment, curve, method, seed)
            curves.append(replace(curve, label=readout.label_among(filter, filters)))
    return LearningCurves(curves)


def _tracked(experiments: list[Experiment], names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The names that each filter has. One that none has is left in, to be refused."""
    states = [dict(leaves(each.rule.initial_state())) if names else {} for each in experiments]
    known = set[str]().union(*states)
    return [tuple(name for name in names if name in own or name not in known) for own in states]


def _with_blind_excess(
    pool: Workers,
    experiment: Experiment,
    curve: LearningCurve,
    method: Method,
    seed: np.random.SeedSequence,
) -> LearningCurve:
    """The curve with its `emse`, from plain runs whose weights are read as they go."""
    if method == "particles":
        return curve
    runs = int(np.clip(curve.runs, POPULATIONS * WIDTH, _PLAIN_RUNS))
    excess = Excess.sample(pool, experiment.but(tracked=()), runs, curve.steps, seed)
    curves = DB_PER_NEPER * log_power(np.sort(excess.curves, axis=0))
    # Of 16 averages, the fourth from each end bound their median with 98% confidence.
    middle, margin = np.median(curves, axis=0), len(curves) // 4 - 1
    if method == "ensemble":
        middle = DB_PER_NEPER * log_power(excess.curves.mean(axis=0))
    band = np.minimum(curves[margin], middle), np.maximum(curves[-1 - margin], middle)
    return replace(curve, emse_db=middle, _emse_band_db=np.array(band))


def simulate(
    pool: Workers,
    experiment: Experiment,
    steps: int,
    runs: int,
    method: Method,
    known: LearningCurve | None,
    seed: np.random.SeedSequence,
) -> LearningCurve:
    if method == "particles" and experiment.why_no_search:
        raise ValueError(f'{experiment.why_no_search}. Use method="observed" or "ensemble"')
    plain_runs = min(runs, _PLAIN_RUNS) if method == "particles" else runs
    ensemble = start_ensemble(pool, experiment, plain_runs, steps, seed)()
    levels = ensemble.tally.levels() if method == "ensemble" else ensemble.observed()
    seen = readout.curve_of(experiment, levels, ensemble, method, runs)

    if experiment.why_no_search or experiment.scenario.noise_power == math.inf:
        return _unsearched(experiment, seen, ensemble)

    found, particles = None, search_runs(experiment, runs, steps)
    if not known:
        particles = max(particles, runs // 25 if method == "ensemble" else runs)
    if not known or departure(seen, known) is not None:  # Theory can't say how rare the cause is.
        searched = experiment.but(tracked=(), alongside=(0, 0))
        found = find_true_mean(pool, searched, ensemble.tally, particles, steps)
    if known:
        mean = known
    else:
        assert found
        mean = _sampled(
            readout.curve_of(experiment, found.levels, ensemble, "particles", found.runs), found
        )

    if method == "particles":
        curve = replace(mean, runs=runs, departs_at=departure(seen, mean))
        return replace(curve, verdict=verdict(curve, seen, ensemble, found))
    curve = replace(
        seen,
        trusted=readout.trusted_steps(seen, mean),
        departs_at=departure(seen, mean),
        _true_mean=mean,
    )
    curve = replace(curve, verdict=verdict(curve, seen, ensemble, found))
    # The classical average keeps its noise. It is judged above on the filter's own error.
    return (
        readout.with_mse(curve, levels, driver.ERROR, -math.inf) if method == "ensemble" else curve
    )


def _unsearched(experiment: Experiment, seen: LearningCurve, ensemble: Ensemble) -> LearningCurve:
    """The curve, beside a true mean that is infinite, or known only from below."""
    mean = readout.curve_of(experiment, ensemble.tally.levels(), ensemble, "ensemble", seen.runs)
    unbounded = np.full(mean.steps, math.inf)
    reason = f"{experiment.why_no_search}: bursts too rare for these runs could lift it."
    mean = replace(mean, high_db=unbounded, lower_estimate=True)
    if experiment.scenario.noise_power == math.inf:
        reason = "The noise has no variance, so the true mean is infinite: see the misalignment."
        mean = replace(mean, mse_db=unbounded, low_db=unbounded, lower_estimate=False)
    mean = replace(mean, verdict=reason)
    curve = replace(mean if seen.method == "particles" else seen, _true_mean=mean)
    return replace(curve, verdict=verdict(curve, seen, ensemble, None, instead=reason))


def _sampled(mean: LearningCurve, found: TrueMean) -> LearningCurve:
    """The true mean from particles, judged by its own band."""
    trusted = readout.trusted_steps(mean, mean)
    sentences = [f"Within 3 dB, by its band, at {trusted.sum():,} of {mean.steps:,} steps."]
    if found.lower.any():
        sentences.append(
            f"At {found.lower.sum():,} steps from {found.lower.argmax():,} on it is a lower "
            "estimate, since the runs that carry it are only partly sampled."
        )
    if found.cut_short:
        sentences.append(cut_short(found))
    sentences.append("Still rarer runs could raise it, so this is evidence, not proof.")
    lower = bool(found.lower.any()) or found.cut_short
    return replace(mean, trusted=trusted, lower_estimate=lower, verdict=" ".join(sentences))
