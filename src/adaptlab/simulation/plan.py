"""What the driver needs to run an experiment: its constants, and the passes that it makes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record
from adaptlab.scenarios import Independent, Scenario
from adaptlab.simulation import adapting, draws, look_ahead, resampling
from adaptlab.simulation.sources import source_record

if TYPE_CHECKING:
    from adaptlab.simulation.experiment import Experiment


def passes(experiment: "Experiment") -> tuple[list[Kernel], list[Kernel]]:
    """Those of the lead-in, and those that follow it."""
    scenario = experiment.scenario
    if isinstance(scenario.input, Independent):
        regressors = draws.independent
    elif experiment.tone.strength:
        regressors = draws.shifted
    else:
        regressors = draws.one_channel if experiment.hop == 1 else draws.channels
    fits = all(stage.fits(experiment.filter.taps) for stage in scenario.tamed.stages)
    shared: dict[Kernel, bool] = {
        regressors: True,
        resampling.credit: experiment.is_weighted,
        draws.sense: not scenario.is_direct,
        draws.noise: True,
        draws.misfit: not fits,
        adapting.optimal_filter: bool(experiment.floors),
    }
    lead_in = [kernel for kernel, needed in shared.items() if needed]
    if looks_ahead(experiment):
        return lead_in, [*lead_in, adapting.look_ahead, adapting.rank_one]
    return lead_in, [*lead_in, adapting.rank_one if _is_rank_one(experiment) else adapting.any_rule]


def _is_rank_one(experiment: "Experiment") -> bool:
    plain = not (experiment.floors or experiment.tracked or experiment.scenario.drifts)
    return plain and experiment.traits.symmetries.translation and experiment.rule.is_rank_one


def looks_ahead(experiment: "Experiment") -> bool:
    long = experiment.filter.taps >= look_ahead.LEAST_TAPS
    return long and experiment.hop == 1 and _is_rank_one(experiment)


def plans(experiment: "Experiment") -> tuple[Record, ...]:
    """One for each of the scenario's stages. They hold addresses, so they suit one process."""
    shared, stages = _sources(experiment) | _rules(experiment), experiment.scenario.tamed.stages
    return tuple(Record(_constants(experiment, s, k) | shared) for k, s in enumerate(stages))


def _rules(experiment: "Experiment") -> dict[str, Any]:
    rule, unused = experiment.rule, (0, 0)
    return {
        "rule": rule.addresses,
        "optimal_rule": experiment.floors[0].rule.addresses if experiment.floors else unused,
        "correction": rule.correction(measured=False) if _is_rank_one(experiment) else unused,
        "measured_correction": rule.correction(measured=True)
        if looks_ahead(experiment)
        else unused,
    }


def _sources(experiment: "Experiment") -> dict[str, Any]:
    scenario, filter = experiment.scenario, experiment.filter
    dtype, gaussian = filter.signal.dtype, "complex" if scenario.is_complex else "gaussian"
    noise, sensor = map(scenario.as_process, (scenario.noise, scenario.reference_noise))
    drift = Independent(
        scenario.drift_covariance(filter.taps) if scenario.drifts else [0.0], gaussian
    )
    # On a delay line, a row of impulses is what a loud stretch is to other input.
    chance, clustered = experiment.impulse_chance, filter.taps > 1 and not filter.normalized
    noises = source_record(noise, dtype, 1, chance)
    return {
        "input": source_record(scenario.input, dtype, experiment.tilt, chance, clustered),
        "noise": noises,
        # A source that is never drawn is still given, for its type.
        "sensor": noises
        if scenario.is_direct
        else source_record(sensor, dtype, 1, chance, clustered),
        "drift": source_record(drift, dtype) if scenario.drifts else noises,
        "tone": experiment.tone_constants,
    }


def _misfit(scenario: Scenario, taps: int) -> tuple[Array, Array]:
    """The responses to the input and to the sensed reference that sum to the Wiener error."""
    plant, wiener = scenario.response.ravel(), scenario.wiener(taps)
    if not scenario.is_direct:
        return plant, -wiener
    length = max(len(plant), len(wiener))
    difference = np.pad(plant, (0, length - len(plant))) - np.pad(wiener, (0, length - len(wiener)))
    return difference[: 0 if scenario.fits(taps) else length], wiener[:0]


def _constants(experiment: "Experiment", scenario: Scenario, stage: int) -> dict[str, Any]:
    filter, floors = experiment.filter, experiment.floors
    taps, dtype, power = filter.taps, filter.signal.dtype, filter.signal.power
    drift = np.trace(scenario.drift_covariance(taps)).real if scenario.drifts else 0
    channel = [1] if scenario.channel is None else scenario.channel
    floor = floors[stage].mse.value if floors else scenario.minimum_mse(taps)
    scaled = experiment.cells_of(experiment.traits.symmetries.scaled)
    tracked = experiment.tracked_cells
    of_input, of_sensed = _misfit(scenario, taps)
    return {
        "hop": experiment.hop,
        "lead_in": experiment.lead_in,
        "channel": np.asarray([] if scenario.is_direct else channel, dtype),
        "misfit_of_input": of_input.astype(dtype),
        "misfit_of_sensed": of_sensed.astype(dtype),
        "wiener": scenario.wiener(taps).astype(dtype),
        "power": power,
        "floor": float(floor + power * drift),
        "has_optimal": bool(floors),
        "white_noise": float(experiment.white_noise > 0),
        "heavy_tails": experiment.scenario.noise_power == np.inf,
        "scaled_cells": scaled,
        "exposure_interval": experiment.exposure_interval,
        "tracked": tracked,
        "tracked_scales": np.isin(tracked, scaled).astype(int),
        "weighted": experiment.is_weighted,
        # After one stride an impulse has acted on one tap. A loud stretch is slower.
        "effect_to_come": 1 - 1 / taps if experiment.has_impulsive_input else 1.0,
        "moment": float(experiment.moment),
        "reserve": float(experiment.reserve),
        "stop_above": float(experiment.stop_above),
    }
