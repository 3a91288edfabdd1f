"""Learning curves, comparisons and sweeps on Matplotlib axes."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from matplotlib.typing import ColorType

from adaptlab.checks import Array
from adaptlab.report import framing
from adaptlab.report.style import GREY, INK, literal, new_axes, styled
from adaptlab.results import LearningCurve
from adaptlab.results.curve import DB_PER_NEPER, Metric
from adaptlab.theory.recursion import log_power
from adaptlab.tuning.recorded_comparison import RecordedComparison

if TYPE_CHECKING:
    from adaptlab.tuning import Comparison, Contender, Sweep
    from adaptlab.tuning.sweeping import SweepMetric

_AXIS = {
    "mse": "Mean-square error (dB)",
    "emse": "Excess mean-square error (dB)",
    "weight_error": "Squared weight error (dB)",
    "misalignment": "Misalignment (dB)",
    "misadjustment": "Misadjustment (dB)",
}
_SWEPT = {"noise": "Variance of the noise", "drift": "Variance of the drift, per iteration and tap"}
_DEPTH_DB = 80  # Digital silence would squeeze the rest of a plot.
_DASHED: dict[str, Any] = {"linestyle": (0, (5, 2.5)), "linewidth": 1.1, "zorder": 4}


def plot_curve(
    curve: LearningCurve,
    ax: Axes | None = None,
    *,
    metric: Metric = "mse",
    theory: LearningCurve | None = None,
    label: str | None = None,
    color: str | None = None,
    details: bool = True,
) -> Axes:
    """Draw a learning curve in its 95% band, with its true mean.

    The view follows what experiments show, and the legend says how far a true mean leaves it.
    Call it again with the same axes to add a curve, and set any other limits afterwards.

    Parameters
    ----------
    curve : LearningCurve
    ax : matplotlib.axes.Axes, optional
    metric : {"mse", "emse", "weight_error", "misalignment"}
    theory : LearningCurve, optional
        A curve from `theory.learning_curve`, to draw in black.
    label, color : str, optional
    details : bool
        False leaves out the band and the true mean.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> curve = al.learning_curve(al.LMS(2, 0.05), al.Scenario(al.White(), [1, 0.5], 0.01), 100)
    >>> al.plot_curve(curve, Figure().add_subplot(), metric="emse").get_ylabel()
    'Excess mean-square error (dB)'
    """
    for each in (curve, theory or curve):
        if not isinstance(each, LearningCurve):
            raise TypeError(f"expected a LearningCurve, not {type(each).__name__}")
    if np.isnan(curve.band_db(metric)).all():
        raise ValueError(f"{curve.label} has no {metric} here: it has no optimum to measure from")
    ax = ax or new_axes()
    line = _draw(ax, curve, metric, _describe(curve) if label is None else label, color)
    if curve.runs and details:
        _draw_band(ax, curve, metric, line.get_color())
        if curve.true_mean is not curve and not (theory and theory.exact):
            _draw_true_mean(ax, curve, metric, line.get_color(), label)
        if metric == "mse" and curve.hides_the_typical_run:
            typical = framing.thinned(curve.typical_db)
            (run,) = ax.plot(*typical, color=_darker(line.get_color()), linewidth=0.7)
            run.set_label("typical run")
            framing.register(run, curve.typical_db, in_view=True)
    if theory and theory.exact:
        _draw(ax, theory, metric, "exact mean", INK)
    elif theory:  # Dotted, since the true mean beside it is dashed and nearly as dark.
        _draw(ax, theory, metric, "approximate theory", INK).set(linestyle=":", linewidth=1.8)
    ax.set(xlabel="Iteration", ylabel=_AXIS[metric], xmargin=0)
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    framing.frame(ax)
    framing.legend(ax)
    return ax


def _describe(curve: LearningCurve) -> str:
    if not curve.runs:
        return f"{curve.label}, {'exact' if curve.exact else 'approximate theory'}"
    if curve.runs == 1:
        return f"{curve.label}, one run"
    kinds = {"particles": "true mean of", "ensemble": "average of", "observed": "observed in"}
    return f"{curve.label}, {kinds[curve.method]} {curve.runs:,} runs"


def _draw(
    ax: Axes, curve: LearningCurve, metric: Metric, label: str, color: ColorType | None
) -> Line2D:
    levels, marker = getattr(curve, f"{metric}_db"), "o" if curve.steps == 1 else ""
    (line,) = ax.plot(*framing.thinned(levels), label=literal(label), color=color, marker=marker)
    ax.update_datalim([(curve.steps, 0)], updatey=False)  # To end on a round number.
    if curve.runs:
        # The noisier a curve, the finer it is drawn and the further back, to hide no other.
        width = 1.6 if curve.runs >= 1000 else 0.8
        line.set(linewidth=width, zorder=2 + math.log10(curve.runs) / 10)
    else:
        line.set(**_DASHED)
    in_view = curve.method in ("observed", "ensemble")
    framing.register(line, levels, in_view=in_view, at_least=curve.lower_estimate)
    return line


def _draw_band(ax: Axes, curve: LearningCurve, metric: Metric, shade: ColorType) -> None:
    (low, high), starts = curve.band_db(metric), framing.column_starts(curve.steps)
    bounded = np.isfinite(low) & np.isfinite(high)  # An open band would only fill the view.
    low = np.fmin.reduceat(np.where(bounded, low, np.nan), starts)
    high = np.fmax.reduceat(np.where(bounded, high, np.nan), starts)
    ax.fill_between(starts, low, high, color=shade, alpha=0.2, linewidth=0, zorder=1)


def _draw_true_mean(
    ax: Axes, curve: LearningCurve, metric: Metric, shade: ColorType, label: str | None
) -> None:
    mean = curve.true_mean
    if np.isnan(getattr(mean, f"{metric}_db")).all():
        return
    if label is not None and curve.departs_at is None:
        return  # Among several curves, only a mean that departs is worth a line.
    name = "exact mean" if mean.exact else "true mean"
    line = _draw(ax, mean, metric, name if label is None else f"its {name}", _darker(shade))
    line.set(**_DASHED | {"linewidth": 0.9})


def _darker(shade: ColorType) -> ColorType:
    red, green, blue = to_rgb(shade)
    return 0.5 * red, 0.5 * green, 0.5 * blue


def plot_comparison(comparison: "Comparison", ax: Axes | None = None) -> Axes:
    """Draw each filter's curve, quickest first, beside LMS/Newton and batch least squares."""
    ax = ax or new_axes()
    if isinstance(comparison, RecordedComparison):
        return _plot_recorded(comparison, ax)
    ideal, contenders = comparison.newton, list(comparison.ranking)
    if ideal and ideal not in contenders:
        contenders.append(ideal)
    longest = contenders[0].curve.steps
    if (samples := comparison.least_squares.value) < longest:
        batch = f"batch least squares: done at {samples:,.0f}"
        ax.axvline(samples, color=GREY, linewidth=0.9, linestyle="-.", label=batch, zorder=1)
    for each in contenders:
        color = INK if each is ideal else None
        label = _ranked_label(each, ideal)
        plot_curve(_smoothed(each.curve), ax, label=label, color=color, details=False)
    settling = [each.settling_time.value for each in contenders]
    if longest > 20 * np.nanmin([longest, *settling]):  # The quickest would hug the axis.
        ax.set_xscale("log")
        ax.set_xlim(1, longest)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if legend := ax.get_legend():  # Too wide to find room among the curves.
        legend.set_loc("upper center")
        legend.set_bbox_to_anchor((0.5, -0.16))
    return ax


