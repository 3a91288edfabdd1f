"""What `identify` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import decibels
from adaptlab.filters import Filter
from adaptlab.jobs.common import counted, share_explained
from adaptlab.results import Summary

if TYPE_CHECKING:
    from scipy.signal import TransferFunction


@dataclass(frozen=True, eq=False)
class InputPath:
    """From one input to the output, as in `Identification` but with only its own poles."""

    numerator: Array
    denominator: Array
    poles: Array
    dead_time: int
    """In samples. For an impulse response, it is found as `delay` is."""


def time_constants(poles: Array, rate: float | None) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(1 / np.maximum(np.log(1 / abs(poles)), 0) / (rate or 1))


@dataclass(frozen=True, repr=False, eq=False)
class Identification(Summary):
    """A linear model: output ≈ lfilter(numerator, denominator, input − balance) + offset.

    With several inputs their parts are summed, and what belongs to each input has a last axis of
    channels.

    Attributes
    ----------
    holds : bool
        Whether the model can be trusted. `verdict` says why not.
    verdict : str
    weights : ndarray
        The impulse response from lag 0, until it has died out. An integrator's is cut off.
    numerator, denominator : ndarray
        Coefficients of z⁻¹. With no poles they are `weights` and [1].
    poles : ndarray
        The roots of the denominator, slowest first. An integrator is exactly 1.
    time_constants : ndarray
        For each pole, the time to decay to 1/e: in seconds if `rate` is known, or else samples.
    gain : float or ndarray
        The steady change in the output for a unit change in the input. An integrator's is infinite.
    gain_error : float or ndarray or None
        Its standard error, taking the model's form as right. None without poles, or if infinite.
    offset : float
    balance : float or ndarray
        The input at which an integrator stands still, and 0 for any other plant.
    frequencies, response : ndarray
        The frequency response, in hertz if `rate` is known, or else cycles a sample.
    delay, peak : int
        The first lag that reaches a tenth of the peak and clears the noise, and the peak's lag.
    first_lag : int
        The weights before this lag are zero. With poles, it is the shortest dead time.
    misfit, batch_misfit : float or None
        Error power over the output's variance on the last `held_out` samples, for this model and
        for an impulse response fitted by batch least squares. None if nothing was held out.
    residual : float
        The same for the final model, on all `samples`.
    samples, held_out : int
    feedback : bool
        Whether the input reacts to the output.
    filter : Filter or None
        The adaptive filter that learned the weights, in `passes` passes. None with poles.
    started_from_batch : bool
        Whether the problem was too large for RLS, so that NLMS began at the batch solution.
    rate : float or None
    fitted : ndarray
        The output of the model as it was before it saw the held-out samples.
    error : ndarray
        The a priori error of the filter's first pass or, with poles, the output minus `fitted`.
    paths : tuple
        For each input, its own `numerator`, `denominator`, `poles` and `dead_time`.
    spikes : tuple of int
        The samples that were taken for spikes, and bridged before any fit or score.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> model = al.identify(x, np.convolve(x, [0, 2, 1])[:500])
    >>> model.delay, round(model.gain, 3), len(model.poles)
    (1, 3.0, 0)
    """

    holds: bool
    verdict: str
    weights: Array
    numerator: Array
    denominator: Array
    poles: Array
    time_constants: Array
    gain: Any
    gain_error: Any
    offset: complex
    balance: Any
    frequencies: Array
    response: Array
    delay: int
    peak: int
    first_lag: int
    misfit: float | None
    batch_misfit: float | None
    residual: float
    samples: int
    held_out: int
    feedback: bool
    filter: Filter | None
    passes: int
    started_from_batch: bool
    rate: float | None
    fitted: Array
    error: Array
    paths: tuple[InputPath, ...] = ()
    spikes: tuple[int, ...] = ()

    def to_scipy(self, channel: int = 0) -> "TransferFunction[Any, Any]":
        """The model as a discrete-time transfer function of SciPy's.

        Parameters
        ----------
        channel : int
            The input to take, counted from 0.

        Returns
        -------
        scipy.signal.dlti
            In powers of z, with a time step of 1 / `rate`, or 1.

        Examples
        --------
        >>> x = np.random.default_rng(0).normal(size=500)
        >>> system = al.identify(x, np.convolve(x, [1, 2, 1])[:500]).to_scipy()
        >>> system.step(n=4)[1][0].ravel().round(3)
        array([1., 3., 4., 4.])
        """
        from scipy.signal import TransferFunction

        numerators = self.numerator.reshape(len(self.numerator), -1)
        checks.count("channel", channel, 0, numerators.shape[1] - 1)
        b, a = numerators[:, channel], self.denominator
        if self.paths:  # A result that 0.2.0 stored has none.
            b, a = self.paths[channel].numerator, self.paths[channel].denominator
        b, a = (np.pad(each, (0, max(len(b), len(a)) - len(each))) for each in (b, a))
        system = TransferFunction(np.ones(1), a, dt=1 / (self.rate or 1))
        # The constructor would drop coefficients below 1e-14, whatever their units.
        system.num = np.trim_zeros(b, "f")
        return system

    def rows(self) -> dict[str, str]:
        onset = counted(self.delay) + (f" ({self.delay / self.rate:.4g} s)" if self.rate else "")
        gains = _listed(self.gain)
        if self.gain_error is not None:
            pairs = zip(*np.atleast_1d(self.gain, self.gain_error), strict=True)
            gains = ", ".join(f"{gain:.4g} ± {error:.2g}" for gain, error in pairs)
        rows = self._form()
        for number, path in enumerate(self.paths if self.paths[1:] else (), 1):
            modes = f"; time constants {self._modes(path.poles)}" * (not self.filter)
            rows[f"input {number}"] = f"a dead time of {counted(path.dead_time)}{modes}"
        rows |= {
            "samples": f"{self.samples:,}" + (f" at {self.rate:g} Hz" if self.rate else ""),
            "spikes ignored": _listed(self.spikes[:12], 12) + ", …" * (len(self.spikes) > 12),
            "delay": f"{onset} to a tenth of the peak, {self.peak} to the peak",
            "gain at 0 Hz": gains,
            "offset": f"{self.offset:.4g}",
            "stands still at": _listed(self.balance) if np.any(self.balance) else "",
        }
        if self.misfit is not None and self.batch_misfit is not None:
            rows["held-out fit"] = f"{_fit(self.misfit)} on the last {self.held_out:,} samples"
            rows["batch least squares"] = _fit(self.batch_misfit)
        else:
            rows["fit"] = f"{_fit(self.residual)} on the samples that it learned from"
        return {label: text for label, text in rows.items() if text} | {"verdict": self.verdict}

    def _form(self) -> dict[str, str]:
        if self.filter:
            how = f"{self.filter} on lags {self.first_lag} to {len(self.weights) - 1}"
            how += f", {self.passes} passes" * (self.passes > 1)
            how += ", started from the batch solution" * self.started_from_batch
            is_short = self.weights.size <= 12 and self.weights.ndim == 1
            return {"filter": how, "weights": _listed(self.weights) if is_short else ""}
        count = counted(len(self.poles), "pole")
        if self.paths[1:]:
            is_shared = len(self.paths[0].poles) == len(self.poles)
            return {"model": count + (", shared by the inputs" if is_shared else " in all")}
        terms = _listed(self.numerator[self.first_lag :], 6)
        return {
            "model": f"{count}, with a dead time of {counted(self.first_lag)}",
            "numerator": f"{terms} (from lag {self.first_lag})" * (self.numerator[0].size == 1),
            "denominator": _listed(self.denominator, 8),
            "time constants": self._modes(self.poles),
        }

    def _modes(self, poles: Array) -> str:
        """One for each real pole or conjugate pair."""
        time, frequency = ("s", "Hz") if self.rate else ("samples", "cycles a sample")
        modes, is_real = [], np.isrealobj(self.weights)
        for pole, constant in zip(poles, time_constants(poles, self.rate), strict=True):
            cycles = np.angle(pole) / (2 * np.pi) * (self.rate or 1)
            kind = " (a damped pair)" if pole.imag and is_real else ""
            if pole != 1 and 2 * np.pi * abs(cycles) * constant > 1:  # Damped by less than 1/√2.
                kind = f" (ringing at {cycles:.4g} {frequency})"
            if pole.imag >= 0 or not is_real:
                modes.append("an integrator" if pole == 1 else f"{constant:.4g} {time}{kind}")
        return ", ".join(modes)


def _listed(values: Any, digits: int = 4) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in np.ravel(values))


def _fit(misfit: float) -> str:
    return f"{-decibels(misfit):.1f} dB ({share_explained(misfit)} of the variance)"
