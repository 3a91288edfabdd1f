"""What `identify` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import decibels
from adaptlab.filters import Filter
from adaptlab.jobs.choosing import counted, share_explained
from adaptlab.results import Summary

if TYPE_CHECKING:
    from scipy.signal import TransferFunction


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
        The weights before this lag are zero. With poles, it is the dead time.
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
        b = numerators[:, checks.count("channel", channel, 0, numerators.shape[1] - 1)]
        length = max(len(b), len(self.denominator))
        b, a = (np.pad(each, (0, length - len(each))) for each in (b, self.denominator))
        system = TransferFunction(np.ones(1), a, dt=1 / (self.rate or 1))
        # The constructor would drop coefficients below 1e-14, whatever their units.
        system.num = np.trim_zeros(b, "f")
        return system

    def rows(self) -> dict[str, str]:
        seconds = f" ({self.delay / self.rate:.4g} s)" if self.rate else ""
        rows = self._form() | {
            "samples": f"{self.samples:,}" + (f" at {self.rate:g} Hz" if self.rate else ""),
            "delay": f"{counted(self.delay)}{seconds}; the response peaks at lag {self.peak}",
            "gain at 0 Hz": self._gains(),
            "offset": f"{self.offset:.4g}",
        }
        if np.any(self.balance):
            rows["stands still at"] = _listed(np.atleast_1d(self.balance))
        if self.misfit is not None and self.batch_misfit is not None:
            rows["held-out fit"] = f"{_fit(self.misfit)} on the last {self.held_out:,} samples"
            rows["batch least squares"] = _fit(self.batch_misfit)
        else:
            rows["fit"] = f"{_fit(self.residual)} on the samples that it learned from"
        return rows | {"verdict": self.verdict}

    def _form(self) -> dict[str, str]:
        if self.filter:
            lags = f"lags {self.first_lag} to {len(self.weights) - 1}"
            passes = f", {self.passes} passes" if self.passes > 1 else ""
            passes += ", started from the batch solution" * self.started_from_batch
            rows = {"filter": f"{self.filter} on {lags}{passes}"}
            is_short = self.weights.size <= 12 and self.weights.ndim == 1
            return rows | ({"weights": _listed(self.weights)} if is_short else {})
        count = "1 pole" if len(self.poles) == 1 else f"{len(self.poles)} poles"
        rows = {"model": f"{count}, with a dead time of {counted(self.first_lag)}"}
        if self.numerator.ndim == 1:
            terms = _listed(self.numerator[self.first_lag :], 6)
            rows["numerator"] = f"{terms} (from lag {self.first_lag})"
        rows["denominator"] = _listed(self.denominator, 8)
        return rows | {"time constants": ", ".join(self._modes())}

    def _gains(self) -> str:
        if self.gain_error is None:
            return _listed(np.atleast_1d(self.gain))
        pairs = zip(*np.atleast_1d(self.gain, self.gain_error), strict=True)
        return ", ".join(f"{gain:.4g} ± {error:.2g}" for gain, error in pairs)

    def _modes(self) -> Iterable[str]:
        """One for each real pole or conjugate pair."""
        time, frequency = ("s", "Hz") if self.rate else ("samples", "cycles a sample")
        for pole, constant in zip(self.poles, self.time_constants, strict=True):
            cycles = np.angle(pole) / (2 * np.pi) * (self.rate or 1)
            if pole == 1:
                yield "an integrator"
            elif pole.imag >= 0 or np.iscomplexobj(self.denominator):
                kind = f" (ringing at {cycles:.4g} {frequency})"
                if 2 * np.pi * abs(cycles) * constant <= 1:  # Damped by 1/√2 or more: no resonance.
                    kind = (
                        " (a damped pair)" if pole.imag and np.isrealobj(self.denominator) else ""
                    )
                yield f"{constant:.4g} {time}{kind}"


def _listed(values: Array, digits: int = 4) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in values)


def _fit(misfit: float) -> str:
    return f"{-decibels(misfit):.1f} dB ({share_explained(misfit)} of the variance)"
