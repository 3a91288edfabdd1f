"""Which pole-zero models are worth a trial: their orders, delays and integrators."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.identify import noise
from adaptlab.jobs.identify.fitting import fit
from adaptlab.jobs.identify.rational import EXACT, Rational, Structure
from adaptlab.jobs.identify.record import SHORT_STRETCH, Record

ORDERS = (1, 2, 3, 4, 6, 8, 12)
MOST_INPUTS = 8
"""Inputs share their poles, which suits a few inputs to one plant, and not an array of sensors."""
ROWS_PER_PARAMETER = 4
_RESIDUAL = attrgetter("residual")
LONG_STRETCH = 1 << 20
"""The most samples that a model is fitted to, which bounds the memory."""


@dataclass(frozen=True)
class Limits:
    first_lag: int
    """No numerator starts earlier."""
    size: float
    """No order is tried after one that has more parameters."""
    order: int | None
    """The only order to offer, if the caller fixed it."""


def rows_needed(order: int, channels: int) -> int:
    return ROWS_PER_PARAMETER * (order + (order + 1) * (channels + 1))


def candidates(record: Record, guess: int, limits: Limits) -> list[Rational]:
    """The models that beat all of lower order by Schwarz's criterion, simplest first.

    `guess` is a likely delay. A short stretch is searched, unless the plant proves slow for it.
    """
    length = max(SHORT_STRETCH, 8 * guess)
    while True:
        stretch = record.liveliest(length)
        models = _search(stretch, guess, limits)
        # Fewer than eight time constants leave a pole, and so the gain, poorly known.
        is_slow = models[-1].slowest > 1 - 8 / length
        if not is_slow or length >= min(len(record), LONG_STRETCH):
            return models
        length = min(8 * length, LONG_STRETCH)


def weighted(model: Rational, record: Record) -> Record:
    """The record filtered so that this model's residual is white, or as it is if it starts at rest.

    Least output error on the filtered record is least prediction error.
    """
    if record.at_rest:
        return record
    stretch = record.liveliest(SHORT_STRETCH + max(model.structure.delays))
    residual = stretch.y - model.simulate(stretch, len(stretch))[0]
    return record.filtered(noise.whitener(residual[max(model.structure.delays) :]))


def refit(model: Rational, record: Record, whiten: bool) -> Rational:
    """The same structure on this record, of least prediction error or else least output error."""
    record = record.liveliest(LONG_STRETCH)
    return fit(weighted(model, record) if whiten else record, model.structure, model.free_poles)


def _search(record: Record, guess: int, limits: Limits) -> list[Rational]:
    channels, latest = record.x.shape[1], len(record) // 3
    arrivals = noise.arrivals(record, limits.first_lag, latest)
    guesses = {limits.first_lag, int(np.clip(guess, limits.first_lag, latest))}
    anchors = [arrivals] if arrivals else [(delay,) * channels for delay in sorted(guesses)]
    model = min((_fresh(record, 1, anchor) for anchor in anchors), key=_RESIDUAL)
    if (
        not arrivals
    ):  # Unfiltered, the error of one pole falls steadily towards a slow plant's delay.
        model = _with_best_delays(model, record, limits)
    unfiltered = record
    if not record.at_rest and noise.lag_count(len(record)):
        stretch = record.liveliest(SHORT_STRETCH + max(model.structure.delays))
        lags = noise.first_lags(model.structure.delays, limits.first_lag, len(stretch))
        record = record.filtered(noise.long_predictor(stretch, lags, len(stretch))[0])

    models: list[Rational] = []
    failures, last = 0, limits.order or ORDERS[-1]
    for order in [*(order for order in ORDERS if order < last), last]:
        if models and rows_needed(order, channels) > len(record):
            break
        poles = np.pad(model.free_poles, (0, order - model.structure.order))
        structure = Structure(order, order + 1, model.structure.delays)
        model = fit(record, structure, poles, explore=True)
        # Too few poles can lead the delays astray, by a whole period of a resonance.
        for anchor in anchors if 1 < order <= 4 else ():
            if np.abs(np.subtract(model.structure.delays, anchor)).max() > 2:
                start = _fresh(unfiltered, order, anchor)
                model = min(model, fit(record, start.structure, start.free_poles), key=_RESIDUAL)
        if not models or model.criterion(len(record)) < models[-1].criterion(len(record)):
            model = _with_best_delays(model, record, limits) if order > 1 else model
            models.append(model)
            failures = 0
        else:
            failures += 1
        # One more pole is no use where a resonance needs two.
        is_done = failures == 2 or model.residual < EXACT or model.structure.size >= limits.size
        if is_done and not limits.order:
            break
    *simpler, best = [model] if limits.order else models
    if best.structure.order == 1:
        best = _with_best_delays(best, record, limits)
    # The long model's filter can hide a slow pole, and an unfiltered fit can follow a drift.
    # Whichever predicts better has the residual that gives a fair filter.
    starts = (best, fit(unfiltered, best.structure, best.free_poles))
    records = [weighted(start, unfiltered) for start in starts]
    fits = [
        fit(record, best.structure, start.free_poles)
        for record, start in zip(records, starts, strict=True)
    ]
    better = int(fits[1].residual < fits[0].residual)
    best = _trimmed(fits[better], records[better], limits.first_lag)
    return [*(model for model in simpler if model.structure.size < best.structure.size), best]


def _fresh(record: Record, order: int, delays: tuple[int, ...]) -> Rational:
    return fit(
        record, Structure(order, order + 1, delays), np.r_[0.9, np.zeros(order - 1)], explore=True
    )


def _with_best_delays(model: Rational, record: Record, limits: Limits) -> Rational:
    """Move each delay in turn, by strides that double while that pays and then halve."""
    seen = {model.structure.delays}
    for channel in range(len(model.b)):
        for direction in (-1, 1):
            stride, is_growing = 1, True
            while stride:
                delays = list(model.structure.delays)
                wanted = delays[channel] + direction * stride
                delays[channel] = min(max(wanted, limits.first_lag), len(record) // 3)
                trial = model
                if (moved := tuple(delays)) not in seen:
                    seen.add(moved)
                    structure = replace(model.structure, delays=moved)
                    trial = fit(record, structure, model.free_poles, goal=model.residual)
                if trial.residual < model.residual - EXACT:
                    model = trial
                else:
                    is_growing = False
                stride = 2 * stride if is_growing else stride // 2
    return model


def _trimmed(model: Rational, record: Record, first_lag: int) -> Rational:
    """The model without the parameters that do not pay their way."""
    for structure, poles in _simpler(model, len(record), first_lag):
        trial = fit(
            record, structure, poles, goal=model.residual * len(record) ** (1 / len(record))
        )
        if trial.criterion(len(record)) < model.criterion(len(record)):
            return _trimmed(trial, record, first_lag)
    return model


def _simpler(model: Rational, samples: int, first_lag: int) -> Iterator[tuple[Structure, Array]]:
    structure, poles = model.structure, model.free_poles
    nearest = np.argsort(abs(poles - 1))
    if len(poles) and abs(poles[nearest[0]] - 1) < 4 / samples:
        yield replace(structure, integrators=structure.integrators + 1), poles[nearest[1:]]
    if structure.terms > 1:
        for shift in (1, 0, -1):
            delays = tuple(max(delay + shift, first_lag) for delay in structure.delays)
            if not shift or delays != structure.delays:
                yield replace(structure, terms=structure.terms - 1, delays=delays), poles
