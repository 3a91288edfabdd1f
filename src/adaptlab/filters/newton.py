"""LMS/Newton, the ideal against which Widrow measures other filters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK, dot_block
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import copy, dot, energy, where
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.inverse import WithInverse, absorb
from adaptlab.filters.least_squares import SILENCE
from adaptlab.filters.rule import is_users
from adaptlab.filters.separable import Loop
from adaptlab.filters.streaming.passes import regressor


class LMSNewton(WithInverse):
    """Widrow's LMS/Newton: w ← w + step · λ_ave · e · conj(R⁻¹ x), where R = E[x xᴴ].

    Without `covariance`, R is the scenario's. On a signal it is then estimated from the samples
    so far, which makes the filter an approximation to the ideal one.

    Parameters
    ----------
    taps, step
        As in `LMS`.
    covariance : array_like, optional
        R, with a row for each weight.

    References
    ----------
    B. Widrow and S. D. Stearns, "Adaptive Signal Processing", Prentice Hall, 1985, chapter 8.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.LMSNewton(2, step=0.05).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float | None = None
    covariance: ArrayLike | None = None

    name = "newton"
    linear = True
    max_size = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance is not None:
            object.__setattr__(self, "covariance", checks.covariance("covariance", self.covariance))

    @property
    def whitener(self) -> Array:
        """λ_ave R⁻¹, or an empty matrix if R must be estimated."""
        if self.covariance is not None:
            covariance = np.asarray(self.covariance)
        elif self.signal.covariance is not None:
            covariance = self.signal.covariance()
        else:
            return self.zeros(0, 0)
        if len(covariance) != self.size:
            raise ValueError(f"covariance must be {self.size} × {self.size}: taps times channels")
        eigenvalues = np.linalg.eigvalsh(covariance)
        if eigenvalues[0] <= 1e-14 * eigenvalues[-1]:
            raise ValueError("LMSNewton needs a covariance that can be inverted; this is singular")
        inverse: Array = eigenvalues.mean() * np.linalg.inv(covariance)
        return inverse.astype(np.result_type(inverse, self.signal.dtype))

    @property
    def follows_level(self) -> bool:
        return self.covariance is None

    def start(self) -> dict[str, Any]:
        # The estimate starts as one white regressor's worth of the signal.
        size = 0 if len(self.whitener) else self.size
        inverse = self.inverse_from(size, 1 / self.signal.power)
        ahead = self.zeros(self.size if self.block_loop(1) else 0, BLOCK)
        return inverse | {"length": 1.0, "seen": 0.0, "energy": 0.0, "directions": ahead}

    def block_loop(self, outputs: int) -> Loop | None:
        is_known = self.covariance is not None and not is_users(self)
        return _by_blocks if is_known and self.size >= 3 * BLOCK else super().block_loop(outputs)

    def observe(self, shared: State, x: Array) -> None:
        """Set `direction` along R⁻¹x, and `length` to the factor that makes it λ_ave R⁻¹x."""
        if not len(shared.half):
            _multiply(shared.direction, self.whitener, x)
            return
        latest = energy(x)
        shared.energy += latest
        shared.seen += where(latest > SILENCE * len(x) * shared.reference_power, 1.0, 0.0)
        # xᴴR⁻¹x averages len(x). Far more means that the signal has changed and R is out of date.
        leverage = shared.seen * absorb(shared, x, 1.0, 0.0)
        restraint = max(leverage / (4 * len(x) + 16), 1.0)
        shared.length = shared.share * shared.energy / (len(x) * restraint)

    def step_along(self, shared: State) -> Value:
        return shared.length * self.step


def _multiply(product: Array, matrix: Array, x: Array) -> None:
    """Four rows at a time, since one sum by itself would wait on its own additions."""
    whole = len(x) // 4 * 4
    for i in range(0, whole, 4):
        p, q, r, s = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        a = b = c = d = 0.0
        for k in range(len(x)):
            a, b, c, d = a + p[k] * x[k], b + q[k] * x[k], c + r[k] * x[k], d + s[k] * x[k]
        product[i], product[i + 1], product[i + 2], product[i + 3] = a, b, c, d
    for i in range(whole, len(x)):
        product[i] = dot(matrix[i], x)


def _by_blocks(
    law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
) -> None:
    """With R known, a block's directions share one pass over its inverse."""
    count, last = work.outputs, work.size - 1
    for start in range(0, len(error) // count, BLOCK):
        rows = regressor(work, line, start + BLOCK - 1)
        for i in range(last):  # `dot_block` would read past the end of the last row.
            dot_block(shared.directions[i], law.whitener[i], rows, work.channels)
        for j in range(BLOCK):
            x, place = regressor(work, line, start + j), (start + j) * count
            copy(window(shared.direction, 0, last), shared.directions[:, j])
            shared.direction[last] = dot(law.whitener[last], x)
            for k in range(count):
                error[place + k] = law.learn(shared, outputs[k], x, desired[place + k])
