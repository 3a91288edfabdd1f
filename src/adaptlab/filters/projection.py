"""Affine projection: NLMS on the last few samples at once, which undoes the input's colour.

On a delay line three things make it cheap, and none changes the result:

- The *overlaps*, which are the inner products of a regressor with those before it, slide along.
- The errors of the older regressors follow from the last update, with no look at the weights.
- A stream adds each regressor to the weights once, when its whole amount is known. Until then
  the overlaps say what it does to the output, as in `look_ahead`.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.blocks import BLOCK, add_block, dot_block
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import (
    abs2,
    add_conjugate,
    anywhere,
    copy,
    delay,
    dot,
    fill,
    mix,
    where,
)
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import on_stack, window
from adaptlab.filters.base import State
from adaptlab.filters.gradient import RELATIVE_REGULARIZATION, Regularized
from adaptlab.filters.rule import is_users
from adaptlab.filters.separable import Loop, Separable
from adaptlab.filters.sliding import ROOM, SPARE, add_up, is_inexact, slide
from adaptlab.filters.streaming.passes import regressor

DEPENDENT = 1e-12  # A regressor with less than this share of new energy is left out.


class AffineProjection(Regularized, Separable):
    """w ← w + step · Xᴴ (X Xᴴ + regularization · I)⁻¹ (d − X w)

    The rows of X are the last `order` regressors, and d holds their desired samples. Order 1 is
    NLMS. Left out, the regularization is a thousandth of the mean energy of X.

    Parameters
    ----------
    taps, step
        As in `NLMS`.
    order : int
        How many regressors each update uses.
    regularization : float, optional
        What is added to the diagonal of X Xᴴ.

    References
    ----------
    K. Ozeki and T. Umeda, "An adaptive filtering algorithm using an orthogonal projection to an
    affine subspace and its properties", Electronics and Communications in Japan 67-A(5), 1984.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.AffineProjection(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    order: int = 4
    step: float = 0.25
    regularization: float | None = None

    name = "affine"
    linear = True
    scaled_state = ("desired", "errors", "amounts", "pending")
    normalized = True

    @property
    def relative_regularization(self) -> float:
        return RELATIVE_REGULARIZATION * self.order * self.size

    @property
    def undisturbed(self) -> bool:
        """A subclass may change the regressors or the weights between updates."""
        return self.signal.sliding and not is_users(self)

    @property
    def slides(self) -> bool:
        return self.undisturbed and self.taps > 2

    @property
    def hop(self) -> int:
        """How far apart the regressors lie in `line`. Unless they slide, each is kept whole."""
        return self.signal.channels if self.slides else self.size

    @property
    def room(self) -> int:
        return min(ROOM, self.taps) if self.slides else self.order

    def block_loop(self, outputs: int) -> Loop | None:
        return _look_ahead if self.slides and self.taps >= 4 * BLOCK else None

    def start(self) -> dict[str, Any]:
        lags, spare = (self.order + BLOCK - 1, SPARE) if self.block_loop(1) else (self.order, 0)
        steps = lags + spare if self.slides else lags - 1
        return {
            "line": self.zeros(self.size + (steps + self.room - 1) * self.hop),
            "newest": 0,
            "rows": 0.0,  # How many regressors X has so far. The newest is always the first.
            "overlaps": self.zeros(lags),
            "accumulated": 0.0,
            "gram": self.zeros(self.order, self.order),  # Only its upper half is used.
            "factor": self.zeros(self.order, self.order),
            "loading": 0.0,
            "desired": self.zeros(self.order),
            "errors": self.zeros(self.order),
            "amounts": self.zeros(self.order),  # Of each regressor, in the latest update.
            "pending": self.zeros(lags),  # The sum of its amounts that the weights still lack.
        }

    def resume(self, state: Record) -> None:
        state["rows"] = 0

    def observe(self, shared: State, x: Array) -> None:
        if shared.newest == 0:
            shared.newest = self.room * self.hop
            delay(shared.line, self.room * self.hop)
        shared.newest -= self.hop
        self.find_overlaps(shared, x)
        shared.rows = min(shared.rows + 1, self.order)
        shared.loading = self.epsilon_at(shared.reference_power)
        if self.order == 4:  # With the usual orders spelled out, the loops over them vanish.
            _factorize(shared, 4)
        elif self.order == 2:
            _factorize(shared, 2)
        else:
            _factorize(shared, self.order)

    def find_overlaps(self, shared: State, x: Array) -> None:
        size, hop, overlaps = len(x), self.hop, shared.overlaps
        line = _line(shared)
        if self.slides and not anywhere(shared.rows == 0):
            for c in range(hop):
                line[c] = x[c]
            shared.accumulated += slide(overlaps, line, line, size, hop)
            if not is_inexact(overlaps, shared.accumulated):
                return
        else:
            copy(window(line, 0, size), x)
        shared.accumulated = 0.0
        add_up(overlaps, x, line, hop)

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        line = _line(shared)
        if not self.undisturbed:
            for i in range(self.order - 1, 0, -1):
                own.desired[i] = own.desired[i - 1]
                row = window(line, i * self.hop, len(x))
                own.errors[i] = own.desired[i] - dot(own.weights, row)
            own.desired[0] = desired
        error = desired - dot(own.weights, window(line, 0, len(x)))
        self.find_amounts(shared, own, error)
        _add_rows(own.weights, own.amounts, line, self.hop)
        return error

    def find_amounts(self, shared: State, own: State, error: Value) -> None:
        """Find the amounts, and the errors that they leave for the next sample."""
        own.errors[0] = error
        if self.order == 4:
            _project(shared, own, self.step, 4)
        elif self.order == 2:
            _project(shared, own, self.step, 2)
        else:
            _project(shared, own, self.step, self.order)


