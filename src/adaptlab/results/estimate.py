"""A number that says where it came from."""

from dataclasses import dataclass, replace
from typing import Literal

Bound = Literal["lower", "upper"] | None


@dataclass(frozen=True)
class Estimate:
    """A value, with its standard error and how it was found.

    Attributes
    ----------
    value : float
    error : float
        The standard error, or zero if nothing was sampled.
    method : str
        How it was found, and what was assumed.
    exact : bool
        True only where no approximation or sampling entered.
    bound : {None, "lower", "upper"}
        Set where the value is one-sided: the truth may lie well above a lower estimate.

    Examples
    --------
    >>> print(al.Estimate(0.1, 0.002, "sampled"))
    0.1 ± 0.002 (sampled)
    """

    value: float
    error: float
    method: str
    exact: bool = False
    bound: Bound = None

    def over(self, divisor: float) -> "Estimate":
        """The same estimate in other units."""
        return replace(self, value=self.value / divisor, error=self.error / divisor)

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        figure = f"{self.value:.4g} ± {self.error:.2g}" if self.error else f"{self.value:.6g}"
        if 10 <= self.error < 1e9 and abs(self.value) < 1e9:  # Such as a number of steps.
            figure = f"{self.value:,.0f} ± {self.error:,.0f}"
        return f"{figure} ({self.method})"
