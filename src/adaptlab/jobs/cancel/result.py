"""What a cancellation did, and what it chose."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import decibels
from adaptlab.filters import Filter
from adaptlab.jobs.common import share_explained
from adaptlab.jobs.selection import Gain
from adaptlab.results import Summary

NEXT_TO_NOTHING = 1e6  # Real paths and sensors leave more than one part in this many.
MAX_JUMPS_SHOWN = 6


@dataclass(frozen=True, repr=False, eq=False)
class Cleaning(Summary):
    """What the results of `cancel` and `cancel_hum` share."""

    cleaned: Array | None
    samples: int
    rate: float | None
    reduction: float
    causal: bool
    channels: tuple[Any, ...] = field(default=(), kw_only=True)

    @classmethod
    def of_channels(cls, results: Sequence[Self]) -> Self:
        """One result for several channels, whose other fields are those of the most reduced."""
        if len(results) == 1:
            return results[0]
        cleaned = np.column_stack([each.cleaned for each in results])  # type: ignore[misc]
        channels = tuple(replace(each, cleaned=cleaned[:, k]) for k, each in enumerate(results))
        best = max(results, key=lambda each: each.reduction)
        return replace(best, cleaned=cleaned, channels=channels)

    @property
    def verdict(self) -> str:
        raise NotImplementedError

    def findings(self) -> dict[str, str]:
        raise NotImplementedError

    def derived(self) -> dict[str, Any]:
        """What a record of the result holds besides its fields."""
        return {"verdict": self.verdict, "reduction_db": decibels(self.reduction)}

    def rows(self) -> dict[str, str]:
        time = f", {self.samples / self.rate:.4g} s at {self.rate:g} Hz" if self.rate else ""
        rows = {"signal": f"{self.samples:,} samples{time}"}
        for number, each in enumerate(self.channels, 1):
            rows[f"channel {number}"] = f"{decibels(each.reduction):.1f} dB. {each.verdict}"
        if self.channels:
            return rows
        reduction = f"{decibels(self.reduction):.1f} dB"
        return rows | self.findings() | {"reduction": reduction, "verdict": self.verdict}


class Jump(NamedTuple):
    """From this sample of the desired signal on, the echo has this delay."""

    sample: int
    delay: float


@dataclass(frozen=True, repr=False, eq=False)
class Cancellation(Cleaning):
    """The result of `cancel`.

    Attributes
    ----------
    cleaned : array or None
        It has the desired signal's length, timing, offset and gaps. None if it went to `write`.
    reduction : float
        The desired signal's power over the cleaned one's. Whatever is meant to stay limits it.
    explained : bool
        Whether anything was subtracted. `verdict` says it in words.
    delay, drift : float
        At sample n, the echo comes `delay + drift * n` samples after the reference.
    jumps : tuple of (sample, delay)
        Where that delay changed at a stroke, and to what.
    weights, lead : array, int
        The path, in the signals' own units, from `lead` samples before the delay.
    method : str
        The model that won, in words. `moves` is whether it follows a moving path.
    filter : Filter or None
        The adaptive filter that followed the path. None ran if the path is fixed.
    gain : Gain or None
        The reduction in decibels on samples that the model had not learned from, with its standard
        error, on the piece where it was chosen. It errs low: that model had less to learn from.
    silent : bool
        Whether the reference never changes, so that it could explain nothing.
    crosstalk : bool
        Whether the reference heard the wanted signal too, which was taken out of it first.
    channels : tuple of Cancellation
        For a desired signal with several channels, the result of each. `cleaned` then holds them
        all, and the other fields are those of the channel that was reduced most.

    Examples
    --------
    >>> noise, wanted = np.random.default_rng(0).normal(size=(2, 4000))
    >>> result = al.cancel(noise, wanted + 3 * noise)
    >>> result.method, round(result.reduction)
    ('least squares on 1 tap', 10)
    """

    explained: bool
    filter: Filter | None
    weights: Array
    delay: float
    drift: float
    lead: int
    method: str = "none"
    moves: bool = False
    gain: Gain | None = None
    jumps: tuple[Jump, ...] = ()
    crosstalk: bool = False
    band: tuple[float, float] | None = None
    suppressed: bool = False
    silent: bool = False

    @property
    def verdict(self) -> str:
        if self.silent:
            return "The reference is silent, so the desired signal is left as it was."
        if not self.explained and self.causal:
            return (
                "The reference explains nothing of the desired signal. If it comes later than its "
                "echo, only a run that is not causal can use it."
            )
        if not self.explained:
            return "The reference explains nothing of the desired signal, which is left as it was."
        share = f"{share_explained(1 / max(self.reduction, 1))} of the power"
        if self.suppressed:
            return f"The filter and the suppressor removed {share}."
        verdict = f"The reference explains {share}."
        if self.reduction > NEXT_TO_NOTHING:
            verdict += " Next to nothing is left: is it a copy of the desired signal?"
        elif self.delay < -1 and not self.crosstalk:
            verdict += " It comes later than its echo: check that the two are not swapped."
        return verdict

    def title(self) -> str:
        return "Cancellation, as a live system would do it" if self.causal else "Cancellation"

    def derived(self) -> dict[str, Any]:
        jumps = [jump._asdict() for jump in self.jumps]
        return super().derived() | {"taps": len(self.weights), "jumps": jumps}

    def findings(self) -> dict[str, str]:
        rows = {}
        if self.band:
            unit = "Hz" if self.rate else "cycles a sample"
            rows["band"] = f"{self.band[0]:g} to {self.band[1]:g} {unit}"
        if not self.explained:
            return rows
        time = f" ({1000 * self.delay / self.rate:.4g} ms)" if self.rate else ""
        margin = f"; the filter starts {self.lead} earlier" if self.lead > 0 else ""
        rows["delay"] = f"{round(self.delay)} samples{time}{margin}"
        if self.jumps:
            more = len(self.jumps) - MAX_JUMPS_SHOWN
            shown = ", ".join(map(self._jump, self.jumps[:MAX_JUMPS_SHOWN]))
            rows["jumps"] = shown + (f", and {more} more" if more > 0 else "")
        rows["drift"] = f"{1e6 * self.drift:+.1f} ppm" if self.drift else "none"
        if self.crosstalk:
            rows["crosstalk"] = "the reference hears the wanted signal, which was taken out of it"
        rows["filter"] = self.method
        if self.gain:
            rows["held out"] = f"{self.gain}, on samples that the model had not seen"
        return rows

    def _jump(self, jump: Jump) -> str:
        place = f"{jump.sample / self.rate:.3f} s" if self.rate else f"sample {jump.sample:,}"
        return f"to {round(jump.delay)} samples at {place}"
