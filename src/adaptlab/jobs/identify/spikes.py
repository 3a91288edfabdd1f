"""Spikes: a few samples that stand far out from their neighbours, and that nothing explains."""

import numpy as np
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.level import bridged
from adaptlab.dsp.whitening import OUTLIER, usual_size
from adaptlab.jobs.identify.candidates import Candidates

LONGEST = 4
"""Samples in one spike."""
NEIGHBOURS = 16
"""On each side. Their steps must be small too, or else the spike is part of a burst of signal."""
HARMLESS = 0.1
"""Spikes with a smaller share of a residual's energy are not worth a second fit."""


def without_spikes(x: Array, y: Array, *fixed: int | None) -> tuple[Candidates, Array]:
    """The candidates, with their `fixed` taps and poles, for signals without these spikes."""
    candidates, marks = _for_output(x, y, *fixed)
    # The plant may have felt a spike in its input. If it did not, the model is better without it.
    suspects = [_outliers(each, OUTLIER * usual_size(each - each.mean())) for each in x.T]
    if np.any(suspects):
        smooth = np.transpose(list(map(bridged, x.T, suspects)))
        if (smooth != smooth[0]).any(axis=0).all():
            rival, others = _for_output(smooth, y, *fixed)
            sizes = [
                usual_size(each.residual.y) * each.record.scale for each in (candidates, rival)
            ]
            if sizes[1] < 0.9 * sizes[0]:
                return rival, others | np.any(suspects, axis=0)
    return candidates, marks


def _for_output(x: Array, y: Array, *fixed: int | None) -> tuple[Candidates, Array]:
    """A slow output shows a spike best by itself, and a quick one in a model's residual.

    Each must confirm the other: an impulse in the input makes a spike that is signal, and a poor
    model makes one in the residual alone.
    """
    candidates, marks, in_output = Candidates(x, y, *fixed), np.zeros(len(y), bool), _outliers(y)
    for _ in range(2):  # The spikes spoil the first model.
        residual = y - candidates.record.scale * candidates.batch.output
        # What is smaller than the output itself may be distortion, which is no spike.
        found = _outliers(residual, least=candidates.record.scale)
        found = in_output | (found & (np.arange(len(y)) >= candidates.fir.lags.stop))
        if not found.any():
            break
        own, left = (abs(_excess(each)) / abs(y).max() for each in (y, residual))
        found &= 5 * np.minimum(own, left) > np.maximum(own, left)
        if left[found] @ left[found] <= HARMLESS * left @ left or (y[~found] == y[~found][0]).all():
            break
        calmer = residual if 2 * usual_size(np.diff(residual)) < usual_size(np.diff(y)) else y
        if calmer is residual or (found != marks).any():
            candidates, marks = Candidates(x, y - calmer + bridged(calmer, found), *fixed), found
    return candidates, marks


def _outliers(values: Array, least: float = 0.0) -> Array:
    """Hampel's test, with the usual step between samples as the scale."""
    steps = abs(np.diff(values, prepend=values[0]))
    least = max(least, OUTLIER * usual_size(steps[steps > 0]))
    if steps.max() <= least / 2 or len(values) <= NEIGHBOURS:
        return np.zeros(len(values), bool)
    excess = abs(_excess(values))
    marks = excess > least
    around = sliding_window_view(np.pad(steps, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)[marks]
    marks[marks] = excess[marks] > OUTLIER * np.quantile(around, 0.75, axis=1)
    return marks


def _excess(values: Array) -> Array:
    """Over the running median."""
    if np.iscomplexobj(values):
        return np.asarray(_excess(values.real) + 1j * _excess(values.imag))
    return np.asarray(values - scipy.ndimage.median_filter(values, 2 * LONGEST + 1, mode="mirror"))
