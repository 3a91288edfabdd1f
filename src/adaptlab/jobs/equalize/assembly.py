"""From the outputs of an attempt to the result, side by side and in the caller's units."""

from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs.equalize.attempt import Attempt
from adaptlab.jobs.equalize.result import Equalization
from adaptlab.jobs.equalize.scoring import Score

CRYSTAL = 0.002
"""A rate that is further than this from a whole number was not meant to be that number."""


@dataclass(frozen=True)
class Received:
    """What the caller's signal was like."""

    shape: tuple[int, ...]
    scale: float
    rate: float | None
    oversampling: float | None


def assembled(attempt: Attempt, recording: Received) -> Equalization:
    fault, rate = attempt.fault, recording.rate
    scores, lead = attempt.scores, attempt.scores[0].tracked
    alphabet, clock = lead.receiver.alphabet, lead.receiver.clock
    # Each output begins with the first known symbol that all of them hold.
    missed = max(0, *(-score.match.origin for score in scores))
    starts = [score.match.origin + missed for score in scores]
    count = min(len(s.tracked.symbols) - start for s, start in zip(scores, starts, strict=True))
    outputs = [score.match.rotation * score.tracked.symbols for score in scores]
    symbols = _stacked([each[k : k + count] for each, k in zip(outputs, starts, strict=True)])
    weights = _stacked([_weights(score) * alphabet.gain / recording.scale for score in scores])
    errors = np.concatenate([score.errors for score in scores])
    instants = clock.instants(attempt.start + starts[0] + np.arange(count))
    whole = round(clock.oversampling)
    offset = clock.oversampling / (recording.oversampling or whole) - 1
    return Equalization(
        symbols=alphabet.to_user(symbols),
        decisions=alphabet.to_user(alphabet.decide(symbols)),
        points=alphabet.to_user(alphabet.points),
        constellation=alphabet.name,
        is_open=fault is None,
        cause=fault.cause if fault else None,
        verdict=fault.message if fault else _approval(scores, instants[-1]),
        error_rate=float(np.mean([score.error_rate for score in scores])),
        evm=power(errors) ** 0.5,
        symbol_errors=sum(int(s.wrong.sum()) for s in scores) if scores[0].checked else None,
        scored=len(errors),
        trained=len(lead.known),
        oversampling=whole if clock.oversampling == whole else clock.oversampling,
        clock_offset=offset if recording.oversampling or abs(offset) < CRYSTAL else None,
        instants=instants,
        delay=round(instants[0]),
        carrier_offset=lead.receiver.carrier,
        weights=weights if recording.shape[1:] == (2,) else weights[:, 0],
        feedback=_stacked([score.tracked.states[-1].feedback for score in scores]),
        acquisition=attempt.acquisition or lead.filter,
        refined=lead.start.learned_by is None,
        filter=lead.filter,
        phase_step=lead.speed.phase_step,
        samples=recording.shape[0],
        rate=rate and rate / clock.oversampling,
    )


def _weights(score: Score) -> Array:
    tracked = score.tracked
    turn = np.exp(1j * tracked.turns[-1]) if tracked.speed.phase_step else 1
    weights = tracked.receiver.impulse_response(tracked.states[-1].weights)
    return np.asarray(score.match.rotation * turn * weights)


def _stacked(outputs: list[Array]) -> Array:
    """One output as it is. Two along a new last axis, with zeros after the shorter."""
    if len(outputs) == 1:
        return outputs[0]
    shape = (max(map(len, outputs)), *outputs[0].shape[1:], len(outputs))
    stack = np.zeros(shape, np.result_type(*outputs))
    for k, values in enumerate(outputs):
        stack[: len(values), ..., k] = values
    return stack


def _approval(scores: list[Score], last_sample: float) -> str:
    receiver = scores[0].tracked.receiver
    sentences = ["The eye is open."]
    if receiver.ends_early:
        sentences.append(f"The signal ends near sample {last_sample:,.0f}.")
    if not len(scores[0].sent):
        angle = 360 / receiver.alphabet.symmetry
        swapped = ", and the polarisations swapped" * (len(scores) > 1)
        sentences.append(
            f"With no known symbols it may be turned by a multiple of {angle:g}°{swapped}."
        )
    return " ".join(sentences)
