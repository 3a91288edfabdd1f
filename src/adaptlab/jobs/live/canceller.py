"""The live canceller."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.jobs.live.distortion import Distortion
from adaptlab.jobs.live.engines import engine_for
from adaptlab.jobs.live.frames import checked_frame, like
from adaptlab.jobs.live.guard import Guard
from adaptlab.jobs.live.history import History, Signals
from adaptlab.jobs.live.playback import Playback
from adaptlab.jobs.live.scales import SOUND_RATE, Scales, usual_filter
from adaptlab.jobs.live.suppressor import Suppressor
from adaptlab.jobs.live.tracker import Tracker

MAX_CHANNELS = 64
MAX_HISTORY = 2**24  # The longest delay times the channels: about 400 MB of history.
FASTEST_SOUND = 768_000
WORTH_A_CURVE = 4.0  # Distortion shows only once the filter takes out this much of the power.


class Canceller:
    """Removes the echo of a reference from a signal, frame by frame, with nothing to tune.

    It finds each channel's delay, and follows slips, clock drift and changes of the room. An output
    depends on no later sample, nor on how the signals are cut into frames.

    Parameters
    ----------
    rate : float or None
        Samples a second. Below 4000, or with None, the path is taken to be a sensor's short one.
    channels : int
        Of the reference.
    suppress : bool
        Also mute the echo that the filter leaves, and model a loudspeaker that distorts.
    filter : Filter, optional
        The adaptive filter, in place of a quarter of a second of `FrequencyKalman`.
    delay, drift : optional
        Fix the echo's delay in samples, or its growth per sample, instead of finding them.
    max_delay : int, optional
        The longest delay to search, in samples. Left out, it is a second.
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
    """

    def __init__(
        self,
        rate: float | None,
        channels: int = 1,
        suppress: bool = False,
        *,
        filter: Filter | None = None,
        delay: int | None = None,
        drift: float | None = None,
        max_delay: int | None = None,
        dtype: DTypeLike = float,
        gaps: bool = False,
    ) -> None:
        self.rate = rate = None if rate is None else checks.number("rate", rate, above=0)
        self.channels = checks.count("channels", channels, most=MAX_CHANNELS)
        if not isinstance(filter, Filter | None):
            raise TypeError(f"filter must be a filter, such as NLMS(512), not {filter!r}")
        self.filter = filter or usual_filter(rate, self.channels)
        if delay is not None:
            delay = checks.count("delay", delay, 0, MAX_HISTORY // self.channels)
        if max_delay is not None:
            max_delay = checks.count("max_delay", max_delay, 1, MAX_HISTORY // self.channels)
        if drift is not None:
            drift = checks.number("drift", drift, least=-0.01, most=0.01)
        is_complex = np.dtype(dtype).kind == "c" or self.filter.is_complex
        self._gaps, self._dtype = gaps, np.dtype(complex if is_complex else float)
        if suppress and (is_complex or not SOUND_RATE <= (rate or 0) <= FASTEST_SOUND):
            raise ValueError("suppress is for sound: real samples, at a rate from 4 to 768 kHz")

        self._scales = scales = Scales.of(rate, self.filter.taps, max_delay)
        engine = engine_for(self.filter, self.channels, self._dtype)
        memory = 3 * max(scales.reach, delay or 0) // 2 + 4 * scales.second + engine.span
        self._signals = Signals(
            History(self.channels, memory, self._dtype),
            History(1, memory, self._dtype, gap=np.nan),
            History(1, memory, self._dtype),
        )
        self._guard = Guard(scales.second, self._dtype)
        self._cleaned = np.empty(scales.tick, self._dtype)
        self._tracker = Tracker(engine, self._signals, scales, delay, drift, self._guard.trust)
        self._playback = Playback(self.channels, scales, self._dtype)
        self._suppressor = Suppressor(rate) if suppress and rate else None
        self._distortion = Distortion(scales) if suppress else None
        self.latency = self._suppressor.latency if self._suppressor else 0

    def process(self, reference: ArrayLike, desired: ArrayLike) -> Array:
        """Clean the next frame.

        Parameters
        ----------
        reference : array of shape (n,) or (n, channels)
            What was sent to the loudspeaker. Any n will do, and integers as well as floats.
        desired : array of shape (n,)
            What the microphone heard meanwhile.

        Returns
        -------
        ndarray
            `desired` without the echo, `latency` samples late, in the same shape, scale and type.
            A bad frame raises an error, and leaves the canceller as it was.
        """
        x = self._checked("reference", reference, self.channels)
        d = self._checked("desired", desired)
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
        return self._clean(None, self._checked("desired", desired))

    @property
    def delays(self) -> Array:
        """For each channel, the samples by which its echo's peak now comes after it."""
        return self._tracker.path.delays(self._tracker.path.now)

    @property
    def delay(self) -> float:
        """The delay of the channel with the strongest path."""
        strengths = np.linalg.norm(self._tracker.path.engine.weights, axis=0)
        return float(self.delays[strengths.argmax()])

    @property
    def drift(self) -> float:
        """The growth of the delay per sample. It is zero until a drift is clear."""
        return self._tracker.drift

    @property
    def reduction(self) -> float:
        """The power that came in over that which went out, in the last tenth of a second or so."""
        return self._guard.reduction * (self._suppressor.reduction if self._suppressor else 1.0)

    @property
    def lead(self) -> int:
        """The samples by which `weights` start before `delay`."""
        return round(self.delay - float(self._tracker.path.lags_at(self._tracker.path.now).min()))

    @property
    def weights(self) -> Array:
        """The echo path, with a column for each channel, from `lead` samples before `delay`."""
        own, lags = self._tracker.path.weights, self._tracker.path.lags
        starts = np.rint(lags - lags.min()).astype(int)
        weights = np.zeros((len(own) + starts.max(), self.channels), own.dtype)
        for c, start in enumerate(starts):
            weights[start : start + len(own), c] = own[:, c]
        return weights

    def _checked(self, name: str, values: ArrayLike, channels: int | None = None) -> Array:
        frame = checked_frame(name, values, channels, self._gaps)
        if frame.dtype.kind == "c" and self._dtype.kind != "c":
            raise TypeError(f"{name} is complex, which needs a Canceller with dtype=complex")
        return frame

    def _clean(self, reference: Array | None, desired: Array) -> Array:
        output, most = desired.astype(self._dtype).reshape(-1), self._scales.second
        for start in range(0, len(output), most):
            piece = output[start : start + most]
            if reference is None:
                self._take_playback(len(piece))
            else:
                self._signals.reference.append(reference[start : start + most])
            self._subtract(piece)
        return like(output, desired)

    def _take_playback(self, count: int) -> None:
        tracker, history = self._tracker, self._signals.reference
        on_echo = tracker.found and not tracker.lost
        taken = self._playback.take(count, tracker.path.lags_at(history.end) if on_echo else None)
        taken = taken[-history.memory :]
        history.append(taken)
        if len(taken) != count:
            tracker.renumber(count - len(taken), follow=on_echo)

    def _subtract(self, output: Array) -> None:
        """Clean samples in place, up to each tick in turn, and then make that tick's decisions."""
        tracker, (reference, heard, errors), tick = self._tracker, self._signals, self._scales.tick
        first = start = heard.end
        heard.append(output)
        errors.grow(len(output))
        while start < heard.end:
            stop = min(start - start % tick + tick, heard.end)
            desired, error = heard.row(start, stop), errors.row(start, stop)
            piece = output[start - first : stop - first]
            tracker.path.run(reference, desired, error)
            self._guard.subtract(desired, error, piece, self._cleaned)
            if self._suppressor:
                error = error if tracker.found else desired  # Until then the estimate is noise.
                self._suppressor.suppress(desired, error, self._cleaned, piece, tracker.unmodelled)
            if stop % tick == 0:
                self._decide(stop)
            start = stop

    def _decide(self, now: int) -> None:
        tracker = self._tracker
        busy = tracker.decide(now)
        if self._suppressor and (tracker.lost or tracker.path.curve):
            self._suppressor.expect_bursts()
        if self._distortion and not busy and tracker.score.reduction > WORTH_A_CURVE:
            self._distortion.fit(tracker.path, self._signals)
