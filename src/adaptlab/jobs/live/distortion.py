"""Learning the curve by which an overdriven loudspeaker bends its signal."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import Record
from adaptlab.dsp.least_squares import regress
from adaptlab.dsp.level import power
from adaptlab.dsp.spectra import single
from adaptlab.jobs.live.history import span
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.reading import RAMPS, convolved, ramps
from adaptlab.jobs.live.scales import Scales

WORTH_A_CURVE = 4.0  # Distortion shows only once the filter takes out this much of the power.
LOUD = 0.3  # A stretch that stays below this share of the peak says little of the bend.
OUTGROWN = 1.5  # A peak this much higher needs new corners.
# Between fits. A loudspeaker's curve hardly changes, so once it is known they can be rare.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.2, 4.0
BACKOFF, STRAIGHT_BACKOFF = 1.2, 2.0  # The wait grows faster while no curve would help at all.
MEMORY = 0.88  # Per fit. The first, made while the filter was still learning, must soon fade.
RIDGE = 1e-4  # Pulls towards a straight line where the data say nothing.
_QR_ROWS = 256
EVIDENCE = 3.0  # Fits that must have been summed before a curve is used.
# A curve is taken up if it would leave less than the first share of what a changing gain leaves,
# and kept while it leaves less than the second. At first, most of the error is the filter's own.
PAYS, STILL_PAYS = 0.88, 0.94
GAIN_TERMS = 3  # Over a stretch, the gain of a compressor or a gain control is about a parabola.


class Distortion:
    """A Hammerstein model: a piecewise linear curve before the filter, fitted by least squares.

    The curve is the identity plus a sum of ramps. Each ramp of the reference is put through the
    filter, and the error is regressed on the results. Clipping needs two or three such ramps,
    where a polynomial would need many terms and would run wild beyond the loudest sample seen.
    """

    def __init__(self, scales: Scales) -> None:
        self._second, self._length = scales.second, scales.second // 8
        self._taps = -(-scales.taps // 2)  # The rest hold little.
        self._due: float = 0
        self._restart(0.0)

    def _restart(self, peak: float) -> None:
        self._peak, self._fits, self._wait, self._backoff = peak, 0.0, FIRST_WAIT_SECONDS, BACKOFF
        # Few columns with the same sums as all the past: whole, and less what a gain explains.
        self._past = np.zeros((2, RAMPS + 1, 0))

    def fit(self, path: EchoPath, saved: EchoPath | None, history: Record) -> None:
        """If a fit is due, add the last moments to it, and give the path the curve if it pays.

        The weights are the `saved` path's. The present ones have already absorbed those moments.
        """
        if (now := path.now) < self._due or not saved or path.reduction < WORTH_A_CURVE:
            return
        start, microphone = now - self._length, path["microphone"]
        self._due, weights = now + self._length, saved.weights[microphone, : self._taps]
        x = saved.inputs(history, start - len(weights) + 1, now)
        if (peak := abs(x).max()) > OUTGROWN * self._peak:
            self._restart(peak)
        heard = span(history["desired"][microphone], start, now)
        if abs(x[-self._length :]).max() <= LOUD * self._peak or not (unit := power(heard) ** 0.5):
            return
        self._due = now + self._wait * self._second
        self._wait = min(self._backoff * self._wait, LONGEST_WAIT_SECONDS)
        pairs = zip(single(x.T / self._peak), single(weights.T * (self._peak / unit)), strict=True)
        echoes = np.sum([convolved(ramps(x), w) for x, w in pairs], axis=0)
        straight = heard / unit - echoes[-2]  # The error as it would be with no curve.
        # A stretch counts for less the more error it has, so that a talker does not bend the curve.
        error = straight - saved["curve"] @ echoes * (saved["peak"] == self._peak)
        rows = np.vstack([echoes, straight]) / (error.std() + 1e-6)
        rows -= rows.mean(axis=1, keepdims=True)
        time = np.linspace(-1, 1, self._length)
        gains = [rows[-3] * time**k for k in range(GAIN_TERMS)]
        # In the triangular factor, all that the gains explain is in the first columns.
        whole = _triangular_factor(np.vstack([*gains, rows]).T).T[GAIN_TERMS:]
        bent = whole * (np.arange(whole.shape[1]) >= GAIN_TERMS)
        past = np.dstack([MEMORY**0.5 * self._past, [whole, bent]])
        self._past = np.swapaxes(np.linalg.qr(past.swapaxes(1, 2), "r"), 1, 2)
        self._fits = MEMORY * self._fits + 1
        if self._fits >= EVIDENCE:
            self._choose(path)

    def _choose(self, path: EchoPath) -> None:
        """Gain control makes loud stretches softer too, so only what no gain explains counts."""
        whole, bent = self._past
        ridge = (RIDGE * whole[-3] @ whole[-3]) ** 0.5 * np.eye(RAMPS + 1, RAMPS)
        whole, bent = np.hstack([whole, ridge]), np.hstack([bent, ridge])
        rows, error = bent[:-1], bent[-1]
        left, straight = power(error - regress(rows, error) @ rows), power(error)
        pays = left < (STILL_PAYS if path["peak"] else PAYS) * straight
        path["curve"], path["peak"] = regress(whole[:-1], whole[-1]) * pays, self._peak * pays
        self._backoff = BACKOFF if left < STILL_PAYS * straight else STRAIGHT_BACKOFF


def _triangular_factor(tall: Array) -> Array:
    """R of its QR, by blocks. In one piece it would wake BLAS's threads, which then spin."""
    columns = tall.shape[1]
    while len(tall) > _QR_ROWS:
        blocks = np.pad(tall, ((0, -len(tall) % _QR_ROWS), (0, 0))).reshape(-1, _QR_ROWS, columns)
        tall = np.reshape(np.linalg.qr(blocks, "r"), (-1, columns))
    return np.asarray(np.linalg.qr(tall, "r"))
