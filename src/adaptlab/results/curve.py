"""The learning curve, whether simulated or derived."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np

from adaptlab.checks import Array
from adaptlab.results.display import Summary
from adaptlab.results.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Metric = Literal["mse", "emse", "weight_error", "misalignment"]

DB_PER_NEPER = 10 / np.log(10)  # Turns the natural log of a power into decibels.
TRUSTED_WITHIN_DB = 3.0  # A factor of two in power.


def _linear(decibels: Array) -> Array:
    with np.errstate(over="ignore"):
        power: Array = 10 ** (decibels / 10)
    return power


def share_of_runs(share: float) -> str:
    if 0 < share < 1e-3:
        return f"one run in {1 / share:,.0f}"
    return f"{100 * share:.3g}% of runs"


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Summary):
    """A filter's error against time, with what is known of its reliability.

    Each level has a `_db` twin, which stays finite where the level leaves the range of a float.

    Attributes
    ----------
    mse, low, high : ndarray
        The mean squared a priori error and its 95% band. ``mse[0]`` is before any update.
    true_mean : LearningCurve
        E e², however rare its causes. A curve from theory or from particles is its own.
    trusted : ndarray of bool
        The steps at which `mse` and the true mean agree within 3 dB.
    departs_at : int or None
        The step from which the true mean lies clearly above what experiments show, if it does.
    emse : ndarray
        The excess error: the mean square of the filter's error less the optimal filter's.
    floor : Estimate
        The optimal filter's mean-square error: the least that this structure can reach.
    weight_error, misalignment : ndarray
        The mean squared distance from the optimal weights, and that over their squared norm.
    typical : ndarray
        The mean-square error of the median run. NaN for theory, which describes the mean alone.
    trajectories : dict of ndarray
        The mean of each tracked part of the state before each update, with steps first.
    diverged : float
        The share of runs whose error passed 10,000 times the desired signal's rms.
    exact, lower_estimate : bool
        Whether it is exact theory, and whether it is a true mean that may lie higher.
    verdict : str
        All of that in words.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=1e-3)
    >>> curve = al.learning_curve(al.LMS(2, 0.05), scenario, steps=200, rng=0)
    >>> print(round(curve.final_db), curve.trusted.all(), curve.band_db("emse").shape)
    -30 True (2, 200)
    """

    label: str
    method: str
    exact: bool
    runs: int  # Zero for theory.
    mse_db: Array
    low_db: Array
    high_db: Array
    typical_db: Array
    emse_db: Array
    weight_error_db: Array
    trusted: Array
    diverged: float
    verdict: str
    floor: Estimate
    _emse_band_db: Array
    _weight_error_band_db: Array
    _optimum_db: Array
    departs_at: int | None = None
    lower_estimate: bool = False
    trajectories: dict[str, Array] = field(default_factory=dict)
    _true_mean: "LearningCurve | None" = None

    @classmethod
    def derived(
        cls, label: str, logs: Array, floor: Estimate, *, exact: bool, verdict: str
    ) -> Self:
        """A curve from theory, trusted only if it is exact.

        `logs` holds those of the excess MSE, the weight error and the optimum's squared norm.
        """
        emse, weight_error, optimum = DB_PER_NEPER * logs
        log_floor = math.log(floor.value) if floor.value else -math.inf
        mse = DB_PER_NEPER * np.logaddexp(logs[0], log_floor)
        return cls(
            label=label,
            method="theory",
            exact=exact,
            runs=0,
            mse_db=mse,
            low_db=mse,
            high_db=mse,
            typical_db=np.full(len(mse), np.nan),
            emse_db=emse,
            weight_error_db=weight_error,
            trusted=np.full(len(mse), exact),
            diverged=np.nan,
            verdict=verdict,
            floor=floor,
            _emse_band_db=np.broadcast_to(emse, (2, len(mse))),
            _weight_error_band_db=np.broadcast_to(weight_error, (2, len(mse))),
            _optimum_db=optimum,
        )

    @property
    def steps(self) -> int:
        return len(self.mse_db)

    @property
    def true_mean(self) -> "LearningCurve":
        return self._true_mean or self

    @property
    def final_db(self) -> float:
        """Where `mse` ends: its median over the last twentieth of the steps."""
        return float(np.sort(self.mse_db[-(self.steps // 40 * 2 + 1) :])[self.steps // 40])

    @property
    def hides_the_typical_run(self) -> bool:
        """Whether, at most steps, a few runs lift `mse` ten times above the median run."""
        return bool(np.mean(self.mse_db > self.typical_db + 10) > 0.5)

    @cached_property
    def mse(self) -> Array:
        return _linear(self.mse_db)

    @cached_property
    def low(self) -> Array:
        return _linear(self.low_db)

    @cached_property
    def high(self) -> Array:
        return _linear(self.high_db)

    @cached_property
    def typical(self) -> Array:
        return _linear(self.typical_db)

    @cached_property
    def emse(self) -> Array:
        return _linear(self.emse_db)

    @cached_property
    def weight_error(self) -> Array:
        return _linear(self.weight_error_db)

    @cached_property
    def misalignment_db(self) -> Array:
        return self._normalised(self.weight_error_db)

    @cached_property
    def misalignment(self) -> Array:
        return _linear(self.misalignment_db)

    def _normalised(self, decibels: Array) -> Array:
        return np.asarray(
            decibels - np.where(self._optimum_db > -math.inf, self._optimum_db, np.nan)
        )

    def band_db(self, metric: Metric = "mse") -> Array:
        """The low and high edges of a metric's 95% band in decibels, with shape (2, steps)."""
        match metric:
            case "mse":
                return np.array([self.low_db, self.high_db])
            case "emse":
                return self._emse_band_db
            case "weight_error":
                return self._weight_error_band_db
            case "misalignment":
                return self._normalised(self._weight_error_band_db)
        raise ValueError(f"metric must be one of {', '.join(get_args(Metric))}, not {metric!r}")

    def band(self, metric: Metric = "mse") -> Array:
        """`band_db` in linear units."""
        return _linear(self.band_db(metric))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        metric: Metric = "mse",
        theory: "LearningCurve | None" = None,
    ) -> "Axes":
        """Draw a metric with its band, and its true mean. See `plot_curve`."""
        from adaptlab.report.plots import plot_curve

        return plot_curve(self, ax, metric=metric, theory=theory)

    def title(self) -> str:
        return f"Learning curve of {self.label}"

    def rows(self) -> dict[str, str]:
        mse = f"{self.mse_db[0]:z.1f} dB at first, {self.mse_db[-1]:.1f} dB at last"
        if not self.runs:
            kind = "exact" if self.exact else "approximate"
            method = f"{kind} theory, {self.steps:,} steps"
            return {"method": method, "mse": mse, "verdict": self.verdict}
        runs = "one run" if self.runs == 1 else f"{self.runs:,} runs"
        rows = {
            "method": f"{self.method}, {runs} of {self.steps:,} steps",
            "mse": f"{mse} ({self._certainty()})",
        }
        if mean := self._true_mean:
            rows["true mean"] = f"{mean.mse_db[-1]:.1f} dB at last ({mean._certainty()})"
        return rows | {
            "typical run": f"{self.typical_db[-1]:.1f} dB at last",
            "trusted": f"{self.trusted.sum():,} of {self.steps:,} steps",
            "diverged": share_of_runs(self.diverged),
            "verdict": self.verdict,
        }

    def _certainty(self) -> str:
        if self.exact or self.lower_estimate:
            return "exact" if self.exact else "a lower estimate"
        return f"95% band {self.low_db[-1]:.1f} to {self.high_db[-1]:.1f}"


class LearningCurves(tuple[LearningCurve, ...]):
    """The curves of several filters on the same signals, as `learning_curves` returns them.

    Parameters
    ----------
    iterable : iterable of LearningCurve
        It is a tuple of them, in the order of the filters.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=1e-3)
    >>> slow, fast = al.learning_curves([al.LMS(2, 0.01), al.LMS(2, 0.05)], scenario, 100, rng=0)
    >>> print(fast.final_db < slow.final_db)
    True
    """

    def plot(self, ax: "Axes | None" = None, *, metric: Metric = "mse") -> "Axes":
        """Draw them together. See `plot_curve`."""
        from adaptlab.report.plots import plot_curve

        for curve in self:
            ax = plot_curve(curve, ax, metric=metric, label=curve.label)
        assert ax
        return ax

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "".join(curve._repr_html_() for curve in self)
