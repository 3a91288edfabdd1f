"""Plain notches, which take over from the live tracker while the hum's level keeps changing.

The tracker revises its gains and its amplitudes every cycle. That modulates whatever hum it has
missed, and spreads it into bands that were quiet. A fixed filter makes no new frequencies, and a
notch that hears the present sample needs no gain above one to pay for its depth.

But a notch takes whatever is near it. So it may differ from the tracker only by about as much as
the tracker lags behind the hum.
"""

import cmath
import math
from typing import Any

import numpy as np

from adaptlab.compiled.primitives import abs2
from adaptlab.jobs.hum.line import clip

GAIN = 0.5  # Each cycle, as in the quickest average. A notch is then a sixth of the mains wide.
COST = 1 / 10  # The notches are tried once the lag has this share of the power of all else.
FADE = 20  # Cycles of unrest before they fade in, and again until they are whole.
USUAL_GAP, MOST_GAP = 2, 50  # From the tracker, in power, as multiples of its lag.
CLEARLY = 2  # A gap so many times what the notches leave is hum that the tracker has missed.


def new_notch(count: int) -> dict[str, Any]:
    notch: dict[str, Any] = {"count": 0, "used": 0}
    notch |= {name: np.zeros(count, complex) for name in ("phasors", "turns", "gains")}
    notch |= dict.fromkeys(("level", "lag", "gap", "unrest"), 0.0)
    return notch | dict.fromkeys(("share", "speed", "predicted"), 0.0)


def retune(comb: Any) -> None:
    """At the start of a cycle. With only a share, the notches start it from near the tracker."""
    notch, share = comb.notch, _share(comb)
    kept, notch.share = min(share, notch.share), share
    notch.speed += (comb.speed - notch.speed) * (1 - share * 63 / 64)  # Without its jitter.
    # Folded harmonics can crowd together, and their gains add up. Too much would be unstable.
    gain = share * GAIN * min(1, 0.75 * comb.hop / max(notch.used, 1))
    notch.predicted, notch.count, notch.used = 0.0, 0, 0
    for k in range(len(comb.orders) if share else 0):
        tracked = comb.amplitudes[k] * comb.carriers[k]
        is_used = tracked != 0 or (kept == 1 and notch.gains[k] != 0)
        notch.gains[k] = is_used * gain * comb.scales[k]
        notch.phasors[k] = is_used * (tracked + kept * (notch.phasors[k] - tracked))
        notch.turns[k] = cmath.rect(1.0, comb.orders[k] * notch.speed)
        notch.predicted += notch.phasors[k].real
        if is_used:
            notch.count, notch.used = k + 1, notch.used + 1


def _share(comb: Any) -> float:
    notch, power = comb.notch, 0.0
    for k in range(len(comb.orders)):
        power += comb.is_there[k] * abs2(comb.amplitudes[k]) / 2
    # This average trails the level by about as much as the tracker trails the hum.
    notch.level += (math.sqrt(power) - notch.level) / (1 if comb.lines[0].jumped else 4)
    lag = (math.sqrt(power) - notch.level) ** 2
    notch.lag += (lag - notch.lag) / 32
    notch.gap -= notch.gap * max(notch.share, 1 / 16) / 32  # So they are seldom tried again.
    is_restless = min(4 * lag, notch.lag) > COST * comb.usual / (1 + notch.share)
    is_safe = notch.gap < USUAL_GAP * notch.lag or notch.gap > CLEARLY * comb.usual
    notch.unrest = clip(notch.unrest + (1.5 if is_restless and is_safe else -1) / FADE, 0, 4)
    return clip(notch.unrest - 1, 0, 1)


def notched(comb: Any, tracked: float, error: float) -> float:
    """The hum in this sample, from the notches' error in predicting it."""
    notch, phasors = comb.notch, comb.notch.phasors
    # Halfway between the estimates before and after learning, the gain is at most one.
    hum, predicted = notch.predicted / 2, 0.0
    for k in range(notch.count):
        phasors[k] += notch.gains[k] * error
        hum += phasors[k].real / 2
    gap, most = (hum - tracked) ** 2, MOST_GAP * notch.lag
    notch.gap += min(gap, most) / (32 * comb.hop)
    is_burst = min(gap, error * error) > most  # Or a spike. A notch would ring.
    for k in range(notch.count):
        if is_burst:
            phasors[k] = comb.amplitudes[k] * comb.carriers[k]
        phasors[k] *= notch.turns[k]
        predicted += phasors[k].real
    notch.predicted = predicted
    return tracked if is_burst else float(hum)
