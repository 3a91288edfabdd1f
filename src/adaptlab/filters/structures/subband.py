"""Full-band weights that adapt band by band, which undoes the input's colour."""

from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere, copy, delay, dot, energy, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, Signal, State
from adaptlab.filters.rule import describe
from adaptlab.filters.structures.base import Wrapper

OVERLAP = 8  # The length of an analysis filter, over the number of bands.
PEAK_MEMORY = 4  # Of a band's peak energy, in lengths of the delay line.
LULL, SPILL = 0.5, 0.05  # A band is weak below these shares of its own peak, or of a neighbour's.


class Subband(Wrapper):
    """The normalised subband filter, with no delay: the output is that of full-band weights.

    A bank of filters splits the reference into uᵢ and the desired signal into dᵢ. Once every
    `bands` samples the law takes a step on each band in turn. With `NLMS` that is

    w ← w + step · (dᵢ − w · uᵢ) conj(uᵢ) / (regularization + ‖uᵢ‖²)

    Lee and Gan add up these steps, taking the bands to be orthogonal. Taken in turn they are then
    the same, and they also stay stable where the bands are not, as on a tone or with few taps.

    If the law's regularization is left out, a weak band has its error scaled down, or it would
    fit the noise: in a lull of its own, or where it holds little but a neighbour's spill.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of the delay line.
    bands : int
        More bands whiten the input better. Adapting waits 8 samples for each, after the start and
        after a stream has been frozen, while the analysis filters fill.

    References
    ----------
    K. A. Lee and W. S. Gan, "Improving convergence of the NLMS algorithm using constrained subband
    updates", IEEE Signal Processing Letters 11(9), 2004.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.Subband(al.NLMS(2), bands=4).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(2)
    array([1., 2.])
    """

    bands: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("bands", self.bands, most=256)
        law = self.filter
        if isinstance(law, Wrapper) or law.needs_delay_line or law.output_count > 1:
            raise TypeError(
                f"Subband needs a law that takes any regressor, such as NLMS, not {law}"
            )
        scaled = *law.scaled_state, "analysis.desired"
        vars(self).update(linear=law.linear, blind=law.blind, scaled_state=scaled)

    needs_delay_line = True

    def law_for(self, signal: Signal) -> Filter:
        bands = Signal(signal.power, signal.channels, signal.dtype, centre=signal.centre)
        if not describe(law := self.filter.prepared(bands)).suits_a_structure:
            raise TypeError(f"Subband needs a filter whose output is weights · x, not {law}")
        return law

    @property
    def bank(self) -> Array:
        """Cosine-modulated root raised cosines, whose powers add up to a flat response.

        Each has unit norm, so that a band of white noise has the reference's power.
        """
        if self.bands == 1:
            return np.ones((1, 1), self.signal.dtype)
        band = np.arange(self.bands)[:, None]
        time = (np.arange(OVERLAP * self.bands) + 0.5) / self.bands - OVERLAP / 2
        # The taper keeps a loud tone out of the far bands, which would magnify their noise on it.
        prototype = (np.sinc(time + 0.5) + np.sinc(time - 0.5)) * np.kaiser(len(time), 4)
        bank = prototype * np.cos(np.pi * ((band + 0.5) * time + (-1) ** band / 4))
        return np.asarray(bank / np.linalg.norm(bank, axis=1, keepdims=True), self.signal.dtype)

    def start(self) -> dict[str, Any]:
        """The law's own state, so that the weights are its weights."""
        span, state = self.bank.shape[1], dict(describe(self.law).initial_state())
        state["analysis"] = {
            "reference": self.zeros(self.signal.channels, span + self.taps - 1),
            "desired": self.zeros(span),
            "regressors": self.zeros(self.bands, self.size),
            "peaks": np.zeros(self.bands),
            "older": self.zeros(self.size),
            "due": 0,  # Samples until the next update, or 0 if the lines have missed some.
            "fresh": 0,  # How many taps of each band that update must work out.
        }
        return state

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        return dict(self.law._readable(state))

    def load_weights(self, state: Record, weights: Array) -> None:
        self.law.load_weights(state, weights)

    def resume(self, state: Record) -> None:
        state["analysis"]["due"] = 0

    def follow_level(self, state: State, power: float) -> None:
        self.law.follow_level(state, power)

    def blind_target(self, output: Value) -> Value:
        return self.law.blind_target(output)

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        lines, channels, unseen = state.analysis, len(state.analysis.reference), 1
        if lines.due == 0:
            lines.due, lines.fresh, unseen = len(lines.desired), self.taps, self.taps

        # Each sample goes straight to the place that it must have at the next update.
        lines.due -= 1
        lines.desired[lines.due] = desired
        for c in range(channels):
            for k in range(unseen):
                lines.reference[c, lines.due + k] = x[k * channels + c]

        if lines.due == 0:
            for i in range(self.bands):
                _analyse(lines, self.bank[i], lines.regressors[i])
                wanted = dot(lines.desired, self.bank[i])
                if self.is_damped:
                    wanted = self.damped(state, i, wanted)
                self.law.update(state, lines.regressors[i], wanted)
            self.law.expose_weights(state)
            for c in range(channels):
                delay(lines.reference[c], self.bands)
            delay(lines.desired, self.bands)
            lines.due, lines.fresh = self.bands, min(self.bands, self.taps)
        return error

    @property
    def is_damped(self) -> bool:
        return self.restarts and self.bands > 1

    def damped(self, state: State, band: int, wanted: Value) -> Value:
        """The desired sample that leaves the law the band's error, scaled down if it is weak."""
        regressor, peaks = state.analysis.regressors[band], state.analysis.peaks
        now, decay = energy(regressor), min(self.bands / (PEAK_MEMORY * self.taps), 1.0)
        peaks[band] = max(now, peaks[band] + decay * (now - peaks[band]))
        beside = max(peaks[max(band - 1, 0)], peaks[min(band + 1, self.bands - 1)])
        enough = max(LULL * peaks[band], SPILL * beside)
        if anywhere(now < enough):
            error = wanted - dot(state.weights, regressor)
            wanted -= where(now < enough, 1 - now / enough, 0.0) * error
        return wanted


def _analyse(lines: State, response: Array, regressor: Array) -> None:
    """Bring a band's regressor up to date."""
    channels = len(lines.reference)
    places = lines.fresh * channels
    copy(lines.older, regressor)  # Two forward copies are vectorised, and a shift in place is not.
    copy(window(regressor, places, len(regressor) - places), lines.older)
    for c in range(channels):
        for k in range(lines.fresh):
            samples = window(lines.reference[c], k, len(response))
            regressor[k * channels + c] = dot(samples, response)
