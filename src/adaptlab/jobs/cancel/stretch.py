"""A span of a pair under one alignment, and the pieces that are cut from it in its view."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import known_mean, moving_mean, size_of
from adaptlab.dsp.whitening import whitened, widened, with_a_past
from adaptlab.jobs.cancel.pair import Alignment, Pair
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.view import PairView

GAP_REACH = 64  # Lags around the bulk delay that must be known: they hold most of a path's energy.
ROUNDING = 1e-12  # A signal of which the view keeps a smaller share is constant there.


@dataclass(eq=False)
class Stretch:
    """`units` are divided out of the desired signal, and then of each channel of the reference.

    `offset` is how far the reference's mean here lies from its mean over the whole record.
    """

    pair: Pair
    span: slice
    alignment: Alignment
    view: PairView
    desired: Array
    gaps: Array  # Of the desired signal, with its flat stretches.
    offset: Array
    units: Array
    _widest: Piece | None = None

    @classmethod
    def of(cls, pair: Pair, span: slice, alignment: Alignment, units: Array | None = None) -> Self:
        """By default in units that give each signal a power of one in the view."""
        desired, gaps = pair.heard(span)
        reference, missing = pair.aligned(span.start, span.stop, alignment)
        offset = known_mean(np.where(missing[:, None], np.nan, reference))
        signals = np.vstack([desired, (reference - offset).T * ~missing])
        known = ~np.vstack([gaps, np.tile(missing, (pair.channels, 1))])
        sizes = size_of(signals.T)
        signals /= sizes[:, None]
        view = PairView.between(pair, signals, known)
        glitches = view.glitches(signals[1:].T, ~missing)
        rows = view.kept & with_a_past(~missing, view.order) & ~glitches
        means = signals @ rows / max(np.count_nonzero(rows), 1)  # A spike has moved them.
        signals -= means[:, None] * known
        if units is None:
            seen = size_of(whitened(signals.T, view.whitener) * rows[:, None])
            units = sizes * np.where(seen > ROUNDING, seen, 1)
        desired, offset = signals[0] * sizes[0], offset + (means * sizes)[1:]
        view = view.scaled(sizes[1:] / units[1:])
        return cls(pair, span, alignment, view, desired / units[0], gaps, offset / units[1:], units)

    def __len__(self) -> int:
        return len(self.desired)

    def realigned(self, alignment: Alignment) -> Self:
        """In the same view, so that the two can be compared."""
        return replace(self, alignment=alignment, _widest=None)

    def piece(self, window: Window) -> Piece:
        widest = self._widest
        if not widest or window | widest.window != widest.window:
            widest = self._widest = self._read(window | widest.window if widest else window)
        return widest.narrowed(window)

    def in_own_units(self, path: Path) -> Path:
        return Path(path.window, path.weights * (self.units[0] / self.units[1:]))

    def _read(self, window: Window) -> Piece:
        reach, order = max(1, min(GAP_REACH, len(self) // 16)), self.view.order
        near = Window(-(reach // 4), reach)
        window |= near
        start, stop = self.span.start - window.stop + 1, self.span.stop - window.first
        original, missing = self.pair.aligned(start - order, stop, self.alignment)
        original = (original / self.units[1:] - self.offset) * ~missing[:, None]
        if order and missing.any() and not missing.all():  # Zeros would be a step in a drift.
            original[missing] = _baseline(original, ~missing)
        kind = np.result_type(original, self.desired)
        glitches = self.view.glitches(original, ~missing)[order:]
        unknown = ~with_a_past(~missing, order)[order:]
        reference = whitened(original, self.view.whitener)[order:] * ~(unknown | glitches)[:, None]
        rows = slice(window.stop - 1, window.stop - 1 + len(self))
        valid = self.view.kept & ~(_spoilt(unknown, near) | _spoilt(glitches, window))[rows]
        reference, desired, original = (
            each.astype(kind, copy=False)
            for each in (reference, self.view(self.desired), original[order:])
        )
        return Piece(
            reference, desired, valid, window, self.pair.second, original, self.view.whitener
        )


def _baseline(signal: Array, known: Array) -> Array:
    """In the gaps, a line between the means on each side, in channels that are mostly drift."""
    places, gaps = np.flatnonzero(known), np.flatnonzero(~known)
    means = moving_mean(signal[known], GAP_REACH)
    means *= means.var(axis=0) > signal[known].var(axis=0) / 2
    return np.transpose([np.interp(gaps, places, each) for each in means.T])


def _spoilt(missing: Array, window: Window) -> Array:
    """The samples whose window holds a gap. It shrinks where many gaps would leave too few."""
    share = min(1, len(missing) / (4 * np.count_nonzero(np.diff(missing)) + 1) / window.taps)
    return widened(missing, int(share * -window.first), int(share * (window.stop - 1)))
