"""The figures that reports on jobs share.

Signals may be arrays or `Frames`, and are read a stretch at a time, so that length costs no memory.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import scipy.signal
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from adaptlab.checks import Array
from adaptlab.files import Frames
from adaptlab.report.style import BLUE, GREY, INK, PALETTE, VERMILION, figure, literal

Samples = Array | Frames

WIDTH = 8.5
POINTS = 1500
MAX_LINES = 8
_BEHIND: dict[str, Any] = {"linewidth": 3.5, "alpha": 0.4}


def signals(named: Mapping[str, Samples], rate: float | None, shared: Sequence[str] = ()) -> Figure:
    """One strip a signal; long ones as envelopes. Those named in `shared` get the same scale."""
    with figure(WIDTH, 0.6 + 1.15 * len(named)) as drawing:
        strips = dict(
            zip(named, drawing.subplots(len(named), sharex=True, squeeze=False)[:, 0], strict=True)
        )
        for (label, signal), colour in zip(named.items(), cycle(PALETTE)):
            axes = strips[label]
            if len(signal) <= 2 * POINTS:
                times = np.arange(len(signal)) / (rate or 1)
                axes.plot(times, _first(signal[:]).real, color=colour, linewidth=0.8)
            else:
                spans = [(k, v.real.min(), v.real.max()) for k, v in _stretches(signal, POINTS)]
                starts, low, high = np.transpose(spans)
                axes.fill_between(starts / (rate or 1), low, high, color=colour, linewidth=0.5)
            axes.set_title(literal(label), fontsize=9.5, pad=3)
            axes.margins(x=0)
        limits = [strips[label].get_ylim() for label in shared]
        span = max((high - low for low, high in limits), default=0)
        for label, (low, high) in zip(shared, limits, strict=True):
            strips[label].set_ylim((low + high - span) / 2, (low + high + span) / 2)
        _time_axis(axes, rate)
    return drawing


def spectra(named: Mapping[str, Samples], rate: float | None) -> Figure:
    """Welch spectra, without the mean, from up to 64 stretches spread over each signal."""
    with figure(WIDTH, 3.1) as drawing:
        axes, top = drawing.subplots(), -np.inf
        for label, signal in named.items():
            segment = min(len(signal), int(np.clip(len(signal) // 8, 32, 2048)))
            length = min(len(signal), 16 * segment)
            starts = np.linspace(0, len(signal) - length, min(64, -(-len(signal) // length)))
            stretches = np.array([_first(signal[int(k) : int(k) + length]) for k in starts])
            one_sided = not np.iscomplexobj(stretches)
            frequencies, density = scipy.signal.welch(
                stretches, rate or 1, nperseg=segment, return_onesided=one_sided
            )
            # A whole coincides with its larger part, and must show from behind it.
            style = _BEHIND if len(named) > 2 and not axes.lines else {"linewidth": 1}
            order, level = np.argsort(frequencies), _decibels(density.mean(axis=0))
            axes.plot(frequencies[order], level[order], label=literal(label), **style)
            top = max(top, level.max())
        axes.set_ylim(bottom=max(axes.get_ylim()[0], top - 140), top=top + 5)
        axes.set_ylabel("Power density (dB)")
        _frequency_axis(axes, rate)
        _legend(axes)
    return drawing


def reduction(before: Samples, after: Samples, rate: float | None) -> Figure:
    """How far `after` lies below `before`, stretch by stretch, each without its overall mean."""
    count = int(np.clip(len(before) // 25, 1, 150))
    powers = []
    for signal in (before, after):
        parts = [(k + len(v) / 2, v.mean(), v.var()) for k, v in _stretches(signal, count)]
        middles, means, variances = np.transpose(parts)
        powers.append(variances.real + abs(means - means.mean()) ** 2)
    with figure(WIDTH, 2.5) as drawing:
        axes = drawing.subplots()
        axes.axhline(0, color=GREY, linewidth=0.8)
        gain = _decibels(powers[0]) - _decibels(powers[1])
        axes.plot(middles.real / (rate or 1), gain, marker="." if count < 40 else "")
        axes.set(xlim=(0, len(before) / (rate or 1)), ylabel="Reduction (dB)")
        _time_axis(axes, rate)
    return drawing


def weights(values: Array, names: Sequence[str] = (), first_lag: int = 0) -> Figure:
    """Weights of shape (taps,) or (taps, channels) against their lag."""
    with figure(WIDTH, 2.8) as drawing:
        axes, lags = drawing.subplots(), first_lag + np.arange(len(values))
        axes.axhline(0, color=GREY, linewidth=0.8)
        for label, line in _real_lines(values, names).items():
            marker = "o" if len(values) <= 80 else ""
            axes.plot(lags, line, marker=marker, markersize=3.5, linewidth=0.9, label=label)
        axes.set(xlabel="Lag (samples)", ylabel="Weight")
        axes.locator_params("x", integer=True, min_n_ticks=1)
        _legend(axes)
    return drawing


def step_response(impulse: Array, rate: float | None, names: Sequence[str] = ()) -> Figure:
    """The running sum of an impulse response, until all but a thousandth of it is over."""
    left = abs(impulse).reshape(len(impulse), -1).sum(axis=1)[::-1].cumsum()
    steps = impulse[: np.count_nonzero(left >= 1e-3 * left[-1])].cumsum(axis=0)
    with figure(WIDTH, 2.8) as drawing:
        axes = drawing.subplots()
        axes.axhline(0, color=GREY, linewidth=0.8)
        for label, line in _real_lines(steps, names).items():
            axes.plot(np.arange(len(line)) / (rate or 1), line, linewidth=1, label=label)
        axes.set_ylabel("Response to a unit step")
        axes.margins(x=0)
        _time_axis(axes, rate)
        _legend(axes)
    return drawing


def forecast(past: Array, coming: Array, lower: Array, upper: Array, rate: float | None) -> Figure:
    """The end of a signal, and its forecast between `lower` and `upper`. Real parts only."""
    shown = min(len(past), max(60, 4 * len(coming)))
    times = np.arange(len(past) - shown, len(past) + len(coming)) / (rate or 1)
    with figure(WIDTH, 2.8) as drawing:
        axes = drawing.subplots()
        axes.plot(times[:shown], past[-shown:].real, color=BLUE, linewidth=1, label="Signal")
        joined = [np.r_[past[-1], values].real for values in (coming, lower, upper)]
        axes.plot(times[shown - 1 :], joined[0], color=VERMILION, label="Forecast")
        axes.fill_between(
            times[shown - 1 :], *joined[1:], color=VERMILION, alpha=0.2, lw=0, label="95% interval"
        )
        _time_axis(axes, rate)
        _legend(axes)
    return drawing


def response(
    frequencies: Array,
    values: Array,
    rate: float | None,
    names: Sequence[str] = (),
    logarithmic: bool = False,
) -> Figure:
    """A frequency response as gain and unwrapped phase."""
    with figure(WIDTH, 4.0) as drawing:
        gain, phase = drawing.subplots(2, sharex=True, height_ratios=(3, 2))
        for label, line in _lines(values, names).items():
            gain.plot(frequencies, _decibels(abs(line) ** 2), linewidth=1, label=label)
            phase.plot(frequencies, np.degrees(np.unwrap(np.angle(line))), linewidth=1)
        low, high = gain.get_ylim()
        gain.set(ylabel="Gain (dB)", ylim=(np.clip(low, high - 120, high - 2), high + 1))
        phase.set_ylabel("Phase (degrees)")
        if logarithmic:
            phase.set_xscale("log", nonpositive="mask")
        _frequency_axis(phase, rate)
        _legend(gain)
    return drawing


def constellation(received: Array, equalized: Array, points: Array) -> Figure:
    """The last few thousand symbols before and after; real ones as histograms."""
    with figure(WIDTH, 4.2 if np.iscomplexobj(equalized) else 3.0) as drawing:
        before, after = drawing.subplots(1, 2)
        for axes, title, values in (
            (before, "Received", received),
            (after, "Equalized", equalized),
        ):
            shown, colour = values[-4000:], BLUE if axes is after else VERMILION
            axes.set_title(title)
            if np.iscomplexobj(equalized):
                axes.plot(shown.real, shown.imag, ".", color=colour, markersize=2.5, alpha=0.5)
                axes.set(xlabel="In phase", ylabel="Quadrature")
                axes.set_aspect("equal", "datalim")
            else:
                axes.hist(shown.real, 100, color=colour)
                axes.set(xlabel="Level", ylabel="Symbols")
        after.plot(points.real, points.imag, "+", color=INK, markersize=6, clip_on=False)
    return drawing


def _first(block: Array) -> Array:
    return block if block.ndim == 1 else block[:, 0]


def _stretches(signal: Samples, count: int) -> Iterator[tuple[int, Array]]:
    for start, stop in pairwise(np.linspace(0, len(signal), count + 1).astype(int).tolist()):
        yield start, _first(signal[start:stop])


def _lines(values: Array, names: Sequence[str]) -> dict[str, Array]:
    if values.ndim == 1:
        return {"": values}
    names = names if len(set(names)) == values.shape[1] else ()
    labels = [literal(name) for name in names] or [
        f"channel {k + 1}" for k in range(values.shape[1])
    ]
    return dict(zip(labels[:MAX_LINES], values.T, strict=False))


def _real_lines(values: Array, names: Sequence[str]) -> dict[str, Array]:
    lines = _lines(values, names)
    if not np.iscomplexobj(values):
        return lines
    parts = {"real": np.real, "imaginary": np.imag}
    return {f"{k} {part}".strip(): of(v) for k, v in lines.items() for part, of in parts.items()}


def _decibels(power: Array) -> Array:
    return np.asarray(10 * np.log10(np.maximum(power, np.finfo(float).tiny + 1e-30 * power.max())))


def _legend(axes: Axes) -> None:
    if len(axes.get_legend_handles_labels()[1]) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)


def _time_axis(axes: Axes, rate: float | None) -> None:
    axes.set_xlabel("Time (s)" if rate else "Sample")
    if rate and axes.get_xlim()[1] < 0.01:
        axes.xaxis.set_major_formatter(EngFormatter())


def _frequency_axis(axes: Axes, rate: float | None) -> None:
    axes.set_xlabel("Frequency (Hz)" if rate else "Frequency (cycles a sample)")
    axes.margins(x=0)
    if rate and rate > 1e5:
        axes.xaxis.set_major_formatter(EngFormatter())
