"""The shape of an equaliser, by least squares on symbols that are known or decided.

Each shape is scored by its leave-one-out errors, so a preamble of any length gives a fair score
and none of it is spent on scoring alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.least_squares import regress
from adaptlab.jobs import selection
from adaptlab.jobs.equalize.equalizer import Equalizer
from adaptlab.jobs.equalize.receiver import Receiver

LENGTHS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 63)
FEEDBACK_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
LINEAR_PLACES = (0.5, 0.25, 0.75)
"""The share of the taps that lie ahead of the symbol's strongest arrival."""
FEEDBACK_PLACE = 0.8
"""With feedback to remove what follows a symbol, the taps are needed mostly ahead of it."""
SCORED_SYMBOLS = 3000
"""More would hardly change the choice."""
TOLERANCE = 0.01
"""A longer filter must gain more than 0.04 dB."""


@dataclass(frozen=True)
class Shape:
    taps: int
    lookahead: int
    feedback: int = 0

    def lags(self) -> range:
        """Of the rows that it reads, after the symbol's own."""
        return range(self.lookahead, self.lookahead - self.taps, -1)


def shape(
    receiver: Receiver, symbols: Array, taps: int | None, feedback: int | None
) -> selection.Choice[Shape]:
    """The best shape with these lengths, of which None leaves one open. No feedback is 0."""
    if feedback == 0:
        return linear(receiver, symbols, taps)
    return _with_feedback(receiver, symbols, taps, feedback)


def linear(receiver: Receiver, symbols: Array, taps: int | None) -> selection.Choice[Shape]:
    """The length and the delay of a linear equaliser."""
    lengths = [taps] if taps else LENGTHS
    families = [[Shape(n, int(place * n)) for n in lengths] for place in LINEAR_PLACES]
    return _choose(receiver, symbols, families)


def _with_feedback(
    receiver: Receiver, symbols: Array, taps: int | None, feedback: int | None
) -> selection.Choice[Shape]:
    """The forward length with ample feedback, and then only as much feedback as pays."""
    lengths = [taps] if taps else [n for n in LENGTHS if n <= FEEDBACK_LENGTHS[-1]]
    ample = feedback or min(FEEDBACK_LENGTHS[-1], max(1, len(symbols) // 10))
    family = [Shape(n, int(FEEDBACK_PLACE * n), ample) for n in lengths]
    best = _choose(receiver, symbols, [family]).winner
    counts = [feedback] if feedback else FEEDBACK_LENGTHS
    return _choose(receiver, symbols, [[Shape(best.taps, best.lookahead, n) for n in counts]])


def fit(receiver: Receiver, symbols: Array, shape: Shape) -> Equalizer:
    """The least-squares weights."""
    regressors = np.hstack(list(_regressors(receiver, symbols, [shape])))
    weights = regress(regressors.T, symbols)
    forward, feedback = np.split(weights, [shape.taps * receiver.channels])
    return Equalizer(forward.reshape(shape.taps, -1), shape.lookahead, -feedback)


def _choose(
    receiver: Receiver, symbols: Array, families: Sequence[Sequence[Shape]]
) -> selection.Choice[Shape]:
    symbols = symbols[:SCORED_SYMBOLS]

    def size(shape: Shape) -> int:
        return shape.taps * receiver.channels + shape.feedback

    losses: dict[Shape, Array] = {}
    for first, *longer in families:
        shapes = [first, *(shape for shape in longer if size(shape) < len(symbols) / 2)]
        errors = _left_out_errors(list(_regressors(receiver, symbols, shapes)), symbols)
        losses |= zip(shapes, map(selection.block_losses, errors), strict=True)
    # Errors below -60 dB are all as good as none.
    return selection.choose(sorted(losses, key=size), lambda shape: losses[shape] + 1e-6, TOLERANCE)


def _regressors(receiver: Receiver, symbols: Array, shapes: Sequence[Shape]) -> Iterator[Array]:
    """For each shape, the columns that it adds to the one before, which it must contain."""
    widest, count = shapes[-1], len(symbols)
    window = receiver.window(widest.taps, widest.lookahead, count)
    rows = dict(zip(widest.lags(), sliding_window_view(window, count, axis=0)[::-1], strict=True))
    past = sliding_window_view(np.pad(symbols, (widest.feedback, 0)), count)[-2::-1]
    before = Shape(0, 0)
    for shape in shapes:
        added = [rows[lag] for lag in shape.lags() if lag not in before.lags()]
        yield np.vstack([*added, past[before.feedback : shape.feedback]]).T
        before = shape


def _left_out_errors(groups: Sequence[Array], symbols: Array) -> Iterator[Array]:
    """As each group of columns joins the fit, the error of each row had it been left out."""
    regressors = np.hstack(groups)
    # A ridge at -80 dB, for signals that have no noise.
    gram = regressors.conj().T @ regressors + 1e-8 * len(regressors) * np.eye(regressors.shape[1])
    # SciPy has BLAS threads of its own, which would fight with NumPy's for the cores.
    basis = np.linalg.inv(np.linalg.cholesky(gram)).conj() @ regressors.T
    residual, leverage = symbols, 0.0
    for part in np.split(basis, np.cumsum([group.shape[1] for group in groups[:-1]], dtype=int)):
        residual = residual - (part @ symbols.conj()).conj() @ part
        leverage = leverage + (part.real**2 + part.imag**2).sum(axis=0)
        yield residual / np.maximum(1 - leverage, 1e-3)