def _smoothed(curve: LearningCurve) -> LearningCurve:
    """Each step averaged with those within 2% of it, since a long curve has few runs."""
    if not (0 < curve.runs < 512 and np.isfinite(curve.mse_db).all()):
        return curve
    steps, sums = np.arange(curve.steps), np.append(0, np.cumsum(curve.mse_db))
    first, stop = steps - steps // 50, np.minimum(steps + steps // 50 + 1, curve.steps)
    return replace(curve, mse_db=(sums[stop] - sums[first]) / (stop - first))


def _plot_recorded(comparison: RecordedComparison, ax: Axes) -> Axes:
    """Each filter's error through the recording, under the desired signal."""
    parts = len(comparison.powers)
    middles = (np.arange(parts) + 0.5) * comparison.samples / parts
    lowest = comparison.powers.max() * 10 ** (-_DEPTH_DB / 10)
    desired = _in_db(comparison.powers.clip(lowest))
    ax.plot(middles, desired, color=GREY, linewidth=3.5, alpha=0.5, label="desired signal")
    for each in comparison.ranking:
        label = literal(f"{each.filter}: removes {each.removed_db:z.1f} dB")
        ax.plot(middles, _in_db(each.powers.clip(lowest)), label=label)
    ax.set(xlabel="Sample", ylabel="Mean-square error (dB)", xlim=(0, comparison.samples))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    with styled():
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16))
    return ax


