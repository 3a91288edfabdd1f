"""Hum removal frame by frame."""

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.records import Record
from adaptlab.filters.pickling import ForOneVersion
from adaptlab.jobs.hum.comb import cancel, new_comb
from adaptlab.jobs.hum.harmonics import nominal_frequencies
from adaptlab.jobs.live.frames import checked_frame, like


class HumCanceller(ForOneVersion):
    """Removes mains hum from one channel as it arrives, with no latency.

    It finds and follows the mains by itself, and subtracts only the harmonics that are there. The
    output does not depend on how the signal is cut into frames.

    Parameters
    ----------
    rate : float
        Samples a second.
    mains : float, optional
        The hum's frequency in hertz, to within 2%. By default it is near 50 or 60.
    gaps : bool
        Whether NaN marks a gap, which is passed on and teaches nothing. Otherwise it is an error.

    Attributes
    ----------
    frequency : float or None
        The mains frequency now, or None while there is no hum.
    harmonics : tuple of int
        The multiples of it that are being removed.
    latency : int
        Zero.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(0, 0.1, 5000)
    >>> signal = noise + np.sin(2 * np.pi * 60.1 * np.arange(5000) / 1000)
    >>> canceller = al.HumCanceller(1000)
    >>> cleaned = [canceller.process(frame) for frame in signal.reshape(-1, 20)]
    >>> round(canceller.frequency, 1), canceller.harmonics
    (60.1, (1,))

    References
    ----------
    H. A. P. Blom and Y. Bar-Shalom, "The interacting multiple model algorithm for systems with
    Markovian switching coefficients", IEEE Transactions on Automatic Control 33 (8), 1988.
    """

    latency = 0
    _refusal = "canceller", "Start a new one here"

    def __init__(self, rate: float, *, mains: float | None = None, gaps: bool = False) -> None:
        self.rate = checks.number("rate", rate, above=0)
        self._gaps = gaps
        self._combs = tuple(map(new_comb, nominal_frequencies(self.rate, mains)))
        self.process(np.empty(0))  # So that the first frame does not wait for the compiler.

    def process(self, frame: ArrayLike) -> Array:
        """Clean the next samples.

        Parameters
        ----------
        frame : array of shape (n,) or (n, 1)
            Integers or floats, as many as you like. A bad frame raises an error and is ignored.

        Returns
        -------
        array
            The frame without its hum, in the same shape, scale and type.
        """
        frame = checked_frame("frame", frame, gaps=self._gaps)
        if frame.dtype.kind == "c":
            raise TypeError("hum is cancelled from real signals, and this one is complex")
        signal = frame.astype(float).ravel()
        cancel(self._combs, signal)  # One call, so that Ctrl-C cannot leave half a state.
        return like(signal, frame)

    @property
    def frequency(self) -> float | None:
        return float(self._best["speed"] * self.rate / (2 * np.pi)) if self.harmonics else None

    @property
    def harmonics(self) -> tuple[int, ...]:
        return tuple(map(int, self._best["orders"][self._best["amplitudes"] != 0]))

    @property
    def _best(self) -> Record:
        return max(self._combs, key=lambda comb: float(comb["merit"]))
