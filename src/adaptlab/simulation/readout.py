"""Turns a request into an experiment, and the driver's measures back into a `LearningCurve`."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.records import leaves
from adaptlab.filters import Filter
from adaptlab.results.curve import DB_PER_NEPER, TRUSTED_WITHIN_DB, LearningCurve
from adaptlab.scenarios import Generated
from adaptlab.simulation import driver
from adaptlab.simulation.ensemble import Ensemble
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.tally import Levels
from adaptlab.theory.recursion import log_power

_MOST_TRACKED = 2**24  # Numbers in all the trajectories: 128 MB for each population under way.


def asked_for(
    experiment: Experiment, weights: ArrayLike | None, names: tuple[str, ...], steps: int
) -> Experiment:
    """The experiment with its starting weights and tracked state, once they are checked."""
    state, rule = dict(leaves(experiment.rule.initial_state())), type(experiment.filter).__name__
    if weights is not None:
        weights = checks.constant("weights", weights, (1, 2, 3)).ravel()
        if weights.shape != state["weights"].shape:
            raise ValueError(f"{rule} has {len(state['weights'])} weights, not {len(weights)}")
        if np.iscomplexobj(weights) and not np.iscomplexobj(state["weights"]):
            raise ValueError("the weights are complex, but the scenario is real")
    for name in names:
        if name not in state:
            raise ValueError(f"{rule} has no state {name!r} to track; it has {', '.join(state)}")
    tracked = steps * sum(state[name].size for name in names)
    checks.count("steps × the numbers tracked", tracked, least=0, most=_MOST_TRACKED)
    return experiment.but(weights=weights, tracked=names)


def curve_of(
    experiment: Experiment, levels: Levels, ensemble: Ensemble, method: str, runs: int
) -> LearningCurve:
    """The curve of these levels, not yet judged. White noise enters by its known power."""
    steps, log_noise = levels.value.shape[1], float(log_power(experiment.white_noise))
    excess, distance = (_decibels(levels, measure) for measure in (driver.EXCESS, driver.DISTANCE))
    # No floor applies to a blind filter's error, for one.
    if not (experiment.traits.a_priori and experiment.knows_the_optimum):
        excess[:] = math.nan
    if not _weights_have_an_optimum(experiment):
        distance[:] = math.nan
    elif (interval := experiment.exposure_interval) > 1:
        seen = np.arange(0, steps, interval)
        distance[:] = [np.interp(np.arange(steps), seen, each[seen]) for each in distance]
    mse = _decibels(levels, driver.OWN_ERROR, log_noise)
    return LearningCurve(
        label=str(experiment.filter),
        method=method,
        exact=False,
        runs=runs,
        mse_db=mse[0],
        low_db=mse[1],
        high_db=mse[2],
        typical_db=DB_PER_NEPER * np.logaddexp(ensemble.typical, log_noise),
        emse_db=excess[0],
        weight_error_db=distance[0],
        trusted=np.zeros(steps, bool),
        diverged=ensemble.diverged,
        verdict="",
        floor=experiment.floor,
        trajectories=_trajectories(experiment, ensemble.tracked),
        _emse_band_db=excess[1:],
        _weight_error_band_db=distance[1:],
        _optimum_db=DB_PER_NEPER * log_power(_optimum_energy(experiment, ensemble)),
    )


def label_among(filter: Filter, family: list[Filter]) -> str:
    """Its description, with every parameter in which one of its kind differs, default or not."""
    label, missing = str(filter), []
    others = [each.parameters() for each in family if type(each) is type(filter)]
    for name, value in filter.parameters().items():
        differs = any(not np.array_equal(other.get(name, value), value) for other in others)
        if differs and not (isinstance(value, Filter) or re.search(rf"\b{name}=", label)):
            missing.append(f", {name}={_short(value)}")
    return f"{label[:-1]}{''.join(missing)})" if missing else label


def _short(value: Any) -> str:
    if value is None:
        return "default"
    array = np.asarray(value)
    if array.dtype.kind not in "iufc":
        return getattr(value, "__name__", str(value))
    if array.size > 4:
        return f"{array.size} numbers of norm {np.linalg.norm(array):.4g}"
    numbers = ", ".join(f"{each:.7g}" for each in array.flat)
    return f"[{numbers}]" if array.ndim else numbers


def with_mse(curve: LearningCurve, levels: Levels, measure: int, log_noise: float) -> LearningCurve:
    mse, low, high = _decibels(levels, measure, log_noise)
    return replace(curve, mse_db=mse, low_db=low, high_db=high)


def trusted_steps(curve: LearningCurve, mean: LearningCurve) -> Array:
    """The steps at which the whole band of the true mean lies within 3 dB of the curve."""
    with np.errstate(invalid="ignore"):
        apart = np.maximum(mean.high_db - curve.mse_db, curve.mse_db - mean.low_db)
    both_zero = np.isneginf(curve.mse_db) & np.isneginf(mean.high_db)
    return np.asarray(((apart < TRUSTED_WITHIN_DB) | both_zero) & (curve.high_db < math.inf))


def _decibels(levels: Levels, measure: int, log_noise: float = -math.inf) -> Array:
    """One measure's value, low and high."""
    logs = [levels.value[measure], levels.low[measure], levels.high[measure]]
    return np.asarray(DB_PER_NEPER * np.logaddexp(logs, log_noise))


def _weights_have_an_optimum(experiment: Experiment) -> bool:
    if isinstance(experiment.scenario, Generated):
        return experiment.knows_the_optimum
    if experiment.traits.transversal:
        return True
    known = bool(experiment.floors) and not experiment.scenario.drifts
    return known and all(floor.weights is not None for floor in experiment.floors)


def _stages(experiment: Experiment, steps: int) -> Array:
    """For each step, how many jumps have come."""
    return np.searchsorted(
        [jump.at for jump in experiment.scenario.jumps], np.arange(steps), "right"
    )


def _optimum_energy(experiment: Experiment, ensemble: Ensemble) -> Array:
    """The mean squared norm of the optimal weights at each step."""
    scenario, taps, steps = experiment.scenario, experiment.filter.taps, len(ensemble.typical)
    if isinstance(scenario, Generated):
        return ensemble.tracked[:, -1]
    optima = [floor.weights for floor in experiment.floors]
    optima = optima or [plan["wiener"] for plan in experiment.plans]
    energies = np.array([math.nan if w is None else np.vdot(w, w).real for w in optima])
    drift = np.trace(scenario.drift_covariance(taps)).real if scenario.drifts else 0.0
    return np.asarray(energies[_stages(experiment, steps)] + drift * np.arange(steps))


def _trajectories(experiment: Experiment, cells: Array) -> dict[str, Array]:
    state: Mapping[str, Array] = experiment.rule.initial_state() if experiment.tracked else {}
    trajectories = {}
    for name in experiment.tracked:
        kind = complex if np.iscomplexobj(state[name]) else float
        own, cells = np.hsplit(cells, [state[name].size * (2 if kind is complex else 1)])
        trajectories[name] = own.copy().view(kind).reshape(len(own), *state[name].shape)
    if "weights" in trajectories and experiment.traits.symmetries.translation:
        optima = np.array([plan["wiener"] for plan in experiment.plans])
        trajectories["weights"] += optima[_stages(experiment, len(cells))]
    return trajectories
