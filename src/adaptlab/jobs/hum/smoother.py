"""A narrow filter on each harmonic, between the live tracker and what is subtracted.

The tracker revises its amplitudes and its phase in a step every cycle, and whatever lies near the
hum makes them jitter. Subtracted as they are, they would put images and sidebands into quiet
bands. So a loop with four equal poles follows each of them, and glides from sample to sample. It
has no lasting lag behind a frequency that drifts, and the tracker never sees it.
"""

import cmath
import math
from typing import Any

from adaptlab.compiled.primitives import abs2
from adaptlab.jobs.hum.line import TINY, clip

NARROWEST, WIDEST = 0.01, 0.15  # The poles, in radians a cycle: about 0.1 to 1.2 Hz.
MEMORY = 16  # Cycles over which lag is told from jitter.
LAG_SHARE = 1 / 4  # Of the gap's power. With more the loop widens, and with less it narrows.
WIDENING = 0.1
SETTLING = 32  # Cycles after a start, a jump or a gap, in which the tracker is followed as it is.
MOST_STRAY = 0.02  # Of the hum's size. Any more is a change in the hum, and is passed on at once.


def new_smoother() -> dict[str, Any]:
    smoother: dict[str, Any] = dict.fromkeys(("slope", "curvature", "error", "lag"), 0j)
    return smoother | {"power": 0.0, "width": WIDEST, "age": 0}


def smooth(comb: Any, nudge: float, speedup: float) -> None:
    """Set the next cycle's glide, after the oscillator's phase and speed have been steered."""
    comb.used = 0
    for k in range(len(comb.orders)):
        loop, order, tracked = comb.smoothers[k], comb.orders[k], comb.amplitudes[k]
        if tracked != 0:
            comb.used = k + 1
        loop.age = 0 if tracked == 0 or comb.lines[k].jumped or comb.blank else loop.age + 1
        if loop.age < SETTLING:
            comb.smoothed[k], comb.glides[k], loop.width = tracked, 0j, WIDEST
            loop.slope = loop.curvature = loop.error = loop.lag = 0j
            continue
        # Undo the steering, so that it too reaches the output only through the loop.
        back = cmath.rect(1.0, -order * nudge)
        comb.smoothed[k] *= back
        loop.slope = loop.slope * back - 1j * order * speedup * comb.smoothed[k]
        gap = tracked - comb.smoothed[k] - loop.slope / 2  # In the middle of the cycle.
        most = MOST_STRAY**2 * (abs2(tracked) + abs2(comb.amplitudes[0]))
        if abs2(gap) > most:
            comb.smoothed[k] += gap * (1 - math.sqrt(most / abs2(gap)))
        width = _width(loop, gap)
        loop.error += 4 * width * (gap - loop.error)
        loop.curvature = loop.curvature * back + width**3 / 4 * loop.error
        loop.slope += loop.curvature + width**2 * loop.error
        comb.glides[k] = (loop.slope + 1.5 * width * loop.error) / comb.hop


def _width(loop: Any, gap: complex) -> float:
    """A gap that keeps its direction is lag behind the hum. One that does not is jitter."""
    loop.lag += (gap - loop.lag) / MEMORY
    loop.power += (abs2(gap) - loop.power) / MEMORY
    excess = abs2(loop.lag) / (loop.power + TINY) - LAG_SHARE
    loop.width = clip(loop.width * math.exp(WIDENING * excess), NARROWEST, WIDEST)
    return float(loop.width)
