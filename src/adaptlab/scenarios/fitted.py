"""Scenarios that replay a recorded pair of signals."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import linalg

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.delay import innovations, phase_correlation
from adaptlab.dsp.level import power
from adaptlab.dsp.spectra import transforms
from adaptlab.scenarios.scenario import MAX_LENGTH, Scenario
from adaptlab.scenarios.signals import Recorded

ROWS_PER_WEIGHT = 8  # A fit to fewer would take over an eighth of the noise for the plant.
_EXACT = 1e-12  # A residual below this share of the desired signal's power is rounding.
_CHANCE = 60  # Times the mean. By chance, no squared correlation among millions gets there.
_SEARCHED = 2**20  # Samples, for the delay.


@dataclass(frozen=True, eq=False, repr=False)
class Multichannel(Recorded):
    """A recording with a column for each channel, all played from the same place."""

    def __post_init__(self) -> None:
        self._set(samples=checks.constant("the recording", self.samples, (2,)))

    @cached_property
    def _circular(self) -> Array:
        return np.asarray(np.mean([Recorded(each)._circular for each in self.loop.T], axis=0))


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Scenario):
    """The noise is played from the same place as the input, so each run meets the recorded pair.

    What no filter explains then keeps its place: a tail, or distortion, is loud when the input is.
    """

    input: Recorded
    delay: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.input, Recorded) and self.is_direct):
            raise ValueError("a fitted scenario takes its reference from the recording alone")

    @classmethod
    def of(
        cls,
        reference: ArrayLike,
        desired: ArrayLike,
        taps: int,
        delay: int | None,
        secondary: ArrayLike | None,
    ) -> Self:
        x, d = checks.constant("reference", reference, (1, 2)), checks.constant("desired", desired)
        if len(x) != len(d):
            raise ValueError(
                f"reference has {len(x):,} samples, but desired has {len(d):,}. "
                "If they start together, cut both to the shorter"
            )
        x, own_taps = x.reshape(len(x), -1), checks.count("taps", taps)
        paths = _paths(secondary)
        taps = own_taps + int(abs(paths).sum(axis=1).argmax())  # The filter's, and then the path.
        for name, values in (("reference", x), ("desired signal", d)):
            if not values.any():
                raise ValueError(f"the {name} is silent")
        spare = _spare_samples(x, taps)
        if delay is not None:
            delay = checks.count("delay", delay, least=-spare, most=spare)
        else:
            delay = _bulk_delay(_through(paths, x), d, own_taps)
            delay = delay if secondary is None else max(delay, 0)  # Sound can't be held back.
        x, d = aligned(x, d, delay)
        weights, residual = _fit(x, d, taps)
        noise = Recorded(residual) if power(residual) > _EXACT * power(d) else 0.0
        if x.shape[1] == 1:
            return cls(Recorded(x[:, 0]), weights[:, 0], noise, delay=delay)
        return cls(Multichannel(x), weights, noise, delay=delay)

    def __repr__(self) -> str:
        length, taps = len(self.input.loop), len(self.response)
        return f"Scenario.fitted({length:,} samples, taps={taps}, delay={self.delay})"

    @property
    def pair(self) -> tuple[Array, Array]:
        """The reference and the desired signal, with the delay applied."""
        return self.input.loop, self._unlooped

    @cached_property
    def _unlooped(self) -> Array:
        return self.excerpt(0, len(self.input.loop))[1]

    def excerpt(self, start: int, length: int) -> tuple[Array, Array]:
        """A part of the pair, less the echo of earlier samples, which a new filter has not seen."""
        part, plant = slice(start, start + length), self.response.reshape(len(self.response), -1)
        echo = scipy.signal.oaconvolve(self._columns[part], plant, axes=0).sum(axis=1)[:length]
        noise = self.noise.loop[part] if self.replays else 0.0  # type: ignore[union-attr]
        return self.input.loop[part], echo + noise

    def residual(self, taps: int, secondary: ArrayLike | None = None) -> Array:
        """What the best fixed filter leaves, if its output passes through that path."""
        return _fit(_through(_paths(secondary), self._columns), self.pair[1], taps)[1]

    def memories(self, runs: int, rng: np.random.Generator) -> dict[str, Array]:
        memories, places = super().memories(runs, rng), self.input.memory(runs, rng)
        memories["input_memory"] = places * self.channels + np.arange(self.channels)
        return memories | ({"noise_memory": places} if self.replays else {})

    @cached_property
    def desired_power(self) -> float:
        return power(self._looped) + (0.0 if self.replays else self.noise_power)

    @cached_property
    def desired_peak(self) -> float:
        return float(abs(self._looped).max())

    def fits(self, taps: int) -> bool:
        """A longer filter may explain some of the noise."""
        return taps == len(self.response) if self.replays else super().fits(taps)

    def covariance(self, taps: int) -> Array:
        checks.count("taps in a scenario", taps * self.channels, most=MAX_LENGTH)
        return _circular_gram(self._columns, taps).conj() / len(self._columns)

    def reference_power(self, taps: int) -> float:
        return self.input.power

    def wiener(self, taps: int) -> Array:
        if self.fits(taps):
            return super().wiener(taps)
        if taps not in self._solutions:
            self._solutions[taps] = _fit(self._columns, self._looped, taps)[0].ravel()
        return self._solutions[taps].copy()

    def minimum_mse(self, taps: int) -> float:
        if self.fits(taps):
            return self.noise_power
        output = _circular_output(self._columns, self.wiener(taps).reshape(taps, -1))
        return power(self._looped - output) + (0.0 if self.replays else self.noise_power)

    @property
    def replays(self) -> bool:
        """Not if the noise has been replaced, as `design` does where there is none."""
        return isinstance(self.noise, Recorded) and len(self.noise.loop) == len(self.input.loop)

    @property
    def _columns(self) -> Array:
        return self.input.loop.reshape(len(self.input.loop), -1)

    @cached_property
    def _looped(self) -> Array:
        """As much of the desired signal as is the same each time round the loop."""
        output = _circular_output(self._columns, self.response.reshape(len(self.response), -1))
        return output + self.noise.loop if self.replays else output  # type: ignore[union-attr]


def aligned(reference: Array, desired: Array, delay: int) -> tuple[Array, Array]:
    """The samples that overlap once the reference is delayed, or if negative, the other is."""
    early, late = max(-delay, 0), max(delay, 0)
    return reference[early : len(reference) - late], desired[late : len(desired) - early]


def _paths(secondary: ArrayLike | None) -> Array:
    """A column for each loudspeaker."""
    paths = checks.constant("secondary", [1.0] if secondary is None else secondary, (1, 3))
    if paths.shape[1:2] not in ((), (1,)):
        raise ValueError("a recorded pair has one microphone, and this secondary path has several")
    return paths.reshape(len(paths), -1)


def _through(paths: Array, x: Array) -> Array:
    return np.hstack([scipy.signal.lfilter(path, [1.0], x, axis=0) for path in paths.T])


def _spare_samples(x: Array, taps: int) -> int:
    """How many more there are than a fit needs."""
    weights = checks.count("taps × channels in a scenario", taps * x.shape[1], most=MAX_LENGTH)
    if len(x) < (needed := ROWS_PER_WEIGHT * weights + taps):
        raise ValueError(f"fitting {taps} taps takes {needed:,} samples, not {len(x):,}")
    return len(x) - needed


def _bulk_delay(x: Array, d: Array, taps: int) -> int:
    """Zero, unless the strongest path lies outside the taps, and reaching it clearly pays."""
    x, d = x[:_SEARCHED] - x.mean(axis=0), d[:_SEARCHED] - d.mean()
    reach = min(len(d) // 2, _spare_samples(x, taps) - taps)
    if reach <= 0 or not (x.any() and d.any()):
        return 0
    lags = np.arange(-reach, reach + 1)
    white = np.column_stack([innovations(each)[0] for each in x.T if each.any()])
    strength = phase_correlation(white, innovations(d)[0], lags)
    peak = int(lags[strength.argmax()])
    if 0 <= peak < taps or not strength.max() > _CHANCE * strength.mean():
        return 0
    early, late = aligned(x, d, peak)
    if peak < 0 and any(np.ptp(abs(late - each)) < 1e-9 * abs(late).max() for each in early.T):
        return 0  # The desired signal is the reference's own future, which is to be predicted.

    def left(reference: Array, desired: Array) -> float:
        return power(_fit(reference, desired, taps)[1]) / (power(desired) or math.nan)

    # A path may rise to its peak at once, as in a room, or slowly, as through a filter.
    delays = {peak - lead for lead in (taps // 8, taps // 4, taps // 2)}
    shares = {delay: left(*aligned(x, d, delay)) for delay in delays}
    best = min(shares, key=shares.__getitem__)
    as_it_is = left(aligned(x, x, best)[1], aligned(d, d, best)[1])  # On the same desired samples.
    pays = as_it_is - shares[best] > 0.1 * min(as_it_is, 1 - shares[best]) + _EXACT
    return best if pays else 0


def _fit(x: Array, d: Array, taps: int) -> tuple[Array, Array]:
    """Least-squares weights and their residual, which keeps any offset, as a filter's would.

    The first rows lack a past. In a loop they are given the recording's end, and no noise.
    """
    _spare_samples(x, taps)
    wrapped = np.concatenate([x[len(x) - taps + 1 :], x[:taps]])
    first = sliding_window_view(wrapped, taps, axis=0)[:-1, :, ::-1].swapaxes(1, 2)
    first = first.reshape(taps - 1, taps * x.shape[1])
    gram = _circular_gram(x, taps) - first.conj().T @ first
    target, (forward, inverse, _) = np.pad(d[taps - 1 :], (taps - 1, 0)), transforms(x, d)
    cross = inverse(forward(target)[:, None] * forward(x, axis=0).conj(), len(x), axis=0)[:taps]
    energies, variations = gram.diagonal().real, np.tile(x.var(axis=0), taps)

    def solved(noise_share: float) -> tuple[Array, Array]:
        ridge = len(gram) * (1e-14 * energies + noise_share * variations) + np.finfo(float).tiny
        factor = linalg.cho_factor(gram + np.diag(ridge), overwrite_a=True)
        weights = linalg.cho_solve(factor, cross.ravel()).reshape(taps, -1)
        residual = d - _circular_output(x, weights)
        residual[: taps - 1] = residual[taps - 1 :].mean()
        return weights, residual

    # In a band that the input leaves empty, plain least squares would fit the noise with huge
    # weights. This ridge is the prior that no band has much more gain than the whole.
    return solved(float(solved(0.0)[1].var() / (d.var() or math.inf)))


def _circular_gram(x: Array, taps: int) -> Array:
    """Σ conj(u) uᵀ over the regressors u of a loop, with channels interleaved."""
    forward, inverse, _ = transforms(x)
    spectra, channels = forward(x, axis=0), x.shape[1]
    lags = np.subtract.outer(np.arange(taps), np.arange(taps)) % len(x)
    gram = np.empty((taps, channels, taps, channels), x.dtype)
    for a, b in np.ndindex(channels, channels):
        gram[:, a, :, b] = inverse(spectra[:, a].conj() * spectra[:, b], len(x))[lags]
    return gram.reshape(taps * channels, -1)


def _circular_output(x: Array, weights: Array) -> Array:
    forward, inverse, _ = transforms(x, weights)
    spectra = forward(x, axis=0) * forward(weights, len(x), axis=0)
    return np.asarray(inverse(spectra.sum(axis=1), len(x)))
