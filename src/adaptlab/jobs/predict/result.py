"""What `predict` returns."""

from dataclasses import dataclass

from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.jobs.common import counted
from adaptlab.results import Summary

SHOWN = 8


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Summary):
    """A signal as it could be predicted, and a forecast of what follows it.

    Attributes
    ----------
    predicted : ndarray
        Each sample as predicted `ahead` samples earlier. From the enhancer, these are the lines.
    error : ndarray
        The signal minus `predicted`. From the enhancer, this is the broadband rest. NaN in a gap.
    forecast : ndarray
        The `ahead` samples that follow the signal's end.
    lower, upper : ndarray or None
        The ends of a 95% interval for each of them. None from the enhancer. For a complex signal
        they are the corners of a square.
    method : str
        How it predicts, in words.
    filter : Filter or None
        The adaptive filter. None if smoothing alone did as well.
    weights : ndarray
        Its last weights. The first applies to the sample `ahead` earlier.
    season : int or None
        The length of a season, in samples.
    mean : float
        It is taken off the signal first.
    mse, same_as_last_mse, constant_mse : float
        The mean squared error on the last `scored` samples: of the method, of repeating the last
        known sample, and of the mean.
    seasonal_mse : float or None
        The same for repeating the last known season.
    beats_baselines : bool
        Whether the method is clearly better than each of those.
    spikes : tuple of int
        The samples that were passed over as spikes. Like gaps, they are not scored.
    verdict : str
    ahead, samples, scored : int
    enhance : bool
    rate : float or None

    Examples
    --------
    >>> outlook = al.predict(np.tile([3.0, 1, 4, 1, 5], 8), ahead=2)
    >>> outlook.season, outlook.forecast.round(3)
    (5, array([3., 1.]))
    """

    predicted: Array
    error: Array
    forecast: Array
    lower: Array | None
    upper: Array | None
    method: str
    filter: Filter | None
    weights: Array
    season: int | None
    mean: complex
    ahead: int
    enhance: bool
    mse: float
    same_as_last_mse: float
    seasonal_mse: float | None
    constant_mse: float
    samples: int
    scored: int
    rate: float | None
    beats_baselines: bool
    verdict: str
    spikes: tuple[int, ...] = ()

    def title(self) -> str:
        return "Line enhancement" if self.enhance else "Prediction"

    def rows(self) -> dict[str, str]:
        rate = f" at {self.rate:g} Hz" if self.rate else ""
        rows = {
            "method": f"{self.method}, {counted(self.ahead)} ahead",
            "samples": f"{self.samples:,}{rate}; scored on the last {self.scored:,}",
        }
        if self.lower is not None and self.upper is not None:
            rows["rms error"] = f"{self.mse**0.5:.4g}"
            rows["same as last"] = f"{self.same_as_last_mse**0.5:.4g}"
            if self.seasonal_mse is not None:
                rows["same as last season"] = (
                    f"{self.seasonal_mse**0.5:.4g} ({self.season} samples)"
                )
            rows["constant"] = f"{self.constant_mse**0.5:.4g}"
            values = list(map(_with_interval, self.forecast[:SHOWN], self.lower, self.upper))
            rows["forecast (95%)"] = ", ".join(values + ["…"] * (self.ahead > SHOWN))
        if self.spikes:
            rows["spikes left out"] = f"{counted(len(self.spikes))}, the last at {self.spikes[-1]}"
        return rows | {"verdict": self.verdict}


def _with_interval(value: complex, low: complex, high: complex) -> str:
    """A wide interval needs fewer digits, unless that would bring an exponent."""
    digits = 4 if abs(value) / 10 < abs(high - low) and max(abs(low), abs(high)) < 9999 else 6
    return f"{value:.{digits}g} ({low:.{digits}g} to {high:.{digits}g})"
