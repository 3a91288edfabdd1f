"""The live canceller."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.filters.pickling import ForOneVersion
from adaptlab.jobs.live.distortion import Distortion
from adaptlab.jobs.live.engines import Engine
from adaptlab.jobs.live.frames import checked_frame, returned_as
from adaptlab.jobs.live.history import new_history
from adaptlab.jobs.live.loop import advance, new_loop
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.playback import Playback
from adaptlab.jobs.live.scales import SOUND_RATE, Scales, usual_filter
from adaptlab.jobs.live.search import DelaySearch, load_search
from adaptlab.jobs.live.supervisor import Supervisor
from adaptlab.jobs.live.suppressor import Suppressor

MAX_CHANNELS = 64
MAX_HISTORY = 2**24  # The longest delay times the channels: about 400 MB of history.
FASTEST_SOUND = 768_000


class Canceller(ForOneVersion):
    """Removes the echo of a reference from a signal, frame by frame, with nothing to tune.

    It finds each channel's delay, and follows slips, clock drift and changes of the room. An output
    depends on no later sample, nor on how the signals are cut into frames. It can be copied, and
    pickled for the same version of adaptlab.

    Parameters
    ----------
    rate : float or None
        Samples a second. Below 4000, or with None, the path is taken to be a sensor's short one.
    channels : int
        Of the reference.
    suppress : bool
        Also mute the echo that the filter leaves, and model a loudspeaker that distorts.
    microphones : int
        Of an array, whose frames then have a column for each. They share the delay and the drift.
    filter : Filter, optional
        The adaptive filter, in place of a quarter of a second of `FrequencyKalman`.
    weights : array, optional
        An earlier canceller's `weights`, to start from. Its `delay` is then only where to start.
    delay, drift : optional
        Fix the echo's delay in samples, or its growth per sample, instead of finding them.
    max_delay : int, optional
        The longest delay to search, in samples. Left out, it is two seconds.
    dtype : float or complex
        Whether the frames may be complex.
    gaps : bool
        Take NaN for a missing sample, instead of refusing it. Nothing is learned from one.

    Attributes
    ----------
    latency : int
        Samples by which the output is late: 0, or under 16 ms with suppression.

    Examples
    --------
    >>> far = np.random.default_rng(0).normal(size=32_000)
    >>> mic = 0.5 * np.r_[np.zeros(3000), far[:-3000]]
    >>> canceller = al.Canceller(16_000)
    >>> for n in range(0, 32_000, 160):
    ...     cleaned = canceller.process(far[n : n + 160], mic[n : n + 160])
    >>> canceller.delay, bool(cleaned.std() < 0.01)
    (3000.0, True)

    References
    ----------
    C. Knapp and G. Carter, "The generalized correlation method for estimation of time delay", IEEE
    Transactions on Acoustics, Speech, and Signal Processing 24 (4), 1976.

    A. Spriet, I. Proudler, M. Moonen and J. Wouters, "Adaptive feedback cancellation in hearing
    aids with linear prediction of the desired signal", IEEE Transactions on Signal Processing 53
    (10), 2005.
    """

    _refusal = "canceller", "Load it there, and start one here from its weights and delay"

    def __init__(
        self,
        rate: float | None,
        channels: int = 1,
        suppress: bool = False,
        *,
        microphones: int = 1,
        filter: Filter | None = None,
        weights: ArrayLike | None = None,
        delay: float | None = None,
        drift: float | None = None,
        max_delay: int | None = None,
        dtype: DTypeLike = float,
        gaps: bool = False,
    ) -> None:
        self.rate = rate = None if rate is None else checks.number("rate", rate, above=0)
        self.channels = checks.count("channels", channels, most=MAX_CHANNELS)
        self.microphones = checks.count("microphones", microphones, most=MAX_CHANNELS)
        if not isinstance(filter, Filter | None):
            raise TypeError(f"filter must be a filter, such as NLMS(512), not {filter!r}")
        self.filter = filter or usual_filter(rate, self.channels)
        most = MAX_HISTORY // (self.channels + self.microphones - 1)
        if weights is not None:
            if delay is None:
                raise TypeError("weights need the delay of their peak: give delay= too")
            weights = checks.samples("weights", weights, (1, 2, 3))
            # A canceller that has found nothing has nothing to pass on.
            is_cold = math.isnan(delay) or not weights.any()
            delay = None if is_cold else checks.number("delay", float(delay), least=0, most=most)
        elif delay is not None:
            delay = checks.count("delay", delay, 0, most)
        if max_delay is not None:
            max_delay = checks.count("max_delay", max_delay, 1, most)
        if drift is not None:
            drift = checks.number("drift", drift, least=-0.01, most=0.01)
        is_complex = np.dtype(dtype).kind == "c" or self.filter.is_complex
        self._gaps, self._dtype = gaps, np.dtype(complex if is_complex else float)
        if suppress and (is_complex or not SOUND_RATE <= (rate or 0) <= FASTEST_SOUND):
            raise ValueError("suppress is for sound: real samples, at a rate from 4 to 768 kHz")

        self._scales = scales = Scales.of(rate, self.filter.taps, max_delay, math.ceil(delay or 0))
        sizes = self.channels, self.microphones
        engine = Engine(self.filter, *sizes, self._dtype, scales.tick)
        self._history = new_history(*sizes, scales, self._dtype)
        self._loop = new_loop(*sizes, scales, self._dtype)
        path, search = EchoPath(engine, scales), DelaySearch(self._history, scales)
        path["drift"], path["clock.runs"] = drift or 0.0, drift is None
        path["lags"], warm = max((delay or 0) - scales.lead, 0), None
        if weights is not None and delay is not None:
            path["lags"], warm = self._aligned(weights, delay)
        searches = delay is None or weights is not None
        records = self._loop, self._history, scales
        self._supervisor = Supervisor(path, warm, search if searches else None, *records)
        self._playback = Playback(self.channels, scales, self._dtype)
        self._suppressor = Suppressor(rate, *sizes) if suppress and rate else None
        self._distortion = Distortion(scales) if suppress else None
        self.latency = self._suppressor.latency if self._suppressor else 0
        self._link()

    def _aligned(self, given: Array, delay: float) -> tuple[Array, Array]:
        """Each channel's lag, and its weights from there, for a path with its peak at `delay`."""
        sizes, scales = (self.channels, self.microphones), self._scales
        if (*given.shape[1:], 1, 1)[:2] != sizes:
            raise ValueError(
                f"weights need shape (taps, {sizes[0]}, {sizes[1]}), not {given.shape}"
            )
        if given.dtype.kind == "c" and self._dtype.kind != "c":
            raise TypeError("weights are complex, which needs a Canceller with dtype=complex")
        given = given.reshape(-1, *sizes).transpose(2, 0, 1)
        heights = abs(given[np.linalg.norm(given, axis=(1, 2)).argmax()])
        peaks = heights.argmax(axis=0)
        first = delay - peaks[np.linalg.norm(heights, axis=0).argmax()]
        starts = np.maximum(np.minimum(peaks - scales.lead, len(heights) - scales.taps), 0)
        starts = np.maximum(starts, math.ceil(-first))
        padded = np.pad(given, ((0, 0), (0, starts.max() + scales.taps), (0, 0)))
        taps = starts + np.arange(scales.taps)[:, None]
        return first + starts, np.take_along_axis(padded, taps[None], 1)

    def _link(self) -> None:
        """Load or compile all the code that frames will need, so that none waits."""
        path, nothing = self._supervisor.path, np.empty((0, 1), self._dtype)
        path.engine.link(path.state, self._history)
        path.run(self._history, path.now)
        path.inputs(self._history, 0, 0)
        load_search(self._dtype)
        run, suppress = path.engine.address, (0, 0)
        if self._suppressor:
            suppress = self._suppressor.address(self._loop, self._history, path.state, nothing)
        records = self._loop, self._history, path.state
        examples = *records, (*run, 0), suppress, nothing, nothing, (0.0, 0.0), True
        self._code = advance.specialised(*examples), *run, suppress

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_code"}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._link()

    def process(self, reference: ArrayLike, desired: ArrayLike) -> Array:
        """Clean the next frame.

        Parameters
        ----------
        reference : array of shape (n,) or (n, channels)
            What was sent to the loudspeaker. Any n will do, and integers as well as floats.
        desired : array of shape (n,) or (n, microphones)
            What the microphone heard meanwhile.

        Returns
        -------
        ndarray
            `desired` without the echo, `latency` samples late, in the same shape, scale and type.
            A bad frame raises an error, and leaves the canceller as it was.
        """
        x = self._checked("reference", reference, self.channels)
        d = self._checked("desired", desired, self.microphones)
        if len(x) != len(d):
            raise ValueError(f"reference has {len(x)} samples but desired has {len(d)}")
        return self._clean(x, d)

    def play(self, reference: ArrayLike) -> None:
        """Queue a frame of the reference for `capture`, as it goes to the sound card.

        It may be called from another thread than `capture`, and with frames of another size.

        Examples
        --------
        >>> canceller = al.Canceller(16_000)
        >>> canceller.play(np.zeros(512, np.int16))
        >>> canceller.capture(np.ones(160, np.int16)).shape
        (160,)
        """
        if len(frame := self._checked("reference", reference, self.channels)):
            self._playback.put(frame)

    def capture(self, desired: ArrayLike) -> Array:
        """As `process`, with the reference that `play` has queued. Where there is none, silence."""
        return self._clean(None, self._checked("desired", desired, self.microphones))

    @property
    def status(self) -> str:
        """ "searching" until it has found an echo, then "found", or "lost" while it is off it."""
        supervisor = self._supervisor
        if not supervisor.found:
            return "searching"
        return "lost" if supervisor.lost or supervisor.early else "found"

    @property
    def reason(self) -> str:
        """Why the status is not "found", in a sentence for a log. It is empty when all is well."""
        supervisor, reach = self._supervisor, self._scales.reach
        if self.status == "found":
            return ""
        if supervisor.early:
            return "The echo comes before its reference. Give the reference sooner."
        if self._loop["onset"] < 0:
            return "The reference has been silent."
        if not supervisor.found:
            return f"No echo has been heard within {reach} samples of the reference."
        return (
            f"The echo has stopped, changed, or moved. Delays up to {reach} samples are searched."
        )

    @property
    def delays(self) -> Array:
        """For each channel, the samples by which its echo's peak now comes after it."""
        path = self._supervisor.path
        return np.where(self._supervisor.found, path.lags_at(path.now) + path.peaks, np.nan)

    @property
    def delay(self) -> float:
        """The delay of the channel with the strongest path. It is NaN until an echo is found."""
        return float(self.delays[self._strongest])

    @property
    def drift(self) -> float:
        """The growth of the delay per sample. It is zero until compensating for one has paid."""
        return float(self._supervisor.path["drift"])

    @property
    def reduction(self) -> float:
        """The power that came in over that which went out, in the last tenth of a second or so."""
        before, after = (sum(g[n] for g in self._loop["guards"]) for n in ("before", "after"))
        return float(before / after) * (self._suppressor.reduction if self._suppressor else 1.0)

    @property
    def lead(self) -> int:
        """The samples by which `weights` start before `delay`."""
        path = self._supervisor.path
        return round(float((path["lags"] + path.peaks)[self._strongest] - path["lags"].min()))

    @property
    def weights(self) -> Array:
        """The echo path, with a column for each channel, from `lead` samples before `delay`.

        With several microphones, they make a third axis.
        """
        own, lags = self._supervisor.path.weights.T, self._supervisor.path["lags"]
        starts = np.rint(lags - lags.min()).astype(int)
        weights = np.zeros((own.shape[1] + starts.max(), self.channels, own.shape[2]), own.dtype)
        for c, start in enumerate(starts):
            weights[start : start + own.shape[1], c] = own[c]
        return weights if self.microphones > 1 else weights[..., 0]

    @property
    def _strongest(self) -> int:
        return int(np.linalg.norm(self._supervisor.path.weights, axis=(0, 1)).argmax())

    def _checked(self, name: str, values: ArrayLike, channels: int) -> Array:
        frame = checked_frame(name, values, channels, self._gaps)
        if frame.dtype.kind == "c" and self._dtype.kind != "c":
            raise TypeError(f"{name} is complex, which needs a Canceller with dtype=complex")
        return frame

    def _clean(self, reference: Array | None, desired: Array) -> Array:
        output, most = desired.astype(self._dtype, "C"), self._scales.second
        kind, limits = returned_as(desired.dtype, self._dtype)
        frames, supervisor = output.reshape(-1, self.microphones), self._supervisor
        advance, address, rule, suppress = self._code
        for start in range(0, len(frames), most):
            frame, is_new = frames[start : start + most], True
            if reference is None:
                x = self._played(len(frame))
            else:
                x = reference[start : start + most].astype(self._dtype, "C")
                x = x.reshape(-1, self.channels)
            while advance(
                self._loop,
                self._history,
                supervisor.path.state,
                (address, rule, supervisor.path.filters.handle),
                suppress,
                x,
                frame,
                limits,
                is_new,
            ):
                is_new = False
                if self._distortion:
                    self._distortion.fit(supervisor.path, supervisor.standby, self._history)
                supervisor.decide()
        return output.astype(kind, copy=False)

    def _played(self, count: int) -> Array:
        supervisor = self._supervisor
        on_echo = supervisor.found and not supervisor.lost
        taken = self._playback.take(
            count, supervisor.path.lags_at(supervisor.path.now) if on_echo else None
        )
        taken = taken[-self._scales.longest :]
        if len(taken) != count:
            supervisor.renumber(len(taken) - count, follow=on_echo)
        return taken