def _ranked_label(each: "Contender", ideal: "Contender | None") -> str:
    name = f"{each.curve.label}{', ideal' * (each is ideal)}"
    if not each.matched:
        return f"{name}: not matched"
    settling = f"{'over ' * (each.settling_time.bound == 'lower')}{each.settling_time.value:,.0f}"
    return f"{name}: learns in {each.learning_time.value:,.1f}, settles in {settling}"


def plot_sweep(sweep: "Sweep", ax: Axes | None = None, *, metric: "SweepMetric" = "emse") -> Axes:
    """Draw the simulated steady state with its 95% bars, beside theory."""
    if metric not in ("mse", "emse", "misadjustment"):
        raise ValueError(f"metric must be one of mse, emse, misadjustment, not {metric!r}")
    ax, order = ax or new_axes(), np.argsort(sweep.values)
    values, level = sweep.values[order], getattr(sweep, metric)[order]
    errors = sweep.error[order]
    with np.errstate(all="ignore"):
        bars = 2 * DB_PER_NEPER * errors / (sweep.mse if metric == "mse" else sweep.emse)[order]
    label = literal(f"{sweep.label}, simulated")
    points = ax.errorbar(values, _in_db(level), bars, fmt="o", markersize=4.5, label=label)
    shade = points.lines[0].get_color()
    if np.isfinite(formula := getattr(sweep, f"theory_{metric}")[order]).any():
        ax.plot(values, _in_db(formula), color=_darker(shade), label="theory", **_DASHED)
    if (moving := ~sweep.settled[order] & (level < math.inf)).any():
        ring: dict[str, Any] = {"markersize": 10, "fillstyle": "none", "label": "not steady"}
        ax.plot(values[moving], _in_db(level)[moving], "o", color=shade, **ring)
    if (diverged := level == math.inf).any():
        top, edge = np.full(diverged.sum(), 0.97), ax.get_xaxis_transform()
        ax.plot(values[diverged], top, "^", color=shade, transform=edge, label="runs diverge")
    if 0 < 8 * values[0] <= values[-1]:  # Three octaves would crowd a linear axis.
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
        if len(values) <= 10:
            ax.set_xticks(values, [f"{value:.3g}" for value in values])
    swept = _SWEPT.get(sweep.parameter, sweep.parameter.capitalize())
    ax.set(xlabel=literal(swept), ylabel=_AXIS[metric])
    with styled():
        ax.legend()
    return ax


def _in_db(powers: Array) -> Array:
    decibels = DB_PER_NEPER * log_power(powers)
    return np.where(np.isfinite(decibels), decibels, np.nan)
