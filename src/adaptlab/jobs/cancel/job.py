"""Cancelling what a reference explains: echo, or noise picked up by another sensor."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.filters import Filter
from adaptlab.jobs.cancel.alignment import LEAST_JUMP, Aligner
from adaptlab.jobs.cancel.crosstalk import without_crosstalk
from adaptlab.jobs.cancel.offline import CleanedSegment, cancel_offline
from adaptlab.jobs.cancel.pair import Pair
from adaptlab.jobs.cancel.recording import Output, Recording, Sliceable, Write
from adaptlab.jobs.cancel.result import Cancellation, Jump
from adaptlab.jobs.common import counted
from adaptlab.jobs.request import Request
from adaptlab.jobs.selection import gain
from adaptlab.progress import progress

MAX_REFERENCES = 64
MAX_RATIO = 64
SURVEY_SHARE = 0.15  # Of the work, for the progress bar.


def cancel(
    reference: ArrayLike | Sliceable,
    desired: ArrayLike | Sliceable,
    *,
    rate: float | None = None,
    reference_rate: float | None = None,
    causal: bool = False,
    suppress: bool = False,
    band: tuple[float, float] | None = None,
    filter: Filter | str | None = None,
    taps: int | None = None,
    step: float | None = None,
    forgetting: float | None = None,
    delay: int | None = None,
    drift: float | None = None,
    write: Write | None = None,
) -> Cancellation:
    """Subtract from `desired` whatever a linear filter can make of `reference`.

    Whatever is left out is chosen from the data: the delay, the clock drift, and the simplest
    model that does best on samples which it did not learn from.

    Parameters
    ----------
    reference : array of shape (n,) or (n, channels)
        What is to be removed, as another sensor has it. Its length may differ from `desired`'s.
    desired : array of shape (m,) or (m, channels)
        What is to be cleaned. Each channel is cleaned by itself. In either signal NaN marks a gap,
        which nothing is learned from. Both may be anything that has a shape and can be sliced.
    rate, reference_rate : float, optional
        Samples a second of `desired`, and of `reference` if that differs.
    causal : bool
        Use only the past, through a `Canceller`.
    suppress : bool
        Also mute the echo that a linear filter leaves. It implies `causal`, and needs `rate`.
    band : (low, high), optional
        Change only these frequencies: in hertz, or in cycles a sample if there is no rate.
    filter, taps, step, forgetting : optional
        Fix the adaptive filter, or some of its settings.
    delay : int, optional
        The samples of `desired` by which the echo comes after the reference.
    drift : float, optional
        The growth of that delay per sample; 0 for none.
    write : callable, optional
        Receives one channel's cleaned signal piece by piece. None of it is kept, so memory does
        not grow with length.

    Returns
    -------
    Cancellation
        The cleaned signal, what was found and chosen, and a verdict.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise, wanted = rng.normal(size=4000), np.sin(0.1 * np.arange(4000))
    >>> result = al.cancel(noise, wanted + 3 * np.roll(noise, 40))
    >>> result.delay, float(result.weights[result.lead].round(1))
    (40.0, 3.0)
    >>> bool(np.std((result.cleaned - wanted)[40:]) < 0.05)
    True

    References
    ----------
    B. Widrow et al., "Adaptive noise cancelling: principles and applications", Proceedings of the
    IEEE 63 (12), 1975.
    """
    request, causal = Request(filter, taps, step, forgetting), causal or suppress
    if rate is not None:
        rate = checks.number("rate", rate, above=0)
    elif suppress or reference_rate is not None:
        name = "suppress" if suppress else "reference_rate"
        raise ValueError(f"{name} needs the desired signal's rate too")
    ratio = 1.0
    if rate and reference_rate is not None:
        ratio = checks.number("reference_rate", reference_rate, above=0) / rate
        checks.number("the ratio of the rates", ratio, least=1 / MAX_RATIO, most=MAX_RATIO)
    if delay is not None:
        delay = checks.count("delay", delay, 0 if causal else -(2**53), 2**53)
    if drift is not None:
        drift = checks.number("drift", drift, least=-0.01, most=0.01)
    if band is not None:
        band = _checked_band(band, rate, causal)
    source, heard = Recording("reference", reference), Recording("desired", desired)
    checks.count("reference channels", source.channels, most=MAX_REFERENCES)
    cycles = band and (band[0] / (rate or 1), band[1] / (rate or 1))
    pairs = [Pair(source, channel, rate, ratio, cycles) for channel in heard.apart(write)]
    if any(pair.is_one_signal() for pair in pairs):
        raise ValueError(
            "the reference is the same signal as the desired one, so cancelling would leave "
            "nothing; it should hold only what is to be removed"
        )

    results = []
    with progress("Cancelling", len(pairs) * len(heard) * (1 + SURVEY_SHARE * (not causal))) as bar:
        for pair in pairs:
            output = Output(pair.desired, np.result_type(source.dtype, heard.dtype), write, bar)
            if causal:
                found = _live(pair, request, delay, drift, suppress, output)
            else:
                pair, crosstalk = without_crosstalk(pair)
                aligner = Aligner(pair, delay, drift)
                cleaned = cancel_offline(aligner, request, output, lambda n: bar(SURVEY_SHARE * n))
                found = _described(cleaned, aligner) | {"crosstalk": crosstalk, "band": band}
            found["weights"] = found["weights"].reshape(-1, *source.shape[1:])
            found["silent"] = not found["explained"] and source.is_constant()
            results.append(
                Cancellation(output.cleaned, len(heard), rate, output.reduction, causal, **found)
            )
    return Cancellation.of_channels(results)


def _checked_band(band: Any, rate: float | None, causal: bool) -> tuple[float, float]:
    if causal:
        raise ValueError("a band cannot be causal: cutting it out takes samples from the future")
    if np.shape(band) != (2,):
        raise ValueError(f"band must be two frequencies, low and high, not {band!r}")
    low = checks.number("the band's lower edge", band[0], least=0, below=(rate or 1) / 2)
    return low, checks.number("the band's upper edge", band[1], above=low, most=(rate or 1) / 2)


def _live(
    pair: Pair,
    request: Request,
    delay: int | None,
    drift: float | None,
    suppress: bool,
    output: Output,
) -> dict[str, Any]:
    from adaptlab.jobs.cancel.live import cancel_live  # Only a causal run pays for importing it.

    live = cancel_live(
        pair.reference,
        pair.desired,
        output.append,
        rate=pair.rate,
        ratio=pair.ratio,
        request=request,
        delay=delay,
        drift=drift,
        suppress=suppress,
    )
    return {
        "explained": output.reduction > 1.01,
        "filter": live.filter,
        "weights": live.weights,
        "delay": float(np.nan_to_num(live.delay - live.drift * len(pair.desired))),
        "drift": live.drift,
        "lead": live.lead,
        "method": f"{live.filter}, then a suppressor" if suppress else str(live.filter),
        "suppressed": suppress,
    }


def _described(cleaned: list[CleanedSegment], aligner: Aligner) -> dict[str, Any]:
    """The first delay and each later one, with the model of the longest segment."""
    if not cleaned:
        nothing = {"filter": None, "weights": np.zeros(aligner.pair.channels)}
        return nothing | vars(aligner.given) | {"explained": False, "lead": 0}
    main = max(cleaned, key=lambda each: each.span.stop - each.span.start)
    model, window, weights = main.model, main.path.window, main.path.weights
    steps = [f"least squares on {counted(model.path.window.taps, 'tap')}"] if model.path else []
    steps += [str(main.tracker)] if main.tracker else []
    return {
        "explained": True,
        "filter": main.tracker.filter if main.tracker else None,
        "weights": weights,
        "delay": float(cleaned[0].alignment.delay),
        "drift": main.alignment.drift,
        "lead": -window.first,
        "method": ", then ".join(steps),
        "moves": main.tracker is not None,
        "gain": gain(model.score.power, model.untouched.power),
        "jumps": tuple(_jumps(cleaned)),
    }


def _jumps(cleaned: list[CleanedSegment]) -> Iterator[Jump]:
    """A segment in which nothing was explained may lie between two with the same delay."""
    for before, after in pairwise(cleaned):
        delay = after.alignment.at(after.span.start)
        if abs(delay - before.alignment.at(after.span.start)) > LEAST_JUMP:
            yield Jump(after.span.start, delay)
