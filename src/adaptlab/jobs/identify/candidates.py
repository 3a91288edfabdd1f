"""The candidate models of one record, and the choice among them."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs import selection
from adaptlab.jobs.identify import lags
from adaptlab.jobs.identify.fir import ROUNDING, Fir
from adaptlab.jobs.identify.fitting import Prefiltered, fit
from adaptlab.jobs.identify.rational import Rational
from adaptlab.jobs.identify.record import SHORT_STRETCH, ScaledRecord, Start, held_out
from adaptlab.jobs.identify.search import Search, rows_needed

LONG_STRETCH = 1 << 20
"""The most samples that a model with poles is fitted to, which bounds the memory."""
FLEETING = 0.1
"""Poles within this radius are spent in a few samples, so the model is an impulse response."""
HOPELESS = 10
"""A ratio of errors that no refit of a model makes up."""
TRACKING_MARGIN = 0.5
"""Tracking costs accuracy on a system that stands still, so it must win by this share."""


class Simulated(NamedTuple):
    """The output, for the whole record, of a model that has not seen the held-out samples."""

    output: Array
    size: int
    kind: Literal["poles", "weights", "recent"]


class Candidates:
    """Every candidate learns from the samples before `split`, and is scored on the rest."""

    def __init__(self, input: Array, output: Array, taps: int | None, poles: int | None) -> None:
        record = ScaledRecord.of(input, output, taps)
        x, y, channels = record.x, record.y, record.x.shape[1]
        needed = rows_needed(poles, channels) if poles else (taps or 1) * (channels + 1)
        if len(y) + record.rest * (not poles) < needed:
            wanted = f"{poles} poles" if poles else f"{taps or 1} taps"
            raise ValueError(f"{wanted} need {needed} samples, not {len(y)}")
        count = 0 if record.rest else held_out(x, needed)
        self.record, self.split, self.taps = record, len(y) - count, taps
        self.poles = poles if self.split >= rows_needed(1, channels) else 0
        self.peak, self._onsets = lags.arrivals(record.most_active(LONG_STRETCH // 4))
        window = range(taps) if taps else lags.choose_lags(record[: self.split], self.peak)
        self.fir = Fir(record, window, count)
        self.batch = Simulated(
            self.fir.output(self.fir.batch), self.fir.batch.weights.size, "weights"
        )
        self.residual = replace(record, y=y - self.batch.output)[window.stop - 1 :]

    def losses(self, output: Array) -> Array:
        """On the held-out samples or, with none, on all that every model covers."""
        start = self.split if self.fir.held_out else self.split - self.fir.rows
        return selection.block_losses((self.record.y - output)[start:]) + ROUNDING

    def misfit(self, output: Array) -> float | None:
        """The power of the error over the output's variance, on the held-out samples."""
        y = self.record.y[self.split :]
        variance = float(y.var()) if len(y) else 0
        return power(y - output[self.split :]) / variance if variance > 1e-20 else None

    def open_loop(self) -> Simulated:
        """The simplest model that simulates the output as well as any."""
        rivals, rows = [] if self.poles else [self.batch], self.fir.rows
        if self.poles != 0:
            # Nothing larger is wanted than an impulse response that already explains 99%.
            best = self._search(0, self.batch.size if self.fir.batch.residual < 0.01 else math.inf)
            is_hopeless = self.search.error > HOPELESS * self.losses(self.batch.output).mean()
            if self.poles or (best.slowest > FLEETING and not is_hopeless):
                rivals.append(self._trained())
        rivals.sort(key=lambda rival: rival.size)
        if self.fir.held_out and not self.poles and rows // 3 >= 4 * (self.batch.size + 4):
            recent = self.fir.output(self.fir.fit(rows // 3))  # It wins if the system drifts.
            rivals.append(Simulated(recent, self.batch.size, "recent"))

        def losses(rival: Simulated) -> Array:
            return (1 + TRACKING_MARGIN * (rival.kind == "recent")) * self.losses(rival.output)

        return selection.choose(rivals, losses).winner

    def closed_loop(self, first_lag: int | None) -> Simulated:
        """The model that predicts best. Under feedback, a wrong one can simulate better."""
        if first_lag is None:  # A controller shows at lag 0 too, but against the plant's sign.
            now, later = self.fir.batch.weights[0], self.fir.batch.weights[1:].sum(axis=0)
            first_lag = int(self.fir.lags.start > 0 or (now.conj() @ (4 * later - now)).real <= 0)
        self._search(first_lag, math.inf)
        return self._trained()

    def refit(self, samples: int) -> tuple[Rational, Prefiltered]:
        """The structure that was found, fitted to the first `samples`, and their view."""
        view = Prefiltered(self.record[:samples].most_active(LONG_STRETCH), self.search.view.taps)
        structure = self.search.best.structure
        if len(self.search.record) < len(self.record) and not self.record.rest:
            structure = structure._replace(start=Start.RUNNING)  # The search saw another start.
        return fit(view, structure, self.search.best.poles), view

    def _search(self, first_lag: int, largest: float) -> Rational:
        """On a short stretch, unless that is under eight time constants or dead times."""
        length = max(SHORT_STRETCH, 8 * max(self._onsets))
        while True:
            stretch = self.record.most_active(length)
            self.search = Search(stretch, self._onsets, first_lag, self.poles, largest)
            is_all = length >= min(len(self.record), LONG_STRETCH)
            if is_all or self.search.best.slowest < 1 - 8 / length:
                return self.search.best
            length = min(8 * length, LONG_STRETCH)

    def _trained(self) -> Simulated:
        model = self.refit(self.split)[0]
        return Simulated(model.simulate(self.record, self.split)[0], model.structure.size, "poles")
