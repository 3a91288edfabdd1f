"""A copy of the path from when it last worked, for after a slip, a mute or a new volume."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import Record
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import single, vertex
from adaptlab.jobs.live.history import TINY, span
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.reading import convolved, ramps
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.search import Peak

MATCH_SECONDS = 0.064  # Several periods of a voice, and soon filled by the echo in its new place.
COMPARE_SECONDS = 0.25  # Longer than a vowel, which a filter can partly fit by chance.
SLIP_SECONDS = 0.064  # Shifts this far around a guess are tried: a few of a sound card's buffers.
SAME_SECONDS = 0.0005  # Shifts this near to each other agree.
WHOLE = 0.1  # Buffers slip by whole samples, so a shift this near to one is taken for it.
# The most that a match may leave of the error. Under a talker as loud as the echo, a half is left.
# Among a thousand shifts, though, some fit a vowel that well by chance.
UNMOVED, MOVED = 0.7, 0.25


def match(
    saved: EchoPath, present: EchoPath, peak: Peak | None, history: Record, scales: Scales
) -> tuple[Array, float] | None:
    """The shifts and the gain that fit a saved path to the last moments, if it then beats this one.

    It is tried around the shift that a search suggests, or else around none.
    """
    now, second, microphone = present.now, scales.second, present["microphone"]
    lags, channel = saved.lags_at(now), peak.channel if peak else 0
    guess = round(peak.lag - lags[channel] - saved.peaks[channel]) if peak else 0
    start, slip = now - round(MATCH_SECONDS * second), round(SLIP_SECONDS * second)
    least, most = max(guess - slip, -math.floor(lags[channel])), guess + slip
    # Speech as it is would fit almost as well a period away.
    whitener = present[f"whiteners.{microphone}.coefficients"]
    heard = np.convolve(span(history["desired"][microphone], start, now), whitener, "valid")
    unit = _norm(heard)
    if least >= most or lags.max() + most > scales.longest or not unit:
        return None
    heard, error = single(heard / unit), min(1.0, 1 / present.reduction)

    def estimates(least: int, most: int) -> Array:
        """Each channel's echo, whitened, from `most` samples later to `least`."""
        x = saved.inputs(history, start + least - most - scales.taps + 1, now, least)
        return _echoes(saved, x, microphone, whitener / unit)

    each, still = estimates(least, most), estimates(0, 0)
    (left, place), moved = _best_place(each.sum(axis=0), heard), np.ones(len(lags), bool)
    for c in () if len(lags) == 1 else [channel] if peak else range(len(lags)):  # Or one alone.
        if (own := _best_place(each[c], heard - still.sum(axis=0) + still[c]))[0] < left:
            (left, place), moved = own, np.arange(len(lags)) == c

    shifts, unmoved = moved * (most - place), still.sum(axis=0)
    as_it_was = powers(heard - unmoved).sum()
    # A slip that the search has also seen need only help.
    seen = peak and abs(shifts[channel] - guess) < SAME_SECONDS * second < abs(guess)
    if left < (1.0 if seen else MOVED) * min(error, as_it_was) and (lags + shifts).min() >= 0:
        return shifts, 1.0
    gain = float((unmoved.conj() * heard).real.sum() / (powers(unmoved).sum() or 1.0))
    if powers(heard - gain * unmoved).sum() < MOVED * min(error, as_it_was):
        return 0 * lags, gain
    return (0 * lags, 1.0) if as_it_was < UNMOVED * error else None


def compare(
    saved: EchoPath, present: EchoPath, history: Record, scales: Scales
) -> tuple[float, float]:
    """The reductions of a saved path and of this one, over the same last moments."""
    now, microphone = present.now, present["microphone"]
    start = now - round(COMPARE_SECONDS * scales.second)
    whitener = present[f"whiteners.{microphone}.coefficients"]
    heard = np.convolve(span(history["desired"][microphone], start, now), whitener, "valid")
    if not (unit := _norm(heard)):
        return 1.0, 1.0

    def reduction(path: EchoPath) -> float:
        x = path.inputs(history, start - scales.taps + 1, now)
        echo = _echoes(path, x, microphone, whitener / unit).sum(axis=0)
        return 1 / (float(powers(heard / unit - echo).sum()) + TINY)

    return reduction(saved), reduction(present)


def _echoes(path: EchoPath, x: Array, microphone: int, whitener: Array) -> Array:
    """Each channel's echo of the inputs `x`, whitened."""
    if top := path["peak"]:
        x = x + top * (path["curve"] @ ramps(x.ravel() / top)).reshape(x.shape)
    weights = [np.convolve(each, whitener) for each in path.weights[microphone].T]
    units = path["units"][:, None]
    return convolved(single(x.T / units), single(weights * units))


def _best_place(estimate: Array, heard: Array) -> tuple[float, float]:
    """The least energy that a stretch of the longer `estimate` leaves of `heard`, and where."""
    cross = convolved(estimate, heard[::-1].conj()).real
    sums = np.append(0, powers(estimate).cumsum(dtype=float))
    left = powers(heard).sum() - 2 * cross + sums[len(heard) :] - sums[: len(cross)]
    best = int(left.argmin())
    fraction = vertex(*-left[best - 1 : best + 2]) if 0 < best < len(left) - 1 else 0.0
    return left[best], best + fraction * (abs(fraction) > WHOLE)


def _norm(samples: Array) -> float:
    """NumPy's would wake BLAS's threads, which then spin on the other cores."""
    return math.sqrt(powers(samples).sum(dtype=float))