@with_arrays
def _line(shared: State) -> Array:
    return window(shared.line, shared.newest, len(shared.line) - shared.newest)


def _factorize(shared: State, order: int) -> None:
    """Bring X Xᴴ up to date, and factorize it with its loading as L D Lᴴ.

    `factor` is given L below its diagonal, 1 / D on it, and D Lᴴ above it.
    """
    gram, factor = shared.gram, shared.factor
    for i in range(order - 1, -1, -1):
        for j in range(i, 0, -1):
            gram[j, i] = gram[j - 1, i - 1]
        gram[0, i] = shared.overlaps[i]
    for i in range(order):
        pivot = diagonal = gram[i, i].real + shared.loading
        for j in range(i):
            entry = gram[j, i]
            for k in range(j):
                entry -= factor[j, k] * factor[k, i]
            factor[j, i] = entry
            factor[i, j] = entry.conjugate() * factor[j, j].real
            pivot -= abs2(entry) * factor[j, j].real
        factor[i, i] = where((pivot > DEPENDENT * diagonal) & (shared.rows > i), 1 / pivot, 0.0)


def _project(shared: State, own: State, step: float, order: int) -> None:
    factor, errors, amounts = shared.factor, own.errors, own.amounts
    for i in range(order):
        amount = step * errors[i]
        for j in range(i):
            amount -= factor[i, j] * amounts[j]
        amounts[i] = amount
    for i in range(order - 1, -1, -1):
        amount = amounts[i]
        for j in range(order - 1, i, -1):
            amount -= factor[i, j] * amounts[j]
        amounts[i] = amount * factor[i, i].real
    for i in range(order - 1, 0, -1):  # X Xᴴ amounts = step · errors − loading · amounts
        errors[i] = (1 - step) * errors[i - 1] + shared.loading * amounts[i - 1]


def _add_rows(weights: Array, amounts: Array, line: Array, hop: int) -> None:
    """weights += Σ amounts[i] · conj(regressor i), four of them to a pass over the weights."""
    size, whole = len(weights), len(amounts) // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
        p, q = window(line, i * hop, size), window(line, (i + 1) * hop, size)
        r, s = window(line, (i + 2) * hop, size), window(line, (i + 3) * hop, size)
        for k in range(size):
            newer = weights[k] + a * p[k].conjugate() + b * q[k].conjugate()
            weights[k] = newer + c * r[k].conjugate() + d * s[k].conjugate()
    for i in range(whole, len(amounts)):
        add_conjugate(weights, amounts[i], window(line, i * hop, size))


def _look_ahead(
    law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
) -> None:
    """`pending` has a place for each regressor of a block, newest first, then for earlier ones."""
    count, hop, late = work.outputs, work.channels, law.order - 1
    block = on_stack(line, BLOCK)
    for start in range(0, len(error) // count, BLOCK):
        _start_block(outputs, work, line, desired, error, start)
        for j in range(BLOCK):
            law.observe(shared, regressor(work, line, start + j))
            for k in range(count):
                _settle(law, shared, outputs[k], j, window(error, (start + j) * count + k, 1))
        for k in range(count):
            pending = outputs[k].pending
            for j in range(BLOCK):
                block[j] = pending[late + BLOCK - 1 - j]
            rows = window(_line(shared), late * hop, work.size)
            add_block(outputs[k].weights, block, rows, hop)
            for i in range(late - 1, -1, -1):
                pending[BLOCK + i] = pending[i]
    for k in range(count):
        pending = window(outputs[k].pending, BLOCK, late)
        _add_rows(outputs[k].weights, pending, _line(shared), hop)
        fill(pending, 0.0)


def _start_block(
    outputs: Any, work: Any, line: Array, desired: Array, error: Array, start: int
) -> None:
    """Fill in a block's errors as they would be if the weights did not move."""
    count, block = work.outputs, on_stack(line, BLOCK)
    rows = regressor(work, line, start + BLOCK - 1)
    for k in range(count):
        dot_block(block, outputs[k].weights, rows, work.channels)
        for j in range(BLOCK):
            error[np.uintp((start + j) * count + k)] = block[j]
    missed = window(error, start * count, BLOCK * count)
    mix(missed, -1.0, 1.0, window(desired, start * count, len(missed)))


def _settle(law: Any, shared: Any, own: Any, j: int, error: Array) -> None:
    """Correct the error at place j of a block for what is pending, and add the sample's update."""
    pending, missed = window(own.pending, BLOCK - 1 - j, law.order + j), error[0]
    for lag in range(len(pending) - 1, 0, -1):
        missed -= pending[lag] * shared.overlaps[lag]
    error[0], pending[0] = missed, 0.0
    law.find_amounts(shared, own, missed)
    for i in range(law.order):
        pending[i] += own.amounts[i]
