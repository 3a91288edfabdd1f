"""The fewest bits with which a filter in fixed point comes close to floating point."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array, Seed
from adaptlab.filters import Filter, FixedPoint
from adaptlab.filters.fixed.filter import FEWEST_BITS, MOST_BITS
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Fitted, Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.workers import workers
from adaptlab.tuning.rounding_loss import Baseline, Outcome, baseline_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNAL_BITS = [16, 24, 32]
_AMPLE_HEADROOM = 12
_RARELY = 1e-5  # The share of samples that may saturate.
_MOST_DOUBLINGS = 12
_SHOWN = range(-4, 4)  # Word lengths about the chosen one, for the plot.


@dataclass(frozen=True, repr=False, eq=False)
class WordLength(Summary):
    """The shortest word for a filter's weights, and what other lengths would lose.

    Attributes
    ----------
    filter : FixedPoint
        With the chosen `weight_bits`, and the `bits`, `headroom` and `full_scale` that go with it.
    loss : Estimate
        How many decibels its mean-square error lies above that of floating point.
    allowed_db : float
    saturated : float
        The share of samples at which a signal or a weight met the end of its range.
    lengths, losses, errors : ndarray
        Each length that was tried, its loss in decibels, and the standard error of that.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(0.01), plant=[0.5, -0.3], noise=1e-6)
    >>> found = al.word_length(al.LMS(4, 1.0), scenario, rng=0)
    >>> print(found.loss.value < found.allowed_db < found.losses[0])
    True
    """

    filter: FixedPoint
    loss: Estimate
    allowed_db: float
    saturated: float
    lengths: Array
    losses: Array
    errors: Array

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss against the weights' word length."""
        from adaptlab.report.word_lengths import plot_word_length

        return plot_word_length(self, ax)

    def title(self) -> str:
        return f"Word length of {self.filter.filter}"

    def rows(self) -> dict[str, str]:
        fixed, loss = self.filter, self.loss
        rows = {
            "weights": f"{fixed.weight_bits} bits, within ±{2 ** (fixed.headroom or 0)}",
            "signals": f"{fixed.bits} bits, within ±{fixed.full_scale:g}",
            "loss": f"{loss.value:z.2f} dB, of {self.allowed_db:g} allowed ({loss.method})",
        }
        for shorter in self.losses[self.lengths == fixed.weight_bits - 1]:
            rows["a bit fewer"] = f"{shorter:z.2f} dB"
        return rows | {"saturated": f"{100 * self.saturated:.2g}% of samples"}


