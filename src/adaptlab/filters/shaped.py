"""LMS with another function of the error, or of the regressor, in its update."""

import math
from dataclasses import field
from typing import Any

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, sign, where
from adaptlab.filters.base import Filter, State
from adaptlab.filters.gradient import LMS, NLMS, ratio


class SignError(LMS):
    """Sign-error LMS: w ← w + step · sign(e) · conj(x).

    A complex number's sign is that of each part.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.

    References
    ----------
    A. H. Sayed, "Adaptive Filters", Wiley, 2008.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.SignError(2, step=0.005).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "sign-error"

    def influence(self, state: State, error: Value) -> Value:
        return sign(error)


class SignData(LMS):
    """Sign-data LMS: w ← w + step · e · conj(sign(x)).

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.

    References
    ----------
    A. H. Sayed, "Adaptive Filters", Wiley, 2008.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.SignData(2, step=0.05).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "sign-data"
    linear = True

    def start(self) -> dict[str, Any]:
        return {"signs": self.zeros(self.size)}

    def descend(self, state: State, amount: Value, direction: Array) -> None:
        for k in range(len(direction)):
            state.signs[k] = sign(direction[k])
        LMS.descend(self, state, amount, state.signs)

    def safe_step(self, energy: float) -> float:
        return 1 / math.sqrt(2 * self.size * energy)


class SignSign(SignData, SignError):
    """Sign-sign LMS: w ← w + step · sign(e) · conj(sign(x)).

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.

    References
    ----------
    A. H. Sayed, "Adaptive Filters", Wiley, 2008.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.SignSign(2, step=0.005).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "sign-sign"


class LMF(LMS):
    """Least mean fourth: w ← w + step · |e|² e · conj(x).

    On Gaussian input it can diverge at any step. `NLMF` cannot.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.

    References
    ----------
    E. Walach and B. Widrow, "The least mean fourth (LMF) adaptive algorithm and its family", IEEE
    Transactions on Information Theory 30(2), 1984.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=50000)
    >>> al.LMF(2, step=0.005).run(x, np.convolve(x, [1, 2])[:50000]).weights.round(1)
    array([1., 2.])
    """

    name = "lmf"

    def influence(self, state: State, error: Value) -> Value:
        return abs2(error) * error

    def safe_step(self, energy: float) -> float:
        return 1 / energy**2


def typical_size(state: State, error: Value) -> Value:
    """Follow the mean of |e| in `state.spread`. An outlier counts as three times that mean."""
    size, spread = abs(error), state.spread
    followed = where(spread > 0, spread + (min(size, 3 * spread) - spread) / 32, size)
    state.spread = where(size > 0, followed, spread)  # Digital silence says nothing of the noise.
    return state.spread


class _Width(Filter):
    """For an error function that changes its shape where |e| passes `width`."""

    width: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None:
            checks.number("width", self.width, above=0)

    def start(self) -> dict[str, Any]:
        return {"spread": 0.0}

    @property
    def fixed_width(self) -> float:
        return float(self.width or 0)

    def in_widths(self, state: State, error: Value) -> Value:
        """|e| / width"""
        if self.fixed_width:
            return abs(error) / self.fixed_width
        return ratio(abs(error), 2 * typical_size(state, error))


class NLMF(_Width, NLMS):
    """Normalised least mean fourth: NLMS on |e|² e / (width² + |e|²).

    That is cubic for small errors and never more than e, so every step below 2 is stable.
    Left out, the width is twice the recent mean of |e|.

    Parameters
    ----------
    taps, step, regularization, leak
        As in `NLMS`.
    width : float, optional
        The size of error at which the function bends.

    References
    ----------
    E. Eweda and N. J. Bershad, "Stochastic analysis of a stable normalized least mean fourth
    algorithm for adaptive noise canceling with a white Gaussian reference", IEEE Transactions on
    Signal Processing 60(12), 2012.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.NLMF(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "nlmf"

    def influence(self, state: State, error: Value) -> Value:
        squared = self.in_widths(state, error) ** 2
        return squared / (1 + squared) * error


class Correntropy(_Width, LMS):
    """Maximum correntropy: LMS on e · exp(−|e|² / (2 width²)), which ignores outliers.

    Left out, the width is twice the recent mean of |e|.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.
    width : float, optional
        The size of error at which the function bends.

    References
    ----------
    A. Singh and J. C. Principe, "Using correntropy as a cost function in linear adaptive filters",
    IJCNN, 2009.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.Correntropy(2, step=0.05).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "correntropy"

    def influence(self, state: State, error: Value) -> Value:
        return math.exp(-0.5 * self.in_widths(state, error) ** 2) * error


class LogCosh(_Width, LMS):
    """Least log-cosh: LMS on width · tanh(|e| / width) · e / |e|, which clips outliers.

    Left out, the width is twice the recent mean of |e|.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.
    width : float, optional
        The size of error at which the function bends.

    References
    ----------
    S. Wang and others, "Logarithmic hyperbolic cosine adaptive filter and its performance
    analysis", IEEE Transactions on Systems, Man, and Cybernetics: Systems 51(4), 2021.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.LogCosh(2, step=0.05).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "logcosh"

    def influence(self, state: State, error: Value) -> Value:
        size = self.in_widths(state, error)
        return ratio(math.tanh(size), size) * error
