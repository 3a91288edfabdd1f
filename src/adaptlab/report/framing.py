"""What a plot of learning curves shows: its limits, its thinned lines, and its legend."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from adaptlab.checks import Array
from adaptlab.report.style import styled

_COLUMNS = 2000  # More than a page can show. A longer curve keeps the extremes of each column.
_DIVERGING_DB = 30.0  # A curve that ends this far above its start.


@dataclass(frozen=True)
class _Drawn:
    """What the view and the legend need to know of a line that is already on the axes."""

    extent: Array
    in_view: bool  # Whether the view must follow it. A true mean may leave.
    diverges: bool
    infinite_from: int | None
    at_least: bool


_drawn: WeakKeyDictionary[Line2D, _Drawn] = WeakKeyDictionary()


def register(line: Line2D, levels: Array, *, in_view: bool, at_least: bool = False) -> None:
    infinite = np.flatnonzero(np.isposinf(levels))
    diverges = bool(levels[-1] > levels[min(1, len(levels) - 1)] + _DIVERGING_DB)
    first = int(infinite[0]) if len(infinite) else None
    _drawn[line] = _Drawn(extent(levels), in_view, diverges, first, at_least)


def column_starts(steps: int) -> Array:
    return np.arange(0, steps, -(-steps // _COLUMNS))


def extent(levels: Array) -> Array:
    finite = levels[np.isfinite(levels)]
    return np.array([finite.min(), finite.max()]) if len(finite) else np.zeros(2)


def drawable(levels: Array) -> Array:
    """Infinities become levels far out of view, so that a line heads for them."""
    low, high = extent(levels)
    far = 1e4 + 100 * (high - low)
    return np.asarray(np.clip(levels, low - far, high + far))


def thinned(levels: Array) -> tuple[Array, Array]:
    """The steps and levels of both ends, and of the lowest and highest point in each column."""
    levels, starts = drawable(levels), column_starts(len(levels))
    width = -(-len(levels) // _COLUMNS)
    columns = np.pad(levels, (0, -len(levels) % width), mode="edge").reshape(-1, width)
    ends = [0, len(levels) - 1]
    steps = np.unique([*ends, *(starts + columns.argmin(1)), *(starts + columns.argmax(1))])
    return steps, levels[steps]


def frame(ax: Axes) -> None:
    """Fit the view to what experiments show. A true mean may add as much again, if it then fits."""
    panels = ax.get_shared_y_axes().get_siblings(ax)
    curves = [_drawn[line] for panel in panels for line in panel.lines if line in _drawn]
    followed = [each for each in curves if each.in_view] or curves
    converging = [each for each in followed if not each.diverges] or followed
    low, high = extent(np.concatenate([each.extent for each in converging]))
    reach = max(high - low, 10.0)  # In decibels. Even a flat curve leaves room for its mean.
    tops = [each.extent[1] for each in curves]
    high = max(top if top <= high + reach else high + reach / 4 for top in tops)
    low = min(each.extent[0] for each in curves if each.extent[0] >= low - reach)
    height = max(high - low, 2.0)
    ax.set_ylim(low - 0.06 * height, high + 0.06 * height)


def legend(ax: Axes) -> None:
    """Each label once, with how far its line leaves the view."""
    entries: dict[tuple[str, object], Artist] = {}
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        drawn = _drawn.get(handle) if isinstance(handle, Line2D) else None
        note = _beyond(drawn, ax.get_ylim()[1]) if drawn else ""
        entries[label + note, handle.get_color() if isinstance(handle, Line2D) else handle] = handle
    if entries:
        with styled():
            ax.legend(list(entries.values()), [label for label, _ in entries])


def _beyond(drawn: _Drawn, top: float) -> str:
    if drawn.infinite_from is not None:
        return f" (overflows at {drawn.infinite_from:,})"
    if drawn.extent[1] > top:
        return f" (rises {'past' if drawn.at_least else 'to'} {drawn.extent[1]:,.0f} dB)"
    return ""