def word_length(
    filter: Filter,
    scenario: Scenario,
    loss_db: float = 0.5,
    *,
    bits: int | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> WordLength:
    """The fewest bits for the weights that lose at most `loss_db` against floating point.

    Both filters start from zero weights and meet the same signals, so a stall counts as loss.

    Parameters
    ----------
    filter : Filter
        One that `FixedPoint` can run, with its step. Of a `FixedPoint`, all is kept but
        `weight_bits`, and a `headroom` that was left out.
    scenario : Scenario
        If it was fitted to a recording, the limit must hold in each sixteenth of that.
    loss_db : float
        How far the mean-square error may rise.
    bits : int, optional
        The word length of the signals. Left out, it is the first of 16, 24 and 32 that will do.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    WordLength

    Raises
    ------
    ValueError
        If 32 bits are too few.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(0.01), plant=[0.5, -0.3], noise=1e-6)
    >>> al.word_length(al.LMS(4, 1.0), scenario, loss_db=0.5, rng=0).filter.weight_bits
    11
    """
    check_pair(filter, scenario)
    allowed, scenario = checks.number("loss_db", loss_db, least=0.01), scenario.after_jump()
    given = filter if isinstance(filter, FixedPoint) else FixedPoint(filter)
    if given.arithmetic == "cmsis":
        raise ValueError("CMSIS-DSP's word lengths are 16 and 32: try both with learning_curves")
    if bits is None:
        choices = [given.bits] if given is filter else _SIGNAL_BITS
    else:
        choices = [checks.count("bits", bits, FEWEST_BITS, MOST_BITS)]

    with workers(f"Sizing {type(given.filter).__name__}", executor, rng) as pool:
        baseline = baseline_for(pool, given.filter, scenario)
        fixed = given.replace(weight_bits=MOST_BITS)
        outcome = cache(baseline.outcome)
        if given is not filter:
            fixed = fixed.replace(full_scale=_full_scale(outcome, fixed, baseline, choices[0]))
        if given.headroom is None:
            fixed = fixed.replace(headroom=_headroom(outcome, fixed.replace(bits=choices[-1])))

        def suffices(candidate: FixedPoint) -> bool:
            loss = outcome(candidate).loss
            return loss.value + 2 * loss.error <= allowed

        longest = [fixed.replace(bits=each) for each in choices]
        fixed = next((each for each in longest if suffices(each)), longest[-1])
        if not suffices(fixed):
            raise ValueError(_hopeless(fixed, outcome(fixed), allowed))
        fewest = max(FEWEST_BITS, (fixed.headroom or 0) + 2)
        every = [fixed.replace(weight_bits=each) for each in range(fewest, MOST_BITS + 1)]
        first = bisect_left(every, True, key=suffices)
        near = [every[first + k] for k in _SHOWN if 0 <= first + k < len(every)]
        # The loss need not fall with every bit, and a length that is good by luck is no answer.
        chosen = every[max([first] + [every.index(f) + 1 for f in near if not suffices(f)])]
        near += [chosen] * (chosen not in near)
        losses = [outcome(each).loss for each in near]

    return WordLength(
        filter=chosen,
        loss=outcome(chosen).loss,
        allowed_db=allowed,
        saturated=outcome(chosen).saturated,
        lengths=np.array([each.weight_bits for each in near]),
        losses=np.array([loss.value for loss in losses]),
        errors=np.array([loss.error for loss in losses]),
    )


Measure = Callable[[FixedPoint], Outcome]


def recorded_full_scale(recording: Fitted, bits: int) -> float:
    """1 if the signals fit in that, or else a power of two."""
    x = recording.input.loop
    peak = max(float(abs(x).max()), recording.desired_peak * (1 - 1e-9))
    if peak <= 1:
        return 1.0
    scale = math.ldexp(1, math.ceil(math.log2(peak)))
    # Whole numbers are a converter's words. Any other recording may later get louder.
    is_whole = peak > 127 and (x == x.round()).all()
    return max(scale, math.ldexp(1, bits - 1)) if is_whole else 2 * scale


def _full_scale(outcome: Measure, fixed: FixedPoint, baseline: Baseline, bits: int) -> float:
    if baseline.recording:
        return recorded_full_scale(baseline.recording, bits)
    scale = math.ldexp(1, max(math.ceil(math.log2(baseline.peak)), 0))
    ample = fixed.replace(bits=MOST_BITS, headroom=_AMPLE_HEADROOM)
    scales = [scale * 2**k for k in range(_MOST_DOUBLINGS)]
    quiet: Iterator[float] = (
        s for s in scales if outcome(ample.replace(full_scale=s)).saturated <= _RARELY
    )
    return next(quiet, scales[-1])


def _headroom(outcome: Measure, fixed: FixedPoint) -> int:
    """The least with which the weights hardly ever saturate."""
    of_signals = outcome(fixed.replace(headroom=_AMPLE_HEADROOM)).saturated
    return next(
        headroom
        for headroom in range(_AMPLE_HEADROOM + 1)
        if outcome(fixed.replace(headroom=headroom)).saturated <= 1.1 * of_signals + _RARELY
    )


def _hopeless(fixed: FixedPoint, outcome: Outcome, allowed: float) -> str:
    cause = f"rounding the signals to {fixed.bits} bits of ±{fixed.full_scale:g} is too coarse"
    if outcome.saturated > _RARELY:
        cause = f"{100 * outcome.saturated:.2g}% of samples saturate"
    return (
        f"even weights of {MOST_BITS} bits lose {outcome.loss.value:.2f} dB, and {allowed:g} "
        f"is allowed: {cause}. Give a FixedPoint with other bits, headroom or full_scale"
    )
