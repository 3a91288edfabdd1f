"""Learning the curve by which an overdriven loudspeaker bends its signal."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.history import Signals, energy
from adaptlab.jobs.live.path import Curve, EchoPath
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.spectra import Transform

# The curve's corners, as shares of the reference's peak. Speech spends its time far below that.
CORNERS = 0.7 ** np.arange(7, 0, -1)
LOUD = 0.3  # A stretch that stays below this share of the peak says little of the bend.
OUTGROWN = 1.5  # A peak this much higher needs new corners.
FIRST_WAIT_SECONDS, BACKOFF = 0.25, 1.2  # Between fits. A loudspeaker's curve hardly changes,
LONGEST_WAIT_SECONDS = 1.0  # so once it is known they can be rare.
MEMORY = 0.88  # Per fit. The first, made while the filter was still learning, must soon fade.
RIDGE = 1e-4  # Pulls towards a straight line where the data say nothing.
EVIDENCE = 3.0  # Fits that must have been summed before a curve is used.
# A curve is taken up if it would leave less than the first share of the error, and kept while it
# leaves less than the second.
PAYS, STILL_PAYS = 0.75, 0.9


class Distortion:
    """A Hammerstein model: a piecewise linear curve before the filter, fitted by least squares.

    The curve is the identity plus a sum of ramps. Each ramp of the reference is put through the
    filter, and the error is regressed on the results. Clipping needs two or three such ramps,
    where a polynomial would need many terms and would run wild beyond the loudest sample seen.
    """

    def __init__(self, scales: Scales) -> None:
        self._second, self._taps = scales.second, -(-scales.taps // 2)  # The rest hold little.
        self._length = max(self._taps, scales.second // 8)
        self._transform = Transform(self._length + self._taps - 1, np.dtype(float))
        self._due: float = 0
        self._restart(0.0)

    def _restart(self, peak: float) -> None:
        count = len(CORNERS) + 2
        self._peak, self._fits, self._wait = peak, 0.0, FIRST_WAIT_SECONDS
        self._sums = np.zeros((count + 1, count + 1))  # Of the ramps' echoes and the plain error.

    def _ramps(self, x: Array) -> Array:
        """Rows for x itself, for |x|, which bends the two signs apart, and for each corner."""
        corners = CORNERS.astype(x.dtype)[:, None]
        return np.concatenate([[x, abs(x)], x - x.clip(-corners, corners)])

    def fit(self, path: EchoPath, signals: Signals) -> None:
        """If a fit is due, add the last moments to it, and give the path the curve if it pays."""
        now, start = path.now, path.now - self._length
        if now < self._due:
            return
        self._due = now + self._length
        x = path.straight_inputs(signals.reference, start - self._taps + 1, now) * path.units
        if (peak := abs(x).max()) > OUTGROWN * self._peak:
            self._restart(peak)
        if abs(x[-self._length :]).max() <= LOUD * self._peak:
            return
        self._due = now + self._wait * self._second
        self._wait = min(BACKOFF * self._wait, LONGEST_WAIT_SECONDS)
        # A stretch counts for less the more error it has, so that a talker does not bend the curve.
        error = signals.errors.row(start, now)
        if not (unit := np.sqrt(energy(error))):
            return
        weights = path.weights[: self._taps] * (self._peak / unit)
        ramps = (self._ramps((column / self._peak).astype(np.float32)) for column in x.T)
        echoes = np.sum(list(map(self._transform.convolved, ramps, weights.T)), axis=0)
        plain = (
            error / unit + self._in_use(path) @ echoes
        )  # The error as it would be with no curve.
        rows = np.concatenate([echoes, [plain]])
        self._sums = MEMORY * self._sums + rows @ rows.T
        self._fits = MEMORY * self._fits + 1
        if self._fits >= EVIDENCE:
            path.curve = self._curve(path.curve is not None)

    def _in_use(self, path: EchoPath) -> Array:
        """The ramps' coefficients that come nearest to the path's curve."""
        if path.curve is None:
            return np.zeros(len(CORNERS) + 2)
        x = np.concatenate([-CORNERS, CORNERS, [-1, 1]])
        bend = np.interp(x * self._peak, *path.curve) / self._peak - x
        return np.asarray(np.linalg.lstsq(self._ramps(x).T, bend)[0])

    def _curve(self, in_use: bool) -> Curve | None:
        gram, cross, plain = self._sums[:-1, :-1], self._sums[:-1, -1], self._sums[-1, -1]
        if not gram[0, 0] > 0:
            return None
        coefficients = np.linalg.solve(gram + RIDGE * gram[0, 0] * np.eye(len(gram)), cross)
        straight = plain - cross[0] ** 2 / gram[0, 0]  # A change of gain needs no curve.
        if plain - coefficients @ cross > (STILL_PAYS if in_use else PAYS) * straight:
            return None
        far = 1e6  # Beyond the last corner it goes straight on.
        x = np.concatenate([[-far], -CORNERS[::-1], [0], CORNERS, [far]])
        return x * self._peak, (x + coefficients @ self._ramps(x)) * self._peak
