"""The loss of fixed point against the word length."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from adaptlab.report.style import GREY, literal, new_axes, styled

if TYPE_CHECKING:
    from adaptlab.tuning import WordLength


def plot_word_length(found: "WordLength", ax: Axes | None = None) -> Axes:
    """Draw each length's loss with its 95% bar, the loss allowed, and the length chosen."""
    ax, fixed = ax or new_axes(), found.filter
    label = literal(f"{fixed.filter}, on {fixed.bits}-bit signals")
    points = ax.errorbar(found.lengths, found.losses, 2 * found.errors, fmt="o-", label=label)
    points.lines[0].set_markersize(4.5)
    ax.axhline(
        found.allowed_db, color=GREY, linestyle="--", label=f"{found.allowed_db:g} dB allowed"
    )
    ax.plot(
        fixed.weight_bits,
        found.loss.value,
        "o",
        color=points.lines[0].get_color(),
        markersize=11,
        fillstyle="none",
        label=f"chosen: {fixed.weight_bits} bits",
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Bits of a weight", ylabel="Loss against floating point (dB)")
    top = min(found.losses.max(), 10 * found.allowed_db)  # More would flatten what decides.
    top = max(top, found.allowed_db)
    ax.set_ylim(min(found.losses.min(), 0) - top / 20, 1.05 * top)
    with styled():
        ax.legend()
    return ax
