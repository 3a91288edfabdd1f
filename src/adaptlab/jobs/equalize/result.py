"""What `equalize` returns."""

from dataclasses import dataclass

from adaptlab.checks import Array
from adaptlab.dsp.level import decibels
from adaptlab.filters import Filter
from adaptlab.jobs.common import counted
from adaptlab.jobs.equalize.causes import Cause
from adaptlab.results import Summary


@dataclass(frozen=True, repr=False, eq=False)
class Equalization(Summary):
    """The symbols that `equalize` recovered, how it did so, and whether to trust them.

    With two polarisations, `symbols`, `decisions`, `weights` and `feedback` gain a last axis with
    one entry an output. Counts and rates cover both, and filters and delays are the first one's.

    Attributes
    ----------
    symbols : ndarray
        The equaliser's output, one value a symbol, in the training symbols' units.
    decisions : ndarray
        The nearest of `points` to each.
    points : ndarray
        The constellation in those units.
    constellation : str
        Its name.
    is_open : bool
        Whether fewer than 1% of the decisions are wrong, with no sign that symbols slipped.
    cause : str or None
        If not, why not, in one word. `verdict` explains it.
    verdict : str
        The same in sentences.
    error_rate : float
        The share of wrong decisions: counted where symbols are known, and estimated from the eye
        elsewhere. The estimate is too low for a shut eye, and cannot see a slip.
    evm : float
        The rms error over the constellation's rms: from the known symbols, else from decisions.
    symbol_errors : int or None
        Among `scored` symbols. None unless symbols are known that it did not train on.
    scored, trained : int
        The symbols that `evm` was measured on, and those of each output that it learned from.
    oversampling : float
        The mean number of samples a symbol, as measured. A whole number is an `int`.
    clock_offset : float or None
        By what share that exceeds the `oversampling` that was given or, with none, a whole number
        within 0.2% of it.
    instants : ndarray
        The sample of the received signal at which each symbol arrives, with its fraction.
    delay : int
        The first of those, rounded.
    carrier_offset : float
        In cycles a symbol. It is taken out before the filter.
    weights : ndarray
        The last weights, as an FIR filter at the rate of the received samples. For two received
        columns, the second axis is the column.
    feedback : ndarray
        So much of each past decision is subtracted, newest first. Empty if it is linear.
    acquisition : Filter
        What learned the first weights.
    refined : bool
        Whether least squares then learned them anew from the decisions.
    filter : Filter
        What ran through the record.
    phase_step : float
        Of the one-tap filter that follows the carrier's phase; 0 if none was needed.
    samples : int
        The length of the received signal.
    rate : float or None
        Symbols a second.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 1000)
    >>> result = al.equalize(np.repeat(sent, 4), sent[:50])
    >>> result.oversampling, result.cause, bool(np.allclose(result.decisions, sent))
    (4, None, True)
    """

    symbols: Array
    decisions: Array
    points: Array
    constellation: str
    is_open: bool
    cause: Cause | None
    verdict: str
    error_rate: float
    evm: float
    symbol_errors: int | None
    scored: int
    trained: int
    oversampling: float
    clock_offset: float | None
    instants: Array
    delay: int
    carrier_offset: float
    weights: Array
    feedback: Array
    acquisition: Filter
    refined: bool
    filter: Filter
    phase_step: float
    samples: int
    rate: float | None

    def rows(self) -> dict[str, str]:
        how = f"trained on {self.trained:,} symbols" if self.trained else "blind"
        outputs = " on each of two polarisations" * (self.symbols.ndim == 2)
        spacing = "1 sample" if self.oversampling == 1 else f"{self.oversampling:.7g} samples"
        truth = "decisions" if self.symbol_errors is None else "known symbols"
        rows = {
            "symbols": f"{len(self.symbols):,} of {self.constellation}{outputs}, {spacing} each",
            "acquisition": f"{self.acquisition}, {how}"
            + "; then least squares on decisions" * self.refined,
            "tracking": str(self.filter)
            + f"; phase step {self.phase_step:g}" * bool(self.phase_step),
            "delay": counted(self.delay),
        }
        if self.clock_offset:
            rows["clock offset"] = f"{self.clock_offset * 1e6:+.1f} ppm"
        if self.carrier_offset:
            hertz = f" ({self.carrier_offset * self.rate:.4g} Hz)" if self.rate else ""
            rows["carrier offset"] = f"{self.carrier_offset:.3g} cycles a symbol{hertz}"
        rows["EVM"] = f"{self.evm:.2%} ({decibels(self.evm**2):.1f} dB) from the {truth}"
        if self.symbol_errors is not None:
            rows["symbol errors"] = f"{self.symbol_errors:,} of {self.scored:,}"
        elif self.is_open:
            rate = "under 1e-6" if self.error_rate < 1e-6 else f"about {self.error_rate:.0e}"
            rows["symbol errors"] = f"{rate} of the symbols, to judge by the eye"
        return rows | {"verdict": self.verdict}
