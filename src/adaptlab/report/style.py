"""One look for every figure, applied without changing the user's Matplotlib settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptlab.files.atomic import FIGURE_SUFFIXES, PathLike, atomic, check_outputs

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, INK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8C8C8C"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY)

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": INK,
    "axes.grid": True,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "figure.constrained_layout.use": True,
    "figure.figsize": (7.0, 4.0),
    "font.size": 9.5,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.6,
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "legend.framealpha": 0.85,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "savefig.dpi": 200,
    "svg.hashsalt": "adaptlab",
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Build and draw figures inside this; the settings are restored afterwards."""
    # Not `rc_context`, which restores every setting. A backend that loads meanwhile, as Jupyter's
    # does, changes others, and with those undone no later plot would show.
    before = {key: mpl.rcParams[key] for key in STYLE}
    mpl.rcParams.update(STYLE)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


@contextmanager
def figure(width: float = 7.0, height: float = 4.0) -> Iterator[Figure]:
    """A styled figure of this size in inches. It needs no display, and pyplot never holds it."""
    with styled():
        yield Figure(figsize=(width, height))


def new_axes() -> Axes:
    """Styled axes on a figure that pyplot holds, and so shows."""
    from matplotlib import pyplot  # Only here, since it chooses a display.

    mpl.get_backend()  # Jupyter's sets a figure size and more, which must not pass for our style.
    with styled():
        return pyplot.figure().add_subplot()


def literal(text: str) -> str:
    """A user's text as a label: never read as mathematics, nor hidden from a legend."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def save_figure(drawing: Figure, path: PathLike) -> None:
    """Write a PNG, SVG or PDF file atomically."""
    check_outputs(path, suffixes=FIGURE_SUFFIXES)
    with styled(), atomic(path) as scratch:
        drawing.savefig(scratch)
